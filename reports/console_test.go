package reports_test

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("Console", func() {
	plain, verbose := console(reports.Style{}), console(reports.Style{Verbose: true})

	It("gives a pass one line for each scenario", func() {
		Expect(render(plain, passingRun())).To(Equal(`Orders  orders.yaml

✓ placeOrder  orders → 3 retries (wait-then-publish) → orders-dlq
  ✓ payment is declined  3 retries after 1.00s, 2.00s, 4.00s, then dead-lettered
  ✓ missing orderId      3 retries after 1.00s, 2.00s, 4.00s, then dead-lettered

✓ Passed  2 passed in 8.2s  (seed 42)
`))
	})

	It("explains a failure in full", func() {
		Expect(reports.Explain(failingRun(), 0, 1)).To(Equal(`retry-early: retry 3 came after 1.50s, not 4s
  expected  waits of 1s, 2s, 4s
  observed  1.01s, 2.00s, 1.50s
  record    orders-retry, partition 0, offset 2
  contract  orders.yaml:41:9
            41 │ multiplier: 2
  cause     The backoff starts again too soon.
  paste     into the operation:
            x-contract-test:
              jitter: 0.2
  probe     {"orderId":"A-1","total":12.50}

  step          due     allowed          seen                       record
  retry 1       1.00s   0.95s to 1.25s   1.01s   ✓ ok               orders-retry[0]@0
  retry 2       3.00s   2.95s to 3.25s   3.01s   ✓ ok               orders-retry[0]@1
  retry 3       7.00s   6.95s to 7.25s   4.51s   ✗ early by 2.49s   orders-retry[0]@2
  dead letter   7.01s   6.91s to 9.01s   never   ✗ missing

  run it again:
  contract-test run --spec orders.yaml --operation placeOrder --scenario 'missing orderId' --seed 42 -- ./orders --port 0
`))
	})

	It("explains one bug once, and shows the service's output once", func() {
		r := failingRun()
		fail(r, 0, 0)
		out := render(plain, r)
		Expect(strings.Count(out, "41 │ multiplier: 2")).To(Equal(1))
		Expect(out).To(ContainSubstring("✗ missing orderId      retry-early: retry 3 came"))
		Expect(out).To(ContainSubstring("also in   missing orderId"))
		Expect(strings.Count(out, "payment declined for A-1")).To(Equal(1))
		Expect(out).To(HaveSuffix("✗ Failed  2 failed in 8.2s  (seed 42)\n"))
		Expect(strings.Count(render(verbose, r), "41 │ multiplier: 2")).To(Equal(2))

		r.Verdict.Operations[0].Scenarios[1].Findings[0].ID = verdict.RetryLate
		Expect(render(plain, r)).To(And(ContainSubstring("retry-early:"), ContainSubstring("retry-late:")))
	})

	It("lists every trial", func() {
		r := failingRun()
		s := &r.Verdict.Operations[0].Scenarios[1]
		r.History.Operations["placeOrder"].Trials[0].Purpose = history.Confirming
		s.Trials = append(s.Trials, verdict.Trial{Summary: "2 retries", Disturbance: "the group rebalanced"})
		Expect(render(plain, r)).To(And(
			ContainSubstring("trial 1   3 retries after 1.01s, 2.00s, 1.50s [retry-early] (shown above)"),
			ContainSubstring("trial 2   alone: 2 retries; does not count: the group rebalanced"),
		))
	})

	It("says what a pass does not show", func() {
		r := passingRun()
		r.Plan.Overlays, r.Plan.Sends, r.Plan.Filtered = []string{"ci.yaml"}, []contract.Send{{Name: "orderPlaced"}}, true
		r.Plan.Operations[0].Notes = []string{"the correlation id was inferred"}
		r.History.Foreign, r.History.ServiceLog = map[string]int{"orders-dlq": 2, "orders-retry": 5}, []string{"listening"}
		o := &r.Verdict.Operations[0]
		o.Unproved = []string{"the cap"}
		o.Scenarios[0].Findings = []verdict.Finding{{ID: verdict.DeadLetterSlow, Severity: verdict.Warning, Summary: "2s late"}}
		o.Scenarios[0].Findings = append(o.Scenarios[0].Findings, verdict.Finding{ID: verdict.DeadLetterSlow, Severity: verdict.Warning, Summary: "3s late"})
		o.Scenarios[1].Flaky = true
		out := render(plain, r)
		for _, text := range []string{
			"with overlay ci.yaml", "not covered: 1 send operation (orderPlaced)", "note: the correlation id was inferred", "not proved: the cap",
			"5 on orders-retry, 2 on orders-dlq", "! dead-letter-slow: 2s late (and 1 more)", "(flaky)", "2 passed, 2 warnings", "filtered:",
		} {
			Expect(out).To(ContainSubstring(text))
		}
		Expect(out).NotTo(ContainSubstring("listening"))
		Expect(render(verbose, r)).To(ContainSubstring("warning dead-letter-slow: 3s late"))
	})

	It("says what to do when nothing was proved", func() {
		Expect(render(plain, inconclusiveRun())).To(And(
			ContainSubstring("policy-not-exercised: no probe used the retries up"), ContainSubstring("- expect: exhausted"),
			ContainSubstring("- missing orderId      the broker is shared"), ContainSubstring("? Inconclusive"),
		))
		Expect(render(plain, abortedRun(emptyRun(), history.Unusable))).To(Equal("unusable: it ended early\n  remedy    Try again.\n\n? Not run\n"))
		Expect(render(plain, interruptedRun())).To(ContainSubstring("? Interrupted"))
	})

	It("does not list scenarios that never ran", func() {
		r := abortedRun(passingRun(), history.BrokerUnreachable)
		r.History.Operations = nil
		Expect(render(plain, judged(r))).To(And(ContainSubstring("2 scenarios: "), Not(ContainSubstring("missing orderId"))))
	})

	It("collapses the passing operations of a large run, but not their warnings", func() {
		r := largeRun(10)
		for _, i := range []int{2, 4} {
			r.Verdict.Operations[i].Scenarios[4].Findings = []verdict.Finding{{ID: verdict.DeadLetterSlow, Severity: verdict.Warning, Summary: "late"}}
		}
		r.Verdict.Operations[5].Unproved, r.Verdict.Operations[5].Scenarios[1].Flaky = []string{"the cap"}, true
		out := render(plain, r)
		Expect(out).To(And(ContainSubstring("✓ operation0  10 passed\n✓ operation1"), ContainSubstring(
			"! dead-letter-slow: late\n  in operation2, operation4\nflaky: probe 1\n  in operation5\nnot proved: the cap\n  in operation5\n")))
		Expect(strings.Count(out, "✓ probe 0")).To(Equal(1))
		Expect(strings.Count(render(verbose, r), "✓ probe 0")).To(Equal(10))
	})

	It("shortens endless retries, and keeps the first that was wrong", func() {
		r := failingRun()
		trial, judged := r.History.Operations["placeOrder"].Trials[1], &r.Verdict.Operations[0].Scenarios[1].Trials[0]
		for k := 4; k <= 100; k++ {
			addStep(trial, judged, fmt.Sprintf("retry %d", k), "orders-retry", nil, time.Duration(k)*time.Minute)
		}
		trial.Surplus = 900
		out := reports.Explain(r, 0, 1)
		Expect(out).To(And(ContainSubstring("retry 4 "), ContainSubstring("retry 100 "), ContainSubstring("… 87 more"), ContainSubstring("900 more records")))
		Expect(out).NotTo(ContainSubstring("retry 50 "))
	})

	It("wraps prose to 100 columns", func() {
		r := failingRun()
		r.Command = nil
		s := &r.Verdict.Operations[0].Scenarios[1]
		s.Summary, s.Findings[0].Cause = strings.Repeat("very ", 60), strings.Repeat("long ", 60)
		out := render(plain, r)
		Expect(strings.Count(out, "long")).To(Equal(60))
		for line := range strings.SplitSeq(out, "\n") {
			Expect(utf8.RuneCountInString(line)).To(BeNumerically("<=", 100), line)
		}
	})

	It("says the same with color and without", func() {
		colored := render(console(reports.Style{Color: true}), failingRun())
		Expect(colored).To(ContainSubstring("\x1b[31m✗"))
		Expect(regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored, "")).To(Equal(render(plain, failingRun())))
	})
})
