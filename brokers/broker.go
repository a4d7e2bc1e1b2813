// Package brokers is what the runner needs of a message broker. The comments here are the contract
// that brokertest holds every adapter to.
package brokers

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Broker is a connection to one broker or cluster. It is safe for concurrent use. Every call ends
// soon after its context does, and errors name the cause and the remedy but never a secret.
type Broker interface {
	Abilities() Abilities
	// Create makes those of the channels that do not exist.
	Create(ctx context.Context, channels []contract.Channel) error
	// Publish returns once the broker has the message. It creates nothing: a channel that does not
	// exist gives ErrNoChannel.
	Publish(ctx context.Context, channel contract.Channel, message Message, partition int32) (Place, error)
	// Watch returns once nothing published from now on can be missed. It takes nothing from any
	// other consumer, and picks up channels that appear later from their start.
	Watch(ctx context.Context, channels []contract.Channel, receive Receiver) (Watch, error)
	// Readers tells who consumes the channels now. Without Abilities.SeesReaders it only lists the
	// channels that exist.
	Readers(ctx context.Context, channels []contract.Channel) (Readers, error)
	// Exposure tells, by address, what a probe on each channel could do to others. What cannot be
	// found out counts as a risk. It publishes nothing and takes nothing. Inputs are marked as Consumed.
	Exposure(ctx context.Context, channels []contract.Channel) (map[string]Exposure, error)
	// Partitions counts the ordered parts of a channel that exists. A queue has one.
	Partitions(ctx context.Context, channel contract.Channel) (int32, error)
	// Progress tells for each place how far the groups that read it have committed. It is empty for a
	// place that no group reads, and for all without Abilities.SeesOffsets.
	Progress(ctx context.Context, places []Place) ([]Progress, error)
	Close() error
}

// Exposure is what speaks against sending probes to a channel. Each text is a clause, and empty if there is no such risk.
type Exposure struct {
	// Shared says why the broker may not be the user's own.
	Shared string
	// Blind says why another reader could go unnoticed, and Remedy how to change that.
	Blind, Remedy string
	// Absent names the groups on a Shared broker that have read the channel and hold no part of it now.
	Absent []string
	// Overwrites says why a message could replace someone else's that has the same key.
	Overwrites string
}

// NotHere is why a broker that is reached over the network is Shared.
const NotHere = "the broker is not on this machine"

// Surveyor is a Broker whose view depends on the operation: one with queues, or several brokers in one.
type Surveyor interface {
	// AbilitiesAt gives the abilities of the broker that a channel is on.
	AbilitiesAt(channel contract.Channel) Abilities
	// Survey is called after Watch and before probes are sent, and again once the service is ready.
	// When it returns, every channel of the operation that is not Unwatched is being watched.
	Survey(ctx context.Context, operation *contract.Operation) (Sight, error)
}

// Mover is a Broker that itself moves the messages which a consumer gives up on.
type Mover interface {
	// MovesTo gives the channel to which an input's settings send them, or one with no address.
	// It is marked as Consumed if it passes them on in turn.
	MovesTo(ctx context.Context, input contract.Channel) (contract.Channel, error)
}

// Sight is what a broker shows of one operation, and what it does for the service.
type Sight struct {
	// Unwatched says for each address that cannot be watched why not, and how to change that.
	Unwatched map[string]string `json:"unwatched,omitempty"`
	// Limit is after how many deliveries the broker itself moves a message to the contract's dead-letter
	// channel, or zero. LimitSetting names that setting and its value.
	Limit        int    `json:"limit,omitempty"`
	LimitSetting string `json:"limitSetting,omitempty"`
	// MoveDelay is how long the broker waits after the last attempt before it moves a message, unless
	// the service asked for a wait of its own.
	MoveDelay time.Duration `json:"moveDelay,omitempty"`
	// InputDelay is how long the broker holds a probe back before the service can have it.
	InputDelay time.Duration `json:"inputDelay,omitempty"`
	// Duplicates is true when the broker itself may deliver a message twice.
	Duplicates bool `json:"duplicates,omitempty"`
}

