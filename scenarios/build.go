package scenarios

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/contract-test/scenarios/contract"
)

// Options choose what is planned.
type Options struct {
	Seed uint64
	// Operations and Scenarios are filters. None selects all.
	Operations, Scenarios []string
	Shard                 Shard
	Crash                 bool
	// Burst is the number of copies in the burst scenario; zero leaves it out.
	Burst int
}

// LargestBurst bounds Options.Burst.
const LargestBurst = 10_000

// Error is a part of a document that no scenario can be made from.
type Error struct {
	Position contract.Position
	Message  string
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Message }

// Build plans the selected scenarios. The same contract and seed give the same probes, whatever
// the filters.
func Build(c *contract.Contract, codecs *Codecs, options Options) (*Plan, error) {
	if options.Burst < 0 || options.Burst == 1 || options.Burst > LargestBurst {
		return nil, fmt.Errorf("--burst takes a number from 2 to %d", LargestBurst)
	}
	selected, err := selectOperations(c.Operations, options)
	if err != nil {
		return nil, err
	}
	accepted, listeners := map[string][]*contract.Message{}, map[string]int{}
	for _, operation := range c.Operations {
		address := operation.Input.Channel.Address
		accepted[address] = append(accepted[address], Messages(operation.Input)...)
		listeners[address]++
	}
	plan := &Plan{File: c.File, Title: c.Title, Overlays: c.Overlays, Seed: options.Seed, Shard: options.Shard, Sends: c.Sends, Channels: c.Channels}
	retries := slices.ContainsFunc(c.Operations, func(o *contract.Operation) bool {
		// A shard answers for its own operations only.
		return o.Retry != nil && (options.Shard.Count > 0 || slices.Contains(selected, o))
	})
	if options.Crash && !retries {
		plan.Unplanned = append(plan.Unplanned, "--crash")
	}
	if options.Burst > 0 && !retries {
		plan.Unplanned = append(plan.Unplanned, "--burst")
	}
	for _, operation := range selected {
		planner := planner{
			Operation: &Operation{Operation: operation, Scenarios: []*Scenario{}, Listeners: listeners[operation.Input.Channel.Address]},
			codecs:    codecs, options: options, accepted: accepted[operation.Input.Channel.Address],
		}
		if err := planner.plan(); err != nil {
			return nil, err
		}
		plan.Operations = append(plan.Operations, planner.Operation)
	}
	if err := selectScenarios(plan, options.Scenarios); err != nil {
		return nil, err
	}
	return plan, nil
}

// planner makes one operation's scenarios.
type planner struct {
	*Operation
	codecs  *Codecs
	options Options
	// accepted is every message of the input channel: poison must fit none of them.
	accepted []*contract.Message
}

func (p *planner) plan() error {
	p.noteWireFormat()
	if problems := p.addAllDeclared(); len(problems) > 0 {
		return problems[0]
	}
	var valid []draft
	for index, message := range Messages(p.Input) {
		if message.Payload.Unfetched() {
			continue
		}
		generated, err := p.validDraft(index)
		if err != nil {
			p.note("no valid %s could be generated (%v); declare a probe for it", message.Name, err)
			continue
		}
		generated = p.withToken(generated)
		valid = append(valid, generated)
		p.addGenerated(p.nameFor(generated, "valid message"), Valid, generated.probe())
	}
	p.addDependencyFailures()
	for _, generated := range valid {
		p.addSchemaViolations(generated)
		p.addMissingHeader(generated)
	}
	p.addWedging()
	p.addOptIns()
	return nil
}

func (p *planner) addGenerated(name string, kind Kind, probe Probe) *Scenario {
	for p.Scenario(name) != nil {
		name += " (generated)"
	}
	scenario := &Scenario{Name: name, Kind: kind, Probe: probe, Position: p.Position}
	p.Scenarios = append(p.Scenarios, scenario)
	return scenario
}

func (p *planner) nameFor(d draft, name string) string {
	if len(p.Input.Messages) > 1 {
		return d.message.Name + ": " + name
	}
	return name
}

func (p *planner) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// CrashName is the name of the scenario of kind Crash.
const CrashName = "crash in mid-retry"

// addOptIns adds scenarios with no probe of their own: they borrow one that was seen to use up the policy.
func (p *planner) addOptIns() {
	if p.Retry == nil {
		return
	}
	if p.options.Burst > 0 {
		burst := p.addGenerated("burst", Burst, Probe{})
		burst.Expect, burst.Copies = contract.Exhausted, p.options.Burst
	}
	if p.options.Crash {
		p.addGenerated(CrashName, Crash, Probe{}).Expect = contract.Exhausted
	}
}

// Scenario finds a scenario or a spare by name, or gives nil.
func (o *Operation) Scenario(name string) *Scenario {
	for _, list := range [][]*Scenario{o.Scenarios, o.Spares} {
		for _, scenario := range list {
			if scenario.Name == name {
				return scenario
			}
		}
	}
	return nil
}

// Wedging reports whether the probe may stop a consumer for good.
func (s *Scenario) Wedging() bool { return s.Probe.Defect != nil && s.Probe.Defect.Wedging }

// Poison reports whether the probe was generated to break the contract.
func (s *Scenario) Poison() bool { return s.Kind != Declared && s.Probe.Defect != nil }

// Fails reports whether the probe is meant to make an attempt fail.
func (s *Scenario) Fails() bool {
	return s.Probe.Defect != nil || s.Expect != "" && s.Expect != contract.Handled
}

// UsedUpBy reports whether a scenario is meant to go as far into the operation's policy as a probe can.
func (o *Operation) UsedUpBy(s *Scenario) bool {
	if o.Unlimited() {
		return s.Expect == contract.Recovered
	}
	return s.Expect == contract.Exhausted
}

// Borrows reports whether the scenario sends another scenario's probe.
func (s *Scenario) Borrows() bool { return s.Kind == Crash || s.Kind == Burst }

// Hooked reports whether something is done before or after the scenario, which may touch every message.
func (s *Scenario) Hooked() bool { return len(s.Before)+len(s.After) > 0 }

// Hooks gives all the commands and HTTP calls of the scenario.
func (s *Scenario) Hooks() []contract.Hook { return slices.Concat(s.Before, s.Check, s.After) }

// Exclusive reports whether the scenario needs the service to itself, whatever that turns out to be like.
// A check can tell its probe's effect from another's only by the token, and a rejected call would take a whole batch with it.
func (s *Scenario) Exclusive() bool {
	return s.Hooked() || s.Borrows() || s.Rejects || len(s.Check) > 0 && !s.Probe.Fresh()
}

// Fresh reports whether each trial's payload differs, so that a service cannot take one for a duplicate of another.
func (p Probe) Fresh() bool {
	return holdsToken(p.Payload) && !p.Stale || holdsToken(p.Raw) || p.Garbled != ""
}

// Pinned reports whether every trial has the same key, and so belongs on the same partition.
func (p Probe) Pinned() bool { return p.Key != nil && string(p.Key) != "null" && !holdsToken(p.Key) }

func holdsToken(data []byte) bool {
	return bytes.Contains(data, []byte(Placeholder)) || bytes.Contains(data, []byte(NumberPlaceholder))
}
