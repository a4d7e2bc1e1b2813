package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/judge/watch"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// claimOf gives the claim that a finding speaks against, where that is not verdict.Accounted.
var claimOf = map[verdict.ID]verdict.ClaimName{
	verdict.NothingHandled: verdict.Works, verdict.CheckFailed: verdict.Works, verdict.ConsumerStuck: verdict.Works, verdict.LivenessUnknown: verdict.Works,
	verdict.PolicyNotExercised: verdict.PolicyHolds, verdict.DependencyNotCalled: verdict.PolicyHolds, verdict.AttemptsNotSeen: verdict.PolicyHolds,
	verdict.RetryEarly: verdict.WaitsRight, verdict.RetryLate: verdict.WaitsRight, verdict.WindowsTooWide: verdict.WaitsRight,
	verdict.HeadOfLineBlocking: verdict.WaitsRight, verdict.TooNoisy: verdict.WaitsRight, verdict.Flaky: verdict.WaitsRight,
	verdict.CheckNotRun: verdict.AllRan, verdict.HookFailed: verdict.AllRan, verdict.NothingRun: verdict.AllRan,
}

// claims gives each claim the findings against it, or else its evidence.
func (o operation) claims(v verdict.Operation) []verdict.Claim {
	claims := []verdict.Claim{
		{Name: verdict.Promises, Evidence: o.promises()}, {Name: verdict.Works, Evidence: o.works()}, {Name: verdict.Accounted, Evidence: o.accounted()},
		{Name: verdict.PolicyHolds, Evidence: o.holds()}, {Name: verdict.WaitsRight, Evidence: o.waitsRight()}, {Name: verdict.AllRan},
	}
	if !slices.ContainsFunc(o.Cases, func(c *judge.Case) bool {
		return len(c.Trials) == 0 && (c.Scenario.Kind == scenarios.Declared || c.Scenario.Borrows())
	}) {
		claims[len(claims)-1].Evidence = "every declared probe and every check that was asked for"
	}
	findings := slices.Clone(v.Findings)
	for _, s := range v.Scenarios {
		findings = append(findings, s.Findings...)
	}
	for i := range claims {
		claim := &claims[i]
		var against []string
		for _, f := range findings {
			name, named := claimOf[f.ID]
			if f.Severity != verdict.Warning && (name == claim.Name || !named && f.Severity == verdict.Violation && claim.Name == verdict.Accounted) {
				claim.Status, against = verdict.Worst(claim.Status, f.Severity.Status()), append(against, string(f.ID))
			}
		}
		switch {
		case len(against) > 0:
			claim.Evidence = strings.Join(slices.Compact(slices.Sorted(slices.Values(against))), ", ")
		case claim.Evidence == "" || (o.Abort != nil || o.Halt != nil || v.Status == verdict.Failed && claim.Name == verdict.PolicyHolds) && claim.Name != verdict.Promises:
			claim.Status, claim.Evidence = verdict.Skipped, ""
		default:
			claim.Status = verdict.Passed
		}
	}
	return claims
}

func (o operation) promises() string {
	var promised []string
	for role, name := range map[contract.Role]string{contract.AsRetry: "retries", contract.AsDeadLetter: "dead letters", contract.AsReply: "replies"} {
		if _, declared := o.Plan.Route(role); declared {
			promised = append(promised, name)
		}
	}
	if slices.Sort(promised); len(promised) == 0 && o.Plan.Promises() {
		return "messages that probes expect"
	}
	return strings.Join(promised, ", ")
}

func (o operation) works() string {
	handled := o.Proof.Handled
	if len(handled) == 0 {
		return ""
	}
	how := "consumed with no failure"
	if last := handled[len(handled)-1]; last.First(schedule.Reply) != nil {
		how = "replied to"
	} else if len(last.Calls) > 0 {
		how = "handled with a call that succeeded"
	}
	if slices.ContainsFunc(handled, (*judge.Trial).PassedCheck) {
		how = "handled with the effect that its check asks for"
	}
	if sent, after := o.afterPoison(); sent && after {
		how += ", also after poison"
	}
	return "a well-formed message was " + how
}

