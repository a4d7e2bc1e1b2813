package payload

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/xeipuuv/gojsonschema"
)

// validator is gojsonschema, given a rewritten schema that keeps clear of its faults: flat, with
// plain references, and with other words for the keywords that it gets wrong.
type validator struct {
	// compiled has each node as a property named by its key, so that any of them can be asked.
	compiled    *gojsonschema.Schema
	err         error
	keys        map[*node]string
	definitions map[string]any
	explainers  []explainer
}

// explainer says why value failed a rule. Its paths start at value.
type explainer func(value any) []Violation

type keywords = map[string]any

func newValidator(root *node) *validator {
	v := &validator{keys: map[*node]string{}, definitions: keywords{}}
	v.refer(root)
	loader := gojsonschema.NewSchemaLoader()
	loader.Draft, loader.AutoDetect = gojsonschema.Draft7, false
	entries := keywords{}
	for n, key := range v.keys {
		entries[key] = v.refer(n)
	}
	v.compiled, v.err = loader.Compile(gojsonschema.NewRawLoader(keywords{"properties": entries, "definitions": v.definitions}))
	v.definitions = nil
	return v
}

func (v *validator) run(n *node, value any) ([]gojsonschema.ResultError, error) {
	if v.err != nil {
		return nil, v.err
	}
	tamed := mapLeaves(value, func(leaf any) any {
		if number, ok := leaf.(json.Number); ok {
			return tame(number)
		}
		return leaf
	})
	result, err := v.compiled.Validate(gojsonschema.NewRawLoader(keywords{v.keys[n]: tamed}))
	if err != nil {
		return nil, err
	}
	return result.Errors(), nil
}

func (v *validator) refer(n *node) any {
	key, known := v.keys[n]
	if !known {
		key = strconv.Itoa(len(v.keys))
		v.keys[n] = key
		v.definitions[key] = v.rewrite(n)
		// No rule leads to it, but the generator asks about it.
		if n.content != nil {
			v.refer(n.content)
		}
	}
	return keywords{"$ref": "#/definitions/" + key}
}

func (v *validator) referAll(nodes []*node) []any {
	references := make([]any, len(nodes))
	for i, n := range nodes {
		references[i] = v.refer(n)
	}
	return references
}

// explained makes a failure of rule show as one error that leads to explain. The number of the
// explainer travels as a const, which is the one keyword that is reported back for every type;
// a value that is that very number meets its negative instead.
func (v *validator) explained(rule any, explain explainer) any {
	v.explainers = append(v.explainers, explain)
	mark, negative := keywords{"const": integer(len(v.explainers))}, keywords{"const": integer(-len(v.explainers))}
	return keywords{"if": rule, "else": keywords{"if": mark, "then": negative, "else": mark}}
}

func (v *validator) rewrite(n *node) any {
	if n.never {
		return v.explained(false, expecting(cmp.Or(n.refusal, nothingHere)))
	}
	schema := keywords{}
	if n.types != nil {
		schema["type"] = anys(n.types)
	}
	// Lower and upper bounds stand apart: gojsonschema refuses a pair that nothing can meet.
	upper := keywords{}
	for keyword, limit := range n.limits {
		schema[keyword] = tame(limit)
	}
	for keyword, count := range n.counts {
		if keyword[:3] == "max" {
			upper[keyword] = integer(count)
		} else {
			schema[keyword] = integer(count)
		}
	}
	v.rewriteArray(n, schema)
	v.rewriteObject(n, schema)
	if n.when != nil {
		for keyword, part := range map[string]*node{"if": n.when, "then": n.then, "else": n.otherwise} {
			if part != nil {
				schema[keyword] = v.refer(part)
			}
		}
	}
	rules := append(v.referAll(n.allOf), v.explainedRules(n)...)
	if len(upper) > 0 {
		rules = append(rules, upper)
	}
	if len(rules) > 0 {
		schema["allOf"] = rules
	}
	if n.nullable {
		return keywords{"if": keywords{"type": "null"}, "else": schema}
	}
	return schema
}

func (v *validator) rewriteArray(n *node, schema keywords) {
	rest := "items"
	if len(n.prefixItems) > 0 {
		schema["items"], rest = v.referAll(n.prefixItems), "additionalItems"
	}
	if n.items != nil {
		schema[rest] = v.refer(n.items)
	}
}

