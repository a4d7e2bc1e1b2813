package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/judge/watch"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// test takes operations through the phases of a run. Most probes go together, so that the run pays for
// one cycle of the policy. What must be alone follows, then what could stop the service, then the repeats.
func (r *run) test(ctx context.Context, operations []*operation, last bool) error {
	consumers := r.byConsumer(operations)
	var floor time.Duration
	for _, o := range operations {
		floor = max(floor, watch.Floor(o.plan.Operation))
		if !last || len(o.untried(o.mustBeAlone)) > 0 {
			floor = 0
			break
		}
	}
	r.enter("running scenarios", floor)
	for _, phase := range []func() error{
		func() error { return each(ctx, operations, (*operation).sendTogether) },
		func() error { return inTurn(ctx, operations, (*operation).sendAlone) },
		func() error { return each(ctx, operations, (*operation).sendWedging) },
		func() error { return each(ctx, consumers, sharedConsumer.repeat) },
		func() error { return each(ctx, operations, (*operation).useUpOften) },
		func() error { return each(ctx, consumers, sharedConsumer.repeat) },
		func() error { return inTurn(ctx, operations, (*operation).repeatAny) },
		func() error { return each(ctx, operations, (*operation).followFurther) },
		func() error { return each(ctx, operations, (*operation).conclude) },
		func() error { return inTurn(ctx, operations, (*operation).repeatLate) },
		func() error { return inTurn(ctx, operations, (*operation).crash) },
	} {
		if err := phase(); err != nil {
			return err
		}
	}
	for _, o := range operations {
		if left := o.untried(func(*scenarios.Scenario) bool { return true }); len(left) > 0 && o.assess().Halt != nil {
			for _, scenario := range left {
				o.history.Skipped[scenario.Name] = "not run: the service had stopped working"
			}
		}
	}
	return nil
}

// takeTurn spreads the operations' starts. A thousand at the same instant would have every later step at
// the same instant too, and the queue of each would read as a late retry.
func (r *run) takeTurn(ctx context.Context, probes int) error {
	const perProbe = 350 * time.Microsecond
	r.turns.Lock()
	wait := max(0, time.Until(r.turns.next))
	r.turns.next = time.Now().Add(wait + time.Duration(probes)*perProbe)
	r.turns.Unlock()
	return clock.Sleep(ctx, wait, nil)
}

// mustBeAlone reports whether nothing else may be under way, in any operation, while a scenario runs.
func (o *operation) mustBeAlone(s *scenarios.Scenario) bool {
	return s.Exclusive() || s.Kind == scenarios.DependencyDown && o.callsCarryToken[s.Dependency].Load() == nil
}

func (o *operation) goesTogether(s *scenarios.Scenario) bool {
	return !o.mustBeAlone(s) && !s.Wedging()
}

