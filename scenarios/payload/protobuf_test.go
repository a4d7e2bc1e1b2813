package payload_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

func protoSchema(source string) *contract.Schema {
	return &contract.Schema{Format: contract.Protobuf, Source: source}
}

const everyProtoType = `syntax = "proto3"; package shop;
import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/wrappers.proto";
import "google/protobuf/struct.proto"; import "google/protobuf/any.proto"; import "google/type/money.proto";
enum Status { UNSPECIFIED = 0; PAID = 1; }
message Line { string sku = 1; sint32 count = 2; }
message Order {
  string order_id = 1; uint64 serial = 2; double weight = 3; bool paid = 4; bytes blob = 5; Status status = 6;
  repeated Line lines = 7; map<int32, Line> by_number = 8; map<string, string> tags = 9; optional fixed32 rank = 10;
  oneof payment { string card = 11; int64 cash = 12; }
  google.protobuf.Timestamp placed = 13; google.protobuf.Duration term = 14; google.protobuf.Int64Value limit = 15;
  google.protobuf.Struct extra = 16; google.protobuf.Any detail = 17; google.type.Money price = 18; repeated Order parts = 19;
}`

const everyConfluentType = `syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "confluent/type/variant.proto";
message Payment {
  confluent.type.Decimal amount = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
  confluent.type.Variant extra = 2; confluent.Meta about = 3;
}`

var _ = Describe("Protobuf", func() {
	DescribeTable("has Confluent's files built in, and makes a decimal that means something", func(source string) {
		codec := codecOf(protoSchema(source))
		Expect(codec.Encode(must(codec.Generate(seeded(1))))).To(HavePrefix("\x0a\x08\x0a\x02\x04\xe2\x10\x04\x18\x02"))
	},
		Entry("all of them", everyConfluentType),
		Entry("the decimal's older path", `syntax = "proto3"; import "confluent/types/decimal.proto"; message Payment { confluent.type.Decimal amount = 1; }`),
	)

	It("decodes what it generates to the same value", func() {
		codec := codecOf(protoSchema(everyProtoType))
		for seed := range uint64(20) {
			value := must(codec.Generate(seeded(seed)))
			Expect(value).To(And(HaveLen(18), HaveKeyWithValue("status", "PAID")))
			data := must(codec.Encode(value))
			Expect(codec.Decode(data)).To(equalTo(value))
			Expect(codec.Break(value)).To(BeEmpty())
		}
	})

	It("writes the bytes of the specification, and reads unset fields as zero", func() {
		codec := codecOf(protoSchema(`syntax = "proto3"; message M { int32 a = 1; uint64 b = 2; optional string c = 3; }`))
		Expect(codec.Encode(parsed(`{"a":150}`))).To(Equal([]byte{0x08, 0x96, 0x01}))
		Expect(codec.Encode(parsed(`{}`))).To(And(BeEmpty(), Not(BeNil())))
		Expect(codec.Decode(nil)).To(equalTo(parsed(`{"a":0,"b":0}`)))
		largest := parsed(`{"a":-1,"b":18446744073709551615}`)
		Expect(codec.Decode(must(codec.Encode(largest)))).To(equalTo(largest))
	})

	DescribeTable("names the field that cannot be encoded", func(value, message string) {
		Expect(codecOf(protoSchema(everyProtoType)).Encode(parsed(value))).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, `{"orderId":"1"}`, "/orderId: the schema has no such field"),
		Entry(nil, `{"lines":[{"count":"1"}]}`, "/lines/0/count: expected an integer"),
		Entry(nil, `{"status":"LOST"}`, "/status: expected one of"),
		Entry(nil, `{"card":"1","cash":1}`, "no second field of a oneof"),
		Entry(nil, `{"by_number":{"5000000000":{}}}`, "/by_number/5000000000: expected a key of type int32"),
		Entry(nil, `{"placed":"0000-01-01T00:00:00Z"}`, "/placed: expected a Timestamp"),
	)

	It("breaks required fields and the rules in comments", func() {
		codec := codecOf(protoSchema("message M {\n // @Min 1\n // @Example 7\n required int32 a = 1;\n}"))
		Expect(codec.Generate(seeded(1))).To(equalTo(parsed(`{"a":7}`)))
		broken := codec.Break(parsed(`{"a":7}`))
		Expect(broken).To(HaveExactElements(HaveField("Defect", "required field /a is missing"), HaveField("Defect", "field /a is 0, not at least 1")))
		for _, variant := range broken {
			Expect(codec.Validate(must(codec.Decode(must(codec.Encode(variant.Value)))))).To(HaveLen(1))
		}
	})

	DescribeTable("finds the root message", func(source, name string) {
		Expect(payload.RecordName(protoSchema(source))).To(Equal(name))
	},
		Entry("that no other uses", everyProtoType, "shop.Order"),
		Entry("that is marked", "message A {}\n// @RootNode\nmessage B {}", "B"),
		Entry("with no syntax line and no labels", `message A { B b = 1; optional int32 c = 2; } message B { map<string, string> m = 1; }`, "A"),
		Entry("with required in proto3", `syntax = "proto3"; message A { required int32 a = 1; }`, "A"),
		Entry("in an edition", `edition = "2023"; message A { int32 a = 1; }`, "A"),
	)

	DescribeTable("is checked", func(source, problem string) {
		Expect(payload.Check(protoSchema(source))).Error().To(MatchError(ContainSubstring(problem)))
	},
		Entry(nil, "message A {} message B {}", "A, B could be the payload; put the comment // @RootNode"),
		Entry(nil, "", "no message"),
		Entry(nil, "message A {\n int32 = 1; }", "the schema:2:"),
		Entry(nil, `import "b.proto"; message A { B b = 1; }`, "not found: b.proto"),
	)

	It("warns of validation options", func() {
		Expect(payload.Check(protoSchema(`syntax = "proto3"; import "buf/validate/validate.proto";
			message A { string a = 1 [(buf.validate.field).string.min_len = 1, deprecated = true]; }`))).To(ConsistOf(ContainSubstring("not enforced")))
	})

	It("refuses a huge claimed length", func() {
		Expect(codecOf(protoSchema(everyProtoType)).Decode([]byte("\x0a\xff\xff\xff\xff\xff\xff\xff\x7fa"))).Error().To(MatchError(ContainSubstring("not Protobuf")))
	})
})
