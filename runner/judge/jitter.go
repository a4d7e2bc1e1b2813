package judge

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// sample is the time that one or more jittered waits took, and what a schedule makes of them.
type sample struct {
	took time.Duration
	// own is the trial's schedule's, and other that of the one that it is held against, with its variance.
	own, other contract.Wait
	variance   float64
}

// samplesOf gives each wait where attempts are seen. Records may trail their attempts, so there it gives the sum up to each.
func samplesOf(t *Trial, other schedule.Schedule, overhead time.Duration) (samples []sample) {
	for i, p := range t.Pairs {
		j := i + len(other.Steps) - len(t.Steps)
		if p.Event == nil || p.Deadline > 0 || j < 0 {
			continue
		}
		var from, otherFrom schedule.Step
		took := p.Event.Seen - p.Event.InCalls
		if t.Shows(schedule.Attempt) {
			from, otherFrom, took = t.From(i), other.From(j), p.Event.Seen-t.Start(i)
		}
		if step := other.Steps[j]; step.Variance > otherFrom.Variance {
			samples = append(samples, sample{took - time.Duration(p.Attempts-from.Attempts)*overhead, p.Since(from), step.Since(otherFrom), step.Variance - otherFrom.Variance})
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

// shorterBy is the logarithm of how much likelier the sample is if the other schedule's waits are shorter by so much.
// If they are not, and are spread evenly, a sum of these passes log(1/p) with a chance below p, however often it is
// looked at. Overhead only lowers it.
func (s sample) shorterBy(shift time.Duration) float64 {
	shift = max(0, shift)
	return shift.Seconds() * (s.other.Due - min(s.took, s.other.Most()) - shift/2).Seconds() / s.variance
}

// tooShort gives the evidence that the jittered waits are far too short, be it all or only the first, and the first of their trials.
// Long ones end last, so there is none while any is under way.
func (a *Assessment) tooShort() (evidence float64, first *Trial) {
	// That is how much shorter halved delays are under full jitter.
	weigh := func(samples []sample) (sum float64) {
		for _, s := range samples {
			sum += s.shorterBy(s.other.Spread / 2)
		}
		return sum
	}
	var ofAll, ofFirst float64
	for _, t := range a.Trials {
		switch {
		case !t.UsesUp() || !t.Jittered() || !t.Judged() || t.Apart || len(t.Pairs) == 0 || t.Standing == Undecided:
		case t.Missing > 0 && t.Closed == 0:
			return 0, nil
		case t.Missing == 0:
			samples := samplesOf(t, t.Shortest(), -timerGrain)
			ofAll, ofFirst, first = ofAll+weigh(independent(t, samples)), ofFirst+weigh(samples[:min(1, len(samples))]), cmp.Or(first, t)
		}
	}
	// Two tests have twice the chance of a false alarm.
	return max(ofAll, ofFirst) - math.Ln2, first
}

// jitteredTies gives the mistakes that jittered waits have yet to rule out.
func (a *Assessment) jitteredTies(used []*Trial) []schedule.Mistake {
	trials := a.unqueued(used)
	ties, some := commonTies(trials)
	if evidence, _ := a.tooShort(); len(used) > 0 && (!some || len(trials) < min(len(used), Together) || evidence > math.Log(convincing)) {
		return []schedule.Mistake{schedule.Shorter}
	}
	return slices.DeleteFunc(ties, func(m schedule.Mistake) bool { return ruledOut(trials, m) })
}

// Queued reports whether a trial was late beside others, so that only those alone show the service's own waits.
func (a *Assessment) Queued() bool {
	return slices.ContainsFunc(a.Trials, func(t *Trial) bool { return t.Held || t.Standing == Cleared && !t.Apart && !t.alone() })
}

// unqueued gives the trials whose waits no queue can have stretched. It keeps those that were too long, which would otherwise flatter the rest.
func (a *Assessment) unqueued(used []*Trial) []*Trial {
	queued := a.Queued()
	return slices.DeleteFunc(slices.Clone(used), func(t *Trial) bool {
		return queued && !t.alone() && (t.Shape != contract.InProcess || !t.Shows(schedule.Attempt))
	})
}

// ruledOut reports whether jittered trials together rule out a mistake with longer waits, although it allows each of them.
// One that the jitter all but hides is given up on, unless it is itself by far the likelier.
func ruledOut(trials []*Trial, mistake schedule.Mistake) bool {
	var evidence float64
	longer := false
	for _, t := range trials {
		neighbours := t.Neighbours()
		if i := slices.IndexFunc(neighbours, func(s schedule.Schedule) bool { return s.Mistake == mistake }); i >= 0 {
			for _, s := range independent(t, samplesOf(t, neighbours[i], t.Overhead.Likely)) {
				evidence, longer = evidence+s.shorterBy(s.other.Due-s.own.Due), longer || s.other.Due > s.own.Due
			}
		}
	}
	return evidence > math.Log(convincing) || longer && len(trials) >= Often && evidence > -math.Log(convincing)
}
