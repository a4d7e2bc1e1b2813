package judge_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
)

const (
	orderSchema    = `{"type":"object","required":["orderId","quantity"],"properties":{"quantity":{"type":"integer"}}}`
	envelopeSchema = `{"type":"object","required":["original","failedAt"],"properties":{"original":` + orderSchema + `,"failedAt":{"type":"string","format":"date-time"}}}`
	headerSchema   = `{"type":"object","required":["tenant"],"properties":{"attempt":{"type":"integer","maximum":9}}}`
	failedAt       = `"failedAt":"2030-05-06T07:08:09Z"`
)

func schema(source string) *contract.Schema {
	return &contract.Schema{Format: contract.JSONSchema, Source: source}
}

func location(expression string) *contract.Location {
	return new(must(contract.ParseLocation("$message." + expression)))
}

func deadLetters(messages ...*contract.Message) option {
	return func(r *run) {
		r.operation.Input.Messages = []*contract.Message{{Name: "Order", Payload: schema(orderSchema)}}
		r.operation.DeadLetter.Messages = messages
	}
}

func holding(source string) *contract.Message {
	return &contract.Message{Name: "Failed", Payload: schema(source)}
}

// payloads rewrites a trial's records in order. $ stands for the probe's payload.
func payloads(texts ...string) func(*history.Trial) {
	return func(t *history.Trial) {
		for i, text := range texts {
			t.Records[i].Payload = []byte(strings.ReplaceAll(text, "$", string(t.Sent.Payload)))
		}
	}
}

func parseHeaders(text string) (parsed []brokers.Header) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		parsed = append(parsed, brokers.Header{Name: name, Value: []byte(value)})
	}
	return parsed
}

// headers gives a trial's records, in order, headers such as "a=1 b=2".
func headers(texts ...string) func(*history.Trial) {
	return func(t *history.Trial) {
		for i, text := range texts {
			t.Records[i].Headers = parseHeaders(text)
		}
	}
}

