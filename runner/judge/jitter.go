package judge

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Any one jittered wait may be almost anything, so they are weighed together. Evidence is the logarithm of how much
// likelier they are under one schedule than under another. If they are the other's, spread evenly, it passes log(1/p)
// with a chance below p, however often it is looked at.

// sample is the time that one or more waits took, and what two schedules make of them.
type sample struct {
	took       time.Duration
	attempts   int
	own, other contract.Wait
	// variance is the greater of the two schedules', in square seconds.
	variance float64
}

// samplesOf gives each wait where attempts are seen. Records may trail their attempts, so there it gives the sum up to each.
// Both schedules must have the trial's steps.
func samplesOf(t *Trial, own, other schedule.Schedule) (samples []sample) {
	for i, p := range t.Pairs {
		if p.Event == nil || p.Deadline > 0 {
			continue
		}
		var from, otherFrom schedule.Step
		took := p.Event.Seen - p.Event.InCalls
		if t.Shows(schedule.Attempt) {
			from, otherFrom, took = own.From(i), other.From(i), p.Event.Seen-t.Start(i)
		}
		if variance := max(own.Steps[i].Variance-from.Variance, other.Steps[i].Variance-otherFrom.Variance); variance > 0 {
			samples = append(samples, sample{took, p.Attempts - from.Attempts, own.Steps[i].Since(from), other.Steps[i].Since(otherFrom), variance})
		}
	}
	return samples
}

// independent leaves only the last of sums that hold one another.
func independent(t *Trial, samples []sample) []sample {
	if t.Shows(schedule.Attempt) {
		return samples
	}
	return samples[max(0, len(samples)-1):]
}

// forOwn is the evidence for the first schedule, if each attempt added so much. A stall counts no more than the longest wait.
func (s sample) forOwn(overhead time.Duration) float64 {
	took := min(s.took-time.Duration(s.attempts)*overhead, max(s.own.Most(), s.other.Most()))
	return (s.own.Due - s.other.Due).Seconds() * (took - (s.own.Due+s.other.Due)/2).Seconds() / s.variance
}

// forShorter is the evidence that waits keep to the lower half of their range. Overhead can only lower it.
func (s sample) forShorter() float64 {
	s.other.Due = s.own.Due - s.own.Spread/2
	return -s.forOwn(-timerGrain)
}

// tooShort gives that evidence for all waits together, and the most for those or for any one of the policy's waits.
// It also gives the first of their trials. Long waits end last, so there is none while any is under way.
func tooShort(trials []*Trial) (ofAll, most float64, first *Trial) {
	var ofEach []float64
	for _, t := range trials {
		switch {
		case !t.UsesUp() || !t.Jittered() || !t.Judged() || t.Apart || len(t.Pairs) == 0 || t.Standing == Undecided:
		case t.Missing > 0 && t.Closed == 0:
			return 0, 0, nil
		case t.Missing == 0:
			shortest := t.Shortest()
			samples := samplesOf(t, shortest, shortest)
			for _, s := range independent(t, samples) {
				ofAll += s.forShorter()
			}
			ofEach, first = append(ofEach, make([]float64, max(0, len(samples)-len(ofEach)))...), cmp.Or(first, t)
			for i, s := range samples {
				ofEach[i] += s.forShorter()
			}
		}
	}
	// Each test adds to the chance of a false alarm.
	return ofAll, slices.Max(append(ofEach, ofAll)) - math.Log(float64(1+len(ofEach))), first
}

// unqueued reports whether no queue can have stretched the waits. Under jitter one that has need not show, since they may still fit.
func (t *Trial) unqueued() bool {
	return t.alone() || t.Shape == contract.InProcess && t.Shows(schedule.Attempt)
}

// rival is a mistake under one shape.
type rival struct {
	mistake schedule.Mistake
	shape   contract.Shape
	// unqueued is the evidence against it from those trials, and all adds what no queue can have made up.
	unqueued, all float64
	// gross is true for one that must be ruled out, and seen if any wait that was seen tells it from the contract.
	gross, seen bool
}

