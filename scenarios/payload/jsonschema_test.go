package payload_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

const expressionSchema = `{"oneOf":[
	{"required":["op","of"],"properties":{"op":{"const":"not"},"of":{"$ref":"#"}}},
	{"required":["op","of"],"properties":{"op":{"const":"negate"},"of":{"$ref":"#"}}},
	{"required":["op","value"],"properties":{"op":{"const":"value"},"value":{"type":"integer"}}}]}`

var _ = DescribeTable("Validate", func(source, valid, invalid, violation string) {
	schema := compiled(source)
	Expect(schema.Validate(parsed(valid))).To(BeEmpty())
	Expect(described(schema.Validate(parsed(invalid)))).To(ConsistOf(violation))
},
	Entry("a missing field", `{"properties":{"a.b":{"required":["c/d"]}}}`, `{}`, `{"a.b":{}}`, "/a.b/c~1d: a value, got nothing"),
	Entry("a stray field", `{"additionalProperties":false}`, `{}`, `{"a":1}`, "/a: no such field, got 1"),
	Entry("a date as a date-time", `{"format":"date-time"}`, `"2026-01-19t10:00:00.5+01:00"`, `"2026-01-19"`, `: a date-time, got "2026-01-19"`),
	Entry("a time as a date-time", `{"format":"date-time"}`, `12`, `"10:00:00"`, `: a date-time, got "10:00:00"`),
	Entry("a UUID in upper case", `{"format":"uuid"}`, `"2EB8AA08-AA98-11EA-B4AA-73B441D16380"`, `"2EB8"`, `: a UUID, got "2EB8"`),
	Entry("a count with a point", `{"maxLength":2.0}`, `"ab"`, `"abc"`, `: a length of at most 2, got "abc"`),
	Entry("a const above 2^53", `{"const":[9007199254740993]}`, `[9007199254740993.0]`, `[9007199254740992]`, ": [9007199254740993], got [9007199254740992]"),
	Entry("an enum of numbers", `{"enum":[0,2]}`, `2.0`, `1`, ": one of [0,2], got 1"),
	Entry("unique items above 2^53", `{"uniqueItems":true}`, `[9007199254740992,9007199254740993]`, `[1,1.0]`, "/1: an item unlike those before it, got 1.0"),
	Entry("a huge number", `{"maximum":1.7976931348623157e308,"not":{"const":0}}`, `1e-9999999`, `1e9999999`, ": at most 1.7976931348623157e+308, got 1e9999999"),
	Entry("a decimal step", `{"multipleOf":0.01,"minimum":0.01}`, `19.99`, `0`, ": at least 0.01, got 0"),
	Entry("a flag for an exclusive bound", `{"minimum":0,"exclusiveMinimum":true}`, `1`, `0`, ": more than 0, got 0"),
	Entry("lookahead", `{"pattern":"^(?!x)\\u0041{1,2048}$"}`, `"AA"`, `"x"`, `: text that matches ^(?!x)\u0041{1,2048}$, got "x"`),
	Entry("nullable", `{"type":"string","enum":["a"],"nullable":true}`, `null`, `1`, ": a string or null, got 1"),
	Entry("prefixItems", `{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`, `["a",1]`, `["a","b"]`, `/1: an integer, got "b"`),
	Entry("dependentRequired", `{"dependentRequired":{"a":["b"]}}`, `{"b":1}`, `{"a":1}`, "/b: a value, got nothing"),
	Entry("a keyword beside $ref in 2020-12", `{"$schema":"https://json-schema.org/draft/2020-12/schema","$ref":"#a","maximum":1,"$defs":{"a":{"$anchor":"a"}}}`,
		`1`, `2`, ": at most 1, got 2"),
	Entry("a bundled file that kept its $id", `{"$ref":"#/definitions/a","definitions":{"a":{"$id":"https://example.com/a","items":{"$ref":"#/definitions/b"}},"b":{"type":"null"}}}`,
		`[null]`, `[1]`, "/0: null, got 1"),
	Entry("a field's name", `{"propertyNames":{"maxLength":1}}`, `{"a":1}`, `{"ab":1}`, `/ab: as the field's name, a length of at most 1, got "ab"`),
	Entry("the closest branch", expressionSchema, `{"op":"value","value":1}`, `{"op":"not","of":{"op":"value"}}`, "/of/value: a value, got nothing"),
	Entry("the closest branch without tags", `{"anyOf":[{"type":"string"},{"required":["a"]},{"properties":{"b":{"type":"string"}}}]}`,
		`{"b":""}`, `{"b":1}`, "/b: a string, got 1"),
	Entry("an unknown tag", expressionSchema, `{"op":"value","value":1}`, `{"op":"x","of":{"op":"value","value":1}}`, `/op: "not" or "negate", got "x"`),
	Entry("two branches of oneOf", `{"oneOf":[{"type":"integer"},{"minimum":0}]}`, `-1`, `1`, ": a value that fits exactly one schema of oneOf, got 1, which fits 2"),
	Entry("the branch that a discriminator names", petSchema, `{"kind":"Dog","lives":"x"}`, `{"kind":"Cat","lives":"x"}`, `/lives: an integer, got "x"`),
	Entry("a deep tree, in time", expressionSchema, strings.Repeat(`{"op":"negate","of":`, 100)+`{"op":"value","value":1}`+strings.Repeat("}", 100),
		`{"op":"value"}`, "/value: a value, got nothing"),
	Entry("a deep tree without tags, in time", `{"anyOf":[{"required":["a"],"properties":{"n":{"$ref":"#"}}},{"required":["b"],"properties":{"n":{"$ref":"#"}}}]}`,
		strings.Repeat(`{"b":1,"n":`, 100)+`{"b":1}`+strings.Repeat("}", 100), `{}`, "/a: a value, got nothing"),
	Entry("a long value", `{"type":"null"}`, `null`, `"`+strings.Repeat("é", 100)+`"`, `: null, got "`+strings.Repeat("é", 29)+"…"),
)

