// Package runner drives a plan against a service and records the history. It owns the goroutines,
// the clock and the I/O; what to make of the history, and how long to watch, is the judge's to say.
package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/attribution"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/service"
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
	Broker   brokers.Broker
	// Exclusive is true when the broker was started for this run.
	Exclusive    bool
	CreateTopics bool
	AllowShared  bool
	// Service is nil for one that is already running.
	Service      service.Service
	Settings     service.Settings
	ReadyTimeout time.Duration
	// Parallel is how many operations are tested at once. Zero is all.
	Parallel int
	// Redact takes secrets out of what programs print.
	Redact func(string) string
	// Report is told of progress, from any goroutine.
	Report func(Status)
}

// Status is how far a run has come.
type Status struct {
	Phase string
	// Done and Total count scenarios.
	Done, Total int
	// Left is how long a correct service should still take, or zero if that is not known.
	Left time.Duration
}

type run struct {
	Config
	clock               clock
	history             *history.History
	operations          []*operation
	index               *attribution.Index[*flight]
	watch               brokers.Watch
	readToEnd           batcher[string, struct{}]
	publishing, polling lagMeter
	slowToRead          atomic.Bool
	consumed            batcher[brokers.Place, bool]
	// readers is the last that was seen of the consumer groups.
	readers  atomic.Pointer[brokers.Readers]
	instance *instance
	// solo is the flight that any call without a token belongs to.
	solo     atomic.Pointer[flight]
	progress progress
	abort    context.CancelCauseFunc

	// judging lets one operation at a time do the judge's heavier work, so that a core stays free to
	// observe. It also guards the history's stalls.
	judging  sync.Mutex
	mutex    sync.Mutex
	stalls   []history.Span
	nextTurn time.Time
}

// Run makes the run and gives its history, with the judge that followed it. It always gives both:
// whatever went wrong is the history's Abort.
func Run(ctx context.Context, config Config) (*history.History, *judge.Judge) {
	return record(ctx, config, (*run).testAll)
}

// record sets a run up, does the work once the service is ready, and clears up.
func record(ctx context.Context, config Config, work func(*run, context.Context) error) (*history.History, *judge.Judge) {
	r := &run{Config: config, clock: newClock(config.Rules.TimeWarp)}
	r.history = &history.History{Operations: map[string]*history.Operation{}, Foreign: map[string]int{}}
	for _, planned := range r.Plan.Operations {
		r.history.Operations[planned.Name] = &history.Operation{Trials: []*history.Trial{}, Skipped: map[string]string{}}
	}
	referee := judge.New(r.Plan, r.history, r.Rules, r.Codecs)
	for i, planned := range r.Plan.Operations {
		r.operations = append(r.operations, r.newOperation(planned, referee.Operation(i)))
	}
	running, abort := context.WithCancelCause(ctx)
	r.abort = abort
	err := r.drive(running, work)
	if err != nil {
		r.history.Abort = abortFor(ctx, err)
		for _, o := range r.operations {
			if !o.finished {
				o.drain()
			}
		}
	}
	r.history.Stalls, r.history.Duration = r.stalls, r.clock.now()
	return r.history, referee
}

func (r *run) drive(ctx context.Context, work func(*run, context.Context) error) (err error) {
	var background sync.WaitGroup
	var closers []func()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		r.abort(nil)
		background.Wait()
		for _, end := range slices.Backward(closers) {
			end()
		}
	}()
	background.Go(func() { r.noteStalls(ctx) })
	background.Go(func() { r.reportProgress(ctx) })
	if r.Exclusive || r.CreateTopics {
		if err := r.Broker.Create(ctx, r.allChannels()); err != nil {
			return stop(history.SetupFailed, "", "%v", err)
		}
	}
	if r.watch, err = r.startWatching(ctx); err != nil {
		return stop(history.SetupFailed, "", "%v", err)
	}
	closers = append(closers, func() { _ = r.watch.Close() })
	stopStandIns, err := r.startStandIns()
	closers = append(closers, stopStandIns, r.stopService)
	if err != nil {
		return err
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if err := r.checkWarped(); err != nil {
		return err
	}
	if err := each(ctx, r.operations, (*operation).survey); err != nil {
		return err
	}
	background.Go(func() { r.noteRebalances(ctx) })
	return work(r, ctx)
}

func (r *run) testAll(ctx context.Context) error {
	ready := slices.DeleteFunc(slices.Clone(r.operations), func(o *operation) bool { return o.history.Abort != nil })
	size := max(1, len(ready))
	if r.Parallel > 0 {
		size = r.Parallel
	}
	for batch := range slices.Chunk(ready, size) {
		if err := r.test(ctx, batch); err != nil {
			return err
		}
	}
	return nil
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

func abortFor(caller context.Context, err error) *history.Abort {
	if caller.Err() != nil {
		return &history.Abort{Reason: history.Interrupted, Detail: "the run was interrupted"}
	}
	if stopped, ok := errors.AsType[*stopError](err); ok {
		return &stopped.Abort
	}
	return &history.Abort{
		Reason: history.BrokerLost, Detail: "the broker was lost in mid-run: " + err.Error(),
		Remedy: "check that the broker is still running, and run again",
	}
}
