package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

func ofAbort(abort *history.Abort) verdict.Finding {
	return verdict.Finding{ID: verdict.ID(abort.Reason), Severity: verdict.Doubt, Summary: abort.Detail, Cause: abort.Remedy}
}

func ofRun(id verdict.ID, plan *scenarios.Plan, abort *history.Abort) verdict.Finding {
	finding := verdict.Finding{ID: id, Severity: verdict.Doubt}
	switch id {
	case verdict.NothingPromised:
		finding.Summary = "no selected operation has a retry, dead-letter or reply route, or expects a message, so there is nothing to prove"
		finding.Cause = "pass the overlay that holds the policy, let `contract-test discover` draft one, or declare a route"
		finding.Snippet = "x-deadLetter:\n  channel: {$ref: '#/channels/NAME'}"
		if len(plan.Operations) > 0 {
			finding.Position = plan.Operations[0].Position
		}
	case verdict.CheckNotRun:
		finding.Summary = strings.Join(plan.Unplanned, " and ") + " could not be run: no selected operation has a retry route"
		finding.Cause = "declare x-retry, or leave the flag out"
	case verdict.NothingRun:
		finding.Summary, finding.Cause = "every selected scenario was skipped", "see the reason beside each one"
	default:
		return ofAbort(abort)
	}
	return finding
}

// word gives an objection its finding, but for the severity.
func (o operation) word(objection judge.Objection) verdict.Finding {
	t, finding := objection.Trial, verdict.Finding{ID: objection.ID, Position: o.Plan.Position}
	if abort := o.History.Abort; abort != nil && t == nil && objection.ID == verdict.ID(abort.Reason) {
		return ofAbort(abort)
	}
	switch objection.ID {
	case "":
		return o.doubtOrFlaw(t, objection.Severity)
	case verdict.ConsumerStuck:
		return o.stuck(t)
	case verdict.RetryTooMany, verdict.RetryTooFew:
		return o.wrongLimit(objection.ID)
	case verdict.DeadLetterMissing:
		finding.Position, finding.Proven = o.Plan.DeadLetter.Position, true
		finding.Summary, finding.Observed = "dead letters are published, and no queue keeps them", o.History.DeadLetters.Lost
		finding.Cause = "the dead-letter queue is not declared, or is bound to another exchange or with another routing key"
	case verdict.HeadOfLineBlocking:
		return o.heldUp(t)
	case verdict.NothingHandled:
		return o.nothingHandled(t)
	case verdict.PolicyNotExercised:
		return o.notExercised()
	case verdict.WindowsTooWide:
		return o.tooWide(t, o.Proof.Ties[0])
	case verdict.Flaky:
		finding.Summary, finding.Cause = "one trial alone went wrong, and two did not", "the machine is noisy, or the service has a race"
	case verdict.NothingRun:
		finding.Summary, finding.Cause = "no probe could be made for this operation", "declare one under x-contract-test"
	case verdict.CheckNotRun:
		finding.Summary, finding.Cause = "the scenario was asked for, and could not be run", "remove the reason that stands beside it, or leave it out"
		if t != nil {
			finding.Summary, finding.Cause = "the message was not in mid-retry when the service was to be killed", "use longer delays for this scenario"
		}
	case verdict.LivenessUnknown:
		finding.Summary = "nothing shows that the service takes the probes to an end: it published nothing for them, and committed no offset"
		finding.Cause = "check that it reads this channel, and declare a probe that it answers or rejects"
		if !t.Sent.Position.Known() {
			finding.Summary = "the service gave no outcome for the probes, and this broker does not show whether it took them, dropped them or requeues them without end"
			finding.Cause = "look in the service's log for " + t.Token + "; a dependency would show each attempt"
		}
	case verdict.ID(history.ServiceNotReady):
		finding.Summary = fmt.Sprintf("the service has not reached our messages on %s: it is behind on, or stuck at, a record from before this run", t.Latest.Address)
		finding.Cause, finding.Place = "let it catch up, or move its group's offsets to the end of the topic", new(t.Latest)
	case verdict.ID(history.ServiceGone):
		finding.Summary, finding.Cause = "the service left its consumer group in mid-run", "look in its log for why it stopped"
	}
	return finding
}

