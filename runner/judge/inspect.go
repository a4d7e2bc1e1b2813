package judge

import (
	"fmt"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

type recordRef struct {
	trial *history.Trial
	index int
}

// inspection is what one record holds, against the message of its route that it fits best.
type inspection struct {
	message  *contract.Message
	contents contents
	findings []Finding
}

func (i inspection) violations() int {
	count := 0
	for _, finding := range i.findings {
		if finding.Severity == Violation {
			count++
		}
	}
	return count
}

func (i inspection) reached() Reached {
	switch {
	case i.violations() > 0:
		return Broken
	case i.contents.codec == nil:
		return NotChecked
	}
	return Proved
}

// inspected is what is kept of an inspection. Decoded payloads would double the memory of a large run.
type inspected struct {
	message  *contract.Message
	reached  Reached
	findings []Finding
	// counter is the value at attemptCounter. It is unread where the payload could not be decoded.
	counter                     any
	hasCounter, counterIsUnread bool
}

// inspector checks one record of a trial.
type inspector struct {
	*Operation
	source *scenarios.Scenario
	trial  *history.Trial
	record history.Record
	role   contract.Role
	sent   contents
}

func (r *reading) inspect(index int) inspected {
	ref := recordRef{r.trial, index}
	if known, found := r.inspections[ref]; found {
		return known
	}
	record := r.trial.Records[index]
	in := inspector{Operation: r.Operation, source: r.source, trial: r.trial, record: record, role: r.roleOf(record.Address)}
	var result inspection
	if route, declared := r.route(in.role, record.Address); declared {
		in.sent = r.contentsOf(r.trial.Sent.Message, scenarios.Messages(r.plan.Input)[r.source.Probe.Message])
		result = in.bestFit(route)
		result.findings = slices.Concat(in.withCorrelation(result), in.original(result), in.mismatches(result))
		for i := range result.findings {
			finding := &result.findings[i]
			finding.Place = new(record.Place)
			// A record that was only probably ours proves nothing until it comes again.
			finding.Proven = finding.Proven && finding.Severity == Violation && record.Certain()
		}
	}
	kept := inspected{message: result.message, reached: result.reached(), findings: result.findings}
	if at := r.policy.Counter; at != nil && in.role == contract.AsRetry {
		kept.counter, kept.hasCounter = result.contents.at(*at)
		kept.counterIsUnread = at.Part == contract.InPayload && !result.contents.hasValue()
	}
	r.inspections[ref] = kept
	return kept
}

func (in inspector) bestFit(route contract.Route) inspection {
	if len(route.Messages) == 0 {
		return inspection{message: scenarios.Messages(route)[0], contents: in.contentsOf(in.record.Message, scenarios.Messages(in.plan.Input)[in.source.Probe.Message])}
	}
	var best inspection
	bestDistance := -1
	for _, message := range route.Messages {
		candidate := inspection{message: message, contents: in.contentsOf(in.record.Message, message)}
		var distance int
		candidate.findings, distance = in.schemaFindings(candidate)
		if bestDistance < 0 || distance < bestDistance {
			best, bestDistance = candidate, distance
		}
		if distance == 0 {
			break
		}
	}
	return best
}

// contentFindings checks every record, and names each defect once. A broken flow also gives wrong
// counters and totals, so these are then left out.
func (r *reading) contentFindings(flowBroken bool) []Finding {
	var findings []Finding
	seen := map[string]bool{}
	for i := range r.steps {
		step := &r.steps[i]
		if step.Record < 0 {
			continue
		}
		for _, finding := range r.inspect(step.Record).findings {
			if flowBroken && finding.ID == ValueMismatch {
				continue
			}
			if finding.Severity == Violation && step.Mark == OnTime {
				step.Mark = Invalid
			}
			if key := fmt.Sprint(finding.ID, finding.Severity, finding.Summary); !seen[key] {
				seen[key] = true
				finding.Summary = definite(step.Label) + " " + finding.Summary
				if r.roleOf(finding.Place.Address) == contract.AsSend {
					finding.Summary = "the message " + finding.Summary
				}
				findings = append(findings, finding)
			}
		}
	}
	if counter := r.wrongCounter(); counter != nil && !flowBroken && r.scenario.Kind != scenarios.Crash {
		findings = append(findings, *counter)
	}
	return findings
}
