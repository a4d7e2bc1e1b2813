package payload

import (
	"encoding/base64"
)

// contents gives the schemas of the JSON that a text holds, as a notification's envelope does.
func (s shape) contents() (nodes []*node, inBase64 bool) {
	for _, n := range s {
		if n.content != nil {
			nodes, inBase64 = append(nodes, n.content), inBase64 || n.contentInBase64
		}
	}
	return nodes, inBase64
}

func (g *generator) embedded(a attempt) (any, error) {
	nodes, inBase64 := a.contents()
	value, err := g.value(nodes, a.path, nil, a.recursive)
	if err != nil {
		return nil, err
	}
	text, err := marshalJSON(value)
	if g.characters += len(text); inBase64 {
		return base64.StdEncoding.EncodeToString(text), err
	}
	return string(text), err
}

// Embedded gives the schema of the JSON that a field at the top holds as plain text, or nil.
// Validate does not look inside, since JSON Schema makes contentSchema an annotation.
func (s *JSONSchema) Embedded(field string) *JSONSchema {
	nodes, inBase64 := shapeOf(shapeOf(s.root).property(field)...).contents()
	if len(nodes) == 0 || inBase64 {
		return nil
	}
	return newJSONSchema(&node{allOf: nodes}, nil)
}
