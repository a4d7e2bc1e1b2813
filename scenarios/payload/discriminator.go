package payload

import (
	"path"
	"slices"
)

// readDiscriminator reads AsyncAPI's form, a name, and OpenAPI's, an object.
func readDiscriminator(n *node, p place) {
	if n.discriminator, _ = p.value.(string); n.discriminator != "" {
		return
	}
	n.discriminator = p.text("propertyName")
	mapping, _ := p.child("mapping")
	entries, _ := mapping.value.(map[string]any)
	n.mapping = map[string]string{}
	for tag := range entries {
		n.mapping[tag] = path.Base(mapping.text(tag))
	}
}

// tagsOf lists the values of n's discriminator that stand for the schema called name.
func (n *node) tagsOf(name string) []any {
	var tags []any
	for _, tag := range sortedKeys(n.mapping) {
		if n.mapping[tag] == name {
			tags = append(tags, tag)
		}
	}
	if name != "" {
		tags = append(tags, name)
	}
	return tags
}

// untieInheritance handles what generators write for class hierarchies: a parent that is one of its
// children, each of which is all of the parent. Read to the letter, that never ends. The children
// get the parent without its choice.
func untieInheritance(parent *node) {
	var base *node
	branches := slices.Concat(parent.oneOf, parent.anyOf)
	for _, n := range shapeOf(branches...) {
		// A branch that is the parent itself is no child, and stays an error.
		isMereReference := slices.Contains(branches, n) && len(n.properties) == 0 && len(n.allOf) == 1
		if i := slices.Index(n.allOf, parent); i >= 0 && !isMereReference {
			if base == nil {
				withoutChoice := *parent
				withoutChoice.oneOf, withoutChoice.anyOf = nil, nil
				base = &withoutChoice
			}
			n.allOf[i] = base
		}
	}
}

// discriminate lets the discriminator choose the branch: sibling classes often accept each other's
// values, so that oneOf alone would refuse them all. A tag that names no branch may fit any.
func discriminate(n *node) {
	if n.discriminator == "" || n.oneOf == nil || n.anyOf != nil {
		return
	}
	for _, branch := range n.oneOf {
		tag := &node{at: branch.at, hints: n.tagsOf(branch.name)}
		// A branch that lists its own tags needs no help, and may well use another's name.
		if !slices.ContainsFunc(shapeOf(shapeOf(branch).property(n.discriminator)...), hasEnum) {
			var others []any
			for _, other := range n.oneOf {
				if other.name != branch.name {
					others = append(others, n.tagsOf(other.name)...)
				}
			}
			tag.not = &node{at: branch.at, enums: [][]any{others}}
		}
		n.anyOf = append(n.anyOf, &node{at: branch.at, allOf: []*node{branch}, properties: map[string]*node{n.discriminator: tag}})
	}
	n.oneOf = nil
}

func hasEnum(n *node) bool { return len(n.enums) > 0 }
