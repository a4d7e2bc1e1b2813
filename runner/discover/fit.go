package discover

import (
	"math"
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// Some clients, Spring Kafka's among them, publish a record either at once or one long poll after
// the attempt, while the next attempt keeps its time: 0, 1, 3 and 7 s show as 0.5, 1.5, 3 and 7.5 s.
const (
	longPoll       = 500 * time.Millisecond
	leastDelayHeld = 900 * time.Millisecond
)

// Up to its noise any lateness is as likely as another, on a quiet machine and on busier ones.
var noises = []time.Duration{25 * time.Millisecond, 100 * time.Millisecond, 300 * time.Millisecond}

// timeline is the gaps that each trial showed, and what they stand for.
type timeline struct {
	gaps [][]time.Duration
	// steps gives the number of the delay in each gap, from 1, or 0 where the shape has none.
	steps []int
	// attempt is the time that was taken off the gaps.
	attempt time.Duration
}

// oddAttempt is the cost of attempts that take long.
const oddAttempt = 6

// withAndWithoutAttempts adds the timeline less the time of an attempt, which the first gap with no wait shows.
// Gaps of 0.4, 1.4 and 1.4 s are waits of 1 s.
func (t timeline) withAndWithoutAttempts() []timeline {
	bare := slices.Index(t.steps, 0)
	if bare < 0 {
		return []timeline{t}
	}
	attempt := contract.Longest
	for _, gaps := range t.gaps {
		attempt = min(attempt, gaps[bare])
	}
	return t.withAndWithout(attempt, bare)
}

// withAndWithout takes an attempt off each gap that holds a wait, and off the bare one.
func (t timeline) withAndWithout(attempt time.Duration, bare int) []timeline {
	if attempt < together {
		return []timeline{t}
	}
	less := timeline{steps: t.steps, attempt: attempt}
	for _, gaps := range t.gaps {
		gaps = slices.Clone(gaps)
		for i := range gaps {
			// A second gap with no wait holds no attempt either.
			if t.steps[i] > 0 || i == bare {
				gaps[i] -= less.attempt
			}
		}
		less.gaps = append(less.gaps, gaps)
	}
	return []timeline{t, less}
}

// fit is one explanation of a timeline.
type fit struct {
	backoff contract.Backoff
	jitter  float64
	kind    contract.JitterKind
	cost    float64
	// close counts the trials in which every gap was as the schedule says.
	close int
}

// gapCost is the cost of a gap that is off from its delay. A wait ends late and never early, but a
// gap may be short by the credit with which its first record was seen late.
func gapCost(off, spread, credit, noise time.Duration) float64 {
	const clockGrain = 10 * time.Millisecond
	base := math.Log(float64(noise+2*spread) / float64(noises[0]))
	early := -off - spread - clockGrain
	switch {
	case early <= 0:
		return base + 3*math.Log1p(float64(max(0, off-spread-noise))/float64(noise/2))
	case early <= credit:
		return base + min(3, float64(early)/float64(clockGrain))
	}
	return base + 3 + 5*math.Log1p(float64(early-credit)/float64(clockGrain))
}

func isLongPoll(gap time.Duration) bool {
	return gap > longPoll-50*time.Millisecond && gap < atOnce
}

// holdsRecords reports whether the first answer to some probe took one long poll.
func (t timeline) holdsRecords() bool {
	return t.steps[0] == 0 && slices.ContainsFunc(t.gaps, func(gaps []time.Duration) bool { return isLongPoll(gaps[0]) })
}

// score adds the cost of every gap, and gives up once the fit costs more than limit.
func (t timeline) score(f fit, delays []time.Duration, noise time.Duration, limit float64) fit {
	mayHold := f.backoff.Delay(1) >= leastDelayHeld && t.holdsRecords()
	for _, gaps := range t.gaps {
		var credit, before time.Duration
		held, near := false, true
		for i, gap := range gaps {
			delay := delays[t.steps[i]]
			wait := f.wait(delay, before)
			off, spread := gap-wait.Due, wait.Spread
			if delay > 0 {
				before = gap
			}
			cost := gapCost(off, spread, credit, noise+delay/200)
			shifted := off - longPoll
			if held {
				shifted = off + longPoll
			}
			if other := 1 + gapCost(shifted.Abs(), spread, 0, noise+delay/200); mayHold && other < cost {
				cost, off, held = other, shifted, !held
			}
			f.cost, credit = f.cost+cost, min(max(0, credit+off), atOnce)
			if f.cost > limit {
				return f
			}
			near = near && (off.Abs() <= together+delay/50 || i == 0 && delay == 0)
		}
		if near {
			f.close++
		}
	}
	return f
}

// waits gives, for each delay that shows, the values that it may have.
func (t timeline) waits() [][]time.Duration {
	var waits [][]time.Duration
	for i, step := range t.steps {
		if step == 0 {
			continue
		}
		least, sum := contract.Longest, time.Duration(0)
		for _, gaps := range t.gaps {
			least, sum = min(least, gaps[i]), sum+gaps[i]
		}
		values := []time.Duration{least, sum / time.Duration(len(t.gaps))}
		if t.holdsRecords() {
			values = append(values, least-longPoll, least+longPoll)
		}
		waits = append(waits, values)
	}
	return waits
}

// fitsOf gives each schedule with each share of jitter that may show, and the list of the waits as they were.
func (t timeline) fitsOf(candidates []contract.Backoff) (fits []fit) {
	for _, backoff := range candidates {
		fits = append(fits, fit{backoff: backoff, cost: oddBackoff(backoff)})
		for i := 0; i < len(jitters) && t.showsJitter(); i++ {
			fits = append(fits, fit{backoff: backoff, jitter: jitters[i], cost: oddBackoff(backoff) + oddJitter})
		}
	}
	if waits := t.waits(); len(waits) > 1 {
		list := listNear(waits)
		fits = append(fits, fit{backoff: list, cost: oddBackoff(list)})
	}
	return fits
}

// best gives the likeliest schedule, and one of another strategy that has the same waits, if any has.
func (t timeline) best() (best fit, rival *contract.Backoff) {
	best.cost = math.Inf(1)
	waits := t.waits()
	candidates := backoffsNear(waits)
	for _, start := range append(t.fitsOf(candidates), t.drawnFits()...) {
		delays := delaysOf(start.backoff, len(waits))
		for i, noise := range noises {
			if scored := t.score(start, delays, noise, best.cost); scored.cost+float64(i) < best.cost {
				best, best.cost = scored, scored.cost+float64(i)
			}
		}
	}
	if t.attempt > 0 {
		best.cost += oddAttempt
	}
	for _, other := range candidates {
		if other.Strategy != best.backoff.Strategy && other.Initial == best.backoff.Initial && slices.Equal(delaysOf(other, len(waits)), delaysOf(best.backoff, len(waits))) &&
			(rival == nil || oddBackoff(other) < oddBackoff(*rival)) {
			rival = &other
		}
	}
	return best, rival
}

// delaysOf gives delays 1 to n, after a zero for the gaps that hold none.
func delaysOf(backoff contract.Backoff, n int) []time.Duration {
	delays := make([]time.Duration, n+1)
	for k := 1; k <= n; k++ {
		delays[k] = backoff.Delay(k)
	}
	return delays
}
