package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/schedule"
)

// sharedConsumer is operations whose probes can hold one another up, because they share a consumer or a channel.
type sharedConsumer []*operation

// byConsumer groups operations, and lets those of a group see when their consumer is busy.
func (r *run) byConsumer(operations []*operation) []sharedConsumer {
	readers := *r.readers.Load()
	leader := make([]int, len(operations))
	var find func(int) int
	find = func(i int) int {
		if leader[i] != i {
			leader[i] = find(leader[i])
		}
		return leader[i]
	}
	firstUser := map[string]int{}
	for i, o := range operations {
		leader[i] = i
		var shared []string
		for _, channel := range o.consumed {
			shared = append(shared, "channel "+channel.Address)
			for _, group := range readers[channel.Address] {
				shared = append(shared, group.Members...)
			}
		}
		// Without a group there is no telling who consumes what.
		if !o.grouped {
			shared = append(shared, "unknown consumer")
		}
		for _, thing := range shared {
			if first, used := firstUser[thing]; used {
				leader[find(i)] = find(first)
			} else {
				firstUser[thing] = i
			}
		}
	}
	var all []sharedConsumer
	position := map[int]int{}
	for i, o := range operations {
		if _, started := position[find(i)]; !started {
			position[find(i)], all = len(all), append(all, nil)
			o.busy.Store(new(atomic.Int64))
		}
		group := &all[position[find(i)]]
		*group = append(*group, o)
		o.busy.Store((*group)[0].busy.Load())
	}
	return all
}

// repeat tries the suspects again, one at a time on this consumer. Before that it repeats them side by side
// while that clears any: one stall can touch a thousand operations, and taking those alone would last for hours.
func (c sharedConsumer) repeat(ctx context.Context) error {
	const fewEnough = 3
	c = slices.Clone(c)
	for previous := -1; ; {
		suspects, count := map[*operation][]*judge.Trial{}, 0
		c = slices.DeleteFunc(c, func(o *operation) bool {
			suspects[o] = o.suspects(o.assess(), false)
			count += len(suspects[o])
			return len(suspects[o]) == 0
		})
		if len(c) <= fewEnough || previous >= 0 && count >= previous {
			return inTurn(ctx, c, func(o *operation, ctx context.Context) error { return o.confirm(ctx, false) })
		}
		previous = count
		c[0].run.enter(fmt.Sprintf("trying %d scenarios again", count), 0)
		if err := each(ctx, c, func(o *operation, ctx context.Context) error {
			err := o.run.takeTurn(ctx, judge.Together)
			for _, t := range suspects[o] {
				if err == nil {
					err = o.runAlone(ctx, sending{source: t.Source, purpose: history.Clearing, because: t.Doubt, partition: &t.Sent.Partition})
				}
			}
			return err
		}); err != nil {
			return err
		}
	}
}

// suspects gives what is worth repeating, the longest schedule first, since what it shows may explain the others.
// Unless the whole run is at the operation's disposal, it leaves out what must be alone in it.
func (o *operation) suspects(a *judge.Assessment, wholeRun bool) []*judge.Trial {
	if a.Halt != nil || a.Failed() {
		return nil
	}
	suspects := slices.DeleteFunc(slices.Clone(a.Suspects), func(t *judge.Trial) bool { return !wholeRun && o.mustBeAlone(t.Source) })
	slices.SortStableFunc(suspects, func(x, y *judge.Trial) int { return len(y.Delays) - len(x.Delays) })
	return suspects
}

func (o *operation) confirm(ctx context.Context, wholeRun bool) error {
	const slowAttempt = time.Second
	for {
		suspects, sent := o.suspects(o.assess(), wholeRun), len(o.history.Trials)
		if len(suspects) == 0 {
			return nil
		}
		t := suspects[0]
		if working := o.plan.Working(); !o.remeasured && t.Overhead.Most > slowAttempt && t.Overhead.Declared == 0 && working != nil && o.plan.ShowsHandling() {
			// The overhead may so far be that of a cold start, or of a queue.
			o.remeasured = true
			if err := o.runAlone(ctx, sending{source: working, purpose: history.Witness, partition: &t.Sent.Partition}); err != nil {
				return err
			}
			continue
		}
		o.announce("trying %q of %s again, alone", t.Source)
		err := o.runAlone(ctx, sending{source: t.Source, purpose: history.Confirming, because: t.Doubt, partition: &t.Sent.Partition})
		if err != nil || o.history.Trials[sent].Sent.Address == "" {
			return err
		}
	}
}

