package judge

import (
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Blindness is why a stand-in cannot show a service's attempts.
type Blindness int

// The reasons. A trial that fits its schedule in spite of one is sound.
const (
	Sighted Blindness = iota
	NeverCalled
	// NoToken is a relay that had to cut any bytes, a pool's own too.
	NoToken
	// EndlessRepeats is a driver that never reports a cut, and SlowRepeats one whose repeats are as far apart as retries.
	EndlessRepeats
	SlowRepeats
)

// RepeatWindow is how soon after a cut the same bytes are the driver's doing, and no retry. It is well below a halved wait.
func RepeatWindow(retry *contract.Retry) time.Duration {
	window := longestRepeat
	for k := 1; retry != nil && k <= max(1, len(retry.Backoff.Delays)); k++ {
		window = min(window, retry.Wait(retry.Backoff.Delay(k)).Least()*2/5)
	}
	return window
}

// BlindTo tells from all its calls whether the attempts at a dependency could be seen.
func (a *Assessment) BlindTo(dependency int) Blindness {
	blindness, repeats := NeverCalled, -1
	for _, t := range a.Trials {
		for _, call := range t.Calls {
			switch {
			case call.Dependency != dependency:
				continue
			case call.By == history.ByTime && a.relayed(dependency):
				return NoToken
			case call.Repeats >= history.MostRepeats:
				return EndlessRepeats
			case !call.Failed || call.ForOthers:
			case repeats < 0:
				repeats = call.Repeats
			case repeats != call.Repeats:
				// A driver repeats each attempt equally often, so some of its repeats were taken for attempts.
				blindness = SlowRepeats
			}
			if blindness == NeverCalled {
				blindness = Sighted
			}
		}
	}
	return blindness
}

func (o *Operation) relayed(dependency int) bool {
	return dependency < len(o.Plan.Dependencies) && o.Plan.Dependencies[dependency].Type == contract.TCP
}

// wouldShowCall reports whether the stand-in would know a call for a probe. A relay goes by the token alone, which poison may have lost.
func (o *Operation) wouldShowCall(probe scenarios.Probe) bool {
	if probe.Defect == nil || slices.ContainsFunc(o.Plan.Dependencies, func(d contract.Dependency) bool { return d.Type != contract.TCP }) {
		return true
	}
	return probe.Fresh() && !slices.ContainsFunc(probe.Defect.Location.Path, scenarios.IsID)
}

// mustRunApart reports whether a trial went otherwise than planned because we failed a call that it shared.
// A service may also take a batch that failed apart, and try each message on its own.
func (t *Trial) mustRunApart() bool {
	return t.Crash == nil && slices.ContainsFunc(t.Calls, func(call history.Call) bool { return call.ForOthers || call.Shared && call.Failed && t.Flaw >= Early })
}

// setApart gives such a trial the events and schedules that are left. A probe that only we made fail is handled if its last call
// succeeds, and else has used up the policy in its last calls. Any other may end in any way, but must not vanish.
func (o *Operation) setApart(t *Trial, shape contract.Shape, k known) (all []schedule.Schedule) {
	outcomes, view := []contract.Outcome{contract.Handled, contract.Recovered}, schedule.View{Effects: true, Move: o.moveDelay(t)}
	calls, succeeded := t.Calls, !t.Calls[len(t.Calls)-1].Failed
	switch {
	case t.Source.Kind != scenarios.DependencyDown && (t.Source.Fails() || t.Source.Expect == "" && !k.handled[t.Probe]):
		if outcomes = append(outcomes, contract.Exhausted); o.Plan.DeadLetter != nil {
			outcomes = append(outcomes, contract.Rejected)
		}
	case !succeeded && !o.Plan.Unlimited():
		calls = slices.DeleteFunc(slices.Clone(calls), func(call history.Call) bool { return !call.Failed })
		calls = calls[max(0, len(calls)-1-len(schedule.UsingUp(o.Plan.Operation, shape).Delays)):]
		outcomes, view.Attempts = []contract.Outcome{contract.Exhausted}, true
	}
	t.Apart = true
	t.Events = o.eventsOf(t, calls, view.Attempts)
	for _, outcome := range outcomes {
		for _, s := range schedule.For(o.Plan.Operation, &scenarios.Scenario{Expect: outcome}, shape, t.Count(schedule.Retry)) {
			all = append(all, s.SeenThrough(view)...)
		}
	}
	return all
}

// MayFailOn reports whether the calls that the trial is held to may not be its last.
func (t *Trial) MayFailOn() bool { return t.Apart && t.Shows(schedule.Attempt) && !t.Ended }

// retriedAfterSuccess gives the first call that repeats one which succeeded. A handler may make any number of calls,
// so it takes the same request after each of the policy's next two waits. One wait will do for the last, but not on a relay, whose requests all look alike.
func (o *Operation) retriedAfterSuccess(calls []history.Call) *history.Call {
	const telling = 2
	retry, first := o.Plan.Retry, slices.IndexFunc(calls, func(call history.Call) bool { return !call.Failed })
	if retry == nil || first < 0 || calls[first].By != history.ByToken {
		return nil
	}
	needed, relayed := min(telling, retry.MaxAttempts-first), o.relayed(calls[first].Dependency)
	if retry.Unlimited {
		needed = telling
	}
	var again []*history.Call
	attempt, last := calls[first], calls[first]
	for i := first + 1; i < len(calls) && len(again) < needed; i++ {
		wait, gap := retry.Wait(retry.Backoff.Delay(first+len(again)+1)), calls[i].From-last.To
		switch last = calls[i]; {
		case gap <= AtOnce:
		case last.Failed, last.Request != attempt.Request, last.Dependency != attempt.Dependency, relayed && (needed < telling || wait.Least() <= AtOnce),
			gap < earliest(wait), gap > wait.Most()+Inexact(wait.Due)+usualLag:
			return nil
		default:
			again = append(again, &calls[i])
		}
	}
	if len(again) < max(1, needed) {
		return nil
	}
	return again[0]
}

// CalledAgain gives the event of that call, or nil.
func (t *Trial) CalledAgain() *Event {
	if i := slices.IndexFunc(t.Events, func(e Event) bool { return e.Again && e.Sees == schedule.Attempt }); i >= 0 {
		return &t.Events[i]
	}
	return nil
}

// Succeeded reports whether a call of the trial was let through. Later ones do not undo that.
func (t *Trial) Succeeded() bool {
	return slices.ContainsFunc(t.Calls, func(call history.Call) bool { return !call.Failed })
}

// PassedCheck reports whether the probe has a check, which found its effect.
func (t *Trial) PassedCheck() bool {
	return t.Checked && !slices.ContainsFunc(t.Hooks, func(failure history.HookFailure) bool { return failure.Check })
}
