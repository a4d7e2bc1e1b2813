package payload_test

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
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

	framed := func(schema *contract.Schema, id payload.ID, writers map[payload.ID]contract.Schema) payload.Codec {
		return must(payload.Framed(&contract.Message{Payload: schema}, payload.Framing{ID: id, Writers: writers}))
	}
	// relayed writes value with one schema and reads it for another.
	relayed := func(value any, writer, reader *contract.Schema) (any, error) {
		return framed(reader, "7", map[payload.ID]contract.Schema{"9": *writer}).Decode(must(framed(writer, "9", nil).Encode(value)))
	}

	for name, schema := range map[string]*contract.Schema{"Avro": asAvro, "Protobuf": asProtobuf, "JSON Schema": asJSON} {
		Context("with "+name, func() {
			It("frames a value and reads it back", func() {
				codec := framed(schema, "258", nil)
				data := must(codec.Encode(parsed(failure)))
				Expect(data[:5]).To(Equal([]byte{0, 0, 0, 1, 2}))
				Expect(payload.Wire{Payload: data}.ID(&contract.Message{})).To(BeEquivalentTo("258"))
				Expect(codec.Decode(data)).To(equalTo(parsed(failure)))
			})

			It("is read for a message without a schema", func() {
				Expect(relayed(parsed(failure), schema, nil)).To(equalTo(parsed(failure)))
			})

			It("garbles in four ways that hold the token", func() {
				codec := framed(schema, "7", nil)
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
				codec := framed(schema, "7", nil)
				data := must(codec.Encode(parsed(failure)))
				Expect(codec.Decode(nil)).Error().To(MatchError("the value is null"))
				Expect(codec.Decode(append([]byte{0, 0, 0, 0, 7}, data...))).Error().To(MatchError(ContainSubstring("encoded twice")))
				Expect(codec.Decode([]byte(base64.StdEncoding.EncodeToString(data)))).Error().To(MatchError(ContainSubstring("encoded twice")))
			})
		})
	}

	DescribeTable("names a message that was encoded again as bytes", func(schema, envelope *contract.Schema, wrap func(string) string) {
		inner := base64.StdEncoding.EncodeToString(must(framed(schema, "7", nil).Encode(parsed(failure))))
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
		codec := framed(asProtobuf, "7", map[payload.ID]contract.Schema{"7": *registered})
		data := must(codec.Encode(parsed(failure)))
		Expect(data[5:8]).To(Equal([]byte{4, 2, 0}))
		Expect(codec.Decode(data)).To(equalTo(parsed(failure)))
		Expect(codec.Decode([]byte("\x00\x00\x00\x00\x07\xfe\xff\xff\xff\xff\x7f"))).Error().To(MatchError(ContainSubstring("indexes")))
		Expect(codec.Decode([]byte("\x00\x00\x00\x00\x07\x02\x10"))).Error().To(MatchError(ContainSubstring("indexes [8]")))
	})

	It("follows the aliases of the contract's fields", func() {
		reader := record(`,{"name":"tries","aliases":["count"],"type":"int"},{"name":"causes","type":["null",{"type":"array","items":"Failure"}]}`)
		writer := record(`,{"name":"count","type":"int"},{"name":"causes","type":["null",{"type":"array","items":"Failure"}]}`)
		Expect(relayed(parsed(`{"id":"a","count":3,"causes":[{"id":"b","count":1,"causes":null}]}`), writer, reader)).
			To(equalTo(parsed(`{"id":"a","tries":3,"causes":[{"id":"b","tries":1,"causes":null}]}`)))
	})

	Context("with the id in a header", func() {
		const guid = "01020304-0506-0708-090a-0b0c0d0e0f10"
		const guidFrame = "\x01\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10"
		inHeader := func(schema *contract.Schema, id payload.ID, writer *contract.Schema) payload.Codec {
			return must(payload.Framed(&contract.Message{Payload: schema, Registry: contract.Registry{IDLocation: "header"}}, payload.FramingOf(id, writer)))
		}

		It("puts the whole frame there", func() {
			Expect(inHeader(asAvro, guid, nil).Encode(parsed(failure))).To(BeEquivalentTo("\x02a\x06"))
			Expect(payload.IDHeader(inHeader(asAvro, guid, nil))).To(BeEquivalentTo(guidFrame))
			Expect(payload.IDHeader(inHeader(asProtobuf, guid, nil))).To(BeEquivalentTo(guidFrame + "\x00"))
			Expect(payload.IDHeader(inHeader(asAvro, "7", nil))).To(Equal([]byte{0, 0, 0, 0, 7}))
		})

		DescribeTable("reads with the schema that it names", func(id payload.ID, header string) {
			codec := payload.UnderHeader(inHeader(asAvro, id, record(`,{"name":"note","type":"string"},{"name":"tries","type":"int"}`)), []byte(header))
			Expect(codec.Decode([]byte("\x02a\x02x\x06"))).To(equalTo(parsed(failure)))
		}, Entry("by GUID", payload.ID(guid), guidFrame), Entry("by number", payload.ID("7"), "\x00\x00\x00\x00\x07"))

		DescribeTable("names what is wrong", func(header []byte, data, says string) {
			Expect(payload.UnderHeader(inHeader(asAvro, "7", nil), header).Decode([]byte(data))).Error().To(MatchError(ContainSubstring(says)))
		},
			Entry("no header", nil, "\x02a\x06", "__value_schema_id is missing"),
			Entry("a frame in the payload", nil, "\x00\x00\x00\x00\x07\x02a\x06", "the schema id is in the payload"),
			Entry("a header of text", []byte("7"), "\x02a\x06", "holds no schema id"),
			Entry("an unknown GUID", []byte(guidFrame), "\x02a\x06", guid+": the registry has no such schema"),
		)
	})

	It("does not read ids of eight bytes", func() {
		wide := &contract.Message{Payload: asAvro, Registry: contract.Registry{IDEncoding: "apicurio-new"}}
		Expect(payload.Framed(wide, payload.Framing{ID: "7"})).Error().To(MatchError(payload.ErrUnreadable))
	})
})
