package content

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// withCorrelation adds a lost correlation id to the schema findings, naming a missing header once.
func (in inspector) withCorrelation(seen inspection) []verdict.Finding {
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
		if i := slices.IndexFunc(seen.findings, func(f verdict.Finding) bool { return strings.Contains(f.Summary, missing) }); i >= 0 {
			seen.findings[i].Cause += "; without it the correlation id is lost too (" + string(verdict.CorrelationLost) + ")"
			return seen.findings
		}
	}
	return append(seen.findings, verdict.Finding{
		ID: verdict.CorrelationLost, Severity: verdict.Violation, Position: orPosition(at.Position, seen.message.Position),
		Summary:  "does not carry the probe's correlation id at " + at.String(),
		Expected: excerpt(sent, true), Observed: excerpt(got, found),
		Cause: "the service builds a new message and does not copy the id from the original",
	})
}

func (in inspector) mismatches(seen inspection, counted bool) []verdict.Finding {
	var findings []verdict.Finding
	for _, match := range in.source.Matches {
		if !counted || match.Role != in.role || match.Role == contract.AsSend && match.Address != in.record.Address {
			continue
		}
		if match.Location.Part == contract.InPayload && seen.contents.codec == nil {
			findings = append(findings, notChecked(seen.contents, match.Location.String()+" is as the probe expects", in.source.Position))
			continue
		}
		got, found := seen.contents.at(match.Location)
		match.Equals = bytes.ReplaceAll(match.Equals, []byte(scenarios.Placeholder), []byte(in.trial.Token))
		expected, holds := Holds(match, got, found)
		if holds {
			continue
		}
		finding := verdict.Finding{
			ID: verdict.ValueMismatch, Severity: verdict.Violation, Position: orPosition(match.Location.Position, in.source.Position),
			Summary: "has another value than the probe expects at " + match.Location.String(), Expected: expected, Observed: excerpt(got, found),
			Cause: "the service computes this value differently, or the probe's expectation is out of date",
		}
		if match.Advisory {
			finding.Severity, finding.Cause = verdict.Warning, "a plain literal in an example is not enforced; write $match(exact: ...) to enforce it"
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

// wrongCounter holds the last of the retry messages to the one before it.
func (in inspector) wrongCounter(retries []inspection) []verdict.Finding {
	at := in.plan.Retry.Counter
	if at == nil {
		return nil
	}
	var counts []string
	var previous int64
	rises := true
	for i, seen := range retries[max(0, len(retries)-2):] {
		if at.Part == contract.InPayload && !seen.contents.hasValue() {
			return nil
		}
		got, found := seen.contents.at(*at)
		count, isInteger := integer(got)
		counts, rises, previous = append(counts, excerpt(got, found)), found && isInteger && (i == 0 || count == previous+1), count
	}
	if rises {
		return nil
	}
	return []verdict.Finding{{
		ID: verdict.CounterWrong, Severity: verdict.Violation, Position: orPosition(at.Position, in.plan.Retry.Position),
		Summary:  "has no attempt counter at " + at.String() + " that rises by one",
		Expected: "whole numbers that rise by one", Observed: strings.Join(counts, ", then "),
		Cause: "the counter is not written back, or is shared between messages",
	}}
}

// preserved looks for the probe's key and headers. Their loss is a violation only where the contract promises them.
func (in inspector) preserved(seen inspection) (findings []verdict.Finding) {
	if in.role != contract.AsRetry && in.role != contract.AsDeadLetter {
		return nil
	}
	promised := func(part contract.Part) int {
		return slices.IndexFunc(in.plan.Preserved, func(at contract.Location) bool { return at.Part == part })
	}
	lost := func(id verdict.ID, part contract.Part, what string, sent, got []byte) {
		finding := verdict.Finding{
			ID: id, Severity: verdict.Warning, Position: in.plan.Position, Summary: "does not keep the probe's " + what,
			Expected: excerpt(sent, true), Observed: excerpt(got, got != nil), Cause: "the service builds a new record, and does not copy it from the original",
		}
		if i := promised(part); i >= 0 {
			finding.Severity, finding.Position = verdict.Violation, in.plan.Preserved[i].Position
		}
		findings = append(findings, finding)
	}
	// A key with a schema may be written again under another schema id.
	if key := in.sent.Key; key != nil && !bytes.Equal(key, in.record.Key) && (!in.inputMessage().Key.Binary() || !bytes.HasSuffix(in.record.Key, payload.Body(scenarios.PartOf(in.inputMessage(), contract.InKey), key))) {
		lost(verdict.KeyLost, contract.InKey, "key", key, in.record.Key)
	}
	for _, header := range in.sent.Headers {
		kept := slices.ContainsFunc(in.record.Headers, func(other brokers.Header) bool {
			return other.Name == header.Name && bytes.Equal(other.Value, header.Value)
		})
		// A serializer writes its own id, and a dead letter in another format needs none.
		_, rewritten := in.record.Header(header.Name)
		kept = kept || header.Name == payload.ValueIDHeader || header.Name == payload.KeyIDHeader && rewritten
		// Our own header, and one that the service counts in, are not the service's to keep.
		exempt := header.Name == scenarios.TokenHeader && promised(contract.InHeader) < 0 ||
			in.plan.Retry != nil && in.plan.Retry.Counter != nil && slices.Equal(in.plan.Retry.Counter.Path, []string{header.Name})
		if !kept && !exempt && !seen.broken() {
			got, _ := in.record.Header(header.Name)
			lost(verdict.HeaderLost, contract.InHeader, "header "+header.Name, header.Value, got)
			break
		}
	}
	return findings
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

func notChecked(unread contents, whether string, position contract.Position) verdict.Finding {
	return verdict.Finding{
		ID: verdict.PayloadNotChecked, Severity: verdict.Warning, Position: position,
		Summary: "was not checked for whether " + whether, Cause: unread.undecoded.Error(),
	}
}
