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

// anyOutcome gives the schedules of such a trial, whose failed calls are left out: it may end in any way, but must not vanish.
func (o *Operation) anyOutcome(t *Trial, shape contract.Shape) (all []schedule.Schedule) {
	for _, outcome := range []contract.Outcome{contract.Handled, contract.Recovered, contract.Exhausted, contract.Rejected} {
		for _, s := range schedule.For(o.Plan.Operation, &scenarios.Scenario{Expect: outcome}, shape, t.Count(schedule.Retry)) {
			if outcome != contract.Rejected || o.Plan.DeadLetter != nil {
				all = append(all, s.SeenThrough(schedule.View{Effects: true, Move: o.moveDelay(t)})...)
			}
		}
	}
	return all
}

// Succeeded reports whether a call of the trial was let through. Later ones do not undo that.
func (t *Trial) Succeeded() bool {
	return slices.ContainsFunc(t.Calls, func(call history.Call) bool { return !call.Failed })
}

// PassedCheck reports whether the probe has a check, which found its effect.
func (t *Trial) PassedCheck() bool {
	return t.Checked && !slices.ContainsFunc(t.Hooks, func(failure history.HookFailure) bool { return failure.Check })
}
