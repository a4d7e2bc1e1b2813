package payload

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
)

const (
	mostBroken = 8
	// mostSites bounds the places in a value at which a defect is tried.
	mostSites = 200
)

// site is a place in a valid value, with every schema that may apply there.
type site struct {
	shape
	path  []string
	value any
}

// Break gives variants of valid that Validate refuses, each wrong in one place, the most telling first.
func (s *JSONSchema) Break(valid any) []Broken {
	return s.breakWhere(valid, func(any) bool { return true })
}

// breakWhere gives only the variants that are usable.
func (s *JSONSchema) breakWhere(valid any, usable func(any) bool) []Broken {
	sites := sitesIn(s.root, valid)
	var broken []Broken
	// try adds the first of the values that breaks the schema when put at the site.
	try := func(at site, path []string, values ...any) {
		for _, value := range values {
			variant, _ := With(valid, at.path, value)
			if !usable(variant) {
				continue
			}
			if violations := s.Validate(variant); len(violations) > 0 {
				broken = append(broken, Broken{variant, path, describeDefect(path, variant, violations)})
				return
			}
		}
	}
	for _, at := range sites {
		object, _ := at.value.(map[string]any)
		for _, name := range at.required() {
			if _, present := object[name]; present && len(broken) < 3 {
				rest := maps.Clone(object)
				delete(rest, name)
				try(at, below(at.path, name), rest)
			}
		}
	}
	for i, most := 1, len(broken)+2; i < len(sites) && len(broken) < most; i++ {
		try(sites[i], sites[i].path, ofOtherTypes(sites[i].value)...)
	}
	for _, at := range sites {
		if len(broken) < mostBroken-1 {
			try(at, at.path, at.pastLimits()...)
		}
		if object, ok := at.value.(map[string]any); ok && len(broken) < mostBroken-1 && at.property(strayField) != nil {
			extended, _ := With(object, []string{strayField}, true)
			try(at, below(at.path, strayField), extended)
		}
	}
	try(sites[0], nil, ofOtherTypes(valid)...)
	return broken
}

const strayField = "unexpectedField"

// sitesIn goes breadth first: a defect near the root is the likeliest to be noticed.
func sitesIn(root *node, value any) []site {
	sites := []site{{shapeOf(root).withBranches(), nil, value}}
	for i := 0; i < len(sites); i++ {
		parent := sites[i]
		add := func(segment string, nodes []*node, value any) {
			if len(nodes) > 0 && len(sites) < mostSites {
				sites = append(sites, site{shapeOf(nodes...).withBranches(), below(parent.path, segment), value})
			}
		}
		switch value := parent.value.(type) {
		case map[string]any:
			for _, name := range sortedKeys(value) {
				add(name, parent.property(name), value[name])
			}
		case []any:
			if len(value) > 0 {
				add("0", parent.item(0), value[0])
			}
		}
	}
	return sites
}

// ofOtherTypes starts with what lenient parsers cannot coerce: they read 1 as "1", but no object as a string.
func ofOtherTypes(value any) []any {
	others := []any{"wrong type", map[string]any{"wrong": "type"}, []any{"wrong type"}, json.Number("0.5"), true, nil}
	return slices.DeleteFunc(others, func(other any) bool { return typeOf(other) == typeOf(value) })
}

// pastLimits proposes values of the right type that may break another rule.
func (at site) pastLimits() []any {
	var values []any
	switch value := at.value.(type) {
	case string:
		least, most := at.span("Length")
		if slices.ContainsFunc(at.shape, func(n *node) bool { return hasEnum(n) || n.pattern != nil || n.format != "" }) {
			values = append(values, "not valid!", "")
		}
		if most < mostLength {
			values = append(values, strings.Repeat("x", most+1))
		}
		if least > 0 {
			values = append(values, "")
		}
	case json.Number:
		for _, n := range at.shape {
			for _, keyword := range sortedKeys(n.limits) {
				past := ratOf(n.limits[keyword])
				switch keyword {
				case "minimum":
					past.Sub(past, big.NewRat(1, 1))
				case "maximum":
					past.Add(past, big.NewRat(1, 1))
				case "multipleOf":
					past.Quo(past, big.NewRat(2, 1)).Add(past, ratOf(value))
				}
				values = append(values, numberOf(past))
			}
			if hasEnum(n) {
				values = append(values, integer(-987654321))
			}
		}
	case bool:
		values = append(values, !value)
	case []any:
		values = append(values, []any{})
		if _, most := at.span("Items"); len(value) > 0 && most < mostItems {
			values = append(values, slices.Repeat(value[:1], most+1))
		}
		if len(value) > 0 {
			values = append(values, append(slices.Clone(value), value[0]))
		}
	}
	return values
}

func describeDefect(path []string, variant any, violations []Violation) string {
	value, present := At(variant, path)
	subject := describePath(path)
	if len(path) > 0 {
		subject = "field " + subject
	}
	if !present {
		return "required " + subject + " is missing"
	}
	for _, violation := range violations {
		switch {
		case !slices.Equal(violation.Path, path):
		case violation.Expected == nothingHere:
			return subject + " is not allowed"
		default:
			return fmt.Sprintf("%s is %s, not %s", subject, excerpt(value), violation.Expected)
		}
	}
	return subject + " is " + excerpt(value) + ", which the schema does not allow"
}
