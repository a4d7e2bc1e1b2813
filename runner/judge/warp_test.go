package judge_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/judge"
)

var _ = Describe("under a time warp", func() {
	production, warped := exponential(3, 60, 5), ruled(judge.Rules{TimeWarp: 100})

	DescribeTable("a course in the service's time", func(course, want string) {
		Expect(given(production, warped).always("exhausted", course).said()).To(Equal(want))
	},
		Entry("passes with noise that the warp multiplied", "retry 4,80,377 dead 1880", "passed"),
		Entry("fails with the last delay halved", "retry 0,60,360 dead 1110", "failed retry-early"),
		Entry("fails with the first delay doubled", "retry 0,120,420 dead 1920", "failed retry-late"),
		Entry("fails with no dead letter, once a timer was seen to work", "retry 0,60,360", "failed dead-letter-missing"),
		Entry("proves nothing if no timer ever fired", "retry 0", "inconclusive clock-not-moved"),
	)

	It("does not allow that noise without the warp", func() {
		Expect(given(production).always("exhausted", "retry 4,80,377 dead 1880").said()).To(Equal("failed retry-late"))
	})

	It("gives a scenario its real duration", func() {
		r := given(production, warped)
		r.first("exhausted", "retry 0,60,360 dead 1860")
		Expect(r.verdict().Scenarios[0].Duration).To(Equal(18600 * time.Millisecond))
	})
})