func (v *validator) rewriteObject(n *node, schema keywords) {
	for keyword, members := range map[string]map[string]*node{"properties": n.properties, "dependencies": n.dependencies} {
		references := keywords{}
		for name, member := range members {
			references[name] = v.refer(member)
		}
		schema[keyword] = references
	}
	if n.required != nil {
		schema["required"] = anys(n.required)
	}
	if n.additionalProperties != nil {
		schema["additionalProperties"] = v.refer(n.additionalProperties)
	}
	patterns := keywords{}
	for _, p := range n.patternProperties {
		reference := v.refer(p.schema)
		if source, ok := p.pattern.RE2(); ok {
			patterns[source] = reference
		} else {
			delete(schema, "additionalProperties")
		}
	}
	schema["patternProperties"] = patterns
	maps.DeleteFunc(schema, func(_ string, value any) bool {
		members, isMap := value.(keywords)
		return isMap && len(members) == 0
	})
}

// explainedRules gives the rules for which gojsonschema has a wrong answer or an unhelpful one.
func (v *validator) explainedRules(n *node) []any {
	var rules []any
	add := func(rule any, explain explainer) { rules = append(rules, v.explained(rule, explain)) }
	for _, values := range n.enums {
		add(exactlyOneOf(values), expecting(describeEnum(values)))
	}
	if n.pattern != nil {
		add(stringRule("pattern "+n.pattern.String(), n.pattern.Matches), expecting("text that matches "+shorten(n.pattern.String())))
	}
	if f, known := formatNamed(n.format); known && f.accepts != nil {
		add(stringRule("format "+n.format, f.accepts), expecting(f.phrase))
	}
	if n.uniqueItems {
		add(keywords{"uniqueItems": true}, explainDuplicates)
	}
	if n.contains != nil {
		add(keywords{"contains": v.refer(n.contains)}, expecting("an item that fits the schema under contains"))
	}
	if n.propertyNames != nil {
		add(keywords{"propertyNames": v.refer(n.propertyNames)}, v.explainNames(n.propertyNames))
	}
	if n.not != nil {
		add(keywords{"not": v.refer(n.not)}, expecting("a value that the schema does not rule out"))
	}
	if n.anyOf != nil {
		add(keywords{"anyOf": v.guarded(n.anyOf)}, v.explainChoice(n.anyOf))
	}
	if n.oneOf != nil {
		add(keywords{"oneOf": v.guarded(n.oneOf)}, v.explainChoice(n.oneOf))
	}
	return rules
}

// guarded looks at each branch's tags and required names first. gojsonschema goes on after an
// error, so a tree would otherwise cost the number of branches to the power of its depth.
func (v *validator) guarded(branches []*node) []any {
	guarded := v.referAll(branches)
	for i, branch := range branches {
		tags := keywords{}
		for name, tag := range tagsIn(branch) {
			tags[name] = v.refer(tag)
		}
		if required := anys(shapeOf(branch).required()); len(tags)+len(required) > 0 {
			guarded[i] = keywords{"if": keywords{"properties": tags, "required": required}, "then": guarded[i], "else": false}
		}
	}
	return guarded
}

// tagsIn gives the properties by which branch is told from others: those with listed values.
func tagsIn(branch *node) map[string]*node {
	tags := map[string]*node{}
	for _, n := range shapeOf(branch) {
		for name, property := range n.properties {
			for _, part := range shapeOf(property) {
				if tags[name] == nil && (hasEnum(part) || (part.not != nil && hasEnum(part.not))) {
					tags[name] = property
				}
			}
		}
	}
	return tags
}

// exactlyOneOf spells enum without numbers, which gojsonschema compares as float64.
func exactlyOneOf(values []any) any {
	var texts []any
	options := []any{false}
	seen := map[string]bool{}
	for _, value := range values {
		if text, isString := value.(string); !isString {
			options = append(options, exactly(value))
		} else if !seen[text] {
			seen[text] = true
			texts = append(texts, text)
		}
	}
	if texts != nil {
		options[0] = keywords{"type": "string", "enum": texts}
	}
	return keywords{"anyOf": options}
}

func exactly(value any) any {
	schema := keywords{"type": typeOf(value)}
	switch value := value.(type) {
	case json.Number:
		schema["minimum"], schema["maximum"] = tame(value), tame(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = exactly(item)
		}
		schema["items"], schema["minItems"], schema["maxItems"] = items, integer(len(value)), integer(len(value))
	case map[string]any:
		properties := keywords{}
		for name, member := range value {
			properties[name] = exactly(member)
		}
		schema["properties"], schema["additionalProperties"], schema["minProperties"] = properties, false, integer(len(value))
	case string, bool:
		schema["const"] = value
	}
	return schema
}

// stringCheck is a gojsonschema format that leaves other types alone.
type stringCheck func(string) bool

func (accepts stringCheck) IsFormat(value any) bool {
	text, isString := value.(string)
	return !isString || accepts(text)
}

// stringRule adds to a global table, so one name must always mean one check.
func stringRule(name string, accepts stringCheck) any {
	gojsonschema.FormatCheckers.Add(name, accepts)
	return keywords{"format": name}
}

func anys(texts []string) []any {
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}
