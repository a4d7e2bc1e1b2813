package payload_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

func avroSchema(source string) *contract.Schema {
	return &contract.Schema{Format: contract.Avro, Source: source}
}

func codecOf(schema *contract.Schema) payload.Codec {
	GinkgoHelper()
	return must(payload.For(&contract.Message{Payload: schema}))
}

const everyAvroType = `{"type":"record","name":"Order","namespace":"shop","fields":[
	{"name":"id","type":{"type":"string","logicalType":"uuid"}},
	{"name":"key","type":{"type":"fixed","name":"Key","size":16,"logicalType":"uuid"}},
	{"name":"count","type":"long"},
	{"name":"weight","type":"float"},
	{"name":"paid","type":"boolean"},
	{"name":"status","type":{"type":"enum","name":"Status","symbols":["NEW","PAID"]}},
	{"name":"previous","type":["null","Status"],"default":null},
	{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},
	{"name":"fee","type":["null",{"type":"fixed","name":"Fee","size":4,"logicalType":"decimal","precision":6,"scale":2}]},
	{"name":"placed","type":["null",{"type":"long","logicalType":"timestamp-millis"}]},
	{"name":"local","type":{"type":"long","logicalType":"local-timestamp-micros"}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"clock","type":{"type":"int","logicalType":"time-millis"}},
	{"name":"term","type":{"type":"fixed","name":"Term","size":12,"logicalType":"duration"}},
	{"name":"hash","type":{"type":"fixed","name":"other.Hash","size":4}},
	{"name":"blob","type":"bytes"},
	{"name":"tags","type":{"type":"map","values":["string","other.Hash"]}},
	{"name":"payment","type":[{"type":"record","name":"Card","fields":[{"name":"number","type":"string"}]},
		{"type":"record","name":"Cash","fields":[{"name":"change","type":"double"}]}]},
	{"name":"parts","type":{"type":"array","items":"Order"}}]}`

var _ = Describe("Avro", func() {
	field := func(kind string) payload.Codec {
		return codecOf(avroSchema(`{"type":"record","name":"R","fields":[{"name":"f","type":` + kind + `}]}`))
	}

	It("decodes what it generates to the same value", func() {
		codec := codecOf(avroSchema(everyAvroType))
		for seed := range uint64(20) {
			value := must(codec.Generate(seeded(seed)))
			Expect(value).To(HaveLen(19))
			Expect(codec.Decode(must(codec.Encode(value)))).To(equalTo(value))
			Expect(codec.Break(value)).To(BeEmpty())
		}
	})

	DescribeTable("reads plain values", func(kind, written, read string) {
		codec := field(kind)
		Expect(codec.Decode(must(codec.Encode(parsed(`{"f":` + written + `}`))))).To(equalTo(parsed(`{"f":` + read + `}`)))
	},
		Entry("a long above 2^53", `"long"`, `9007199254740993`, `9007199254740993`),
		Entry("a float", `"float"`, `0.1`, `0.1`),
		Entry("not a number", `["null","double"]`, `"NaN"`, `"NaN"`),
		Entry("a union's later branch", `["int","long"]`, `5000000000`, `5000000000`),
		Entry("a map that looks like a tagged union", `["string",{"type":"map","values":"string"}]`, `{"string":"a"}`, `{"string":"a"}`),
		Entry("a timestamp as a number", `{"type":"long","logicalType":"timestamp-millis"}`, `1500`, `"1970-01-01T00:00:01.5Z"`),
		Entry("a timestamp past year 9999", `{"type":"long","logicalType":"timestamp-millis"}`, `1700000000000000`, `1700000000000000`),
		Entry("a default", `"int","default":7},{"name":"g","type":"int","default":8`, `1`, `1,"g":8`),
	)

	It("writes the bytes of the specification", func() {
		Expect(field(`["null","string"]`).Encode(parsed(`{"f":"foo"}`))).To(Equal([]byte("\x02\x06foo")))
	})

	DescribeTable("names the field that cannot be encoded", func(kind, value, message string) {
		Expect(field(kind).Encode(parsed(value))).Error().To(MatchError(message))
	},
		Entry(nil, `"int"`, `{}`, "/f: expected a value, got nothing"),
		Entry(nil, `"int"`, `{"g":1}`, "/g: the schema has no such field"),
		Entry(nil, `"int"`, `{"f":3000000000}`, "/f: expected at most 2147483647, got 3000000000"),
		Entry(nil, `{"type":"array","items":["null","string"]}`, `{"f":[1]}`, "/f/0: expected null or a string, got 1"),
		Entry(nil, `"bytes"`, `{"f":"a b"}`, `/f: expected bytes in base64, got "a b"`),
		Entry(nil, `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, `{"f":0.001}`, "/f: expected a multiple of 0.01, got 0.001"),
	)

	DescribeTable("refuses data", func(kind, data, cause string) {
		Expect(field(kind).Decode([]byte(data))).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("that claims a huge string", `"string"`, "\xfe\xff\xff\xff\xff\xff\xff\x7fa", "not Avro"),
		Entry("that claims a huge array", `{"type":"array","items":"null"}`, "\xfe\xff\xff\xff\xff\xff\xff\x7f", "not Avro"),
		Entry("that nests without end", `["null","R"]`, strings.Repeat("\x02", 100_000), "not Avro"),
		Entry("with bytes left over", `"int"`, "\x02\x02", "1 bytes follow"),
		Entry("in a frame", `"int"`, "\x00\x00\x00\x00\x07\x02", "frame, with id 7"),
		Entry("that is JSON", `"int"`, `{"f":1}`, "JSON text"),
	)

	It("is checked", func() {
		Expect(payload.Check(avroSchema(everyAvroType))).To(BeEmpty())
		Expect(payload.Check(avroSchema(`{"type":"array","items":"Nowhere"}`))).Error().To(MatchError(ContainSubstring("Nowhere")))
	})
})
