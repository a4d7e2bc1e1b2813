package reports

import (
	"slices"

	"example.com/contract-test/runner/verdict"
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
	verdict.Coverage
	Sign   string
	Status verdict.Status
}

func coverageOf(r *Result) coverageTable {
	var table coverageTable
	var routes []string
	for _, route := range [][2]string{{"input", "Input"}, {"retry", "Retry"}, {"deadLetter", "Dead letter"}, {"reply", "Reply"}} {
		if slices.ContainsFunc(r.Verdict.Operations, func(o verdict.Operation) bool {
			return slices.ContainsFunc(o.Coverage, func(c verdict.Coverage) bool { return c.Route == route[0] })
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

func coverageEntryOf(covered verdict.Coverage) coverageEntry {
	status := verdict.Inconclusive
	switch covered.Reached {
	case verdict.Proved:
		status = verdict.Passed
	case verdict.Broken:
		status = verdict.Failed
	case verdict.LeftOut:
		status = verdict.Skipped
	}
	return coverageEntry{covered, sign(status).text, status}
}
