package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

const shownWaits = 8

// wait is a gap that holds one or more of the policy's delays.
type wait struct{ took, due time.Duration }

func waitsOf(t *judge.Trial) (waits []wait) {
	for i, p := range t.Pairs {
		if from := t.From(i); p.Event != nil && p.Waits > from.Waits && (p.Deadline == 0 || p.Sees == schedule.Reply) && (p.After < 0 || t.Pairs[p.After].Event != nil) {
			waits = append(waits, wait{p.Event.Seen - t.Start(i), p.Due - from.Due})
		}
	}
	return waits
}

func list[T any](items []T, text func(T) string) string {
	var texts []string
	for _, item := range items[:min(len(items), shownWaits)] {
		texts = append(texts, text(item))
	}
	if len(items) > shownWaits {
		texts = append(texts, "...")
	}
	return strings.Join(texts, ", ")
}

func measuredWaits(t *judge.Trial) string {
	return list(waitsOf(t), func(w wait) string { return verdict.Measured(w.took) })
}

// onlyTotal reports whether none of a trial's retries could be seen.
func onlyTotal(t *judge.Trial) bool { return !t.Shows(schedule.Retry) && !t.Shows(schedule.Attempt) }

func observedWaits(t *judge.Trial) string {
	switch waits := measuredWaits(t); {
	case waits == "":
		return "no wait"
	case onlyTotal(t):
		return waits + " in all"
	default:
		return "waits of " + waits
	}
}

// wrongWait words a trial that has all its steps, or one that came too soon.
func (f flawed) wrongWait() verdict.Finding {
	if f.Outcome == contract.Rejected {
		return f.slowRejection()
	}
	finding := verdict.Finding{ID: verdict.RetryEarly, Position: f.Source.Position, Expected: "waits of " + list(f.Delays, verdict.StatedWait), Observed: observedWaits(f.Trial)}
	if f.Plan.Retry != nil {
		finding.Position = f.Plan.Retry.Backoff.Position
	}
	marked := func(mark verdict.Mark) int {
		return slices.IndexFunc(f.Pairs, func(p judge.Pair) bool { return p.Mark == mark })
	}
	early, late, last := marked(verdict.Early), marked(verdict.Late), f.Pairs[len(f.Pairs)-1]
	switch {
	case f.Flaw == judge.Unclear:
		return f.tooWide(f.Trial, f.Rival)
	case early < 0 && (late < 0 || f.Flaw == judge.Early):
		finding.Summary, finding.Cause = "taken together, the jittered waits are far too short", "the service does not wait, or waits much less than the contract's delays"
	case f.Flaw == judge.Early && last.Mark == verdict.Early && last.Sees == schedule.DeadLetter:
		finding.Summary = fmt.Sprintf("the retries took %s in all, not %s", verdict.Measured(last.Event.Seen), verdict.StatedWait(last.Wait))
		finding.Place, finding.Cause = f.place(last.Event), f.whyEarly()
	case f.Flaw == judge.Early || late < 0:
		finding.Summary, finding.Place, finding.Cause = f.gap(early), f.place(f.Pairs[early].Event), f.whyEarly()
	default:
		finding.ID, finding.Summary, finding.Place = verdict.RetryLate, f.gap(late), f.place(f.Pairs[late].Event)
		f.whyLate(&finding, f.Pairs[late])
	}
	if f.Flaw == judge.Mistimed && early < 0 && late < 0 {
		finding.ID, finding.Cause = verdict.RetryLate, causes[f.Rival]
		finding.Summary = fmt.Sprintf("the waits are longer than an attemptTime of %s explains", verdict.Stated(f.Plan.AttemptTime))
	}
	return finding
}

func (f flawed) gap(i int) string {
	p := f.Pairs[i]
	return fmt.Sprintf("the gap before %s was %s, where a wait of %s is due", definite(label(f.Trial, i)), verdict.Measured(p.Event.Seen-f.Start(i)), verdict.StatedWait(p.Since(f.From(i))))
}

