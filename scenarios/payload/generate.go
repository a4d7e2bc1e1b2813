package payload

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"example.com/contract-test/scenarios/contract"
)

const (
	// mostSteps bounds the values tried for one payload, and optionalSteps those for one optional field.
	mostSteps     = 20_000
	optionalSteps = 400
	// richSteps and richDepth are where the generator stops adding what is not required.
	richSteps = 1_000
	richDepth = 6
	// triesPerValue is how often one value is tried when the schema leaves choices.
	triesPerValue = 24
	mostItems     = 5_000
	mostLength    = 100_000
)

var errTooMuchWork = errors.New("the schema asks for too large a value, or none was found in time")

// Generate gives a value that Validate accepts, or an error that names the obstacle.
func (s *JSONSchema) Generate(random *rand.Rand) (any, error) {
	return s.generate(generator{random: random})
}

// Invent is Generate without the schema's examples and defaults, which may be real data.
func (s *JSONSchema) Invent(random *rand.Rand) (any, error) {
	return s.generate(generator{random: random, noHints: true})
}

func (s *JSONSchema) generate(g generator) (any, error) {
	g.validator, g.limit, g.entered = s.validator(), mostSteps, map[*node]int{}
	value, err := g.value([]*node{s.root}, nil, nil, false)
	if err != nil {
		return nil, fmt.Errorf("cannot generate a valid value: %w", err)
	}
	return value, nil
}

// generator proposes values and lets the validator decide, so that it need not solve not or oneOf.
type generator struct {
	validator    *validator
	random       *rand.Rand
	steps, limit int
	characters   int
	onlyRequired bool
	noHints      bool
	// entered counts how often each schema is being generated further up.
	entered map[*node]int
}

// attempt is one try at one value.
type attempt struct {
	shape
	path []string
	// number counts from 0. Later attempts stray further from the plausible.
	number int
	// recursive is set inside a value of the same schema.
	recursive bool
}

func obstaclef(path []string, format string, args ...any) error {
	return fmt.Errorf("%s: %s", describePath(path), fmt.Sprintf(format, args...))
}

func describePath(path []string) string {
	if len(path) == 0 {
		return "the whole value"
	}
	return shorten(contract.Pointer(path))
}

// value gives one that all of nodes accept and that is not among taken.
func (g *generator) value(nodes []*node, path []string, taken []any, recursive bool) (any, error) {
	base := shapeOf(nodes...)
	for _, n := range base {
		if g.entered[n] > 2 {
			return nil, obstaclef(path, "requires itself without end")
		}
	}
	for _, n := range base {
		recursive = recursive || g.entered[n] > 0
		g.entered[n]++
		defer func() { g.entered[n]-- }()
	}
	fits := func(value any) bool {
		return !slices.ContainsFunc(taken, func(other any) bool { return Equal(value, other) }) && g.validator.accepts(value, nodes...)
	}
	var obstacle error
	firstBranch := g.random.IntN(1 << 16)
	for number := range triesPerValue {
		if g.steps++; g.steps > g.limit {
			return nil, errTooMuchWork
		}
		a := attempt{g.choose(base, number, firstBranch, recursive), path, number, recursive}
		if value, found := g.stated(a, fits); found {
			return value, nil
		}
		value, err := g.build(a)
		if err == nil && fits(value) {
			return value, nil
		}
		if err != nil && len(a.shape) == len(base) && len(a.types()) <= 1 && number > 0 {
			return nil, err // no choice here would change that
		}
		if obstacle == nil {
			if obstacle = err; err == nil {
				obstacle = g.whyNot(nodes, path, value)
			}
		}
	}
	return nil, obstacle
}

func (g *generator) whyNot(nodes []*node, path []string, value any) error {
	for _, n := range nodes {
		if violations := inOrder(g.validator.violations(n, value)); len(violations) > 0 {
			return obstaclef(slices.Concat(path, violations[0].Path), "found nothing that meets every rule; the first try lacked %s", violations[0].Expected)
		}
	}
	return obstaclef(path, "too few different values for uniqueItems")
}

