// Package contracttest runs a contract against a service from Go. The command line is built on it.
//
// This package and its ginkgospecs are the module's public API. The other packages are importable,
// but may change in any release.
package contracttest

import (
	"context"
	"time"

	"example.com/contract-test/brokers/security"
	"example.com/contract-test/runner"
)

// Options says what to test, and against what. Spec and one of Brokers, Server, Command or Service
// are enough. Each field is the flag of `contract-test run` that has a like name.
type Options struct {
	Spec              string
	Overlays          []string
	Examples          []string
	Parameters        map[string]string
	AllowRemoteRefs   bool
	AllowRefsIn       []string
	SubscribeReceives bool

	// Operations and Scenarios are filters. None selects all.
	Operations, Scenarios []string
	// Shard is "i/n".
	Shard string
	// Seed fixes the generated probes. Nil picks one.
	Seed  *uint64
	Crash bool
	Burst int

	// Brokers holds addresses as --broker takes them. With none, and no Server, an embedded broker is started.
	Brokers []string
	// Server names one of the document's servers to connect to.
	Server string
	// ClientProperties is a Java client.properties file. Security outranks it.
	ClientProperties string
	Security         Security
	CreateTopics     bool
	AllowShared      bool
	AllowLoss        bool
	AllowHooks       bool

	// SchemaRegistry is an external one. Without it a service on the embedded broker gets an embedded
	// one, if its contract needs it, under SCHEMA_REGISTRY_URL.
	SchemaRegistry SchemaRegistry
	// WireFormat is "confluent", "bare", or empty to go by the contract.
	WireFormat string

	// Command is a service to launch, and Service one to run in this process until its context ends.
	// Either finds the broker under KAFKA_BOOTSTRAP_SERVERS in its environment.
	Command []string
	Service func(ctx context.Context, env map[string]string) error `json:"-"`
	// Dir is the folder in which Command starts. Empty is this process's.
	Dir string
	// ReadyTimeout is zero for 30 s, or 120 s if the service is ours to start.
	ReadyTimeout time.Duration

	// Tolerance is how late a wait may end, beyond the overhead. Zero is 1 s, plus 250 ms or 10%.
	Tolerance   time.Duration
	FailOnFlaky bool
	// TimeWarp is the most that the virtual clock may gain on real time. Zero is any gain, with real time
	// where that clock cannot be used. RealTime switches it off.
	TimeWarp float64
	// Parallel is how many operations are tested at once. Zero is all.
	Parallel int

	// Progress is told how far the run has come, from any goroutine.
	Progress func(Status) `json:"-"`

	// routesToCome lets a probe expect a route that Discover has yet to draft.
	routesToCome bool
	// inputsToCome has the embedded broker make every topic that the service asks for.
	inputsToCome bool
}

// Security says how to encrypt the connection to a broker and how to sign in.
type Security = security.Settings

// Status is how far a run has come.
type Status = runner.Status

const (
	runningReadyTimeout  = 30 * time.Second
	launchedReadyTimeout = 2 * time.Minute
)

func (o Options) launches() bool { return len(o.Command) > 0 || o.Service != nil }
