package judge_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
)

var _ = Describe("a correct service", func() {
	It("is not held to a shape that only its queued probes fit", func() {
		r := given(fixed(3, 1))
		r.first("exhausted", "retry 1,2,3 dead 3")
		r.beside("recovered 2", "retry 4,5")
		r.beside("recovered 1", "retry 6")
		r.confirming(map[string]string{"exhausted": "retry 1,2,3 dead 3", "recovered 2": "retry 1,2", "recovered 1": "retry 1"})
		Expect(r.said()).To(Equal("passed head-of-line-blocking"))
	})

	It("is not proved early by a dead letter that only looks like the probe's", func() {
		r := given(usual, inProcess)
		r.first("exhausted", "dead 0.5,26").Records[0].By = history.ByCopy
		Expect(r.confirming(map[string]string{"exhausted": "dead 26"}).said()).To(Equal("passed"))
	})

	It("may fail at once, although its successes take time", func() {
		r := given(fixed(3, 1), inProcess, replying)
		r.trials.Trials[0].Records[0].At += seconds(0.25)
		Expect(r.always("exhausted", "dead 3").said()).To(Equal("passed"))
	})

	It("may flush its dead letters on a timer", func() {
		r := given(exponential(3, 1, 2))
		r.first("schema-violation", "dead 0.2")
		r.always("exhausted", "retry 0,1,3 dead 8.2").always("unparseable", "dead 4").always("exhausted", "retry 0,1,3 dead 10.5")
		Expect(r.said()).To(Equal("passed dead-letter-slow"))
	})

	It("passes a run that is filtered to a burst", func() {
		r := given(usual, filtered).spare("exhausted")
		r.send(history.First, "burst", "exhausted", usualCourse)
		r.send(history.First, "burst", "exhausted", usualCourse)
		Expect(r.said()).To(Equal("passed"))
	})

	It("may take a moment to reject poison, however short its first delay", func() {
		Expect(given(exponential(4, 0.1, 2), inProcess, filtered).always("schema-violation", "dead 0.06").said()).To(Equal("passed"))
	})

	It("is not stuck on poison that it never reached", func() {
		r := given(usual, replying)
		r.first("handled", "open")
		r.beside("schema-violation", "open")
		r.history.Abort = &history.Abort{Reason: history.ServiceGone}
		Expect(r.said()).To(Equal("inconclusive service-gone"))
	})
})

var _ = Describe("a run does not pass", func() {
	It("when poison is forwarded without the wrapper that the contract asks for", func() {
		Expect(given(deadLetters(holding(envelopeSchema))).always("schema-violation", "dead 0").said()).To(Equal("failed payload-schema"))
	})

	It("when every scenario of one operation was skipped", func() {
		r, other := given(usual).always("exhausted", usualCourse), given(usual)
		other.operation.Name = "other"
		other.trials.Skipped[other.scenario("tombstone").Name] = "the broker is not on this machine"
		r.plan.Operations, r.history.Operations["other"] = []*scenarios.Operation{r.operation, other.operation}, other.trials
		Expect(r.said()).To(HavePrefix("inconclusive"))
	})
})

var _ = It("calls a service late that is one step ahead in its schedule", func() {
	Expect(given(usual).always("exhausted", "retry 0,6,24 dead 78").said()).To(Equal("failed retry-late"))
	Expect(given(linear(4, 1, 2)).always("exhausted", "retry 0,3,8,15 dead 24").said()).To(Equal("failed retry-late"))
})

var _ = It("counts one retry too many on a topic that is not watched", func() {
	Expect(given(exponential(3, 1, 2)).always("exhausted", "retry 0,1,3 dead 15").said()).To(Equal("failed retry-too-many"))
})

var _ = It("names endless retries, and not the consumer that they hold up", func() {
	r := given(exponential(3, 1, 2), replying)
	r.first("handled", "reply 0")
	r.first("exhausted", "retry 0,1,3,7")
	r.first("schema-violation", "retry 0")
	r.send(history.Witness, "schema-violation", "handled", "pending")
	Expect(r.said()).To(Equal("failed retry-too-many"))
})

var _ = DescribeTable("short delays in process, from a service that publishes one long poll late", func(course, want string) {
	r := given(exponential(3, 0.25, 2), inProcess)
	r.first("exhausted", course)
	r.first("unparseable", "dead 0.5")
	Expect(r.confirming(map[string]string{"exhausted": course}).said()).To(Equal(want))
},
	Entry("pass", "dead 2.25", "passed"),
	Entry("prove nothing with one retry more", "dead 4.25", "inconclusive windows-too-wide"),
	Entry("fail with one retry fewer", "dead 1.25", "failed retry-early"),
)

var _ = Describe("a broker that is slow for a while", func() {
	lagging := func(r *run, trial *history.Trial) { r.trials.Lags = append(r.trials.Lags, during(trial, 21, 33)) }

	It("does not make a correct service late", func() {
		r := given(usual, inProcess)
		r.first("exhausted", "dead 33")
		lagging(r, r.alone("exhausted", "dead 33"))
		lagging(r, r.alone("exhausted", "dead 33"))
		Expect(r.confirming(map[string]string{"exhausted": "dead 26"}).said()).To(Equal("passed"))
	})

	It("does not make up for a backoff that is too short", func() {
		r := given(usual, inProcess)
		r.trials.Lags = append(r.trials.Lags, during(r.first("exhausted", "dead 26"), 7, 26))
		Expect(r.confirming(map[string]string{"exhausted": "dead 8"}).said()).To(Equal("failed retry-early"))
	})
})
