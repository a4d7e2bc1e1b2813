package sqs

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const (
	mostAttributes = 10
	// shortestDelay is the least that a message can bring, since the SDK leaves out a zero.
	shortestDelay = time.Second
)

// probeDelay is how long a probe stays hidden. Its own delay overrides the queue's, where it may have one.
func probeDelay(name string, q queue) time.Duration {
	if isFIFO(name) {
		return q.delay
	}
	return min(q.delay, shortestDelay)
}

// Publish implements brokers.Broker.
func (b *Broker) Publish(ctx context.Context, channel contract.Channel, message brokers.Message, _ int32) (brokers.Place, error) {
	place := brokers.Place{Address: channel.Address}
	if !brokers.IsText(message.Payload) {
		return place, fmt.Errorf("%w: an SQS body must be UTF-8 text, not empty and without control characters", brokers.ErrRefused)
	}
	attributes, err := attributesOf(message.Headers)
	if err != nil {
		return place, err
	}
	url, err := b.urlOf(ctx, channel.Address)
	if err != nil {
		return place, err
	}
	input := &api.SendMessageInput{QueueUrl: &url, MessageBody: aws.String(string(message.Payload)), MessageAttributes: attributes}
	if isFIFO(channel.Address) {
		// In a group of its own, a probe neither waits behind a message that is being retried nor holds one up.
		id := rand.Text()
		input.MessageGroupId, input.MessageDeduplicationId = &id, &id
	}
	if q := b.input(channel.Address); probeDelay(channel.Address, q) < q.delay {
		input.DelaySeconds = int32(shortestDelay.Seconds())
	}
	// A second try could send the probe twice, and the service would be blamed for what follows.
	sent, err := b.client.SendMessage(ctx, input, func(options *api.Options) { options.Retryer = aws.NopRetryer{} })
	if err != nil {
		return place, explain(err, channel.Address)
	}
	b.published.Store(aws.ToString(sent.MessageId), channel.Address)
	return place, nil
}

func attributesOf(headers []brokers.Header) (map[string]types.MessageAttributeValue, error) {
	attributes := map[string]types.MessageAttributeValue{}
	for _, header := range headers {
		switch {
		case len(header.Value) == 0:
			return nil, fmt.Errorf("%w: header %q is empty, which an SQS attribute cannot be", brokers.ErrRefused, header.Name)
		case brokers.IsText(header.Value):
			attributes[header.Name] = types.MessageAttributeValue{DataType: aws.String("String"), StringValue: aws.String(string(header.Value))}
		default:
			attributes[header.Name] = types.MessageAttributeValue{DataType: aws.String("Binary"), BinaryValue: header.Value}
		}
	}
	if len(attributes) > mostAttributes {
		delete(attributes, scenarios.TokenHeader)
	}
	if len(attributes) > mostAttributes {
		return nil, fmt.Errorf("%w: it has %d headers, and SQS takes %d attributes", brokers.ErrRefused, len(attributes), mostAttributes)
	}
	return attributes, nil
}

// recordOf reads a message from a queue with that delay. Touched is true if it was received before, other than on an input.
func (b *Broker) recordOf(message types.Message, address string, delay time.Duration, seen time.Time) (record brokers.Record, touched bool, _ error) {
	record = brokers.Record{Address: address, Seen: seen}
	record.Payload = []byte(aws.ToString(message.Body))
	for _, name := range slices.Sorted(maps.Keys(message.MessageAttributes)) {
		attribute := message.MessageAttributes[name]
		value := attribute.BinaryValue
		if attribute.StringValue != nil {
			value = []byte(*attribute.StringValue)
		}
		record.Headers = append(record.Headers, brokers.Header{Name: name, Value: value})
	}
	read, source := numbers{attributes: message.Attributes}, nameIn(message.Attributes["DeadLetterQueueSourceArn"])
	if name, ours := b.published.Load(aws.ToString(message.MessageId)); ours && name != address {
		source = name.(string)
	} else if b.input(source).url == "" {
		// The receives on any queue but an input are only some of the attempts.
		source = ""
	}
	earlier := read.of("ApproximateReceiveCount") - 1
	if source != "" {
		// The count runs on across queues. What exceeds the source's limit was not the service's doing.
		limit := cmp.Or(b.input(source).maxReceives, earlier)
		record.Deliveries = min(earlier, limit)
		return record, earlier > limit, read.err
	}
	if delay > 0 {
		// A message may bring a shorter delay than the queue's, so only the time that it did spend there is taken off.
		spent := time.Duration(read.of("ApproximateFirstReceiveTimestamp")-read.of("SentTimestamp")) * time.Millisecond
		record.Seen = seen.Add(-min(max(0, spent), delay))
	}
	return record, earlier > 0, read.err
}
