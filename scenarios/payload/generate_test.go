package payload_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const orderSchema = `{"type":"object","required":["orderId","amount","lines"],"additionalProperties":false,"properties":{
	"orderId":{"type":"string","pattern":"^ORD-\\d{4}$"},
	"amount":{"type":"number","minimum":0},
	"placed":{"type":"string","format":"date-time"},
	"status":{"enum":["NEW","PAID"]},
	"lines":{"type":"array","items":{"type":"object","required":["sku"],"properties":{"sku":{"type":"string"}}}}}}`

const petSchema = `{"$ref":"#/definitions/Pet","definitions":{
	"Pet":{"type":"object","discriminator":"kind","required":["kind"],"properties":{"kind":{"type":"string"}},
		"oneOf":[{"$ref":"#/definitions/Cat"},{"$ref":"#/definitions/Dog"}]},
	"Cat":{"allOf":[{"$ref":"#/definitions/Pet"},{"properties":{"lives":{"type":"integer"}}}]},
	"Dog":{"allOf":[{"$ref":"#/definitions/Pet"},{"properties":{"tricks":{"type":"array"}}}]}}}`

var satisfiable = map[string]string{
	"an order":                      orderSchema,
	"a class hierarchy":             petSchema,
	"a narrow range":                `{"type":"number","exclusiveMinimum":0.001,"exclusiveMaximum":0.0011}`,
	"negative numbers":              `{"type":"integer","maximum":-1000,"multipleOf":7}`,
	"two multiples":                 `{"allOf":[{"multipleOf":0.3},{"multipleOf":0.07}],"type":"integer"}`,
	"a bound above 2^53":            `{"type":"integer","minimum":9007199254740993,"maximum":9007199254740993}`,
	"a pattern and length":          `{"type":"string","pattern":"^[a-z]+$","minLength":40,"maxLength":40}`,
	"an open pattern":               `{"type":"string","pattern":"^ab","minLength":10}`,
	"a password":                    `{"type":"string","pattern":"^(?=.*[A-Z])(?=.*\\d)(?=.*[!@#$%])(?!.*\\s).{8,2048}$"}`,
	"unicode escapes":               `{"type":"string","pattern":"^[\\u0410-\\u044f]{3}\\u0041$"}`,
	"a format and pattern":          `{"type":"string","format":"email","pattern":"^[a-z]+@corp\\.test$"}`,
	"every value of a set":          `{"type":"array","minItems":3,"uniqueItems":true,"items":{"enum":[1,2,3]}}`,
	"a tuple that contains":         `{"type":"array","items":[{"type":"string"}],"contains":{"const":7}}`,
	"a map":                         `{"type":"object","minProperties":3,"propertyNames":{"pattern":"^x-"},"additionalProperties":{"type":"integer"}}`,
	"few of many fields":            `{"maxProperties":1,"required":["b"],"properties":{"a":{},"b":{},"c":{}}}`,
	"exclusive fields":              `{"type":"object","properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`,
	"overlapping branches":          `{"oneOf":[{"type":"integer"},{"type":"number"}]}`,
	"branches that require nothing": `{"oneOf":[{"type":"object","properties":{"a":{"type":"string"}}},{"type":"object","properties":{"b":{"type":"string"}}}]}`,
	"not":                           `{"not":{"type":["string","object"]}}`,
	"if":                            `{"required":["c"],"properties":{"c":{"enum":["US","NL"]}},"if":{"properties":{"c":{"const":"US"}}},"then":{"required":["zip"]},"else":{"required":["code"]}}`,
	"dependencies":                  `{"type":"object","required":["a"],"dependencies":{"a":["b"]},"dependentSchemas":{"b":{"required":["c"]}}}`,
	"a tree":                        `{"type":"object","required":["children"],"properties":{"children":{"type":"array","items":{"$ref":"#"}},"parent":{"$ref":"#"}}}`,
	"a list ending in null":         `{"type":"object","required":["next"],"properties":{"next":{"oneOf":[{"$ref":"#"},{"type":"null"}]}}}`,
	"an impossible option":          `{"type":"object","properties":{"a":{"type":"string","minLength":3,"maxLength":2}}}`,
	"a text that holds itself":      `{"type":"object","properties":{"inner":{"type":"string","contentSchema":{"$ref":"#"}}}}`,
	"two patterns":                  `{"type":"string","allOf":[{"pattern":"^ORD-"},{"pattern":"\\d{4}$"}]}`,
	"three patterns":                `{"type":"string","maxLength":12,"allOf":[{"pattern":"[A-Z]"},{"pattern":"[0-9]"},{"pattern":"-"}]}`,
	"not a pattern":                 `{"type":"string","not":{"pattern":"^[a-z]*$"}}`,
	"a name that misleads":          `{"type":"object","required":["currency"],"properties":{"currency":{"type":"string","maxLength":1}}}`,
	"a wrong example":               `{"type":"integer","examples":["seven"]}`,
}

