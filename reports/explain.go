package reports

import (
	"fmt"
	"strings"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
)

const (
	labelWidth = 10
	// A timeline longer than this, such as one of endless retries, loses its middle.
	mostSteps  = 16
	mostTrials = 6
	logLines   = 12
)

// Explain is the account of one scenario in plain text: its findings, its timeline, its other
// trials and the command that runs it again. The indexes are those of the verdict.
func Explain(r *Result, operation, scenario int) string {
	var p page
	judged := &r.Verdict.Operations[operation]
	p.scenario(r, judged.Name, &judged.Scenarios[scenario], 0)
	return p.text.String()
}

// ExplainFinding is the account of a finding of an operation, or with no operation of the run.
func ExplainFinding(r *Result, operation string, finding verdict.Finding) string {
	var p page
	p.trouble(r, &trouble{operation: operation, finding: finding}, 0)
	return p.text.String()
}

// ServiceLog is what a launched service printed about the trouble, under a heading, or empty.
func ServiceLog(r *Result) string {
	var p page
	p.serviceLog(r.History.ServiceLog)
	return p.text.String()
}

func (p *page) scenario(r *Result, operation string, s *verdict.Scenario, margin int) {
	if len(s.Findings) == 0 {
		p.hang(plain, s.Summary, indent(margin))
	}
	for i, finding := range s.Findings {
		if i > 0 {
			p.gap()
		}
		p.finding(finding, margin)
	}
	if shown := element(s.Trials, s.Shown); shown != nil {
		if isExplained(s) {
			p.evidence(r, operation, &shown.Trial, margin)
		}
		p.gap()
		p.timeline(shown.Timeline, r.trial(operation, *shown), margin+2)
	}
	if len(s.Trials) > 1 {
		p.gap()
		p.trials(r, operation, s, margin)
	}
	p.repeats(s, margin+2)
	if isTrouble(s.Status) || s.Flaky {
		p.again(r.Reproduce(operation, s.Name), margin)
	}
}

func (p *page) finding(f verdict.Finding, margin int) {
	id := string(f.ID)
	if f.Severity == verdict.Warning {
		id = "warning " + id
	}
	p.hang(bold, f.Summary, indent(margin), severitySign(f.Severity).ink.of(id+": "))
	p.field("expected", f.Expected, margin)
	p.field("observed", f.Observed, margin)
	if f.Place != nil {
		p.field("record", place(*f.Place), margin)
	}
	p.field("contract", f.Position.String(), margin)
	if source := strings.TrimSpace(f.Position.Source); source != "" {
		p.line(indent(margin+2+labelWidth), faint.of(fmt.Sprintf("%d │ ", f.Position.Line)), cyan.of(source))
	}
	p.field(causeLabel(f), f.Cause, margin)
	if f.Snippet != "" {
		p.field("paste", "into the operation:", margin)
		p.verbatim(cyan, f.Snippet, margin+2+labelWidth)
	}
}

func causeLabel(f verdict.Finding) string {
	if f.Severity == verdict.Doubt {
		return "remedy"
	}
	return "cause"
}

func (p *page) field(label, text string, margin int) {
	if text != "" {
		p.hang(plain, text, indent(margin+2), faint.of(label).padded(labelWidth))
	}
}

func (p *page) again(command string, margin int) {
	if command != "" {
		p.gap()
		p.line(indent(margin+2), faint.of("run it again:"))
		p.line(indent(margin+2), plain.of(command))
	}
}

func (p *page) timeline(steps []verdict.Step, trial *history.Trial, margin int) {
	if len(steps) == 0 {
		return
	}
	rows := [][]span{{faint.of("step"), faint.of("due"), faint.of("allowed"), faint.of("seen"), {}, {}}}
	if trial != nil {
		rows[0][5] = faint.of("record")
	}
	leftOut := 0
	for i, step := range steps {
		if !p.Verbose && !worthShowing(steps, i, len(rows)) {
			leftOut++
			continue
		}
		if leftOut > 0 {
			rows = append(rows, []span{faint.of(fmt.Sprintf("… %d more", leftOut))})
			leftOut = 0
		}
		rows = append(rows, stepRow(step, trial))
	}
	p.table(margin, rows)
	if trial != nil && trial.Surplus > 0 {
		p.line(indent(margin), faint.of(count(trial.Surplus, "more record was", "more records were")+" not kept"))
	}
}

