package sqs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// Survey implements brokers.Surveyor.
func (b *Broker) Survey(ctx context.Context, operation *contract.Operation) (brokers.Sight, error) {
	sight, err := b.surveyInput(ctx, operation)
	if err != nil {
		return sight, err
	}
	sight.Unwatched = map[string]string{}
	// Only a FIFO queue promises to deliver once.
	sight.Duplicates = !isFIFO(operation.Input.Channel.Address)
	for _, w := range b.allWatches() {
		for _, channel := range brokers.Outputs(operation) {
			r := w.readers[channel.Address]
			if r == nil {
				continue
			}
			if err := r.examine(ctx); err != nil {
				return sight, err
			}
			// A redrive keeps the probe's own group. Elsewhere the service picks one.
			keepsGroup := sight.Limit > 0 && channel.Address == operation.DeadLetter.Channel.Address
			if reason := r.promise(keepsGroup); reason != "" {
				sight.Unwatched[channel.Address] = reason
			}
		}
		for _, channel := range brokers.ExpectedSends(operation) {
			if r := w.readers[channel.Address]; r != nil {
				r.require()
			}
		}
	}
	return sight, nil
}

// surveyInput tells how long the input queue holds a probe back, and how it moves messages to the contract's dead-letter queue.
func (b *Broker) surveyInput(ctx context.Context, operation *contract.Operation) (sight brokers.Sight, _ error) {
	name := operation.Input.Channel.Address
	if name == "" {
		return sight, nil
	}
	input, err := b.describe(ctx, name)
	if errors.Is(err, brokers.ErrNoChannel) {
		// Nothing can be sent to it either, so nothing is judged without its settings.
		return sight, nil
	}
	if err != nil {
		return sight, err
	}
	b.inputs.Store(name, input)
	if sight.InputDelay = probeDelay(name, input); operation.DeadLetter == nil || input.redrivesTo != operation.DeadLetter.Channel.Address {
		return sight, nil
	}
	sight.MoveDelay = input.visibility
	// A service with a retry queue counts for itself, and the redrive is only its safety net. That we cannot
	// find the queue does not show that there is none, so the contract decides.
	if !slices.ContainsFunc(brokers.RetryChannels(operation), func(retry contract.Channel) bool { return retry.Address != name }) {
		sight.Limit = input.maxReceives
		sight.LimitSetting = fmt.Sprintf("maxReceiveCount is %d in the redrive policy of %s", input.maxReceives, name)
	}
	return sight, nil
}

// MovesTo implements brokers.Mover.
func (b *Broker) MovesTo(_ context.Context, input contract.Channel) (contract.Channel, error) {
	return contract.Channel{Address: b.input(input.Address).redrivesTo}, nil
}

// input gives the zero queue for one that was not surveyed.
func (b *Broker) input(name string) queue {
	found, _ := b.inputs.Load(name)
	q, _ := found.(queue)
	return q
}
