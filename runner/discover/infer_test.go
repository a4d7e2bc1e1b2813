package discover_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/discover"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

type times = []float64

var _ = Describe("Infer", func() {
	var e discover.Evidence
	BeforeEach(func() { e = evidence() })

	DescribeTable("reads the schedule from retry messages and the dead letter",
		func(want string, trials ...times) {
			for _, seen := range trials {
				send(e, "declined").fails(seen...)
			}
			Expect(stated(discover.Infer(e))).To(Equal(want))
		},
		func(want string, trials ...times) string { return fmt.Sprint(want, " from ", trials) },
		Entry(nil, "publish-then-wait 3 exponential 1s x2", times{0.01, 1.02, 3.03, 7.04}),
		Entry(nil, "wait-then-publish 3 exponential 1s x2", times{1.01, 3.02, 7.03, 7.04}),
		Entry(nil, "wait-then-publish 3 exponential 1s x2", times{1.01, 3.02, 7.04, 7.03}),
		Entry(nil, "hand-over 3 exponential 1s x2", times{0.01, 1.02, 3.03, 7.04, 7.05}),
		Entry(nil, "hand-over 3 linear 1s +1s", times{0.02, 1.04, 3.05, 6.06, 6.07}),
		Entry(nil, "publish-then-wait 3 exponential 1s x1.2", times{0.01, 1.02, 2.23, 3.68}, times{0.01, 1.02, 2.23, 3.68}),
		Entry(nil, "publish-then-wait 3 fixed 1.2s", times{0.01, 1.22, 2.43, 3.64}, times{0.01, 1.22, 2.43, 3.64}),
		Entry(nil, "publish-then-wait 3 fixed 2s", times{0.01, 2.02, 4.03, 6.04}),
		Entry(nil, "publish-then-wait 3 linear 1s +1s", times{0.01, 1.02, 3.03, 6.04}),
		Entry(nil, "publish-then-wait 4 linear 2s +500ms", times{0.01, 2.02, 4.53, 7.54, 11.05}),
		Entry(nil, "publish-then-wait 3 exponential 1s x1.5", times{0.01, 1.02, 2.53, 4.79}),
		Entry(nil, "publish-then-wait 5 exponential 1s x2 cap 5s", times{0.01, 1.02, 3.03, 7.04, 12.05, 17.06}),
		Entry(nil, "publish-then-wait 3 exponential 100ms x3", times{0.005, 0.11, 0.415, 1.32}),
		Entry(nil, "publish-then-wait 2 fixed 750ms", times{0.005, 0.76, 1.515}),
		Entry(nil, "publish-then-wait 2 fixed 2m0s", times{0.1, 120.2, 240.4}),
		Entry(nil, "publish-then-wait 3 fixed 0s", times{0.005, 0.01, 0.02, 0.03}),
		Entry(nil, "wait-then-publish 1 fixed 5s", times{5.02, 5.03}),
		Entry(nil, "wait-then-publish 3 exponential 500ms x2", times{0.51, 1.52, 3.53, 3.54}),
		Entry(nil, "publish-then-wait 3 list [1s 5s 30s]", times{0.01, 1.02, 6.03, 36.04}),
		Entry(nil, "wait-then-publish 4 list [1s 3s 1m0s]", times{1.01, 4.02, 64.03, 124.04, 124.05}),
		// Records that are held for a long poll.
		Entry(nil, "publish-then-wait 3 exponential 1s x2", times{0.52, 1.51, 3.02, 7.53}),
		Entry(nil, "publish-then-wait 3 exponential 1s x2", times{0.52, 1.02, 3.52, 7.03}),
		Entry(nil, "publish-then-wait 3 fixed 1s", times{0.51, 1.02, 2.52, 3.53}),
		// Noise, and a first trial that queued.
		Entry(nil, "publish-then-wait 3 exponential 1s x2", times{0.3, 1.55, 3.6, 7.9}),
		Entry(nil, "publish-then-wait 3 exponential 1s x2", times{0.01, 1.3, 3.03, 7.04}),
		Entry(nil, "wait-then-publish 3 fixed 1s", times{4, 5.01, 6.02, 6.03}, times{1.01, 2.02, 3.03, 3.04}),
		// Slow attempts, which show in the gap that holds no wait.
		Entry(nil, "publish-then-wait 3 fixed 1s", times{0.41, 1.82, 3.23, 4.64}),
		Entry(nil, "publish-then-wait 3 fixed 1s", times{1.01, 3.02, 5.03, 7.04}, times{1.01, 3.02, 5.03, 7.04}),
		Entry(nil, "wait-then-publish 3 fixed 1s", times{1.31, 2.62, 3.93, 4.24}),
		Entry(nil, "wait-then-publish 3 exponential 1s x2", times{1.71, 4.42, 9.13, 9.84}),
		Entry(nil, "hand-over 3 exponential 1s x2", times{0.81, 2.62, 5.43, 10.24, 10.25}),
		Entry(nil, "publish-then-wait 3 exponential 1s x2 jitter 0.2",
			times{0, 0.84, 3.14, 6.5}, times{0, 1.17, 2.87, 7.55}, times{0, 0.95, 3.0, 6.3}, times{0, 1.1, 2.75, 7.2}),
	)

	// About one run in 500 of these ends in a near miss, such as 1.1 s for 1 s.
	It("finds the configured numbers under up to 300 ms of noise", func() {
		random := rand.New(rand.NewPCG(1, 2))
		policies := []contract.Backoff{
			{Strategy: contract.Fixed, Initial: time.Second}, {Strategy: contract.Fixed, Initial: 5 * time.Second},
			{Strategy: contract.Linear, Initial: time.Second, Increment: time.Second},
			{Strategy: contract.Exponential, Initial: time.Second, Multiplier: 2},
			{Strategy: contract.Exponential, Initial: 2 * time.Second, Multiplier: 3, Cap: 10 * time.Second},
		}
		for round := range 100 {
			e, backoff := evidence(), policies[round%len(policies)]
			send(e, "valid")
			for discover.Next(e) != nil {
				seen := times{0.3 * random.Float64()}
				for k := range 4 {
					seen = append(seen, seen[k]+backoff.Delay(k+1).Seconds()+0.3*random.Float64())
				}
				send(e, "declined").fails(seen...)
			}
			want := stated(discover.Draft{Shape: contract.PublishThenWait, Retries: 4, Backoff: backoff})
			Expect(stated(discover.Infer(e))).To(Equal(want), "round %d", round)
		}
	})

	It("finds a jitter of 20%", func() {
		count := map[string]int{}
		for seed := range uint64(3) {
			e, random := evidence(), rand.New(rand.NewPCG(seed, 0))
			for send(e, "valid"); discover.Next(e) != nil; {
				seen := times{0.01}
				for k, delay := range []float64{1, 2, 4} {
					seen = append(seen, seen[k]+delay*(0.8+0.4*random.Float64())+0.005)
				}
				send(e, "declined").fails(seen...)
			}
			count[stated(discover.Infer(e))]++
		}
		Expect(count).To(Equal(map[string]int{"publish-then-wait 3 exponential 1s x2 jitter 0.2": 3}))
	})

	DescribeTable("does not take a slow dead letter for retries", func(reply float64, deadLetters ...float64) {
		e.Operation.Reply = &contract.Reply{Channel: contract.Channel{Address: "confirmed"}}
		for n := 0; discover.Next(e) != nil; {
			if t := send(e, discover.Next(e).Name); t.Probe == "declined" {
				t.on("orders.dlq", deadLetters[min(n, len(deadLetters)-1)])
				n++
			} else {
				t.record("confirmed", reply, "{}")
			}
		}
		Expect(discover.Infer(e)).To(And(HaveField("Retries", 0), HaveField("DeadLetterAddress", "orders.dlq")))
	},
		Entry("when it is the first", 0.01, 2.1, 0.02),
		Entry("when it is one of the first two", 0.01, 2.1, 1.1, 0.02),
		Entry("when every attempt is as slow", 1.2, 1.21),
	)

	It("goes by the count of a broker that moves the message after each delivery has had its wait", func() {
		e.Moved = map[string]contract.Channel{"parked": {Address: "parked"}}
		send(e, "declined").on("parked", 6.2).Records[0].Deliveries = 3
		Expect(stated(discover.Infer(e))).To(Equal("in-process 2 fixed 2s"))
	})

	DescribeTable("reads the waits between calls, less the time that each hung",
		func(want string, retries ...float64) {
			send(e, "declined").calls(2, 0, 3, 7, 13).on("orders.retry", retries...).on("orders.dlq", 15.01)
			Expect(stated(discover.Infer(e))).To(Equal(want + " 3 exponential 1s x2"))
		},
		Entry(nil, "in-process"),
		Entry(nil, "publish-then-wait", 2.0, 5.0, 9.0),
		Entry(nil, "wait-then-publish", 3.0, 7.0, 13.0),
		Entry(nil, "hand-over", 2.0, 5.0, 9.0, 15.0),
	)

	DescribeTable("takes work before each call off the waits where that leaves rounder ones, and says so",
		func(want string, calls ...float64) {
			send(e, "declined").calls(0, calls...).on("orders.dlq", calls[3])
			draft := discover.Infer(e)
			Expect(stated(draft)).To(Equal(want))
			Expect(draft.Doubts).To(ContainElement(ContainSubstring("The first call came")))
		},
		Entry(nil, "in-process 3 fixed 2s", 0.7, 3.4, 6.1, 8.8),
		Entry(nil, "in-process 3 exponential 1s x2", 1.0, 3.0, 6.0, 11.0),
		Entry(nil, "in-process 3 fixed 2s", 0.5, 2.5, 4.5, 6.5),
	)

	It("takes no topic that the service does not read for a retry route", func() {
		e.Read = map[string]bool{"orders": true}
		send(e, "declined").calls(0, 0, 2, 4, 6).on("orders.dlq", 6).on("order-status", 6.01)
		Expect(stated(discover.Infer(e))).To(Equal("in-process 3 fixed 2s"))
	})

	It("doubts a count of calls that are not alike", func() {
		send(e, "declined").calls(0, 0, 0, 2, 2).Calls[1].Request = "POST /reserve"
		Expect(discover.Infer(e).Doubts).To(ContainElement(ContainSubstring("not all alike")))
	})

	DescribeTable("says what init lacks", func(want string, see func()) {
		e.Operation.Dependencies = contract.Dependencies{{Env: "API"}}
		e.Operation.Scenarios[0].Kind = scenarios.DependencyDown
		see()
		outline := discover.Outline{Samples: []discover.Sample{{}}}
		Expect(outline.Lacks([]discover.Draft{discover.Infer(e)})).To(MatchError(ContainSubstring(want)))
	},
		Entry(nil, "could not be made to succeed", func() {
			send(e, "valid").on("orders.dlq", 0)
			send(e, "declined").on("orders.dlq", 0)
		}),
		Entry(nil, "{token}", func() {
			send(e, "valid").Calls = []history.Call{{}}
			send(e, "declined")
			send(e, "violation").on("orders.dlq", 0)
		}),
		Entry(nil, "nothing followed from a call that failed", func() {
			send(e, "valid").Calls = []history.Call{{}}
			send(e, "declined").calls(0, 0)
		}),
	)

	DescribeTable("guesses from a total, and says so",
		func(want string, total, twoWaits float64, deadLetter string) {
			e.Operation.Reply = &contract.Reply{Channel: contract.Channel{Address: "confirmed"}}
			send(e, "declined").record("orders.dlq", total, deadLetter)
			if twoWaits > 0 {
				send(e, "flaky").record("confirmed", twoWaits, "{}")
			}
			draft := discover.Infer(e)
			Expect(stated(draft)).To(Equal(want))
			Expect(draft.Doubts).To(ContainElement(ContainSubstring("a guess")))
		},
		Entry(nil, "in-process 3 exponential 1s x2", 7.05, 0.0, order),
		Entry(nil, "in-process 3 exponential 1s x2", 7.55, 3.1, order),
		Entry(nil, "in-process 3 linear 1s +1s", 6.05, 3.02, order),
		Entry(nil, "in-process 3 fixed 2s", 6.05, 4.02, order),
		Entry(nil, "in-process 6 fixed 1s", 6.05, 0.0, `{"totalRetries":6}`),
	)

	DescribeTable("says what it is unsure of",
		func(doubt string, seen times) {
			send(e, "declined").fails(seen...)
			Expect(discover.Infer(e).Doubts).To(ContainElement(ContainSubstring(doubt)))
		},
		Entry(nil, "No cap was reached", times{0, 1, 3, 7}),
		Entry(nil, "type linear", times{0, 1, 3}),
		Entry(nil, "One wait", times{0, 1}),
		Entry(nil, "No trial kept closely", times{0.3, 1.55, 3.6, 7.9}),
	)

	It("has no doubt of a plain fixed schedule", func() {
		send(e, "declined").fails(0, 1, 2, 3)
		Expect(discover.Infer(e).Doubts).To(BeEmpty())
	})

	It("lists the address of each retry, up to the one that repeats", func() {
		send(e, "declined").on("a", 0).on("b", 1, 3).on("z", 5)
		draft := discover.Infer(e)
		Expect(draft.RetryAddresses).To(Equal([]string{"a", "b"}))
		Expect(draft.DeadLetterAddress).To(Equal("z"))
		Expect(draft.Doubts).To(ContainElement(ContainSubstring(`"z" is taken for`)))
	})

	It("takes neither the input nor a retry topic for the dead letters", func() {
		send(e, "declined").on("orders", 0).on("orders.retry-1", 1).on("orders.retry-2", 2)
		draft := discover.Infer(e)
		Expect(draft.DeadLetterAddress).To(BeEmpty())
		Expect(stated(draft)).To(Equal("publish-then-wait 3 fixed 1s"))
	})

	It("takes neither audit events nor notifications for routes", func() {
		send(e, "valid").record("audit", 0, "{}")
		send(e, "declined").record("audit", 0, "{}").fails(0, 1, 2, 3).record("mails", 3.01, "{}").record("order-failed", 3.02, "{}")
		draft := discover.Infer(e)
		Expect(stated(draft)).To(Equal("publish-then-wait 3 fixed 1s"))
		Expect(draft.RetryAddresses).To(Equal([]string{"orders.retry"}))
		Expect(draft.DeadLetterAddress).To(Equal("orders.dlq"))
	})

	It("finds the counter and the original, and is not misled by an offset", func() {
		t := send(e, "declined")
		for k := range 3 {
			t.record("orders.retry", float64(k), fmt.Sprintf(`{"body":%s,"meta":{"n":%d}}`, order, k+1), brokers.Header{Name: "offset", Value: []byte{0, 0, 0, byte(k)}})
		}
		t.record("orders.dlq", 3, `{"body":`+order+`}`)
		draft := discover.Infer(e)
		Expect([]string{draft.Counter, draft.Original}).To(Equal([]string{"$message.payload#/meta/n", "$message.payload#/body"}))
	})

	It("takes a payload that was encoded anew for no envelope", func() {
		send(e, "declined").calls(0, 0, 1).record("orders.dlq", 1, `{"orderId":"a-1","error":"down"}`)
		Expect(discover.Infer(e).DeadLetterForm.Fields).To(Equal(map[string]string{"error": "string"}))
	})

	It("states no counter that stands still, and no original that a dead letter lacks", func() {
		stuck := brokers.Header{Name: "attempt", Value: []byte("1")}
		send(e, "declined").record("orders.retry", 0, order, stuck).record("orders.retry", 1, order, stuck).record("orders.dlq", 2, "{}")
		Expect(discover.Infer(e)).To(And(HaveField("Retries", 2), HaveField("Counter", ""), HaveField("Original", "")))
	})

	It("drafts only the dead letter from poison that is not retried, and says how to see more", func() {
		send(e, "violation").on("orders.dlq", 0.5)
		Expect(discover.Infer(e)).To(And(
			HaveField("Found()", true), HaveField("Retries", 0), HaveField("Doubts", ContainElement(ContainSubstring("only bad messages")))))
	})

	It("drafts unlimited retries for a service that never gives up", func() {
		t := send(e, "declined").on("orders.retry", 0, 1, 3)
		for k := range discover.MostRetries - 2 {
			t.on("orders.retry", float64(7+5*k))
		}
		Expect(discover.WatchUntil(e, t.Trial, 0)).To(Equal(t.Sent.At))
		draft := discover.Infer(e)
		Expect(stated(draft)).To(Equal("publish-then-wait 51 exponential 1s x2 cap 5s"))
		Expect(draft).To(And(HaveField("Unlimited", true), HaveField("Doubts", ContainElement(ContainSubstring("no probe with expect: exhausted")))))
	})

	// Under equal jitter, about one draft in ten is a near miss.
	DescribeTable("names the kind of a jitter, and its bounds", func(want string, wait func(share, delay, before float64) float64) {
		count := map[string]int{}
		for seed := range uint64(3) {
			e, random := evidence(), rand.New(rand.NewPCG(seed, 0))
			for send(e, "valid"); discover.Next(e) != nil; {
				seen, before := times{0}, 1.0
				for k, delay := range []float64{1, 2, 4} {
					before = wait(random.Float64(), delay, before)
					seen = append(seen, seen[k]+before+0.005)
				}
				send(e, "declined").calls(0, seen...).on("orders.dlq", seen[3])
			}
			count[stated(discover.Infer(e))]++
		}
		Expect(count["in-process 3 exponential "+want]).To(BeNumerically(">=", 2), "%v", count)
	},
		Entry(nil, "1s x2 jitter full", func(share, delay, _ float64) float64 { return share * delay }),
		Entry(nil, "1s x2 jitter equal", func(share, delay, _ float64) float64 { return (1 + share) * delay / 2 }),
		Entry(nil, "3s x3 jitter decorrelated", func(share, _, before float64) float64 { return 1 + share*(3*before-1) }),
	)
})

