//go:build brokers

package kafka_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/scenarios/contract"
)

func sharedNode() string {
	address := os.Getenv("KAFKA_BROKER")
	Expect(address).NotTo(BeEmpty(), "run fixtures/servers/kafka/kafka.sh start, and set KAFKA_BROKER=127.0.0.1:9092")
	return address
}

var _ = Describe("on Apache Kafka", func() {
	Describe("as any broker", func() { brokertest.Conform(subject(sharedNode)) })
	Describe("as Kafka", func() { behaveAsKafka(sharedNode) })

	It("names a topic that Kafka cannot have", func(ctx context.Context) {
		Expect(connect(ctx, sharedNode()).Create(ctx, []contract.Channel{{Address: "orders/{id}"}})).
			To(MatchError(ContainSubstring(`"orders/{id}" is not a valid topic name`)))
	})

	It("gives up on a line that has gone silent", func(ctx context.Context) {
		proxy := &brokertest.Proxy{}
		defer proxy.Cut()
		broker := must(connectVia(ctx, sharedNode(), proxy.Route))
		defer broker.Close()
		topic := newTopic(ctx, broker, 1)
		observer := brokertest.Observe(ctx, broker, topic)
		proxy.Freeze()

		errs := make([]error, 4)
		var calls sync.WaitGroup
		calls.Go(func() { _, errs[0] = observer.Records(ctx) })
		calls.Go(func() { _, errs[1] = broker.Publish(ctx, topic, brokers.Message{}, 0) })
		calls.Go(func() { _, errs[2] = broker.Readers(ctx, []contract.Channel{topic}) })
		calls.Go(func() { _, errs[3] = connectVia(ctx, sharedNode(), proxy.Route) })
		calls.Wait()
		Expect(errs[:3]).To(HaveEach(MatchError(ContainSubstring("lost the Kafka broker"))))
		Expect(errs[3]).To(MatchError(ContainSubstring(fmt.Sprint("no Kafka broker answers at ", sharedNode()))))
	}, SpecTimeout(time.Minute))
})
