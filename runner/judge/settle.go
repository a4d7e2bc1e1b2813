package judge

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Standing is what a trial does to the verdict.
type Standing int

// The standings.
const (
	// Unjudged is a sign of life, or a trial that a halted service never came to.
	Unjudged Standing = iota
	// Open is still being watched.
	Open
	Sound
	// Suspect has a flaw that may not be the service's fault. Trials alone make it Cleared, Broken or Undecided.
	Suspect
	Cleared
	// Duplicate is a copy that the service was shown to take for one.
	Duplicate
	Undecided
	Broken
)

// settle gives each trial its standing. Noise only delays, so only what it could have caused is tried again.
func (a *Assessment) settle() {
	a.noteOrder()
	byProbe, usual, spare := map[string][]*Trial{}, map[string]int{}, a.spareRecords()
	for _, t := range a.Trials {
		if t.Flaw <= Mistimed && !t.Silent() || t.First(schedule.Retry) != nil {
			// A service that drops duplicates takes the first copy on a partition, and no later one.
			if usual[t.Probe]++; t.Source.Fails() && slices.ContainsFunc(byProbe[t.Probe], func(earlier *Trial) bool { return earlier.Sent.Partition == t.Sent.Partition }) {
				usual[t.Probe]++
			}
		}
		byProbe[t.Probe] = append(byProbe[t.Probe], t)
	}
	for _, t := range a.Trials {
		// Of all trials with one payload, the service took a single one through its steps, and began none for this.
		retried := t.First(schedule.Retry) != nil || t.alone() && len(t.Delays) > 0 && t.Last()-t.Sent.At > earliest(t.Delays[0])
		duplicate := usual[t.Probe] == 1 && !t.Source.Probe.Fresh() && t.Crash == nil && !retried && !t.Apart && !t.onlyRepeats() && (t.Alive() || t.Overtaken > 0 || t.Progress == "")
		spared := slices.ContainsFunc(t.awaitedAt(), func(at string) bool { return spare[at] >= 0 })
		misplaced := t.guessed() && (t.Missing == 0 || spared || t.wholeWith(byProbe[t.Probe])) ||
			spared && !t.alone() || t.Silent() && a.mayHaveSkipped(t.unansweredOf(byProbe[t.Probe]))
		t.Standing, t.Doubt = a.standingOf(t, duplicate, misplaced)
	}
	if _, evidence, first := tooShort(a.Trials); evidence > -math.Log(falseAlarm) {
		first.Flaw, first.Standing = Early, Broken
	}
	a.findHalt()
	for _, t := range a.Trials {
		if trials := byProbe[t.Probe]; trials[0] == t {
			a.resolve(trials)
		}
	}
	a.noteHeld()
}

// standingOf is told whether the trial may be a duplicate, and whether it may have been skipped or given the wrong records.
func (a *Assessment) standingOf(t *Trial, duplicate, misplaced bool) (Standing, history.Doubt) {
	// A missing step may be on its way until every channel has been read to its end.
	proven := t.Closed > 0 || t.Flaw >= Early && (t.Missing == 0 || len(t.Extra) > 0)
	switch {
	case !t.Judged():
		return Unjudged, ""
	case !proven && t.Missing > 0, t.Closed == 0 && t.MayFailOn():
		return Open, ""
	case t.Flaw == None && !t.Apart:
		return Sound, ""
	case t.Source.Kind == scenarios.DependencyDown && t.Alive() && a.BlindTo(t.Source.Dependency) != Sighted:
		return Undecided, ""
	case t.Apart && t.Flaw <= Mistimed:
		return Suspect, history.SharedCall
	case t.CalledAgain() != nil && len(t.Extra) == 1 && !t.alone():
		// Another message's failure may have rolled its transaction back.
		return Suspect, history.CalledAgain
	case t.Flaw == Unclear:
		return Suspect, history.Ambiguous
	case t.Flaw == Mistimed:
		return Suspect, history.WrongTime
	case duplicate:
		return Suspect, history.Duplicated
	case misplaced, len(t.Extra) > 0 && (a.History.Sight.Duplicates && t.onlyRepeats() || a.rebalancedAt(t) >= 0):
		return Suspect, history.Misplaced
	case t.Flaw == Unfinished && !t.witnessed:
		return Open, ""
	}
	return Broken, ""
}

