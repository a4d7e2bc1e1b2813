package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// Publish implements brokers.Broker. A key picks the partition that the Java client would pick.
func (b *Broker) Publish(ctx context.Context, channel contract.Channel, message brokers.Message, index int32) (brokers.Place, error) {
	target, err := b.cluster.route(ctx, channel.Address, message.Key, index)
	if err != nil {
		return brokers.Place{}, err
	}
	offset, err := b.publisher.writerOf(target).queue.do(ctx, message)
	if rejected(err) {
		err = fmt.Errorf("%w: %w", brokers.ErrRefused, err)
	}
	if err != nil {
		return brokers.Place{}, err
	}
	return brokers.Place{Address: target.topic, Partition: target.index, Position: brokers.PositionAt(offset)}, nil
}

func (c *cluster) route(ctx context.Context, name string, key []byte, index int32) (partition, error) {
	topic := c.known(name)
	if !topic.exists() || int(index) >= len(topic.leaders) {
		err := c.persist(ctx, func() error {
			topics, err := c.lookUp(ctx, []string{name})
			topic = topics[name]
			return err
		})
		if err != nil {
			return partition{}, err
		}
	}
	count := int32(len(topic.leaders))
	switch {
	case count == 0:
		return partition{}, noTopic(name)
	case index >= count:
		return partition{}, fmt.Errorf("topic %q has no partition %d, only %d in all", name, index, count)
	case index >= 0:
		return partition{name, index}, nil
	}
	keyed := &sarama.ProducerMessage{}
	if key != nil {
		keyed.Key = sarama.ByteEncoder(key)
	}
	index, err := sarama.NewMurmur2Partitioner(name).Partition(keyed, count)
	return partition{name, index}, err
}

// publisher is an idempotent producer: the broker knows a batch that is sent again by its producer
// id and sequence number, and stores it once.
type publisher struct {
	cluster *cluster
	// identities hands out the current identity, or a new one in place of the spent one it is given.
	identities batcher[*identity, *identity]
	current    *identity

	mutex   sync.Mutex
	writers map[partition]*writer
	leaders map[string]*batcher[parcel, int64]
}

// identity has the id -1 on a cluster that grants none.
type identity struct {
	id    int64
	epoch int16
}

// writer sends to one partition, one batch at a time.
type writer struct {
	*publisher
	target   partition
	queue    batcher[brokers.Message, int64]
	identity *identity
	sequence int32
	// spent is set when the broker's count of our sequence may differ from ours.
	spent bool
}

// parcel is a batch on its way to a partition's leader.
type parcel struct {
	target partition
	batch  *sarama.RecordBatch
	size   int
}

func newPublisher(cluster *cluster) *publisher {
	p := &publisher{cluster: cluster, writers: map[partition]*writer{}, leaders: map[string]*batcher[parcel, int64]{}}
	p.identities.serve = p.serveIdentities
	// A new cluster takes a moment to grant its first id, which should not delay the first message.
	// A failure is met again by Publish.
	go func() {
		ctx := cluster.pool.life
		_ = cluster.persist(ctx, func() error {
			_, err := p.identities.do(ctx, nil)
			return err
		})
	}()
	return p
}

func (p *publisher) writerOf(target partition) *writer {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.writers[target] == nil {
		w := &writer{publisher: p, target: target, spent: true}
		w.queue.serve, w.queue.size = w.serve, sizeOf
		p.writers[target] = w
	}
	return p.writers[target]
}

func (p *publisher) queueOf(leader string) *batcher[parcel, int64] {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.leaders[leader] == nil {
		p.leaders[leader] = &batcher[parcel, int64]{
			serve: func(parcels []parcel) []outcome[int64] { return p.produce(leader, parcels) },
			size:  func(parcel parcel) int { return parcel.size },
		}
	}
	return p.leaders[leader]
}

func (p *publisher) serveIdentities(spent []*identity) []outcome[*identity] {
	for _, identity := range spent {
		if identity == p.current {
			p.current = nil
		}
	}
	if p.current != nil {
		return shared(len(spent), p.current, nil)
	}
	pool := p.cluster.pool
	response, _, err := askAny(pool.life, p.cluster.candidates(), func(ctx context.Context, address string) (*sarama.InitProducerIDResponse, error) {
		return ask(ctx, pool, address, (*sarama.Broker).InitProducerID, &sarama.InitProducerIDRequest{Version: 1})
	})
	switch {
	case errors.Is(err, sarama.ErrUnsupportedVersion):
		p.current, err = &identity{-1, -1}, nil
	case err != nil:
	case response.Err == sarama.ErrNoError:
		p.current = &identity{response.ProducerID, response.ProducerEpoch}
	case transient(response.Err):
		err = response.Err
	default:
		p.current = &identity{-1, -1}
	}
	return shared(len(spent), p.current, err)
}

