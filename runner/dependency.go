package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/contract-test/runner/attribution"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/standin"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// startStandIns listens for each distinct dependency, and tells a launched service where.
func (r *run) startStandIns() (stopAll func(), err error) {
	servers := map[string]*standin.Server{}
	stopAll = func() {
		for server := range maps.Values(servers) {
			_ = server.Close()
		}
	}
	for _, o := range r.operations {
		dependency := o.plan.Dependency
		if dependency == nil {
			continue
		}
		name := listenerOf(dependency)
		if servers[name] == nil {
			server, err := standin.Start(dependency.Port, func(call standin.Call) standin.Ruling { return r.rule(call, dependency) })
			if err != nil {
				return stopAll, stop(history.SetupFailed, "free the port, or change the dependency's", "%v", err)
			}
			servers[name] = server
		}
		if dependency.Env != "" {
			r.Settings.Env[dependency.Env] = servers[name].URL
		}
		if r.Settings.Placeholders["dependency"] == "" {
			r.Settings.Placeholders["dependency"] = servers[name].URL
		}
	}
	return stopAll, nil
}

// listenerOf is the same for the dependencies that share a stand-in.
func listenerOf(dependency *contract.Dependency) string {
	if dependency.Port != 0 {
		return fmt.Sprint(dependency.Port)
	}
	return "$" + dependency.Env
}

// rule finds whose call it is, and fails it if its scenario says so. Any other call is answered.
func (r *run) rule(call standin.Call, listening *contract.Dependency) standin.Ruling {
	f, hasToken := r.index.Holder(call.Text)
	if !hasToken {
		f = r.solo.Load()
		if f == nil || f.source.Kind != scenarios.DependencyDown || f.operation.callsCarryToken.Load() || attribution.Marked(call.Text) {
			return standin.Ruling{Dependency: listening}
		}
	}
	o := f.operation
	if o.plan.Dependency == nil || listenerOf(o.plan.Dependency) != listenerOf(listening) {
		return standin.Ruling{Dependency: listening}
	}
	if hasToken {
		o.callsCarryToken.Store(true)
	}
	number := int(f.calls.Add(1))
	ruling := standin.Ruling{
		Dependency: o.plan.Dependency,
		Fail:       f.source.Kind == scenarios.DependencyDown && (f.source.Failures == 0 || number <= f.source.Failures),
	}
	recorded := history.Call{Span: history.Span{From: r.clock.at(call.Began)}, Request: call.Request, Failed: ruling.Fail}
	if !f.admit(recorded.From) {
		return ruling
	}
	var index int
	o.post(func() {
		index, f.trial.Calls = len(f.trial.Calls), append(f.trial.Calls, recorded)
		f.reopen()
	})
	ruling.Done = func() {
		ended := r.clock.now()
		o.post(func() { f.trial.Calls[index].To = ended })
	}
	return ruling
}

// learnWhetherCallsCarryToken sends the valid message ahead of the wave. If its call can be
// recognised, the dependency's scenarios need not each run alone.
func (o *operation) learnWhetherCallsCarryToken(ctx context.Context) error {
	isValid := func(s *scenarios.Scenario) bool { return s.Kind == scenarios.Valid }
	valid, purpose, patience := o.selected(isValid), history.First, 2*time.Second
	if len(o.selected(func(s *scenarios.Scenario) bool { return s.Kind == scenarios.Burst })) > 0 {
		// A burst depends on the answer, even in a run that has left the valid message out.
		if spare := slices.IndexFunc(o.plan.Spares, isValid); len(valid) == 0 && spare >= 0 {
			valid, purpose, patience = o.plan.Spares[spare:], history.Scouting, contract.DefaultDeadLetterWait
		}
	}
	if o.plan.Dependency == nil || len(valid) == 0 {
		return nil
	}
	if err := o.sendAll(ctx, purpose, valid[:1]); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); !o.answered() && time.Now().Before(deadline); o.drain() {
		if err := sleep(ctx, time.Until(deadline), o.wake); err != nil {
			return err
		}
	}
	return nil
}
