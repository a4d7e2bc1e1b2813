package reports_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
)

var _ = Describe("CTRF", func() {
	type results struct {
		Summary map[string]int64
		Tests   []map[string]any
	}
	resultsOf := func(r *reports.Result) results {
		var report struct{ Results results }
		Expect(json.Unmarshal([]byte(render(reports.CTRF, r)), &report)).To(Succeed())
		return report.Results
	}

	It("gives a failure its finding, its line and its account", func() {
		written := resultsOf(failingRun())
		Expect(written.Summary["stop"] - written.Summary["start"]).To(BeEquivalentTo(8200))
		Expect(written.Tests[1]).To(And(
			HaveKeyWithValue("status", "failed"), HaveKeyWithValue("suite", ConsistOf("placeOrder")), HaveKeyWithValue("duration", 7020.0),
			HaveKeyWithValue("tags", ConsistOf("retry-early")), HaveKeyWithValue("line", 41.0), HaveKeyWithValue("trace", ContainSubstring("early by 2.49s")),
		))
	})

	It("does not let an inconclusive run look green", func() {
		written := resultsOf(inconclusiveRun())
		Expect([]int64{written.Summary["tests"], written.Summary["passed"], written.Summary["skipped"], written.Summary["failed"]}).To(Equal([]int64{3, 1, 1, 1}))
		Expect(written.Tests[2]).To(And(HaveKeyWithValue("status", "failed"), HaveKeyWithValue("rawStatus", "inconclusive")))
		Expect(resultsOf(emptyRun()).Summary).To(HaveKeyWithValue("failed", int64(1)))
	})

	It("shows any bytes as text", func() {
		name := resultsOf(runWith(hostile)).Tests[0]["name"].(string)
		Expect(name).To(ContainSubstring(`<img src=x>]]>\x00\x1b[31m`))
		expectInert(Default, name)
	})
})