var _ = Describe("Generate", func() {
	generated := func(source string, seed uint64) any {
		GinkgoHelper()
		value, err := compiled(source).Generate(seeded(seed))
		Expect(err).NotTo(HaveOccurred())
		return value
	}

	for name, source := range satisfiable {
		It("gives valid values, and invalid variants of them, for "+name, func() {
			schema := compiled(source)
			for seed := range uint64(10) {
				value, err := schema.Generate(seeded(seed))
				Expect(err).NotTo(HaveOccurred(), "seed %d", seed)
				Expect(schema.Validate(value)).To(BeEmpty())
				Expect(schema.Generate(seeded(seed))).To(equalTo(value))
				for _, broken := range schema.Break(value) {
					Expect(schema.Validate(broken.Value)).NotTo(BeEmpty(), broken.Defect)
				}
				Expect(schema.Validate(value)).To(BeEmpty(), "Break changed its argument")
			}
		})
	}

	DescribeTable("gives a value of each format", func(format string) {
		Expect(generated(`{"type":"string","format":"`+format+`"}`, 1)).NotTo(MatchRegexp(`^[a-z]{8}$`))
	}, Entry(nil, "date-time"), Entry(nil, "date"), Entry(nil, "time"), Entry(nil, "duration"), Entry(nil, "uuid"), Entry(nil, "email"),
		Entry(nil, "hostname"), Entry(nil, "ipv4"), Entry(nil, "ipv6"), Entry(nil, "uri"), Entry(nil, "json-pointer"), Entry(nil, "regex"))

	It("fills optional fields with plausible values", func() {
		Expect(generated(orderSchema, 1)).To(And(HaveLen(5), HaveKeyWithValue("lines", HaveLen(1)), HaveKeyWithValue("amount", MatchRegexp(`^[1-9]`))))
	})

	DescribeTable("gives what a service can parse, whatever the seed", func(name, field, pattern string) {
		for seed := range uint64(20) {
			value := generated(`{"type":"object","properties":{"`+name+`":`+field+`}}`, seed)
			Expect(json.Marshal(value.(map[string]any)[name])).To(MatchRegexp(pattern))
		}
	},
		Entry(nil, "rate", `{"anyOf":[{"type":"string"},{"type":"number"},{"type":"null"}]}`, `^[\d.]+$`),
		Entry(nil, "rate", `{"type":["string","integer"]}`, `^\d+$`),
		Entry(nil, "unit_price", `{"type":"string"}`, `^"\d+\.\d\d"$`),
		Entry(nil, "createdAt", `{"type":"string"}`, `^"20\d\d-.*Z"$`),
		Entry(nil, "customerEmail", `{"type":"string"}`, `@example.com"$`),
		Entry(nil, "CURRENCY", `{"type":"string","pattern":"^[A-Z]{3}$"}`, `"EUR"`),
		Entry(nil, "format", `{"type":"string"}`, `^"[a-z]{8}"$`),
	)

	It("prefers a valid example, then the default", func() {
		Expect(generated(`{"type":"string","examples":[1,"EUR"],"default":"USD"}`, 1)).To(Equal("EUR"))
		Expect(generated(`{"type":"string","default":"USD"}`, 1)).To(Equal("USD"))
	})

	It("names the chosen class in the discriminator", func() {
		for seed := range uint64(6) {
			Expect(generated(petSchema, seed)).To(Or(
				And(HaveKeyWithValue("kind", "Cat"), HaveKey("lives")), And(HaveKeyWithValue("kind", "Dog"), HaveKey("tricks"))))
		}
	})

	DescribeTable("names the obstacle", func(source, obstacle string) {
		Expect(compiled(source).Generate(seeded(1))).Error().To(MatchError(ContainSubstring(obstacle)))
	},
		Entry(nil, `false`, "allows no type"),
		Entry(nil, `{"type":"object","required":["a"],"properties":{"a":{"type":"array","minItems":1e9}}}`, "/a: minItems"),
		Entry(nil, `{"type":"string","minLength":1e30}`, "minLength"),
		Entry(nil, `{"type":"integer","minimum":5,"maximum":4}`, "at most 4"),
		Entry(nil, `{"type":"string","pattern":"^a$","minLength":2}`, "add an example"),
		Entry(nil, `{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`, "requires itself"),
		Entry(nil, `{"type":"array","minItems":5000,"items":{"type":"array","minItems":5000}}`, "too large"),
	)
})

var _ = Describe("Break", func() {
	defects := func(source, valid string) []string {
		var defects []string
		for _, broken := range compiled(source).Break(parsed(valid)) {
			defects = append(defects, broken.Defect)
		}
		return defects
	}

	It("goes from missing fields over wrong types and limits to a wrong root", func() {
		Expect(defects(orderSchema, `{"orderId":"ORD-0001","amount":5,"lines":[]}`)).To(Equal([]string{
			"required field /orderId is missing",
			"required field /amount is missing",
			"required field /lines is missing",
			`field /amount is "wrong type", not a number`,
			`field /lines is "wrong type", not an array`,
			"field /unexpectedField is not allowed",
			"field /amount is -1, not at least 0",
			`the whole value is "wrong type", not an object`,
		}))
	})

	It("gives nothing where everything is allowed", func() {
		Expect(defects(`{"properties":{"a":{}}}`, `{"a":1}`)).To(BeEmpty())
	})
})
