// Package schedule says what a correct service does with a probe, as data. It is the only code that
// knows what the retry shapes mean: the judge, the plan, the watch and discovery all read its values.
package schedule

import (
	"slices"
	"time"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Sign is something that can be seen of a probe.
type Sign string

// The signs.
const (
	// Attempt is a call that the stand-in fails, or the first that it lets through afterwards.
	Attempt    Sign = "call"
	Retry      Sign = "retry"
	DeadLetter Sign = "dead letter"
	Reply      Sign = "reply"
	// Effect is a call that succeeds, for a probe whose calls are not made to fail.
	Effect Sign = "effect"
	// Send is a record on a channel that is no route of the operation.
	Send Sign = "send"
	// Stray is a record on another operation's route. No schedule has it.
	Stray Sign = "stray"
)

// The outcomes that no document can ask for.
const (
	// Ignored is poison that causes nothing at all.
	Ignored contract.Outcome = "ignored"
	// Survived is a message that outlived a crash.
	Survived contract.Outcome = "survived"
)

// Step is one sign and when it is due. Its numbers count from the probe, so hiding a step changes no other.
type Step struct {
	Sees Sign
	// At is the address of a record.
	At string
	// Wait is the sum of the Waits before the step. Attempts of unknown length come on top.
	contract.Wait
	Waits, Attempts int
	// Variance is that of the sum, in square seconds, if each wait is spread evenly.
	Variance float64
	// After indexes the step that this one is timed from, or is -1 for the probe.
	After int
	// Deadline is zero for a step that must keep its time. Otherwise the step may come this long after it is due.
	Deadline time.Duration
	// Before, if set, is when the step would be due had it followed retries that cannot be seen.
	Before contract.Wait
}

// Since gives the waits between an earlier step and this one.
func (s Step) Since(earlier Step) contract.Wait {
	return contract.Wait{Due: s.Due - earlier.Due, Spread: s.Spread - earlier.Spread}
}

func (s *Step) wait(w contract.Wait) {
	s.Wait, s.Waits, s.Variance = s.Plus(w), s.Waits+1, s.Variance+w.Spread.Seconds()*w.Spread.Seconds()/3
}

// Anchors reports whether later steps may be timed from this one.
func (s Step) Anchors() bool {
	return s.Deadline == 0 || s.After < 0 && (s.Sees == Retry || s.Sees == Attempt)
}

// Schedule is one whole way to treat a probe.
type Schedule struct {
	Shape   contract.Shape
	Outcome contract.Outcome
	// Mistake is empty for a schedule that the contract allows.
	Mistake Mistake
	Steps   []Step
	// Delays are the waits that it goes through.
	Delays []contract.Wait
	// Total is when its outcome is due, and Quiet the wait after which one more retry would follow.
	Total, Quiet contract.Wait

	operation *contract.Operation
	sends     []string
	view      View
	// mustShow marks a schedule that is no excuse for silence.
	mustShow bool
	// guessed marks one whose number of retries nobody stated.
	guessed bool
}

// UsesUp reports whether the schedule goes as far into the retry policy as a probe can: to its end, or if it has none, to a recovery.
func (s Schedule) UsesUp() bool {
	if s.operation != nil && s.operation.Unlimited() {
		return s.Outcome == contract.Recovered && (!s.guessed || s.Shows(Retry) && s.Shows(Reply))
	}
	return s.Outcome == contract.Exhausted
}

// Jittered reports whether any of the waits is drawn at random.
func (s Schedule) Jittered() bool { return s.Total.Spread > 0 }

// From gives the step that step i is timed from. The probe is the zero Step.
func (s Schedule) From(i int) Step {
	if after := s.Steps[i].After; after >= 0 {
		return s.Steps[after]
	}
	return Step{}
}

// Shows reports whether one of the steps is that sign.
func (s Schedule) Shows(sign Sign) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Sees == sign })
}

// Shapes gives those that an operation may have. Retries that cannot be watched are as good as in process.
func Shapes(operation *contract.Operation, retriesShow bool) []contract.Shape {
	if operation.Retry == nil || !retriesShow {
		return []contract.Shape{contract.InProcess}
	}
	return operation.Retry.Shapes
}

// For gives every correct way to treat a scenario's probe under a shape, with every step that could ever be seen.
// Where any number of attempts may fail, it gives two: the number that was seen, and the most.
// Under unlimited retries, a probe that always fails is exhausted once it has been followed for long enough.
func For(operation *contract.Operation, scenario *scenarios.Scenario, shape contract.Shape, retriesSeen int) []Schedule {
	base := Schedule{Shape: shape, operation: operation}
	for _, match := range scenario.Matches {
		if match.Role == contract.AsSend && !slices.Contains(base.sends, match.Address) {
			base.sends = append(base.sends, match.Address)
		}
	}
	var backoff contract.Backoff
	most := 0
	if retry := operation.Retry; retry != nil {
		backoff, most = retry.Backoff, retry.MaxAttempts
	}
	if operation.Unlimited() {
		most = max(most, retriesSeen)
	}
	var all []Schedule
	for _, outcome := range outcomes(operation, scenario) {
		counts := []int{0}
		switch {
		case outcome == contract.Exhausted && most == 0:
			outcome = contract.Rejected
		case outcome == contract.Exhausted:
			counts[0] = most
		case outcome == contract.Recovered && scenario.Failures > 0:
			counts[0] = scenario.Failures
		case outcome == contract.Recovered:
			counts = slices.Compact([]int{min(max(1, retriesSeen), most), most})
		}
		if base.guessed = outcome == contract.Recovered && scenario.Failures == 0; scenario.Rejects && most > 0 {
			base.Quiet = operation.Retry.Wait(backoff.Delay(1))
		}
		for _, retries := range counts {
			base.Outcome, base.mustShow = outcome, scenario.Expect == "" && outcome != contract.Handled && outcome != Ignored
			all = append(all, base.with(retries, backoff.Delay))
		}
	}
	if scenario.Poison() && operation.Reply != nil && len(operation.Dependencies) > 0 {
		// Poison owes no reply once its call shows that it was taken up.
		base.Outcome, base.mustShow = contract.Handled, true
		base.Steps = []Step{{Sees: Effect, Attempts: 1, After: -1, Deadline: contract.Longest}}
		all = append(all, base)
	}
	return all
}

