package discover

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Draft is the policy that one operation was seen to follow.
type Draft struct {
	Operation *contract.Operation
	// Retries is zero if the operation does not retry, and the rest of this block then says nothing.
	Retries int
	// Unlimited is true if the retries had not ended after that many.
	Unlimited  bool
	Shape      contract.Shape
	Backoff    contract.Backoff
	Jitter     float64
	JitterKind contract.JitterKind
	// RetryAddresses has one address for each retry message, and the last repeats.
	RetryAddresses []string
	Counter        string

	DeadLetterAddress         string
	Original                  string
	RetryForm, DeadLetterForm Form
	// Moved is the evidence's, for the bindings of channels that the document lacks.
	Moved map[string]contract.Channel

	// Unhandled is empty unless a valid message was seen not to be handled.
	Unhandled Unhandled
	// Swallows is true if a call failed, and nothing followed from any probe.
	Swallows bool

	// Seen says what the draft rests on, and Doubts what a person has to check or do.
	Seen   string
	Doubts []string

	// unclear is true when one more trial might change the draft, and varies when many more might.
	unclear, varies, totalOnly bool
}

// Found reports whether there is any policy to write.
func (d Draft) Found() bool {
	return d.Retries > 0 || d.DeadLetterAddress != "" && d.Operation.DeadLetter == nil
}

// Routes gives the addresses of the retry messages and the dead letter.
func (d Draft) Routes() []string { return append(slices.Clip(d.RetryAddresses), d.DeadLetterAddress) }

// Jittered reports whether the waits differed from one trial to the next.
func (d Draft) Jittered() bool { return d.Jitter > 0 || d.JitterKind != "" }

// SamePolicy reports whether two drafts have the same retries, at the same times.
func (d Draft) SamePolicy(other Draft) bool {
	return d.Retries == other.Retries && d.Shape == other.Shape && reflect.DeepEqual(d.Backoff, other.Backoff) && d.Jitter == other.Jitter &&
		d.JitterKind == other.JitterKind && d.Unlimited == other.Unlimited &&
		(d.DeadLetterAddress == "") == (other.DeadLetterAddress == "")
}

func (d *Draft) doubt(format string, args ...any) {
	if doubt := fmt.Sprintf(format, args...); !slices.Contains(d.Doubts, doubt) {
		d.Doubts = append(d.Doubts, doubt)
	}
}

const howToFail = "Under x-contract-test, name a dependency to make fail, or add a probe with expect: exhausted; either can come by --overlay."

// Infer drafts an operation's policy from the first way to fail that was retried, or else was dead-lettered.
func Infer(e Evidence) Draft {
	draft := e.choose()
	draft.Moved, draft.Unhandled = e.Moved, e.unhandled()
	for _, trial := range e.History.Trials {
		for _, hook := range trial.Hooks {
			draft.doubt("A hook of %q did not succeed: %s", trial.Probe, hook.Detail)
		}
	}
	return draft
}

func (e Evidence) choose() Draft {
	nothing := Draft{Operation: e.Operation.Operation}
	if abort := e.History.Abort; abort != nil {
		nothing.doubt("It was not tried: %s; %s.", abort.Detail, abort.Remedy)
		return nothing
	}
	ways := append(e.waysToFail(), e.pick(func(s *scenarios.Scenario) bool { return s.Kind == scenarios.Valid })...)
	for _, telling := range []func(course) bool{course.retried, course.failed} {
		for _, scenario := range ways {
			if usual, _ := e.coursesOf(scenario); len(usual) > 0 && telling(usual[0]) {
				return e.draftFrom(scenario)
			}
		}
	}
	if nothing.Swallows = slices.ContainsFunc(e.History.Trials, func(trial *history.Trial) bool { return len(e.courseOf(trial).attempts) > 0 }); nothing.Swallows {
		nothing.doubt("A call that failed was followed by no retry and no dead letter, so such a message is lost. If the service waits for long before it retries, raise --watch.")
		return nothing
	}
	var tried []string
	for _, scenario := range ways {
		if len(e.trialsOf(scenario)) > 0 {
			tried = append(tried, fmt.Sprintf("%q", scenario.Name))
		}
	}
	nothing.doubt("Nothing could be made to fail: no retry and no dead letter followed %s.", strings.Join(tried, ", "))
	for _, name := range slices.Sorted(maps.Keys(e.History.Skipped)) {
		nothing.doubt("%q was not sent: %s.", name, e.History.Skipped[name])
	}
	nothing.doubt("%s If the service stays silent for long before it retries or gives up, raise --watch.", howToFail)
	return nothing
}

