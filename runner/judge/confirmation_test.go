package judge_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
)

// tried gives a run of one trial for each letter: Clean, Late, Unclear, Doubled or Proven early. During one in
// lower case the runner stalled.
func tried(letters string, options ...option) *run {
	courses := map[rune]string{'C': usualCourse, 'L': "retry 0,4,10 dead 28", 'D': usualCourse + ",27", 'P': "retry 0,1,2 dead 3", 'U': "retry 0,2,8 dead 30"}
	r := given(append([]option{usual}, options...)...)
	send := r.first
	for _, letter := range letters {
		t := send("exhausted", courses[letter&^' '])
		if letter >= 'a' {
			r.history.Stalls = append(r.history.Stalls, during(t, 2, 4))
		}
		send = r.alone
	}
	return r
}

var _ = Describe("confirming a suspicion", func() {
	DescribeTable("decides by the undisturbed trials alone", func(letters, want string) {
		for n := 1; n < len(letters); n++ {
			Expect(tried(letters[:n]).suspects()).To(ConsistOf("exhausted"), letters[:n])
			Expect(tried(letters[:n]).said()).To(HavePrefix("inconclusive"), letters[:n])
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
		Entry(nil, "LLUC", "inconclusive too-noisy windows-too-wide"),
		Entry(nil, "UUU", "inconclusive windows-too-wide"),
		Entry(nil, "D", "failed dead-letter-duplicate"),
		Entry(nil, "LD", "failed dead-letter-duplicate"),
		Entry(nil, "LllC", "passed"),
		Entry(nil, "LlLL", "failed retry-late"),
		Entry(nil, "Llllll", "inconclusive too-noisy"),
		Entry(nil, "P", "failed retry-early"),
		Entry(nil, "p", "failed retry-early"),
		Entry(nil, "LP", "failed retry-early"),
	)

	DescribeTable("lets no later trial erase a proof", func(letters string) {
		Expect(tried(letters).findings()).To(HaveExactElements(And(HaveField("ID", verdict.RetryEarly), HaveField("Proven", true))))
	}, Entry(nil, "PCCC"), Entry(nil, "LPCC"), Entry(nil, "LpC"))

	It("fails a flaky scenario only when asked to", func() {
		Expect(tried("LLCC").verdict().Scenarios[0].Flaky).To(BeTrue())
		Expect(tried("LC").verdict().Scenarios[0].Flaky).To(BeFalse())
		Expect(tried("LLCC", ruled(judge.Rules{FailOnFlaky: true})).said()).To(Equal("failed flaky"))
	})

	It("lets no clean trial erase a wrong count", func() {
		Expect(tried("DCCC").said()).To(Equal("failed dead-letter-duplicate"))
	})

	It("says why each repeat was made", func() {
		r := tried("LC")
		r.trials.Trials[2].Because = history.WrongTime
		Expect(r.verdict().Scenarios[0].Repeats).To(HaveExactElements("tried again alone, because a wait was off: no flaw"))
	})

	DescribeTable("gives an extra record a second look only where it may not be the service's", func(excuse func(*run, *history.Trial)) {
		for again, want := range map[string]string{usualCourse: "passed", usualCourse + ",27": "failed dead-letter-duplicate"} {
			r := given(usual)
			doubled := r.first("exhausted", usualCourse+",27")
			for excuse(r, doubled); len(r.suspects()) > 0; {
				excuse(r, r.alone("exhausted", again))
			}
			Expect(r.said()).To(Equal(want))
		}
	},
		Entry("a rebalance, unless it comes at the same step each time", func(r *run, t *history.Trial) { r.trials.Rebalances = append(r.trials.Rebalances, during(t, 9, 10)) }),
		Entry("a broker that duplicates", func(r *run, _ *history.Trial) { r.trials.Sight.Duplicates = true }),
		Entry("a record with no token", func(_ *run, t *history.Trial) { t.Records[3].By = history.ByCopy }),
	)

	DescribeTable("tells a service that drops duplicates from one that loses messages", func(want string, courses ...string) {
		r := given(usual, inProcess)
		for i, course := range courses {
			r.send([]history.Purpose{history.First, history.Copy, history.Confirming, history.Confirming}[i], "exhausted", "exhausted", course)
		}
		Expect(r.witnessed().said()).To(HavePrefix(want))
	},
		Entry(nil, "passed", "dead 26", "consumed", "consumed", "consumed"),
		Entry(nil, "inconclusive", "dead 26", "consumed", "consumed"),
		Entry(nil, "failed dead-letter-missing", "dead 26", "consumed", "consumed", "dead 26"),
		Entry(nil, "failed dead-letter-missing", "consumed", "dead 26"),
	)

	DescribeTable("counts the records of copies that cannot be told apart together", func(second, want string) {
		r := given(usual)
		for _, t := range []*history.Trial{r.first("exhausted", "retry 0,2 dead 26"), r.send(history.Copy, "exhausted", "exhausted", second)} {
			for i := range t.Records {
				t.Records[i].By = history.ByCopy
			}
		}
		Expect(r.confirming(map[string]string{"exhausted": usualCourse}).said()).To(HavePrefix(want))
	}, Entry(nil, "retry 0,2,8,8 dead 26", "passed"), Entry(nil, "retry 0,2,8", "failed"))

	It("gives a second look to a probe that a consumer may have skipped as it joined", func() {
		for justJoined, want := range map[bool]string{true: "passed", false: "failed reply-missing"} {
			r := given(usual, replying, filtered)
			r.trials.Trials, r.trials.JustJoined = nil, justJoined
			r.first("valid", "consumed").Alone = true
			r.send(history.Copy, "valid", "valid", "reply 0")
			r.send(history.Copy, "valid", "valid", "reply 0")
			Expect(r.confirming(map[string]string{"valid": "reply 0"}).said()).To(Equal(want))
		}
	})

	It("looks again at one silent copy, if the first probe may have been given its answer", func() {
		with := func(firstAnswer string, copies ...string) string {
			r := given(usual, replying, filtered)
			r.trials.Trials, r.trials.JustJoined = nil, true
			r.first("valid", firstAnswer).Alone = true
			for i, course := range copies {
				r.next = r.trials.Trials[0].Sent.At + seconds(5+float64(i)/10)
				r.send(history.Copy, "valid", "valid", course)
			}
			for _, t := range r.trials.Trials {
				for i := range t.Records {
					t.Records[i].By = history.ByID
				}
			}
			r.next += time.Hour
			r.send(history.Witness, "valid", "valid", "reply 0")
			return r.confirming(map[string]string{"valid": "reply 0"}).said()
		}
		Expect(with("reply 5.01", "reply 0.1", "consumed")).To(Equal("passed"))
		Expect(with("reply 0.01", "reply 0.1", "consumed")).To(Equal("failed reply-missing"))
		Expect(with("reply 5.01", "consumed", "consumed")).To(Equal("failed reply-missing"))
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

var _ = Describe("a whole run", func() {
	It("proves nothing if nothing is promised", func() {
		Expect(given(noDeadLetter).always("valid", "consumed").said()).To(Equal("inconclusive nothing-promised"))
		Expect(given(noDeadLetter, replying).always("valid", "reply 0").said()).To(Equal("passed"))
	})

	It("proves nothing until a message is handled", func() {
		r := given(usual, replying)
		r.trials.Trials = nil
		Expect(r.always("valid", usualCourse).always("exhausted", usualCourse).said()).To(Equal("inconclusive nothing-handled"))
		Expect(r.always("handled", "reply 0").said()).To(Equal("passed"))
	})

	It("proves nothing if a probe that was declared could not be sent", func() {
		r := tried("C")
		r.trials.Skipped[r.scenario("rejected").Name] = "this broker carries only text"
		Expect(r.said()).To(Equal("inconclusive check-not-run"))
	})

	It("fails a message that is handled alone and dead-lettered beside a failing one", func() {
		r := tried("C")
		r.beside("valid", usualCourse)
		r.alone("valid", "consumed")
		Expect(r.said()).To(HavePrefix("failed"))
	})

	DescribeTable("lets a message reach another operation's route only through its input", func(course, want string) {
		r, other := given(usual, replying, filtered), given(replying).always("rejected", "dead 0")
		other.operation.Name, other.operation.Input, other.operation.Reply.Route = "refund", route("refunds"), route("refunded")
		other.trials.Trials[0].Records[0].Address = "refunded"
		r.plan.Operations, r.history.Operations["refund"], r.trials.SeesInputs = append(r.plan.Operations, other.operation), other.trials, true
		Expect(r.always("handled", course).said()).To(Equal(want))
	}, Entry(nil, "reply 0 refunds 0.1 refunded 0.2", "passed"), Entry(nil, "reply 0 refunded 0.2", "failed message-misrouted"))

	DescribeTable("charges a shared dead letter to the next operation once that has the message", func(course, want string) {
		r, next := given(usual, replying, filtered), given().always("rejected", "dead 0")
		next.operation.Name, next.operation.Input = "ship", route("reply")
		r.plan.Operations, r.history.Operations["ship"] = append(r.plan.Operations, next.operation), next.trials
		Expect(r.always("handled", course).said()).To(Equal(want))
	}, Entry(nil, "reply 0 dead 1", "passed"), Entry(nil, "dead 0 reply 1", "failed dead-letter-unexpected"))

	DescribeTable("cannot miss a dead letter that would hold nothing of its probe, among others'", func(by history.Attribution, want string) {
		r := given().always("rejected", "dead 0", func(t *history.Trial) { t.Records[0].By = by }).always("unparseable", "consumed")
		r.history.Foreign = map[string]int{"dead": 1}
		Expect(r.said()).To(Equal(want))
	}, Entry(nil, history.ByID, "inconclusive not-observable"), Entry(nil, history.ByToken, "failed message-lost"))

	It("warns of a service that never commits, and of one that was not seen to recover", func() {
		r := tried("C")
		ids := func() []verdict.Finding { return r.verdict().Findings }
		Expect(ids()).To(HaveExactElements(HaveField("ID", verdict.RecoveryNotSeen)))
		r.always("recovered 1", "retry 0")
		Expect(ids()).To(BeEmpty())
		for _, t := range r.trials.Trials {
			t.Progress = history.Pending
		}
		Expect(ids()).To(HaveExactElements(HaveField("ID", verdict.NeverCommitted)))
	})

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
	Entry("proves nothing once the message has its outcome", "retry 0,1,2 dead 2.5", "inconclusive check-not-run"),
)

var _ = DescribeTable("a burst", func(second, healthy, want string) {
	r := given(usual, replying).always("exhausted", usualCourse).always("handled", "reply 0").always("handled", "reply 0")
	for round, purpose := 0, history.First; round == 0 || len(r.suspects()) > 0; round, purpose = round+1, history.Confirming {
		r.send(purpose, "burst", "exhausted", usualCourse).Round = round
		r.send(purpose, "burst", "exhausted", second).Round = round
		r.send(purpose, "burst", "handled", healthy).Round = round
		r.witnessed()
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
