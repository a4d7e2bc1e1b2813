package runner

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/attribution"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// startWatching watches every route, and the channels of the send operations.
func (r *run) startWatching(ctx context.Context) (brokers.Watch, error) {
	var channels []contract.Channel
	messages, sends := map[string][]*contract.Message{}, map[string]bool{}
	for _, o := range r.operations {
		channels = append(channels, o.routes...)
		for _, route := range o.plan.Routes() {
			messages[route.Channel.Address] = append(messages[route.Channel.Address], route.Messages...)
		}
	}
	for _, send := range r.Plan.Sends {
		channels, sends[send.Channel.Address] = append(channels, send.Channel), true
		messages[send.Channel.Address] = append(messages[send.Channel.Address], send.Messages...)
	}
	r.index = attribution.NewIndex[*tracked](r.Exclusive, sends, func(address string, data []byte) any {
		return r.decode(messages[address], data)
	})
	r.progress.ask = r.Broker.Progress
	r.readToEnd.ask = func(ctx context.Context, addresses []string) ([]struct{}, error) {
		return make([]struct{}, len(addresses)), r.watch.ReadToEnd(ctx, slices.Compact(slices.Sorted(slices.Values(addresses))))
	}
	consumed := map[string]bool{}
	for _, channel := range r.consumed {
		consumed[channel.Address] = true
	}
	channels = distinct(channels)
	for i := range channels {
		channels[i].Consumed = consumed[channels[i].Address]
	}
	return r.Broker.Watch(ctx, channels, r.receive)
}

// watchInputs also watches the operations' inputs, where that takes nothing, to see a probe go from one operation to
// the next. It gives nil if there is no need, or no right to read them.
func (r *run) watchInputs(ctx context.Context) brokers.Watch {
	watched := map[string]bool{}
	for _, send := range r.Plan.Sends {
		watched[send.Channel.Address] = true
	}
	var inputs []contract.Channel
	for _, o := range r.operations {
		for _, route := range o.routes {
			watched[route.Address] = true
		}
		if inputs = append(inputs, o.plan.Input.Channel); !o.abilities().SeesOffsets {
			return nil
		}
	}
	if len(r.operations) == 1 {
		return nil
	}
	watch, err := r.Broker.Watch(ctx, slices.DeleteFunc(distinct(inputs), func(c contract.Channel) bool { return watched[c.Address] }), func(seen brokers.Record) bool {
		if t, by := r.index.Holding(seen); by != "" && seen.Address != t.operation.plan.Input.Channel.Address {
			t.receive(seen, by)
		}
		return false
	})
	if err != nil {
		return nil
	}
	for _, o := range r.operations {
		o.history.SeesInputs = true
	}
	return watch
}

// decode reads a record that may be anyone's, so it asks the registry nothing.
func (r *run) decode(messages []*contract.Message, data []byte) any {
	const triedFormats = 4
	for _, message := range messages[:min(len(messages), triedFormats)] {
		if codec, err := r.Codecs.Reader(message, payload.Wire{Payload: data}, r.Registry.Known); err == nil {
			if value, err := codec.Decode(data); err == nil {
				return value
			}
		}
		// An id that is new to us is most likely the service's own copy of the contract's schema.
		if codec, err := r.Codecs.Bare(message); err == nil && message.Registry.Framed {
			if value, err := codec.Decode(payload.Body(message, data)); err == nil {
				return value
			}
		}
	}
	value, _ := payload.ParseJSON(data)
	return value
}

// receive hands a record to the operation whose probe caused it. Foreign records are only counted.
func (r *run) receive(seen brokers.Record) bool {
	t, by := r.index.Owner(seen)
	if by == "" {
		r.countForeign(seen.Address)
		return false
	}
	// A queue may delete what is ours, and a record that only resembles a probe may be someone else's.
	return t.receive(seen, by).Certain()
}

// countForeign also tells the operations with a route at the address, if nobody else uses the broker:
// the record is then some probe's.
func (r *run) countForeign(address string) {
	const mostUnclaimed = 10_000
	if r.verdictMade.Load() {
		return
	}
	r.foreign.Lock()
	r.foreign.counts[address]++
	count := r.foreign.counts[address]
	r.foreign.Unlock()
	for _, o := range r.operations {
		if r.Exclusive && count <= mostUnclaimed && (o.plan.RoleOf(address) != contract.AsSend || o.expects(address)) {
			o.post(func() { o.noteUnclaimed(address) })
		}
	}
}

