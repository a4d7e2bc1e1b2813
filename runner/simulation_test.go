package runner_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/memory"
	"example.com/contract-test/fixtures/services/reference"
	"example.com/contract-test/reports"
	"example.com/contract-test/runner"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/clock/virtual"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/judge/diagnose"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

// simulation is a run against a service on the in-memory broker in simulated time. The service keeps the
// reference consumer's contract for the Config, with waits that double.
type simulation struct {
	reference.Config
	options  scenarios.Options
	parallel int
	// pause is how long the service is held up before each record that it publishes.
	pause func() time.Duration
	// wrongWaits are the seconds that it waits in place of the contract's, and jitter gives the share by which each is off.
	wrongWaits []time.Duration
	jitter     func() float64
	// alter gives the addresses that a record goes to in place of the right one.
	alter func(address string, retries int) []string
	// leaves, if set, is when it drops what it is doing and leaves its group, and away for how long.
	leaves, away time.Duration
	// beside runs while the run does.
	beside func(broker *memory.Broker, interrupt func())
	// before has the service started by somebody else, on a broker that is not the run's.
	before func(broker *memory.Broker)
	// exposed has it launched on a broker that is not the run's.
	exposed                map[string]brokers.Exposure
	allowShared, allowLoss bool
	// edit changes the operation before it is planned.
	edit func(*contract.Operation)
	// key, if set, is that of the first probe, as JSON.
	key    string
	report func(runner.Status)
	// on is the virtual clock that the runner takes itself to be on, or nil.
	on virtual.Clock
	// through gives the broker as the runner has it.
	through func(*memory.Broker) brokers.Broker
}

// simulated is what came of it.
type simulated struct {
	*reports.Result
	log []brokers.Record
}

func (s simulated) trials() []*history.Trial {
	return s.History.Operations[s.Plan.Operations[0].Name].Trials
}

func (s simulated) GomegaString() string {
	var text strings.Builder
	_ = reports.Console(&text, s.Result, reports.Style{})
	return text.String()
}

func (s simulated) exits(g Gomega, code int, says ...string) simulated {
	g.ExpectWithOffset(1, s.ExitCode()).To(Equal(code), s.GomegaString)
	for _, text := range says {
		g.ExpectWithOffset(1, strings.Join(strings.Fields(s.GomegaString()), " ")).To(ContainSubstring(text))
	}
	return s
}

func (s simulation) run(t *testing.T) (result simulated) {
	g := NewWithT(t)
	s.ForwardAsIs, s.options.Seed = true, cmp.Or(s.options.Seed, 1)
	spec, codecs := filepath.Join(t.TempDir(), "api.yaml"), &scenarios.Codecs{}
	g.Expect(os.WriteFile(spec, reference.Contract(s.Config), 0o600)).To(Succeed())
	loaded, diagnostics := asyncapi.Load(t.Context(), spec, asyncapi.Options{})
	g.Expect(diagnostics).To(BeEmpty())
	if s.edit != nil {
		s.edit(loaded.Operations[0])
	}
	plan, err := scenarios.Build(loaded, codecs, s.options)
	g.Expect(err).NotTo(HaveOccurred())
	if s.key != "" {
		plan.Operations[0].Scenarios[0].Probe.Key = []byte(s.key)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		broker := memory.New(int32(max(1, s.Partitions)))
		config := runner.Config{
			Plan: plan, Codecs: codecs, Clock: clock.Start(cmp.Or(s.on, clock.Real)), Broker: broker, Exclusive: s.before == nil && s.exposed == nil, CreateTopics: true, Parallel: s.parallel,
			ReadyTimeout: 30 * time.Second, Report: s.report, CrashUnasked: true, AllowShared: s.allowShared, AllowLoss: s.allowLoss,
		}
		broker.Exposed = s.exposed
		if s.through != nil {
			config.Broker = s.through(broker)
		}
		if s.before != nil {
			s.before(broker)
		} else {
			config.Service = service.Func(func(ctx context.Context, _ map[string]string) error {
				if s.leaves > 0 {
					first, leave := context.WithTimeout(ctx, s.leaves)
					defer leave()
					_ = s.serve(first, broker, plan)
					_ = clock.Sleep(ctx, s.away, nil)
				}
				return s.serve(ctx, broker, plan)
			})
		}
		var beside sync.WaitGroup
		if s.beside != nil {
			beside.Go(func() { s.beside(broker, interrupt) })
		}
		recorded := runner.Run(ctx, config)
		beside.Wait()
		result = simulated{&reports.Result{Plan: plan, History: recorded, Verdict: diagnose.Verdict(plan, recorded, config.Rules, codecs)}, broker.Log()}
	})
	return result
}