// Receiver is given each record, in order within a partition and from any goroutine. It does not
// block, and reports whether the record is ours: only then may an adapter remove it from a queue.
type Receiver func(Record) (ours bool)

// Watch is a running observation of channels.
type Watch interface {
	// ReadToEnd returns once the Receiver has had all that the broker held on the addresses when
	// the call began. A lost broker is an error, never silence.
	ReadToEnd(ctx context.Context, addresses []string) error
	Close() error
}

// Tracer is a Broker whose watch gets copies, and so may see messages that nothing keeps.
type Tracer interface {
	// Trace is called when all has been read, and may end the watch of the channel.
	Trace(ctx context.Context, channel contract.Channel) (Trace, error)
}

// Trace is what became of the messages that were seen on a channel. It is zero if they were kept.
type Trace struct {
	// Lost says why they reached no queue, and Unknown why it cannot be told whether they reached the channel's own.
	Lost    string `json:"lost,omitempty"`
	Unknown string `json:"unknown,omitempty"`
}

// ErrNoChannel marks a channel that does not exist on the broker.
var ErrNoChannel = errors.New("no such channel")

// ErrUnwatched marks a channel that cannot be watched, or no longer. Its text follows the channel's name.
var ErrUnwatched = errors.New("cannot be watched")

// ErrRefused marks a message that the broker cannot carry or will not take.
var ErrRefused = errors.New("the broker refuses the message")

// AnyPartition leaves the choice of partition to the key.
const AnyPartition int32 = -1

// Abilities is what a broker lets us see and do.
type Abilities struct {
	SeesReaders bool `json:"seesReaders"`
	SeesOffsets bool `json:"seesOffsets"`
	// Keys and Tombstones tell whether a message can have a key, and a null payload.
	Keys       bool `json:"keys"`
	Tombstones bool `json:"tombstones"`
	// TextOnly is true when a payload must be text that is not empty.
	TextOnly bool `json:"textOnly,omitempty"`
}

// Carries reports whether the bytes can be a payload.
func (a Abilities) Carries(payload []byte) bool { return !a.TextOnly || IsText(payload) }

// IsText reports whether data is one or more of the characters that XML allows, in UTF-8.
func IsText(data []byte) bool {
	return len(data) > 0 && utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}

// Header is one header. A name may repeat.
type Header struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// Message is what is on the wire. A nil Key is no key, and a nil Payload is a tombstone.
type Message struct {
	Key     []byte   `json:"key"`
	Payload []byte   `json:"payload"`
	Headers []Header `json:"headers,omitempty"`
	// Type is for a broker that keeps the kind of a message beside its headers.
	Type string `json:"type,omitempty"`
}

// Header gives the last header of that name.
func (m Message) Header(name string) (value []byte, found bool) {
	for _, header := range m.Headers {
		if header.Name == name {
			value, found = header.Value, true
		}
	}
	return value, found
}

// Marked reports whether the message holds the token of some run's probe.
func (m Message) Marked() bool {
	marked := func(data []byte) bool { return bytes.Contains(data, []byte(scenarios.TokenMark)) }
	return marked(m.Key) || marked(m.Payload) || slices.ContainsFunc(m.Headers, func(header Header) bool { return marked(header.Value) })
}

// Record is a message that was observed.
type Record struct {
	Message
	Place
	// Deliveries is how often the service was given the message, if the broker itself moved it to
	// this channel and kept count. Otherwise it is zero.
	Deliveries int
	// Writer is the same for the records of one producer, and zero if the broker does not tell.
	Writer int64
	// Seen is read from the monotonic clock as soon as the adapter has the record. The time for which
	// the channel's own delay held it back is taken off.
	Seen time.Time
}

// Readers is who consumes which channel, by address. A channel that does not exist has no entry.
type Readers map[string][]Group

// Group is a set of consumers that share one channel's messages.
type Group struct {
	Name string `json:"name"`
	// Settled is true when the group is not rebalancing and holds every partition of the channel.
	Settled bool `json:"settled"`
	// Members identifies, in sorted order, the consumers that hold a part of the channel. A consumer
	// has the same id on every channel, and a restarted one gets a new id.
	Members []string `json:"members"`
}
