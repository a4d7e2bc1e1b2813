package judge_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

func calling(protocol contract.Protocol) option {
	return func(r *run) { r.operation.Dependencies = contract.Dependencies{{Type: protocol, Reject: 422}} }
}

func unlimited(r *run) { r.operation.Retry.Unlimited = true }

// eachCall changes the calls of a trial, which are numbered from 0.
func eachCall(change func(int, *history.Call)) func(*history.Trial) {
	return func(t *history.Trial) {
		for i := range t.Calls {
			change(i, &t.Calls[i])
		}
	}
}

const (
	outage       = "dependency exhausted"
	outageCourse = "failed 0,1,3,7 dead 7"
)

var _ = DescribeTable("a probe that shared a call which was made to fail", func(probe string, forOthers bool, inBatch, alone, want string) {
	r := given(exponential(3, 1, 2), inProcess, calling(contract.HTTP))
	see(r.trials.Trials[0], "served", 0)
	r.always(outage, outageCourse)
	eachCall(func(_ int, call *history.Call) { call.Shared, call.ForOthers = true, forOthers && call.Failed })(r.first(probe, inBatch))
	Expect(r.witnessed().confirming(map[string]string{probe: alone}).said()).To(Equal(want))
},
	Entry("may be dead-lettered with it", "handled", true, outageCourse, "served 0", "passed"),
	Entry("may recover later than planned", "dependency recovered 1", true, "failed 0,1 served 3", "failed 0 served 1", "passed"),
	Entry("may be tried once more on its own", "dependency exhausted 4", false, "failed 0,0.1,1.1,3.1,7.1 dead 7.1", outageCourse, "passed"),
	Entry("is still held to its schedule alone", "dependency exhausted 4", false, "failed 0,1,3,7 served 15", "failed 0,1,3,7 served 15", "failed retry-too-many"),
	Entry("must not vanish", "handled", true, "consumed failed 0,1,3,7", "served 0", "failed dead-letter-missing"),
	Entry("must not vanish if it was poison", "schema-violation", true, "consumed failed 0", "dead 0", "failed message-lost"),
	Entry("must not be given up at once", "handled", true, "failed 0 dead 0", "served 0", "failed retry-missing"),
	Entry("must not be retried with no wait", "dependency exhausted 4", false, "failed 0,0.1,0.2,0.3,0.4 dead 0.4", outageCourse, "failed retry-early"),
	Entry("must not be dead-lettered once it has succeeded", "handled", true, "failed 0 served 1 dead 7", "served 0", "failed dead-letter-unexpected"),
	Entry("must not vanish if it was to fail too", "dependency exhausted 4", false, "consumed failed 0,1,3,7", outageCourse, "failed dead-letter-missing"),
	Entry("must not be dead-lettered twice", "handled", true, "failed 0,1,3,7 dead 7,7", "served 0", "failed dead-letter-duplicate"),
)

var _ = DescribeTable("calls after one that succeeded", func(protocol contract.Protocol, probe, course, want string) {
	r := given(exponential(3, 1, 2), inProcess, calling(protocol))
	see(r.trials.Trials[0], "served", 0)
	r.always(outage, outageCourse).always(probe, course, eachCall(func(_ int, call *history.Call) { call.By = history.ByToken }))
	Expect(r.said()).To(Equal(want))
},
	Entry("are retries if they keep the policy's waits", contract.TCP, "dependency recovered 1", "failed 0 served 1,1.01,3,3.01,7", "failed retry-unexpected"),
	Entry("also for a message that never failed", contract.HTTP, "handled", "served 0,1,3,7", "failed retry-unexpected"),
	Entry("also if only one wait is left", contract.HTTP, "dependency recovered 2", "failed 0,1 served 3,7", "failed retry-unexpected"),
	Entry("are one attempt if they follow at once", contract.HTTP, "handled", "served 0,0.1,0.2,0.3", "passed"),
	Entry("or at other times", contract.HTTP, "handled", "served 0,1,2,3", "passed"),
	Entry("or only once on a relay, as from an outbox", contract.TCP, "dependency recovered 2", "failed 0,1 served 3,7", "passed"),
	Entry("show nothing of a probe that fails by itself", contract.HTTP, "exhausted", "served 0,1,3,7 dead 7", "passed"),
)

