package runner

import (
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/attribution"
	"example.com/contract-test/runner/internal/standin"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// calls is what a trial's calls so far make of its next. The run's ruling mutex guards it.
type calls struct {
	count int
	// cut is when the relay last cut the trial's bytes, if it did so the last time, and repeats how often for one attempt.
	cut     time.Time
	repeats int
	// latest points at the last call's index in the history, and is nil if that was not kept. Only the operation's owner follows it.
	latest *int
}

// caller is a trial that a call belongs to.
type caller struct {
	*tracked
	// dependency indexes its operation's.
	dependency int
	// repeats is true if the call is its last attempt once more, and fails if its scenario has the call fail.
	repeats, fails bool
}

// rule finds whose call it is, and fails it if the scenario of any of them says so. Any other call is answered.
func (r *run) rule(call standin.Call, listening contract.Dependency) (ruling standin.Ruling) {
	holders := r.index.Holders(call.Text, call.Old)
	r.ruling.Lock()
	defer r.ruling.Unlock()
	callers, by := r.callersOf(call, holders, listening)
	for i := range callers {
		c := &callers[i]
		if c.decide(call); !ruling.Fail {
			ruling = standin.Ruling{Dependency: &c.operation.plan.Dependencies[c.dependency], Fail: c.fails, Reject: c.source.Rejects}
		}
	}
	recorded := history.Call{
		From: r.Clock.At(call.Began), Request: call.Request, By: by,
		Failed: ruling.Fail || call.Doomed, Shared: len(callers) > 1 || call.Doomed,
	}
	var atEnd []func()
	for _, c := range callers {
		atEnd = append(atEnd, c.record(recorded, call))
	}
	if ruling.Fail && listening.Type == contract.TCP {
		// The real server's last answers come in real time.
		atEnd = append(atEnd, r.Clock.Hold())
	}
	ruling.Done = func() {
		for _, do := range atEnd {
			do()
		}
	}
	return ruling
}

// aims reports whether the trial's scenario is about this dependency.
func (c *caller) aims() bool {
	return c.source.Kind == scenarios.DependencyDown && c.source.Dependency == c.dependency
}

func (c *caller) decide(call standin.Call) {
	if !c.aims() {
		return
	}
	c.repeats = call.Began.Sub(c.calls.cut) < judge.RepeatWindow(c.operation.plan.Retry)
	switch {
	case c.calls.repeats >= history.MostRepeats:
		c.repeats = false
	case c.repeats:
		c.fails = true
	default:
		c.fails = c.source.Failures == 0 || c.calls.count < c.source.Failures
	}
}

// record adds a call to the trial, or a repeat to its last one, and gives what notes its end.
func (c *caller) record(recorded history.Call, call standin.Call) (end func()) {
	o, state := c.operation, &c.calls
	recorded.Dependency, recorded.ForOthers = c.dependency, recorded.Failed && !c.fails
	// Only calls of the dependency that is made to fail are attempts.
	if c.source.Kind == scenarios.DependencyDown && !c.aims() && !recorded.Failed || c.repeats && call.Doomed {
		return func() {}
	}
	if state.cut = (time.Time{}); c.fails && o.plan.Dependencies[c.dependency].Type == contract.TCP {
		state.cut = call.Began
	}
	if c.repeats {
		state.repeats++
	} else {
		if state.count, state.latest = state.count+1, nil; state.repeats < history.MostRepeats {
			state.repeats = 0
		}
		if c.admit(recorded.From, int64(state.count), 0, recorded.Failed) {
			state.latest = new(int)
		}
	}
	index, repeats, trial := state.latest, c.repeats, c.trial
	if index == nil {
		return func() {}
	}
	o.post(func() {
		if c.reopen(); repeats {
			trial.Calls[*index].Repeats++
		} else {
			*index, trial.Calls = len(trial.Calls), append(trial.Calls, recorded)
		}
	})
	return func() {
		ended := o.run.Clock.Now()
		o.post(func() { trial.Calls[*index].To = max(trial.Calls[*index].To, ended) })
	}
}

// callersOf gives the trials whose tokens a call holds, or else one that is alone, or none.
func (r *run) callersOf(call standin.Call, holders []*tracked, listening contract.Dependency) (callers []caller, by history.Attribution) {
	for _, t := range holders {
		if i := t.operation.dependencyAt(listening); i >= 0 {
			t.operation.callsCarryToken[i].CompareAndSwap(nil, &call.Request)
			callers = append(callers, caller{tracked: t, dependency: i})
		}
	}
	if len(callers) > 0 || attribution.Marked(call.Text) {
		return callers, history.ByToken
	}
	for _, o := range r.operations {
		i := o.dependencyAt(listening)
		if i < 0 {
			continue
		}
		alone, _ := r.alone.Load(o)
		t, takes := alone.(*tracked)
		c, request := caller{tracked: t, dependency: i}, o.callsCarryToken[i].Load()
		switch {
		case listening.Type == contract.TCP:
			// Most of a link's bytes are no message's, so they show no handling. They can only be cut.
			takes = takes && request == nil && c.aims() && !call.Doomed
		case request == nil:
		case *request != call.Request:
			// Where calls carry the token, one without it is a health check, unless poison lost the token on the way.
			takes = false
		case !takes || !t.source.Poison():
			takes = false
			o.post(func() { o.noteUnclaimed("") })
		}
		if takes && (callers == nil || t.calls.count < callers[0].calls.count) {
			callers = []caller{c}
		}
	}
	return callers, history.ByTime
}

func (o *operation) dependencyAt(listening contract.Dependency) int {
	return slices.IndexFunc(o.plan.Dependencies, func(d contract.Dependency) bool { return d.Listener() == listening.Listener() })
}

// tokenCarriers counts the dependencies whose calls were seen to carry the token.
func (o *operation) tokenCarriers() (n int) {
	for i := range o.callsCarryToken {
		if o.callsCarryToken[i].Load() != nil {
			n++
		}
	}
	return n
}
