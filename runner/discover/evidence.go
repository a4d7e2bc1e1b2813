// Package discover drafts a retry policy from what a service did with its probes. Like the judge,
// it has no clock and no I/O: it says what to send next, how long to watch, and what it all shows.
package discover

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Evidence is what is known of one operation.
type Evidence struct {
	Operation *scenarios.Operation
	History   *history.Operation
	// Late gives the time from which each topic was watched that did not exist at the start.
	// What it held before then was missed, or seen late.
	Late map[string]time.Duration
	// Moved holds the channels that the broker itself moves messages to, by address.
	Moved map[string]contract.Channel
	// Read marks the topics that some consumer group holds.
	Read map[string]bool
}

const (
	// together is how close two records on different topics can be seen and have been sent in either order.
	together = 100 * time.Millisecond
	// atOnce is the longest that a service takes over a message without any wait of its policy.
	atOnce = 750 * time.Millisecond
)

var (
	deadLetterName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)dl[qtx]|dead|poison|park|quarantine|reject|fail|error`)
	})
	retryName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)retr[yi]|backoff|delay|redeliver`) })
)

// ownName is an address without the input's, which may itself be called failed-payments.
func (e Evidence) ownName(address string) string {
	return strings.Replace(address, e.Operation.Input.Channel.Address, "", 1)
}

func (e Evidence) namedRetry(address string) bool { return retryName().MatchString(e.ownName(address)) }

func (e Evidence) namedDeadLetter(address string) bool {
	if declared := e.Operation.DeadLetter; declared != nil {
		return address == declared.Channel.Address
	}
	return MayBeDeadLetters(e.ownName(address))
}

// MayBeRoute reports whether a topic's name suggests retries or dead letters.
func MayBeRoute(address string) bool {
	return retryName().MatchString(address) || deadLetterName().MatchString(address)
}

// MayBeDeadLetters reports whether a topic's name suggests dead letters, and not retries.
func MayBeDeadLetters(address string) bool {
	return deadLetterName().MatchString(address) && !retryName().MatchString(address)
}

func (e Evidence) named(address string) bool {
	return e.namedRetry(address) || e.namedDeadLetter(address)
}

func (e Evidence) trialsOf(scenario *scenarios.Scenario) []*history.Trial {
	return slices.DeleteFunc(slices.Clone(e.History.Trials), func(trial *history.Trial) bool {
		return trial.Probe != scenario.Name || trial.Purpose == history.Scouting
	})
}

func healthy(scenario *scenarios.Scenario) bool {
	return scenario.Kind == scenarios.Valid || scenario.Expect == contract.Handled
}

// ordinary reports whether an address gets records when nothing fails, as replies and audit events do.
func (e Evidence) ordinary(address string) bool {
	if reply := e.Operation.Reply; reply != nil && reply.Channel.Address == address {
		return true
	}
	return !e.named(address) && slices.ContainsFunc(e.History.Trials, func(trial *history.Trial) bool {
		source := e.Operation.Scenario(trial.Probe)
		return healthy(source) && slices.ContainsFunc(trial.Records, func(record history.Record) bool {
			// A generated message may fail too, and is then passed on whole.
			return record.Address == address && (source.Expect == contract.Handled || len(trial.Calls) == 1 || len(copiesIn(record, trial)) == 0)
		})
	})
}

// Unhandled is what became of a valid message instead.
type Unhandled string

// The ways in which a valid message is not handled.
const (
	Retried      Unhandled = "retried"
	DeadLettered Unhandled = "dead-lettered"
	NoCall       Unhandled = "no call"
	// Skipped is a second copy that made no call, where the first did.
	Skipped Unhandled = "skipped"
)

func (e Evidence) unhandled() Unhandled {
	controls := e.controls()
	if len(controls) == 0 {
		return ""
	}
	courses, _ := e.coursesOf(controls[0])
	called := slices.ContainsFunc(e.trialsOf(controls[0]), func(trial *history.Trial) bool { return len(trial.Calls) > 0 })
	switch {
	case len(courses) == 0:
	case slices.ContainsFunc(courses[0].retryAddresses(), e.namedRetry) || courses[0].deadLetter != nil && courses[0].retried():
		return Retried
	case courses[0].moved || courses[0].deadLetter != nil && e.namedDeadLetter(courses[0].deadLetter.Address):
		return DeadLettered
	case len(e.Operation.Dependencies) > 0 && !slices.ContainsFunc(e.History.Trials, func(trial *history.Trial) bool { return len(trial.Calls) > 0 }):
		return NoCall
	case called && slices.ContainsFunc(e.pick(func(s *scenarios.Scenario) bool { return s.Kind == scenarios.DependencyDown }), e.gaveNoSign):
		return Skipped
	}
	return ""
}

func (e Evidence) gaveNoSign(scenario *scenarios.Scenario) bool {
	trials := e.trialsOf(scenario)
	return len(trials) > 0 && len(trials[0].Calls)+len(trials[0].Records) == 0
}

// unread reports whether the service is known not to consume a topic.
func (e Evidence) unread(address string) bool {
	return e.Read[e.Operation.Input.Channel.Address] && !e.Read[address]
}

// disturbed reports whether a topic appeared during the trial, so that a record may have been missed.
func (e Evidence) disturbed(trial *history.Trial) bool {
	for _, at := range e.Late {
		if trial.Sent.At <= at && at <= trial.Closed {
			return true
		}
	}
	return false
}