// doubtOrFlaw words a trial's own flaw, or why repeating it decided nothing.
func (o operation) doubtOrFlaw(t *judge.Trial, severity verdict.Severity) verdict.Finding {
	finding := o.flaw(t)
	if severity == verdict.Violation || finding.ID == verdict.DependencyNotCalled || finding.ID == verdict.AttemptsNotSeen || finding.ID == verdict.WindowsTooWide {
		return finding
	}
	if t.Source.Wedging() && t.Silent() && t.Doubt == "" {
		return verdict.Finding{
			ID: verdict.ID(history.NotObservable), Position: finding.Position,
			Summary: "records came that may be this probe's, but they hold nothing of it, and others may write to the channel",
			Cause:   "copy the key or the headers to the dead letter, or run on the embedded broker",
		}
	}
	return verdict.Finding{
		ID: verdict.TooNoisy, Position: t.Source.Position, Observed: string(finding.ID) + ": " + finding.Summary,
		Summary: "the trials that were run alone did not agree, were disturbed, or were taken for duplicates",
		Cause:   "run on a quieter machine, or declare attemptTime if attempts vary in length; against duplicates, put " + scenarios.TokenName + " in the probe's id",
	}
}

func (o operation) stuck(t *judge.Trial) verdict.Finding {
	finding := verdict.Finding{
		ID: verdict.ConsumerStuck, Position: o.Plan.Input.Position, Place: &t.Sent.Place,
		Summary: fmt.Sprintf("the service stopped working after %q", t.Probe), Expected: "the next message on the partition is handled",
		Cause: "it reads the same record again and again, or its consumer died; catch the error where the record is deserialised",
	}
	switch witness := o.Halt.Witness; {
	case o.Halt.Gone:
		finding.Summary, finding.Observed = fmt.Sprintf("the service stopped consuming before it had finished %q", t.Probe), "it left its consumer group"
		if finding.Cause = "its consumer died, or waited for longer than its session or poll interval allows; see the service's log"; o.Abort != nil {
			finding.Summary, finding.Observed = fmt.Sprintf("the service exited before it had finished %q", t.Probe), o.Abort.Detail
			finding.Cause = "an error in handling the probe was not caught; see the service's log"
		}
		return finding
	case witness.Progress == history.Consumed:
		finding.Cause = "it goes on committing, but handles nothing: the poison left a decoder, a connection or a flag in a bad state"
	case !slices.ContainsFunc(o.Trials, func(other *judge.Trial) bool { return other.Sent.Partition == t.Sent.Partition && other.Alive() }):
		finding.Summary = fmt.Sprintf("the service consumed nothing from partition %d", t.Sent.Partition)
		finding.Cause = "it reads only some of the partitions, or the consumer of this one has died"
	case t.Source.Probe.Defect == nil:
		finding.Cause = "it retries the probe without end and holds its partition up, or each attempt takes so long that attemptTime must say so"
	}
	witness := o.Halt.Witness
	finding.Observed = fmt.Sprintf("%q, sent after it, gave nothing in %s", witness.Probe, verdict.Stated((witness.Closed - witness.Sent.At).Round(time.Second)))
	return finding
}

func (o operation) wrongLimit(id verdict.ID) verdict.Finding {
	sight, position, retries := o.History.Sight, o.Plan.Position, 0
	if retry := o.Plan.Retry; retry != nil {
		position, retries = retry.MaxAttemptsPosition, retry.MaxAttempts
	}
	if o.Plan.Unlimited() {
		return verdict.Finding{
			ID: id, Proven: true, Position: position, Summary: fmt.Sprintf("the broker gives up after %d deliveries", sight.Limit),
			Expected: "no limit", Observed: sight.LimitSetting, Cause: "remove the broker's limit, or give maxAttempts a number",
		}
	}
	return verdict.Finding{
		ID: id, Proven: true, Position: position,
		Summary:  fmt.Sprintf("the broker gives up after %d deliveries, not %d", sight.Limit, retries+1),
		Expected: fmt.Sprintf("%d deliveries: the first, and %s", retries+1, verdict.Retries(retries)), Observed: sight.LimitSetting,
		Cause: "the broker's setting counts the first delivery; maxAttempts does not",
	}
}

