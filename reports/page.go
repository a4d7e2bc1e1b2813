package reports

import (
	"strings"

	"example.com/contract-test/runner/verdict"
)

// Style is how the console looks.
type Style struct {
	Color bool
	// Verbose adds the timelines of passes, and collapses nothing.
	Verbose bool
}

const pageWidth = 100

// ink is an ANSI graphic rendition.
type ink string

const (
	plain  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "31"
	green  ink = "32"
	yellow ink = "33"
	cyan   ink = "36"
)

// span is text that is already safe, in one ink.
type span struct {
	ink  ink
	text string
}

func (i ink) of(text string) span { return span{i, oneLine(text)} }

func indent(n int) span { return span{plain, strings.Repeat(" ", n)} }

func (s span) padded(to int) span { return span{s.ink, pad(s.text, to)} }

func (style Style) paint(s span) string {
	if !style.Color || s.ink == plain || strings.TrimSpace(s.text) == "" {
		return s.text
	}
	return "\x1b[" + string(s.ink) + "m" + s.text + "\x1b[0m"
}

// page collects lines of text for a terminal or a report's body.
type page struct {
	Style
	text strings.Builder
}

func (p *page) line(spans ...span) {
	var line strings.Builder
	for _, s := range spans {
		line.WriteString(p.paint(s))
	}
	// Wrapping and joining can make a command of parts that were each harmless.
	p.text.WriteString(defuse(strings.TrimRight(line.String(), " ")))
	p.text.WriteByte('\n')
}

// gap makes sure of one empty line.
func (p *page) gap() {
	if p.text.Len() > 0 && !strings.HasSuffix(p.text.String(), "\n\n") {
		p.text.WriteByte('\n')
	}
}

// hang writes lead, then text wrapped so that its lines start in one column.
func (p *page) hang(i ink, text string, lead ...span) {
	margin := 0
	for _, s := range lead {
		margin += columns(s.text)
	}
	margin = min(margin, pageWidth*2/3)
	for _, line := range wrap(Text(text), pageWidth-margin) {
		p.line(append(lead, span{i, line})...)
		lead = []span{indent(margin)}
	}
}

// verbatim writes the lines of text unwrapped, so that they can be pasted.
func (p *page) verbatim(i ink, text string, margin int) {
	for line := range strings.SplitSeq(strings.TrimRight(Text(text), "\n"), "\n") {
		p.line(indent(margin), span{i, line})
	}
}

// table aligns the cells of rows in columns.
func (p *page) table(margin int, rows [][]span) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell.text))
		}
	}
	for _, row := range rows {
		line := []span{indent(margin)}
		for i, cell := range row {
			if widths[i] > 0 {
				line = append(line, cell, indent(widths[i]-columns(cell.text)+3))
			}
		}
		p.line(line...)
	}
}

// sign stands for a status without the help of its ink.
func sign(status verdict.Status) span {
	switch status {
	case verdict.Passed:
		return span{green, "✓"}
	case verdict.Failed:
		return span{red, "✗"}
	case verdict.Skipped:
		return span{faint, "-"}
	default:
		return span{yellow, "?"}
	}
}

func severitySign(severity verdict.Severity) span {
	if severity == verdict.Warning {
		return span{yellow, "!"}
	}
	return sign(statusOf(severity))
}

// markStatus is what a step's mark means for the eye.
func markStatus(mark verdict.Mark) verdict.Status {
	switch mark {
	case verdict.OnTime:
		return verdict.Passed
	case verdict.Slow:
		return verdict.Inconclusive
	default:
		return verdict.Failed
	}
}

func markSign(mark verdict.Mark) span {
	if mark == verdict.Slow {
		return severitySign(verdict.Warning)
	}
	return sign(markStatus(mark))
}
