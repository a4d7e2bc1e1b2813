package schedule

import (
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// Mistake names a usual way to get a policy wrong.
type Mistake string

// The mistakes. Where two give the same waits, the earlier one is named.
const (
	OneMore      Mistake = "one retry more"
	OneFewer     Mistake = "one retry fewer"
	NoBackoff    Mistake = "no backoff"
	NoCap        Mistake = "no cap"
	Doubled      Mistake = "doubled delays"
	Halved       Mistake = "halved delays"
	NextStep     Mistake = "delays one step ahead"
	FlatTimeout  Mistake = "the broker's own flat timeout"
	LastDoubled  Mistake = "a doubled last delay"
	LastHalved   Mistake = "a halved last delay"
	FirstDoubled Mistake = "a doubled first delay"
	Doubling     Mistake = "delays that double"
	OneMoreWait  Mistake = "one more wait before the dead letter"
	// Shorter has no schedule of its own: only many jittered waits together show it.
	Shorter Mistake = "shorter delays"
)

// Neighbours gives what the usual mistakes make of a schedule that uses up the policy, seen as it is seen.
func (s Schedule) Neighbours() []Schedule {
	if !s.UsesUp() {
		return nil
	}
	backoff, n := s.operation.Retry.Backoff, len(s.Delays)
	var all []Schedule
	add := func(mistake Mistake, retries int, delay func(k int) time.Duration) {
		wrong := s.with(retries, delay)
		if wrong.Mistake = mistake; !slices.Equal(wrong.Delays, s.Delays) {
			all = append(all, wrong.SeenThrough(s.view)...)
		}
	}
	doubled := func(k int) time.Duration { return 2 * backoff.Delay(k) }
	if !s.operation.Unlimited() {
		add(OneMore, n+1, backoff.Delay)
		add(OneFewer, n-1, backoff.Delay)
	}
	add(NoBackoff, n, func(int) time.Duration { return 0 })
	add(NoCap, n, backoff.Uncapped)
	add(Doubled, n, doubled)
	add(Halved, n, func(k int) time.Duration { return backoff.Delay(k) / 2 })
	add(NextStep, n, func(k int) time.Duration { return backoff.Delay(k + 1) })
	if s.view.Move > 0 {
		add(FlatTimeout, n, func(int) time.Duration { return s.view.Move })
	}
	if slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Waits >= n }) {
		add(LastDoubled, n, func(k int) time.Duration { return backoff.Delay(k) * time.Duration(1+k/n) })
		// Without jitter, that would come too early to fit at all.
		if s.Jittered() {
			add(LastHalved, n, func(k int) time.Duration { return backoff.Delay(k) / time.Duration(1+k/n) })
		}
	}
	// A total alone does not tell these from overhead, nor do records tell the second from a late one.
	if (s.Shows(Retry) || s.Shows(Attempt)) && backoff.Strategy == contract.Linear {
		add(Doubling, n, contract.Backoff{Strategy: contract.Exponential, Initial: backoff.Initial, Multiplier: 2, Cap: backoff.Cap}.Delay)
	}
	if s.Shows(Attempt) {
		add(FirstDoubled, n, func(k int) time.Duration { return backoff.Delay(k) * time.Duration(1+1/k) })
	}
	if s.Shows(Retry) && s.Shows(DeadLetter) && !s.view.Attempts && s.Quiet.Due > 0 {
		waiting := s.delayed(s.Quiet)
		waiting.Mistake = OneMoreWait
		all = append(all, waiting)
	}
	// Longer waits before each retry message look like a slow pickup, and a last wait that is cut short.
	if s.Shape == contract.PublishThenWait && slices.Contains(s.operation.Retry.Shapes, contract.WaitThenPublish) && !s.view.Attempts {
		s.Shape = contract.WaitThenPublish
		add(Doubled, n, doubled)
	}
	return all
}

// Shortest gives the schedule whose evenly spread waits a correct service's are at least as long as.
// That is the schedule itself, but decorrelated waits need never grow.
func (s Schedule) Shortest() Schedule {
	retry := s.operation.Retry
	if retry.JitterKind != contract.DecorrelatedJitter {
		return s
	}
	return s.with(len(s.Delays), func(k int) time.Duration { return min(retry.Backoff.Delay(k), retry.Backoff.Delay(1)) }).SeenThrough(s.view)[0]
}
