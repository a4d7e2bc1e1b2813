package judge_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge/watch"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

var _ = Describe("a service that may have stopped", func() {
	var r *run
	witness := func(course string) *history.Trial { return r.send(history.Witness, working, working, course) }
	stuckOn := func(probe string) OmegaMatcher {
		return HaveExactElements(And(HaveField("ID", verdict.ConsumerStuck), HaveField("Summary", ContainSubstring(probe))))
	}

	BeforeEach(func() { r = given(usual, replying).always("exhausted", usualCourse).always("valid", "reply 0") })

	It("must work after poison, on the same partition", func() {
		Expect(r.assess().Unwitnessed).To(BeEmpty())
		r.first("tombstone", "")
		witness("reply 0").Sent.Partition = 1
		Expect(r.said()).To(Equal("inconclusive liveness-unknown"))
		witness("reply 0")
		Expect(r.said()).To(Equal("passed"))
	})

	DescribeTable("is judged by the probe that follows poison", func(course, want string) {
		r.first("tombstone", "")
		r.send(history.Witness, "valid", "valid", course)
		r.send(history.Witness, "valid", "valid", course)
		Expect(r.said()).To(Equal(want))
	},
		Entry(nil, "reply 0", "passed"),
		Entry(nil, "pending", "failed consumer-stuck"),
		Entry(nil, "abandoned", "failed consumer-stuck"),
	)

	It("is named once, for the earliest probe that it left unfinished", func() {
		r.first("unparseable", "pending")
		r.first("recovered 1", "pending")
		witness("pending")
		Expect(r.findings()).To(stuckOn("unparseable"))
	})

	It("has lost a probe only once a later one was answered", func() {
		r.first("rejected", "consumed")
		Expect(r.said()).To(HavePrefix("inconclusive"))
		Expect(r.witnessed().said()).To(Equal("failed dead-letter-missing"))
	})

	DescribeTable("is to blame if it exits with a failing probe unfinished", func(probe, course string) {
		r.first(probe, course+" open")
		r.first("tombstone", "open")
		r.history.Abort = &history.Abort{Reason: history.ServiceGone}
		Expect(r.findings()).To(stuckOn(probe))
	}, Entry(nil, "unparseable", ""), Entry(nil, "exhausted", "retry 0,2,8"))

	It("is only not ready while it is behind on older records", func() {
		r.trials.Trials = nil
		r.first("exhausted", "behind")
		witness("behind")
		Expect(r.findings()).To(HaveExactElements(HaveField("ID", verdict.ID(history.ServiceNotReady))))
	})

	DescribeTable("proves nothing with no sign of any consumer", func(probe string) {
		r = given(usual, filtered)
		r.trials.Trials = nil
		r.first(probe, "")
		witness("")
		Expect(r.said()).To(Equal("inconclusive liveness-unknown"))
	}, Entry(nil, "handled"), Entry(nil, "exhausted"), Entry(nil, "unparseable"))
})

var _ = DescribeTable("a trial is watched", func(options []option, probe, course string, until float64) {
	r := given(options...)
	t := r.first(probe, course+" open")
	Expect(watch.Open(r.assess(), 0)).To(HaveExactElements(HaveField("Until", t.Sent.At+seconds(until))))
},
	Entry("for the next delay after an outcome", []option{usual}, "exhausted", usualCourse, 26+59.4),
	Entry("for the next delay after a recovery", []option{usual, replying}, "recovered 2", "retry 0,2 reply 8", 8+19.8),
	Entry("for at least 5 s", []option{fixed(2, 1)}, "exhausted", "retry 0,1 dead 2", 2+5.0),
	Entry("for at most a minute", []option{fixed(2, 100)}, "exhausted", "retry 0,100 dead 200", 200+60.0),
	Entry("for a second, if it was never retried", []option{usual}, "rejected", "dead 0", 1.0),
	Entry("as long as a failure would take to show, if it is silent", []option{usual, inProcess}, "valid", "", 28.6),
	Entry("to the deadline of a dead letter", []option{}, "rejected", "", 10.25),
	Entry("no longer once it loops", []option{usual}, "exhausted", "retry 0,1,2,3,4,5,6", 7.0),
)

var _ = Describe("the watch", func() {
	done := func(r *run, t *history.Trial) time.Duration {
		return watch.Open(r.assess(), 0)[0].Done - t.Sent.At
	}

	It("waits for a call that hangs from when it began, also after a crash", func() {
		r := given(usual)
		t := r.send(history.First, "crash", "exhausted", "failed 0,600 open")
		t.Crash, t.Calls[1].To = &history.Span{From: t.Sent.At + time.Second, To: t.Sent.At + 600*time.Second}, 0
		Expect(done(r, t)).To(BeNumerically(">", 11*time.Minute))
	})

	It("is not drawn out by a service that handles a probe again and again", func() {
		once, again := given(usual), given(usual)
		Expect(done(again, again.first("handled", "served 0,100,200 open"))).To(Equal(done(once, once.first("handled", "served 0 open"))))
	})

	It("lasts for the whole next delay, and at least a minute, only with time to spare", func() {
		for quiet, want := range map[time.Duration][2]time.Duration{8 * time.Second: {8800 * time.Millisecond, time.Minute}, 1000 * time.Second: {time.Minute, 1100 * time.Second}} {
			s := schedule.Schedule{Quiet: contract.Wait{Due: quiet}}
			Expect([2]time.Duration{watch.After(s, false), watch.After(s, true)}).To(Equal(want))
		}
	})
})
