package scenarios_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

const (
	orderSchema = `{"type":"object","required":["orderId","quantity"],"properties":{
		"orderId":{"type":"string"},"quantity":{"type":"integer","minimum":1},"trace":{"type":"string"}}}`
	headerSchema = `{"type":"object","required":["correlationId","tenant"],"properties":{"correlationId":{"type":"string"},"tenant":{"enum":["a","b"]}}}`
	token        = `"` + scenarios.Placeholder + `"`
)

func schema(source string) *contract.Schema {
	return &contract.Schema{Format: contract.JSONSchema, Source: source}
}

func location(expression string) *contract.Location {
	return new(must(contract.ParseLocation("$message." + expression)))
}

func order() *contract.Message {
	return &contract.Message{Name: "Order", ContentType: "application/json", Payload: schema(orderSchema), Headers: schema(headerSchema)}
}

func receiving(name string, messages ...*contract.Message) *contract.Operation {
	return &contract.Operation{
		Name: name, Input: contract.Route{Channel: contract.Channel{Address: name}, Messages: messages},
		Retry: &contract.Retry{MaxAttempts: 3}, DeadLetter: &contract.DeadLetter{},
	}
}

func build(options scenarios.Options, operations ...*contract.Operation) (*scenarios.Plan, error) {
	return scenarios.Build(&contract.Contract{Operations: operations}, &scenarios.Codecs{}, options)
}

func planned(operation *contract.Operation) *scenarios.Operation {
	GinkgoHelper()
	return must(build(scenarios.Options{}, operation)).Operations[0]
}

func names(list []*scenarios.Scenario) []string {
	var names []string
	for _, scenario := range list {
		names = append(names, scenario.Name)
	}
	return names
}

// defects says what is wrong with a probe once a trial has filled in its token and number.
func defects(operation *scenarios.Operation, probe scenarios.Probe, number string) (found []string) {
	fill := strings.NewReplacer(scenarios.Placeholder, scenarios.TokenMark+"f1e2-4d3c-8b4a-596800000001", scenarios.NumberPlaceholder, number).Replace
	parse := func(text json.RawMessage) any { return must(payload.ParseJSON([]byte(fill(string(text))))) }
	message := scenarios.Messages(operation.Input)[probe.Message]
	headers := map[string][]byte{}
	for name, value := range probe.Headers {
		headers[name] = payload.HeaderBytes(parse(value))
	}
	if len(must(payload.CompileHeaders(message.Headers)).Validate(headers)) > 0 {
		found = append(found, "headers")
	}
	if message.Key != nil && len(must(payload.For(&contract.Message{Payload: message.Key})).Validate(parse(probe.Key))) > 0 {
		found = append(found, "key")
	}
	switch {
	case probe.Raw != nil:
		if _, err := must(payload.For(message)).Decode([]byte(fill(string(probe.Raw)))); err != nil {
			found = append(found, "bytes")
		}
	case probe.Payload == nil:
		found = append(found, "null")
	case len(must(payload.For(message)).Validate(parse(probe.Payload))) > 0:
		found = append(found, "payload")
	}
	return found
}

// expectTrueToKind checks that each generated probe has the defect of its kind, and no other.
func expectTrueToKind(operation *scenarios.Operation) {
	GinkgoHelper()
	want := map[scenarios.Kind][]string{
		scenarios.SchemaViolation: {"payload"}, scenarios.MissingHeader: {"headers"}, scenarios.Unparseable: {"bytes"}, scenarios.Tombstone: {"null"},
	}
	for _, scenario := range operation.Scenarios {
		for _, number := range []string{"100000000", "543210987", "999999999"} {
			if scenario.Kind != scenarios.Declared {
				Expect(defects(operation, scenario.Probe, number)).To(Equal(want[scenario.Kind]), "%s of %s", scenario.Name, operation.Name)
				Expect(scenario.Poison()).To(Equal(want[scenario.Kind] != nil))
			}
		}
	}
}

