// Package diagnose puts the judge's ruling into words. It names causes and remedies, and cannot change a status.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/schedule"
)

// Verdict judges a run that is over, and says what it showed.
func Verdict(plan *scenarios.Plan, run *history.History, rules judge.Rules, codecs *scenarios.Codecs) verdict.Verdict {
	ruling := judge.Decide(plan, run, rules, codecs)
	v := verdict.Verdict{Status: ruling.Status, Operations: []verdict.Operation{}}
	for _, objection := range ruling.Objections {
		v.Findings = append(v.Findings, ofRun(objection.ID, plan, run.Abort))
	}
	for _, o := range ruling.Operations {
		v.Operations = append(v.Operations, operation{o, plan.Filtered, run}.verdict())
	}
	return v
}

type operation struct {
	*judge.OperationRuling
	filtered bool
	run      *history.History
}

func (o operation) verdict() verdict.Operation {
	v := verdict.Operation{Name: o.Plan.Name, Status: o.Status, Scenarios: []verdict.Scenario{}}
	for _, c := range o.Cases {
		v.Scenarios = append(v.Scenarios, o.scenario(c))
	}
	var unselected []*judge.Trial
	for _, t := range o.Trials {
		if !slices.Contains(o.Plan.Scenarios, t.Speaks) {
			unselected = append(unselected, t)
		}
		if o.Plan.Retry != nil && (t.First(schedule.Retry) != nil || slices.Contains(o.Proof.Used, t)) {
			v.Shape = o.Shape
		}
	}
	v.Findings, _ = o.findings(o.Objections, unselected)
	v.Findings = append(v.Findings, o.warnings()...)
	v.Claims, v.Unproved, v.Coverage = o.claims(v), o.unproved(), o.coverage(v)
	if v.Status == verdict.Passed {
		v.Proof = o.proof()
	}
	return v
}

// findings words the objections and what the trials' records hold, each kind once and the gravest first.
// It also gives the trial that the first of them rests on.
func (o operation) findings(objections []judge.Objection, trials []*judge.Trial) (findings []verdict.Finding, about *judge.Trial) {
	type found struct {
		verdict.Finding
		trial *judge.Trial
	}
	var all []found
	for _, objection := range objections {
		t := objection.Trial
		// Beside other probes, times are blurred by queueing.
		if objection.ID == "" && t.Flaw <= judge.Mistimed && t.Purpose != history.Confirming && slices.ContainsFunc(objections, func(other judge.Objection) bool {
			return other.ID == "" && other.Trial.Purpose == history.Confirming
		}) {
			continue
		}
		finding := o.word(objection)
		if finding.Severity = objection.Severity; t != nil {
			finding.Trial = new(t.Index)
		}
		all = append(all, found{finding, t})
	}
	for _, t := range trials {
		for _, finding := range slices.Concat(t.Contents.Findings, o.warningsOf(t)) {
			finding.Trial = new(t.Index)
			all = append(all, found{finding, t})
		}
	}
	gravity := []verdict.Severity{verdict.Violation, verdict.Doubt, verdict.Warning}
	slices.SortStableFunc(all, func(a, b found) int { return slices.Index(gravity, a.Severity) - slices.Index(gravity, b.Severity) })
	for _, f := range all {
		if !slices.ContainsFunc(findings, func(said verdict.Finding) bool {
			return said.ID == f.ID && (said.Trial == nil || f.Trial == nil || *said.Trial != *f.Trial)
		}) {
			findings = append(findings, f.Finding)
		}
	}
	if len(all) > 0 && all[0].Severity != verdict.Warning {
		about = all[0].trial
	}
	return findings, about
}

