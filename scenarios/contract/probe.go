package contract

import (
	"encoding/json"
	"time"
)

// Outcome is what must become of a probe.
type Outcome string

// The outcomes that a document can ask for.
const (
	Handled   Outcome = "handled"
	Recovered Outcome = "recovered"
	Exhausted Outcome = "exhausted"
	Rejected  Outcome = "rejected"
)

// Probe is a message that a document or an example file asks us to send.
type Probe struct {
	Name   string  `json:"name"`
	Expect Outcome `json:"expect"`
	// Failures is how many attempts of a Recovered probe fail. Zero means at least one.
	Failures int `json:"failures,omitempty"`
	// Message names one of the operation's messages. Empty means the first that the payload fits.
	Message string `json:"message,omitempty"`
	// Payload is sent as it stands. With neither Payload nor Raw, a valid one is generated.
	Payload  json.RawMessage            `json:"payload,omitempty"`
	Raw      *string                    `json:"raw,omitempty"`
	Headers  map[string]json.RawMessage `json:"headers,omitempty"`
	Key      json.RawMessage            `json:"key,omitempty"`
	Matches  []Match                    `json:"matches,omitempty"`
	Before   []Hook                     `json:"before,omitempty"`
	Check    []Hook                     `json:"check,omitempty"`
	After    []Hook                     `json:"after,omitempty"`
	Position Position                   `json:"position"`
}

// Role is what a record is to the operation whose probe caused it.
type Role string

// The roles of a record.
const (
	AsRetry      Role = "retry"
	AsDeadLetter Role = "deadLetter"
	AsReply      Role = "reply"
	// AsSend is a record on the channel of a send operation.
	AsSend Role = "send"
)

// Match is one value that every record of a role must hold. Objects are flattened to their leaves.
type Match struct {
	Role Role `json:"role,omitempty"`
	// Address is the channel of an AsSend match. Such a record must then appear.
	Address  string   `json:"address,omitempty"`
	Location Location `json:"location"`
	// Equals is the value; or else Fits is a JSON Schema for it. With neither it only has to exist.
	Equals json.RawMessage `json:"equals,omitempty"`
	Fits   string          `json:"fits,omitempty"`
	// Advisory makes a mismatch a warning.
	Advisory bool `json:"advisory,omitempty"`
}

// Hook is a shell command or an HTTP call, run before or after a probe, or to check its effect.
type Hook struct {
	Command string    `json:"command,omitempty"`
	HTTP    *HTTPCall `json:"http,omitempty"`
	// Wait is a pause before the hook.
	Wait time.Duration `json:"wait,omitempty"`
	// Timeout is zero for the default.
	Timeout  time.Duration `json:"timeout,omitempty"`
	Position Position      `json:"position"`
}

// HTTPCall is a request and what its answer must be. It is never saved: it may hold credentials.
type HTTPCall struct {
	Method  string            `json:"-"`
	URL     string            `json:"-"`
	Headers map[string]string `json:"-"`
	Body    json.RawMessage   `json:"-"`
	// Status is zero for any 2xx.
	Status int `json:"-"`
	// Matches point into the answer's JSON body, as InPayload.
	Matches []Match `json:"-"`
}
