package reports

import (
	"slices"

	"example.com/contract-test/runner/judge"
)

// coverageTable has a row for each operation, and a column for each route that any of them has.
type coverageTable struct {
	Columns []string
	Rows    []coverageRow
}

type coverageRow struct {
	Operation string
	Cells     [][]coverageEntry
}

type coverageEntry struct {
	judge.Coverage
	Sign   string
	Status judge.Status
}

func coverageOf(r *Result) coverageTable {
	var table coverageTable
	var routes []string
	for _, route := range [][2]string{{"input", "Input"}, {"retry", "Retry"}, {"deadLetter", "Dead letter"}, {"reply", "Reply"}} {
		if slices.ContainsFunc(r.Verdict.Operations, func(o judge.OperationVerdict) bool {
			return slices.ContainsFunc(o.Coverage, func(c judge.Coverage) bool { return c.Route == route[0] })
		}) {
			routes, table.Columns = append(routes, route[0]), append(table.Columns, route[1])
		}
	}
	for _, i := range operationsByGravity(r) {
		o := &r.Verdict.Operations[i]
		row := coverageRow{Operation: o.Name, Cells: make([][]coverageEntry, len(routes))}
		for _, covered := range o.Coverage {
			if cell := element(row.Cells, slices.Index(routes, covered.Route)); cell != nil {
				*cell = append(*cell, coverageEntryOf(covered))
			}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func coverageEntryOf(covered judge.Coverage) coverageEntry {
	status := judge.Inconclusive
	switch covered.Reached {
	case judge.Proved:
		status = judge.Passed
	case judge.Broken:
		status = judge.Failed
	case judge.LeftOut:
		status = judge.Skipped
	}
	return coverageEntry{covered, sign(status).text, status}
}