// repeatAny repeats what needs the whole run to itself.
func (o *operation) repeatAny(ctx context.Context) error {
	err := o.sampleJitter(ctx, true)
	if err == nil {
		err = o.confirm(ctx, true)
	}
	if err != nil || o.plan.Retry == nil || o.plan.Retry.NonBlocking == nil {
		return err
	}
	return o.repeatHeld(ctx)
}

// repeatLate repeats what came into doubt only during the watch.
func (o *operation) repeatLate(ctx context.Context) error {
	if len(o.suspects(o.assess(), true)) == 0 {
		return nil
	}
	o.concluded = false
	if err := o.confirm(ctx, true); err != nil {
		return err
	}
	return o.conclude(ctx)
}

// sampleJitter uses the policy up some more, for as long as jittered waits happen to fit a mistake too, or with time to spare
// do not rule one out. Each copy goes alone, since a queue would make short waits look right.
func (o *operation) sampleJitter(ctx context.Context, wholeRun bool) error {
	for ; o.plan.Retry.Jittered() && o.samples < judge.MostSamples+judge.Together; o.samples++ {
		a, sent := o.assess(), len(o.history.Trials)
		proof := a.Evidence()
		wanted := len(proof.Ties) > 0 || len(proof.Open) > 0 && o.samples < judge.Often && o.run.hasSpareTime()
		if !wanted || a.Halt != nil || a.Failed() || a.DropsCopies() {
			return nil
		}
		furthest := slices.MaxFunc(proof.Used, func(x, y *judge.Trial) int {
			return cmp.Or(cmp.Compare(x.Count(schedule.Attempt), y.Count(schedule.Attempt)), len(x.Delays)-len(y.Delays))
		})
		if !wholeRun && o.mustBeAlone(furthest.Source) {
			return nil
		}
		err := o.runAlone(ctx, sending{source: furthest.Source, purpose: history.Confirming, because: history.Ambiguous})
		if err != nil || o.history.Trials[sent].Sent.Address == "" {
			return err
		}
	}
	return nil
}

// repeatHeld sends messages together again where one held another up, against the contract: noise does not strike twice in the same way.
func (o *operation) repeatHeld(ctx context.Context) error {
	a := o.assess()
	held, _ := a.HeldUp()
	used := firstOf(a.Evidence().Used, func(t *judge.Trial) bool { return t.Purpose == history.Latecomer })
	if held == nil || a.Halt != nil || a.Failed() {
		return nil
	}
	o.announce("trying %q of %s again, among others", held.Speaks)
	if held.Speaks.Kind == scenarios.Burst {
		return o.burst(ctx, held.Speaks, history.HeldUp)
	}
	if used == nil {
		return nil
	}
	witness, quick := o.witnessProbe(a)
	if !quick || used.Source.Hooked() {
		witness = nil
	}
	return o.betweenHooks(ctx, sending{source: used.Source, because: history.HeldUp}, func(s sending) error { return o.useUp(ctx, s, witness) })
}

// repeatUnspared sends a valid message alone that was dead-lettered beside failing ones, where no working probe stood beside them.
func (o *operation) repeatUnspared(ctx context.Context) error {
	if o.plan.ShowsHandling() {
		return nil
	}
	a := o.assess()
	t := firstOf(a.Trials, func(t *judge.Trial) bool {
		return t.Source.Kind == scenarios.Valid && t.Judged() && t.First(schedule.DeadLetter) != nil
	})
	if t == nil || a.Halt != nil || a.Failed() {
		return nil
	}
	return o.runAlone(ctx, sending{source: t.Source, purpose: history.Confirming, because: history.Unspared})
}
