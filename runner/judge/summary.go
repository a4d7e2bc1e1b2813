package judge

import (
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// backoffs gives one measurement of each delay, in order. Calls come first, and are the better one.
func (r *reading) backoffs() []wait {
	var waits []wait
	for _, w := range r.waits {
		if w.delay > 0 && (len(waits) == 0 || w.delay > waits[len(waits)-1].delay) {
			waits = append(waits, w)
		}
	}
	return waits
}

func (r *reading) waitList() string {
	const shown = 8
	var waits []string
	for _, w := range r.backoffs() {
		waits = append(waits, measured(w.took))
	}
	if len(waits) > shown {
		waits = append(waits[:shown], "...")
	}
	return strings.Join(waits, ", ")
}

func (r *reading) observedWaits() string {
	switch list := r.waitList(); {
	case list == "":
		return "no wait"
	case r.shape == contract.InProcess && !r.callsJudged():
		return list + " in all"
	default:
		return "waits of " + list
	}
}

// summary says in one line what was seen. Silence is never called success.
func (r *reading) summary() string {
	var parts []string
	retried := max(len(r.retries), len(r.attempts())-1, r.deliveries()-1)
	if r.shape == contract.HandOver && len(r.retries) > r.policy.MaxAttempts {
		retried = len(r.retries) - 1
	}
	switch list := r.waitList(); {
	case retried > 0 && list != "" && len(r.retries)+len(r.attempts()) == 0:
		parts = append(parts, retries(retried)+" ("+list+" in all)")
	case retried > 0 && list != "":
		parts = append(parts, retries(retried)+" ("+list+")")
	case retried > 0:
		parts = append(parts, retries(retried))
	case list != "":
		parts = append(parts, list+" in process")
	}
	if r.trial.Crash != nil {
		parts = append(parts, "killed and restarted")
	}
	switch {
	case r.deadLettered() && len(parts) == 0 && r.deadLetters[0].at > r.policy.real(leastWatch):
		parts = append(parts, "dead-lettered after "+measured(r.deadLetters[0].at))
	case r.deadLettered() && len(parts) == 0:
		parts = append(parts, "dead-lettered at once")
	case r.deadLettered():
		parts = append(parts, "dead-lettered")
	case len(r.replies) > 0:
		parts = append(parts, "replied")
	case slices.ContainsFunc(r.steps, func(step Step) bool { return step.Mark == Missing || step.Mark == Unexpected }):
		parts = append(parts, "no outcome")
	case len(parts) > 0:
		parts = append(parts, "no further failure seen")
	case r.trial.Progress == history.Consumed:
		parts = append(parts, "consumed, no failure seen")
	default:
		parts = append(parts, "no failure seen")
	}
	return strings.Join(parts, ", then ")
}

func burstSummary(r round) string {
	var failing, healthy int
	var slowest tried
	for _, t := range r {
		if t.expect == contract.Exhausted {
			failing++
			continue
		}
		healthy++
		if len(t.replies) > 0 && (slowest.reading == nil || t.replies[0].at > slowest.replies[0].at) {
			slowest = t
		}
	}
	summary := fmt.Sprintf("%d failing messages each reached their end", failing)
	switch {
	case slowest.reading != nil && slowest.replies[0].at >= max(r[0].policy.window(r[0].policy.delay(1)).From, leastLate):
		return fmt.Sprintf("%s; %d healthy ones were held up, by up to %s", summary, healthy, measured(slowest.replies[0].at))
	case slowest.reading != nil:
		return fmt.Sprintf("%s; %d healthy ones were not held up", summary, healthy)
	case healthy > 0:
		return fmt.Sprintf("%s; no failure seen for %d healthy ones", summary, healthy)
	}
	return summary
}
