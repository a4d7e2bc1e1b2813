// Package contract is the version-neutral model of what a service promises. It is plain data:
// saved runs hold it as JSON, so the JSON names are part of the saved-run format.
package contract

import (
	"encoding/json"
	"slices"
	"time"
)

// Contract is one document with its overlays applied and its references resolved.
type Contract struct {
	File     string   `json:"file"`
	Title    string   `json:"title,omitempty"`
	Overlays []string `json:"overlays,omitempty"`
	Servers  []Server `json:"servers,omitempty"`
	// Channels holds every channel that has an address, used by an operation or not.
	Channels []Channel `json:"channels,omitempty"`
	// Operations are the receive operations, in document order.
	Operations []*Operation `json:"operations"`
	Sends      []Send       `json:"sends,omitempty"`
}

// Server is an entry of the document's servers, with its variables filled in.
type Server struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Host     string `json:"host"`
	Path     string `json:"path,omitempty"`
	// RegistryURL and RegistryVendor are from the Kafka server binding.
	RegistryURL    string `json:"registryUrl,omitempty"`
	RegistryVendor string `json:"registryVendor,omitempty"`
}

// Channel is a topic, queue or routing key, with its parameters filled in.
type Channel struct {
	Name    string `json:"name,omitempty"`
	Address string `json:"address,omitempty"`
	// Servers names where the channel lives; none means all.
	Servers    []string     `json:"servers,omitempty"`
	Partitions int32        `json:"partitions,omitempty"`
	AMQP       *AMQPBinding `json:"amqp,omitempty"`
	SQS        *SQSBinding  `json:"sqs,omitempty"`
	// Invented marks a reply channel whose address is ours to choose, so that nobody else has made it.
	Invented bool `json:"invented,omitempty"`
	// Consumed is set on a channel to watch that the service reads, so that nothing is taken from it.
	Consumed bool `json:"-"`
	// New is set on a topic to watch that was made during the run, so that what it holds already is read too.
	New bool `json:"-"`
}

// AMQPBinding is what the AMQP channel binding says of the topology.
type AMQPBinding struct {
	IsQueue      bool   `json:"isQueue,omitempty"`
	Queue        string `json:"queue,omitempty"`
	Exchange     string `json:"exchange,omitempty"`
	ExchangeType string `json:"exchangeType,omitempty"`
	// VirtualHost is empty unless the binding states one.
	VirtualHost string `json:"vhost,omitempty"`
}

// SQSBinding is what the SQS channel binding says of a queue's settings. A nil one is not stated.
type SQSBinding struct {
	VisibilityTimeout *time.Duration `json:"visibilityTimeout,omitempty"`
	DeliveryDelay     *time.Duration `json:"deliveryDelay,omitempty"`
	// RedrivesTo names the queue that a message is moved to after MaxReceiveCount receives.
	RedrivesTo      string `json:"redrivesTo,omitempty"`
	MaxReceiveCount int    `json:"maxReceiveCount,omitempty"`
}

// Route is a channel and the messages allowed on it. A record must fit one of them.
type Route struct {
	Channel  Channel    `json:"channel"`
	Messages []*Message `json:"messages,omitempty"`
	Position Position   `json:"position"`
}

// Operation is something that the service receives, and all that may follow from it.
type Operation struct {
	Name       string      `json:"name"`
	Input      Route       `json:"input"`
	Reply      *Reply      `json:"reply,omitempty"`
	Retry      *Retry      `json:"retry,omitempty"`
	DeadLetter *DeadLetter `json:"deadLetter,omitempty"`
	// Original is where retry and dead-letter messages hold the probe's payload unchanged.
	Original *Location `json:"original,omitempty"`
	// Preserved names what else they keep of it: the key, the headers or both.
	Preserved []Location `json:"preserved,omitempty"`
	// AttemptTime is the longest that an attempt and its pickup take, or zero if that is to be measured.
	AttemptTime  time.Duration `json:"attemptTime,omitempty"`
	Probes       []Probe       `json:"probes,omitempty"`
	Dependencies Dependencies  `json:"dependency,omitempty"`
	Position     Position      `json:"position"`
	// Pointer is the keys that lead to the operation in its document, for drafting overlays.
	Pointer []string `json:"pointer,omitempty"`
}

// Send is an operation by which the service publishes. It gets no scenario.
type Send struct {
	Name string `json:"name"`
	Route
}

// Reply is the route of a successful outcome.
type Reply struct {
	Route
	// AddressAt is where a request names the reply's address. The channel's address is then the
	// one that probes ask for.
	AddressAt *Location `json:"addressAt,omitempty"`
}

// DefaultDeadLetterWait applies when a document states no wait.
const DefaultDeadLetterWait = 10 * time.Second

// DeadLetter is the route of a message that is given up on.
type DeadLetter struct {
	Route
	// Wait is a deadline that starts when the last attempt is due.
	Wait time.Duration `json:"wait"`
}

