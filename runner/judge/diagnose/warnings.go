package diagnose

import (
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// warningsOf gives what a trial did that the contract does not forbid, and that is worth knowing.
func (o operation) warningsOf(t *judge.Trial) (warnings []verdict.Finding) {
	if t.Standing != judge.Sound || t.Crash != nil {
		return nil
	}
	f := flawed{o, t}
	warn := func(id verdict.ID, position contract.Position, at *judge.Event, cause, format string, args ...any) {
		warnings = append(warnings, verdict.Finding{ID: id, Severity: verdict.Warning, Position: position, Place: f.place(at), Summary: fmt.Sprintf(format, args...), Cause: cause})
	}
	for _, p := range t.Pairs {
		if p.Mark == verdict.Slow {
			warn(verdict.DeadLetterSlow, o.Plan.DeadLetter.Position, p.Event, "the service is slow to publish dead letters, or the message queued behind another",
				"the dead letter came %s after it was due, which is within its deadline", verdict.Measured(p.Event.Seen-p.Window.Due))
		}
	}
	switch replies, _ := count(t, schedule.Reply); {
	case replies > 0 && (t.Outcome == contract.Exhausted || t.Outcome == contract.Rejected):
		warn(verdict.ReplyUnexpected, o.Plan.Reply.Position, t.First(schedule.Reply), "it reports the failure to the sender, or replies before its work is done",
			"a message that the service gave up on was also replied to")
	case replies > 1:
		warn(verdict.ReplyUnexpected, o.Plan.Reply.Position, t.First(schedule.Reply), "it answers in parts, or handles the message more than once",
			"the message was replied to %d times", replies)
	}
	if sizes := retrySizes(t); grows(sizes) {
		warn(verdict.RecordGrows, o.Plan.Retry.Position, t.First(schedule.Retry), "errors or headers pile up at each hop, and a large message will outgrow the broker's limit",
			"the retry message grows at each hop, from %d to %d bytes", sizes[0], sizes[len(sizes)-1])
	}
	return warnings
}

func retrySizes(t *judge.Trial) (sizes []int) {
	for _, e := range t.Events {
		if e.Sees == schedule.Retry {
			record := t.Records[e.Record]
			size := len(record.Payload)
			for _, header := range record.Headers {
				size += len(header.Name) + len(header.Value)
			}
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// grows leaves out the few counters and timestamps that frameworks add.
func grows(sizes []int) bool {
	const noticeable = 512
	for i := 1; i < len(sizes); i++ {
		if sizes[i]-sizes[i-1] < noticeable {
			return false
		}
	}
	return len(sizes) > 1
}

// warnings gives those of the whole operation.
func (o operation) warnings() (warnings []verdict.Finding) {
	// Clients that commit on a timer do so every 5 s.
	const twoCommits = 10 * time.Second
	if o.Status != verdict.Passed {
		return nil
	}
	uncommitted := func(t *judge.Trial) bool {
		return (t.Progress == history.Pending || t.Progress == history.Behind) && t.Closed-t.Last() > twoCommits
	}
	if slices.ContainsFunc(o.Trials, uncommitted) && !slices.ContainsFunc(o.Trials, func(t *judge.Trial) bool { return t.Progress == history.Consumed }) {
		warnings = append(warnings, verdict.Finding{
			ID: verdict.NeverCommitted, Severity: verdict.Warning, Position: o.Plan.Input.Position,
			Summary: "the service committed no offset", Cause: "after a restart it will read everything again, or skip what came meanwhile",
		})
	}
	if o.Plan.Retry != nil && !o.filtered && !slices.ContainsFunc(o.Trials, func(t *judge.Trial) bool {
		return t.Outcome == contract.Recovered && !t.Apart && t.Flaw <= judge.Mistimed
	}) {
		warnings = append(warnings, verdict.Finding{
			ID: verdict.RecoveryNotSeen, Severity: verdict.Warning, Position: o.Plan.Retry.Position,
			Summary: "recovery was not seen: no probe succeeded on a retry, so the service may never run its handler again",
			Cause:   "add a probe with expect: recovered, or declare a dependency",
		})
	}
	if crash := o.History.UnaskedCrash; crash != nil && o.crashOutcome() == 0 && o.History.Killed > 0 && o.Abort == nil {
		warning := verdict.Finding{
			ID: verdict.CrashNotSurvived, Severity: verdict.Warning, Position: o.Plan.Input.Position,
			Summary: "a message that was being retried when the service was killed never came to an outcome",
			Cause:   "commit it only once its retry message or dead letter is written; --crash makes this a failure",
		}
		if crash.Closed == 0 {
			warning.Summary, warning.Cause = "the service was killed in mid-retry, and did not take up its work when it was started again", "--crash shows why"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// crashOutcome gives when the probe whose service was killed unasked came to its end, or zero.
func (o operation) crashOutcome() time.Duration {
	crash := o.History.UnaskedCrash
	if crash == nil {
		return 0
	}
	for _, record := range crash.Records {
		if role := o.Plan.RoleOf(record.Address); role == contract.AsDeadLetter || role == contract.AsReply {
			return record.At
		}
	}
	if i := slices.IndexFunc(crash.Calls, func(call history.Call) bool { return !call.Failed }); i >= 0 && o.Plan.Unlimited() {
		return crash.Calls[i].From
	}
	return 0
}
