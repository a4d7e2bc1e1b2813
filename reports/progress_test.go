package reports_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
)

var _ = Describe("Progress", func() {
	It("redraws one line on a terminal, below the notes, and erases it at the end", func() {
		var out strings.Builder
		progress := reports.NewProgress(&out, true, reports.Style{})
		progress.Update(reports.Status{Phase: "watching", Done: 1, Total: 2})
		progress.Note("a\x1b note")
		progress.Update(reports.Status{Phase: "watching", Done: 2, Total: 2})
		progress.Close()
		progress.Update(reports.Status{Phase: "too late"})
		Expect(strings.Split(out.String(), "\r\x1b[K")).To(Equal([]string{
			"", "█████░░░░░ watching  1/2", "a\\x1b note\n", "█████░░░░░ watching  1/2", "██████████ watching  2/2", "",
		}))
	})

	It("keeps lines whole when many goroutines write", func() {
		var out strings.Builder
		var writers sync.WaitGroup
		progress := reports.NewProgress(&out, false, reports.Style{})
		for range 50 {
			writers.Go(func() {
				progress.Update(reports.Status{Phase: "watching"})
				progress.Note("note")
			})
		}
		writers.Wait()
		progress.Close()
		Expect(out.String()).To(Equal("watching\n" + strings.Repeat("note\n", 50)))
	})
})

// The fake clock of synctest needs a testing.T.
func TestProgressInCIPrintsPhasesAndAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := reports.NewProgress(&out, false, reports.Style{})
		progress.Update(reports.Status{Phase: "starting"})
		time.Sleep(20 * time.Second)
		progress.Update(reports.Status{Phase: "watching", Total: 4, Left: time.Minute})
		progress.Update(reports.Status{Phase: "watching", Done: 3, Total: 4, Left: time.Minute})
		time.Sleep(45 * time.Second)
		progress.Close()
		time.Sleep(time.Hour)
		NewWithT(t).Expect(out.String()).To(Equal("starting\nwatching  0/4  1m0s left\nwatching  3/4  30s left\n"))
	})
}
