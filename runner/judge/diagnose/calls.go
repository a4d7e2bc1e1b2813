package diagnose

import (
	"fmt"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
)

// attemptsUnseen words a trial that cannot be judged, because the stand-in did not see its attempts as they were.
func (f flawed) attemptsUnseen() *verdict.Finding {
	if f.Standing != judge.Undecided || f.Source.Kind != scenarios.DependencyDown {
		return nil
	}
	finding := &verdict.Finding{ID: verdict.AttemptsNotSeen, Position: f.Source.Position}
	const switchOff = "switch the driver's own retries off for the test, as by an option in the dependency's value"
	switch blindness := f.BlindTo(f.Source.Dependency); {
	case blindness == judge.Sighted:
		return nil
	case blindness == judge.NeverCalled:
		finding.ID, finding.Summary = verdict.DependencyNotCalled, "the service never called the stand-in, so it could not be made to fail"
		finding.Cause = "point the service at the stand-in, and give the message an example that gets as far as the call"
	case blindness == judge.EndlessRepeats:
		finding.Summary = fmt.Sprintf("the driver sent the same bytes again after each of %d cuts, so no attempt could be made to fail", history.MostRepeats)
		finding.Cause = switchOff
	case blindness == judge.SlowRepeats:
		finding.Summary = fmt.Sprintf("what was cut came again within %s only some of the time, so the driver's repeats cannot be told from retries", verdict.Stated(judge.RepeatWindow(f.Plan.Retry)))
		finding.Cause = switchOff + "; if it has none, the service's first waits are far too short"
	case f.encrypted():
		finding.Summary = "the link to the dependency is encrypted, and cutting all its bytes for one probe did not show the attempts"
		finding.Cause = "switch TLS off in the dependency's value, such as with sslmode=disable"
	default:
		finding.Summary = "no probe's token reaches the dependency, and cutting all its bytes for one probe did not show the attempts"
		finding.Cause = "declare a probe that is handled, with " + scenarios.TokenName + " in a field that the service stores or looks up"
		finding.Snippet = probeSnippet("is stored", "handled", f.samplePayload())
	}
	return finding
}

func (o operation) encrypted() bool {
	return slices.ContainsFunc(o.Trials, func(t *judge.Trial) bool {
		return slices.ContainsFunc(t.Calls, func(call history.Call) bool { return call.Request == history.EncryptedLink })
	})
}

func (f flawed) retriedAfterSuccess() *verdict.Finding {
	again := f.CalledAgain()
	if again == nil {
		return nil
	}
	return &verdict.Finding{
		ID: verdict.RetryUnexpected, Position: f.Plan.Retry.Position,
		Summary: "a call that had succeeded was made again after the policy's next waits", Expected: "no attempt after one that succeeded",
		Observed: "the call again, " + verdict.Measured(again.Seen) + " after the probe",
		Cause:    "the loop that retries goes on after a success, or the service takes the stand-in's answer for a failure; if so, give it one that it accepts",
	}
}

// ofSharedOrRepeatedCalls adds to the cause of a wrong count what made the calls unusual.
func (f flawed) ofSharedOrRepeatedCalls() string {
	switch {
	case f.Apart:
		return ". It shared a call that failed, so look at how the service treats a batch"
	case slices.ContainsFunc(f.Calls, func(call history.Call) bool { return call.Repeats > 0 }):
		return fmt.Sprintf(". What came again within %s of a cut was taken for the driver's doing; if those were the retries, their waits are far too short", verdict.Stated(judge.RepeatWindow(f.Plan.Retry)))
	}
	return ""
}
