// Package pattern matches and generates text for the regular expressions of JSON Schema.
package pattern

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// matchTimeout ends a match that backtracks without end.
const matchTimeout = time.Second

// Pattern is a compiled ECMA-262 regular expression. It is safe for concurrent use.
type Pattern struct {
	source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// compiled saves work on documents that repeat one pattern in every schema.
var compiled sync.Map

// Compile reads source with Go's linear-time engine if it can, and else with one that has lookaround.
func Compile(source string) (*Pattern, error) {
	if known, ok := compiled.Load(source); ok {
		return known.(*Pattern), nil
	}
	p, err := compile(source)
	if err == nil {
		compiled.Store(source, p)
	}
	return p, err
}

// IsValid says whether Compile reads source.
func IsValid(source string) bool {
	_, err := compile(source)
	return err == nil
}

func compile(source string) (*Pattern, error) {
	if linear, err := regexp.Compile(respell(source)); err == nil {
		return &Pattern{source: source, linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(fromJava(source), regexp2.ECMAScript|regexp2.Unicode)
	if err != nil { // outside Unicode mode, a needless escape such as \_ is allowed
		backtracking, err = regexp2.Compile(fromJava(source), regexp2.ECMAScript)
	}
	if err != nil {
		return nil, fmt.Errorf("not a regular expression: %w", err)
	}
	backtracking.MatchTimeout = matchTimeout
	return &Pattern{source: source, backtracking: backtracking}, nil
}

func (p *Pattern) String() string { return p.source }

// RE2 gives the pattern in Go's syntax, if that can say it.
func (p *Pattern) RE2() (string, bool) {
	if p.linear == nil {
		return "", false
	}
	return p.linear.String(), true
}

// Matches says whether the pattern is found in text. A match that times out is no match.
func (p *Pattern) Matches(text string) bool {
	matches, err := p.match(text)
	return matches && err == nil
}

func (p *Pattern) match(text string) (bool, error) {
	if p.linear != nil {
		return p.linear.MatchString(text), nil
	}
	return p.backtracking.MatchString(text)
}

// spaces is ECMA-262's \s, which is wider than Go's.
const spaces = `\s\v\p{Zs}\x{2028}\x{2029}\x{feff}`

// respell writes the escapes of ECMA-262 as Go spells them.
func respell(source string) string {
	return rewrite(fromJava(source), func(token, rest string, inClass bool) (string, string) {
		switch {
		case token == `\u` && strings.HasPrefix(rest, "{"):
			return `\x`, rest
		case token == `\u` && len(rest) >= 4:
			return `\x{` + rest[:4] + `}`, rest[4:]
		case token == `\s`:
			return class(spaces, inClass), rest
		case token == `\S` && !inClass:
			return "[^" + spaces + "]", rest
		}
		return token, rest
	})
}

// fromJava spells out Java's named classes, which generators copy from annotations into documents.
func fromJava(source string) string {
	return rewrite(source, func(token, rest string, inClass bool) (string, string) {
		if token != `\p` {
			return token, rest
		}
		name, after, _ := strings.Cut(rest, "}")
		members, known := map[string]string{
			"{Alpha": "a-zA-Z", "{Digit": "0-9", "{Alnum": "a-zA-Z0-9", "{XDigit": "0-9a-fA-F", "{Upper": "A-Z", "{Lower": "a-z",
			"{Punct": "!-/:-@\\[-`{-~", "{Graph": "!-~", "{Print": " -~", "{Blank": ` \t`, "{Space": ` \t-\r`, "{ASCII": `\x00-\x7f`,
		}[name]
		if !known {
			return token, rest
		}
		return class(members, inClass), after
	})
}

func class(members string, inClass bool) string {
	if inClass {
		return members
	}
	return "[" + members + "]"
}

// rewrite passes each token through change, which may also take from what follows it.
func rewrite(source string, change func(token, rest string, inClass bool) (string, string)) string {
	var out strings.Builder
	inClass := false
	for rest := source; rest != ""; {
		token := nextToken(rest)
		if token == "[" || token == "]" {
			inClass = token == "["
		}
		token, rest = change(token, rest[len(token):], inClass)
		out.WriteString(token)
	}
	return out.String()
}

// nextToken gives the first byte of source, or the first two if they are an escape.
func nextToken(source string) string {
	if source[0] == '\\' && len(source) > 1 {
		return source[:2]
	}
	return source[:1]
}
