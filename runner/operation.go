package runner

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// operation is one operation under test. In each phase of a run one goroutine owns it and its history.
// Any other may only post to it, and read the fields up to callsCarryToken.
type operation struct {
	run  *run
	plan *scenarios.Operation
	// routes are the channels of its retry, dead-letter and reply routes, and consumed those that the service reads for it.
	routes, retryChannels, consumed []contract.Channel
	// absent names the groups that have read its input and did not hold it when the run began.
	absent []string
	// busy is when the consumers that it shares last gave any output.
	busy atomic.Pointer[atomic.Int64]
	// callsCarryToken is set for a dependency, to the method and path, once a call to it was recognised by its token.
	callsCarryToken []atomic.Pointer[string]
	inbox           inbox

	history *history.Operation
	judge   *judge.Operation
	// assessed is nil once the history has changed, and stalls those that it knew of.
	assessed *judge.Assessment
	stalls   *[]history.Span
	// rounds counts how often each scenario was begun.
	rounds map[string]int
	// grouped is true when a consumer group held the input.
	grouped bool
	// spread is true once a probe that uses up the policy was sent in copies.
	spread        bool
	reported      int
	reservedToken string
	// samples counts the trials that were sent for the sake of jitter.
	samples int
	// remeasured is true once the working probe was sent again to time an attempt.
	remeasured bool
	// concluded is true once its trials have been watched to their end.
	concluded bool
	// overflowing holds the trials that had more records than are kept.
	overflowing []*tracked
}

// inbox holds the changes that other goroutines ask for. Posting never blocks, so that no reading of a clock is delayed.
type inbox struct {
	mutex   sync.Mutex
	changes []func()
	wake    chan struct{}
}

func (r *run) newOperation(planned *scenarios.Operation, channels scenarios.Channels) *operation {
	recorded := &history.Operation{Trials: []*history.Trial{}, Skipped: map[string]string{}}
	o := &operation{
		run: r, plan: planned, history: recorded, judge: &judge.Operation{Plan: planned, History: recorded, Rules: r.Rules, Channels: channels},
		rounds: map[string]int{}, inbox: inbox{wake: make(chan struct{}, 1)}, callsCarryToken: make([]atomic.Pointer[string], len(planned.Dependencies)),
	}
	o.busy.Store(new(atomic.Int64))
	o.retryChannels, o.routes = distinct(brokers.RetryChannels(planned.Operation)), distinct(brokers.Outputs(planned.Operation))
	o.consumed = append([]contract.Channel{planned.Input.Channel}, o.retryChannels...)
	o.skipImpossible()
	return o
}

// post has the operation's owner change its history.
func (o *operation) post(change func()) {
	o.inbox.mutex.Lock()
	o.inbox.changes = append(o.inbox.changes, change)
	o.inbox.mutex.Unlock()
	select {
	case o.inbox.wake <- struct{}{}:
	default:
	}
}

func (o *operation) drain() {
	o.inbox.mutex.Lock()
	changes := o.inbox.changes
	o.inbox.changes = nil
	o.inbox.mutex.Unlock()
	for _, change := range changes {
		change()
		o.assessed = nil
	}
}

// assess asks the judge about the history so far. One operation at a time does, so that a core stays free to observe.
func (o *operation) assess() *judge.Assessment {
	if o.drain(); o.assessed == nil || o.stalls != o.run.stalls.Load() {
		o.run.judging.Lock()
		defer o.run.judging.Unlock()
		o.drain()
		o.stalls = o.run.stalls.Load()
		o.assessed = o.judge.Assess(*o.stalls)
	}
	return o.assessed
}

func (o *operation) abilities() brokers.Abilities {
	if surveyor, ok := o.run.Broker.(brokers.Surveyor); ok {
		return surveyor.AbilitiesAt(o.plan.Input.Channel)
	}
	return o.run.Broker.Abilities()
}

// survey notes what the broker shows of the operation. Retries can be judged unseen; outcomes cannot.
func (o *operation) survey(ctx context.Context) (err error) {
	surveyor, ok := o.run.Broker.(brokers.Surveyor)
	if !ok || o.history.Abort != nil {
		return nil
	}
	if o.history.Sight, err = surveyor.Survey(ctx, o.plan.Operation); err != nil {
		return stop(history.SetupFailed, "", "%v", err)
	}
	for _, channel := range o.routes[len(o.retryChannels):] {
		if reason, unwatched := o.history.Sight.Unwatched[channel.Address]; unwatched {
			o.history.Abort = &stop(history.NotObservable, reason, "%s cannot be watched", channel.Address).Abort
		}
	}
	return nil
}

// traceDeadLetters asks a broker that gave us copies whether anything else got them. Under --create-topics
// the queues are not the service's to bind.
func (o *operation) traceDeadLetters(ctx context.Context) (err error) {
	if tracer, traces := o.run.Broker.(brokers.Tracer); traces && o.plan.DeadLetter != nil && !o.run.CreateTopics {
		o.history.DeadLetters, err = tracer.Trace(ctx, o.plan.DeadLetter.Channel)
	}
	return err
}

func (o *operation) skipImpossible() {
	for _, scenario := range o.plan.Scenarios {
		switch {
		case scenario.Kind == scenarios.Tombstone && !o.abilities().Tombstones:
			o.history.Skipped[scenario.Name] = "this broker has no tombstones"
		case scenario.Kind == scenarios.Unparseable && !o.abilities().Carries(scenario.Probe.Raw):
			o.history.Skipped[scenario.Name] = "this broker carries only text"
		case scenario.Kind == scenarios.Crash && !o.plan.ShowsOutcome() && o.plan.Unlimited():
			o.history.Skipped[scenario.Name] = "it needs a reply route or a dependency, to see that the message was handled"
		case scenario.Kind == scenarios.Crash && !o.plan.ShowsOutcome():
			o.history.Skipped[scenario.Name] = "it needs a dead-letter route, to see that the message reached an outcome"
		}
	}
}

// untried gives the scenarios that are still to be run and that keep accepts.
func (o *operation) untried(keep func(*scenarios.Scenario) bool) []*scenarios.Scenario {
	return slices.DeleteFunc(slices.Clone(o.plan.Scenarios), func(scenario *scenarios.Scenario) bool {
		_, skipped := o.history.Skipped[scenario.Name]
		return skipped || o.rounds[scenario.Name] > 0 || !keep(scenario)
	})
}

func (o *operation) answered() bool {
	return slices.ContainsFunc(o.history.Trials, func(trial *history.Trial) bool { return len(trial.Records)+len(trial.Calls) > 0 })
}

func addressesOf(channels []contract.Channel) []string {
	addresses := make([]string, len(channels))
	for i, channel := range channels {
		addresses[i] = channel.Address
	}
	return addresses
}
