package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// unordered is how close two records on different channels can be seen and have been sent in either order.
const unordered = 100 * time.Millisecond

// flawed is a trial whose events depart from its nearest schedule.
type flawed struct {
	operation
	*judge.Trial
}

// flaw names the one finding that best explains a trial. The order puts causes before their knock-on effects.
func (o operation) flaw(t *judge.Trial) verdict.Finding {
	f := flawed{o, t}
	for _, name := range []func() *verdict.Finding{
		f.attemptsUnseen, f.strayed, f.retriedAfterDeadLetter, f.retriedAfterSuccess, f.wrongAttempts, f.wrongRoute, f.wrongRetries, f.doubled, f.misrouted, f.unfinished,
	} {
		if finding := name(); finding != nil {
			finding.Proven = t.Standing == judge.Broken && t.Doubt == ""
			return *finding
		}
	}
	finding := f.wrongWait()
	finding.Proven = t.Flaw == judge.Early && t.Doubt == ""
	return finding
}

func (f flawed) place(e *judge.Event) *brokers.Place {
	if e == nil || e.Record < 0 {
		return nil
	}
	return &f.Records[e.Record].Place
}

func (f flawed) extra(sign schedule.Sign) *judge.Event {
	if i := slices.IndexFunc(f.Extra, func(e judge.Event) bool { return e.Sees == sign }); i >= 0 {
		return &f.Extra[i]
	}
	return nil
}

// count gives how many of a sign were seen, and how many the schedule has.
func count(t *judge.Trial, sign schedule.Sign) (seen, due int) {
	for _, step := range t.Steps {
		if step.Sees == sign {
			due++
		}
	}
	return t.Count(sign), due
}

func (f flawed) strayed() *verdict.Finding {
	stray := f.extra(schedule.Stray)
	if stray == nil {
		return nil
	}
	return &verdict.Finding{
		ID: verdict.MessageMisrouted, Position: f.Plan.Position, Place: f.place(stray),
		Summary: "the message came out on " + stray.At + ", which is another operation's", Expected: "only this operation's routes",
		Cause: "operations share a retry channel or an error handler, which does not know where a message came from",
	}
}

func (f flawed) retriedAfterDeadLetter() *verdict.Finding {
	dead, retry := f.First(schedule.DeadLetter), f.extra(schedule.Retry)
	if dead == nil || retry == nil || retry.Seen <= dead.Seen+unordered {
		return nil
	}
	return &verdict.Finding{
		ID: verdict.RetryAfterDeadLetter, Position: f.Plan.DeadLetter.Position, Place: f.place(retry),
		Summary: "the message was retried after it had been dead-lettered", Expected: "nothing after the dead letter",
		Observed: fmt.Sprintf("a retry %s after it", verdict.Measured(retry.Seen-dead.Seen)),
		Cause:    "the code that dead-letters goes on to the code that retries",
	}
}

func (f flawed) wrongAttempts() *verdict.Finding {
	if dead := f.First(schedule.DeadLetter); dead != nil && dead.Deliveries > 0 && f.Shows(schedule.DeadLetter) && dead.Deliveries != len(f.Delays)+1 {
		return f.wrongCount(dead.Deliveries-1, len(f.Delays), "by the broker's count", dead)
	}
	if seen, due := count(f.Trial, schedule.Attempt); seen > 0 && seen != due {
		return f.wrongCount(seen-1, due-1, "at the dependency", nil)
	}
	return nil
}

