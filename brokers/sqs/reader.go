package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

const (
	batchSize = 10
	// longPoll is the shortest wait at which SQS asks all of its servers, not a sample.
	longPoll = time.Second
	// hiding is how long a foreign message stays out of our way, and so the longest that we delay it
	// at a time, even if we are killed.
	hiding = 2 * time.Second
	// mostForeign is how many can be read past, again and again, without making ours look late.
	mostForeign = 200
	// patience bounds the reading of a queue that never runs dry.
	patience   = 30 * time.Second
	absentPoll = 250 * time.Millisecond
)

// reader receives from one queue, deletes what is ours, and lets the rest come back.
type reader struct {
	broker  *Broker
	name    string
	receive brokers.Receiver
	// ours and hidden are touched only by run. Both are keyed by message id.
	ours   map[string]bool
	hidden map[string]receipt

	mutex sync.Mutex
	now   readerState
}

type receipt struct {
	handle *string
	at     time.Time
}

type readerState struct {
	// url is "" until the queue exists. Backlog is what it held when the watch began, and absent
	// is true if it did not exist then.
	url     string
	absent  bool
	backlog int
	// refusal says why the queue is not read.
	refusal string
	// promised is true once a survey has called the queue watched.
	promised bool
	failure  error
	last     poll
	// changed is closed when this state is out of date.
	changed chan struct{}
}

// poll is one receive. It is dry if it gave nothing, and slack if it gave only a few foreign messages.
type poll struct {
	began, ended time.Time
	dry, slack   bool
}

func newReader(b *Broker, channel contract.Channel, receive brokers.Receiver) *reader {
	r := &reader{broker: b, name: channel.Address, receive: receive, ours: map[string]bool{}, hidden: map[string]receipt{}}
	r.now.changed = make(chan struct{})
	if channel.Consumed {
		r.now.refusal = fmt.Sprintf("the service reads %s, and on SQS a look at a message uses up one of its attempts", r.name)
	}
	return r
}

func (r *reader) state() readerState {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.now
}

func (r *reader) change(apply func(*readerState)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	apply(&r.now)
	close(r.now.changed)
	r.now.changed = make(chan struct{})
}

// examine finds out whether the queue exists and may be read.
func (r *reader) examine(ctx context.Context) error {
	if r.state().refusal != "" {
		return nil
	}
	q, err := r.broker.describe(ctx, r.name)
	if errors.Is(err, brokers.ErrNoChannel) {
		r.change(func(s *readerState) { s.absent = true })
		return nil
	}
	if err != nil {
		return r.refuseIfDenied(err)
	}
	r.change(func(s *readerState) {
		if s.url == "" && !s.absent {
			s.backlog = q.backlog
		}
		s.url = q.url
		switch {
		case q.redrivesTo != "":
			s.refusal = fmt.Sprintf("reading %s could push the messages of others on to %s, by its redrive policy; test with a queue that has none", r.name, q.redrivesTo)
		case s.backlog > mostForeign:
			s.refusal = fmt.Sprintf("%s holds %d messages, and at most %d can be read past; test with an emptier queue", r.name, s.backlog, mostForeign)
		}
	})
	return nil
}

func (r *reader) refuseIfDenied(err error) error {
	if !errors.Is(err, errDenied) {
		return err
	}
	r.change(func(s *readerState) { s.refusal = err.Error() })
	return nil
}

// promise says why the queue is not watched, or gives "" and makes any later refusal an error.
func (r *reader) promise(ownGroups bool) (reason string) {
	r.change(func(s *readerState) {
		if reason = s.refusal; reason == "" && isFIFO(r.name) && s.backlog > 0 && !ownGroups {
			reason = fmt.Sprintf("%s holds messages of others, and a FIFO queue shows none that stands behind them in a group; test with an empty queue", r.name)
		}
		s.promised = reason == ""
	})
	return reason
}

func (r *reader) run(ctx context.Context) {
	defer r.release(context.WithoutCancel(ctx))
	for ctx.Err() == nil && r.state().refusal == "" {
		began := time.Now()
		var err error
		if r.state().url == "" {
			err = r.examine(ctx)
		}
		switch s := r.state(); {
		case err != nil || s.refusal != "":
		case s.url != "":
			err = r.refuseIfDenied(r.poll(ctx, s.url))
		default:
			r.change(func(s *readerState) { s.last = poll{began: began, dry: true} })
			select {
			case <-ctx.Done():
			case <-time.After(absentPoll):
			}
		}
		if err != nil {
			r.change(func(s *readerState) { s.failure = err })
			return
		}
	}
	r.change(func(s *readerState) { s.failure = cmp.Or(s.failure, ctx.Err()) })
}

func (r *reader) poll(ctx context.Context, url string) error {
	began := time.Now()
	// SQS goes on with a long poll that was hung up on, and would hide a message with nobody to bring it back.
	lasting, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*longPoll, hangUp) })()
	answer, err := r.broker.client.ReceiveMessage(lasting, &api.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: batchSize, WaitTimeSeconds: int32(longPoll.Seconds()), VisibilityTimeout: int32(hiding.Seconds()),
		MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	seen := time.Now()
	if err != nil {
		return explain(err, r.name)
	}
	var deletions []types.DeleteMessageBatchRequestEntry
	for i, message := range answer.Messages {
		id := aws.ToString(message.MessageId)
		if _, known := r.ours[id]; !known && ctx.Err() == nil {
			r.ours[id] = r.receive(r.broker.recordOf(message, r.name, seen))
		}
		if r.ours[id] {
			deletions = append(deletions, types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: message.ReceiptHandle})
		} else {
			r.hidden[id] = receipt{message.ReceiptHandle, seen}
		}
	}
	if len(deletions) > 0 {
		// One that could not be deleted comes back, and is tried again.
		if _, err := r.broker.client.DeleteMessageBatch(lasting, &api.DeleteMessageBatchInput{QueueUrl: &url, Entries: deletions}); err != nil {
			return explain(err, r.name)
		}
	}
	count := len(answer.Messages)
	r.change(func(s *readerState) { s.last = poll{began, seen, count == 0, count < batchSize && len(deletions) == 0} })
	return nil
}

// release makes the foreign messages visible at once. If it fails, they come back by themselves.
func (r *reader) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hiding)
	defer cancel()
	var entries []types.ChangeMessageVisibilityBatchRequestEntry
	for _, held := range r.hidden {
		// An older one may by now be in another consumer's hands.
		if time.Since(held.at) < hiding {
			entries = append(entries, types.ChangeMessageVisibilityBatchRequestEntry{Id: aws.String(strconv.Itoa(len(entries))), ReceiptHandle: held.handle})
		}
	}
	for batch := range slices.Chunk(entries, batchSize) {
		_, _ = r.broker.client.ChangeMessageVisibilityBatch(ctx, &api.ChangeMessageVisibilityBatchInput{QueueUrl: aws.String(r.state().url), Entries: batch})
	}
}

// readToEnd waits for a poll that runs dry. Foreign messages keep coming back and may let none do
// so: then a poll's length of reading, which ends with nothing of ours, has to do.
func (r *reader) readToEnd(ctx context.Context) error {
	for asked := time.Now(); ; {
		s := r.state()
		switch {
		case s.refusal != "" && s.promised:
			return errors.New(s.refusal)
		case s.refusal != "", s.last.began.After(asked) && (s.last.dry || s.last.slack && s.last.ended.Sub(asked) >= longPoll):
			return nil
		case s.failure != nil:
			return s.failure
		case time.Since(asked) > patience:
			return fmt.Errorf("%s gets more messages than can be read past; test with a quieter queue", r.name)
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
