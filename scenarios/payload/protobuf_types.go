package payload

import (
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/contract-test/scenarios/payload/pattern"
)

// protoTypes says which values Protobuf messages take.
type protoTypes struct {
	// strict adds the rules that the encoding itself does not need: required, and those in comments.
	strict   bool
	known    map[protoreflect.FullName]*node
	warnings []string
}

func protoSchema(root protoreflect.MessageDescriptor, strict bool) *JSONSchema {
	types := protoTypes{strict: strict, known: map[protoreflect.FullName]*node{}}
	n := types.message(root)
	return newJSONSchema(n, types.warnings)
}

// wrapped gives the one field of a wrapper such as Int32Value, which stands for the whole.
func wrapped(message protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	if message.ParentFile().Path() != "google/protobuf/wrappers.proto" {
		return nil
	}
	return message.Fields().Get(0)
}

// jsonFormOf gives the values of a well-known type that has a JSON form of its own, and else nil.
func jsonFormOf(message protoreflect.MessageDescriptor) *node {
	switch message.FullName() {
	case "google.protobuf.Timestamp":
		return &node{types: []string{"string"}, format: "date-time"}
	case "google.protobuf.Duration":
		return textLike(`^-?\d{1,12}(\.\d{1,9})?s$`, "90s")
	case "google.protobuf.FieldMask":
		return textLike(`^[a-zA-Z0-9.,]*$`, "name")
	case "google.protobuf.Struct":
		return typed("object")
	case "google.protobuf.ListValue":
		return typed("array")
	case "google.protobuf.Value":
		return &node{}
	}
	return nil
}

func textLike(source, example string) *node {
	n := &node{types: []string{"string"}, hints: []any{example}}
	n.pattern, _ = pattern.Compile(source)
	return n
}

// sampleOf gives a value that makes sense for a common type whose fields depend on each other.
func sampleOf(name protoreflect.FullName) string {
	switch name {
	case "google.type.Date":
		return `{"year":2025,"month":6,"day":15}`
	case "google.type.DateTime":
		return `{"year":2025,"month":6,"day":15,"hours":10,"minutes":30,"seconds":0,"nanos":0,"utc_offset":"0s"}`
	case "google.type.TimeOfDay":
		return `{"hours":10,"minutes":30,"seconds":0,"nanos":0}`
	case "google.type.Money":
		return `{"currency_code":"EUR","units":12,"nanos":500000000}`
	case "google.type.Decimal":
		return `{"value":"12.5"}`
	case "confluent.type.Decimal": // 12.50
		return `{"value":"BOI=","precision":4,"scale":2}`
	case "confluent.type.Variant": // the number 1
		return `{"metadata":"AQAA","value":"DAE="}`
	case "google.protobuf.Any":
		return `{"type_url":"type.googleapis.com/google.protobuf.Empty","value":""}`
	}
	return ""
}

func (t *protoTypes) message(message protoreflect.MessageDescriptor) *node {
	if n, known := t.known[message.FullName()]; known {
		return n
	}
	if n := jsonFormOf(message); n != nil {
		return n
	}
	if field := wrapped(message); field != nil {
		return t.single(field)
	}
	n := closedObject()
	t.known[message.FullName()] = n
	if sample, err := ParseJSON([]byte(sampleOf(message.FullName()))); err == nil {
		n.hints = []any{sample}
	}
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		n.properties[string(field.Name())] = t.field(field)
		if !field.HasPresence() {
			n.filled = append(n.filled, string(field.Name()))
		}
		if t.strict && field.Cardinality() == protoreflect.Required {
			n.required = append(n.required, string(field.Name()))
		}
	}
	for i := range message.Oneofs().Len() {
		if members := message.Oneofs().Get(i).Fields(); members.Len() > 1 {
			n.allOf = append(n.allOf, atMostOneOf(members))
		}
	}
	return n
}

func atMostOneOf(members protoreflect.FieldDescriptors) *node {
	choice, absent := &node{}, &node{never: true, refusal: "no second field of a oneof"}
	for i := range members.Len() {
		only := &node{properties: map[string]*node{}}
		for other := range members.Len() {
			if other != i {
				only.properties[string(members.Get(other).Name())] = absent
			}
		}
		choice.anyOf = append(choice.anyOf, only)
	}
	return choice
}

func (t *protoTypes) field(field protoreflect.FieldDescriptor) *node {
	n := t.single(elementOf(field))
	if t.strict {
		n = t.withComments(n, field, "Example", "Default", "Min", "Minimum", "Max", "Maximum",
			"ExclusiveMinimum", "ExclusiveMaximum", "MultipleOf", "Pattern", "MinLength", "MaxLength")
	}
	switch {
	case field.IsMap():
		n = &node{types: []string{"object"}, additionalProperties: n}
		if kind := field.MapKey().Kind(); kind == protoreflect.BoolKind {
			n.propertyNames = textLike(`^(true|false)$`, "true")
		} else if kind != protoreflect.StringKind {
			n.propertyNames = textLike(`^-?\d{1,20}$`, "1")
		}
	case field.IsList():
		n = &node{types: []string{"array"}, items: n}
		if t.strict {
			n = t.withComments(n, field, "MinItems", "MaxItems")
		}
	}
	return n
}

// withComments adds the rules that AsyncAPI's Protobuf parser reads from comments, such as @Min 1.
func (t *protoTypes) withComments(n *node, field protoreflect.FieldDescriptor, names ...string) *node {
	for line := range strings.Lines(commentOn(field)) {
		for _, name := range names {
			text, found := strings.CutPrefix(strings.TrimLeft(line, " \t*/"), "@"+name+" ")
			if !found {
				continue
			}
			keyword := strings.ToLower(name[:1]) + name[1:]
			if keyword == "min" || keyword == "max" {
				keyword += "imum"
			}
			text = strings.TrimSpace(text)
			value, err := ParseJSON([]byte(text))
			if isSample := name == "Example" || name == "Default"; err != nil || name == "Pattern" ||
				(isSample && typeOf(value) != "string" && elementOf(field).Kind() == protoreflect.StringKind) {
				value = text
			}
			rule, err := CompileJSONSchema(string(HeaderBytes(keywords{keyword: value})))
			if err != nil {
				t.warnings = append(t.warnings, fmt.Sprintf("%s: the comment @%s is not enforced: %v", field.FullName(), name, err))
				continue
			}
			n = &node{allOf: []*node{n, rule.root}}
		}
	}
	return n
}

// single gives the values of one element of a field.
func (t *protoTypes) single(field protoreflect.FieldDescriptor) *node {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return t.message(field.Message())
	case protoreflect.EnumKind:
		var names []any
		for i := range field.Enum().Values().Len() {
			names = append(names, string(field.Enum().Values().Get(i).Name()))
		}
		// The first value means "unspecified" by convention.
		return &node{enums: [][]any{names}, hints: names[min(1, len(names)):]}
	case protoreflect.BoolKind:
		return typed("boolean")
	case protoreflect.StringKind:
		return typed("string")
	case protoreflect.BytesKind:
		return bytesNode()
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return floatNode()
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return integerNode(math.MinInt32, math.MaxInt32)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return integerNode(0, math.MaxUint32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return integerNode(0, math.MaxUint64)
	}
	return integerNode(math.MinInt64, math.MaxInt64)
}