var _ = Describe("what a record holds", func() {
	DescribeTable("payload schemas", func(source, probe, written, want string) {
		Expect(given(deadLetters(holding(source))).always(probe, "dead 0", payloads(written)).said()).To(Equal(want))
	},
		Entry(nil, envelopeSchema, "rejected", `{"original":$,`+failedAt+`}`, "passed"),
		Entry(nil, envelopeSchema, "rejected", `{"original":$}`, "failed payload-schema"),
		Entry(nil, envelopeSchema, "rejected", `{"original":$,"failedAt":"2030-05-06"}`, "failed payload-schema"),
		Entry(nil, envelopeSchema, "rejected", `$`, "failed payload-schema"),
		Entry(nil, envelopeSchema, "rejected", `not JSON`, "failed payload-schema"),
		Entry("excuses the probe's defect, forwarded", orderSchema, "schema-violation", `$`, "passed"),
		Entry("excuses the probe's bytes, forwarded", orderSchema, "unparseable", `$`, "passed"),
		Entry("excuses the probe's defect, wrapped", envelopeSchema, "schema-violation", `{"original":$,`+failedAt+`}`, "passed"),
		Entry("excuses the probe's bytes, wrapped", envelopeSchema, "unparseable", `{"original":"$",`+failedAt+`}`, "passed"),
		Entry("does not excuse the wrapper of poison", envelopeSchema, "schema-violation", `{"original":$}`, "failed payload-schema"),
		Entry("does not excuse the wrapper of bytes", envelopeSchema, "unparseable", `{"original":"$"}`, "failed payload-schema"),
	)

	It("checks every retry and the reply", func() {
		check := func(written ...string) string {
			r := given(usual, replying, filtered)
			r.operation.Retry.Messages = []*contract.Message{holding(orderSchema)}
			r.operation.Reply.Messages = r.operation.Retry.Messages
			return r.always("recovered 3", "retry 0,2,8 reply 26", payloads(written...)).said()
		}
		Expect(check("$", "$", "$", "$")).To(Equal("passed"))
		Expect(check("$", "$", "{}", "$")).To(Equal("failed payload-schema"))
		Expect(check("$", "$", "$", "{}")).To(Equal("failed payload-schema"))
	})

	It("lets a record fit any one of the route's messages", func() {
		either := deadLetters(holding(envelopeSchema), holding(orderSchema))
		Expect(given(either).always("rejected", "dead 0").said()).To(Equal("passed"))
		Expect(given(either).always("rejected", "dead 0", payloads("{}")).said()).To(Equal("failed payload-schema"))
	})

	It("warns of a format that it cannot read", func() {
		unreadable := &contract.Message{Name: "Failed", Payload: &contract.Schema{Format: "application/raml+yaml"}}
		Expect(given(deadLetters(unreadable)).always("rejected", "dead 0").said()).To(Equal("passed payload-not-checked"))
	})

	DescribeTable("takes a record that only resembles the probe as proof, unless others write to its channel", func(by history.Attribution, foreign int, want string) {
		r := given(deadLetters(holding(envelopeSchema)))
		r.first("rejected", "dead 0").Records[0].By, r.history.Foreign = by, map[string]int{"dead": foreign}
		Expect(r.said()).To(Equal(want + " payload-schema"))
	},
		Entry(nil, history.ByToken, 1, "failed"), Entry(nil, history.ByOrigin, 1, "failed"), Entry(nil, history.ByCopy, 0, "failed"),
		Entry(nil, history.ByCopy, 1, "inconclusive"), Entry(nil, history.ByID, 1, "inconclusive"),
	)

	DescribeTable("a dead letter with no schema, and no original", func(written, want string) {
		Expect(given(deadLetters()).always("rejected", "dead 0", payloads(written)).said()).To(Equal(want))
	},
		Entry(nil, `$`, "passed"),
		Entry(nil, `{"error":"no","was":$}`, "passed"),
		Entry(nil, fmt.Sprintf(`{"was":%q}`, order), "passed"),
		Entry(nil, base64.StdEncoding.EncodeToString([]byte(order)), "passed"),
		Entry("only warns of a changed field", `{"orderId":"A-1","quantity":3}`, "passed original-altered"),
		Entry(nil, ``, "failed original-altered"),
		Entry(nil, `null`, "failed original-altered"),
		Entry(nil, `{"orderId":"B-2","quantity":2}`, "failed original-altered"),
	)

	DescribeTable("the key and the headers", func(preserved []contract.Location, key, written, want string) {
		r := given()
		r.operation.Preserved = preserved
		Expect(r.always("rejected", "dead 0", headers(written), func(t *history.Trial) {
			t.Sent.Key, t.Sent.Headers, t.Records[0].Key = []byte("k"), parseHeaders("tenant=a"), []byte(key)
		}).said()).To(Equal(want))
	},
		Entry(nil, []contract.Location{{Part: contract.InKey}, {Part: contract.InHeader}}, "k", "tenant=a more=1", "passed"),
		Entry(nil, nil, "", "", "passed header-lost key-lost"),
		Entry(nil, []contract.Location{{Part: contract.InKey}}, "other", "tenant=a", "failed key-lost"),
		Entry(nil, []contract.Location{{Part: contract.InHeader}}, "k", "", "failed header-lost"),
	)

	It("only warns of replies that differ", func() {
		Expect(given(usual, replying, filtered).always("recovered 2", "retry 0,2 reply 0,2,8", payloads("$", "$", "1", "1", "2")).said()).To(Equal("passed reply-unexpected"))
	})

	DescribeTable("retry messages that grow", func(growth int, want string) {
		var texts []string
		for hop := range 3 {
			texts = append(texts, fmt.Sprintf(`{"was":$,"stack":%q}`, strings.Repeat("x", hop*growth)))
		}
		Expect(given(usual).always("exhausted", usualCourse, payloads(texts...)).said()).To(Equal(want))
	}, Entry(nil, 100, "passed"), Entry(nil, 1000, "passed record-grows"))

	DescribeTable("header schemas", func(probe, written, want string) {
		message := &contract.Message{Name: "Failed", Headers: schema(headerSchema)}
		Expect(given(deadLetters(message)).always(probe, "dead 0", headers(written)).said()).To(Equal(want))
	},
		Entry(nil, "rejected", "tenant=a attempt=3", "passed"),
		Entry("binary", "rejected", "tenant=a attempt=\x00\x00\x00\x03", "passed"),
		Entry("binary and too large", "rejected", "tenant=a attempt=\x00\x00\x01\x03", "failed header-schema"),
		Entry("the last is right", "rejected", "tenant=a attempt=many attempt=3", "passed"),
		Entry("the last is wrong", "rejected", "tenant=a attempt=3 attempt=many", "failed header-schema"),
		Entry(nil, "rejected", "attempt=3", "failed header-schema"),
		Entry("excuses the header that was left out", "missing-header", "attempt=3", "passed"),
		Entry("excuses no other", "missing-header", "attempt=many", "failed header-schema"),
	)

	DescribeTable("the correlation id", func(at, writtenHeaders, written, want string) {
		r := given(deadLetters(&contract.Message{Name: "Failed", Correlation: location(at)}))
		r.scenario("rejected").Probe.Correlation = location("header#/trace")
		sent := func(t *history.Trial) { t.Sent.Headers = parseHeaders("trace=T-1") }
		Expect(r.always("rejected", "dead 0", sent, headers(writtenHeaders), payloads(written)).said()).To(Equal(want))
	},
		Entry(nil, "header#/trace", "trace=T-1", "$", "passed"),
		Entry(nil, "header#/trace", "trace=T-2", "$", "failed correlation-lost header-lost"),
		Entry(nil, "header#/trace", "", "$", "failed correlation-lost header-lost"),
		Entry(nil, "payload#/trace", "trace=T-1", `{"trace":"T-1","was":$}`, "passed"),
		Entry(nil, "payload#/trace", "trace=T-1", "$", "failed correlation-lost"),
	)

	DescribeTable("the attempt counter", func(at string, written func(*history.Trial), want string) {
		r := given(usual)
		r.operation.Retry.Counter = location(at)
		Expect(r.always("exhausted", usualCourse, written).said()).To(Equal(want))
	},
		Entry("from one", "payload#/n", payloads(`{"n":1}`, `{"n":2}`, `{"n":3}`), "passed"),
		Entry("from zero", "payload#/n", payloads(`{"n":0}`, `{"n":1}`, `{"n":2}`), "passed"),
		Entry("stuck", "payload#/n", payloads(`{"n":1}`, `{"n":1}`, `{"n":1}`), "failed counter-wrong"),
		Entry("skipping", "payload#/n", payloads(`{"n":1}`, `{"n":2}`, `{"n":4}`), "failed counter-wrong"),
		Entry("absent", "payload#/n", payloads(), "failed counter-wrong"),
		Entry("text", "header#/n", headers("n=9", "n=10", "n=11"), "passed"),
		Entry("binary", "header#/n", headers("n=\x00\x00\x00\x02", "n=\x00\x00\x00\x03", "n=\x00\x00\x00\x04"), "passed"),
		Entry("binary and stuck", "header#/n", headers("n=\x00\x02", "n=\x00\x02", "n=\x00\x02"), "failed counter-wrong"),
		Entry("appended", "header#/n", headers("n=1", "n=1 n=2", "n=1 n=2 n=3"), "passed"),
		Entry("prepended", "header#/n", headers("n=1", "n=2 n=1", "n=3 n=2 n=1"), "failed counter-wrong"),
	)

	DescribeTable("the original", func(at, probe, written, want string) {
		r := given(deadLetters(holding(`{}`)))
		r.operation.Original = location(at)
		Expect(r.always(probe, "dead 0", payloads(written)).said()).To(Equal(want))
	},
		Entry(nil, "payload", "rejected", `$`, "passed"),
		Entry(nil, "payload", "rejected", `{"quantity": 2.0, "orderId": "A-1"}`, "passed"),
		Entry(nil, "payload", "rejected", `{"orderId":"A-1"}`, "failed original-altered"),
		Entry(nil, "payload#/original", "rejected", `{"original":$}`, "passed"),
		Entry(nil, "payload#/original", "rejected", `{"original":{"original":$}}`, "failed original-altered"),
		Entry(nil, "payload#/original", "rejected", `{}`, "failed original-altered"),
		Entry(nil, "payload#/original", "schema-violation", `{"original":{"orderId":"A-1","quantity":0}}`, "failed original-altered"),
		Entry(nil, "payload#/original", "unparseable", `{"original":{"raw":"$"}}`, "passed"),
	)

	DescribeTable("an original that the schema holds as text", func(text, want string) {
		r := given(deadLetters(holding(`{"properties":{"original":{"type":"string"}}}`)))
		r.operation.Original = location("payload#/original")
		Expect(r.always("rejected", "dead 0", payloads(fmt.Sprintf(`{"original":%q}`, text))).said()).To(Equal(want))
	},
		Entry(nil, order, "passed"),
		Entry(nil, base64.StdEncoding.EncodeToString([]byte(order)), "passed"),
		Entry(nil, `{"quantity":2,"orderId":"A-1"}`, "passed"),
		Entry(nil, `{"quantity":3,"orderId":"A-1"}`, "failed original-altered"),
		Entry(nil, "", "failed original-altered"),
	)

	DescribeTable("a match", func(match contract.Match, written, want string) {
		r := given(deadLetters(holding(`{"type":"object"}`)))
		match.Role, match.Location = contract.AsDeadLetter, *location("payload#/tries")
		r.scenario("rejected").Matches = []contract.Match{match}
		Expect(r.always("rejected", "dead 0", payloads(written)).said()).To(Equal(want))
	},
		Entry(nil, contract.Match{Equals: json.RawMessage("3")}, `{"tries":3}`, "passed"),
		Entry(nil, contract.Match{Equals: json.RawMessage("3")}, `{"tries":4}`, "failed value-mismatch"),
		Entry(nil, contract.Match{Equals: json.RawMessage("3"), Advisory: true}, `{"tries":4}`, "passed value-mismatch"),
		Entry(nil, contract.Match{Fits: `{"minimum":2}`}, `{"tries":2}`, "passed"),
		Entry(nil, contract.Match{Fits: `{"minimum":2}`}, `{"tries":1}`, "failed value-mismatch"),
		Entry(nil, contract.Match{}, `{"tries":null}`, "passed"),
		Entry(nil, contract.Match{}, `{}`, "failed value-mismatch"),
	)

	DescribeTable("a message that an example expects on another channel", func(course, want string) {
		r := given(filtered)
		r.plan.Sends = []contract.Send{{Route: route("audit")}}
		r.scenario("handled").Matches = []contract.Match{{Role: contract.AsSend, Address: "audit", Location: *location("payload#/orderId")}}
		Expect(r.always("handled", course).said()).To(Equal(want))
	}, Entry(nil, "audit 0", "passed"), Entry(nil, "consumed", "failed reply-missing"))

	It("names a broken flow and not the wrong counts that follow from it", func() {
		r := given(usual)
		r.operation.Retry.Counter = location("payload#/n")
		r.scenario("exhausted").Matches = []contract.Match{{Role: contract.AsDeadLetter, Location: *location("payload#/tries")}}
		Expect(r.always("exhausted", "retry 0,2 dead 8").findings()).To(HaveExactElements(HaveField("ID", verdict.RetryTooFew)))
	})
})
