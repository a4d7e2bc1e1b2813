package routing_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/brokers/routing"
	"example.com/contract-test/scenarios/contract"
)

func TestRouting(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "routing")
}

func connect(ctx context.Context) brokers.Broker {
	server, err := embedded.Start(embedded.Options{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	broker, err := kafka.Connect(ctx, kafka.Config{Bootstrap: []string{server.Address()}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(broker.Close)
	return broker
}

// surveyed is a broker that notes what it is asked to watch and to survey.
type surveyed struct {
	brokers.Broker
	watched []contract.Channel
	input   string
}

func (s *surveyed) AbilitiesAt(contract.Channel) brokers.Abilities {
	return brokers.Abilities{TextOnly: true}
}

func (s *surveyed) Survey(_ context.Context, operation *contract.Operation) (brokers.Sight, error) {
	s.input = operation.Input.Channel.Address
	return brokers.Sight{Limit: 4, Unwatched: map[string]string{"b": "hidden"}}, nil
}

func (s *surveyed) Watch(ctx context.Context, channels []contract.Channel, receive brokers.Receiver) (brokers.Watch, error) {
	s.watched = channels
	return s.Broker.Watch(ctx, channels, receive)
}

var _ = Describe("two brokers as one", func() {
	a, b, nowhere := contract.Channel{Address: "a"}, contract.Channel{Address: "b"}, contract.Channel{Address: "c"}
	all := []contract.Channel{a, b, nowhere}
	var (
		first  brokers.Broker
		second *surveyed
		router *routing.Broker
	)
	BeforeEach(func(ctx context.Context) {
		first, second = connect(ctx), &surveyed{Broker: connect(ctx)}
		router = &routing.Broker{Homes: map[string]brokers.Broker{"a": first, "b": second}, Inputs: map[string]bool{"b": true}}
	})

	It("creates, publishes and watches each channel on its own broker only", func(ctx context.Context) {
		Expect(router.Create(ctx, all)).To(Succeed())
		Expect(first.Readers(ctx, all)).To(SatisfyAll(HaveLen(1), HaveKey("a")))
		Expect(router.Readers(ctx, all)).To(HaveLen(2))
		observer := brokertest.Observe(ctx, router, all...)
		for _, channel := range all[:2] {
			Expect(router.Publish(ctx, channel, brokers.Message{Payload: []byte(channel.Address)}, brokers.AnyPartition)).Error().NotTo(HaveOccurred())
		}
		Expect(observer.Payloads(ctx)).To(ConsistOf("a", "b"))
		Expect(router.Publish(ctx, nowhere, brokers.Message{}, brokers.AnyPartition)).Error().To(MatchError(brokers.ErrNoChannel))
		Expect(second.watched).To(HaveExactElements(HaveField("Consumed", true)))
	})

	It("also surveys a broker on which a probe only expects a record", func(ctx context.Context) {
		probes := []contract.Probe{{Matches: []contract.Match{{Role: contract.AsSend, Address: "b"}}}}
		Expect(router.Survey(ctx, &contract.Operation{Input: contract.Route{Channel: a}, Probes: probes})).To(HaveField("Unwatched", HaveKey("b")))
	})

	It("takes the limit from the input's broker alone, and what is unwatched from all", func(ctx context.Context) {
		survey := func(input, reply contract.Channel) (brokers.Sight, error) {
			return router.Survey(ctx, &contract.Operation{Input: contract.Route{Channel: input}, Reply: &contract.Reply{Channel: reply}})
		}
		Expect(survey(a, b)).To(Equal(brokers.Sight{Unwatched: map[string]string{"b": "hidden"}}))
		Expect(second.input).To(BeEmpty())
		Expect(survey(b, a)).To(HaveField("Limit", 4))
		Expect([]bool{router.AbilitiesAt(a).TextOnly, router.AbilitiesAt(b).TextOnly}).To(Equal([]bool{false, true}))
	})
})
