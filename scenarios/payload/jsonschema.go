package payload

import (
	"fmt"
	"slices"
	"sync"
)

// JSONSchema is a checked JSON Schema. It is safe for concurrent use.
type JSONSchema struct {
	root     *node
	warnings []string
	// validator is built at first use, since checking a document needs none.
	validator func() *validator
}

// CompileJSONSchema reads a schema whose every $ref points inside source.
func CompileJSONSchema(source string) (*JSONSchema, error) {
	document, err := ParseJSON([]byte(source))
	if err != nil {
		return nil, err
	}
	reader := schemaReader{references: newReferences(document), byPlace: map[string]*node{}}
	root := reader.schema(reader.references.root)
	if reader.err != nil {
		return nil, reader.err
	}
	for _, n := range reader.nodes {
		untieInheritance(n)
	}
	if err := refuseLoops(reader.nodes); err != nil {
		return nil, err
	}
	for _, n := range reader.nodes {
		discriminate(n)
	}
	return newJSONSchema(root, reader.warnings), nil
}

func newJSONSchema(root *node, warnings []string) *JSONSchema {
	return &JSONSchema{root, warnings, sync.OnceValue(func() *validator { return newValidator(root) })}
}

// refuseLoops finds a schema that comes back to itself without entering a field or an item, on which
// validation would overflow the stack, and one that includes so many that it would not end.
func refuseLoops(nodes []*node) error {
	const entered, mostIncluded = -1, 100_000
	included := map[*node]int{}
	var visit func(n *node) error
	visit = func(n *node) error {
		if included[n] == entered {
			return fmt.Errorf("%s: refers to itself with no property or item in between, so it describes no value", n.at)
		}
		if included[n] > 0 {
			return nil
		}
		included[n] = entered
		total := 1
		for _, next := range n.inPlace() {
			if err := visit(next); err != nil {
				return err
			}
			total += included[next]
		}
		if included[n] = total; total > mostIncluded {
			return fmt.Errorf("%s: applies more than %d schemas to one value", n.at, mostIncluded)
		}
		return nil
	}
	for _, n := range nodes {
		if err := visit(n); err != nil {
			return err
		}
	}
	return nil
}

// Validate lists how value breaks the schema, ordered by path.
func (s *JSONSchema) Validate(value any) []Violation {
	return inOrder(s.validator().violations(s.root, value))
}

func inOrder(violations []Violation) []Violation {
	compare := func(a, b Violation) int {
		return slices.Compare(below(below(a.Path, ""), a.Expected), below(below(b.Path, ""), b.Expected))
	}
	slices.SortFunc(violations, compare)
	return slices.CompactFunc(violations, func(a, b Violation) bool { return compare(a, b) == 0 })
}

// isString says whether the schema is about strings and nothing else but null.
func (s *JSONSchema) isString() bool {
	root := shapeOf(s.root)
	return root.states("string") && !slices.ContainsFunc(typeNames, func(name string) bool {
		return name != "string" && name != "null" && root.allows(name)
	})
}
