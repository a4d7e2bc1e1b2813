package payload

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/contract-test/scenarios/payload/pattern"
)

var typeNames = []string{"object", "array", "string", "integer", "number", "boolean", "null"}

// schemaReader turns the source of a JSON Schema into nodes.
type schemaReader struct {
	references *references
	byPlace    map[string]*node
	nodes      []*node
	warnings   []string
	err        error
}

func (r *schemaReader) failf(p place, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %s", p.at, fmt.Sprintf(format, args...))
	}
}

func (r *schemaReader) warn(p place, warning string) {
	r.warnings = append(r.warnings, p.at+": "+warning)
}

// as gives the value at p if it is a T, and else reports what it must be.
func as[T any](r *schemaReader, p place, expected string) T {
	value, ok := p.value.(T)
	if !ok {
		r.failf(p, "must be %s, not %s", expected, excerpt(p.value))
	}
	return value
}

func (r *schemaReader) schema(p place) *node {
	if n, known := r.byPlace[p.at]; known {
		return n
	}
	n := &node{at: p.at, limits: map[string]json.Number{}, counts: map[string]int{}}
	r.byPlace[p.at] = n
	r.nodes = append(r.nodes, n)
	if allows, isBoolean := p.value.(bool); isBoolean {
		n.never = !allows
		return n
	}
	object := as[map[string]any](r, p, "a schema (an object, true or false)")
	onlyReference := p.text("$ref") != "" && !p.isModern()
	for _, keyword := range sortedKeys(object) {
		value, _ := p.child(keyword)
		switch {
		case r.annotation(n, keyword, value):
		case keyword == "$ref":
			r.reference(n, p, as[string](r, value, "a string"))
		case !onlyReference:
			r.keyword(n, keyword, value, object)
		case isConstraint(keyword):
			r.warn(value, "is not enforced beside $ref; put both under allOf")
		}
	}
	if n.nullable {
		admitNull(n)
	}
	return n
}

func isConstraint(keyword string) bool {
	switch keyword {
	case "required", "properties", "additionalProperties", "items", "enum", "const", "pattern", "multipleOf",
		"exclusiveMinimum", "exclusiveMaximum", "uniqueItems", "allOf", "anyOf", "oneOf", "not", "if":
		return true
	}
	return strings.HasPrefix(keyword, "min") || strings.HasPrefix(keyword, "max")
}

// admitNull applies OpenAPI's nullable, which many generated documents carry.
func admitNull(n *node) {
	if n.types != nil && !slices.Contains(n.types, "null") {
		n.types = append(n.types, "null")
	}
}

func (r *schemaReader) reference(n *node, from place, reference string) {
	target, err := r.references.resolve(from, reference)
	if err != nil {
		r.failf(from, "$ref %v", err)
		return
	}
	schema := r.schema(target)
	if target.at != "#" {
		n.name = path.Base(target.at)
	}
	n.allOf = append(n.allOf, schema)
}

func (r *schemaReader) annotation(n *node, keyword string, p place) bool {
	switch keyword {
	case "examples":
		examples, _ := p.value.([]any)
		n.hints = slices.Concat(examples, n.hints)
	case "example":
		n.hints = slices.Insert(n.hints, 0, p.value)
	case "default":
		n.hints = append(n.hints, p.value)
	case "nullable":
		n.nullable = p.value == true
	default:
		return false
	}
	return true
}

