// Package judge turns a plan and a history into a verdict. It has no clock and does no I/O.
package judge

import (
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// Status is the verdict on a scenario, an operation or a run.
type Status string

// The statuses.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Inconclusive Status = "inconclusive"
	Skipped      Status = "skipped"
)

// Verdict is what a run showed.
type Verdict struct {
	// Status is never Skipped: a run that skipped everything is Inconclusive.
	Status Status `json:"status"`
	// Findings are about the whole run, such as a lost broker.
	Findings []Finding `json:"findings,omitempty"`
	// Operations is in the order of the plan's.
	Operations []OperationVerdict `json:"operations"`
}

// OperationVerdict is what a run showed of one operation.
type OperationVerdict struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Shape is the retry shape that the probes were held to. It is empty if none was retried.
	Shape contract.Shape `json:"shape,omitempty"`
	// Findings are about the whole operation, such as a policy that was never exercised.
	Findings []Finding `json:"findings,omitempty"`
	// Scenarios is in the order of the plan's.
	Scenarios []ScenarioVerdict `json:"scenarios"`
	Coverage  []Coverage        `json:"coverage,omitempty"`
	// Unproved says what a pass does not show.
	Unproved []string `json:"unproved,omitempty"`
}

// ScenarioVerdict is what a run showed of one scenario.
type ScenarioVerdict struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Flaky marks a scenario with one bad trial alone and two clean ones.
	Flaky bool `json:"flaky,omitempty"`
	// Summary is one line: what happened, or why the scenario was skipped or is inconclusive.
	Summary string `json:"summary"`
	// Findings are those that stand, the gravest first. An Inconclusive scenario has none when the
	// cause is a finding of its operation or of the run.
	Findings []Finding `json:"findings,omitempty"`
	// Trials holds every trial; Shown indexes the one that best explains the status.
	Trials   []TrialVerdict `json:"trials,omitempty"`
	Shown    int            `json:"shown"`
	Duration time.Duration  `json:"duration"`
}

// TrialVerdict is what one trial showed.
type TrialVerdict struct {
	// Trial indexes the operation's trials in the history.
	Trial int `json:"trial"`
	// Summary is one line, such as "3 retries after 1.00s, 2.00s, 4.00s, then dead-lettered".
	Summary string `json:"summary"`
	// Disturbance says why the trial does not count, if it does not.
	Disturbance string `json:"disturbance,omitempty"`
	// Findings include suspicions that were not confirmed.
	Findings []Finding `json:"findings,omitempty"`
	Timeline []Step    `json:"timeline,omitempty"`
}

// Severity is what a finding does to a verdict.
type Severity string

// The severities.
const (
	Violation Severity = "violation"
	Doubt     Severity = "inconclusive"
	Warning   Severity = "warning"
)

// Finding is one thing that is wrong, or that stopped a proof.
type Finding struct {
	ID       ID       `json:"id"`
	Severity Severity `json:"severity"`
	// Proven marks a violation that noise cannot explain, and that needs no second trial.
	Proven   bool   `json:"proven,omitempty"`
	Summary  string `json:"summary"`
	Expected string `json:"expected,omitempty"`
	Observed string `json:"observed,omitempty"`
	// Cause is the likely cause, or what to do.
	Cause string `json:"cause,omitempty"`
	// Snippet is YAML to paste into the operation.
	Snippet  string            `json:"snippet,omitempty"`
	Position contract.Position `json:"position,omitzero"`
	Place    *brokers.Place    `json:"place,omitempty"`
}

// Step is one row of a timeline. Its times are measured from the sending of the probe.
type Step struct {
	// Label is such as "retry 2", "dead letter" or "call 3".
	Label string `json:"label"`
	// Window is when the step was allowed, given the step before. It is nil if any time would do.
	Window *Window `json:"window,omitempty"`
	// At is nil for a step that never came.
	At   *time.Duration `json:"at,omitempty"`
	Mark Mark           `json:"mark"`
	// Record indexes the trial's records, or is -1.
	Record int `json:"record"`
}

// Window is the time allowed for a step.
type Window struct {
	From time.Duration `json:"from"`
	Due  time.Duration `json:"due"`
	To   time.Duration `json:"to"`
}

// Mark is how a step compares with the contract.
type Mark string

// The marks.
const (
	OnTime     Mark = "ok"
	Early      Mark = "early"
	Late       Mark = "late"
	Slow       Mark = "slow"
	Missing    Mark = "missing"
	Unexpected Mark = "unexpected"
	// Invalid marks a record that came in time and holds something wrong.
	Invalid Mark = "invalid"
)

// Coverage says what a run showed of one route, or of one message on it.
type Coverage struct {
	// Route is "input", "retry", "deadLetter" or "reply".
	Route   string `json:"route"`
	Address string `json:"address,omitempty"`
	// Message is empty in the row for the route itself.
	Message string  `json:"message,omitempty"`
	Reached Reached `json:"reached"`
}

// Reached is how far a run got with a route or a message.
type Reached string

// The degrees of coverage.
const (
	Proved      Reached = "proved"
	Broken      Reached = "broken"
	NotObserved Reached = "not observed"
	NotChecked  Reached = "not checked"
	LeftOut     Reached = "skipped"
)

// ID names a kind of finding. Each is a heading of docs/findings.md.
type ID string

// The findings, beside those that history.Reason names.
const (
	RetryMissing         ID = "retry-missing"
	RetryTooFew          ID = "retry-too-few"
	RetryTooMany         ID = "retry-too-many"
	RetryEarly           ID = "retry-early"
	RetryLate            ID = "retry-late"
	RetryUnexpected      ID = "retry-unexpected"
	RetryAfterDeadLetter ID = "retry-after-dead-letter"
	RetryMisrouted       ID = "retry-misrouted"
	DeadLetterMissing    ID = "dead-letter-missing"
	DeadLetterUnexpected ID = "dead-letter-unexpected"
	DeadLetterDuplicate  ID = "dead-letter-duplicate"
	ReplyMissing         ID = "reply-missing"
	PayloadSchema        ID = "payload-schema"
	HeaderSchema         ID = "header-schema"
	ValueMismatch        ID = "value-mismatch"
	CorrelationLost      ID = "correlation-lost"
	CounterWrong         ID = "counter-wrong"
	OriginalAltered      ID = "original-altered"
	MessageLost          ID = "message-lost"
	ConsumerStuck        ID = "consumer-stuck"
	Flaky                ID = "flaky"

	DeadLetterSlow    ID = "dead-letter-slow"
	PayloadNotChecked ID = "payload-not-checked"

	PolicyNotExercised  ID = "policy-not-exercised"
	WindowsTooWide      ID = "windows-too-wide"
	TooNoisy            ID = "too-noisy"
	LivenessUnknown     ID = "liveness-unknown"
	DependencyNotCalled ID = "dependency-not-called"
	HookFailed          ID = "hook-failed"
	NothingRun          ID = "nothing-run"
)

// Rules are the settings that a verdict depends on.
type Rules struct {
	// Tolerance is how late a wait may end. Zero means 250 ms or 10%, whichever is more.
	Tolerance time.Duration `json:"tolerance,omitempty"`
	// TimeWarp is how many times faster than ours the service's clock ran; zero is none. The history
	// is in the service's time.
	TimeWarp float64 `json:"timeWarp,omitempty"`
	// FailOnFlaky makes a flaky scenario fail.
	FailOnFlaky bool `json:"failOnFlaky,omitempty"`
}
