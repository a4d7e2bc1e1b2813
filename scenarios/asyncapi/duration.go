package asyncapi

import (
	"fmt"
	"strings"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// parseDuration reads the hours, minutes and seconds of ISO 8601, such as PT1M30.5S.
func parseDuration(text string) (time.Duration, error) {
	if !policySchema().duration.MatchString(text) {
		return 0, fmt.Errorf("%q is not an ISO 8601 duration of hours, minutes and seconds", text)
	}
	// What follows PT is then Go's own syntax, and Go's parser notices overflow.
	duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text[len("PT"):], ",", ".")))
	if err != nil || duration > contract.Longest {
		return 0, fmt.Errorf("%q is longer than the limit of ten years", text)
	}
	return duration, nil
}