func (r *schemaReader) keyword(n *node, keyword string, p place, siblings map[string]any) {
	switch keyword {
	case "type":
		n.types = r.types(p)
	case "enum":
		n.enums = append(n.enums, as[[]any](r, p, "a list"))
	case "const":
		n.enums = append(n.enums, []any{p.value})
	case "minimum", "maximum":
		// Draft 4 and OpenAPI 3.0 make a bound exclusive with a flag beside it.
		if flag := "exclusiveM" + keyword[1:]; siblings[flag] == true {
			keyword = flag
		}
		n.limits[keyword] = as[json.Number](r, p, "a number")
	case "exclusiveMinimum", "exclusiveMaximum":
		if _, isFlag := p.value.(bool); !isFlag {
			n.limits[keyword] = as[json.Number](r, p, "a number")
		}
	case "multipleOf":
		if n.limits[keyword] = as[json.Number](r, p, "a number"); ratOf(n.limits[keyword]).Sign() <= 0 {
			r.failf(p, "must be above 0")
		}
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		n.counts[keyword] = r.count(p)
	case "pattern":
		n.pattern = r.pattern(p, as[string](r, p, "a string"))
	case "format":
		n.format = as[string](r, p, "a string")
	case "contentSchema":
		if mediaType, _ := siblings["contentMediaType"].(string); mediaType == "" || strings.Contains(mediaType, "json") {
			n.content, n.contentInBase64 = r.schema(p), siblings["contentEncoding"] == "base64"
		}
	case "prefixItems":
		n.prefixItems = r.schemas(p)
	case "items":
		if typeOf(p.value) == "array" {
			n.prefixItems = r.schemas(p)
		} else {
			n.items = r.schema(p)
		}
	case "additionalItems":
		if typeOf(siblings["items"]) == "array" {
			n.items = r.schema(p)
		}
	case "contains":
		if !Equal(siblings["minContains"], integer(0)) {
			n.contains = r.schema(p)
		}
	case "uniqueItems":
		n.uniqueItems = as[bool](r, p, "true or false")
	case "properties":
		n.properties = map[string]*node{}
		r.members(p, func(name string, member place) { n.properties[name] = r.schema(member) })
	case "patternProperties":
		r.members(p, func(source string, member place) { r.patternProperty(n, source, member) })
	case "additionalProperties":
		n.additionalProperties = r.schema(p)
	case "propertyNames":
		n.propertyNames = r.schema(p)
	case "required":
		n.required = r.names(p)
	case "dependencies", "dependentRequired", "dependentSchemas":
		r.members(p, func(name string, member place) { r.dependency(n, name, member) })
	case "allOf":
		n.allOf = append(n.allOf, r.branches(p)...)
	case "anyOf":
		n.anyOf = r.branches(p)
	case "oneOf":
		n.oneOf = r.branches(p)
	case "not":
		n.not = r.schema(p)
	case "if":
		n.when = r.schema(p)
	case "then":
		n.then = r.schema(p)
	case "else":
		n.otherwise = r.schema(p)
	case "discriminator":
		readDiscriminator(n, p)
	case "unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains", "$dynamicRef", "$recursiveRef":
		r.warn(p, "is newer than JSON Schema draft 7 and is not enforced")
	}
}

func (r *schemaReader) types(p place) []string {
	var names []string
	if name, isSingle := p.value.(string); isSingle {
		names = []string{name}
	} else if names = r.names(p); len(names) == 0 {
		r.failf(p, "must name a type")
	}
	for _, name := range names {
		if !slices.Contains(typeNames, name) {
			r.failf(p, "%s is not a type; use one of %s", excerpt(name), strings.Join(typeNames, ", "))
		}
	}
	return names
}

func (r *schemaReader) names(p place) []string {
	var names []string
	seen := map[string]bool{}
	for _, item := range as[[]any](r, p, "a list of names") {
		name, isString := item.(string)
		if !isString {
			r.failf(p, "must list strings; put %s in quotes", excerpt(item))
		}
		if !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

func (r *schemaReader) count(p place) int {
	count := ratOf(as[json.Number](r, p, "a whole number"))
	if !count.IsInt() || count.Sign() < 0 {
		r.failf(p, "must be a whole number from 0 up, not %s", excerpt(p.value))
	}
	approximate, _ := count.Float64()
	return int(min(approximate, mostCount))
}

func (r *schemaReader) pattern(p place, source string) *pattern.Pattern {
	compiled, err := pattern.Compile(source)
	if err != nil {
		r.failf(p, "%v", err)
	}
	return compiled
}

func (r *schemaReader) patternProperty(n *node, source string, p place) {
	compiled := r.pattern(p, source)
	if compiled == nil {
		return
	}
	if _, ok := compiled.RE2(); !ok {
		r.warn(p, "is not enforced, nor is additionalProperties beside it: a pattern for names cannot use lookaround, back references or counts above 1000")
	}
	n.patternProperties = append(n.patternProperties, patternProperty{compiled, r.schema(p)})
}

func (r *schemaReader) dependency(n *node, name string, p place) {
	both := &node{at: p.at}
	if typeOf(p.value) == "array" {
		both.required = r.names(p)
	} else {
		both.allOf = []*node{r.schema(p)}
	}
	if earlier, twice := n.dependencies[name]; twice {
		both.allOf = append(both.allOf, earlier)
	}
	if n.dependencies == nil {
		n.dependencies = map[string]*node{}
	}
	n.dependencies[name] = both
}

func (r *schemaReader) members(p place, read func(name string, member place)) {
	for _, name := range sortedKeys(as[map[string]any](r, p, "an object")) {
		member, _ := p.child(name)
		read(name, member)
	}
}

func (r *schemaReader) schemas(p place) []*node {
	var schemas []*node
	for i := range as[[]any](r, p, "a list of schemas") {
		item, _ := p.child(strconv.Itoa(i))
		schemas = append(schemas, r.schema(item))
	}
	return schemas
}

func (r *schemaReader) branches(p place) []*node {
	branches := r.schemas(p)
	if len(branches) == 0 {
		r.failf(p, "must list at least one schema")
	}
	return branches
}
