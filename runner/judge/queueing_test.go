package judge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// course is what the service does with a probe that it picks up at start, and when it is done.
func (m model) course(r *run, probe string, start float64) (course string, end float64) {
	scenario, now := r.scenario(probe), start
	publish := func(address string, when bool) {
		if when {
			course += fmt.Sprintf(" %s %.3f", address, now)
		}
	}
	waits := m.waits[:min(scenario.Failures, len(m.waits))]
	exhausts := scenario.Expect == contract.Exhausted || scenario.Poison() || scenario.Failures > len(m.waits)
	if exhausts {
		waits = m.waits
	}
	for _, wait := range waits {
		publish("retry", m.shape == contract.PublishThenWait || m.shape == contract.HandOver)
		now += wait
		publish("retry", m.shape == contract.WaitThenPublish)
	}
	givesUp := exhausts || scenario.Expect == contract.Rejected
	publish("retry", exhausts && m.shape == contract.HandOver)
	publish("dead", givesUp)
	publish("reply", !givesUp && r.operation.Reply != nil)
	return "consumed" + course, now
}

// sleepThrough sends a wave to a service that takes one probe at a time, then each suspect alone.
func (m model) sleepThrough(r *run, random *rand.Rand) (story string) {
	wave := []string{"exhausted", "exhausted", "exhausted"}
	for _, probe := range []string{"recovered 1", fmt.Sprint("recovered last ", r.operation.Retry.MaxAttempts), "handled", "rejected", "schema-violation"} {
		if random.IntN(2) == 0 {
			wave = slices.Insert(wave, random.IntN(len(wave)+1), probe)
		}
	}
	if random.IntN(2) == 0 {
		replying(r)
		see(r.trials.Trials[0], "reply", 0)
	}
	r.spare(rejectedAtOnce).first(rejectedAtOnce, "dead 0")
	alone, sent, free := map[string]string{}, r.next, 0.0
	story = fmt.Sprintf("%+v under %v, %s", m, r.operation.Retry.Shapes, r.operation.Retry.Backoff.Strategy)
	for _, probe := range wave {
		var course string
		course, free = m.course(r, probe, free)
		alone[probe], _ = m.course(r, probe, 0)
		r.next = sent
		r.send(history.First, probe, probe, course)
		story += "\n" + probe + ": " + strings.TrimPrefix(course, "consumed ")
	}
	r.confirming(alone)
	return story
}

// distinctPolicy has no jitter and waits of a second or more, so that windows hide no fault.
func distinctPolicy(random *rand.Rand) (*run, model) {
	for {
		if r, m := randomPolicy(random); m.jitter == 0 && m.waits[0] >= 1 {
			return r, m
		}
	}
}

var _ = Describe("a service that sleeps in its consumer", Label("property"), func() {
	It("passes when it is correct, however its probes queue", func() {
		forSeeds(1500, func(random *rand.Rand) {
			r, service := distinctPolicy(random)
			story := service.sleepThrough(r, random)
			Expect(r.said()).To(BeElementOf("passed", "passed head-of-line-blocking"), story)
		})
	})

	It("never passes when it is faulty, however its probes queue", func() {
		forSeeds(1500, func(random *rand.Rand) {
			r, service := distinctPolicy(random)
			n := len(service.waits)
			switch random.IntN(3) {
			case 0:
				service.waits = service.waits[:n-1]
			case 1:
				service.waits = append(service.waits, service.waits[n-1])
			default:
				service.waits[n-1] = 0
			}
			story := service.sleepThrough(r, random)
			Expect(r.said()).To(Not(HavePrefix("passed")), story)
		})
	})
})

var _ = DescribeTable("a total that is on time, after a service was slow to start, is tried again alone", func(alone, want string) {
	r := given(exponential(2, 1, 2), inProcess, replying)
	r.first("handled", "consumed reply 7.2").Alone = true
	r.next += 5*time.Second - time.Hour
	r.first("exhausted", "consumed dead 3.28")
	Expect(r.suspects()).To(ConsistOf("exhausted"))
	Expect(r.confirming(map[string]string{"exhausted": alone}).said()).To(HavePrefix(want))
},
	Entry(nil, "consumed dead 3.05", "passed"),
	Entry(nil, "consumed dead 1.05", "failed retry-early"),
)
