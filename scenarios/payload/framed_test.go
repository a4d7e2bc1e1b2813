package payload_test

import (
	"encoding/base64"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The Confluent wire format", func() {
	record := func(fields string) *contract.Schema {
		return avroSchema(`{"type":"record","name":"Failure","fields":[{"name":"id","type":"string"}` + fields + `]}`)
	}
	message := func(body string) *contract.Schema {
		return protoSchema(`syntax = "proto3"; message Failure { string id = 1; ` + body + ` }`)
	}
	asAvro, asProtobuf := record(`,{"name":"tries","type":"int"}`), message(`int32 tries = 2;`)
	asJSON := jsonSchema(`{"type":"object","required":["id","tries"],"properties":{"id":{"type":"string"},"tries":{"type":"integer"}}}`)
	const failure = `{"id":"a","tries":3}`

	framed := func(schema *contract.Schema, id int, writers map[int]contract.Schema) payload.Codec {
		return must(payload.Framed(&contract.Message{Payload: schema}, payload.Framing{ID: id, Writers: writers}))
	}
	// relayed writes value with one schema and reads it for another.
	relayed := func(value any, writer, reader *contract.Schema) (any, error) {
		return framed(reader, 7, map[int]contract.Schema{9: *writer}).Decode(must(framed(writer, 9, nil).Encode(value)))
	}

	for name, schema := range map[string]*contract.Schema{"Avro": asAvro, "Protobuf": asProtobuf, "JSON Schema": asJSON} {
		Context("with "+name, func() {
			It("frames a value and reads it back", func() {
				codec := framed(schema, 258, nil)
				data := must(codec.Encode(parsed(failure)))
				Expect(data[:5]).To(Equal([]byte{0, 0, 0, 1, 2}))
				id, isFramed := payload.SchemaID(data)
				Expect([]any{id, isFramed}).To(Equal([]any{258, true}))
				Expect(codec.Decode(data)).To(equalTo(parsed(failure)))
			})

			It("is read for a message without a schema", func() {
				Expect(relayed(parsed(failure), schema, nil)).To(equalTo(parsed(failure)))
			})

			It("garbles in four ways that hold the token", func() {
				codec := framed(schema, 7, nil)
				causes := map[string]string{}
				for _, garbled := range codec.Garble("tok-123") {
					Expect(string(garbled.Bytes)).To(ContainSubstring("tok-123"))
					_, err := codec.Decode(garbled.Bytes)
					causes[garbled.Name] = err.Error()
				}
				Expect(causes).To(And(HaveKey("unparseable bytes"), HaveKeyWithValue("cut-off body", ContainSubstring("id 7: not")),
					HaveKeyWithValue("wrong magic byte", ContainSubstring("not 0x7f")), HaveKeyWithValue("unknown schema id", ContainSubstring("no such schema"))))
			})

			It("names a null value and a second frame", func() {
				codec := framed(schema, 7, nil)
				data := must(codec.Encode(parsed(failure)))
				Expect(codec.Decode(nil)).Error().To(MatchError("the value is null"))
				Expect(codec.Decode(append([]byte{0, 0, 0, 0, 7}, data...))).Error().To(MatchError(ContainSubstring("encoded twice")))
				Expect(codec.Decode([]byte(base64.StdEncoding.EncodeToString(data)))).Error().To(MatchError(ContainSubstring("encoded twice")))
			})
		})
	}

	DescribeTable("names a message that was encoded again as bytes", func(schema, envelope *contract.Schema, wrap func(string) string) {
		inner := base64.StdEncoding.EncodeToString(must(framed(schema, 7, nil).Encode(parsed(failure))))
		Expect(relayed(parsed(wrap(inner)), envelope, schema)).Error().To(MatchError(ContainSubstring("encoded twice")))
	},
		Entry("in Avro", asAvro, avroSchema(`"bytes"`), func(inner string) string { return `"` + inner + `"` }),
		Entry("in Protobuf", asProtobuf, protoSchema(`message Raw { bytes value = 1; }`), func(inner string) string { return `{"value":"` + inner + `"}` }),
		Entry("in JSON", asJSON, jsonSchema(`{}`), func(string) string { return `"{\"id\":\"a\"}"` }),
	)

	It("reads what a newer writer wrote", func() {
		newer := parsed(`{"id":"a","note":"x","tries":3}`)
		Expect(relayed(newer, record(`,{"name":"note","type":"string"},{"name":"tries","type":"long"}`), asAvro)).To(equalTo(parsed(failure)))
		Expect(relayed(newer, message(`int32 tries = 2; string note = 3;`), asProtobuf)).To(equalTo(parsed(failure)))
	})

	It("names the field that a writer's schema lacks", func() {
		older := parsed(`{"id":"a"}`)
		Expect(described(codecOf(asAvro).Validate(must(relayed(older, record(""), asAvro))))).To(ConsistOf("/tries: a value, got nothing"))
		Expect(relayed(older, message(""), asProtobuf)).Error().To(MatchError(ContainSubstring("lacks the field /tries")))
		Expect(relayed(older, message("string tries = 2;"), asProtobuf)).Error().To(MatchError(ContainSubstring("/tries as string, not int32")))
		Expect(relayed(older, message(""), message("optional int32 tries = 2;"))).To(equalTo(older))
	})

	It("names a writer of another format", func() {
		Expect(relayed(parsed(failure), asJSON, asAvro)).Error().To(MatchError(ContainSubstring("is json-schema, but the contract says avro")))
	})

	It("takes message indexes from the registry's file", func() {
		registered := protoSchema(`syntax = "proto3"; message A {} message B { message Failure { string id = 1; int32 tries = 2; } }`)
		codec := framed(asProtobuf, 7, map[int]contract.Schema{7: *registered})
		data := must(codec.Encode(parsed(failure)))
		Expect(data[5:8]).To(Equal([]byte{4, 2, 0}))
		Expect(codec.Decode(data)).To(equalTo(parsed(failure)))
		Expect(codec.Decode([]byte("\x00\x00\x00\x00\x07\xfe\xff\xff\xff\xff\x7f"))).Error().To(MatchError(ContainSubstring("indexes")))
		Expect(codec.Decode([]byte("\x00\x00\x00\x00\x07\x02\x10"))).Error().To(MatchError(ContainSubstring("indexes [8]")))
	})

	It("follows the Kafka binding", func() {
		inHeader := &contract.Message{Payload: asAvro, Registry: contract.Registry{IDLocation: "header"}}
		Expect(must(payload.Framed(inHeader, payload.Framing{ID: 7})).Encode(parsed(failure))).To(Equal([]byte("\x02a\x06")))
		name, value, err := payload.IDHeader(inHeader, contract.InPayload, payload.Framing{ID: 7})
		Expect([]any{name, value, err}).To(HaveExactElements("__value_schema_id", []byte{0, 0, 0, 0, 7}, BeNil()))

		wide := &contract.Message{Payload: asAvro, Registry: contract.Registry{IDEncoding: "apicurio-new"}}
		Expect(payload.Framed(wide, payload.Framing{ID: 7})).Error().To(MatchError(payload.ErrUnreadable))
	})
})
