package judge_test

import (
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("liveness", func() {
	var r *run
	liveness := func() (*judge.LivenessCheck, bool) { return r.judge().Operation(0).Liveness() }
	check := func(course string) *history.Trial { return r.send(history.Liveness, "tombstone", "rejected", course) }

	BeforeEach(func() { r = given(usual).always("exhausted", usualCourse).always("rejected", "dead 0") })

	It("needs no check without poison", func() {
		Expect(liveness()).To(BeNil())
	})

	It("follows poison with a probe that is known to give output at once", func() {
		poison := r.first("tombstone", "")
		Expect(liveness()).To(Equal(&judge.LivenessCheck{After: poison, Probe: r.scenario("rejected"), Quick: true}))
		check("dead 0")
		Expect(liveness()).To(BeNil())
		Expect(r.said()).To(Equal("passed"))
	})

	It("takes no answer on another partition for a sign of life", func() {
		r.first("tombstone", "")
		r.first("valid", "consumed").Sent.Partition = 1
		Expect(liveness()).To(HaveField("After.Scenario", "tombstone"))
	})

	DescribeTable("judges the check", func(course, want string, stuck bool) {
		r.first("tombstone", "")
		check(course)
		Expect(r.said()).To(Equal(want))
		_, found := liveness()
		Expect(found).To(Equal(stuck))
	},
		Entry(nil, "consumed", "passed", false),
		Entry(nil, "pending", "failed consumer-stuck", true),
		Entry(nil, "abandoned", "failed consumer-stuck", true),
		Entry(nil, "behind", "inconclusive service-not-ready", true),
	)

	It("names a stuck consumer once, and not the probes that it starved", func() {
		r.first("unparseable", "pending")
		r.first("recovered 1", "pending")
		r.send(history.Liveness, "unparseable", "rejected", "pending")
		Expect(r.findings()).To(HaveExactElements(And(HaveField("ID", judge.ConsumerStuck), HaveField("Summary", ContainSubstring("unparseable")))))
		Expect(r.suspects()).To(BeEmpty())
	})

	It("repeats a check that a rebalance disturbed, but not for ever", func() {
		r.first("tombstone", "")
		for range 3 {
			Expect(liveness()).NotTo(BeNil())
			r.trials.Rebalances = append(r.trials.Rebalances, during(check("pending"), 1, 2))
		}
		Expect(r.said()).To(Equal("failed consumer-stuck"))
	})

	It("blames poison for a service that exits on it", func() {
		r.first("unparseable", "open")
		r.history.Abort = &history.Abort{Reason: history.ServiceGone}
		Expect(r.said()).To(Equal("failed consumer-stuck"))
	})

	It("does not pass poison whose check the run never reached", func() {
		r.first("tombstone", "")
		r.history.Abort = &history.Abort{Reason: history.BrokerLost}
		Expect(r.verdict().Scenarios[2].Status).To(Equal(judge.Inconclusive))
	})

	DescribeTable("proves nothing with no sign of any consumer", func(probe string) {
		r = given(usual, filtered).spare("valid")
		r.first(probe, "")
		Expect(liveness()).To(And(HaveField("Urgent", true), HaveField("Probe.Name", "valid")))
		r.send(history.Liveness, probe, "valid", "")
		Expect(r.said()).To(Equal("inconclusive liveness-unknown"))
	}, Entry(nil, "handled"), Entry(nil, "exhausted"), Entry(nil, "unparseable"))
})

var _ = Describe("watching", func() {
	DescribeTable("lasts until the next step would have shown", func(options []option, probe, course string, until float64, awaited bool) {
		r := given(options...)
		t := r.first(probe, course+" open")
		Expect(r.judge().Operation(0).Watches(0)).To(HaveExactElements(And(
			HaveField("Until", t.Sent.At+seconds(until)), HaveField("Awaited", awaited), HaveField("Quiet", BeNumerically("<=", t.Sent.At+seconds(until))),
		)))
	},
		Entry("a second after an outcome", []option{usual}, "exhausted", usualCourse, 27.0, false),
		Entry("one more wait, if the service waits first", []option{usual}, "exhausted", "retry 2,8,26 dead 26", 26+59.4, false),
		Entry("one more wait after a hand-over", []option{usual, handOver}, "exhausted", "retry 0,2,8,26 dead 26", 26+59.4, false),
		Entry("a first retry, for a silent probe", []option{usual}, "valid", "", 2.25, false),
		Entry("a first retry, after a rejection", []option{usual}, "rejected", "dead 0", 2.25, false),
		Entry("all retries, for a silent probe in process", []option{usual, inProcess}, "valid", "", 28.6, false),
		Entry("the next retry, after a recovery", []option{usual}, "recovered 2", "retry 0,2", 2+6.6, false),
		Entry("one more retry, with no dead-letter route", []option{usual, noDeadLetter}, "exhausted", "retry 0,2,8", 8+19.8, false),
		Entry("the deadline of a retry", []option{usual}, "exhausted", "retry 0,2", 2+6.6+10, true),
		Entry("the deadline of a dead letter", []option{usual}, "exhausted", "retry 0,2,8", 8+19.8+10, true),
		Entry("the deadline for bytes that do not parse", []option{}, "unparseable", "", 10.25, true),
		Entry("no longer for a loop", []option{usual}, "exhausted", "retry 0,1,2,3,4,5,6", 0.0, false),
	)

	DescribeTable("knows a probe that is retried without end", func(course string, endless bool) {
		r := given(fixed(2, 1))
		t := r.first("exhausted", course)
		Expect(r.judge().Operation(0).Endless(t)).To(Equal(endless))
	}, Entry(nil, "retry 0,1,2", false), Entry(nil, "retry 0,1,2,3", true), Entry(nil, "retry 0,1,2,3 dead 4", false))

	It("gives a probe that may have queued its time from when the service was last busy", func() {
		r := given()
		t := r.first("rejected", "open")
		Expect(r.judge().Operation(0).Watches(t.Sent.At + seconds(40))[0].Until).To(Equal(t.Sent.At + seconds(50.25)))
	})

	It("waits for offsets that are committed only every 5 seconds", func() {
		r := given().always("tombstone", "")
		t := r.send(history.Liveness, "tombstone", "valid", "open")
		Expect(r.judge().Operation(0).Watches(0)).To(HaveExactElements(HaveField("Until", t.Sent.At+seconds(15.25))))
	})
})
