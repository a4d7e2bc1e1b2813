package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"example.com/contract-test/brokers"
)

const (
	// silencePatience is how long a cluster may give no answer at all before it counts as lost.
	silencePatience = 5 * time.Second
	// failoverPatience is how long a cluster that still answers may take to find a new leader.
	// By default Kafka notices a crashed node after 9 s.
	failoverPatience = 20 * time.Second
)

// nodeError is a failure to talk to a node, which may pass.
type nodeError struct {
	address string
	cause   error
}

func (e *nodeError) Unwrap() error { return e.cause }

func (e *nodeError) Error() string {
	if errors.Is(e.cause, io.EOF) {
		return e.address + " closed the connection"
	}
	return fmt.Sprintf("%s: %v", e.address, e.cause)
}

// refusal is a failure to connect that another try cannot mend.
type refusal struct{ error }

func (r *refusal) Unwrap() error { return r.error }

func refuse(format string, arguments ...any) error { return &refusal{fmt.Errorf(format, arguments...)} }

// transient tells whether the same request may succeed once the cluster has settled.
func transient(err error) bool {
	var code sarama.KError
	if !errors.As(err, &code) {
		return errors.As(err, new(*nodeError))
	}
	return slices.Contains([]sarama.KError{
		sarama.ErrUnknownTopicOrPartition, sarama.ErrLeaderNotAvailable, sarama.ErrNotLeaderForPartition,
		sarama.ErrRequestTimedOut, sarama.ErrBrokerNotAvailable, sarama.ErrReplicaNotAvailable,
		sarama.ErrNetworkException, sarama.ErrOffsetsLoadInProgress, sarama.ErrConsumerCoordinatorNotAvailable,
		sarama.ErrNotCoordinatorForConsumer, sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend,
		sarama.ErrNotController, sarama.ErrKafkaStorageError, sarama.ErrFencedLeaderEpoch,
		sarama.ErrUnknownLeaderEpoch, sarama.ErrOffsetNotAvailable, sarama.ErrThrottlingQuotaExceeded,
	}, code)
}

// persist repeats an attempt through leader changes and broken connections.
func (c *cluster) persist(ctx context.Context, attempt func() error) error {
	began := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := attempt()
		if err == nil || !transient(err) {
			return err
		}
		if err := c.outOfPatience(began, err); err != nil {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// outOfPatience gives the final error for trouble that began at the given time, or nil while there is hope.
func (c *cluster) outOfPatience(began time.Time, cause error) error {
	waited := time.Since(began)
	switch {
	case min(waited, time.Since(*c.pool.answered.Load())) >= c.silencePatience:
		return refuse("lost the Kafka broker (%w); check that it is still running, then run again", cause)
	case waited < c.failoverPatience:
		return nil
	case errors.As(cause, new(*nodeError)):
		return refuse("a Kafka node is unreachable at its advertised address (%w); check the node and its advertised.listeners", cause)
	}
	return refuse("the Kafka cluster did not recover within %v (%w); check its health, then run again", c.failoverPatience, cause)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// topicError words what Kafka answered about a topic. The operation is named as in Kafka's ACLs.
func topicError(topic, operation string, code sarama.KError) error {
	switch code {
	case sarama.ErrNoError:
		return nil
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrClusterAuthorizationFailed:
		return fmt.Errorf("not authorised for topic %q; ask for the %s permission on it", topic, operation)
	case sarama.ErrInvalidTopic:
		return fmt.Errorf("%q is not a valid topic name; Kafka allows up to 249 letters, digits, '.', '_' and '-'", topic)
	}
	return fmt.Errorf("topic %q: %w", topic, code)
}

func noTopic(name string) error {
	return fmt.Errorf("%w: topic %q does not exist; create it, or pass --create-topics", brokers.ErrNoChannel, name)
}
