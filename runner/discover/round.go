package discover

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// Costs here and in fit.go are negative log-likelihoods, so they add up, and one unit more makes
// an explanation e times less likely.

// oddness is the cost of a person having typed a duration.
func oddness(d time.Duration) float64 {
	if d == 0 {
		return 0
	}
	cost := oddDigits(d.Milliseconds())
	if d%time.Minute == 0 {
		cost = min(cost, oddDigits(int64(d/time.Minute)))
	}
	if d < 50*time.Millisecond {
		// So short a wait is more often the time that the service takes.
		cost += 8
	}
	return cost
}

func oddDigits(n int64) float64 {
	switch digits := strings.TrimRight(strconv.FormatInt(n, 10), "0"); {
	case digits == "1":
		return 0
	case slices.Contains([]string{"2", "3", "5"}, digits):
		return 0.7
	case len(digits) == 1 || digits == "15" || digits == "25":
		return 2
	case len(digits) == 2 && digits[1] == '5':
		return 3.5
	default:
		return 5 * float64(len(digits))
	}
}

func oddMultiplier(multiplier float64) float64 {
	switch multiplier {
	case 2:
		return 0
	case 1.5, 3:
		return 1.5
	case 1.2, 1.25:
		return 4.5
	}
	return 2.5 + oddDigits(int64(math.Round(multiplier*100)))*0.75
}

// oddBackoff is the cost of a person having configured a schedule.
func oddBackoff(b contract.Backoff) float64 {
	cost := oddness(b.Initial)
	switch {
	case b.Strategy == contract.List:
		// Any waits make a list, so it must cost more than a rule that gives the same, and than noise.
		cost = 4
		for _, delay := range b.Delays {
			if cost += 2 + oddness(delay); delay == 0 {
				cost += 3
			}
		}
	case b.Strategy == contract.Exponential:
		cost += 0.5 + oddMultiplier(b.Multiplier)
	case b.Strategy == contract.Linear && b.Increment == b.Initial:
		cost += 1.5
	case b.Strategy == contract.Linear:
		// A step that is small beside the delay is more often noise.
		cost += 3.5 + oddness(b.Increment) + 3*max(0, math.Log(float64(b.Initial)/float64(4*b.Increment)))
	}
	if b.Cap > 0 {
		cost += 2.5 + oddness(b.Cap)
	}
	return cost
}

// roundNear gives the round durations on both sides of each measured one.
func roundNear(measured ...time.Duration) []time.Duration {
	var round []time.Duration
	for _, d := range measured {
		if d < 10*time.Millisecond {
			round = append(round, 0)
			continue
		}
		leading := time.Duration(math.Pow(10, math.Floor(math.Log10(float64(d)))))
		for _, unit := range []time.Duration{leading, leading / 2, leading / 10, time.Second, time.Minute} {
			if below := d.Truncate(unit); unit <= d {
				round = append(round, below, below+unit)
			}
		}
		if d < atOnce {
			round = append(round, 0)
		}
	}
	slices.Sort(round)
	return slices.Compact(round)
}

// backoffsNear gives the schedules that a person might have configured to get about these waits.
// Each wait is given as the values that it may stand for.
func backoffsNear(waits [][]time.Duration) []contract.Backoff {
	if len(waits) == 0 {
		return []contract.Backoff{{Strategy: contract.Fixed}}
	}
	var all []contract.Backoff
	caps := roundNear(waits[len(waits)-1]...)
	for _, initial := range roundNear(waits[0]...) {
		all = append(all, contract.Backoff{Strategy: contract.Fixed, Initial: initial})
		// Growing from nothing cannot be told from a shape whose first gap holds no wait.
		if len(waits) == 1 || initial == 0 {
			continue
		}
		for _, growing := range growthsFrom(initial, waits[1]) {
			all = append(all, growing)
			for _, limit := range caps {
				if growing.Cap = limit; len(waits) > 2 && limit >= growing.Uncapped(2) && limit < growing.Uncapped(len(waits)) {
					all = append(all, growing)
				}
			}
		}
	}
	return all
}

// listNear gives the list of the roundest delays that are about as long as the shortest of each wait.
func listNear(waits [][]time.Duration) contract.Backoff {
	list := contract.Backoff{Strategy: contract.List}
	for _, values := range waits {
		cost := func(delay time.Duration) float64 {
			return oddness(delay) + gapCost(values[0]-delay, 0, longPoll, together+delay/50)
		}
		list.Delays = append(list.Delays, slices.MinFunc(roundNear(values...), func(a, b time.Duration) int { return cmp.Compare(cost(a), cost(b)) }))
	}
	for n := len(list.Delays); n > 1 && list.Delays[n-1] == list.Delays[n-2]; n-- {
		list.Delays = list.Delays[:n-1]
	}
	return list
}

func growthsFrom(initial time.Duration, second []time.Duration) []contract.Backoff {
	var all []contract.Backoff
	increments, multipliers := []time.Duration{initial}, []float64{1.2, 1.25, 1.5, 2, 2.5, 3, 4, 5, 10}
	for _, wait := range second {
		increments = append(increments, wait-initial)
		if ratio := math.Round(10*float64(wait)/float64(initial)) / 10; ratio > 1 && ratio <= 1000 && !slices.Contains(multipliers, ratio) {
			multipliers = append(multipliers, ratio)
		}
	}
	for _, multiplier := range multipliers {
		all = append(all, contract.Backoff{Strategy: contract.Exponential, Initial: initial, Multiplier: multiplier})
	}
	for _, increment := range roundNear(increments...) {
		if increment > 0 {
			all = append(all, contract.Backoff{Strategy: contract.Linear, Initial: initial, Increment: increment})
		}
	}
	return all
}