// choose settles every oneOf, anyOf, if and dependency. The first choice goes through its branches
// in turn, so that none is missed. Null comes last, except to end a recursion.
func (g *generator) choose(s shape, number, firstBranch int, recursive bool) shape {
	turn := firstBranch + number
	for i := 0; i < len(s); i++ {
		n := s[i]
		for _, branches := range [][]*node{n.oneOf, n.anyOf} {
			if null := slices.IndexFunc(branches, isNull); null >= 0 && recursive && number == 0 {
				branches = branches[null : null+1]
			} else if number < triesPerValue/2 {
				branches = slices.DeleteFunc(slices.Clone(branches), isNull)
				if n.firstBranchIsUsual {
					branches = branches[:min(1, len(branches))]
				}
			}
			// Where a number or text will do, the text must be a number too, which its schema may not say.
			if numeric := slices.IndexFunc(branches, isNumeric); numeric >= 0 && number == 0 {
				branches = branches[numeric : numeric+1]
			}
			if len(branches) > 0 {
				s = s.with(branches[turn%len(branches)])
				turn = g.random.IntN(1 << 16)
			}
		}
		if n.when != nil && g.random.IntN(2) == 0 {
			s = s.with(n.when, n.then)
		} else if n.when != nil {
			s = s.with(n.otherwise)
		}
		for _, name := range sortedKeys(n.dependencies) {
			if number%2 == 0 || slices.Contains(s.required(), name) {
				s = s.with(n.dependencies[name])
			}
		}
	}
	return s
}

func isNumeric(n *node) bool {
	return slices.Equal(n.types, []string{"number"}) || slices.Equal(n.types, []string{"integer"})
}

func isNull(n *node) bool { return slices.Equal(n.types, []string{"null"}) }

// stated gives a value that the schema itself holds: an example, a default, or one of an enum.
func (g *generator) stated(a attempt, fits func(any) bool) (any, bool) {
	var candidates, listed []any
	for _, n := range a.shape {
		candidates = append(candidates, n.hints...)
		for _, values := range n.enums {
			if listed == nil || len(values) < len(listed) {
				listed = values
			}
		}
	}
	// An empty default says what happens without a value, not what a usual one is.
	candidates = slices.DeleteFunc(candidates, func(hint any) bool {
		return g.noHints || slices.Contains([]string{"null", `""`, "[]", "{}"}, excerpt(hint)) || (g.onlyRequired && len(a.path) == 0)
	})
	for _, i := range g.random.Perm(len(listed)) {
		if listed[i] != nil {
			candidates = append(candidates, listed[i])
		}
	}
	if slices.Contains(listed, nil) {
		candidates = append(candidates, nil)
	}
	for _, candidate := range candidates {
		if g.steps++; g.steps <= g.limit && fits(candidate) {
			return clone(candidate), true
		}
	}
	return nil, false
}

// types lists the types that a value may have, the most plausible first.
func (s shape) types() []string {
	var implied []string
	for _, n := range s {
		if name := n.impliedType(); name != "" {
			implied = append(implied, name)
		}
	}
	var types []string
	for _, name := range append(implied, "string", "number", "integer", "object", "array", "boolean", "null") {
		if s.allows(name) && !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

func (g *generator) build(a attempt) (any, error) {
	types := a.types()
	if len(types) == 0 {
		return nil, obstaclef(a.path, "the schema allows no type")
	}
	kind := types[0]
	if kind == "string" && len(types) < len(typeNames) && a.number == 0 && !slices.ContainsFunc(a.shape, hasPattern) && a.format() == "" {
		kind = types[max(0, slices.Index(types, "number"), slices.Index(types, "integer"))]
	}
	if len(a.path) == 0 && len(types) == len(typeNames) && kind == "string" && a.format() == "" && !slices.ContainsFunc(a.shape, hasPattern) {
		kind = "object" // a message that may be anything is most likely read as an object
	}
	if a.number >= triesPerValue/3 {
		kind = types[a.number%len(types)]
	}
	switch kind {
	case "object":
		return g.object(a)
	case "array":
		return g.array(a)
	case "string":
		return g.text(a)
	case "integer", "number":
		return g.number(a, kind == "integer"), nil
	case "boolean":
		return g.random.IntN(2) == 0, nil
	}
	return nil, nil
}
