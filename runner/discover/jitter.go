package discover

import (
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
)

var jitters = []float64{0.1, 0.2, 0.3, 0.5}

const (
	// oddJitter is the cost of there being any.
	oddJitter = 6
	// A decorrelated wait is at most this many times the one before.
	decorrelation = 3
)

// showsJitter reports whether there are enough gaps to tell jitter from a schedule.
func (t timeline) showsJitter() bool {
	const manyWaits = 10
	return len(t.gaps) > 1 || len(t.steps) > manyWaits
}

// varies reports whether some wait was far longer in one trial than in another.
func (t timeline) varies() bool {
	return slices.ContainsFunc(t.waits(), func(values []time.Duration) bool {
		least, mean := values[0], values[1]
		return mean-least > together+least/10
	})
}

// wait gives what the fit makes of a delay, after a wait that took so long.
func (f fit) wait(delay, before time.Duration) contract.Wait {
	if base := f.backoff.Initial / decorrelation; f.kind == contract.DecorrelatedJitter && delay > 0 {
		most := min(delay, decorrelation*max(base, before))
		return contract.Wait{Due: (most + base) / 2, Spread: max(0, most-base) / 2}
	}
	return (&contract.Retry{Jitter: f.jitter, JitterKind: f.kind}).Wait(delay)
}

// drawnFits gives the schedules whose delays may be the upper bounds of the waits, under each kind of jitter.
func (t timeline) drawnFits() (fits []fit) {
	var bounds [][]time.Duration
	var all []time.Duration
	for i, step := range t.steps {
		var gaps []time.Duration
		for j := 0; j < len(t.gaps) && step > 0; j++ {
			gaps = append(gaps, t.gaps[j][i])
		}
		if all = append(all, gaps...); len(gaps) > 0 {
			// Few waits come near their bound.
			bounds = append(bounds, []time.Duration{slices.Max(gaps), 2 * slices.Max(gaps)})
		}
	}
	if len(bounds) == 0 || !t.showsJitter() {
		return nil
	}
	bounds[len(bounds)-1] = append(bounds[len(bounds)-1], slices.Max(all))
	add := func(backoff contract.Backoff, kind contract.JitterKind, odd float64) {
		fits = append(fits, fit{backoff: backoff, kind: kind, cost: odd + oddJitter})
	}
	for _, backoff := range backoffsNear(bounds) {
		add(backoff, contract.FullJitter, oddBackoff(backoff))
		add(backoff, contract.EqualJitter, oddBackoff(backoff))
	}
	for _, base := range roundNear(slices.Min(all)) {
		for _, limit := range append(roundNear(slices.Max(all)), 0) {
			backoff := contract.Backoff{Strategy: contract.Exponential, Initial: base, Multiplier: decorrelation, Cap: limit}
			odd := oddBackoff(backoff)
			backoff.Initial *= decorrelation
			add(backoff, contract.DecorrelatedJitter, odd)
		}
	}
	return fits
}
