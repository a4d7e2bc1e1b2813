package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
)

type progress struct {
	mutex sync.Mutex
	phase string
	// end is when the phase should be over, on the run's clock.
	end  time.Duration
	done atomic.Int64
}

// enter names what the run is doing, and how long that should take.
func (r *run) enter(phase string, expected time.Duration) {
	r.progress.mutex.Lock()
	r.progress.phase, r.progress.end = phase, r.clock.now()+expected
	r.progress.mutex.Unlock()
	r.report()
}

func (r *run) report() {
	r.progress.mutex.Lock()
	defer r.progress.mutex.Unlock()
	status := Status{Phase: r.progress.phase, Done: int(r.progress.done.Load()), Left: max(0, r.clock.until(r.progress.end))}
	for _, planned := range r.Plan.Operations {
		status.Total += len(planned.Scenarios)
	}
	if r.Report != nil && status.Phase != "" {
		r.Report(status)
	}
}

func (r *run) reportProgress(ctx context.Context) {
	for sleep(ctx, 200*time.Millisecond, nil) == nil {
		r.report()
	}
}

// countDone counts the scenarios that were begun and that the service is not still working on.
func (o *operation) countDone(watches []judge.Watch, now time.Duration) {
	underWay := map[string]bool{}
	for _, watch := range watches {
		if watch.Quiet > now && watch.Trial.Purpose != history.Scouting {
			underWay[watch.Trial.Scenario] = true
		}
	}
	done := len(o.rounds) - len(underWay)
	o.run.progress.done.Add(int64(done - o.reported))
	o.reported = done
}
