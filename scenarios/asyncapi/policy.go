package asyncapi

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// spelledOnce is the field that has one of several spellings.
func (l *loader) spelledOnce(node *tree.Node, spellings string) tree.Field {
	var found tree.Field
	for _, field := range node.Entries() {
		if !among(spellings, field.Key.Text) {
			continue
		}
		if found.Key != nil {
			l.fail(field.Key, fmt.Sprintf("%s and %s are the same thing, given twice", found.Key.Text, field.Key.Text),
				fmt.Sprintf("remove one; an overlay removes a key with %s: null", found.Key.Text))
			continue
		}
		found = field
	}
	return found
}

// route stands at its key, which is the last overlay's that changed it.
func (l *loader) route(field tree.Field, node *conformed) contract.Route {
	route := contract.Route{Position: field.Key.Position()}
	if reference := node.Get("channel"); reference != nil {
		if c := l.channelAt(reference); c != nil {
			route.Channel, route.Messages = l.addressed(c), l.allowedOn(c, node.Get("messages"))
		}
	}
	return route
}

// retry is not nil for a route that is declared but at fault, so that probes are not blamed too.
func (l *loader) retry(field tree.Field, extension *conformed) *contract.Retry {
	if field.Key == nil {
		return nil
	}
	node := l.conform(field.Value, "retry")
	retry := &contract.Retry{
		Route:               l.route(field, node),
		MaxAttempts:         int(node.Get("maxAttempts").Float()),
		MaxAttemptsPosition: node.Get("maxAttempts").Position(),
		Backoff:             l.backoff(node.Get("strategy")),
		Shapes:              []contract.Shape{contract.PublishThenWait, contract.WaitThenPublish},
	}
	if retry.Unlimited = node.Get("maxAttempts").Is(tree.String); retry.Unlimited {
		// Frameworks that do give up mostly do so within 10 attempts.
		retry.MaxAttempts = retry.Backoff.Followed(12, time.Hour)
	}
	if node.Get("strategy") != nil {
		retry.Backoff.Position = node.node.Field("strategy").Key.Position()
	}
	if listed := len(retry.Backoff.Delays); listed > retry.MaxAttempts && retry.MaxAttempts > 0 && !retry.Unlimited {
		l.warn(node.Get("maxAttempts"), fmt.Sprintf("the strategy lists %d delays, and only the first %d are used", listed, retry.MaxAttempts),
			"maxAttempts counts the retries after the first delivery, so there is one delay for each")
	}
	if shape := extension.Get("retryShape"); shape != nil {
		retry.Shapes = []contract.Shape{contract.Shape(shape.Text)}
	} else if field.Key.Text == "x-specmatic-retry" {
		retry.Shapes = append(retry.Shapes, contract.HandOver)
	}
	if node.sound() && node.Get("channel") == nil && retry.Shapes[0] != contract.InProcess && !extension.faulty("retryShape") {
		l.fail(field.Key, field.Key.Text+" has no channel",
			"add channel: {$ref: '#/channels/NAME'}, or if retries never reach the broker, x-contract-test: {retryShape: in-process}")
	}
	return retry
}

func (l *loader) backoff(written *tree.Node) contract.Backoff {
	var backoff contract.Backoff
	node := l.resolve(written)
	if node == nil {
		return backoff
	}
	kind := node.Get("type")
	if strategies := "fixed linear exponential list"; !among(strategies, kind.Scalar()) {
		l.fail(cmp.Or(kind, node), "a strategy needs a type of fixed, linear, exponential or list",
			l.suggest(kind.Scalar(), strings.Fields(strategies), "write, for example, strategy: {type: fixed, delaySeconds: 5}"))
		return backoff
	}
	strategy := l.conform(written, kind.Text+"Strategy")
	if kind.Text == string(contract.List) {
		return l.listedDelays(strategy.first("delaysSeconds delays"))
	}
	backoff.Strategy = contract.Strategy(kind.Text)
	backoff.Initial = l.duration(strategy, "delaySeconds delay initialDelaySeconds initialDelay")
	backoff.Increment = l.duration(strategy, "delayIncrementSeconds delayIncrement")
	backoff.Multiplier = strategy.Get("multiplier").Float()
	backoff.Cap = l.positiveDuration(strategy, "maxDelaySeconds maxDelay")
	if backoff.Cap > 0 && backoff.Cap < backoff.Initial {
		l.warn(written, fmt.Sprintf("the cap of %s is below the first delay of %s, so every delay is the cap", backoff.Cap, backoff.Initial),
			"raise the cap, or check the units")
	}
	return backoff
}

func (l *loader) listedDelays(list *tree.Node) (backoff contract.Backoff) {
	for _, item := range list.Elements() {
		backoff.Strategy, backoff.Delays = contract.List, append(backoff.Delays, l.durationAt(item))
	}
	return backoff
}

