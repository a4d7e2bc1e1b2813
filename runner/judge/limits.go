package judge

import (
	"time"

	"example.com/contract-test/scenarios/contract"
)

// Every number that a verdict depends on. docs/timing.md explains them.
const (
	// Timers are inexact: a wait may end this much too soon or too late, or by this share of it if that is more.
	leastEarly, earlyShare = 50 * time.Millisecond, 0.02
	leastLate, lateShare   = AtOnce, 0.1
	// AtOnce is the longest that a step takes when nothing holds it up.
	AtOnce = 250 * time.Millisecond
	// mayGoUnexplained is the overhead of each attempt that needs no evidence.
	mayGoUnexplained = time.Second
	// usualLag is how long common clients hold a record back after the attempt that caused it.
	usualLag = 500 * time.Millisecond
	// falseAlarm bounds the chance that evenly jittered waits are taken for too short.
	falseAlarm = 1e-4
	// convincing is how many times likelier jittered waits must be under one schedule to rule another out.
	convincing = 100
	// likelier is the evidence from which a schedule counts as the better explanation: about three to one.
	likelier = 1.0
	// timerGrain is by how much a jittered wait may seem shorter than it was.
	timerGrain = 10 * time.Millisecond
	// longestRepeat is the longest that a driver takes to send again what was cut, as far as the policy's waits leave room.
	longestRepeat = time.Second

	// justJoined is for how long a consumer that has got its partitions may not yet know its place in them.
	justJoined = 5 * time.Second

	// Of mostRepeats trials alone, mostCounted may count.
	mostRepeats, mostCounted = 5, 3

	// MostPartitions is on how many the policy is used up.
	MostPartitions = 8
	// Together is by how many probes at once.
	Together = 3
	// Often is how many times, where time is cheap.
	Often = 20
	// MostSamples is how many times alone, while jitter hides a mistake.
	MostSamples = 40
)

// Rules are the settings that a verdict depends on.
type Rules struct {
	// Tolerance is how late a wait may end, beyond the overhead. Zero is the default.
	Tolerance time.Duration `json:"tolerance,omitempty"`
	// FailOnFlaky makes a flaky scenario fail.
	FailOnFlaky bool `json:"failOnFlaky,omitempty"`
}

// earliest is the soonest that a wait may end.
func earliest(wait contract.Wait) time.Duration {
	return wait.Least() - max(leastEarly, share(wait.Due, earlyShare))
}

// Inexact is how late a timer may be.
func Inexact(wait time.Duration) time.Duration {
	return max(leastLate, share(wait, lateShare))
}

// Allowance is how late a gap of so many attempts may end, beyond the overhead.
func (r Rules) Allowance(wait time.Duration, attempts int) time.Duration {
	if r.Tolerance > 0 {
		return r.Tolerance
	}
	return Inexact(wait) + time.Duration(max(1, attempts))*mayGoUnexplained
}

func share(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }
