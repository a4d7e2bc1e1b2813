package contract

import (
	"math"
	"time"
)

// Shape is what a correct service puts on the broker while it retries.
type Shape string

// The retry shapes.
const (
	PublishThenWait Shape = "publish-then-wait"
	WaitThenPublish Shape = "wait-then-publish"
	HandOver        Shape = "hand-over"
	InProcess       Shape = "in-process"
)

// Retry is a retry route and its policy. Under InProcess the route's channel may be empty.
type Retry struct {
	Route
	// MaxAttempts counts retries after the first delivery. Under Unlimited it is how far every run follows them.
	MaxAttempts         int      `json:"maxAttempts"`
	Unlimited           bool     `json:"unlimited,omitempty"`
	MaxAttemptsPosition Position `json:"maxAttemptsPosition"`
	Backoff             Backoff  `json:"backoff"`
	// Shapes are the accepted ones, never empty: the declared shape alone, else PublishThenWait and
	// WaitThenPublish, and under x-specmatic-retry HandOver as well.
	Shapes []Shape `json:"shapes"`
	// Addresses has one address per retry, and the last repeats. None means the channel's address.
	Addresses []string  `json:"addresses,omitempty"`
	Counter   *Location `json:"counter,omitempty"`
	// Jitter is the share by which each delay may be off, either way. With a JitterKind instead, delays are upper bounds.
	Jitter     float64    `json:"jitter,omitempty"`
	JitterKind JitterKind `json:"jitterKind,omitempty"`
	// NonBlocking is where the contract promises that a message which waits holds up no other, or nil.
	NonBlocking *Position `json:"nonBlocking,omitempty"`
}

// Address is where retry message k, from 1, is published.
func (r *Retry) Address(k int) string {
	if len(r.Addresses) == 0 {
		return r.Channel.Address
	}
	return r.Addresses[min(k, len(r.Addresses))-1]
}

// JitterKind is how libraries draw a wait that is no longer than its delay.
type JitterKind string

// The kinds of jitter.
const (
	FullJitter  JitterKind = "full"
	EqualJitter JitterKind = "equal"
	// DecorrelatedJitter draws each wait from the one before, so late ones mostly stay far below their delays.
	DecorrelatedJitter JitterKind = "decorrelated"
)

// Wait is a time that may be off from Due by Spread, either way.
type Wait struct{ Due, Spread time.Duration }

// Least is the shortest that the wait may be.
func (w Wait) Least() time.Duration { return w.Due - w.Spread }

// Most is the longest that the wait may be.
func (w Wait) Most() time.Duration { return w.Due + w.Spread }

// Plus gives the two waits one after the other.
func (w Wait) Plus(other Wait) Wait {
	return Wait{min(w.Due+other.Due, Longest), min(w.Spread+other.Spread, Longest)}
}

// Jittered reports whether waits are drawn at random.
func (r *Retry) Jittered() bool { return r != nil && (r.Jitter > 0 || r.JitterKind != "") }

// Wait gives what the jitter makes of a delay.
func (r *Retry) Wait(delay time.Duration) Wait {
	switch r.JitterKind {
	case FullJitter, DecorrelatedJitter:
		return Wait{delay - delay/2, delay / 2}
	case EqualJitter:
		return Wait{delay - delay/4, delay / 4}
	}
	return Wait{delay, time.Duration(float64(delay) * r.Jitter)}
}

// Strategy is how delays grow.
type Strategy string

// The backoff strategies.
const (
	Fixed       Strategy = "fixed"
	Linear      Strategy = "linear"
	Exponential Strategy = "exponential"
	List        Strategy = "list"
)

// Longest bounds every delay and every sum of delays, so that arithmetic on them cannot overflow.
const Longest = 10 * 365 * 24 * time.Hour

// Backoff is the schedule of delays.
type Backoff struct {
	Strategy   Strategy      `json:"strategy"`
	Initial    time.Duration `json:"initial"`
	Increment  time.Duration `json:"increment,omitempty"`
	Multiplier float64       `json:"multiplier,omitempty"`
	// Delays are those of a List. The last repeats.
	Delays []time.Duration `json:"delays,omitempty"`
	// Cap is zero when delays are not capped.
	Cap      time.Duration `json:"cap,omitempty"`
	Position Position      `json:"position"`
}

// Delay is the wait before retry k, from 1.
func (b Backoff) Delay(k int) time.Duration {
	if b.Cap > 0 {
		return min(b.Uncapped(k), b.Cap)
	}
	return b.Uncapped(k)
}

// Uncapped is what Delay would be without the cap.
func (b Backoff) Uncapped(k int) time.Duration {
	delay := float64(b.Initial)
	switch {
	case b.Strategy == List:
		return b.Delays[min(k, len(b.Delays))-1]
	case b.Strategy == Linear:
		delay += float64(k-1) * float64(b.Increment)
	case b.Strategy == Exponential && delay > 0:
		delay *= math.Pow(b.Multiplier, float64(k-1))
	}
	return time.Duration(math.Round(min(delay, float64(Longest))))
}

// Total is the sum of the first n delays.
func (b Backoff) Total(n int) time.Duration {
	var total time.Duration
	for k := 1; k <= n; k++ {
		total = min(total+b.Delay(k), Longest)
	}
	return total
}

// Followed is for how many retries an unlimited policy is followed: the wanted number, and two past the cap or the list's end.
// It stops short of that where the delays would add up to more than the budget.
func (b Backoff) Followed(wanted int, budget time.Duration) int {
	const fewest, most = 3, 128
	n := fewest
	for (n < max(wanted, len(b.Delays)+2) || b.Delay(n-2) < b.Cap && b.Delay(n-2) < b.Delay(n+1)) && n < most && b.Total(n+1) <= budget {
		n++
	}
	return n
}
