package runner

import (
	"context"
	"slices"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/history"
)

const (
	sharedRemedy = "test on a broker or a topic of its own, or pass --allow-shared if the other readers can take poison"
	// lingering is above the 45 s for which a consumer that was killed stays in its group.
	lingering     = 50 * time.Second
	rebalancePoll = 400 * time.Millisecond
)

// refuseShared stops the run before a second service gets our poison. Each operation on a channel
// may have a group of its own.
func (r *run) refuseShared(readers brokers.Readers) error {
	if r.Exclusive || r.AllowShared {
		return nil
	}
	for _, o := range r.operations {
		if groups := o.groupsIn(readers); len(groups) > o.plan.Listeners {
			return stop(history.SharedInput, sharedRemedy, "more than one service reads %s: groups %s; nothing was published", o.plan.Input.Channel.Address, groupNames(groups))
		}
	}
	return nil
}

// awaitVacant makes sure that the service about to be launched will be the only reader. Under
// --allow-shared it gives the other readers, which are no sign that ours is ready.
func (r *run) awaitVacant(ctx context.Context) (others map[string]bool, err error) {
	for began := time.Now(); ; {
		readers, err := r.lookAtReaders(ctx)
		if err != nil {
			return nil, err
		}
		taken := slices.IndexFunc(r.operations, func(o *operation) bool { return len(o.groupsIn(readers)) > 0 })
		if taken < 0 || r.AllowShared {
			return membersOf(readers), nil
		}
		o := r.operations[taken]
		address, names := o.plan.Input.Channel.Address, groupNames(o.groupsIn(readers))
		if time.Since(began) > min(lingering, r.ReadyTimeout) {
			return nil, stop(history.SharedInput, sharedRemedy, "another service already reads %s: group %s; nothing was published", address, names)
		}
		r.enter("waiting for group "+names+" to leave "+address, 0)
		if err := clock.Sleep(ctx, rebalancePoll, nil); err != nil {
			return nil, err
		}
	}
}
