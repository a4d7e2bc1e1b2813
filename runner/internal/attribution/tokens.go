// Package attribution tells whose record a record is.
package attribution

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"sync/atomic"

	"example.com/contract-test/scenarios"
)

const (
	tokenLength  = len(scenarios.Placeholder)
	serialLength = 8
)

// Tokens makes and finds one run's tokens. They share a random prefix, so that a record of someone
// else's is dismissed by a single search.
type Tokens struct {
	prefix []byte
	// encoded is the middle of the prefix in base64, at each of the three alignments.
	encoded [3][]byte
	serial  atomic.Uint32
}

// NewTokens starts a run's tokens.
func NewTokens() *Tokens {
	var random [7]byte
	_, _ = rand.Read(random[:])
	digits := hex.EncodeToString(random[:])
	t := &Tokens{prefix: fmt.Appendf(nil, "%s%s-4%s-8%s-%s", scenarios.TokenMark, digits[:4], digits[4:7], digits[7:10], digits[10:])}
	for shift := range t.encoded {
		whole := base64.StdEncoding.AppendEncode(nil, append(make([]byte, shift), t.prefix...))
		t.encoded[shift] = whole[4 : len(whole)-4]
	}
	return t
}

// Next gives a token that was never used.
func (t *Tokens) Next() string {
	return fmt.Sprintf("%s%0*x", t.prefix, serialLength, t.serial.Add(1))
}

// Find gives the first of the run's tokens in data, as text or in base64, or "".
func (t *Tokens) Find(data []byte) string {
	if token := t.findPlain(data); token != "" {
		return token
	}
	for shift, needle := range t.encoded {
		if at := bytes.Index(data, needle) - 4; at >= 0 {
			// Padding may be absent or escaped, so decoding stops with the token.
			text := data[at:min(len(data), at+base64.RawStdEncoding.EncodedLen(tokenLength+shift))]
			decoded, _ := base64.RawStdEncoding.AppendDecode(nil, text)
			return t.findPlain(decoded)
		}
	}
	return ""
}

func (t *Tokens) findPlain(data []byte) string {
	if at := bytes.Index(data, t.prefix); at >= 0 && at+tokenLength <= len(data) {
		return string(data[at : at+tokenLength])
	}
	return ""
}

// Marked reports whether data holds a token of any run.
func Marked(data []byte) bool { return bytes.Contains(data, []byte(scenarios.TokenMark)) }
