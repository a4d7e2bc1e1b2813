package asyncapi

import (
	"fmt"
	"regexp"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
)

// overlay is a merge patch, and its patches for all receive operations whose names fit a pattern.
type overlay struct {
	patch     *tree.Node
	wildcards []*wildcard
}

type wildcard struct {
	tree.Field
	pattern *regexp.Regexp
	used    bool
}

// splitWildcards takes them out of a patch. A key that the document itself has is a name, whatever it holds.
func (l *loader) splitWildcards(patch *tree.Node) (o overlay) {
	operations := patch.Get("operations")
	if !operations.Is(tree.Map) {
		return overlay{patch: patch}
	}
	named := tree.Combine(operations, operations, func(key string, value, _ *tree.Node) *tree.Node {
		if !strings.Contains(key, "*") || l.root.Get("operations").Get(key) != nil {
			return value
		}
		if !value.Is(tree.Map) || value.Reference() != nil {
			l.fail(operations.Field(key).Key, "a wildcard takes the keys to change in each operation", "indent them below it; to leave operations out, pass --operation")
			return nil
		}
		pattern := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(key), `\*`, ".*") + "$")
		o.wildcards = append(o.wildcards, &wildcard{Field: operations.Field(key), pattern: pattern})
		return nil
	})
	o.patch = tree.Combine(patch, patch, func(key string, value, _ *tree.Node) *tree.Node {
		switch {
		case key != "operations":
			return value
		case len(named.Fields) == 0:
			return nil
		}
		return named
	})
	return o
}

// withWildcards patches a receive operation. What the same or a later overlay says of it by name is put back on top.
func (l *loader) withWildcards(operation *tree.Node, name string, pointer ...string) *tree.Node {
	patched := false
	for _, o := range l.overlays {
		for _, w := range o.wildcards {
			if w.pattern.MatchString(name) {
				operation, w.used, patched = tree.Patch(operation, w.Value), true, true
			}
		}
		own := o.patch
		for _, key := range pointer {
			own = own.Get(key)
		}
		if patched && own.Is(tree.Map) {
			operation = l.object(tree.Patch(operation, own), "an operation")
		}
	}
	return operation
}

func (l *loader) warnOfUnusedWildcards() {
	for _, o := range l.overlays {
		for _, w := range o.wildcards {
			if !w.used {
				l.warn(w.Key, fmt.Sprintf("%q fits no receive operation", w.Key.Text), "correct it; upper and lower case differ")
			}
		}
	}
}