func (f flawed) slowRejection() verdict.Finding {
	p := f.Pairs[slices.IndexFunc(f.Pairs, func(p judge.Pair) bool { return p.Sees == schedule.DeadLetter })]
	finding := verdict.Finding{
		ID: verdict.DeadLetterMissing, Position: f.Plan.DeadLetter.Position, Place: f.place(p.Event),
		Summary: "the dead letter missed its deadline", Expected: f.deadline(), Observed: verdict.Measured(p.Event.Seen) + " after the probe",
		Cause: "the service waits or retries before it gives up",
	}
	switch hint, snippet := f.undeclaredShape(f.Trial); {
	case hint != "":
		finding.Cause, finding.Snippet = hint, snippet
	case f.Source.Expect == "" && p.Event.Seen < p.Before.Least():
		finding.ID, finding.Position, finding.Expected = verdict.RetryEarly, f.Plan.Retry.Backoff.Position, "a dead letter at once, or after "+verdict.StatedWait(p.Before)
		finding.Summary = "the dead letter came neither at once nor after all the retries"
		finding.Cause = "the service retries fewer times or waits less than the contract says; if one attempt takes this long, declare attemptTime"
	case p.Before.Due > 0 && p.Event.Seen >= p.Before.Least()-judge.Inexact(p.Before.Due):
		finding.ID, finding.Position, finding.Expected = verdict.RetryUnexpected, f.Source.Position, "a dead letter at once"
		finding.Summary, finding.Cause = "a message that must be rejected at once took as long as all its retries", "the service takes an unrecoverable error for a passing one"
	}
	return finding
}

var causes = map[schedule.Mistake]string{
	schedule.OneMore:      "that is the time of one more retry: check whether the service's setting counts the first delivery",
	schedule.OneFewer:     "that is the time of one retry fewer: check whether the service's setting counts the first delivery",
	schedule.NoBackoff:    "the service does not wait at all: its backoff is missing, or is in the wrong unit",
	schedule.NoCap:        "the service ignores the cap on the delay",
	schedule.Doubled:      "the service waits twice as long as the contract says",
	schedule.Halved:       "the service waits half as long as the contract says",
	schedule.NextStep:     "the service is one step ahead in its schedule",
	schedule.FlatTimeout:  "the service leaves every wait to the broker's own timeout",
	schedule.LastDoubled:  "the service waits twice before the last retry, or doubles that delay once too often",
	schedule.LastHalved:   "the service has a lower cap than the contract",
	schedule.FirstDoubled: "the service's first wait is twice the contract's, as from a minimum delay",
	schedule.Doubling:     "the service doubles each delay, which the contract does not",
	schedule.OneMoreWait:  "that is the time of one more retry, in memory or on a topic that the contract does not name",
}

// nearestMistake gives the one that the events fit closely, if there is one.
func (f flawed) nearestMistake() (nearest schedule.Mistake) {
	// One trial's waits are no sign of a mistake where the jitter is as wide as the mistakes are apart.
	if 2*f.Total.Spread > f.Total.Due {
		return ""
	}
	least := time.Duration(math.MaxInt64)
	for _, neighbour := range f.Neighbours() {
		a := judge.Align(neighbour, f.Events, f.Overhead, f.Rules)
		left, plausible := a.Unexplained(f.Overhead.Likely, f.Overhead.DeadLetter)
		if plausible && left < least && left <= judge.Inexact(neighbour.Total.Due) {
			nearest, least = neighbour.Mistake, left
		}
	}
	return nearest
}

func (f flawed) whyEarly() string {
	waits, mistake := waitsOf(f.Trial), f.nearestMistake()
	if mistake != "" {
		return causes[mistake]
	}
	if len(waits) < 2 || f.Jittered() {
		return "the service retries fewer times or waits less than the contract says"
	}
	first, last, grain := waits[0], waits[len(waits)-1], judge.AtOnce/5
	switch firstIsRight := first.took >= first.due-grain; {
	case firstIsRight && last.took <= grain:
		return "the service skips its last wait, or gives up before the last retry has run"
	case firstIsRight && (last.took-first.took).Abs() <= grain:
		return "every wait is the first: the delay does not grow"
	case firstIsRight && first.took > 0 && waits[1].took < waits[1].due-grain && f.Plan.Retry.Backoff.Strategy == contract.Exponential:
		return fmt.Sprintf("the waits grow by a factor of about %.1f, not %g", float64(waits[1].took)/float64(first.took), f.Plan.Retry.Backoff.Multiplier)
	}
	return "the service's delays, or its cap, are smaller than the contract's"
}

