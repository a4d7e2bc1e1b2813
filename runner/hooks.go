package runner

import (
	"context"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
)

// betweenHooks sends probes while what their hooks break is broken, and returns when they are done and it is mended.
func (o *operation) betweenHooks(ctx context.Context, s sending, send func(sending) error) error {
	err := o.withHooks(ctx, s, func() error {
		err := send(s)
		if err == nil {
			err = o.awaitDone(ctx)
		}
		if err == nil {
			o.runChecks(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	return o.settle(ctx, false)
}

// withHooks does the work unless a hook before it fails. It notes failed hooks on the work's first trial, or on one that was never sent.
func (o *operation) withHooks(ctx context.Context, s sending, work func() error) error {
	first, token := len(o.history.Trials), o.nextToken()
	failures := o.runHooks(ctx, s.source, hooks.BeforeProbe, token)
	err := context.Cause(ctx)
	if !slices.ContainsFunc(failures, func(failure history.HookFailure) bool { return !failure.Advisory }) {
		err = work()
	}
	// Once the trial is over, a call without a token is no longer its to fail.
	o.run.alone.Delete(o)
	if failures = append(failures, o.runHooks(ctx, s.source, hooks.AfterProbe, token)...); len(failures) > 0 {
		if len(o.history.Trials) == first {
			unsent := o.newTrial(s)
			unsent.Sent.At, unsent.Closed = o.run.Clock.Now(), o.run.Clock.Now()
			o.history.Trials = append(o.history.Trials, unsent)
			o.rounds[unsent.Scenario]++
		}
		o.history.Trials[first].Hooks, o.assessed = append(o.history.Trials[first].Hooks, failures...), nil
	}
	return err
}

// runChecks checks the trials that have gone as they should. Of a probe's many copies some will do, and after one failure none is needed.
func (o *operation) runChecks(ctx context.Context) {
	checked, failed := map[string]int{}, false
	for _, t := range o.assess().Trials {
		due := len(t.Source.Check) > 0 && t.Judged() && !t.Apart && t.Flaw <= judge.Mistimed && t.Doubt != history.Duplicated
		if due && !t.Checked && checked[t.Probe] < judge.Often && (!failed || t.Purpose == history.First) && ctx.Err() == nil {
			if failures := o.runHooks(ctx, t.Source, hooks.AtOutcome, t.Token); ctx.Err() == nil {
				t.Hooks, t.Checked, o.assessed = append(t.Hooks, failures...), true, nil
			}
		}
		if t.Checked {
			checked[t.Probe], failed = checked[t.Probe]+1, failed || !t.PassedCheck()
		}
	}
}

// runHooks keeps real time meanwhile, as does whatever they act on.
func (o *operation) runHooks(ctx context.Context, scenario *scenarios.Scenario, moment hooks.Moment, token string) []history.HookFailure {
	if moment != hooks.AtOutcome && !scenario.Hooked() {
		return nil
	}
	defer o.run.Clock.Hold()()
	return o.run.Hooks(ctx, hooks.Call{Operation: o.plan.Name, Scenario: scenario.Name, Token: token, Moment: moment})
}
