package judge

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// withCorrelation adds a lost correlation id to the schema findings, naming a missing header once.
func (in inspector) withCorrelation(seen inspection) []Finding {
	from, at := in.source.Probe.Correlation, seen.message.Correlation
	if from == nil || in.role == contract.AsSend {
		return seen.findings
	}
	if headers, err := in.codecs.Headers(seen.message); at == nil && err == nil && from.Part == contract.InHeader && headers.Declares(from.Path[0]) {
		at = from
	}
	sent, wasSent := in.sent.at(*from)
	if at == nil || !wasSent || at.Part == contract.InPayload && seen.contents.codec == nil {
		return seen.findings
	}
	got, found := seen.contents.at(*at)
	if found && sameValue(got, sent) {
		return seen.findings
	}
	if !found && at.Part == contract.InHeader {
		missing := fmt.Sprintf("header %s is missing", at.Path[0])
		if i := slices.IndexFunc(seen.findings, func(f Finding) bool { return strings.Contains(f.Summary, missing) }); i >= 0 {
			seen.findings[i].Cause += "; without it the correlation id is lost too (" + string(CorrelationLost) + ")"
			return seen.findings
		}
	}
	return append(seen.findings, Finding{
		ID: CorrelationLost, Severity: Violation, Proven: true, Position: orPosition(at.Position, seen.message.Position),
		Summary:  "does not carry the probe's correlation id at " + at.String(),
		Expected: excerpt(sent, true), Observed: excerpt(got, found),
		Cause: "the service builds a new message and does not copy the id from the original",
	})
}

func orPosition(position, fallback contract.Position) contract.Position {
	if position.File == "" {
		return fallback
	}
	return position
}

func (in inspector) original(seen inspection) []Finding {
	at := in.plan.Original
	if at == nil || in.role != contract.AsRetry && in.role != contract.AsDeadLetter || in.sent.Payload == nil {
		return nil
	}
	whole := at.Part == contract.InPayload && len(at.Path) == 0
	got, found := seen.contents.at(*at)
	switch {
	case whole && bytes.Equal(seen.contents.Payload, in.sent.Payload):
		return nil
	case !whole && seen.contents.codec == nil && at.Part == contract.InPayload:
		return nil
	case !whole && !seen.contents.hasValue() && at.Part == contract.InPayload && seen.violations() > 0:
		// That the payload cannot be read is the cause, and has been said.
		return nil
	case !in.sent.hasValue() && in.sent.codec != nil && (!whole || len(seen.contents.Payload) > 0):
		return nil
	case found && in.sent.hasValue() && sameValue(got, in.sent.value):
		return nil
	case found && !whole && in.isBinaryOriginal(got):
		return nil
	case in.sent.codec == nil && len(seen.contents.Payload) > 0 && (whole || found):
		return []Finding{notChecked(in.sent, at.String()+" holds the probe's payload", orPosition(at.Position, in.plan.Position))}
	case whole && seen.contents.codec == nil && len(seen.contents.Payload) > 0:
		return []Finding{notChecked(seen.contents, at.String()+" holds the probe's payload", orPosition(at.Position, in.plan.Position))}
	}
	if in.sent.hasValue() && found && got != nil && !in.canHoldOriginal(seen) {
		text, _ := got.(string)
		if in.source.Probe.Defect != nil || !whole && in.holdsSentBytes(text) {
			return nil
		}
	}
	return []Finding{{
		ID: OriginalAltered, Severity: Violation, Proven: true, Position: orPosition(at.Position, in.plan.Position),
		Summary:  "does not hold the probe's payload unchanged at " + at.String(),
		Expected: excerpt(in.sent.Payload, true), Observed: excerpt(got, found),
		Cause: "the service encodes the payload again at each hop, or forwards its own object and not what it received",
	}}
}

// isBinaryOriginal reports whether got is a payload that is not JSON, in a form that a field or a
// header can give it: its bytes, their base64, or its value in another spelling of the same data.
func (in inspector) isBinaryOriginal(got any) bool {
	if json.Valid(in.sent.Payload) {
		return false
	}
	if data, isBytes := got.([]byte); isBytes {
		got = string(data)
	}
	if text, isText := got.(string); isText || !in.sent.hasValue() {
		return in.holdsSentBytes(text)
	}
	encoded, err := in.sent.codec.Encode(got)
	return err == nil && in.holdsSentBytes(string(encoded))
}

