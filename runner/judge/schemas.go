package judge

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// schemaFindings holds a record to one message. Distance is zero for a perfect fit.
func (in inspector) schemaFindings(candidate inspection) (findings []Finding, distance int) {
	const perViolation, perUndecoded = 100, 10_000
	message, got := candidate.message, candidate.contents
	add := func(id ID, schema *contract.Schema, violations []payload.Violation, excused func(payload.Violation) bool) {
		own := slices.DeleteFunc(slices.Clone(violations), excused)
		distance += len(violations) + perViolation*len(own)
		if len(own) > 0 {
			findings = append(findings, schemaFinding(id, message, schema, own))
		} else if len(violations) > 0 {
			warning := schemaFinding(id, message, schema, violations)
			warning.Severity, warning.Cause = Warning, "it only carries the probe's own defect, but a strict reader of this channel would refuse it"
			warning.Summary += ", as in the probe"
			findings = append(findings, warning)
		}
	}
	excusedPayload := func(v payload.Violation) bool { return in.carriesDefect(got, v) }
	switch {
	case message.Payload == nil:
	case got.codec == nil:
		distance++
		findings = append(findings, Finding{
			ID: PayloadNotChecked, Severity: Warning, Position: message.Position,
			Summary: "has a payload that was not checked", Cause: got.undecoded.Error(),
		})
	case got.Payload == nil && len(got.codec.Validate(nil)) > 0:
		add(PayloadSchema, message.Payload, []payload.Violation{{Expected: "a payload", Observed: "null"}}, excusedPayload)
	case got.undecoded != nil:
		add(PayloadSchema, message.Payload, []payload.Violation{{Expected: "a payload that parses", Observed: got.undecoded.Error()}}, excusedPayload)
		distance += perUndecoded
	default:
		add(PayloadSchema, message.Payload, got.codec.Validate(got.value), excusedPayload)
	}
	if headers, err := in.codecs.Headers(message); err == nil {
		add(HeaderSchema, message.Headers, headers.Validate(got.wireHeaders()), func(v payload.Violation) bool {
			return len(v.Path) > 0 && in.leftOut(v.Path[0])
		})
	}
	return findings, distance
}

func schemaFinding(id ID, message *contract.Message, schema *contract.Schema, violations []payload.Violation) Finding {
	first := violations[0]
	subject := "its payload"
	if id == HeaderSchema {
		subject = strings.TrimSpace("header " + strings.Join(first.Path, "/"))
	} else if len(first.Path) > 0 {
		subject = contract.Pointer(first.Path)
	}
	finding := Finding{
		ID: id, Severity: Violation, Proven: true, Position: schema.Position, Expected: first.Expected, Observed: first.Observed,
		Summary: fmt.Sprintf("does not fit %s: %s is wrong", message.Name, subject),
		Cause:   "the service writes this value in another form than the document describes",
	}
	if first.Missing {
		finding.Summary = fmt.Sprintf("does not fit %s: %s is missing", message.Name, subject)
		finding.Cause = "the code that publishes this message does not set it, or does not copy it from the original"
	}
	if len(violations) > 1 {
		finding.Summary += fmt.Sprintf(" (and %d more)", len(violations)-1)
	}
	return finding
}

// leftOut reports whether the probe lacks a header on purpose.
func (in inspector) leftOut(header string) bool {
	defect := in.source.Probe.Defect
	return defect != nil && defect.Location.Part == contract.InHeader && slices.Equal(defect.Location.Path, []string{header})
}

var originalName = regexp.MustCompile(`(?i)original|payload|body|^(message|value|data|event|record)$`)

// carriesDefect reports whether a violation is only the probe's own defect, passed on.
func (in inspector) carriesDefect(got contents, violation payload.Violation) bool {
	defect := in.source.Probe.Defect
	if defect == nil || defect.Location.Part != contract.InPayload || in.role == contract.AsReply || in.role == contract.AsSend {
		return false
	}
	path := violation.Path
	if len(defect.Location.Path) > 0 && in.sent.hasValue() {
		return slices.ContainsFunc(in.sent.codec.Validate(in.sent.value), func(own payload.Violation) bool {
			return len(own.Path) > 0 && len(path) > 0 && path[len(path)-1] == own.Path[len(own.Path)-1]
		})
	}
	// The whole payload is wrong: the service can only pass it on or wrap it, and has no field to copy.
	value, _ := payload.At(got.value, path)
	text, _ := value.(string)
	switch original := in.plan.Original; {
	case bytes.Equal(got.Payload, in.sent.Payload), in.holdsSentBytes(text), in.sent.hasValue() && value != nil && payload.Equal(value, in.sent.value):
		return true
	case len(path) == 0:
		return false
	case original != nil && original.Part == contract.InPayload && len(original.Path) > 0 && within(path, original.Path):
		return true
	}
	return originalName.MatchString(path[0]) || value == nil && in.isInputField(path[len(path)-1])
}

func within(path, parent []string) bool {
	return len(path) >= len(parent) && slices.Equal(path[:len(parent)], parent)
}

// isInputField reports whether some probe of the operation has a top-level field of that name.
func (in inspector) isInputField(name string) bool {
	for _, scenario := range in.scenarios {
		value, _ := payload.ParseJSON(scenario.Probe.Payload)
		if _, found := payload.At(value, []string{name}); found {
			return true
		}
	}
	return false
}
