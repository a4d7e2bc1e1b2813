package reports_test

import (
	"bytes"
	"fmt"
	"io"
	"time"

	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const (
	ms = time.Millisecond
	// hostile would end a script, a CDATA section and a Markdown fence, and command a terminal and a CI runner.
	hostile = "</script><script>document.title='owned'</script><img src=x>]]>\x00\x1b[31m\u202e\xff\uffff```|'$(id)\n::error::x ##[error]y"
)

type format = func(io.Writer, *reports.Result) error

func render(f format, r *reports.Result) string {
	var out bytes.Buffer
	ExpectWithOffset(1, f(&out, r)).To(Succeed())
	return out.String()
}

func console(style reports.Style) format {
	return func(w io.Writer, r *reports.Result) error { return reports.Console(w, r, style) }
}

func emptyRun() *reports.Result {
	return &reports.Result{
		ToolVersion: "1.2.3", Started: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC),
		Plan: &scenarios.Plan{}, History: &history.History{Operations: map[string]*history.Operation{}},
	}
}

// runOf is a run in which every scenario of every operation passed.
func runOf(operations []string, names ...string) *reports.Result {
	r := emptyRun()
	r.Command, r.Service = []string{"contract-test", "run", "--spec", "orders.yaml"}, []string{"./orders", "--port", "0"}
	r.Plan.File, r.Plan.Title, r.Plan.Seed = "orders.yaml", "Orders", 42
	r.History.Broker, r.History.Duration, r.Verdict.Status = "127.0.0.1:19092", 8200*ms, verdict.Passed
	for _, operation := range operations {
		addOperation(r, operation, names)
	}
	return r
}

func route(address string) contract.Route {
	return contract.Route{Channel: contract.Channel{Address: address}, Messages: []*contract.Message{{Name: "Order"}}}
}

func addOperation(r *reports.Result, name string, names []string) {
	planned := &scenarios.Operation{Operation: &contract.Operation{
		Name: name, Input: route("orders"), Position: contract.Position{File: "orders.yaml", Line: 30, Column: 3},
		Retry: &contract.Retry{
			Route: route("orders-retry"), MaxAttempts: 3, Shapes: []contract.Shape{contract.WaitThenPublish},
			Backoff: contract.Backoff{Strategy: contract.Exponential, Initial: time.Second, Multiplier: 2},
		},
		DeadLetter: &contract.DeadLetter{Route: route("orders-dlq"), Wait: 2 * time.Second},
	}}
	recorded := &history.Operation{}
	operation := verdict.Operation{Name: name, Status: verdict.Passed, Shape: contract.WaitThenPublish, Coverage: []verdict.Coverage{
		{Route: "input", Address: "orders", Reached: verdict.Proved},
		{Route: "retry", Address: "orders-retry", Reached: verdict.Proved},
		{Route: "deadLetter", Address: "orders-dlq", Reached: verdict.Proved},
		{Route: "deadLetter", Address: "orders-dlq", Message: "Order", Reached: verdict.Proved},
		{Route: "reply", Address: "orders-done", Reached: verdict.NotObserved},
	}}
	for i, scenario := range names {
		planned.Scenarios = append(planned.Scenarios, &scenarios.Scenario{
			Name: scenario, Kind: scenarios.Declared, Expect: contract.Exhausted, Probe: scenarios.Probe{Payload: []byte(`{"orderId":"A-1"}`)},
		})
		trial := &history.Trial{Scenario: scenario, Probe: scenario, Purpose: history.First, Token: "t", Sent: record("orders", 0, 0), Closed: 8200 * ms}
		judged := verdict.Trial{Trial: i, Summary: "3 retries after 1.00s, 2.00s, 4.00s, then dead-lettered"}
		for k, due := range []time.Duration{1000 * ms, 3000 * ms, 7000 * ms} {
			addStep(trial, &judged, fmt.Sprintf("retry %d", k+1), "orders-retry", &verdict.Window{From: due - 50*ms, Due: due, To: due + 250*ms}, due+10*ms)
		}
		addStep(trial, &judged, "dead letter", "orders-dlq", &verdict.Window{From: 6910 * ms, Due: 7010 * ms, To: 9010 * ms}, 7020*ms)
		recorded.Trials = append(recorded.Trials, trial)
		operation.Scenarios = append(operation.Scenarios, verdict.Scenario{
			Name: scenario, Status: verdict.Passed, Summary: judged.Summary, Trials: []verdict.Trial{judged}, Duration: 7020 * ms,
		})
	}
	r.Plan.Operations = append(r.Plan.Operations, planned)
	r.History.Operations[name] = recorded
	r.Verdict.Operations = append(r.Verdict.Operations, operation)
}

func record(address string, offset int, at time.Duration) history.Record {
	return history.Record{
		Key: []byte("A-1"), Payload: []byte(`{"orderId":"A-1","total":12.50}`), Headers: []brokers.Header{{Name: "traceId", Value: []byte("abc")}},
		Address: address, Position: brokers.PositionAt(int64(offset)), At: at, By: history.ByToken,
	}
}

func addStep(trial *history.Trial, judged *verdict.Trial, label, address string, window *verdict.Window, at time.Duration) {
	step := verdict.Step{Label: label, Window: window, At: &at, Mark: verdict.OnTime, Record: len(trial.Records)}
	if window == nil {
		step.Mark = verdict.Unexpected
	}
	judged.Timeline = append(judged.Timeline, step)
	trial.Records = append(trial.Records, record(address, len(trial.Records), at))
}

