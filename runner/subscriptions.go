package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

// subscribed is how long a service must have subscribed to nothing more.
const subscribed = time.Second

// Subscriptions launches the service on a broker of its own, and names the topics that it consumes. Of the plan it uses only the dependencies.
func Subscriptions(ctx context.Context, config Config) (topics []string, _ *history.Abort) {
	find := func(r *run, ctx context.Context) (err error) {
		topics, err = r.awaitSubscriptions(ctx)
		return err
	}
	abort := record(ctx, config, find).Abort
	return topics, abort
}

func (r *run) awaitSubscriptions(ctx context.Context) (topics []string, _ error) {
	if err := r.launch(ctx); err != nil {
		return nil, err
	}
	r.enter("waiting for the service to subscribe", 0)
	for changed := time.Now(); len(topics) == 0 || time.Since(changed) < subscribed; {
		if time.Since(changed) > r.ReadyTimeout {
			return nil, stop(history.ServiceNotReady, "give it the broker's address by KAFKA_BOOTSTRAP_SERVERS or {broker}; if it reads without a group, name its topic with --topic",
				"the service joined no consumer group within %s", r.ReadyTimeout)
		}
		addresses, err := r.Broker.(lister).Addresses(ctx)
		if err != nil {
			return nil, err
		}
		var channels []contract.Channel
		for _, address := range addresses {
			channels = append(channels, contract.Channel{Address: address})
		}
		readers, err := r.Broker.Readers(ctx, channels)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(readers, func(_ string, groups []brokers.Group) bool { return len(groups) == 0 })
		if len(readers) > len(topics) {
			topics, changed = slices.Sorted(maps.Keys(readers)), time.Now()
		}
		if err := clock.Sleep(ctx, 4*readinessPoll, nil); err != nil {
			return nil, err
		}
	}
	return topics, nil
}
