// Package routing makes several brokers look like one, so that an operation can span them.
package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// Broker hands each call to the broker that the address is on. An address that is on none is never
// watched or created.
type Broker struct {
	// Homes holds the broker of each address.
	Homes map[string]brokers.Broker
	// Elsewhere, unless it is nil, is the broker of every other address.
	Elsewhere brokers.Broker
	// Inputs marks the addresses that the service reads, also in operations that are not under test.
	Inputs map[string]bool
}

var (
	_ brokers.Broker   = (*Broker)(nil)
	_ brokers.Surveyor = (*Broker)(nil)
)

func (b *Broker) at(address string) brokers.Broker { return cmp.Or(b.Homes[address], b.Elsewhere) }

// split sorts items by their broker.
func split[T any](b *Broker, items []T, address func(T) string) map[brokers.Broker][]T {
	parts := map[brokers.Broker][]T{}
	for _, item := range items {
		if home := b.at(address(item)); home != nil {
			parts[home] = append(parts[home], item)
		}
	}
	return parts
}

func addressOf(channel contract.Channel) string { return channel.Address }

func (b *Broker) all() map[brokers.Broker][]string {
	return split(b, slices.Collect(maps.Keys(b.Homes)), func(address string) string { return address })
}

// Abilities gives those that all of the brokers have.
func (b *Broker) Abilities() brokers.Abilities {
	common := brokers.Abilities{SeesReaders: true, SeesOffsets: true, Keys: true, Tombstones: true}
	for home := range b.all() {
		own := home.Abilities()
		common = brokers.Abilities{
			SeesReaders: common.SeesReaders && own.SeesReaders, SeesOffsets: common.SeesOffsets && own.SeesOffsets,
			Keys: common.Keys && own.Keys, Tombstones: common.Tombstones && own.Tombstones, TextOnly: common.TextOnly || own.TextOnly,
		}
	}
	return common
}

// AbilitiesAt implements brokers.Surveyor.
func (b *Broker) AbilitiesAt(channel contract.Channel) brokers.Abilities {
	switch home := b.at(channel.Address).(type) {
	case nil:
		return brokers.Abilities{}
	case brokers.Surveyor:
		return home.AbilitiesAt(channel)
	default:
		return home.Abilities()
	}
}

// Survey implements brokers.Surveyor. Only the input's own broker is shown the input.
func (b *Broker) Survey(ctx context.Context, operation *contract.Operation) (whole brokers.Sight, _ error) {
	unwatched := map[string]string{}
	channels := slices.Concat(brokers.Outputs(operation), brokers.ExpectedSends(operation))
	for home := range split(b, append(channels, operation.Input.Channel), addressOf) {
		surveyor, surveys := home.(brokers.Surveyor)
		if !surveys {
			continue
		}
		shown, hasInput := *operation, home == b.at(operation.Input.Channel.Address)
		if !hasInput {
			shown.Input = contract.Route{}
		}
		sight, err := surveyor.Survey(ctx, &shown)
		if err != nil {
			return whole, err
		}
		duplicates := whole.Duplicates || sight.Duplicates
		if maps.Copy(unwatched, sight.Unwatched); hasInput {
			whole = sight
		}
		whole.Duplicates = duplicates
	}
	if whole.Unwatched = nil; len(unwatched) > 0 {
		whole.Unwatched = unwatched
	}
	return whole, nil
}

// Create implements brokers.Broker.
func (b *Broker) Create(ctx context.Context, channels []contract.Channel) error {
	for home, part := range split(b, channels, addressOf) {
		if err := home.Create(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// Publish implements brokers.Broker.
func (b *Broker) Publish(ctx context.Context, channel contract.Channel, message brokers.Message, partition int32) (brokers.Place, error) {
	home, err := b.homeOf(channel)
	if err != nil {
		return brokers.Place{}, err
	}
	return home.Publish(ctx, channel, message, partition)
}

func (b *Broker) homeOf(channel contract.Channel) (brokers.Broker, error) {
	if home := b.at(channel.Address); home != nil {
		return home, nil
	}
	return nil, fmt.Errorf("%w: %s is on none of the brokers", brokers.ErrNoChannel, channel.Address)
}

// Readers implements brokers.Broker.
func (b *Broker) Readers(ctx context.Context, channels []contract.Channel) (brokers.Readers, error) {
	return gather(ctx, b, channels, brokers.Broker.Readers)
}

// Exposure implements brokers.Broker.
func (b *Broker) Exposure(ctx context.Context, channels []contract.Channel) (map[string]brokers.Exposure, error) {
	return gather(ctx, b, channels, brokers.Broker.Exposure)
}

// gather asks each broker about its channels, and joins the answers.
func gather[Answers ~map[string]Answer, Answer any](ctx context.Context, b *Broker, channels []contract.Channel,
	ask func(brokers.Broker, context.Context, []contract.Channel) (Answers, error),
) (Answers, error) {
	whole := Answers{}
	for home, part := range split(b, channels, addressOf) {
		answers, err := ask(home, ctx, part)
		if err != nil {
			return nil, err
		}
		maps.Copy(whole, answers)
	}
	return whole, nil
}

// Trace implements brokers.Tracer.
func (b *Broker) Trace(ctx context.Context, channel contract.Channel) (brokers.Trace, error) {
	if tracer, traces := b.at(channel.Address).(brokers.Tracer); traces {
		return tracer.Trace(ctx, channel)
	}
	return brokers.Trace{}, nil
}

// MovesTo implements brokers.Mover.
func (b *Broker) MovesTo(ctx context.Context, input contract.Channel) (contract.Channel, error) {
	if mover, moves := b.at(input.Address).(brokers.Mover); moves {
		return mover.MovesTo(ctx, input)
	}
	return contract.Channel{}, nil
}

// Partitions implements brokers.Broker.
func (b *Broker) Partitions(ctx context.Context, channel contract.Channel) (int32, error) {
	home, err := b.homeOf(channel)
	if err != nil {
		return 0, err
	}
	return home.Partitions(ctx, channel)
}

// Progress implements brokers.Broker.
func (b *Broker) Progress(ctx context.Context, places []brokers.Place) ([]brokers.Progress, error) {
	progress := map[brokers.Place]brokers.Progress{}
	for home, part := range split(b, places, func(place brokers.Place) string { return place.Address }) {
		answers, err := home.Progress(ctx, part)
		if err != nil {
			return nil, err
		}
		for i, place := range part {
			progress[place] = answers[i]
		}
	}
	answers := make([]brokers.Progress, len(places))
	for i, place := range places {
		answers[i] = progress[place]
	}
	return answers, nil
}

// Close closes every broker.
func (b *Broker) Close() error {
	var errs []error
	for home := range b.all() {
		errs = append(errs, home.Close())
	}
	return errors.Join(errs...)
}

type watch struct {
	broker *Broker
	parts  map[brokers.Broker]brokers.Watch
}

// Watch implements brokers.Broker.
func (b *Broker) Watch(ctx context.Context, channels []contract.Channel, receive brokers.Receiver) (brokers.Watch, error) {
	w := &watch{broker: b, parts: map[brokers.Broker]brokers.Watch{}}
	for home, part := range split(b, channels, addressOf) {
		for i := range part {
			part[i].Consumed = part[i].Consumed || b.Inputs[part[i].Address]
		}
		started, err := home.Watch(ctx, part, receive)
		if err != nil {
			_ = w.Close()
			return nil, err
		}
		w.parts[home] = started
	}
	return w, nil
}

func (w *watch) ReadToEnd(ctx context.Context, addresses []string) error {
	group, ctx := errgroup.WithContext(ctx)
	for home, part := range split(w.broker, addresses, func(address string) string { return address }) {
		if watching := w.parts[home]; watching != nil {
			group.Go(func() error { return watching.ReadToEnd(ctx, part) })
		}
	}
	return group.Wait()
}

func (w *watch) Close() error {
	var errs []error
	for _, part := range w.parts {
		errs = append(errs, part.Close())
	}
	return errors.Join(errs...)
}
