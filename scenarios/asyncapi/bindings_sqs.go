package asyncapi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// The defaults of the SQS binding, and the limits of SQS.
const (
	defaultReceiveCount = 10
	defaultVisibility   = 30 * time.Second
	maxReceiveCount     = 1000
	maxVisibility       = 12 * time.Hour
	maxDeliveryDelay    = 15 * time.Minute
)

// queueSettings is nil for no queue.
func (l *loader) queueSettings(c *channel, queue *tree.Node) *contract.SQSBinding {
	if queue == nil {
		return nil
	}
	seconds := func(key string, most time.Duration) *time.Duration {
		if queue.Get(key).Empty() {
			return nil
		}
		return new(time.Duration(l.wholeNumber(queue.Field(key), 0, int(most.Seconds()))) * time.Second)
	}
	settings := &contract.SQSBinding{VisibilityTimeout: seconds("visibilityTimeout", maxVisibility), DeliveryDelay: seconds("deliveryDelay", maxDeliveryDelay)}
	if name := l.filled(c, queue.Get("name")); queue.Get("fifoQueue").True() && !strings.HasSuffix(name, ".fifo") {
		l.warn(queue.Get("fifoQueue"), fmt.Sprintf("queue %q is tested as a standard one, since the name of a FIFO queue ends in .fifo", name), "make the two agree")
	}
	policy := l.object(queue.Get("redrivePolicy"), "redrivePolicy")
	if policy == nil {
		return settings
	}
	target := l.redriveTarget(c, queue)
	if settings.RedrivesTo, settings.MaxReceiveCount = target, defaultReceiveCount; target == "" {
		l.fail(policy, "the redrive policy names no queue", "add deadLetterQueue: {name: NAME}, or its arn")
	} else if listed := l.byQueue[target]; listed != nil {
		settings.RedrivesTo = listed.Address
	}
	if count := policy.Field("maxReceiveCount"); !count.Value.Empty() {
		settings.MaxReceiveCount = l.wholeNumber(count, 1, maxReceiveCount)
	}
	return settings
}

func (l *loader) wholeNumber(field tree.Field, least, most int) int {
	value := field.Value.Float()
	if !field.Value.Is(tree.Number) || value != math.Trunc(value) || value < float64(least) || value > float64(most) {
		l.fail(field.Value, fmt.Sprintf("on SQS, %s is a whole number from %d to %d", field.Key.Text, least, most), "correct it, and write it without quotes")
		return least
	}
	return int(value)
}

// redriveTarget is the name of the queue that a queue's redrive policy leads to, or "".
func (l *loader) redriveTarget(c *channel, queue *tree.Node) string {
	target := l.resolve(l.resolve(queue.Get("redrivePolicy")).Get("deadLetterQueue"))
	arn := target.Get("arn").Scalar()
	return cmp.Or(l.filled(c, target.Get("name")), fillIn(arn[strings.LastIndex(arn, ":")+1:], func(name string) string {
		return l.parameter(c, name, target)
	}))
}

// subscribe gives the channel as a receive operation reads it. The operation's binding may describe
// the channel's queue, or name a queue behind an SNS topic.
func (l *loader) subscribe(c *channel, operation *tree.Node) *channel {
	if c == nil || !c.mayBeOn(onSQS) {
		return c
	}
	list := l.binding(operation, onSQS).Get("queues")
	var queues []*tree.Node
	targets := map[string]bool{}
	for _, item := range l.list(list, "queues") {
		if queue := l.object(item, "a queue"); queue.Get("name").Scalar() != "" {
			queues, targets[l.redriveTarget(c, queue)] = append(queues, queue), true
		}
	}
	sources := slices.DeleteFunc(slices.Clone(queues), func(queue *tree.Node) bool { return targets[l.filled(c, queue.Get("name"))] })
	own := cmp.Or(l.filled(c, c.queue.Get("name")), c.Address)
	at := slices.IndexFunc(queues, func(queue *tree.Node) bool { return l.filled(c, queue.Get("name")) == own })
	read := *c
	switch {
	case at >= 0 && c.queue != nil:
		read.queue = tree.Patch(queues[at], c.queue)
	case at >= 0:
		read.queue = queues[at]
	case len(sources) == 0:
		return c
	case c.queue != nil:
		l.warn(list, fmt.Sprintf("none of these is the channel's queue %q, so they are not read", own), "make the two bindings agree")
		return c
	default:
		if read.queue = sources[0]; !l.overlaySetsAddress(c, read.queue.Get("name")) {
			read.Address = l.filled(c, read.queue.Get("name"))
		}
		if len(sources) > 1 {
			l.warn(list, fmt.Sprintf("the service may read any of these queues, and the first, %q, is tested", read.Address), "list the one that it reads first")
		}
	}
	read.protocols, read.SQS, read.otherQueues = []string{onSQS}, l.queueSettings(c, read.queue), queues
	if read.Address != c.Address {
		l.contract.Channels = append(l.contract.Channels, read.Channel)
	}
	return &read
}

