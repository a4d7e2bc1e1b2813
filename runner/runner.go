// Package runner drives a plan against a service and records the history. It owns the goroutines,
// the clock and the I/O. What the history shows, and how long to watch, is the judge's to say.
package runner

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/attribution"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload/registry"
)

// Config is a run to make.
type Config struct {
	Plan   *scenarios.Plan
	Codecs *scenarios.Codecs
	// Registry is nil unless the plan has messages in a schema registry's wire format.
	Registry *registry.Client
	Rules    judge.Rules
	Clock    *clock.Clock
	Broker   brokers.Broker
	// Exclusive is true when the broker was started for this run.
	Exclusive    bool
	CreateTopics bool
	AllowShared  bool
	AllowLoss    bool
	// Service is nil for one that is already running.
	Service      service.Service
	Settings     service.Settings
	ReadyTimeout time.Duration
	// Parallel is how many operations are tested at once. Zero is all.
	Parallel int
	// MustJump ends the run if its virtual clock stops. CrashUnasked lets it kill the service if there is time to spare.
	MustJump, CrashUnasked bool
	// Hooks runs those of a trial.
	Hooks func(context.Context, hooks.Call) []history.HookFailure
	// Redact takes secrets out of what programs print.
	Redact func(string) string
	// Report is told of progress, from any goroutine.
	Report func(Status)
}

// run is what operations share. Each field is fixed before they start, or is safe for concurrent use.
type run struct {
	Config
	operations []*operation
	// consumed is every channel that the service reads.
	consumed   []contract.Channel
	index      *attribution.Index[*tracked]
	watch      brokers.Watch
	readToEnd  batcher[string, struct{}]
	progress   batcher[brokers.Place, brokers.Progress]
	instance   *instance
	abort      context.CancelCauseFunc
	background sync.WaitGroup

	// readers and stalls are each the latest snapshot of the one goroutine that looks for them.
	readers atomic.Pointer[brokers.Readers]
	stalls  atomic.Pointer[[]history.Span]
	// alone holds, for an operation, the trial that a call without a token belongs to.
	alone                   sync.Map
	killed, over, published atomic.Bool
	ready                   atomic.Pointer[readyAt]
	// verdictMade is true once nothing that happens may bear on the verdict.
	clockStopped, verdictMade     atomic.Bool
	quickestPublish, quickestPoll atomic.Int64
	spareBytes                    atomic.Int64
	status                        status
	judging, ruling               sync.Mutex
	foreign                       struct {
		sync.Mutex
		counts map[string]int
	}
	turns struct {
		sync.Mutex
		next time.Time
	}
}

// Run makes the run and gives its history. Whatever went wrong is the history's Abort.
func Run(ctx context.Context, config Config) *history.History {
	return record(ctx, config, onceReady((*run).testAll))
}

// record sets a run up, does the work, and clears up.
func record(ctx context.Context, config Config, work func(*run, context.Context) error) *history.History {
	r, recorded := &run{Config: config}, &history.History{Operations: map[string]*history.Operation{}, Foreign: map[string]int{}}
	r.foreign.counts = recorded.Foreign
	r.stalls.Store(new([]history.Span))
	channels := scenarios.ChannelsOf(r.Plan)
	for _, planned := range r.Plan.Operations {
		o := r.newOperation(planned, channels)
		r.operations, r.consumed, recorded.Operations[planned.Name] = append(r.operations, o), append(r.consumed, o.consumed...), o.history
	}
	r.consumed = distinct(r.consumed)
	running, abort := context.WithCancelCause(ctx)
	r.abort = abort
	if err := r.drive(running, work); err != nil && (ctx.Err() != nil || !r.verdictMade.Load()) {
		recorded.Abort = abortFor(ctx, err)
	}
	for _, o := range r.operations {
		o.drain()
		for _, t := range o.overflowing {
			t.trial.Surplus = int(t.surplus.Load())
		}
	}
	recorded.Stalls, recorded.Skipped, recorded.Duration = *r.stalls.Load(), r.Clock.Skipped(), r.Clock.Now()
	return recorded
}

func (r *run) drive(ctx context.Context, work func(*run, context.Context) error) (err error) {
	var closers []func()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		r.abort(nil)
		r.background.Wait()
		for _, end := range slices.Backward(closers) {
			end()
		}
	}()
	r.background.Go(func() { r.beat(ctx) })
	if err := r.guard(ctx); err != nil {
		return err
	}
	if r.Exclusive || r.CreateTopics {
		if err := r.Broker.Create(ctx, r.allChannels()); err != nil {
			return stop(history.SetupFailed, "", "%v", err)
		}
	}
	if r.watch, err = r.startWatching(ctx); err != nil {
		return stop(history.SetupFailed, "", "%v", err)
	}
	stopWatching := func() { _ = r.watch.Close() }
	stopStandIns, err := r.startStandIns(ctx)
	// What a service does as it shuts down is no answer to a probe.
	closers = append(closers, stopStandIns, stopWatching, r.stopService, func() { r.over.Store(true) })
	if err != nil {
		return err
	}
	return work(r, ctx)
}

// onceReady gives the work that first awaits the service.
func onceReady(work func(*run, context.Context) error) func(*run, context.Context) error {
	return func(r *run, ctx context.Context) error {
		if err := r.prepare(ctx); err != nil {
			return err
		}
		r.ready.Store(&readyAt{r.Clock.Now(), r.Clock.Skipped()})
		if err := r.noteClock(); err != nil {
			return err
		}
		if err := each(ctx, r.operations, (*operation).survey); err != nil {
			return err
		}
		r.background.Go(func() { r.noteRebalances(ctx) })
		return work(r, ctx)
	}
}

func (r *run) testAll(ctx context.Context) error {
	ready := slices.DeleteFunc(slices.Clone(r.operations), func(o *operation) bool { return o.history.Abort != nil })
	if watch := r.watchInputs(ctx); watch != nil {
		defer watch.Close()
	}
	size := max(1, len(ready))
	if r.Parallel > 0 {
		size = r.Parallel
	}
	for batch := range slices.Chunk(ready, size) {
		if err := r.test(ctx, batch, batch[len(batch)-1] == ready[len(ready)-1]); err != nil {
			return err
		}
	}
	if err := r.crashUnasked(ctx, ready); err != nil {
		return err
	}
	// What tracing publishes is no part of any trial.
	r.over.Store(true)
	return inTurn(ctx, ready, (*operation).traceDeadLetters)
}

// allChannels is every channel that the service may need.
func (r *run) allChannels() []contract.Channel {
	channels := slices.Clone(r.Plan.Channels)
	if !r.Exclusive {
		channels = nil
	}
	for _, o := range r.operations {
		channels = append(append(channels, o.plan.Input.Channel), o.routes...)
	}
	return distinct(channels)
}

func distinct(channels []contract.Channel) []contract.Channel {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(channels, func(channel contract.Channel) bool {
		repeated := seen[channel.Address]
		seen[channel.Address] = true
		return repeated
	})
}

// each does the same for every item at once, and ends the run at the first error.
func each[T any](ctx context.Context, items []T, do func(T, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(item, ctx) })
	}
	return group.Wait()
}

// inTurn does the same for one item after the other.
func inTurn[T any](ctx context.Context, items []T, do func(T, context.Context) error) error {
	for _, item := range items {
		if err := do(item, ctx); err != nil {
			return err
		}
	}
	return nil
}
