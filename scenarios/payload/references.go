package payload

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/xeipuuv/gojsonschema"

	"example.com/contract-test/scenarios/contract"
)

// place is a spot in a schema's source.
type place struct {
	value any
	// at is a URI with a JSON Pointer that no other place has.
	at string
	// base is what references here are relative to, before the value's own $id.
	base *url.URL
	// modern is set under a $schema of 2019 or later, where keywords beside $ref count.
	modern bool
}

func (p place) child(segment string) (place, bool) {
	value, found := At(p.value, []string{segment})
	return place{value, p.at + contract.Pointer([]string{segment}), p.scope(), p.isModern()}, found
}

func (p place) text(keyword string) string {
	object, _ := p.value.(map[string]any)
	text, _ := object[keyword].(string)
	return text
}

func (p place) isModern() bool {
	if dialect := p.text("$schema"); dialect != "" {
		return strings.Contains(dialect, "/draft/20")
	}
	return p.modern
}

// id gives the absolute $id, if there is one that counts.
func (p place) id() *url.URL {
	if p.text("$id") == "" || (p.text("$ref") != "" && !p.isModern()) {
		return nil
	}
	return resolveURI(p.base, p.text("$id"))
}

func (p place) scope() *url.URL {
	if id := p.id(); id != nil {
		return withFragment(id, "")
	}
	return p.base
}

func withFragment(uri *url.URL, fragment string) *url.URL {
	changed := *uri
	changed.Fragment, changed.RawFragment = fragment, ""
	return &changed
}

func resolveURI(base *url.URL, reference string) *url.URL {
	document, fragment, _ := strings.Cut(reference, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	if parsed, err := url.Parse(document); err != nil {
		base = &url.URL{Opaque: document}
	} else if document != "" {
		base = base.ResolveReference(parsed)
	}
	return withFragment(base, fragment)
}

// references finds what a $ref points to, with no file and no network.
type references struct {
	root place
	byID map[string]place
}

func newReferences(document any) *references {
	root := place{value: document, at: "#", base: &url.URL{Scheme: "schema", Path: "/"}}
	r := &references{root, map[string]place{root.base.String(): root}}
	r.index(root, true)
	return r
}

// index notes every $id and $anchor. In a map of names, as opposed to a schema, "enum" is only a name.
func (r *references) index(p place, isSchema bool) {
	note := func(uri *url.URL) {
		if _, taken := r.byID[uri.String()]; !taken {
			r.byID[uri.String()] = p
		}
	}
	if id := p.id(); id != nil {
		note(id)
	}
	if anchor := p.text("$anchor"); anchor != "" {
		note(withFragment(p.scope(), anchor))
	}
	descend := func(segment string, value any, isSchema bool) {
		if kind := typeOf(value); kind == "object" || kind == "array" {
			child, _ := p.child(segment)
			r.index(child, isSchema)
		}
	}
	switch value := p.value.(type) {
	case []any:
		for i, item := range value {
			descend(strconv.Itoa(i), item, true)
		}
	case map[string]any:
		for _, key := range sortedKeys(value) {
			switch key {
			case "enum", "const", "default", "examples", "example":
				if !isSchema {
					descend(key, value[key], true)
				}
			case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
				descend(key, value[key], !isSchema)
			default:
				descend(key, value[key], true)
			}
		}
	}
}

// metaschema is built into gojsonschema, which gives it without a request.
const metaschema = "http://json-schema.org/draft-07/schema"

func (r *references) resolve(from place, reference string) (place, error) {
	uri := resolveURI(from.scope(), reference)
	document := withFragment(uri, "")
	if _, known := r.byID[metaschema]; !known && document.String() == metaschema {
		value, err := gojsonschema.NewReferenceLoader(metaschema).LoadJSON()
		if err != nil {
			return place{}, err
		}
		r.byID[metaschema] = place{value: value, at: metaschema + "#", base: document}
	}
	if target, found := r.byID[uri.String()]; found {
		return target, nil
	}
	if start, found := r.byID[document.String()]; found {
		if target, found := follow(start, uri.Fragment); found {
			return target, nil
		}
	}
	// A bundle's pointers start at its root even where a bundled file has kept its $id.
	if target, found := follow(r.root, uri.Fragment); found && strings.HasPrefix(reference, "#") {
		return target, nil
	}
	return place{}, fmt.Errorf("%q points to nothing in the schema", reference)
}

func follow(p place, pointer string) (place, bool) {
	location, err := contract.ParseLocation("$message.payload#" + pointer)
	found := err == nil
	for i := 0; found && i < len(location.Path); i++ {
		p, found = p.child(location.Path[i])
	}
	return p, found
}
