package amqp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"example.com/contract-test/scenarios/contract"
)

// AMQP has no request for settings. But declaring what exists changes nothing, and RabbitMQ's refusal names the
// first setting that differs, in the order type, durable, auto_delete, internal, arguments.
var (
	differing    = regexp.MustCompile(`inequivalent arg '([^']+)'`)
	currentValue = regexp.MustCompile(`current is (?:the value )?'([^']*)'(?: of type '(\w+)')?$`)
)

const untold = "too long to be told"

// copyingTypes are the exchanges that give every matching binding a copy. Others pick one.
var copyingTypes = []string{amqp091.ExchangeDirect, amqp091.ExchangeTopic, amqp091.ExchangeFanout, amqp091.ExchangeHeaders, "x-delayed-message"}

// redeclare gives the setting that is not as declared, or "", and its value if the answer had room for it.
func (b *Broker) redeclare(ctx context.Context, declare func(*line) error) (setting string, value any, _ error) {
	err := b.call(ctx, declare)
	reason := answerIn(err).Reason
	found, current := differing.FindStringSubmatch(reason), currentValue.FindStringSubmatch(reason)
	switch {
	case found == nil:
		return "", nil, err
	case current == nil:
		return found[1], nil, nil
	}
	if number, err := strconv.ParseInt(current[1], 10, 64); err == nil && current[2] != "longstr" {
		return found[1], number, nil
	} else if current[2] == "bool" {
		return found[1], current[1] == "true", nil
	}
	return found[1], current[1], nil
}

// harmOfBinding gives an exchange's type, and says what one more binding to it could do to others, or gives "".
func (b *Broker) harmOfBinding(ctx context.Context, exchange string) (kind, harm string, _ error) {
	if b.config.AllowLoss {
		return "", "", nil
	}
	refuse := func(format string) (string, string, error) {
		return "", fmt.Sprintf(format, exchange) + " pass --allow-loss", nil
	}
	kind, durable, internal := amqp091.ExchangeDirect, true, false
	for range 4 {
		setting, value, err := b.redeclare(ctx, func(l *line) error { return l.ExchangeDeclare(exchange, kind, durable, false, internal, false, nil) })
		switch {
		case hasCode(err, amqp091.AccessRefused):
			return "", b.unknown("the settings of exchange "+exchange+" cannot be read", "give the user the right to configure it"), nil
		case err != nil:
			return "", "", err
		case setting == "type" && slices.Contains(copyingTypes, fmt.Sprint(value)):
			kind = fmt.Sprint(value)
		case setting == "durable":
			durable = false
		case setting == "internal":
			internal = true
		case setting == "type":
			return refuse("exchange %s may give each message to only one queue, and watching would take a share;")
		case setting == "auto_delete":
			return refuse("exchange %s is auto-delete, and would be deleted if ours were its last binding; declare it without that, or")
		case setting != "":
			return refuse("exchange %s has an alternate exchange, which would not get the messages that we watch; declare it without one, or")
		case !b.local:
			return kind, b.unknown("the broker is not on this machine, and a policy may give exchange "+exchange+" an alternate exchange", "test on a broker of your own"), nil
		default:
			return kind, "", nil
		}
	}
	return "", "", fmt.Errorf("exchange %s keeps changing its settings", exchange)
}

// settingsOf gives those of a queue that differ from a plain durable one's, as far as the answers tell them.
func (b *Broker) settingsOf(ctx context.Context, queue string) (amqp091.Table, error) {
	for settings := (amqp091.Table{}); ; {
		setting, value, err := b.redeclare(ctx, func(l *line) error {
			arguments := maps.Clone(settings)
			delete(arguments, "durable")
			delete(arguments, "auto_delete")
			_, err := l.QueueDeclare(queue, settings["durable"] == nil, settings["auto_delete"] != nil, false, false, arguments)
			return err
		})
		_, told := settings[setting]
		if setting == "" || told {
			return settings, err
		}
		settings[setting] = cmp.Or(value, any(untold))
	}
}