// wrongRoute finds a probe that took a route that it must not take.
func (f flawed) wrongRoute() *verdict.Finding {
	seen, due := count(f.Trial, schedule.Retry)
	dead := f.First(schedule.DeadLetter)
	finding := &verdict.Finding{ID: verdict.RetryUnexpected, Position: f.Source.Position, Place: f.place(f.First(schedule.Retry)), Observed: verdict.Retries(seen)}
	switch {
	case dead != nil && !f.Shows(schedule.DeadLetter) && f.Apart && f.Succeeded():
		finding.ID, finding.Place, finding.Observed = verdict.DeadLetterUnexpected, f.place(dead), "a dead letter after "+verdict.Measured(dead.Seen)
		finding.Summary, finding.Expected = "a message whose last call succeeded was dead-lettered", "no dead letter"
		finding.Cause = "the service gives up on the whole batch, and not only on what still fails"
	case dead != nil && !f.Shows(schedule.DeadLetter) && f.Source.Expect == "":
		finding.ID, finding.Place, finding.Observed = verdict.DeadLetterUnexpected, f.place(dead), "a dead letter after "+verdict.Measured(dead.Seen)
		finding.Summary, finding.Expected = "a message that the service handles on its own was dead-lettered beside failing ones", "no dead letter"
		finding.Cause = "the service fails a whole batch for one bad message, or keeps state between messages"
	case seen > 0 && f.Trial.Shape == contract.InProcess:
		finding.Summary, finding.Expected = "a retry message was published, but retryShape is in-process", "no retry message"
		finding.Cause, finding.Position = "the service retries through the broker; remove retryShape", f.Plan.Retry.Position
	case seen > 0 && due == 0:
		finding.Summary, finding.Expected = fmt.Sprintf("a message that must be %s at once was retried", f.Outcome), "no retry"
		if finding.Cause = "the service takes an unrecoverable error for a passing one"; f.Outcome == contract.Handled {
			finding.Cause = "the service failed to handle the probe, or retries a whole batch for one bad message; its log should say which"
		}
	case dead != nil && !f.Shows(schedule.DeadLetter):
		finding.ID, finding.Place, finding.Observed = verdict.DeadLetterUnexpected, f.place(dead), "a dead letter after "+verdict.Measured(dead.Seen)
		finding.Summary, finding.Expected = fmt.Sprintf("a message that must be %s was dead-lettered", f.Outcome), "no dead letter"
		finding.Cause = "the service gives up too soon, or fails a whole batch for one bad message, or the probe fails more often than it says"
	default:
		return nil
	}
	return finding
}

func (f flawed) wrongRetries() *verdict.Finding {
	seen, due := count(f.Trial, schedule.Retry)
	if seen == due || f.Source.Expect == "" && f.Silent() && (f.Plan.DeadLetter != nil || f.Plan.Reply != nil) {
		return nil
	}
	finding := f.wrongCount(seen, due, "on "+f.Plan.Retry.Address(1), cmp.Or(f.extra(schedule.Retry), f.First(schedule.DeadLetter)))
	if hint, snippet := f.undeclaredShape(f.Trial); hint != "" {
		finding.Cause, finding.Snippet = hint, snippet
	}
	return finding
}

func (f flawed) wrongCount(seen, due int, where string, at *judge.Event) *verdict.Finding {
	finding := &verdict.Finding{
		Position: f.Source.Position, Place: f.place(at), Expected: verdict.Retries(due), Observed: verdict.Retries(seen) + " " + where,
		Cause: "check whether the service's setting counts the first delivery; maxAttempts does not",
	}
	if f.UsesUp() {
		finding.Position = f.Plan.Retry.MaxAttemptsPosition
	}
	switch {
	case seen > due && f.Source.Rejects:
		finding.ID, finding.Expected = verdict.RetryUnexpected, "no retry"
		finding.Summary = fmt.Sprintf("a call that got status %d was retried", f.Plan.Dependencies[f.Source.Dependency].Reject)
		finding.Cause = "the service takes every error of the dependency for a passing one"
	case seen > due && due == 0:
		finding.ID, finding.Expected = verdict.RetryUnexpected, "no retry"
		finding.Summary, finding.Cause = "a failure that must go to the dead-letter channel at once was retried", "declare the retry policy that the service has"
	case seen > due:
		finding.ID, finding.Summary = verdict.RetryTooMany, "the message was retried more than "+times(due)
		if seen > due+1 && !f.Ended {
			finding.Observed += ", and no end"
			finding.Cause = "the service never gives up: its limit is missing, or its counter does not rise"
		}
	case seen == 0:
		finding.ID, finding.Summary = verdict.RetryMissing, "the message was never retried"
		finding.Cause = cmp.Or(f.whyNothing(), "the service takes this failure for an unrecoverable one, or has retries switched off")
	case f.Plan.Unlimited():
		finding.ID, finding.Summary = verdict.RetryTooFew, "the service gave up after "+verdict.Retries(seen)
		finding.Expected, finding.Cause = "retries until the dependency is back", "it has a limit on attempts or on their total time, perhaps its library's default"
	default:
		finding.ID, finding.Summary = verdict.RetryTooFew, fmt.Sprintf("the message was retried %s, not %d", times(seen), due)
		if !f.Ended && f.Plan.DeadLetter != nil {
			finding.Cause = f.whyNothing() + "; check that something reads the retry channel, and that publishing to it does not fail"
		}
	}
	finding.Cause += f.ofSharedOrRepeatedCalls() + f.onlySometimes()
	return finding
}

