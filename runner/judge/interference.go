package judge

import (
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// interferences are the findings that queueing cannot cause. One that is gone when the probe runs
// alone is noise, or else the work of its neighbours.
var interferences = []Finding{
	{ID: RetryUnexpected}, {ID: RetryTooMany}, {ID: RetryTooFew}, {ID: RetryMissing}, {ID: DeadLetterUnexpected},
	{ID: DeadLetterDuplicate}, {ID: CounterWrong}, {ID: ValueMismatch},
}

// accompaniedRounds is how many repeats of the wave must show the same interference.
const accompaniedRounds = 2

func (r round) interference() []Finding {
	if len(r) != 1 || !r.closed() || r.disturbed() {
		return nil
	}
	t := r[0]
	// A record that never came may have been in a queue, and one that only resembles the probe may be
	// another's. A circuit breaker rightly lets the failures of a dependency affect one another.
	unfinished := !t.deadLettered() && len(t.replies) == 0 && t.missesStep()
	guessed := slices.ContainsFunc(t.trial.Records, func(record history.Record) bool { return !record.Certain() })
	if unfinished || guessed || t.callsJudged() || t.shape == contract.InProcess && t.expect == contract.Rejected {
		return nil
	}
	return sameIDs(r.suspicions(), interferences)
}

// confirmAccompanied fails a scenario that passes alone, and goes wrong in the same way each time that it is not.
func (c *scenarioCase) confirmAccompanied() {
	if c.Status != Passed || len(c.accompanied) < accompaniedRounds {
		return
	}
	repeated := sameIDs(c.accompanied[0].interference(), c.accompanied[1].interference())
	if len(repeated) == 0 {
		return
	}
	repeated[0].Cause = "it happens only beside other messages: the service shares a counter between them, or retries a whole batch"
	c.rest(Failed, c.accompanied[0], repeated[:1])
	c.Flaky = false
}

// needsCompany reports whether the wave must be repeated to decide the scenario.
func (c *scenarioCase) needsCompany() bool {
	switch {
	case c.Status != Passed || len(c.accompanied) >= accompaniedRounds || c.scenario.Hooked() || c.scenario.Wedging() || c.first[0].callsJudged():
		return false
	case len(c.accompanied) == 0:
		return len(c.first.interference()) > 0
	}
	return len(c.accompanied[0].interference()) > 0
}
