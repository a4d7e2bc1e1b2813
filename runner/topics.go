package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/discover"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const (
	topicPoll = 200 * time.Millisecond
	// manyTopics is where reading all that a cluster carries would burden it.
	manyTopics = 200
)

// lister is a broker that can name its channels. On any other, only the document's are watched, and those that it moves messages to.
type lister interface {
	Addresses(ctx context.Context) ([]string, error)
}

// survey watches the topics that no route names, and those that appear during the run.
type survey struct {
	run *run
	// looking guards crowded and notes, once the survey has started.
	looking sync.Mutex
	crowded bool
	notes   []string
	// moved holds the channels that the broker moves messages to, by address.
	moved map[string]contract.Channel

	mutex sync.Mutex
	// watched is false for a topic that was looked at and left out.
	watched map[string]bool
	watches map[brokers.Watch][]string
	late    map[string]time.Duration
	// read is replaced, and never changed.
	read map[string]bool
}

func (s *survey) start(ctx context.Context, r *run) (end func(), err error) {
	s.run = r
	var routes []string
	for _, o := range r.operations {
		routes = append(routes, addressesOf(o.routes)...)
	}
	for _, send := range r.Plan.Sends {
		routes = append(routes, send.Channel.Address)
	}
	if err := s.findMoved(ctx); err != nil {
		return nil, stop(history.SetupFailed, "", "%v", err)
	}
	s.watches = map[brokers.Watch][]string{}
	s.add(r.watch, routes)
	ctx, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	end = func() {
		cancel()
		looking.Wait()
		for watch := range s.watches {
			if watch != r.watch {
				_ = watch.Close()
			}
		}
	}
	if _, err := s.look(ctx); err != nil {
		end()
		return nil, err
	}
	looking.Go(func() { s.follow(ctx) })
	return end, nil
}

// findMoved goes by the document's channel where that leads to the same place.
func (s *survey) findMoved(ctx context.Context) error {
	mover, moves := s.run.Broker.(brokers.Mover)
	if !moves {
		return nil
	}
	for _, o := range s.run.operations {
		to, err := mover.MovesTo(ctx, o.plan.Input.Channel)
		if err != nil {
			return err
		}
		for _, declared := range s.run.Plan.Channels {
			if theirs, ours := declared.AMQPTarget(), to.AMQPTarget(); theirs.Exchange == ours.Exchange && theirs.Key == ours.Key {
				declared.Consumed = to.Consumed
				to = declared
			}
		}
		if to.Address != "" {
			s.moved[to.Address] = to
		}
	}
	return nil
}

func (s *survey) follow(ctx context.Context) {
	for pause := topicPoll; s.run.Clock.Poll(ctx, pause) == nil; {
		began := time.Now()
		if err := s.findLate(ctx); err != nil && ctx.Err() == nil {
			s.run.abort(err)
		}
		pause = min(max(topicPoll, 10*time.Since(began)), time.Second)
	}
}

func (s *survey) findLate(ctx context.Context) error {
	s.looking.Lock()
	defer s.looking.Unlock()
	fresh, err := s.look(ctx)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, address := range fresh {
		s.late[address] = s.run.Clock.Now()
	}
	return err
}

// look starts watching the topics that are new, and names them.
func (s *survey) look(ctx context.Context) (fresh []string, err error) {
	addresses := slices.AppendSeq(addressesOf(s.run.Plan.Channels), maps.Keys(s.moved))
	if broker, lists := s.run.Broker.(lister); lists {
		listed, err := broker.Addresses(ctx)
		if err != nil {
			return nil, err
		}
		if len(listed) > manyTopics && !s.run.Exclusive && !s.crowded {
			s.crowded = true
			s.notes = append(s.notes, fmt.Sprintf("The broker has %d topics, so only those were watched that are in the document, or are named after an input or like a route.", len(listed)))
		}
		addresses = append(addresses, slices.DeleteFunc(listed, func(address string) bool { return s.crowded && !s.likely(address) })...)
	}
	s.mutex.Lock()
	for _, address := range addresses {
		if _, known := s.watched[address]; !known {
			s.watched[address], fresh = false, append(fresh, address)
		}
	}
	s.mutex.Unlock()
	return fresh, s.watch(ctx, fresh)
}

