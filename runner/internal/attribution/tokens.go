// Package attribution tells whose record a record is.
package attribution

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strings"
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
	prefix string
	// forms are the ways in which a token is written. The first recordForms are looked for in records too.
	forms  []form
	serial atomic.Uint32
}

const recordForms = 4

// form is one way to write a token: so many bytes, with the run's needle at an offset.
type form struct {
	needle         []byte
	offset, length int
	// text gives a text that ends in the token's serial number.
	text func(written []byte) string
}

// LongestToken is the most bytes that a token takes in any form.
const LongestToken = 2 * tokenLength

// NewTokens starts a run's tokens.
func NewTokens() *Tokens {
	var random [7]byte
	_, _ = rand.Read(random[:])
	digits := hex.EncodeToString(random[:])
	t := &Tokens{prefix: fmt.Sprintf("%s%s-4%s-8%s-%s", scenarios.TokenMark, digits[:4], digits[4:7], digits[7:10], digits[10:])}
	lower := func(written []byte) string { return strings.ToLower(string(written)) }
	t.forms = []form{{[]byte(t.prefix), 0, tokenLength, lower}}
	for shift := range 3 {
		// Only the middle is the same whatever stands around the token. Padding may be absent or escaped.
		whole := base64.StdEncoding.AppendEncode(nil, append(make([]byte, shift), t.prefix...))
		t.forms = append(t.forms, form{whole[4 : len(whole)-4], 4, base64.RawStdEncoding.EncodedLen(tokenLength + shift), func(written []byte) string {
			decoded, _ := base64.RawStdEncoding.AppendDecode(nil, written)
			return string(decoded)
		}})
	}
	bare := strings.ReplaceAll(t.prefix, "-", "")
	binary, _ := hex.DecodeString(bare)
	// Microsoft's GUIDs have their first three groups in little-endian order.
	guid := slices.Clone(binary)
	slices.Reverse(guid[:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	// Without the zero at either end, UTF-16 is the same in both byte orders.
	wide := strings.Join(strings.Split(t.prefix, ""), "\x00")
	t.forms = append(t.forms,
		form{[]byte(strings.ToUpper(t.prefix)), 0, tokenLength, lower},
		form{[]byte(bare), 0, len(bare) + serialLength, lower},
		form{[]byte(strings.ToUpper(bare)), 0, len(bare) + serialLength, lower},
		form{binary, 0, len(binary) + serialLength/2, hex.EncodeToString},
		form{guid, 0, len(guid) + serialLength/2, hex.EncodeToString},
		form{[]byte(wide), 0, len(wide) + 2*serialLength, func(written []byte) string { return strings.ReplaceAll(string(written), "\x00", "") }},
	)
	return t
}

// Next gives a token that was never used.
func (t *Tokens) Next() string {
	return fmt.Sprintf("%s%0*x", t.prefix, serialLength, t.serial.Add(1))
}

// Find gives the first of the run's tokens in data, as text or in base64, or "".
func (t *Tokens) Find(data []byte) string {
	for token := range t.all(t.forms[:recordForms], data, 0) {
		return token
	}
	return ""
}

// all gives each of the run's tokens that ends after the first old bytes of data.
func (t *Tokens) all(forms []form, data []byte, old int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, f := range forms {
			for start := max(0, old-f.length+1); start+f.length <= len(data); start++ {
				ahead := bytes.Index(data[start+f.offset:], f.needle)
				if start += ahead; ahead < 0 || start+f.length > len(data) {
					break
				}
				if text := f.text(data[start : start+f.length]); !yield(t.prefix + text[max(0, len(text)-serialLength):]) {
					return
				}
			}
		}
	}
}

// Marked reports whether data holds a token of any run.
func Marked(data []byte) bool { return bytes.Contains(data, []byte(scenarios.TokenMark)) }
