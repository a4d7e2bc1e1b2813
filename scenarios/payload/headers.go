package payload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"example.com/contract-test/scenarios/contract"
)

// Headers is the schema of a message's headers. It is safe for concurrent use.
type Headers struct {
	schema *JSONSchema
	// possible holds every schema that may apply to the set of headers.
	possible shape
}

// CompileHeaders reads a headers schema. A nil schema allows anything.
func CompileHeaders(schema *contract.Schema) (*Headers, error) {
	compiled, err := jsonSchemaOf(schema)
	if err != nil {
		return nil, err
	}
	return &Headers{compiled, shapeOf(compiled.root).withBranches()}, nil
}

// Required lists the headers that every message must have, in the schema's order.
func (h *Headers) Required() []string { return shapeOf(h.schema.root).required() }

// Declares says whether the schema names the header.
func (h *Headers) Declares(name string) bool {
	return slices.ContainsFunc(h.possible, func(n *node) bool { return n.properties[name] != nil || slices.Contains(n.required, name) })
}

// Named lists the headers that the schema names, in its order.
func (h *Headers) Named() []string {
	root := shapeOf(h.schema.root)
	return append(root.required(), slices.DeleteFunc(root.declared(), func(name string) bool { return slices.Contains(root.required(), name) })...)
}

// Generate gives values for the required headers, and for those that can have only one: such a header names the message's type.
func (h *Headers) Generate(random *rand.Rand) (map[string]any, error) {
	value, err := h.schema.generate(generator{random: random, onlyRequired: true})
	if err != nil {
		return nil, err
	}
	headers, isObject := value.(map[string]any)
	if !isObject {
		return nil, fmt.Errorf("the headers schema must describe an object, not %s", describeTypes([]string{typeOf(value)}))
	}
	for _, name := range h.Named() {
		for _, n := range shapeOf(shapeOf(h.schema.root).property(name)...) {
			if _, present := headers[name]; !present && len(n.enums) > 0 && len(n.enums[0]) == 1 {
				if headers[name] = clone(n.enums[0][0]); len(h.ValidateValues(headers)) > 0 {
					delete(headers, name)
				}
			}
		}
	}
	return headers, nil
}

// ValidateValues lists how headers that are already typed break the schema.
func (h *Headers) ValidateValues(values map[string]any) []Violation { return h.schema.Validate(values) }

// Validate lists how headers as a broker carries them break the schema.
func (h *Headers) Validate(wire map[string][]byte) []Violation {
	values := make(map[string]any, len(wire))
	for name, data := range wire {
		values[name] = h.typed(name, data)
	}
	return h.ValidateValues(values)
}

// typed gives the first reading of data that the header's schema accepts, or else the last of a
// type that it mentions, or else text.
func (h *Headers) typed(name string, data []byte) any {
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	readings := []any{text}
	if value, err := ParseJSON(data); err == nil && typeOf(value) != "string" && (isPrintable(data) || typeOf(value) != "number") {
		readings = append(readings, value)
	} else if number, ok := HeaderInteger(data); ok {
		readings = append(readings, integer(number))
	} else if data == nil {
		readings = append(readings, nil)
	}
	schemas := h.possible.property(name)
	possible := shapeOf(schemas...).withBranches()
	var closest any = text
	for _, reading := range readings {
		if possible.mentions(typeOf(reading)) {
			if closest = reading; h.schema.validator().accepts(reading, schemas...) {
				break
			}
		}
	}
	return closest
}

// mentions says whether any of the schemas is about values of a type, as typeOf names it.
func (s shape) mentions(name string) bool {
	isListed := func(n *node) bool {
		return slices.ContainsFunc(slices.Concat(n.enums...), func(value any) bool { return typeOf(value) == name })
	}
	return s.states(name) || (name == "number" && s.states("integer")) || slices.ContainsFunc(s, isListed) ||
		slices.ContainsFunc(s, func(n *node) bool { return n.types == nil && n.impliedType() == name })
}

// HeaderBytes gives a string as it is, and any other value as JSON.
func HeaderBytes(value any) []byte {
	if text, isString := value.(string); isString {
		return []byte(text)
	}
	text, _ := marshalJSON(value) // every value has a JSON form
	return text
}

// HeaderInteger reads printable bytes as decimal text, and 1 to 8 others as a big-endian integer.
// Four and eight bytes are signed, as Java writes int and long.
func HeaderInteger(data []byte) (int64, bool) {
	if isPrintable(data) {
		number, err := strconv.ParseInt(string(data), 10, 64)
		if err != nil {
			return 0, false
		}
		return number, true
	}
	if len(data) > 8 {
		return 0, false
	}
	var number int64
	for _, b := range data {
		number = number<<8 | int64(b)
	}
	if len(data) == 4 {
		number = int64(int32(number))
	}
	return number, true
}

func isPrintable(data []byte) bool {
	return !bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' || r > '~' })
}
