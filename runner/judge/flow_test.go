package judge_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios/contract"
)

// timelines holds each row's course, repeated on every trial, to one policy. Other dead letters come at once.
func timelines(title string, options []option, rows ...row) {
	Describe(title, func() {
		for _, row := range rows {
			probe, course, want := row[0], row[1], row[2]
			It(probe+", "+course+": "+want, func() {
				r := given(append([]option{prompt}, options...)...)
				Expect(r.always(probe, course).said()).To(Equal(want))
			})
		}
	})
}

func unprompted(r *run) { r.prompt = false }

type row = [3]string

var _ = Describe("timelines:", func() {
	timelines("waits of 2, 6 and 18 s", []option{usual, filtered},
		row{"exhausted", usualCourse, "passed"},
		row{"exhausted", "retry 5,7,13 dead 31", "passed"},
		row{"exhausted", "retry 2,8,26 dead 26", "passed"},
		row{"exhausted", "retry 2,8,26.09 dead 26", "passed"},
		row{"exhausted", "retry 0,1.95,7.84 dead 25.48", "passed"},
		row{"exhausted", "retry 0,2.25,8.85 dead 28.65", "passed"},
		row{"exhausted", "retry 0,1.94,8 dead 26", "failed retry-early"},
		row{"exhausted", "retry 0,2,7.83 dead 26", "failed retry-early"},
		row{"exhausted", "retry 0,3.25,9.25 dead 27.25", "passed"},
		row{"exhausted", "retry 0,3.26,9.26 dead 27.26", "failed retry-late"},
		row{"exhausted", "retry 0,2,9.61 dead 27.61", "failed retry-late"},
		row{"exhausted", "retry 0,2.9,8 dead 26", "passed"},
		row{"exhausted", "retry 3,8,17 dead 38", "passed"},
		row{"exhausted", "retry 0,2,6 dead 14", "failed retry-early"},
		row{"exhausted", "retry 0,2,10 dead 42", "failed retry-late"},
		row{"exhausted", "retry 0,2,8 dead 31", "failed retry-late"},
		row{"exhausted", "retry 2,8,26 dead 30", "failed retry-late"},
		row{"exhausted", "retry 0,2,8 dead 44", "failed retry-late"},
		row{"exhausted", "retry 0,2,8", "failed dead-letter-missing"},
		row{"exhausted", "retry 0,2,8 other 26", "failed dead-letter-missing"},
		row{"exhausted", "retry 0,2,8 dead 26,26.5", "failed dead-letter-duplicate"},
		row{"exhausted", "retry 0,2,8,26.2 dead 26", "failed retry-after-dead-letter"},
		row{"exhausted", "retry 0,2,8,26 dead 80", "failed retry-too-many"},
		row{"exhausted", "retry 0,2,8,26,80,242", "failed retry-too-many"},
		row{"exhausted", "retry 0,2 dead 8", "failed retry-too-few"},
		row{"exhausted", "retry 0", "failed retry-too-few"},
		row{"exhausted", "dead 0", "failed retry-missing"},
		row{"exhausted", "consumed", "failed retry-missing"},
		row{"exhausted", "pending", "failed retry-missing"},
		row{"exhausted", "abandoned", "failed consumer-stuck"},
		row{"exhausted", usualCourse + " open", "inconclusive"},
		row{"exhausted", "retry 0 open", "inconclusive policy-not-exercised"},
		row{"exhausted", "retry 0,0,0 dead 0 open", "failed retry-early"},
		row{"rejected", "dead 0.4", "passed"},
		row{"rejected", "dead 11", "failed dead-letter-missing"},
		row{"rejected", "consumed", "failed dead-letter-missing"},
		row{"rejected", usualCourse, "failed retry-unexpected"},
		row{"handled", "consumed", "passed"},
		row{"handled", "retry 0", "failed retry-unexpected"},
		row{"handled", "dead 0", "failed dead-letter-unexpected"},
		row{"recovered 2", "retry 0,2", "passed"},
		row{"recovered 2", "retry 2,8", "passed"},
		row{"recovered 2", "retry 0", "failed retry-too-few"},
		row{"recovered 2", "retry 0,2,8", "failed retry-too-many"},
		row{"recovered 2", "retry 0,2 dead 8", "failed dead-letter-unexpected"},
		row{"recovered", "retry 0,2,8", "passed"},
		row{"recovered", "consumed", "failed retry-missing"},
		row{"valid", "consumed", "passed"},
		row{"valid", "retry 0,2", "passed"},
		row{"valid", "dead 0", "passed"},
		row{"valid", "retry 0 dead 2", "failed retry-too-few"},
		row{"schema-violation", "consumed", "passed"},
		row{"schema-violation", "dead 0", "passed"},
		row{"schema-violation", usualCourse, "passed"},
		row{"schema-violation", "retry 0,2", "failed retry-too-few"},
		row{"tombstone", "consumed", "passed"},
		row{"unparseable", "dead 0", "passed"},
		row{"unparseable", "consumed", "failed message-lost"},
	)

	timelines("a reply route", []option{usual, replying, filtered},
		row{"handled", "reply 3", "passed"},
		row{"handled", "reply 0,1", "failed reply-duplicate"},
		row{"exhausted", usualCourse + " reply 26", "passed reply-unexpected"},
		row{"schema-violation", "consumed", "failed message-lost"},
		row{"tombstone", "consumed", "passed"},
		row{"handled", "consumed", "failed reply-missing"},
		row{"valid", "consumed", "failed reply-missing"},
		row{"valid", "retry 0,2,8", "failed dead-letter-missing"},
		row{"recovered 2", "retry 0,2 reply 8", "passed"},
		row{"recovered 2", "retry 0,2 reply 15", "passed"},
		row{"recovered 2", "retry 0,2 reply 4", "failed retry-early"},
		row{"recovered 2", "retry 0,2", "failed reply-missing"},
		row{"exhausted", "reply 0", "failed retry-missing"},
		row{"unparseable", "reply 0", "passed"},
	)

	timelines("hand-over", []option{usual, handOver},
		row{"exhausted", "retry 0,2,8,26 dead 26", "passed"},
		row{"exhausted", usualCourse, "failed retry-too-few"},
		row{"exhausted", "retry 0,2,8,26 dead 29", "failed retry-late"},
		row{"exhausted", "retry 0,2,8,26 dead 80", "failed retry-too-many"},
		row{"exhausted", "retry 0,2,8,12 dead 12", "failed retry-early"},
	)

	timelines("in process", []option{usual, inProcess},
		row{"exhausted", "dead 26", "passed"},
		row{"schema-violation", "dead 26", "passed"},
		row{"exhausted", "dead 8", "failed retry-early"},
		row{"schema-violation", "dead 8", "inconclusive policy-not-exercised"},
		row{"schema-violation", "dead 20", "failed retry-early"},
		row{"exhausted", "dead 33", "failed retry-late"},
		row{"exhausted", "dead 80", "failed retry-late"},
		row{"exhausted", "consumed", "failed dead-letter-missing"},
		row{"exhausted", usualCourse, "failed retry-unexpected"},
		row{"rejected", "dead 26", "failed retry-unexpected"},
		row{"schema-violation", "dead 0", "inconclusive policy-not-exercised"},
	)

	timelines("in process, with waits of 0.1 s", []option{fixed(5, 0.1), inProcess},
		row{"exhausted", "dead 0.51", "passed"},
		row{"exhausted", "dead 0.58", "inconclusive windows-too-wide"},
		row{"dependency exhausted", "failed 0,0.1,0.2,0.3,0.4,0.5 dead 0.51", "passed"},
	)

	timelines("fixed", []option{fixed(2, 5)},
		row{"exhausted", "retry 0,5 dead 10", "passed"},
		row{"exhausted", "retry 5,10 dead 10", "passed"},
		row{"exhausted", "retry 0,5 dead 5", "failed retry-early"},
		row{"exhausted", "retry 10,15 dead 15", "failed retry-late"},
		row{"exhausted", "retry 0,5 dead 15", "failed retry-late"},
		row{"exhausted", "retry 0,10 dead 20", "failed retry-late"},
	)

	timelines("one retry after a second", []option{fixed(1, 1)},
		row{"exhausted", "retry 1 dead 1", "passed"},
		row{"exhausted", "retry 2 dead 2", "inconclusive windows-too-wide"},
	)

	timelines("short waits", []option{exponential(4, 0.3, 1.5)},
		row{"exhausted", "retry 0.3,0.75,1.43,2.44 dead 2.44", "passed"},
		row{"exhausted", "retry 0.6,1.5,2.85,4.88 dead 4.88", "inconclusive windows-too-wide"},
	)

	timelines("a fixed second", []option{fixed(3, 1)},
		row{"exhausted", "retry 0,1.4,2.8 dead 4.2", "passed"},
		row{"exhausted", "retry 0,2,4 dead 6", "inconclusive windows-too-wide"},
		row{"exhausted", "retry 0,3,6 dead 9", "failed retry-late"},
		row{"exhausted", "retry 0,0.8,1.6 dead 2.4", "failed retry-early"},
	)

	timelines("a fixed second, and attempts of a second", []option{fixed(3, 1), attemptsTake(1)},
		row{"exhausted", "retry 0,2,4 dead 6", "passed"},
		row{"exhausted", "retry 2,4,6 dead 6", "passed"},
		row{"exhausted", "retry 0,4,8 dead 12", "failed retry-late"},
	)

	timelines("a fixed second, and attempts of 0.1 s", []option{fixed(3, 1), attemptsTake(0.1)},
		row{"exhausted", "retry 0,1.1,2.2 dead 3.3", "passed"},
		row{"exhausted", "retry 0,2,4 dead 6", "failed retry-late"},
	)

	timelines("an attemptTime of 30 s", []option{exponential(3, 1, 2), attemptsTake(30)},
		row{"exhausted", "retry 30,61,93 dead 127", "passed"},
		row{"exhausted", "retry 0,1,3 dead 7", "passed"},
		row{"exhausted", "retry 0,2,6 dead 14", "inconclusive windows-too-wide"},
	)

	timelines("waits of 1, 2 and 3 s, with each attempt seen", []option{linear(3, 1, 1), inProcess},
		row{"dependency exhausted", "failed 0,1.3,3.6,6.9 dead 6.9", "passed"},
		row{"dependency exhausted", "failed 0,1,3,7 dead 7", "inconclusive windows-too-wide"},
		row{"dependency exhausted", "failed 0,2,4,7 dead 7", "inconclusive windows-too-wide"},
	)

	timelines("linear", []option{linear(4, 1, 2)},
		row{"exhausted", "retry 0,1,4,9 dead 16", "passed"},
		row{"exhausted", "retry 0,1,2,3 dead 4", "failed retry-early"},
		row{"exhausted", "retry 0,1,5,12 dead 22", "failed retry-late"},
		row{"exhausted", "retry 0,1,4,9 dead 18", "failed retry-late"},
	)

	timelines("a cap of 10 s", []option{usual, capped(10)},
		row{"exhausted", "retry 0,2,8 dead 18", "passed"},
		row{"exhausted", "retry 0,2,8 dead 22", "failed retry-late"},
		row{"exhausted", usualCourse, "failed retry-late"},
		row{"exhausted", "retry 0,2,8 dead 14", "failed retry-early"},
	)

	timelines("a jitter of a quarter", []option{fixed(3, 4), jittered(0.25)},
		row{"exhausted", "retry 0,3,8 dead 11", "passed"},
		row{"exhausted", "retry 0,3.2,6.5 dead 9.9", "passed"},
		row{"exhausted", "retry 0,2.8,7 dead 12", "failed retry-early"},
		row{"exhausted", "retry 0,6.5,10 dead 14", "failed retry-late"},
	)

	timelines("records that wait for a long poll", []option{exponential(3, 1, 3)},
		row{"exhausted", "retry 0.5,1.5,4 dead 13.5", "passed"},
		row{"exhausted", "retry 0.5,1,4.5 dead 13", "passed"},
		row{"exhausted", "retry 0,1.5,4 dead 13", "passed"},
		row{"exhausted", "retry 0.5,2,5 dead 14", "passed"},
		row{"exhausted", "retry 0.5,1,3.5 dead 13", "failed retry-early"},
	)

	timelines("a tolerance of 2 s", []option{usual, ruled(judge.Rules{Tolerance: 2 * time.Second})},
		row{"exhausted", "retry 0,4,12 dead 32", "passed"},
		row{"exhausted", "retry 0,4.1,12 dead 32", "failed retry-late"},
		row{"exhausted", "retry 0,1.5,8 dead 26", "failed retry-early"},
	)

	timelines("retryAddresses", []option{usual, func(r *run) { r.operation.Retry.Addresses = []string{"soon", "later"} }},
		row{"exhausted", "soon 0 later 2,8 dead 26", "passed"},
		row{"exhausted", "soon 0,2 later 8 dead 26", "failed retry-misrouted"},
		row{"exhausted", usualCourse, "failed retry-misrouted"},
	)

	timelines("no dead-letter route", []option{usual, noDeadLetter, unprompted},
		row{"exhausted", "retry 0,2,8", "passed"},
		row{"exhausted", "retry 0,2,8,26", "failed retry-too-many"},
		row{"unparseable", "consumed", "inconclusive policy-not-exercised"},
	)

	timelines("no retry route", []option{unprompted},
		row{"rejected", "dead 0", "passed"},
		row{"exhausted", "dead 0", "passed"},
		row{"schema-violation", "dead 0", "passed"},
		row{"exhausted", "consumed", "failed dead-letter-missing"},
		row{"schema-violation", "consumed", "inconclusive policy-not-exercised"},
		row{"dependency rejected", "failed 0 dead 0", "passed"},
		row{"dependency rejected", "failed 0,1 dead 1", "failed retry-unexpected"},
	)

	timelines("calls to the stand-in, in process", []option{usual, inProcess, filtered},
		row{"dependency exhausted", "failed 0,2,8,26 dead 26", "passed"},
		row{"dependency exhausted", "failed 3,5,11,29 dead 29", "passed"},
		row{"dependency exhausted", "failed 0,2,8,26 dead 28", "passed dead-letter-slow"},
		row{"dependency exhausted", "failed 0,8,14,26 dead 26", "failed retry-late"},
		row{"dependency exhausted", "failed 0,2,8 dead 8", "failed retry-too-few"},
		row{"dependency exhausted", "failed 0,0,0,0 dead 0", "failed retry-early"},
		row{"dependency exhausted", "failed 0 dead 26", "failed retry-missing"},
		row{"dependency exhausted 4", "failed 0,2,8,26 served 80", "failed retry-too-many"},
		row{"dependency recovered 1", "failed 0 served 2,2.1,2.2", "passed"},
		row{"dependency recovered 1", "failed 0 served 0.5", "failed retry-early"},
		row{"dependency recovered 1", "failed 0 served 2 dead 2", "failed dead-letter-unexpected"},
		row{"dependency exhausted", "consumed", "inconclusive dependency-not-called"},
		row{"dependency exhausted", "dead 0", "inconclusive dependency-not-called"},
	)

	timelines("calls to the stand-in, through the broker", []option{usual},
		row{"dependency exhausted", "failed 0,2,8,26 " + usualCourse, "passed"},
		row{"dependency exhausted", "failed 0,0.1,2,2.1,8,8.1,26,26.1 " + usualCourse, "failed retry-too-many"},
		row{"dependency exhausted", "failed 0,2,8 " + usualCourse, "failed retry-too-few"},
	)
})

