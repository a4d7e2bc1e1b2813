// Package history is the record of a run: what was sent and what was seen, as plain data.
// Every time is measured from the start of the run on the runner's monotonic clock.
package history

import (
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// History is all that the judge knows of a run.
type History struct {
	// Broker names the brokers, without credentials.
	Broker string `json:"broker"`
	// Operations is keyed by the operation's name.
	Operations map[string]*Operation `json:"operations"`
	// Stalls are the times at which the runner itself was held up.
	Stalls []Span `json:"stalls,omitempty"`
	// Foreign counts the records that no probe caused, by address. They are never kept.
	Foreign map[string]int `json:"foreign,omitempty"`
	// ServiceLog is the lines of a launched service's output that bear on the verdict.
	ServiceLog []string      `json:"serviceLog,omitempty"`
	Abort      *Abort        `json:"abort,omitempty"`
	Duration   time.Duration `json:"duration"`
	// Skipped is the part of Duration that a virtual clock jumped over, and ClockNote why it did not do more.
	Skipped   time.Duration `json:"skipped,omitempty"`
	ClockNote string        `json:"clockNote,omitempty"`
}

// Elapsed is the real time that the run took.
func (h *History) Elapsed() time.Duration { return h.Duration - h.Skipped }

// InRealTime gives a stretch of the history its share of that.
func (h *History) InRealTime(d time.Duration) time.Duration {
	return d - time.Duration(float64(d)*float64(h.Skipped)/float64(max(1, h.Duration)))
}

// Span is a stretch of time.
type Span struct {
	From time.Duration `json:"from"`
	To   time.Duration `json:"to"`
}

// Abort is why a run, or one operation, ended early.
type Abort struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// ClockStopped ends a run that was to be on the virtual clock.
func ClockStopped(why string) *Abort {
	return &Abort{ClockNotMoved, "the virtual clock cannot be used: " + why, "leave --time-warp out to go on in real time, or shorten the delays with an overlay and the service's test settings"}
}

// Reason is the kind of an Abort, and the id of the finding that reports it.
type Reason string

// The reasons to end early.
const (
	BrokerUnreachable Reason = "broker-unreachable"
	BrokerLost        Reason = "broker-lost"
	ServiceNotReady   Reason = "service-not-ready"
	ServiceGone       Reason = "service-gone"
	SharedInput       Reason = "shared-input"
	SetupFailed       Reason = "setup-failed"
	NotObservable     Reason = "not-observable"
	ClockNotMoved     Reason = "clock-not-moved"
	Interrupted       Reason = "interrupted"
	// Unusable is wrong usage, or a document that cannot be used.
	Unusable Reason = "unusable"
)

// Operation is what happened to one operation's probes.
type Operation struct {
	Trials []*Trial `json:"trials"`
	// Skipped gives the reason for each scenario that was left out, by name.
	Skipped map[string]string `json:"skipped,omitempty"`
	Sight   brokers.Sight     `json:"sight,omitzero"`
	// DeadLetters is what became of those that were seen as copies.
	DeadLetters brokers.Trace `json:"deadLetters,omitzero"`
	// Partitions counts those of the input. It is zero if that was not asked.
	Partitions int32 `json:"partitions,omitempty"`
	// JustJoined is true when the service took the input only as the run began, and may have skipped to its end.
	JustJoined bool `json:"justJoined,omitempty"`
	// SeesInputs is true when the other operations' inputs were watched too.
	SeesInputs bool `json:"seesInputs,omitempty"`
	// Unclaimed counts, by address, the records on a broker of our own that no probe could be told from.
	// Calls to the stand-in count under "".
	Unclaimed map[string]int `json:"unclaimed,omitempty"`
	// Killed is when the run first killed the service, which may then repeat earlier work.
	Killed time.Duration `json:"killed,omitempty"`
	// UnaskedCrash is a trial in which the service was killed, after all others and without --crash.
	UnaskedCrash *Trial `json:"unaskedCrash,omitempty"`
	// Writers holds the registry's schemas of the ids that its probes and records name. An id that the
	// registry lacks is left out, and one that it could not be asked about is Unfetched.
	Writers map[payload.ID]*contract.Schema `json:"writers,omitempty"`
	// Rebalances are the times at which the consumers of its channels changed.
	Rebalances []Span `json:"rebalances,omitempty"`
	// Lags are the times at which the broker was slow to answer us, and so probably the service too.
	Lags  []Span `json:"lags,omitempty"`
	Abort *Abort `json:"abort,omitempty"`
}

// Writer gives the registry's schema of an id, or nil.
func (o *Operation) Writer(id payload.ID) *contract.Schema { return o.Writers[id] }

// Purpose is why a trial was run.
type Purpose string

// The purposes of a trial.
const (
	// First is a scenario's first trial, which may share the service with other probes.
	First Purpose = "first"
	// Copy sends a probe again beside the first, and Latecomer during another's longest wait.
	Copy      Purpose = "copy"
	Latecomer Purpose = "latecomer"
	// Sample is one of many more that use the policy up where time is cheap. That they queue says nothing of the service.
	Sample Purpose = "sample"
	// Witness follows poison or an unfinished probe, to show that the service still works.
	Witness Purpose = "witness"
	// Confirming tries a suspicion again, alone.
	Confirming Purpose = "confirming"
	// Clearing tries it again beside other operations' probes, and so can clear it but not confirm it.
	Clearing Purpose = "clearing"
	// Scouting looks for a service that has no consumer group. It is not judged.
	Scouting Purpose = "scouting"
	// Liveness is a Witness, in older saved runs, that was watched only until its first sign.
	Liveness Purpose = "liveness"
)

// Doubt is why a probe was tried again.
type Doubt string

// The doubts.
const (
	WrongTime   Doubt = "a wait was off"
	Ambiguous   Doubt = "the waits also fit a mistake"
	Misplaced   Doubt = "a record was missing or extra, perhaps by no fault of the service"
	Duplicated  Doubt = "the service may have taken a copy for a duplicate"
	Unspared    Doubt = "it was dead-lettered beside failing messages"
	SharedCall  Doubt = "it shared a call that was made to fail"
	CalledAgain Doubt = "its call came again after it had succeeded"
	HeldUp      Doubt = "it was held up behind other messages"
)

// Trial is one sending of a probe, and all that it caused.
type Trial struct {
	// Scenario is the one that the trial speaks for. Probe names the scenario whose probe it sent,
	// which is another for a witness, a crash and a burst.
	Scenario string  `json:"scenario"`
	Probe    string  `json:"probe"`
	Purpose  Purpose `json:"purpose"`
	// Because is set on a repeat.
	Because Doubt `json:"because,omitempty"`
	// Alone is true when every earlier probe had drained.
	Alone bool `json:"alone,omitempty"`
	// Round numbers a scenario's tries from 0. Trials that were sent together share one.
	Round int    `json:"round"`
	Token string `json:"token"`
	// Sent is the message, where it landed, and the time just before it was published, plus the Sight's InputDelay.
	Sent    Record   `json:"sent"`
	Records []Record `json:"records,omitempty"`
	// Surplus counts records that were not kept because their channel already had far too many of the trial.
	Surplus int    `json:"surplus,omitempty"`
	Calls   []Call `json:"calls,omitempty"`
	// Crash lasts from the kill to the restarted service being ready.
	Crash *Span `json:"crash,omitempty"`
	// Hooks holds the hooks and checks that did not succeed. Checked is true once the probe's checks have run.
	Hooks   []HookFailure `json:"hooks,omitempty"`
	Checked bool          `json:"checked,omitempty"`
	// Closed is when watching ended with every channel read to its end. Until then it is zero, and
	// the absence of a record means nothing.
	Closed time.Duration `json:"closed,omitempty"`
	// Progress is what the broker last said of the probe, or of its latest retry message.
	Progress Progress `json:"progress,omitempty"`
}

// Progress is how far the service got with a message. Empty means that it could not be seen.
type Progress string

// The kinds of progress.
const (
	Consumed Progress = "consumed"
	// Pending means that a consumer holds the partition and has not committed past the message.
	Pending Progress = "pending"
	// Behind means that the consumer has not committed as far as the run's first message on that partition.
	Behind Progress = "behind"
	// Abandoned means that the consumer that held the partition is gone.
	Abandoned Progress = "abandoned"
)

// Record is a message on the broker.
type Record struct {
	brokers.Message
	brokers.Place
	At time.Duration `json:"at"`
	// Deliveries is the broker's count of attempts, on a record that the broker itself moved.
	Deliveries int `json:"deliveries,omitempty"`
	// By is how the record was tied to its probe.
	By Attribution `json:"by,omitempty"`
}

// Wire gives what of a message its payload is read from.
func Wire(message brokers.Message) payload.Wire {
	header, _ := message.Header(payload.ValueIDHeader)
	return payload.Wire{Payload: message.Payload, IDHeader: header}
}

// Attribution is what tied a record to a probe.
type Attribution string

// The attributions. Only the first three cannot be mistaken.
const (
	ByToken       Attribution = "token"
	ByOrigin      Attribution = "origin offset"
	BySoleCopy    Attribution = "copy of a payload that nothing else had"
	ByCorrelation Attribution = "correlation id"
	ByCopy        Attribution = "copy of the payload"
	ByID          Attribution = "id in the payload"
	ByTime        Attribution = "time"
)

// Certain reports whether the record cannot be another probe's.
func (r Record) Certain() bool { return r.By == ByToken || r.By == ByOrigin || r.By == BySoleCopy }

// Call is a request that reached the dependency's stand-in.
type Call struct {
	Span
	// Dependency indexes the operation's.
	Dependency int `json:"dependency,omitempty"`
	// Request is the method and path. Of a relay's call it says only whether the link was encrypted.
	Request string `json:"request"`
	Failed  bool   `json:"failed"`
	// Shared is true if the call was also another probe's, and ForOthers if it failed only for that one's sake.
	Shared    bool `json:"shared,omitempty"`
	ForOthers bool `json:"forOthers,omitempty"`
	// Repeats counts how often a driver at once sent again what the relay had cut.
	Repeats int `json:"repeats,omitempty"`
	// By is ByToken or ByTime.
	By Attribution `json:"by,omitempty"`
}

// The requests of a relay's calls.
const (
	PlainLink     = "tcp"
	EncryptedLink = "tcp, encrypted"
)

// MostRepeats is how many repeats of one call the relay cuts. A driver that goes on would never let the attempt fail.
const MostRepeats = 30

// HookFailure is a hook or a check that did not succeed.
type HookFailure struct {
	After bool `json:"after"`
	Check bool `json:"check,omitempty"`
	// Index is the hook's place in its list.
	Index int `json:"index"`
	// Mismatch is true when an HTTP call was answered or a check ran to its end, but not as the contract says.
	Mismatch bool   `json:"mismatch,omitempty"`
	Advisory bool   `json:"advisory,omitempty"`
	Detail   string `json:"detail"`
}