// onlySometimes adds to a cause that other trials of the probe went right, or that copies may have met in the service.
func (f flawed) onlySometimes() string {
	right, all := 0, 0
	for _, t := range f.Trials {
		if t.Probe == f.Probe && t.Judged() && t.Standing != judge.Open {
			if all++; t.Flaw <= judge.Mistimed {
				right++
			}
		}
	}
	var text string
	if right > 0 {
		text = fmt.Sprintf(". %d of the probe's %d trials went right, so look for a race, or for a counter or timer that messages share", right, all)
	}
	if all > 1 && !f.Source.Probe.Fresh() && f.Source.Kind == scenarios.Declared && f.variesByTrial() {
		text += ". If the service keeps its state by an id in the payload, put " + scenarios.TokenName + " in that id, so that each copy has its own"
	}
	return text
}

func (f flawed) variesByTrial() bool {
	return slices.ContainsFunc(f.Trials, func(t *judge.Trial) bool { return t.Probe == f.Probe && t.Ended && len(t.Events) != len(f.Events) })
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// whyNothing says what became of a probe whose next record never came, unless it was dead-lettered.
func (f flawed) whyNothing() string {
	switch sent := f.First(schedule.Send); {
	case f.First(schedule.DeadLetter) != nil:
		return ""
	case sent != nil:
		return "the service sent it to " + sent.At + " instead"
	case f.First(schedule.Reply) != nil:
		return "the service replied, so the probe does not make it fail"
	case f.First(schedule.Retry) != nil:
		return "the message was dropped after its last retry message"
	case f.Progress == history.Consumed && !f.Source.Probe.Fresh() && f.Source.Probe.Defect == nil:
		return "the service committed past the probe and published nothing of it; if it skips ids that it has seen, as in an earlier run, put " + scenarios.TokenName + " in the id"
	case f.Progress == history.Consumed:
		return "the service committed past the probe and published nothing that carries its key, headers or payload"
	case f.Progress == history.Pending:
		return "the service has not committed past the probe: it tries it without end, or each attempt takes so long that attemptTime must say so"
	case !f.Sent.Position.Known():
		return "the service dropped it, or takes it again without end, which this broker does not show"
	}
	return "the service published nothing that carries the probe's key, headers or payload"
}

func (f flawed) doubled() *verdict.Finding {
	if again := f.extra(schedule.Reply); again != nil {
		return &verdict.Finding{
			ID: verdict.ReplyDuplicate, Position: f.Plan.Reply.Position, Place: f.place(again),
			Summary: "the message was handled more than once: the same reply came again", Expected: "no attempt after one that succeeded",
			Cause: "the loop that retries goes on after a success, or a whole batch is taken again for one bad message",
		}
	}
	second := f.extra(schedule.DeadLetter)
	if second == nil {
		return nil
	}
	seen, _ := count(f.Trial, schedule.DeadLetter)
	return &verdict.Finding{
		ID: verdict.DeadLetterDuplicate, Position: f.Plan.DeadLetter.Position, Place: f.place(second),
		Summary: "the message was dead-lettered more than once", Expected: "1 dead letter", Observed: fmt.Sprintf("%d dead letters", seen),
		Cause: "two error handlers both publish it, or its offset is not committed afterwards",
	}
}

func (f flawed) misrouted() *verdict.Finding {
	for i, p := range f.Pairs {
		if p.Event != nil && p.Event.At != p.At {
			return &verdict.Finding{
				ID: verdict.RetryMisrouted, Position: f.Plan.Retry.Position, Place: f.place(p.Event),
				Summary: label(f.Trial, i) + " went to the wrong address", Expected: p.At, Observed: p.Event.At,
				Cause: "the service's retry topics are not in the order of retryAddresses",
			}
		}
	}
	return nil
}

func (f flawed) unfinished() *verdict.Finding {
	if f.Missing == 0 || f.Flaw == judge.Early {
		return nil
	}
	next := f.Pairs[slices.IndexFunc(f.Pairs, func(p judge.Pair) bool { return p.Event == nil })]
	finding := &verdict.Finding{ID: verdict.ReplyMissing, Position: f.Source.Position, Observed: "none", Place: &f.Sent.Place, Cause: f.whyNothing() + f.onlySometimes()}
	switch {
	case f.Outcome == schedule.Survived:
		finding.ID, finding.Position, finding.Expected = verdict.MessageLost, f.Plan.Retry.Position, "that it is handled after the restart"
		if !f.Plan.Unlimited() {
			finding.Position, finding.Expected = f.Plan.DeadLetter.Position, "a dead letter after the restart"
		}
		finding.Summary = "the message was lost when the service was killed in mid-retry"
		finding.Cause = "the service commits a message while its retry is only in memory"
	case f.Apart && !f.Shows(schedule.Attempt):
		finding.ID, finding.Expected = verdict.MessageLost, "that it is tried again, or dead-lettered"
		finding.Summary, finding.Cause = "a message shared a call that failed, and never came to an outcome", "the service retries or dead-letters only a part of a batch that failed"
	case next.Sees == schedule.Send:
		finding.Summary, finding.Expected = "the message that the example expects never came", "a message on "+next.At
	case f.Source.Poison() && f.First(schedule.Retry) == nil && f.Plan.DeadLetter != nil:
		finding.ID, finding.Position, finding.Expected = verdict.MessageLost, f.Plan.DeadLetter.Position, f.deadline()
		finding.Summary = "an invalid message was neither handled nor dead-lettered: " + f.Source.Probe.Defect.Description
	case f.Plan.Reply != nil && (next.Sees == schedule.Reply || f.Source.Expect == "" && f.First(schedule.Retry) == nil):
		finding.Position, finding.Summary, finding.Expected = f.Plan.Reply.Position, "no reply came", "a reply on "+f.Plan.Reply.Channel.Address
	case next.Sees == schedule.Attempt || next.Sees == schedule.Effect:
		finding.ID, finding.Summary, finding.Expected = verdict.MessageLost, "the message never reached the dependency, although others did", "a call"
	default:
		finding.ID, finding.Position, finding.Summary, finding.Expected = verdict.DeadLetterMissing, f.Plan.DeadLetter.Position, "no dead letter came", f.deadline()
	}
	return finding
}

func (f flawed) deadline() string {
	return fmt.Sprintf("a dead letter on %s within %s of the last attempt", f.Plan.DeadLetter.Channel.Address, verdict.Stated(f.Plan.DeadLetter.Wait))
}

// undeclaredShape gives the shape that must be declared and that a whole trial fits, if one does.
func (o operation) undeclaredShape(t *judge.Trial) (hint, snippet string) {
	if o.Plan.Retry == nil || t.First(schedule.DeadLetter) == nil {
		return "", ""
	}
	for shape, hint := range map[contract.Shape]string{
		contract.HandOver:  "this fits a service that hands the message to its retry consumer once more before giving up; if yours does, declare it",
		contract.InProcess: "this fits a service that retries in memory and publishes no retry message; if yours does, declare it",
	} {
		records := slices.DeleteFunc(slices.Clone(t.Events), func(e judge.Event) bool { return e.Record < 0 })
		if s := schedule.UsingUp(o.Plan.Operation, shape); shape != o.Shape && s.Total.Due > judge.AtOnce && judge.Align(s, records, judge.Overhead{}, o.Rules).Flaw == judge.None {
			return hint, "x-contract-test:\n  retryShape: " + string(shape)
		}
	}
	return "", ""
}
