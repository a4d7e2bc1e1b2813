package judge

import (
	"time"

	"example.com/contract-test/scenarios/schedule"
)

// compare holds a trial that used up the policy to the usual mistakes: the contract must be the best explanation.
func (o *Operation) compare(t *Trial, heldUp time.Duration) {
	if !t.UsesUp() || t.Apart || t.Flaw > Mistimed || len(t.Pairs) == 0 {
		return
	}
	overhead, margin := t.Overhead, leastEarly
	o.weigh(t, overhead, margin)
	o.weighShorter(t, heldUp)
	last := t.Pairs[len(t.Pairs)-1]
	switch {
	case t.Flaw == Mistimed:
		// With no other dead letter to go by, one within its deadline may only be slow.
		if t.Rival == "" && !t.deadLettersMeasured && t.onlyLate(schedule.DeadLetter) && last.Event.Seen <= last.Window.Due+o.Plan.DeadLetter.Wait {
			t.Flaw = Unclear
		}
	case t.Rival != "" && overhead.Declared > 0 && t.NeededOverhead() > overhead.Declared+margin:
		t.Flaw = Mistimed
	case t.Rival != "" && !t.Jittered():
		t.Flaw = Unclear
	}
}

// weigh finds the mistakes that leave no more time unexplained than the contract. Attempts take as long as was
// measured or declared, or else no time: the measured one may have been unusual, and the declared one generous.
func (o *Operation) weigh(t *Trial, overhead Overhead, margin time.Duration) {
	attempt := max(overhead.Likely, min(overhead.Declared, t.NeededOverhead()))
	own, _ := t.Alignment.Unexplained(attempt, overhead.DeadLetter)
	bare, _ := t.Alignment.Unexplained(0, overhead.DeadLetter)
	quick := bare < own
	if own = min(own, bare); overhead.Declared > 0 {
		own = min(own, t.uneven(overhead.Declared))
	}
	least := own - margin
	overhead.Most += t.Noise
	for _, neighbour := range t.Neighbours() {
		a, attempts := Align(neighbour, t.Events, overhead, o.Rules), []time.Duration{attempt, overhead.Likely, 0}
		if !quick && a.Shape == t.Shape {
			attempts = attempts[:2]
		}
		for i, attempt := range attempts {
			left, plausible := a.Unexplained(attempt, overhead.DeadLetter)
			if plausible && left < least {
				least, t.Rival = left, a.Mistake
			}
			if plausible && i == 0 && left <= own+margin+t.Noise {
				t.Ties = append(t.Ties, a.Mistake)
				// A tie that only noise or queueing may have made is worth a trial alone.
				if t.Flaw == None && !t.Jittered() && (left > own+margin || !t.alone()) {
					t.Flaw = Unclear
				}
			}
		}
	}
	t.Unexplained, _ = t.Alignment.Unexplained(max(attempt, t.Overhead.Most), 0)
	t.Unexplained = min(t.Unexplained, own)
}

// weighShorter doubts a total that came late, or stood behind other probes, by as much as a mistake would save. Such a delay could as well have made up
// for the mistake, in this trial or in one that is on time. A broker's own redeliveries are delayed even for a trial alone.
func (o *Operation) weighShorter(t *Trial, heldUp time.Duration) {
	last := t.Pairs[len(t.Pairs)-1]
	if t.alone() || t.Jittered() || len(t.Pairs) > 1 {
		return
	}
	late := max(heldUp, last.Event.Seen-last.Due-time.Duration(last.Attempts)*t.Overhead.Declared)
	for _, neighbour := range t.Neighbours() {
		if len(neighbour.Steps) == 0 {
			continue
		}
		end := neighbour.Steps[len(neighbour.Steps)-1]
		if miscounted := last.Event.Deliveries > 0 && end.Attempts != last.Attempts; !miscounted && end.Due < last.Due && last.Due-end.Due <= late {
			t.Ties, t.Flaw, t.hidesShorter = append(t.Ties, neighbour.Mistake), max(t.Flaw, Unclear), last.Event.Deliveries > 0
			return
		}
	}
}

// NeededOverhead is how long each attempt must have taken for the waits to be the schedule's.
func (a *Alignment) NeededOverhead() time.Duration {
	var excess time.Duration
	attempts := 0
	for i, p := range a.Pairs {
		if p.Event != nil && p.Deadline == 0 {
			excess, attempts = excess+p.Event.Seen-p.Window.Due, attempts+p.Attempts-a.From(i).Attempts
		}
	}
	return excess / time.Duration(max(1, attempts))
}

// uneven is the time that one and the same overhead on each wait, no longer than most, leaves unexplained.
func (a *Alignment) uneven(most time.Duration) (total time.Duration) {
	for pass := range 2 {
		for i, p := range a.Pairs {
			if from := a.From(i); p.Event != nil && p.Deadline == 0 && p.Waits > from.Waits {
				attempts, excess := time.Duration(max(1, p.Attempts-from.Attempts)), p.Event.Seen-p.Window.Due
				if most = min(most, max(0, excess)/attempts); pass > 0 {
					total += (excess - attempts*most).Abs()
				}
			}
		}
	}
	return total
}

func (a *Alignment) onlyLate(sign schedule.Sign) bool {
	for _, p := range a.Pairs {
		if p.Event.Seen < p.Window.From || p.Event.Seen > p.Window.To && p.Sees != sign {
			return false
		}
	}
	return true
}

// overshoot is by how much the worst gap missed its window.
func (a *Alignment) overshoot() (most time.Duration) {
	for _, p := range a.Pairs {
		if p.Event != nil {
			most = max(most, p.Event.Seen-p.Window.To, p.Window.From-p.Event.Seen)
		}
	}
	return most
}
