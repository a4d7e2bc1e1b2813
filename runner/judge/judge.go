package judge

import (
	"cmp"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Judge holds a history to a plan. The history may still be growing.
type Judge struct {
	plan       *scenarios.Plan
	history    *history.History
	operations []*Operation
}

// Operation judges one operation. It is not safe for concurrent use.
type Operation struct {
	plan      *scenarios.Operation
	history   *history.Operation
	run       *history.History
	policy    policy
	filtered  bool
	codecs    *scenarios.Codecs
	scenarios map[string]*scenarios.Scenario
	// sends are the routes of the send operations, by address.
	sends map[string]contract.Route
	// holdsRecords is true for a service that was seen to publish half a second late.
	holdsRecords bool
	// inspections spares validating a record again each time that the history grows.
	inspections map[recordRef]inspected
}

// New makes a judge of a run.
func New(plan *scenarios.Plan, run *history.History, rules Rules, codecs *scenarios.Codecs) *Judge {
	sends := map[string]contract.Route{}
	for _, send := range plan.Sends {
		route := send.Route
		route.Messages = slices.Concat(sends[route.Channel.Address].Messages, route.Messages)
		sends[route.Channel.Address] = route
	}
	j := &Judge{plan: plan, history: run}
	for _, planned := range plan.Operations {
		o := &Operation{
			plan: planned, history: run.Operations[planned.Name], run: run, policy: policyOf(planned.Operation, rules),
			filtered: plan.Filtered, codecs: codecs, sends: sends,
			scenarios: map[string]*scenarios.Scenario{}, inspections: map[recordRef]inspected{},
		}
		if o.history == nil {
			o.history = &history.Operation{}
		}
		for _, scenario := range slices.Concat(planned.Scenarios, planned.Spares) {
			o.scenarios[scenario.Name] = scenario
		}
		j.operations = append(j.operations, o)
	}
	return j
}

// Operation gives the judge of the plan's operation at index.
func (j *Judge) Operation(index int) *Operation { return j.operations[index] }

// Verdict judges the whole run.
func (j *Judge) Verdict() Verdict {
	verdict := Verdict{Operations: []OperationVerdict{}}
	var statuses []Status
	for _, o := range j.operations {
		operation := o.verdict()
		verdict.Operations = append(verdict.Operations, operation)
		statuses = append(statuses, operation.Status)
	}
	if abort := j.history.Abort; abort != nil && !slices.ContainsFunc(j.operations, (*Operation).crashedByPoison) {
		verdict.Findings = []Finding{abortFinding(abort)}
	} else if worst(statuses, nil) == Skipped {
		verdict.Findings = []Finding{{
			ID: NothingRun, Severity: Doubt, Summary: "every selected scenario was skipped",
			Cause: "see the reason beside each one",
		}}
	}
	verdict.Status = worst(statuses, verdict.Findings)
	return verdict
}

func abortFinding(abort *history.Abort) Finding {
	return Finding{ID: ID(abort.Reason), Severity: Doubt, Summary: abort.Detail, Cause: abort.Remedy}
}

// abort is what cut the operation short. In a merged run it is the operation's own.
func (o *Operation) abort() *history.Abort { return cmp.Or(o.history.Abort, o.run.Abort) }

// worst gives the gravest of the statuses and of what the findings imply.
func worst(statuses []Status, findings []Finding) Status {
	implies := map[Status]Severity{Failed: Violation, Inconclusive: Doubt}
	for _, status := range []Status{Failed, Inconclusive, Passed} {
		if slices.Contains(statuses, status) || slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == implies[status] }) {
			return status
		}
	}
	return Skipped
}

func (o *Operation) verdict() OperationVerdict {
	shape, _ := o.shapes()
	cases := o.cases(shape)
	verdict := OperationVerdict{Name: o.plan.Name, Scenarios: []ScenarioVerdict{}, Findings: o.wrongLimit()}
	var statuses []Status
	for _, c := range cases {
		verdict.Scenarios = append(verdict.Scenarios, c.ScenarioVerdict)
		statuses = append(statuses, c.Status)
	}
	exhausted := o.exhausted(cases)
	if o.plan.Retry != nil && (len(exhausted) > 0 || slices.ContainsFunc(o.history.Trials, func(t *history.Trial) bool {
		return len(o.courseOf(t).retries) > 0
	})) {
		verdict.Shape = shape
	}
	if o.history.Abort != nil && !o.crashedByPoison() {
		verdict.Findings = append(verdict.Findings, abortFinding(o.history.Abort))
	}
	if status := worst(statuses, verdict.Findings); (status == Passed || status == Skipped && len(cases) > 0) && o.run.Abort == nil {
		verdict.Findings = append(verdict.Findings, o.unexercised(exhausted)...)
	}
	if len(cases) == 0 {
		verdict.Findings = append(verdict.Findings, Finding{
			ID: NothingRun, Severity: Doubt, Position: o.plan.Position,
			Summary: "no probe could be made for this operation", Cause: "declare one under x-contract-test",
		})
	}
	verdict.Status = worst(statuses, verdict.Findings)
	verdict.Unproved = o.unproved(exhausted)
	verdict.Coverage = o.coverage(cases, len(exhausted) > 0 && len(verdict.Findings) == 0)
	return verdict
}
