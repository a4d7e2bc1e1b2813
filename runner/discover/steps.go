package discover

import (
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const (
	// MostRetries is where a service is taken never to give up.
	MostRetries = 50
	// longestTrial ends the watch on a service whose waits grow without end.
	longestTrial = time.Hour
	// A probe is sent up to mostTrials times, and more often to find the bounds of a jitter.
	mostTrials, mostJitteredTrials = 4, 12

	// Silence ends a trial after leastSilence, or after gapGrowth times its longest gap if that is more.
	// Both are just above a step that lists of delays often take.
	leastSilence = 35 * time.Second
	gapGrowth    = 13
	// afterOutcome is enough once a trial has ended in a known way.
	afterOutcome = 1500 * time.Millisecond
	// afterHealthy is for a message that is not meant to fail, and may rightly cause nothing.
	afterHealthy = 3 * time.Second
)

// Prepare readies an operation that has no retry route: it adds the scenario in which the stand-in
// fails every call that is watched, and a policy that only bounds what a trial keeps and what counts as a driver's repeat.
func Prepare(operation *scenarios.Operation) {
	operation.Retry = &contract.Retry{
		MaxAttempts: MostRetries, Shapes: []contract.Shape{contract.InProcess}, Backoff: contract.Backoff{Strategy: contract.Fixed, Initial: 500 * time.Millisecond},
	}
	operation.Scenarios = slices.DeleteFunc(operation.Scenarios, func(s *scenarios.Scenario) bool { return s.Kind == scenarios.DependencyDown })
	for i := 0; i < len(operation.Dependencies) && operation.Working() != nil; i++ {
		operation.Scenarios = append(operation.Scenarios, operation.Outage(i, scenarios.AlwaysFails, contract.Exhausted, MostRetries+1))
	}
}

func (e Evidence) pick(keep func(*scenarios.Scenario) bool) []*scenarios.Scenario {
	return slices.DeleteFunc(slices.Clone(e.Operation.Scenarios), func(s *scenarios.Scenario) bool {
		_, skipped := e.History.Skipped[s.Name]
		return skipped || !keep(s)
	})
}

// transient reports whether a scenario fails in the way that a retry policy is for.
func transient(s *scenarios.Scenario) bool {
	return s.Kind == scenarios.DependencyDown || s.Expect == contract.Exhausted
}

// waysToFail lists the scenarios that may use up the policy, the most telling and least harmful first.
func (e Evidence) waysToFail() []*scenarios.Scenario {
	return slices.Concat(
		e.pick(func(s *scenarios.Scenario) bool { return s.Kind == scenarios.DependencyDown }),
		e.pick(func(s *scenarios.Scenario) bool {
			return s.Kind == scenarios.Declared && s.Expect == contract.Exhausted
		}),
		e.pick(func(s *scenarios.Scenario) bool { return s.Poison() && !s.Wedging() }),
		e.pick(func(s *scenarios.Scenario) bool { return s.Kind == scenarios.Declared && s.Expect == contract.Rejected }),
		e.pick(func(s *scenarios.Scenario) bool { return s.Poison() && s.Wedging() }),
	)
}

// controls lists the probes that should not fail, the declared ones first.
func (e Evidence) controls() []*scenarios.Scenario {
	return append(e.pick(func(s *scenarios.Scenario) bool { return s.Expect == contract.Handled }), e.pick(healthy)...)
}

// partWay lists the probes that recover after a stated number of waits.
func (e Evidence) partWay() []*scenarios.Scenario {
	return e.pick(func(s *scenarios.Scenario) bool { return s.Expect == contract.Recovered && s.Failures > 0 })
}

// Next gives the scenario to send now, alone, or nil when more trials would tell no more.
func Next(e Evidence) *scenarios.Scenario {
	due := func(s *scenarios.Scenario) bool {
		trials := e.trialsOf(s)
		return len(trials) == 0 || len(trials) == 1 && e.disturbed(trials[0])
	}
	// A healthy message shows which topics are no routes, and warms the service up.
	controls := e.controls()
	// A slow one is sent again, to tell a cold start from slow attempts.
	if len(controls) > 0 && (due(controls[0]) || len(e.trialsOf(controls[0])) == 1 && e.handling() > together) {
		return controls[0]
	}
	for _, scenario := range e.waysToFail() {
		if due(scenario) {
			return scenario
		}
		usual, _ := e.coursesOf(scenario)
		switch {
		case len(usual) == 0:
		case usual[0].endless():
			return nil
		case usual[0].retried():
			draft := e.draftFrom(scenario)
			if i := slices.IndexFunc(e.partWay(), due); i >= 0 && draft.totalOnly {
				return e.partWay()[i]
			}
			if trials := len(e.trialsOf(scenario)); draft.unclear && trials < mostTrials || draft.varies && trials < mostJitteredTrials {
				return scenario
			}
			return nil
		case usual[0].failed() && transient(scenario), scenario.Wedging() && len(usual[0].Records) == 0:
			return nil
		}
	}
	return nil
}

func (c course) endless() bool {
	return c.deadLetter == nil && (max(len(c.retries), len(c.attempts)) > MostRetries || c.Closed-c.Sent.At >= longestTrial)
}

// WatchUntil says when a trial is over if nothing more is seen. Silence is how long to go on after
// the last record or call, or zero to scale that to the gaps so far.
func WatchUntil(e Evidence, trial *history.Trial, silence time.Duration) time.Duration {
	c := e.courseOf(trial)
	if c.endless() {
		return trial.Sent.At
	}
	signs, ended := []time.Duration{trial.Sent.At}, c.deadLetter != nil && e.namedDeadLetter(c.deadLetter.Address)
	for _, record := range trial.Records {
		if record.By != history.ByTime || e.named(record.Address) {
			signs = append(signs, record.At)
		}
		ended = ended || e.Operation.Reply != nil && record.Address == e.Operation.Reply.Channel.Address && !transient(e.Operation.Scenario(trial.Probe))
	}
	for _, call := range trial.Calls {
		if call.To == 0 {
			return trial.Sent.At + longestTrial
		}
		signs = append(signs, call.To)
	}
	for address, at := range e.Late {
		if at >= trial.Sent.At && strings.Contains(address, e.Operation.Input.Channel.Address) {
			signs, ended = append(signs, at), ended || e.namedDeadLetter(address)
		}
	}
	slices.Sort(signs)
	var longest time.Duration
	for i := 1; i < len(signs); i++ {
		longest = max(longest, signs[i]-signs[i-1])
	}
	wait := silence
	switch {
	case healthy(e.Operation.Scenario(trial.Probe)) && !ended && len(c.retries) == 0:
		wait = afterHealthy
	case silence > 0:
	case ended || c.deadLetter != nil && e.endedSoBefore(c):
		wait = afterOutcome
	case c.deadLetter == nil && len(c.attempts) > 0 && len(c.retries) == len(c.attempts) && e.Read[c.retries[len(c.retries)-1].Address]:
		// The probe waits on a topic that the service reads, so an attempt is still to come.
		wait = longestTrial
	default:
		wait = max(leastSilence, gapGrowth*longest)
	}
	return min(signs[len(signs)-1]+wait, trial.Sent.At+longestTrial)
}

func (e Evidence) endedSoBefore(c course) bool {
	return slices.ContainsFunc(e.History.Trials, func(trial *history.Trial) bool {
		if trial.Closed == 0 || trial.Probe != c.Probe || e.disturbed(trial) {
			return false
		}
		return e.courseOf(trial).sameWay(c)
	})
}