var _ = Describe("Check", func() {
	DescribeTable("refuses", func(source, problem string) {
		Expect(payload.Check(jsonSchema(source))).Error().To(MatchError(ContainSubstring(problem)))
	},
		Entry(nil, `{"$ref":"#"}`, "refers to itself"),
		Entry(nil, `{"oneOf":[{"$ref":"#"}]}`, "refers to itself"),
		Entry(nil, `{"properties":{"a":{"allOf":[{"not":{"$ref":"#/properties/a"}}]}}}`, "#/properties/a: refers to itself"),
		Entry(nil, `{"$ref":"other.json"}`, "points to nothing"),
		Entry(nil, `{"properties":{"a":{"pattern":"("}}}`, "#/properties/a/pattern: not a regular expression"),
		Entry(nil, `{"type":"int"}`, `#/type: "int" is not a type`),
		Entry(nil, `{"required":true}`, "#/required: must be a list of names"),
		Entry(nil, `{"minLength":-1}`, "from 0 up"),
		Entry(nil, `{"multipleOf":0}`, "above 0"),
		Entry(nil, `{"properties":{"a":"string"}}`, "must be a schema"),
	)

	It("refuses a schema that doubles at each step", func() {
		definitions := `"40":{}`
		for i := range 40 {
			definitions += fmt.Sprintf(`,"%d":{"allOf":[{"$ref":"#/definitions/%d"},{"$ref":"#/definitions/%[2]d"}]}`, i, i+1)
		}
		Expect(payload.Check(jsonSchema(`{"$ref":"#/definitions/0","definitions":{` + definitions + `}}`))).Error().To(MatchError(ContainSubstring("applies more than")))
	})

	DescribeTable("warns", func(source, keyword string) {
		Expect(payload.Check(jsonSchema(source))).To(ConsistOf(And(HavePrefix(keyword), ContainSubstring("not enforced"))))
	},
		Entry(nil, `{"items":{"unevaluatedProperties":false}}`, "#/items/unevaluatedProperties"),
		Entry(nil, `{"$ref":"#/definitions/a","description":"x","maximum":1,"definitions":{"a":{}}}`, "#/maximum"),
		Entry(nil, `{"patternProperties":{"^(?!x)":{}}}`, "#/patternProperties"),
	)

	It("says nothing of a clean schema, or of one that For reports", func() {
		for _, schema := range []*contract.Schema{nil, jsonSchema(orderSchema), {Format: "raml"}, {Format: contract.Avro, RegistryPath: "/schemas/ids/1"}} {
			Expect(payload.Check(schema)).To(BeEmpty())
		}
	})
})
