package runner

import (
	"context"
	"slices"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
)

// offsetPoll is how often offsets are read while they may be the only sign of life.
const offsetPoll = 100 * time.Millisecond

const slowRead = 300 * time.Millisecond

// awaitQuiet returns when the service should be done with the operation's probes. The watch for
// records that must not come goes on beside whatever is sent next.
func (o *operation) awaitQuiet(ctx context.Context) error { return o.await(ctx, false) }

// awaitClosed returns when every trial has been watched to its end.
func (o *operation) awaitClosed(ctx context.Context) error { return o.await(ctx, true) }

func (o *operation) await(ctx context.Context, toTheEnd bool) error {
	for {
		now, watches := o.run.clock.now(), o.watches()
		o.countDone(watches, now)
		if o.worthClosing(watches, now, toTheEnd) {
			if err := o.closeRipe(ctx, now); err != nil {
				return err
			}
			continue
		}
		next, polls := contract.Longest, false
		for _, watch := range watches {
			end := watch.Quiet
			if toTheEnd {
				end = watch.Until
			}
			if end > now {
				next = min(next, end)
				polls = polls || watch.Trial.Purpose == history.Liveness && o.abilities().SeesOffsets
			}
		}
		if next == contract.Longest {
			// Taking in the last record may have ended the run.
			return context.Cause(ctx)
		}
		pause := o.run.clock.until(next)
		if polls {
			pause = min(pause, offsetPoll)
		}
		if err := sleep(ctx, pause, o.wake); err != nil {
			return err
		}
		if polls && o.run.clock.until(now) <= -offsetPoll {
			if err := o.readOffsets(ctx); err != nil {
				return err
			}
		}
	}
}

// worthClosing leaves trials that have had their outcome to be closed together at the end, on a
// broker where each read to the end takes long.
func (o *operation) worthClosing(watches []judge.Watch, now time.Duration, toTheEnd bool) bool {
	allRipe := len(watches) > 0
	for _, watch := range watches {
		if watch.Until <= now && (!watch.Final || !o.run.slowToRead.Load()) {
			return true
		}
		allRipe = allRipe && watch.Until <= now
	}
	return allRipe && toTheEnd
}

func (o *operation) watches() []judge.Watch {
	o.drain()
	return o.judge.Watches(time.Duration(o.busy.Load().Load()))
}

// closeRipe closes the trials that were due to close at now, once nothing can still be on its way to us.
func (o *operation) closeRipe(ctx context.Context, now time.Duration) error {
	addresses := addressesOf(o.routes)
	for _, send := range o.run.Plan.Sends {
		addresses = append(addresses, send.Channel.Address)
	}
	began := time.Now()
	if _, err := o.run.readToEnd.do(ctx, addresses); err != nil {
		return err
	}
	o.run.slowToRead.Store(time.Since(began) > slowRead)
	if err := o.readOffsets(ctx); err != nil {
		return err
	}
	for _, watch := range o.watches() {
		if watch.Until <= now {
			watch.Trial.Closed = now
		}
	}
	for _, f := range o.flights {
		f.trial.Surplus = max(0, int(f.seen.Load())-o.kept())
	}
	return nil
}

// readOffsets notes how far the service has got with each probe. Offsets only matter for a probe
// that gave no output.
func (o *operation) readOffsets(ctx context.Context) error {
	o.drain()
	open := slices.DeleteFunc(slices.Clone(o.history.Trials), func(trial *history.Trial) bool {
		return trial.Progress == history.Consumed || trial.Sent.Address == ""
	})
	if !o.abilities().SeesOffsets || !slices.ContainsFunc(open, func(trial *history.Trial) bool { return len(trial.Records) == 0 }) {
		return nil
	}
	var places []brokers.Place
	for _, trial := range open {
		before := o.firstOn(trial.Sent.Partition)
		before.Offset--
		places = append(places, trial.Sent.Place, before)
	}
	consumed, err := o.run.consumed.do(ctx, places)
	if err != nil {
		return err
	}
	held := len((*o.run.readers.Load())[o.plan.Input.Channel.Address]) > 0
	for i, trial := range open {
		switch {
		case consumed[2*i]:
			trial.Progress = history.Consumed
		case !o.grouped:
		case !held:
			trial.Progress = history.Abandoned
		case places[2*i+1].Offset >= 0 && !consumed[2*i+1] && !o.answeredOn(trial.Sent.Partition) && !o.run.Exclusive:
			trial.Progress = history.Behind
		default:
			trial.Progress = history.Pending
		}
	}
	return nil
}

func (o *operation) firstOn(partition int32) brokers.Place {
	return o.history.Trials[slices.IndexFunc(o.history.Trials, func(trial *history.Trial) bool {
		return trial.Sent.Partition == partition && trial.Sent.Address != ""
	})].Sent.Place
}

func (o *operation) answeredOn(partition int32) bool {
	return slices.ContainsFunc(o.history.Trials, func(trial *history.Trial) bool {
		return trial.Sent.Partition == partition && len(trial.Records)+len(trial.Calls) > 0
	})
}
