package contracttest

import (
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/verdict"
)

// logAbout picks from a launched service's output the lines that name the probe at fault, or else those of
// its time, or else those before it. The last lines are of the shutdown, and tell something only if the service ended by itself.
func (s *setting) logAbout(result *Result) []string {
	const afterwards = time.Second
	redact, trial := s.config.Redact, trialAtFault(result)
	if result.History.Abort != nil {
		return s.log.Lines(redact)
	}
	var from, to time.Duration
	for _, operation := range result.History.Operations {
		for _, t := range operation.Trials {
			to = max(to, t.Closed)
		}
	}
	during := func(line service.Line) bool { at := s.config.Clock.At(line.At); return from <= at && at <= to }
	if trial == nil {
		return s.log.Matching(during, redact)
	}
	if named := s.log.Matching(func(line service.Line) bool { return strings.Contains(line.Text, trial.Token) }, redact); len(named) > 0 {
		return named
	}
	from, to = trial.Sent.At, min(to, lastSign(trial)+afterwards)
	if lines := s.log.Matching(during, redact); len(lines) > 0 {
		return lines
	}
	from = 0
	return s.log.Matching(during, redact)
}

func lastSign(trial *history.Trial) time.Duration {
	last := trial.Sent.At
	for _, record := range trial.Records {
		last = max(last, record.At)
	}
	return last
}

// trialAtFault gives the trial of the first grave finding that rests on one, or nil.
func trialAtFault(result *Result) *history.Trial {
	for _, operation := range result.Verdict.Operations {
		var findings []verdict.Finding
		for _, scenario := range operation.Scenarios {
			findings = append(findings, scenario.Findings...)
		}
		for _, finding := range slices.Concat(findings, operation.Findings) {
			if finding.Severity != verdict.Warning && finding.Trial != nil {
				return result.History.Operations[operation.Name].Trials[*finding.Trial]
			}
		}
	}
	return nil
}
