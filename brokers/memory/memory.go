// Package memory is a partitioned log with no network and no timer, for tests that run on a virtual clock.
package memory

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// Broker implements brokers.Broker.
type Broker struct {
	// Exposed is what Exposure gives. It is set before the broker is used.
	Exposed    map[string]brokers.Exposure
	partitions int32

	mutex    sync.Mutex
	channels map[string]bool
	// ends and committed hold, for each whole partition, the position after its last message and its last finished one.
	ends, committed map[brokers.Place]int64
	finished        map[brokers.Place]bool
	log             []brokers.Record
	watches         []*watch
	readers         []*Reader
	lost            error
}

// New makes a broker whose channels have so many partitions.
func New(partitions int32) *Broker {
	return &Broker{
		partitions: partitions, channels: map[string]bool{},
		ends: map[brokers.Place]int64{}, committed: map[brokers.Place]int64{}, finished: map[brokers.Place]bool{},
	}
}

// Lose makes every later call fail.
func (b *Broker) Lose(cause error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.lost = cause
}

// Log gives all that was published.
func (b *Broker) Log() []brokers.Record {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.log)
}

// Abilities implements brokers.Broker.
func (*Broker) Abilities() brokers.Abilities {
	return brokers.Abilities{SeesReaders: true, SeesOffsets: true, Keys: true, Tombstones: true}
}

// Exposure implements brokers.Broker.
func (b *Broker) Exposure(context.Context, []contract.Channel) (map[string]brokers.Exposure, error) {
	return b.Exposed, nil
}

// Create implements brokers.Broker.
func (b *Broker) Create(_ context.Context, channels []contract.Channel) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, channel := range channels {
		b.channels[channel.Address] = true
	}
	return b.lost
}

// Publish implements brokers.Broker.
func (b *Broker) Publish(_ context.Context, channel contract.Channel, message brokers.Message, partition int32) (brokers.Place, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.lost != nil {
		return brokers.Place{}, b.lost
	}
	if !b.channels[channel.Address] {
		return brokers.Place{}, fmt.Errorf("%s: %w", channel.Address, brokers.ErrNoChannel)
	}
	if partition == brokers.AnyPartition {
		partition = int32(crc32.ChecksumIEEE(message.Key) % uint32(b.partitions))
	}
	record := brokers.Record{Message: message, Address: channel.Address, Partition: partition, Seen: time.Now()}
	record.Position = brokers.PositionAt(b.ends[record.Place])
	b.ends[record.WholePartition()]++
	b.log = append(b.log, record)
	for _, w := range b.watches {
		if w.addresses[channel.Address] {
			w.receive(record)
		}
	}
	for _, reader := range b.readers {
		reader.offer(record)
	}
	return record.Place, nil
}

type watch struct {
	broker    *Broker
	addresses map[string]bool
	receive   brokers.Receiver
}

// Watch implements brokers.Broker. A record is received before Publish returns.
func (b *Broker) Watch(_ context.Context, channels []contract.Channel, receive brokers.Receiver) (brokers.Watch, error) {
	w := &watch{b, map[string]bool{}, receive}
	for _, channel := range channels {
		w.addresses[channel.Address] = true
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.watches = append(b.watches, w)
	return w, b.lost
}

func (w *watch) ReadToEnd(context.Context, []string) error {
	w.broker.mutex.Lock()
	defer w.broker.mutex.Unlock()
	return w.broker.lost
}

func (w *watch) Close() error {
	w.broker.mutex.Lock()
	defer w.broker.mutex.Unlock()
	w.addresses = nil
	return nil
}

// Readers implements brokers.Broker.
func (b *Broker) Readers(_ context.Context, channels []contract.Channel) (brokers.Readers, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	all := brokers.Readers{}
	for _, channel := range channels {
		if b.channels[channel.Address] {
			all[channel.Address] = b.groupsOf(channel.Address)
		}
	}
	return all, b.lost
}

func (b *Broker) groupsOf(address string) (groups []brokers.Group) {
	for _, reader := range b.readers {
		if reader.addresses[address] {
			groups = append(groups, reader.group)
		}
	}
	return groups
}

// Partitions implements brokers.Broker.
func (b *Broker) Partitions(context.Context, contract.Channel) (int32, error) {
	return b.partitions, nil
}

// Progress implements brokers.Broker.
func (b *Broker) Progress(_ context.Context, places []brokers.Place) ([]brokers.Progress, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	all := make([]brokers.Progress, len(places))
	for i, place := range places {
		switch ahead := b.committed[place.WholePartition()] - place.Position.Number(); {
		case ahead > 0:
			all[i] = brokers.Consumed
		case len(b.groupsOf(place.Address)) == 0:
		case ahead == 0:
			all[i] = brokers.Pending
		default:
			all[i] = brokers.Behind
		}
	}
	return all, b.lost
}

// Close implements brokers.Broker.
func (*Broker) Close() error { return nil }