var _ = Describe("Next", func() {
	sequence := func(e discover.Evidence, service func(trial)) (names []string) {
		for next := discover.Next(e); next != nil; next = discover.Next(e) {
			names = append(names, next.Name)
			service(send(e, next.Name))
		}
		return names
	}
	failing := func(seen ...float64) func(trial) {
		return func(t trial) {
			if t.Probe == "declined" {
				t.fails(seen...)
			}
		}
	}

	It("sends no poison once a probe has shown a clear policy", func() {
		Expect(sequence(evidence(), failing(0, 1, 3, 7))).To(Equal([]string{"valid", "declined"}))
	})

	It("repeats an unclear probe, but not for ever", func() {
		Expect(sequence(evidence(), failing(0.3, 1.55, 3.6, 7.9))).To(Equal([]string{"valid", "declined", "declined", "declined", "declined"}))
	})

	It("repeats a trial during which a topic appeared, and goes by the repeat", func() {
		e := evidence()
		send(e, "valid")
		e.Late["orders.retry"] = send(e, "declined").fails(1, 3, 7).Sent.At + time.Second
		Expect(sequence(e, failing(0, 1, 3, 7))).To(Equal([]string{"declined"}))
		Expect(discover.Infer(e).Retries).To(Equal(3))
	})

	It("keeps poison that can wedge for last, and never sends what is skipped", func() {
		Expect(sequence(evidence(), func(trial) {})).To(Equal([]string{"valid", "declined", "violation", "garbage"}))
		e := evidence()
		e.History.Skipped["garbage"] = "the broker is not on this machine"
		Expect(sequence(e, func(trial) {})).NotTo(ContainElement("garbage"))
		Expect(discover.Infer(e).Doubts).To(ContainElement(ContainSubstring("not on this machine")))
	})
})

var _ = DescribeTable("WatchUntil",
	func(silence, want float64, see func(trial)) {
		e := evidence()
		e.Read = map[string]bool{"orders.retry": true}
		t := send(e, "declined")
		see(t)
		t.Closed = 0
		Expect(discover.WatchUntil(e, t.Trial, seconds(silence)) - t.Sent.At).To(Equal(seconds(want)))
	},
	Entry("waits out a silence", 0.0, 35.0, func(trial) {}),
	Entry("scales with the gaps", 0.0, 280.0, func(t trial) { t.on("orders.retry", 0, 20) }),
	Entry("waits for an attempt that is owed", 0.0, 3600.0, func(t trial) { t.calls(0, 0).on("orders.retry", 0) }),
	Entry("ends soon after a dead letter", 0.0, 4.5, func(t trial) { t.fails(0, 1, 3) }),
	Entry("keeps to the time given", 60.0, 63.0, func(t trial) { t.fails(0, 1, 3) }),
	Entry("waits for a call that hangs", 2.0, 3600.0, func(t trial) { t.Calls = []history.Call{{Failed: true}} }),
)
