package asyncapi

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// checkSchemas asks whether the JSON Schemas in use can be enforced. It checks them as one, since
// otherwise a model that all messages share would be compiled once for each of them.
func (l *loader) checkSchemas() {
	roots := []byte(`{"properties":{`)
	var needs []*definition
	for number, key := range l.unchecked {
		root := l.definitions[key.node]
		roots = fmt.Appendf(tree.AppendKey(roots, strconv.Itoa(number)), `{"$ref":"#/definitions/%s"}`, l.nameOf(root, ""))
		needs = append(needs, root)
	}
	if len(needs) == 0 {
		return
	}
	all := l.join(&definition{text: append(roots, "}}"...), needs: needs})
	warnings, err := payload.Check(&contract.Schema{Format: contract.JSONSchema, Source: all})
	if err == nil {
		l.reportCheck(l.root.Position(), nil, warnings, nil)
		return
	}
	// Only the first fault is told, so each schema is now asked for its own.
	for _, key := range l.unchecked {
		l.check(l.schemas[key], key.node)
	}
}

func (l *loader) check(schema *contract.Schema, root *tree.Node) {
	warnings, err := payload.Check(schema)
	l.reportCheck(schema.Position, root, warnings, err)
}

func (l *loader) reportCheck(otherwise contract.Position, root *tree.Node, warnings []string, err error) {
	report := func(severity Severity, text, prefix, remedy string) {
		if node, rest := l.placeIn(root, text); node != nil {
			l.report(severity, node.Position(), prefix+rest, remedy)
		} else {
			l.report(severity, otherwise, prefix+text, remedy)
		}
	}
	if err != nil {
		report(Error, err.Error(), "the schema cannot be used: ", "correct it, or a schema that it refers to")
	}
	for _, warning := range warnings {
		report(Warning, warning, "", "say it with what is enforced, if the tests should check it")
	}
}

// placeIn traces a remark that starts with a place in a bundle, such as "#/items/pattern: ", back
// to the document. The rest starts with the last key of the place.
func (l *loader) placeIn(root *tree.Node, remark string) (node *tree.Node, rest string) {
	place, rest, _ := strings.Cut(remark, ": ")
	pointer, isPlace := strings.CutPrefix(place, "#/")
	if !isPlace {
		return nil, ""
	}
	node, segments := root, strings.Split(pointer, "/")
	last := segments[len(segments)-1]
	if len(segments) > 1 && segments[0] == "definitions" && l.named[segments[1]] != nil {
		node, segments = l.named[segments[1]].node, segments[2:]
	}
	for _, segment := range segments {
		node = cmp.Or(node.Child(unescapePointer(segment)), node)
	}
	return node, fmt.Sprintf("%q %s", unescapePointer(last), rest)
}
