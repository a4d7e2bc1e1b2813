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
	// MaxAttempts counts retries after the first delivery.
	MaxAttempts         int      `json:"maxAttempts"`
	MaxAttemptsPosition Position `json:"maxAttemptsPosition"`
	Backoff             Backoff  `json:"backoff"`
	// Shapes are the accepted ones, never empty: the declared shape alone, else PublishThenWait and
	// WaitThenPublish, and under x-specmatic-retry HandOver as well.
	Shapes []Shape `json:"shapes"`
	// Addresses has one address per retry, and the last repeats. None means the channel's address.
	Addresses []string  `json:"addresses,omitempty"`
	Counter   *Location `json:"counter,omitempty"`
	// Jitter is the share by which each delay may be off, either way.
	Jitter float64 `json:"jitter,omitempty"`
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

// Strategy is how delays grow.
type Strategy string

// The backoff strategies.
const (
	Fixed       Strategy = "fixed"
	Linear      Strategy = "linear"
	Exponential Strategy = "exponential"
)

// Longest bounds every delay and every sum of delays, so that arithmetic on them cannot overflow.
const Longest = 10 * 365 * 24 * time.Hour

// Backoff is the schedule of delays.
type Backoff struct {
	Strategy   Strategy      `json:"strategy"`
	Initial    time.Duration `json:"initial"`
	Increment  time.Duration `json:"increment,omitempty"`
	Multiplier float64       `json:"multiplier,omitempty"`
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
