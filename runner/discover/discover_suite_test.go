package discover_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/discover"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

func TestDiscover(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "discover")
}

const order = `{"orderId":"A-1"}`

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Millisecond)
}

// evidence is an operation on orders, with nothing sent yet.
func evidence() discover.Evidence {
	poison := &scenarios.Defect{}
	return discover.Evidence{
		History: &history.Operation{Skipped: map[string]string{}}, Late: map[string]time.Duration{},
		Operation: &scenarios.Operation{
			Operation: &contract.Operation{
				Name: "processOrder", Pointer: []string{"operations", "processOrder"},
				Input: contract.Route{Channel: contract.Channel{Address: "orders"}},
			},
			Scenarios: []*scenarios.Scenario{
				{Name: "declined", Kind: scenarios.Declared, Expect: contract.Exhausted},
				{Name: "flaky", Kind: scenarios.Declared, Expect: contract.Recovered, Failures: 2},
				{Name: "valid", Kind: scenarios.Valid},
				{Name: "violation", Kind: scenarios.SchemaViolation, Probe: scenarios.Probe{Defect: poison}},
				{Name: "garbage", Kind: scenarios.Unparseable, Probe: scenarios.Probe{Defect: &scenarios.Defect{Wedging: true}}},
			},
		},
	}
}

type trial struct{ *history.Trial }

// send adds a closed trial, 1,000 s after the one before.
func send(e discover.Evidence, scenario string) trial {
	at := time.Duration(1+len(e.History.Trials)) * 1000 * time.Second
	t := &history.Trial{Scenario: scenario, Probe: scenario, Purpose: history.First, Closed: at + 900*time.Second, Sent: history.Record{
		At: at, Message: brokers.Message{Payload: []byte(order)}, Place: brokers.Place{Address: "orders"},
	}}
	e.History.Trials = append(e.History.Trials, t)
	return trial{t}
}

func (t trial) record(address string, at float64, body string, headers ...brokers.Header) trial {
	t.Records = append(t.Records, history.Record{
		At: t.Sent.At + seconds(at), By: history.ByToken, Payload: []byte(body), Headers: headers,
		Address: address, Position: brokers.PositionAt(int64(len(t.Records))),
	})
	return t
}

// on adds the probe's payload, as it is, at each time.
func (t trial) on(address string, times ...float64) trial {
	for _, at := range times {
		t.record(address, at, order)
	}
	return t
}

// fails takes the last time for the dead letter's, and the others for retry messages.
func (t trial) fails(times ...float64) trial {
	return t.on("orders.retry", times[:len(times)-1]...).on("orders.dlq", times[len(times)-1])
}

func (t trial) calls(lasting float64, times ...float64) trial {
	for _, at := range times {
		t.Calls = append(t.Calls, history.Call{Failed: true, From: t.Sent.At + seconds(at), To: t.Sent.At + seconds(at+lasting)})
	}
	return t
}

// stated writes a draft's numbers in few words.
func stated(d discover.Draft) string {
	text := fmt.Sprint(d.Shape, " ", d.Retries, " ", d.Backoff.Strategy, " ", d.Backoff.Initial)
	switch d.Backoff.Strategy {
	case contract.List:
		text = fmt.Sprint(d.Shape, " ", d.Retries, " list ", d.Backoff.Delays)
	case contract.Linear:
		text += fmt.Sprint(" +", d.Backoff.Increment)
	case contract.Exponential:
		text += fmt.Sprint(" x", d.Backoff.Multiplier)
	}
	if d.Backoff.Cap > 0 {
		text += fmt.Sprint(" cap ", d.Backoff.Cap)
	}
	if d.Jitter > 0 {
		text += fmt.Sprint(" jitter ", d.Jitter)
	}
	if d.JitterKind != "" {
		text += fmt.Sprint(" jitter ", d.JitterKind)
	}
	return text
}
