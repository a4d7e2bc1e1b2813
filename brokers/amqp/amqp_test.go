//go:build brokers

package amqp_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/amqp"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/scenarios/contract"
)

var address = os.Getenv("RABBITMQ_BROKER")

func TestAMQP(t *testing.T) {
	if address == "" {
		t.Fatal("RABBITMQ_BROKER is not set; run under fixtures/servers/with-servers.sh rabbitmq")
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "amqp")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func guestAt(address string) amqp.Config {
	return amqp.Config{Address: address, VirtualHost: "/", Username: "guest", Password: "guest"}
}

func dial() (*amqp091.Connection, *amqp091.Channel) {
	connection := must(amqp091.Dial("amqp://" + address))
	DeferCleanup(func() { _ = connection.Close() })
	return connection, must(connection.Channel())
}

type consumer struct {
	connection *amqp091.Connection
	deliveries <-chan amqp091.Delivery
	last       amqp091.Delivery
}

func (c *consumer) Next(ctx context.Context) ([]byte, error) {
	select {
	case c.last = <-c.deliveries:
		return c.last.Body, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *consumer) Acknowledge(context.Context) error { return c.last.Ack(false) }

func (c *consumer) Close() { _ = c.connection.Close() }

func consume(_ context.Context, channel contract.Channel, _ string) brokertest.Consumer {
	connection, line := dial()
	return &consumer{connection: connection, deliveries: must(line.Consume(channel.AMQPTarget().Queue, "", false, false, false, false, nil))}
}

func behindExchange(name string) contract.Channel {
	return contract.Channel{Address: name, AMQP: &contract.AMQPBinding{Exchange: name + "-exchange", ExchangeType: "topic", Queue: name + "-queue"}}
}

func unwatched(ctx context.Context, broker *amqp.Broker, dead contract.Channel) string {
	return must(broker.Survey(ctx, &contract.Operation{DeadLetter: &contract.DeadLetter{Channel: dead}})).Unwatched[dead.Address]
}

var _ = Describe("as any broker", func() {
	connect := func(ctx context.Context, route func(string) string) (brokers.Broker, error) {
		return amqp.Connect(ctx, guestAt(route(address)))
	}
	Describe("with plain queues", func() {
		brokertest.Conform(brokertest.Subject{Connect: connect, Consume: consume, UniqueHeaders: true})
	})
	Describe("with exchanges", func() {
		brokertest.Conform(brokertest.Subject{Connect: connect, Consume: consume, UniqueHeaders: true, Channel: behindExchange, Forgetful: true})
	})
})

var _ = Describe("as RabbitMQ", func() {
	var (
		broker *amqp.Broker
		line   *amqp091.Channel
		name   string
	)
	BeforeEach(func(ctx context.Context) {
		broker, name = must(amqp.Connect(ctx, guestAt(address))), brokertest.UniqueName()
		DeferCleanup(broker.Close)
		_, line = dial()
	})
	publish := func(ctx context.Context, channel contract.Channel, headers ...brokers.Header) error {
		_, err := broker.Publish(ctx, channel, brokers.Message{Payload: []byte("x"), Headers: headers}, brokers.AnyPartition)
		return err
	}
	take := func(queue string) amqp091.Delivery {
		delivery, found, err := line.Get(queue, true)
		Expect(found, err).To(BeTrue())
		return delivery
	}

	It("reports a message that no queue takes, or that a full one rejects", func(ctx context.Context) {
		Expect(publish(ctx, contract.Channel{Address: name, AMQP: &contract.AMQPBinding{Exchange: "amq.direct"}})).
			To(SatisfyAll(MatchError(brokers.ErrNoChannel), MatchError(ContainSubstring("no queue is bound"))))
		must(line.QueueDeclare(name, false, false, true, false, amqp091.Table{"x-max-length": 0, "x-overflow": "reject-publish"}))
		Expect(publish(ctx, contract.Channel{Address: name})).To(MatchError(brokers.ErrRefused))
	})

	It("leaves alone a queue that the service reads, and one that holds the messages of others", func(ctx context.Context) {
		for reason, channel := range map[string]contract.Channel{"service's messages": {Address: name + "-1", Consumed: true}, "delivery limit": {Address: name + "-2"}} {
			must(line.QueueDeclare(channel.Address, true, false, false, false, amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}))
			Expect(publish(ctx, channel)).To(Succeed())
			Expect(brokertest.Observe(ctx, broker, channel).Records(ctx)).To(BeEmpty())
			Expect(unwatched(ctx, broker, channel)).To(ContainSubstring(reason))
			Expect(take(channel.Address).Redelivered).To(BeFalse())
		}
	})

	It("makes way for a consumer that comes later, and says so", func(ctx context.Context) {
		channel := contract.Channel{Address: name}
		Expect(broker.Create(ctx, []contract.Channel{channel})).To(Succeed())
		observer := brokertest.Observe(ctx, broker, channel)
		Expect(unwatched(ctx, broker, channel)).To(BeEmpty())
		consume(ctx, channel, "")
		Expect(observer.Records(ctx)).Error().To(MatchError(ContainSubstring("has a consumer")))
	})

	It("shows a retry on the input channel, but not the probe before it", func(ctx context.Context) {
		channel := behindExchange(name)
		channel.Consumed = true
		Expect(broker.Create(ctx, []contract.Channel{channel})).To(Succeed())
		observer := brokertest.Observe(ctx, broker, channel)
		Expect(publish(ctx, channel)).To(Succeed())
		again := amqp091.Publishing{AppId: take(channel.AMQP.Queue).AppId, Body: []byte("again")}
		Expect(line.Publish(channel.AMQP.Exchange, name, false, false, again)).To(Succeed())
		Eventually(observer.Payloads, "1m").WithContext(ctx).Should(Equal([]string{"again"}))
	})

	It("leaves no binding behind", func(ctx context.Context) {
		channel := contract.Channel{Address: name, AMQP: &contract.AMQPBinding{Exchange: "amq.direct"}}
		observer := brokertest.Observe(ctx, broker, channel)
		Expect(publish(ctx, channel)).To(Succeed())
		Expect(observer.Close()).To(Succeed())
		Expect(publish(ctx, channel)).To(MatchError(brokers.ErrNoChannel))
	})

	It("takes a header for the property of its name, both ways", func(ctx context.Context) {
		channel, header := behindExchange(name), brokers.Header{Name: "correlation_id", Value: []byte("c-1")}
		Expect(broker.Create(ctx, []contract.Channel{channel})).To(Succeed())
		Expect(publish(ctx, channel, header)).To(Succeed())
		Expect(take(channel.AMQP.Queue).CorrelationId).To(Equal("c-1"))
		observer := brokertest.Observe(ctx, broker, channel)
		Expect(line.Publish(channel.AMQP.Exchange, name, false, false, amqp091.Publishing{CorrelationId: "c-1", Headers: amqp091.Table{"attempt": 2}})).To(Succeed())
		Eventually(observer.SoFar, "1m").Should(HaveExactElements(HaveField("Headers", ConsistOf(header, brokers.Header{Name: "attempt", Value: []byte("2")}))))
	})

	It("sends the message's type, in the virtual host of the bindings unless the URL names one", func(ctx context.Context) {
		channel := contract.Channel{Address: name, AMQP: &contract.AMQPBinding{VirtualHost: "shop"}}
		open := func(url string, channels ...contract.Channel) (brokers.Link, error) {
			_, endpoint, err := brokers.Parse(url)
			return must(endpoint, err).Open(ctx, brokers.Setting{Channels: channels})
		}
		tester := "amqp://tester:loopback%2Fonly%231@" + address
		link := must(open(tester, channel))
		defer link.Broker.Close()
		Expect(link.Env["AMQP_URL"]).To(HaveSuffix("/shop"))
		Expect(link.Broker.Create(ctx, []contract.Channel{channel})).To(Succeed())
		observer := brokertest.Observe(ctx, link.Broker, channel)
		must(link.Broker.Publish(ctx, channel, brokers.Message{Payload: []byte("x"), Type: "order.placed"}, 0))
		Expect(observer.Records(ctx)).To(HaveExactElements(HaveField("Type", "order.placed")))
		Expect(second(open(tester+"/other", channel))).To(MatchError(ContainSubstring(`no virtual host "other"`)))
		Expect(open(tester, channel, contract.Channel{AMQP: &contract.AMQPBinding{VirtualHost: "/"}})).Error().To(MatchError(ContainSubstring(`"shop" and "/"`)))
	})

	It("declares the reply queue that probes ask for, for as long as it watches", func(ctx context.Context) {
		channel := contract.Channel{Address: name, Invented: true}
		Expect(broker.Create(ctx, []contract.Channel{channel})).To(Succeed())
		observer := brokertest.Observe(ctx, broker, channel)
		Expect(line.Publish("", name, false, false, amqp091.Publishing{Body: []byte("reply")})).To(Succeed())
		Eventually(observer.Payloads, "1m").WithContext(ctx).Should(Equal([]string{"reply"}))
		Expect(observer.Close()).To(Succeed())
		Expect(publish(ctx, channel)).To(MatchError(brokers.ErrNoChannel))
	})

	It("reads a stream from its end, beside its other readers", func(ctx context.Context) {
		channel := contract.Channel{Address: name}
		must(line.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "stream", "x-max-age": "1h"}))
		Expect(publish(ctx, channel, brokers.Header{Name: "age", Value: []byte("old")})).To(Succeed())
		Expect(line.Qos(10, 0, false)).To(Succeed())
		theirs := must(line.Consume(name, "", false, false, false, false, amqp091.Table{"x-stream-offset": "first"}))
		observer := brokertest.Observe(ctx, broker, channel)
		Expect(unwatched(ctx, broker, channel)).To(BeEmpty())
		Expect(publish(ctx, channel)).To(Succeed())
		Eventually(observer.Records, "1m").WithContext(ctx).Should(HaveExactElements(HaveField("Headers", Not(ContainElement(HaveField("Name", "age"))))))
		for range 2 {
			Eventually(theirs, "1m").Should(Receive())
		}
	})

	It("names a wrong password and a wrong virtual host", func(ctx context.Context) {
		config := guestAt(address)
		config.VirtualHost = name
		Expect(amqp.Connect(ctx, config)).Error().To(MatchError(ContainSubstring("no virtual host")))
		config.Password = "not-the-password"
		Expect(amqp.Connect(ctx, config)).Error().To(MatchError(SatisfyAll(ContainSubstring("refused the user name or password"), Not(ContainSubstring(config.Password)))))
	})

	It("connects over TLS only to a broker that it trusts", func(ctx context.Context) {
		issuer := httptest.NewTLSServer(nil)
		issuer.Close()
		listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: issuer.TLS.Certificates}))
		DeferCleanup(listener.Close)
		go terminateTLS(listener)
		config := guestAt(listener.Addr().String())
		Expect(amqp.Connect(ctx, config)).Error().To(MatchError(ContainSubstring("amqps://")))
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		Expect(amqp.Connect(ctx, config)).Error().To(MatchError(ContainSubstring("--tls-ca")))
		config.TLS.RootCAs.AddCert(issuer.Certificate())
		secure := must(amqp.Connect(ctx, config))
		DeferCleanup(secure.Close)
		Expect(secure.Create(ctx, []contract.Channel{{Address: name}})).To(Succeed())
	})
})

func terminateTLS(listener net.Listener) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		if far, err := net.Dial("tcp", address); err == nil {
			go func() { _, _ = io.Copy(near, far) }()
			go func() {
				_, _ = io.Copy(far, near)
				_, _ = near.Close(), far.Close()
			}()
		}
	}
}
