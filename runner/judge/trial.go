package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// tried is one judged trial.
type tried struct {
	TrialVerdict
	*reading
}

func (o *Operation) try(index int, shape contract.Shape) tried {
	trial := o.history.Trials[index]
	r := o.read(o.courseOf(trial), shape)
	t := tried{reading: r, TrialVerdict: TrialVerdict{Trial: index}}
	if !judged(trial) {
		t.Summary = "the service was still consuming"
		if !alive(trial) {
			t.Summary = "no sign that the service was consuming"
		}
		return t
	}
	if slices.ContainsFunc(trial.Hooks, func(failure history.HookFailure) bool { return !failure.After && !failure.Advisory }) {
		t.Summary, t.Findings = "not sent", r.hookFindings()
		return t
	}
	flow := r.flowFinding()
	if flow != nil {
		t.Findings = append(t.Findings, *flow)
	}
	t.Findings = append(t.Findings, r.contentFindings(flow != nil && flow.Severity != Warning)...)
	t.Findings = append(t.Findings, r.hookFindings()...)
	t.Summary, t.Timeline = r.summary(), r.timeline()
	switch {
	case flow == nil:
		// A stall within the tolerance can make a good trial look bad, but hides nothing in a clean one.
		t.Disturbance = cmp.Or(r.disturbance(r.policy.real(leastLate)), r.queueing(index), r.unsureTotal())
	case slices.Contains([]ID{RetryEarly, RetryLate, DeadLetterSlow, RetryAfterDeadLetter}, flow.ID) || r.shape == contract.InProcess:
		t.Disturbance = cmp.Or(r.disturbance(0), r.lag())
	default:
		// No stall changes a count, unless it uses up the patience for a record that is due.
		t.Disturbance = r.disturbance(r.policy.patience / 2)
	}
	return t
}

// disturbance says why a trial does not count: the group changed during it, or the runner was held
// up when a time was taken. A stall in the middle of a wait changes nothing.
func (r *reading) disturbance(harmlessStall time.Duration) string {
	trial := r.trial
	if trial.Crash != nil {
		return ""
	}
	moments := []time.Duration{trial.Sent.At}
	for _, record := range trial.Records {
		moments = append(moments, record.At)
	}
	for _, call := range trial.Calls {
		moments = append(moments, call.From)
	}
	end := slices.Max(moments)
	if r.missesStep() || r.silent() {
		end = max(end, trial.Closed)
	}
	for _, rebalance := range r.history.Rebalances {
		if rebalance.From <= end && rebalance.To >= trial.Sent.At {
			return "the consumer group rebalanced"
		}
	}
	for _, stall := range r.run.Stalls {
		during := func(at time.Duration) bool { return at > stall.From && at <= stall.To+r.policy.real(leastEarly) }
		if stall.To-stall.From > harmlessStall && slices.ContainsFunc(moments, during) {
			return "the runner was held up for " + measured(stall.To-stall.From)
		}
	}
	return ""
}

// lag says why the times of a trial do not count: a slow broker held up what the service sent and received.
func (r *reading) lag() string {
	for _, lag := range r.history.Lags {
		if slices.ContainsFunc(r.trial.Records, func(record history.Record) bool { return lag.From <= record.At }) && lag.To >= r.trial.Sent.At {
			return "the broker took " + measured(lag.To-lag.From) + " to answer"
		}
	}
	return ""
}

// unsureTotal says why a total that fits may still be a backoff that is too short, and a delay that made up for it.
func (r *reading) unsureTotal() string {
	if r.shape != contract.InProcess || r.expect != contract.Exhausted || len(r.waits) == 0 || len(r.attempts()) > 0 {
		return ""
	}
	if move := r.waits[0].allowed.Due - r.policy.total(); r.trial.Purpose == history.First && move > 0 && move != r.history.Sight.MoveDelay {
		return "it fits only if the service asked the broker for one more delay"
	}
	return r.lag()
}

// queueing says why the total of an in-process retry cannot be trusted: a backoff that is too short
// looks right for a probe that first waited for another.
func (r *reading) queueing(index int) string {
	if r.shape != contract.InProcess || r.expect != contract.Exhausted || !r.deadLettered() || len(r.attempts()) > 0 ||
		r.trial.Purpose != history.First || r.scenario.Borrows() {
		return ""
	}
	sent, atOnce := r.trial.Sent, r.policy.window(0).To
	mayHaveQueued := false
	for i, other := range r.history.Trials {
		first, answered := firstSign(other)
		switch {
		case !answered:
			mayHaveQueued = mayHaveQueued || i < index && r.scenarios[other.Probe].Expect == contract.Recovered && other.Sent.At+r.policy.total() > sent.At
		case i > index && other.Sent.Partition == sent.Partition && first-sent.At <= atOnce:
			return ""
		case i < index && r.policy.earliestEnd() > 2*atOnce && (other.Sent.At-sent.At).Abs() <= atOnce && (first-sent.At-r.deadLetters[0].at).Abs() <= atOnce &&
			other.Sent.Partition == sent.Partition && r.courseOf(other).deadLettered():
			// Two that went through the policy at the same time did not wait for each other.
			return ""
		case i < index && first-sent.At > atOnce && first-sent.At < r.deadLetters[0].at-atOnce:
			mayHaveQueued = true
		}
	}
	if mayHaveQueued {
		return "it may have queued behind another probe"
	}
	return ""
}

func (r *reading) hookFindings() []Finding {
	var findings []Finding
	for _, failure := range r.trial.Hooks {
		when, hooks := "before", r.source.Before
		if failure.After {
			when, hooks = "after", r.source.After
		}
		finding := Finding{
			ID: HookFailed, Severity: Doubt, Summary: fmt.Sprintf("the %s hook failed", when), Observed: failure.Detail,
			Cause: "run it by hand, and check that what it touches is in its usual state", Position: r.source.Position,
		}
		if failure.Index >= 0 && failure.Index < len(hooks) {
			finding.Position = hooks[failure.Index].Position
		}
		if failure.After && failure.Mismatch {
			finding.ID, finding.Severity, finding.Summary = ValueMismatch, Violation, "the call after the probe got another answer than expected"
			finding.Cause = "handling the probe did not have the effect that the example describes"
		}
		if failure.Advisory {
			finding.ID, finding.Severity, finding.Summary, finding.Cause = ValueMismatch, Warning, "a literal in the hook's answer differs", ""
		}
		findings = append(findings, finding)
	}
	return findings
}