// outcomes lets a generated probe take any route, as long as it does not vanish where that would show. The likeliest is first.
func outcomes(operation *contract.Operation, scenario *scenarios.Scenario) []contract.Outcome {
	if scenario.Expect != "" {
		return []contract.Outcome{scenario.Expect}
	}
	var all []contract.Outcome
	add := func(outcome contract.Outcome, allowed bool) {
		if allowed {
			all = append(all, outcome)
		}
	}
	retries, deadLetters := operation.Retry != nil, operation.DeadLetter != nil
	add(contract.Handled, !scenario.Poison())
	add(contract.Exhausted, retries)
	add(contract.Rejected, deadLetters)
	// A call for bytes that do not parse may only report them.
	add(contract.Handled, scenario.Poison() && (scenario.Kind != scenarios.Unparseable || operation.Reply != nil))
	add(contract.Recovered, retries && (!scenario.Poison() || operation.Reply != nil))
	add(Ignored, scenario.Poison() && (!deadLetters || scenario.Kind == scenarios.Tombstone))
	return all
}

// with lays out the steps of so many retries.
func (s Schedule) with(retries int, delay func(k int) time.Duration) Schedule {
	s.Steps, s.Delays = make([]Step, 0, 2*retries+3), make([]contract.Wait, retries)
	var now Step
	see := func(sign Sign, address string, deadline time.Duration) {
		now.Sees, now.At, now.Deadline = sign, address, deadline
		s.Steps = append(s.Steps, now)
	}
	attempt := func() {
		now.Attempts++
		see(Attempt, "", 0)
	}
	publish := func(k int, shapes ...contract.Shape) {
		if slices.Contains(shapes, s.Shape) {
			see(Retry, s.operation.Retry.Address(k), 0)
		}
	}
	if s.Outcome != Ignored {
		attempt()
	}
	for k := 1; k <= retries; k++ {
		publish(k, contract.PublishThenWait, contract.HandOver)
		s.Delays[k-1] = s.operation.Retry.Wait(delay(k))
		now.wait(s.Delays[k-1])
		publish(k, contract.WaitThenPublish)
		attempt()
	}
	if s.Total = now.Wait; retries > 0 {
		s.Quiet = s.operation.Retry.Wait(delay(retries + 1))
	}
	switch route := s.operation.DeadLetter; s.Outcome {
	case contract.Exhausted:
		if s.operation.Unlimited() {
			break
		}
		if publish(retries+1, contract.HandOver); route != nil {
			see(DeadLetter, route.Channel.Address, 0)
		}
	case contract.Rejected:
		if route != nil {
			see(DeadLetter, route.Channel.Address, route.Wait)
		}
	case contract.Handled, contract.Recovered:
		// Work that succeeds may take any time.
		if reply := s.operation.Reply; reply != nil {
			see(Reply, reply.Channel.Address, contract.Longest)
		} else {
			see(Effect, "", contract.Longest)
		}
	}
	now = Step{}
	for _, address := range s.sends {
		see(Send, address, contract.Longest)
	}
	return s
}

// LongestWait gives when the first of the longest waits begins, and its index among the Delays, or -1 if there are none.
func (s Schedule) LongestWait() (begins time.Duration, index int) {
	var sum contract.Wait
	index = -1
	for i, delay := range s.Delays {
		if index < 0 || delay.Due > s.Delays[index].Due {
			begins, index = sum.Due, i
		}
		sum = sum.Plus(delay)
	}
	return begins, index
}

// UsingUp gives the schedule of a probe that always fails, as a broker shows it.
func UsingUp(operation *contract.Operation, shape contract.Shape) Schedule {
	return For(operation, &scenarios.Scenario{Expect: contract.Exhausted}, shape, 0)[0].SeenThrough(View{})[0]
}

// AfterCrash gives all that is asked of a probe whose service was killed in mid-retry: an outcome, at any time.
func AfterCrash(operation *contract.Operation, replied bool) Schedule {
	step := Step{Sees: Effect, After: -1, Deadline: contract.Longest}
	switch {
	case replied, operation.Unlimited() && operation.Reply != nil:
		step.Sees, step.At = Reply, operation.Reply.Channel.Address
	case !operation.Unlimited():
		step.Sees, step.At = DeadLetter, operation.DeadLetter.Channel.Address
	}
	return Schedule{Outcome: Survived, Steps: []Step{step}, Total: UsingUp(operation, contract.InProcess).Total}
}