var _ = Describe("generated scenarios", func() {
	It("are a valid message and each kind of poison, with the wedging ones last", func() {
		operation := planned(receiving("take", order()))
		Expect(names(operation.Scenarios)[:4]).To(HaveExactElements("valid message", "schema violation", "wrong value", "missing header"))
		Expect(operation.Scenarios[3:]).To(And(ContainElement(HaveField("Kind", scenarios.Unparseable)), ContainElement(HaveField("Kind", scenarios.Tombstone))))
		for i, scenario := range operation.Scenarios {
			Expect(scenario.Wedging()).To(Equal(i >= 4))
		}
	})

	It("carry the token in the key, a header, the inferred correlation id and the poison", func() {
		operation := planned(receiving("take", order()))
		Expect(operation.Notes).To(ConsistOf(ContainSubstring("correlationId is taken as one")))
		for _, scenario := range operation.Scenarios {
			probe := scenario.Probe
			Expect([]json.RawMessage{probe.Key, probe.Headers[scenarios.TokenHeader], probe.Headers["correlationId"]}).To(HaveEach(MatchJSON(token)))
			if scenario.Kind == scenarios.Unparseable || scenario.Kind == scenarios.MissingHeader {
				Expect(string(probe.Raw) + string(probe.Payload)).To(ContainSubstring(scenarios.Placeholder))
			}
		}
	})

	DescribeTable("stay true to their kind, whatever an id must look like", func(id string) {
		holder := `{"type":"object","additionalProperties":false,"required":["id"],"properties":{"id":` + id + `}}`
		for seed := range uint64(5) {
			for _, at := range []string{"payload#/id", "header#/id"} {
				message := &contract.Message{Name: "Event", Payload: schema(holder), Headers: schema(holder), Key: schema(id), Correlation: location(at)}
				operation := must(build(scenarios.Options{Seed: seed}, receiving("take", message))).Operations[0]
				Expect(names(operation.Scenarios)).To(ContainElements("valid message", "schema violation", "missing header"))
				expectTrueToKind(operation)
			}
		}
	},
		Entry(nil, `{"type":"string"}`), Entry(nil, `{"type":"string","format":"uuid"}`), Entry(nil, `{"type":"string","maxLength":12}`),
		Entry(nil, `{"type":"string","pattern":"^ORD-[0-9]{3}$"}`), Entry(nil, `{"enum":["x"]}`), Entry(nil, `{"type":"integer"}`),
		Entry(nil, `{"type":"integer","minimum":1,"maximum":500000000}`), Entry(nil, `{"type":"string","pattern":"^1[0-9]{8}$"}`),
	)

	DescribeTable("have a key of their own, and never an example's", func(key string, fresh bool) {
		message := order()
		message.Key = schema(key)
		for _, scenario := range planned(receiving("take", message)).Scenarios {
			Expect(string(scenario.Probe.Key)).NotTo(ContainSubstring("CUST-000042"))
			Expect(scenario.Probe.KeyMayBeTaken()).To(Equal(!fresh))
		}
	},
		Entry(nil, `{"type":"string","examples":["CUST-000042"]}`, true),
		Entry(nil, `{"type":"string","pattern":"^CUST-[0-9]{6}$","examples":["CUST-000042"]}`, false),
		Entry(nil, `{"type":"integer"}`, false),
		Entry(nil, `{"type":"object","required":["customer"],"properties":{"customer":{"type":"string"}},"examples":[{"customer":"CUST-000042"}]}`, true),
	)

	It("take the first example that is valid", func() {
		message := order()
		message.Examples = []contract.Example{
			{Payload: json.RawMessage(`{"orderId":"bad"}`)},
			{Payload: json.RawMessage(`{"orderId":"good","quantity":4}`), Headers: map[string]json.RawMessage{"tenant": []byte(`"b"`), "correlationId": []byte(`"c-1"`)}},
		}
		probe := planned(receiving("take", message)).Scenario("valid message").Probe
		Expect(probe.Payload).To(MatchJSON(message.Examples[1].Payload))
		Expect(probe.Headers).To(And(HaveKeyWithValue("tenant", MatchJSON(`"b"`)), HaveKeyWithValue("correlationId", MatchJSON(token))))
	})

	It("hold no poison that another operation on the channel accepts", func() {
		lenient := receiving("other", &contract.Message{Name: "Anything", Payload: schema(`{}`)})
		lenient.Input.Channel.Address = "take"
		operation := must(build(scenarios.Options{}, receiving("take", order()), lenient)).Operations[0]
		Expect(operation.Listeners).To(Equal(2))
		Expect(operation.Scenario("schema violation")).To(BeNil())
	})

	It("are named for their message when there are several", func() {
		refund := order()
		refund.Name = "Refund"
		operation := planned(receiving("take", order(), refund))
		Expect(operation.Scenario("Order: valid message").Probe.Message).To(Equal(0))
		Expect(operation.Scenario("Refund: schema violation").Probe.Message).To(Equal(1))
	})

	It("have the header that names their type, and fresh ids of their own, also in an example", func() {
		message := order()
		message.Headers = schema(`{"type":"object","properties":{"__TypeId__":{"enum":["shop.Order"]},"ce_id":{"type":"string"},"tenant":{"enum":["a","b"]}}}`)
		message.Examples = []contract.Example{{
			Payload: []byte(`{"orderId":"A-1","quantity":1,"eventId":"E-1","specversion":"1.0","id":"1"}`), Headers: map[string]json.RawMessage{"Idempotency-Key": []byte(`"K"`)},
		}}
		probe := planned(receiving("take", message)).Scenario("valid message").Probe
		Expect(json.Marshal(probe.Headers)).To(MatchJSON(strings.ReplaceAll(`{"__TypeId__":"shop.Order","ce_id":$,"Idempotency-Key":$,"contract-test-token":$}`, "$", token)))
		Expect(probe.Payload).To(MatchJSON(strings.ReplaceAll(`{"orderId":"A-1","quantity":1,"eventId":$,"specversion":"1.0","id":$}`, "$", token)))
		Expect(probe.Fresh()).To(BeFalse(), "the service may still skip copies by their orderId")
	})

	It("hold JSON with the token where the schema has it inside a text", func() {
		envelope := &contract.Message{Name: "Notification", ContentType: "application/json", Payload: schema(`{"type":"object","required":["Message"],"properties":{
			"Message":{"type":"string","contentMediaType":"application/json","contentSchema":` + orderSchema + `},
			"Data":{"type":"string","contentEncoding":"base64","contentSchema":{"const":{"a":1}}}}}`)}
		var outer struct {
			Message string
			Data    []byte
		}
		Expect(json.Unmarshal(planned(receiving("take", envelope)).Scenario("valid message").Probe.Payload, &outer)).To(Succeed())
		Expect(outer.Data).To(MatchJSON(`{"a":1}`))
		Expect(outer.Message).To(And(ContainSubstring(`"orderId":`+token), MatchRegexp(`"quantity":\d`)))
	})

	It("say so when no valid message exists", func() {
		operation := planned(receiving("take", &contract.Message{Name: "Never", Payload: schema(`{"type":"integer","minimum":2,"maximum":1}`)}))
		Expect(operation.Scenario("valid message")).To(BeNil())
		Expect(operation.Notes).To(ConsistOf(ContainSubstring("no valid Never")))
	})

	It("fail a dependency on both sides of the limit", func() {
		operation := receiving("take", order())
		operation.Dependencies = contract.Dependencies{{}}
		var failing []string
		for _, scenario := range planned(operation).Scenarios {
			if scenario.Kind == scenarios.DependencyDown {
				failing = append(failing, fmt.Sprint(scenario.Expect, " ", scenario.Failures))
				Expect(string(scenario.Probe.Payload)).To(ContainSubstring(token))
			}
		}
		Expect(failing).To(ConsistOf("exhausted 0", "recovered 1", "recovered 3", "exhausted 4"))
	})

	It("include a burst and a crash only when asked", func() {
		operation := receiving("take", order())
		Expect(planned(operation).Scenarios).NotTo(ContainElement(HaveField("Borrows()", true)))
		Expect(must(build(scenarios.Options{Burst: 5, Crash: true}, operation)).Operations[0].Scenarios).To(
			ContainElements(HaveField("Copies", 5), HaveField("Kind", scenarios.Crash)))
		operation.Retry = nil
		Expect(must(build(scenarios.Options{Crash: true}, operation)).Unplanned).To(ConsistOf("--crash"))
		for _, size := range []int{-1, 1, scenarios.LargestBurst + 1} {
			Expect(build(scenarios.Options{Burst: size}, operation)).Error().To(MatchError(ContainSubstring("--burst")))
		}
	})
})

