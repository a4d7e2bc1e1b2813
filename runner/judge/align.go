package judge

import (
	"cmp"
	"slices"
	"time"

	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Flaw is the worst way in which events depart from a schedule. Noise can cause only the first two.
type Flaw int

// The flaws, in order of gravity.
const (
	None Flaw = iota
	// Unclear is waits that fit, and that a mistake explains better.
	Unclear
	// Mistimed is a gap outside its window.
	Mistimed
	// Unfinished is a step that has not come.
	Unfinished
	// Early is a step that came before the sum of its waits.
	Early
	// Wrong is an event too many or in the wrong place, or an end without the steps that lead to it.
	Wrong
)

// Pair is a step and the event that took it, if one has.
type Pair struct {
	schedule.Step
	Event *Event
	// Window counts from the probe. Its end is at least contract.Longest if any time will do.
	Window verdict.Window
	Mark   verdict.Mark
}

// Alignment is a trial's events held against one schedule.
type Alignment struct {
	schedule.Schedule
	Pairs   []Pair
	Extra   []Event
	Missing int
	Flaw    Flaw
	// Ended is true once the outcome has been seen, be it the schedule's or not.
	Ended bool
}

// Align gives each event the first free step of its kind. It compares no order between channels, which
// are not observed in order. Any number of effects, sent messages and different replies is allowed, and the last reply counts.
func Align(s schedule.Schedule, events []Event, overhead Overhead, rules Rules) Alignment {
	a := Alignment{Schedule: s, Pairs: make([]Pair, len(s.Steps)), Missing: len(s.Steps), Ended: find(events, schedule.DeadLetter) != nil}
	next := map[schedule.Sign]int{}
	for i := range events {
		e := &events[i]
		at := next[e.Sees]
		for at < len(s.Steps) && (s.Steps[at].Sees != e.Sees || a.Pairs[at].Event != nil || e.Sees == schedule.Send && s.Steps[at].At != e.At) {
			at++
		}
		if e.Sees != schedule.Send {
			next[e.Sees] = at
		}
		if at < len(s.Steps) {
			a.Pairs[at].Event, a.Missing = e, a.Missing-1
		} else if e.Again && s.Shows(e.Sees) || e.Sees != schedule.Reply && e.Sees != schedule.Effect && e.Sees != schedule.Send {
			a.Extra, a.Flaw = append(a.Extra, *e), Wrong
		} else if at = slices.IndexFunc(s.Steps, func(step schedule.Step) bool { return step.Sees == schedule.Reply }); at >= 0 && e.Sees == schedule.Reply {
			a.Pairs[at].Event = e
		}
	}
	// A reply may only report a failure, so it ends nothing until all other steps have come.
	a.Ended = a.Ended || a.Missing == 0 && s.Shows(schedule.Reply)
	for i := range a.Pairs {
		a.Pairs[i].Step = s.Steps[i]
		window, slack := a.window(i, overhead, rules)
		a.Pairs[i].Window = window
		a.Flaw = max(a.Flaw, a.mark(&a.Pairs[i], slack))
	}
	return a
}

// Start is the time from which step i is timed, with the stand-in's time since then.
func (a *Alignment) Start(i int) time.Duration {
	var start, inCalls time.Duration
	if after := a.Steps[i].After; after >= 0 && a.Pairs[after].Event == nil {
		return a.Pairs[after].Window.Due
	} else if after >= 0 {
		start, inCalls = a.Pairs[after].Event.Seen, a.Pairs[after].Event.InCalls
	}
	if e := a.Pairs[i].Event; e != nil {
		start += e.InCalls - inCalls
	}
	return start
}

// window gives when step i may come, and how much of that only a deadline allows.
func (a *Alignment) window(i int, overhead Overhead, rules Rules) (w verdict.Window, slack time.Duration) {
	step, from, start := a.Steps[i], a.From(i), a.Start(i)
	wait, attempts := step.Since(from), time.Duration(max(1, step.Attempts-from.Attempts))
	w = verdict.Window{From: max(0, earliest(step.Wait)), Due: start + wait.Due}
	late := rules.Allowance(wait.Due, int(attempts)) + attempts*overhead.Most
	switch {
	case step.Deadline > 0:
		slack = max(step.Deadline, AtOnce) + overhead.Declared - late
	case step.Sees == schedule.DeadLetter:
		slack = max(0, overhead.DeadLetter-overhead.Most)
	}
	w.To = w.Due + wait.Spread + late + slack
	if unseen := earliest(step.Before); unseen > mayGoUnexplained {
		w.To = min(w.To, start+unseen+max(overhead.Declared, overhead.Success))
	}
	if step.Deadline == 0 && from.Sees == schedule.Attempt {
		w.From = max(w.From, start+earliest(wait))
	} else if first := a.Pairs[0]; step.Deadline == 0 && step.After >= 0 && first.Event != nil {
		// Time in a queue is no wait. A step may gain on an earlier record only as much as that can have been late.
		sinceLast, sinceFirst := start+earliest(wait), first.Event.Seen+earliest(step.Since(first.Step))
		w.From = max(w.From, max(sinceLast-mayGoUnexplained, sinceFirst-usualLag)-AtOnce-overhead.Declared)
	}
	return w, slack
}

func (a *Alignment) mark(p *Pair, slack time.Duration) Flaw {
	e := p.Event
	switch p.Mark = verdict.OnTime; {
	case e == nil:
		if p.Mark = verdict.Missing; a.Ended && (p.Sees == schedule.Retry || p.Sees == schedule.Attempt) {
			return Wrong
		}
		return Unfinished
	case e.At != p.At, e.Deliveries > 0 && p.Sees == schedule.DeadLetter && e.Deliveries != p.Attempts:
		p.Mark = verdict.Invalid
		return Wrong
	case e.Seen < earliest(p.Wait):
		p.Mark = verdict.Early
		return Early
	case e.Seen < p.Window.From:
		p.Mark = verdict.Early
		return Mistimed
	case e.Seen > p.Window.To:
		p.Mark = verdict.Late
		return Mistimed
	case p.Sees == schedule.DeadLetter && a.Outcome == contract.Exhausted && e.Seen > p.Window.To-slack && e.Deliveries == 0:
		p.Mark = verdict.Slow
	}
	return None
}

// Unexplained is the time that neither the schedule nor so much overhead for each attempt accounts for:
// what the steps fell behind, made up again, and lack. A slow pickup that is made up counts half, since its
// record may only have been late. The schedule is plausible unless they lack more than timers are inexact.
func (a *Alignment) Unexplained(attempt, deadLetter time.Duration) (total time.Duration, plausible bool) {
	var pickup, most, last, lacking time.Duration
	for _, p := range a.Pairs {
		if p.Event == nil || !p.Anchors() {
			continue
		}
		off := p.Event.Seen - p.Event.InCalls - time.Duration(p.Attempts)*attempt - p.Due
		if p.Sees == schedule.DeadLetter {
			off -= max(0, min(off, deadLetter-attempt))
		}
		if p.Deadline > 0 {
			pickup = max(0, off)
		}
		most, last, lacking = max(most, off-p.Spread), max(0, off+p.Spread), max(lacking, -off-p.Spread)
	}
	return most - pickup + max(0, most-max(last, pickup)) + max(0, pickup-last)/2 + lacking, a.Flaw == None && lacking <= Inexact(a.Total.Due)
}

// nearer reports whether a explains the events better than b does.
func (a *Alignment) nearer(b *Alignment) bool {
	return cmp.Or(cmp.Compare(a.Flaw, b.Flaw), cmp.Compare(len(a.Extra), len(b.Extra)), cmp.Compare(a.Missing, b.Missing)) < 0
}
