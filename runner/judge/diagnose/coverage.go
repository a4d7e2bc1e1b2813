package diagnose

import (
	"slices"

	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const input contract.Role = "input"

// routeOfFinding is the route that a violation of the flow breaks.
var routeOfFinding = map[verdict.ID]contract.Role{
	verdict.RetryMissing: contract.AsRetry, verdict.RetryTooFew: contract.AsRetry, verdict.RetryTooMany: contract.AsRetry, verdict.RetryEarly: contract.AsRetry,
	verdict.RetryLate: contract.AsRetry, verdict.RetryUnexpected: contract.AsRetry, verdict.RetryAfterDeadLetter: contract.AsRetry,
	verdict.RetryMisrouted: contract.AsRetry, verdict.CounterWrong: contract.AsRetry, verdict.DeadLetterMissing: contract.AsDeadLetter,
	verdict.DeadLetterUnexpected: contract.AsDeadLetter, verdict.DeadLetterDuplicate: contract.AsDeadLetter, verdict.MessageLost: contract.AsDeadLetter,
	verdict.ReplyMissing: contract.AsReply, verdict.ReplyDuplicate: contract.AsReply, verdict.ConsumerStuck: input,
}

// covered is a route, or with a message one message on it.
type covered struct {
	route   contract.Role
	message *contract.Message
}

func (o operation) coverage(v verdict.Operation) []verdict.Coverage {
	reached := map[covered]verdict.Reached{}
	rank := []verdict.Reached{"", verdict.LeftOut, verdict.NotChecked, verdict.Proved, verdict.Broken}
	raise := func(route contract.Role, message *contract.Message, to verdict.Reached) {
		if key := (covered{route, message}); slices.Index(rank, to) > slices.Index(rank, reached[key]) {
			reached[key] = to
		}
	}
	for i, c := range o.Cases {
		sent := scenarios.Messages(o.Plan.Input)[c.Scenario.Probe.Message]
		if c.Status == verdict.Skipped {
			raise(input, sent, verdict.LeftOut)
		}
		for _, finding := range v.Scenarios[i].Findings {
			if route, found := routeOfFinding[finding.ID]; found && finding.Severity == verdict.Violation {
				raise(route, nil, verdict.Broken)
			}
		}
		for _, t := range c.Trials {
			if c.Status != verdict.Passed && c.Status != verdict.Failed {
				break
			}
			if t.Alive() {
				raise(input, nil, verdict.Proved)
				if !c.Scenario.Wedging() && !c.Scenario.Borrows() {
					raise(input, sent, verdict.Proved)
				}
			}
			for index, seen := range t.Contents.Records {
				role := o.Plan.RoleOf(t.Records[index].Address)
				if raise(role, seen.Message, seen.Reached); role != contract.AsRetry || seen.Reached == verdict.Broken {
					raise(role, nil, seen.Reached)
				}
			}
		}
	}
	if len(o.Proof.Used) > 0 && len(o.Proof.Ties) == 0 && o.History.Sight.HiddenRetries(o.Plan.Operation) == "" {
		raise(contract.AsRetry, nil, verdict.Proved)
	}
	var rows []verdict.Coverage
	for _, role := range []contract.Role{input, contract.AsRetry, contract.AsDeadLetter, contract.AsReply} {
		route, declared := o.Plan.Route(role)
		if role == input {
			route, declared = o.Plan.Input, true
		}
		if !declared {
			continue
		}
		for _, message := range append([]*contract.Message{nil}, route.Messages...) {
			row := verdict.Coverage{Route: string(role), Address: route.Channel.Address, Reached: reached[covered{role, message}]}
			if row.Reached == "" {
				row.Reached = verdict.NotObserved
			}
			if message != nil {
				row.Message = message.Name
			}
			rows = append(rows, row)
		}
	}
	return rows
}
