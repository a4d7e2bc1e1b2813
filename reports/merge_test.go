package reports_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("Merge", func() {
	var first, second *reports.Result
	BeforeEach(func() { first, second = runOf([]string{"a"}, "probe"), runOf([]string{"b"}, "probe") })
	merge := func(results ...*reports.Result) *reports.Result {
		merged, err := reports.Merge(results...)
		ExpectWithOffset(1, err).NotTo(HaveOccurred())
		Expect(read(render(reports.JSON, merged))).Error().NotTo(HaveOccurred())
		return merged
	}

	It("joins the operations, and repeats each with its own command", func() {
		fail(second, 0, 0)
		second.Plan.Seed, second.Service = 7, []string{"./other"}
		for _, r := range []*reports.Result{first, second} {
			r.Plan.Sends, r.History.Foreign = []contract.Send{{Name: "sent"}}, map[string]int{"orders": 2}
		}
		merged := merge(first, second)
		Expect(merged.ExitCode()).To(Equal(1))
		Expect(render(console(reports.Style{}), merged)).To(And(
			ContainSubstring("1 failed, 1 passed"), ContainSubstring("1 send operation (sent)"), ContainSubstring("4 on orders"), ContainSubstring("(seeds 42, 7)"),
			ContainSubstring("--operation b --scenario probe --seed 7 -- ./other"),
		))
		Expect(merged.Reproduce("a", "")).To(Equal(first.Reproduce("a", "")))
	})

	It("moves every time of a later run past the earlier one, and changes neither", func() {
		span, moved := history.Span{From: time.Second, To: 2 * time.Second}, history.Span{From: 9200 * ms, To: 10200 * ms}
		first.History.Stalls, second.History.Stalls = []history.Span{span}, []history.Span{span}
		recorded := second.History.Operations["b"]
		recorded.Rebalances = []history.Span{span}
		recorded.Trials[0].Crash, recorded.Trials[0].Calls = new(span), []history.Call{{Span: span}}
		recorded.Trials = append(recorded.Trials, &history.Trial{Scenario: "probe", Probe: "probe"})
		before := render(reports.JSON, second)

		h := merge(first, second).History
		trial := h.Operations["b"].Trials[0]
		Expect(h.Stalls).To(Equal([]history.Span{span, moved}))
		Expect([]history.Span{h.Operations["b"].Rebalances[0], *trial.Crash, trial.Calls[0].Span}).To(HaveEach(moved))
		Expect([]time.Duration{trial.Sent.At, trial.Records[0].At, trial.Closed}).To(Equal([]time.Duration{8200 * ms, 9210 * ms, 16400 * ms}))
		Expect(h.Operations["b"].Trials[1].Closed).To(BeZero())
		Expect(render(reports.JSON, second)).To(Equal(before))
	})

	It("charges a lost broker only to the operations that lost it", func() {
		h := merge(abortedRun(first, history.BrokerLost), second).History
		Expect(h.Operations["a"].Abort).To(Equal(first.History.Abort))
		Expect([]*history.Abort{h.Abort, h.Operations["b"].Abort}).To(HaveEach(BeNil()))
	})

	It("lets a stall excuse only the trials of its own run", func() {
		first.History.Stalls = []history.Span{{From: 900 * ms, To: 2900 * ms}}
		first.History.Operations["a"].Trials[0].Records[0].At = 2900 * ms
		second.History.Operations["b"].Trials[0].Records[0].At = 2900 * ms
		operations := judged(merge(first, second)).Verdict.Operations
		Expect(operations[0].Scenarios[0].Trials[0].Disturbance).NotTo(BeEmpty())
		Expect(operations[1]).To(Equal(judged(second).Verdict.Operations[0]))
	})

	It("is no greener than its worst run", func() {
		unusable := abortedRun(emptyRun(), history.Unusable)
		Expect(merge(first, second).ExitCode()).To(Equal(0))
		Expect(merge(first, inconclusiveRun()).ExitCode()).To(Equal(3))
		Expect(merge(unusable, first).ExitCode()).To(Equal(2))
		Expect(merge(interruptedRun(), unusable, first).ExitCode()).To(Equal(130))
	})

	DescribeTable("refuses runs that do not belong together", func(change func(*reports.Result), message string) {
		change(second)
		Expect(reports.Merge(first, second)).Error().To(MatchError(And(HavePrefix("cannot merge run 2"), ContainSubstring(message))))
	},
		Entry("one operation in both", func(r *reports.Result) { addOperation(r, "a", nil) }, `also tests operation "a"`),
		Entry("another contract", func(r *reports.Result) { r.Plan.Title = "Billing" }, `it tests "Billing"`),
		Entry("other rules", func(r *reports.Result) { r.Rules.Tolerance = time.Second }, "--tolerance"),
		Entry("a filter on one", func(r *reports.Result) { r.Plan.Filtered = true }, "filtered by scenario"),
	)
})