func (w *writer) serve(messages []brokers.Message) []outcome[int64] {
	first, err := w.write(messages)
	if len(messages) > 1 && rejected(err) {
		// Kafka rejects a whole batch for one message's fault, or for their joint size.
		half := len(messages) / 2
		return append(w.serve(messages[:half]), w.serve(messages[half:])...)
	}
	outcomes := make([]outcome[int64], len(messages))
	for i := range outcomes {
		outcomes[i] = outcome[int64]{first + int64(i), err}
	}
	return outcomes
}

func rejected(err error) bool {
	return errors.Is(err, sarama.ErrMessageSizeTooLarge) || errors.Is(err, sarama.ErrMessageSetSizeTooLarge) ||
		errors.Is(err, sarama.ErrInvalidRecord) || errors.Is(err, sarama.ErrInvalidMessage)
}

// write gives the offset of the first message.
func (w *writer) write(messages []brokers.Message) (first int64, err error) {
	c, ctx, name := w.cluster, w.cluster.pool.life, w.target.topic
	parcel := pack(w.target, messages)
	// doubt is set once an attempt may have been stored without our hearing of it.
	retrying, doubt := false, false
	err = c.persist(ctx, func() error {
		if retrying {
			if topics, err := c.lookUp(ctx, []string{name}); err != nil {
				return err
			} else if !topics[name].exists() {
				return noTopic(name)
			}
		}
		retrying = true
		if w.spent {
			fresh, err := w.identities.do(ctx, w.identity)
			if err != nil {
				return err
			}
			w.identity, w.sequence, w.spent = fresh, 0, false
		}
		leader, err := c.leader(w.target)
		if err != nil {
			return err
		}
		anonymous := w.identity.id < 0
		parcel.batch.ProducerID, parcel.batch.ProducerEpoch, parcel.batch.FirstSequence = w.identity.id, w.identity.epoch, w.sequence
		if anonymous {
			parcel.batch.FirstSequence = -1
		}
		first, err = w.queueOf(leader).do(ctx, parcel)
		forgotten := errors.Is(err, sarama.ErrUnknownProducerID) || errors.Is(err, sarama.ErrOutOfOrderSequenceNumber)
		switch {
		case forgotten && !doubt:
			w.spent = true
			return topicError(name, "Write", sarama.ErrLeaderNotAvailable)
		case transient(err) && anonymous:
			return fmt.Errorf("a message to topic %q may or may not be stored (%v), and without the IdempotentWrite "+ //nolint:errorlint // wrapping would have it sent again
				"permission it cannot be sent again safely; run again", name, err)
		}
		doubt = doubt || transient(err)
		return err
	})
	if err != nil {
		w.spent = true
		return 0, err
	}
	w.sequence += int32(len(messages))
	return first, nil
}

func pack(target partition, messages []brokers.Message) parcel {
	now := time.Now()
	packed := parcel{target: target, batch: &sarama.RecordBatch{
		Version: 2, FirstTimestamp: now, MaxTimestamp: now, PartitionLeaderEpoch: -1, LastOffsetDelta: int32(len(messages) - 1),
	}}
	for i, message := range messages {
		record := &sarama.Record{Key: message.Key, Value: message.Payload, OffsetDelta: int64(i)}
		for _, header := range message.Headers {
			record.Headers = append(record.Headers, &sarama.RecordHeader{Key: []byte(header.Name), Value: header.Value})
		}
		packed.batch.Records = append(packed.batch.Records, record)
		packed.size += sizeOf(message)
	}
	return packed
}

func sizeOf(message brokers.Message) int {
	const framing = 16
	size := framing + len(message.Key) + len(message.Payload)
	for _, header := range message.Headers {
		size += framing + len(header.Name) + len(header.Value)
	}
	return size
}

func (p *publisher) produce(leader string, parcels []parcel) []outcome[int64] {
	request := &sarama.ProduceRequest{Version: 8, RequiredAcks: sarama.WaitForAll, Timeout: int32(requestTimeout.Milliseconds())}
	for _, parcel := range parcels {
		request.AddBatch(parcel.target.topic, parcel.target.index, parcel.batch)
	}
	pool := p.cluster.pool
	response, err := ask(pool.life, pool, leader, (*sarama.Broker).Produce, request)
	if err != nil {
		return shared(len(parcels), int64(0), err)
	}
	outcomes := make([]outcome[int64], len(parcels))
	for i, parcel := range parcels {
		if block := response.GetBlock(parcel.target.topic, parcel.target.index); block == nil {
			outcomes[i].err = &nodeError{leader, sarama.ErrIncompleteResponse}
		} else {
			outcomes[i] = outcome[int64]{block.Offset, withDetail(topicError(parcel.target.topic, "Write", block.Err), block.ErrorMessage)}
		}
	}
	return outcomes
}