func (e Evidence) draftFrom(scenario *scenarios.Scenario) Draft {
	courses, others := e.coursesOf(scenario)
	d, first := Draft{Operation: e.Operation.Operation}, courses[0]
	if first.endless() {
		const fewest = 3
		if first = first.wholeRetries(); max(len(first.retries), len(first.attempts)-1) < fewest {
			d.doubt("%q was still under way after %s, with too few retries to show a policy.", scenario.Name, verdict.Stated(longestTrial))
			return d
		}
		d.Unlimited, courses = true, []course{first}
	}
	switch {
	case len(first.attempts) > 1 && slices.Contains([]int{0, len(first.attempts) - 1, len(first.attempts)}, len(first.retries)):
		d.fromCalls(courses)
	case len(first.retries) > 0:
		d.fromRecords(courses)
	case first.retried() && first.moved && first.deadLetter.Deliveries > 1:
		d.fromDeliveries(courses)
	case first.retried():
		d.fromTotals(courses, e.partialTotals())
	case transient(scenario):
		d.Seen = "was dead-lettered with no retry"
	default:
		d.Seen = "was dead-lettered at once"
		d.doubt("No retry was seen, but only bad messages were sent, and many services do not retry those. %s", howToFail)
	}
	d.Seen = fmt.Sprintf("%q %s.", scenario.Name, d.Seen)
	if others > 0 {
		d.unclear = d.unclear || len(courses) <= others+1
		d.doubt("%d of %d trials took another way than the one drafted.", others, others+len(courses))
	}
	if d.Unlimited {
		d.doubt("The retries had not ended after %d, so they are drafted as unlimited. If the service has a higher limit, state that.", d.Retries)
		if scenario.Kind != scenarios.DependencyDown {
			d.doubt("Unlimited retries are proved by a dependency or by a probe with expect: recovered, and allow no probe with expect: exhausted.")
		}
	}
	e.describeRecords(&d, courses)
	e.describeCalls(&d, first)
	return d
}

func (e Evidence) describeCalls(d *Draft, c course) {
	if len(e.Operation.Dependencies) > 1 {
		d.doubt("The policy is drafted from one dependency, and a run holds every other to it. Leave out any that has another policy, or none.")
	}
	failed := slices.DeleteFunc(slices.Clone(c.Calls), func(call history.Call) bool { return !call.Failed })
	if slices.ContainsFunc(failed, func(call history.Call) bool { return call.Request != failed[0].Request }) {
		d.doubt("The calls that failed are not all alike, and each is counted as an attempt. If one attempt makes several, list all but one under the dependency's answers.")
	}
	for _, call := range c.Calls {
		if call.Repeats > 0 {
			d.doubt("Some of what was cut came again within a moment, and is taken for the driver's doing and not for a retry.")
		}
		if call.By == history.ByTime && (call.Request == history.PlainLink || call.Request == history.EncryptedLink) {
			d.doubt("No token was seen on the link, so whatever was cut is taken for an attempt. Switch TLS off, or add a handled probe with %s in a field that is stored.", scenarios.TokenName)
		}
	}
}

