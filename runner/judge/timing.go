package judge

import (
	"fmt"
	"slices"

	"example.com/contract-test/scenarios/contract"
)

// endedTooSoon is the one timing finding that is proof: noise can only delay what we see, so a dead
// letter that follows every retry and comes before their total cannot be a correct service's.
func (r *reading) endedTooSoon() *Finding {
	if r.expect != contract.Exhausted || !r.deadLettered() || r.deadLetters[0].at >= r.policy.earliestEnd() {
		return nil
	}
	for _, shape := range r.policy.Shapes {
		if len(r.retries) < r.policy.retryMessages(shape) {
			return nil
		}
	}
	// In process, a generated probe may have been rejected at once and picked up late.
	if len(r.retries) == 0 && r.source.Expect == "" || r.callsJudged() && len(r.attempts()) <= r.policy.MaxAttempts {
		return nil
	}
	end := r.deadLetters[0]
	return &Finding{
		ID: RetryEarly, Severity: Violation, Proven: r.trial.Records[end.record].Certain(), Position: r.policy.Backoff.Position, Place: r.place(end),
		Summary:  fmt.Sprintf("the retries took %s in all, not %s", measured(end.at), Stated(r.policy.total())),
		Expected: "waits of " + r.policy.delays(), Observed: r.observedWaits(), Cause: r.whyEarly(),
	}
}

func (r *reading) wrongWait() *Finding {
	index := slices.IndexFunc(r.waits, func(w wait) bool { return w.mark == Early || w.mark == Late })
	if index < 0 {
		return nil
	}
	w := r.waits[index]
	finding := &Finding{
		ID: RetryLate, Severity: Violation, Position: r.policy.Backoff.Position,
		Summary:  fmt.Sprintf("the wait before %s took %s, not %s", definite(w.label), measured(w.took), Stated(w.allowed.Due)),
		Expected: fmt.Sprintf("%s to %s, of waits of %s", Stated(w.allowed.From), Stated(w.allowed.To), r.policy.delays()),
		Observed: r.observedWaits(),
	}
	if w.record >= 0 {
		finding.Place = r.place(event{record: w.record})
	}
	isDeadLetter := r.deadLettered() && w.record == r.deadLetters[0].record
	oneMore := r.policy.window(w.allowed.Due + r.policy.delay(r.policy.MaxAttempts+1)).holds(w.took)
	switch {
	case w.mark == Early:
		finding.ID, finding.Cause = RetryEarly, r.whyEarly()
	case isDeadLetter && !r.hasSlack() && oneMore:
		finding.Cause = "that is the time of one more retry: check whether the service's setting counts the first delivery"
		if r.shape == contract.HandOver {
			finding.ID, finding.Position = RetryTooMany, r.policy.MaxAttemptsPosition
			finding.Summary = "the service waited for one more retry after the hand-over"
		}
	case w.delay > 0 && r.shape != contract.InProcess && r.wrongSchedule(w) != "":
		if finding.Cause = r.wrongSchedule(w); finding.Cause == unseenRetry && isDeadLetter {
			finding.ID, finding.Position = RetryTooMany, r.policy.MaxAttemptsPosition
		}
	case isDeadLetter && r.hasSlack():
		return r.pastDeadline(measured(w.took-w.allowed.Due) + " after it")
	default:
		finding.Cause = "the service's delay or multiplier is larger than the contract's; if each attempt is itself slow, allow for that with --tolerance"
	}
	return finding
}

func definite(label string) string {
	if label == "dead letter" || label == "reply" || label == "hand-over" {
		return "the " + label
	}
	return label
}

func (r *reading) whyEarly() string {
	waits := r.backoffs()
	if len(waits) == 0 {
		return "the service's delays are shorter than the contract's"
	}
	first, last := waits[0], waits[len(waits)-1]
	onlyLastEarly := last.mark == Early && !slices.ContainsFunc(waits[:len(waits)-1], func(w wait) bool { return w.mark == Early })
	switch {
	case r.shape == contract.InProcess && !r.callsJudged():
		if r.policy.window(r.policy.Backoff.Total(r.policy.MaxAttempts - 1)).holds(last.took) {
			return "that is the time of one retry fewer: check whether the service's setting counts the first delivery"
		}
		return "the service retries fewer times or waits less than the contract says, or does not retry this failure"
	case !slices.ContainsFunc(waits, func(w wait) bool { return w.took > r.policy.real(leastEarly) }):
		return "the service does not wait at all: its backoff is missing, or is in the wrong unit"
	case onlyLastEarly && last.took <= r.policy.real(leastEarly):
		return "the service skips its last wait, or gives up before the last retry has run"
	case len(waits) > 1 && first.mark == OnTime && (last.took-first.took).Abs() <= r.policy.real(leastEarly):
		return "every wait is the first: the delay does not grow"
	case len(waits) > 1 && first.mark == OnTime && first.took > 0 && r.policy.Backoff.Strategy == contract.Exponential && !onlyLastEarly:
		return fmt.Sprintf("the waits grow by a factor of about %.1f, not %g", float64(waits[1].took)/float64(first.took), r.policy.Backoff.Multiplier)
	}
	return "the service's delays, or its cap, are smaller than the contract's"
}

func (r *reading) slowDeadLetter() *Finding {
	index := slices.IndexFunc(r.waits, func(w wait) bool { return w.mark == Slow })
	if index < 0 {
		return nil
	}
	w := r.waits[index]
	return &Finding{
		ID: DeadLetterSlow, Severity: Warning, Position: r.plan.DeadLetter.Position, Place: r.place(r.deadLetters[0]),
		Summary:  fmt.Sprintf("the dead letter came %s after it was due, which is within its deadline", measured(w.took-w.allowed.Due)),
		Expected: "a gap of " + Stated(w.allowed.Due), Observed: "a gap of " + measured(w.took),
		Cause: "the last wait is too long, the last attempt is slow, or the message queued behind another",
	}
}