func (l *loader) deadLetter(field tree.Field) *contract.DeadLetter {
	if field.Key == nil {
		return nil
	}
	node := l.conform(field.Value, "deadLetter")
	wait := l.positiveDuration(node, "waitTimeInSeconds maxWaitTime")
	return &contract.DeadLetter{Route: l.route(field, node), Wait: cmp.Or(wait, contract.DefaultDeadLetterWait)}
}

// duration reads seconds or an ISO 8601 duration, whichever the schema let through.
func (l *loader) duration(holder *conformed, spellings string) time.Duration {
	return l.durationAt(holder.first(spellings))
}

func (l *loader) durationAt(node *tree.Node) time.Duration {
	if node.Is(tree.Number) {
		return time.Duration(math.Round(node.Float() * float64(time.Second)))
	}
	return l.isoDuration(node)
}

func (l *loader) isoDuration(node *tree.Node) time.Duration {
	if node == nil {
		return 0
	}
	duration, err := parseDuration(node.Text)
	if err != nil {
		l.fail(node, err.Error(), "write hours, minutes and seconds, such as PT30S or PT1H30M")
	}
	return duration
}

// positiveDuration refuses a stated zero, which the contract would take for "not stated".
func (l *loader) positiveDuration(holder *conformed, spellings string) time.Duration {
	before := l.errors
	duration := l.duration(holder, spellings)
	if node := holder.first(spellings); node != nil && duration == 0 && l.errors == before {
		l.fail(node, "this duration must be above zero", "raise it, or leave it out")
	}
	return duration
}

func (l *loader) checkRoutesDiffer(operation *contract.Operation) {
	if operation.DeadLetter == nil {
		return
	}
	dead := operation.DeadLetter
	clash := func(with, consequence string) {
		l.report(Error, dead.Position, fmt.Sprintf("the dead-letter channel %q is also the %s channel, so %s", dead.Channel.Address, with, consequence),
			"give dead letters a channel of their own")
	}
	if samePlace(dead.Channel, operation.Input.Channel) {
		clash("input", "a dead letter would be consumed again")
	} else if operation.Retry != nil && samePlace(dead.Channel, operation.Retry.Channel) {
		clash("retry", "a dead letter would be retried")
	}
}

func (l *loader) readExtension(operation *contract.Operation, extension *conformed) {
	l.readRetryDetails(operation, extension)
	operation.Original = l.location(extension.Get("original"))
	for _, key := range []string{"original", "preserve"} {
		if node := extension.Get(key); node != nil && operation.Retry == nil && operation.DeadLetter == nil {
			l.fail(node, key+" describes retry and dead-letter messages, and the operation declares neither route",
				"declare x-retry or x-deadLetter, or remove it")
		}
	}
	for _, item := range extension.Get("preserve").Elements() {
		part := map[string]contract.Part{"key": contract.InKey, "headers": contract.InHeader}[item.Text]
		operation.Preserved = append(operation.Preserved, contract.Location{Part: part, Position: item.Position()})
	}
	operation.AttemptTime = l.positiveDuration(extension, "attemptTime")
	operation.Dependencies = l.dependencies(extension.Get("dependency"))
	l.readProbes(operation, extension.Get("probes"))
}

func (l *loader) readRetryDetails(operation *contract.Operation, extension *conformed) {
	retry := operation.Retry
	for _, key := range []string{"retryShape", "retryAddresses", "attemptCounter", "jitter", "blocking"} {
		switch node := extension.Get(key); {
		case node == nil:
		case retry == nil:
			l.fail(node, key+" describes retries, and the operation declares no retry route", "declare x-retry, or remove it")
		case retry.Shapes[0] == contract.InProcess && among("retryAddresses attemptCounter", key):
			l.fail(node, key+" describes retry messages, and under in-process there are none", "remove it, or change retryShape")
		case key == "retryShape" && contract.Shape(node.Text) != retry.Shapes[0]:
			l.fail(node, "the retries of a redrive policy are in-process", "declare x-retry, or remove it")
		}
	}
	if retry == nil {
		return
	}
	retry.Counter, retry.Jitter = l.location(extension.Get("attemptCounter")), extension.Get("jitter").Float()
	if jitter := extension.Get("jitter"); jitter.Is(tree.String) {
		retry.JitterKind = contract.JitterKind(jitter.Text)
	}
	if blocking := extension.Get("blocking"); blocking != nil && !blocking.True() {
		retry.NonBlocking = new(blocking.Position())
	}
	for at, item := range extension.Get("retryAddresses").Elements() {
		c := cmp.Or(l.byName[retry.Channel.Name], &channel{entry: item})
		address := l.apart(c, l.filled(c, item))
		if operation.DeadLetter != nil && address == operation.DeadLetter.Channel.Address {
			l.fail(item, fmt.Sprintf("the retry address %q is also the dead-letter channel", address), "list only the addresses of retries")
		}
		if at == retry.MaxAttempts && at > 0 && !retry.Unlimited {
			l.warn(item, fmt.Sprintf("retryAddresses is longer than the %d retries of maxAttempts", at), "list one address for each retry")
		}
		retry.Addresses = append(retry.Addresses, address)
	}
}
