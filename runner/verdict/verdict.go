// Package verdict is what a run showed, as plain data that reports print and saved runs hold.
package verdict

import (
	"slices"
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
	Operations []Operation `json:"operations"`
}

// Operation is what a run showed of one operation.
type Operation struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Shape is the retry shape that the probes were held to. It is empty if none was retried.
	Shape contract.Shape `json:"shape,omitempty"`
	// Findings are about the whole operation, such as a policy that was never exercised.
	Findings []Finding `json:"findings,omitempty"`
	// Scenarios is in the order of the plan's.
	Scenarios []Scenario `json:"scenarios"`
	Coverage  []Coverage `json:"coverage,omitempty"`
	Claims    []Claim    `json:"claims,omitempty"`
	// Proof says in a line or two what a pass shows, and Unproved what it does not.
	Proof    string   `json:"proof,omitempty"`
	Unproved []string `json:"unproved,omitempty"`
}

// Claim is one of the six things that a pass says of an operation.
type Claim struct {
	Name ClaimName `json:"name"`
	// Status is Skipped for a claim that does not apply, or that the run could not come to.
	Status   Status `json:"status"`
	Evidence string `json:"evidence,omitempty"`
}

// ClaimName states a claim.
type ClaimName string

// The claims.
const (
	Promises    ClaimName = "it promises something"
	Works       ClaimName = "it works"
	Accounted   ClaimName = "every message is accounted for"
	PolicyHolds ClaimName = "the policy holds everywhere"
	WaitsRight  ClaimName = "the waits are right"
	AllRan      ClaimName = "all that was asked for ran"
)

// Scenario is what a run showed of one scenario.
type Scenario struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Flaky marks a scenario with one bad trial alone and two clean ones.
	Flaky bool `json:"flaky,omitempty"`
	// Summary is one line: what happened, or why the scenario was skipped or is inconclusive.
	Summary string `json:"summary"`
	// Findings are those that stand, the gravest first. An Inconclusive scenario has none when the
	// cause is a finding of its operation or of the run.
	Findings []Finding `json:"findings,omitempty"`
	// Repeats says of each repeat why it was made, and what came of it.
	Repeats []string `json:"repeats,omitempty"`
	// Trials holds every trial; Shown indexes the one that best explains the status.
	Trials   []Trial       `json:"trials,omitempty"`
	Shown    int           `json:"shown"`
	Duration time.Duration `json:"duration"`
}

// Trial is what one trial showed.
type Trial struct {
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

// AllFindings gives those of the run, its operations and their scenarios.
func (v Verdict) AllFindings() []Finding {
	findings := slices.Clone(v.Findings)
	for _, operation := range v.Operations {
		findings = append(findings, operation.Findings...)
		for _, scenario := range operation.Scenarios {
			findings = append(findings, scenario.Findings...)
		}
	}
	return findings
}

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
	// Trial indexes the operation's trials in the history, for a finding of an operation that rests on one.
	Trial *int `json:"trial,omitempty"`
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
	ReplyDuplicate       ID = "reply-duplicate"
	PayloadSchema        ID = "payload-schema"
	HeaderSchema         ID = "header-schema"
	ValueMismatch        ID = "value-mismatch"
	CorrelationLost      ID = "correlation-lost"
	CounterWrong         ID = "counter-wrong"
	OriginalAltered      ID = "original-altered"
	MessageLost          ID = "message-lost"
	ConsumerStuck        ID = "consumer-stuck"
	MessageMisrouted     ID = "message-misrouted"
	CheckFailed          ID = "check-failed"

	// These warn, unless the contract or a flag makes a promise of them.
	KeyLost            ID = "key-lost"
	HeaderLost         ID = "header-lost"
	HeadOfLineBlocking ID = "head-of-line-blocking"
	Flaky              ID = "flaky"

	DeadLetterSlow    ID = "dead-letter-slow"
	ReplyUnexpected   ID = "reply-unexpected"
	NeverCommitted    ID = "never-committed"
	CrashNotSurvived  ID = "crash-not-survived"
	RecordGrows       ID = "record-grows"
	RecoveryNotSeen   ID = "recovery-not-seen"
	PayloadNotChecked ID = "payload-not-checked"

	NothingPromised     ID = "nothing-promised"
	NothingHandled      ID = "nothing-handled"
	CheckNotRun         ID = "check-not-run"
	PolicyNotExercised  ID = "policy-not-exercised"
	WindowsTooWide      ID = "windows-too-wide"
	TooNoisy            ID = "too-noisy"
	LivenessUnknown     ID = "liveness-unknown"
	DependencyNotCalled ID = "dependency-not-called"
	AttemptsNotSeen     ID = "attempts-not-seen"
	HookFailed          ID = "hook-failed"
	NothingRun          ID = "nothing-run"
)

// Worst gives the gravest of the statuses, or Skipped if there is none.
func Worst(statuses ...Status) Status {
	for _, status := range []Status{Failed, Inconclusive, Passed} {
		if slices.Contains(statuses, status) {
			return status
		}
	}
	return Skipped
}

// Status is what a finding of this severity makes of a verdict. A warning makes nothing of it.
func (s Severity) Status() Status {
	switch s {
	case Violation:
		return Failed
	case Warning:
		return Skipped
	}
	return Inconclusive
}
