package amqp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

const (
	consumerTag  = "contract-test"
	nameExchange = "send its messages through an exchange, and name that in the channel's amqp binding"
)

// tap watches one channel: an exchange through a private queue that gets copies, or else the queue
// itself, as long as nobody else has a use for it.
type tap struct {
	broker  *Broker
	address string
	target  Target
	receive brokers.Receiver
	// consumed is true if the service reads the channel. Echoes then holds the app ids of our own messages to it.
	consumed bool
	echoes   sync.Map
	// lasting ends with the watch.
	lasting context.Context
	// mustBeKept is set on a dead-letter channel whose own queue is known.
	consuming, mustBeKept atomic.Bool

	mutex sync.Mutex
	// line is nil until the channel exists, and queue is the one that is consumed on it.
	line  *amqp091.Channel
	queue string
	// drained is closed when the consumer has ended and handed on its last record.
	drained chan struct{}
	// refusal says why the channel is not watched. Promised is true once a survey said that it is.
	refusal  string
	promised bool
	// fresh is true if the queue was made after the watch began.
	fresh bool
}

func newTap(lasting context.Context, b *Broker, channel contract.Channel, receive brokers.Receiver) *tap {
	t := &tap{broker: b, address: channel.Address, target: TargetOf(channel), receive: receive, consumed: channel.Consumed, lasting: lasting}
	if channel.Consumed && t.target.Exchange == "" {
		t.refusal = fmt.Sprintf("queue %s cannot be watched without taking the service's messages; %s", t.target.Queue, nameExchange)
	}
	return t
}

// locked runs one of the methods below, which all need the mutex.
func (t *tap) locked(ctx context.Context, method func() error) error {
	return within(ctx, func() error {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		return method()
	})
}

// examine begins to watch a channel that now exists, and leaves a queue that another consumer has come to.
func (t *tap) examine() (err error) {
	switch {
	case t.refusal != "":
	case t.lasting.Err() != nil:
		err = t.lasting.Err()
	case t.target.Exchange == "":
		err = t.examineQueue()
	case t.line == nil:
		var exists bool
		if exists, err = t.broker.hasExchange(t.lasting, t.target.Exchange); exists {
			err = t.attach()
		}
	}
	if hasCode(err, amqp091.AccessRefused) {
		t.refusal, err = fmt.Sprintf("%v; give the user the right to read %s, and to declare, bind and read queues named amq.gen-*", err, t.address), nil
	}
	return err
}

func (t *tap) examineQueue() error {
	queue, exists, err := t.broker.inspect(t.lasting, t.target.Queue)
	if t.line != nil {
		queue.Consumers--
	}
	switch {
	case err != nil:
		return err
	case !exists:
		t.fresh = true
	case queue.Consumers > 0:
		t.refusal = fmt.Sprintf("queue %s has a consumer, whose messages watching would take; %s", t.target.Queue, nameExchange)
		return t.detach()
	case t.line != nil:
	case queue.Messages > 0 && !t.fresh:
		// AMQP does not tell whether a queue has a limit, and a quorum queue has one by default.
		t.refusal = fmt.Sprintf("queue %s holds messages of others, and each look at them may count towards a delivery limit; empty it, or %s", t.target.Queue, nameExchange)
	default:
		return t.attach()
	}
	return nil
}

func (t *tap) attach() (err error) {
	if t.line, err = t.broker.connection.Channel(); err != nil {
		t.line = nil
		return t.broker.lost(err)
	}
	if t.queue = t.target.Queue; t.target.Exchange != "" {
		var private amqp091.Queue
		if private, err = t.line.QueueDeclare("", false, false, true, false, nil); err == nil {
			t.queue, err = private.Name, t.line.QueueBind(private.Name, t.target.Key, t.target.Exchange, false, nil)
		}
	}
	if err == nil {
		err = t.consume()
	}
	if err != nil {
		_ = t.line.Close()
		t.line = nil
	}
	return err
}

func (t *tap) consume() error {
	private := t.target.Exchange != ""
	deliveries, err := t.line.Consume(t.queue, consumerTag, private, false, false, false, nil)
	if err != nil {
		return err
	}
	drained := make(chan struct{})
	t.drained = drained
	t.consuming.Store(true)
	go func() {
		defer close(drained)
		defer t.consuming.Store(false)
		for delivery := range deliveries {
			if _, echo := t.echoes.LoadAndDelete(delivery.AppId); echo {
				continue
			}
			record := t.broker.recordOf(delivery, t.address, time.Now())
			// A foreign message stays unacknowledged, so it is met once and goes back when the line closes.
			if t.lasting.Err() == nil && t.kept() && t.receive(record) && !private {
				_ = delivery.Ack(false)
			}
		}
	}()
	return nil
}

// kept reports whether a dead letter can have reached its own queue too. Our binding would otherwise
// hide that the service's is missing.
func (t *tap) kept() bool {
	const tries, pause = 20, 50 * time.Millisecond
	if !t.mustBeKept.Load() {
		return true
	}
	for range tries {
		queue, _, err := t.broker.inspect(t.lasting, t.target.Queue)
		if err != nil || queue.Messages+queue.Consumers > 0 {
			return true
		}
		time.Sleep(pause)
	}
	return false
}

// flush ends the consumer, which the broker confirms after its last delivery.
func (t *tap) flush() error {
	err := t.line.Cancel(consumerTag, false)
	if err == nil {
		<-t.drained
	}
	return err
}

func (t *tap) readToEnd() error {
	err := t.examine()
	switch {
	case t.refusal != "" && t.promised:
		return errors.New(t.refusal)
	case err != nil, t.line == nil:
		return err
	}
	for queue := (amqp091.Queue{Messages: 1}); queue.Messages > 0 && err == nil; {
		if !t.consuming.Load() {
			return t.broker.lost(fmt.Errorf("the watch on %s was ended", t.address))
		}
		queue, err = t.line.QueueDeclarePassive(t.queue, false, false, false, false, nil)
	}
	if err == nil {
		err = t.flush()
	}
	if err == nil {
		err = t.consume()
	}
	if err != nil {
		return t.broker.lost(err)
	}
	return nil
}

func (t *tap) detach() error {
	if t.line == nil {
		return nil
	}
	err := t.flush()
	if t.target.Exchange != "" && err == nil {
		_, err = t.line.QueueDelete(t.queue, false, false, false)
	}
	err = errors.Join(err, t.line.Close())
	t.line = nil
	return err
}