func (s simulation) serve(ctx context.Context, broker *memory.Broker, plan *scenarios.Plan) error {
	var addresses []string
	for _, operation := range plan.Operations {
		addresses = append(addresses, operation.Input.Channel.Address, operation.Input.Channel.Address+".retry")
	}
	reader := broker.Join("service", addresses...)
	defer reader.Leave()
	var working sync.WaitGroup
	defer working.Wait()
	for {
		record, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		work := func() {
			if s.handle(ctx, broker, record); ctx.Err() == nil {
				reader.Finish(record.Place)
			}
		}
		if s.Blocking {
			work()
		} else {
			working.Go(work)
		}
	}
}

func (s simulation) handle(ctx context.Context, broker *memory.Broker, record brokers.Record) {
	input, retried := strings.CutSuffix(record.Address, ".retry")
	retries, shape := 0, cmp.Or(s.Shape, reference.PublishThenWait)
	if count, _ := record.Header("RetryCount"); retried {
		retries = int(binary.BigEndian.Uint32(count))
	}
	wait := func(d time.Duration) { _ = clock.Sleep(ctx, d, nil) }
	waits := []time.Duration{1, 2, 4}
	if s.wrongWaits != nil {
		waits = s.wrongWaits
	}
	backOff := func() {
		delay := waits[retries-1] * cmp.Or(s.Initial, time.Second)
		if s.jitter != nil {
			delay += time.Duration(s.jitter() * float64(delay))
		}
		wait(delay + s.LongPoll)
	}
	publish := func(suffix string, message brokers.Message) {
		message.Headers = append(slices.Clip(message.Headers), brokers.Header{Name: "RetryCount", Value: binary.BigEndian.AppendUint32(nil, uint32(retries))})
		addresses := []string{input + suffix}
		if s.alter != nil {
			addresses = s.alter(addresses[0], retries)
		}
		if wait(s.Linger); s.pause != nil {
			wait(s.pause())
		}
		for _, address := range addresses {
			if ctx.Err() == nil {
				_, _ = broker.Publish(ctx, contract.Channel{Address: address}, message, brokers.AnyPartition)
			}
		}
	}
	var order struct {
		OrderID  *string
		Quantity int
	}
	if record.Payload == nil || !json.Valid(record.Payload) {
		publish(".dlq", record.Message)
		return
	}
	_, correlated := record.Header("CorrelationId")
	valid := json.Unmarshal(record.Payload, &order) == nil && order.OrderID != nil && order.Quantity > 0 && correlated
	if retried && shape == reference.PublishThenWait {
		backOff()
	}
	for ctx.Err() == nil {
		switch wait(s.AttemptTime); {
		case s.Lenient || valid && *order.OrderID != "DECLINE-1" && *order.OrderID != "REJECT-1" && (*order.OrderID != "FLAKY-2" || retries >= 2):
			publish(".confirmed", brokers.Message{Key: record.Key, Headers: record.Headers, Payload: fmt.Append(nil, `{"orderId":"A","status":"confirmed"}`)})
			return
		case retries >= len(waits) || valid && *order.OrderID == "REJECT-1":
			publish(".dlq", record.Message)
			return
		}
		if retries++; shape != reference.PublishThenWait {
			backOff()
		}
		if shape != reference.InProcess {
			publish(".retry", record.Message)
			return
		}
	}
}
