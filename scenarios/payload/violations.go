package payload

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/xeipuuv/gojsonschema"
)

func (v *validator) accepts(value any, nodes ...*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return len(v.violations(n, value)) > 0 })
}

func (v *validator) violations(n *node, value any) []Violation {
	failures, err := v.run(n, value)
	if err != nil {
		return []Violation{{Expected: "a schema that can be applied", Observed: err.Error()}}
	}
	var violations []Violation
	for _, failure := range failures {
		// No name holds the separator, which is not UTF-8. The first two segments are the root and n's key.
		const separator = "\xff"
		path := strings.Split(failure.Context().String(separator), separator)[2:]
		culprit, _ := At(value, path)
		for _, violation := range v.explain(failure, culprit) {
			violation.Path = slices.Concat(path, violation.Path)
			violations = append(violations, violation)
		}
	}
	return violations
}

func (v *validator) explain(failure gojsonschema.ResultError, value any) []Violation {
	details := failure.Details()
	expect := func(format, detail string) []Violation {
		limit := details[detail]
		if number, ok := limit.(*big.Float); ok {
			if limit = number.Text('f', -1); len(fmt.Sprint(limit)) > 24 {
				limit = number.Text('g', 17)
			}
		}
		return expecting(fmt.Sprintf(format, limit))(value)
	}
	switch failure.Type() {
	case "number_all_of", "condition_then", "condition_else":
		return nil // each comes with the errors that caused it
	case "const":
		number, _ := strconv.Atoi(fmt.Sprint(details["allowed"]))
		return v.explainers[max(number, -number)-1](value)
	case "required":
		return []Violation{missing([]string{fmt.Sprint(details["property"])})}
	case "invalid_type":
		return expecting(describeTypes(strings.Split(strings.Trim(fmt.Sprint(details["expected"]), "[]"), ",")))(value)
	case "number_gte":
		return expect("at least %v", "min")
	case "number_gt":
		return expect("more than %v", "min")
	case "number_lte":
		return expect("at most %v", "max")
	case "number_lt":
		return expect("less than %v", "max")
	case "multiple_of":
		return expect("a multiple of %v", "multiple")
	case "string_gte":
		return expect("a length of at least %v", "min")
	case "string_lte":
		return expect("a length of at most %v", "max")
	case "array_min_items":
		return expect("%v or more items", "min")
	case "array_max_items":
		return expect("%v or fewer items", "max")
	case "array_min_properties":
		return expect("%v or more fields", "min")
	case "array_max_properties":
		return expect("%v or fewer fields", "max")
	}
	return expecting(failure.Description())(value)
}

const nothingHere = "no such field"

func missing(path []string) Violation {
	return Violation{Path: path, Missing: true, Expected: "a value", Observed: "nothing"}
}

func expecting(phrase string) explainer {
	return func(value any) []Violation { return []Violation{{Expected: phrase, Observed: excerpt(value)}} }
}

func describeTypes(names []string) string {
	phrases := make([]string, len(names))
	for i, name := range names {
		switch name {
		case "null":
			phrases[i] = name
		case "object", "array", "integer":
			phrases[i] = "an " + name
		default:
			phrases[i] = "a " + name
		}
	}
	return strings.Join(phrases, " or ")
}

func describeEnum(values []any) string {
	if len(values) == 1 {
		return excerpt(values[0])
	}
	return "one of " + excerpt(values)
}

// explainDuplicates looks again, since gojsonschema takes neighbours above 2^53 for the same number.
func explainDuplicates(value any) []Violation {
	items, _ := value.([]any)
	seen := map[string]bool{}
	for i, item := range items {
		text, _ := marshalJSON(mapLeaves(item, func(leaf any) any {
			if number, ok := leaf.(json.Number); ok {
				return parseDecimal(number).number()
			}
			return leaf
		}))
		if seen[string(text)] {
			return []Violation{{Path: []string{strconv.Itoa(i)}, Expected: "an item unlike those before it", Observed: excerpt(item)}}
		}
		seen[string(text)] = true
	}
	return nil
}

func (v *validator) explainNames(names *node) explainer {
	return func(value any) []Violation {
		var violations []Violation
		object, _ := value.(map[string]any)
		for name := range object {
			for _, violation := range v.violations(names, name) {
				violation.Path, violation.Expected = []string{name}, "as the field's name, "+violation.Expected
				violations = append(violations, violation)
			}
		}
		return violations
	}
}

// explainChoice gives the violations of the branch that value was most likely meant to fit.
func (v *validator) explainChoice(branches []*node) explainer {
	return func(value any) []Violation {
		var closest []Violation
		var leastDistance, fitting int
		var alternatives []string
		for _, branch := range v.likelyBranches(branches, value) {
			violations := inOrder(v.violations(branch, value))
			if len(violations) == 0 {
				fitting++
				continue
			}
			distance := len(violations) - 2*declaredIn(branch, value)
			if len(violations[0].Path) == 0 {
				distance += 1 << 20
			}
			if closest == nil || distance < leastDistance {
				closest, leastDistance, alternatives = violations, distance, nil
			}
			if len(violations) == 1 && len(closest) == 1 && slices.Equal(violations[0].Path, closest[0].Path) &&
				!slices.Contains(alternatives, violations[0].Expected) {
				alternatives = append(alternatives, violations[0].Expected)
			}
		}
		switch {
		case fitting == 1:
			return nil
		case fitting > 1:
			return []Violation{{Expected: "a value that fits exactly one schema of oneOf", Observed: fmt.Sprintf("%s, which fits %d", excerpt(value), fitting)}}
		case len(alternatives) > 1:
			closest[0].Expected = strings.Join(alternatives[:min(len(alternatives), 5)], " or ")
		}
		return closest
	}
}

// likelyBranches gives those with the fewest tags that value contradicts.
func (v *validator) likelyBranches(branches []*node, value any) []*node {
	byWrongTags := map[int][]*node{}
	fewest := mostCount
	for _, branch := range branches {
		wrong := 0
		for name, tag := range tagsIn(branch) {
			if member, found := At(value, []string{name}); found && typeOf(value) == "object" && !v.accepts(member, tag) {
				wrong++
			}
		}
		// A branch of another type is further off than one with a wrong tag.
		if s, kind := shapeOf(branch), typeOf(value); kind == "object" && !s.allows(kind) {
			wrong = mostCount
		}
		byWrongTags[wrong] = append(byWrongTags[wrong], branch)
		fewest = min(fewest, wrong)
	}
	return byWrongTags[fewest]
}

func declaredIn(branch *node, value any) int {
	object, _ := value.(map[string]any)
	return len(slices.DeleteFunc(shapeOf(branch).declared(), func(name string) bool {
		_, present := object[name]
		return !present
	}))
}