func (o operation) heldUp(t *judge.Trial) verdict.Finding {
	worst, excess := 0, time.Duration(0)
	for i, p := range t.Pairs {
		if p.Event != nil && p.Event.Seen-p.Window.Due > excess {
			worst, excess = i, p.Event.Seen-p.Window.Due
		}
	}
	return verdict.Finding{
		ID: verdict.HeadOfLineBlocking, Position: *cmp.Or(o.Plan.Retry.NonBlocking, &o.Plan.Retry.Position),
		Summary:  fmt.Sprintf("messages queue behind one that waits: %s of %q came %s late", definite(label(t, worst)), t.Probe, verdict.Measured(excess)),
		Expected: "each message keeps its own waits", Observed: observedWaits(t),
		Cause: "the consumer sleeps while a message waits, takes retries strictly in order, or runs out of workers",
	}
}

func (o operation) nothingHandled(t *judge.Trial) verdict.Finding {
	finding := verdict.Finding{
		ID: verdict.NothingHandled, Position: o.Plan.Position, Summary: "no well-formed message was seen to be handled, so the service may not work at all",
		Cause:   "check what the service needs to succeed, such as its database, or add a probe that it accepts",
		Snippet: probeSnippet("is handled", contract.Handled, o.samplePayload()),
	}
	if t != nil {
		finding.Observed = fmt.Sprintf("%q: %s", t.Probe, o.summary(t))
	}
	return finding
}

func (o operation) notExercised() verdict.Finding {
	finding := verdict.Finding{ID: verdict.PolicyNotExercised, Cause: "add a probe that the service fails on, or declare a dependency that can be made to fail"}
	if o.Plan.Retry == nil {
		finding.Summary, finding.Position = "no probe was dead-lettered, so the route was not tested", o.Plan.DeadLetter.Position
		finding.Snippet = probeSnippet("cannot be handled", contract.Rejected, o.samplePayload())
		return finding
	}
	finding.Summary, finding.Position = "no probe used up the retry policy, so it was not tested", o.Plan.Retry.Position
	if o.Plan.Unlimited() {
		finding.Summary, finding.Cause = "no probe was seen to recover, so the unlimited retries were not tested", "declare a dependency, or a probe with expect: recovered and its failures, which in process needs a reply route too"
		finding.Snippet = "x-contract-test:\n  dependency:\n    env: DEPENDENCY_URL"
		return finding
	}
	finding.Snippet = probeSnippet("always fails", contract.Exhausted, o.samplePayload())
	if len(schedule.UsingUp(o.Plan.Operation, o.Shape).Steps) == 0 {
		finding.Cause = "retries in process with no dead letter show nothing on the broker; declare a dependency so that attempts can be counted"
		finding.Snippet = "x-contract-test:\n  dependency:\n    env: DEPENDENCY_URL"
	}
	for _, t := range o.Trials {
		if hint, snippet := o.undeclaredShape(t); hint != "" {
			finding.Cause, finding.Snippet = fmt.Sprintf("%q was dead-lettered late: %s", t.Probe, hint), snippet
		}
	}
	return finding
}

func probeSnippet(name string, expect contract.Outcome, payload string) string {
	does := "fails on"
	if expect == contract.Handled {
		does = "accepts"
	}
	return fmt.Sprintf("x-contract-test:\n  probes:\n    - name: %s\n      expect: %s\n      # Change this to a payload that the service %s.\n      payload: %s", name, expect, does, payload)
}

func (o operation) samplePayload() string {
	const longest = 400
	for _, scenario := range slices.Concat(o.Plan.Scenarios, o.Plan.Spares) {
		if scenario.Kind == scenarios.Valid && len(scenario.Probe.Payload) <= longest {
			return strings.ReplaceAll(string(scenario.Probe.Payload), scenarios.Placeholder, scenarios.TokenName)
		}
	}
	return "{}"
}