// MovesTo implements brokers.Mover. A dead-letter exchange that a policy sets does not show.
func (b *Broker) MovesTo(ctx context.Context, input contract.Channel) (to contract.Channel, err error) {
	from := input.AMQPTarget()
	exchange, key, err := b.deadLettersOf(ctx, from.Queue)
	if key = cmp.Or(key, from.Key); exchange == nil {
		return to, err
	}
	if *exchange != "" {
		return contract.Channel{Address: key + "@" + *exchange, AMQP: &contract.AMQPBinding{Exchange: *exchange}}, nil
	}
	onward, _, err := b.deadLettersOf(ctx, key)
	return contract.Channel{Address: key, Consumed: onward != nil}, err
}

// deadLettersOf gives a nil exchange if the queue has none, or does not tell.
func (b *Broker) deadLettersOf(ctx context.Context, queue string) (exchange *string, key string, _ error) {
	if queue == "" {
		return nil, "", nil
	}
	// Reading the settings would make a queue that is not there.
	if state, exists, err := b.inspect(ctx, queue); err != nil || !exists || state.exclusive {
		return nil, "", err
	}
	settings, err := b.settingsOf(ctx, queue)
	if hasCode(err, amqp091.AccessRefused) {
		err = nil
	}
	if name, has := settings["x-dead-letter-exchange"].(string); has && name != untold {
		exchange = &name
	}
	key, _ = settings["x-dead-letter-routing-key"].(string)
	return exchange, key, err
}

// harmOfConsuming says what a consumer that comes and goes could do to a queue, or gives "".
func (b *Broker) harmOfConsuming(ctx context.Context, queue string) (string, error) {
	settings, err := b.settingsOf(ctx, queue)
	switch {
	case hasCode(err, amqp091.AccessRefused):
		return b.unknown("the settings of queue "+queue+" cannot be read", "give the user the right to configure it"), nil
	case settings["auto_delete"] != nil:
		return fmt.Sprintf("queue %s is auto-delete, and would be deleted when we stop reading it; declare it without that", queue), nil
	case settings["x-delivery-limit"] == int64(0) && !b.config.AllowLoss:
		return fmt.Sprintf("queue %s drops a message that is put back once, as those of others would be; raise its x-delivery-limit, or pass --allow-loss", queue), nil
	}
	return "", err
}

// harmOfFilling says why what the probes cause could push the messages of others out of a queue, or gives "".
func (b *Broker) harmOfFilling(ctx context.Context, queue queueState) (string, error) {
	// A run leaves fewer messages than this on one channel.
	const room = 100
	if queue.Messages == 0 || b.config.AllowLoss {
		return "", nil
	}
	settings, err := b.settingsOf(ctx, queue.Name)
	if hasCode(err, amqp091.AccessRefused) {
		return b.unknown("the length limit of queue "+queue.Name+" cannot be read", "give the user the right to configure it"), nil
	}
	if limit, limited := settings["x-max-length"].(int64); limited && limit < int64(queue.Messages+room) {
		return fmt.Sprintf("queue %s holds %d messages of at most %d, and ours could push them out; empty it, or pass --allow-loss", queue.Name, queue.Messages, limit), nil
	}
	return "", err
}

// unknown words a risk that cannot be ruled out, unless the user has accepted those.
func (b *Broker) unknown(reason, remedy string) string {
	if b.config.AllowShared || b.config.AllowLoss {
		return ""
	}
	return fmt.Sprintf("%s, so watching might lose the messages of others; %s, or pass --allow-shared", reason, remedy)
}

// isStream asks for a consumer that no queue allows: only a stream takes an offset, and it needs a prefetch count too.
func (b *Broker) isStream(ctx context.Context, queue string) (bool, error) {
	err := b.call(ctx, func(l *line) error {
		defer l.Close()
		_, err := l.Consume(queue, "", false, false, false, false, amqp091.Table{streamOffset: "next"})
		return err
	})
	if hasCode(err, amqp091.PreconditionFailed) {
		return strings.HasPrefix(answerIn(err).Reason, "PRECONDITION_FAILED - consumer prefetch"), nil
	}
	return false, err
}
