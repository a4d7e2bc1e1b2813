package judge

import (
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// Tells reports whether, under the rules, each wait that shows can be told from half of it and from
// twice it, and an in-process total from that of one retry more or fewer.
func Tells(operation *contract.Operation, rules Rules) bool {
	p := policyOf(operation, rules)
	n := p.MaxAttempts
	if p.Shapes[0] == contract.InProcess && operation.Dependency == nil {
		window := p.window(p.total())
		return !window.holds(p.Backoff.Total(n-1)) && !window.holds(p.Backoff.Total(n+1))
	}
	for k := 1; k <= n; k++ {
		if d, window := p.delay(k), p.window(p.delay(k)); d > 0 && (window.holds(d/2) || window.holds(2*d)) {
			return false
		}
	}
	return true
}

// timerNotMoved keeps a timer that libfaketime does not reach from reading as a service that lost the
// message: under a time warp, a first wait that never ends proves nothing.
func (r *reading) timerNotMoved() *Finding {
	waiting := (r.expect == contract.Exhausted || r.expect == contract.Recovered) && r.closed() && !r.deadLettered() && len(r.replies) == 0
	if r.policy.rules.TimeWarp <= 1 || !waiting || len(r.backoffs()) > 0 || !r.missesStep() {
		return nil
	}
	return &Finding{
		ID: ID(history.ClockNotMoved), Severity: Doubt, Position: r.policy.Backoff.Position,
		Summary: "the service's first wait never ended: the time warp may not reach its timer",
		Cause:   "run without --time-warp, and shorten the delays with an overlay and the service's test settings",
	}
}

// Elapsed gives the real time that a stretch of the history took.
func (r Rules) Elapsed(d time.Duration) time.Duration {
	return time.Duration(float64(d) / max(1, r.TimeWarp))
}

func (r Rules) warped(d time.Duration) time.Duration {
	return time.Duration(float64(d) * max(1, r.TimeWarp))
}