// afterPoison reports whether poison was sent, and whether a well-formed probe after the last of it went as it should.
func (o operation) afterPoison() (sent, worked bool) {
	for _, t := range o.Trials {
		switch {
		case t.Source.Poison() && t.Purpose == history.First:
			sent, worked = true, false
		case t.IsWitness() && (t.Standing == judge.Sound || t.Standing == judge.Cleared):
			worked = true
		}
	}
	return sent, worked
}

func (o operation) accounted() string {
	trials, events := 0, 0
	for _, t := range o.Trials {
		if t.Standing == judge.Sound || t.Standing == judge.Cleared {
			trials, events = trials+1, events+len(t.Events)
		}
	}
	if trials == 0 {
		return ""
	}
	return fmt.Sprintf("%d probes, with %d records and calls", trials, events)
}

// spread gives on how many partitions the policy was used up, and the most probes that were in flight with one sent in mid-wait.
func (o operation) spread() (partitions, together int) {
	seen := map[int32]bool{}
	for _, t := range o.Proof.Used {
		if seen[t.Sent.Partition] = true; t.Purpose != history.Latecomer {
			continue
		}
		inFlight := 0
		for _, other := range o.Proof.Used {
			if other == t || other.Sent.At <= t.Sent.At && t.Sent.At < max(other.Last(), other.Sent.At+other.Total.Due) {
				inFlight++
			}
		}
		together = max(together, inFlight)
	}
	return len(seen), together
}

func (o operation) holds() string {
	used := len(o.Proof.Used)
	if used == 0 {
		return ""
	}
	tried := 0
	for _, t := range o.Trials {
		if t.Judged() && (!t.Apart || slices.Contains(o.Proof.Used, t)) && t.Outcome == o.Proof.Used[0].Outcome {
			tried++
		}
	}
	text := fmt.Sprintf("the policy was used up %d of %d times", used, tried)
	if o.Plan.Retry == nil {
		text = fmt.Sprintf("%d of %d failing messages were dead-lettered", used, tried)
	}
	if o.Plan.Unlimited() {
		text = fmt.Sprintf("%d of %d failing messages were retried for as long as they failed, up to %s", used, tried, o.followed())
	}
	partitions, together := o.spread()
	if all := o.History.Partitions; all > 1 {
		text += fmt.Sprintf(", on %d of %d partitions", partitions, all)
	}
	if together > 1 {
		text += fmt.Sprintf(", %d at once", together)
	}
	if o.History.Killed > 0 && o.crashOutcome() > o.History.Killed {
		text += ", and a message outlived a crash"
	}
	return text
}

// followed says how far unlimited retries were seen to go on.
func (o operation) followed() string {
	furthest := slices.MaxFunc(o.Proof.Used, func(a, b *judge.Trial) int { return len(a.Delays) - len(b.Delays) })
	return verdict.Retries(len(furthest.Delays)) + " in " + verdict.Stated((furthest.Last() - furthest.Sent.At).Round(time.Second))
}

func (o operation) waitsRight() string {
	most, timed := time.Duration(0), false
	for _, t := range o.Proof.Used {
		if t.Standing == judge.Sound && len(t.Delays) > 0 {
			most, timed = max(most, t.Unexplained), true
		}
	}
	if !timed {
		return ""
	}
	return fmt.Sprintf("the waits fit, with at most %s unexplained", verdict.Measured(most))
}

func (o operation) proof() string {
	return strings.Join(slices.DeleteFunc([]string{o.works(), o.holds(), o.waitsRight()}, func(text string) bool { return text == "" }), "; ")
}

