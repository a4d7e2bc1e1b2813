//go:build brokers

package sqs_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/brokers/sqs/sqstest"
	"example.com/contract-test/scenarios/contract"
)

// through connects the broker by way of a proxy.
func through(ctx context.Context, answer func(sqstest.Call) sqstest.Answer) {
	proxy := sqstest.Proxy(address, answer)
	DeferCleanup(proxy.Close)
	connect(ctx, proxy.URL)
}

// on changes the answers to the actions that start so.
func on(action string, answer func(sqstest.Call) sqstest.Answer) func(sqstest.Call) sqstest.Answer {
	return func(call sqstest.Call) sqstest.Answer {
		if strings.HasPrefix(call.Action, action) {
			return answer(call)
		}
		return call.Forward()
	}
}

func stating(attribute, value string) func(sqstest.Call) sqstest.Answer {
	return on("GetQueueAttributes", func(call sqstest.Call) sqstest.Answer {
		answer := call.Forward()
		answer["Attributes"].(map[string]any)[attribute] = value
		return answer
	})
}

// pausable connects the broker so that none of its receives is under way while the function that it gives runs another.
func pausable(ctx context.Context) func(func()) {
	var mutex sync.Mutex
	through(ctx, on("ReceiveMessage", func(call sqstest.Call) sqstest.Answer {
		mutex.Lock()
		defer mutex.Unlock()
		return call.Forward()
	}))
	return func(do func()) {
		mutex.Lock()
		defer mutex.Unlock()
		do()
	}
}

// reading watches a queue, claims only the payload "ours", and gives a function that reads to the end.
func reading(ctx context.Context, channel contract.Channel) func() error {
	watch := must(broker.Watch(ctx, []contract.Channel{channel}, func(record brokers.Record) bool { return string(record.Payload) == "ours" }))
	return func() error { return watch.ReadToEnd(ctx, []string{channel.Address}) }
}

// relyingOn also surveys it as a dead-letter queue.
func relyingOn(ctx context.Context, channel contract.Channel) func() error {
	read := reading(ctx, channel)
	Expect(survey(ctx, contract.Channel{}, channel).Unwatched).To(BeEmpty())
	return read
}

func notObservable(reason string) OmegaMatcher {
	return SatisfyAll(MatchError(brokers.ErrUnwatched), MatchError(MatchRegexp(reason)))
}

var _ = Describe("a queue that cannot be found", func() {
	It("is not empty, and both causes are named", func(ctx context.Context) {
		dead := create(ctx, nil)
		through(ctx, sqstest.Hiding(dead.Address))
		Expect(relyingOn(ctx, dead)()).To(notObservable("does not exist.*sqs:GetQueueUrl"))
	})

	It("is read once it is made, though it denies that at first", func(ctx context.Context) {
		var denied atomic.Bool
		through(ctx, on("ReceiveMessage", func(call sqstest.Call) sqstest.Answer {
			if !denied.Swap(true) {
				return sqstest.Fault("QueueDoesNotExist")
			}
			return call.Forward()
		}))
		late := contract.Channel{Address: brokertest.UniqueName()}
		observer := brokertest.Observe(ctx, broker, late)
		survey(ctx, contract.Channel{}, late)
		must(client.CreateQueue(ctx, &api.CreateQueueInput{QueueName: &late.Address}))
		Expect(publish(ctx, late, "first")).To(Succeed())
		Expect(observer.Payloads(ctx)).To(ConsistOf("first"))
	})

	It("is not empty after it was deleted", func(ctx context.Context) {
		dead := create(ctx, nil)
		read := relyingOn(ctx, dead)
		must(client.DeleteQueue(ctx, &api.DeleteQueueInput{QueueUrl: urlOf(ctx, dead.Address)}))
		Expect(read()).To(notObservable("deleted|does not exist"))
	})

	It("may still be the service's retry queue", func(ctx context.Context) {
		dead := create(ctx, nil)
		planned := operation(redriving(ctx, dead, "10"), dead)
		planned.Retry = &contract.Retry{Channel: create(ctx, nil)}
		through(ctx, sqstest.Hiding(planned.Retry.Channel.Address))
		Expect(broker.Survey(ctx, planned)).To(HaveField("Limit", 0))
	})
})

