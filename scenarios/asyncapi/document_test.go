package asyncapi_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

func withChannel(channel string) string {
	return "asyncapi: 3.0.0\noperations: {take: {action: receive, channel: {$ref: '#/channels/in'}}}\nchannels:\n  in: " + channel + "\n"
}

func overlaid(overlays ...string) asyncapi.Options {
	var options asyncapi.Options
	for i, overlay := range overlays {
		options.Overlays = append(options.Overlays, write(string(rune('a'+i))+".overlay.yaml", overlay))
	}
	return options
}

var _ = Describe("documents", func() {
	DescribeTable("faults", func(document, pattern string) { Expect(load(document)).To(sayOnly(pattern)) },
		Entry("empty", "", `error: the file is empty`),
		Entry("OpenAPI", "openapi: 3.0.0", `error.*this is an OpenAPI document`),
		Entry("version 1", "asyncapi: 1.2.0", `error.*"1.2.0" is not supported`),
		Entry("nothing received", "asyncapi: 3.1.0", `warning.*no receive operation`),
		Entry("only subscribe", "asyncapi: 2.0.0\nchannels: {a: {subscribe: {}}}", `warning.*some generators reverse the two`),
		Entry("a route on subscribe", "asyncapi: 2.0.0\nchannels: {a: {subscribe: {retry: {}}}}", `error.*move it to publish`),
		Entry("a wrong action", strings.Replace(head, "receive", "publish", 1), `:9 error.*must be receive or send`),
		Entry("an unquoted $ref", strings.Replace(head, "{$ref: '#/channels/in'}", "\n      $ref: #/channels/in", 1), `:11 error: \$ref is empty; quote it`),
		Entry("a missing file", withMessage(`{$ref: gone.yaml}`), `:4 error: cannot read gone.yaml`),
		Entry("a folder", withMessage(`{$ref: .}`), `error.*a pipe or a device`),
		Entry("a pointer through itself", withMessage(`{$ref: '#/channels/in/messages/order/a'}`), `error.*leads only to itself`),
		Entry("two colons", withMessage(`{'payload:': {type: object}}`), `warning: "payload::" is read as`),
		Entry("a bad correlation id", withMessage(`{correlationId: {location: id}}`), `error.*does not start with \$message`),
		Entry("no address", withChannel(`{address: null}`), `warning: channel "in" has no address`),
		Entry("a parameter without a value", withChannel(`{address: 'a.{env}'}`), `warning.*--param env=VALUE`),
	)

	It("refuses a large file by its size alone", func() {
		Expect(os.Truncate(write("big.yaml", ""), 16<<20+1)).To(Succeed())
		Expect(loadFile("big.yaml")).To(sayOnly(`error.*limit of 16 MiB`))
	})

	It("lets pass the faults of parts that no test relies on", func() {
		loaded := load(withMessage(`{examples: [{payload: {$ref: gone.json}}, 3, {payload: 1}]}`,
			`  unused: {address: 'x.{y}', colour: red, messages: {m: {$ref: gone.yaml}}}`, `  broken: {$ref: gone.yaml}`,
			`components: {schemas: {Loop: {$ref: '#/components/schemas/Loop'}}}`, `info: {$ref: gone.yaml}`))
		Expect(loaded.message().Examples).To(HaveLen(1))
		Expect(loaded.Channels).To(HaveExactElements(HaveField("Address", "orders"), HaveField("Address", "x.y")))
	})

	It("still reports a fault that an unused part met first", func() {
		Expect(load(withMessage(`{$ref: bad.yaml}`, `info: {$ref: `+write("bad.yaml", "a: [")+`}`))).To(sayOnly(`bad.yaml:1 error: this is not valid YAML`))
	})

	It("reads AsyncAPI 2, with channels that share one definition", func() {
		loaded := load(`asyncapi: 2.6.0
channels:
  a/in:
    publish:
      message: {oneOf: [{name: A, payload: {}}, {$ref: '#/components/messages/B'}]}
      x-retry: {channel: {$ref: '#/channels/a~1again'}, maxAttempts: 1, strategy: {type: fixed, delay: PT1S}}
      x-deadLetter: {channel: {$ref: '#/channels/a~1dead'}}
  a/again: {$ref: '#/components/channels/failures'}
  a/dead: {$ref: '#/components/channels/failures'}
components:
  channels: {failures: {subscribe: {message: {$ref: '#/components/messages/B'}}}}
  messages: {B: {payload: {type: string}}}`)
		operation := loaded.operation()
		Expect(operation.Pointer).To(Equal([]string{"channels", "a/in", "publish"}))
		Expect(operation.Input.Messages).To(HaveExactElements(HaveField("Name", "A"), HaveField("Name", "B")))
		Expect([]string{operation.Name, operation.Retry.Channel.Address, operation.DeadLetter.Channel.Address}).To(Equal([]string{"a/in", "a/again", "a/dead"}))
		Expect(operation.Retry.Messages[0]).To(BeIdenticalTo(operation.Input.Messages[1]))
		Expect(loaded.Sends).To(HaveLen(2))
	})

	DescribeTable("addresses", func(channel, address string) {
		Expect(load(withChannel(channel)).operation().Input.Channel.Address).To(Equal(address))
	},
		Entry(nil, `{address: 010}`, "010"),
		Entry(nil, `{address: '{a}.{b}.{c}', parameters: {a: {enum: [x, y], default: y}, b: {enum: [e]}, c: {examples: [7]}}}`, "y.e.7"),
		Entry(nil, `{address: '{a}', parameters: {a: {schema: {default: d}}}}`, "d"),
		Entry(nil, `{address: null, bindings: {kafka: {topic: t}}}`, "t"),
		Entry(nil, `{address: a, bindings: {kafka: {topic: t}}}`, "t"),
	)

	It("fills in parameters and server variables, and names one that nothing uses", func() {
		loaded := load(withChannel(`{address: '{env}.a', servers: [{$ref: '#/servers/s'}], bindings: {kafka: {partitions: 4}, amqp: {is: queue, queue: {name: 'q.{env}'}}}}`)+
			`servers: {s: {protocol: amqp, host: 'amqp://u:p@{env}.test:{port}/v', variables: {port: {default: 5671}}}}`,
			asyncapi.Options{Parameters: map[string]string{"env": "ci", "prot": "1"}})
		Expect(loaded).To(sayOnly(`warning: --param prot is used by no.*did you mean "port"`))
		Expect(loaded.Servers).To(Equal([]contract.Server{{Name: "s", Protocol: "amqp", Host: "ci.test:5671", Path: "/v"}}))
		Expect(loaded.Channels).To(Equal([]contract.Channel{{Name: "in", Address: "ci.a", Servers: []string{"s"}, Partitions: 4,
			AMQP: &contract.AMQPBinding{IsQueue: true, Queue: "q.ci"}}}))
	})

	It("gives a dynamic reply an address to ask for", func() {
		loaded := load(strings.Replace(operationWith(`reply: {address: {location: $message.header#/replyTo}}`), "take:", "take/one:", 1))
		Expect(loaded.operation().Reply.AddressAt.Path).To(Equal([]string{"replyTo"}))
		Expect(loaded.operation().Reply.Channel.Address).To(Equal("contract-test.replies.take-one"))
		Expect(loaded.Channels).To(ContainElement(loaded.operation().Reply.Channel))
	})

	It("merges traits, with the precedence of each version", func() {
		const message = `{contentType: own, headers: {properties: {a: {}}}, traits: [{contentType: trait, headers: {$ref: '#/x-h'}}]}`
		const shared = `x-h: {required: [b]}`
		Expect(load(withMessage(message, shared)).message()).To(And(HaveField("ContentType", "own"),
			HaveField("Headers.Source", MatchJSON(`{"required":["b"],"properties":{"a":{}}}`))))
		Expect(load("asyncapi: 2.6.0\nchannels: {a: {publish: {message: " + message + "}}}\n" + shared).message().ContentType).To(Equal("trait"))
		Expect(load(operationWith(`traits: [{` + dead + `}]`)).operation().DeadLetter).NotTo(BeNil())
	})

	It("reads the default content type and the Kafka message binding", func() {
		message := load(withMessage(`{bindings: {kafka: {key: {type: long}, schemaIdLocation: header}}}`, `defaultContentType: text/plain`)).message()
		Expect(message).To(And(HaveField("ContentType", "text/plain"), HaveField("Key.Format", contract.Avro), HaveField("Registry.IDLocation", "header")))
	})

	It("renders a diagnostic with a caret and without control characters", func() {
		var out bytes.Buffer
		asyncapi.Diagnostics{{Severity: asyncapi.Error, Message: "bad \x1b[2J", Remedy: "fix\nit",
			Position: contract.Position{File: "a.yaml", Line: 12, Column: 4, Source: "\x07: é"}}}.Render(&out)
		Expect(out.String()).To(Equal("a.yaml:12:4: error: bad \\x1b[2J\n  12 | \\a: é\n     |     ^\n  remedy: fix\\nit\n"))
	})
})

