package judge

import (
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// mostLivenessTrials bounds how often a disturbed liveness trial is repeated. A consumer that
// crashes and restarts for ever disturbs every one.
const mostLivenessTrials = 3

func alive(trial *history.Trial) bool {
	return len(trial.Records)+len(trial.Calls) > 0 || trial.Progress == history.Consumed
}

// survived reports whether a later probe on the same partition was consumed.
func (o *Operation) survived(index int) bool {
	sent := o.history.Trials[index].Sent
	return slices.ContainsFunc(o.history.Trials[index+1:], func(later *history.Trial) bool {
		return later.Sent.Partition == sent.Partition && alive(later)
	})
}

// culprit is the trial to blame if the service consumes no more: the first that it left unanswered,
// poison before others, or else the last poison. It is nil if the service is known to have survived all.
func (o *Operation) culprit() *history.Trial {
	var unanswered, unansweredPoison, lastPoison *history.Trial
	signOfLife := false
	for i, trial := range slices.Backward(o.history.Trials) {
		signOfLife = signOfLife || alive(trial)
		if !judged(trial) || trial.Sent.Address == "" || o.survived(i) {
			continue
		}
		poison := o.scenarios[trial.Probe].Probe.Defect != nil
		if poison && lastPoison == nil {
			lastPoison = trial
		}
		if !alive(trial) {
			unanswered = trial
			if poison {
				unansweredPoison = trial
			}
		}
	}
	switch {
	case !signOfLife && unanswered != nil && o.owesAtOnce(unanswered):
		// The service never got as far as the poison.
		return unanswered
	case unansweredPoison != nil:
		return unansweredPoison
	case unanswered != nil && (!signOfLife || o.owes(unanswered)):
		return unanswered
	}
	return lastPoison
}

func (o *Operation) owes(trial *history.Trial) bool {
	return o.read(o.courseOf(trial), o.policy.Shapes[0]).isDue()
}

func (o *Operation) owesAtOnce(trial *history.Trial) bool {
	expect := o.scenarios[trial.Probe].Expect
	return expect != contract.Exhausted && expect != contract.Recovered && o.owes(trial)
}

// crashedByPoison reports whether the service's exit is named as a stuck consumer, and need not be again.
func (o *Operation) crashedByPoison() bool {
	_, finding := o.stuck()
	return finding != nil && o.abort() != nil && o.abort().Reason == history.ServiceGone
}

// LivenessCheck is a probe to send after another, on its partition.
type LivenessCheck struct {
	After *history.Trial
	Probe *scenarios.Scenario
	// Quick is true when the probe is known to reach an outcome at once.
	Quick bool
	// Urgent is true when the service has left unanswered a probe that it owes an answer, or all.
	Urgent bool
}

// Liveness gives the check that is needed to know that the service still consumes, or nil. Stuck is
// true once checks have shown that it does not, or cannot tell.
func (o *Operation) Liveness() (check *LivenessCheck, stuck bool) {
	if _, finding := o.stuck(); finding != nil {
		return nil, true
	}
	after := o.culprit()
	if after == nil {
		return nil, false
	}
	probe, quick := o.canary()
	if probe == nil {
		probe = o.scenarios[after.Probe]
	}
	check = &LivenessCheck{After: after, Probe: probe, Quick: quick, Urgent: !slices.ContainsFunc(o.history.Trials, alive)}
	for i, trial := range o.history.Trials {
		check.Urgent = check.Urgent || judged(trial) && !alive(trial) && o.owes(trial) && !o.survived(i)
	}
	return check, false
}

// canary picks the probe that shows soonest that the service consumes.
func (o *Operation) canary() (best *scenarios.Scenario, quick bool) {
	const (
		untried = iota + 1
		slowOutput
		committed
		quickPoison
		quickOutcome
	)
	bestRank := 0
	consider := func(scenario *scenarios.Scenario, rank int) {
		if rank > bestRank && !scenario.Hooked() && !scenario.Borrows() && scenario.Kind != scenarios.DependencyDown {
			best, bestRank = scenario, rank
		}
	}
	for _, scenario := range slices.Concat(o.plan.Scenarios, o.plan.Spares) {
		if scenario.Kind == scenarios.Valid {
			consider(scenario, untried)
		}
	}
	commits := slices.ContainsFunc(o.history.Trials, func(t *history.Trial) bool { return t.Progress == history.Consumed })
	for _, trial := range o.history.Trials {
		c := o.courseOf(trial)
		outcomes := slices.Concat(c.replies, c.deadLetters, c.elsewhere)
		switch atOnce := len(c.retries) == 0 && (len(c.replies) > 0 || len(outcomes) > 0 && outcomes[0].at < o.policy.real(leastWatch) || len(trial.Calls) == 1); {
		case atOnce && c.source.Wedging():
			consider(c.source, quickPoison)
		case atOnce:
			consider(c.source, quickOutcome)
		case c.source.Wedging():
		case c.silent() && commits && c.source.Probe.Defect == nil && !o.owes(trial):
			consider(c.source, committed)
		case !c.silent():
			consider(c.source, slowOutput)
		}
	}
	return best, bestRank >= quickPoison
}

// stuck gives the trial after which the service consumed nothing, and the finding, if there is one.
func (o *Operation) stuck() (*history.Trial, *Finding) {
	culprit := o.culprit()
	if culprit == nil {
		return nil, nil
	}
	source := o.scenarios[culprit.Probe]
	finding := &Finding{
		ID: ConsumerStuck, Severity: Violation, Position: o.plan.Input.Position, Place: &culprit.Sent.Place,
		Summary: fmt.Sprintf("the service stopped consuming after %q", source.Name), Expected: "the next message on the partition is consumed",
		Cause: "it reads the same record again and again, or its consumer died; catch the error where the record is deserialised",
	}
	if abort := o.abort(); abort != nil && abort.Reason == history.ServiceGone {
		if !o.mayHaveKilled(culprit) {
			return nil, nil
		}
		finding.Observed, finding.Cause = abort.Detail, "the poison crashed it; catch the error where the record is deserialised"
		return culprit, finding
	}
	unanswered := o.unansweredChecks()
	if len(unanswered) == 0 {
		return nil, nil
	}
	check := unanswered[0]
	if len(unanswered) < mostLivenessTrials && o.read(o.courseOf(check), o.policy.Shapes[0]).disturbance(0) != "" {
		return nil, nil
	}
	finding.Observed = fmt.Sprintf("%q, sent after it, gave nothing in %s", check.Probe, Stated((check.Closed - check.Sent.At).Round(time.Second)))
	o.doubtIfUnknowable(finding, check, culprit)
	return culprit, finding
}

// mayHaveKilled reports whether a probe can be blamed for a service that is gone. Well-formed poison
// that the service answered cannot.
func (o *Operation) mayHaveKilled(trial *history.Trial) bool {
	source := o.scenarios[trial.Probe]
	return source.Wedging() || source.Probe.Defect != nil && !alive(trial)
}

// unansweredChecks gives the closed liveness trials since the last that was answered, newest first.
func (o *Operation) unansweredChecks() []*history.Trial {
	var unanswered []*history.Trial
	for _, trial := range slices.Backward(o.history.Trials) {
		if trial.Purpose != history.Liveness || alive(trial) {
			break
		}
		if trial.Closed > 0 {
			unanswered = append(unanswered, trial)
		}
	}
	return unanswered
}

// doubtIfUnknowable withdraws the blame where a working service could have been just as silent.
func (o *Operation) doubtIfUnknowable(finding *Finding, check, culprit *history.Trial) {
	wouldShow := slices.ContainsFunc(o.history.Trials, func(t *history.Trial) bool {
		return t.Progress == history.Consumed || t.Probe == check.Probe && alive(t)
	})
	switch {
	case check.Progress == history.Behind:
		finding.ID, finding.Severity, finding.Summary, finding.Cause = ID(history.ServiceNotReady), Doubt, behindSummary, behindRemedy
	case check.Progress == history.Abandoned && !o.mayHaveKilled(culprit):
		finding.ID, finding.Severity, finding.Summary, finding.Cause = ID(history.ServiceGone), Doubt, goneSummary, goneRemedy
	case check.Progress != history.Abandoned && !wouldShow:
		finding.ID, finding.Severity = LivenessUnknown, Doubt
		finding.Summary = "nothing shows that the service consumes the probes: it published nothing for them, and committed no offset"
		finding.Cause = "check that it reads this topic, and declare a probe that it answers or rejects"
	}
}

const (
	behindSummary = "the service has not reached the probes: it is behind on, or stuck at, a record from before this run"
	behindRemedy  = "let it catch up, or move its group's offsets to the end of the topic"
	goneSummary   = "the service left its consumer group in mid-run"
	goneRemedy    = "look in its log for why it stopped"
)

// applyLiveness names a stuck consumer once, and sets aside the scenarios that it starved.
func (o *Operation) applyLiveness(cases []*scenarioCase) {
	culprit, finding := o.stuck()
	if finding == nil {
		if after := o.culprit(); after != nil && o.abort() != nil {
			for _, c := range cases {
				if c.Status == Passed && (c.Name == after.Scenario || !alive(c.decisive[0].trial)) {
					c.Status, c.Summary = Inconclusive, c.Summary+"; not shown that the service went on consuming"
				}
			}
		}
		return
	}
	// A consumer that sleeps through retries without end looks stuck, but the retries are the cause.
	blamed := culprit.Scenario
	endless := slices.IndexFunc(cases, func(c *scenarioCase) bool {
		return finding.Severity == Violation && len(c.first) > 0 && !c.first[0].deadLettered() && len(c.tooMany()) > 0
	})
	if endless >= 0 {
		blamed = cases[endless].Name
	}
	for _, c := range cases {
		c.suspect = false
		switch {
		case c.Name == blamed && endless >= 0:
			c.rest(Failed, c.first, c.tooMany())
			c.addProofs()
		case c.Name == blamed:
			proofs := slices.DeleteFunc(c.Findings, func(f Finding) bool { return !f.Proven })
			c.Findings = append([]Finding{*finding}, proofs...)
			c.Status = worst(nil, c.Findings)
			c.Summary = "nothing was consumed after it"
		case c.Status == Inconclusive, c.Status == Passed && !alive(c.decisive[0].trial):
			c.Status, c.Findings = Skipped, nil
			c.Summary = fmt.Sprintf("not judged: nothing was consumed after %q", blamed)
		}
	}
}
