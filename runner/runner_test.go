package runner_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/memory"
	"example.com/contract-test/fixtures/services/reference"
	"example.com/contract-test/reports"
	"example.com/contract-test/runner"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
)

const (
	ms       = time.Millisecond
	declined = "the payment is always declined"
)

type config = reference.Config

func sent(trials []*history.Trial, is func(*history.Trial) bool) []*history.Trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t *history.Trial) bool { return !is(t) })
}

func end(t *history.Trial) time.Duration { return t.Records[len(t.Records)-1].At }

func TestARunTakesTheWaitsAndTheWatch(t *testing.T) {
	for name, c := range map[string]config{
		"one operation": {}, "twenty": {Operations: 20}, "three partitions and no reply": {Partitions: 3, NoReply: true},
		"wait-then-publish": {Shape: reference.WaitThenPublish}, "in process": {Shape: reference.InProcess},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(simulation{Config: c}.run(t).exits(g, 0).History.Duration).To(BeNumerically("~", 16300*ms, 200*ms))
		})
	}
}

func TestTheWatchEndsAfterAMinute(t *testing.T) {
	g := NewWithT(t)
	run := simulation{Config: config{Initial: 20 * time.Second, Cap: time.Hour}}.run(t).exits(g, 0, "that nothing follows later than")
	g.Expect(run.History.Duration).To(BeNumerically("~", (140+60+2)*time.Second, 2*time.Second))
}

func TestThePolicyIsUsedUpEverywhereAndTogether(t *testing.T) {
	for partitions, says := range map[int]string{1: "at once", 3: "on 3 of 3 partitions", 12: "the policy on 4 of the 12 partitions"} {
		g := NewWithT(t)
		run := simulation{Config: config{Partitions: partitions, OneProbe: true}, options: scenarios.Options{Scenarios: []string{declined}}}.run(t).exits(g, 0, says)
		copies := sent(run.trials(), func(t *history.Trial) bool { return t.Probe == declined })
		g.Expect(copies).To(HaveLen(1 + max(2, min(partitions, 8))))
		// The longest wait lasts from 3 to 7 s.
		g.Expect(copies[len(copies)-1].Sent.At - copies[0].Sent.At).To(BeNumerically("~", 5*time.Second, 2*time.Second-ms))
	}
}

func TestPoisonGoesLastAndAWorkingProbeFollowsEach(t *testing.T) {
	g := NewWithT(t)
	var order []string
	for _, trial := range (simulation{}).run(t).exits(g, 0, "also after poison").trials() {
		order = append(order, trial.Probe)
	}
	const good = "a good order is confirmed"
	g.Expect(order[0]).To(Equal(good))
	g.Expect(order[len(order)-6:]).To(HaveExactElements("unparseable bytes", good, "bytes that are no text", good, "tombstone", good))
}

func TestARepeatIsAloneAndOnItsPartition(t *testing.T) {
	g := NewWithT(t)
	trials := simulation{Config: config{Blocking: true, Partitions: 3}}.run(t).exits(g, 0, "tried again alone, because a wait was off: no flaw").trials()
	for i, repeat := range trials {
		if repeat.Purpose == history.Confirming {
			g.Expect(trials[:i]).To(HaveEach(WithTransform(end, BeNumerically("<=", repeat.Sent.At))))
			g.Expect(trials[:i]).To(ContainElement(And(HaveField("Probe", repeat.Probe), HaveField("Sent.Partition", repeat.Sent.Partition))))
		}
	}
}

func TestAnEstimateIsTrueOrWithdrawn(t *testing.T) {
	for _, blocking := range []bool{false, true} {
		var mutex sync.Mutex
		var promised, ended time.Time
		g := NewWithT(t)
		simulation{Config: config{Blocking: blocking}, report: func(status runner.Status) {
			mutex.Lock()
			defer mutex.Unlock()
			if ended = time.Now(); status.Left > 0 {
				g.Expect(promised.IsZero() || ended.Add(status.Left).Sub(promised).Abs() < time.Second).To(BeTrue(), "the estimate moved")
				promised = ended.Add(status.Left)
			}
		}}.run(t).exits(g, 0)
		if !blocking {
			g.Expect(ended).To(BeTemporally("~", promised, time.Second))
		}
	}
}

func TestOperationsTakeTurnsWhenAsked(t *testing.T) {
	g := NewWithT(t)
	g.Expect(simulation{Config: config{Operations: 3}, parallel: 1}.run(t).exits(g, 0).History.Duration).To(BeNumerically("~", 3*15800*ms, time.Second))
}

