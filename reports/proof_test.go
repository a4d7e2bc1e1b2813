package reports_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/reports"
	"example.com/contract-test/runner/verdict"
)

var _ = Describe("what a run proved", func() {
	formats := map[string]format{"console": console(reports.Style{Verbose: true}), "JUnit": reports.JUnit, "HTML": reports.HTML}

	It("is said in each format, with the claims", func() {
		r := passingRun()
		o := &r.Verdict.Operations[0]
		o.Proof, o.Claims = "used up 5 of 5 times", []verdict.Claim{{Name: verdict.PolicyHolds, Status: verdict.Passed, Evidence: "on 3 of 3 partitions"}}
		o.Scenarios[0].Repeats = []string{"tried again alone"}
		for name, f := range formats {
			Expect(render(f, r)).To(And(
				ContainSubstring(o.Proof), ContainSubstring(string(verdict.PolicyHolds)), ContainSubstring("on 3 of 3 partitions"), ContainSubstring("tried again alone"),
			), name)
		}
	})

	It("ends in a line that says so if there was no retry policy", func() {
		r := passingRun()
		r.Plan.Operations[0].Retry = nil
		Expect(render(console(reports.Style{}), r)).To(HaveSuffix("2 passed in 8.2s; no retry policy was tested  (seed 42)\n"))
	})

	DescribeTable("a failure shows the probe, and the error in its dead letter", func(message brokers.Message) {
		r := failingRun()
		trial := r.History.Operations["placeOrder"].Trials[1]
		trial.Sent.Payload, trial.Records[3].Message = []byte("what was sent"), message
		Expect(reports.Explain(r, 0, 1)).To(ContainSubstring("  probe     what was sent\n  its error no such table\n"))
		Expect(render(reports.HTML, r)).To(ContainSubstring("its error</span> <code>no such table"))
	},
		Entry("in Spring's headers", brokers.Message{Headers: []brokers.Header{
			{Name: "kafka_dlt-exception-fqcn", Value: []byte("SQLException")}, {Name: "kafka_dlt-exception-message", Value: []byte("no such table")},
			{Name: "kafka_dlt-exception-stacktrace", Value: []byte("at Orders")},
		}}),
		Entry("in Watermill's", brokers.Message{Headers: []brokers.Header{{Name: "reason_poisoned", Value: []byte("no such table")}}}),
		Entry("in an envelope", brokers.Message{Payload: []byte(`{"error":{"code":"42P01","message":"no such table"},"failedAt":"now"}`)}),
	)

	// Never regenerate the file: it stands for what users have stored.
	It("leaves out what a pass of format 1 holds no evidence for", func() {
		saved, err := os.ReadFile("testdata/format-1-passed.json")
		Expect(err).NotTo(HaveOccurred())
		r, err := read(string(saved))
		Expect(err).NotTo(HaveOccurred())
		Expect(render(reports.JSON, r)).To(MatchJSON(saved))
		Expect(judged(r).ExitCode()).To(BeZero())
		Expect(r.Verdict.Operations[0].Claims).To(ContainElement(verdict.Claim{Name: verdict.Works, Status: verdict.Skipped}))
		Expect(r.Verdict.Operations[0].Unproved).To(ContainElements(
			HavePrefix("that the service works"), "that the policy holds on every partition", ContainSubstring("in flight together"),
		))
	})
})