var grossMistakes = []schedule.Mistake{schedule.OneMore, schedule.OneFewer, schedule.NoBackoff, schedule.Doubled, schedule.Halved}

// rivals weighs the trials against each mistake that shows in nothing but their waits.
func (a *Assessment) rivals(trials []*Trial) (rivals []*rival) {
	// Decorrelated waits keep far below their delays, as those of any shorter schedule do.
	bounded := a.Plan.Retry.JitterKind == contract.DecorrelatedJitter
	for _, t := range trials {
		for _, neighbour := range t.Neighbours() {
			if bounded && neighbour.Total.Due < t.Total.Due {
				continue
			}
			i := slices.IndexFunc(rivals, func(r *rival) bool { return r.mistake == neighbour.Mistake && r.shape == neighbour.Shape })
			if i < 0 {
				i, rivals = len(rivals), append(rivals, &rival{mistake: neighbour.Mistake, shape: neighbour.Shape, gross: slices.Contains(grossMistakes, neighbour.Mistake)})
			}
			rivals[i].weigh(t, neighbour)
		}
	}
	ofAll, _, _ := tooShort(slices.DeleteFunc(slices.Clone(trials), func(t *Trial) bool { return !t.unqueued() }))
	return append(rivals, &rival{mistake: schedule.Shorter, unqueued: -ofAll, all: -ofAll, gross: bounded, seen: bounded})
}

// weigh also takes a trial that was too long, since leaving it out would flatter the rest.
func (r *rival) weigh(t *Trial, neighbour schedule.Schedule) {
	if dead := t.First(schedule.DeadLetter); len(neighbour.Steps) != len(t.Steps) || dead != nil && dead.Deliveries > 0 && len(neighbour.Delays) != len(t.Delays) {
		r.all, r.seen = math.Inf(1), true
		return
	}
	for _, s := range independent(t, samplesOf(t, t.Schedule, neighbour)) {
		// A probe that always queued seems slower to attempt than any was alone.
		longer, overhead := s.other.Due > s.own.Due, min(t.Overhead.Likely, t.Overhead.Most)
		if r.seen = r.seen || s.other.Due != s.own.Due; longer {
			overhead = max(overhead, t.Overhead.Declared)
		}
		if t.unqueued() {
			r.unqueued += s.forOwn(overhead)
		}
		if t.unqueued() || longer || t.Standing == Sound && s.other.Most() < s.own.Least() {
			r.all += s.forOwn(overhead)
		}
	}
}

// weighJitter gives the mistakes that stand in the way of a pass, and those that are only not ruled out. A gross one must be ruled out,
// and any other must not be the likelier. Once no more samples are to be had, each is asked one step less.
func (a *Assessment) weighJitter(used []*Trial) (ties, open []schedule.Mistake) {
	trials, unqueued := slices.DeleteFunc(slices.Clone(used), func(t *Trial) bool { return !t.Jittered() }), 0
	if len(trials) == 0 {
		return nil, nil
	}
	for _, t := range trials {
		if t.unqueued() {
			unqueued++
		}
	}
	final, sure := unqueued >= MostSamples || a.DropsCopies(), math.Log(convincing)
	for _, r := range a.rivals(trials) {
		evidence, needed := r.all, -likelier
		if unqueued >= Together {
			evidence = max(evidence, r.unqueued)
		}
		switch {
		case r.gross && (!final || !r.seen):
			needed = sure
		case final && (!r.gross || a.DropsCopies()):
			needed = -sure
		}
		if evidence < needed {
			ties = append(ties, r.mistake)
		} else if evidence < sure && r.seen && !slices.Contains(open, r.mistake) {
			open = append(open, r.mistake)
		}
	}
	// A queue only lengthens waits, so every trial counts here.
	if _, most, _ := tooShort(a.Trials); most > sure || most > likelier && !final {
		ties = append(ties, schedule.Shorter)
	}
	return ties, open
}