func TestARunThatIsCutShortIsNeitherGreenNorRed(t *testing.T) {
	for at := time.Second; at < 16*time.Second; at += 2 * time.Second {
		g := NewWithT(t)
		simulation{beside: func(broker *memory.Broker, _ func()) {
			time.Sleep(at)
			broker.Lose(errors.New("connection refused"))
		}}.run(t).exits(g, reports.ExitInconclusive, "broker-lost")
		run := simulation{beside: func(_ *memory.Broker, interrupt func()) {
			time.Sleep(at)
			interrupt()
		}}.run(t).exits(g, reports.ExitInterrupted)
		g.Expect(run.History.Duration).To(BeNumerically("~", at, ms))
	}
}

func TestNothingIsPublishedWithoutExactlyOneService(t *testing.T) {
	g := NewWithT(t)
	run := simulation{before: func(broker *memory.Broker) {
		broker.Join("orders", "orders")
		broker.Join("billing", "orders")
	}}.run(t).exits(g, reports.ExitInconclusive, "shared-input")
	g.Expect(run.log).To(BeEmpty())
	simulation{before: func(*memory.Broker) {}}.run(t).exits(g, reports.ExitInconclusive, "service-not-ready")
}

func TestWhatABrokerCannotRuleOutIsNotTakenForClear(t *testing.T) {
	g := NewWithT(t)
	on := func(exposure brokers.Exposure) simulation {
		return simulation{exposed: map[string]brokers.Exposure{"orders": exposure}}
	}
	g.Expect(on(brokers.Exposure{Blind: "no right"}).run(t).exits(g, reports.ExitInconclusive, "shared-input", "no right", "--allow-shared").log).To(BeEmpty())
	g.Expect(on(brokers.Exposure{Shared: "far", Absent: []string{"nightly"}}).run(t).exits(g, reports.ExitInconclusive, "shared-input", `"nightly"`).log).To(BeEmpty())

	tombstone := ContainElement(HaveField("Payload", BeNil()))
	shared := on(brokers.Exposure{Shared: "it is far away", Absent: []string{"service"}, Overwrites: "it is compacted"})
	g.Expect(shared.run(t).exits(g, reports.ExitPassed, "it is far away").log).NotTo(tombstone)
	shared.allowShared = true
	g.Expect(shared.run(t).exits(g, reports.ExitPassed).log).To(tombstone)

	shared.key = `"customer-42"`
	g.Expect(shared.run(t).exits(g, reports.ExitInconclusive, "it is compacted", "--allow-loss").log).To(BeEmpty())
	shared.allowLoss = true
	shared.run(t).exits(g, reports.ExitPassed)
}

func TestAServiceThatComesLaterGetsNoPoison(t *testing.T) {
	g := NewWithT(t)
	run := simulation{exposed: map[string]brokers.Exposure{}, beside: func(broker *memory.Broker, _ func()) {
		time.Sleep(2 * time.Second)
		broker.Join("billing", "orders")
	}}.run(t).exits(g, reports.ExitInconclusive, "shared-input", "nothing more was published")
	g.Expect(run.log).NotTo(ContainElement(HaveField("Payload", BeNil())))
}

func TestAConsumerMayLeaveItsGroupAndComeBack(t *testing.T) {
	g := NewWithT(t)
	for away, code := range map[time.Duration]int{8 * time.Second: reports.ExitPassed, time.Hour: reports.ExitFailed} {
		simulation{Config: config{Shape: reference.InProcess, NoReply: true}, leaves: 5 * time.Second, away: away}.run(t).exits(g, code)
	}
}

func TestAFloodIsCountedAndNotKept(t *testing.T) {
	g := NewWithT(t)
	run := simulation{alter: func(address string, retries int) []string {
		if retries == 3 && strings.HasSuffix(address, ".dlq") {
			return slices.Repeat([]string{address}, 500)
		}
		return []string{address}
	}}.run(t).exits(g, reports.ExitFailed, "dead-letter-duplicate")
	g.Expect(sent(run.trials(), func(t *history.Trial) bool { return t.Probe == declined })[0]).To(And(HaveField("Records", HaveLen(3+12)), HaveField("Surplus", 488)))
}

