package asyncapi_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("schemas", func() {
	const components = `components:
  messages: {M: {payload: {type: integer}}}
  schemas:
    Tree: {properties: {children: {items: {$ref: '#/components/schemas/Tree'}}}}
    Wrapped: {schemaFormat: application/schema+yaml;version=draft-07, schema: {type: boolean}}
    Loop: {$ref: '#/components/schemas/Loop'}
    Knot: {allOf: [{$ref: '#/components/schemas/Knot'}]}
    Odd: {items:
      {pattern: '('}}`
	withPayload := func(schema string) result { return load(withMessage(`{payload: `+schema+`}`, components)) }

	DescribeTable("are bundled", func(schema, source string) {
		write("other/a b.json", `{"items": {"$ref": "#/$defs/x"}, "$defs": {"x": {"type": "string"}}}`)
		Expect(withPayload(schema).message().Payload.Source).To(MatchJSON(source))
	},
		Entry("recursion", `{$ref: '#/components/schemas/Tree'}`,
			`{"properties":{"children":{"items":{"$ref":"#/definitions/Tree"}}},"definitions":{"Tree":{"properties":{"children":{"items":{"$ref":"#/definitions/Tree"}}}}}}`),
		Entry("a message", `{items: {$ref: '#/components/messages/M'}}`, `{"items":{"$ref":"#/definitions/M"},"definitions":{"M":{"type":"integer"}}}`),
		Entry("a wrapper", `{not: {$ref: '#/components/schemas/Wrapped'}}`, `{"not":{"$ref":"#/definitions/Wrapped"},"definitions":{"Wrapped":{"type":"boolean"}}}`),
		Entry("another file", `{$ref: other/a%20b.json}`, `{"items":{"$ref":"#/definitions/x"},"definitions":{"x":{"type":"string"}}}`),
		Entry("pasted definitions", `{items: {$ref: '#/definitions/x'}, definitions: {x: {type: string}}}`, `{"items":{"$ref":"#/definitions/x"},"definitions":{"x":{"type":"string"}}}`),
		Entry("an $id", `{items: {$ref: 'urn:x'}, definitions: {d: {$id: 'urn:x', type: string}}}`, `{"items":{"$ref":"#/definitions/urn-x"},"definitions":{"urn-x":{"type":"string"}}}`),
		Entry("fields named like keywords", `{x-a: 1, examples: [{x-a: 1}], properties: {$ref: {type: string}, x-a: {x-b: 1}, examples: {default: 2026-01-19}}}`,
			`{"examples":[{"x-a":1}],"properties":{"$ref":{"type":"string"},"x-a":{},"examples":{"default":"2026-01-19"}}}`),
		Entry("nullable", `{schemaFormat: 'application/vnd.oai.openapi;version=3.0.0', schema: {type: string, nullable: true}}`, `{"type":["string","null"]}`),
		Entry("an unquoted null type", `{type: [string, null]}`, `{"type":["string","null"]}`),
		Entry("a discriminator", `{discriminator: kind}`, `{"discriminator":"kind"}`),
	)

	DescribeTable("are faulted", func(schema, pattern string) { Expect(withPayload(schema)).To(sayOnly(pattern)) },
		Entry(nil, `{$ref: '#/components/schemas/Loop'}`, `error.*leads only to itself`),
		Entry(nil, `{$ref: '#/components/schemas/Knot'}`, `:11 error: the schema cannot be used`),
		Entry(nil, `{$ref: '#/components/schemas/Odd'}`, `:13 error: the schema cannot be used: "pattern"`),
		Entry(nil, `{type: strin}`, `error.*did you mean "string"`),
		Entry(nil, `{properties: {a: string}}`, `error: a schema must be a mapping`),
		Entry(nil, `{requirred: [a]}`, `warning.*did you mean "required"`),
		Entry(nil, `{$ref: '#/components/schemas/Tree', required: [a]}`, `warning: required is ignored beside`),
		Entry(nil, `{unevaluatedProperties: false}`, `:4 warning: "unevaluatedProperties" is .*not enforced`),
		Entry(nil, `{schemaFormat: application/xml, schema: {$ref: a.xsd}}`, `warning.*"application/xml" cannot be read`),
	)

	It("inlines Avro files, each named type once", func() {
		write("id.avsc", `{"type": "fixed", "name": "Id", "size": 4}`)
		schema := withPayload(`{schemaFormat: application/vnd.apache.avro;version=1.9.0, schema: {type: record, name: a.R, fields: [
      {name: x, type: {$ref: id.avsc}}, {name: y, type: [null, {$ref: id.avsc}], default: null}]}}`).message().Payload
		Expect(schema.Format).To(Equal(contract.Avro))
		Expect(schema.Source).To(MatchJSON(`{"type":"record","name":"a.R","fields":[
			{"name":"x","type":{"type":"fixed","name":"Id","size":4}}, {"name":"y","type":["null","a.Id"],"default":null}]}`))
	})

	It("finds an Avro type that a neighbouring file defines, unless two disagree", func() {
		write("avro/order.avsc", `{"type": "record", "name": "a.Order", "fields": [{"name": "x", "type": "Id"}, {"name": "y", "type": "a.Id"}]}`)
		write("avro/all.avsc", `[{"type": "fixed", "name": "Id", "namespace": "a", "size": 4}]`)
		Expect(withPayload(`{$ref: avro/order.avsc}`).message().Payload.Source).To(MatchJSON(`{"type":"record","name":"a.Order","fields":[
			{"name":"x","type":{"type":"fixed","name":"Id","namespace":"a","size":4}}, {"name":"y","type":"a.Id"}]}`))
		write("avro/other.avsc", `{"type": "fixed", "name": "a.Id", "size": 8}`)
		Expect(withPayload(`{$ref: avro/order.avsc}`)).To(sayOnly(`order.avsc:1 error.*Id`))
	})

	It("gathers Protobuf imports", func() {
		write("proto/shop/a.proto", `syntax = "proto3"; import "shop/b.proto"; import "google/protobuf/timestamp.proto"; /* import "no.proto"; */ message A { B b = 1; }`)
		write("proto/shop/b.proto", `syntax = "proto3"; import "c.proto"; message B { C c = 1; }`)
		write("proto/shop/c.proto", `syntax = "proto3"; message C {}`)
		write("proto/shop/no.proto", `syntax = "proto3";`)
		schema := withPayload(`{schemaFormat: application/vnd.google.protobuf;version=3, schema: {$ref: proto/shop/a.proto}}`).message().Payload
		Expect(schema.Source).To(ContainSubstring("message A"))
		Expect(schema.Imports).To(And(HaveLen(2), HaveKey("shop/b.proto"), HaveKey("c.proto")))
	})

	It("leaves a schema in a registry to be fetched", func() {
		schema := withPayload(`{schemaFormat: application/vnd.apache.avro, schema: {$ref: '<SCHEMA_REGISTRY_URL>/subjects/a/versions/1'}}`).message().Payload
		Expect(schema).To(And(HaveField("RegistryPath", "/subjects/a/versions/1"), HaveField("Source", "")))
	})
})