func (o *operation) expects(address string) bool {
	return slices.ContainsFunc(o.plan.Probes, func(probe contract.Probe) bool {
		return slices.ContainsFunc(probe.Matches, func(match contract.Match) bool { return match.Address == address })
	})
}

func (o *operation) noteUnclaimed(address string) {
	if o.history.Unclaimed == nil {
		o.history.Unclaimed = map[string]int{}
	}
	o.history.Unclaimed[address]++
}

func (t *tracked) receive(seen brokers.Record, by history.Attribution) history.Record {
	o := t.operation
	record := history.Record{Message: seen.Message, Place: seen.Place, At: o.run.Clock.At(seen.Seen), Deliveries: seen.Deliveries, By: by}
	counter, _ := t.seen.LoadOrStore(seen.Address, new(atomic.Int64))
	role := o.plan.RoleOf(seen.Address)
	if t.admit(record.At, counter.(*atomic.Int64).Add(1), sizeOf(seen.Message), role == contract.AsRetry || role == contract.AsDeadLetter) {
		o.post(func() { t.add(record) })
	}
	return record
}

func sizeOf(message brokers.Message) int64 {
	size := len(message.Key) + len(message.Payload)
	for _, header := range message.Headers {
		size += len(header.Name) + len(header.Value)
	}
	return int64(size)
}

// admit reports whether to keep the nth of a trial's records on one channel, or of its calls. Where the
// policy bounds their number, twice that is more than any verdict needs. One too many is always kept,
// and after that large records only until the run holds mostSpareBytes of such.
func (t *tracked) admit(at time.Duration, nth, size int64, bounded bool) bool {
	const mostUnbounded, large, mostSpareBytes = 1000, 2 << 10, 8 << 20
	o, attempts := t.operation, int64(1)
	if o.plan.Retry != nil {
		attempts += int64(max(o.plan.Retry.MaxAttempts, t.source.Failures-1))
	}
	// An answer at once shows a consumer that is free, and a message that loops must not keep every other trial waiting.
	heldUp := at-time.Duration(t.sent.Load()) > judge.AtOnce
	kept := nth <= 2*attempts+4 || !bounded && nth <= mostUnbounded
	if kept && nth > max(attempts, 2) && size > large {
		kept = o.run.spareBytes.Add(size) <= mostSpareBytes
	}
	if busy := o.busy.Load(); heldUp && (nth <= attempts || kept && o.run.killed.Load()) && int64(at) > busy.Load() {
		busy.Store(int64(at))
	}
	if kept {
		o.run.Clock.Stir()
	} else if !o.run.verdictMade.Load() && t.surplus.Add(1) == 1 {
		o.post(func() { o.overflowing, t.trial.Surplus = append(o.overflowing, t), 1 })
	}
	return kept && !o.run.over.Load()
}

// add puts a record in the trial, if it belongs there. Where some records on a channel carry the
// token, those that only resemble the probe are someone else's.
func (t *tracked) add(record history.Record) {
	o, trial := t.operation, t.trial
	if record.Place == trial.Sent.Place && record.Position.Known() {
		return
	}
	if (record.By == history.ByCopy || record.By == history.ByID) && !o.run.Exclusive && slices.ContainsFunc(trial.Records, func(r history.Record) bool {
		return r.Address == record.Address && r.By == history.ByToken
	}) {
		o.run.countForeign(record.Address)
		return
	}
	trial.Records = append(trial.Records, record)
	if o.plan.RoleOf(record.Address) == contract.AsRetry {
		trial.Progress = ""
	}
	t.reopen()
	// A run that has been cut short still judges the records that it has.
	o.noteWriters(context.Background(), record.Message)
}

// reopen has a trial watched again after something unforeseen came, unless nobody is left to watch it.
func (t *tracked) reopen() {
	if !t.operation.concluded {
		t.trial.Closed = 0
	}
}
