package verdict

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// Stated writes a duration of the contract.
func Stated(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(time.Millisecond).String()
	}
	return strconv.FormatFloat(math.Round(d.Seconds()*1000)/1000, 'f', -1, 64) + "s"
}

// StatedWait writes a wait of the contract, as a range if it is jittered.
func StatedWait(w contract.Wait) string {
	if w.Spread == 0 {
		return Stated(w.Due)
	}
	return Stated(w.Least()) + " to " + Stated(w.Most())
}

// Measured writes a duration that was observed.
func Measured(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	return fmt.Sprintf("%.2fs", max(d, 0).Seconds())
}

// Retries writes a number of retries.
func Retries(n int) string {
	if n == 1 {
		return "1 retry"
	}
	return fmt.Sprintf("%d retries", n)
}
