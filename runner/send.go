package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
)

// tracked is a trial under way. Its operation's owner changes the trial; any goroutine may use the rest.
type tracked struct {
	operation *operation
	trial     *history.Trial
	source    *scenarios.Scenario
	// sent repeats the trial's time, and surplus counts what was not kept.
	sent, surplus atomic.Int64
	calls         calls
	// seen counts its records, as an *atomic.Int64 for each address.
	seen sync.Map
}

// sending is a probe to send.
type sending struct {
	// scenario is the one that it speaks for, if that is not the source of the probe.
	scenario, source *scenarios.Scenario
	purpose          history.Purpose
	because          history.Doubt
	// partition is nil to leave the choice to the key.
	partition *int32
	// alone is true when every earlier probe has drained. Such a probe, or one that claims, gets what carries no token.
	alone, claims bool
	// reaches are the addresses where it may come out, beside the operation's routes.
	reaches []string
}

func (o *operation) newTrial(s sending) *history.Trial {
	speaks, token := cmp.Or(s.scenario, s.source).Name, o.nextToken()
	o.reservedToken = ""
	return &history.Trial{
		Scenario: speaks, Probe: s.source.Name, Purpose: cmp.Or(s.purpose, history.First), Because: s.because, Alone: s.alone && s.purpose != history.Clearing,
		Round: max(0, o.rounds[speaks]-1), Token: token,
	}
}

// nextToken gives the token that the next trial will have.
func (o *operation) nextToken() string {
	if o.reservedToken == "" {
		o.reservedToken = o.run.index.Tokens.Next()
	}
	return o.reservedToken
}

// begin starts a round of a scenario.
func (o *operation) begin(ctx context.Context, s sending) (*history.Trial, error) {
	o.rounds[cmp.Or(s.scenario, s.source).Name]++
	return o.send(ctx, s)
}

func (o *operation) send(ctx context.Context, s sending) (*history.Trial, error) {
	trial := o.newTrial(s)
	probe, err := o.onTheWire(ctx, s.source.Probe, trial.Token)
	if err != nil {
		return nil, stop(history.SetupFailed, "", "%q of %s cannot be encoded: %v", s.source.Name, o.plan.Name, err)
	}
	o.noteWriters(ctx, probe.Message)
	t := &tracked{operation: o, trial: trial, source: s.source}
	probe.Name, probe.Routes = o.plan.Name+"\x00"+s.source.Name, append(addressesOf(o.routes), s.reaches...)
	probe.Alone, probe.Claims = s.alone, s.claims
	if o.run.index.Add(probe, t); s.alone {
		o.run.alone.Store(o, t)
	}
	partition := brokers.AnyPartition
	switch {
	case s.source.Probe.Pinned() && !s.source.Poison() && s.purpose != history.Witness:
	case s.partition != nil:
		partition = *s.partition
	case s.source.Poison():
		// One witness then vouches for all of the poison.
		partition = 0
	}
	o.run.Clock.Stir()
	began := o.run.Clock.Now()
	trial.Sent = history.Record{Message: probe.Message, At: began + o.history.Sight.InputDelay}
	t.sent.Store(int64(trial.Sent.At))
	o.run.published.Store(true)
	trial.Sent.Place, err = o.run.Broker.Publish(ctx, o.plan.Input.Channel, probe.Message, partition)
	if errors.Is(err, brokers.ErrRefused) {
		return nil, stop(history.SetupFailed, "change the probe, or the message's schema", "%q of %s cannot be sent: %v", s.source.Name, o.plan.Name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("publishing to %s: %w", o.plan.Input.Channel.Address, err)
	}
	o.noteLag(&o.run.quickestPublish, history.Span{From: began, To: o.run.Clock.Now()})
	o.run.index.Published(trial.Token, trial.Sent.Place)
	o.history.Trials, o.assessed = append(o.history.Trials, trial), nil
	return trial, nil
}

// sendEach sends probes without waiting between them.
func (o *operation) sendEach(ctx context.Context, probes []sending) error {
	for _, s := range probes {
		if _, err := o.send(ctx, s); err != nil {
			return err
		}
	}
	return nil
}