func randomService(random *rand.Rand) simulation {
	sometimes := func(most time.Duration) time.Duration {
		return time.Duration(random.IntN(2)) * time.Duration(random.Int64N(int64(most)))
	}
	return simulation{options: scenarios.Options{Seed: 1 + random.Uint64N(1000)}, Config: config{
		Shape: []reference.Shape{reference.PublishThenWait, reference.WaitThenPublish, reference.InProcess}[random.IntN(3)], Blocking: random.IntN(4) == 0,
		Partitions: 1 + 2*random.IntN(2), NoReply: random.IntN(3) == 0, OneProbe: random.IntN(2) == 0,
		AttemptTime: sometimes(600 * ms), Linger: sometimes(200 * ms), LongPoll: sometimes(300 * ms),
	}}
}

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

var seeds = flag.Uint64("seeds", 30, "how many random services each property is tried on")

// mostlyGreen gives a check that a correct service is never failed, and seldom left unproved.
func mostlyGreen(t *testing.T) func(*testing.T, simulated) {
	var unproved atomic.Uint64
	t.Cleanup(func() { NewWithT(t).Expect(unproved.Load()).To(BeNumerically("<=", 3+*seeds/100)) })
	return func(t *testing.T, run simulated) {
		if run.ExitCode() == reports.ExitInconclusive {
			unproved.Add(1)
		} else {
			run.exits(NewWithT(t), 0)
		}
	}
}

func TestACorrectServicePassesThroughAStall(t *testing.T) {
	expectGreen := mostlyGreen(t)
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s, stalled, length := randomService(random), random.Int64N(30), time.Duration(random.Int64N(int64(5*time.Second)))
		var published atomic.Int64
		s.pause = func() time.Duration {
			if published.Add(1) == stalled {
				return length
			}
			return 0
		}
		t.Log(s.AttemptTime, s.Linger, s.LongPoll, s.Blocking, stalled, length)
		expectGreen(t, s.run(t))
	})
}

func TestAWrongPolicyNeverPasses(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := randomService(random)
		s.wrongWaits = [][]time.Duration{{1, 2}, {1, 2, 4, 8}, {1, 2, 0}, {1, 1, 1}, {2, 4, 8}, {0, 0, 0}, {1, 4, 16}}[random.IntN(7)]
		run := s.run(t)
		NewWithT(t).Expect(run.ExitCode()).NotTo(BeZero(), "waits of %v s with attempts of %v, linger %v, poll %v\n%s", s.wrongWaits, s.AttemptTime, s.Linger, s.LongPoll, run.GomegaString())
	})
}

func TestJitterPassesAndHidesNoWrongDelay(t *testing.T) {
	expectGreen := mostlyGreen(t)
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := simulation{Config: config{Jitter: []float64{0.2, 0.5, 1}[random.IntN(3)], Shape: randomService(random).Shape, OneProbe: true}}
		var mutex sync.Mutex
		s.jitter = func() float64 {
			mutex.Lock()
			defer mutex.Unlock()
			return s.Jitter * (2*random.Float64() - 1)
		}
		expectGreen(t, s.run(t))
		s.wrongWaits = []time.Duration{0, 0, 1}
		NewWithT(t).Expect(s.run(t).ExitCode()).NotTo(BeZero())
	})
}

func TestOneRecordLostOrDoubledFails(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s, nth, copies := randomService(random), 1+random.Int64N(4), 2*random.IntN(2)
		suffix := []string{".dlq", ".retry"}[random.IntN(2)]
		if s.NoReply = false; s.Shape == reference.InProcess {
			suffix = ".dlq"
		}
		var published atomic.Int64
		s.alter = func(address string, _ int) []string {
			if strings.HasSuffix(address, suffix) && published.Add(1) == nth {
				return slices.Repeat([]string{address}, copies)
			}
			return []string{address}
		}
		t.Log(s.AttemptTime, s.Linger, s.LongPoll, s.Blocking, nth, copies, suffix)
		s.run(t).exits(NewWithT(t), reports.ExitFailed)
	})
}

func TestAColdStartIsNotTakenForSlowAttempts(t *testing.T) {
	cold := 20 * time.Second
	simulation{
		Shape: reference.InProcess, Blocking: true, wrongWaits: []time.Duration{1, 2, 4, 8}, options: scenarios.Options{Scenarios: []string{"always declined"}},
		pause: func() (d time.Duration) { d, cold = cold, 0; return d },
	}.run(t).exits(NewWithT(t), reports.ExitFailed, "retry-late")
}
