package runner

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/scenarios"
)

// lane is operations whose probes can hold one another up, because they share a consumer or a channel.
type lane []*operation

func (r *run) lanesOf(operations []*operation) []lane {
	readers := *r.readers.Load()
	leader := make([]int, len(operations))
	var find func(int) int
	find = func(i int) int {
		if leader[i] != i {
			leader[i] = find(leader[i])
		}
		return leader[i]
	}
	firstUser := map[string]int{}
	for i, o := range operations {
		leader[i] = i
		var shared []string
		for _, channel := range o.consumes() {
			shared = append(shared, "channel "+channel.Address)
			for _, group := range readers[channel.Address] {
				shared = append(shared, group.Members...)
			}
		}
		// Without a group there is no telling who consumes what.
		if !o.grouped {
			shared = append(shared, "unknown consumer")
		}
		for _, thing := range shared {
			if first, used := firstUser[thing]; used {
				leader[find(i)] = find(first)
			} else {
				firstUser[thing] = i
			}
		}
	}
	var lanes []lane
	position := map[int]int{}
	for i, o := range operations {
		if _, started := position[find(i)]; !started {
			position[find(i)], lanes = len(lanes), append(lanes, nil)
			o.busy.Store(new(atomic.Int64))
		}
		l := &lanes[position[find(i)]]
		*l = append(*l, o)
		o.busy.Store((*l)[0].busy.Load())
	}
	return lanes
}

func (l lane) wave(ctx context.Context) error {
	if err := each(ctx, l, (*operation).wave); err != nil {
		return err
	}
	if !slices.ContainsFunc(l, func(o *operation) bool { return o.progress().Troubled }) {
		return nil
	}
	return l.confirm(ctx)
}

func (l lane) wedge(ctx context.Context) error {
	if err := each(ctx, l, (*operation).wedge); err != nil {
		return err
	}
	return l.confirm(ctx)
}

// confirm watches every trial to its end, and tries each suspicion again alone until it is decided.
func (l lane) confirm(ctx context.Context) error {
	if err := l.retryTogether(ctx); err != nil {
		return err
	}
	for _, o := range l {
		for {
			if err := o.awaitClosed(ctx); err != nil {
				return err
			}
			again, err := o.confirmNext(ctx)
			if err != nil {
				return err
			}
			if !again {
				break
			}
		}
	}
	return nil
}

// confirmNext runs one more round, if the judge needs one.
func (o *operation) confirmNext(ctx context.Context) (ran bool, err error) {
	progress := o.progress()
	suspects := slices.DeleteFunc(progress.Suspects, func(s *scenarios.Scenario) bool { return o.isSolo(s) || s.Borrows() })
	switch {
	case o.history.Abort != nil:
		return false, nil
	case len(suspects) > 0:
		return true, o.confirmAlone(ctx, suspects[0])
	case progress.NeedsCompany && !progress.Failed:
		o.run.enter(fmt.Sprintf("trying the probes of %s together again", o.plan.Name), judge.Duration(o.plan.Operation))
		return true, o.sendAll(ctx, history.Accompanied, o.selected(func(s *scenarios.Scenario) bool {
			return o.inWave(s) && s.Kind != scenarios.DependencyDown
		}))
	}
	o.haltIfLooping(progress)
	return false, nil
}

func (o *operation) confirmAlone(ctx context.Context, scenario *scenarios.Scenario) error {
	o.run.enter(fmt.Sprintf("trying %q of %s again, alone", scenario.Name, o.plan.Name), judge.Duration(o.plan.Operation))
	return o.runAlone(ctx, scenario, history.Confirming)
}

// retryTogether repeats suspicious probes side by side while that clears any of them. One stall can
// touch a thousand operations, and taking those alone would last for hours. It decides nothing
// against the service: what stays suspicious is still tried alone.
func (l lane) retryTogether(ctx context.Context) error {
	const fewEnough = 3
	for previous := -1; ; {
		if err := each(ctx, l, (*operation).awaitClosed); err != nil {
			return err
		}
		suspects, count := map[*operation][]*scenarios.Scenario{}, 0
		for _, o := range l {
			for _, scenario := range o.progress().Suspects {
				if o.inWave(scenario) && !o.confirming(scenario) {
					suspects[o], count = append(suspects[o], scenario), count+1
				}
			}
		}
		if len(suspects) <= fewEnough || previous >= 0 && count >= previous {
			return nil
		}
		previous = count
		l[0].run.enter(fmt.Sprintf("trying %d scenarios again", count), judge.Duration(l[0].plan.Operation))
		if err := each(ctx, l, func(o *operation, ctx context.Context) error {
			if len(suspects[o]) == 0 {
				return nil
			}
			if err := o.run.takeTurn(ctx, 2*len(suspects[o])); err != nil {
				return err
			}
			return o.sendAll(ctx, history.First, suspects[o])
		}); err != nil {
			return err
		}
	}
}

func (o *operation) confirming(scenario *scenarios.Scenario) bool {
	return slices.ContainsFunc(o.history.Trials, func(trial *history.Trial) bool {
		return trial.Scenario == scenario.Name && trial.Purpose == history.Confirming
	})
}
