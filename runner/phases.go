package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// test takes operations through their scenarios. Well-formed probes all go at once, so that the run
// pays for one backoff cycle. What must be alone follows, then what could stop the service.
func (r *run) test(ctx context.Context, operations []*operation) error {
	lanes := r.lanesOf(operations)
	var expected time.Duration
	for _, o := range operations {
		expected = max(expected, judge.Duration(o.plan.Operation))
	}
	r.enter("running scenarios", expected)
	if err := each(ctx, lanes, lane.wave); err != nil {
		return err
	}
	if err := r.runSolos(ctx, lanes, (*operation).isSolo); err != nil {
		return err
	}
	if err := each(ctx, lanes, lane.wedge); err != nil {
		return err
	}
	if err := r.runSolos(ctx, lanes, func(_ *operation, s *scenarios.Scenario) bool { return s.Kind == scenarios.Crash }); err != nil {
		return err
	}
	for _, o := range operations {
		o.finish()
	}
	return nil
}

// isSolo reports whether nothing else may be under way, in any operation, while a scenario runs.
func (o *operation) isSolo(scenario *scenarios.Scenario) bool {
	return scenario.Hooked() || scenario.Kind == scenarios.Burst || scenario.Kind == scenarios.DependencyDown && !o.callsCarryToken.Load()
}

func (o *operation) inWave(scenario *scenarios.Scenario) bool {
	return !o.isSolo(scenario) && !scenario.Wedging() && !scenario.Borrows()
}

func (o *operation) untried(scenario *scenarios.Scenario) bool { return o.rounds[scenario.Name] == 0 }

// takeTurn spreads the operations' starts. A thousand at the same instant would have every later step at
// the same instant too, and the queue of each would read as a late retry.
func (r *run) takeTurn(ctx context.Context, probes int) error {
	const perProbe = 450 * time.Microsecond
	r.mutex.Lock()
	wait := max(0, time.Until(r.nextTurn))
	r.nextTurn = time.Now().Add(wait + time.Duration(probes)*perProbe)
	r.mutex.Unlock()
	return sleep(ctx, wait, nil)
}

func (o *operation) wave(ctx context.Context) error {
	if err := o.run.takeTurn(ctx, len(o.selected(o.inWave))); err != nil {
		return err
	}
	if err := o.learnWhetherCallsCarryToken(ctx); err != nil {
		return err
	}
	wave := o.selected(func(s *scenarios.Scenario) bool { return o.inWave(s) && o.untried(s) })
	if err := o.sendAll(ctx, history.First, wave); err != nil {
		return err
	}
	if err := o.awaitQuiet(ctx); err != nil {
		return err
	}
	if behind, err := o.giveUpIfBehind(ctx); behind || err != nil {
		return err
	}
	if err := o.checkLiveness(ctx, func(check *judge.LivenessCheck) bool { return check.Quick || check.Urgent }); err != nil {
		return err
	}
	if missed := o.perhapsMissed(); len(missed) > 0 {
		if err := o.sendAll(ctx, history.First, missed); err != nil {
			return err
		}
	}
	return o.awaitQuiet(ctx)
}

// perhapsMissed gives the generated probes that a consumer which had only just joined may have
// skipped, by starting from the end of the topic after we published.
func (o *operation) perhapsMissed() []*scenarios.Scenario {
	if !o.fresh || o.halted != "" {
		return nil
	}
	var missed []*scenarios.Scenario
	for _, f := range o.flights {
		switch {
		case f.trial.Purpose != history.First:
		case len(f.trial.Records)+len(f.trial.Calls) > 0:
			return missed
		case f.source.Poison():
			missed = append(missed, f.source)
		}
	}
	return missed
}

// wedge sends the poison that could stop the consumer, one at a time so that the culprit is known.
func (o *operation) wedge(ctx context.Context) error {
	if err := o.run.takeTurn(ctx, 2*len(o.selected((*scenarios.Scenario).Wedging))); err != nil {
		return err
	}
	always := func(*judge.LivenessCheck) bool { return true }
	for _, scenario := range o.selected(func(s *scenarios.Scenario) bool { return s.Wedging() && o.untried(s) }) {
		if o.halted != "" {
			break
		}
		o.nextRound(scenario)
		if _, err := o.send(ctx, sending{scenario: scenario, source: scenario, purpose: history.First, alone: true}); err != nil {
			return err
		}
		if err := o.awaitQuiet(ctx); err != nil {
			return err
		}
		if err := o.checkLiveness(ctx, always); err != nil {
			return err
		}
	}
	return o.checkLiveness(ctx, always)
}

// checkLiveness sends probes behind the poison until the judge is satisfied, or wanted declines.
func (o *operation) checkLiveness(ctx context.Context, wanted func(*judge.LivenessCheck) bool) error {
	for o.halted == "" {
		check, stuck := o.liveness()
		if stuck {
			o.halted = "nothing more was consumed"
		}
		if check == nil || !wanted(check) {
			break
		}
		behind := sending{scenario: o.plan.Scenario(check.After.Scenario), source: check.Probe, purpose: history.Liveness, behind: check.After, alone: true}
		if _, err := o.send(ctx, behind); err != nil {
			return err
		}
		if err := o.awaitQuiet(ctx); err != nil {
			return err
		}
	}
	return nil
}

// haltIfLooping spares a service that has failed further probes, while it retries one without end.
func (o *operation) haltIfLooping(progress judge.Progress) {
	trials := o.history.Trials
	if i := slices.IndexFunc(trials, o.judge.Endless); i >= 0 && progress.Failed && o.halted == "" {
		o.halted = fmt.Sprintf("%q is still being retried", trials[i].Probe)
	}
}

func (o *operation) finish() {
	for _, scenario := range o.selected(o.untried) {
		if o.halted != "" {
			o.history.Skipped[scenario.Name] = "not run: " + o.halted
		}
	}
	o.finished = true
}

// borrow picks the probes for a burst or a crash: one that uses up the policy, and a healthy one.
// Those that were seen to do so come first; a filtered run has to go by what is declared.
func (o *operation) borrow() (exhausting, healthy *scenarios.Scenario) {
	progress := o.progress()
	exhausting, healthy = progress.Exhausting, progress.Healthy
	for _, spare := range o.plan.Spares {
		switch {
		case exhausting == nil && (spare.Expect == contract.Exhausted || spare.Poison()) && !spare.Wedging():
			exhausting = spare
		case healthy == nil && (spare.Expect == contract.Handled || spare.Kind == scenarios.Valid):
			healthy = spare
		}
	}
	return exhausting, healthy
}
