package judge_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// forSeeds checks a property on the same random inputs each time, and names the seed that broke it.
func forSeeds(n uint64, property func(random *rand.Rand)) {
	for seed := range n {
		if err := InterceptGomegaFailure(func() { property(rand.New(rand.NewPCG(seed, 1))) }); err != nil {
			Fail(fmt.Sprintf("seed %d: %v", seed, err), 1)
		}
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// model is a correct service. It works out its waits without the contract's arithmetic.
type model struct {
	shape  contract.Shape
	waits  []float64
	jitter float64
}

func randomPolicy(random *rand.Rand) (*run, model) {
	n, initial, growth := 1+random.IntN(4), oneOf(random, 0.02, 0.3, 1, 5), oneOf(random, 1.5, 2, 3)
	limit := oneOf(random, 0, 2*initial)
	m := model{
		shape:  oneOf(random, contract.PublishThenWait, contract.WaitThenPublish, contract.HandOver, contract.InProcess),
		jitter: oneOf(random, 0, 0, 0.3),
	}
	strategy := random.IntN(3)
	for k := range n {
		wait := []float64{initial, initial + float64(k)*growth, initial * math.Pow(growth, float64(k))}[strategy]
		if limit > 0 {
			wait = min(wait, limit)
		}
		m.waits = append(m.waits, wait)
	}
	r := given([]option{fixed(n, initial), linear(n, initial, growth), exponential(n, initial, growth)}[strategy], capped(limit), jittered(m.jitter))
	if m.shape == contract.HandOver || m.shape == contract.InProcess || random.IntN(2) == 0 {
		shaped(m.shape)(r)
	}
	return r, m
}

// exhaust plays a probe that always fails. Delay is added to the pickup and to each observation.
func (m model) exhaust(t *history.Trial, random *rand.Rand, delay func() float64) {
	now := delay()
	publish := func(address string, when bool) {
		if when {
			see(t, address, seconds(now+delay()))
		}
	}
	for _, wait := range m.waits {
		publish("retry", m.shape == contract.PublishThenWait || m.shape == contract.HandOver)
		now += wait * (1 + m.jitter*(2*random.Float64()-1))
		publish("retry", m.shape == contract.WaitThenPublish)
	}
	publish("retry", m.shape == contract.HandOver)
	publish("dead", true)
}

var (
	anyProbe = []string{
		"exhausted", "rejected", "handled", "recovered", "recovered 1", "valid", "schema-violation", "missing-header",
		"unparseable", "tombstone", "dependency exhausted", "dependency recovered 1",
	}
	anyPayload = [][]byte{nil, {}, []byte(order), []byte("{oops"), []byte("[]"), []byte("null"), []byte(`{"original":` + order + `,"n":1,` + failedAt + `}`)}
)

func randomRun(random *rand.Rand) *run {
	r, _ := randomPolicy(random)
	for _, apply := range []option{
		replying, filtered, deadLetters(holding(envelopeSchema), &contract.Message{Name: "Marked", Headers: schema(headerSchema)}),
		func(r *run) { r.operation.Retry.Counter = location(oneOf(random, "payload#/n", "header#/n")) },
		func(r *run) { r.operation.Original = location(oneOf(random, "payload", "payload#/original")) },
		noDeadLetter, func(r *run) { r.operation.Retry = nil },
	} {
		if random.IntN(4) == 0 {
			apply(r)
		}
	}
	r.first("exhausted", "")
	grow(r, random)
	return r
}

// grow adds anything at all to a history, and takes nothing away.
func grow(r *run, random *rand.Rand) {
	for range 30 {
		t := r.trials.Trials[max(0, len(r.trials.Trials)-1-random.IntN(2))]
		switch roll := random.IntN(40); {
		case roll < 6:
			probe := oneOf(random, anyProbe...)
			scenario := oneOf(random, probe, probe, probe, "burst")
			if r.operation.DeadLetter != nil && roll == 0 {
				scenario = "crash"
			}
			purpose := oneOf(random, history.First, history.First, history.Confirming, history.Accompanied, history.Liveness, history.Scouting)
			t = r.send(purpose, scenario, probe, oneOf(random, "", "", "open", "consumed", "pending", "behind", "abandoned"))
			if scenario == "crash" {
				t.Crash = new(during(t, 1, 2))
			}
		case roll < 8:
			r.alone(t.Probe, "")
		case roll == 8:
			r.history.Stalls = append(r.history.Stalls, during(t, 0, 3))
		case roll == 9:
			r.trials.Rebalances = append(r.trials.Rebalances, during(t, 0, 3))
		case roll == 10 && random.IntN(3) == 0:
			r.history.Abort = &history.Abort{Reason: oneOf(random, history.ServiceGone, history.BrokerLost)}
		case roll == 11:
			t.Hooks = append(t.Hooks, history.HookFailure{After: true, Mismatch: random.IntN(2) == 0})
		default:
			last := t.Sent.At
			for _, record := range t.Records {
				last = max(last, record.At)
			}
			known := len(t.Records)
			see(t, oneOf(random, "retry", "retry", "retry", "dead", "dead", "reply", "other", "failed", "served"),
				last-t.Sent.At+oneOf(random, time.Millisecond, 300*time.Millisecond, time.Second, 5*time.Second))
			if len(t.Records) > known && random.IntN(3) == 0 {
				t.Records[known].Payload, t.Records[known].By = oneOf(random, anyPayload...), oneOf(random, history.ByToken, history.ByCopy)
			}
		}
	}
}

func provenScenarios(r *run) (names []string) {
	for _, scenario := range r.verdict().Scenarios {
		if proven, _ := ContainElement(HaveField("Proven", true)).Match(scenario.Findings); proven {
			Expect(scenario.Status).To(Equal(judge.Failed))
			names = append(names, scenario.Name)
		}
	}
	return names
}

func throughJSON[T any](value *T) *T {
	var read T
	Expect(json.Unmarshal(must(json.Marshal(value)), &read)).To(Succeed())
	return &read
}

var _ = Describe("on random policies", Label("property"), func() {
	It("finds nothing wrong with a correct service that is seen at once", func() {
		forSeeds(500, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			service.exhaust(r.first("exhausted", ""), random, func() float64 { return 0 })
			Expect(r.said()).To(BeElementOf("passed", "inconclusive windows-too-wide"))
		})
	})

	It("proves nothing against a correct service, however late it is seen", func() {
		forSeeds(1000, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			late := func() float64 { return oneOf(random, 0, 0.1, 2, 30) * random.Float64() }
			for _, probe := range []string{"exhausted", "schema-violation", "valid"} {
				service.exhaust(r.first(probe, ""), random, late)
			}
			see(r.first("unparseable", ""), "dead", seconds(late()))
			Expect(provenScenarios(r)).To(BeEmpty())
			Expect(r.said()).NotTo(HavePrefix("failed"))
		})
	})

	It("never passes a service with one retry more or fewer", func() {
		forSeeds(1000, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			n := len(service.waits)
			service.jitter, service.waits = 0, oneOf(random, service.waits[:n-1], append(service.waits, r.operation.Retry.Backoff.Delay(n+1).Seconds()))
			r.always("exhausted", "", func(t *history.Trial) { service.exhaust(t, random, func() float64 { return 0 }) })
			Expect(r.said()).NotTo(HavePrefix("passed"))
		})
	})
})

