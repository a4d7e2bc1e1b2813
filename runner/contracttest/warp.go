package contracttest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

const largestTimeWarp = 10_000

// checkTimeWarp refuses a factor that multiplies noise until a wrong schedule would pass.
func (s *Suite) checkTimeWarp() error {
	options := s.options
	switch factor := options.TimeWarp; {
	case factor == 0 || factor == 1:
		return nil
	case math.IsNaN(factor) || factor < 1 || factor > largestTimeWarp:
		return fmt.Errorf("--time-warp takes a factor from 1 to %d", largestTimeWarp)
	case len(options.Command) == 0 || len(options.Brokers) > 0 || options.Server != "" || options.ClientProperties != "":
		return errors.New("--time-warp needs a launched service on the embedded broker: put its command after --, and give no broker")
	}
	for _, operation := range s.Plan.Operations {
		rules := s.rules()
		if waitsStandOut(operation.Operation, rules) {
			continue
		}
		largest := sort.Search(int(options.TimeWarp), func(below int) bool {
			rules.TimeWarp = float64(below + 1)
			return !waitsStandOut(operation.Operation, rules)
		})
		remedy := fmt.Sprintf("use at most %d", largest)
		if largest < 2 {
			remedy = "its delays are too short for any warp"
		}
		return fmt.Errorf("%s: at --time-warp %g the noise would hide a wrong wait of %s; %s", operation.Retry.Backoff.Position, options.TimeWarp, operation.Name, remedy)
	}
	return nil
}

// waitsStandOut reports whether each wait is longer than the noise that the rules allow for.
// Where only their total shows, the last one must be.
func waitsStandOut(operation *contract.Operation, rules judge.Rules) bool {
	s := schedule.UsingUp(operation, schedule.Shapes(operation, true)[0])
	waits := s.Delays
	if !s.Shows(schedule.Retry) && operation.Dependency == nil {
		waits = waits[max(0, len(waits)-1):]
	}
	return !slices.ContainsFunc(waits, func(wait time.Duration) bool { return wait > 0 && wait <= rules.AtOnce() })
}

// warp adds to a launched service's settings what moves its clock.
func (s *Suite) warp(settings service.Settings) *history.Abort {
	if s.options.TimeWarp <= 1 {
		return nil
	}
	variables, err := service.WarpedClock(s.options.TimeWarp, s.options.FaketimeLibrary)
	if err != nil {
		return &history.Abort{Reason: history.ClockNotMoved, Detail: err.Error()}
	}
	maps.Copy(settings.Env, variables)
	return nil
}