// course is the way that one trial took.
type course struct {
	*history.Trial
	retries    []history.Record
	deadLetter *history.Record
	// attempts are the failed calls.
	attempts []history.Span
	// beside are addresses that only failure gave records on, and that are no route.
	beside []string
	// moved is true if the dead letter came by the broker's own route.
	moved bool
	// handling is how long the service takes over a message that does not fail.
	handling time.Duration
}

// handling gives the least time to the first record that a healthy message caused, or zero.
func (e Evidence) handling() (least time.Duration) {
	for _, trial := range e.History.Trials {
		if healthy(e.Operation.Scenario(trial.Probe)) && len(trial.Records) > 0 && e.ordinary(trial.Records[0].Address) {
			took := trial.Records[0].At - trial.Sent.At
			least = min(cmp.Or(least, took), took)
		}
	}
	return least
}

func (e Evidence) courseOf(trial *history.Trial) course {
	c := course{Trial: trial, handling: e.handling()}
	for _, call := range trial.Calls {
		if call.Failed {
			c.attempts = append(c.attempts, call.Span)
		}
	}
	records := slices.DeleteFunc(slices.Clone(trial.Records), func(record history.Record) bool {
		return e.ordinary(record.Address) || record.By == history.ByTime && !e.named(record.Address)
	})
	holdsCopy := func(record history.Record) bool { return len(copiesIn(record, trial)) > 0 }
	if slices.ContainsFunc(records, holdsCopy) {
		records = slices.DeleteFunc(records, func(record history.Record) bool {
			aside := !holdsCopy(record) && !e.named(record.Address)
			if aside {
				c.beside = append(c.beside, record.Address)
			}
			return aside
		})
	}
	slices.SortStableFunc(records, func(a, b history.Record) int { return cmp.Compare(a.At, b.At) })
	if last := e.deadLetterAmong(records, holdsCopy); last >= 0 {
		c.deadLetter = new(records[last])
		_, c.moved = e.Moved[c.deadLetter.Address]
	}
	for _, record := range records {
		switch {
		case c.deadLetter != nil && record.Address == c.deadLetter.Address:
		case c.deadLetter != nil && e.namedDeadLetter(record.Address) && c.deadLetter.At-record.At < together,
			e.unread(record.Address) && !e.namedRetry(record.Address):
			c.beside = append(c.beside, record.Address)
		default:
			c.retries = append(c.retries, record)
		}
	}
	return c
}

// deadLetterAmong picks, of the records that came last, the likeliest that is alone on its address.
func (e Evidence) deadLetterAmong(records []history.Record, holdsCopy func(history.Record) bool) int {
	best, bestMerit := -1, -1
	for i, record := range records {
		earlier := slices.ContainsFunc(records, func(other history.Record) bool {
			return other.Address == record.Address && (other.At < record.At-together || other.Place != record.Place && !e.namedDeadLetter(record.Address))
		})
		undeclared := e.Operation.DeadLetter != nil && !e.namedDeadLetter(record.Address)
		if earlier || undeclared || records[len(records)-1].At-record.At > together ||
			e.namedRetry(record.Address) && !e.namedDeadLetter(record.Address) || record.Address == e.Operation.Input.Channel.Address {
			continue
		}
		merit := 0
		if e.namedDeadLetter(record.Address) {
			merit += 2
		}
		if holdsCopy(record) {
			merit++
		}
		if merit >= bestMerit {
			best, bestMerit = i, merit
		}
	}
	return best
}

// retried reports whether the service tried again, or took long enough to have done so in memory.
func (c course) retried() bool {
	return len(c.retries) > 0 || len(c.attempts) > 1 || len(c.attempts) == 0 && c.deadLetter != nil && c.deadLetter.At-c.Sent.At > c.handling+atOnce
}

// wholeRetries leaves out the retry that was under way when the watch ended.
func (c course) wholeRetries() course {
	if n := min(len(c.retries), len(c.attempts)-1); n > 0 {
		c.retries, c.attempts = c.retries[:n], c.attempts[:n+1]
	}
	return c
}

func (c course) failed() bool { return c.retried() || c.deadLetter != nil }

func (c course) retryAddresses() []string {
	var addresses []string
	for _, record := range c.retries {
		addresses = append(addresses, record.Address)
	}
	return addresses
}

func (c course) sameWay(other course) bool {
	return slices.Equal(c.retryAddresses(), other.retryAddresses()) && len(c.attempts) == len(other.attempts) &&
		(c.deadLetter == nil) == (other.deadLetter == nil) && c.retried() == other.retried()
}

// coursesOf gives the trials of a scenario that took its most common way, and counts those that did not.
func (e Evidence) coursesOf(scenario *scenarios.Scenario) (usual []course, others int) {
	trials := slices.DeleteFunc(e.trialsOf(scenario), func(trial *history.Trial) bool { return trial.Sent.Address == "" })
	if calm := slices.DeleteFunc(slices.Clone(trials), e.disturbed); len(calm) > 0 {
		trials = calm
	}
	var all []course
	for _, trial := range trials {
		all = append(all, e.courseOf(trial))
	}
	for _, c := range all {
		// On a tie the later trial counts: the first may have met a service that was still starting.
		if alike := slices.DeleteFunc(slices.Clone(all), func(other course) bool { return !c.sameWay(other) }); len(alike) >= len(usual) {
			usual = alike
		}
	}
	return usual, len(all) - len(usual)
}
