package payload

import (
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"example.com/contract-test/scenarios/contract"
)

// A frame is a magic byte, a schema's id, and for Protobuf the message indexes. It stands before the
// body, or by itself in a header.

// ID is a schema's id in a registry: a number, or in a header also a GUID. The empty one is none.
type ID string

// NumberID gives the ID that is a number.
func NumberID(number int) ID { return ID(strconv.Itoa(number)) }

// Number is false for a GUID.
func (id ID) Number() (int, bool) {
	number, err := strconv.Atoi(string(id))
	return number, err == nil
}

// unknownID is far past the ids that a registry hands out.
const unknownID = math.MaxInt32 - 1

// Issuable reports whether a registry could have handed out the id.
func (id ID) Issuable() bool {
	if number, isNumber := id.Number(); isNumber {
		return number > 0 && number < unknownID
	}
	return id != ""
}

// The headers that hold the frames of a payload and a key.
const (
	ValueIDHeader = "__value_schema_id"
	KeyIDHeader   = "__key_schema_id"
)

// IDInHeader reports whether the Kafka binding puts a message's frames in headers.
func IDInHeader(message *contract.Message) bool { return message.Registry.IDLocation == "header" }

// FourByteIDs reports whether a schemaIdPayloadEncoding is one that can be read.
func FourByteIDs(encoding string) bool {
	return encoding == "confluent" || encoding == "apicurio-legacy" || encoding == "4"
}

// Wire is a payload, and the value of its record's ValueIDHeader if it has one.
type Wire struct{ Payload, IDHeader []byte }

// ID gives the id that stands where the message's binding says, or none.
func (w Wire) ID(message *contract.Message) ID {
	if IDInHeader(message) {
		id, _ := headerID(w.IDHeader)
		return id
	}
	if number, isFramed := prefixID(w.Payload); isFramed {
		return NumberID(number)
	}
	return ""
}

func prefixID(data []byte) (int, bool) {
	number, _, err := new(sr.ConfluentHeader).DecodeID(data)
	return number, err == nil
}

// LooksFramed reports whether data starts with an id as small as those of registries are.
func LooksFramed(data []byte) bool {
	number, ok := prefixID(data)
	return ok && number > 0 && number < 1<<24
}

func headerID(header []byte) (id ID, indexes []byte) {
	number, guid, indexes, err := new(sr.ConfluentHeader).DecodeIDOrGUID(header)
	if err == nil && guid == "" {
		return NumberID(number), indexes
	}
	return ID(guid), indexes
}

// Body gives a message's payload without its frame, or as it is if it has none.
func Body(message *contract.Message, data []byte) []byte {
	_, body, err := new(sr.ConfluentHeader).DecodeID(data)
	if err == nil && message.Payload.Format == contract.Protobuf {
		_, body, err = new(sr.ConfluentHeader).DecodeIndex(body, maxNesting)
	}
	if err != nil || IDInHeader(message) {
		return data
	}
	return body
}

func (c *framedCodec) frame(id ID) []byte {
	if frame, err := new(sr.ConfluentHeader).AppendEncodeGUID(nil, string(id), c.indexes); err == nil {
		return frame
	}
	number, _ := id.Number()
	frame, _ := new(sr.ConfluentHeader).AppendEncode(nil, number, c.indexes) // it never fails
	return frame
}
