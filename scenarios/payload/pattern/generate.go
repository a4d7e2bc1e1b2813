package pattern

import (
	"fmt"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	tries = 200
	// mostSteps bounds one try: repeats multiply when they nest.
	mostSteps = 1 << 18
	// mostRepeats is the largest count that Go's parser reads.
	mostRepeats = 1000

	plainLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	mixedLetters = plainLetters + "0123456789!#$%&*+-.:=?@^_/ "
)

// Generate gives text that matches and has from shortest to longest characters.
func (p *Pattern) Generate(random *rand.Rand, shortest, longest int) (string, bool) {
	tree, err := syntax.Parse(approximate(respell(p.source)), syntax.Perl)
	if err != nil {
		return "", false
	}
	for try := range tries {
		w := writer{random: random, letters: plainLetters, usual: 8 >> (try % 5)}
		if try >= tries/4 {
			w.letters = mixedLetters // a lookahead may ask for punctuation
			w.usual *= 2
		}
		if try%2 == 1 {
			w.reach = shortest
		}
		w.write(tree)
		if w.steps > mostSteps {
			break
		}
		text := string(w.text)
		if try%4 >= 2 { // a pattern without $ may be followed by anything
			text += strings.Repeat("x", max(0, shortest-len(w.text)))
		}
		if length := utf8.RuneCountInString(text); length >= shortest && length <= longest {
			if matches, timeout := p.match(text); matches || timeout != nil {
				return text, timeout == nil
			}
		}
	}
	return "", false
}

// approximate drops lookaround and lowers large counts, so that Go's parser reads the rest.
// What is generated from it is then tried against the real pattern.
func approximate(source string) string {
	skipping := 0
	return rewrite(source, func(token, rest string, inClass bool) (string, string) {
		opensLookaround := slices.ContainsFunc([]string{"?=", "?!", "?<=", "?<!"}, func(start string) bool {
			return strings.HasPrefix(rest, start)
		})
		switch {
		case inClass:
		case token == "(" && (opensLookaround || skipping > 0):
			skipping++
		case token == ")" && skipping > 0:
			skipping--
			return "", rest
		case token == "{":
			var least, most int
			if n, _ := fmt.Sscanf(rest, "%d,%d}", &least, &most); n == 2 && most > mostRepeats {
				token = fmt.Sprintf("{%d,}", least)
				_, rest, _ = strings.Cut(rest, "}")
			}
		}
		if skipping > 0 {
			return "", rest
		}
		return token, rest
	})
}

type writer struct {
	random  *rand.Rand
	letters string
	// usual is the most that a repeat adds to its minimum, unless it is to reach a length.
	usual, reach int
	steps        int
	text         []rune
}

func (w *writer) write(tree *syntax.Regexp) {
	if w.steps++; w.steps > mostSteps {
		return
	}
	switch tree.Op {
	case syntax.OpLiteral:
		w.text = append(w.text, tree.Rune...)
	case syntax.OpCharClass:
		w.writeOneOf(tree.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		w.writeOneOf([]rune{' ', '~'})
	case syntax.OpAlternate:
		w.write(tree.Sub[w.random.IntN(len(tree.Sub))])
	case syntax.OpStar:
		w.repeat(tree.Sub[0], 0, -1)
	case syntax.OpPlus:
		w.repeat(tree.Sub[0], 1, -1)
	case syntax.OpQuest:
		if w.random.IntN(2) == 0 {
			w.write(tree.Sub[0])
		}
	case syntax.OpRepeat:
		w.repeat(tree.Sub[0], tree.Min, tree.Max)
	default:
		for _, part := range tree.Sub {
			w.write(part)
		}
	}
}

func (w *writer) repeat(tree *syntax.Regexp, least, most int) {
	count := least + w.usual/2 + w.random.IntN(w.usual-w.usual/2+1)
	for i := 0; i != most && (i < count || len(w.text) < w.reach) && w.steps <= mostSteps; i++ {
		w.write(tree)
	}
}

// writeOneOf takes the pairs of first and last character that make a class.
func (w *writer) writeOneOf(ranges []rune) {
	var readable []rune
	for _, letter := range w.letters {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= letter && letter <= ranges[i+1] {
				readable = append(readable, letter)
			}
		}
	}
	if len(readable) == 0 {
		readable = ranges
	}
	if len(readable) > 0 {
		w.text = append(w.text, readable[w.random.IntN(len(readable))])
	}
}
