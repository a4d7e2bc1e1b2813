package reports

import (
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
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
	case r.Verdict.Status == verdict.Failed:
		return ExitFailed
	case r.Verdict.Status == verdict.Passed:
		return ExitPassed
	default:
		return ExitInconclusive
	}
}

// outcome is the exit code as a word, and the status that it looks like.
func (r *Result) outcome() (string, verdict.Status) {
	switch r.ExitCode() {
	case ExitPassed:
		return "Passed", verdict.Passed
	case ExitFailed:
		return "Failed", verdict.Failed
	case ExitUnusable:
		return "Not run", verdict.Inconclusive
	case ExitInterrupted:
		return "Interrupted", verdict.Inconclusive
	default:
		return "Inconclusive", verdict.Inconclusive
	}
}

// runFindings are those of the whole run. They include its abort even if it was never judged, and
// one that stands for a bad exit code that nothing else explains.
func (r *Result) runFindings() []verdict.Finding {
	findings := slices.Clip(r.Verdict.Findings)
	if r.ExitCode() == ExitPassed {
		return findings
	}
	// An exit that a probe is blamed for has its finding there.
	if abort := r.History.Abort; abort != nil && (abort.Reason != history.ServiceGone || r.Verdict.Status != verdict.Failed) {
		id := verdict.ID(abort.Reason)
		if !slices.ContainsFunc(findings, func(f verdict.Finding) bool { return f.ID == id }) {
			findings = append(findings, verdict.Finding{ID: id, Severity: verdict.Doubt, Summary: abort.Detail, Cause: abort.Remedy})
		}
	}
	if slices.ContainsFunc(findings, isGrave) || slices.ContainsFunc(r.Verdict.Operations, showsTrouble) {
		return findings
	}
	return append(findings, verdict.Finding{ID: verdict.NothingRun, Severity: verdict.Doubt, Summary: "the run proved nothing"})
}

func isGrave(f verdict.Finding) bool { return f.Severity != verdict.Warning }

func isTrouble(status verdict.Status) bool {
	return status != verdict.Passed && status != verdict.Skipped
}

func showsTrouble(o verdict.Operation) bool {
	return slices.ContainsFunc(o.Findings, isGrave) ||
		slices.ContainsFunc(o.Scenarios, func(s verdict.Scenario) bool { return isTrouble(s.Status) })
}

func statusOf(severity verdict.Severity) verdict.Status {
	switch severity {
	case verdict.Violation:
		return verdict.Failed
	case verdict.Warning:
		return verdict.Passed
	default:
		return verdict.Inconclusive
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
func (r *Result) trial(operation string, judged verdict.Trial) *history.Trial {
	recorded := r.History.Operations[operation]
	if recorded == nil {
		return nil
	}
	if trial := element(recorded.Trials, judged.Trial); trial != nil {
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
