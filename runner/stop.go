package runner

import (
	"fmt"

	"example.com/contract-test/runner/history"
)

// stopError ends a run for a known reason. Any other error is the broker's.
type stopError struct{ history.Abort }

func (e *stopError) Error() string { return e.Detail }

func stop(reason history.Reason, remedy, format string, args ...any) *stopError {
	return &stopError{history.Abort{Reason: reason, Detail: fmt.Sprintf(format, args...), Remedy: remedy}}
}