var _ = Describe("what SQS says only roughly", func() {
	It("takes no single empty poll for the end", func(ctx context.Context) {
		var lies atomic.Int32
		during := make(chan func(), 1)
		through(ctx, on("ReceiveMessage", func(call sqstest.Call) sqstest.Answer {
			select {
			case do := <-during:
				do()
			default:
			}
			if lies.Add(-1) < 0 {
				return call.Forward()
			}
			time.Sleep(time.Second)
			return sqstest.Answer{}
		}))
		dead, asked := create(ctx, nil), make(chan struct{})
		observer := brokertest.Observe(ctx, broker, dead)
		// The poll that is under way when we ask is empty, and so is the next.
		during <- func() {
			defer GinkgoRecover()
			Expect(publish(ctx, dead, "there")).To(Succeed())
			lies.Store(2)
			close(asked)
		}
		<-asked
		Expect(observer.Payloads(ctx)).To(ConsistOf("there"))
	})

	It("finds too many messages, though the count is zero", func(ctx context.Context) {
		through(ctx, on("ReceiveMessage", func(sqstest.Call) sqstest.Answer {
			message := map[string]any{"MessageId": brokertest.UniqueName(), "ReceiptHandle": "x", "Attributes": map[string]string{"ApproximateReceiveCount": "1"}}
			return sqstest.Answer{"Messages": []any{message}}
		}))
		dead := create(ctx, nil)
		reading(ctx, dead)
		Eventually(func() map[string]string { return survey(ctx, contract.Channel{}, dead).Unwatched }, time.Minute, time.Second).
			Should(HaveKeyWithValue(dead.Address, ContainSubstring("at most 200")))
	})

	It("finds a FIFO queue taken, though the count is zero", func(ctx context.Context) {
		through(ctx, stating("ApproximateNumberOfMessages", "0"))
		dead := create(ctx, map[string]string{"FifoQueue": "true"})
		Expect(publish(ctx, dead, "theirs")).To(Succeed())
		reading(ctx, dead)
		Expect(survey(ctx, contract.Channel{}, dead).Unwatched).To(HaveKeyWithValue(dead.Address, ContainSubstring("FIFO")))
	})
})

var _ = Describe("errors", func() {
	DescribeTable("takes no attribute that it cannot read for zero", func(ctx context.Context, attribute, value string) {
		through(ctx, stating(attribute, value))
		Expect(broker.Survey(ctx, operation(create(ctx, nil), create(ctx, nil)))).Error().To(MatchError(ContainSubstring(fmt.Sprintf("%q", value))))
	},
		Entry(nil, "VisibilityTimeout", "soon"),
		Entry(nil, "RedrivePolicy", `{"deadLetterTargetArn": "arn:dead"}`),
	)

	It("names the rights that an encrypted queue needs", func(ctx context.Context) {
		dead := create(ctx, nil)
		for _, action := range []string{"SendMessage", "ReceiveMessage"} {
			through(ctx, on(action, func(sqstest.Call) sqstest.Answer { return sqstest.Fault("KmsAccessDenied") }))
			reading(ctx, dead)
			Expect(fmt.Sprint(publish(ctx, dead, "x"), survey(ctx, contract.Channel{}, dead).Unwatched)).To(MatchRegexp("kms:Decrypt.*kms:GenerateDataKey"))
		}
	})

	It("reports an entry of a batch that could not be deleted", func(ctx context.Context) {
		through(ctx, on("DeleteMessage", func(call sqstest.Call) sqstest.Answer {
			if call.Action == "DeleteMessage" {
				return sqstest.Fault("AccessDenied")
			}
			return sqstest.Answer{"Failed": []any{map[string]any{"Id": "0", "Code": "AccessDenied", "SenderFault": true}}}
		}))
		dead := create(ctx, nil)
		read := relyingOn(ctx, dead)
		Expect(publish(ctx, dead, "ours")).To(Succeed())
		Eventually(read, time.Minute).Should(notObservable("IAM policy"))
	})

	It("does not take a queue that it may not read for one that lacks a probe's record", func(ctx context.Context) {
		sent := redriving(ctx, create(ctx, nil), "1")
		read := reading(ctx, sent)
		must(broker.Survey(ctx, &contract.Operation{Probes: []contract.Probe{{Matches: []contract.Match{{Role: contract.AsSend, Address: sent.Address}}}}}))
		Expect(read()).To(notObservable("redrive policy"))
	})
})

