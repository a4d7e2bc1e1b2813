package runner

import (
	"context"
	"fmt"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/hooks"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
)

// runSolos runs the picked scenarios one at a time, with nothing else under way in any lane.
func (r *run) runSolos(ctx context.Context, lanes []lane, pick func(*operation, *scenarios.Scenario) bool) error {
	settled := false
	for _, o := range slices.Concat(lanes...) {
		for _, scenario := range o.selected(func(s *scenarios.Scenario) bool {
			return o.untried(s) && (pick(o, s) || s.Kind == scenarios.DependencyDown)
		}) {
			if !settled {
				if err := each(ctx, lanes, lane.confirm); err != nil {
					return err
				}
				settled = true
			}
			if err := o.runSolo(ctx, scenario); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *operation) runSolo(ctx context.Context, scenario *scenarios.Scenario) error {
	if o.halted != "" {
		return nil
	}
	o.run.enter(fmt.Sprintf("running %q of %s alone", scenario.Name, o.plan.Name), judge.Duration(o.plan.Operation))
	err := o.runAlone(ctx, scenario, history.First)
	for err == nil && slices.Contains(o.progress().Suspects, scenario) {
		err = o.confirmAlone(ctx, scenario)
	}
	o.haltIfLooping(o.progress())
	return err
}

// runAlone runs one round of a scenario to its end.
func (o *operation) runAlone(ctx context.Context, scenario *scenarios.Scenario, purpose history.Purpose) error {
	s := sending{scenario: scenario, source: scenario, purpose: purpose, alone: true}
	if !scenario.Borrows() {
		o.nextRound(scenario)
		return o.runBetweenHooks(ctx, s, o.awaitClosed)
	}
	exhausting, healthy := o.borrow()
	if first := slices.IndexFunc(o.flights, func(f *flight) bool { return f.trial.Scenario == scenario.Name }); first >= 0 {
		exhausting = o.flights[first].source
	}
	switch s.source = exhausting; {
	case exhausting == nil:
		o.history.Skipped[scenario.Name] = "not run: no probe was seen to use up the retry policy"
		return nil
	case scenario.Kind == scenarios.Crash:
		o.nextRound(scenario)
		return o.crash(ctx, s)
	case exhausting.Kind == scenarios.DependencyDown && !o.callsCarryToken.Load():
		o.history.Skipped[scenario.Name] = "not run: its calls could not be told apart"
		o.history.Abort = &stop(history.SetupFailed, "declare a probe that the service fails on",
			"a burst cannot be made to fail: the service's calls to its dependency carry nothing of the probe").Abort
		return nil
	}
	o.nextRound(scenario)
	return o.burst(ctx, s, healthy)
}

func (o *operation) runBetweenHooks(ctx context.Context, s sending, await func(context.Context) error) (err error) {
	failures := hooks.Before(ctx, s.source.Before, o.run.Redact)
	var trial *history.Trial
	defer func() {
		failures = append(failures, hooks.After(ctx, s.source.After, o.run.Redact)...)
		if trial == nil && len(failures) > 0 {
			trial = o.newTrial(s)
			trial.Sent.At, trial.Closed = o.run.clock.now(), o.run.clock.now()
			o.history.Trials = append(o.history.Trials, trial)
		}
		if trial != nil {
			trial.Hooks = failures
		}
	}()
	if slices.ContainsFunc(failures, func(failure history.HookFailure) bool { return !failure.Advisory }) {
		return context.Cause(ctx)
	}
	f, err := o.send(ctx, s)
	if err != nil {
		return err
	}
	trial = f.trial
	// Once the trial is over, a call without a token is no longer its to fail.
	defer o.run.solo.CompareAndSwap(f, nil)
	return await(ctx)
}

// burst sends failing probes back to back, with a healthy one after every second.
func (o *operation) burst(ctx context.Context, s sending, healthy *scenarios.Scenario) error {
	s.alone = false
	for i := range s.scenario.Copies {
		f, err := o.send(ctx, s)
		if err == nil && healthy != nil && i%2 == 0 {
			_, err = o.send(ctx, sending{scenario: s.scenario, source: healthy, purpose: s.purpose, behind: f.trial})
		}
		if err != nil {
			return err
		}
	}
	return o.awaitClosed(ctx)
}

// crash kills the service in the middle of the last wait, by when a client that commits on a timer has done so.
func (o *operation) crash(ctx context.Context, s sending) error {
	f, err := o.send(ctx, s)
	if err != nil {
		return err
	}
	retry := o.plan.Retry
	moment := f.trial.Sent.At + retry.Backoff.Total(retry.MaxAttempts) - retry.Backoff.Delay(retry.MaxAttempts)/2
	if err := sleep(ctx, o.run.clock.until(moment), nil); err != nil {
		return err
	}
	killed := o.run.clock.now()
	if err := o.run.restart(ctx); err != nil {
		return err
	}
	f.trial.Crash = &history.Span{From: killed, To: o.run.clock.now()}
	return o.awaitClosed(ctx)
}
