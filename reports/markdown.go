package reports

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/contract-test/runner/verdict"
)

// GitHub drops a step's whole summary past 1 MiB. Half is left for whatever else the step writes.
const (
	summaryLimit   = 512 << 10
	longestAccount = 16 << 10
	longestPhrase  = 500
)

// GitHubSummary writes the run as Markdown for a step summary, the gravest first. What does not fit
// in 512 KiB is left out, and the summary says so.
func GitHubSummary(w io.Writer, r *Result) error {
	var m markdown
	word, status := r.outcome()
	m.add("## %s %s: %s\n\n%s, %s\n\n", sign(status).text, word, phrase(cmp.Or(r.Plan.Title, r.Plan.File, toolName)), totals(r), seeds(r))
	for _, overlay := range r.Plan.Overlays {
		m.add("- with overlay %s\n", phrase(overlay))
	}
	for _, remark := range remarks(r) {
		m.add("- %s: %s\n", remark.Label, phrase(remark.Text))
	}
	for _, finding := range r.runFindings() {
		m.add("\n%s", fenced(ExplainFinding(r, "", finding)))
	}
	all := troubles(r, false)
	slices.SortStableFunc(all, func(a, b *trouble) int { return byGravity(a.status, b.status) })
	for _, t := range all {
		var p page
		p.trouble(r, t, 0)
		m.add("\n### %s %s\n\n%s", sign(t.status).text, phrase(t.title()), fenced(p.text.String()))
	}
	if log := ServiceLog(r); log != "" && status != verdict.Passed {
		m.add("\n%s", fenced(log))
	}
	m.scenarios(r)
	if m.full {
		m.text.WriteString("\n\n**The rest does not fit here.** The log and the other reports hold it.\n")
	}
	_, err := io.WriteString(w, m.text.String())
	return err
}

// markdown takes whole blocks until one does not fit.
type markdown struct {
	text strings.Builder
	full bool
}

func (m *markdown) add(format string, values ...any) {
	block := fmt.Sprintf(format, values...)
	if m.full = m.full || m.text.Len()+len(block) > summaryLimit-100; !m.full {
		m.text.WriteString(block)
	}
}

func (m *markdown) scenarios(r *Result) {
	if len(r.Verdict.Operations) == 0 {
		return
	}
	m.add("\n| Verdict | Operation | Scenario | What happened |\n|---|---|---|---|\n")
	crowded := isCrowded(r)
	for _, i := range operationsByGravity(r) {
		o := r.Verdict.Operations[i]
		row := func(verdict, scenario, text string) {
			m.add("| %s | %s | %s | %s |\n", phrase(verdict), phrase(o.Name), phrase(scenario), phrase(text))
		}
		warn := func(scenario string, findings []verdict.Finding) {
			for _, f := range findings {
				if !isGrave(f) {
					row("! warning", scenario, string(f.ID)+": "+f.Summary)
				}
			}
		}
		collapsed := crowded && o.Status == verdict.Passed
		if collapsed {
			row(verdictText(o.Status, false), "", tallyOf(o).String())
		}
		for _, s := range o.Scenarios {
			if !collapsed || s.Status != verdict.Passed || s.Flaky {
				row(verdictText(s.Status, s.Flaky), s.Name, s.Summary)
			}
			warn(s.Name, s.Findings)
		}
		warn("", o.Findings)
		if o.Proof != "" && !collapsed {
			row("proved", "", o.Proof)
		}
		for _, unproved := range o.Unproved {
			row("not proved", "", unproved)
		}
	}
}

func verdictText(status verdict.Status, flaky bool) string {
	text := sign(status).text + "\u00a0" + string(status)
	if flaky {
		text += ", flaky"
	}
	return text
}

// phrase makes foreign text stand for itself within a line of Markdown.
func phrase(text string) string {
	var safe strings.Builder
	for _, char := range oneLine(clip(text, longestPhrase)) {
		if strings.ContainsRune("\\`*_[]<>#|~&$@:", char) {
			safe.WriteByte('\\')
		}
		safe.WriteRune(char)
	}
	return safe.String()
}

// fenced puts text that is already safe to print in a fence that nothing in it can close.
func fenced(text string) string {
	text = strings.TrimRight(clip(text, longestAccount), "\n")
	longest, run := 2, 0
	for _, char := range text {
		if run++; char != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "text\n" + text + "\n" + fence + "\n"
}
