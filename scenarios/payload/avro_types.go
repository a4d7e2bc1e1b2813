package payload

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"example.com/contract-test/scenarios/payload/pattern"
)

// avroType is an Avro schema with its names resolved, and the values that it takes.
type avroType struct {
	*avro.SchemaNode
	node *node
	// tag is what a union calls the type.
	tag      string
	fields   map[string]*avroType
	element  *avroType
	branches []*avroType
}

func (t *avroType) logical() string {
	if !t.OkLogicalType() {
		return ""
	}
	return t.LogicalType
}

// avroTypes holds the named types by their full names.
type avroTypes map[string]*avroType

func fullAvroName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (named avroTypes) read(schema *avro.SchemaNode, namespace string) *avroType {
	t := &avroType{SchemaNode: schema, node: &node{}, tag: schema.Type}
	switch schema.Type {
	case "record", "error", "enum", "fixed":
		t.tag = fullAvroName(schema.Namespace, schema.Name)
		namespace = t.tag[:max(0, strings.LastIndex(t.tag, "."))]
		named[t.tag] = t
	default:
		for _, name := range []string{fullAvroName(namespace, schema.Type), strings.TrimPrefix(schema.Type, ".")} {
			if known, found := named[name]; found && schema.Items == nil && schema.Values == nil && schema.Branches == nil {
				return known
			}
		}
	}
	switch schema.Type {
	case "record", "error":
		*t.node, t.fields = *closedObject(), map[string]*avroType{}
		for i := range schema.Fields {
			field := &schema.Fields[i]
			t.fields[field.Name] = named.read(&field.Type, namespace)
			t.node.properties[field.Name] = t.fields[field.Name].node
			if example, stated := field.Props["example"]; stated {
				t.node.properties[field.Name] = &node{allOf: []*node{t.fields[field.Name].node}, hints: []any{mapLeaves(example, plainAvroLeaf)}}
			}
			if field.HasDefault {
				t.node.filled = append(t.node.filled, field.Name)
			} else {
				t.node.required = append(t.node.required, field.Name)
			}
		}
	case "array":
		t.element = named.read(schema.Items, namespace)
		t.node = &node{types: []string{"array"}, items: t.element.node}
	case "map":
		t.element = named.read(schema.Values, namespace)
		t.node = &node{types: []string{"object"}, additionalProperties: t.element.node}
	case "union":
		t.node.never = len(schema.Branches) == 0
		for i := range schema.Branches {
			branch := named.read(&schema.Branches[i], namespace)
			t.branches, t.node.anyOf = append(t.branches, branch), append(t.node.anyOf, branch.node)
		}
	default:
		t.node = t.leafNode()
	}
	return t
}

// followAliases gives, in place, the fields that a writer knows by an alias their names in t.
func (t *avroType) followAliases(value any) {
	object, _ := value.(map[string]any)
	items, _ := value.([]any)
	for _, field := range t.Fields {
		for _, alias := range field.Aliases {
			_, named := object[field.Name]
			if written, aliased := object[alias]; aliased && !named && t.fields[alias] == nil {
				object[field.Name] = written
				delete(object, alias)
			}
		}
		if written := object[field.Name]; written != nil {
			t.fields[field.Name].followAliases(written)
		}
	}
	if t.element != nil {
		for _, element := range slices.AppendSeq(items, maps.Values(object)) {
			t.element.followAliases(element)
		}
	}
	// A value does not say which branch it is of, so only that of an optional type is known.
	if others := slices.DeleteFunc(slices.Clone(t.branches), func(branch *avroType) bool { return branch.Type == "null" }); len(others) == 1 {
		others[0].followAliases(value)
	}
}

func (t *avroType) leafNode() *node {
	switch t.logical() {
	case "decimal":
		bound := fmt.Sprintf("1e%d", t.Precision-t.Scale)
		return &node{types: []string{"number"}, limits: map[string]json.Number{
			"multipleOf":       json.Number(fmt.Sprintf("1e%d", -t.Scale)),
			"exclusiveMinimum": json.Number("-" + bound), "exclusiveMaximum": json.Number(bound),
		}}
	case "duration":
		oneDay := fixedNode(t.Size)
		oneDay.hints = []any{"AAAAAAEAAAAAAAAA"}
		return oneDay
	case "uuid":
		return &node{types: []string{"string"}, format: "uuid"}
	}
	switch t.Type {
	case "int":
		return t.orAsTime(integerNode(math.MinInt32, math.MaxInt32))
	case "long":
		return t.orAsTime(integerNode(math.MinInt64, math.MaxInt64))
	case "float", "double":
		return floatNode()
	case "enum":
		return &node{enums: [][]any{anys(t.Symbols)}}
	case "bytes":
		return bytesNode()
	case "fixed":
		return fixedNode(t.Size)
	}
	return typed(t.Type) // null, boolean and string have the same names in JSON Schema
}

func (t *avroType) orAsTime(count *node) *node {
	text := typed("string")
	switch {
	case t.logical() == "date":
		text.format = "date"
	case strings.Contains(t.logical(), "timestamp"):
		text.format = "date-time"
	default:
		return count
	}
	return &node{firstBranchIsUsual: true, anyOf: []*node{text, count}}
}

// fixedNode takes the base64 of exactly size bytes.
func fixedNode(size int) *node {
	n := typed("string")
	length := min((size+2)/3*4, mostCount)
	n.counts = map[string]int{"minLength": length, "maxLength": length}
	n.pattern, _ = pattern.Compile(`^[A-Za-z0-9+/]*` + []string{"", "[AQgw]==", "[AEIMQUYcgkosw048]="}[size%3] + "$")
	return n
}
