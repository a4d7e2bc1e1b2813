package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/discover"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Exploration is what making a service fail has shown.
type Exploration struct {
	History *history.History
	// Evidence has an entry for each operation of the plan.
	Evidence []discover.Evidence
	// Notes name the topics that were not watched.
	Notes []string
	// Read marks the topics that some consumer group held at the end.
	Read map[string]bool
}

// Explore sends each operation's probes one at a time and watches every topic, for as long as package discover asks.
// Silence is how long to watch after the last record, or zero to scale that to the gaps seen.
func Explore(ctx context.Context, config Config, silence time.Duration) Exploration {
	topics := &survey{watched: map[string]bool{}, late: map[string]time.Duration{}, moved: map[string]contract.Channel{}}
	seen := record(ctx, config, onceReady(func(r *run, ctx context.Context) error {
		stopSurvey, err := topics.start(ctx, r)
		if err != nil {
			return err
		}
		defer stopSurvey()
		consumers, mayOverlap := r.toExplore()
		return each(ctx, consumers, func(c sharedConsumer, ctx context.Context) error {
			explorers := make([]explorer, len(c))
			for i, o := range c {
				explorers[i] = explorer{o, topics, silence}
			}
			return exploreAll(ctx, explorers, mayOverlap)
		})
	}))
	exploration := Exploration{History: seen, Notes: topics.notes, Read: topics.read}
	for _, planned := range config.Plan.Operations {
		exploration.Evidence = append(exploration.Evidence, topics.evidence(planned, seen.Operations[planned.Name]))
	}
	return exploration
}

// toExplore puts all operations in one group if a hook or a failed call could touch another operation's probe.
func (r *run) toExplore() (consumers []sharedConsumer, mayOverlap bool) {
	ready := slices.DeleteFunc(slices.Clone(r.operations), func(o *operation) bool { return o.history.Abort != nil })
	if slices.ContainsFunc(ready, func(o *operation) bool {
		return len(o.plan.Dependencies) > 0 || slices.ContainsFunc(o.plan.Scenarios, (*scenarios.Scenario).Hooked)
	}) {
		return []sharedConsumer{ready}, false
	}
	return r.byConsumer(ready), true
}

// exploreAll takes the first operation alone, and then ever more at once while they all show its
// policy, which probes that queued behind one another would not. Any other is explored again, alone.
func exploreAll(ctx context.Context, explorers []explorer, mayOverlap bool) error {
	var model discover.Draft
	for size := 1; len(explorers) > 0; {
		batch := explorers[:min(size, len(explorers))]
		explorers = explorers[len(batch):]
		if err := each(ctx, batch, explorer.explore); err != nil {
			return err
		}
		if size == 1 {
			model = discover.Infer(batch[0].evidence())
		}
		for _, e := range batch {
			if len(batch) == 1 || discover.Infer(e.evidence()).SamePolicy(model) {
				continue
			}
			mayOverlap, e.history.Trials = false, []*history.Trial{}
			if err := e.explore(ctx); err != nil {
				return err
			}
		}
		if size *= 4; !mayOverlap || model.Retries == 0 {
			size = 1
		}
	}
	return nil
}

type explorer struct {
	*operation
	topics  *survey
	silence time.Duration
}

func (e explorer) evidence() discover.Evidence {
	e.drain()
	return e.topics.evidence(e.plan, e.history)
}

func (e explorer) explore(ctx context.Context) error {
	for {
		scenario := discover.Next(e.evidence())
		if scenario == nil {
			return nil
		}
		e.run.enter(fmt.Sprintf("sending %q of %s, trial %d", scenario.Name, e.plan.Name, e.rounds[scenario.Name]+1), 0)
		alone := sending{source: scenario, purpose: history.First, alone: true, reaches: addressesOf(e.topics.channels())}
		if err := e.withHooks(ctx, alone, func() error {
			if _, err := e.begin(ctx, alone); err != nil {
				return err
			}
			return e.awaitSilence(ctx)
		}); err != nil {
			return err
		}
	}
}

// awaitSilence closes the latest trial once nothing more is expected of it.
func (e explorer) awaitSilence(ctx context.Context) error {
	trial := e.history.Trials[len(e.history.Trials)-1]
	for {
		now := e.run.Clock.Now()
		until := discover.WatchUntil(e.evidence(), trial, e.silence)
		if until <= now {
			if err := cmp.Or(e.topics.findLate(ctx), e.topics.readToEnd(ctx, e.history.Trials), e.topics.findReaders(ctx)); err != nil {
				return err
			}
			if discover.WatchUntil(e.evidence(), trial, e.silence) <= now {
				trial.Closed = e.run.Clock.Now()
				return nil
			}
		}
		// A new topic wakes nobody.
		if err := clock.Sleep(ctx, min(e.run.Clock.Until(until), e.run.Clock.Pause(topicPoll)), e.inbox.wake); err != nil {
			return err
		}
	}
}
