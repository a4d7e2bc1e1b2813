package discover

import (
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// partialTotals gives the least time to the reply of a probe that fails k times, by k.
func (e Evidence) partialTotals() map[int]time.Duration {
	totals := map[int]time.Duration{}
	for _, scenario := range e.partWay() {
		for _, trial := range e.trialsOf(scenario) {
			if n := len(trial.Records); n > 0 && !e.courseOf(trial).failed() {
				totals[scenario.Failures] = trial.Records[n-1].At - trial.Sent.At
			}
		}
	}
	return totals
}

func (d *Draft) fromTotals(courses []course, partial map[int]time.Duration) {
	var totals []time.Duration
	for _, c := range courses {
		totals = append(totals, c.deadLetter.At-c.Sent.At)
	}
	slices.Sort(totals)
	best, retries := guessFromTotals(totals, partial, countIn(*courses[0].deadLetter))
	d.Shape, d.Retries, d.Backoff, d.totalOnly = contract.InProcess, retries, best.backoff, true
	// The first trial may have queued behind something else, so two have to agree.
	d.unclear = len(totals) < 2 || totals[1]-totals[0] > together+totals[0]/50
	d.Seen = fmt.Sprintf("was dead-lettered after %.2fs, with no retry message", totals[0].Seconds())
	d.doubt("Only the total time shows, so maxAttempts and the strategy are a guess that adds up to it. Take them from the service's settings, or name a dependency, whose calls show each attempt.")
}

// fromDeliveries reads the count of a broker that moves a message after its last delivery has had a wait like the others.
func (d *Draft) fromDeliveries(courses []course) {
	deliveries := courses[0].deadLetter.Deliveries
	line := timeline{steps: []int{1}}
	for _, c := range courses {
		line.gaps = append(line.gaps, []time.Duration{(c.deadLetter.At - c.Sent.At) / time.Duration(deliveries)})
	}
	best, _ := line.best()
	d.Shape, d.Retries, d.Backoff = contract.InProcess, deliveries-1, best.backoff
	d.Seen = fmt.Sprintf("was moved by the broker after %d deliveries, one every %.2fs", deliveries, line.gaps[0][0].Seconds())
	d.doubt("Only the total time shows, so the waits are taken to be alike. Name a dependency, whose calls show each attempt.")
}

// guessFromTotals explains retries of which only sums show. Totals are of all the waits, and
// partial has those of the first k. Counted is a number that the dead letter calls its count, or zero.
func guessFromTotals(totals []time.Duration, partial map[int]time.Duration, counted int) (best fit, retries int) {
	const mostGuessed = 10
	best.cost = math.Inf(1)
	total := slices.Min(totals)
	for n := 1; n <= max(mostGuessed, min(counted, MostRetries)); n++ {
		for _, unit := range []contract.Backoff{
			{Strategy: contract.Fixed}, {Strategy: contract.Linear}, {Strategy: contract.Exponential, Multiplier: 2},
			{Strategy: contract.Exponential, Multiplier: 1.5}, {Strategy: contract.Exponential, Multiplier: 3},
		} {
			share := float64(time.Second) / float64(startingAt(unit, time.Second).Total(n))
			for _, initial := range roundNear(time.Duration(float64(total) * share)) {
				f := fit{backoff: startingAt(unit, initial)}
				f.cost = oddBackoff(f.backoff) + oddCount(n, counted) + sumCost(total, f.backoff.Total(n))
				for k, took := range partial {
					if f.cost += sumCost(took, f.backoff.Total(k)); k > n {
						f.cost = math.Inf(1)
					}
				}
				if f.cost < best.cost {
					best, retries = f, n
				}
			}
		}
	}
	return best, retries
}

func startingAt(backoff contract.Backoff, initial time.Duration) contract.Backoff {
	if backoff.Initial = initial; backoff.Strategy == contract.Linear {
		backoff.Increment = initial
	}
	return backoff
}

// sumCost allows for the time of every attempt that a sum of waits includes.
func sumCost(took, due time.Duration) float64 {
	return gapCost(took-due, 0, 0, together+took/20)
}

func oddCount(n, counted int) float64 {
	switch {
	case n == counted:
		return -4
	case n == counted-1:
		// The number may count deliveries.
		return -2
	case n == 3:
		return 0
	case n <= 5:
		return 1.5
	}
	return 2.5
}
