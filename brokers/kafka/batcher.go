package kafka

import (
	"context"
	"sync"
)

// batchBytes keeps a batch well under Kafka's default limit of one megabyte.
const batchBytes = 512 << 10

// batcher serves a lone call at once, and lets the calls that arrive meanwhile share the next
// request. No call is served by a request that began before it did.
type batcher[In, Out any] struct {
	// serve gives one outcome for each input, in order.
	serve func([]In) []outcome[Out]
	// size, if set, holds a batch to batchBytes.
	size func(In) int

	mutex   sync.Mutex
	waiting []call[In, Out]
	serving bool
}

type outcome[Out any] struct {
	value Out
	err   error
}

type call[In, Out any] struct {
	ctx   context.Context
	input In
	done  chan outcome[Out]
}

func (b *batcher[In, Out]) do(ctx context.Context, input In) (Out, error) {
	done := make(chan outcome[Out], 1)
	b.mutex.Lock()
	b.waiting = append(b.waiting, call[In, Out]{ctx, input, done})
	if !b.serving {
		b.serving = true
		go b.drain()
	}
	b.mutex.Unlock()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		var none Out
		return none, context.Cause(ctx)
	}
}

func (b *batcher[In, Out]) drain() {
	for calls := b.take(); len(calls) > 0; calls = b.take() {
		inputs := make([]In, len(calls))
		for i, call := range calls {
			inputs[i] = call.input
		}
		for i, result := range b.serve(inputs) {
			calls[i].done <- result
		}
	}
}

// take removes the next batch from the queue, less the calls that were given up.
func (b *batcher[In, Out]) take() (calls []call[In, Out]) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for total := 0; len(b.waiting) > 0; b.waiting = b.waiting[1:] {
		next := b.waiting[0]
		if next.ctx.Err() != nil {
			continue
		}
		if b.size != nil {
			if total += b.size(next.input); total > batchBytes && len(calls) > 0 {
				return calls
			}
		}
		calls = append(calls, next)
	}
	b.waiting, b.serving = nil, len(calls) > 0
	return calls
}

// shared gives n calls the same outcome.
func shared[Out any](n int, value Out, err error) []outcome[Out] {
	outcomes := make([]outcome[Out], n)
	for i := range outcomes {
		outcomes[i] = outcome[Out]{value, err}
	}
	return outcomes
}

// signal wakes all who wait for something to change.
type signal struct {
	mutex sync.Mutex
	wake  chan struct{}
}

// next is closed by the first notify that follows.
func (s *signal) next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.wake == nil {
		s.wake = make(chan struct{})
	}
	return s.wake
}

func (s *signal) notify() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.wake != nil {
		close(s.wake)
		s.wake = nil
	}
}
