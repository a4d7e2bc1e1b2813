package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/attribution"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
	"example.com/contract-test/scenarios/payload/registry"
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
	r.index = attribution.NewIndex[*flight](r.Exclusive, sends, func(address string, data []byte) any {
		return r.decode(messages[address], data)
	})
	r.consumed.ask = r.Broker.Consumed
	r.readToEnd.ask = func(ctx context.Context, addresses []string) ([]struct{}, error) {
		return make([]struct{}, len(addresses)), r.watch.ReadToEnd(ctx, slices.Compact(slices.Sorted(slices.Values(addresses))))
	}
	consumed := map[string]bool{}
	for _, channel := range r.consumedChannels() {
		consumed[channel.Address] = true
	}
	channels = distinct(channels)
	for i := range channels {
		channels[i].Consumed = consumed[channels[i].Address]
	}
	return r.Broker.Watch(ctx, channels, r.receive)
}

// decode reads a record that may be anyone's, so it asks the registry nothing.
func (r *run) decode(messages []*contract.Message, data []byte) any {
	const triedFormats = 4
	for _, message := range messages[:min(len(messages), triedFormats)] {
		if codec, err := r.Codecs.Reader(message, data, r.Registry.Known); err == nil {
			if value, err := codec.Decode(data); err == nil {
				return value
			}
		}
		// An id that is new to us is most likely the service's own copy of the contract's schema.
		if codec, err := r.Codecs.Bare(message); err == nil && message.Registry.Framed {
			if value, err := codec.Decode(payload.Body(message.Payload.Format, data)); err == nil {
				return value
			}
		}
	}
	value, _ := payload.ParseJSON(data)
	return value
}

// receive hands a record to the operation whose probe caused it. Foreign records are only counted.
func (r *run) receive(seen brokers.Record) bool {
	f, by := r.index.Owner(seen)
	if by == "" {
		r.countForeign(seen.Address)
		return false
	}
	record := history.Record{Message: seen.Message, Place: seen.Place, At: r.clock.at(seen.Seen), Deliveries: seen.Deliveries, By: by}
	if f.admit(record.At) {
		f.operation.post(func() {
			if f.add(record) {
				// A run that has been cut short still judges the records that it has.
				f.operation.noteWriter(context.Background(), record.Payload)
			}
		})
	}
	// A queue may delete what is ours, and a record that only resembles a probe may be someone else's.
	return record.Certain()
}

func (r *run) countForeign(address string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history.Foreign[address]++
}

// add puts a record in the trial, if it belongs there. Where some records on a channel carry the
// token, those that only resemble the probe are someone else's.
func (f *flight) add(record history.Record) bool {
	trial := f.trial
	if record.Place == trial.Sent.Place && record.Offset >= 0 {
		return false
	}
	resembles := func(r history.Record) bool { return r.By == history.ByCopy || r.By == history.ByID }
	if resembles(record) && !f.operation.run.Exclusive && slices.ContainsFunc(trial.Records, func(r history.Record) bool {
		return r.Address == record.Address && r.By == history.ByToken
	}) {
		f.operation.run.countForeign(record.Address)
		return false
	}
	trial.Records = append(trial.Records, record)
	f.reopen()
	return true
}

// noteWriter puts in the history the schema that a payload names, for the judge to read it with.
func (o *operation) noteWriter(ctx context.Context, data []byte) {
	id, hasID := payload.SchemaID(data)
	if o.run.Registry == nil || !hasID || !payload.Issuable(id) || o.history.Writers[id] != nil {
		return
	}
	schema, err := o.run.Registry.Writer(ctx, id)
	if errors.Is(err, registry.ErrNotFound) {
		return
	}
	if err != nil {
		schema = &contract.Schema{RegistryPath: fmt.Sprint("/schemas/ids/", id)}
		o.run.abort(stop(history.SetupFailed, "check the schema registry, and run again", "%v", err))
	}
	if o.history.Writers == nil {
		o.history.Writers = map[int]*contract.Schema{}
	}
	o.history.Writers[id] = schema
}

// reopen makes a trial be watched again after something unforeseen came.
func (f *flight) reopen() {
	if !f.operation.judge.Looping(f.trial) && len(f.trial.Records) <= f.operation.judge.Plausible() {
		f.trial.Closed = 0
	}
}
