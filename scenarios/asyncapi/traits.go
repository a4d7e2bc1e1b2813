package asyncapi

import "example.com/contract-test/scenarios/asyncapi/tree"

// traitReach is how deep references are followed to merge their targets: as far as one header's
// schema. Recursive schemas would otherwise be merged for ever.
const traitReach = 3

// withTraits merges an operation's or a message's traits in. In AsyncAPI 2 a trait overrides the
// object, and in AsyncAPI 3 the object overrides its traits.
func (l *loader) withTraits(node *tree.Node) *tree.Node {
	var merged *tree.Node
	if l.version2 {
		merged = node
	}
	for _, item := range l.list(node.Get("traits"), "traits") {
		if item.Is(tree.List) {
			// AsyncAPI's own schema allows a pair of a trait and its variables.
			item = item.Child("0")
		}
		if trait := l.object(item, "a trait"); trait != nil {
			merged = l.mergeTrait(merged, trait, 0)
		}
	}
	if l.version2 {
		return merged
	}
	return l.mergeTrait(merged, node, 0)
}

func (l *loader) mergeTrait(base, over *tree.Node, depth int) *tree.Node {
	if base == nil {
		return over
	}
	under, top := base, over
	if depth <= traitReach {
		under, top = l.resolve(base), l.resolve(over)
	}
	if under == top || !under.Is(tree.Map) || !top.Is(tree.Map) || under.Reference() != nil || top.Reference() != nil {
		return over
	}
	return tree.Combine(under, top, func(key string, base, over *tree.Node) *tree.Node {
		// Half of one channel or strategy and half of another is neither.
		if depth <= 1 && among("channel strategy", key) {
			return over
		}
		return l.mergeTrait(base, over, depth+1)
	})
}