var _ = DescribeTable("a dead letter 4 s after the last wait", func(others, want string) {
	r := given(usual)
	if others != "" {
		r.spare("rejected").first("rejected", others)
	}
	Expect(r.always("exhausted", "retry 0,2,8 dead 30").said()).To(Equal(want))
},
	Entry("is slow if the service's others are", "dead 4", "passed dead-letter-slow"),
	Entry("is late if they come at once", "dead 0", "failed retry-late"),
	Entry("proves nothing if there are none", "", "inconclusive windows-too-wide"),
)

var _ = Describe("a verdict's evidence", func() {
	DescribeTable("prints the line that declares a shape which the history fits", func(course, snippet string) {
		Expect(given(usual).always("exhausted", course).findings()).To(HaveExactElements(HaveField("Snippet", HaveSuffix(snippet))))
	},
		Entry(nil, "retry 0,2,8,26 dead 26", "retryShape: hand-over"),
		Entry(nil, "dead 26", "retryShape: in-process"),
	)

	It("suggests no shape for a history that fits none", func() {
		Expect(given(usual).always("exhausted", "dead 0").findings()).To(HaveExactElements(HaveField("Snippet", "")))
	})

	DescribeTable("names the shape that was seen", func(course string, shape contract.Shape) {
		Expect(given(usual).always("valid", course).verdict().Shape).To(Equal(shape))
	},
		Entry(nil, usualCourse, contract.PublishThenWait),
		Entry(nil, "retry 2,8,26 dead 26", contract.WaitThenPublish),
		Entry(nil, "consumed", contract.Shape("")),
	)

	It("marks each step of the timeline", func() {
		var marks []string
		for _, step := range given(usual).always("exhausted", "retry 0,1,9").verdict().Scenarios[0].Trials[0].Timeline {
			marks = append(marks, step.Label+" "+string(step.Mark))
		}
		Expect(marks).To(Equal([]string{"retry 1 ok", "retry 2 early", "retry 3 late", "dead letter missing"}))
	})

	DescribeTable("never calls silence a success", func(course, summary string) {
		Expect(given(usual).always("valid", course).verdict().Scenarios[0].Summary).To(Equal(summary))
	},
		Entry(nil, "", "no failure seen"),
		Entry(nil, "consumed", "consumed, no failure seen"),
	)

	DescribeTable("tells a dropped probe from one that is still held", func(course, cause string) {
		Expect(given(usual).always("rejected", course).findings()).To(HaveExactElements(HaveField("Cause", ContainSubstring(cause))))
	},
		Entry(nil, "consumed", "committed past the probe and"),
		Entry(nil, "pending", "has not committed"),
		Entry(nil, "other 0", "sent it to other"),
	)

	It("does not count the time in a hanging call as backoff", func() {
		hang := func(t *history.Trial) {
			for i := range t.Calls {
				t.Calls[i].To += 3 * time.Second
			}
		}
		const course = "failed 0,5,14,35 retry 3,8,17 dead 38"
		Expect(given(usual).always("dependency exhausted", course, hang).said()).To(Equal("passed"))
		Expect(given(usual).always("dependency exhausted", course).said()).To(Equal("failed retry-late"))
	})

	DescribeTable("says what a pass does not show", func(options []option, course, unproved string) {
		judged := given(options...).always("exhausted", course).verdict()
		Expect(judged.Status).To(Equal(verdict.Passed))
		Expect(judged.Unproved).To(ContainElement(ContainSubstring(unproved)))
		Expect(given(usual).always("exhausted", usualCourse).verdict().Unproved).NotTo(ContainElement(ContainSubstring(unproved)))
	},
		Entry(nil, []option{usual, inProcess}, "dead 26", "only the total"),
		Entry(nil, []option{usual, noDeadLetter}, "retry 0,2,8", "the last wait"),
		Entry(nil, []option{usual, capped(60)}, usualCourse, "the cap"),
	)

	DescribeTable("says how far each route was reached", func(probe, course string, retry, deadLetter verdict.Reached) {
		coverage := given(usual).always(probe, course).verdict().Coverage
		reached := func(route string) verdict.Reached {
			return coverage[slices.IndexFunc(coverage, func(c verdict.Coverage) bool { return c.Route == route })].Reached
		}
		Expect([]verdict.Reached{reached("retry"), reached("deadLetter")}).To(HaveExactElements(retry, deadLetter))
	},
		Entry(nil, "exhausted", usualCourse, verdict.Proved, verdict.Proved),
		Entry(nil, "exhausted", "retry 0,2 dead 8", verdict.Broken, verdict.Proved),
		Entry(nil, "rejected", "dead 0", verdict.NotObserved, verdict.Proved),
		Entry(nil, "recovered 1", "retry 0", verdict.NotObserved, verdict.NotObserved),
	)
})