func (f flawed) whyLate(finding *verdict.Finding, late judge.Pair) {
	waits, mistake := waitsOf(f.Trial), f.nearestMistake()
	var excess []time.Duration
	for _, w := range waits {
		excess = append(excess, w.took-w.due)
	}
	switch {
	case f.Plan.Retry != nil && f.Plan.Retry.JitterKind == contract.DecorrelatedJitter:
		finding.Cause = "the delays are upper bounds: for waits drawn from a base up to three times the one before, start at three times the base, with a multiplier of 3"
	case mistake == schedule.OneMoreWait:
		finding.ID, finding.Position, finding.Cause = verdict.RetryTooMany, f.Plan.Retry.MaxAttemptsPosition, causes[mistake]
	case mistake != "":
		finding.Cause = causes[mistake]
	case len(excess) > 1 && !f.Jittered() && slices.Max(excess)-slices.Min(excess) <= judge.Inexact(slices.Max(excess)):
		finding.Cause = fmt.Sprintf("a constant %s is added to each wait, as from a long poll, a scheduler's tick or a slow attempt; shorten it, or declare it",
			verdict.Stated(slices.Min(excess).Round(100*time.Millisecond)))
		finding.Snippet = attemptTime(slices.Max(excess))
	case late.Sees == schedule.DeadLetter && late.Due == f.From(slices.Index(f.Pairs, late)).Due && late.Event.Seen > late.Window.Due+f.Plan.DeadLetter.Wait:
		finding.ID, finding.Position, finding.Summary = verdict.DeadLetterMissing, f.Plan.DeadLetter.Position, "the dead letter missed its deadline"
		finding.Expected, finding.Observed = f.deadline(), verdict.Measured(late.Event.Seen-late.Window.Due)+" after it"
		finding.Cause = "the service waits or retries once more before it gives up"
	case late.Sees == schedule.DeadLetter && !onlyTotal(f.Trial):
		finding.Cause = "the last wait is too long, or giving up takes time that other dead letters do not; a dependency would tell which"
	default:
		finding.Cause = "the service's delay or multiplier is larger than the contract's; if each attempt is itself slow, declare attemptTime"
	}
}

// attemptTime gives the line that allows for an overhead.
func attemptTime(overhead time.Duration) string {
	const grain = 100 * time.Millisecond
	return fmt.Sprintf("x-contract-test:\n  # Only if a failing attempt and its pickup do take this long: otherwise it hides a wrong wait.\n  attemptTime: %g", (max(0, overhead).Truncate(grain) + grain).Seconds())
}

// tooWide words waits that fit the contract, and a mistake at least as well.
func (o operation) tooWide(t *judge.Trial, mistake schedule.Mistake) verdict.Finding {
	finding := verdict.Finding{
		ID: verdict.WindowsTooWide, Position: o.Plan.Retry.Backoff.Position,
		Summary:  fmt.Sprintf("the waits were not proved: they fit the contract, and at least as well %s", mistake),
		Expected: "waits of " + list(t.Delays, verdict.StatedWait), Observed: observedWaits(t),
		Cause:   "use longer delays, or declare a dependency so that each attempt is seen",
		Snippet: "x-contract-test:\n  dependency:\n    env: DEPENDENCY_URL",
	}
	switch needed := t.NeededOverhead(); {
	case mistake == "" && len(t.Ties) == 0:
		finding.Summary = "the last wait was not proved: the dead letter came late, and no other shows whether the service is slow to publish them"
		finding.Cause = "add a probe that the service rejects at once"
		finding.Snippet = probeSnippet("cannot be handled", contract.Rejected, "{}")
	case mistake == "":
		return o.tooWide(t, t.Ties[0])
	case t.Jittered() && o.DropsCopies():
		finding.Cause, finding.Snippet = "jittered waits need many samples, and the service takes copies for duplicates; put "+scenarios.TokenName+" in the probe's id", ""
	case o.Plan.AttemptTime == 0 && !t.Jittered() && (needed-t.Overhead.Likely).Abs() > judge.AtOnce/5:
		finding.Cause = "if that is how long an attempt and its pickup take, declare it; otherwise " + causes[mistake]
		finding.Snippet = attemptTime(needed)
	case len(o.Plan.Dependencies) > 0:
		finding.Cause, finding.Snippet = "use longer delays", ""
	}
	if t.Jittered() && o.Plan.AttemptTime == 0 {
		finding.Cause += "; if attempts are slow, declare attemptTime"
	}
	return finding
}
