package discover

import (
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

// below gives the mapping that keys lead to, and makes what is missing of the way.
func below(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		at := 0
		for at < len(node.Content) && node.Content[at].Value != key {
			at += 2
		}
		if at == len(node.Content) {
			add(node, key)
		}
		node = node.Content[at+1]
	}
	return node
}

// add gives the empty mapping of a key that is new.
func add(node *yaml.Node, key string) *yaml.Node {
	node.Content = append(node.Content, text(key), &yaml.Node{Kind: yaml.MappingNode})
	return node.Content[len(node.Content)-1]
}

// text is quoted wherever YAML would read something else.
func text(value string) *yaml.Node {
	node := &yaml.Node{}
	if node.SetString(value); value == "<<" || strings.Contains(value, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// set cannot fail: it is given only text, numbers and lists of them.
func set(node *yaml.Node, key string, value any) { _ = below(node, key).Encode(value) }

// Comment wraps paragraphs. It escapes all that could end the comment, or that YAML does not allow.
func Comment(paragraphs ...string) string {
	const width = 110
	var lines []string
	for _, paragraph := range paragraphs {
		line := "#"
		for word := range strings.FieldsSeq(paragraph) {
			if strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
				word = strconv.QuoteToASCII(word)
			}
			if len(line)+len(word) >= width && strings.TrimSpace(line) != "#" {
				lines, line = append(lines, line), "#  "
			}
			line += " " + word
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
