package kafka_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/scenarios/contract"
)

func TestKafka(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Kafka")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func connect(ctx context.Context, address string, security ...kafka.Security) *kafka.Broker {
	GinkgoHelper()
	config := kafka.Config{Bootstrap: []string{address}}
	if len(security) > 0 {
		config.Security = security[0]
	}
	broker := must(kafka.Connect(ctx, config))
	DeferCleanup(broker.Close)
	return broker
}

func startEmbedded(options ...embedded.Options) *embedded.Server {
	GinkgoHelper()
	server := must(embedded.Start(append(options, embedded.Options{})[0]))
	DeferCleanup(server.Close)
	return server
}

// fake starts kfake itself, whose faults and leaders a spec can steer.
func fake(options ...kfake.Opt) *kfake.Cluster {
	GinkgoHelper()
	cluster := must(kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, options...)...))
	DeferCleanup(cluster.Close)
	return cluster
}

// client is a second opinion: it shares no code with the adapter.
func client(address string, options ...kgo.Opt) *kgo.Client {
	GinkgoHelper()
	defaults := []kgo.Opt{kgo.SeedBrokers(address), kgo.MetadataMinAge(20 * time.Millisecond), kgo.ProducerLinger(0), kgo.FetchMaxWait(100 * time.Millisecond)}
	other := must(kgo.NewClient(append(defaults, options...)...))
	DeferCleanup(other.Close)
	return other
}

func newTopic(ctx context.Context, broker brokers.Broker, partitions int32) contract.Channel {
	GinkgoHelper()
	topic := contract.Channel{Address: brokertest.UniqueName(), Partitions: partitions}
	Expect(broker.Create(ctx, []contract.Channel{topic})).To(Succeed())
	return topic
}

func publish(ctx context.Context, broker brokers.Broker, topic contract.Channel, payload string) brokers.Place {
	GinkgoHelper()
	return must(broker.Publish(ctx, topic, brokers.Message{Payload: []byte(payload)}, brokers.AnyPartition))
}

func produce(ctx context.Context, other *kgo.Client, topic contract.Channel, payloads ...string) {
	GinkgoHelper()
	var records []*kgo.Record
	for _, payload := range payloads {
		records = append(records, &kgo.Record{Topic: topic.Address, Key: []byte("key"), Value: []byte(payload)})
	}
	Expect(other.ProduceSync(ctx, records...).FirstErr()).To(Succeed())
}

func roundTrip(ctx context.Context, broker brokers.Broker) {
	GinkgoHelper()
	topic := newTopic(ctx, broker, 1)
	observer := brokertest.Observe(ctx, broker, topic)
	publish(ctx, broker, topic, "hello")
	Expect(observer.Payloads(ctx)).To(Equal([]string{"hello"}))
}
