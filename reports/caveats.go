package reports

import (
	"strings"

	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
)

// caveats gathers what the passes of a large run proved and did not, where many operations say the same.
type caveats struct {
	order      []remark
	operations map[remark][]string
}

func (c *caveats) addOperation(o *verdict.Operation, planned *scenarios.Operation) {
	if c.operations == nil {
		c.operations = map[remark][]string{}
	}
	add := func(label, text string) {
		caveat := remark{label, text}
		if c.operations[caveat] == nil {
			c.order = append(c.order, caveat)
		}
		c.operations[caveat] = append(c.operations[caveat], o.Name)
	}
	warn := func(findings []verdict.Finding) {
		for _, f := range findings {
			add("! "+string(f.ID), f.Summary)
		}
	}
	for _, s := range o.Scenarios {
		if s.Flaky {
			add("flaky", s.Name)
		}
		if s.Status == verdict.Skipped {
			add("skipped", s.Name+": "+s.Summary)
		}
		warn(s.Findings)
		for _, repeat := range s.Repeats {
			add("repeat", s.Name+": "+repeat)
		}
	}
	warn(o.Findings)
	if o.Proof != "" {
		// What was measured differs from one operation to the next.
		proof, _, _ := strings.Cut(o.Proof, ", with at most")
		add("proved", proof)
	}
	for _, unproved := range o.Unproved {
		add("not proved", unproved)
	}
	if planned != nil {
		for _, note := range planned.Notes {
			add("note", note)
		}
	}
}

func (p *page) caveats(c caveats) {
	p.gap()
	for _, caveat := range c.order {
		labelInk := yellow
		if caveat.Label == "proved" {
			labelInk = green
		}
		p.hang(plain, caveat.Text, labelInk.of(caveat.Label+": "))
		p.hang(faint, list(distinct(c.operations[caveat], itself), ", "), faint.of("  in "))
	}
}