// onlyRepeats reports whether all that is wrong is a step taken twice.
func (a *Alignment) onlyRepeats() bool {
	return a.Missing == 0 && len(a.Extra) > 0 && !slices.ContainsFunc(a.Extra, func(e Event) bool { return !a.Shows(e.Sees) })
}

// guessed reports whether the flaw rests on a record that only resembles the probe.
func (t *Trial) guessed() bool {
	return t.Crash == nil && slices.ContainsFunc(t.Events, func(e Event) bool {
		return e.Record >= 0 && !t.Records[e.Record].Certain() && (len(t.Extra) == 0 || find(t.Extra, e.Sees) != nil)
	})
}

// wholeWith reports whether the records of all copies together may make whole schedules. If not, one was lost, whosever it was.
func (t *Trial) wholeWith(copies []*Trial) bool {
	seen, due := map[schedule.Sign]int{}, map[schedule.Sign]int{}
	for _, step := range t.Steps {
		due[step.Sees]++
	}
	for _, other := range copies {
		for _, e := range other.Events {
			seen[e.Sees]++
		}
	}
	whole := seen[schedule.Retry] / max(1, due[schedule.Retry])
	return seen[schedule.Retry] == whole*due[schedule.Retry] && seen[schedule.DeadLetter] == whole*due[schedule.DeadLetter] ||
		slices.ContainsFunc(copies, func(other *Trial) bool { return other.Closed == 0 && other.Missing > 0 })
}

// nextStep gives the first step that has not come. There must be one.
func (a *Alignment) nextStep() Pair {
	return a.Pairs[slices.IndexFunc(a.Pairs, func(p Pair) bool { return p.Event == nil })]
}

// awaitedAt gives each address where an unfinished trial could go on. That of a call is "".
func (t *Trial) awaitedAt() (addresses []string) {
	for _, a := range append(slices.Clip(t.Possible), t.Alignment) {
		if t.Missing > 0 && a.Missing > 0 && !slices.Contains(addresses, a.nextStep().At) {
			addresses = append(addresses, a.nextStep().At)
		}
	}
	return addresses
}

// spareRecords gives, for each address where a step is missing, by how many the records that may be any probe's outnumber those steps.
func (a *Assessment) spareRecords() map[string]int {
	spare := map[string]int{}
	maps.Copy(spare, a.History.Unclaimed)
	for _, t := range a.Trials {
		for _, address := range t.awaitedAt() {
			spare[address]--
		}
		for _, e := range t.Extra {
			if e.Record >= 0 && !t.Records[e.Record].Certain() {
				spare[e.At]++
			}
		}
	}
	return spare
}

// unansweredOf gives the copy that a silent trial stands for: the first, if what it was given may be the answer to the second.
func (t *Trial) unansweredOf(copies []*Trial) *Trial {
	first := copies[0]
	if t == copies[slices.IndexFunc(copies, (*Trial).Silent)] && first.alone() && first.guessed() && first.Sent.At+first.Events[0].Seen > copies[1].Sent.At {
		return first
	}
	return t
}

// mayHaveSkipped reports whether a consumer that had just joined may have started to read behind the probe.
func (a *Assessment) mayHaveSkipped(t *Trial) bool {
	return a.History.JustJoined && t.Overtaken > 0 && t.Sent.At <= a.Trials[0].Sent.At+justJoined &&
		!slices.ContainsFunc(a.Trials[:t.Index], func(earlier *Trial) bool { return earlier.Sent.Partition == t.Sent.Partition && !earlier.Silent() })
}

