package judge

import (
	"slices"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Progress is how far the judging of an operation has come.
type Progress struct {
	// Suspects need another trial alone, the most telling first.
	Suspects []*scenarios.Scenario
	// Troubled is true when there are suspects, or will be once the open trials are closed.
	Troubled bool
	// NeedsCompany is true when something went wrong in the wave that queueing cannot explain, and not alone.
	NeedsCompany bool
	Failed       bool
	// Exhausting is a scenario whose probe used up the policy, and Healthy one whose probe was handled.
	Exhausting, Healthy *scenarios.Scenario
}

// Progress tells the runner what is left to do.
func (o *Operation) Progress() Progress {
	shape, _ := o.shapes()
	cases := o.cases(shape)
	var progress Progress
	for _, t := range o.exhausted(cases) {
		if !t.source.Hooked() && !t.source.Wedging() && (progress.Exhausting == nil || t.callsJudged() && t.source.Failures == 0) {
			progress.Exhausting = t.source
		}
	}
	slices.SortStableFunc(cases, func(a, b *scenarioCase) int { return b.urgency() - a.urgency() })
	for _, c := range cases {
		progress.Failed = progress.Failed || c.Status == Failed
		progress.NeedsCompany = progress.NeedsCompany || c.needsCompany()
		if c.suspect {
			progress.Suspects = append(progress.Suspects, c.scenario)
		}
		if c.suspect || len(c.first) > 0 && !c.first.closed() && len(c.first.suspicions()) > 0 {
			progress.Troubled = true
		}
		if c.Status == Passed && progress.Healthy == nil && c.decisive[0].expect == contract.Handled && !c.scenario.Hooked() {
			progress.Healthy = c.scenario
		}
	}
	return progress
}

// urgency puts first a confirmation that has begun, then a probe that runs through the whole policy,
// since what it shows explains the others.
func (c *scenarioCase) urgency() int {
	switch {
	case !c.suspect:
		return 0
	case len(c.alone) > 0:
		return 3
	case c.first[0].expect == contract.Exhausted:
		return 2
	}
	return 1
}
