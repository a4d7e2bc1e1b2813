package judge

import (
	"math"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// misfit is how badly a course fits its shape. Below 1 it fits, and the fraction only breaks ties.
func (r *reading) misfit() float64 {
	var misfit float64
	for _, w := range r.waits {
		switch w.mark {
		case Early, Late:
			misfit++
		case Slow:
			misfit += 0.2
		}
	}
	least, most := r.wantedMessages()
	misfit += float64(max(0, len(r.retries)-most))
	if r.deadLettered() || r.trial.Closed > 0 {
		misfit += float64(max(0, least-len(r.retries)))
	}
	if len(r.retries) > 0 && delayBefore(r.shape, 1) == 0 && r.retries[0].at > r.policy.window(0).To {
		misfit += 0.1
	}
	// A first retry at once and a long last gap are the marks of the other default shape.
	if r.shape == contract.WaitThenPublish && len(r.waits) > 1 && r.waits[0].mark == Early && r.waits[0].took <= r.policy.window(0).To &&
		r.waits[len(r.waits)-1].took > r.policy.window(0).To {
		misfit += float64(r.policy.MaxAttempts)
	}
	return misfit
}

// shapes gives the one shape that all of the operation's probes are held to, and every shape that
// the history has not yet ruled out.
func (o *Operation) shapes() (best contract.Shape, possible []contract.Shape) {
	o.narrowToSight()
	accepted := o.policy.Shapes
	o.holdsRecords = o.showsHeldRecords()
	if len(accepted) == 1 {
		return accepted[0], accepted
	}
	var retried, alone []course
	for _, trial := range o.history.Trials {
		if len(trial.Records) == 0 {
			continue
		}
		if c := o.courseOf(trial); judged(trial) && len(c.retries) > 0 && !c.scenario.Borrows() {
			if retried = append(retried, c); trial.Purpose == history.Confirming {
				alone = append(alone, c)
			}
		}
	}
	mostFitting, leastMisfit := 0, math.Inf(1)
	for _, shape := range accepted {
		fitting, misfit := o.fit(retried, shape)
		// Probes that queued can fit the wrong shape, so one that fits alone outvotes them all.
		fittingAlone, misfitAlone := o.fit(alone, shape)
		fitting, misfit = fitting+fittingAlone*len(retried), misfit+misfitAlone*float64(len(retried))
		if fitting > mostFitting {
			mostFitting, leastMisfit, possible = fitting, math.Inf(1), nil
		}
		if fitting == mostFitting {
			possible = append(possible, shape)
			if misfit < leastMisfit {
				best, leastMisfit = shape, misfit
			}
		}
	}
	return best, possible
}

// fit counts each scenario once, by its best trial, so that trying one again gives it no more weight.
func (o *Operation) fit(courses []course, shape contract.Shape) (fitting int, misfit float64) {
	least := map[string]float64{}
	var order []string
	for _, c := range courses {
		m := o.read(c, shape).misfit()
		known, seen := least[c.trial.Scenario]
		if !seen {
			order = append(order, c.trial.Scenario)
		}
		if !seen || m < known {
			least[c.trial.Scenario] = m
		}
	}
	for _, name := range order {
		misfit += least[name]
		if least[name] < 1 {
			fitting++
		}
	}
	return fitting, misfit
}

// judged reports whether a trial is held to the contract, and is not only a sign of life.
func judged(trial *history.Trial) bool {
	return trial.Purpose != history.Liveness && trial.Purpose != history.Scouting
}

// undeclaredShape gives the shape that must be declared and that a whole course fits, if one does.
func (o *Operation) undeclaredShape(c course) (hint, snippet string) {
	if o.plan.Retry == nil || !c.deadLettered() {
		return "", ""
	}
	for _, other := range []struct {
		shape contract.Shape
		hint  string
	}{
		{contract.HandOver, "this fits a service that hands the message to its retry consumer once more before giving up; if yours does, declare it"},
		{contract.InProcess, "this fits a service that retries in memory and publishes no retry message; if yours does, declare it"},
	} {
		r := o.read(c, other.shape)
		if other.shape != o.policy.Shapes[0] && r.expect == contract.Exhausted && r.misfit() < 1 && o.policy.earliestEnd() > 0 {
			return other.hint, "x-contract-test:\n  retryShape: " + string(other.shape)
		}
	}
	return "", ""
}