var _ = Describe("a declared probe", func() {
	declare := func(message *contract.Message, probe contract.Probe) *scenarios.Scenario {
		operation := receiving("take", message)
		operation.Probes = []contract.Probe{probe}
		return planned(operation).Scenarios[0]
	}

	It("is sent with all that it states unchanged", func() {
		const stated = `{"orderId":"DECLINE-1","quantity":12345678901234567890,"ratio":1.50}`
		probe := declare(order(), contract.Probe{
			Payload: []byte(stated), Key: []byte(`"k"`), Headers: map[string]json.RawMessage{"correlationId": []byte(`"mine"`)},
		}).Probe
		Expect(string(probe.Payload)).To(Equal(stated))
		Expect(probe.Key).To(MatchJSON(`"k"`))
		Expect(probe.Headers).To(And(HaveKeyWithValue("correlationId", MatchJSON(`"mine"`)), HaveKey("tenant"), HaveKey(scenarios.TokenHeader)))
		Expect(probe.Defect).To(BeNil())
	})

	DescribeTable("gets a token in its payload only where that changes no value and no validity", func(at, stated, sent string) {
		message := order()
		message.Correlation = location(at)
		Expect(declare(message, contract.Probe{Payload: []byte(stated)}).Probe.Payload).To(MatchJSON(sent))
	},
		Entry(nil, "payload#/trace", `{"orderId":"A","quantity":1}`, `{"orderId":"A","quantity":1,"trace":`+token+`}`),
		Entry(nil, "payload#/orderId", `{"orderId":"A","quantity":1}`, `{"orderId":"A","quantity":1}`),
		Entry(nil, "payload#/orderId", `{"quantity":1}`, `{"quantity":1}`),
	)

	DescribeTable("has its defect noted, so that a service is not blamed for passing it on", func(probe contract.Probe, at string, wedging bool) {
		scenario := declare(order(), probe)
		Expect(scenario.Probe.Defect).NotTo(BeNil())
		Expect(scenario.Probe.Defect.Location.String()).To(Equal("$message." + at))
		Expect(scenario.Wedging()).To(Equal(wedging))
		Expect(scenario.Poison()).To(BeFalse())
	},
		Entry("a field", contract.Probe{Payload: []byte(`{"orderId":"A","quantity":0}`)}, "payload#/quantity", false),
		Entry("a field in raw bytes", contract.Probe{Raw: new(`{"orderId":"A"}`)}, "payload#/quantity", false),
		Entry("bytes", contract.Probe{Raw: new("{oops")}, "payload", true),
		Entry("no bytes", contract.Probe{Raw: new("")}, "payload", true),
		Entry("a header", contract.Probe{Headers: map[string]json.RawMessage{"tenant": []byte(`"nobody"`)}}, "header#/tenant", false),
	)

	It("keeps its name when a generated scenario has the same", func() {
		operation := receiving("take", order())
		operation.Probes = []contract.Probe{{Name: "tombstone", Expect: contract.Handled}}
		Expect(planned(operation).Scenario("tombstone").Kind).To(Equal(scenarios.Declared))
		Expect(planned(operation).Scenario("tombstone (generated)").Kind).To(Equal(scenarios.Tombstone))
	})

	It("is refused, with its line, when it cannot be encoded", func() {
		operation := receiving("take", &contract.Message{Name: "Count", Payload: &contract.Schema{Format: contract.Avro, Source: `"int"`}})
		operation.Probes = []contract.Probe{{Name: "odd", Payload: []byte(`"text"`), Position: contract.Position{File: "api.yaml", Line: 9}}}
		refusal := MatchError(MatchRegexp(`^api.yaml:9.*"odd" cannot be sent`))
		Expect(build(scenarios.Options{}, operation)).Error().To(refusal)
		Expect(scenarios.CheckProbes(&contract.Contract{Operations: []*contract.Operation{operation}})).To(ConsistOf(refusal))
	})
})

var _ = It("gives each trial of a declared probe its own token where the payload asks for it", func() {
	operation := receiving("take", order())
	operation.Probes = []contract.Probe{
		{Name: "fresh", Expect: contract.Handled, Payload: json.RawMessage(`{"orderId":"A-{token}","quantity":1}`)},
		{Name: "the same", Expect: contract.Handled, Payload: json.RawMessage(`{"orderId":"A-1","quantity":1}`)},
	}
	plan := planned(operation)
	Expect(plan.Scenario("fresh").Probe.Payload).To(MatchJSON(`{"orderId":"A-` + scenarios.Placeholder + `","quantity":1}`))
	Expect([]bool{plan.Scenario("fresh").Probe.Fresh(), plan.Scenario("the same").Probe.Fresh()}).To(HaveExactElements(true, false))
})
