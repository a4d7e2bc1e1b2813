package reports

import (
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
)

// The exit codes of a run.
const (
	ExitPassed       = 0
	ExitFailed       = 1
	ExitUnusable     = 2
	ExitInconclusive = 3
	ExitInterrupted  = 130
)

// ExitCode is the code that the run ends with. Only a verdict that says Passed gives 0.
func (r *Result) ExitCode() int {
	switch abort := r.History.Abort; {
	case abort != nil && abort.Reason == history.Interrupted:
		return ExitInterrupted
	case abort != nil && abort.Reason == history.Unusable:
		return ExitUnusable
	case r.Verdict.Status == judge.Failed:
		return ExitFailed
	case r.Verdict.Status == judge.Passed:
		return ExitPassed
	default:
		return ExitInconclusive
	}
}

// outcome is the exit code as a word, and the status that it looks like.
func (r *Result) outcome() (string, judge.Status) {
	switch r.ExitCode() {
	case ExitPassed:
		return "Passed", judge.Passed
	case ExitFailed:
		return "Failed", judge.Failed
	case ExitUnusable:
		return "Not run", judge.Inconclusive
	case ExitInterrupted:
		return "Interrupted", judge.Inconclusive
	default:
		return "Inconclusive", judge.Inconclusive
	}
}

// runFindings are those of the whole run. They include its abort even if it was never judged, and
// one that stands for a bad exit code that nothing else explains.
func (r *Result) runFindings() []judge.Finding {
	findings := slices.Clip(r.Verdict.Findings)
	if r.ExitCode() == ExitPassed {
		return findings
	}
	if abort := r.History.Abort; abort != nil {
		id := judge.ID(abort.Reason)
		if !slices.ContainsFunc(findings, func(f judge.Finding) bool { return f.ID == id }) {
			findings = append(findings, judge.Finding{ID: id, Severity: judge.Doubt, Summary: abort.Detail, Cause: abort.Remedy})
		}
	}
	if slices.ContainsFunc(findings, isGrave) || slices.ContainsFunc(r.Verdict.Operations, showsTrouble) {
		return findings
	}
	return append(findings, judge.Finding{ID: judge.NothingRun, Severity: judge.Doubt, Summary: "the run proved nothing"})
}

func isGrave(f judge.Finding) bool { return f.Severity != judge.Warning }

func isTrouble(status judge.Status) bool { return status != judge.Passed && status != judge.Skipped }

func showsTrouble(o judge.OperationVerdict) bool {
	return slices.ContainsFunc(o.Findings, isGrave) ||
		slices.ContainsFunc(o.Scenarios, func(s judge.ScenarioVerdict) bool { return isTrouble(s.Status) })
}

func statusOf(severity judge.Severity) judge.Status {
	switch severity {
	case judge.Violation:
		return judge.Failed
	case judge.Warning:
		return judge.Passed
	default:
		return judge.Inconclusive
	}
}

// planned gives the plan of an operation's verdict, or nil.
func (r *Result) planned(operation int) *scenarios.Operation {
	if operation >= len(r.Plan.Operations) {
		return nil
	}
	return r.Plan.Operations[operation]
}

// plannedScenario gives the plan of a scenario's verdict, or nil.
func (r *Result) plannedScenario(operation, scenario int) *scenarios.Scenario {
	planned := r.planned(operation)
	if planned == nil || scenario >= len(planned.Scenarios) {
		return nil
	}
	return planned.Scenarios[scenario]
}

// trial gives the trial that a verdict is about, or nil.
func (r *Result) trial(operation string, verdict judge.TrialVerdict) *history.Trial {
	recorded := r.History.Operations[operation]
	if recorded == nil {
		return nil
	}
	if trial := element(recorded.Trials, verdict.Trial); trial != nil {
		return *trial
	}
	return nil
}

func element[T any](list []T, index int) *T {
	if index < 0 || index >= len(list) {
		return nil
	}
	return &list[index]
}
