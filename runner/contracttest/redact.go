package contracttest

import (
	"slices"
	"strings"

	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/verdict"
)

func redactor(secrets []string) func(string) string {
	// A log is read line by line, and a key has several.
	for _, secret := range secrets {
		if strings.ContainsAny(secret, "\r\n") {
			secrets = append(slices.Clip(secrets), strings.FieldsFunc(secret, service.EndsLine)...)
		}
	}
	// The longest goes first, so that one secret inside another leaves nothing of the other.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

// redactEvidence takes secrets out of what the service published, such as its own settings in the
// text of an exception. It follows the verdict, which a short secret could otherwise change.
func redactEvidence(result *Result, redact func(string) string) {
	inBytes := func(data *[]byte) {
		if *data != nil {
			*data = append([]byte{}, redact(string(*data))...)
		}
	}
	for _, operation := range result.History.Operations {
		for _, trial := range operation.Trials {
			for i := range trial.Records {
				record := &trial.Records[i]
				inBytes(&record.Key)
				inBytes(&record.Payload)
				for j := range record.Headers {
					inBytes(&record.Headers[j].Value)
				}
			}
			for i := range trial.Calls {
				trial.Calls[i].Request = redact(trial.Calls[i].Request)
			}
		}
	}
	inFindings := func(findings []verdict.Finding) {
		for i := range findings {
			findings[i].Observed = redact(findings[i].Observed)
		}
	}
	for _, operation := range result.Verdict.Operations {
		inFindings(operation.Findings)
		for _, scenario := range operation.Scenarios {
			inFindings(scenario.Findings)
			for _, trial := range scenario.Trials {
				inFindings(trial.Findings)
			}
		}
	}
}
