package reports

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Reproduce gives a shell command that runs one scenario again, or with no scenario the whole
// operation. It is empty for a run that had no command line.
func (r *Result) Reproduce(operation, scenario string) string {
	origin := r.origin(operation)
	if len(origin.Command) == 0 {
		return ""
	}
	words := slices.Clone(origin.Command)
	if operation != "" {
		words = append(words, "--operation", operation)
	}
	if scenario != "" {
		words = append(words, "--scenario", scenario)
	}
	words = append(words, "--seed", strconv.FormatUint(origin.Seed, 10))
	if len(origin.Service) > 0 {
		words = append(append(words, "--"), origin.Service...)
	}
	for i, word := range words {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

func (r *Result) origin(operation string) Origin {
	if origin, merged := r.Origins[operation]; merged {
		return origin
	}
	return Origin{Command: r.Command, Service: r.Service, Seed: r.Plan.Seed}
}

// quote writes a word that is not safe to print as $'...', where it needs only ASCII. The quote and
// the backslash are spelled in octal too, so a shell that lacks this form still sees one inert word.
func quote(word string) string {
	if oneLine(word) == word {
		return shellescape.Quote(word)
	}
	quoted := []byte("$'")
	for _, char := range []byte(word) {
		if char < ' ' || char > '~' || strings.IndexByte(`'\#:!`, char) >= 0 {
			quoted = fmt.Appendf(quoted, `\%03o`, char)
		} else {
			quoted = append(quoted, char)
		}
	}
	return string(quoted) + "'"
}
