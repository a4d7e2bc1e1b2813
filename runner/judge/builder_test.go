package judge_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/judge/diagnose"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const order = `{"orderId":"A-1","quantity":2}`

func seconds(s float64) time.Duration { return time.Duration(math.Round(s * float64(time.Second))) }

// option changes the operation or the rules of a run.
type option func(*run)

func route(address string) contract.Route {
	return contract.Route{Channel: contract.Channel{Address: address}}
}

func retrying(n int, backoff contract.Backoff) option {
	return func(r *run) {
		r.operation.Retry = &contract.Retry{
			Route: route("retry"), MaxAttempts: n, Backoff: backoff,
			Shapes: []contract.Shape{contract.PublishThenWait, contract.WaitThenPublish},
		}
	}
}

func fixed(n int, delay float64) option {
	return retrying(n, contract.Backoff{Strategy: contract.Fixed, Initial: seconds(delay)})
}

func linear(n int, initial, increment float64) option {
	return retrying(n, contract.Backoff{Strategy: contract.Linear, Initial: seconds(initial), Increment: seconds(increment)})
}

func exponential(n int, initial, multiplier float64) option {
	return retrying(n, contract.Backoff{Strategy: contract.Exponential, Initial: seconds(initial), Multiplier: multiplier})
}

func shaped(shapes ...contract.Shape) option {
	return func(r *run) { r.operation.Retry.Shapes = shapes }
}
func capped(s float64) option        { return func(r *run) { r.operation.Retry.Backoff.Cap = seconds(s) } }
func jittered(share float64) option  { return func(r *run) { r.operation.Retry.Jitter = share } }
func ruled(rules judge.Rules) option { return func(r *run) { r.rules = rules } }
func replying(r *run)                { r.operation.Reply = &contract.Reply{Route: route("reply")} }
func noDeadLetter(r *run)            { r.operation.DeadLetter = nil }
func prompt(r *run)                  { r.prompt = true }
func attemptsTake(s float64) option  { return func(r *run) { r.operation.AttemptTime = seconds(s) } }
func filtered(r *run)                { r.plan.Filtered = true }

var (
	inProcess = shaped(contract.InProcess)
	handOver  = shaped(contract.HandOver)
	// usual waits 2, 6 and 18 seconds.
	usual = exponential(3, 2, 3)
)

const usualCourse = "retry 0,2,8 dead 26"

// run is a plan of one operation, and its history so far.
type run struct {
	plan      *scenarios.Plan
	operation *scenarios.Operation
	history   *history.History
	trials    *history.Operation
	rules     judge.Rules
	// next is when the next probe is sent.
	next time.Duration
	// prompt has the service seen to publish a dead letter at once.
	prompt bool
}

// These two are not among the selected scenarios.
const working, rejectedAtOnce = "handled at once", "rejected at once"

func (r *run) success() string {
	if r.operation.Reply != nil {
		return "consumed reply 0"
	}
	return "consumed"
}

// given plans an operation that has a dead-letter route with a wait of 10 seconds, and that was seen to work.
func given(options ...option) *run {
	r := &run{trials: &history.Operation{Skipped: map[string]string{}}, next: time.Second}
	r.operation = &scenarios.Operation{Listeners: 1, Operation: &contract.Operation{
		Name: "take", Input: route("in"), DeadLetter: &contract.DeadLetter{Route: route("dead"), Wait: 10 * time.Second},
	}}
	r.plan = &scenarios.Plan{Operations: []*scenarios.Operation{r.operation}}
	r.history = &history.History{Operations: map[string]*history.Operation{"take": r.trials}}
	for _, apply := range options {
		apply(r)
	}
	r.spare(working)
	r.send(history.First, working, working, r.success()).Alone = true
	if r.prompt {
		r.spare(rejectedAtOnce).first(rejectedAtOnce, "dead 0")
	}
	return r
}

// scenario gives the scenario of a name, which says what it is: an outcome and perhaps its failures,
// such as "recovered 2"; the same after "dependency"; or a kind. One that is new joins the plan.
func (r *run) scenario(name string) *scenarios.Scenario {
	if known := r.operation.Scenario(name); known != nil {
		return known
	}
	s := &scenarios.Scenario{Name: name, Kind: scenarios.Declared, Probe: scenarios.Probe{Payload: json.RawMessage(order)}}
	inPayload := contract.Location{Part: contract.InPayload}
	words := strings.Fields(name)
	switch kind := scenarios.Kind(words[0]); kind {
	case scenarios.Valid:
		s.Kind = kind
	case scenarios.SchemaViolation:
		inPayload.Path = []string{"quantity"}
		s.Kind, s.Probe.Payload, s.Probe.Defect = kind, json.RawMessage(`{"orderId":"A-1","quantity":"two"}`), &scenarios.Defect{Location: inPayload}
	case scenarios.MissingHeader:
		s.Kind, s.Probe.Defect = kind, &scenarios.Defect{Location: contract.Location{Part: contract.InHeader, Path: []string{"tenant"}}}
	case scenarios.Unparseable:
		s.Kind, s.Probe = kind, scenarios.Probe{Raw: []byte("{oops"), Defect: &scenarios.Defect{Location: inPayload, Wedging: true}}
	case scenarios.Tombstone:
		s.Kind, s.Probe = kind, scenarios.Probe{Defect: &scenarios.Defect{Location: inPayload, Wedging: true}}
	case scenarios.Crash, scenarios.Burst:
		s.Kind, s.Expect, s.Probe = kind, contract.Exhausted, scenarios.Probe{}
	case scenarios.DependencyDown:
		s.Kind, words = kind, words[1:]
		fallthrough
	default:
		s.Expect = contract.Outcome(words[0])
		s.Failures, _ = strconv.Atoi(words[len(words)-1])
	}
	r.operation.Scenarios = append(r.operation.Scenarios, s)
	return s
}

