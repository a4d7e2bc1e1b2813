package judge

import (
	"cmp"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// livenessPatience is above the 5 s at which many clients commit.
const livenessPatience = 15 * time.Second

// longestCall is above the time for which the stand-in lets a call hang.
const longestCall = 2 * time.Minute

// Watch says how long a trial must be watched if nothing more is seen.
type Watch struct {
	Trial *history.Trial
	// Quiet is when the service should be done with the probe, so that others can be sent.
	Quiet time.Duration
	// Until is when the absence of a further record becomes a fact.
	Until time.Duration
	// Awaited is true when Until is the deadline of a record that is due.
	Awaited bool
	// Final is true when the probe has had its outcome, so that nothing but its own records moves Until.
	Final bool
}

// Watches gives a Watch for each trial that is not closed. Busy is when the service last gave any
// output: a probe may have queued behind another until then.
func (o *Operation) Watches(busy time.Duration) []Watch {
	_, possible := o.shapes()
	var watches []Watch
	answered := map[int32]time.Duration{}
	for _, trial := range slices.Backward(o.history.Trials) {
		// A partition is read in order, so a probe was picked up before any behind it was answered.
		pickedUp, known := answered[trial.Sent.Partition]
		if first, found := firstSign(trial); found && trial.Sent.Offset >= 0 && (!known || first < pickedUp) {
			answered[trial.Sent.Partition] = first
		}
		if trial.Closed > 0 {
			continue
		}
		longest := Watch{Trial: trial, Final: true}
		c := o.courseOf(trial)
		for _, shape := range possible {
			r := o.read(c, shape)
			watch := r.watch(busy)
			if first, found := firstSign(trial); !watch.Awaited && len(c.retries) == 0 && (known || found) {
				watch = r.watch(cmp.Or(first, pickedUp))
			}
			longest.Quiet, longest.Until = max(longest.Quiet, watch.Quiet), max(longest.Until, watch.Until)
			longest.Awaited, longest.Final = longest.Awaited || watch.Awaited, longest.Final && watch.Final
		}
		watches = append(watches, longest)
	}
	return watches
}

func firstSign(trial *history.Trial) (at time.Duration, found bool) {
	switch {
	case len(trial.Calls) > 0:
		return trial.Calls[0].From, true
	case len(trial.Records) > 0:
		return trial.Records[0].At, true
	}
	return 0, false
}

// Plausible is more records and calls than the policy gives one trial. More come from a loop.
func (o *Operation) Plausible() int { return 2*o.policy.MaxAttempts + 8 }

// Endless reports whether a trial went well past the policy and was never given up on.
func (o *Operation) Endless(trial *history.Trial) bool {
	c := o.courseOf(trial)
	return !c.deadLettered() && max(len(c.retries), len(c.attempts())-1) > o.policy.MaxAttempts+1
}

// Looping reports whether a trial has gone past the policy, so that its records are no reason to
// go on waiting.
func (o *Operation) Looping(trial *history.Trial) bool {
	c := o.courseOf(trial)
	most := o.policy.MaxAttempts + 3
	return len(c.retries)+len(c.lateRetries) > most || len(c.attempts()) > most || len(c.deadLetters) > 2
}

func (r *reading) watch(busy time.Duration) Watch {
	last := r.trial.Sent.At
	for _, record := range r.trial.Records {
		last = max(last, record.At)
	}
	for _, call := range r.trial.Calls {
		last = max(last, call.From, call.To)
		if call.To == 0 {
			return r.awaiting(last, r.policy.real(longestCall))
		}
	}
	queued := max(last, busy)
	switch {
	case r.Looping(r.trial):
		return Watch{Quiet: r.trial.Sent.At, Until: r.trial.Sent.At}
	case r.trial.Purpose == history.Liveness && len(r.retries) == 0:
		return r.watchLiveness(last, queued)
	case r.trial.Purpose == history.Scouting && r.silent():
		return Watch{Quiet: queued, Until: queued}
	case r.trial.Crash != nil && !r.deadLettered():
		return r.awaiting(max(queued, r.trial.Crash.To), r.policy.total())
	case r.unsent() != nil:
		return r.awaiting(queued, r.nextGap())
	case r.deadLettered() || len(r.replies) > 0 && r.expect != contract.Exhausted && r.expect != contract.Rejected:
		return Watch{Quiet: last, Until: last + max(r.policy.real(leastWatch), r.policy.window(r.gapAfterOutcome()).To), Final: true}
	case r.overshoot() > 1, r.overshoot() > 0 && r.trial.Purpose == history.Confirming:
		return Watch{Quiet: last, Until: last + r.policy.real(leastWatch)}
	case r.isDue() && r.overshoot() <= 0:
		watch := r.awaiting(queued, r.nextGap())
		if r.plan.DeadLetter != nil && r.expect == contract.Exhausted && len(r.retries) > 0 && r.overshoot() == 0 && r.hasSlack() {
			// Only the dead letter is left, and its deadline is the contract's.
			watch.Until += max(r.plan.DeadLetter.Wait, r.policy.real(leastWatch)) - r.policy.patience
			if len(r.policy.Addresses) > 0 {
				// One retry too many would go to a topic that is not watched, and should not read as a lost dead letter.
				watch.Until = max(watch.Until, queued+r.policy.window(r.nextGap()+r.policy.delay(r.policy.MaxAttempts+1)).To)
			}
			watch.Quiet = watch.Until
		}
		if r.silent() {
			// Long enough to see an undeclared in-process retry end.
			watch.Until = max(watch.Until, queued+r.policy.window(r.policy.total()).To)
			watch.Quiet = watch.Until
		}
		return watch
	}
	shown := r.policy.window(r.nextGap() + r.longestMove()).To
	return Watch{Quiet: queued + shown, Until: queued + max(r.policy.real(leastWatch), shown)}
}

func (r *reading) awaiting(from, gap time.Duration) Watch {
	deadline := from + r.policy.window(gap+r.longestMove()).To + r.policy.patience
	return Watch{Quiet: deadline, Until: deadline, Awaited: true}
}

func (r *reading) watchLiveness(last, queued time.Duration) Watch {
	if alive(r.trial) {
		return Watch{Quiet: last, Until: last, Final: true}
	}
	deadline := queued + r.policy.real(livenessPatience) + r.policy.window(r.nextGap()).To
	return Watch{Quiet: deadline, Until: deadline, Awaited: true}
}

// overshoot is by how many retries the trial is past the policy.
func (r *reading) overshoot() int {
	return max(len(r.retries)-r.policy.retryMessages(r.shape), len(r.attempts())-1-r.policy.MaxAttempts)
}

// isDue reports whether the contract promises another record or call.
func (r *reading) isDue() bool {
	leastMessages, _ := r.wantedMessages()
	leastRetries, _ := r.wantedRetries()
	usedUp := len(r.retries) > 0 && len(r.retries) == r.policy.retryMessages(r.shape)
	givesUp := r.expect == contract.Exhausted || r.expect == contract.Rejected || usedUp && r.source.Kind == scenarios.Valid
	return len(r.retries) < leastMessages || r.callsJudged() && len(r.attempts()) <= leastRetries ||
		givesUp && r.plan.DeadLetter != nil || r.owesReply() || r.owesDeadLetter()
}

// nextGap is the wait before whatever a failing attempt would show next.
func (r *reading) nextGap() time.Duration {
	seen := len(r.retries)
	switch attempts := len(r.attempts()); {
	case attempts > 0 && r.shape == contract.InProcess:
		return r.policy.delay(attempts)
	case r.shape == contract.InProcess && r.expect == contract.Exhausted:
		// One retry too many should read as late, not as lost.
		return max(r.policy.total(), r.policy.Backoff.Total(r.policy.MaxAttempts+1)-r.policy.patience)
	case r.shape == contract.InProcess:
		return r.policy.total()
	case seen == r.policy.retryMessages(r.shape) && r.shape == contract.WaitThenPublish && r.isDue():
		return 0
	}
	return r.policy.delay(delayBefore(r.shape, seen+1))
}

// gapAfterOutcome is how long after a final outcome one more retry would show.
func (r *reading) gapAfterOutcome() time.Duration {
	switch {
	case r.overshoot() > 0:
		return 0
	case r.shape == contract.WaitThenPublish, r.shape == contract.HandOver && r.deadLettered():
		return r.policy.delay(delayBefore(r.shape, len(r.retries)+1))
	case r.shape == contract.InProcess:
		return r.policy.delay(len(r.attempts()))
	}
	return 0
}

// AtOnce is the longest that a step may take when no wait is due.
func (o *Operation) AtOnce() time.Duration { return o.policy.rules.warped(leastLate) }