// Message describes one kind of message. A nil schema allows anything.
type Message struct {
	Name string `json:"name"`
	// ContentType is empty when neither the message nor the document states one.
	ContentType string    `json:"contentType,omitempty"`
	Payload     *Schema   `json:"payload,omitempty"`
	Headers     *Schema   `json:"headers,omitempty"`
	Key         *Schema   `json:"key,omitempty"`
	Correlation *Location `json:"correlation,omitempty"`
	Examples    []Example `json:"examples,omitempty"`
	Registry    Registry  `json:"registry,omitzero"`
	// AMQPType is the AMQP message binding's messageType.
	AMQPType string   `json:"amqpType,omitempty"`
	Position Position `json:"position"`
}

// Registry is what the Kafka message binding says of a schema registry.
type Registry struct {
	IDLocation     string `json:"idLocation,omitempty"`
	IDEncoding     string `json:"idEncoding,omitempty"`
	LookupStrategy string `json:"lookupStrategy,omitempty"`
	// Framed is true when the message travels in the registry's wire format. A run decides it.
	Framed bool `json:"framed,omitempty"`
}

// Example is an entry of a message's examples.
type Example struct {
	Name    string                     `json:"name,omitempty"`
	Payload json.RawMessage            `json:"payload,omitempty"`
	Headers map[string]json.RawMessage `json:"headers,omitempty"`
}

// SchemaFormat is the language of a schema. Any other value is a schemaFormat that we cannot read.
type SchemaFormat string

// The schema languages that can be read.
const (
	JSONSchema SchemaFormat = "json-schema"
	Avro       SchemaFormat = "avro"
	Protobuf   SchemaFormat = "protobuf"
)

// Schema is self-contained: reading it needs no file and no network.
type Schema struct {
	Format SchemaFormat `json:"format"`
	// Source is JSON for JSON Schema and Avro, and .proto text for Protobuf. Every $ref of a JSON
	// Schema points inside Source.
	Source string `json:"source,omitempty"`
	// Imports holds the .proto files that Source imports, by import path.
	Imports map[string]string `json:"imports,omitempty"`
	// RegistryPath is where a registry has the schema. Source is empty until it is fetched.
	RegistryPath string   `json:"registryPath,omitempty"`
	Position     Position `json:"position"`
}

// Unfetched reports whether the schema is still to be fetched from a registry.
func (s *Schema) Unfetched() bool { return s != nil && s.Source == "" && s.RegistryPath != "" }

// Binary reports whether the schema is Avro or Protobuf.
func (s *Schema) Binary() bool { return s != nil && (s.Format == Avro || s.Format == Protobuf) }

// Routes gives the operation's retry, dead-letter and reply routes, as far as it has them.
func (o *Operation) Routes() []Route {
	var routes []Route
	if o.Retry != nil {
		routes = append(routes, o.Retry.Route)
	}
	if o.DeadLetter != nil {
		routes = append(routes, o.DeadLetter.Route)
	}
	if o.Reply != nil {
		routes = append(routes, o.Reply.Route)
	}
	return routes
}

// Promises reports whether anything must follow from a message: a route, or a message that a probe expects.
func (o *Operation) Promises() bool {
	return len(o.Routes()) > 0 || slices.ContainsFunc(o.Probes, func(probe Probe) bool { return len(probe.Matches) > 0 })
}

// Unlimited reports whether the operation must never give up on a message that fails.
func (o *Operation) Unlimited() bool { return o.Retry != nil && o.Retry.Unlimited }

// ShowsHandling reports whether a message that is handled gives a reply or a call.
func (o *Operation) ShowsHandling() bool { return o.Reply != nil || len(o.Dependencies) > 0 }

// ShowsOutcome reports whether the end of a message that is being retried can be seen.
func (o *Operation) ShowsOutcome() bool {
	if o.Unlimited() {
		return o.ShowsHandling()
	}
	return o.DeadLetter != nil
}

// RoleOf says what a record at an address is to the operation.
func (o *Operation) RoleOf(address string) Role {
	switch {
	case o.DeadLetter != nil && address == o.DeadLetter.Channel.Address:
		return AsDeadLetter
	case o.Retry != nil && (address == o.Retry.Channel.Address || slices.Contains(o.Retry.Addresses, address)):
		return AsRetry
	case o.Reply != nil && address == o.Reply.Channel.Address:
		return AsReply
	}
	return AsSend
}

// Route gives the route of a role, if the operation has it.
func (o *Operation) Route(role Role) (route Route, declared bool) {
	switch {
	case role == AsRetry && o.Retry != nil:
		return o.Retry.Route, true
	case role == AsDeadLetter && o.DeadLetter != nil:
		return o.DeadLetter.Route, true
	case role == AsReply && o.Reply != nil:
		return o.Reply.Route, true
	}
	return Route{}, false
}