// sendTogether sends the working probe on its own where its handling shows, and then all that may share the service.
func (o *operation) sendTogether(ctx context.Context) (err error) {
	const coldStart = 5 * time.Second
	if o.history.Partitions, err = o.run.Broker.Partitions(ctx, o.plan.Input.Channel); err != nil {
		return err
	}
	if err := o.run.takeTurn(ctx, len(o.plan.Scenarios)+2*len(o.partitions())+judge.Together); err != nil {
		return err
	}
	working, shows := o.plan.Working(), o.plan.ShowsHandling()
	if working != nil {
		first, err := o.begin(ctx, sending{source: working, purpose: history.First, alone: shows})
		if err == nil && shows {
			err = o.awaitSign(ctx, first, coldStart)
		}
		if err == nil && len(o.plan.Dependencies) > 1 {
			err = o.awaitEveryDependency(ctx)
		}
		if o.run.alone.Delete(o); err != nil {
			return err
		}
	}
	repeatsWorking := working != nil && (o.plan.Reply != nil || o.tokenCarriers() > 0)
	var failing *scenarios.Scenario
	for _, scenario := range o.untried(o.goesTogether) {
		usesUp := o.plan.UsedUpBy(scenario) || scenario.Expect == contract.Rejected && o.plan.Retry == nil
		if usesUp && (failing == nil || failsLonger(scenario, failing)) {
			failing = scenario
		}
	}
	// What is over at once goes first, so that the earliest unfinished probe is the one that held a consumer up.
	rank := func(s *scenarios.Scenario) int {
		return slices.Index([]contract.Outcome{contract.Handled, contract.Rejected, "", contract.Recovered, contract.Exhausted}, s.Expect)
	}
	var probes []sending
	for _, partition := range o.partitions() {
		if repeatsWorking {
			probes = append(probes, sending{source: working, purpose: history.Copy, partition: &partition})
		}
	}
	for _, scenario := range slices.SortedStableFunc(slices.Values(o.untried(o.goesTogether)), func(a, b *scenarios.Scenario) int { return rank(a) - rank(b) }) {
		if scenario != failing {
			o.rounds[scenario.Name]++
			probes = append(probes, sending{source: scenario, purpose: history.First})
		}
	}
	if err := o.sendEach(ctx, probes); err != nil {
		return err
	}
	if failing == nil {
		a, err := o.await(ctx, func(a *judge.Assessment, watches []watch.Watch) time.Duration {
			if o.seenFailing(a) != nil {
				return 0
			}
			return allDone(a, watches)
		})
		if failing = o.seenFailing(a); err != nil {
			return err
		}
	}
	if !repeatsWorking {
		working = nil
	}
	if failing != nil {
		if err := o.useUp(ctx, sending{source: failing}, working); err != nil {
			return err
		}
	}
	if err := o.resendSkipped(ctx); err != nil {
		return err
	}
	return o.settle(ctx, false)
}

// failsLonger prefers a dependency that always fails, and among probes that recover the one that takes longest.
func failsLonger(s, than *scenarios.Scenario) bool {
	if s.Expect == contract.Recovered {
		return s.Failures > than.Failures
	}
	return s.Kind == scenarios.DependencyDown && s.Failures == 0 && than.Kind != scenarios.DependencyDown
}

// awaitEveryDependency gives the latest probe a moment to make its other calls, which show whether they carry its token.
func (o *operation) awaitEveryDependency(ctx context.Context) error {
	moment := o.run.Clock.Now() + time.Second
	_, err := o.await(ctx, func(*judge.Assessment, []watch.Watch) time.Duration {
		if o.tokenCarriers() == len(o.plan.Dependencies) {
			return 0
		}
		return moment
	})
	return err
}

// seenFailing gives a generated probe that turned out to use up the policy, or nil.
func (o *operation) seenFailing(a *judge.Assessment) *scenarios.Scenario {
	used := a.Evidence().Used
	for _, t := range a.Trials {
		retried := t.UsesUp() && !t.Apart && t.Latest != t.Sent.Place
		if (retried || slices.Contains(used, t)) && t.Judged() && !o.mustBeAlone(t.Source) && slices.Contains(o.plan.Scenarios, t.Source) {
			return t.Source
		}
	}
	return nil
}

// partitions gives those that copies go to. Where there are too many, the seed picks.
func (o *operation) partitions() []int32 {
	all := max(1, o.history.Partitions)
	picked := make([]int32, min(all, judge.MostPartitions))
	for i := range picked {
		if picked[i] = int32(i); all > judge.MostPartitions {
			picked[i] = int32((o.run.Plan.Seed%uint64(all) + uint64(i)) % uint64(all))
		}
	}
	return picked
}

