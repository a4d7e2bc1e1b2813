package runner

import (
	"context"
	"slices"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
)

// giveUpIfBehind ends an operation whose retry messages are all still queued behind records from before
// the run. They would otherwise read as retries that the service never made.
func (o *operation) giveUpIfBehind(ctx context.Context) (behind bool, err error) {
	if o.run.Exclusive || !o.abilities().SeesOffsets {
		return false, nil
	}
	var before []brokers.Place
	for _, trial := range o.history.Trials {
		for i, record := range trial.Records {
			if !slices.Contains(addressesOf(o.retryChannels), record.Address) {
				continue
			}
			if i < len(trial.Records)-1 || record.Offset == 0 || len((*o.run.readers.Load())[record.Address]) == 0 {
				return false, nil
			}
			if len(before) == 0 || record.Offset <= before[0].Offset {
				before = []brokers.Place{{Address: record.Address, Partition: record.Partition, Offset: record.Offset - 1}}
			}
		}
	}
	if len(before) == 0 || !o.progress().Troubled {
		return false, nil
	}
	consumed, err := o.run.consumed.do(ctx, before)
	if err != nil || consumed[0] {
		return false, err
	}
	o.halted = "the service is behind on " + before[0].Address
	o.history.Abort = &stop(history.ServiceNotReady, "let it catch up, or move its group's offsets to the end of the topic",
		"the service has not reached our retry messages: it is behind on, or stuck at, an older record of %s", before[0].Address).Abort
	return true, nil
}
