package judge

import (
	"cmp"
	"slices"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// event is a record of a trial, at a time measured from the sending of the probe.
type event struct {
	record int
	at     time.Duration
}

// course is a trial's records sorted by role and time, and what was expected of it.
type course struct {
	trial *history.Trial
	// scenario is the one that the trial speaks for, and source the one whose probe it sent.
	scenario, source *scenarios.Scenario

	retries, deadLetters, replies []event
	// lateRetries followed the dead letter.
	lateRetries []event
	// elsewhere are on channels that are no route of the operation.
	elsewhere []event
}

func (o *Operation) courseOf(trial *history.Trial) course {
	c := course{trial: trial, scenario: o.scenarios[trial.Scenario], source: o.scenarios[trial.Probe]}
	for i := range trial.Records {
		e := event{i, trial.Records[i].At - trial.Sent.At}
		switch o.roleOf(trial.Records[i].Address) {
		case contract.AsRetry:
			c.retries = append(c.retries, e)
		case contract.AsDeadLetter:
			c.deadLetters = append(c.deadLetters, e)
		case contract.AsReply:
			c.replies = append(c.replies, e)
		default:
			c.elsewhere = append(c.elsewhere, e)
		}
	}
	for _, list := range [...][]event{c.retries, c.deadLetters, c.replies, c.elsewhere} {
		slices.SortStableFunc(list, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	}
	if len(c.deadLetters) > 0 {
		if first := slices.IndexFunc(c.retries, func(e event) bool { return e.at > c.deadLetters[0].at+o.policy.real(unordered) }); first >= 0 {
			c.retries, c.lateRetries = c.retries[:first], c.retries[first:]
		}
	}
	return c
}

func (o *Operation) roleOf(address string) contract.Role {
	switch plan := o.plan; {
	case plan.DeadLetter != nil && address == plan.DeadLetter.Channel.Address:
		return contract.AsDeadLetter
	case plan.Retry != nil && (address == plan.Retry.Channel.Address || slices.Contains(plan.Retry.Addresses, address)):
		return contract.AsRetry
	case plan.Reply != nil && address == plan.Reply.Channel.Address:
		return contract.AsReply
	}
	return contract.AsSend
}

func (c course) place(e event) *brokers.Place { return &c.trial.Records[e.record].Place }

func (c course) deadLettered() bool { return len(c.deadLetters) > 0 }

func (c course) silent() bool { return len(c.trial.Records)+len(c.trial.Calls) == 0 }

// lastRetry is the time of the last retry message, or of the probe if there is none.
func (c course) lastRetry() time.Duration {
	if len(c.retries) == 0 {
		return 0
	}
	return c.retries[len(c.retries)-1].at
}

// callsJudged reports whether the stand-in failed this trial's calls, so that each is an attempt.
func (c course) callsJudged() bool { return c.source.Kind == scenarios.DependencyDown }

// attempts are the failed calls and the first that succeeded, timed from the sending of the probe.
// An attempt that succeeds may make any number of further calls.
func (c course) attempts() []history.Call {
	if !c.callsJudged() {
		return nil
	}
	var attempts []history.Call
	for _, call := range c.trial.Calls {
		call.From, call.To = call.From-c.trial.Sent.At, max(call.To, call.From)-c.trial.Sent.At
		attempts = append(attempts, call)
		if !call.Failed {
			break
		}
	}
	return attempts
}

// inCalls is how much of a stretch the service spent waiting for the stand-in, which is no backoff.
func (c course) inCalls(from, to time.Duration) time.Duration {
	var total time.Duration
	for _, call := range c.trial.Calls {
		total += max(0, min(to, call.To-c.trial.Sent.At)-max(from, call.From-c.trial.Sent.At))
	}
	return total
}

// outcome is what the trial is held to. A generated probe chooses by its first step; "" is one that
// took no route and owes nothing.
func (o *Operation) outcome(c course, shape contract.Shape) contract.Outcome {
	expect := c.source.Expect
	if expect == "" && c.scenario.Borrows() && c.trial.Probe == o.borrowed(c.scenario) {
		expect = contract.Exhausted
	}
	if expect == contract.Exhausted && o.policy.MaxAttempts == 0 {
		return contract.Rejected
	}
	if expect != "" {
		return expect
	}
	retried := len(c.retries) > 0
	switch {
	case retried && (c.source.Poison() || c.deadLettered() || len(c.retries) > o.policy.MaxAttempts):
		return contract.Exhausted
	case retried && len(c.retries) == o.policy.retryMessages(shape) && len(c.replies) == 0 && o.plan.Reply != nil:
		return contract.Exhausted
	case retried:
		return contract.Recovered
	case c.deliveries() > 0 && o.policy.MaxAttempts > 0 && (c.deliveries() > 1 || o.history.Sight.Limit > 0):
		return contract.Exhausted
	case c.deadLettered() && shape == contract.InProcess && c.deadLetters[0].at >= max(o.policy.window(o.policy.delay(1)).From, o.slowestAtOnce()):
		return contract.Exhausted
	case c.deadLettered():
		return contract.Rejected
	case c.source.Kind == scenarios.Valid:
		return contract.Handled
	}
	return ""
}

// borrowed names the probe that a crash or a burst uses up the policy with: the first that it sent.
func (o *Operation) borrowed(scenario *scenarios.Scenario) string {
	for _, trial := range o.history.Trials {
		if trial.Scenario == scenario.Name {
			return trial.Probe
		}
	}
	return ""
}
