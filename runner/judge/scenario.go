package judge

import (
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const (
	// mostCounted is how many confirming rounds may count, and mostRounds how many may be run to get them.
	mostCounted = 3
	mostRounds  = 5
)

// round is the trials of a scenario that were sent together: one, but for a burst.
type round []tried

func (r round) closed() bool {
	return !slices.ContainsFunc(r, func(t tried) bool { return !t.closed() })
}

func (r round) disturbed() bool {
	return slices.ContainsFunc(r, func(t tried) bool { return t.Disturbance != "" })
}

// findings gives those of a severity. Of a burst, it gives the first trial's that has any.
func (r round) findings(severity Severity) (findings []Finding, trial int) {
	for _, t := range r {
		for _, finding := range t.Findings {
			if finding.Severity == severity {
				findings = append(findings, finding)
			}
		}
		if len(findings) > 0 {
			return findings, t.Trial
		}
	}
	return nil, r[0].Trial
}

func (r round) suspicions() []Finding {
	violations, _ := r.findings(Violation)
	return slices.DeleteFunc(violations, func(f Finding) bool { return f.Proven })
}

// scenarioCase is a scenario's verdict and how it was reached.
type scenarioCase struct {
	ScenarioVerdict
	scenario *scenarios.Scenario
	first    round
	alone    []round
	// accompanied are the rounds in which the whole wave was repeated.
	accompanied []round
	// watched is the end of the time that Duration already counts.
	watched time.Duration
	// decisive is the round that the status rests on.
	decisive round
	// suspect is true while another round alone is needed.
	suspect bool
}

func (o *Operation) cases(shape contract.Shape) []*scenarioCase {
	cases := make([]*scenarioCase, len(o.plan.Scenarios))
	byName := map[string]*scenarioCase{}
	for i, scenario := range o.plan.Scenarios {
		cases[i] = &scenarioCase{scenario: scenario, ScenarioVerdict: ScenarioVerdict{Name: scenario.Name}}
		byName[scenario.Name] = cases[i]
	}
	for index, trial := range o.history.Trials {
		if c := byName[trial.Scenario]; c != nil && trial.Purpose != history.Scouting {
			c.add(o.try(index, shape))
		}
	}
	for _, c := range cases {
		o.decide(c)
	}
	shareConfirmed(cases)
	o.applyLiveness(cases)
	return cases
}

func (c *scenarioCase) add(t tried) {
	c.Trials = append(c.Trials, t.TrialVerdict)
	if !judged(t.trial) {
		return
	}
	current := &c.first
	if repeats := map[history.Purpose]*[]round{history.Confirming: &c.alone, history.Accompanied: &c.accompanied}[t.trial.Purpose]; repeats != nil {
		if n := len(*repeats); n == 0 || (*repeats)[n-1][0].trial.Round != t.trial.Round {
			*repeats = append(*repeats, nil)
		}
		current = &(*repeats)[len(*repeats)-1]
	}
	if len(*current) > 0 && (*current)[0].trial.Round != t.trial.Round {
		*current = nil
	}
	c.Duration += t.policy.rules.Elapsed(max(0, t.trial.Closed-max(c.watched, t.trial.Sent.At)))
	c.watched = max(c.watched, t.trial.Closed)
	*current = append(*current, t)
}

func (o *Operation) decide(c *scenarioCase) {
	if reason, skipped := o.history.Skipped[c.Name]; skipped && len(c.first) == 0 {
		c.Status, c.Summary = Skipped, reason
		return
	}
	if len(c.first) == 0 {
		c.Status, c.Summary = Inconclusive, "not run"
		return
	}
	doubts, _ := c.first.findings(Doubt)
	switch {
	case !c.first.closed():
		c.rest(Inconclusive, c.first, nil)
		c.Summary = "not watched to its end"
	case len(c.first.suspicions()) == 0 && (!c.first.disturbed() || len(doubts) > 0):
		c.restOnClean(c.first)
	default:
		c.confirm()
	}
	c.confirmAccompanied()
	c.addProofs()
	if c.Flaky {
		o.markFlaky(c)
	}
}

// rest bases the verdict on a round.
func (c *scenarioCase) rest(status Status, r round, findings []Finding) {
	warnings, _ := r.findings(Warning)
	_, shown := r.findings(Violation)
	c.Status, c.decisive, c.Findings = status, r, slices.Concat(findings, warnings)
	c.show(shown)
	if len(r) > 1 && status == Passed {
		c.Summary = burstSummary(r)
	}
}

func (c *scenarioCase) show(trial int) {
	c.Shown = slices.IndexFunc(c.Trials, func(t TrialVerdict) bool { return t.Trial == trial })
	c.Summary = c.Trials[c.Shown].Summary
}

func (c *scenarioCase) restOnClean(r round) {
	if doubts, trial := r.findings(Doubt); len(doubts) > 0 {
		c.rest(Inconclusive, r, doubts)
		c.show(trial)
		return
	}
	c.rest(Passed, r, nil)
}

// confirm decides a suspicion by the rounds that were run alone and undisturbed.
func (c *scenarioCase) confirm() {
	var bad []round
	clean := 0
	for _, r := range c.alone {
		if !r.closed() || r.disturbed() {
			continue
		}
		if len(r.suspicions()) == 0 {
			if clean++; len(bad) == 0 || len(bad) == 1 && clean == 2 {
				c.restOnClean(r)
				c.Flaky = len(bad) > 0 && c.Status == Passed
				return
			}
			continue
		}
		for _, earlier := range bad {
			if repeated := sameIDs(earlier.suspicions(), r.suspicions()); len(repeated) > 0 {
				c.rest(Failed, earlier, repeated)
				c.preferEndless()
				return
			}
		}
		bad = append(bad, r)
	}
	c.rest(Inconclusive, c.first, nil)
	if len(bad) > 1 && c.preferEndless() {
		return
	}
	if c.suspect = len(bad)+clean < mostCounted && len(c.alone) < mostRounds; c.suspect {
		c.Summary += "; not confirmed alone"
		return
	}
	c.Findings = append([]Finding{{
		ID: TooNoisy, Severity: Doubt, Position: c.scenario.Position,
		Summary:  "the trials that were run alone did not agree, or were disturbed",
		Observed: fmt.Sprintf("%d bad, %d clean and %d disturbed", len(bad), clean, len(c.alone)-len(bad)-clean),
		Cause:    "run on a quieter machine or widen --tolerance; if the group rebalances each time, a wait may outlast the consumer's poll interval",
	}}, c.Findings...)
}

// preferEndless blames a first trial that never stopped retrying: it holds up those that follow it,
// so that they go wrong in other ways.
func (c *scenarioCase) preferEndless() bool {
	if endless := c.tooMany(); len(endless) > 0 && !c.first[0].deadLettered() {
		c.rest(Failed, c.first, endless)
		return true
	}
	return false
}

func (c *scenarioCase) tooMany() []Finding {
	return sameIDs(c.first.suspicions(), []Finding{{ID: RetryTooMany}})
}

func sameIDs(findings, others []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
		return !slices.ContainsFunc(others, func(other Finding) bool { return other.ID == f.ID })
	})
}

