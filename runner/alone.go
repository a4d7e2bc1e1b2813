package runner

import (
	"context"
	"slices"

	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// sendAlone runs, one at a time, the scenarios that break something for every message or that flood the service.
func (o *operation) sendAlone(ctx context.Context) error {
	for _, scenario := range o.untried(func(s *scenarios.Scenario) bool {
		return s.Kind != scenarios.Crash && (o.mustBeAlone(s) || !s.Wedging())
	}) {
		if o.assess().Halt != nil {
			break
		}
		o.announce("running %q of %s alone", scenario)
		var err error
		switch {
		case scenario.Kind == scenarios.Burst:
			err = o.burst(ctx, scenario, "")
		case scenario.Hooked() && scenario.Expect == contract.Exhausted && !o.spread:
			err = o.betweenHooks(ctx, sending{source: scenario}, func(s sending) error { return o.useUp(ctx, s, nil) })
		default:
			err = o.runAlone(ctx, sending{source: scenario, purpose: history.First})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runAlone runs one trial to its end.
func (o *operation) runAlone(ctx context.Context, s sending) error {
	s.alone = true
	return o.betweenHooks(ctx, s, func(s sending) error {
		_, err := o.begin(ctx, s)
		return err
	})
}

// borrow picks the probe with which a burst or a crash uses up the policy: one that was seen to, or in a
// filtered run one that is declared to. If there is none, it notes that the scenario was skipped.
func (o *operation) borrow(ctx context.Context, scenario *scenarios.Scenario) (*scenarios.Scenario, error) {
	declared := firstOf(o.plan.Spares, func(s *scenarios.Scenario) bool { return o.plan.UsedUpBy(s) && !s.Wedging() })
	poison := firstOf(o.plan.Spares, func(s *scenarios.Scenario) bool { return s.Poison() && !s.Wedging() && o.rounds[s.Name] == 0 })
	if declared == nil && poison != nil && !o.plan.Unlimited() && len(o.assess().Evidence().Used) == 0 {
		if err := o.runAlone(ctx, sending{source: poison, purpose: history.First}); err != nil {
			return nil, err
		}
	}
	var candidates []*scenarios.Scenario
	a := o.assess()
	used := a.Evidence().Used
	for _, t := range a.Trials {
		// One that shared a call has yet to be tried alone.
		if slices.Contains(used, t) || t.Apart && t.UsesUp() && o.plan.UsedUpBy(t.Source) {
			candidates = append(candidates, t.Source)
		}
	}
	if declared != nil {
		candidates = append(candidates, declared)
	}
	// Calls that carry nothing of a probe can only be failed for one at a time.
	usable := func(s *scenarios.Scenario) bool {
		return scenario.Kind == scenarios.Crash || s.Hooked() || !o.mustBeAlone(s)
	}
	for _, preferred := range []func(*scenarios.Scenario) bool{
		func(s *scenarios.Scenario) bool {
			return s.Kind == scenarios.DependencyDown && (s.Failures == 0 || o.plan.Unlimited() && s.Failures == o.plan.Retry.MaxAttempts)
		},
		func(s *scenarios.Scenario) bool { return s.Kind == scenarios.Declared && !s.Hooked() },
		func(s *scenarios.Scenario) bool { return s.Kind != scenarios.DependencyDown && !s.Hooked() },
		func(*scenarios.Scenario) bool { return true },
	} {
		if source := firstOf(candidates, func(s *scenarios.Scenario) bool { return preferred(s) && usable(s) }); source != nil {
			return source, nil
		}
	}
	if o.history.Skipped[scenario.Name] = "not run: no probe was seen to use up the retry policy"; len(candidates) > 0 {
		o.history.Skipped[scenario.Name] = "not run: the service's calls to its dependency carry nothing of the probe, so copies cannot be made to fail"
	}
	return nil, nil
}

// burst sends failing probes back to back, with a working one after every second.
func (o *operation) burst(ctx context.Context, scenario *scenarios.Scenario, because history.Doubt) error {
	source, err := o.borrow(ctx, scenario)
	if source == nil {
		return err
	}
	working := firstOf(o.assess().Evidence().Handled, func(t *judge.Trial) bool { return !t.Source.Fails() && !t.Source.Hooked() })
	return o.betweenHooks(ctx, sending{scenario: scenario, source: source, purpose: history.First, because: because}, func(s sending) error {
		o.rounds[scenario.Name]++
		for i := range scenario.Copies {
			failing, err := o.send(ctx, s)
			// While a hook has the service's dependency down, no message is healthy.
			if err == nil && working != nil && !source.Hooked() && i%2 == 0 {
				_, err = o.send(ctx, sending{scenario: scenario, source: working.Source, purpose: history.Copy, because: because, partition: &failing.Sent.Partition})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitCommit returns once the service has committed a probe that it is still retrying, when a crash is likeliest
// to lose it, or else late in the last wait.
func (o *operation) awaitCommit(ctx context.Context, trial *history.Trial) error {
	waits := schedule.UsingUp(o.plan.Operation, contract.InProcess)
	if source := o.plan.Scenario(trial.Probe); source.Expect == contract.Recovered {
		waits = schedule.For(o.plan.Operation, source, contract.InProcess, 0)[0]
	}
	latest := trial.Sent.At + waits.Total.Due - waits.Total.Spread/2 - waits.Delays[len(waits.Delays)-1].Least()/5
	for o.run.Clock.Now() < latest && trial.Progress != history.Consumed {
		err := clock.Sleep(ctx, min(o.run.Clock.Pause(progressPoll), o.run.Clock.Until(latest)), nil)
		if err == nil {
			err = o.readProgress(ctx, o.assess())
		}
		if o.drain(); err != nil {
			return err
		}
	}
	return nil
}

// crash kills the service in mid-retry.
func (o *operation) crash(ctx context.Context) error {
	scenario := firstOf(o.untried(o.mustBeAlone), func(s *scenarios.Scenario) bool { return s.Kind == scenarios.Crash })
	if scenario == nil || o.assess().Halt != nil {
		return nil
	}
	return o.crashIn(ctx, scenario)
}

func (o *operation) crashIn(ctx context.Context, scenario *scenarios.Scenario) error {
	source, err := o.borrow(ctx, scenario)
	if source == nil {
		return err
	}
	o.announce("running %q of %s alone", scenario)
	err = o.betweenHooks(ctx, sending{scenario: scenario, source: source, purpose: history.First, alone: true}, func(s sending) error {
		trial, err := o.begin(ctx, s)
		if err != nil {
			return err
		}
		if err := o.awaitCommit(ctx, trial); err != nil {
			return err
		}
		killed := o.run.Clock.Now()
		if !o.run.killed.Swap(true) {
			for _, other := range o.run.operations {
				other.history.Killed = killed
			}
		}
		if err := o.run.restart(ctx); err != nil {
			return err
		}
		trial.Crash, o.assessed = &history.Span{From: killed, To: o.run.Clock.Now()}, nil
		return nil
	})
	if err != nil {
		return err
	}
	return o.awaitClosed(ctx)
}