// addRedrive gives an operation the routes that its queue's redrive policy declares and its own keys do not.
func (l *loader) addRedrive(operation *contract.Operation, input *channel) {
	if input == nil || input.SQS == nil {
		return
	}
	settings, policy, retry, dead := input.SQS, input.queue.Field("redrivePolicy"), operation.Retry, operation.DeadLetter
	count := cmp.Or(l.resolve(policy.Value).Get("maxReceiveCount"), policy.Key)
	switch {
	case settings.RedrivesTo == "":
		if unused := l.binding(input.node, onSQS).Get("deadLetterQueue"); unused != nil && dead == nil {
			l.warn(unused, "nothing leads to this dead-letter queue, so it is not tested", "give the queue a redrivePolicy, or declare x-deadLetter")
		}
		return
	case dead != nil && dead.Channel.Address != settings.RedrivesTo:
		l.warn(policy.Key, fmt.Sprintf("the redrive policy leads to %q and the dead-letter route to %q, so only the route is tested", settings.RedrivesTo, dead.Channel.Address),
			"make the two agree")
		return
	case retry != nil && !byVisibility(operation):
		if dead == nil {
			l.warn(policy.Key, "the service retries through a queue of its own, so the redrive policy is not tested", "declare x-deadLetter if its last retry ends there")
		}
		return
	case operation.Unlimited():
		l.warn(count, fmt.Sprintf("the redrive policy gives up after %d deliveries, and the retry route never", settings.MaxReceiveCount), "make the two agree")
	case retry != nil && retry.MaxAttempts+1 != settings.MaxReceiveCount:
		l.warn(count, fmt.Sprintf("the redrive policy allows %d deliveries and the retry route %d, so only the route is tested", settings.MaxReceiveCount, retry.MaxAttempts+1),
			"maxReceiveCount counts the first delivery, so make it maxAttempts + 1")
	case retry == nil && settings.MaxReceiveCount > 1:
		operation.Retry = &contract.Retry{
			Position: policy.Key.Position(), Shapes: []contract.Shape{contract.InProcess},
			MaxAttempts: settings.MaxReceiveCount - 1, MaxAttemptsPosition: count.Position(),
			Backoff: contract.Backoff{
				Strategy: contract.Fixed, Initial: *cmp.Or(settings.VisibilityTimeout, new(defaultVisibility)),
				Position: cmp.Or(input.queue.Get("visibilityTimeout"), policy.Key).Position(),
			},
		}
	}
	if dead == nil {
		operation.DeadLetter = &contract.DeadLetter{Route: l.redriveRoute(input), Wait: contract.DefaultDeadLetterWait}
		operation.DeadLetter.Position = policy.Key.Position()
	}
}

// redriveRoute leads to the document's channel for the dead-letter queue, or to one that allows any message.
func (l *loader) redriveRoute(input *channel) contract.Route {
	name := l.redriveTarget(input, input.queue)
	if listed := l.byQueue[name]; listed != nil {
		l.use(listed)
		return contract.Route{Channel: listed.Channel, Messages: l.allowedOn(listed, nil)}
	}
	dead := contract.Channel{Name: name, Address: name, Servers: input.Servers}
	for _, queue := range append([]*tree.Node{l.object(l.binding(input.node, onSQS).Get("deadLetterQueue"), "a queue")}, input.otherQueues...) {
		if l.filled(input, queue.Get("name")) == name {
			dead.SQS = l.queueSettings(input, queue)
		}
	}
	l.contract.Channels = append(l.contract.Channels, dead)
	return contract.Route{Channel: dead}
}

// byVisibility reports whether a message waits for its retry in the input queue.
func byVisibility(operation *contract.Operation) bool {
	return operation.Retry.Shapes[0] == contract.InProcess || operation.Retry.Address(1) == operation.Input.Channel.Address
}

// checkSQSDelays only warns, since a service can put a long wait together from several short ones.
func (l *loader) checkSQSDelays(operation *contract.Operation, input *channel) {
	retry := operation.Retry
	if retry == nil || input == nil {
		return
	}
	on, most, how := cmp.Or(l.byName[retry.Channel.Name], input), maxDeliveryDelay, "delays a message that is sent to a retry queue by at most 15 minutes"
	if byVisibility(operation) {
		on, most, how = input, maxVisibility, "hides a message for at most 12 hours"
	}
	if longest := retry.Backoff.Delay(retry.MaxAttempts); longest > most && slices.Contains(on.protocols, onSQS) {
		l.report(Warning, retry.Backoff.Position, fmt.Sprintf("the longest wait is %s, and SQS %s", longest, how),
			fmt.Sprintf("cap it with maxDelaySeconds: %.0f, unless the service makes up the rest itself", most.Seconds()))
	}
}