// addProofs fails the scenario for what any trial proved: no later trial erases it.
func (c *scenarioCase) addProofs() {
	for _, trial := range c.Trials {
		proofs := slices.DeleteFunc(slices.Clone(trial.Findings), func(f Finding) bool { return !f.Proven })
		if len(proofs) == 0 {
			continue
		}
		if c.Status != Failed {
			c.show(trial.Trial)
		}
		c.Findings = slices.DeleteFunc(c.Findings, func(f Finding) bool {
			return f.Severity == Doubt || len(sameIDs([]Finding{f}, proofs)) > 0 && f.Severity == Violation
		})
		c.Status, c.Flaky, c.Findings = Failed, false, slices.Concat(proofs, c.Findings)
		// A proof about content leaves a suspicion about the flow to be confirmed.
		c.suspect = c.suspect && len(c.first.suspicions()) > 0 && proofs[0].ID != RetryEarly
		return
	}
}

func (o *Operation) markFlaky(c *scenarioCase) {
	finding := Finding{
		ID: Flaky, Severity: Warning, Position: c.scenario.Position,
		Summary: "one trial alone went wrong, and two did not", Cause: "the machine is noisy, or the service has a race",
	}
	if o.policy.rules.FailOnFlaky {
		finding.Severity, c.Status = Violation, Failed
	}
	c.Findings = append([]Finding{finding}, c.Findings...)
}

// shareConfirmed spares confirming one cause once for each scenario that shows it.
func shareConfirmed(cases []*scenarioCase) {
	confirmedIn := map[ID]string{}
	for _, c := range cases {
		for _, finding := range c.Findings {
			if finding.Severity == Violation && confirmedIn[finding.ID] == "" {
				confirmedIn[finding.ID] = c.Name
			}
		}
	}
	for _, c := range cases {
		if !c.suspect || len(c.alone) > 0 {
			continue
		}
		suspicions := c.first.suspicions()
		if len(suspicions) > 0 && confirmedIn[suspicions[0].ID] != "" {
			c.Status, c.suspect = Failed, false
			c.Findings = append(suspicions[:1:1], c.Findings...)
			c.Summary = fmt.Sprintf("%s; confirmed in %q", c.Trials[c.Shown].Summary, confirmedIn[suspicions[0].ID])
		}
	}
}
