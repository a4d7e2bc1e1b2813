package payload_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

var _ = Describe("Values", func() {
	DescribeTable("ParseJSON refuses", func(text string) {
		Expect(payload.ParseJSON([]byte(text))).Error().To(HaveOccurred())
	}, Entry("nothing", ""), Entry("junk", "{} junk"), Entry("a bracket too many", "{}}"), Entry("two values", "1 2"),
		Entry("Latin-1", "\"\xe9\""), Entry("deep nesting", strings.Repeat("[", 501)+strings.Repeat("]", 501)))

	DescribeTable("Equal", func(a, b string, equal bool) {
		Expect(payload.Equal(parsed(a), parsed(b))).To(Equal(equal))
	},
		Entry(nil, `{"a":[1.0,-0]}`, `{"a":[10E-1,0]}`, true), Entry(nil, `1e9999999`, `10e9999998`, true), Entry(nil, `0.05`, `5e-2`, true),
		Entry(nil, `9007199254740992`, `9007199254740993`, false), Entry(nil, `1`, `-1`, false), Entry(nil, `1`, `"1"`, false),
		Entry(nil, `{"a":null}`, `{"b":null}`, false), Entry(nil, `null`, `[]`, false),
	)

	It("sets a value in a copy", func() {
		original := parsed(`{"a":[{"b":1}]}`)
		changed, _ := payload.With(original, []string{"a", "0", "c", "d"}, "x")
		Expect(changed).To(equalTo(parsed(`{"a":[{"b":1,"c":{"d":"x"}}]}`)))
		Expect(original).To(equalTo(parsed(`{"a":[{"b":1}]}`)))
		found, _ := payload.At(changed, []string{"a", "0", "c", "d"})
		Expect(found).To(Equal("x"))
		for _, path := range [][]string{{"a", "1"}, {"a", "00"}, {"a", "0", "b", "c"}} {
			_, isSet := payload.With(original, path, "x")
			_, isFound := payload.At(original, path)
			Expect(isSet || isFound).To(BeFalse(), "%q", path)
		}
	})
})

var _ = Describe("For", func() {
	DescribeTable("chooses the encoding", func(contentType string, schema *contract.Schema, encoded string, garbles int) {
		codec := must(payload.For(&contract.Message{ContentType: contentType, Payload: schema}))
		Expect(codec.Encode("<a>")).To(BeEquivalentTo(encoded))
		Expect(codec.Decode([]byte(encoded))).To(Equal("<a>"))
		Expect(codec.Garble("token")).To(HaveLen(garbles))
		for _, garbled := range codec.Garble("token") {
			Expect(string(garbled.Bytes)).To(ContainSubstring("token"))
			Expect(codec.Decode(garbled.Bytes)).Error().To(HaveOccurred())
		}
	},
		Entry("JSON by default", "", nil, `"<a>"`, 2),
		Entry("JSON by suffix", "Application/CloudEvents+JSON; charset=utf-8", jsonSchema(`{"type":"string"}`), `"<a>"`, 2),
		Entry("text", "text/plain", nil, `<a>`, 0),
		Entry("text by schema", "", jsonSchema(`{"$ref":"#/definitions/a","definitions":{"a":{"type":"string"}}}`), `<a>`, 0),
	)

	It("breaks text only as text", func() {
		Expect(codecOf(jsonSchema(`{"type":"string"}`)).Break("a")).To(BeEmpty())
		Expect(codecOf(jsonSchema(`{"type":"string","maxLength":1}`)).Break("a")).To(ConsistOf(HaveField("Value", "xx")))
	})

	DescribeTable("cannot read", func(contentType string, schema *contract.Schema) {
		Expect(payload.For(&contract.Message{ContentType: contentType, Payload: schema})).Error().To(MatchError(payload.ErrUnreadable))
	},
		Entry("XML", "text/xml", nil), Entry("YAML", "application/yaml", nil),
		Entry("Avro without an Avro schema", "application/avro", jsonSchema(`{}`)),
		Entry("RAML", "", &contract.Schema{Format: "application/raml+yaml"}),
		Entry("a schema still in the registry", "", &contract.Schema{Format: contract.Avro, RegistryPath: "/schemas/ids/1"}),
	)
})

var _ = Describe("Headers", func() {
	It("knows and generates the required ones", func() {
		headers := must(payload.CompileHeaders(jsonSchema(`{"allOf":[{"required":["id"]}],"properties":{"id":{"format":"uuid"},"trace":{}}}`)))
		Expect(headers.Required()).To(Equal([]string{"id"}))
		Expect([]bool{headers.Declares("trace"), headers.Declares("other")}).To(Equal([]bool{true, false}))
		Expect(headers.Generate(seeded(1))).To(And(HaveLen(1), HaveKeyWithValue("id", HaveLen(36))))
		Expect(headers.Validate(nil)).To(ConsistOf(HaveField("Missing", true)))
		Expect(headers.ValidateValues(nil)).To(ConsistOf(HaveField("Missing", true)))
	})

	It("allows anything without a schema", func() {
		headers := must(payload.CompileHeaders(nil))
		Expect(headers.Generate(seeded(1))).To(BeEmpty())
		Expect(headers.Validate(map[string][]byte{"a": {0xff}})).To(BeEmpty())
	})

	DescribeTable("types bytes by the schema", func(schema, valid, invalid, violation string) {
		headers := must(payload.CompileHeaders(jsonSchema(`{"properties":{"h":` + schema + `}}`)))
		Expect(headers.Validate(map[string][]byte{"h": []byte(valid)})).To(BeEmpty())
		Expect(described(headers.Validate(map[string][]byte{"h": []byte(invalid)}))).To(ConsistOf("/h: " + violation))
	},
		Entry("as a number in text", `{"type":"integer","maximum":3}`, "3", "4", "at most 3, got 4"),
		Entry("as a big-endian number", `{"type":"integer","maximum":10}`, "\x00\x00\x00\n", "\x01\x00", "at most 10, got 256"),
		Entry("as a number with leading zeros", `{"type":"integer"}`, "007", "seven", `an integer, got "seven"`),
		Entry("as a number by its bounds alone", `{"maximum":3}`, "3", "4", "at most 3, got 4"),
		Entry("as a listed number", `{"enum":[1,2]}`, "\x02", "x", `one of [1,2], got "x"`),
		Entry("as a string", `{"type":"string","maxLength":2}`, "12", "true", `a length of at most 2, got "true"`),
		Entry("as a string by its pattern alone", `{"pattern":"^a"}`, "ab", "12", `text that matches ^a, got "12"`),
		Entry("as a boolean", `{"type":"boolean"}`, "true", "yes", `a boolean, got "yes"`),
		Entry("as an object", `{"type":"object","maxProperties":0}`, "{}", `{"a":1}`, `0 or fewer fields, got {"a":1}`),
	)

	DescribeTable("HeaderInteger", func(data string, number int, ok bool) {
		read, isRead := payload.HeaderInteger([]byte(data))
		Expect([]any{int(read), isRead}).To(Equal([]any{number, ok}))
	}, Entry("text", "-12", -12, true), Entry("one byte", "\xc8", 200, true), Entry("a Java int", "\xff\xff\xff\xff", -1, true),
		Entry("nothing", "", 0, false), Entry("a word", "ab", 0, false), Entry("nine bytes", strings.Repeat("\x00", 9), 0, false))

	It("writes strings bare", func() {
		Expect(payload.HeaderBytes("a")).To(BeEquivalentTo("a"))
		Expect(payload.HeaderBytes(parsed(`{"a":1}`))).To(BeEquivalentTo(`{"a":1}`))
	})
})
