package scenarios

import (
	"slices"
	"strings"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// withToken puts the token in ids of a valid payload, by which the stand-in tells whose call it is.
// Those that are made up anyway all do, so that no copy is taken for a duplicate. A real upstream may know only
// the example's, but a database is given the message's own id, and only looks the others up.
func (p *planner) withToken(d draft) draft {
	ids := d.textIDs()
	relayed := slices.ContainsFunc(p.Dependencies, func(d contract.Dependency) bool { return d.Type == contract.TCP })
	passedOn := slices.ContainsFunc(p.Dependencies, func(d contract.Dependency) bool { return d.Upstream != "" })
	switch {
	case len(p.Dependencies) > 0 && !passedOn:
		return d.withTokenEverywhere().withFreshIDsBelow(nil, d.value)
	case !d.fromExample, relayed && len(ids) == 1:
		return d.withTokenEverywhere()
	case !relayed:
		return d
	}
	subject := strings.ToLower(d.message.Name + " " + p.Input.Channel.Address)
	own, first := []string(nil), len(subject)
	for _, name := range ids {
		// In OrderPlacedByCustomer it is orderId. A plain id comes before any.
		stem := strings.TrimRight(strings.ToLower(name[:len(name)-len("id")]), "_")
		if at := strings.Index(subject, stem); at >= 0 && (at < first || stem == "") {
			own, first = []string{name}, at
		}
	}
	return d.withTokenIn(own)
}

// Working gives the scenario that is likeliest to be handled, selected or not, or nil.
func (o *Operation) Working() *Scenario {
	all := slices.Concat(o.Scenarios, o.Spares)
	// A dependency's calls are told apart by the token in the payload.
	needsToken := len(o.Dependencies) > 0
	declared := func(s *Scenario) bool { return s.Expect == contract.Handled && !s.Fails() && !s.Exclusive() }
	for _, suits := range []func(*Scenario) bool{
		func(s *Scenario) bool { return declared(s) && (!needsToken || s.Probe.Fresh()) },
		func(s *Scenario) bool { return s.Kind == Valid },
		declared,
	} {
		if i := slices.IndexFunc(all, suits); i >= 0 {
			return all[i]
		}
	}
	return nil
}

// Outage gives a scenario in which a dependency fails the calls for a probe that is otherwise handled: so many, or all for zero.
func (o *Operation) Outage(dependency int, what string, expect contract.Outcome, failures int) *Scenario {
	working, name := o.Working(), "dependency "
	if len(o.Dependencies) > 1 {
		name += o.Dependencies[dependency].Name() + " "
	}
	s := &Scenario{
		Name: name + what, Kind: DependencyDown, Expect: expect, Failures: failures, Dependency: dependency,
		Probe: working.Probe, Position: o.Dependencies[dependency].Position,
	}
	for o.Scenario(s.Name) != nil {
		s.Name += " (generated)"
	}
	if expect == contract.Recovered {
		s.Check = working.Check
	}
	return s
}

// AlwaysFails is what the dependency does in the outage that has no end.
const AlwaysFails = "always fails"

func (p *planner) addDependencyFailures() {
	if p.Working() == nil {
		return
	}
	for i, dependency := range p.Dependencies {
		add := func(what string, expect contract.Outcome, failures int) {
			p.Scenarios = append(p.Scenarios, p.Outage(i, what, expect, failures))
		}
		switch retry := p.Retry; {
		case retry == nil && p.DeadLetter != nil:
			add(AlwaysFails, contract.Rejected, 0)
		case retry == nil:
		case retry.Unlimited:
			add("fails once", contract.Recovered, 1)
			add("is down for long", contract.Recovered, retry.MaxAttempts)
			if far := retry.Backoff.Followed(128, 2*time.Hour); far > retry.MaxAttempts && i == 0 {
				p.Spares = append(p.Spares, p.Outage(i, "is down for longer still", contract.Recovered, far))
			}
		default:
			add(AlwaysFails, contract.Exhausted, 0)
			add("fails once", contract.Recovered, 1)
			if retry.MaxAttempts > 1 {
				add("is back for the last retry", contract.Recovered, retry.MaxAttempts)
			}
			add("is back just too late", contract.Exhausted, retry.MaxAttempts+1)
		}
		if dependency.Reject != 0 {
			add("rejects the call", contract.Rejected, 0)
			p.Scenarios[len(p.Scenarios)-1].Rejects = true
		}
	}
}
