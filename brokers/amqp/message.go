package amqp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

// longestName bounds a header's name and a property's value.
const longestName = 255

// Documents describe these properties as headers, in many spellings.
const (
	correlationID = "correlationid"
	replyTo       = "replyto"
	messageID     = "messageid"
	contentType   = "contenttype"
)

func propertyNamed(header string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(header))
}

// Publish implements brokers.Broker. A message that reaches no queue gives ErrNoChannel.
func (b *Broker) Publish(ctx context.Context, channel contract.Channel, message brokers.Message, _ int32) (brokers.Place, error) {
	place, target := brokers.Place{Address: channel.Address}, channel.AMQPTarget()
	publishing, err := b.publishingOf(message, b.config.ContentTypes[channel.Address])
	if err != nil {
		return place, err
	}
	for _, w := range b.allWatches() {
		if t := w.taps[channel.Address]; t != nil && t.channel.Consumed && target.Exchange != "" {
			// The input is also the retry channel, and the probe itself is no retry.
			publishing.AppId = "contract-test-" + rand.Text()
			t.echoes.Store(publishing.AppId, true)
		}
	}
	return place, b.send(ctx, target, publishing)
}

var errFull = fmt.Errorf("%w: a queue is full or unavailable", brokers.ErrRefused)

func (b *Broker) send(ctx context.Context, target contract.AMQPTarget, publishing amqp091.Publishing) error {
	return b.call(ctx, func(l *line) error {
		confirmation, err := l.PublishWithDeferredConfirm(target.Exchange, target.Key, true, false, publishing)
		if err != nil {
			return b.lost(err)
		}
		confirmed := confirmation.Wait()
		// A message is returned before it is confirmed.
		select {
		case _, returned := <-l.returned:
			if returned {
				return unroutable(target)
			}
		default:
		}
		switch {
		case confirmed:
			return nil
		case !l.IsClosed():
			return fmt.Errorf("%w behind %s", errFull, target.Key)
		}
		return b.whyClosed(<-l.closed, target)
	})
}

func (b *Broker) whyClosed(reason *amqp091.Error, target contract.AMQPTarget) error {
	switch {
	case reason == nil:
		return b.lost(amqp091.ErrClosed)
	case reason.Code == amqp091.NotFound:
		return fmt.Errorf("%w: exchange %s does not exist; start the service that declares it, or pass --create-topics", brokers.ErrNoChannel, target.Exchange)
	case reason.Code == amqp091.AccessRefused, reason.Code == amqp091.PreconditionFailed:
		return fmt.Errorf("%w: %s", brokers.ErrRefused, reason.Reason)
	}
	return b.lost(reason)
}

func unroutable(t contract.AMQPTarget) error {
	if t.Exchange == "" {
		return fmt.Errorf("%w: queue %s does not exist; if the address is a routing key, name its exchange in the channel's amqp binding", brokers.ErrNoChannel, t.Queue)
	}
	return fmt.Errorf("%w: no queue is bound to exchange %s with routing key %s", brokers.ErrNoChannel, t.Exchange, t.Key)
}

func (b *Broker) publishingOf(message brokers.Message, declaredType string) (amqp091.Publishing, error) {
	p := amqp091.Publishing{Body: message.Payload, ContentType: declaredType, Type: message.Type, DeliveryMode: amqp091.Persistent, Headers: amqp091.Table{}}
	properties := map[string]*string{correlationID: &p.CorrelationId, replyTo: &p.ReplyTo, messageID: &p.MessageId, contentType: &p.ContentType}
	for _, header := range message.Headers {
		if len(header.Name) > longestName {
			return p, fmt.Errorf("%w: a header's name is longer than %d bytes", brokers.ErrRefused, longestName)
		}
		if p.Headers[header.Name] = header.Value; !utf8.Valid(header.Value) {
			continue
		}
		p.Headers[header.Name] = string(header.Value)
		if name := propertyNamed(header.Name); properties[name] != nil && len(header.Value) <= longestName {
			*properties[name] = string(header.Value)
			b.spellings.Store(name, header.Name)
		}
	}
	return p, nil
}

func (b *Broker) recordOf(delivery amqp091.Delivery, address string, seen time.Time) brokers.Record {
	record := brokers.Record{Address: address, Seen: seen, Deliveries: deliveriesOf(delivery.Headers)}
	record.Payload, record.Type = append([]byte{}, delivery.Body...), delivery.Type
	headers := amqp091.Table{}
	for name, value := range map[string]string{
		correlationID: delivery.CorrelationId, replyTo: delivery.ReplyTo, messageID: delivery.MessageId, contentType: delivery.ContentType,
	} {
		if spelling, used := b.spellings.Load(name); used && value != "" {
			headers[spelling.(string)] = value
		}
	}
	maps.Copy(headers, delivery.Headers)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		record.Headers = append(record.Headers, brokers.Header{Name: name, Value: bytesOf(headers[name])})
	}
	return record
}

func bytesOf(value any) []byte {
	switch value := value.(type) {
	case []byte:
		return value
	case string:
		return []byte(value)
	case time.Time:
		return []byte(value.UTC().Format(time.RFC3339))
	}
	text, _ := json.Marshal(value)
	return text
}

// deliveriesOf reads x-death where it is a true count: in a loop that the broker alone drives, each
// rejection is followed by one expiry and one more delivery. Where a service publishes the retries
// itself, the counts depend on the broker's version.
func deliveriesOf(headers amqp091.Table) int {
	deaths, _ := headers["x-death"].([]any)
	counts := map[string]int64{}
	for i, death := range deaths {
		entry, _ := death.(amqp091.Table)
		reason, _ := entry["reason"].(string)
		if i == 0 && reason != "expired" {
			return 0
		}
		// A client that copies the header may narrow the integer.
		var count int64
		_ = json.Unmarshal(bytesOf(entry["count"]), &count)
		counts[reason] += count
	}
	if counts["rejected"] <= 0 || counts["rejected"] != counts["expired"] {
		return 0
	}
	return int(counts["rejected"]) + 1
}
