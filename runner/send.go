package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/attribution"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// flight is a trial under way. Its trial is only touched by the goroutine that works on the operation.
type flight struct {
	operation *operation
	trial     *history.Trial
	source    *scenarios.Scenario
	// seen counts its records and calls, and calls its calls alone.
	seen, calls atomic.Int64
	// sent and checksLiveness repeat what the trial says, for other goroutines.
	sent           atomic.Int64
	checksLiveness bool
}

// admit counts something that the probe caused, and reports whether to keep it.
func (f *flight) admit(at time.Duration) bool {
	seen := int(f.seen.Add(1))
	// An answer at once shows a consumer that is free, and a message that loops for ever must not keep
	// every other trial waiting.
	heldUp := at-time.Duration(f.sent.Load()) > f.operation.judge.AtOnce() && (seen > 1 || !f.checksLiveness)
	if busy := f.operation.busy.Load(); heldUp && seen <= f.operation.judge.Plausible() && int64(at) > busy.Load() {
		busy.Store(int64(at))
	}
	return seen <= f.operation.kept()
}

// kept bounds the records and calls in one trial's history.
func (o *operation) kept() int { return 4 * o.judge.Plausible() }

// sending is a probe to send for a scenario.
type sending struct {
	scenario, source *scenarios.Scenario
	purpose          history.Purpose
	// behind, if set, is a trial on whose partition the probe must go.
	behind *history.Trial
	alone  bool
}

func (o *operation) nextRound(scenario *scenarios.Scenario) { o.rounds[scenario.Name]++ }

func (o *operation) newTrial(s sending) *history.Trial {
	return &history.Trial{
		Scenario: s.scenario.Name, Probe: s.source.Name, Purpose: s.purpose,
		Round: max(0, o.rounds[s.scenario.Name]-1), Token: o.run.index.Tokens.Next(),
	}
}

