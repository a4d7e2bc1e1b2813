package judge

import (
	"fmt"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Policy describes an operation's retry policy in one line.
func Policy(operation *contract.Operation) string {
	p := policyOf(operation, Rules{})
	return fmt.Sprintf("%s, %d deliveries; %s waits of %s", retries(p.MaxAttempts), p.MaxAttempts+1, p.Backoff.Strategy, p.delays())
}

// Expected gives the timeline of a correct service under one shape, for a plan to show. A generated
// probe is shown using up the policy, the longest course that it may take.
func Expected(operation *contract.Operation, scenario *scenarios.Scenario, shape contract.Shape) []Step {
	p := policyOf(operation, Rules{})
	r := &reading{shape: shape, Operation: &Operation{policy: p}, expect: scenario.Expect}
	r.course = course{trial: &history.Trial{Closed: 1}, source: scenario}
	if r.expect == "" {
		r.expect = contract.Exhausted
	}
	least, _ := r.wantedMessages()
	var steps []Step
	window := &Window{}
	for k := 1; k <= least; k++ {
		window = p.window(p.delay(delayBefore(shape, k))).after(window.Due)
		steps = append(steps, Step{Label: r.retryLabel(k), Window: window, Record: -1})
	}
	retried, _ := r.wantedRetries()
	end := Step{Window: p.window(p.beforeAttempt(shape, max(retried, least))).after(window.Due), Record: -1}
	switch succeeds := r.expect == contract.Handled || r.expect == contract.Recovered; {
	case succeeds && operation.Reply != nil:
		end.Label = "reply"
	case !succeeds && operation.DeadLetter != nil:
		end.Label = "dead letter"
	default:
		return steps
	}
	return append(steps, end)
}

// Duration is about how long a correct service takes over an operation, if it retries without
// blocking: one backoff cycle, and the watch that follows it.
func Duration(operation *contract.Operation) time.Duration {
	p := policyOf(operation, Rules{})
	watch := leastWatch
	if p.Shapes[0] == contract.WaitThenPublish || p.Shapes[0] == contract.HandOver {
		watch = max(watch, p.window(p.delay(p.MaxAttempts+1)).To)
	}
	return p.total() + watch
}
