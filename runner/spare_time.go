package runner

import (
	"context"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// readyAt is the clock's reading when the service became ready.
type readyAt struct{ now, skipped time.Duration }

// hasSpareTime reports whether waiting costs little, so that more can be proved. A service that never rests, or that
// always waits for an outside server, keeps a virtual clock from jumping.
func (r *run) hasSpareTime() bool {
	ready := r.ready.Load()
	return ready != nil && r.Clock.IsVirtual() && !r.clockStopped.Load() && 4*(r.Clock.Skipped()-ready.skipped) > r.Clock.Now()-ready.now
}

// noteClock tells the user once if the virtual clock has stopped jumping, or ends a run that was to have it.
func (r *run) noteClock() error {
	if r.ready.Load() == nil || r.clockStopped.Load() {
		return nil
	}
	why := r.Clock.Noticed().Stopped
	if why == "" {
		return nil
	}
	if r.MustJump {
		return &stopError{*history.ClockStopped(why)}
	}
	if !r.clockStopped.Swap(true) && r.Report != nil {
		r.Report(Status{Note: "going on in real time: " + why})
	}
	return nil
}

// useUpOften finds the faults that strike only some messages. A consumer that blocks would take its copies one after the other.
func (o *operation) useUpOften(ctx context.Context) error {
	const quickAttempt = 50 * time.Millisecond
	a := o.assess()
	// Trials alone say nothing of faults that need company.
	used := slices.DeleteFunc(a.Evidence().Used, func(t *judge.Trial) bool { return t.Because == history.Ambiguous })
	copied := firstOf(used, func(t *judge.Trial) bool { return t.Purpose == history.Latecomer || t.Purpose == history.Copy })
	if held, _ := a.HeldUp(); copied == nil || held != nil || a.Halt != nil || a.Failed() || len(a.Suspects) > 0 || !o.run.hasSpareTime() || a.DropsCopies() {
		return nil
	}
	// Attempts on an outside server take their real time.
	if source := copied.Source; source.Probe.Pinned() && !source.Probe.Fresh() || o.mustBeAlone(source) ||
		copied.Overhead.Likely > quickAttempt && o.run.Clock.Noticed().Outside != "" {
		return nil
	}
	var probes []sending
	for i, partitions := len(used), o.partitions(); i < judge.Often; i++ {
		probes = append(probes, sending{source: copied.Source, purpose: history.Sample, partition: &partitions[i%len(partitions)]})
	}
	err := o.run.takeTurn(ctx, len(probes))
	if err == nil {
		err = o.sendEach(ctx, probes)
	}
	if err != nil {
		return err
	}
	return o.settle(ctx, true)
}

// followFurther finds a limit on retries that are to have none, where that is beyond what real time allows.
func (o *operation) followFurther(ctx context.Context) error {
	far := firstOf(o.plan.Spares, func(s *scenarios.Scenario) bool {
		return o.plan.Unlimited() && s.Kind == scenarios.DependencyDown && s.Failures > o.plan.Retry.MaxAttempts
	})
	if a := o.assess(); far == nil || o.mustBeAlone(far) || len(a.Evidence().Used) == 0 || a.Halt != nil || a.Failed() || !o.run.hasSpareTime() {
		return nil
	}
	_, err := o.begin(ctx, sending{source: far, purpose: history.Sample})
	return err
}

// crashUnasked kills the service once, after a run that showed no fault. What comes of it is kept apart, and can only warn.
func (r *run) crashUnasked(ctx context.Context, operations []*operation) error {
	faulty := func(o *operation) bool { a := o.assess(); return a.Failed() || a.Halt != nil }
	if !r.CrashUnasked || !r.hasSpareTime() || slices.ContainsFunc(operations, faulty) {
		return nil
	}
	o := firstOf(operations, func(o *operation) bool {
		a := o.assess()
		return o.plan.Retry != nil && o.plan.ShowsOutcome() &&
			slices.ContainsFunc(a.Evidence().Used, func(t *judge.Trial) bool { return !t.Source.Hooked() }) && !a.DropsCopies()
	})
	if o == nil {
		return nil
	}
	scenario, planned, sent := &scenarios.Scenario{Name: scenarios.CrashName, Kind: scenarios.Crash, Expect: contract.Exhausted}, *o.plan, len(o.history.Trials)
	planned.Spares = append(slices.Clip(planned.Spares), scenario)
	o.judge.Plan = &planned
	r.verdictMade.Store(true)
	err := o.crashIn(ctx, scenario)
	if len(o.history.Trials) > sent {
		o.history.Trials, o.history.UnaskedCrash = o.history.Trials[:sent], o.history.Trials[sent]
	}
	return err
}