var _ = Describe("overlays", func() {
	It("change, add and remove, in order", func() {
		loaded := load(operationWith(retry, dead), overlaid(
			`operations: {take: {x-retry: {maxAttempts: 5}, x-deadLetter: null}}`,
			"operations: {take: {x-retry: {maxAttempts: 7}}}\nchannels: {in: {address: ci}}"))
		Expect(loaded.operation()).To(And(HaveField("Retry.MaxAttempts", 7), HaveField("DeadLetter", BeNil()), HaveField("Input.Channel.Address", "ci")))
		Expect(loaded.operation().Retry.MaxAttemptsPosition.File).To(Equal("b.overlay.yaml"))
	})

	It("reach through references into other files", func() {
		write("parts/all.yaml", "take: {action: receive, channel: {$ref: '#/in'}}\nin: {address: a, bindings: {kafka: {topic: t}}}")
		operation := load("asyncapi: 3.0.0\nchannels: {in: {$ref: 'parts/all.yaml#/in'}}\noperations: {take: {$ref: 'parts/all.yaml#/take'}}",
			overlaid("channels: {in: {address: ci}, dead: {address: d}}\noperations: {take: {"+dead+"}}")).operation()
		Expect([]string{operation.Input.Channel.Address, operation.DeadLetter.Channel.Address}).To(Equal([]string{"ci", "d"}))
	})

	DescribeTable("are where their faults are reported", func(overlay, pattern string) {
		Expect(load(operationWith(retry), overlaid(overlay))).To(sayOnly(`a.overlay.yaml:` + pattern))
	},
		Entry(nil, "operations:\n  take: {x-retry: {maxAttempts: 0}}", `2 error: maxAttempts`),
		Entry(nil, "operations: {tace: {"+dead+"}}", `1 error.*did you mean "take"`),
		Entry(nil, "channels: {agan: {address: ci}}", `1 warning.*did you mean "again"`),
		Entry(nil, "operations:\n  take:\n    channel:\n      $ref: #/channels/out", `4 error: \$ref is empty`),
		Entry(nil, "overlay: 1.0.0\nactions: []", `2 error.*merge patch`),
	)
})

