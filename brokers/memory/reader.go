package memory

import (
	"context"
	"fmt"

	"example.com/contract-test/brokers"
)

// Reader is the one member of a consumer group, for a test's service.
type Reader struct {
	broker    *Broker
	group     brokers.Group
	addresses map[string]bool
	queue     []brokers.Record
	arrived   chan struct{}
}

// Join reads the addresses from their last commits.
func (b *Broker) Join(group string, addresses ...string) *Reader {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	r := &Reader{
		broker: b, group: brokers.Group{Name: group, Settled: true, Members: []string{fmt.Sprint(group, len(b.readers))}},
		addresses: map[string]bool{}, arrived: make(chan struct{}, 1),
	}
	for _, address := range addresses {
		r.addresses[address], b.channels[address] = true, true
	}
	for _, record := range b.log {
		if record.Position.Number() >= b.committed[record.WholePartition()] {
			r.offer(record)
		}
	}
	b.readers = append(b.readers, r)
	return r
}

func (r *Reader) offer(record brokers.Record) {
	if r.addresses[record.Address] {
		r.queue = append(r.queue, record)
		select {
		case r.arrived <- struct{}{}:
		default:
		}
	}
}

// Next waits for a record.
func (r *Reader) Next(ctx context.Context) (brokers.Record, error) {
	for ctx.Err() == nil {
		r.broker.mutex.Lock()
		if len(r.queue) > 0 {
			defer r.broker.mutex.Unlock()
			next := r.queue[0]
			r.queue = r.queue[1:]
			return next, nil
		}
		r.broker.mutex.Unlock()
		select {
		case <-r.arrived:
		case <-ctx.Done():
		}
	}
	return brokers.Record{}, ctx.Err()
}

// Finish commits a record, as soon as all before it are finished too.
func (r *Reader) Finish(place brokers.Place) {
	b := r.broker
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.finished[place] = true
	for whole := place.WholePartition(); ; b.committed[whole]++ {
		if place.Position = brokers.PositionAt(b.committed[whole]); !b.finished[place] {
			return
		}
	}
}

// Leave ends the membership.
func (r *Reader) Leave() {
	r.broker.mutex.Lock()
	defer r.broker.mutex.Unlock()
	r.addresses = nil
}