// spare makes a scenario one that was not selected.
func (r *run) spare(name string) *run {
	s := r.scenario(name)
	r.operation.Scenarios = slices.DeleteFunc(r.operation.Scenarios, func(other *scenarios.Scenario) bool { return other == s })
	r.operation.Spares = append(r.operation.Spares, s)
	return r
}

// send adds a closed trial, long after the one before. Its course is pairs of a word and the times
// since the probe, such as "retry 0,2 dead 8". The word is an address, where the probe is forwarded
// as it is, or "failed" or "served" for calls to the stand-in. A word alone is "open" or a Progress.
func (r *run) send(purpose history.Purpose, scenario, probe, course string) *history.Trial {
	r.scenario(scenario)
	source := r.scenario(probe)
	n := len(r.trials.Trials)
	t := &history.Trial{Scenario: scenario, Probe: probe, Purpose: purpose, Token: fmt.Sprint("token-", n), Closed: r.next + 10*time.Minute}
	for _, earlier := range r.trials.Trials {
		if earlier.Scenario == scenario && purpose == history.Confirming {
			t.Round = earlier.Round + 1
		}
	}
	t.Sent = history.Record{At: r.next, Address: "in", Position: brokers.PositionAt(int64(n)), Payload: source.Probe.Payload}
	if source.Probe.Raw != nil {
		t.Sent.Payload = source.Probe.Raw
	}
	r.next += time.Hour
	for words := strings.Fields(course); len(words) > 0; words = words[1:] {
		switch word := words[0]; word {
		case "open":
			t.Closed = 0
		case "consumed", "pending", "behind", "abandoned":
			t.Progress = history.Progress(word)
		default:
			words = words[1:]
			for text := range strings.SplitSeq(words[0], ",") {
				if text != "-" {
					see(t, word, seconds(must(strconv.ParseFloat(text, 64))))
				}
			}
		}
	}
	r.trials.Trials = append(r.trials.Trials, t)
	return t
}

func see(t *history.Trial, word string, after time.Duration) {
	at := t.Sent.At + after
	if word == "failed" || word == "served" {
		t.Calls = append(t.Calls, history.Call{From: at, To: at, Failed: word == "failed"})
		return
	}
	place := brokers.Place{Address: word, Position: brokers.PositionAt(int64(len(t.Records)))}
	t.Records = append(t.Records, history.Record{Message: t.Sent.Message, Place: place, At: at, By: history.ByToken})
}

func (r *run) first(scenario, course string) *history.Trial {
	return r.send(history.First, scenario, scenario, course)
}

func (r *run) alone(scenario, course string) *history.Trial {
	return r.send(history.Confirming, scenario, scenario, course)
}

// beside adds a first trial that was sent together with the one before.
func (r *run) beside(scenario, course string) {
	r.next -= time.Hour
	r.first(scenario, course)
}

// always adds a first trial, and the same again for as long as the judge asks for one alone.
func (r *run) always(scenario, course string, changes ...func(*history.Trial)) *run {
	for purpose := history.First; purpose == history.First || slices.Contains(r.suspects(), scenario); purpose = history.Confirming {
		if len(r.trials.Trials) > 50 {
			panic("the judge asks for trials without end")
		}
		t := r.send(purpose, scenario, scenario, course)
		for _, change := range changes {
			change(t)
		}
		r.witnessed()
	}
	return r
}

// witnessed has the service go on working, where the judge asks to see that.
func (r *run) witnessed() *run {
	for _, t := range r.assess().Unwitnessed {
		r.send(history.Witness, working, working, r.success()).Sent.Partition = t.Sent.Partition
	}
	return r
}

// confirming adds a trial alone, with the course given for its scenario, for as long as one is asked for.
func (r *run) confirming(courses map[string]string) *run {
	for suspects := r.suspects(); len(suspects) > 0; suspects = r.suspects() {
		r.alone(suspects[0], courses[suspects[0]])
		r.witnessed()
	}
	return r.witnessed()
}

func (r *run) assess() *judge.Assessment {
	return (&judge.Operation{Plan: r.operation, History: r.trials, Rules: r.rules, Channels: scenarios.ChannelsOf(r.plan)}).Assess(r.history.Stalls)
}

func (r *run) whole() verdict.Verdict {
	return diagnose.Verdict(r.plan, r.history, r.rules, &scenarios.Codecs{})
}

// suspects gives the probes that a runner would now try again.
func (r *run) suspects() (names []string) {
	if a := r.assess(); a.Halt == nil && !a.Failed() {
		for _, suspect := range a.Suspects {
			names = append(names, suspect.Probe)
		}
	}
	return names
}

func (r *run) said() string                { return said(r.whole()) }
func (r *run) findings() []verdict.Finding { return standing(r.whole()) }
func (r *run) verdict() verdict.Operation  { return r.whole().Operations[0] }

func during(t *history.Trial, from, to float64) history.Span {
	return history.Span{From: t.Sent.At + seconds(from), To: t.Sent.At + seconds(to)}
}
