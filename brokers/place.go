package brokers

import (
	"encoding/json"
	"strconv"
)

// Place is where a message stands.
type Place struct {
	Address   string   `json:"address"`
	Partition int32    `json:"partition"`
	Position  Position `json:"offset"`
}

// WholePartition gives the place without its position.
func (p Place) WholePartition() Place { return Place{Address: p.Address, Partition: p.Partition} }

// Position tells a message from the others of its partition. Only the broker that gave it knows what
// comes before or after. The zero Position is that of a broker which has none.
type Position struct {
	number int64
	known  bool
}

// PositionAt is for adapters, and for reading the origin that a record names.
func PositionAt(number int64) Position {
	if number < 0 {
		return Position{}
	}
	return Position{number, true}
}

// Known reports whether the broker gave a position.
func (p Position) Known() bool { return p.known }

// Number is for the adapter that gave the position. It is -1 if there is none.
func (p Position) Number() int64 {
	if !p.known {
		return -1
	}
	return p.number
}

func (p Position) String() string { return strconv.FormatInt(p.Number(), 10) }

// MarshalJSON implements json.Marshaler.
func (p Position) MarshalJSON() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Position) UnmarshalJSON(text []byte) error {
	var number int64
	err := json.Unmarshal(text, &number)
	*p = PositionAt(number)
	return err
}

// Progress is how far a channel's readers have got with one message.
type Progress string

// The kinds of progress.
const (
	// Consumed means that a group has committed past the message.
	Consumed Progress = "consumed"
	// Pending means that it is the first message that no group has committed.
	Pending Progress = "pending"
	// Behind means that an earlier message is not committed either.
	Behind Progress = "behind"
)
