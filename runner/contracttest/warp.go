package contracttest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/clock/virtual"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
)

// RealTime is the Options.TimeWarp that switches the virtual clock off.
const RealTime = 1

// pace is how a run's time passes: on the virtual clock, it is virtual.Settings.ExactFor.
type pace time.Duration

const coarse, exact, realTime = pace(10 * time.Second), pace(0), pace(-1)

// job is a run or a discovery, which a process on the virtual clock may do in this one's place.
type job struct {
	Discover bool
	Watch    time.Duration
	// EveryTopic is Options.inputsToCome.
	EveryTopic bool
}

// done is what a job gave: one of Result and Discovery.
type done struct {
	Result    *Result
	Discovery *Discovery
	Skipped   time.Duration
	Noticed   virtual.State
}

func (o Options) usesEmbeddedBroker() bool { return o.launches() && !o.namesBroker() }

func (o Options) checkTimeWarp() error {
	switch {
	case o.TimeWarp == 0 || o.TimeWarp == RealTime:
	case math.IsNaN(o.TimeWarp) || o.TimeWarp < 1:
		return errors.New("--time-warp takes auto, off or a number above 1")
	case len(o.Command) == 0 || !o.usesEmbeddedBroker():
		return errors.New("--time-warp needs a launched service on the embedded broker: put its command after --, and give no broker")
	}
	return nil
}

// onBestClock does a job on the virtual clock where that can be had, and again at a safer pace if the clock may be what went wrong.
// It says why the last pace was not the first. An abort is for a job that was to stay on the clock.
func (s *Suite) onBestClock(ctx context.Context, j job) (d done, why string, abort *history.Abort) {
	_, inside := virtual.Find()
	at := coarse
	switch {
	case s.options.TimeWarp == RealTime || !s.options.usesEmbeddedBroker() || len(s.options.Command) == 0 && !inside:
		at = realTime
	case j.Discover || inside:
		at = exact
	}
	for {
		var err error
		before := d
		if at == realTime || inside {
			d = s.doHere(ctx, j, at)
		} else {
			d, err = s.doInWorker(ctx, j, at)
		}
		if err == nil && d.remembers(before) {
			return d, why, &history.Abort{
				Reason: history.ClockNotMoved, Detail: "the run was made again (" + why + "), and the service then passed over a message that it had taken before",
				Remedy: "clear what the service remembers, and pass --time-warp off",
			}
		}
		if at == realTime || ctx.Err() != nil && err == nil {
			return d, why, nil
		}
		doubt := ""
		switch at, doubt = s.nextPace(d, at, err); {
		case ctx.Err() != nil:
			return d, why, &history.Abort{Reason: history.Interrupted}
		case doubt == "":
			return d, why, nil
		case at == realTime && s.options.TimeWarp > RealTime:
			return d, why, history.ClockStopped(doubt)
		case at == realTime:
			why = "real time: " + doubt
		default:
			why = "smaller steps: " + doubt
		}
		if s.options.Progress != nil {
			s.options.Progress(Status{Note: "running with " + why})
		}
	}
}

// doHere does a job in this process, whose own clock is held if the job is to be in real time.
func (s *Suite) doHere(ctx context.Context, j job, at pace) (d done) {
	on := clock.Real
	if inside, found := virtual.Find(); found && at == realTime {
		defer inside.Hold()()
	} else if found {
		on = inside
	}
	before := on.Skipped()
	if j.Discover {
		d.Discovery = s.discover(ctx, on, j.Watch)
	} else {
		d.Result = s.run(ctx, on)
	}
	d.Skipped, d.Noticed = on.Skipped()-before, on.Noticed()
	return d
}

// nextPace gives the pace at which to do a job again and the reason, which is empty if its outcome stands.
func (s *Suite) nextPace(d done, at pace, err error) (pace, string) {
	if err != nil {
		return realTime, err.Error()
	}
	outside, longest := d.Noticed.Outside, time.Duration(0)
	for _, operation := range s.Plan.Operations {
		if outside == "" && slices.ContainsFunc(operation.Scenarios, func(s *scenarios.Scenario) bool { return len(s.Hooks()) > 0 }) {
			outside = "hooks act outside the run"
		}
		if retry := operation.Retry; retry != nil {
			longest = max(longest, retry.Backoff.Total(retry.MaxAttempts))
		}
	}
	doubted := d.doubted(outside != "")
	ended := doubted == verdict.ID(history.ServiceNotReady) || doubted == verdict.ID(history.ServiceGone)
	switch {
	case d.Noticed.Spoilt != "":
		return realTime, d.Noticed.Spoilt
	case ended && d.Noticed.Hindered != "":
		return realTime, d.Noticed.Hindered
	case doubted == "" || d.Skipped == 0:
	case outside != "":
		return realTime, fmt.Sprintf("%s, and %s may come from time that did not jump there", outside, doubted)
	case at != exact && pace(d.longestInDoubt(longest)) > at:
		return pace(d.longestInDoubt(longest)), fmt.Sprintf("%s may come from timers that ended late", doubted)
	}
	return at, ""
}

// clockNote says why a run on the virtual clock gained nothing.
func (d done) clockNote() string {
	switch {
	case d.Noticed.Stopped != "":
		return "real time: " + d.Noticed.Stopped
	case d.Skipped*4 > d.Result.History.Duration:
		return ""
	case d.Noticed.Waited != "":
		return "mostly real time: " + d.Noticed.Waited
	}
	return ""
}
