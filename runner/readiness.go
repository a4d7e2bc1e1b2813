package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const (
	readinessPoll = 25 * time.Millisecond
	// scoutingPoll is for a broker that shows no readers, and may charge for each request.
	scoutingPoll = 100 * time.Millisecond
	// retryGroupGrace is above Kafka's 3 s delay for a new group. The retry channel may have no group at all.
	retryGroupGrace = 3500 * time.Millisecond
	// positionGrace lets a consumer that has just got its partitions find its place in them.
	positionGrace = 500 * time.Millisecond
	// Scouting for a service with no group starts late, since one that is only slow to start gets the scouts too.
	scoutRunningAfter, scoutLaunchedAfter = 4 * time.Second, 15 * time.Second
)

// prepare launches the service if that is ours to do, and returns when it consumes.
func (r *run) prepare(ctx context.Context) error {
	others := map[string]bool{}
	if r.Service != nil {
		var err error
		if others, err = r.awaitVacant(ctx); err != nil {
			return err
		}
		if err := r.launch(ctx); err != nil {
			return err
		}
		for _, o := range r.operations {
			o.history.JustJoined = true
		}
	}
	r.enter("waiting for the service", 0)
	waiting, err := r.awaitConsumers(ctx, others)
	if err != nil {
		return err
	}
	if len(waiting) == len(r.operations) {
		return cmp.Or(r.readsItsOutput(ctx), waiting[0].notReady())
	}
	for _, o := range waiting {
		o.history.Abort = &o.notReady().Abort
	}
	if r.instance != nil {
		r.instance.ready.Store(true)
	}
	return r.awaitRetryConsumers(ctx)
}

func (r *run) lookAtReaders(ctx context.Context) (brokers.Readers, error) {
	readers, err := r.Broker.Readers(ctx, r.consumed)
	if err == nil {
		r.readers.Store(&readers)
	}
	return readers, err
}

func membersOf(readers brokers.Readers) map[string]bool {
	members := map[string]bool{}
	for _, groups := range readers {
		for _, group := range groups {
			for _, member := range group.Members {
				members[member] = true
			}
		}
	}
	return members
}

func (o *operation) groupsIn(readers brokers.Readers) []brokers.Group {
	return readers[o.plan.Input.Channel.Address]
}

// heldIn reports whether the input's groups are settled, and one has a member that is not among others.
func (o *operation) heldIn(readers brokers.Readers, others map[string]bool) bool {
	groups := o.groupsIn(readers)
	return !slices.ContainsFunc(groups, unsettled) && slices.ContainsFunc(groups, func(group brokers.Group) bool {
		return slices.ContainsFunc(group.Members, func(member string) bool { return !others[member] })
	})
}

func unsettled(group brokers.Group) bool { return !group.Settled }

// awaitConsumers gives the operations that nothing consumed within the time allowed.
func (r *run) awaitConsumers(ctx context.Context, others map[string]bool) ([]*operation, error) {
	began, scoutAfter := time.Now(), scoutRunningAfter
	if r.Service != nil {
		scoutAfter = scoutLaunchedAfter
	}
	scoutAfter = min(scoutAfter, r.ReadyTimeout/2)
	for {
		readers, err := r.lookAtReaders(ctx)
		if err != nil {
			return nil, err
		}
		if err := r.refuseShared(readers); err != nil {
			return nil, err
		}
		var waiting []*operation
		for _, o := range r.operations {
			o.drain()
			if o.grouped = o.heldIn(readers, others); !o.grouped && !o.answered() && o.history.Abort == nil {
				o.history.JustJoined, waiting = true, append(waiting, o)
			}
		}
		if len(waiting) == 0 || time.Since(began) > r.ReadyTimeout {
			return waiting, nil
		}
		due := time.Since(began) > scoutAfter
		if due {
			scoutAfter *= 2
		}
		pause := scoutingPoll
		for _, o := range waiting {
			groups, exists := readers[o.plan.Input.Channel.Address]
			if o.abilities().SeesReaders {
				pause = readinessPoll
			}
			// A queue keeps the first scouts until the service comes, so they go as soon as it exists.
			if len(groups) == 0 && (due || exists && len(o.history.Trials) == 0 && !o.abilities().SeesReaders) {
				if err := o.scout(ctx, due); err != nil {
					return nil, err
				}
			}
		}
		if err := clock.Sleep(ctx, pause, nil); err != nil {
			return nil, err
		}
	}
}

// scout sends scouts, unless what they cause could not be seen.
func (o *operation) scout(ctx context.Context, all bool) error {
	if err := o.survey(ctx); err != nil || o.history.Abort != nil {
		return err
	}
	for _, scenario := range o.scouts(all) {
		if _, err := o.send(ctx, sending{source: scenario, purpose: history.Scouting}); err != nil && !errors.Is(err, brokers.ErrNoChannel) {
			return err
		}
	}
	return nil
}

