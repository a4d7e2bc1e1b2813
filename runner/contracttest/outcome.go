package contracttest

import (
	"errors"
	"fmt"
	"strings"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/verdict"
)

// Outcome is one case of a run as a test framework takes it.
type Outcome struct {
	// Failed is set too for a case that is inconclusive or was never run, since it proved nothing.
	Failed, Skipped bool
	// Account holds the findings and the timeline, or the reason for a skip.
	Account string
}

// OutcomeOf gives what a run showed of one scenario.
func OutcomeOf(result *Result, c Case) Outcome {
	for i, operation := range result.Verdict.Operations {
		for j, scenario := range operation.Scenarios {
			if c != (Case{operation.Name, scenario.Name}) {
				continue
			}
			account := reports.Explain(result, i, j)
			if scenario.Status == verdict.Passed || scenario.Status == verdict.Skipped {
				return Outcome{Skipped: scenario.Status == verdict.Skipped, Account: account}
			}
			if len(scenario.Findings) == 0 {
				// A focused test is all that its reader sees, so it repeats a cause that lies outside it.
				account += explainFindings(result, operation.Name, operation.Findings) + explainFindings(result, "", result.Verdict.Findings)
			}
			return Outcome{Failed: true, Account: account + circumstances(result)}
		}
	}
	return Outcome{Failed: true, Account: "the run gave no verdict on this scenario\n" + explainFindings(result, "", result.Verdict.Findings)}
}

// Proved is nil only if the run's exit code is zero. Its text holds the findings that belong to no
// scenario, such as a policy that was never exercised, and names the scenarios that did not pass.
func Proved(result *Result) error {
	if result.ExitCode() == reports.ExitPassed {
		return nil
	}
	var text strings.Builder
	text.WriteString("the contract was not proved\n" + explainFindings(result, "", result.Verdict.Findings))
	for _, operation := range result.Verdict.Operations {
		text.WriteString(explainFindings(result, operation.Name, operation.Findings))
		for _, scenario := range operation.Scenarios {
			if scenario.Status == verdict.Failed || (scenario.Status == verdict.Inconclusive && len(scenario.Findings) > 0) {
				fmt.Fprintf(&text, "%s: %q of %q\n", scenario.Status, scenario.Name, operation.Name)
			}
		}
	}
	return errors.New(text.String() + circumstances(result))
}

func explainFindings(result *Result, operation string, findings []verdict.Finding) string {
	var text strings.Builder
	for _, finding := range findings {
		text.WriteString(reports.ExplainFinding(result, operation, finding))
	}
	return text.String()
}

func circumstances(result *Result) string {
	if len(result.Plan.Operations) == 0 {
		return ""
	}
	return fmt.Sprintf("%s\nThe probes were generated with seed %d.", reports.ServiceLog(result), result.Plan.Seed)
}