func notChecked(unread contents, whether string, position contract.Position) Finding {
	return Finding{
		ID: PayloadNotChecked, Severity: Warning, Position: position,
		Summary: "was not checked for whether " + whether, Cause: unread.undecoded.Error(),
	}
}

// canHoldOriginal reports whether the message's schema allows the probe's payload, as it is, at original.
func (in inspector) canHoldOriginal(seen inspection) bool {
	path := in.plan.Original.Path
	if in.plan.Original.Part != contract.InPayload || seen.contents.codec == nil {
		return true
	}
	holding, _ := payload.With(seen.contents.value, path, in.sent.value)
	return !slices.ContainsFunc(seen.contents.codec.Validate(holding), func(v payload.Violation) bool { return within(v.Path, path) })
}

// holdsSentBytes reports whether text is the probe's payload, plain or in base64.
func (in inspector) holdsSentBytes(text string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(text)
	return slices.ContainsFunc([][]byte{[]byte(text), decoded}, func(data []byte) bool {
		if len(data) == 0 || bytes.Equal(data, in.sent.Payload) {
			return len(data) > 0
		}
		if !in.sent.hasValue() {
			return in.sent.codec != nil && bytes.Contains(data, []byte(in.trial.Token))
		}
		value, err := in.sent.codec.Decode(data)
		return err == nil && payload.Equal(value, in.sent.value)
	})
}

func (in inspector) mismatches(seen inspection) []Finding {
	var findings []Finding
	for _, match := range in.source.Matches {
		if match.Role != in.role || match.Role == contract.AsSend && match.Address != in.record.Address {
			continue
		}
		if match.Location.Part == contract.InPayload && seen.contents.codec == nil {
			findings = append(findings, notChecked(seen.contents, match.Location.String()+" is as the probe expects", in.source.Position))
			continue
		}
		got, found := seen.contents.at(match.Location)
		expected, holds := Holds(match, got, found)
		if holds {
			continue
		}
		finding := Finding{
			ID: ValueMismatch, Severity: Violation, Position: orPosition(match.Location.Position, in.source.Position),
			Summary: "has another value than the probe expects at " + match.Location.String(), Expected: expected, Observed: excerpt(got, found),
			Cause: "the service computes this value differently, or the probe's expectation is out of date",
		}
		if match.Advisory {
			finding.Severity, finding.Cause = Warning, "a plain literal in an example is not enforced; write $match(exact: ...) to enforce it"
		}
		findings = append(findings, finding)
	}
	return findings
}

// Holds reports whether a value satisfies a match, and says what the match expects.
func Holds(match contract.Match, got any, found bool) (expected string, holds bool) {
	switch {
	case match.Equals != nil:
		want, err := payload.ParseJSON(match.Equals)
		return excerpt(want, true), found && err == nil && sameValue(got, want)
	case match.Fits != "":
		schema, err := payload.CompileJSONSchema(match.Fits)
		return "a value that fits " + match.Fits, found && err == nil && slices.ContainsFunc(readings(got), func(value any) bool {
			return len(schema.Validate(value)) == 0
		})
	}
	return "any value", found
}

func (r *reading) wrongCounter() *Finding {
	at := r.policy.Counter
	if at == nil {
		return nil
	}
	var counts []string
	var previous int64
	var wrong *event
	for i, e := range r.retries {
		seen := r.inspect(e.record)
		if seen.counterIsUnread {
			return nil
		}
		got, found := seen.counter, seen.hasCounter
		count, isInteger := integer(got)
		counts = append(counts, excerpt(got, found))
		if wrong == nil && (!found || !isInteger || i > 0 && count != previous+1) {
			wrong = &e
		}
		previous = count
	}
	if wrong == nil {
		return nil
	}
	return &Finding{
		ID: CounterWrong, Severity: Violation, Position: orPosition(at.Position, r.policy.Position), Place: r.place(*wrong),
		Summary:  "the attempt counter at " + at.String() + " does not rise by one on each retry",
		Expected: "whole numbers that rise by one", Observed: strings.Join(counts[:min(len(counts), 10)], ", "),
		Cause: "the counter is not written back, or is shared between messages",
	}
}

func integer(found any) (int64, bool) {
	switch value := found.(type) {
	case []byte:
		return payload.HeaderInteger(value)
	case string:
		return payload.HeaderInteger([]byte(value))
	case json.Number:
		number, err := value.Float64()
		return int64(number), err == nil && number == float64(int64(number))
	}
	return 0, false
}
