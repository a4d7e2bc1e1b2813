package judge

import (
	"cmp"
	"time"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Overhead is what an attempt and its pickup add to a wait, for one probe.
type Overhead struct {
	// Most is allowed for each attempt, and Likely is what the evidence says that one takes.
	Most, Likely time.Duration
	// Declared is the contract's attemptTime. Success and DeadLetter are how long each takes after no wait.
	Declared, Success, DeadLetter time.Duration
}

// quickest keeps the least of some durations, since noise and queueing can only add to them.
type quickest struct {
	time.Duration
	known bool
}

func (q *quickest) add(d time.Duration) {
	if d = max(0, d); !q.known || d < q.Duration {
		*q = quickest{d, true}
	}
}

// measures are how long probes took over a step that holds an attempt and no wait.
type measures struct {
	wellFormed, success, deadLetter quickest
	// lag is the slowest answer to bytes that no handler gets to see.
	lag quickest
	// unqueued is the dead letter of the first such bytes, which are sent once all else has drained.
	unqueued time.Duration
	byProbe  map[string]*quickest
	// alone holds the slowest of each probe's trials that cannot have queued.
	alone map[string]time.Duration
	// heldUp is for how long after each trial was sent an earlier one was still without its first sign.
	heldUp map[*Trial]time.Duration
}

func (o *Operation) measure(trials []*Trial, shape contract.Shape) measures {
	m := measures{byProbe: map[string]*quickest{}, alone: map[string]time.Duration{}, heldUp: map[*Trial]time.Duration{}}
	usingUp := schedule.UsingUp(o.Plan.Operation, shape)
	var answered time.Duration
	for _, t := range trials {
		took, atMost, found := o.attemptIn(t, usingUp)
		if m.heldUp[t] = answered - t.Sent.At; !found {
			continue
		}
		answered = max(answered, t.Sent.At+took)
		if m.byProbe[t.Probe] == nil {
			m.byProbe[t.Probe] = &quickest{}
		}
		if m.byProbe[t.Probe].add(took); t.alone() {
			m.alone[t.Probe] = max(m.alone[t.Probe], atMost)
		}
		first := t.Events[0].Sees
		if first == schedule.DeadLetter {
			m.deadLetter.add(took)
		}
		if t.Source.Wedging() {
			if !m.lag.known && first == schedule.DeadLetter {
				m.unqueued = took
			}
			m.lag = quickest{max(m.lag.Duration, took), true}
		} else if t.Source.Probe.Defect == nil {
			if m.wellFormed.add(atMost); first == schedule.Reply {
				m.success.add(took)
			}
		}
	}
	return m
}

// attemptIn gives how long a trial took over its first step that follows no wait. That may also be a
// slow dead letter, so an attempt took no longer than each step before it was late.
func (o *Operation) attemptIn(t *Trial, usingUp schedule.Schedule) (took, atMost time.Duration, found bool) {
	if len(t.Events) == 0 || !t.Judged() || t.Crash != nil {
		return 0, 0, false
	}
	first := t.Events[0]
	if t.First(schedule.Retry) == nil || first.Sees == schedule.Attempt {
		expectsRetries := t.Source.Expect == contract.Exhausted || t.Source.Expect == contract.Recovered
		mayHaveWaited := !usingUp.Shows(schedule.Retry) && usingUp.Total.Due > 0 && first.Sees != schedule.Attempt &&
			(expectsRetries || first.Sees == schedule.DeadLetter && first.Seen >= max(mayGoUnexplained, earliest(usingUp.Total)))
		if first.Sees == schedule.DeadLetter {
			// A dead letter that misses its deadline is no excuse for itself.
			first.Seen = min(first.Seen, o.Plan.DeadLetter.Wait)
		}
		return first.Seen, first.Seen, !mayHaveWaited
	}
	a := Align(usingUp, t.Events, Overhead{}, o.Rules)
	atMost = contract.Longest
	for i, p := range a.Pairs {
		if p.Event == nil {
			break
		}
		took = p.Event.Seen - p.Window.Due
		if atMost = max(0, min(atMost, took)); p.Waits == a.From(i).Waits && p.Attempts > a.From(i).Attempts {
			return took, atMost, true
		}
	}
	return 0, 0, false
}

// overheadOf prefers a probe's own measure to that of others, and one taken alone to any.
func (o *Operation) overheadOf(probe string, m measures) Overhead {
	overhead := Overhead{Most: m.wellFormed.Duration, Declared: o.Plan.AttemptTime, Success: m.success.Duration}
	if o.Plan.DeadLetter != nil {
		overhead.DeadLetter = min(max(m.deadLetter.Duration, m.unqueued), o.Plan.DeadLetter.Wait)
	}
	own := cmp.Or(m.byProbe[probe], &m.wellFormed).Duration
	if alone, found := m.alone[probe]; found {
		overhead.Most = alone
	} else if m.byProbe[probe] == nil {
		for other := range m.alone {
			overhead.Most = max(overhead.Most, min(m.alone[other], m.byProbe[other].Duration))
		}
	}
	// A failure's record may trail its attempt by as much as that of bytes which were never attempted.
	lag := usualLag
	if m.lag.known && (m.success.known || m.lag.Duration < lag) {
		lag = m.lag.Duration
	}
	if overhead.Likely = max(0, own-lag, min(own, overhead.Success)); overhead.Declared > 0 {
		overhead.Most, overhead.Likely = overhead.Declared, min(overhead.Likely, overhead.Declared)
	}
	return overhead
}
