package runner

import (
	"context"
	"time"

	"example.com/contract-test/runner/history"
)

// clock gives the service's time since the run began, which a time warp makes run faster than ours.
type clock struct {
	start time.Time
	speed float64
}

func newClock(timeWarp float64) clock { return clock{time.Now(), max(1, timeWarp)} }

func (c clock) at(moment time.Time) time.Duration {
	return time.Duration(float64(moment.Sub(c.start)) * c.speed)
}

func (c clock) now() time.Duration { return c.at(time.Now()) }

// until is the real time left before the clock shows at.
func (c clock) until(at time.Duration) time.Duration {
	return time.Duration(float64(at-c.now()) / c.speed)
}

// sleep waits for a real duration, or until wake has something.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// noteStalls finds the times at which this process did not get to run.
func (r *run) noteStalls(ctx context.Context) {
	const beat, shortestStall = 10 * time.Millisecond, 50 * time.Millisecond
	for last := time.Now(); sleep(ctx, beat, nil) == nil; {
		now := time.Now()
		if now.Sub(last) > beat+shortestStall {
			r.mutex.Lock()
			r.stalls = append(r.stalls, history.Span{From: r.clock.at(last), To: r.clock.at(now)})
			r.mutex.Unlock()
		}
		last = now
	}
}
