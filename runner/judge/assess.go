// Package judge decides what a history proves. It aligns each trial with the schedules of a correct
// service, and looks for the evidence of six claims. It has no clock, does no I/O and chooses no words.
package judge

import (
	"math"
	"slices"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge/content"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Operation is one operation to judge. Its history may still be growing.
type Operation struct {
	Plan     *scenarios.Operation
	History  *history.Operation
	Rules    Rules
	Channels scenarios.Channels
	// SpareTime is true while waiting costs little. It bears only on how long to watch.
	SpareTime bool
}

// Trial is a trial of the history, and what it shows.
type Trial struct {
	*history.Trial
	Index int
	// Speaks is the scenario that it speaks for, and Source the one whose probe it sent.
	Speaks, Source *scenarios.Scenario
	Events         []Event
	// Latest is where the probe last stood for the service to read.
	Latest brokers.Place
	// Alignment is with the nearest correct schedule. Possible holds all that further events could still complete.
	Alignment
	Possible []Alignment
	Overhead Overhead
	// Rival is the mistake that explains the waits best, if one beats the contract. Ties explain them as well.
	Rival              schedule.Mistake
	Ties               []schedule.Mistake
	Unexplained, Noise time.Duration
	Standing           Standing
	// Doubt is why a flaw is not yet proof.
	Doubt history.Doubt
	// Held is true when a step came late only because other messages were waiting.
	Held bool
	// Apart is true when it shared a call that we failed, so that only a trial alone can show its own schedule.
	Apart bool
	// Contents is what is wrong with its records. Only a Ruling has it.
	Contents content.Report
	// Overtaken is when a later probe on the partition first gave a sign, or zero.
	Overtaken time.Duration

	witnessed, deadLettersMeasured, hidesShorter bool
}

// Assessment is what an operation's history shows so far.
type Assessment struct {
	*Operation
	Shape  contract.Shape
	Trials []*Trial
	// Halt is why nothing more can be learnt from the service, or nil.
	Halt *Halt
	// Suspects holds, for each probe that must be tried again alone, the trial that is most in doubt.
	Suspects []*Trial
	// Unwitnessed holds a trial for each partition on which the service has yet to show that it still works.
	Unwitnessed []*Trial
	// Flaky holds the probes that went wrong in one of three trials alone.
	Flaky map[string]bool
}

// Assess holds all trials to the one shape that fits them best. Stalls are the runner's own.
func (o *Operation) Assess(stalls []history.Span) *Assessment {
	named := map[string]*scenarios.Scenario{}
	for _, scenario := range slices.Concat(o.Plan.Scenarios, o.Plan.Spares) {
		named[scenario.Name] = scenario
	}
	var trials []*Trial
	for i, recorded := range o.History.Trials {
		t := &Trial{Trial: recorded, Index: i, Speaks: named[recorded.Scenario], Source: named[recorded.Probe], Latest: recorded.Sent.Place}
		t.Events = o.eventsOf(t, t.Calls, t.Source.Kind == scenarios.DependencyDown && t.Speaks.Kind != scenarios.Crash)
		t.Noise = o.noise(t, stalls)
		trials = append(trials, t)
	}
	a := &Assessment{Operation: o, Flaky: map[string]bool{}}
	var least []time.Duration
	for _, shape := range schedule.Shapes(o.Plan.Operation, o.History.Sight.HiddenRetries(o.Plan.Operation) == "") {
		read, misfit := o.read(trials, shape, least)
		if least != nil && misfit[0] == least[0] {
			// Until one shape is ruled out, a probe is watched for as long as either needs.
			for i, t := range read {
				t.Possible = append(t.Possible, a.Trials[i].Possible...)
				a.Trials[i].Possible = t.Possible
			}
		}
		if least == nil || slices.Compare(misfit, least) < 0 {
			a.Shape, a.Trials, least = shape, read, misfit
		}
	}
	a.settle()
	return a
}

// read aligns copies of the trials under one shape. Misfit orders shapes: by proofs against them; by what queueing cannot cause, which is
// flaws alone, jittered waits that are too short, and how far those alone are from their times; by all flaws; and by how far all steps are.
// It stops once there are more proofs than against the best shape so far.
func (o *Operation) read(trials []*Trial, shape contract.Shape, least []time.Duration) (read []*Trial, misfit []time.Duration) {
	measures, known := o.measure(trials, shape), o.learn(trials)
	misfit = make([]time.Duration, 5)
	for _, original := range trials {
		t := new(*original)
		t.Overhead, t.deadLettersMeasured = o.overheadOf(t.Probe, measures), measures.deadLetter.known
		if t.align(o.schedules(t, shape, known), o.Rules); t.mustRunApart() {
			t.align(o.setApart(t, shape, known), o.Rules)
		}
		o.compare(t, measures.heldUp[original])
		if read = append(read, t); !t.Judged() {
			continue
		}
		switch {
		case t.Flaw >= Early:
			if misfit[0]++; least != nil && misfit[0] > least[0] {
				return nil, misfit
			}
		case t.Flaw == Unfinished && t.Closed == 0:
		case t.Flaw != None && t.Purpose == history.Confirming:
			misfit[1]++
		case t.Flaw != None:
			misfit[3]++
		}
		for i, p := range t.Pairs {
			if p.Event == nil {
				continue
			}
			off := (p.Event.Seen - t.Start(i) - p.Due + t.From(i).Due).Abs()
			if misfit[4] += off; t.alone() && t.Jittered() {
				misfit[2] += off
			}
		}
	}
	if _, evidence, _ := tooShort(read); evidence > math.Log(convincing) {
		misfit[1]++
	}
	return read, misfit
}

// align finds the nearest of the schedules, and those that may still be completed.
func (t *Trial) align(schedules []schedule.Schedule, rules Rules) {
	t.Possible = nil
	for i, s := range schedules {
		a := Align(s, t.Events, t.Overhead, rules)
		if i == 0 || a.nearer(&t.Alignment) || a.Flaw == None && a.Outcome == contract.Rejected {
			t.Alignment = a
		}
		if a.Flaw <= Unfinished && !a.Ended {
			t.Possible = append(t.Possible, a)
		}
	}
}

// known is what some trials show of how others must go.
type known struct {
	// handled and retried hold probes, and called the input messages whose handling the stand-in sees.
	handled, retried map[string]bool
	called           map[int]bool
	// borrowed names the probe that each burst or crash uses up the policy with: the first that it sent.
	borrowed map[string]string
}

func (o *Operation) learn(trials []*Trial) known {
	k := known{map[string]bool{}, map[string]bool{}, map[int]bool{}, map[string]string{}}
	for _, t := range slices.Backward(trials) {
		failed, wellFormed := t.First(schedule.Retry, schedule.DeadLetter) != nil, t.Source.Probe.Defect == nil
		k.handled[t.Probe] = k.handled[t.Probe] || wellFormed && !failed && (!t.Silent() || t.Closed > 0 && t.Purpose == history.Confirming)
		k.retried[t.Probe] = k.retried[t.Probe] || t.First(schedule.Retry) != nil && t.First(schedule.DeadLetter) != nil
		if wellFormed && t.First(schedule.Effect) != nil && slices.ContainsFunc(t.Calls, func(call history.Call) bool { return call.By == history.ByToken }) {
			k.called[t.Source.Probe.Message] = true
		}
		if t.Speaks.Borrows() && t.Purpose == history.First {
			k.borrowed[t.Scenario] = t.Probe
		}
	}
	return k
}

// schedules gives the correct ways to treat a trial's probe, as this run can see them.
func (o *Operation) schedules(t *Trial, shape contract.Shape, k known) (all []schedule.Schedule) {
	if t.Speaks.Kind == scenarios.Crash {
		return []schedule.Schedule{schedule.AfterCrash(o.Plan.Operation, t.First(schedule.Reply) != nil)}
	}
	scenario := *t.Source
	if scenario.Expect == "" && (k.borrowed[t.Scenario] == t.Probe || k.retried[t.Probe] && !k.handled[t.Probe] && t.Purpose != history.First) {
		scenario.Expect = contract.Exhausted
	}
	view := schedule.View{Attempts: scenario.Kind == scenarios.DependencyDown, Move: o.moveDelay(t)}
	view.Effects = !view.Attempts && k.called[scenario.Probe.Message] && (scenario.Poison() || t.Purpose == history.Witness) && o.wouldShowCall(scenario.Probe)
	for _, s := range schedule.For(o.Plan.Operation, &scenario, shape, t.Count(schedule.Retry)) {
		// Neighbours are spared: what is handled alone is not given up on beside other messages.
		givesUp := s.Outcome == contract.Exhausted || s.Outcome == contract.Rejected
		if !givesUp || scenario.Expect != "" || !k.handled[t.Probe] || t.Alone && t.Purpose == history.First || o.Plan.DeadLetter == nil {
			all = append(all, s.SeenThrough(view)...)
		}
	}
	return all
}

// moveDelay is zero for a dead letter that the service itself published.
func (o *Operation) moveDelay(t *Trial) time.Duration {
	if dead := t.First(schedule.DeadLetter); dead != nil && dead.Deliveries == 0 {
		return 0
	}
	return o.History.Sight.MoveDelay
}

// Judged reports whether a trial is held to the contract, and is not only a sign of life.
func (t *Trial) Judged() bool {
	return t.Purpose != history.Scouting && t.Purpose != history.Liveness && t.Sent.Address != ""
}

func (t *Trial) alone() bool { return t.Alone || t.Purpose == history.Confirming }
