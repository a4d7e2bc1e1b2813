package judge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
)

func drawn(kind contract.JitterKind) option {
	return func(r *run) { r.operation.Retry.JitterKind = kind }
}

// draw gives a service's next wait from its delay, which doubles from 1 s, and from the wait before.
type draw func(random *rand.Rand, delay, before float64) float64

func between(low, high float64) draw {
	return func(random *rand.Rand, delay, _ float64) float64 { return delay * (low + (high-low)*random.Float64()) }
}

func decorrelated(base float64) draw {
	return func(random *rand.Rand, _, before float64) float64 {
		return base + (3*max(base, before)-base)*random.Float64()
	}
}

// sights give a scenario and its course from the times of its four attempts.
var sights = map[string]func(at []string) (scenario, course string){
	"each attempt": func(at []string) (string, string) {
		return "dependency exhausted", "failed " + strings.Join(at, ",") + " dead " + at[3]
	},
	"retry messages": func(at []string) (string, string) {
		return "exhausted", "retry " + strings.Join(at[:3], ",") + " dead " + at[3]
	},
	"the total": func(at []string) (string, string) { return "exhausted", "dead " + at[3] },
}

// sampled uses the policy up for as long as a runner would, and gives the status.
func sampled(sight string, wait draw, seed uint64, options ...option) string {
	random, r := rand.New(rand.NewPCG(seed, 0)), given(append(slices.Clip(options), prompt)...)
	if sight != "retry messages" {
		inProcess(r)
	}
	for n := range judge.MostSamples + judge.Together {
		if a := r.assess(); n >= judge.Together && (a.Failed() || len(a.Suspects)+len(a.Evidence().Ties) == 0) {
			break
		}
		at, sum, before := []string{"0"}, 0.0, 0.0
		for _, delay := range []float64{1, 2, 4} {
			before = wait(random, delay, before)
			sum += before
			at = append(at, fmt.Sprint(sum))
		}
		scenario, course := sights[sight](at)
		r.send([]history.Purpose{history.First, history.Confirming}[min(1, n/judge.Together)], scenario, scenario, course)
	}
	return string(r.whole().Status)
}

func decorrelatedFromOne(r *run) {
	exponential(3, 3, 3)(r)
	drawn(contract.DecorrelatedJitter)(r)
}

var _ = DescribeTable("jittered waits, taken together", func(kind option, wait draw, wanted string, blind ...string) {
	for sight := range sights {
		for seed := uint64(0); seed < 4 && !slices.Contains(blind, sight); seed++ {
			Expect(sampled(sight, wait, seed, exponential(3, 1, 2), kind)).To(MatchRegexp(wanted), "seed %d, by %s", seed, sight)
		}
	}
},
	Entry("pass under full jitter", drawn(contract.FullJitter), between(0, 1), "passed"),
	Entry("pass under equal jitter", drawn(contract.EqualJitter), between(0.5, 1), "passed"),
	Entry("pass under a share of 1", jittered(1), between(0, 2), "passed"),
	Entry("pass under a share of a quarter", jittered(0.25), between(0.75, 1.25), "passed"),
	Entry("pass under decorrelated jitter", option(decorrelatedFromOne), decorrelated(1), "passed"),
	Entry("fail with no backoff", drawn(contract.FullJitter), between(0, 0), "failed"),
	Entry("fail with a tenth", drawn(contract.FullJitter), between(0, 0.1), "failed"),
	Entry("fail if halved", drawn(contract.FullJitter), between(0, 0.5), "failed"),
	Entry("fail if they never grow", drawn(contract.FullJitter), draw(func(random *rand.Rand, _, _ float64) float64 { return random.Float64() }), "failed"),
	Entry("fail with a tenth of decorrelated ones", option(decorrelatedFromOne), decorrelated(0.1), "failed"),
	Entry("fail at the very bottom of their range", jittered(0.25), between(0.76, 0.78), "failed"),
	Entry("fail as full jitter where it is to be equal", drawn(contract.EqualJitter), between(0, 1), "failed", "the total"),
	Entry("do not pass if doubled", drawn(contract.FullJitter), between(0, 2), "failed|inconclusive"),
	Entry("do not pass if decorrelated and doubled", option(decorrelatedFromOne), decorrelated(2), "failed|inconclusive", "retry messages", "the total"),
)

var _ = It("does not take the time that a probe queued off its jittered waits", func() {
	r := given(exponential(3, 1, 2), drawn(contract.FullJitter), inProcess, prompt)
	for range 3 {
		r.first("dependency exhausted", "failed 9,9.5,10.5,12.5 dead 12.5")
	}
	for range 10 {
		r.alone("dependency exhausted again", "failed 0,0.5,1.5,3.5 dead 3.5")
	}
	Expect(r.assess().Evidence().Ties).To(BeEmpty())
})