// worthShowing keeps both ends of a long timeline, and as many of its faults as there is room for.
func worthShowing(steps []verdict.Step, i, shown int) bool {
	return len(steps) <= mostSteps || i < 4 || i >= len(steps)-3 || (steps[i].Mark != verdict.OnTime && shown < mostSteps-4)
}

func stepRow(step verdict.Step, trial *history.Trial) []span {
	due, allowed, seen := stepTimes(step)
	mark, where := markSign(step.Mark), ""
	if record := stepRecord(step, trial); record != nil {
		where = shortPlace(record.Place)
	}
	return []span{
		plain.of(step.Label), plain.of(due), faint.of(allowed), plain.of(seen),
		mark.ink.of(mark.text + " " + markText(step)), faint.of(where),
	}
}

func stepTimes(step verdict.Step) (due, allowed, seen string) {
	due, allowed, seen = "-", "any time", "never"
	if step.Window != nil {
		due, allowed = seconds(step.Window.Due), seconds(step.Window.From)+" to "+seconds(step.Window.To)
	} else if step.Mark == verdict.Unexpected {
		allowed = "never"
	}
	if step.At != nil {
		seen = seconds(*step.At)
	}
	return due, allowed, seen
}

// markText is a step's mark, and how far from its due time a mistimed one came.
func markText(step verdict.Step) string {
	mistimed := step.Mark == verdict.Early || step.Mark == verdict.Late || step.Mark == verdict.Slow
	if !mistimed || step.At == nil || step.Window == nil {
		return string(step.Mark)
	}
	return fmt.Sprintf("%s by %s", step.Mark, seconds((*step.At - step.Window.Due).Abs()))
}

func stepRecord(step verdict.Step, trial *history.Trial) *history.Record {
	if trial == nil {
		return nil
	}
	return element(trial.Records, step.Record)
}

func (p *page) trials(r *Result, operation string, s *verdict.Scenario, margin int) {
	shown, leftOut := 0, 0
	for i, trial := range s.Trials {
		if telling := i == s.Shown || len(trial.Findings) > 0 && shown < mostTrials+mostTrials/2; !p.Verbose && !telling && shown >= mostTrials {
			leftOut++
			continue
		}
		shown++
		account := trialAccount(trial, r.trial(operation, trial))
		if i == s.Shown && len(trial.Timeline) > 0 {
			account += " (shown above)"
		}
		p.field(fmt.Sprintf("trial %d", i+1), account, margin)
	}
	if leftOut > 0 {
		p.line(indent(margin+2), faint.of("and "+count(leftOut, "more trial", "more trials")))
	}
}

func (p *page) repeats(s *verdict.Scenario, margin int) {
	for _, repeat := range s.Repeats {
		p.hang(faint, repeat, indent(margin), faint.of("↻ "))
	}
}

func trialAccount(judged verdict.Trial, trial *history.Trial) string {
	account := judged.Summary
	if trial != nil {
		account = map[history.Purpose]string{
			history.Confirming: "alone: ", history.Clearing: "again: ", history.Copy: "copy: ", history.Latecomer: "in mid-wait: ",
			history.Witness: "next probe: ", history.Liveness: "next probe: ",
		}[trial.Purpose] + account
	}
	if len(judged.Findings) > 0 {
		account += " [" + findingIDs(judged.Findings) + "]"
	}
	if judged.Disturbance != "" {
		account += "; does not count: " + judged.Disturbance
	}
	return account
}

func findingIDs(findings []verdict.Finding) string {
	var ids []string
	for _, finding := range findings {
		ids = append(ids, string(finding.ID))
	}
	return strings.Join(distinct(ids, itself), ", ")
}

func (p *page) serviceLog(lines []string) {
	if len(lines) == 0 {
		return
	}
	if !p.Verbose {
		lines = lines[max(0, len(lines)-logLines):]
	}
	p.gap()
	p.line(bold.of("From the service's output"))
	for _, line := range lines {
		p.line(faint.of("  │ "), span{plain, strings.ReplaceAll(Text(clip(strings.TrimRight(line, "\r\n"), 1000)), "\n", `\n`)})
	}
}

func place(at brokers.Place) string {
	if !at.Position.Known() {
		return at.Address
	}
	return fmt.Sprintf("%s, partition %d, offset %s", at.Address, at.Partition, at.Position)
}

func shortPlace(at brokers.Place) string {
	if !at.Position.Known() {
		return at.Address
	}
	return fmt.Sprintf("%s[%d]@%s", at.Address, at.Partition, at.Position)
}
