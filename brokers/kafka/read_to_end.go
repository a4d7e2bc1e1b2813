package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// ReadToEnd implements brokers.Watch. It does not wait for a transaction that is still open, unless
// that transaction holds back records which others have committed behind it.
func (w *watch) ReadToEnd(ctx context.Context, addresses []string) error {
	if w.life.Err() != nil {
		return context.Cause(w.life)
	}
	for _, address := range addresses {
		if _, watched := slices.BinarySearch(w.names, address); !watched {
			return fmt.Errorf("topic %q is not watched", address)
		}
	}
	var ends map[partition]int64
	err := w.cluster.persist(ctx, func() (err error) {
		var topics map[string]topic
		topics, ends, err = w.cluster.ends(ctx, addresses)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		for name, topic := range topics {
			if !topic.exists() && w.cursors[partition{name, 0}] != nil {
				return fmt.Errorf("topic %q was deleted during the run; run again", name)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.reach(ctx, ends)
}

func (w *watch) reach(ctx context.Context, ends map[partition]int64) error {
	var names []string
	for part := range ends {
		if part.index == 0 {
			names = append(names, part.topic)
		}
	}
	w.assign(names)
	for part, end := range ends {
		if err := w.await(ctx, part, end); err != nil {
			return err
		}
	}
	return nil
}

// await returns once the Receiver has had every committed record of a partition that lies before end.
func (w *watch) await(ctx context.Context, part partition, end int64) error {
	const glance = 20 * time.Millisecond
	progressed, reached, heldBack := time.Now(), int64(-1), false
	for first := true; ; first = false {
		w.mutex.Lock()
		at := w.cursors[part]
		if at == nil {
			w.mutex.Unlock()
			return cmp.Or(context.Cause(w.life), fmt.Errorf("topic %q was deleted during the run; run again", part.topic))
		}
		moved, next, stable, fetched, trouble := at.moved.next(), at.next, at.stable, at.fetched, at.trouble
		w.mutex.Unlock()

		switch {
		case trouble != nil && !transient(trouble):
			return trouble
		case fetched && next >= end:
			return nil
		case next > reached:
			progressed, reached, heldBack = time.Now(), next, false
		case fetched && !first && !heldBack && next >= stable:
			// All that was stable has been read and nothing more comes, so a transaction may be open.
			committed, err := w.cluster.committedBetween(ctx, part, next, end)
			if err == nil && !committed {
				return nil
			}
			heldBack, trouble = committed, cmp.Or(trouble, err)
		}
		if heldBack {
			trouble = cmp.Or(trouble, fmt.Errorf("an open transaction holds back records on topic %q, partition %d", part.topic, part.index))
		}
		stalled := fmt.Errorf("topic %q, partition %d, gives nothing from offset %d", part.topic, part.index, next)
		if err := w.cluster.outOfPatience(progressed, cmp.Or(trouble, stalled)); err != nil {
			return err
		}
		select {
		case <-moved:
		case <-time.After(glance):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.life.Done():
			return context.Cause(w.life)
		}
	}
}

// committedBetween looks past open transactions, and tells whether anything from one offset up to
// another is committed: a record outside a transaction, or the marker that ends one.
func (c *cluster) committedBetween(ctx context.Context, part partition, from, to int64) (bool, error) {
	leader, err := c.leader(part)
	if err != nil {
		return false, err
	}
	open := map[int64]bool{}
	for {
		request := fetchRequest(0, sarama.ReadUncommitted)
		request.AddBlock(part.topic, part.index, from, partitionBytes, -1)
		response, err := ask(ctx, c.pool, leader, (*sarama.Broker).Fetch, request)
		if err != nil {
			return false, err
		}
		block := response.GetBlock(part.topic, part.index)
		if block == nil || block.Err != sarama.ErrNoError || len(block.RecordsSet) == 0 {
			return false, &nodeError{leader, sarama.ErrIncompleteResponse}
		}
		if block.LastStableOffset > from && len(open) == 0 {
			return true, nil
		}
		for _, set := range block.RecordsSet {
			batch := set.RecordBatch
			switch {
			case batch == nil || batch.PartialTrailingRecord:
				return false, &nodeError{leader, sarama.ErrIncompleteResponse}
			case batch.FirstOffset >= to:
				return false, nil
			case !batch.IsTransactional, batch.Control && open[batch.ProducerID] && !aborts(batch):
				return true, nil
			}
			open[batch.ProducerID] = !batch.Control
			from = batch.LastOffset() + 1
		}
		if from >= to {
			return false, nil
		}
	}
}