func (e Evidence) describeRecords(d *Draft, courses []course) {
	first := courses[0]
	d.RetryAddresses, d.Counter, d.Original = first.retryAddresses(), counterOf(courses), originalOf(courses)
	for n := len(d.RetryAddresses); n > 1 && d.RetryAddresses[n-1] == d.RetryAddresses[n-2]; n-- {
		d.RetryAddresses = d.RetryAddresses[:n-1]
	}
	d.RetryForm = e.formOf(courses, func(c course) []history.Record { return c.retries })
	if first.deadLetter == nil && !d.Unlimited {
		d.doubt("No dead letter was seen: the message is dropped after the last retry, or the next step comes later than was watched (raise --watch).")
		if !first.Sent.Position.Known() {
			d.doubt("On this broker, a queue that the service itself sends dead letters to is watched only if the document has its channel.")
		}
	} else if first.deadLetter != nil {
		d.DeadLetterAddress = first.deadLetter.Address
		d.DeadLetterForm = e.formOf(courses, func(c course) []history.Record { return []history.Record{*c.deadLetter} })
		if !first.moved && !e.namedDeadLetter(d.DeadLetterAddress) {
			d.doubt("%q is taken for the dead-letter topic only because the probe was last seen there.", d.DeadLetterAddress)
		}
	}
	if d.Original == "" && len(first.records()) > 0 {
		d.doubt("The records do not all hold the probe's payload unchanged in one place, so original is left out.")
	}
	for _, address := range first.beside {
		d.doubt("The failing probe also caused records on %q, which is not taken for a route.", address)
	}
}

// fromCalls reads the waits between failed calls, which no broker blurs.
func (d *Draft) fromCalls(courses []course) {
	first := courses[0]
	d.Retries = len(first.attempts) - 1
	line := timeline{steps: stepsUpTo(d.Retries)}
	var afterFailure, beforeAttempt time.Duration
	toFirstCall := contract.Longest
	for _, c := range courses {
		var gaps []time.Duration
		toFirstCall = min(toFirstCall, c.attempts[0].From-c.Sent.At)
		for k, attempt := range c.attempts[1:] {
			gaps = append(gaps, max(0, attempt.From-c.attempts[k].To))
			if k < len(c.retries) {
				afterFailure += (c.retries[k].At - c.attempts[k].To).Abs()
				beforeAttempt += (attempt.From - c.retries[k].At).Abs()
			}
		}
		line.gaps = append(line.gaps, gaps)
	}
	switch {
	case len(first.retries) == 0:
		d.Shape = contract.InProcess
	case len(first.retries) > d.Retries:
		d.Shape = contract.HandOver
	case afterFailure <= beforeAttempt:
		d.Shape = contract.PublishThenWait
	default:
		d.Shape = contract.WaitThenPublish
	}
	best, rival := line.best()
	// The time to the first call is work that each attempt repeats, or only the pickup. The rounder waits decide.
	for _, less := range line.withAndWithout(toFirstCall, -1)[1:] {
		if f, other := less.best(); f.cost < best.cost {
			line, best, rival = less, f, other
		}
	}
	d.adopt(line, best, rival)
	if toFirstCall > 2*together {
		d.unclear = d.unclear || len(courses) == 1
		d.doubt("The first call came %.1fs after the probe. If each attempt works that long before its call, the waits are that much shorter than the gaps: check them in the service's settings.", toFirstCall.Seconds())
	}
}

func stepsUpTo(n int) []int {
	steps := make([]int, n)
	for k := range steps {
		steps[k] = k + 1
	}
	return steps
}

