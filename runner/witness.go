package runner

import (
	"context"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/schedule"
)

// settle waits until the service is done, and sends a witness behind each probe that it left unfinished.
// With all, it does so too behind probes that owe nothing and that nothing has followed.
func (o *operation) settle(ctx context.Context, all bool) error {
	const mostWitnesses = 3
	for range mostWitnesses {
		a, err := o.await(ctx, allDone)
		if err != nil {
			return err
		}
		witness, _ := o.witnessProbe(a)
		var probes []sending
		for _, t := range a.Unwitnessed {
			if witness != nil && (all || t.Missing > 0) {
				probes = append(probes, sending{source: witness, purpose: history.Witness, partition: &t.Sent.Partition, claims: true})
			}
		}
		if err := o.sendEach(ctx, probes); err != nil || len(probes) == 0 {
			return err
		}
	}
	return o.awaitDone(ctx)
}

// witnessPoison shows that the service still works after the last poison.
func (o *operation) witnessPoison(ctx context.Context) error {
	a := o.assess()
	witness, _ := o.witnessProbe(a)
	for _, t := range slices.Backward(a.Trials) {
		if t.Source.Probe.Defect != nil && t.Judged() && witness != nil && a.Halt == nil {
			if _, err := o.send(ctx, sending{source: witness, purpose: history.Witness, partition: &t.Sent.Partition, claims: true}); err != nil {
				return err
			}
			break
		}
	}
	return o.settle(ctx, true)
}

// witnessProbe picks the probe that best shows that the service works. Quick is true if it was seen to be handled.
func (o *operation) witnessProbe(a *judge.Assessment) (best *scenarios.Scenario, quick bool) {
	const (
		wedgingAnswered = iota + 1
		silent
		poisonAnswered
		answeredOnce
		answeredSlowly
		answeredAtOnce
		handled
	)
	answers, dropped, takesCopies := map[string]int{}, map[string]bool{}, false
	for _, t := range a.Trials {
		if dropped[t.Probe] = dropped[t.Probe] || t.Doubt == history.Duplicated; !t.Silent() {
			answers[t.Probe]++
			takesCopies = takesCopies || answers[t.Probe] > 1 && !t.Source.Probe.Fresh()
		}
	}
	bestRank := 0
	if best = o.plan.Working(); best != nil && !dropped[best.Name] {
		bestRank = silent
	}
	for _, t := range a.Trials {
		rank := handled
		switch {
		case t.Silent() || t.Missing > 0 || dropped[t.Probe] || o.mustBeAlone(t.Source) || len(t.Records) == 0 && o.tokenCarriers() == 0 || t.Apart:
			continue
		case t.Source.Wedging() && a.Trials[0].Sent.Position.Known() && o.grouped:
			rank = wedgingAnswered
		case t.Source.Probe.Defect != nil:
			rank = poisonAnswered
		case !t.Source.Fails() && t.First(schedule.Retry, schedule.DeadLetter) == nil:
		case answers[t.Probe] == 1 && !t.Source.Probe.Fresh() && (!takesCopies || t.First(schedule.DeadLetter) == nil):
			// The service may take a second one for a duplicate, above all after a success.
			rank = answeredOnce
		case len(t.Delays) > 0:
			rank = answeredSlowly
		default:
			rank = answeredAtOnce
		}
		if rank > bestRank {
			best, bestRank = t.Source, rank
		}
	}
	if best == nil && len(a.Trials) > 0 {
		best = a.Trials[0].Source
	}
	return best, bestRank == handled
}
