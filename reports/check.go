package reports

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// mostRetries is what a document may state. It bounds the loops of the judge.
const mostRetries = 1000

// check holds a saved run to what the judge and the formats take for granted of a live one.
func check(r *Result) error {
	if r.Plan == nil || r.History == nil {
		return errors.New("it needs both a plan and a history")
	}
	if !isTime(r.Rules.Tolerance) || !isTime(r.History.Duration) || r.History.Skipped < 0 || r.History.Skipped > r.History.Duration {
		return errors.New("its tolerance or its duration is out of range")
	}
	planned := map[string]bool{}
	for i, operation := range r.Plan.Operations {
		if operation == nil || operation.Operation == nil {
			return fmt.Errorf("operation %d of the plan is empty", i+1)
		}
		if planned[operation.Name] {
			return fmt.Errorf("the plan has operation %q twice", operation.Name)
		}
		planned[operation.Name] = true
		if err := checkOperation(operation, r.History.Operations[operation.Name]); err != nil {
			return fmt.Errorf("operation %q: %w", operation.Name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.History.Operations)) {
		if !planned[name] {
			return fmt.Errorf("the history has operation %q, and the plan does not", name)
		}
		if r.History.Operations[name] == nil {
			return fmt.Errorf("the history of operation %q is null", name)
		}
	}
	for i, verdict := range r.Verdict.Operations {
		if operation := r.planned(i); operation == nil || operation.Name != verdict.Name {
			return fmt.Errorf("the verdict on operation %q does not follow the plan", verdict.Name)
		}
	}
	return nil
}

func checkOperation(o *scenarios.Operation, recorded *history.Operation) error {
	routes := []contract.Route{o.Input}
	if o.Reply != nil {
		routes = append(routes, o.Reply.Route)
	}
	if o.DeadLetter != nil {
		routes = append(routes, o.DeadLetter.Route)
		if !isTime(o.DeadLetter.Wait) {
			return errors.New("the dead-letter wait is out of range")
		}
	}
	if !isTime(o.AttemptTime) {
		return errors.New("attemptTime is out of range")
	}
	if o.Retry != nil {
		routes = append(routes, o.Retry.Route)
	}
	if err := cmp.Or(checkRetry(o.Retry), checkLocation(o.Original), checkRoutes(routes)); err != nil {
		return err
	}
	named := map[string]*scenarios.Scenario{}
	for _, scenario := range slices.Concat(o.Scenarios, o.Spares) {
		if scenario == nil {
			return errors.New("a scenario is null")
		}
		if named[scenario.Name] != nil {
			return fmt.Errorf("it has scenario %q twice", scenario.Name)
		}
		named[scenario.Name] = scenario
		if err := checkScenario(scenario, o.Operation); err != nil {
			return fmt.Errorf("scenario %q: %w", scenario.Name, err)
		}
	}
	if recorded == nil {
		return nil
	}
	for i, trial := range recorded.Trials {
		if err := checkTrial(trial, named); err != nil {
			return fmt.Errorf("trial %d: %w", i+1, err)
		}
		if named[trial.Scenario].Kind == scenarios.Crash && !o.ShowsOutcome() {
			return fmt.Errorf("trial %d: a crash needs a dead-letter route, and the operation has none", i+1)
		}
	}
	return nil
}

func checkRoutes(routes []contract.Route) error {
	for _, route := range routes {
		for _, message := range route.Messages {
			if message == nil {
				return fmt.Errorf("a message of %q is null", route.Channel.Address)
			}
			if err := checkLocation(message.Correlation); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkRetry(retry *contract.Retry) error {
	if retry == nil {
		return nil
	}
	backoff := retry.Backoff
	switch {
	case len(retry.Shapes) == 0:
		return errors.New("its retry has no shapes")
	case retry.MaxAttempts < 1 || retry.MaxAttempts > mostRetries:
		return fmt.Errorf("maxAttempts is %d, not from 1 to %d", retry.MaxAttempts, mostRetries)
	case !slices.Contains([]contract.Strategy{contract.Fixed, contract.Linear, contract.Exponential, contract.List}, backoff.Strategy):
		return fmt.Errorf("%q is not a backoff strategy", backoff.Strategy)
	case backoff.Strategy == contract.List && len(backoff.Delays) == 0, slices.ContainsFunc(backoff.Delays, func(d time.Duration) bool { return !isTime(d) }):
		return errors.New("its delays are out of range")
	case !isTime(backoff.Initial) || !isTime(backoff.Increment) || !isTime(backoff.Cap) || backoff.Multiplier < 0 || retry.Jitter < 0 || retry.Jitter > 1:
		return errors.New("its backoff is out of range")
	}
	for _, shape := range retry.Shapes {
		if !slices.Contains([]contract.Shape{contract.PublishThenWait, contract.WaitThenPublish, contract.HandOver, contract.InProcess}, shape) {
			return fmt.Errorf("%q is not a retry shape", shape)
		}
	}
	return checkLocation(retry.Counter)
}

func checkScenario(s *scenarios.Scenario, o *contract.Operation) error {
	if !slices.Contains([]contract.Outcome{"", contract.Handled, contract.Recovered, contract.Exhausted, contract.Rejected}, s.Expect) {
		return fmt.Errorf("%q is not an outcome", s.Expect)
	}
	if o.Retry == nil && (s.Expect == contract.Recovered || s.Borrows()) {
		return errors.New("it needs a retry route, and the operation has none")
	}
	if s.Probe.Message < 0 || s.Probe.Message >= max(len(o.Input.Messages), 1) {
		return errors.New("its probe is of a message that the operation does not have")
	}
	if s.Failures < 0 || s.Failures > mostRetries+1 || s.Copies < 0 {
		return errors.New("its failures or copies are out of range")
	}
	if s.Dependency < 0 || s.Rejects && s.Dependency >= len(o.Dependencies) {
		return errors.New("it is about a dependency that the operation does not have")
	}
	for _, match := range s.Matches {
		if err := checkLocation(&match.Location); err != nil {
			return err
		}
	}
	return checkLocation(s.Probe.Correlation)
}

func checkLocation(location *contract.Location) error {
	if location != nil && location.Part == contract.InHeader && len(location.Path) == 0 {
		return errors.New("a location names no header")
	}
	return nil
}

func checkTrial(trial *history.Trial, named map[string]*scenarios.Scenario) error {
	if trial == nil {
		return errors.New("it is null")
	}
	for _, name := range []string{trial.Scenario, trial.Probe} {
		if named[name] == nil {
			return fmt.Errorf("the plan has no scenario %q", name)
		}
	}
	if trial.Round < 0 || trial.Surplus < 0 {
		return errors.New("its round or surplus is out of range")
	}
	if !isTime(trial.Sent.At) || !isTime(trial.Closed) || slices.ContainsFunc(trial.Records, func(r history.Record) bool { return !isTime(r.At) }) {
		return errors.New("one of its times is out of range")
	}
	return nil
}

func isTime(d time.Duration) bool { return d >= 0 && d <= contract.Longest }
