package judge

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/contract-test/scenarios/contract"
)

const (
	leastEarly = 50 * time.Millisecond
	leastLate  = 250 * time.Millisecond
	// unordered is how close two records on different channels can be seen and have been sent in either order.
	unordered = 100 * time.Millisecond
	// leastWatch is how long we look for a record that must not come.
	leastWatch = time.Second
)

// policy is an operation's retry policy under the run's rules. Without a retry route it has no retries.
type policy struct {
	contract.Retry
	rules Rules
	// patience is how long a record that is due is awaited.
	patience time.Duration
}

func policyOf(operation *contract.Operation, rules Rules) policy {
	p := policy{rules: rules}
	p.patience = p.real(contract.DefaultDeadLetterWait)
	if operation.Retry != nil {
		p.Retry = *operation.Retry
	} else {
		p.Shapes = []contract.Shape{""}
	}
	if operation.DeadLetter != nil {
		p.patience = max(p.patience, operation.DeadLetter.Wait)
	}
	return p
}

// real gives the service's time for an allowance for noise, which no time warp makes shorter.
func (p policy) real(d time.Duration) time.Duration { return p.rules.warped(d) }

// window is the time allowed for a wait of d.
func (p policy) window(d time.Duration) Window {
	jitter := time.Duration(float64(d) * p.Jitter)
	late := p.rules.Tolerance
	if late == 0 {
		late = max(p.real(leastLate), d/10)
	}
	return Window{From: max(0, d-jitter-max(p.real(leastEarly), d/50)), Due: d, To: d + jitter + late}
}

func (w Window) holds(d time.Duration) bool { return w.From <= d && d <= w.To }

func (w Window) after(start time.Duration) *Window {
	return &Window{From: start + w.From, Due: start + w.Due, To: start + w.To}
}

func (p policy) total() time.Duration { return p.Backoff.Total(p.MaxAttempts) }

// retryMessages is how many a probe that uses up the policy causes.
func (p policy) retryMessages(shape contract.Shape) int {
	switch shape {
	case contract.HandOver:
		return p.MaxAttempts + 1
	case contract.InProcess:
		return 0
	}
	return p.MaxAttempts
}

// delayBefore gives the number of the delay that precedes retry message k, or 0 if none does.
func delayBefore(shape contract.Shape, k int) int {
	if shape == contract.WaitThenPublish {
		return k
	}
	return k - 1
}

// delay is the policy's delay k, and nothing for k = 0.
func (p policy) delay(k int) time.Duration {
	if k == 0 || p.MaxAttempts == 0 {
		return 0
	}
	return p.Backoff.Delay(k)
}

// beforeAttempt is the time from retry message k to attempt k. In process, k retries show only as their total.
func (p policy) beforeAttempt(shape contract.Shape, k int) time.Duration {
	switch {
	case shape == contract.InProcess:
		return p.Backoff.Total(k)
	case shape == contract.WaitThenPublish, k > p.MaxAttempts:
		return 0
	}
	return p.delay(k)
}

// earliestEnd is the least time in which a correct service uses up the policy.
func (p policy) earliestEnd() time.Duration {
	if p.Shapes[0] == contract.InProcess {
		return p.window(p.total()).From
	}
	var total time.Duration
	for k := 1; k <= p.MaxAttempts; k++ {
		total = min(total+p.window(p.delay(k)).From, contract.Longest)
	}
	return total
}

func (p policy) delays() string {
	const shown = 8
	var delays []string
	for k := 1; k <= min(p.MaxAttempts, shown); k++ {
		delays = append(delays, Stated(p.delay(k)))
	}
	if p.MaxAttempts > shown {
		delays = append(delays, "...")
	}
	return strings.Join(delays, ", ")
}

// Stated writes a duration of the contract.
func Stated(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(time.Millisecond).String()
	}
	return strconv.FormatFloat(math.Round(d.Seconds()*1000)/1000, 'f', -1, 64) + "s"
}

func measured(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	return fmt.Sprintf("%.2fs", max(d, 0).Seconds())
}

func retries(n int) string {
	if n == 1 {
		return "1 retry"
	}
	return fmt.Sprintf("%d retries", n)
}