// scouts are the harmless probes that may give output: at first only those that should do so at once.
func (o *operation) scouts(all bool) []*scenarios.Scenario {
	harmless := slices.DeleteFunc(slices.Concat(o.plan.Scenarios, o.plan.Spares), func(s *scenarios.Scenario) bool {
		return !o.goesTogether(s) || s.Kind == scenarios.DependencyDown
	})
	quick := slices.DeleteFunc(slices.Clone(harmless), func(s *scenarios.Scenario) bool {
		succeeds := s.Expect == contract.Handled || s.Kind == scenarios.Valid
		return s.Expect != contract.Rejected && (!succeeds || !o.plan.ShowsHandling())
	})
	if all || len(quick) == 0 {
		return harmless
	}
	return quick
}

func (o *operation) notReady() *stopError {
	address, timeout := o.plan.Input.Channel.Address, o.run.ReadyTimeout
	groups, exists := (*o.run.readers.Load())[address]
	switch {
	case !exists:
		return stop(history.ServiceNotReady, "start the service, check the channel's address, or pass --create-topics",
			"%s does not exist on the broker, or these credentials may not see it, and nothing created it within %s", address, timeout)
	case len(groups) > 0:
		return stop(history.ServiceNotReady, "look in the service's log for why it keeps rebalancing, or raise --ready-timeout",
			"group %s did not settle on the partitions of %s within %s", groupNames(groups), address, timeout)
	}
	return stop(history.ServiceNotReady, "start the service on this broker, or launch it by putting its command after --; if it is slow to start, raise --ready-timeout",
		"nothing consumed %s within %s: no consumer holds it, and no probe was answered", address, timeout)
}

// readsItsOutput explains a launched service that consumes none of its inputs, and a channel that it is said to send to.
func (r *run) readsItsOutput(ctx context.Context) *stopError {
	var sent []contract.Channel
	for _, send := range r.Plan.Sends {
		sent = append(sent, send.Channel)
	}
	if !r.Exclusive || len(sent) == 0 {
		return nil
	}
	readers, _ := r.Broker.Readers(ctx, sent)
	for _, channel := range sent {
		if len(readers[channel.Address]) > 0 {
			return stop(history.ServiceNotReady, "the document has sending and receiving the wrong way round; in AsyncAPI 2, --subscribe-receives turns them",
				"the service consumes %s, which the document says that it sends to, and none of what it is said to receive", channel.Address)
		}
	}
	return nil
}

func groupNames(groups []brokers.Group) string {
	var names []string
	for _, group := range groups {
		names = append(names, fmt.Sprintf("%q", group.Name))
	}
	return strings.Join(names, ", ")
}

// awaitRetryConsumers gives a service that has only just started the time to take its retry channels too.
func (r *run) awaitRetryConsumers(ctx context.Context) error {
	fresh := slices.ContainsFunc(r.operations, func(o *operation) bool { return o.history.JustJoined && o.grouped })
	for began, readers := time.Now(), *r.readers.Load(); ; {
		var joining, absent bool
		for _, o := range r.operations {
			for _, channel := range o.retryChannels {
				joining = joining || slices.ContainsFunc(readers[channel.Address], unsettled)
				// Only where consumers keep offsets can one that comes late miss a message.
				absent = absent || o.grouped && o.abilities().SeesOffsets && len(readers[channel.Address]) == 0 && o.plan.Retry.Shapes[0] != contract.InProcess
			}
		}
		waited := time.Since(began)
		if (!joining || waited > r.ReadyTimeout) && (!absent || !fresh || waited > retryGroupGrace) {
			break
		}
		err := clock.Sleep(ctx, readinessPoll, nil)
		if err == nil {
			readers, err = r.lookAtReaders(ctx)
		}
		if err != nil {
			return err
		}
	}
	if fresh {
		if err := clock.Sleep(ctx, positionGrace, nil); err != nil {
			return err
		}
	}
	// Scouts that are being retried would hold up the first probes.
	return each(ctx, r.operations, (*operation).awaitDone)
}

// awaitTakeover returns when none of the old members is left, and every input is held again.
func (r *run) awaitTakeover(ctx context.Context, old map[string]bool) error {
	for began := time.Now(); time.Since(began) < r.ReadyTimeout; {
		readers, err := r.lookAtReaders(ctx)
		if err != nil {
			return err
		}
		lingering := false
		for member := range membersOf(readers) {
			lingering = lingering || old[member] && !r.AllowShared
		}
		if !lingering && !slices.ContainsFunc(r.operations, func(o *operation) bool { return o.grouped && !o.heldIn(readers, old) }) {
			r.instance.ready.Store(true)
			return nil
		}
		if err := r.Clock.Poll(ctx, readinessPoll); err != nil {
			return err
		}
	}
	return stop(history.ServiceNotReady, "a killed consumer keeps its partitions until its session times out; raise --ready-timeout",
		"the restarted service did not get its partitions within %s", r.ReadyTimeout)
}
