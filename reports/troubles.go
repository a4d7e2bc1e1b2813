package reports

import (
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/runner/verdict"
)

// trouble is something to explain: a scenario that did not pass, or else a finding of an operation.
type trouble struct {
	operation string
	status    verdict.Status
	scenario  *verdict.Scenario
	// likewise names the other scenarios that break the same thing in the same way.
	likewise []string
	finding  verdict.Finding
}

// troubles lists what failed or was not proved. One bug usually fails several scenarios, so unless
// they are wanted apart, those with the same findings share the account of the first.
func troubles(r *Result, apart bool) []*trouble {
	var all []*trouble
	for _, o := range r.Verdict.Operations {
		firsts := map[string]*trouble{}
		for i := range o.Scenarios {
			s := &o.Scenarios[i]
			if !isExplained(s) {
				continue
			}
			key := likeness(s.Findings)
			if first := firsts[key]; first != nil && !apart {
				first.likewise = append(first.likewise, s.Name)
				continue
			}
			firsts[key] = &trouble{operation: o.Name, status: s.Status, scenario: s}
			all = append(all, firsts[key])
		}
		for _, finding := range o.Findings {
			if isGrave(finding) {
				all = append(all, &trouble{operation: o.Name, status: statusOf(finding.Severity), finding: finding})
			}
		}
	}
	return all
}

// isExplained leaves out a scenario that is inconclusive through no finding of its own.
func isExplained(s *verdict.Scenario) bool {
	return s.Status == verdict.Failed || (isTrouble(s.Status) && slices.ContainsFunc(s.Findings, isGrave))
}

func likeness(findings []verdict.Finding) string {
	var key strings.Builder
	for _, f := range findings {
		if isGrave(f) {
			fmt.Fprintf(&key, "%q %q %q %q\n", f.ID, f.Position.String(), f.Expected, f.Cause)
		}
	}
	return key.String()
}

func (t *trouble) title() string {
	if t.scenario == nil {
		return t.operation
	}
	return t.operation + " › " + t.scenario.Name
}

func (p *page) trouble(r *Result, t *trouble, margin int) {
	if t.scenario == nil {
		p.finding(t.finding, margin)
		if t.operation != "" {
			p.evidence(r, t.operation, t.finding.Trial, margin)
			p.again(r.Reproduce(t.operation, ""), margin)
		}
		return
	}
	p.scenario(r, t.operation, t.scenario, margin)
	if len(t.likewise) > 0 {
		p.gap()
		p.field("also in", list(t.likewise, "; "), margin)
	}
}
