package judge

import (
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// Some services send a request on a connection that is in a long poll before they publish, as Spring
// Kafka does by default. Some of their records then appear half a second after the attempt, while the
// next attempt keeps its time: attempts at 0, 1, 3 and 7 s show at 0.5, 1.5, 3 and 7.5 s.
const (
	longPoll = 500 * time.Millisecond
	// leastDelayHeld keeps half a second from being taken for, or hiding, a wait of the policy.
	leastDelayHeld = 900 * time.Millisecond
	warmUp         = 2 * time.Second
)

// showsHeldRecords reports whether the first answer to some probe took one long poll. The
// first probes are no evidence, since a service that has just started is slow for other reasons.
func (o *Operation) showsHeldRecords() bool {
	shortest := o.policy.delay(1)
	if o.policy.Shapes[0] == contract.InProcess {
		shortest = o.policy.total()
	}
	return shortest >= leastDelayHeld && o.policy.rules.TimeWarp <= 1 && slices.ContainsFunc(o.history.Trials, func(trial *history.Trial) bool {
		warm := trial.Sent.At-o.history.Trials[0].Sent.At > warmUp
		// In process, a probe that recovers may rightly take half a second.
		waits := o.policy.Shapes[0] == contract.InProcess && o.scenarios[trial.Probe].Expect == contract.Recovered
		return warm && !waits && len(trial.Records) > 0 && o.policy.window(longPoll).holds(trial.Records[0].At-trial.Sent.At)
	})
}

// slowestAtOnce is the latest that a record may come for which no wait is due.
func (o *Operation) slowestAtOnce() time.Duration {
	if o.holdsRecords {
		return o.policy.window(longPoll).To
	}
	return o.policy.window(0).To
}

// allowForHolding gives the window of a gap between two records, moved by one long poll if the gap
// then fits: later if only this record was held, earlier if only the one before was.
func (r *reading) allowForHolding(allowed Window, took time.Duration) Window {
	if !r.holdsRecords || allowed.holds(took) {
		return allowed
	}
	shift := longPoll
	if r.held {
		shift = -longPoll
	}
	moved := Window{From: allowed.From + shift, Due: allowed.Due, To: allowed.To + shift}
	if !moved.holds(took) {
		return allowed
	}
	r.held, r.allowedForHolding = !r.held, true
	return moved
}
