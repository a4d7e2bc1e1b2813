package reports

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
)

// JSON saves the whole run, so that Read gives it back. It goes an operation at a time, since
// encoding a large run in one piece takes more memory than the run did.
func JSON(w io.Writer, r *Result) error {
	// A nil field of the same JSON name hides an embedded one.
	type hidden *struct{}
	out := newJSONWriter(w)
	out.open(struct {
		envelope
		ExitCode int `json:"exitCode"`
		*Result
		Plan    hidden `json:"plan,omitempty"`
		History hidden `json:"history,omitempty"`
		Verdict hidden `json:"verdict,omitempty"`
	}{envelope: envelope{formatName, FormatVersion}, ExitCode: r.ExitCode(), Result: r}, "plan")
	out.open(struct {
		*scenarios.Plan
		Operations hidden `json:"operations,omitempty"`
	}{Plan: r.Plan}, "operations")
	writeEach(out, "[]", r.Plan.Operations, func(o *scenarios.Operation) { out.value(o) })
	out.raw(`},"history":`)
	out.open(struct {
		*history.History
		Operations hidden `json:"operations,omitempty"`
	}{History: r.History}, "operations")
	writeEach(out, "{}", slices.Sorted(maps.Keys(r.History.Operations)), func(name string) {
		out.value(name)
		out.raw(":")
		out.value(r.History.Operations[name])
	})
	out.raw(`},"verdict":`)
	out.open(struct {
		verdict.Verdict
		Operations hidden `json:"operations,omitempty"`
	}{Verdict: r.Verdict}, "operations")
	writeEach(out, "[]", r.Verdict.Operations, func(o verdict.Operation) { out.value(o) })
	out.raw("}}")
	return out.close()
}

func writeEach[T any](out *jsonWriter, brackets string, items []T, write func(T)) {
	if items == nil && brackets == "[]" {
		out.raw("null")
		return
	}
	out.raw(brackets[:1])
	for i, item := range items {
		if i > 0 {
			out.raw(",")
		}
		write(item)
	}
	out.raw(brackets[1:])
}

func writeJSON(w io.Writer, value any) error {
	out := newJSONWriter(w)
	out.value(value)
	return out.close()
}

// jsonWriter writes one line that is safe to print. It does not indent, which would also respell the
// raw values that a plan holds.
type jsonWriter struct {
	out     *bufio.Writer
	encoded bytes.Buffer
	err     error
}

func newJSONWriter(w io.Writer) *jsonWriter { return &jsonWriter{out: bufio.NewWriterSize(w, 64<<10)} }

func (w *jsonWriter) value(value any) { w.raw(w.encode(value)) }

// open writes an object that has members, but for its end, and then the name of one more.
func (w *jsonWriter) open(object any, name string) {
	w.raw(strings.TrimSuffix(w.encode(object), "}") + `,"` + name + `":`)
}

func (w *jsonWriter) encode(value any) string {
	w.encoded.Reset()
	encoder := json.NewEncoder(&w.encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		w.err = err
	}
	return strings.TrimSuffix(w.encoded.String(), "\n")
}

// raw writes JSON text. All that it respells can only stand inside a string, where an escape means the same.
func (w *jsonWriter) raw(text string) {
	text = breakOpenings(text, `\u005b`)
	written := 0
	for at, char := range text {
		if ' ' <= char && char <= '~' || printable(char) {
			continue
		}
		_, _ = w.out.WriteString(text[written:at])
		for _, unit := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(w.out, `\u%04x`, unit)
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		written = at + size
	}
	_, _ = w.out.WriteString(text[written:])
}

func (w *jsonWriter) close() error {
	_ = w.out.WriteByte('\n')
	return errors.Join(w.err, w.out.Flush())
}
