package reports

import (
	"cmp"
	"fmt"
	"time"

	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
)

// toolName also names the suite that holds the findings of the whole run.
const toolName = "contract-test"

// suite is an operation, or the run itself, as the formats that know only test cases see it.
type suite struct {
	name     string
	cases    []testCase
	duration time.Duration
	seed     uint64
	// output is what belongs to no case: warnings, notes, and what was proved and was not.
	output string
}

// testCase is a scenario, or a finding that belongs to none.
type testCase struct {
	name     string
	status   verdict.Status
	id       verdict.ID
	message  string
	body     string
	duration time.Duration
	position contract.Position
	flaky    bool
}

// suites holds a case that failed or is inconclusive whenever the exit code is not 0.
func suites(r *Result) []suite {
	var all []suite
	log := ""
	if text := ServiceLog(r); text != "" {
		log = "\n" + text
	}
	for i, operation := range r.Verdict.Operations {
		s := suite{name: oneLine(operation.Name), seed: r.origin(operation.Name).Seed}
		for j := range operation.Scenarios {
			s.cases = append(s.cases, scenarioCase(r, i, j))
			// Scenarios overlap, so the longest says more than the sum.
			s.duration = max(s.duration, operation.Scenarios[j].Duration)
		}
		s.addFindings(r, operation.Name, operation.Findings)
		var p page
		if operation.Proof != "" {
			p.hang(plain, operation.Proof, plain.of("proved: "))
		}
		p.claims(operation.Claims, 0)
		for _, unproved := range operation.Unproved {
			p.hang(plain, unproved, plain.of("not proved: "))
		}
		if planned := r.planned(i); planned != nil {
			for _, note := range planned.Notes {
				p.hang(plain, note, plain.of("note: "))
			}
		}
		s.output += p.text.String()
		all = append(all, s)
	}
	if findings := r.runFindings(); len(findings) > 0 {
		s := suite{name: toolName, seed: r.Plan.Seed}
		s.addFindings(r, "", findings)
		all = append(all, s)
	}
	for _, s := range all {
		for i := range s.cases {
			if c := &s.cases[i]; c.status == verdict.Failed || (isTrouble(c.status) && c.id != "") {
				c.body += log
			}
		}
	}
	return all
}

func scenarioCase(r *Result, operation, scenario int) testCase {
	s := &r.Verdict.Operations[operation].Scenarios[scenario]
	c := testCase{
		name: oneLine(s.Name), status: s.Status, message: oneLine(s.Summary),
		body: Explain(r, operation, scenario), duration: s.Duration, flaky: s.Flaky,
	}
	if planned := r.plannedScenario(operation, scenario); planned != nil {
		c.position = cmp.Or(planned.Position, r.planned(operation).Position)
	}
	if isTrouble(s.Status) && len(s.Findings) > 0 && isGrave(s.Findings[0]) {
		c.blame(s.Findings[0])
	}
	return c
}

func (c *testCase) blame(f verdict.Finding) {
	c.id = verdict.ID(oneLine(string(f.ID)))
	c.message = oneLine(fmt.Sprintf("%s: %s", f.ID, f.Summary))
	c.position = cmp.Or(f.Position, c.position)
}

func (s *suite) addFindings(r *Result, operation string, findings []verdict.Finding) {
	seen := map[verdict.ID]int{}
	for _, finding := range findings {
		if !isGrave(finding) {
			s.output += ExplainFinding(r, "", finding)
			continue
		}
		c := testCase{status: statusOf(finding.Severity), body: ExplainFinding(r, operation, finding)}
		c.blame(finding)
		c.name = string(c.id)
		// Dashboards fold cases of one name into one.
		if seen[finding.ID]++; seen[finding.ID] > 1 {
			c.name += fmt.Sprintf(" (%d)", seen[finding.ID])
		}
		s.cases = append(s.cases, c)
	}
}
