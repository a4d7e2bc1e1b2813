package reports

import (
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
)

// caveats gathers what qualifies the passes of a large run, where many operations say the same.
type caveats struct {
	order      []remark
	operations map[remark][]string
}

func (c *caveats) addOperation(o *judge.OperationVerdict, planned *scenarios.Operation) {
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
	warn := func(findings []judge.Finding) {
		for _, f := range findings {
			add("! "+string(f.ID), f.Summary)
		}
	}
	for _, s := range o.Scenarios {
		if s.Flaky {
			add("flaky", s.Name)
		}
		if s.Status == judge.Skipped {
			add("skipped", s.Name+": "+s.Summary)
		}
		warn(s.Findings)
	}
	warn(o.Findings)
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
		p.hang(plain, caveat.Text, yellow.of(caveat.Label+": "))
		p.hang(faint, list(distinct(c.operations[caveat], itself), ", "), faint.of("  in "))
	}
}
