package reports_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/verdict"
)

var _ = Describe("GitHub annotations", func() {
	annotate := func(r *reports.Result) []string {
		return strings.FieldsFunc(render(reports.GitHubAnnotations, r), func(char rune) bool { return char == '\n' })
	}
	BeforeEach(func() { GinkgoT().Setenv("GITHUB_WORKSPACE", "") })

	It("puts a finding on its line once, however many scenarios have it", func() {
		r := failingRun()
		fail(r, 0, 0)
		Expect(annotate(r)).To(ConsistOf(And(
			HavePrefix("::error title=retry-early,file=orders.yaml,line=41,col=9::retry 3 came after 1.50s, not 4s%0Aexpected: waits"),
			ContainSubstring("in: placeOrder › payment is declined; placeOrder › missing orderId%0Arun it again: contract-test run"),
		)))
		Expect(annotate(passingRun())).To(BeEmpty())
		Expect(annotate(interruptedRun())).To(ConsistOf("::error title=interrupted::it ended early%0Aremedy: Try again."))
	})

	It("names the file from the root of the workspace", func() {
		here, err := os.Getwd()
		Expect(err).NotTo(HaveOccurred())
		GinkgoT().Setenv("GITHUB_WORKSPACE", filepath.Dir(here))
		Expect(annotate(failingRun())).To(ConsistOf(ContainSubstring(",file=reports/orders.yaml,")))
	})

	It("keeps to the ten that GitHub shows, and counts the rest", func() {
		r := largeRun(12)
		for i := range 12 {
			fail(r, i, 3).Findings[0].Position.Line = i + 1
		}
		r.Verdict.Findings = []verdict.Finding{{ID: verdict.DeadLetterSlow, Severity: verdict.Warning, Summary: "100%"}}
		lines := annotate(r)
		Expect(lines[9:]).To(Equal([]string{"::error title=contract-test::3 more findings are in the log", "::warning title=dead-letter-slow::100%25"}))
	})

	It("lets no text add a command or a property", func() {
		lines := annotate(runWith(hostile + ",line=9"))
		Expect(lines).To(ConsistOf(MatchRegexp(`^::error title=payload-schema,file=[^:,]+,line=1,col=1::`)))
		expectInert(Default, lines[0][2:])
	})
})

var _ = Describe("The GitHub summary", func() {
	It("has the outcome, then the failures, then every scenario", func() {
		Expect(render(reports.GitHubSummary, failingRun())).To(MatchRegexp(
			`(?s)^## ✗ Failed: Orders\n\n1 failed, 1 passed in 8.2s, seed 42\n.*### ✗ placeOrder › missing orderId\n\n` + "```text\nretry-early: " +
				`.*payment declined for A-1.*\| ✓.passed \| placeOrder \| payment is declined \| 3 retries`))
	})

	It("stays within its limit, closes its fences and says what it left out", func() {
		r := largeRun(60)
		for i := range 60 {
			fail(r, i, 0).Findings[0].Observed = strings.Repeat("x", 20_000)
		}
		out := render(reports.GitHubSummary, r)
		Expect(len(out)).To(BeNumerically("~", 500<<10, 12<<10))
		Expect(strings.Count(out, "```") % 2).To(BeZero())
		Expect(out).To(ContainSubstring("The rest does not fit here."))
	})

	It("shows any bytes as text", func() {
		out := render(reports.GitHubSummary, runWith(hostile))
		expectInert(Default, out)
		for i, part := range strings.Split(out, "\n````") {
			if fenced := i%2 == 1; !fenced {
				Expect(part).NotTo(MatchRegexp("[^\\\\][<`$]"))
			}
		}
		Expect(out).To(ContainSubstring(`\<img src=x\>\]\]\>\\x00\\x1b\[31m`))
	})
})
