package judge_test

import (
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("what a plan shows", func() {
	DescribeTable("is the timeline of a correct service", func(probe string, shape contract.Shape, want ...string) {
		r := given(usual, replying)
		var steps []string
		for _, step := range judge.Expected(r.operation.Operation, r.scenario(probe), shape) {
			steps = append(steps, step.Label+" at "+judge.Stated(step.Window.Due))
		}
		Expect(steps).To(Equal(want))
	},
		Entry(nil, "exhausted", contract.PublishThenWait, "retry 1 at 0s", "retry 2 at 2s", "retry 3 at 8s", "dead letter at 26s"),
		Entry(nil, "tombstone", contract.WaitThenPublish, "retry 1 at 2s", "retry 2 at 8s", "retry 3 at 26s", "dead letter at 26s"),
		Entry(nil, "exhausted", contract.HandOver, "retry 1 at 0s", "retry 2 at 2s", "retry 3 at 8s", "hand-over at 26s", "dead letter at 26s"),
		Entry(nil, "exhausted", contract.InProcess, "dead letter at 26s"),
		Entry(nil, "recovered 2", contract.PublishThenWait, "retry 1 at 0s", "retry 2 at 2s", "reply at 8s"),
		Entry(nil, "recovered 2", contract.InProcess, "reply at 8s"),
		Entry(nil, "rejected", contract.PublishThenWait, "dead letter at 0s"),
		Entry(nil, "handled", contract.WaitThenPublish, "reply at 0s"),
	)

	It("counts retries and deliveries apart", func() {
		Expect(judge.Policy(given(usual).operation.Operation)).To(Equal("3 retries, 4 deliveries; exponential waits of 2s, 6s, 18s"))
	})

	It("lasts one cycle and the watch after it", func() {
		Expect(judge.Duration(given(usual).operation.Operation)).To(Equal(seconds(27)))
	})
})
