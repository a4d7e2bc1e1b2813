package judge_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge/diagnose"
	"example.com/contract-test/runner/judge/watch"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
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
			if r.operation.Retry == nil {
				probe = strings.Replace(probe, "recovered", "handled", 1)
				scenario = probe
			} else if r.operation.DeadLetter != nil && roll == 0 {
				scenario = "crash"
			}
			purpose := oneOf(random, history.First, history.First, history.Confirming, history.Copy, history.Latecomer, history.Witness, history.Scouting)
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

func throughJSON[T any](value *T) *T {
	var read T
	Expect(json.Unmarshal(must(json.Marshal(value)), &read)).To(Succeed())
	return &read
}

// play gives a run in which each of some probes went by one of its schedules, and those trials.
func play(random *rand.Rand) (r *run, played []*history.Trial) {
	r, service := randomPolicy(random)
	replying(r)
	see(r.trials.Trials[0], "reply", 0)
	r.spare(rejectedAtOnce).first(rejectedAtOnce, "dead 0")
	for _, probe := range []string{"exhausted", "exhausted", "exhausted", oneOf(random, "rejected", "handled", "recovered 1", "valid", "schema-violation", "unparseable")} {
		t := r.first(probe, "consumed")
		s := oneOf(random, schedule.For(r.operation.Operation, r.scenario(probe), service.shape, 1)...)
		jittered := []time.Duration{0}
		for k, delay := range s.Delays {
			jittered = append(jittered, jittered[k]+delay.Due+seconds(delay.Spread.Seconds()*(2*random.Float64()-1)))
		}
		for _, step := range s.Steps {
			if step.At != "" {
				see(t, step.At, jittered[step.Waits])
			}
		}
		played = append(played, t)
	}
	return r.witnessed(), played
}

// spoil adds, drops or misroutes one record of a declared probe, and says which.
func spoil(r *run, played []*history.Trial, random *rand.Rand) string {
	t := oneOf(random, slices.DeleteFunc(played, func(t *history.Trial) bool { return r.scenario(t.Probe).Expect == "" })...)
	i := random.IntN(len(t.Records))
	was, other := t.Records[i].Address, oneOf(random, "retry", "dead", "reply", "other")
	defer r.witnessed()
	switch random.IntN(3) {
	case 0:
		other = oneOf(random, "retry", "dead")
		see(t, other, seconds(30*random.Float64()))
		return fmt.Sprint(t.Probe, ": added ", other)
	case 1:
		if other != was {
			t.Records[i].Address = other
			return fmt.Sprint(t.Probe, ": moved ", was, " to ", other)
		}
	}
	t.Records = slices.Delete(t.Records, i, i+1)
	return fmt.Sprint(t.Probe, ": dropped ", was)
}

var _ = Describe("on random policies", Label("property"), func() {
	It("passes any schedule that is played, unless its waits are too short to tell from a mistake", func() {
		forSeeds(2000, func(random *rand.Rand) {
			r, _ := play(random)
			if retry := r.operation.Retry; retry.Backoff.Initial < time.Second || retry.Jitter > 0 {
				Expect(r.said()).To(MatchRegexp("^passed$|^inconclusive .*windows-too-wide"))
			} else {
				Expect(r.said()).To(Equal("passed"))
			}
		})
	})

	It("never passes with one record added, dropped or misrouted", func() {
		forSeeds(3000, func(random *rand.Rand) {
			r, played := play(random)
			change := spoil(r, played, random)
			Expect(r.said()).To(HavePrefix("failed"), change)
		})
	})

	It("never fails a correct service whose delays are within the allowed overhead", func() {
		forSeeds(3000, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			most := 0.35
			if random.IntN(2) == 0 {
				most = oneOf(random, 0.2, 2, 30)
				attemptsTake(2 * most)(r)
			}
			r.always("exhausted", "", func(t *history.Trial) { service.exhaust(t, random, func() float64 { return most * random.Float64() }) })
			Expect(r.said()).NotTo(HavePrefix("failed"))
		})
	})

	It("fails no correct service on its first trials, however late they are seen", func() {
		forSeeds(1000, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			late := func() float64 { return oneOf(random, 0, 0.1, 2, 30) * random.Float64() }
			for _, probe := range []string{"exhausted", "schema-violation", "valid"} {
				service.exhaust(r.first(probe, ""), random, late)
			}
			see(r.first("unparseable", ""), "dead", seconds(late()))
			Expect(r.witnessed().said()).NotTo(HavePrefix("failed"))
		})
	})

	It("never passes a service with one retry more or fewer", func() {
		forSeeds(1000, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			n := len(service.waits)
			service.jitter, service.waits = 0, oneOf(random, service.waits[:n-1], append(service.waits, r.operation.Retry.Backoff.Delay(n+1).Seconds()))
			r.always("exhausted", "", func(t *history.Trial) { service.exhaust(t, random, func() float64 { return 0 }) })
			Expect(r.said()).NotTo(HavePrefix("passed"), "%+v under %+v", service, r.operation.Retry.Backoff)
		})
	})
})

var _ = Describe("a failure", Label("property"), func() {
	It("is never made a pass by anything that is added to the history", func() {
		forSeeds(1500, func(random *rand.Rand) {
			r, played := play(random)
			change := spoil(r, played, random)
			r.first("exhausted", "")
			grow(r, random)
			Expect(r.said()).NotTo(HavePrefix("passed"), change)
		})
	})

	It("is never made a pass by clean trials, or by records that come later", func() {
		failures := 0
		forSeeds(3000, func(random *rand.Rand) {
			r, service := randomPolicy(random)
			// Under another shape, the later times could be those of a correct service with slow attempts.
			shaped(service.shape)(r)
			r.spare(rejectedAtOnce).first(rejectedAtOnce, "dead 0")
			slow, n := model{service.shape, slices.Clone(service.waits), 0}, len(service.waits)
			slow.waits[random.IntN(n)] += 20 * random.Float64()
			r.always("exhausted", "", func(t *history.Trial) { slow.exhaust(t, random, func() float64 { return 0 }) })
			// With one wait, a retry message and a dead letter that are both late are two slow attempts.
			if !strings.HasPrefix(r.said(), "failed") || n == 1 && service.shape == contract.WaitThenPublish {
				return
			}
			failures++
			later := seconds(20 * random.Float64())
			for _, t := range r.trials.Trials[2:] {
				t.Records[len(t.Records)-1].At += later
			}
			service.exhaust(r.alone("exhausted", ""), random, func() float64 { return 0 })
			Expect(r.said()).NotTo(HavePrefix("passed"), "%+v, and %v later", slow, later)
		})
		Expect(failures).To(BeNumerically(">", 1000))
	})
})

var _ = Describe("on random histories", Label("property"), func() {
	It("gives a saved run the same verdict", func() {
		forSeeds(200, func(random *rand.Rand) {
			r := randomRun(random)
			Expect(diagnose.Verdict(throughJSON(r.plan), throughJSON(r.history), r.rules, &scenarios.Codecs{})).To(Equal(r.whole()))
		})
	})

	It("answers every question, and backs each failure with a violation", func() {
		forSeeds(1000, func(random *rand.Rand) {
			r := randomRun(random)
			for _, w := range watch.Open(r.assess(), 0) {
				Expect(w.Until).To(BeNumerically(">=", w.Done))
			}
			judged := r.whole()
			violated, _ := ContainElement(HaveField("Severity", verdict.Violation)).Match(standing(judged))
			Expect(violated).To(Equal(judged.Status == verdict.Failed), "%s %+v", judged.Status, standing(judged))
		})
	})
})