// resolve decides one probe's suspects by its trials alone: the first is clean, two agree, or two of three are clean.
func (a *Assessment) resolve(trials []*Trial) {
	suspects := slices.DeleteFunc(slices.Clone(trials), func(t *Trial) bool { return t.Standing != Suspect })
	if len(suspects) == 0 {
		return
	}
	outcome, clean, repeats, enough := Suspect, 0, 0, 1
	if slices.ContainsFunc(suspects, func(t *Trial) bool { return t.hidesShorter }) {
		// Only the quickest of several totals shows waits that are too short.
		enough = mostCounted
	}
	var bad []*Trial
	for _, t := range trials {
		if t.Purpose == history.Confirming && t.Standing != Open {
			repeats++
		}
		agrees := func(b *Trial) bool { return b.Flaw == t.Flaw && (a.rebalancedAt(b)-a.rebalancedAt(t))/2 == 0 }
		switch counts := t.Purpose == history.Confirming || t.Purpose == history.Clearing && t.Standing == Sound; {
		case !counts || outcome != Suspect && (outcome != Cleared || !t.Jittered()):
			// A jittered wait that is too long is so only now and then, so clean trials do not outweigh later ones.
		case t.Standing == Sound, t.Flaw == Unclear && clean > 0 && len(bad) == 0:
			if clean++; outcome == Suspect && len(bad) <= 1 && clean >= max(enough, len(bad)+1) {
				outcome, a.Flaky[t.Probe] = Cleared, len(bad) > 0
			}
		case t.Standing != Suspect, t.Flaw <= Mistimed && t.Noise > t.overshoot():
		case t.Doubt == history.Duplicated && (!t.Source.Fails() || slices.ContainsFunc(bad, agrees)):
			outcome = Duplicate
		case slices.ContainsFunc(bad, agrees) && t.Flaw == Unclear:
			outcome = Undecided
		case slices.ContainsFunc(bad, agrees):
			outcome = Broken
		default:
			bad = append(bad, t)
		}
	}
	if outcome == Suspect && (repeats >= mostRepeats || len(bad) > 1 && len(bad)+clean >= mostCounted) {
		outcome = Undecided
	}
	for _, t := range suspects {
		if t.Standing = outcome; outcome == Duplicate && t.Doubt != history.Duplicated {
			// No repeat can get as far as the step in doubt, so another probe must vouch for the waits.
			if t.Standing = Undecided; t.Flaw <= Mistimed && slices.ContainsFunc(a.Trials, (*Trial).provesWaits) {
				t.Standing = Cleared
			}
		}
	}
	if outcome == Suspect {
		a.Suspects = append(a.Suspects, slices.MaxFunc(suspects, func(x, y *Trial) int {
			return cmp.Or(cmp.Compare(x.Flaw, y.Flaw), cmp.Compare(x.overshoot(), y.overshoot()))
		}))
	}
}

func (t *Trial) provesWaits() bool {
	return t.Standing == Sound && t.UsesUp() && len(t.Pairs) > 0
}

// noteHeld finds the steps that came, while another probe was under way, later than the attempts meanwhile can explain.
func (a *Assessment) noteHeld() {
	var seen, begun, ended []time.Duration
	for _, t := range a.Trials {
		begun, ended = append(begun, t.Sent.At), append(ended, max(t.Last(), t.Sent.At+t.Total.Due))
		for _, e := range t.Events {
			seen = append(seen, t.Sent.At+e.Seen)
		}
	}
	slices.Sort(seen)
	slices.Sort(ended)
	before := func(times []time.Duration, at time.Duration) int {
		return sort.Search(len(times), func(i int) bool { return times[i] >= at })
	}
	for _, t := range a.Trials {
		if t.alone() || t.Apart || t.Purpose == history.Sample || t.Standing != Sound && t.Standing != Cleared || t.Crash != nil || a.Plan.Retry == nil || a.rebalancedAt(t) >= 0 {
			continue
		}
		for i, p := range t.Pairs {
			if p.Event == nil || !p.Anchors() && (p.After >= 0 || t.Outcome == contract.Recovered) {
				continue
			}
			from, to, wait := t.Sent.At+t.Start(i), t.Sent.At+p.Event.Seen, p.Since(t.From(i))
			attempts := before(seen, to) - before(seen, from) + p.Attempts
			explained := share(max(t.Overhead.Most, t.Overhead.Success, t.Overhead.DeadLetter), float64(attempts)) + wait.Spread + t.Noise
			t.Held = t.Held || before(begun, to)-before(ended, from) > 1 && p.Event.Seen-p.Window.Due > explained+a.Rules.Allowance(wait.Due, 1)
		}
	}
}
