package reports_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
)

var _ = Describe("HTML", func() {
	It("puts failures first and unfolds them", func() {
		r := runOf([]string{"first", "second"}, "fine", "broken")
		fail(r, 1, 1)
		Expect(render(reports.HTML, r)).To(MatchRegexp(`(?s)<h3>second</h3>.*data-status="failed" open>.*<h4>broken</h4>.*<h4>fine</h4>.*<h3>first</h3>`))
	})

	It("places windows and records in proportion to their times", func() {
		out := render(reports.HTML, passingRun())
		Expect(out).To(ContainSubstring(`<span>10s</span></i></span>`))
		Expect(out).To(ContainSubstring(`<i class="band" style="left:29.50%;width:3.00%"></i><i class="dot passed" style="left:30.10%">`))
	})

	It("lets a far deadline that was met run off the axis", func() {
		r := passingRun()
		r.Verdict.Operations[0].Scenarios[0].Trials[0].Timeline[3].Window.To = time.Hour
		Expect(render(reports.HTML, r)).To(ContainSubstring(`<i class="band cut" style="left:69.10%;width:30.90%">`))
	})

	It("shows every record, also one that no step stands for", func() {
		r := passingRun()
		trial := r.History.Operations["placeOrder"].Trials[0]
		trial.Records = append(trial.Records, record("audit", 0, time.Second))
		trial.Records[0].Payload, trial.Records[1].Payload = nil, []byte(strings.Repeat("[", 1<<20))
		out := render(reports.HTML, r)
		Expect(out).To(And(
			ContainSubstring("audit, partition 0, offset 0"), ContainSubstring("a tombstone"), ContainSubstring("[… (1048576 bytes in all)"),
			ContainSubstring("{\n  &#34;orderId&#34;: &#34;A-1&#34;,\n  &#34;total&#34;: 12.50\n}"),
		))
		Expect(len(out)).To(BeNumerically("<", 64<<10))
	})

	It("says what was covered in words", func() {
		Expect(render(reports.HTML, failingRun())).To(And(
			MatchRegexp(`orders-retry</code> <b[^>]*>✗ broken`), MatchRegexp(`Order <b[^>]*>✓ proved`), MatchRegexp(`orders-done</code> <b[^>]*>\? not observed`),
		))
	})

	It("explains a run that never began", func() {
		Expect(render(reports.HTML, abortedRun(emptyRun(), history.Unusable))).To(And(ContainSubstring("? Not run"), ContainSubstring("it ended early")))
	})

	It("shows any bytes as text", func() {
		out := render(reports.HTML, runWith(hostile))
		expectInert(Default, out)
		Expect(strings.Count(out, "</script>")).To(Equal(1))
		Expect(out).To(And(Not(ContainSubstring("<img")), ContainSubstring(`&lt;img src=x&gt;]]&gt;\x00\x1b[31m`)))
	})
})
