package reports

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

const longestEvidence = 300

// Frameworks name the error in their own ways, and most put the class and the stack beside it.
var (
	namesError = regexp.MustCompile(`(?i)error|exception|reason|cause|failure`)
	namesText  = regexp.MustCompile(`(?i)(message|msg|reason|error|description)$`)
	namesStack = regexp.MustCompile(`(?i)stack|trace|time|count|death`)
)

// evidence gives the probe that a trial sent, and the error that its dead letter carries.
func (r *Result) evidence(operation string, trial *int) []remark {
	recorded := r.History.Operations[operation]
	planned := element(r.Plan.Operations, slices.IndexFunc(r.Plan.Operations, func(o *scenarios.Operation) bool { return o.Name == operation }))
	if trial == nil || recorded == nil || planned == nil || element(recorded.Trials, *trial) == nil || recorded.Trials[*trial].Sent.Address == "" {
		return nil
	}
	t, decode := recorded.Trials[*trial], NewDecoder(r).of(*planned)
	body := func(record *history.Record) []byte {
		if text, from := decode(record); from != "" {
			return text
		}
		return record.Payload
	}
	sent := payloadText(t.Sent.Payload[:0:0])
	if len(t.Sent.Payload) > 0 {
		sent = excerpt(body(&t.Sent), longestEvidence)
	}
	all := []remark{{"probe", sent}}
	for _, record := range t.Records {
		if (*planned).RoleOf(record.Address) != contract.AsDeadLetter {
			continue
		}
		if text := errorIn(record, body(&record)); text != "" {
			return append(all, remark{"its error", excerpt([]byte(text), longestEvidence)})
		}
	}
	return all
}

// Tried says in two lines what the last trial of each probe sent, and what came back.
func Tried(trials []*history.Trial, redact func(string) string) (lines []string) {
	short := func(text string) string { return excerpt([]byte(redact(text)), longestEvidence) }
	last := map[string]*history.Trial{}
	for _, t := range trials {
		last[t.Probe] = t
	}
	for _, t := range trials {
		if last[t.Probe] != t || t.Purpose == history.Scouting || t.Sent.Address == "" {
			continue
		}
		var back []string
		if len(t.Calls) > 0 {
			back = append(back, fmt.Sprintf("calls to the dependency: %d", len(t.Calls)))
		}
		complaint := ""
		for _, record := range t.Records {
			back, complaint = append(back, "a record on "+record.Address), cmp.Or(errorIn(record, record.Payload), complaint)
		}
		if back = slices.Compact(back); complaint != "" {
			back = append(back, "its error: "+short(complaint))
		}
		lines = append(lines,
			fmt.Sprintf("Sent %q to %s: %s", t.Probe, t.Sent.Address, cmp.Or(short(string(t.Sent.Payload)), "no payload")),
			"  Came back: "+cmp.Or(strings.Join(back, "; "), "nothing"))
	}
	return lines
}

// errorIn looks among a record's headers, and the outer fields of its payload.
func errorIn(record history.Record, body []byte) string {
	texts := map[string]string{}
	for _, header := range record.Headers {
		texts[header.Name] = string(header.Value)
	}
	value, _ := payload.ParseJSON(body)
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		texts[name], _ = field.(string)
		nested, _ := field.(map[string]any)
		for inner, field := range nested {
			texts[name+"."+inner], _ = field.(string)
		}
	}
	var best, other string
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		switch text := strings.TrimSpace(texts[name]); {
		case !namesError.MatchString(name) || namesStack.MatchString(name):
		case namesText.MatchString(name):
			best = cmp.Or(best, text)
		default:
			other = cmp.Or(other, text)
		}
	}
	return cmp.Or(best, other)
}

func (p *page) evidence(r *Result, operation string, trial *int, margin int) {
	for _, shown := range r.evidence(operation, trial) {
		p.line(indent(margin+2), faint.of(shown.Label).padded(labelWidth), plain.of(shown.Text))
	}
}
