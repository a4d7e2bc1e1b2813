package contracttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"example.com/contract-test/reports"
	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/judge/diagnose"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/payload"
)

// redactor takes the run's own credentials out of what programs print, however short they are.
func redactor(credentials []string) func(string) string {
	var lines, pairs []string
	for _, credential := range credentials {
		lines = append(lines, strings.FieldsFunc(credential, service.EndsLine)...)
	}
	// The longest goes first, so that one secret inside another leaves nothing of the other.
	slices.SortFunc(lines, func(a, b string) int { return len(b) - len(a) })
	for _, line := range lines {
		pairs = append(pairs, line, secret.Mark)
	}
	return strings.NewReplacer(append([]string{secret.Mark, secret.Mark}, pairs...)...).Replace
}

// masker knows the run's credentials, and the secrets of the service's command, the environment and the hooks.
func (s *Suite) masker(credentials []string) *secret.Masker {
	values := append(secret.InProcess(s.options.Command, os.Environ()), credentials...)
	for _, operation := range s.Plan.Operations {
		values = append(values, secretsOf(operation)...)
	}
	return secret.New(slices.DeleteFunc(values, s.inContract()))
}

// inContract tells the contract's own words. A test database's password is often the service's name, which its topics and payloads hold too.
func (s *Suite) inContract() func(value string) bool {
	vocabulary := sync.OnceValue(func() (text []byte) {
		for _, operation := range s.Plan.Operations {
			routes, _ := json.Marshal(append(operation.Routes(), operation.Input))
			text = append(text, routes...)
		}
		return text
	})
	return func(value string) bool { return secret.IsWord(value) && bytes.Contains(vocabulary(), []byte(value)) }
}

func secretsOf(operation *scenarios.Operation) (values []string) {
	for _, dependency := range operation.Dependencies {
		values = slices.Concat(values, secret.InText(dependency.Upstream), secret.InText(dependency.Value))
	}
	for _, scenario := range slices.Concat(operation.Scenarios, operation.Spares) {
		values = append(values, secret.InMatches(scenario.Matches)...)
	}
	for _, probe := range operation.Probes {
		for name, stated := range probe.Headers {
			values = append(values, secret.InSetting(name, strings.Trim(string(stated), `"`))...)
		}
		for _, hook := range slices.Concat(probe.Before, probe.Check, probe.After) {
			if values = append(values, secret.InText(hook.Command)...); hook.HTTP == nil {
				continue
			}
			values = slices.Concat(values, secret.InText(hook.HTTP.URL), secret.InMatches(hook.HTTP.Matches))
			for name, value := range hook.HTTP.Headers {
				values = append(values, secret.InSetting(name, value)...)
			}
		}
	}
	return values
}

// mask is the last that happens to a judged run, so every report is made from what it leaves.
func (s *Suite) mask(result *Result, masker *secret.Masker) {
	var inPlan, inHistory bool
	var inFields []string
	original, inContract, decoder := *result, s.inContract(), reports.NewDecoder(result)
	// Avro and Protobuf hold no names, so their fields are masked by value, also in copies that cannot be decoded.
	eachRecord(result, func(operation *scenarios.Operation, record *history.Record) {
		text, _, _ := decoder.Decode(operation, record)
		inFields = append(inFields, secret.InText(string(text))...)
	})
	masker = masker.With(slices.DeleteFunc(slices.Clone(inFields), inContract))
	result.Service = masker.Args(s.options.Command)
	result.Plan, inPlan = secret.Mask(masker, result.Plan)
	result.History, inHistory = secret.Mask(masker, result.History)
	if len(inFields) > 0 {
		eachRecord(result, func(operation *scenarios.Operation, record *history.Record) {
			// That leaves numbers, bytes and short values.
			if text, _, codec := decoder.Decode(operation, record); len(slices.DeleteFunc(secret.InText(string(text)), inContract)) > 0 {
				record.Payload, inHistory = encodedOrStars(codec, masker.Starred(string(text)), len(record.Payload)), true
			}
		})
	}
	if inPlan || inHistory {
		// Findings quote the start of long values, which may end inside a secret, so they are worded anew.
		again := diagnose.Verdict(result.Plan, result.History, result.Rules, &scenarios.Codecs{})
		if result.Final = !slices.Equal(outline(again), outline(result.Verdict)); result.Final {
			quotable := append(secretsIn(&original), inFields...)
			dropQuotedSecrets(result.Verdict, quotable)
			masker = masker.With(slices.DeleteFunc(quotable, inContract))
		} else {
			result.Verdict = again
		}
	}
	result.Verdict, _ = secret.Mask(masker, result.Verdict)
}

