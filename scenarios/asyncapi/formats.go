package asyncapi

import (
	"fmt"
	"path"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// registryPlaceholder starts a Specmatic reference into a schema registry.
const registryPlaceholder = "<SCHEMA_REGISTRY_URL>"

// schemaKey is a schema as written, and the language that it is read in.
type schemaKey struct {
	node   *tree.Node
	format contract.SchemaFormat
}

func formatNamed(mediaType string) contract.SchemaFormat {
	name, _, _ := strings.Cut(strings.ToLower(mediaType), ";")
	name, _, _ = strings.Cut(strings.TrimSpace(name), "+")
	switch name {
	case "", "application/vnd.aai.asyncapi", "application/schema", "application/json", "application/yaml", "application/vnd.oai.openapi":
		return contract.JSONSchema
	case "application/vnd.apache.avro":
		return contract.Avro
	case "application/vnd.google.protobuf":
		return contract.Protobuf
	}
	return contract.SchemaFormat(mediaType)
}

func isMultiFormat(node *tree.Node) bool {
	return node.Get("schemaFormat") != nil || node.Get("schema") != nil && node.Get("type") == nil && node.Get("properties") == nil
}

// schema reads a payload or headers. formatName is the schemaFormat of an AsyncAPI 2 message.
func (l *loader) schema(written, formatName *tree.Node) *contract.Schema {
	if written.Is(tree.Null) {
		l.warn(written, "the schema is empty, so anything is allowed", "indent the schema below its key, or write {}")
	}
	if written.Empty() {
		return nil
	}
	if target := l.followAll(written).target; isMultiFormat(target) {
		l.checkKeys(target, multiFormatKeys)
		if written, formatName = target.Get("schema"), target.Get("schemaFormat"); written.Empty() {
			l.fail(target, "schemaFormat has no schema beside it", "put the schema under the key schema")
			return nil
		}
	}
	format := formatNamed(formatName.Scalar())
	if formatName == nil {
		format = formatOfFile(written)
	}
	if !among("json-schema avro protobuf", string(format)) {
		l.warn(formatName, fmt.Sprintf("schemaFormat %q cannot be read, so this schema is not checked", formatName.Text),
			"use JSON Schema, Avro or Protobuf")
		return &contract.Schema{Format: format, Position: written.Position()}
	}
	return l.schemaIn(format, written)
}

func formatOfFile(written *tree.Node) contract.SchemaFormat {
	switch path.Ext(written.Reference().Scalar()) {
	case ".avsc":
		return contract.Avro
	case ".proto":
		return contract.Protobuf
	}
	return contract.JSONSchema
}

// keySchema reads the key of a Kafka binding, which may be Avro without saying so.
func (l *loader) keySchema(written *tree.Node) *contract.Schema {
	switch target := l.followAll(written).target; {
	case among("record enum fixed int long float double bytes map", target.Get("type").Scalar()):
		return l.schemaIn(contract.Avro, written)
	case target.Is(tree.String) && written == target, target.Is(tree.Number):
		l.warn(written, "the key of a Kafka binding must be a schema, so this one is ignored", "write, for example, key: {type: string}")
		return nil
	}
	return l.schema(written, nil)
}

func (l *loader) schemaIn(format contract.SchemaFormat, written *tree.Node) *contract.Schema {
	schema := &contract.Schema{Format: format, Position: written.Position()}
	for node, hops := written, 0; node.Reference() != nil && hops < maxHops; node, hops = l.follow(node).target, hops+1 {
		if registryPath, found := strings.CutPrefix(node.Reference().Text, registryPlaceholder); found {
			schema.RegistryPath = registryPath
			return schema
		}
	}
	key := schemaKey{format: format}
	if format == contract.JSONSchema {
		key.node = l.subschema(written, nil)
	} else {
		key.node = l.resolve(written)
	}
	if known := l.schemas[key]; known != nil || key.node == nil {
		return known
	}
	before := l.errors
	switch schema.Position = key.node.Position(); format {
	case contract.Avro:
		schema.Source = l.avroSource(key.node)
	case contract.Protobuf:
		schema.Source, schema.Imports = l.protobufSource(key.node)
	default:
		schema.Source = l.bundle(key.node)
	}
	switch {
	case l.errors > before || schema.Source == "":
	case format == contract.JSONSchema:
		l.unchecked = append(l.unchecked, key)
	default:
		l.check(schema, nil)
	}
	l.schemas[key] = schema
	return schema
}