var _ = Describe("remote references", func() {
	var base string
	var requests atomic.Int32
	allowed := asyncapi.Options{AllowRemoteRefs: true}
	referringTo := func(name string) string { return withMessage(`{payload: {$ref: '` + base + name + `?token=hunter2'}}`) }

	BeforeEach(func() {
		write("served/a.yaml", `items: {$ref: b.yaml}`)
		write("served/b.yaml", `type: string`)
		local, err := filepath.Abs(write("local.yaml", `type: string`))
		Expect(err).NotTo(HaveOccurred())
		write("served/file.yaml", `$ref: 'file://`+local+`'`)
		write("served/path.yaml", `$ref: '`+local+`'`)
		requests.Store(0)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			http.FileServer(http.Dir("served")).ServeHTTP(w, r)
		}))
		DeferCleanup(server.Close)
		base = strings.Replace(server.URL, "://", "://me:hunter2@", 1) + "/"
	})

	It("are not fetched unless allowed", func() {
		Expect(load(referringTo("a.yaml"))).To(sayOnly(`error.*--allow-remote-refs`))
		Expect(requests.Load()).To(BeZero())
	})

	It("are followed from one remote file to the next", func() {
		Expect(load(referringTo("a.yaml"), allowed).message().Payload.Source).To(ContainSubstring(`{"type":"string"}`))
	})

	It("never lead to local files", func() {
		Expect(load(referringTo("file.yaml"), allowed)).To(sayOnly(`error.*only a local document may`))
		Expect(load(referringTo("path.yaml"), allowed)).To(sayOnly(`error.*answered 404`))
		write("types.proto", `syntax = "proto3"; message Local {}`)
		write("served/a.proto", `syntax = "proto3"; import "types.proto"; message A { Local local = 1; }`)
		Expect(load(withMessage(`{payload: {$ref: '`+base+`a.proto'}}`), allowed)).To(sayOnly(`error.*types.proto`))
	})

	It("show no credentials", func() {
		for _, options := range []asyncapi.Options{{}, allowed} {
			var out bytes.Buffer
			load(referringTo("gone.yaml"), options).diagnostics.Render(&out)
			Expect(out.String()).To(And(ContainSubstring("gone.yaml"), Not(ContainSubstring("hunter2"))))
		}
	})
})

var _ = DescribeTable("publish and subscribe", func(handler, publisher, prefix string, turned bool, want string) {
	document := fmt.Sprintf(`asyncapi: 2.6.0
channels:
  'orders:Handle': {%s: {message: {$ref: '#/components/messages/%[3]sorders:Handle:Message'}}}
  'done:Publisher': {%[2]s: {message: {$ref: '#/components/messages/done:Publisher:Message'}}}
components: {messages: {'%[3]sorders:Handle:Message': {}, 'done:Publisher:Message': {}}}`, handler, publisher, prefix)
	Expect(load(document, asyncapi.Options{SubscribeReceives: turned}).operation().Name).To(Equal(want))
},
	Entry("are read as the standard has them", "publish", "subscribe", "", false, "orders:Handle"),
	Entry("are turned for an older FastStream", "subscribe", "publish", "", false, "orders:Handle"),
	Entry("are not turned for what only looks like it", "subscribe", "publish", "x", false, "done:Publisher"),
	Entry("are turned by the option", "subscribe", "publish", "x", true, "orders:Handle"),
)
