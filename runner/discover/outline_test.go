package discover_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/discover"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

func sample(text string) discover.Sample {
	GinkgoHelper()
	parsed, problems := discover.ParseSample("sample.json", []byte(text))
	Expect(problems).To(BeEmpty())
	return parsed
}

// loaded reads a document, and any overlays after it, which must need no remark.
func loaded(texts ...[]byte) *contract.Contract {
	GinkgoHelper()
	var paths []string
	for _, text := range texts {
		paths = append(paths, filepath.Join(GinkgoT().TempDir(), "api.yaml"))
		Expect(os.WriteFile(paths[len(paths)-1], text, 0o600)).To(Succeed())
	}
	read, diagnostics := asyncapi.Load(context.Background(), paths[0], asyncapi.Options{Overlays: paths[1:]})
	Expect(diagnostics).To(BeEmpty(), "%s", texts)
	return read
}

var _ = Describe("an outline", func() {
	document := func(o discover.Outline, topics []string, drafts ...discover.Draft) []byte {
		text, err := o.Document("shop", topics, drafts, nil)
		Expect(err).NotTo(HaveOccurred())
		return text
	}
	messageOf := func(samples ...discover.Sample) *contract.Message {
		return loaded(document(discover.Outline{Samples: samples}, []string{"orders"})).Operations[0].Input.Messages[0]
	}

	It("keeps a sample to the digit, whatever YAML would make of it", func() {
		const awkward = `{"id":12345678901234567890,"price":9.90,"big":1e3,"no":"no","date":"2027-01-08","<<":"<<","null":null,"1":"1",` +
			`"lines":" a\n\tb \n","signs":"#: {x}\u001b\u2028","":[],"list":[{"a":{}},true]}`
		example := messageOf(sample(awkward)).Examples[0].Payload
		Expect(example).To(MatchJSON(awkward))
		Expect(string(example)).To(HavePrefix(`{"id":12345678901234567890,"price":9.90,`))
	})

	It("states only the types on which the samples agree, also of JSON in a string", func() {
		message := messageOf(
			sample(`{"headers": {"ce_id": "1"}, "payload": {"a": 1, "b": "x", "c": null, "Message": "{\"id\": \"7\"}"}}`),
			sample(`{"a": 1.5, "b": 2, "c": [true]}`))
		Expect(message.Headers.Source).To(MatchJSON(`{"type": "object", "properties": {"ce_id": {"type": "string"}}}`))
		Expect(message.Payload.Source).To(MatchJSON(`{"type": "object", "properties": {
			"a": {"type": "number"}, "b": {}, "c": {"type": "array", "items": {"type": "boolean"}},
			"Message": {"type": "string", "contentMediaType": "application/json", "contentSchema": {"type": "object", "properties": {"id": {"type": "string"}}}}}}`))
	})

	It("writes no secret of a sample", func() {
		Expect(document(discover.Outline{Samples: []discover.Sample{sample(`{"headers": {"Authorization": "Bearer hunter2hunter2"}, "payload": {"id": "A"}}`)}}, []string{"orders"})).
			To(And(ContainSubstring("Authorization"), Not(ContainSubstring("hunter2"))))
	})

	It("leaves out an input that is another's route", func() {
		draft := func(input string, routes ...string) discover.Draft {
			return discover.Draft{Operation: &contract.Operation{Name: input, Input: contract.Route{Channel: contract.Channel{Address: input}}}, RetryAddresses: routes}
		}
		Expect(discover.WithoutRoutes([]discover.Draft{draft("orders-5s", "orders"), draft("orders", "orders-5s", "orders"), draft("refunds")})).
			To(HaveExactElements(HaveField("Operation.Name", "orders"), HaveField("Operation.Name", "refunds")))
	})

	It("takes a payload that has headers among other fields for a payload", func() {
		Expect(messageOf(sample(`{"headers": {}, "payload": {}, "id": 1}`)).Examples[0].Payload).To(MatchJSON(`{"headers": {}, "payload": {}, "id": 1}`))
	})

	It("keeps the operations that show a policy, and binds the exchange that the broker moves messages to", func() {
		e := evidence()
		e.Operation.Name, e.Operation.Pointer = "orders", []string{"operations", "orders"}
		e.Moved = map[string]contract.Channel{"orders@dlx": {Address: "orders@dlx", AMQP: &contract.AMQPBinding{Exchange: "dlx"}}}
		send(e, "declined").calls(0, 0, 1, 2).on("orders@dlx", 2)
		operations := loaded(document(discover.Outline{Protocol: "amqp"}, []string{"audit", "orders"}, discover.Infer(e))).Operations
		Expect(operations).To(HaveExactElements(HaveField("Retry.MaxAttempts", 2)))
		Expect(operations[0].DeadLetter.Channel.AMQPTarget()).To(Equal(contract.AMQPTarget{Exchange: "dlx", Key: "orders"}))
	})

	It("gives a document a sample as a probe with fresh ids", func() {
		bare := document(discover.Outline{}, []string{"orders"})
		plan, err := scenarios.Build(loaded(bare), &scenarios.Codecs{}, scenarios.Options{})
		Expect(err).NotTo(HaveOccurred())
		outline := discover.Outline{Samples: []discover.Sample{sample(`{"headers": {"ce_id": "1"}, "payload": {"id": "A", "n": 1}}`)}, Dependencies: []discover.Dependency{{Env: "API"}}}
		overlay, err := outline.Overlay(plan, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		operation := loaded(bare, overlay).Operations[0]
		Expect(operation.Dependencies).To(HaveExactElements(HaveField("Env", "API")))
		Expect(operation.Probes).To(HaveExactElements(And(
			HaveField("Payload", MatchJSON(`{"id": "{token}", "n": 1}`)), HaveField("Headers", HaveKeyWithValue("ce_id", MatchJSON(`"{token}"`))))))
	})
})

var _ = DescribeTable("ParseDependency",
	func(stated string, want discover.Dependency) {
		Expect(discover.ParseDependency(stated)).To(Equal(want))
	},
	Entry(nil, "API", discover.Dependency{Env: "API"}),
	Entry(nil, "API=grpc", discover.Dependency{Env: "API", Type: "grpc"}),
	Entry(nil, "API=https://pay.example.com/v1", discover.Dependency{Env: "API", Value: "https://{address}/v1", TLS: true}),
	Entry(nil, "DB=localhost:6379", discover.Dependency{Env: "DB", Type: "tcp", Value: "{address}", Upstream: "localhost:6379"}),
	Entry(nil, "DB=postgres://app@[::1]:5432/shop", discover.Dependency{Env: "DB", Type: "tcp", Value: "postgres://app@{address}/shop", Upstream: "[::1]:5432"}),
	Entry(nil, "DB=jdbc:postgresql://db:5432/shop?sslmode=disable", discover.Dependency{Env: "DB", Type: "tcp", Value: "jdbc:postgresql://{address}/shop?sslmode=disable", Upstream: "db:5432"}),
)

var _ = DescribeTable("ParseDependency refuses, and quotes nothing of",
	func(stated, says string) {
		_, err := discover.ParseDependency(stated)
		Expect(err).To(MatchError(And(ContainSubstring(says), Not(ContainSubstring("hunter2")))))
	},
	Entry(nil, "http://hunter2", "the name of the variable"),
	Entry(nil, "DB=postgres://app:hunter2@db:5432/shop", "holds a password"),
	Entry(nil, "DB=redis://:hunter2@db:6379", "holds a password"),
	Entry(nil, "DB=jdbc:postgresql://db:5432/shop?password=hunter2", "holds a password"),
	Entry(nil, "DB=postgres://hunter2/shop", "needs the port"),
	Entry(nil, "DB=host=hunter2 port=5432", "in an overlay"),
)

var _ = DescribeTable("Inputs",
	func(want []string, routes ...string) {
		Expect(discover.Inputs(append(routes, want...))).To(Equal(want))
	},
	Entry(nil, []string{"orders", "orders-eu"}, "orders-retry-1000", "orders-dlt", "retries"),
	Entry(nil, []string{"failed-payments"}, "failed-payments.retry"),
	Entry(nil, []string{"errors", "failed-payments"}),
)
