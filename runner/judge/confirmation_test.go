package judge_test

import (
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// tried gives a run of one trial for each letter: Clean, Late, Doubled or Proven. In lower case the
// group rebalanced during it.
func tried(letters string, options ...option) *run {
	courses := map[rune]string{'C': usualCourse, 'L': "retry 0,3,9 dead 27", 'D': usualCourse + ",27", 'P': "retry 0,1,2 dead 3"}
	r := given(append([]option{usual}, options...)...)
	send := r.first
	for _, letter := range letters {
		t := send("exhausted", courses[letter&^' '])
		if letter >= 'a' {
			r.trials.Rebalances = append(r.trials.Rebalances, during(t, 1, 2))
		}
		send = r.alone
	}
	return r
}

var _ = Describe("confirming a suspicion", func() {
	DescribeTable("decides by the undisturbed trials alone", func(letters, want string) {
		for n := 1; n < len(letters); n++ {
			Expect(tried(letters[:n]).suspects()).To(ConsistOf("exhausted"), letters[:n])
			Expect(tried(letters[:n]).said()).To(Equal("inconclusive"), letters[:n])
		}
		r := tried(letters)
		Expect(r.said()).To(Equal(want))
		Expect(r.suspects()).To(BeEmpty())
		Expect(r.verdict().Scenarios[0].Trials).To(HaveLen(len(letters)))
	},
		Entry(nil, "C", "passed"),
		Entry(nil, "LC", "passed"),
		Entry(nil, "LLL", "failed retry-late"),
		Entry(nil, "LLCL", "failed retry-late"),
		Entry(nil, "LLCC", "passed flaky"),
		Entry(nil, "LLDC", "inconclusive too-noisy"),
		Entry(nil, "LLDD", "failed dead-letter-duplicate"),
		Entry(nil, "cC", "passed"),
		Entry(nil, "LllC", "passed"),
		Entry(nil, "LcLL", "failed retry-late"),
		Entry(nil, "Llllll", "inconclusive too-noisy"),
		Entry(nil, "P", "failed retry-early"),
		Entry(nil, "p", "failed retry-early"),
		Entry(nil, "LP", "failed retry-early"),
	)

	DescribeTable("lets no later trial erase a proof", func(letters string) {
		Expect(tried(letters).findings()).To(HaveExactElements(And(HaveField("ID", judge.RetryEarly), HaveField("Proven", true))))
	}, Entry(nil, "PCCC"), Entry(nil, "LPCC"), Entry(nil, "LpC"))

	It("fails a flaky scenario only when asked to", func() {
		Expect(tried("LLCC").verdict().Scenarios[0].Flaky).To(BeTrue())
		Expect(tried("LC").verdict().Scenarios[0].Flaky).To(BeFalse())
		Expect(tried("LLCC", ruled(judge.Rules{FailOnFlaky: true})).said()).To(Equal("failed flaky"))
	})

	DescribeTable("sets a trial aside if the runner stalled as a time was taken", func(course string, from, to float64, disturbance string) {
		r := given(usual)
		r.history.Stalls = []history.Span{during(r.first("exhausted", course), from, to)}
		Expect(r.verdict().Scenarios[0].Trials[0].Disturbance).To(Equal(disturbance))
	},
		Entry("a late retry", "retry 0,3,9 dead 27", 1.9, 3.0, "the runner was held up for 1.10s"),
		Entry("a retry that only looks on time", usualCourse, 1.0, 2.0, "the runner was held up for 1.00s"),
		Entry("a count that no stall changes", "retry 0,2 dead 8", 1.0, 2.0, ""),
		Entry("in the middle of a wait", "retry 0,3,9 dead 27", 4.0, 6.0, ""),
		Entry("too short to hide anything", usualCourse, 1.9, 2.0, ""),
	)

	It("confirms one cause once", func() {
		r := tried("LLL")
		r.first("schema-violation", "retry 0,3,9 dead 27")
		r.first("rejected", "dead 0,0")
		Expect(r.verdict().Scenarios[1].Status).To(Equal(judge.Failed))
		Expect(r.suspects()).To(ConsistOf("rejected"))
	})

	It("asks first for the probe that runs through the whole policy", func() {
		r := given(usual)
		r.first("rejected", "dead 0,0")
		r.first("exhausted", "retry 0,2 dead 8")
		Expect(r.suspects()).To(HaveExactElements("exhausted", "rejected"))
	})

	It("holds all probes of an operation to one shape", func() {
		with := func(other string) string {
			r := given(usual)
			r.first("exhausted", usualCourse)
			r.first("schema-violation", other)
			return r.confirming(map[string]string{"exhausted": usualCourse, "schema-violation": other}).said()
		}
		Expect(with(usualCourse)).To(Equal("passed"))
		Expect(with("retry 2,8,26 dead 26")).To(HavePrefix("failed"))
	})

	It("never chooses a shape step by step", func() {
		Expect(given(usual).always("exhausted", "retry 0,2,20 dead 26").said()).To(HavePrefix("failed"))
	})
})

var _ = DescribeTable("what goes wrong beside other probes, and not alone", func(want, first string, repeats ...string) {
	r := given(usual)
	r.first("exhausted", first)
	r.alone("exhausted", usualCourse)
	for _, course := range repeats {
		Expect(r.judge().Operation(0).Progress().NeedsCompany).To(BeTrue())
		r.send(history.Accompanied, "exhausted", "exhausted", course)
	}
	Expect(r.judge().Operation(0).Progress().NeedsCompany).To(BeFalse())
	Expect(r.said()).To(Equal(want))
},
	Entry("is queueing if it is late", "passed", "retry 0,3,9 dead 27"),
	Entry("may be queueing if it never ended", "passed", "retry 0,2"),
	Entry("is noise if it does not come again", "passed", "retry 0 dead 2", usualCourse),
	Entry("is noise if it comes again only once", "passed", "retry 0 dead 2", "retry 0 dead 2", usualCourse),
	Entry("fails if it comes each time", "failed retry-too-few", "retry 0 dead 2", "retry 0 dead 2", "retry 0,2 dead 8"),
)

var _ = Describe("a whole run", func() {
	It("proves nothing until a probe uses up the policy", func() {
		r := given(usual).always("rejected", "dead 0").always("recovered 2", "retry 0,2").always("valid", "consumed")
		Expect(r.said()).To(Equal("inconclusive policy-not-exercised"))
		Expect(r.findings()[0].Snippet).To(And(ContainSubstring("expect: exhausted"), ContainSubstring(order)))
		Expect(r.always("unparseable", usualCourse).said()).To(Equal("passed"))
	})

	It("answers only for the scenarios that a filter names", func() {
		Expect(given(usual, filtered).always("rejected", "dead 0").said()).To(Equal("passed"))
		Expect(given(usual, filtered, inProcess, noDeadLetter).always("exhausted", "consumed").said()).To(Equal("inconclusive policy-not-exercised"))
	})

	It("does not pass a scenario that was never sent", func() {
		r := tried("C")
		r.scenario("tombstone")
		Expect(r.said()).To(Equal("inconclusive"))
		r.trials.Skipped["tombstone"] = "this broker has no tombstones"
		Expect(r.said()).To(Equal("passed"))
	})

	It("does not pass when nothing was run", func() {
		r := given(usual, filtered)
		Expect(r.said()).To(Equal("inconclusive nothing-run"))
		r.trials.Skipped[r.scenario("tombstone").Name] = "this broker has no tombstones"
		Expect(r.said()).To(Equal("inconclusive nothing-run"))
	})

	DescribeTable("is inconclusive when it ends early, unless a violation stands", func(reason history.Reason) {
		abort := &history.Abort{Reason: reason}
		for letters, status := range map[string]string{"C": "inconclusive", "LL": "inconclusive", "LLL": "failed", "P": "failed"} {
			whole, part := tried(letters), tried(letters)
			whole.history.Abort, part.trials.Abort = abort, abort
			Expect([]string{whole.said(), part.said()}).To(HaveEach(And(HavePrefix(status), ContainSubstring(string(reason)))), letters)
		}
	},
		Entry(nil, history.BrokerUnreachable), Entry(nil, history.BrokerLost), Entry(nil, history.ServiceNotReady),
		Entry(nil, history.ServiceGone), Entry(nil, history.SharedInput), Entry(nil, history.SetupFailed), Entry(nil, history.Interrupted),
	)

	It("offers the probes that a burst or a crash can borrow", func() {
		progress := given(usual).always("unparseable", usualCourse).always("exhausted", usualCourse).always("valid", "consumed").judge().Operation(0).Progress()
		Expect([]string{progress.Exhausting.Name, progress.Healthy.Name}).To(HaveExactElements("exhausted", "valid"))
		Expect(progress.Troubled).To(BeFalse())
		Expect(tried("L").judge().Operation(0).Progress()).To(And(HaveField("Troubled", true), HaveField("Exhausting", BeNil())))
	})
})

var _ = DescribeTable("a crash from second 3 to 5", func(course, want string) {
	r := tried("C")
	for purpose := history.First; purpose == history.First || len(r.suspects()) > 0; purpose = history.Confirming {
		t := r.send(purpose, "crash", "exhausted", course)
		t.Crash = new(during(t, 3, 5))
		r.trials.Rebalances = append(r.trials.Rebalances, *t.Crash)
	}
	Expect(r.said()).To(Equal(want))
},
	Entry("may repeat and delay anything", "retry 0,2,11,11.5 dead 30,31", "passed"),
	Entry("must not lose the message", "retry 0,2", "failed message-lost"),
	Entry("proves nothing once the message has its outcome", "retry 0,1,2 dead 2.5", "inconclusive policy-not-exercised"),
)

var _ = DescribeTable("a burst", func(second, healthy, want string) {
	r := given(usual, replying).always("exhausted", usualCourse).always("handled", "reply 0")
	for round, purpose := 0, history.First; round == 0 || len(r.suspects()) > 0; round, purpose = round+1, history.Confirming {
		r.send(purpose, "burst", "exhausted", usualCourse).Round = round
		r.send(purpose, "burst", "exhausted", second).Round = round
		r.send(purpose, "burst", "handled", healthy).Round = round
	}
	Expect(r.said()).To(Equal(want))
},
	Entry("may queue", "retry 20,40,60 dead 90", "reply 50", "passed"),
	Entry("must not share a counter", "retry 0 dead 2", "reply 0", "failed retry-too-few"),
	Entry("must not lose a failing message", "retry 0,2,8", "reply 0", "failed dead-letter-missing"),
	Entry("must not lose a healthy one", usualCourse, "consumed", "failed reply-missing"),
	Entry("must not skip the waits", "retry 0,0,0 dead 0", "reply 0", "failed retry-early"),
)

var _ = DescribeTable("a hook", func(failure history.HookFailure, want string) {
	r := given(usual)
	hooks := []contract.Hook{{Command: "true", Position: contract.Position{File: "api.yaml", Line: 7}}}
	r.scenario("exhausted").Before, r.scenario("exhausted").After = hooks, hooks
	r.always("exhausted", usualCourse, func(t *history.Trial) { t.Hooks = []history.HookFailure{failure} })
	Expect(r.said()).To(Equal(want))
	Expect(r.findings()[0].Position.Line).To(Equal(7))
},
	Entry("that fails before", history.HookFailure{}, "inconclusive hook-failed"),
	Entry("that gets another answer before", history.HookFailure{Mismatch: true}, "inconclusive hook-failed"),
	Entry("that fails after", history.HookFailure{After: true}, "inconclusive hook-failed"),
	Entry("that gets another answer after", history.HookFailure{After: true, Mismatch: true}, "failed value-mismatch"),
	Entry("whose mismatch is advisory", history.HookFailure{After: true, Mismatch: true, Advisory: true}, "passed value-mismatch"),
)
