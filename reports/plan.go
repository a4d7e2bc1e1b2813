package reports

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Plan shows what a run would do.
func Plan(w io.Writer, plan *scenarios.Plan) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(indent string, cells ...string) {
		for i, cell := range cells {
			cells[i] = oneLine(cell)
		}
		fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	var count int
	var longest time.Duration
	for _, operation := range plan.Operations {
		row("", fmt.Sprintf("%s (receives from %s)", operation.Name, operation.Input.Channel.Address))
		for _, cells := range routeRows(operation.Operation) {
			row("  ", cells...)
		}
		row("")
		for _, scenario := range operation.Scenarios {
			row("  - ", scenario.Name, plannedCourse(operation.Operation, scenario))
		}
		for _, note := range operation.Notes {
			row("  ", "note: "+note)
		}
		row("")
		count, longest = count+len(operation.Scenarios), max(longest, judge.Duration(operation.Operation))
	}
	for _, send := range plan.Sends {
		row("", fmt.Sprintf("not covered: %s sends to %s; what our probes cause there is checked against its schema", send.Name, send.Channel.Address))
	}
	for _, overlay := range plan.Overlays {
		row("", "overlay: "+overlay)
	}
	row("", fmt.Sprintf("Scenarios: %d. Duration: about %s, or longer if the service sleeps while it retries. Seed: %d.", count, judge.Stated(longest), plan.Seed))
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func routeRows(operation *contract.Operation) [][]string {
	var rows [][]string
	if retry := operation.Retry; retry != nil {
		rows = append(rows, []string{"retry", judge.Policy(operation)})
		for _, shape := range retry.Shapes {
			rows = append(rows, []string{string(shape), plannedTimeline(operation, &scenarios.Scenario{Expect: contract.Exhausted}, shape)})
		}
	}
	if deadLetter := operation.DeadLetter; deadLetter != nil {
		rows = append(rows, []string{"dead letter", fmt.Sprintf("on %s, within %s of the last attempt", deadLetter.Channel.Address, judge.Stated(deadLetter.Wait))})
	}
	if operation.Reply != nil {
		rows = append(rows, []string{"reply", "on " + operation.Reply.Channel.Address})
	}
	return rows
}

func plannedCourse(operation *contract.Operation, scenario *scenarios.Scenario) string {
	switch {
	case scenario.Kind == scenarios.Burst:
		return fmt.Sprintf("%d failing messages at once each use up the policy", scenario.Copies)
	case scenario.Kind == scenarios.Crash:
		return "dead-lettered after the service is killed and restarted"
	case scenario.Expect != "":
		var shape contract.Shape
		if operation.Retry != nil {
			shape = operation.Retry.Shapes[0]
		}
		return string(scenario.Expect) + ": " + plannedTimeline(operation, scenario, shape)
	}
	course := "handled"
	switch {
	case scenario.Kind == scenarios.Unparseable && operation.DeadLetter != nil:
		course = "dead-lettered"
	case scenario.Poison() && operation.DeadLetter != nil:
		course = "accepted or dead-lettered"
	case scenario.Poison():
		course = "survived"
	case operation.DeadLetter != nil:
		course = "handled or dead-lettered"
	}
	if operation.Retry != nil {
		course += ", at once or by the policy"
	}
	if scenario.Poison() {
		course += " (" + scenario.Probe.Defect.Description + ")"
	}
	return course
}

func plannedTimeline(operation *contract.Operation, scenario *scenarios.Scenario, shape contract.Shape) string {
	const shownRetries = 8
	var retries, parts []string
	for _, step := range judge.Expected(operation, scenario, shape) {
		switch at := judge.Stated(step.Window.Due); {
		case step.Label == "dead letter" || step.Label == "reply":
			parts = append(parts, step.Label+" at "+at)
		case len(retries) < shownRetries:
			retries = append(retries, at)
		case len(retries) == shownRetries:
			retries = append(retries, "...")
		}
	}
	if len(retries) > 0 {
		parts = append([]string{"retry messages at " + strings.Join(retries, ", ")}, parts...)
	}
	if len(parts) == 0 {
		return "nothing is published"
	}
	return strings.Join(parts, "; ")
}