// useUp sends a probe that uses up the policy, with a working one beside it if one is given. Its copies go to every
// partition during its longest wait, so the first is whole even if the service drops them or they cannot be told apart.
func (o *operation) useUp(ctx context.Context, s sending, beside *scenarios.Scenario) error {
	partitions, first := o.partitions(), len(o.history.Trials)
	if s.purpose, s.partition, o.spread = history.Copy, &partitions[0], true; o.rounds[s.source.Name] == 0 {
		s.purpose, o.rounds[s.source.Name] = history.First, 1
	}
	probes := []sending{s}
	if beside != nil {
		probes = append(probes, sending{source: beside, purpose: history.Copy, partition: s.partition, because: s.because})
	}
	if err := o.sendEach(ctx, probes); err != nil {
		return err
	}
	copies := max(len(partitions), judge.Together-1)
	if s.purpose, probes = history.Copy, nil; o.plan.Retry != nil {
		// With one key and one payload, copies are the same message to a service, and may share its state.
		apart := s.source.Probe.Pinned() && !s.source.Probe.Fresh()
		a, err := o.await(ctx, func(a *judge.Assessment, watches []watch.Watch) time.Duration {
			if moment, known := watch.LongestWait(a, a.Trials[first]); known && !apart {
				return moment
			}
			return allDone(a, watches)
		})
		if err != nil || a.Halt != nil || a.Failed() {
			return err
		}
		if s.purpose = history.Latecomer; apart {
			copies = 1
		}
	}
	for i := range copies {
		s.partition = &partitions[i%len(partitions)]
		probes = append(probes, s)
	}
	return o.sendEach(ctx, probes)
}

// resendSkipped repeats poison that a consumer which had only just joined may have skipped, by starting
// from the end of the topic after we published. Silence would otherwise pass for acceptance.
func (o *operation) resendSkipped(ctx context.Context) error {
	var again []sending
	for _, t := range o.assess().Trials {
		if !o.history.JustJoined || !t.Silent() {
			break
		}
		if t.Purpose == history.First && t.Source.Poison() && t.Missing == 0 {
			again = append(again, sending{source: t.Source, purpose: history.Copy})
		}
	}
	return o.sendEach(ctx, again)
}

// sendWedging sends the poison that could stop the consumer, one at a time so that it is known which did.
func (o *operation) sendWedging(ctx context.Context) error {
	wedging := o.untried(func(s *scenarios.Scenario) bool { return s.Wedging() && !o.mustBeAlone(s) })
	if err := o.run.takeTurn(ctx, 2*len(wedging)); err != nil {
		return err
	}
	for i, scenario := range wedging {
		if o.assess().Halt != nil {
			return nil
		}
		poison, err := o.begin(ctx, sending{source: scenario, purpose: history.First, claims: true})
		if err == nil {
			err = o.awaitSign(ctx, poison, judge.AtOnce)
		}
		if witness, quick := o.witnessProbe(o.assess()); err == nil && quick && i < len(wedging)-1 {
			if poison, err = o.send(ctx, sending{source: witness, purpose: history.Witness, partition: &poison.Sent.Partition, claims: true}); err == nil {
				err = o.awaitSign(ctx, poison, contract.Longest)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := o.witnessPoison(ctx); err != nil {
		return err
	}
	a := o.assess()
	if failing := o.seenFailing(a); failing != nil && !o.spread && a.Halt == nil && !a.Failed() {
		if err := o.useUp(ctx, sending{source: failing}, nil); err != nil {
			return err
		}
		if err := o.settle(ctx, true); err != nil {
			return err
		}
	}
	if err := o.sampleJitter(ctx, false); err != nil {
		return err
	}
	return o.repeatUnspared(ctx)
}

// conclude watches every trial to its end.
func (o *operation) conclude(ctx context.Context) error {
	err := o.settle(ctx, true)
	if err == nil {
		o.runChecks(ctx)
		err = o.awaitClosed(ctx)
	}
	o.concluded = true
	return err
}

// announce says what runs on its own, for a time that cannot be told.
func (o *operation) announce(format string, scenario *scenarios.Scenario) {
	o.run.enter(fmt.Sprintf(format, scenario.Name, o.plan.Name), 0)
}

func firstOf[T any](items []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(items, is); i >= 0 {
		return items[i]
	}
	return nil
}
