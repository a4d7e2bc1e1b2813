//go:build brokers

package sqs_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	api "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/brokers/sqs"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

var (
	address = os.Getenv("SQS_BROKER")
	client  = api.New(api.Options{Region: "us-east-1", BaseEndpoint: aws.String("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", "")})
)

func TestSQS(t *testing.T) {
	if address == "" {
		t.Fatal("SQS_BROKER is not set; run under fixtures/servers/with-servers.sh moto")
	}
	for name, value := range brokertest.EmulatedAWS() {
		t.Setenv(name, value)
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "sqs")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func urlOf(ctx context.Context, name string) *string {
	return must(client.GetQueueUrl(ctx, &api.GetQueueUrlInput{QueueName: &name})).QueueUrl
}

type consumer struct{ url, handle *string }

func (c *consumer) Next(ctx context.Context) ([]byte, error) {
	for {
		answer, err := client.ReceiveMessage(ctx, &api.ReceiveMessageInput{QueueUrl: c.url, WaitTimeSeconds: 1})
		if err != nil {
			return nil, err
		}
		if len(answer.Messages) > 0 {
			c.handle = answer.Messages[0].ReceiptHandle
			return []byte(*answer.Messages[0].Body), nil
		}
	}
}

func (c *consumer) Acknowledge(ctx context.Context) error {
	_, err := client.DeleteMessage(ctx, &api.DeleteMessageInput{QueueUrl: c.url, ReceiptHandle: c.handle})
	return err
}

func (c *consumer) Close() {}

var _ = Describe("as any broker", func() {
	brokertest.Conform(brokertest.Subject{
		UniqueHeaders: true,
		Connect: func(ctx context.Context, route func(string) string) (brokers.Broker, error) {
			return sqs.Connect(ctx, sqs.Config{Endpoint: "http://" + route(address)})
		},
		Consume: func(ctx context.Context, channel contract.Channel, _ string) brokertest.Consumer {
			return &consumer{url: urlOf(ctx, channel.Address)}
		},
	})
})

// broker is connected anew for each spec.
var broker *sqs.Broker

func connect(ctx context.Context, endpoint string) {
	connected := must(sqs.Connect(ctx, sqs.Config{Endpoint: endpoint}))
	DeferCleanup(func() { _ = connected.Close() })
	broker = connected
}

var _ = BeforeEach(func(ctx context.Context) { connect(ctx, "http://"+address) })

func create(ctx context.Context, attributes map[string]string) contract.Channel {
	name := brokertest.UniqueName()
	if attributes["FifoQueue"] != "" {
		name += ".fifo"
	}
	must(client.CreateQueue(ctx, &api.CreateQueueInput{QueueName: &name, Attributes: attributes}))
	return contract.Channel{Address: name}
}

func policy(to contract.Channel, count string) string {
	return fmt.Sprintf(`{"deadLetterTargetArn": "arn:aws:sqs:us-east-1:123456789012:%s", "maxReceiveCount": %s}`, to.Address, count)
}

func redriving(ctx context.Context, to contract.Channel, count string) contract.Channel {
	return create(ctx, map[string]string{"VisibilityTimeout": "7", "RedrivePolicy": policy(to, count)})
}

func publish(ctx context.Context, channel contract.Channel, payload string, headers ...brokers.Header) error {
	_, err := broker.Publish(ctx, channel, brokers.Message{Payload: []byte(payload), Headers: headers}, brokers.AnyPartition)
	return err
}

func take(ctx context.Context, channel contract.Channel) []types.Message {
	return must(client.ReceiveMessage(ctx, &api.ReceiveMessageInput{
		QueueUrl: urlOf(ctx, channel.Address), MaxNumberOfMessages: 10, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})).Messages
}

// peek receives what is visible, and puts it back.
func peek(ctx context.Context, channel contract.Channel) {
	for _, message := range take(ctx, channel) {
		must(client.ChangeMessageVisibility(ctx, &api.ChangeMessageVisibilityInput{QueueUrl: urlOf(ctx, channel.Address), ReceiptHandle: message.ReceiptHandle}))
	}
}

func operation(input, dead contract.Channel) *contract.Operation {
	return &contract.Operation{Input: contract.Route{Channel: input}, DeadLetter: &contract.DeadLetter{Channel: dead}}
}

func survey(ctx context.Context, input, dead contract.Channel) brokers.Sight {
	return must(broker.Survey(ctx, operation(input, dead)))
}

var _ = Describe("as SQS", func() {
	untouched := HaveExactElements(HaveField("Attributes", HaveKeyWithValue("ApproximateReceiveCount", "1")))

	It("deletes ours, counts each foreign message once, and leaves it visible", func(ctx context.Context) {
		channel := create(ctx, nil)
		for i := range 12 {
			Expect(publish(ctx, channel, fmt.Sprint("theirs ", i))).To(Succeed())
		}
		var calls atomic.Int32
		watch := must(broker.Watch(ctx, []contract.Channel{channel}, func(record brokers.Record) bool {
			calls.Add(1)
			return string(record.Payload) == "ours"
		}))
		Expect(calls.Load()).To(BeEquivalentTo(12))
		Expect(publish(ctx, channel, "ours")).To(Succeed())
		for range 2 {
			Expect(watch.ReadToEnd(ctx, []string{channel.Address})).To(Succeed())
		}
		Expect(watch.Close()).To(Succeed())
		Expect(calls.Load()).To(BeEquivalentTo(13))
		Expect(append(take(ctx, channel), take(ctx, channel)...)).To(SatisfyAll(HaveLen(12), HaveEach(HaveField("Body", HaveValue(HavePrefix("theirs"))))))
	})

	It("never reads a queue that the service consumes, or one with a redrive of its own", func(ctx context.Context) {
		consumed, onward := create(ctx, nil), redriving(ctx, create(ctx, nil), "1")
		consumed.Consumed = true
		for channel, reason := range map[*contract.Channel]string{&consumed: "uses up one of its attempts", &onward: "redrive policy"} {
			Expect(publish(ctx, *channel, "theirs")).To(Succeed())
			Expect(brokertest.Observe(ctx, broker, *channel).Records(ctx)).To(BeEmpty())
			Expect(survey(ctx, contract.Channel{}, *channel).Unwatched).To(HaveKeyWithValue(channel.Address, ContainSubstring(reason)))
			Expect(take(ctx, *channel)).To(untouched)
		}
	})

	It("turns a watched queue that proves unreadable into an error", func(ctx context.Context) {
		late := contract.Channel{Address: brokertest.UniqueName()}
		observer := brokertest.Observe(ctx, broker, late)
		Expect(survey(ctx, contract.Channel{}, late).Unwatched).To(BeEmpty())
		must(client.CreateQueue(ctx, &api.CreateQueueInput{QueueName: &late.Address, Attributes: map[string]string{"RedrivePolicy": policy(create(ctx, nil), "1")}}))
		Expect(observer.Records(ctx)).Error().To(MatchError(ContainSubstring("redrive policy")))
	})

	It("gives a redrive's limit only if it leads to the dead-letter queue", func(ctx context.Context) {
		dead := create(ctx, nil)
		for _, count := range []string{"4", `"4"`} {
			Expect(survey(ctx, redriving(ctx, dead, count), dead)).To(SatisfyAll(HaveField("Limit", 4), HaveField("MoveDelay", 7*time.Second)))
		}
		Expect(survey(ctx, redriving(ctx, dead, "4"), create(ctx, nil)).Limit).To(BeZero())
	})

	It("counts the deliveries of a message that was redriven", func(ctx context.Context) {
		dead := create(ctx, nil)
		input, observer := redriving(ctx, dead, "2"), brokertest.Observe(ctx, broker, dead)
		Expect(publish(ctx, input, "fails")).To(Succeed())
		for range 3 {
			peek(ctx, input)
		}
		Expect(observer.Records(ctx)).To(HaveExactElements(HaveField("Deliveries", 2)))
	})

	It("sends equal bodies to a FIFO queue, and will not watch behind those of others", func(ctx context.Context) {
		channel := contract.Channel{Address: brokertest.UniqueName() + ".fifo"}
		Expect(broker.Create(ctx, []contract.Channel{channel})).To(Succeed())
		Expect(publish(ctx, channel, "same")).To(Succeed())
		Expect(publish(ctx, channel, "same")).To(Succeed())
		Expect(brokertest.Observe(ctx, broker, channel).SoFar()).To(HaveLen(2))
		Expect(survey(ctx, contract.Channel{}, channel).Unwatched).To(HaveKeyWithValue(channel.Address, ContainSubstring("FIFO")))
	})

	It("gives up its own header before it refuses an eleventh", func(ctx context.Context) {
		channel, headers := create(ctx, nil), []brokers.Header{{Name: scenarios.TokenHeader, Value: []byte("x")}}
		for i := range 11 {
			headers = append(headers, brokers.Header{Name: fmt.Sprint("h", i), Value: []byte("x")})
		}
		Expect(publish(ctx, channel, "fits", headers[:11]...)).To(Succeed())
		Expect(publish(ctx, channel, "too many", headers...)).To(MatchError(brokers.ErrRefused))
	})
})
