package runner_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/memory"
	"example.com/contract-test/fixtures/services/reference"
	"example.com/contract-test/reports"
	"example.com/contract-test/scenarios/contract"
)

// delaying is a broker that holds each probe back.
type delaying struct {
	brokers.Broker
	delay time.Duration
}

func (d delaying) AbilitiesAt(contract.Channel) brokers.Abilities { return d.Abilities() }

func (d delaying) Survey(context.Context, *contract.Operation) (brokers.Sight, error) {
	return brokers.Sight{InputDelay: d.delay}, nil
}

func (d delaying) Publish(ctx context.Context, channel contract.Channel, message brokers.Message, _ int32) (brokers.Place, error) {
	time.AfterFunc(d.delay, func() { _, _ = d.Broker.Publish(ctx, channel, message, 0) })
	return brokers.Place{Address: channel.Address}, nil
}

func (d delaying) Abilities() brokers.Abilities {
	abilities := d.Broker.Abilities()
	abilities.SeesOffsets = false
	return abilities
}

func TestTheBrokersDelayIsNotTheServices(t *testing.T) {
	g := NewWithT(t)
	s := simulation{Shape: reference.InProcess, through: func(broker *memory.Broker) brokers.Broker { return delaying{broker, 4 * time.Second} }}
	s.run(t).exits(g, reports.ExitPassed)
	// With the broker's 4 s, these come to the contract's 7 s.
	s.wrongWaits = []time.Duration{1, 1, 1}
	s.run(t).exits(g, reports.ExitFailed, "retry-early")
}

// blind is a broker whose silence means nothing.
type blind struct{ brokers.Broker }

func (b blind) Watch(ctx context.Context, channels []contract.Channel, _ brokers.Receiver) (brokers.Watch, error) {
	watch, err := b.Broker.Watch(ctx, channels, func(brokers.Record) bool { return false })
	return blindWatch{watch}, err
}

type blindWatch struct{ brokers.Watch }

func (blindWatch) ReadToEnd(context.Context, []string) error {
	return fmt.Errorf("%w: it is hidden", brokers.ErrUnwatched)
}

func TestAChannelThatCannotBeSeenBlamesNoService(t *testing.T) {
	simulation{through: func(broker *memory.Broker) brokers.Broker { return blind{broker} }}.run(t).exits(NewWithT(t), reports.ExitInconclusive, "not-observable", "it is hidden")
}