func (o operation) scenario(c *judge.Case) verdict.Scenario {
	s := verdict.Scenario{Name: c.Scenario.Name, Status: c.Status, Flaky: o.Flaky[c.Scenario.Name]}
	var shown *judge.Trial
	s.Findings, shown = o.findings(c.Objections, c.Trials)
	if len(c.Trials) == 0 {
		s.Summary = cmp.Or(o.History.Skipped[s.Name], "not run")
		return s
	}
	var watched time.Duration
	for _, t := range c.Trials {
		if shown == nil && t.Standing == judge.Sound {
			shown = t
		}
		s.Trials = append(s.Trials, o.trial(t))
		if t.Because != "" && t.Purpose != history.Copy && t.Purpose != history.Latecomer && (!c.Scenario.Borrows() || len(s.Repeats) == 0) {
			s.Repeats = append(s.Repeats, o.repeat(t))
		}
		s.Duration, watched = s.Duration+o.run.InRealTime(max(0, t.Last()-max(watched, t.Sent.At))), max(watched, t.Last())
	}
	s.Repeats, s.Shown = counted(s.Repeats), max(0, slices.Index(c.Trials, shown))
	switch s.Summary = s.Trials[s.Shown].Summary; {
	case o.Halt != nil && shown == o.Halt.Trial && o.Halt.ID == verdict.ConsumerStuck:
		s.Summary = "nothing was consumed after it"
	case c.Status == verdict.Skipped && o.Halt != nil && o.Halt.Trial != nil:
		s.Summary = fmt.Sprintf("not judged: the service did not get past %q", o.Halt.Trial.Probe)
	case c.Status == verdict.Skipped:
		s.Summary += "; not tried again, since the operation has failed"
	case c.Status == verdict.Inconclusive && len(c.Objections) == 0 && c.Trials[0].Sent.Address != "":
		s.Summary = "not watched to its end"
	case c.Status == verdict.Passed && c.Scenario.Kind == scenarios.Burst:
		s.Summary = burstSummary(c)
	}
	return s
}

func (o operation) trial(t *judge.Trial) verdict.Trial {
	v := verdict.Trial{Trial: t.Index, Summary: o.summary(t), Findings: t.Contents.Findings}
	if !t.Judged() {
		return v
	}
	v.Timeline = o.timeline(t)
	if t.Flaw != judge.None && t.Standing >= judge.Suspect {
		flaw := o.flaw(t)
		flaw.Severity = verdict.Violation
		v.Findings = append([]verdict.Finding{flaw}, v.Findings...)
	}
	switch {
	case t.Standing == judge.Duplicate:
		v.Disturbance = "the service takes a copy for a duplicate"
	case t.Apart && t.Standing != judge.Broken:
		v.Disturbance = string(history.SharedCall)
	case t.Standing == judge.Cleared && t.Held:
		v.Disturbance = "it queued behind other messages"
	case t.Standing != judge.Sound && t.Flaw <= judge.Mistimed && t.Noise > 0:
		v.Disturbance = "the runner or the broker was held up for " + verdict.Measured(t.Noise)
	}
	return v
}

// counted says a line that stands more than twice only once, with its count.
func counted(lines []string) (short []string) {
	count := map[string]int{}
	for _, line := range lines {
		count[line]++
	}
	for _, line := range lines {
		if n := count[line]; n > 2 {
			short, count[line] = append(short, fmt.Sprintf("%s (%d times)", line, n)), 0
		} else if n > 0 {
			short = append(short, line)
		}
	}
	return short
}

// repeat says why a trial was made, and what came of it.
func (o operation) repeat(t *judge.Trial) string {
	how, result := "again", "no flaw"
	if t.Purpose == history.Confirming {
		how = "again alone"
	}
	switch {
	case t.Held:
		result = "held up"
	case t.Standing == judge.Duplicate:
		result = "taken for a duplicate"
	case t.Standing == judge.Open:
		result = "not watched to its end"
	case t.Flaw != judge.None:
		result = string(o.flaw(t).ID)
	}
	return fmt.Sprintf("tried %s, because %s: %s", how, t.Because, result)
}