// unproved says what a pass could not show.
func (o operation) unproved() (notes []string) {
	if o.Status != verdict.Passed {
		return nil
	}
	note := func(when bool, format string, args ...any) {
		if text := fmt.Sprintf(format, args...); when && !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	sent, worked := o.afterPoison()
	note(len(o.Proof.Handled) == 0, "that the service works: no well-formed message was sent")
	note(!o.Plan.Promises(), "what becomes of a message that fails: this operation has no retry, dead-letter or reply route")
	note(len(o.Proof.Handled) > 0 && sent && !worked, "that the service still works after poison, and does not only consume")
	note(o.History.DeadLetters.Unknown != "", "that dead letters reach their own queue, and not only another: %s", o.History.DeadLetters.Unknown)
	for _, t := range o.Trials {
		note(t.Standing == judge.Duplicate, "that copies of %q go as the first did: the service takes them for duplicates", t.Probe)
		note(t.Source.Poison() && t.Source.Kind != scenarios.Tombstone && t.Silent() && t.Judged() && o.Plan.DeadLetter != nil && o.Plan.Reply == nil,
			"that invalid messages which gave no dead letter were handled and not dropped; a reply or a dependency would show it")
		note(t.Apart && t.Shows(schedule.Attempt) && len(t.Calls) > t.Count(schedule.Attempt), "that a message is tried no more often than the policy allows while its batch is taken apart")
		note(slices.ContainsFunc(t.Calls, func(call history.Call) bool { return call.Repeats > 0 }),
			"that what came again within %s of a cut was the driver's doing, and no retry", verdict.Stated(judge.RepeatWindow(o.Plan.Retry)))
		note(t.Surplus > 0, "the contents of %d records of %q, which were too many to keep", t.Surplus, t.Probe)
	}
	if len(o.Proof.Used) == 0 {
		return notes
	}
	partitions, together := o.spread()
	all := int(o.History.Partitions)
	note(all == 0, "that the policy holds on every partition")
	note(all > partitions, "the policy on %d of the %d partitions", all-partitions, all)
	if o.Plan.Retry == nil {
		return notes
	}
	used, retry := o.Proof.Used[0], o.Plan.Retry
	note(together < judge.Together && used.Total.Due > 0, "that the policy holds for %d messages in flight together", judge.Together)
	if !slices.ContainsFunc(o.Proof.Used, func(t *judge.Trial) bool { return t.Shows(schedule.Attempt) }) {
		dead := used.First(schedule.DeadLetter)
		counted := dead != nil && dead.Deliveries > 0
		note(onlyTotal(used) && counted, "only the broker's count and the total of the waits were observed, not each wait; a dependency would show them")
		note(onlyTotal(used) && !counted, "only the total of the waits was observed, not the attempts or each wait; a dependency would show them")
		note(retry.JitterKind == contract.DecorrelatedJitter, "that each decorrelated wait keeps to its bound; a dependency would show it")
		note(len(waitsOf(used)) < len(used.Delays) && !onlyTotal(used), "the last wait was not observed, since nothing is published after it")
	}
	hidden := o.History.Sight.HiddenRetries(o.Plan.Operation)
	note(hidden != "", "the retry messages were not observed: %s", hidden)
	var watched time.Duration
	for _, t := range o.Proof.Used {
		watched = max(watched, t.Closed-t.Last())
	}
	note(watched < max(used.Quiet.Most(), watch.After(schedule.Schedule{}, false)), "that nothing follows later than %s after the outcome, when the watch ended", verdict.Stated(watched.Round(time.Second)))
	note(retry.NonBlocking != nil && !slices.ContainsFunc(o.Cases, func(c *judge.Case) bool { return c.Scenario.Kind == scenarios.Burst }),
		"that no message is held up when more than %d wait at once; --burst tries that", together)
	if open := o.Proof.Open; len(open) > 0 {
		note(true, "that the jitter hides none of these, which fit less well than the contract or about as well: %s", list(open, func(m schedule.Mistake) string { return string(m) }))
	}
	if retry.Unlimited {
		note(!slices.ContainsFunc(o.Proof.Used, func(t *judge.Trial) bool { return t.Shows(schedule.Reply) || t.Succeeded() || t.PassedCheck() }),
			"that a message whose retries ended was handled and not dropped; a reply, a check or a dependency would show it")
		note(true, "that the retries go on after %s, which is how far they were followed", o.followed())
	}
	backoff, retries := retry.Backoff, 0
	for _, t := range o.Proof.Used {
		retries = max(retries, len(t.Delays))
	}
	note(backoff.Cap > 0 && backoff.Strategy != contract.Fixed && backoff.Uncapped(retries) <= backoff.Cap+judge.Inexact(backoff.Cap),
		"the cap of %s, which %s do not exceed", verdict.Stated(backoff.Cap), verdict.Retries(retries))
	return notes
}