var _ = Describe("on random histories", Label("property"), func() {
	It("keeps a proof through any longer history", func() {
		proofs := 0
		forSeeds(500, func(random *rand.Rand) {
			r := randomRun(random)
			before := provenScenarios(r)
			proofs += len(before)
			grow(r, random)
			Expect(provenScenarios(r)).To(ContainElements(before))
		})
		Expect(proofs).To(BeNumerically(">", 50))
	})

	It("gives a saved run the same verdict", func() {
		forSeeds(200, func(random *rand.Rand) {
			r := randomRun(random)
			Expect(judge.New(throughJSON(r.plan), throughJSON(r.history), r.rules, &scenarios.Codecs{}).Verdict()).To(Equal(r.judge().Verdict()))
		})
	})

	It("answers every question, and backs each failure with a violation", func() {
		forSeeds(1000, func(random *rand.Rand) {
			r := randomRun(random)
			operation := r.judge().Operation(0)
			operation.Progress()
			operation.Liveness()
			for _, watch := range operation.Watches(0) {
				Expect(watch.Until).To(BeNumerically(">=", watch.Quiet))
			}
			verdict := r.judge().Verdict()
			violated, _ := ContainElement(HaveField("Severity", judge.Violation)).Match(standing(verdict))
			Expect(violated).To(Equal(verdict.Status == judge.Failed))
		})
	})
})
