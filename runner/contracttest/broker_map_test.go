package contracttest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
)

const spanning = `asyncapi: 3.0.0
info: {title: Spanning, version: "1"}
servers:
  stream: {protocol: kafka, host: "127.0.0.1:1"}
  queues: {protocol: sqs, host: "http://127.0.0.1:2/000000000000"}
  rabbit: {protocol: amqp, host: "127.0.0.1:3", pathname: /shop}
  devices: {protocol: mqtt, host: "127.0.0.1:4"}
channels:
  in: {address: in, servers: [$ref: "#/servers/stream"], messages: {m: {payload: {type: object}}}}
  dead: {address: dead, servers: [$ref: "#/servers/stream"]}
  out: {address: out, servers: [$ref: "#/servers/queues"]}
  job: {address: job, servers: [$ref: "#/servers/rabbit"], bindings: {amqp: {exchange: {name: work}}}, messages: {m: {payload: {type: object}}}}
  failed: {address: job, servers: [$ref: "#/servers/rabbit"], bindings: {amqp: {exchange: {name: dlx}}}}
operations:
  span:
    action: receive
    channel: {$ref: "#/channels/in"}
    reply: {channel: {$ref: "#/channels/out"}}
    x-deadLetter: {channel: {$ref: "#/channels/dead"}}
    x-contract-test: {probes: [{name: refused, expect: rejected, payload: {}}]}
  work:
    action: receive
    channel: {$ref: "#/channels/job"}
    x-deadLetter: {channel: {$ref: "#/channels/failed"}}
`

func loadSpanning(ctx context.Context, options Options) *Suite {
	options.Spec = filepath.Join(GinkgoT().TempDir(), "api.yaml")
	Expect(os.WriteFile(options.Spec, []byte(spanning), 0o600)).To(Succeed())
	if options.Operations == nil {
		options.Operations = []string{"span"}
	}
	suite, err := Load(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	return suite
}

var _ = Describe("naming brokers", func() {
	launched := []string{"service"}
	// placed gives the brokers of the input and the reply, or the error.
	placed := func(ctx context.Context, options Options) string {
		suite := loadSpanning(ctx, options)
		m, err := suite.mapBrokers(nil)
		if err != nil {
			return err.Error()
		}
		homes, err := m.place(suite.Plan)
		if err != nil {
			return err.Error()
		}
		var names []string
		for _, address := range []string{"in", "out"} {
			if home := homes[address]; home != nil {
				names = append(names, home.String())
			}
		}
		return strings.Join(append(names, suite.Plan.Operations[0].Notes...), " | ")
	}
	on := func(brokers ...string) Options { return Options{Brokers: brokers} }

	DescribeTable("puts each channel on one", func(ctx SpecContext, options Options, want string) {
		Expect(placed(ctx, options)).To(ContainSubstring(want))
	},
		Entry("by protocol", on("sqs://h:4566", "a:1", "kafka://b:2"), "a:1,b:2 | SQS http://h:4566"),
		Entry("by name, before protocol", on("a:1", "stream=b:2", "queues=amqp://u:p@r/v"), "b:2 | amqp://r/v"),
		Entry("embedded, for a launched service", Options{Brokers: []string{"queues=sqs://"}, Command: launched}, "the embedded broker | SQS"),
		Entry("from the document", Options{Server: "queues", Brokers: []string{"stream=a:1"}}, "a:1 | SQS http://127.0.0.1:2"),
		Entry("but not a reply that no scenario needs", Options{Brokers: []string{"a:1"}, Scenarios: []string{"refused"}}, "replies were not observed"),
		Entry("or refuses another protocol", on("a:1"), `channel out is on server "queues" (sqs), for which no broker is given; add --broker queues=URL`),
		Entry("or refuses to embed for a running service", on("sqs://"), "add --broker stream=URL"),
		Entry("or refuses an unknown name", on("steam=a:1"), `no server "steam"`),
		Entry("or refuses two of a kind", on("amqp://a", "amqp://b"), "two RabbitMQ brokers"),
		Entry("or refuses a protocol with no adapter", Options{Server: "devices"}, `speaks "mqtt"`),
	)

	It("tells apart one routing key on two exchanges, but only on RabbitMQ", func(ctx SpecContext) {
		suite := loadSpanning(ctx, Options{Server: "rabbit", Operations: []string{"work"}})
		m, err := suite.mapBrokers(nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(m.place(suite.Plan)).To(And(HaveKey("job@work"), HaveKey("job@dlx")))
		_, err = Load(ctx, Options{Spec: suite.options.Spec, Brokers: []string{"rabbit=a:1"}})
		Expect(err).To(MatchError(ContainSubstring(`"job" is also the input channel`)))
	})

	DescribeTable("quotes no password from a URL that it refuses", func(ctx SpecContext, address string) {
		Expect(placed(ctx, on(address))).To(SatisfyAll(ContainSubstring("URL"), Not(ContainSubstring("hunter2"))))
	},
		Entry(nil, "amqp://u:hunter2%zz@h"), Entry(nil, "amqp://u:12/hunter2@h"), Entry(nil, "amqp://u:hunter2"), Entry(nil, "u:hunter2@h:1"),
		Entry(nil, "sqs://key:hunter2@h"), Entry(nil, "mqtt://u:hunter2@h"), Entry(nil, "u:hunter2=@h:1"),
	)

	It("discovers on one broker at a time", func(ctx SpecContext) {
		options := loadSpanning(ctx, Options{Brokers: []string{"queues=amqp://127.0.0.1:1"}, Command: launched}).options
		Expect(Discover(ctx, options, 0)).To(SatisfyAll(HaveField("ExitCode", 2), HaveField("Err", MatchError(ContainSubstring("one broker at a time")))))
	})

	It("names an unreachable RabbitMQ without its password", func(ctx SpecContext) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		Expect(listener.Close()).To(Succeed())
		_, abort := loadSpanning(ctx, Options{Brokers: []string{"queues=amqp://u:hunter2@" + listener.Addr().String()}, Command: launched}).connect(ctx)
		Expect(abort.Reason).To(Equal(history.BrokerUnreachable))
		Expect(abort.Detail).To(SatisfyAll(ContainSubstring(listener.Addr().String()), Not(ContainSubstring("hunter2"))))
	})
})
