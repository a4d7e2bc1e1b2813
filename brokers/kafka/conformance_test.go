package kafka_test

import (
	"context"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("on the embedded broker", func() {
	var server *embedded.Server
	BeforeEach(func() { server = startEmbedded() })
	address := func() string { return server.Address() }
	Describe("as any broker", func() { brokertest.Conform(subject(address)) })
	Describe("as Kafka", func() { behaveAsKafka(address) })
})

func connectVia(ctx context.Context, address string, route func(string) string) (*kafka.Broker, error) {
	return kafka.Connect(ctx, kafka.Config{
		Bootstrap: []string{address},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, route(address))
		},
	})
}

func subject(address func() string) brokertest.Subject {
	return brokertest.Subject{
		Connect: func(ctx context.Context, route func(string) string) (brokers.Broker, error) {
			broker, err := connectVia(ctx, address(), route)
			if err == nil {
				kafka.SetPatience(broker, time.Second, time.Minute)
			}
			return broker, err
		},
		Consume: func(_ context.Context, channel contract.Channel, group string) brokertest.Consumer {
			return consumer{client(address(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(channel.Address), kgo.DisableAutoCommit())}
		},
	}
}

type consumer struct{ *kgo.Client }

func (c consumer) Next(ctx context.Context) ([]byte, error) {
	fetches := c.PollRecords(ctx, 1)
	if err := fetches.Err(); err != nil {
		return nil, err
	}
	return fetches.Records()[0].Value, nil
}

func (c consumer) Acknowledge(ctx context.Context) error { return c.CommitUncommittedOffsets(ctx) }
