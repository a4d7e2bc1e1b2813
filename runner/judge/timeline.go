package judge

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// reading is a course held against one shape.
type reading struct {
	course
	*Operation
	shape  contract.Shape
	expect contract.Outcome
	steps  []Step
	// waits are the steps that follow a backoff or must follow at once, in order.
	waits []wait
	// held is true when the last record is taken to have waited for a long poll.
	held, allowedForHolding bool
}

// wait is one gap that was measured.
type wait struct {
	// delay is the number of the policy's delay that the gap shows, or 0.
	delay   int
	took    time.Duration
	allowed Window
	mark    Mark
	label   string
	record  int
}

func (o *Operation) read(c course, shape contract.Shape) *reading {
	r := &reading{course: c, Operation: o, shape: shape, expect: o.outcome(c, shape)}
	r.steps, r.waits = make([]Step, 0, len(c.trial.Records)), make([]wait, 0, len(c.retries))
	r.addAttempts()
	r.addRetries()
	r.addDeadLetters()
	r.addReplies()
	for _, e := range c.lateRetries {
		r.add("retry", e, Unexpected)
	}
	for _, e := range c.elsewhere {
		r.add("sent to "+c.place(e).Address, e, OnTime)
	}
	return r
}

// timeline gives the steps in the order in which they were seen, and then those that never came.
func (r *reading) timeline() []Step {
	steps := slices.Clone(r.steps)
	slices.SortStableFunc(steps, func(a, b Step) int {
		when := func(step Step) time.Duration {
			if step.At == nil {
				return 2 * contract.Longest
			}
			return *step.At
		}
		// Steps that may have been sent in either order keep the order of the contract.
		return int((when(a) - when(b)) / r.policy.real(unordered))
	})
	return steps
}

func (r *reading) add(label string, e event, mark Mark) {
	r.steps = append(r.steps, Step{Label: label, At: &e.at, Mark: mark, Record: e.record})
}

func (r *reading) addMissing(label string, window *Window) {
	if r.trial.Closed > 0 {
		r.steps = append(r.steps, Step{Label: label, Window: window, Mark: Missing, Record: -1})
	}
}

func (r *reading) missesStep() bool {
	return slices.ContainsFunc(r.steps, func(step Step) bool { return step.Mark == Missing })
}

// addWait holds the gap from start to e against a wait of d.
func (r *reading) addWait(label string, start time.Duration, e event, delay int, d time.Duration) {
	allowed := r.policy.window(d)
	allowed.To += r.inCalls(start, e.at)
	took, mark := e.at-start, OnTime
	if e.record >= 0 {
		allowed = r.allowForHolding(allowed, took)
	}
	switch {
	case r.scenario.Borrows():
		r.add(label, e, OnTime)
		return
	case took < allowed.From && allowed.From > 0:
		mark = Early
	case took > allowed.To:
		mark = Late
	}
	r.waits = append(r.waits, wait{delay, took, allowed, mark, label, e.record})
	r.steps = append(r.steps, Step{Label: label, Window: allowed.after(start), At: &e.at, Mark: mark, Record: e.record})
}

// tolerate turns the lateness of the last wait into mark, where a deadline applies and not a window.
func (r *reading) tolerate(mark Mark) {
	if len(r.waits) > 0 && r.waits[len(r.waits)-1].mark == Late {
		r.waits[len(r.waits)-1].mark, r.steps[len(r.steps)-1].Mark = mark, mark
	}
}

// wantedRetries bounds the number of retries, in whatever way they show.
func (r *reading) wantedRetries() (least, most int) {
	switch {
	case r.expect == contract.Exhausted:
		return r.policy.MaxAttempts, r.policy.MaxAttempts
	case r.expect == contract.Recovered && r.source.Failures > 0:
		return r.source.Failures, r.source.Failures
	case r.expect == contract.Recovered:
		return 1, r.policy.MaxAttempts
	}
	return 0, 0
}

// wantedMessages bounds the number of retry messages.
func (r *reading) wantedMessages() (least, most int) {
	if r.expect == contract.Exhausted || r.shape == contract.InProcess {
		return r.policy.retryMessages(r.shape), r.policy.retryMessages(r.shape)
	}
	return r.wantedRetries()
}

func (r *reading) addAttempts() {
	attempts := r.attempts()
	least, most := r.wantedRetries()
	for i, call := range attempts {
		label, e := fmt.Sprintf("call %d", i+1), event{-1, call.From}
		switch {
		case i == 0:
			r.add(label, e, OnTime)
		case i > most:
			r.add(label, e, Unexpected)
			r.waits = append(r.waits, wait{delay: i, took: call.From - attempts[i-1].To, mark: Unexpected, record: -1})
		default:
			r.addWait(label, attempts[i-1].To, e, i, r.policy.delay(i))
		}
	}
	if n := len(attempts); n > 0 && n <= least {
		r.addMissing(fmt.Sprintf("call %d", n+1), r.policy.window(r.policy.delay(n)).after(attempts[n-1].To))
	}
}

func (r *reading) retryLabel(k int) string {
	if r.shape == contract.HandOver && k == r.policy.MaxAttempts+1 {
		return "hand-over"
	}
	return "retry " + strconv.Itoa(k)
}

