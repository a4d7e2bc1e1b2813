package judge

import (
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

// Proof is the evidence for an operation's claims.
type Proof struct {
	// Handled and Used hold the trials that show that the service works, and those that used up its policy.
	Handled, Used []*Trial
	// Ties are the mistakes that explain every trial as well as the contract does.
	Ties []schedule.Mistake
	// Open are those that jittered waits fit less well than the contract, and do not rule out.
	Open []schedule.Mistake
}

// claims looks for the evidence that no single trial gives. Its lack is only worth saying where nothing else is wrong.
func (o *OperationRuling) claims(filtered bool) {
	o.Proof = o.Evidence()
	if limit, retry := o.History.Sight.Limit, len(schedule.UsingUp(o.Plan.Operation, o.Shape).Delays); limit > retry+1 && !o.Plan.Unlimited() {
		o.object(verdict.RetryTooMany, verdict.Violation, nil)
	} else if limit > 0 && (limit < retry+1 || o.Plan.Unlimited()) {
		o.object(verdict.RetryTooFew, verdict.Violation, nil)
	}
	if o.History.DeadLetters.Lost != "" {
		o.object(verdict.DeadLetterMissing, verdict.Violation, nil)
	}
	if len(o.Cases) == 0 {
		o.object(verdict.NothingRun, verdict.Doubt, nil)
	}
	if o.Abort != nil || o.Status == verdict.Failed {
		return
	}
	wellFormed := slices.IndexFunc(o.Trials, func(t *Trial) bool { return t.Judged() && !t.Source.Fails() })
	// Only an older saved run leaves unsent a probe that could have shown it.
	unsent := wellFormed < 0 && slices.ContainsFunc(o.Plan.Spares, func(s *scenarios.Scenario) bool { return !s.Fails() })
	mustUse := !filtered || slices.ContainsFunc(o.Plan.Scenarios, o.Plan.UsedUpBy)
	switch {
	case o.Halt != nil:
	case len(o.Unwitnessed) > 0:
		o.object(verdict.LivenessUnknown, verdict.Doubt, o.Unwitnessed[0])
	case len(o.Proof.Handled) == 0 && wellFormed >= 0:
		o.object(verdict.NothingHandled, verdict.Doubt, o.Trials[wellFormed])
	case len(o.Proof.Handled) == 0 && !unsent:
		o.object(verdict.NothingHandled, verdict.Doubt, nil)
	case len(o.Proof.Used) == 0 && mustUse && (o.Plan.Retry != nil || o.Plan.DeadLetter != nil) &&
		!slices.ContainsFunc(o.Trials, func(t *Trial) bool { return t.Standing == Undecided || t.Outcome == schedule.Survived }):
		o.object(verdict.PolicyNotExercised, verdict.Doubt, nil)
	case len(o.Proof.Ties) > 0:
		o.object(verdict.WindowsTooWide, verdict.Doubt, o.Proof.Used[0])
	}
}

// Evidence gathers what the trials so far have shown.
func (a *Assessment) Evidence() (proof Proof) {
	// Where only its time shows that a generated probe was retried, it may have queued instead, unless all its trials agree.
	otherwise := map[string]bool{}
	for _, t := range a.Trials {
		otherwise[t.Probe] = otherwise[t.Probe] || t.Standing == Sound && !t.UsesUp() && t.Source.Expect == ""
	}
	for _, t := range a.Trials {
		consumed := t.Outcome == contract.Handled && t.Standing == Sound && (t.Alive() || t.witnessed)
		shown := t.First(schedule.Reply) != nil || t.Succeeded() || t.PassedCheck() && (t.Alive() || t.witnessed) || consumed && !a.Plan.ShowsHandling()
		if (t.Outcome == contract.Handled || t.Outcome == contract.Recovered) && t.Flaw <= Mistimed && t.Source.Probe.Defect == nil && shown {
			proof.Handled = append(proof.Handled, t)
		}
		usedUp := t.UsesUp() && (t.Shows(schedule.Retry) || !otherwise[t.Probe]) || t.Outcome == contract.Rejected && a.Plan.Retry == nil
		if usedUp && (!t.Apart || t.Source.Expect == contract.Exhausted && t.Flaw == None) && len(t.Pairs) > 0 && (t.Standing == Sound || t.Standing == Cleared && t.Flaw <= Mistimed) {
			proof.Used = append(proof.Used, t)
		}
	}
	if proof.Ties = commonTies(proof.Used); a.Plan.Retry.Jittered() {
		proof.Ties, proof.Open = a.weighJitter(proof.Used)
	}
	return proof
}

// commonTies gives the mistakes that no sound trial rules out.
func commonTies(trials []*Trial) (ties []schedule.Mistake) {
	first := true
	for _, t := range trials {
		if t.Standing == Sound && first {
			ties, first = slices.Clone(t.Ties), false
		} else if t.Standing == Sound {
			ties = slices.DeleteFunc(ties, func(m schedule.Mistake) bool { return !slices.Contains(t.Ties, m) })
		}
	}
	return ties
}

// DropsCopies reports whether the service was shown to take a copy for a duplicate.
func (a *Assessment) DropsCopies() bool {
	return slices.ContainsFunc(a.Trials, func(t *Trial) bool { return t.Standing == Duplicate })
}

// HeldUp gives a trial that waited behind other messages, and one that did so when that was tried again.
func (a *Assessment) HeldUp() (held, again *Trial) {
	for _, t := range slices.Backward(a.Trials) {
		if t.Held && t.Because == history.HeldUp {
			again = t
		} else if t.Held {
			held = t
		}
	}
	return held, again
}

// Failed reports whether some trial has broken the contract for certain.
func (a *Assessment) Failed() bool {
	return slices.ContainsFunc(a.Trials, func(t *Trial) bool { return t.Standing == Broken })
}
