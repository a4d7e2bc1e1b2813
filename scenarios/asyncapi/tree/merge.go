package tree

import "slices"

// Combine gives a mapping with the keys of both. Where over has a key, pick chooses its value, or
// nil to leave it out.
func Combine(base, over *Node, pick func(key string, base, over *Node) *Node) *Node {
	combined := &Node{Kind: Map, File: base.File, line: base.line, column: base.column}
	keep := func(field Field) {
		if field.Value != nil {
			combined.add(field)
		}
	}
	for _, field := range base.Fields {
		if other := over.Field(field.Key.Text); other.Value != nil {
			field = Field{other.Key, pick(field.Key.Text, field.Value, other.Value)}
		}
		keep(field)
	}
	for _, field := range over.Fields {
		if base.find(field.Key.Text) < 0 {
			keep(Field{field.Key, pick(field.Key.Text, nil, field.Value)})
		}
	}
	return combined
}

// Patch applies a JSON Merge Patch (RFC 7386). A patch that meets a reference is kept for its
// target, since keys beside a $ref would be ignored.
func Patch(target, patch *Node) *Node {
	switch {
	case patch.Kind != Map || patch.Reference().Is(String):
		return patch
	case patch.Reference() != nil && patch.Reference().Text == "":
		// An unquoted "$ref: #/x" is no deletion. It is kept so that it gets reported.
		return patch
	case target.Reference() != nil && patch.Get("$ref") == nil:
		deferred := *target
		deferred.Patches = append(slices.Clone(target.Patches), patch)
		return &deferred
	case !target.Is(Map):
		target = &Node{Kind: Map, File: patch.File, line: patch.line, column: patch.column}
	}
	return Combine(target, patch, func(_ string, base, over *Node) *Node {
		if over.Kind == Null {
			return nil
		}
		return Patch(base, over)
	})
}
