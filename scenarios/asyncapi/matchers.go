package asyncapi

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// specmaticType gives the JSON Schema of a type token, and a value to send for it, as JSON.
func specmaticType(name string) (schema, sample string, known bool) {
	formatted := func(format, sample string) (string, string, bool) {
		return `{"type":"string","format":"` + format + `"}`, `"` + sample + `"`, true
	}
	switch name {
	case "string":
		return `{"type":"string"}`, `"text"`, true
	case "number", "integer":
		// Specmatic takes any number for either.
		return `{"type":"number"}`, "1", true
	case "boolean":
		return `{"type":"boolean"}`, "true", true
	case "null":
		return `{"type":"null"}`, "null", true
	case "empty":
		return `{"const":""}`, `""`, true
	case "anything", "anyvalue":
		return "", `"text"`, true
	case "datetime":
		return formatted("date-time", "2026-01-01T00:00:00Z")
	case "date":
		return formatted("date", "2026-01-01")
	case "time":
		return formatted("time", "00:00:00Z")
	case "uuid":
		return formatted("uuid", "00000000-0000-4000-8000-000000000000")
	case "email":
		return formatted("email", "someone@example.com")
	case "url":
		return formatted("uri", "https://example.com/")
	case "url-http", "url-https":
		start := strings.TrimPrefix(name, "url-") + "://"
		return `{"type":"string","format":"uri","pattern":"^` + start + `"}`, `"` + start + `example.com/"`, true
	case "url-path":
		return formatted("uri-reference", "/path")
	}
	return "", "", false
}

var matcherSyntax = sync.OnceValue(func() (syntax struct{ any, call, moreArguments *regexp.Regexp }) {
	syntax.any = regexp.MustCompile(`(?s)^(\([\w:-]+[?*]*( (minLength|maxLength|regex|min|max) .*)?\)|\$\w*\(.*\))$`)
	syntax.call = regexp.MustCompile(`(?s)^\$match\(\s*(\w+)\s*:\s*(.*?)\s*\)$`)
	syntax.moreArguments = regexp.MustCompile(`,\s*(exact|dataType|pattern|contains|times|value|count|atLeast|atMost|length|minLength|maxLength)\s*:`)
	return syntax
})

// matcher is what a placeholder asks of a value.
type matcher struct {
	exact        *tree.Node
	fits, sample string
}

func isMatcher(node *tree.Node) bool {
	return node.Is(tree.String) && matcherSyntax().any.MatchString(node.Text)
}

func (r *exampleReader) parseMatcher(node *tree.Node) (parsed matcher, supported bool) {
	kind, argument := "dataType", strings.TrimSuffix(strings.TrimPrefix(node.Text, "("), ")")
	if call := matcherSyntax().call.FindStringSubmatch(node.Text); call != nil && !matcherSyntax().moreArguments.MatchString(call[2]) {
		kind, argument = call[1], call[2]
	} else if strings.HasPrefix(node.Text, "$(data.") {
		kind, argument = "exact", node.Text
	}
	switch kind {
	case "exact":
		parsed.exact = r.exactValue(argument)
		return parsed, parsed.exact != nil
	case "pattern":
		parsed.fits = `{"type":"string","pattern":` + string(tree.AppendString(nil, argument)) + "}"
		r.check(&contract.Schema{Format: contract.JSONSchema, Source: parsed.fits, Position: node.Position()}, nil)
		return parsed, true
	case "dataType":
		name, optional := strings.CutSuffix(strings.Trim(argument, "()"), "?")
		if parsed.fits, parsed.sample, supported = specmaticType(name); optional && parsed.fits != "" {
			parsed.fits = `{"anyOf":[` + parsed.fits + `,{"type":"null"}]}`
		}
	}
	return parsed, supported
}

// exactValue reads JSON, a bare word or $(data.NAME).
func (r *exampleReader) exactValue(text string) *tree.Node {
	if path, isData := strings.CutPrefix(text, "$(data."); isData {
		node := r.data
		for segment := range strings.SplitSeq(strings.TrimSuffix(path, ")"), ".") {
			node = node.Child(segment)
		}
		return node
	}
	if strings.HasPrefix(text, "$(") {
		return nil
	}
	if node, _ := tree.Parse("value.json", []byte(text)); node != nil {
		return node
	}
	return &tree.Node{Kind: tree.String, Text: text}
}

func (r *exampleReader) blockMatches(get func(key string) *tree.Node, template contract.Match) []contract.Match {
	var matches []contract.Match
	eachStatedValue(get, true, func(location contract.Location, value *tree.Node) {
		match := template
		match.Location = location
		if !isMatcher(value) {
			// Specmatic is not known to compare plain values, so suites that pass there may hold wrong ones.
			match.Equals, match.Advisory = value.JSON(), true
		} else if parsed, supported := r.parseMatcher(value); supported {
			match.Equals, match.Fits = parsed.exact.JSON(), parsed.fits
		} else {
			r.warn(value, fmt.Sprintf("the matcher %s is not supported, so this value is not checked", value.Text),
				"use a type such as (string), or $match with one of exact, dataType and pattern")
			return
		}
		matches = append(matches, match)
	})
	return matches
}

func (r *exampleReader) bodyMatches(body *tree.Node) []contract.Match {
	return r.blockMatches(func(key string) *tree.Node { return map[string]*tree.Node{"payload": body}[key] }, contract.Match{})
}

// concrete puts a value in the place of each placeholder of something that is to be sent.
func (r *exampleReader) concrete(node *tree.Node) *tree.Node {
	switch {
	case node.Is(tree.Map):
		return tree.Combine(node, node, func(_ string, _, value *tree.Node) *tree.Node { return r.concrete(value) })
	case node.Is(tree.List):
		list := &tree.Node{Kind: tree.List}
		for _, item := range node.Items {
			list.Items = append(list.Items, r.concrete(item))
		}
		return list
	case !isMatcher(node):
		return node
	}
	switch parsed, _ := r.parseMatcher(node); {
	case parsed.exact != nil:
		return parsed.exact
	case parsed.sample != "":
		return r.exactValue(parsed.sample)
	}
	r.warn(node, fmt.Sprintf("no value can be made for %s, so it is sent as text", node.Text), "write the value to send")
	return node
}
