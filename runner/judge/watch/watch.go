// Package watch says how long to look at each trial. It decides no verdict, only when absence becomes a fact.
package watch

import (
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

const (
	// A step that is due is awaited for leastPatience, or for patienceGrowth times the longest delay that
	// the probe has met. mostPatience is above the usual timeouts of a dependency that is down.
	leastPatience, mostPatience, patienceGrowth = contract.DefaultDeadLetterWait, 65 * time.Second, 5
	// longestCall is above the time for which the stand-in lets a call hang.
	longestCall = 2 * time.Minute
	// Every probe is watched for shortWatch after its outcome, and one of each outcome for the next delay:
	// at most for mostWatch, or with time to spare at least for that.
	shortWatch, leastWatch, mostWatch = time.Second, 5 * time.Second, time.Minute
	// mostExtra is how many steps too many show a loop, which is no reason to wait.
	mostExtra = 3
)

// Watch says how long a trial must be watched if nothing more is seen.
type Watch struct {
	*judge.Trial
	// Done is when the service should be done with the probe, and Until when the absence of a further step becomes a fact.
	Done, Until time.Duration
}

// Owed reports whether the trial waits for something that must come.
func (w Watch) Owed() bool { return w.Missing > 0 || w.MayFailOn() || w.IsWitness() && !w.Alive() }

// Open gives a Watch for each trial that is not closed. Busy is when the service last worked on any probe:
// one may have queued behind the others until then.
func Open(a *judge.Assessment, busy time.Duration) (watches []Watch) {
	w := watcher{Assessment: a, busy: busy}
	failed, keptTime := false, false
	for _, t := range a.Trials {
		failed, w.commits = failed || t.Standing == judge.Broken, w.commits || t.Progress == history.Consumed
		keptTime = keptTime || t.Standing == judge.Sound && t.Ended && len(t.Delays) > 0
		w.late = w.late || t.Held || t.Standing == judge.Suspect
	}
	w.mayQueue = w.late || !keptTime
	watched := map[contract.Outcome]bool{}
	for _, t := range a.Trials {
		watch := Watch{Trial: t, Done: w.done(t)}
		if watch.Until = max(watch.Done, t.Last()+shortWatch); t.IsWitness() || !t.Judged() {
			watch.Until = watch.Done
		}
		// The first probe to come to each outcome is watched for one more retry. The others overlap that.
		if t.Judged() && t.Missing == 0 && !failed && !watched[t.Outcome] && (len(t.Delays) > 0 || t.Outcome == contract.Rejected && (a.Plan.Retry == nil || t.Source.Rejects)) {
			watched[t.Outcome] = true
			watch.Until = max(watch.Until, max(t.Last(), t.Sent.At+t.Total.Due)+After(t.Schedule, a.SpareTime)+t.Overhead.Likely)
		}
		if t.Closed == 0 {
			watches = append(watches, watch)
		}
	}
	return watches
}

type watcher struct {
	*judge.Assessment
	// ahead is until when the trials so far may keep the service at work with nothing to show for it.
	busy, ahead time.Duration
	// late is true once the service was, and mayQueue until it was seen to keep its time.
	late, mayQueue, commits bool
}

func (w *watcher) done(t *judge.Trial) time.Duration {
	last := t.Last()
	for _, call := range t.Calls {
		if last = max(last, call.From, call.To); call.To == 0 {
			return last + longestCall
		}
		// A service that reads its messages again and again must not keep the run going.
		if !call.Failed {
			break
		}
	}
	owed := Watch{Trial: t}.Owed()
	switch {
	case t.Ended && (t.Missing == 0 || t.Flaw == judge.Wrong), len(t.Extra) > mostExtra, len(t.Extra) > 0 && t.Surplus > 0, t.Closed > 0,
		t.Silent() && (t.Purpose == history.Scouting || t.IsWitness() && !owed):
		return last
	case t.MayFailOn():
		return max(last, w.busy) + t.Total.Most() + w.patience(t)
	case t.Because == history.CalledAgain:
		all := schedule.UsingUp(w.Plan.Operation, w.Shape)
		return max(last, t.Sent.At+all.Total.Most()+w.Rules.Allowance(all.Total.Due, len(all.Delays)))
	case t.Crash != nil:
		return max(last, w.busy, t.Crash.To) + t.Total.Most() + w.patience(t)
	}
	from, possible := max(last, w.busy), append(slices.Clip(t.Possible), t.Alignment)
	if !owed && t.Silent() {
		// Where success is silent, it takes as long to see as a failure would.
		possible = append(possible, judge.Align(schedule.UsingUp(w.Plan.Operation, w.Shape), nil, t.Overhead, w.Rules))
	}
	switch {
	case !owed && (!w.mayQueue || t.Silent() && t.Progress == history.Consumed):
		from = last
	case !owed && t.Silent() && t.Overtaken > 0:
		from = min(from, t.Overtaken)
	}
	ahead, due := w.ahead, from+w.reach(t, possible)
	if w.ahead = max(ahead, due); !owed {
		return due
	}
	if t.Silent() && t.Overtaken == 0 {
		due = max(due, ahead)
	}
	return due + w.patience(t)
}

// reach is how long the next step of any of the schedules may take, or their remaining waits if no step is left.
func (w *watcher) reach(t *judge.Trial, possible []judge.Alignment) (longest time.Duration) {
	for _, alignment := range possible {
		from, to := schedule.Step{}, schedule.Step{Wait: alignment.Total, Attempts: len(alignment.Delays) + 1}
		for _, p := range alignment.Pairs {
			if p.Event == nil {
				to = p.Step
				break
			} else if p.Anchors() {
				from = p.Step
			}
		}
		wait, attempts := to.Since(from), to.Attempts-from.Attempts
		late := judge.Inexact(wait.Due)
		if w.late && wait.Due > 0 {
			late = max(late, w.Rules.Allowance(wait.Due, attempts))
		}
		longest = max(longest, wait.Most()+late+time.Duration(max(1, attempts))*t.Overhead.Most)
	}
	return longest
}

// patience is how long a step is awaited past its time. A service that still answers, however slowly, is late and not stuck.
func (w *watcher) patience(t *judge.Trial) time.Duration {
	// One retry too many, or retries that were not declared to be in process, should not read as a lost message.
	patience := t.Quiet.Most() + w.Rules.Allowance(t.Quiet.Due, len(t.Delays))
	if t.Silent() {
		patience = max(patience, t.Total.Most()+judge.Inexact(t.Total.Due))
	}
	for _, p := range t.Pairs {
		if p.Event != nil && p.Deadline == 0 {
			patience = max(patience, patienceGrowth*(p.Event.Seen-p.Window.Due))
		}
	}
	// An attempt may be waiting for a dependency that is down, or a consumer for its time to commit.
	working := t.Progress == history.Pending && w.commits && t.Source.Fails() && t.Source.Probe.Defect == nil
	if t.Source.Hooked() || working && !t.IsWitness() || t.IsWitness() && t.Missing == 0 && t.Progress == history.Pending {
		patience = max(patience, mostPatience)
	}
	if !w.SpareTime {
		patience = min(patience, mostPatience)
	}
	patience = max(leastPatience, patience)
	if w.Plan.DeadLetter != nil {
		patience = max(patience, w.Plan.DeadLetter.Wait)
	}
	return patience
}

// After is how long to look, after a schedule's outcome, for one more retry.
func After(s schedule.Schedule, spareTime bool) time.Duration {
	next := s.Quiet.Most()
	if next += judge.Inexact(next); spareTime {
		return max(mostWatch, next)
	}
	return max(leastWatch, min(mostWatch, next))
}

// Floor is how long a correct service that does not block takes over an operation in real time: its waits, and the watch after them.
func Floor(operation *contract.Operation) time.Duration {
	s := schedule.UsingUp(operation, schedule.Shapes(operation, true)[0])
	if len(s.Delays)+len(s.Steps) == 0 {
		return shortWatch
	}
	begins, _ := s.LongestWait()
	return s.Total.Due + max(begins, After(s, false))
}

// LongestWait gives a moment early in the longest wait of a probe that uses up the policy, once its steps so far tell.
func LongestWait(a *judge.Assessment, t *judge.Trial) (at time.Duration, known bool) {
	const intoTheWait = 10
	alignment := t.Alignment
	if !t.UsesUp() {
		alignment = judge.Align(schedule.UsingUp(a.Plan.Operation, a.Shape), t.Events, t.Overhead, a.Rules)
	}
	begins, index := alignment.LongestWait()
	if index < 0 {
		return 0, false
	}
	attempts := index + 1
	at = begins + time.Duration(attempts)*t.Overhead.Most
	for _, p := range alignment.Pairs {
		switch {
		case !p.Anchors() || p.Waits >= attempts:
		case p.Event == nil:
			return 0, false
		default:
			at = p.Event.Seen + begins - p.Due + time.Duration(attempts-p.Attempts)*t.Overhead.Most
		}
	}
	return t.Sent.At + at + min(alignment.Delays[index].Due/intoTheWait, judge.AtOnce), true
}
