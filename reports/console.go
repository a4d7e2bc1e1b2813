package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
)

const (
	// Past this many scenarios, an operation that passed takes one line.
	mostScenarios = 60
	// A longer name has its summary on the next line.
	widestName = 40
)

// Console writes the final report for a terminal or a CI log: every scenario, then the account of
// each failure, then the totals.
func Console(w io.Writer, r *Result, style Style) error {
	p := page{Style: style}
	p.heading(r.Plan)
	crowded := isCrowded(r) && !style.Verbose
	var shared caveats
	for i, o := range r.Verdict.Operations {
		if crowded && o.Status == verdict.Passed {
			p.hang(faint, tallyOf(o).String(), sign(o.Status), indent(1), bold.of(o.Name), indent(2))
			shared.addOperation(&o, r.planned(i))
		} else {
			p.operation(r, i)
		}
	}
	p.caveats(shared)
	for _, t := range troubles(r, style.Verbose) {
		p.banner(sign(t.status), t.title())
		p.trouble(r, t, 2)
	}
	if code := r.ExitCode(); code != ExitPassed && code != ExitInterrupted {
		p.serviceLog(r.History.ServiceLog)
	}
	for _, finding := range r.runFindings() {
		p.gap()
		p.finding(finding, 0)
	}
	p.totals(r)
	_, err := io.WriteString(w, p.text.String())
	return err
}

func isCrowded(r *Result) bool {
	total := 0
	for _, operation := range r.Verdict.Operations {
		total += len(operation.Scenarios)
	}
	return total > mostScenarios
}

func (p *page) heading(plan *scenarios.Plan) {
	if plan.Title != "" {
		p.line(bold.of(plan.Title), faint.of("  "+plan.File))
	} else if plan.File != "" {
		p.line(bold.of(plan.File))
	}
	for _, overlay := range plan.Overlays {
		p.line(faint.of("with overlay " + overlay))
	}
	p.gap()
}

func (p *page) operation(r *Result, index int) {
	o, planned := &r.Verdict.Operations[index], r.planned(index)
	p.gap()
	p.hang(faint, policy(planned, o), sign(o.Status), indent(1), bold.of(o.Name), indent(2))
	nameWidth := 0
	for _, s := range o.Scenarios {
		if width := columns(oneLine(s.Name)); width <= widestName {
			nameWidth = max(nameWidth, width)
		}
	}
	if neverRan(o.Scenarios) && !p.Verbose {
		p.hang(yellow, fmt.Sprintf("%d scenarios: %s", len(o.Scenarios), o.Scenarios[0].Summary), indent(2))
	} else {
		for i := range o.Scenarios {
			p.scenarioLine(r, o.Name, &o.Scenarios[i], nameWidth)
		}
	}
	p.warnings(o.Findings, 2)
	if o.Proof != "" {
		p.hang(plain, o.Proof, indent(2), green.of("proved: "))
	}
	if p.Verbose {
		p.claims(o.Claims, 2)
	}
	for _, unproved := range o.Unproved {
		p.hang(plain, unproved, indent(2), yellow.of("not proved: "))
	}
	if planned != nil {
		for _, note := range planned.Notes {
			p.hang(faint, note, indent(2), faint.of("note: "))
		}
	}
	p.gap()
}

func (p *page) claims(claims []verdict.Claim, margin int) {
	for _, claim := range claims {
		p.hang(faint, claim.Evidence, indent(margin), sign(claim.Status), indent(1), plain.of(string(claim.Name)).padded(len(verdict.Accounted)), indent(2))
	}
}

// neverRan reports whether several scenarios all have the same nothing to show, as when there was no broker.
func neverRan(all []verdict.Scenario) bool {
	return len(all) > 1 && !slices.ContainsFunc(all, func(s verdict.Scenario) bool {
		return s.Status != verdict.Inconclusive || len(s.Trials)+len(s.Findings) > 0 || s.Summary != all[0].Summary
	})
}

// policy says in a line what an operation was held to.
func policy(planned *scenarios.Operation, judged *verdict.Operation) string {
	if planned == nil {
		return ""
	}
	route := []string{planned.Input.Channel.Address}
	if retry := planned.Retry; retry != nil {
		retries := count(retry.MaxAttempts, "retry", "retries")
		if retry.Unlimited {
			retries = "unlimited retries"
		}
		if judged.Shape != "" {
			retries += " (" + string(judged.Shape) + ")"
		}
		route = append(route, retries)
	}
	if planned.DeadLetter != nil {
		route = append(route, planned.DeadLetter.Channel.Address)
	}
	return strings.Join(route, " → ")
}

func (p *page) scenarioLine(r *Result, operation string, s *verdict.Scenario, nameWidth int) {
	lead := []span{indent(2), sign(s.Status), indent(1), plain.of(s.Name).padded(nameWidth), indent(2)}
	if columns(lead[3].text) > nameWidth {
		p.line(lead...)
		lead = []span{indent(nameWidth + 6)}
	}
	summary, summaryInk := s.Summary, faint
	if isTrouble(s.Status) {
		summaryInk = sign(s.Status).ink
		// What happened may read like a pass, as when only a payload is wrong.
		if len(s.Findings) > 0 && isGrave(s.Findings[0]) {
			summary = string(s.Findings[0].ID) + ": " + summary
		}
	}
	if s.Flaky && !strings.Contains(summary, "flaky") {
		summary += " (flaky)"
	}
	p.hang(summaryInk, summary, lead...)
	if isExplained(s) {
		return
	}
	p.warnings(s.Findings, 4)
	p.repeats(s, 4)
	if shown := element(s.Trials, s.Shown); shown != nil && p.Verbose {
		p.timeline(shown.Timeline, r.trial(operation, *shown), 6)
	}
	if len(s.Trials) > 1 && (p.Verbose || s.Flaky) {
		p.trials(r, operation, s, 4)
	}
}

// warnings gives each kind of warning one line, or when verbose each warning its whole account.
func (p *page) warnings(findings []verdict.Finding, margin int) {
	warnings := slices.DeleteFunc(slices.Clone(findings), isGrave)
	if p.Verbose {
		for _, f := range warnings {
			p.finding(f, margin)
		}
		return
	}
	counts := map[verdict.ID]int{}
	for _, f := range warnings {
		counts[f.ID]++
	}
	for _, f := range distinct(warnings, func(f verdict.Finding) string { return string(f.ID) }) {
		if counts[f.ID] > 1 {
			f.Summary += fmt.Sprintf(" (and %d more)", counts[f.ID]-1)
		}
		p.hang(plain, f.Summary, indent(margin), yellow.of("! "+string(f.ID)+": "))
	}
}

func (p *page) banner(mark span, title string) {
	p.gap()
	name := bold.of(title)
	p.line(mark, indent(1), name, indent(1), faint.of(strings.Repeat("─", max(0, pageWidth-3-columns(name.text)))))
	p.gap()
}

func (p *page) totals(r *Result) {
	p.gap()
	for _, remark := range remarks(r) {
		p.hang(faint, remark.Text, faint.of(remark.Label+": "))
	}
	p.gap()
	word, status := r.outcome()
	mark := sign(status)
	loud := span{bold + ";" + mark.ink, mark.text + " " + word}
	if r.ExitCode() == ExitUnusable {
		p.line(loud)
		return
	}
	p.line(loud, plain.of("  "+totals(r)), faint.of("  ("+seeds(r)+")"))
}
