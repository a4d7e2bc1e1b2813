// Package scenarios turns a contract into a plan: which probes to send and what must become of each.
package scenarios

import (
	"encoding/json"

	"example.com/contract-test/scenarios/contract"
)

// Plan is all that a run will do, as plain data.
type Plan struct {
	File     string   `json:"file"`
	Title    string   `json:"title,omitempty"`
	Overlays []string `json:"overlays,omitempty"`
	Seed     uint64   `json:"seed"`
	// Filtered is true when scenarios were picked by name. The run then answers only for those.
	Filtered   bool               `json:"filtered,omitempty"`
	Shard      Shard              `json:"shard,omitzero"`
	Operations []*Operation       `json:"operations"`
	Sends      []contract.Send    `json:"sends,omitempty"`
	Channels   []contract.Channel `json:"channels,omitempty"`
	// Unplanned names the flags that asked for a scenario which no operation can have.
	Unplanned []string `json:"unplanned,omitempty"`
}

// Operation is a receive operation and its scenarios.
type Operation struct {
	*contract.Operation
	Scenarios []*Scenario `json:"scenarios"`
	// Spares were not selected. They are sent only to show that the service works, or where time is cheap.
	Spares []*Scenario `json:"spares,omitempty"`
	// Listeners counts the document's operations that receive from the same channel, this one included.
	Listeners int `json:"listeners"`
	// Notes say what was inferred or could not be generated.
	Notes []string `json:"notes,omitempty"`
}

// Kind is where a scenario comes from.
type Kind string

// The kinds of scenario.
const (
	Declared        Kind = "declared"
	Valid           Kind = "valid"
	SchemaViolation Kind = "schema-violation"
	MissingHeader   Kind = "missing-header"
	Unparseable     Kind = "unparseable"
	UnknownSchema   Kind = "unknown-schema"
	Tombstone       Kind = "tombstone"
	DependencyDown  Kind = "dependency"
	Crash           Kind = "crash"
	Burst           Kind = "burst"
)

// Scenario is one probe and what must become of it.
type Scenario struct {
	// Name is unique within the operation, and the same on every run.
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Expect is empty for a generated probe, which may take any route but must then keep to it.
	Expect contract.Outcome `json:"expect,omitempty"`
	// Failures is how many attempts fail: as the probe declares, or as the stand-in will see to.
	Failures int `json:"failures,omitempty"`
	// Dependency indexes the one that fails, and Rejects has it do so with the status that must not be retried.
	Dependency int  `json:"dependency,omitempty"`
	Rejects    bool `json:"rejects,omitempty"`
	// Copies is the size of a Burst.
	Copies   int               `json:"copies,omitempty"`
	Probe    Probe             `json:"probe"`
	Matches  []contract.Match  `json:"matches,omitempty"`
	Before   []contract.Hook   `json:"before,omitempty"`
	Check    []contract.Hook   `json:"check,omitempty"`
	After    []contract.Hook   `json:"after,omitempty"`
	Position contract.Position `json:"position"`
}

// Probe is a message to send. Each trial puts a fresh token wherever it holds Placeholder.
type Probe struct {
	// Message indexes the operation's input messages.
	Message int `json:"message"`
	// Payload is a value to encode; or else Raw is the bytes. With neither it is a tombstone.
	Payload json.RawMessage `json:"payload,omitempty"`
	Raw     []byte          `json:"raw"`
	// Garbled names poison in a registry's wire format. Each trial makes Raw anew, with the real id.
	Garbled string                     `json:"garbled,omitempty"`
	Headers map[string]json.RawMessage `json:"headers,omitempty"`
	Key     json.RawMessage            `json:"key,omitempty"`
	// Stale marks an example that has the token, and also ids which are the same in every trial.
	Stale bool `json:"stale,omitempty"`
	// Correlation is where the probe holds its correlation id, declared or inferred.
	Correlation *contract.Location `json:"correlation,omitempty"`
	// Defect is nil for a probe that keeps the contract.
	Defect *Defect `json:"defect,omitempty"`
}

// Defect is what makes a probe poison.
type Defect struct {
	Description string            `json:"description"`
	Location    contract.Location `json:"location"`
	// Wedging marks bytes that a consumer may never get past.
	Wedging bool `json:"wedging,omitempty"`
}
