package payload

import (
	"encoding/json"
	"slices"

	"example.com/contract-test/scenarios/payload/pattern"
)

// node is one JSON Schema with its references resolved and the spellings of all drafts made one.
type node struct {
	// at is where the schema stands in its source, and name what references call it.
	at, name string
	// never allows no value, and refusal then says what is expected instead.
	never   bool
	refusal string

	types    []string
	nullable bool
	// enums holds the lists of enum and const. A value must be in each.
	enums [][]any
	// hints holds the examples and the default.
	hints []any

	// limits holds the bounds of numbers, and counts those of lengths and sizes, by keyword.
	limits  map[string]json.Number
	counts  map[string]int
	pattern *pattern.Pattern
	format  string
	// content is the schema of the JSON that a text holds. Only the generator reads it.
	content         *node
	contentInBase64 bool

	prefixItems     []*node
	items, contains *node
	uniqueItems     bool

	properties           map[string]*node
	patternProperties    []patternProperty
	additionalProperties *node
	propertyNames        *node
	required             []string
	dependencies         map[string]*node
	// filled holds the optional properties that decoding fills in, and so are always generated.
	filled []string

	// allOf also holds the target of $ref.
	allOf, anyOf, oneOf        []*node
	not, when, then, otherwise *node
	// firstBranchIsUsual keeps the generator from the other spellings of a value in anyOf.
	firstBranchIsUsual bool
	// discriminator is the property that names a branch, and mapping the names that stand for others.
	discriminator string
	mapping       map[string]string
}

type patternProperty struct {
	pattern *pattern.Pattern
	schema  *node
}

// inPlace lists the schemas that apply to the very value that n applies to.
func (n *node) inPlace() []*node {
	all := slices.Concat(n.allOf, n.anyOf, n.oneOf, []*node{n.not, n.when, n.then, n.otherwise})
	for _, name := range sortedKeys(n.dependencies) {
		all = append(all, n.dependencies[name])
	}
	return slices.DeleteFunc(all, func(n *node) bool { return n == nil })
}

// impliedType gives the type that n's keywords are about, if any.
func (n *node) impliedType() string {
	switch {
	case len(n.properties)+len(n.required)+len(n.patternProperties) > 0 || n.additionalProperties != nil:
		return "object"
	case n.items != nil || n.prefixItems != nil || n.contains != nil:
		return "array"
	case len(n.limits) > 0:
		return "number"
	case n.pattern != nil || n.format != "":
		return "string"
	}
	return ""
}

// shape is schemas that all apply to one value.
type shape []*node

// with adds nodes, and all that they include by allOf.
func (s shape) with(nodes ...*node) shape {
	s = slices.Clip(s)
	var add func(nodes []*node)
	add = func(nodes []*node) {
		for _, n := range nodes {
			if n != nil && !slices.Contains(s, n) {
				s = append(s, n)
				add(n.allOf)
			}
		}
	}
	add(nodes)
	return s
}

func shapeOf(nodes ...*node) shape { return shape(nil).with(nodes...) }

// withBranches adds every branch too, for questions of what a value may be rather than must be.
func (s shape) withBranches() shape {
	for i := 0; i < len(s); i++ {
		s = s.with(slices.Concat(s[i].anyOf, s[i].oneOf, []*node{s[i].then, s[i].otherwise})...)
	}
	return s
}

// allows says whether the type keywords let a value be of the named type.
func (s shape) allows(name string) bool {
	return !slices.ContainsFunc(s, func(n *node) bool {
		fits := n.types == nil || slices.Contains(n.types, name) || (name == "integer" && slices.Contains(n.types, "number"))
		return n.never || !fits
	})
}

func (s shape) states(name string) bool {
	return slices.ContainsFunc(s, func(n *node) bool { return slices.Contains(n.types, name) })
}

func (s shape) required() []string {
	var names []string
	seen := map[string]bool{}
	for _, n := range s {
		for _, name := range n.required {
			if !seen[name] {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return names
}

func (s shape) declared() []string {
	var names []string
	for _, n := range s {
		names = append(names, sortedKeys(n.properties)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// property lists the schemas of the named property.
func (s shape) property(name string) []*node {
	var schemas []*node
	for _, n := range s {
		before := len(schemas)
		if schema, declared := n.properties[name]; declared {
			schemas = append(schemas, schema)
		}
		for _, p := range n.patternProperties {
			if p.pattern.Matches(name) {
				schemas = append(schemas, p.schema)
			}
		}
		if len(schemas) == before && n.additionalProperties != nil {
			schemas = append(schemas, n.additionalProperties)
		}
	}
	return schemas
}

// item lists the schemas of the item at index i.
func (s shape) item(i int) []*node {
	var schemas []*node
	for _, n := range s {
		if i < len(n.prefixItems) {
			schemas = append(schemas, n.prefixItems[i])
		} else if n.items != nil {
			schemas = append(schemas, n.items)
		}
	}
	return schemas
}

// mostCount stands for any larger count in a schema, and for no limit.
const mostCount = 1<<31 - 2

// span gives the tightest pair of counts, such as minLength and maxLength for "Length".
func (s shape) span(of string) (least, most int) {
	most = mostCount
	for _, n := range s {
		least = max(least, n.counts["min"+of])
		if limit, stated := n.counts["max"+of]; stated {
			most = min(most, limit)
		}
	}
	return least, most
}

func (s shape) format() string {
	for _, n := range s {
		if n.format != "" {
			return n.format
		}
	}
	return ""
}