func (r *reading) addRetries() {
	least, most := r.wantedMessages()
	var previous time.Duration
	for i, e := range r.retries {
		switch delay := delayBefore(r.shape, i+1); {
		case i >= most:
			r.add(fmt.Sprintf("retry %d", i+1), e, Unexpected)
			r.waits = append(r.waits, wait{delay: delay, took: e.at - previous, mark: Unexpected, record: e.record})
		case delay == 0:
			r.add(r.retryLabel(i+1), e, OnTime)
			r.held = e.at >= r.policy.window(longPoll).From
		default:
			r.addWait(r.retryLabel(i+1), previous, e, delay, r.policy.delay(delay))
		}
		previous = e.at
	}
	const shownMissing = 8
	for k := len(r.retries) + 1; k <= min(least, len(r.retries)+shownMissing); k++ {
		window := r.policy.window(r.policy.delay(delayBefore(r.shape, k))).after(previous)
		r.addMissing(r.retryLabel(k), window)
		previous = window.Due
	}
}

// lastAttempt gives the event that the final outcome is timed from, and the wait that follows it.
func (r *reading) lastAttempt(retried int) (start, d time.Duration) {
	if attempts := r.attempts(); len(attempts) > 0 && r.shape == contract.InProcess {
		return attempts[len(attempts)-1].To, 0
	}
	return r.lastRetry(), r.policy.beforeAttempt(r.shape, retried)
}

func (r *reading) addDeadLetters() {
	const label = "dead letter"
	if r.plan.DeadLetter == nil {
		return
	}
	messages := r.policy.retryMessages(r.shape)
	start, d := r.lastAttempt(max(r.policy.MaxAttempts, messages))
	timed := r.expect == contract.Exhausted && len(r.retries) == messages
	switch {
	case !r.deadLettered() && timed:
		window := r.policy.window(d).after(start)
		window.To = max(window.To, window.Due+r.plan.DeadLetter.Wait)
		r.addMissing(label, window)
	case !r.deadLettered():
		if r.expect == contract.Exhausted || r.expect == contract.Rejected || r.owesDeadLetter() {
			r.addMissing(label, nil)
		}
	case timed:
		delay := 0
		if d > 0 {
			delay = r.policy.MaxAttempts
		}
		r.addWait(label, start, r.deadLetters[0], delay, d+r.moveDelay(r.deadLetters[0].at-start, d))
		if r.hasSlack() {
			r.tolerateWithinDeadline()
		}
	case r.expect == contract.Handled || r.expect == contract.Recovered:
		r.add(label, r.deadLetters[0], Unexpected)
	default:
		r.add(label, r.deadLetters[0], OnTime)
	}
	for _, e := range r.deadLetters[min(1, len(r.deadLetters)):] {
		r.add(label, e, Unexpected)
	}
}

// hasSlack reports whether retries are counted by other means than the dead letter's time.
func (r *reading) hasSlack() bool {
	return r.shape == contract.PublishThenWait || r.shape == contract.WaitThenPublish || len(r.attempts()) > 0
}

func (r *reading) tolerateWithinDeadline() {
	if len(r.waits) == 0 {
		return
	}
	last := r.waits[len(r.waits)-1]
	if last.took <= last.allowed.Due+r.plan.DeadLetter.Wait && (last.delay == 0 || r.wrongSchedule(last) == "") {
		r.tolerate(Slow)
	}
}

const unseenRetry = "that is the time of one more retry, on a topic that the contract does not name"

// wrongSchedule names the common mistake that would give a late wait, if one would.
func (r *reading) wrongSchedule(w wait) string {
	fits := func(d time.Duration) bool { return d > w.allowed.Due && r.policy.window(d).holds(w.took) }
	switch backoff := r.policy.Backoff; {
	case fits(backoff.Uncapped(w.delay)):
		return "the service ignores the cap on the delay"
	case fits(backoff.Delay(w.delay + 1)):
		return "the service is one step ahead in its schedule"
	case fits(2 * w.allowed.Due):
		return "the service waits twice, or doubles the delay once too often"
	case fits(w.allowed.Due + backoff.Delay(w.delay+1)):
		return unseenRetry
	}
	return ""
}

// owesDeadLetter reports whether the probe was bytes that nobody can handle and that got no answer.
func (r *reading) owesDeadLetter() bool {
	return r.source.Kind == scenarios.Unparseable && r.plan.DeadLetter != nil && len(r.replies) == 0
}

func (r *reading) owesReply() bool {
	return r.plan.Reply != nil && (r.expect == contract.Handled || r.expect == contract.Recovered)
}

func (r *reading) addReplies() {
	if len(r.replies) == 0 && r.owesReply() {
		r.addMissing("reply", nil)
	}
	least, most := r.wantedMessages()
	for i, e := range r.replies {
		retried := max(len(r.retries), r.source.Failures, 1)
		start, d := r.lastAttempt(retried)
		if i > 0 || r.expect != contract.Recovered || d == 0 || len(r.retries) < least || len(r.retries) > most {
			r.add("reply", e, OnTime)
			continue
		}
		// Work that succeeds may take any time, so only the early side of this wait is judged.
		r.addWait("reply", start, e, retried, d)
		r.tolerate(OnTime)
	}
}