var _ = DescribeTable("a relay", func(course string, change func(int, *history.Call), want, says string) {
	r := given(exponential(3, 1, 2), inProcess, calling(contract.TCP))
	see(r.trials.Trials[0], "served", 0)
	Expect(r.always(outage, course, eachCall(change)).said()).To(Equal(want))
	Expect(fmt.Sprint(r.findings())).To(ContainSubstring(says))
},
	Entry("passes a driver that repeats each attempt", outageCourse, func(_ int, c *history.Call) { c.Repeats = 3 }, "passed", ""),
	Entry("fails a retry more on that driver", "failed 0,1,3,7,15 dead 15", func(_ int, c *history.Call) { c.Repeats = 3 }, "failed retry-too-many", ""),
	Entry("fails retries that are all taken for repeats", "failed 0 dead 0", func(_ int, c *history.Call) { c.Repeats = 3 }, "failed retry-missing", ""),
	Entry("does not blame the service for slow repeats", "failed 0,0.7,1.7,2.4,4.4,5.1,9.1,9.8 dead 9.8", func(i int, c *history.Call) { c.Repeats = 5 * (1 - i%2) },
		"inconclusive attempts-not-seen", "driver's own retries"),
	Entry("nor for endless ones", "failed 0 served 0", func(i int, c *history.Call) { c.Repeats = history.MostRepeats * (1 - i) }, "inconclusive attempts-not-seen", "30 cuts"),
	Entry("passes attempts that it can only count by time", outageCourse, func(_ int, c *history.Call) { c.By = history.ByTime }, "passed", ""),
	Entry("asks for the token if those do not fit", "failed 0,0.5,1,3,7 dead 7", func(_ int, c *history.Call) { c.By = history.ByTime }, "inconclusive attempts-not-seen", "{token}"),
	Entry("or for a plain link", "failed 0,0.5,1,3,7 dead 7", func(_ int, c *history.Call) { c.By, c.Request = history.ByTime, history.EncryptedLink },
		"inconclusive attempts-not-seen", "sslmode"),
)

var _ = DescribeTable("a call that is rejected", func(course, want string) {
	r := given(exponential(3, 1, 2), inProcess, calling(contract.HTTP))
	see(r.trials.Trials[0], "served", 0)
	r.always(outage, outageCourse).scenario("dependency rejected").Rejects = true
	Expect(r.always("dependency rejected", course).said()).To(Equal(want))
},
	Entry(nil, "failed 0 dead 0", "passed"),
	Entry(nil, outageCourse, "failed retry-unexpected"),
	Entry(nil, "consumed failed 0", "failed dead-letter-missing"),
)

var _ = Describe("unlimited retries", func() {
	const long = "dependency recovered 5"
	policy := []option{exponential(5, 1, 2), capped(4), unlimited}
	timelines("with each attempt seen", append(policy, inProcess, calling(contract.HTTP)),
		row{long, "failed 0,1,3,7,11 served 15", "passed"},
		row{long, "failed 0,1,3,7 dead 7", "failed retry-too-few"},
		row{long, "consumed failed 0,1,3,7", "failed retry-too-few"},
		row{long, "failed 0,1,3,7,15 served 31", "failed retry-late"},
		row{long, "failed 0,1,2,3,4 served 5", "failed retry-early"},
	)
	timelines("with retry messages", append(policy, replying),
		row{"recovered 3", "retry 0,1,3 reply 7", "passed"},
		row{"recovered", "retry 0,1,3,7,11,15,19 reply 23", "passed"},
		row{"recovered 3", "retry 0,1,3 reply 13", "failed retry-late"},
		row{"recovered 3", "retry 0,1 dead 3", "failed dead-letter-unexpected"},
		row{"schema-violation", "retry 0,1,3,7,11,15,19", "inconclusive policy-not-exercised"},
	)

	timelines("where nothing shows a recovery", policy, row{"recovered", "consumed retry 0,1,3", "inconclusive policy-not-exercised"})

	It("say how far they were followed", func() {
		r := given(append(policy, inProcess, calling(contract.HTTP))...).always(long, "failed 0,1,3,7,11 served 15")
		Expect(strings.Join(r.verdict().Unproved, "\n")).To(ContainSubstring("go on after 5 retries in 15s"))
	})

	It("fail where the broker has a limit", func() {
		r := given(append(policy, inProcess, calling(contract.HTTP))...).always(long, "failed 0,1,3,7,11 served 15")
		r.trials.Sight.Limit = 100
		Expect(r.said()).To(Equal("failed retry-too-few"))
	})
})

var _ = DescribeTable("a probe's check", func(checked bool, failures []history.HookFailure, want string) {
	r := given(usual, calling(contract.HTTP))
	r.scenario("handled").Check = []contract.Hook{{Command: "true"}}
	r.always("exhausted", usualCourse).always("handled", "consumed", func(t *history.Trial) { t.Checked, t.Hooks = checked, failures })
	Expect(r.said()).To(Equal(want))
},
	Entry("shows handling where no call does", true, nil, "passed"),
	Entry("shows nothing unless it ran", false, nil, "inconclusive nothing-handled"),
	Entry("fails the scenario", true, []history.HookFailure{{Check: true, Mismatch: true}}, "failed check-failed"),
	Entry("blames nobody if it cannot be run", true, []history.HookFailure{{Check: true}}, "inconclusive hook-failed nothing-handled"),
)

var _ = It("does not take a call for the handling of bytes that do not parse", func() {
	Expect(given(calling(contract.HTTP)).always("unparseable", "consumed served 0").said()).To(HavePrefix("failed message-lost"))
})
