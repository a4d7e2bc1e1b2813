package sqs

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

const mostAttributes = 10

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
	// A second try could send the probe twice, and the service would be blamed for what follows.
	sent, err := b.client.SendMessage(ctx, input, func(options *api.Options) { options.Retryer = aws.NopRetryer{} })
	if err != nil {
		return place, explain(err, channel.Address)
	}
	b.published.Store(aws.ToString(sent.MessageId), true)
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

func (b *Broker) recordOf(message types.Message, address string, seen time.Time) brokers.Record {
	record := brokers.Record{Place: brokers.Place{Address: address}, Seen: seen}
	record.Payload = []byte(aws.ToString(message.Body))
	for _, name := range slices.Sorted(maps.Keys(message.MessageAttributes)) {
		attribute := message.MessageAttributes[name]
		value := attribute.BinaryValue
		if attribute.StringValue != nil {
			value = []byte(*attribute.StringValue)
		}
		record.Headers = append(record.Headers, brokers.Header{Name: name, Value: value})
	}
	if _, ours := b.published.Load(aws.ToString(message.MessageId)); ours || message.Attributes["DeadLetterQueueSourceArn"] != "" {
		// The count runs on across queues, so it includes the receive that we have just made.
		receives, _ := strconv.Atoi(message.Attributes["ApproximateReceiveCount"])
		record.Deliveries = max(0, receives-1)
	}
	return record
}