func eachRecord(result *Result, visit func(*scenarios.Operation, *history.Record)) {
	for _, operation := range result.Plan.Operations {
		recorded := result.History.Operations[operation.Name]
		if recorded == nil {
			continue
		}
		for _, trial := range append(slices.Clip(recorded.Trials), recorded.UnaskedCrash) {
			if trial == nil {
				continue
			}
			visit(operation, &trial.Sent)
			for i := range trial.Records {
				visit(operation, &trial.Records[i])
			}
		}
	}
}

// encodedOrStars gives up the whole payload where a field's type cannot hold stars.
func encodedOrStars(codec payload.Codec, text string, size int) []byte {
	if value, err := payload.ParseJSON([]byte(text)); err == nil {
		if data, err := codec.Encode(value); err == nil {
			return data
		}
	}
	return bytes.Repeat([]byte("*"), size)
}

// secretsIn gives the secrets that a finding may quote without their names.
func secretsIn(result *Result) (values []string) {
	for _, operation := range result.Plan.Operations {
		values = append(values, secretsOf(operation)...)
	}
	eachRecord(result, func(_ *scenarios.Operation, record *history.Record) {
		values = append(values, secret.InText(string(record.Payload))...)
		for _, header := range record.Headers {
			values = append(values, secret.InSetting(header.Name, string(header.Value))...)
		}
	})
	return values
}

// outline is a verdict without the values that it quotes.
func outline(v verdict.Verdict) []string {
	lines := []string{string(v.Status)}
	for _, operation := range v.Operations {
		lines = append(lines, fmt.Sprint(operation.Status, operation.Coverage))
		for _, scenario := range operation.Scenarios {
			lines = append(lines, string(scenario.Status))
		}
	}
	eachFinding(v, func(f *verdict.Finding) {
		lines = append(lines, fmt.Sprint(f.ID, f.Severity, f.Position.Line, f.Place, f.Summary))
	})
	return lines
}

// dropQuotedSecrets takes out what masking by value would miss: a secret that is short, or cut short.
func dropQuotedSecrets(v verdict.Verdict, secrets []string) {
	slices.Sort(secrets)
	eachFinding(v, func(f *verdict.Finding) {
		for _, text := range []*string{&f.Expected, &f.Observed} {
			value := *text
			_ = json.Unmarshal([]byte(*text), &value)
			if _, isSecret := slices.BinarySearch(secrets, value); isSecret {
				*text = secret.Mark
			} else if f.Place != nil && (strings.Contains(*text, "...") || strings.Contains(*text, "…")) {
				*text = "a long value, which may hold a secret"
			}
		}
	})
}

func eachFinding(v verdict.Verdict, visit func(*verdict.Finding)) {
	lists := [][]verdict.Finding{v.Findings}
	for _, operation := range v.Operations {
		lists = append(lists, operation.Findings)
		for _, scenario := range operation.Scenarios {
			lists = append(lists, scenario.Findings)
			for _, trial := range scenario.Trials {
				lists = append(lists, trial.Findings)
			}
		}
	}
	for _, findings := range lists {
		for i := range findings {
			visit(&findings[i])
		}
	}
}
