package judge

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Event is a record or a call of a trial.
type Event struct {
	Sees schedule.Sign
	At   string
	// Seen counts from the sending of the probe. InCalls is how much of that the stand-in took, which is no wait.
	Seen, InCalls time.Duration
	// Record indexes the trial's records, or is -1. Deliveries is the broker's count of attempts, or zero.
	Record, Deliveries int
	// Again marks a last reply that is the same as an earlier one. Replies that differ may be parts, or reports of failures.
	// It also marks an attempt that follows a success.
	Again bool
}

var signs = map[contract.Role]schedule.Sign{
	contract.AsRetry: schedule.Retry, contract.AsDeadLetter: schedule.DeadLetter, contract.AsReply: schedule.Reply, contract.AsSend: schedule.Send,
}

// eventsOf takes the calls for attempts, or else the first that succeeds for an effect. It leaves out what a service may
// rightly repeat: further calls of an attempt that succeeded, and all that follows a kill. It also leaves out what the next operation did with the probe.
func (o *Operation) eventsOf(t *Trial, calls []history.Call, attempts bool) []Event {
	events := make([]Event, 0, len(t.Records)+len(t.Calls))
	add := func(e Event, at time.Duration) {
		for _, call := range t.Calls {
			e.InCalls += max(0, min(at, call.To)-call.From)
		}
		repeated := o.History.Killed > 0 && at > o.History.Killed
		if t.Speaks.Kind == scenarios.Crash {
			ends := e.Sees == schedule.DeadLetter || e.Sees == schedule.Reply || e.Sees == schedule.Effect && o.Plan.Unlimited() && o.Plan.Reply == nil
			repeated = !ends || len(events) > 0
			e.Deliveries = 0
		}
		if e.Seen = at - t.Sent.At; !repeated {
			events = append(events, e)
		}
	}
	for _, call := range calls {
		if attempts {
			add(Event{Sees: schedule.Attempt, Record: -1}, call.From)
		} else if !call.Failed {
			add(Event{Sees: schedule.Effect, Record: -1}, call.From)
		}
		if !call.Failed {
			break
		}
	}
	// A probe that fails by itself does so after its call.
	if call := o.retriedAfterSuccess(calls); call != nil && !t.Apart && (attempts || !t.Source.Fails() && t.Source.Expect != "") {
		add(Event{Sees: schedule.Attempt, Record: -1, Again: true}, call.From)
	}
	for i, record := range t.Records {
		sign := signs[o.Plan.RoleOf(record.Address)]
		switch passed := o.passedOn(t.Trial, record); {
		case passed && sign != schedule.Send:
			continue
		case !passed && sign == schedule.Send && o.isOthers(t.Trial, record.Address):
			sign = schedule.Stray
		}
		if sign == schedule.Retry {
			t.Latest = record.Place
		}
		add(Event{Sees: sign, At: record.Address, Record: i, Deliveries: record.Deliveries}, record.At)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Seen, b.Seen) })
	replies := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Sees != schedule.Reply })
	if n := len(replies) - 1; n > 0 {
		same := func(e Event) bool {
			return bytes.Equal(t.Records[e.Record].Payload, t.Records[replies[n].Record].Payload)
		}
		events[slices.Index(events, replies[n])].Again = slices.ContainsFunc(replies[:n], same)
	}
	return events
}

// passedOn reports whether a record is on the route of another operation, whose input the probe had reached by then.
func (o *Operation) passedOn(t *history.Trial, record history.Record) bool {
	return slices.ContainsFunc(t.Records, func(hop history.Record) bool {
		role := o.Plan.RoleOf(hop.Address)
		ours := hop.Address == t.Sent.Address || role == contract.AsRetry || role == contract.AsDeadLetter
		if o.Plan.RoleOf(record.Address) != contract.AsSend && (ours || hop.Address == record.Address || hop.At > record.At+AtOnce) {
			return false
		}
		return slices.Contains(o.Channels.InputsBefore[record.Address], hop.Address)
	})
}

// isOthers reports whether an address is only the route of operations with other inputs.
func (o *Operation) isOthers(t *history.Trial, address string) bool {
	inputs := o.Channels.InputsBefore[address]
	_, declared := o.Channels.Sends[address]
	return o.History.SeesInputs && len(inputs) > 0 && !declared && !slices.Contains(inputs, t.Sent.Address)
}

func find(events []Event, signs ...schedule.Sign) *Event {
	if i := slices.IndexFunc(events, func(e Event) bool { return slices.Contains(signs, e.Sees) }); i >= 0 {
		return &events[i]
	}
	return nil
}

// First gives the trial's first event of one of the signs, or nil.
func (t *Trial) First(signs ...schedule.Sign) *Event { return find(t.Events, signs...) }

// Count gives how many of the trial's events are of a sign.
func (t *Trial) Count(sign schedule.Sign) (n int) {
	for _, e := range t.Events {
		if e.Sees == sign {
			n++
		}
	}
	return n
}

// Silent reports whether the probe has caused nothing.
func (t *Trial) Silent() bool { return len(t.Records)+len(t.Calls) == 0 }

// Alive reports whether the service is known to have taken the probe.
func (t *Trial) Alive() bool { return !t.Silent() || t.Progress == history.Consumed }

// Last is the time of the trial's latest event, or of its sending.
func (t *Trial) Last() time.Duration {
	if n := len(t.Events); n > 0 {
		return t.Sent.At + t.Events[n-1].Seen
	}
	return t.Sent.At
}

// noise is for how long the runner or the broker was held up just before the trial's events.
func (o *Operation) noise(t *Trial, stalls []history.Span) (total time.Duration) {
	for _, spans := range [][]history.Span{stalls, o.History.Lags} {
		for _, span := range spans {
			touches := func(e Event) bool {
				return span.From < t.Sent.At+e.Seen && t.Sent.At+e.Seen <= span.To+mayGoUnexplained
			}
			if span.To > t.Sent.At && slices.ContainsFunc(t.Events, touches) {
				total += span.To - span.From
			}
		}
	}
	return total
}

// rebalancedAt gives how many of the trial's events came before its consumers changed, or -1 if they did not.
func (o *Operation) rebalancedAt(t *Trial) int {
	for _, span := range o.History.Rebalances {
		if span.From <= t.Last() && span.To >= t.Sent.At {
			before, _ := slices.BinarySearchFunc(t.Events, span.From-t.Sent.At, func(e Event, at time.Duration) int { return cmp.Compare(e.Seen, at) })
			return before
		}
	}
	return -1
}
