package judge

import (
	"fmt"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// unwatchedRetries says why the retry channel could not be watched, or gives "".
func (o *Operation) unwatchedRetries() string {
	for k := range max(1, len(o.policy.Addresses)) {
		if reason := o.history.Sight.Unwatched[o.policy.Address(k+1)]; reason != "" {
			return reason
		}
	}
	return ""
}

// narrowToSight judges retries that cannot be watched as those that publish nothing.
func (o *Operation) narrowToSight() {
	if o.plan.Retry != nil && (o.unwatchedRetries() != "" || o.history.Sight.Limit > 0 && o.plan.Retry.Channel.Address == "") {
		o.policy.Shapes = []contract.Shape{contract.InProcess}
	}
}

// deliveries is the broker's count of attempts, or zero if it was the service that gave up.
func (c course) deliveries() int {
	if !c.deadLettered() {
		return 0
	}
	return c.trial.Records[c.deadLetters[0].record].Deliveries
}

// moveDelay is the broker's own wait before a dead letter that came after gap, where d is the
// contract's part of it. A service may have replaced that wait with the next delay of its schedule.
func (r *reading) moveDelay(gap, d time.Duration) time.Duration {
	own, next := r.history.Sight.MoveDelay, r.policy.delay(r.policy.MaxAttempts+1)
	switch {
	case own == 0 || r.deliveries() == 0:
		return 0
	case next > 0 && r.policy.window(d+next).holds(gap):
		return next
	case d == 0:
		// The last attempt itself was seen, so a shorter wait after it can hide no wrong delay.
		return min(gap, own)
	}
	return own
}

// longestMove bounds moveDelay while the dead letter is awaited.
func (o *Operation) longestMove() time.Duration {
	if o.history.Sight.MoveDelay == 0 {
		return 0
	}
	return max(o.history.Sight.MoveDelay, o.policy.delay(o.policy.MaxAttempts+1))
}

func (r *reading) wrongDeliveryCount() *Finding {
	if r.deliveries() == 0 || r.expect != contract.Exhausted && r.expect != contract.Rejected {
		return nil
	}
	least, most := r.wantedRetries()
	finding := r.wrongCount(r.deliveries()-1, least, most, "by the broker's count")
	if finding != nil {
		finding.Place = r.place(r.deadLetters[0])
	}
	return finding
}

// wrongLimit compares the broker's own setting with the contract.
func (o *Operation) wrongLimit() []Finding {
	sight, want := o.history.Sight, o.policy.MaxAttempts+1
	if sight.Limit == 0 || sight.Limit == want {
		return nil
	}
	finding := Finding{
		ID: RetryTooFew, Severity: Violation, Proven: true, Position: orPosition(o.policy.MaxAttemptsPosition, o.plan.Position),
		Summary:  fmt.Sprintf("the broker gives up after %d deliveries, not %d", sight.Limit, want),
		Expected: fmt.Sprintf("%d deliveries: the first, and %s", want, retries(want-1)), Observed: sight.LimitSetting,
		Cause: "the broker's setting counts the first delivery; maxAttempts does not",
	}
	if sight.Limit > want {
		finding.ID = RetryTooMany
	}
	return []Finding{finding}
}
