package asyncapi_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("Specmatic examples", func() {
	const receive = `"receive": {"topic": "orders", "payload": {"id": 1}}`
	document := operationWith(retry, dead, reply) + "  tell: {action: send, channel: {$ref: '#/channels/again'}}\n"
	withExample := func(members string, options ...asyncapi.Options) result {
		write("api_examples/deep/one.json", "{"+members+"}")
		return load(document, options...)
	}

	DescribeTable("outcomes", func(blocks string, outcome contract.Outcome) {
		Expect(withExample(receive + blocks).operation().Probes).To(HaveExactElements(
			And(HaveField("Name", "one"), HaveField("Expect", outcome), HaveField("Failures", 0), HaveField("Payload", MatchJSON(`{"id":1}`)))))
	},
		Entry(nil, ``, contract.Handled),
		Entry(nil, `, "retry": {}`, contract.Recovered),
		Entry(nil, `, "dlq": {}`, contract.Rejected),
		Entry(nil, `, "retry": {}, "dlq": {}`, contract.Exhausted),
	)

	DescribeTable("matchers", func(value, match string) {
		probe := withExample(receive + `, "data": {"n": [5]}, "send": {"topic": "orders.done", "payload": {"v": ` + value + `}}`).operation().Probes[0]
		Expect(describeMatches(probe.Matches)).To(Equal([]string{"reply $message.payload#/v" + match}))
	},
		Entry(nil, `"(datetime)"`, ` {"type":"string","format":"date-time"}`),
		Entry(nil, `"(string?)"`, ` {"anyOf":[{"type":"string"},{"type":"null"}]}`),
		Entry(nil, `"(anything)"`, ``),
		Entry(nil, `"$match(exact:10)"`, ` 10`),
		Entry(nil, `"$match(exact: ON HOLD)"`, ` "ON HOLD"`),
		Entry(nil, `"$match(exact: $(data.n))"`, ` [5]`),
		Entry(nil, `"$match(dataType: number)"`, ` {"type":"number"}`),
		Entry(nil, `"$match(pattern: ^a{1,2}(b)$)"`, ` {"type":"string","pattern":"^a{1,2}(b)$"}`),
		Entry(nil, `"plain (text)"`, ` "plain (text)" advisory`),
		Entry(nil, `[{"a": "(boolean)"}]`, `/0/a {"type":"boolean"}`),
	)

	It("expects a record on the channel of a send operation", func() {
		Expect(describeMatches(withExample(receive + `, "send": {"topic": "orders.retry", "key": 7}`).operation().Probes[0].Matches)).
			To(Equal([]string{"send orders.retry $message.payload", "send orders.retry $message.key 7 advisory"}))
	})

	It("makes values for placeholders that are to be sent, and follows a renamed topic", func() {
		probe := withExample(`"receive": {"topic": "orders", "payload": {"id": "(number)", "tags": ["$match(exact: a)"]}, "headers": {"h": "1"}}`,
			overlaid(`channels: {in: {address: ci}}`)).operation().Probes[0]
		Expect(probe.Payload).To(MatchJSON(`{"id":1,"tags":["a"]}`))
		Expect(probe.Headers["h"]).To(MatchJSON(`"1"`))
	})

	It("reads HTTP fixtures as hooks", func() {
		hook := withExample(receive + `, "after": [{"type": "http", "wait": "PT2S", "timeout": "PT9S",
			"http-request": {"baseUrl": "http://localhost:1/", "path": "/a?b=c", "method": "put", "body": {"x": 1}},
			"http-response": {"status": 201, "body": {"id": "$match(exact: 1)"}}}]`).operation().Probes[0].After[0]
		Expect([]time.Duration{hook.Wait, hook.Timeout}).To(Equal([]time.Duration{2 * time.Second, 9 * time.Second}))
		Expect(hook.HTTP).To(And(HaveField("Method", "PUT"), HaveField("URL", "http://localhost:1/a?b=c"), HaveField("Status", 201), HaveField("Body", MatchJSON(`{"x":1}`))))
		Expect(describeMatches(hook.HTTP.Matches)).To(Equal([]string{"$message.payload#/id 1"}))
	})

	DescribeTable("are never passed over in silence", func(members, pattern string) {
		Expect(withExample(members)).To(sayOnly(`one.json:1 ` + pattern))
	},
		Entry(nil, `"send": {"topic": "orders.done"}`, `warning.*no receive block`),
		Entry(nil, `"receive": {"topic": "other"}`, `warning: no operation receives from topic "other"`),
		Entry(nil, receive+`, "dql": {}`, `error.*did you mean "dlq"`),
		Entry(nil, receive+`, "dlq": {"topic": "other"}`, `warning.*"orders.dead"`),
		Entry(nil, receive+`, "send": {"topic": "other"}`, `error.*neither the reply nor a send`),
		Entry(nil, receive+`, "dlq": {"payload": "$match(contains: a)"}`, `warning.*not supported`),
		Entry(nil, receive+`, "dlq": {"payload": "$match(exact: a, times: 2)"}`, `warning.*not supported`),
		Entry(nil, receive+`, "dlq": {"payload": "(number*)"}`, `warning.*not supported`),
		Entry(nil, receive+`, "dlq": {"payload": "$match(pattern: [)"}`, `error`),
		Entry(nil, receive+`, "before": [{"type": "sql"}]`, `warning.*"sql" is not supported`),
		Entry(nil, receive+`,`, `error: this is not valid JSON`),
	)

	It("faults an example that needs an undeclared route, and a folder that is not there", func() {
		write("elsewhere/a.json", `{`+receive+`, "dlq": {}}`)
		Expect(load(head, asyncapi.Options{Examples: []string{"elsewhere"}})).To(sayOnly(`error.*declares no such route`))
		Expect(load(head, asyncapi.Options{Examples: []string{"gone"}})).To(sayOnly(`gone:0 error: cannot list`))
	})
})
