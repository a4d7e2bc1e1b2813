package judge

import (
	"slices"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const input contract.Role = "input"

// routeOfFinding is the route that a violation of the flow breaks.
var routeOfFinding = map[ID]contract.Role{
	RetryMissing: contract.AsRetry, RetryTooFew: contract.AsRetry, RetryTooMany: contract.AsRetry, RetryEarly: contract.AsRetry,
	RetryLate: contract.AsRetry, RetryUnexpected: contract.AsRetry, RetryAfterDeadLetter: contract.AsRetry,
	RetryMisrouted: contract.AsRetry, CounterWrong: contract.AsRetry, DeadLetterMissing: contract.AsDeadLetter,
	DeadLetterUnexpected: contract.AsDeadLetter, DeadLetterDuplicate: contract.AsDeadLetter, MessageLost: contract.AsDeadLetter,
	ReplyMissing: contract.AsReply, ConsumerStuck: input,
}

// covered is a route, or with a message one message on it.
type covered struct {
	route   contract.Role
	message *contract.Message
}

func (o *Operation) coverage(cases []*scenarioCase, policyProved bool) []Coverage {
	reached := map[covered]Reached{}
	rank := []Reached{"", LeftOut, NotChecked, Proved, Broken}
	raise := func(route contract.Role, message *contract.Message, to Reached) {
		if key := (covered{route, message}); slices.Index(rank, to) > slices.Index(rank, reached[key]) {
			reached[key] = to
		}
	}
	for _, c := range cases {
		sent := scenarios.Messages(o.plan.Input)[c.scenario.Probe.Message]
		if c.Status == Skipped {
			raise(input, sent, LeftOut)
		}
		for _, finding := range c.Findings {
			if route, found := routeOfFinding[finding.ID]; found && finding.Severity == Violation {
				raise(route, nil, Broken)
			}
		}
		if c.Status != Passed && c.Status != Failed || len(c.decisive) == 0 {
			continue
		}
		t := c.decisive[0]
		if alive(t.trial) {
			raise(input, nil, Proved)
			if !c.scenario.Wedging() && !c.scenario.Borrows() {
				raise(input, sent, Proved)
			}
		}
		for i, record := range t.trial.Records {
			role, seen := o.roleOf(record.Address), t.inspect(i)
			raise(role, seen.message, seen.reached)
			if role != contract.AsRetry || seen.reached == Broken {
				raise(role, nil, seen.reached)
			}
		}
	}
	if policyProved && o.unwatchedRetries() == "" {
		raise(contract.AsRetry, nil, Proved)
	}
	var rows []Coverage
	for _, role := range []contract.Role{input, contract.AsRetry, contract.AsDeadLetter, contract.AsReply} {
		route, declared := o.route(role, "")
		if !declared {
			continue
		}
		for _, message := range append([]*contract.Message{nil}, route.Messages...) {
			row := Coverage{Route: string(role), Address: route.Channel.Address, Reached: reached[covered{role, message}]}
			if row.Reached == "" {
				row.Reached = NotObserved
			}
			if message != nil {
				row.Message = message.Name
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (o *Operation) route(role contract.Role, address string) (route contract.Route, declared bool) {
	switch plan := o.plan; {
	case role == input:
		return plan.Input, true
	case role == contract.AsRetry && plan.Retry != nil:
		return plan.Retry.Route, true
	case role == contract.AsDeadLetter && plan.DeadLetter != nil:
		return plan.DeadLetter.Route, true
	case role == contract.AsReply && plan.Reply != nil:
		return plan.Reply.Route, true
	}
	route, declared = o.sends[address]
	return route, declared
}
