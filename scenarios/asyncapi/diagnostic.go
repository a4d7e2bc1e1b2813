package asyncapi

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// Severity says whether a document can still be used.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is one problem of a document, an overlay or an example file.
type Diagnostic struct {
	Severity Severity          `json:"severity"`
	Message  string            `json:"message"`
	Remedy   string            `json:"remedy,omitempty"`
	Position contract.Position `json:"position"`
}

// Diagnostics are in the order of file, line and column.
type Diagnostics []Diagnostic

// HasErrors reports whether any diagnostic is an Error.
func (d Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(d, func(diagnostic Diagnostic) bool { return diagnostic.Severity == Error })
}

// Render prints each diagnostic with its source line and remedy.
func (d Diagnostics) Render(w io.Writer) {
	for _, diagnostic := range d {
		at := diagnostic.Position
		fmt.Fprintf(w, "%s: %s: %s\n", printable(at.String()), diagnostic.Severity, printable(diagnostic.Message))
		// Of a line that was cut short before the column, the start would only mislead.
		if source := []rune(at.Source); len(source) > 0 && at.Column >= 1 && at.Column <= len(source)+1 {
			number := strconv.Itoa(at.Line)
			indent := len([]rune(printable(string(source[:at.Column-1]))))
			fmt.Fprintf(w, "  %s | %s\n  %*s | %*s^\n", number, printable(at.Source), len(number), "", indent, "")
		}
		if diagnostic.Remedy != "" {
			fmt.Fprintf(w, "  remedy: %s\n", printable(diagnostic.Remedy))
		}
	}
}

// printable keeps a document's text from steering the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, character := range text {
		switch {
		case character == '\t':
			out.WriteByte(' ')
		case unicode.IsPrint(character):
			out.WriteRune(character)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return out.String()
}

// maxDiagnostics of each severity keeps a document with a fault on every line from filling the memory.
const maxDiagnostics = 1000

// reporter collects diagnostics. A shared part that is at fault is reported once.
type reporter struct {
	diagnostics Diagnostics
	seen        map[Diagnostic]bool
	told        map[Severity]int
	// errors counts repeats too, so that a reader can tell whether its own part was at fault.
	errors      int
	muted       bool
	suggestions int
}

func (r *reporter) report(severity Severity, at contract.Position, message, remedy string) {
	if r.muted {
		return
	}
	if severity == Error {
		r.errors++
	}
	diagnostic := Diagnostic{severity, tree.Redact(message), tree.Redact(remedy), at}
	if !r.seen[diagnostic] && r.told[severity] < maxDiagnostics {
		r.told[severity]++
		r.seen[diagnostic] = true
		r.diagnostics = append(r.diagnostics, diagnostic)
	}
}

func (r *reporter) fail(at *tree.Node, message, remedy string) {
	r.report(Error, at.Position(), message, remedy)
}

func (r *reporter) warn(at *tree.Node, message, remedy string) {
	r.report(Warning, at.Position(), message, remedy)
}

// quietly reads a part that no test relies on.
func (r *reporter) quietly(read func()) {
	defer func(muted bool) { r.muted = muted }(r.muted)
	r.muted = true
	read()
}

func (r *reporter) sorted() Diagnostics {
	slices.SortStableFunc(r.diagnostics, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), a.Position.Line-b.Position.Line, a.Position.Column-b.Position.Column)
	})
	return r.diagnostics
}

// DiagnosticsOf gives the problems of a file as errors.
func DiagnosticsOf(problems []tree.Problem) (diagnostics Diagnostics) {
	for _, problem := range problems {
		diagnostics = append(diagnostics, Diagnostic{Severity: Error, Message: problem.Message, Remedy: problem.Remedy, Position: problem.Position})
	}
	return diagnostics
}
