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

// operation is one operation under test. One goroutine at a time works on it; others post to it.
type operation struct {
	run     *run
	plan    *scenarios.Operation
	history *history.Operation
	judge   *judge.Operation
	// routes are the channels of its retry, dead-letter and reply routes; retryChannels are the first.
	routes, retryChannels []contract.Channel
	flights               []*flight
	rounds                map[string]int
	// busy is when the consumers that it shares last gave any output.
	busy atomic.Pointer[atomic.Int64]
	// callsCarryToken is set once a call to the stand-in was recognised by its token.
	callsCarryToken atomic.Bool
	// grouped is true when a consumer group held the input, and fresh when we saw it join.
	grouped, fresh bool
	// halted says why no further scenario can be run.
	halted   string
	reported int
	finished bool

	mutex sync.Mutex
	inbox []func()
	wake  chan struct{}
}

func (r *run) newOperation(planned *scenarios.Operation, referee *judge.Operation) *operation {
	o := &operation{
		run: r, plan: planned, history: r.history.Operations[planned.Name], judge: referee,
		rounds: map[string]int{}, wake: make(chan struct{}, 1),
	}
	o.busy.Store(new(atomic.Int64))
	o.retryChannels, o.routes = distinct(brokers.RetryChannels(planned.Operation)), distinct(brokers.Outputs(planned.Operation))
	o.skipImpossible()
	return o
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

func (o *operation) skipImpossible() {
	for _, scenario := range o.plan.Scenarios {
		switch {
		case scenario.Kind == scenarios.Tombstone && !o.abilities().Tombstones:
			o.history.Skipped[scenario.Name] = "this broker has no tombstones"
		case scenario.Kind == scenarios.Unparseable && !o.abilities().Carries(scenario.Probe.Raw):
			o.history.Skipped[scenario.Name] = "this broker carries only text"
		case scenario.Wedging() && !o.abilities().Local && !o.run.AllowShared:
			o.history.Skipped[scenario.Name] = "it can stop a consumer for good, and the broker is not on this machine; --allow-shared sends it"
		}
	}
}

// selected gives the scenarios that are to be run and that keep accepts.
func (o *operation) selected(keep func(*scenarios.Scenario) bool) []*scenarios.Scenario {
	return slices.DeleteFunc(slices.Clone(o.plan.Scenarios), func(scenario *scenarios.Scenario) bool {
		_, skipped := o.history.Skipped[scenario.Name]
		return skipped || !keep(scenario)
	})
}

func addressesOf(channels []contract.Channel) []string {
	addresses := make([]string, len(channels))
	for i, channel := range channels {
		addresses[i] = channel.Address
	}
	return addresses
}

// consumes is the channels that the service reads for this operation.
func (o *operation) consumes() []contract.Channel {
	return append([]contract.Channel{o.plan.Input.Channel}, o.retryChannels...)
}

// post has the goroutine that works on the operation change its history.
func (o *operation) post(change func()) {
	o.mutex.Lock()
	o.inbox = append(o.inbox, change)
	o.mutex.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *operation) drain() {
	o.mutex.Lock()
	changes := o.inbox
	o.inbox = nil
	o.mutex.Unlock()
	for _, change := range changes {
		change()
	}
}

// consult runs the judge's heavier work.
func (o *operation) consult(ask func()) {
	o.run.judging.Lock()
	defer o.run.judging.Unlock()
	o.run.mutex.Lock()
	o.run.history.Stalls = o.run.stalls
	o.run.mutex.Unlock()
	ask()
}

func (o *operation) progress() (progress judge.Progress) {
	o.consult(func() { progress = o.judge.Progress() })
	return progress
}

func (o *operation) liveness() (check *judge.LivenessCheck, stuck bool) {
	o.consult(func() { check, stuck = o.judge.Liveness() })
	return check, stuck
}

func (o *operation) answered() bool {
	return slices.ContainsFunc(o.history.Trials, func(trial *history.Trial) bool { return len(trial.Records)+len(trial.Calls) > 0 })
}
