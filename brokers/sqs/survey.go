package sqs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// Survey implements brokers.Surveyor.
func (b *Broker) Survey(ctx context.Context, operation *contract.Operation) (brokers.Sight, error) {
	sight, err := b.redriveOf(ctx, operation)
	if err != nil {
		return sight, err
	}
	sight.Unwatched = map[string]string{}
	// Only a FIFO queue promises to deliver once.
	sight.Duplicates = !strings.HasSuffix(operation.Input.Channel.Address, ".fifo")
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
	}
	return sight, nil
}

// redriveOf tells how the input queue itself moves messages to the contract's dead-letter queue.
func (b *Broker) redriveOf(ctx context.Context, operation *contract.Operation) (sight brokers.Sight, _ error) {
	name := operation.Input.Channel.Address
	if name == "" || operation.DeadLetter == nil {
		return sight, nil
	}
	input, err := b.describe(ctx, name)
	if errors.Is(err, brokers.ErrNoChannel) {
		return sight, nil
	}
	if err != nil || input.redrivesTo != operation.DeadLetter.Channel.Address {
		return sight, err
	}
	sight.MoveDelay = input.visibility
	existing, err := b.Readers(ctx, brokers.RetryChannels(operation))
	// A service with a retry queue counts for itself, and the redrive is only its safety net.
	if delete(existing, name); len(existing) == 0 {
		sight.Limit = input.maxReceives
		sight.LimitSetting = fmt.Sprintf("maxReceiveCount is %d in the redrive policy of %s", input.maxReceives, name)
	}
	return sight, err
}
