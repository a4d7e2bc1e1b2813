package payload

import (
	"slices"
	"strconv"
)

// wantsOptional says whether to add something that the schema does not require.
func (g *generator) wantsOptional(a attempt) bool {
	if a.recursive || g.steps > richSteps || len(a.path) > richDepth || (g.onlyRequired && len(a.path) == 0) {
		return false
	}
	return a.number == 0 || (a.number > 1 && g.random.IntN(2) == 0)
}

func (g *generator) optional(a attempt, nodes []*node, path []string, taken []any) (any, bool) {
	limit := g.limit
	g.limit = min(limit, g.steps+optionalSteps)
	defer func() { g.limit = limit }()
	value, err := g.value(nodes, path, taken, a.recursive)
	return value, err == nil
}

func (g *generator) object(a attempt) (any, error) {
	least, most := a.span("Properties")
	if least > mostItems {
		return nil, obstaclef(a.path, "minProperties is above the generator's limit of %d", mostItems)
	}
	object := map[string]any{}
	for _, name := range a.required() {
		value, err := g.value(a.property(name), below(a.path, name), nil, a.recursive)
		if err != nil {
			return nil, err
		}
		object[name] = value
	}
	add := func(name string) {
		if _, present := object[name]; !present {
			if value, ok := g.optional(a, a.property(name), below(a.path, name), nil); ok {
				object[name] = value
			}
		}
	}
	declared := a.declared()
	for _, name := range declared {
		isFilled := slices.ContainsFunc(a.shape, func(n *node) bool { return slices.Contains(n.filled, name) })
		if isFilled || len(object) < least || (len(object) < most && g.wantsOptional(a)) {
			add(name)
		}
	}
	isMap := len(declared) == 0 && slices.ContainsFunc(a.shape, func(n *node) bool {
		return n.additionalProperties != nil || n.patternProperties != nil
	})
	if isMap && most > 0 && g.wantsOptional(a) {
		least = max(least, 1)
	}
	for tries := 2*least + 2; len(object) < least && tries > 0; tries-- {
		add(g.propertyName(a, anys(sortedKeys(object))))
	}
	g.tagWithOwnName(a, object)
	if a.number >= triesPerValue/2 {
		g.ruleOutRivals(a, object)
	}
	return object, nil
}

// ruleOutRivals is the last resort for a oneOf whose branches require nothing: only a field that
// another branch declares, with a value that it refuses, keeps the object from fitting both.
func (g *generator) ruleOutRivals(a attempt, object map[string]any) {
	for _, n := range a.shape {
		for _, rival := range n.oneOf {
			if slices.Contains(a.shape, rival) || !g.validator.accepts(object, rival) {
				continue
			}
			for _, name := range shapeOf(rival).declared() {
				_, present := object[name]
				if g.steps++; !present && g.validator.accepts(nil, a.property(name)...) && !g.validator.accepts(nil, shapeOf(rival).property(name)...) {
					object[name] = nil
					break
				}
			}
		}
	}
}

func (g *generator) propertyName(a attempt, taken []any) string {
	for _, n := range a.shape {
		if n.propertyNames != nil {
			if name, ok := g.optional(a, []*node{n.propertyNames}, below(a.path, ""), taken); ok && typeOf(name) == "string" {
				return name.(string)
			}
		}
		if len(n.patternProperties) > 0 {
			names := &node{types: []string{"string"}, pattern: n.patternProperties[g.random.IntN(len(n.patternProperties))].pattern}
			if name, err := g.text(attempt{shape: shape{names}, number: len(taken)}); err == nil {
				return name.(string)
			}
		}
	}
	return word(g.random, 6)
}

// tagWithOwnName fills the discriminator that a schema inherits with that schema's name, unless
// the property says itself what it holds.
func (g *generator) tagWithOwnName(a attempt, object map[string]any) {
	named := slices.IndexFunc(a.shape, func(n *node) bool { return n.name != "" })
	for _, n := range a.shape {
		if n.discriminator == "" || named < 0 {
			continue
		}
		property := a.property(n.discriminator)
		isStated := slices.ContainsFunc(shapeOf(property...), func(n *node) bool { return hasEnum(n) || len(n.hints) > 0 })
		if tag := n.tagsOf(a.shape[named].name)[0]; !isStated && g.validator.accepts(tag, property...) {
			object[n.discriminator] = tag
		}
	}
}

func (g *generator) array(a attempt) (any, error) {
	least, most := a.span("Items")
	if least > mostItems {
		return nil, obstaclef(a.path, "minItems is above the generator's limit of %d", mostItems)
	}
	var contained []*node
	unique, wanted := false, 1
	for _, n := range a.shape {
		if n.contains != nil {
			contained = append(contained, n.contains)
		}
		unique, wanted = unique || n.uniqueItems, max(wanted, len(n.prefixItems))
	}
	// What must be contained comes first, or at later attempts after the tuple.
	first := 0
	if len(contained) > 0 {
		first = a.number % 2 * wanted
		least = max(least, first+len(contained))
	}
	items := []any{}
	for i := 0; i < least || (i < min(wanted, most) && g.wantsOptional(a)); i++ {
		nodes, path := a.item(i), below(a.path, strconv.Itoa(i))
		if i >= first && i < first+len(contained) {
			nodes = append(nodes, contained[i-first])
		}
		var taken []any
		if unique {
			taken = items
		}
		if i >= least {
			item, ok := g.optional(a, nodes, path, taken)
			if !ok {
				break
			}
			items = append(items, item)
			continue
		}
		item, err := g.value(nodes, path, taken, a.recursive)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
