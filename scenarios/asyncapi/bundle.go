package asyncapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// maxBundled bounds all schemas together, each counted with everything that it refers to.
const maxBundled = 256 << 20

// The keywords of JSON Schema, by what their values are.
const (
	schemaKeywords     = "items additionalItems additionalProperties contains propertyNames not if then else unevaluatedItems unevaluatedProperties contentSchema"
	schemaListKeywords = "allOf anyOf oneOf prefixItems items"
	schemaMapKeywords  = "properties patternProperties dependencies dependentSchemas"
	constraintKeywords = "type enum const required format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf " +
		"minLength maxLength minItems maxItems uniqueItems minProperties maxProperties " +
		"dependentRequired minContains maxContains $dynamicRef $recursiveRef"
	checkingKeywords = constraintKeywords + " " + schemaMapKeywords + " " + schemaListKeywords + " " + schemaKeywords
	keptAnnotations  = "default example discriminator readOnly writeOnly contentEncoding contentMediaType"
)

// bundler makes JSON Schemas self-contained. Each schema that is referred to is written once, under
// a name that is the same in every bundle, so that a bundle only joins texts.
type bundler struct {
	definitions     map[*tree.Node]*definition
	definitionNames map[string]int
	named           map[string]*definition
	bundled         int
	unchecked       []schemaKey
}

type definition struct {
	node *tree.Node
	name string
	// scope is the nearest schema that has definitions of its own, which "#/definitions/x" may mean.
	scope  *tree.Node
	text   []byte
	needs  []*definition
	faulty bool
}

func (l *loader) define(node, scope *tree.Node) *definition {
	if l.definitions[node] == nil {
		l.definitions[node] = &definition{node: node, scope: scope}
	}
	return l.definitions[node]
}

