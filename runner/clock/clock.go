// Package clock gives the service's time since a run began, which a time warp makes pass faster than ours.
package clock

import (
	"context"
	"time"
)

// Clock is safe for concurrent use.
type Clock struct {
	start time.Time
	speed float64
}

// Start begins a run's time. A time warp of zero is none.
func Start(timeWarp float64) Clock { return Clock{time.Now(), max(1, timeWarp)} }

// At gives the clock's time at a real moment.
func (c Clock) At(moment time.Time) time.Duration {
	return time.Duration(float64(moment.Sub(c.start)) * c.speed)
}

// Now is never zero, which in a history means "not yet".
func (c Clock) Now() time.Duration { return max(1, c.At(time.Now())) }

// Until is the real time left before the clock shows at.
func (c Clock) Until(at time.Duration) time.Duration {
	return time.Duration(float64(at-c.Now())/c.speed) + 1
}

// Sleep waits for a real duration, or until wake has something. It gives the cause if ctx has ended.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
