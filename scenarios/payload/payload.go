// Package payload validates, generates, breaks and encodes what messages carry.
//
// A value is what encoding/json gives with UseNumber: nil, bool, string, json.Number, []any or
// map[string]any. Every format decodes to that, so the rest of the program knows no format.
package payload

import (
	"errors"
	"math/rand/v2"
)

// ErrUnreadable marks a format that cannot be read. Such a payload is reported as not checked.
var ErrUnreadable = errors.New("unreadable format")

// Codec is one schema and its encoding on the wire. It is safe for concurrent use, does no I/O, and
// never changes a value that it is given.
type Codec interface {
	// Validate lists how value breaks the schema, in a stable order.
	Validate(value any) []Violation
	// Generate gives a value that Validate accepts, or an error that names the obstacle.
	Generate(random *rand.Rand) (any, error)
	// Break gives variants of valid that Validate refuses and Encode accepts, each wrong in one
	// place, the most telling first. There are none if the schema allows everything.
	Break(valid any) []Broken
	// Garble gives bytes that Decode refuses and that hold token as text. There are none if the
	// encoding allows any bytes.
	Garble(token string) []Garbled
	Encode(value any) ([]byte, error)
	// Decode parses data without validating it.
	Decode(data []byte) (any, error)
}

// Violation is one way in which a value breaks a schema.
type Violation struct {
	// Path leads to the field at fault; for a missing field, to where it should be.
	Path    []string
	Missing bool
	// Expected and Observed are short phrases, such as "a date-time" and `"2026-01-19"`.
	Expected string
	Observed string
}

// Broken is a value that breaks its schema in one place.
type Broken struct {
	Value any
	Path  []string
	// Defect says what is wrong, such as "required field /orderId is missing".
	Defect string
}

// Garbled is bytes that do not parse.
type Garbled struct {
	// Name is the scenario's name, such as "unparseable bytes".
	Name  string
	Bytes []byte
}
