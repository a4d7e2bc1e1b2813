package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// label names step i of a trial's schedule.
func label(t *judge.Trial, i int) string {
	step, number := t.Steps[i], 0
	for _, earlier := range t.Steps[:i+1] {
		if earlier.Sees == step.Sees {
			number++
		}
	}
	if step.Sees == schedule.Retry && number > len(t.Delays) {
		return "hand-over"
	}
	return nameOf(step.Sees, step.At, number)
}

func nameOf(sign schedule.Sign, address string, number int) string {
	switch sign {
	case schedule.Retry, schedule.Attempt:
		return fmt.Sprint(sign, " ", number)
	case schedule.Effect:
		return "call"
	case schedule.Send, schedule.Stray:
		return "sent to " + address
	}
	return string(sign)
}

func definite(label string) string {
	if strings.ContainsAny(label, "0123456789") {
		return label
	}
	return "the " + label
}

// timeline gives the steps in the order in which they were seen, and then those that never came.
func (o operation) timeline(t *judge.Trial) []verdict.Step {
	const shownMissing = 8
	var steps, missing []verdict.Step
	paired := map[*judge.Event]int{}
	for i, p := range t.Pairs {
		if p.Event != nil {
			paired[p.Event] = i
		} else if t.Closed > 0 && len(missing) < shownMissing {
			if p.Sees == schedule.DeadLetter {
				p.Window.To = max(p.Window.To, p.Window.Due+o.Plan.DeadLetter.Wait)
			}
			missing = append(missing, verdict.Step{Label: label(t, i), Window: windowOf(p), Mark: verdict.Missing, Record: -1})
		}
	}
	numbers := map[schedule.Sign]int{}
	for i := range t.Events {
		e := &t.Events[i]
		numbers[e.Sees]++
		step := verdict.Step{Label: nameOf(e.Sees, e.At, numbers[e.Sees]), At: new(e.Seen), Mark: verdict.OnTime, Record: e.Record}
		if at, found := paired[e]; found {
			step.Window, step.Mark = windowOf(t.Pairs[at]), t.Pairs[at].Mark
			if e.Sees == schedule.Retry && numbers[e.Sees] > len(t.Delays) {
				step.Label = label(t, at)
			}
		} else if slices.Contains(t.Extra, *e) {
			step.Mark = verdict.Unexpected
		}
		if step.Mark == verdict.OnTime && t.Contents.Records[e.Record].Reached == verdict.Broken {
			step.Mark = verdict.Invalid
		}
		steps = append(steps, step)
	}
	// Steps that may have been sent in either order keep the order of the contract.
	for i := 1; i < len(steps); i++ {
		if steps[i-1].Label == string(schedule.DeadLetter) && steps[i].Mark == verdict.OnTime && *steps[i].At-*steps[i-1].At < unordered {
			steps[i-1], steps[i] = steps[i], steps[i-1]
		}
	}
	return append(steps, missing...)
}

// windowOf is nil for a step that may come at any time, unless it came too soon.
func windowOf(p judge.Pair) *verdict.Window {
	if p.Deadline < contract.Longest {
		return &verdict.Window{From: p.Window.From, Due: p.Window.Due, To: max(p.Window.From, p.Window.To)}
	}
	if p.Mark == verdict.Early {
		return &verdict.Window{From: p.Window.From, Due: p.Window.Due, To: p.Window.Due}
	}
	return nil
}

// summary says in one line what was seen. Silence is never called success.
func (o operation) summary(t *judge.Trial) string {
	switch {
	case t.Sent.Address == "":
		return "not sent"
	case !t.Judged() && t.Alive():
		return "the service was still consuming"
	case !t.Judged():
		return "no sign that the service was consuming"
	}
	var parts []string
	dead := t.First(schedule.DeadLetter)
	retried, due := count(t, schedule.Retry)
	if attempts, _ := count(t, schedule.Attempt); due > len(t.Delays) && retried >= due {
		retried = max(retried, attempts) - 1
	} else if retried = max(retried, attempts-1); dead != nil {
		retried = max(retried, dead.Deliveries-1)
	}
	switch waits := measuredWaits(t); {
	case retried > 0 && waits != "" && onlyTotal(t):
		parts = append(parts, verdict.Retries(retried)+" ("+waits+" in all)")
	case retried > 0 && waits != "":
		parts = append(parts, verdict.Retries(retried)+" ("+waits+")")
	case retried > 0:
		parts = append(parts, verdict.Retries(retried))
	case waits != "" && onlyTotal(t) && t.Source.Expect != "":
		parts = append(parts, waits+" in process")
	}
	if t.Crash != nil {
		parts = append(parts, "killed and restarted")
	}
	switch {
	case dead != nil && len(parts) == 0 && dead.Seen > time.Second:
		parts = append(parts, "dead-lettered after "+verdict.Measured(dead.Seen))
	case dead != nil && len(parts) == 0:
		parts = append(parts, "dead-lettered at once")
	case dead != nil:
		parts = append(parts, "dead-lettered")
	case t.First(schedule.Reply) != nil:
		parts = append(parts, "replied")
	case t.Missing+len(t.Extra) > 0:
		parts = append(parts, "no outcome")
	case t.Succeeded():
		parts = append(parts, "its call succeeded")
	case len(parts) > 0:
		parts = append(parts, "no further failure seen")
	case t.Progress == history.Consumed:
		parts = append(parts, "consumed, no failure seen")
	default:
		parts = append(parts, "no failure seen")
	}
	if t.PassedCheck() {
		parts = append(parts, "its check passed")
	}
	return strings.Join(parts, ", then ")
}

func burstSummary(c *judge.Case) string {
	var failing, healthy, answered int
	var longestHeld time.Duration
	for _, t := range c.Trials {
		reply := t.First(schedule.Reply)
		switch {
		case t.Because != "":
		case t.UsesUp():
			failing++
		case reply == nil:
			healthy++
		default:
			if healthy, answered = healthy+1, answered+1; t.Held {
				longestHeld = max(longestHeld, reply.Seen)
			}
		}
	}
	summary := fmt.Sprintf("%d failing messages each reached their end", failing)
	switch {
	case longestHeld > 0:
		return fmt.Sprintf("%s; %d healthy ones were held up, by up to %s", summary, healthy, verdict.Measured(longestHeld))
	case answered > 0:
		return fmt.Sprintf("%s; %d healthy ones were not held up", summary, healthy)
	case healthy > 0:
		return fmt.Sprintf("%s; no failure seen for %d healthy ones", summary, healthy)
	}
	return summary
}
