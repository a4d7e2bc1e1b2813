// Package content checks what a trial's records hold: schemas, ids, counters, and the probe itself.
// No noise can explain what it finds.
package content

import (
	"fmt"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Inspector checks one operation's trials, in the order in which they were sent.
type Inspector struct {
	plan    *scenarios.Operation
	history *history.Operation
	sends   map[string]contract.Route
	codecs  *scenarios.Codecs
	// holders gives, for each message, the field in which it was seen to hold a well-formed probe.
	holders map[*contract.Message][]string
}

// New makes an Inspector.
func New(plan *scenarios.Operation, recorded *history.Operation, channels scenarios.Channels, codecs *scenarios.Codecs) *Inspector {
	return &Inspector{plan, recorded, channels.Sends, codecs, map[*contract.Message][]string{}}
}

// Report is what one trial's records and hooks show.
type Report struct {
	Findings []verdict.Finding
	// Records holds what each record was read as, by its index in the trial.
	Records map[int]Record
}

// Record is the message of its route that a record fits best, and how well.
type Record struct {
	Message *contract.Message
	Reached verdict.Reached
}

// inspection is what one record holds, against one message of its route.
type inspection struct {
	message  *contract.Message
	contents contents
	findings []verdict.Finding
}

func (i inspection) broken() bool {
	return slices.ContainsFunc(i.findings, func(f verdict.Finding) bool { return f.Severity == verdict.Violation })
}

func (i inspection) reached() verdict.Reached {
	switch {
	case i.broken():
		return verdict.Broken
	case i.contents.codec == nil:
		return verdict.NotChecked
	}
	return verdict.Proved
}

// inspector checks one record of a trial.
type inspector struct {
	*Inspector
	source *scenarios.Scenario
	trial  *history.Trial
	record history.Record
	role   contract.Role
	sent   contents
}

// Trial checks the given records, and names each defect once. Records that are not the right ones in
// number also have wrong counters and totals, so those are checked only if counted is true.
func (o *Inspector) Trial(trial *history.Trial, source *scenarios.Scenario, records []int, counted bool) Report {
	report := Report{Findings: hookFindings(trial, source), Records: make(map[int]Record, len(records))}
	if len(records) == 0 {
		return report
	}
	in := inspector{Inspector: o, source: source, trial: trial, sent: o.contentsOf(trial.Sent.Message, scenarios.Messages(o.plan.Input)[source.Probe.Message])}
	var retries []inspection
	said := map[string]bool{}
	for _, index := range records {
		in.record = trial.Records[index]
		in.role = o.plan.RoleOf(in.record.Address)
		route, declared := o.plan.Route(in.role)
		if in.role == contract.AsSend {
			route, declared = o.sends[in.record.Address]
		}
		if !declared {
			continue
		}
		seen := in.bestFit(route)
		seen.findings = slices.Concat(in.withCorrelation(seen), in.original(seen), in.preserved(seen), in.mismatches(seen, counted))
		subject := map[contract.Role]string{contract.AsDeadLetter: "the dead letter", contract.AsReply: "the reply", contract.AsSend: "the message sent to " + in.record.Address}[in.role]
		if in.role == contract.AsRetry {
			retries = append(retries, seen)
			subject = fmt.Sprint("retry ", len(retries))
			if counted {
				seen.findings = append(seen.findings, in.wrongCounter(retries)...)
			}
		}
		report.Records[index] = Record{seen.message, seen.reached()}
		for _, finding := range seen.findings {
			if key := fmt.Sprint(finding.ID, finding.Severity, finding.Summary); !said[key] {
				finding.Summary, finding.Place = subject+" "+finding.Summary, new(in.record.Place)
				finding.Proven = finding.Severity == verdict.Violation && in.record.Certain()
				report.Findings, said[key] = append(report.Findings, finding), true
			}
		}
	}
	return report
}

func (in inspector) bestFit(route contract.Route) inspection {
	if len(route.Messages) == 0 {
		return inspection{message: scenarios.Messages(route)[0], contents: in.contentsOf(in.record.Message, in.inputMessage())}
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

func (in inspector) inputMessage() *contract.Message {
	return scenarios.Messages(in.plan.Input)[in.source.Probe.Message]
}

func orPosition(position, fallback contract.Position) contract.Position {
	if position.File == "" {
		return fallback
	}
	return position
}

func hookFindings(trial *history.Trial, source *scenarios.Scenario) []verdict.Finding {
	var findings []verdict.Finding
	for _, failure := range trial.Hooks {
		when, hooks := "the before hook", source.Before
		if failure.After {
			when, hooks = "the after hook", source.After
		} else if failure.Check {
			when, hooks = "the check", source.Check
		}
		finding := verdict.Finding{
			ID: verdict.HookFailed, Severity: verdict.Doubt, Summary: when + " failed", Observed: failure.Detail,
			Cause: "run it by hand, and check that what it touches is in its usual state", Position: source.Position,
		}
		if failure.Index >= 0 && failure.Index < len(hooks) {
			finding.Position = hooks[failure.Index].Position
		}
		switch {
		case failure.Check && failure.Mismatch:
			finding.ID, finding.Severity, finding.Summary = verdict.CheckFailed, verdict.Violation, "the probe did not have the effect that its check asks for"
			finding.Cause = "the service did not store what it took, or stored something else; the probe's token was " + trial.Token
		case failure.Check:
			finding.Summary = "the check could not be carried out"
		case failure.After && failure.Mismatch:
			finding.ID, finding.Severity, finding.Summary = verdict.ValueMismatch, verdict.Violation, "the call after the probe got another answer than expected"
			finding.Cause = "handling the probe did not have the effect that the example describes"
		}
		if failure.Advisory {
			finding.ID, finding.Severity, finding.Summary, finding.Cause = verdict.ValueMismatch, verdict.Warning, "a literal in the hook's answer differs", ""
		}
		findings = append(findings, finding)
	}
	return findings
}