// nameOf keeps the document's own name where it can, since a discriminator's values are such names.
func (l *loader) nameOf(d *definition, name string) string {
	if d.name == "" {
		d.name = strings.Map(func(r rune) rune {
			if r <= ' ' || r >= '~' || strings.ContainsRune(`/%#?:"\`, r) {
				return '-'
			}
			return r
		}, cmp.Or(name, "schema"))
		if l.definitionNames[d.name]++; l.definitionNames[d.name] > 1 {
			d.name = fmt.Sprintf("%s:%d", d.name, l.definitionNames[d.name])
		}
		l.named[d.name] = d
	}
	return d.name
}

// bundle is empty if a part of the schema is at fault.
func (l *loader) bundle(node *tree.Node) string {
	if l.bundled > maxBundled {
		l.fail(l.root, fmt.Sprintf("the schemas, each with all that it refers to, come to more than %d MiB", maxBundled>>20), "split the document")
		return ""
	}
	return l.join(l.define(node, node))
}

// join gives root with all the definitions that it needs.
func (l *loader) join(root *definition) string {
	l.writeDefinition(root)
	needed, seen, faulty := slices.Clone(root.needs), map[*definition]bool{}, root.faulty
	var out []byte
	for ; len(needed) > 0; needed = needed[1:] {
		next := needed[0]
		if seen[next] {
			continue
		}
		if out == nil {
			out = append(tree.AppendKey(slices.Clone(root.text[:len(root.text)-1]), "definitions"), '{')
		}
		l.writeDefinition(next)
		seen[next], needed, faulty = true, append(needed, next.needs...), faulty || next.faulty
		out = append(tree.AppendKey(out, next.name), next.text...)
	}
	l.bundled += len(out)
	switch {
	case faulty:
		return ""
	case out == nil:
		return string(root.text)
	}
	return string(append(out, "}}"...))
}

func (l *loader) writeDefinition(d *definition) {
	if d.text == nil {
		before := l.errors
		writer := schemaWriter{loader: l, definition: d}
		writer.writeSchema(d.node, d.scope)
		d.text, d.faulty = writer.out, l.errors > before
	}
}

// subschema follows a reference to a JSON Schema, through messages and schemaFormat wrappers.
func (l *loader) subschema(written, scope *tree.Node) *tree.Node {
	node := written
	for range maxHops {
		switch ref := node.Reference(); {
		case ref != nil:
			l.warnBesideSchemaReference(node)
			node = l.followInScope(node, scope)
		case isMultiFormat(node):
			if formatNamed(node.Get("schemaFormat").Scalar()) != contract.JSONSchema {
				l.warn(written, "a JSON Schema refers to a schema in another format, so this part is not checked", "use one format for the whole payload")
				return nil
			}
			node = node.Get("schema")
		case node != written && node.Get("payload") != nil && node.Get("type") == nil && node.Get("properties") == nil:
			node = node.Get("payload")
		default:
			return node
		}
	}
	l.reportProblems(circular(cmp.Or(written.Reference(), written)).problems)
	return nil
}

// followInScope also reads a reference in a schema that was pasted in from a file of its own.
func (l *loader) followInScope(node, scope *tree.Node) *tree.Node {
	step := l.follow(node)
	if pointer, local := strings.CutPrefix(node.Reference().Text, "#"); local && scope != nil && (step.target == nil || step.target == l.root) {
		if inner := l.descend(node.Reference(), scope, pointer); inner.target != nil && (pointer == "" || pointer[0] == '/') {
			step = inner
		}
	}
	l.reportProblems(step.problems)
	return step.target
}

func (l *loader) warnBesideSchemaReference(node *tree.Node) {
	for _, field := range node.Fields {
		if field.Key.Text != "type" && among(checkingKeywords, field.Key.Text) {
			l.warn(field.Key, field.Key.Text+" is ignored beside $ref, so it is not checked", "put the $ref and the keyword in an allOf")
		}
	}
}

// schemaWriter writes one definition.
type schemaWriter struct {
	*loader
	*definition
	out []byte
}

func (w *schemaWriter) writeSchema(node, scope *tree.Node) {
	if node.Get("definitions") != nil || node.Get("$defs") != nil {
		scope = node
	}
	switch {
	case node.Reference() != nil || isMultiFormat(node):
		target := w.subschema(node, scope)
		if target == nil {
			w.out = append(w.out, "{}"...)
			return
		}
		needed := w.define(target, scope)
		w.needs = append(w.needs, needed)
		w.out = fmt.Appendf(w.out, `{"$ref":"#/definitions/%s"}`, w.nameOf(needed, referredName(node)))
	case node.Is(tree.Bool):
		w.out = node.AppendJSON(w.out)
	case node.Is(tree.Map):
		w.out = append(w.out, '{')
		for _, field := range node.Fields {
			w.writeKeyword(node, field, scope)
		}
		w.out = append(w.out, '}')
	default:
		w.fail(node, "a schema must be a mapping, and this is "+node.Kind.String(), "write, for example, {type: string}, or {} for anything")
		w.out = append(w.out, "{}"...)
	}
}

func (w *schemaWriter) writeKeyword(schema *tree.Node, field tree.Field, scope *tree.Node) {
	key, value := field.Key.Text, field.Value
	if !among(schemaKeywords, key) && key != "const" && among(checkingKeywords, key) {
		if value = w.resolve(value); value == nil {
			return
		}
	}
	switch {
	case value.Is(tree.List) && among(schemaListKeywords, key):
		w.out = append(tree.AppendKey(w.out, key), '[')
		for _, item := range value.Items {
			w.out = tree.AppendComma(w.out)
			w.writeSchema(item, scope)
		}
		w.out = append(w.out, ']')
	case among(schemaKeywords, key):
		w.out = tree.AppendKey(w.out, key)
		w.writeSchema(value, scope)
	case among(schemaMapKeywords, key):
		w.out = append(tree.AppendKey(w.out, key), '{')
		for _, member := range w.ofKind(value, tree.Map, key).Entries() {
			if w.out = tree.AppendKey(w.out, member.Key.Text); key == "dependencies" && member.Value.Is(tree.List) {
				w.out = member.Value.AppendJSON(w.out)
			} else {
				w.writeSchema(member.Value, scope)
			}
		}
		w.out = append(w.out, '}')
	case among(schemaListKeywords, key):
		w.ofKind(value, tree.List, key)
	default:
		w.writeData(schema, field.Key, value)
	}
}

// writeData writes a keyword that holds no schema.
func (w *schemaWriter) writeData(schema, keyword, value *tree.Node) {
	key := keyword.Text
	switch {
	case key == "type":
		w.writeType(schema, value)
	case key == "required" && value.Is(tree.Bool):
		w.warn(keyword, "required must list names, so this is not checked", "list the field under required in the schema of its object")
	case key == "examples" && value.Is(tree.List), among(constraintKeywords, key), among(keptAnnotations, key):
		w.out = value.AppendJSON(tree.AppendKey(w.out, key))
	case key == "title" && schema == w.node && value.Is(tree.String):
		// A registry's record-name strategies know a JSON Schema by its title.
		w.out = value.AppendJSON(tree.AppendKey(w.out, key))
	case among("description title examples nullable", key) || strings.HasPrefix(key, "x-"):
	default:
		if meant := Closest(key, strings.Fields(checkingKeywords)); meant != "" && len(key) > 3 {
			w.warn(keyword, fmt.Sprintf("%q is no keyword of JSON Schema, so it is not checked", key), didYouMean(meant))
		} else if value.Get("type") != nil && !among("definitions $defs", key) {
			w.warn(keyword, fmt.Sprintf("%q is no keyword of JSON Schema, so it is not checked", key), "if it is a field, move it under properties")
		}
	}
}

func (w *schemaWriter) writeType(schema, value *tree.Node) {
	var types []string
	for _, item := range append(slices.Clip(value.Items), value) {
		if item.Kind == tree.List {
			continue
		}
		// In YAML the type "null" is easily left unquoted.
		name := cmp.Or(item.Scalar(), strings.ToLower(item.Text))
		if known := "string number integer boolean object array null"; !among(known, name) {
			w.fail(item, fmt.Sprintf("%q is no type of JSON Schema", name),
				w.suggest(name, strings.Fields(known), "use one of "+known+"; Avro needs a schemaFormat"))
		}
		types = append(types, name)
	}
	if schema.Get("nullable").True() && !slices.Contains(types, "null") {
		types = append(types, "null")
	}
	if w.out = tree.AppendKey(w.out, "type"); len(types) == 1 {
		w.out = tree.AppendString(w.out, types[0])
		return
	}
	w.out = append(w.out, '[')
	for _, name := range types {
		w.out = tree.AppendString(tree.AppendComma(w.out), name)
	}
	w.out = append(w.out, ']')
}