func (s *survey) likely(address string) bool {
	return discover.MayBeRoute(address) || slices.ContainsFunc(s.run.operations, func(o *operation) bool {
		return strings.Contains(address, o.plan.Input.Channel.Address)
	})
}

// watch halves a set that cannot be watched, to find the topics that we may not read.
func (s *survey) watch(ctx context.Context, addresses []string) error {
	if len(addresses) == 0 {
		return nil
	}
	watch, err := s.run.Broker.Watch(ctx, s.channelsAt(addresses), s.run.receive)
	switch half := len(addresses) / 2; {
	case err == nil:
		s.add(watch, addresses)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case half == 0:
		s.notes = append(s.notes, s.run.Redact(fmt.Sprintf("%q was not watched: %v.", addresses[0], err)))
	default:
		if err := s.watch(ctx, addresses[:half]); err != nil {
			return err
		}
		return s.watch(ctx, addresses[half:])
	}
	return nil
}

func (s *survey) add(watch brokers.Watch, addresses []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.watches[watch] = addresses
	for _, address := range addresses {
		s.watched[address] = true
	}
}

func (s *survey) channelsAt(addresses []string) []contract.Channel {
	declared := map[string]contract.Channel{}
	for _, channel := range s.run.Plan.Channels {
		declared[channel.Address] = channel
	}
	inputs := map[string]bool{}
	for _, o := range s.run.operations {
		inputs[o.plan.Input.Channel.Address] = true
	}
	channels := make([]contract.Channel, len(addresses))
	for i, address := range addresses {
		channels[i] = declared[address]
		// Nobody has said who reads it, and on a queue watching would take their messages.
		channels[i].Address, channels[i].Consumed = address, inputs[address] || !discover.MayBeDeadLetters(address)
		// On a broker of our own nothing is older than the run.
		channels[i].New = s.run.Exclusive
		if to, moved := s.moved[address]; moved && !inputs[address] {
			channels[i] = to
		}
	}
	return channels
}

func (s *survey) channels() []contract.Channel {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.channelsAt(slices.Collect(maps.Keys(s.watched)))
}

// findReaders notes which of the topics are consumed. A broker that cannot name its channels cannot tell that of all.
func (s *survey) findReaders(ctx context.Context) error {
	if _, lists := s.run.Broker.(lister); !lists {
		return nil
	}
	readers, err := s.run.Broker.Readers(ctx, s.channels())
	read := map[string]bool{}
	for address, groups := range readers {
		read[address] = len(groups) > 0
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.read = read
	return err
}

func (s *survey) evidence(planned *scenarios.Operation, recorded *history.Operation) discover.Evidence {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return discover.Evidence{Operation: planned, History: recorded, Late: maps.Clone(s.late), Moved: s.moved, Read: s.read}
}

// readToEnd shows that silence is the service's and not the broker's. It leaves out the topics that
// no probe has touched, which their owners may delete at any time.
func (s *survey) readToEnd(ctx context.Context, trials []*history.Trial) error {
	touched := map[string]bool{}
	for _, trial := range trials {
		touched[trial.Sent.Address] = true
		for _, record := range trial.Records {
			touched[record.Address] = true
		}
	}
	s.mutex.Lock()
	watches := maps.Clone(s.watches)
	s.mutex.Unlock()
	for watch, addresses := range watches {
		if ours := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !touched[address] }); len(ours) > 0 {
			if err := watch.ReadToEnd(ctx, slices.Compact(slices.Sorted(slices.Values(ours)))); err != nil {
				return err
			}
		}
	}
	return nil
}