var _ = Describe("a queue that others use", func() {
	It("shows another consumer by a message of ours that it had first", func(ctx context.Context) {
		paused, dead := pausable(ctx), create(ctx, nil)
		read := relyingOn(ctx, dead)
		paused(func() {
			Expect(publish(ctx, dead, "ours")).To(Succeed())
			peek(ctx, dead)
		})
		Expect(read()).To(notObservable("another consumer"))
	})

	It("does not count that consumer's receive as the service's", func(ctx context.Context) {
		paused, dead := pausable(ctx), create(ctx, nil)
		input, observer := redriving(ctx, dead, "2"), brokertest.Observe(ctx, broker, dead)
		survey(ctx, input, dead)
		paused(func() {
			Expect(publish(ctx, input, "fails")).To(Succeed())
			for _, channel := range []contract.Channel{input, input, input, dead} {
				peek(ctx, channel)
			}
		})
		Expect(observer.ReadToEnd(ctx, []string{dead.Address})).To(notObservable("another consumer"))
		Expect(observer.SoFar()).To(HaveExactElements(HaveField("Deliveries", 2)))
	})

	It("does not take the receives on a retry queue for all of the attempts", func(ctx context.Context) {
		through(ctx, on("ReceiveMessage", func(call sqstest.Call) sqstest.Answer {
			answer := call.Forward()
			messages, _ := answer["Messages"].([]any)
			for _, message := range messages {
				message.(map[string]any)["Attributes"] = map[string]string{"ApproximateReceiveCount": "3", "DeadLetterQueueSourceArn": "arn:retries"}
			}
			return answer
		}))
		dead := create(ctx, nil)
		read := relyingOn(ctx, dead)
		Expect(publish(ctx, dead, "ours")).To(Succeed())
		Expect(read()).To(notObservable("retry queue's redrive"))
	})

	DescribeTable("shows another consumer by a foreign message", func(ctx context.Context, visibility string) {
		paused, dead := pausable(ctx), create(ctx, map[string]string{"VisibilityTimeout": visibility})
		Expect(publish(ctx, dead, "theirs")).To(Succeed())
		read := relyingOn(ctx, dead)
		Expect(read()).To(Succeed())
		paused(func() {
			Eventually(take, time.Minute, 100*time.Millisecond).WithArguments(ctx, dead).Should(HaveLen(1))
		})
		Eventually(read, time.Minute).Should(notObservable("another consumer"))
	}, Entry("that it put back", "0"), Entry("that it kept", "600"))

	It("is left alone once it gets a redrive policy", func(ctx context.Context) {
		dead, onward := create(ctx, nil), create(ctx, nil)
		Expect(publish(ctx, dead, "theirs")).To(Succeed())
		read := relyingOn(ctx, dead)
		must(client.SetQueueAttributes(ctx, &api.SetQueueAttributesInput{QueueUrl: urlOf(ctx, dead.Address), Attributes: map[string]string{"RedrivePolicy": policy(onward, "5")}}))
		Eventually(read, time.Minute).Should(notObservable("redrive policy"))
		Expect(take(ctx, onward)).To(BeEmpty())
	})

	It("is not empty behind a FIFO group that fills a whole receive", func(ctx context.Context) {
		dead := create(ctx, map[string]string{"FifoQueue": "true"})
		read := relyingOn(ctx, dead)
		var group []types.SendMessageBatchRequestEntry
		for range 10 {
			id := new(brokertest.UniqueName())
			group = append(group, types.SendMessageBatchRequestEntry{Id: id, MessageBody: id, MessageDeduplicationId: id, MessageGroupId: new("theirs")})
		}
		must(client.SendMessageBatch(ctx, &api.SendMessageBatchInput{QueueUrl: urlOf(ctx, dead.Address), Entries: group}))
		Eventually(read, time.Minute).Should(notObservable("FIFO"))
	})
})
