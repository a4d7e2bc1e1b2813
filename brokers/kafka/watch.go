package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

const (
	// discoveryPause is the least time between two looks for new topics, partitions and leaders.
	discoveryPause = 50 * time.Millisecond
	// A fetch costs time for each partition that it names, so many partitions are spread over
	// several fetchers.
	partitionsPerFetcher = 128
	fetchersPerNode      = 24
)

var errWatchClosed = errors.New("the watch was closed")

// watch reads assigned partitions, in no group and with no commits.
type watch struct {
	cluster *cluster
	names   []string
	receive brokers.Receiver
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	// mutex guards the cursors' and the fetchers' fields too.
	mutex    sync.Mutex
	cursors  map[partition]*cursor
	fetchers map[string][]*fetcher
}

// cursor is how far one partition has been read.
type cursor struct {
	partition
	topicID sarama.Uuid
	fetcher *fetcher
	// delivering keeps records in order while the partition passes from one fetcher to another.
	delivering sync.Mutex
	moved      signal

	// next is the first offset that the Receiver has not had.
	next int64
	// late marks a partition that appeared after the watch began and has given nothing yet.
	late bool
	// fetched is set by the first fetch that succeeds.
	fetched bool
	// stable is where the oldest open transaction began, or else the partition's end, at the last fetch.
	stable int64
	// trouble is why the last fetch failed. If it is not transient, the cursor is read no further.
	trouble error
}

// Watch implements brokers.Broker. It sees a transaction's records when they are committed.
func (b *Broker) Watch(ctx context.Context, channels []contract.Channel, receive brokers.Receiver) (brokers.Watch, error) {
	isNew := map[string]bool{}
	for _, channel := range channels {
		isNew[channel.Address] = channel.New
	}
	return b.cluster.watch(ctx, addressesOf(channels), receive, func(part partition, end int64) int64 {
		if isNew[part.topic] {
			return 0
		}
		return end
	})
}

// watch begins each partition where from says, and returns when it has reached their ends.
func (c *cluster) watch(ctx context.Context, names []string, receive brokers.Receiver, from func(_ partition, end int64) int64) (brokers.Watch, error) {
	w := &watch{cluster: c, names: names, receive: receive, cursors: map[partition]*cursor{}, fetchers: map[string][]*fetcher{}}
	var topics map[string]topic
	var ends map[partition]int64
	err := w.cluster.persist(ctx, func() (err error) {
		topics, ends, err = w.cluster.ends(ctx, w.names)
		return err
	})
	if err != nil {
		return nil, err
	}
	for part, end := range ends {
		w.cursors[part] = &cursor{partition: part, topicID: topics[part.topic].id, next: from(part, end)}
	}
	w.life, w.end = context.WithCancelCause(w.cluster.pool.life)
	w.workers.Go(w.follow)
	if c.newPartition != nil {
		w.workers.Go(w.awaitPartitions)
	} else {
		w.workers.Go(func() { w.discover(w.missing) })
		w.workers.Go(func() { w.discover(func() []string { return w.names }) })
	}
	// Only a fetch shows whether we may read.
	if err := w.reach(ctx, ends); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close returns once the Receiver is no longer called.
func (w *watch) Close() error {
	w.end(errWatchClosed)
	// Taking the lock lets an assignment in progress finish starting its fetchers.
	w.assign(nil)
	w.workers.Wait()
	return nil
}

// discover keeps looking topics up. A look that is costly, for many topics or a far cluster, is
// repeated less often.
func (w *watch) discover(which func() []string) {
	for pause := discoveryPause; sleep(w.life, pause) == nil; {
		began := time.Now()
		if names := which(); len(names) > 0 {
			// A failure that lasts is met again, and reported, by ReadToEnd.
			_, _ = w.cluster.lookups.do(w.life, names)
		}
		pause = min(max(discoveryPause, 20*time.Since(began)), time.Second)
	}
}

// awaitPartitions looks topics up only when the broker has news.
func (w *watch) awaitPartitions() {
	for {
		news, began := w.cluster.newPartition(), time.Now()
		_, _ = w.cluster.lookups.do(w.life, w.names)
		_ = sleep(w.life, min(20*time.Since(began), time.Second))
		select {
		case <-news:
		case <-w.life.Done():
			return
		}
	}
}

// missing lists the topics that do not exist yet, unless that is all of them.
func (w *watch) missing() []string {
	names := slices.DeleteFunc(slices.Clone(w.names), func(name string) bool { return w.cluster.known(name).exists() })
	if len(names) == len(w.names) {
		return nil
	}
	return names
}

func (w *watch) follow() {
	for {
		changed := w.cluster.changed.next()
		w.assign(w.names)
		select {
		case <-changed:
		case <-w.life.Done():
			return
		}
	}
}

// assign gives each partition of the topics a cursor, and a fetcher at its leader.
func (w *watch) assign(names []string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.life.Err() != nil {
		return
	}
	for _, name := range names {
		topic := w.cluster.known(name)
		for index, leader := range topic.leaders {
			part := partition{name, int32(index)}
			at := w.cursors[part]
			if at == nil {
				at = &cursor{partition: part, topicID: topic.id, late: true}
				w.cursors[part] = at
			}
			if at.topicID != topic.id {
				at.fail(fmt.Errorf("topic %q was deleted and made again during the run; run again", name))
			}
			if leader != "" && !at.failed() && (at.fetcher == nil || at.fetcher.leader != leader) {
				at.leave()
				w.fetcherAt(leader).add(at)
			}
		}
	}
}

func (w *watch) fetcherAt(leader string) *fetcher {
	if fetchers := w.fetchers[leader]; len(fetchers) > 0 {
		lightest := slices.MinFunc(fetchers, func(a, b *fetcher) int { return cmp.Compare(len(a.cursors), len(b.cursors)) })
		if len(lightest.cursors) < partitionsPerFetcher || len(fetchers) == fetchersPerNode {
			return lightest
		}
	}
	f := &fetcher{watch: w, leader: leader, cursors: map[*cursor]bool{}, interrupt: func() {}}
	w.fetchers[leader] = append(w.fetchers[leader], f)
	w.workers.Go(f.run)
	return f
}

func (c *cursor) leave() {
	if c.fetcher != nil {
		delete(c.fetcher.cursors, c)
		c.fetcher = nil
	}
}

func (c *cursor) failed() bool { return c.trouble != nil && !transient(c.trouble) }

func (c *cursor) fail(err error) {
	if !c.failed() {
		c.trouble = err
	}
	if c.failed() {
		c.leave()
		c.moved.notify()
	}
}