func passingRun() *reports.Result {
	return runOf([]string{"placeOrder"}, "payment is declined", "missing orderId")
}

// fail gives a scenario an early third retry and no dead letter.
func fail(r *reports.Result, operation, scenario int) *verdict.Scenario {
	o := &r.Verdict.Operations[operation]
	s := &o.Scenarios[scenario]
	r.Verdict.Status, o.Status, s.Status = verdict.Failed, verdict.Failed, verdict.Failed
	o.Coverage[1].Reached = verdict.Broken
	s.Summary = "retry 3 came after 1.50s, not 4s"
	s.Findings = []verdict.Finding{{
		ID: verdict.RetryEarly, Severity: verdict.Violation, Summary: s.Summary, Expected: "waits of 1s, 2s, 4s", Observed: "1.01s, 2.00s, 1.50s",
		Cause: "The backoff starts again too soon.", Snippet: "x-contract-test:\n  jitter: 0.2\n",
		Position: contract.Position{File: "orders.yaml", Line: 41, Column: 9, Source: "        multiplier: 2"},
		Place:    &brokers.Place{Address: "orders-retry", Position: brokers.PositionAt(2)},
	}}
	trial := &s.Trials[0]
	trial.Summary, trial.Findings = "3 retries after 1.01s, 2.00s, 1.50s", s.Findings
	trial.Timeline[2].At, trial.Timeline[2].Mark = new(4510*ms), verdict.Early
	trial.Timeline[3].At, trial.Timeline[3].Mark, trial.Timeline[3].Record = nil, verdict.Missing, -1
	return s
}

func failingRun() *reports.Result {
	r := passingRun()
	fail(r, 0, 1)
	r.History.ServiceLog = []string{"listening", "payment declined for A-1"}
	return r
}

// inconclusiveRun has only scenarios that passed or were skipped.
func inconclusiveRun() *reports.Result {
	r := passingRun()
	o := &r.Verdict.Operations[0]
	r.Verdict.Status, o.Status = verdict.Inconclusive, verdict.Inconclusive
	o.Scenarios[1] = verdict.Scenario{Name: "missing orderId", Status: verdict.Skipped, Summary: "the broker is shared"}
	o.Findings = []verdict.Finding{{
		ID: verdict.PolicyNotExercised, Severity: verdict.Doubt, Summary: "no probe used the retries up",
		Cause: "Declare a probe that always fails.", Snippet: "x-contract-test:\n  probes:\n    - expect: exhausted\n",
	}}
	return r
}

func abortedRun(r *reports.Result, reason history.Reason) *reports.Result {
	r.History.Abort = &history.Abort{Reason: reason, Detail: "it ended early", Remedy: "Try again."}
	return r
}

func interruptedRun() *reports.Result { return abortedRun(passingRun(), history.Interrupted) }

// runWith is a failing run that holds text wherever a document, a message or a service could put it.
func runWith(text string) *reports.Result {
	r := runOf([]string{text}, text, "other "+text)
	r.Plan.File, r.Plan.Title, r.Plan.Overlays, r.Plan.Sends = text, text, []string{text}, []contract.Send{{Name: text}}
	r.ToolVersion, r.Service, r.Plan.Operations[0].Notes = text, []string{text}, []string{text}
	r.Plan.Operations[0].Input.Channel.Address = text
	r.History.Broker, r.History.ServiceLog, r.History.Foreign = text, []string{text}, map[string]int{text: 1}
	s := fail(r, 0, 0)
	finding := verdict.Finding{
		ID: verdict.PayloadSchema, Severity: verdict.Violation, Summary: text, Expected: text, Observed: text, Cause: text, Snippet: text,
		Position: contract.Position{File: text, Line: 1, Source: text}, Place: &brokers.Place{Address: text},
	}
	s.Summary, s.Findings, s.Trials[0].Timeline[0].Label = text, []verdict.Finding{finding}, text
	s.Trials = append(s.Trials, verdict.Trial{Summary: text, Disturbance: text})
	o := &r.Verdict.Operations[0]
	o.Findings, o.Unproved, r.Verdict.Findings = s.Findings, []string{text}, s.Findings
	o.Proof, o.Claims, s.Repeats = text, []verdict.Claim{{Name: verdict.ClaimName(text), Evidence: text}}, []string{text}
	r.History.Operations[text].Trials[0].Sent.Payload = []byte(text)
	o.Coverage[0].Address, o.Coverage[0].Message = text, text
	seen := &r.History.Operations[text].Trials[0].Records[0]
	seen.Address, seen.Message = text, brokers.Message{Key: []byte(text), Payload: []byte(text), Headers: []brokers.Header{{Name: text, Value: []byte(text)}}}
	return r
}

// largeRun has ten scenarios in each operation, and a failure in every twentieth operation.
func largeRun(operations int) *reports.Result {
	numbered := func(prefix string, n int) (names []string) {
		for i := range n {
			names = append(names, fmt.Sprintf("%s%d", prefix, i))
		}
		return names
	}
	r := runOf(numbered("operation", operations), numbered("probe ", 10)...)
	for i := 7; i < operations; i += 20 {
		fail(r, i, 3)
	}
	return r
}