// fromRecords tries each shape on the gaps from the probe, over the retry messages, to the dead letter.
func (d *Draft) fromRecords(courses []course) {
	var gaps [][]time.Duration
	for _, c := range courses {
		var own []time.Duration
		previous := c.Sent.At
		for _, record := range c.records() {
			own, previous = append(own, max(0, record.At-previous)), record.At
		}
		gaps = append(gaps, own)
	}
	seen := len(courses[0].retries)
	best := fit{cost: math.Inf(1)}
	var line timeline
	var rival *contract.Backoff
	for _, shape := range []contract.Shape{contract.PublishThenWait, contract.WaitThenPublish, contract.HandOver} {
		for retries := max(1, seen-1); retries <= seen; retries++ {
			tried, oddness := timeline{gaps: gaps, steps: delaysBetweenRecords(shape, retries)}, 2*float64(seen-retries)
			if len(tried.steps) != seen+1 {
				continue
			}
			tried.steps = tried.steps[:len(gaps[0])]
			for _, tried := range tried.withAndWithoutAttempts() {
				if f, other := tried.best(); f.cost+oddness < best.cost {
					best, best.cost, rival, line, d.Shape, d.Retries = f, f.cost+oddness, other, tried, shape, retries
				}
			}
		}
	}
	d.adopt(line, best, rival)
	if len(line.waits()) < d.Retries && !d.Unlimited {
		d.doubt("The last wait does not show without a dead letter, so it is assumed to follow the others.")
	}
}

// delaysBetweenRecords gives, for each record of a schedule that ends in a dead letter, the number of the delay just before it, or 0.
func delaysBetweenRecords(shape contract.Shape, retries int) (numbers []int) {
	s := schedule.UsingUp(&contract.Operation{Retry: &contract.Retry{MaxAttempts: retries}, DeadLetter: &contract.DeadLetter{}}, shape)
	for i, step := range s.Steps {
		if numbers = append(numbers, 0); step.Waits > s.From(i).Waits {
			numbers[i] = step.Waits
		}
	}
	return numbers
}

func (d *Draft) adopt(line timeline, best fit, rival *contract.Backoff) {
	const plain, telling, shown = 3, 3, 12
	d.Backoff, d.Jitter, d.JitterKind = best.backoff, best.jitter, best.kind
	var measured []string
	for i, step := range line.steps {
		if step > 0 {
			measured = append(measured, fmt.Sprintf("%.2fs", line.gaps[len(line.gaps)-1][i].Seconds()))
		}
	}
	if d.Seen = fmt.Sprintf("was retried as %s, with gaps of %s", d.Shape, strings.Join(measured[:min(len(measured), shown)], ", ")); len(measured) > shown {
		d.Seen += " and more"
	}
	if line.attempt > 0 {
		d.Seen += fmt.Sprintf(", each beside an attempt of %.2fs", line.attempt.Seconds())
	}
	convincing := best.close > 1 || best.close == 1 && len(measured) >= telling
	if oddBackoff(best.backoff) > plain || line.attempt > 0 {
		convincing = best.close > 2
	}
	d.unclear, d.varies = !convincing, d.Jittered() || best.close == 0 && line.varies()
	switch {
	case d.Jittered():
		d.doubt("The waits differ from trial to trial, which is drafted as jitter. A few trials give its size and the delays only roughly: take them from the service's settings.")
	case best.close == 0:
		d.doubt("No trial kept closely to this schedule: the machine was busy, attempts take long, or the service follows another kind of schedule.")
	}
	if d.Backoff.Total(d.Retries) == 0 {
		d.doubt("No wait shows. One of under 0.1 s, or a jitter around zero, cannot be told from the service's own work.")
	}
	if len(measured) == 1 {
		d.doubt("One wait cannot show whether delays grow, so the strategy is drafted as fixed.")
	}
	if rival != nil {
		d.doubt("The same waits follow from a strategy of type %s.", rival.Strategy)
	}
	if d.Backoff.Strategy != contract.Fixed && d.Backoff.Strategy != contract.List && d.Backoff.Cap == 0 {
		d.doubt("No cap was reached: if the service has one, it is %s or more.", verdict.Stated(d.Backoff.Delay(d.Retries)))
	}
	if d.Shape == contract.HandOver {
		d.doubt("Under hand-over the last retry message is never tried. If that is not meant, the service publishes one too many.")
	}
}
