package runner_test

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// drawing has a service wait a share of each delay that is drawn evenly from a range.
func drawing(random *rand.Rand, low, high float64) func() float64 {
	var mutex sync.Mutex
	return func() float64 {
		mutex.Lock()
		defer mutex.Unlock()
		return low + (high-low)*random.Float64() - 1
	}
}

// fullyJittered is a service of any shape, which may block, give up in silence, or retry only once.
func fullyJittered(random *rand.Rand) simulation {
	s := simulation{Shape: randomService(random).Shape, Blocking: random.IntN(2) == 0, OneProbe: true, options: scenarios.Options{Scenarios: []string{declined}}}
	retries, silent := []int{1, 3, 3}[random.IntN(3)], random.IntN(3) == 0
	s.wrongWaits = []time.Duration{1, 2, 4}[:retries]
	s.edit = func(operation *contract.Operation) {
		operation.Retry.JitterKind, operation.Retry.MaxAttempts = contract.FullJitter, retries
		if silent && retries > 1 && operation.Retry.Shapes[0] != contract.InProcess {
			operation.DeadLetter = nil
		}
	}
	return s
}

func TestFullJitterPassesAndHidesNoShorterDelays(t *testing.T) {
	expectGreen := mostlyGreen(t)
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := fullyJittered(random)
		s.jitter = drawing(random, 0, 1)
		expectGreen(t, s.run(t))
		most := []float64{0, 0.1, 0.5}[random.IntN(3)]
		s.jitter = drawing(random, 0, most)
		// With no dead letter, halved waits before each retry message are right waits after them, and a slow pickup.
		if run := s.run(t); most < 0.5 || run.Plan.Operations[0].DeadLetter != nil {
			NewWithT(t).Expect(run.ExitCode()).NotTo(BeZero(), run.GomegaString)
		}
	})
}
