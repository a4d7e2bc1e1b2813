package judge

import (
	"fmt"
	"slices"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// exhausted gives the passing trials that used up the policy, or reached a route that has none.
func (o *Operation) exhausted(cases []*scenarioCase) []tried {
	var exhausted []tried
	for _, c := range cases {
		if c.Status != Passed || c.scenario.Borrows() {
			continue
		}
		t := c.decisive[0]
		shown := t.deadLettered() || len(t.retries) > 0 || len(t.attempts()) > 0
		if o.plan.Retry == nil && t.deadLettered() || t.expect == contract.Exhausted && shown {
			exhausted = append(exhausted, t)
		}
	}
	return exhausted
}

// unexercised says why an operation whose scenarios all passed has still proved nothing.
func (o *Operation) unexercised(exhausted []tried) []Finding {
	if len(exhausted) > 0 {
		if o.plan.Retry == nil || slices.ContainsFunc(exhausted, func(t tried) bool { return t.countShown() }) {
			return nil
		}
		return []Finding{{
			ID: WindowsTooWide, Severity: Doubt, Position: o.policy.Backoff.Position,
			Summary:  "the number of retries was not proved: the time to the dead letter also fits one more or one fewer",
			Expected: retries(o.policy.MaxAttempts) + " in " + Stated(o.policy.total()), Observed: exhausted[0].observedWaits(),
			Cause: "use longer delays or a narrower --tolerance, or declare a dependency so that attempts can be counted",
		}}
	}
	mustShow := !o.filtered || slices.ContainsFunc(o.plan.Scenarios, func(s *scenarios.Scenario) bool { return s.Expect == contract.Exhausted && !s.Borrows() })
	if !mustShow || o.plan.Retry == nil && o.plan.DeadLetter == nil {
		return nil
	}
	finding := Finding{ID: PolicyNotExercised, Severity: Doubt}
	expect, name := contract.Exhausted, "always fails"
	if o.plan.Retry == nil {
		expect, name = contract.Rejected, "cannot be handled"
		finding.Summary, finding.Position = "no probe was dead-lettered, so the route was not tested", o.plan.DeadLetter.Position
	} else {
		finding.Summary, finding.Position = "no probe used up the retry policy, so it was not tested", o.policy.Position
	}
	finding.Cause = "add a probe that the service fails on, or declare a dependency that can be made to fail"
	finding.Snippet = fmt.Sprintf("x-contract-test:\n  probes:\n    - name: %s\n      expect: %s\n      # Change this to a payload that the service fails on.\n      payload: %s",
		name, expect, o.samplePayload())
	if o.policy.Shapes[0] == contract.InProcess && o.plan.DeadLetter == nil {
		finding.Cause = "retries in process with no dead letter show nothing on the broker; declare a dependency so that attempts can be counted"
		finding.Snippet = "x-contract-test:\n  dependency:\n    env: DEPENDENCY_URL"
	}
	for _, trial := range o.history.Trials {
		if hint, snippet := o.undeclaredShape(o.courseOf(trial)); hint != "" {
			finding.Cause, finding.Snippet = fmt.Sprintf("%q was dead-lettered late: %s", trial.Probe, hint), snippet
		}
	}
	return []Finding{finding}
}

func (o *Operation) samplePayload() string {
	const longest = 400
	for _, scenario := range slices.Concat(o.plan.Scenarios, o.plan.Spares) {
		if scenario.Kind == scenarios.Valid && len(scenario.Probe.Payload) <= longest {
			return string(scenario.Probe.Payload)
		}
	}
	return "{}"
}

// countShown reports whether the trial rules out one retry more and one fewer.
func (r *reading) countShown() bool {
	if r.shape != contract.InProcess || len(r.attempts()) > 0 || r.deliveries() > 0 {
		return true
	}
	n, took := r.policy.MaxAttempts, r.deadLetters[0].at
	return !r.policy.window(r.policy.Backoff.Total(n-1)).holds(took) && !r.policy.window(r.policy.Backoff.Total(n+1)).holds(took)
}

// unproved says what the passing trials could not show.
func (o *Operation) unproved(exhausted []tried) []string {
	if len(exhausted) == 0 || o.plan.Retry == nil {
		return nil
	}
	p, n := o.policy, o.policy.MaxAttempts
	var notes []string
	counted := slices.ContainsFunc(exhausted, func(t tried) bool { return len(t.attempts()) > 0 })
	switch shape := exhausted[0].shape; {
	case shape == contract.InProcess && !counted && exhausted[0].deliveries() > 0:
		notes = append(notes, "only the broker's count and the total of the waits were observed, not each wait; a dependency would show them")
	case shape == contract.InProcess && !counted:
		notes = append(notes, "only the total of the waits was observed, not the attempts or each wait; a dependency would show them")
	case shape == contract.PublishThenWait && o.plan.DeadLetter == nil && !counted:
		notes = append(notes, "the last wait was not observed, since nothing is published after it")
	}
	if reason := o.unwatchedRetries(); reason != "" {
		notes = append(notes, "the retry messages were not observed: "+reason)
	}
	if slices.ContainsFunc(exhausted, func(t tried) bool { return t.allowedForHolding }) {
		notes = append(notes, "single waits to within half a second: the service publishes some records one long poll late")
	}
	for k := 1; k <= n; k++ {
		window := p.window(p.delay(k))
		neighbour := func(d int) bool { return d > 0 && p.delay(d) != window.Due && window.holds(p.delay(d)) }
		if window.Due > 0 && window.From == 0 || neighbour(k-1) || neighbour(k+1) {
			notes = append(notes, fmt.Sprintf("the window of wait %d (%s to %s) is too wide to tell it from its neighbours", k, Stated(window.From), Stated(window.To)))
			break
		}
	}
	if p.Backoff.Cap > 0 && p.Backoff.Uncapped(n) <= p.window(p.Backoff.Cap).To && p.Backoff.Strategy != contract.Fixed {
		notes = append(notes, fmt.Sprintf("the cap of %s, which %s do not exceed", Stated(p.Backoff.Cap), retries(n)))
	}
	return notes
}
