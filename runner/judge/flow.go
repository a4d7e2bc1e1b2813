package judge

import (
	"fmt"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// flowFinding gives the one finding that best explains which records came and when, or nil. The
// order of the checks puts causes before their knock-on effects.
func (r *reading) flowFinding() *Finding {
	checks := []func() *Finding{
		r.wrongDeliveryCount, r.endedTooSoon, r.neverCalled, r.timerNotMoved, r.retriedAfterDeadLetter, r.wrongAttemptCount, r.wrongRoute, r.neverPickedUp,
		r.wrongRetryCount, r.doubledDeadLetter, r.wrongWait, r.missingOutcome, r.misrouted, r.slowDeadLetter,
	}
	if r.scenario.Kind == scenarios.Crash {
		checks = []func() *Finding{r.lostInCrash}
	}
	for _, check := range checks {
		if finding := check(); finding != nil {
			return finding
		}
	}
	return nil
}

func (r *reading) closed() bool { return r.trial.Closed > 0 }

func (r *reading) neverCalled() *Finding {
	if !r.callsJudged() || len(r.trial.Calls) > 0 || !r.closed() || r.silent() && r.trial.Progress != history.Consumed {
		return nil
	}
	return &Finding{
		ID: DependencyNotCalled, Severity: Doubt, Position: r.source.Position,
		Summary: "the service never called the stand-in, so it could not be made to fail",
		Cause:   "point the service at the stand-in's URL, and give the message an example that gets as far as the call",
	}
}

func (r *reading) retriedAfterDeadLetter() *Finding {
	if len(r.lateRetries) == 0 {
		return nil
	}
	first := r.lateRetries[0]
	return &Finding{
		ID: RetryAfterDeadLetter, Severity: Violation, Position: r.plan.DeadLetter.Position, Place: r.place(first),
		Summary:  "the message was retried after it had been dead-lettered",
		Expected: "nothing after the dead letter",
		Observed: fmt.Sprintf("a retry %s after it", measured(first.at-r.deadLetters[0].at)),
		Cause:    "the code that dead-letters goes on to the code that retries",
	}
}

func (r *reading) wrongAttemptCount() *Finding {
	attempts := r.attempts()
	if len(attempts) == 0 {
		return nil
	}
	least, most := r.wantedRetries()
	return r.wrongCount(len(attempts)-1, least, most, "at the dependency")
}

// wrongRoute finds a probe that took a route that it must not take.
func (r *reading) wrongRoute() *Finding {
	_, most := r.wantedMessages()
	inMemory := r.expect == contract.Rejected && r.shape == contract.InProcess && r.deadLettered() &&
		r.deadLetters[0].at >= max(r.policy.earliestEnd(), r.policy.window(0).To) && !r.scenario.Borrows()
	finding := &Finding{ID: RetryUnexpected, Severity: Violation, Position: r.source.Position}
	switch {
	case r.shape == contract.InProcess && len(r.retries) > 0:
		finding.Summary, finding.Place = "a retry message was published, but retryShape is in-process", r.place(r.retries[0])
		finding.Expected, finding.Observed = "no retry message", retries(len(r.retries))
		finding.Cause, finding.Position = "the service retries through the broker; remove retryShape", r.policy.Position
	case most == 0 && len(r.retries) > 0:
		finding.Summary, finding.Place = fmt.Sprintf("a message that must be %s at once was retried", r.expect), r.place(r.retries[0])
		finding.Expected, finding.Observed = "no retry", retries(len(r.retries))
		finding.Cause = "the service takes an unrecoverable error for a passing one"
		if r.expect == contract.Handled {
			finding.Cause = "the service failed to handle the probe; its log should say why"
		}
	case inMemory:
		finding.Summary, finding.Place = "a message that must be rejected at once took as long as all its retries", r.place(r.deadLetters[0])
		finding.Expected, finding.Observed = "a dead letter at once", "after "+measured(r.deadLetters[0].at)
		finding.Cause = "the service takes an unrecoverable error for a passing one"
	case r.deadLettered() && (r.expect == contract.Handled || r.expect == contract.Recovered):
		finding.ID, finding.Place = DeadLetterUnexpected, r.place(r.deadLetters[0])
		finding.Summary = fmt.Sprintf("a message that must be %s was dead-lettered", r.expect)
		finding.Expected, finding.Observed = "no dead letter", "a dead letter after "+measured(r.deadLetters[0].at)
		finding.Cause = "the service gives up too soon, or the probe fails more often than it says"
	default:
		return nil
	}
	return finding
}

// neverPickedUp tells a consumer that is stuck or absent from one that dropped the probe.
func (r *reading) neverPickedUp() *Finding {
	owed := r.missesStep()
	if !owed || !r.silent() {
		return nil
	}
	switch r.trial.Progress {
	case history.Behind:
		return &Finding{
			ID: ID(history.ServiceNotReady), Severity: Doubt, Place: &r.trial.Sent.Place,
			Summary: behindSummary, Cause: behindRemedy,
		}
	case history.Abandoned:
		return &Finding{
			ID: ID(history.ServiceGone), Severity: Doubt, Place: &r.trial.Sent.Place,
			Summary: goneSummary, Cause: goneRemedy,
		}
	}
	return nil
}

func (r *reading) wrongRetryCount() *Finding {
	least, most := r.wantedMessages()
	finding := r.wrongCount(len(r.retries), least, most, "on "+r.policy.Address(1))
	if finding == nil {
		return nil
	}
	if len(r.retries) > most {
		finding.Place = r.place(r.retries[most])
	} else if r.deadLettered() {
		finding.Place = r.place(r.deadLetters[0])
	}
	if hint, snippet := r.undeclaredShape(r.course); hint != "" {
		finding.Cause, finding.Snippet = hint, snippet
	}
	return finding
}

func (r *reading) wrongCount(seen, least, most int, where string) *Finding {
	finding := &Finding{Severity: Violation, Position: r.policy.MaxAttemptsPosition, Observed: retries(seen) + " " + where}
	if r.expect != contract.Exhausted {
		finding.Position = r.source.Position
	}
	offByOne := "check whether the service's setting counts the first delivery; maxAttempts does not"
	switch {
	case seen > most && most == 0:
		finding.ID, finding.Expected = RetryUnexpected, "no retry"
		finding.Summary, finding.Cause = "a failure that must go to the dead-letter channel at once was retried", "declare the retry policy that the service has"
	case seen > most:
		finding.ID, finding.Expected, finding.Cause = RetryTooMany, retries(most), offByOne
		finding.Summary = fmt.Sprintf("the message was retried more than %s", times(most))
		if seen > most+1 && !r.deadLettered() {
			finding.Observed += ", and no end"
			finding.Cause = "the service never gives up: its limit is missing, or its counter does not rise"
		}
	case seen >= least || !r.closed():
		return nil
	case seen == 0:
		finding.ID, finding.Expected, finding.Summary = RetryMissing, retries(least), "the message was never retried"
		finding.Cause = r.whyNothing("the service takes this failure for an unrecoverable one, or has retries switched off")
	default:
		finding.ID, finding.Expected, finding.Cause = RetryTooFew, retries(least), offByOne
		finding.Summary = fmt.Sprintf("the message was retried %s, not %d", times(seen), least)
		if !r.deadLettered() && len(r.replies) == 0 && r.plan.DeadLetter != nil {
			finding.Cause = r.whyNothing("") + "; check that something reads the retry channel, and that publishing to it does not fail"
		}
	}
	return finding
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// whyNothing says what became of a probe whose next record never came.
func (r *reading) whyNothing(ifDeadLettered string) string {
	switch {
	case r.deadLettered():
		return ifDeadLettered
	case len(r.elsewhere) > 0:
		return "the service sent it to " + r.place(r.elsewhere[0]).Address + " instead"
	case len(r.replies) > 0:
		return "the service replied, so the probe does not make it fail"
	case len(r.retries) > 0:
		return "the message was dropped after its last retry message"
	case r.trial.Progress == history.Consumed:
		return "the service committed past the probe and published nothing that carries its key, headers or payload"
	case r.trial.Progress == history.Pending:
		return "the service has not committed past the probe: it is still working on it, or tries it without end"
	}
	return "the service published nothing that carries the probe's key, headers or payload"
}

func (r *reading) doubledDeadLetter() *Finding {
	if len(r.deadLetters) < 2 {
		return nil
	}
	return &Finding{
		ID: DeadLetterDuplicate, Severity: Violation, Position: r.plan.DeadLetter.Position, Place: r.place(r.deadLetters[1]),
		Summary: "the message was dead-lettered more than once", Expected: "1 dead letter", Observed: fmt.Sprintf("%d dead letters", len(r.deadLetters)),
		Cause: "two error handlers both publish it, or its offset is not committed afterwards",
	}
}

func (r *reading) missingOutcome() *Finding {
	if !r.closed() {
		return nil
	}
	missing := &Finding{Severity: Violation, Observed: "none", Place: &r.trial.Sent.Place, Cause: r.whyNothing("")}
	switch {
	case r.owesReply() && len(r.replies) == 0:
		missing.ID, missing.Position, missing.Summary = ReplyMissing, r.plan.Reply.Position, "no reply came"
		missing.Expected = "a reply on " + r.plan.Reply.Channel.Address
	case r.unsent() != nil:
		missing.ID, missing.Position, missing.Summary = ReplyMissing, r.unsent().Location.Position, "the message that the example expects never came"
		missing.Expected = "a message on " + r.unsent().Address
	case r.plan.DeadLetter == nil || r.deadLettered():
		return r.lateRejection()
	case r.expect == contract.Exhausted || r.expect == contract.Rejected:
		missing.ID, missing.Position, missing.Summary = DeadLetterMissing, r.plan.DeadLetter.Position, "no dead letter came"
		missing.Expected = r.deadline()
	case r.owesDeadLetter():
		missing.ID, missing.Position, missing.Summary = MessageLost, r.plan.DeadLetter.Position, "bytes that do not parse vanished without a dead letter"
		missing.Expected = r.deadline()
	default:
		return nil
	}
	return missing
}

func (r *reading) deadline() string {
	return fmt.Sprintf("a dead letter on %s within %s of the last attempt", r.plan.DeadLetter.Channel.Address, Stated(r.plan.DeadLetter.Wait))
}

func (r *reading) lateRejection() *Finding {
	if r.expect != contract.Rejected || !r.deadLettered() || r.scenario.Borrows() {
		return nil
	}
	at := r.deadLetters[0].at
	if hint, _ := r.undeclaredShape(r.course); hint != "" || at <= max(r.plan.DeadLetter.Wait, r.policy.window(0).To)+r.inCalls(0, at)+r.longestMove() {
		return nil
	}
	return r.pastDeadline(measured(at) + " after the probe")
}

func (r *reading) pastDeadline(observed string) *Finding {
	return &Finding{
		ID: DeadLetterMissing, Severity: Violation, Position: r.plan.DeadLetter.Position, Place: r.place(r.deadLetters[0]),
		Summary: "the dead letter missed its deadline", Expected: r.deadline(), Observed: observed,
		Cause: "the service waits or retries once more before it gives up",
	}
}

// unsent gives a match on a send operation's channel where nothing was seen.
func (c course) unsent() *contract.Match {
	for i, match := range c.source.Matches {
		if match.Role == contract.AsSend && !slices.ContainsFunc(c.elsewhere, func(e event) bool { return c.place(e).Address == match.Address }) {
			return &c.source.Matches[i]
		}
	}
	return nil
}

func (r *reading) misrouted() *Finding {
	for i, e := range r.retries {
		if want := r.policy.Address(i + 1); r.place(e).Address != want {
			return &Finding{
				ID: RetryMisrouted, Severity: Violation, Position: r.policy.Position, Place: r.place(e),
				Summary: fmt.Sprintf("retry %d went to the wrong address", i+1), Expected: want, Observed: r.place(e).Address,
				Cause: "the service's retry topics are not in the order of retryAddresses",
			}
		}
	}
	return nil
}

func (r *reading) lostInCrash() *Finding {
	crash := r.trial.Crash
	switch {
	case !r.closed():
		return nil
	case crash == nil || r.deadLettered() && r.trial.Sent.At+r.deadLetters[0].at < crash.From:
		return &Finding{
			ID: PolicyNotExercised, Severity: Doubt, Position: r.policy.Backoff.Position,
			Summary: "the message was not in mid-retry when the service was to be killed", Cause: "use longer delays for this scenario",
		}
	case r.deadLettered() || len(r.replies) > 0:
		return nil
	}
	return &Finding{
		ID: MessageLost, Severity: Violation, Position: r.plan.DeadLetter.Position, Place: &r.trial.Sent.Place,
		Summary: "the message was lost when the service was killed in mid-retry", Expected: "a dead letter after the restart", Observed: "none",
		Cause: "the service commits a message while its retry is only in memory",
	}
}
