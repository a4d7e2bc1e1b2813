package contracttest

import (
	"cmp"
	"slices"
	"time"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
)

// beyondTime holds the findings that no late timer and no timeout can bring about.
var beyondTime = []verdict.ID{
	verdict.RetryMisrouted, verdict.MessageMisrouted, verdict.PayloadSchema, verdict.HeaderSchema,
	verdict.CorrelationLost, verdict.CounterWrong, verdict.OriginalAltered, verdict.KeyLost, verdict.HeaderLost,
	verdict.NothingPromised, verdict.NothingRun, verdict.PolicyNotExercised, verdict.AttemptsNotSeen,
	verdict.ID(history.Unusable), verdict.ID(history.ClockNotMoved),
}

// doubted gives a finding that the clock may have caused, unless the exit code rests on one that it cannot have.
// Outside is true if the service depends on something that kept real time.
func (d done) doubted(outside bool) (doubted verdict.ID) {
	if d.Discovery != nil {
		return d.Discovery.doubted()
	}
	v, certain := d.Result.Verdict, slices.Clone(beyondTime)
	if anyScenario(v, func(s verdict.Scenario) bool { return losesSome(s, d.Result.History.Elapsed()) }) {
		return ""
	}
	if !rebalanced(d.Result.History) {
		// Only a session that timed out could have had records read twice.
		certain = append(certain, verdict.RetryTooMany, verdict.RetryAfterDeadLetter, verdict.DeadLetterDuplicate, verdict.ReplyDuplicate)
	}
	if !anyTimeline(v, func(steps []verdict.Step) bool { return steps[len(steps)-1].At == nil }) {
		certain = append(certain, verdict.RetryTooFew)
	}
	// A due time from a clock that lags passes too soon.
	if !outside {
		certain = append(certain, verdict.RetryEarly)
	}
	for _, f := range v.AllFindings() {
		switch stands := slices.Contains(certain, f.ID); {
		case stands && f.Severity == verdict.Violation:
			return ""
		case !stands && f.Severity != verdict.Warning && doubted == "":
			doubted = f.ID
		}
	}
	return doubted
}

// longestInDoubt is the longest gap that late timers may have spoilt: of those that were late, or else all of the policy's waits.
func (d done) longestInDoubt(waits time.Duration) (longest time.Duration) {
	for _, operation := range d.Result.Verdict.Operations {
		for _, scenario := range operation.Scenarios {
			if !slices.ContainsFunc(scenario.Findings, func(f verdict.Finding) bool { return f.ID == verdict.RetryLate }) {
				continue
			}
			var before time.Duration
			for _, step := range scenario.Trials[scenario.Shown].Timeline {
				switch step.Mark {
				case verdict.Late:
					longest = max(longest, step.Window.To-before)
				case verdict.Missing:
					return waits
				}
				before = *cmp.Or(step.At, &before)
			}
		}
	}
	// It is rounded up, so that noise does not ask for one more run.
	return min(waits, cmp.Or(longest, waits).Truncate(time.Minute)+time.Minute)
}

// remembers reports whether a run went wrong on a service that still knew the probes, or their offsets, from the run before.
func (d done) remembers(before done) bool {
	if before.Result == nil || d.Result.ExitCode() == reports.ExitPassed || d.Result.History.Abort != nil {
		return false
	}
	answered := func(operation *history.Operation) map[string]bool {
		probes := map[string]bool{}
		for _, t := range slices.Backward(operation.Trials) {
			probes[t.Probe] = len(t.Records)+len(t.Calls) > 0
		}
		return probes
	}
	for name, operation := range before.Result.History.Operations {
		again := answered(cmp.Or(d.Result.History.Operations[name], new(history.Operation)))
		for probe, was := range answered(operation) {
			if is, sent := again[probe]; was && sent && !is {
				return true
			}
		}
	}
	return false
}

func rebalanced(run *history.History) bool {
	for _, operation := range run.Operations {
		if spans := operation.Rebalances; len(spans) > 0 && (operation.Killed == 0 || spans[0].To < operation.Killed) {
			return true
		}
	}
	return false
}

// losesSome reports whether a message was lost although a copy of it kept every wait, and did so in jumps, since it took longer
// than the run did in real time. A run in real time sends too few copies to see that again.
func losesSome(s verdict.Scenario, elapsed time.Duration) bool {
	lost := []verdict.ID{verdict.RetryMissing, verdict.RetryTooFew, verdict.DeadLetterMissing, verdict.ReplyMissing, verdict.MessageLost}
	keptEveryWait := func(t verdict.Trial) bool {
		return !slices.ContainsFunc(t.Timeline, func(step verdict.Step) bool { return step.Mark != verdict.OnTime }) &&
			slices.ContainsFunc(t.Timeline, func(step verdict.Step) bool { return step.Window != nil && step.Window.From > elapsed })
	}
	return slices.ContainsFunc(s.Trials, keptEveryWait) &&
		slices.ContainsFunc(s.Findings, func(f verdict.Finding) bool { return f.Severity == verdict.Violation && slices.Contains(lost, f.ID) })
}

func anyScenario(v verdict.Verdict, is func(verdict.Scenario) bool) bool {
	return slices.ContainsFunc(v.Operations, func(o verdict.Operation) bool { return slices.ContainsFunc(o.Scenarios, is) })
}

func anyTimeline(v verdict.Verdict, is func([]verdict.Step) bool) bool {
	return anyScenario(v, func(s verdict.Scenario) bool {
		return slices.ContainsFunc(s.Trials, func(t verdict.Trial) bool { return len(t.Timeline) > 0 && is(t.Timeline) })
	})
}
