package sqs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	api "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"example.com/contract-test/brokers"
)

// queue is what SQS says of one.
type queue struct {
	url        string
	visibility time.Duration
	// backlog counts its messages, hidden ones included.
	backlog int
	// redrivesTo names the queue that a message is moved to after maxReceives receives, or is "".
	redrivesTo  string
	maxReceives int
}

// lookUp asks for a queue's URL.
func (b *Broker) lookUp(ctx context.Context, name string) (string, error) {
	found, err := b.client.GetQueueUrl(ctx, &api.GetQueueUrlInput{QueueName: &name, QueueOwnerAWSAccountId: b.account})
	if err != nil {
		return "", explain(err, name)
	}
	b.urls.Store(name, *found.QueueUrl)
	return *found.QueueUrl, nil
}

func (b *Broker) urlOf(ctx context.Context, name string) (string, error) {
	if url, known := b.urls.Load(name); known {
		return url.(string), nil
	}
	return b.lookUp(ctx, name)
}

func (b *Broker) describe(ctx context.Context, name string) (q queue, err error) {
	if q.url, err = b.urlOf(ctx, name); err != nil {
		return q, err
	}
	found, err := b.client.GetQueueAttributes(ctx, &api.GetQueueAttributesInput{
		QueueUrl: &q.url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return q, explain(err, name)
	}
	number := func(attribute string) int {
		value, _ := strconv.Atoi(found.Attributes[attribute])
		return value
	}
	q.visibility = time.Duration(number("VisibilityTimeout")) * time.Second
	q.backlog = number("ApproximateNumberOfMessages") + number("ApproximateNumberOfMessagesNotVisible")
	if text := found.Attributes["RedrivePolicy"]; text != "" {
		var policy struct {
			DeadLetterTargetArn string
			// It comes as a number or as a string, and json.Number takes both.
			MaxReceiveCount json.Number
		}
		if err := json.Unmarshal([]byte(text), &policy); err != nil {
			return q, fmt.Errorf("the redrive policy of queue %s cannot be read: %w", name, err)
		}
		q.redrivesTo = policy.DeadLetterTargetArn[strings.LastIndex(policy.DeadLetterTargetArn, ":")+1:]
		q.maxReceives, _ = strconv.Atoi(policy.MaxReceiveCount.String())
	}
	return q, nil
}

// errDenied marks a call that the credentials do not allow.
var errDenied = errors.New("allow it in the IAM policy of these credentials")

func explain(err error, name string) error {
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return fmt.Errorf("SQS did not answer for queue %s; check its address, and that it is running: %w", name, err)
	}
	_, missing := errors.AsType[*types.QueueDoesNotExist](err)
	switch code := answer.ErrorCode(); {
	case missing, strings.HasSuffix(code, "NonExistentQueue"):
		return fmt.Errorf("%w: queue %s does not exist in this account and region; create it, or pass --create-topics", brokers.ErrNoChannel, name)
	case strings.Contains(code, "AccessDenied"):
		return fmt.Errorf("queue %s: %s; %w", name, answer.ErrorMessage(), errDenied)
	case code == "InvalidParameterValue", code == "InvalidMessageContents":
		return fmt.Errorf("%w: queue %s: %s", brokers.ErrRefused, name, answer.ErrorMessage())
	}
	return fmt.Errorf("queue %s: %w", name, err)
}
