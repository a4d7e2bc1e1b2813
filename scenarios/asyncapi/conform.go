package asyncapi

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/payload"
)

//go:embed schema.json
var schemaJSON string

// Schema is the JSON Schema of retry, its strategies, deadLetter and x-contract-test. It applies to
// a whole document, so that an editor can use it, and Load checks documents against it.
func Schema() []byte { return []byte(schemaJSON) }

// compiledSchema is schema.json, arranged so that each fault is traced to one key or one rule.
// Within a definition there:
//   - a property that is only a $ref is an object of its own, which its reader checks;
//   - any other property is checked here, and its description is the remedy;
//   - each entry of allOf is a rule between keys. Its title is the message, its description the
//     remedy, and its $comment the keys to point at.
type compiledSchema struct {
	definitions *tree.Node
	duration    *regexp.Regexp
	// validators has one entry for each definition. It takes an object of the keys to check, and
	// of the whole object under the number of each rule.
	validators map[string]func() *payload.JSONSchema
}

var policySchema = sync.OnceValue(func() *compiledSchema {
	root, _ := tree.Parse("schema.json", Schema())
	definitions := root.Get("definitions")
	compiled := &compiledSchema{
		definitions: definitions,
		duration:    regexp.MustCompile(definitions.Get("duration").Get("pattern").Text),
		validators:  map[string]func() *payload.JSONSchema{},
	}
	for _, definition := range definitions.Fields {
		compiled.validators[definition.Key.Text] = sync.OnceValue(func() *payload.JSONSchema { return compiled.compile(definition.Value) })
	}
	return compiled
})

func (s *compiledSchema) compile(definition *tree.Node) *payload.JSONSchema {
	source := []byte(`{"definitions":{`)
	for _, shared := range []string{"seconds", "duration", "location", "httpHeaders"} {
		source = s.definitions.Get(shared).AppendJSON(tree.AppendKey(source, shared))
	}
	source = append(source, `},"properties":{`...)
	for _, property := range definition.Get("properties").Fields {
		if property.Value.Reference() == nil {
			source = property.Value.AppendJSON(tree.AppendKey(source, property.Key.Text))
		}
	}
	for number, rule := range definition.Get("allOf").Elements() {
		source = rule.AppendJSON(tree.AppendKey(source, strconv.Itoa(number)))
	}
	validator, err := payload.CompileJSONSchema(string(source) + "}}")
	if err != nil {
		panic(fmt.Sprintf("the embedded schema does not compile: %v", err))
	}
	return validator
}

// conformed is an object of which only the values that fit the schema can be got. A nil one is empty.
type conformed struct {
	node    *tree.Node
	refused map[string]bool
}

// Get is the value of a key, unless it was refused.
func (c *conformed) Get(key string) *tree.Node {
	if c == nil || c.refused[key] {
		return nil
	}
	return c.node.Get(key)
}

func (c *conformed) first(keys string) *tree.Node {
	for key := range strings.FieldsSeq(keys) {
		if node := c.Get(key); node != nil {
			return node
		}
	}
	return nil
}

func (c *conformed) sound() bool            { return c != nil && len(c.refused) == 0 }
func (c *conformed) faulty(key string) bool { return c != nil && c.refused[key] }

// conform resolves an object and checks it against a definition of the schema.
func (l *loader) conform(written *tree.Node, name string) *conformed {
	definition := policySchema().definitions.Get(name)
	title := definition.Get("title").Text
	if written.Reference() != nil {
		for _, field := range written.Fields {
			if !among("$ref description summary", field.Key.Text) {
				l.fail(field.Key, field.Key.Text+" is ignored beside $ref", "move it into what is referred to")
			}
		}
	}
	node := l.resolve(written)
	if node == nil {
		return nil
	}
	if !node.Is(tree.Map) {
		l.fail(node, fmt.Sprintf("%s must be a mapping, and is %s", title, node.Kind),
			"indent its keys below it: "+strings.Join(definition.Get("properties").Keys(), ", "))
		return nil
	}
	result := &conformed{node: node, refused: map[string]bool{}}
	// Rules ask only which keys are there and what their scalars are.
	checked, outline := map[string]any{}, map[string]any{}
	misspelt := false
	for _, field := range node.Fields {
		key := field.Key.Text
		switch property := definition.Get("properties").Get(key); {
		case property == nil:
			result.refused[key] = true
			misspelt = l.reportUnknown(field.Key, name) || misspelt
		case property.Reference() != nil:
			outline[key] = true
		default:
			checked[key] = field.Value.Value()
			outline[key] = checked[key]
		}
	}
	// A key that is misspelt is not also missing.
	if !misspelt {
		for _, key := range definition.Get("required").Elements() {
			if node.Get(key.Text) == nil {
				l.fail(node, fmt.Sprintf("%s has no %s", title, key.Text), "add it. "+describe(definition, key.Text))
			}
		}
		for number := range definition.Get("allOf").Elements() {
			checked[strconv.Itoa(number)] = outline
		}
	}
	l.reportViolations(result, definition, policySchema().validators[name]().Validate(checked))
	return result
}

func (l *loader) reportViolations(object *conformed, definition *tree.Node, violations []payload.Violation) {
	for _, violation := range violations {
		key := violation.Path[0]
		if rule := definition.Get("allOf").Child(key); rule != nil {
			at := object.node
			for key := range strings.FieldsSeq(rule.Get("$comment").Scalar()) {
				at = cmp.Or(object.node.Field(key).Key, at)
			}
			l.fail(at, rule.Get("title").Text, rule.Get("description").Text)
			continue
		}
		if object.refused[key] {
			continue
		}
		object.refused[key] = true
		at := object.node
		for _, segment := range violation.Path {
			at = cmp.Or(at.Child(segment), at)
		}
		var allowed []string
		for _, value := range definition.Get("properties").Get(key).Get("enum").Elements() {
			allowed = append(allowed, value.Text)
		}
		message := fmt.Sprintf("%s must be %s, and is %s", key, violation.Expected, violation.Observed)
		if strings.Contains(string(definition.Get("properties").Get(key).JSON()), "definitions/duration") {
			// The pattern itself would tell nobody anything.
			message = fmt.Sprintf("%s is not a valid duration: %s", key, violation.Observed)
		}
		l.fail(at, message, l.suggest(at.Scalar(), allowed, describe(definition, key)))
	}
}

func describe(definition *tree.Node, key string) string {
	return definition.Get("properties").Get(key).Get("description").Scalar()
}

// reportUnknown reports whether the key seems to stand for another.
func (l *loader) reportUnknown(key *tree.Node, name string) bool {
	definitions := policySchema().definitions
	title, known := definitions.Get(name).Get("title").Text, definitions.Get(name).Get("properties").Keys()
	message, remedy := fmt.Sprintf("%s has no key %q", title, key.Text), "use only: "+strings.Join(known, ", ")
	if meant := Closest(key.Text, known); meant != "" {
		l.fail(key, message, didYouMean(meant))
		return true
	}
	for _, other := range []string{"exponentialStrategy", "linearStrategy", "fixedStrategy", "listStrategy", "retry", "contractTest"} {
		if slices.Contains(definitions.Get(other).Get("properties").Keys(), key.Text) {
			remedy = fmt.Sprintf("it belongs to %s; here %s", definitions.Get(other).Get("title").Text, remedy)
			break
		}
	}
	l.fail(key, message, remedy)
	return false
}