func (o *operation) send(ctx context.Context, s sending) (*flight, error) {
	f := &flight{operation: o, trial: o.newTrial(s), source: s.source, checksLiveness: s.purpose == history.Liveness}
	probe, err := o.onTheWire(ctx, s.source.Probe, f.trial.Token)
	if err != nil {
		return nil, stop(history.SetupFailed, "", "%q of %s cannot be encoded: %v", s.source.Name, o.plan.Name, err)
	}
	o.noteWriter(ctx, probe.Message.Payload)
	probe.Routes, probe.Alone = addressesOf(o.routes), s.alone
	o.run.index.Add(probe, f)
	if s.alone {
		o.run.solo.Store(f)
	}
	partition := brokers.AnyPartition
	if s.behind != nil {
		partition = s.behind.Sent.Partition
	} else if s.source.Poison() {
		// One liveness check then vouches for all of the poison.
		partition = 0
	}
	f.trial.Sent = history.Record{Message: probe.Message, At: o.run.clock.now()}
	f.sent.Store(int64(f.trial.Sent.At))
	f.trial.Sent.Place, err = o.run.Broker.Publish(ctx, o.plan.Input.Channel, probe.Message, partition)
	if errors.Is(err, brokers.ErrRefused) {
		return nil, stop(history.SetupFailed, "change the probe, or the message's schema", "%q of %s cannot be sent: %v", s.source.Name, o.plan.Name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("publishing to %s: %w", o.plan.Input.Channel.Address, err)
	}
	o.noteLag(&o.run.publishing, history.Span{From: f.trial.Sent.At, To: o.run.clock.now()})
	o.run.index.Published(f.trial.Token, f.trial.Sent.Place)
	o.history.Trials, o.flights = append(o.history.Trials, f.trial), append(o.flights, f)
	return f, nil
}

// sendAll starts a round of each scenario, without waiting between them.
func (o *operation) sendAll(ctx context.Context, purpose history.Purpose, wave []*scenarios.Scenario) error {
	// Behind a consumer that sleeps, only the first probe that it retries is timed truly.
	rank := func(s *scenarios.Scenario) int {
		return slices.Index([]contract.Outcome{contract.Handled, contract.Rejected, contract.Exhausted, contract.Recovered, ""}, s.Expect)
	}
	for _, scenario := range slices.SortedStableFunc(slices.Values(wave), func(a, b *scenarios.Scenario) int { return rank(a) - rank(b) }) {
		if purpose != history.Scouting {
			o.nextRound(scenario)
		}
		_, err := o.send(ctx, sending{scenario: scenario, source: scenario, purpose: purpose})
		if purpose == history.Scouting && errors.Is(err, brokers.ErrNoChannel) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onTheWire fills in the token and encodes the probe.
func (o *operation) onTheWire(ctx context.Context, planned scenarios.Probe, token string) (attribution.Probe, error) {
	number := strconv.Itoa(100_000_000 + rand.IntN(900_000_000))
	probe := attribution.Probe{Token: token, Correlation: planned.Correlation}
	fill := strings.NewReplacer(scenarios.Placeholder, token, scenarios.NumberPlaceholder, number)
	parse := func(text json.RawMessage) any {
		if bytes.Contains(text, []byte(scenarios.NumberPlaceholder)) {
			probe.Number = number
		}
		value, _ := payload.ParseJSON([]byte(fill.Replace(string(text))))
		return value
	}
	message := scenarios.Messages(o.plan.Input)[planned.Message]
	for _, name := range slices.Sorted(maps.Keys(planned.Headers)) {
		probe.Message.Headers = append(probe.Message.Headers, brokers.Header{Name: name, Value: payload.HeaderBytes(parse(planned.Headers[name]))})
	}
	if key := parse(planned.Key); key != nil && o.abilities().Keys {
		if err := o.putKey(ctx, &probe.Message, message, key); err != nil {
			return probe, err
		}
	}
	if planned.Raw != nil {
		probe.Message.Payload = []byte(fill.Replace(string(planned.Raw)))
	}
	if planned.Payload == nil && planned.Garbled == "" {
		return probe, nil
	}
	codec, err := o.framedCodec(ctx, &probe.Message, message, contract.InPayload)
	if codec == nil && err == nil {
		codec, err = o.run.Codecs.Bare(message)
	}
	if err != nil {
		return probe, err
	}
	if planned.Garbled != "" {
		for _, garbled := range codec.Garble(token) {
			if garbled.Name == planned.Garbled {
				probe.Message.Payload = garbled.Bytes
			}
		}
		return probe, nil
	}
	if probe.Message.Payload, err = codec.Encode(parse(planned.Payload)); err != nil {
		return probe, err
	}
	if bare, err := o.run.Codecs.Bare(message); err == nil && message.Payload.Binary() {
		probe.Body, _ = bare.Encode(parse(planned.Payload))
	}
	// A copy has the defaults that encoding filled in.
	probe.Value, _ = codec.Decode(probe.Message.Payload)
	return probe, nil
}

func (o *operation) putKey(ctx context.Context, wire *brokers.Message, message *contract.Message, key any) error {
	codec, err := o.framedCodec(ctx, wire, message, contract.InKey)
	if codec == nil && err == nil {
		if !message.Key.Binary() {
			wire.Key = payload.HeaderBytes(key)
			return nil
		}
		codec, err = o.run.Codecs.Key(message)
	}
	if err == nil {
		wire.Key, err = codec.Encode(key)
	}
	return err
}

// framedCodec is nil for a part that travels bare. It adds to wire an id that belongs in a header.
func (o *operation) framedCodec(ctx context.Context, wire *brokers.Message, message *contract.Message, part contract.Part) (payload.Codec, error) {
	id, err := o.run.Registry.ID(ctx, o.plan.Input.Channel.Address, message, part)
	if id == 0 {
		return nil, err
	}
	writer := o.run.Registry.Known(id)
	name, value, err := payload.IDHeader(scenarios.PartOf(message, part), part, payload.FramingOf(id, writer))
	if err != nil {
		return nil, err
	}
	if name != "" {
		wire.Headers = slices.DeleteFunc(wire.Headers, func(header brokers.Header) bool { return header.Name == name })
		wire.Headers = append(wire.Headers, brokers.Header{Name: name, Value: value})
	}
	return o.run.Codecs.Framed(message, part, id, writer)
}
