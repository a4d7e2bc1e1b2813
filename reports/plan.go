package reports

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/contract-test/runner/judge/watch"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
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
			row("  - ", scenario.Name, plannedOutcome(operation.Operation, scenario))
		}
		for _, note := range operation.Notes {
			row("  ", "note: "+note)
		}
		row("")
		count, longest = count+len(operation.Scenarios), max(longest, watch.Floor(operation.Operation))
	}
	for _, send := range plan.Sends {
		row("", fmt.Sprintf("not covered: %s sends to %s; what our probes cause there is checked against its schema", send.Name, send.Channel.Address))
	}
	for _, overlay := range plan.Overlays {
		row("", "overlay: "+overlay)
	}
	row("", fmt.Sprintf("Scenarios: %d. Duration: about %s, or longer if the service sleeps while it retries. Seed: %d.", count, verdict.Stated(longest), plan.Seed))
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func routeRows(operation *contract.Operation) [][]string {
	var rows [][]string
	if retry := operation.Retry; retry != nil {
		rows = append(rows, []string{"retry", plannedPolicy(retry)})
		for _, shape := range retry.Shapes {
			rows = append(rows, []string{string(shape), plannedTimeline(operation, &scenarios.Scenario{Expect: contract.Exhausted}, shape)})
		}
	}
	if deadLetter := operation.DeadLetter; deadLetter != nil {
		rows = append(rows, []string{"dead letter", fmt.Sprintf("on %s, within %s of the last attempt", deadLetter.Channel.Address, verdict.Stated(deadLetter.Wait))})
	}
	if operation.Reply != nil {
		rows = append(rows, []string{"reply", "on " + operation.Reply.Channel.Address})
	}
	for _, dependency := range operation.Dependencies {
		rows = append(rows, []string{"dependency", fmt.Sprintf("%s (%s)", dependency.Name(), cmp.Or(dependency.Type, "http"))})
	}
	return rows
}

func plannedOutcome(operation *contract.Operation, scenario *scenarios.Scenario) string {
	switch {
	case scenario.Kind == scenarios.Burst:
		return fmt.Sprintf("%d failing messages at once each use up the policy", scenario.Copies)
	case scenario.Kind == scenarios.Crash:
		return "comes to its outcome after the service is killed and restarted"
	case scenario.Expect != "":
		var shape contract.Shape
		if operation.Retry != nil {
			shape = operation.Retry.Shapes[0]
		}
		return string(scenario.Expect) + ": " + plannedTimeline(operation, scenario, shape)
	}
	outcome := "handled"
	switch {
	case scenario.Kind == scenarios.Unparseable && operation.DeadLetter != nil:
		outcome = "dead-lettered"
	case scenario.Poison() && operation.DeadLetter != nil:
		outcome = "accepted or dead-lettered"
	case scenario.Poison():
		outcome = "survived"
	case operation.DeadLetter != nil:
		outcome = "handled or dead-lettered"
	}
	if operation.Retry != nil {
		outcome += ", at once or by the policy"
	}
	if scenario.Poison() {
		outcome += " (" + scenario.Probe.Defect.Description + ")"
	}
	return outcome
}

const shownRetries = 8

func plannedPolicy(retry *contract.Retry) string {
	var waits []contract.Wait
	for k := 1; k <= retry.MaxAttempts; k++ {
		waits = append(waits, retry.Wait(retry.Backoff.Delay(k)))
	}
	limit, strategy := fmt.Sprintf("%s, %d deliveries", verdict.Retries(retry.MaxAttempts), retry.MaxAttempts+1), string(retry.Backoff.Strategy)
	if retry.Unlimited {
		limit = fmt.Sprintf("unlimited retries, followed for at least %d", retry.MaxAttempts)
	}
	if retry.Backoff.Strategy == contract.List {
		strategy = "listed"
	}
	text := fmt.Sprintf("%s; %s waits of %s", limit, strategy, times(waits))
	if retry.JitterKind != "" {
		text += fmt.Sprintf(" (%s jitter)", retry.JitterKind)
	}
	return text
}

func times(all []contract.Wait) string {
	var texts []string
	for _, wait := range all[:min(len(all), shownRetries)] {
		texts = append(texts, verdict.StatedWait(wait))
	}
	if len(all) > shownRetries {
		texts = append(texts, "...")
	}
	return strings.Join(texts, ", ")
}

// plannedTimeline prints the longest schedule of a scenario.
func plannedTimeline(operation *contract.Operation, scenario *scenarios.Scenario, shape contract.Shape) string {
	all := schedule.For(operation, scenario, shape, 0)
	var retries []contract.Wait
	var parts []string
	for _, step := range all[len(all)-1].Steps {
		switch step.Sees {
		case schedule.Retry:
			retries = append(retries, step.Wait)
		case schedule.DeadLetter, schedule.Reply:
			parts = append(parts, fmt.Sprint(step.Sees, " at ", verdict.StatedWait(step.Wait)))
		}
	}
	if len(retries) > 0 {
		parts = append([]string{"retry messages at " + times(retries)}, parts...)
	}
	if len(parts) == 0 {
		return "nothing is published"
	}
	return strings.Join(parts, "; ")
}
