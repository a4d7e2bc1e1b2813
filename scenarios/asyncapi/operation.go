package asyncapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

func (l *loader) readOperations3() {
	for _, field := range l.object(l.root.Get("operations"), "operations").Entries() {
		name, written := field.Key.Text, l.object(field.Value, "an operation")
		if written == nil {
			if field.Value.Empty() {
				l.fail(field.Key, fmt.Sprintf("operation %q is empty", name), "indent its action and channel below it")
			}
			continue
		}
		if written.Get("action").Scalar() == "receive" {
			written = l.withWildcards(written, name, "operations", name)
		}
		node := l.withTraits(written)
		l.checkKeys(node, operationKeys3)
		action := node.Get("action")
		if action == nil && l.inOverlay(written) {
			l.fail(field.Key, fmt.Sprintf("the document has no operation %q for the overlay to change", name),
				l.suggest(name, l.written.Get("operations").Keys(), "use the operation's key in the document, or give a new one an action"))
			continue
		}
		if !among("send receive", action.Scalar()) {
			l.fail(cmp.Or(action, field.Key), fmt.Sprintf("the action of operation %q must be receive or send, and is %q", name, action.Scalar()),
				"write action: receive for what the service consumes")
		}
		if l.emptyMeansNone && l.hasNoMessages(name, node) {
			continue
		}
		var c *channel
		input := contract.Route{Position: field.Value.Position()}
		if node.Get("channel") == nil {
			l.fail(field.Key, fmt.Sprintf("operation %q has no channel", name), "add channel: {$ref: '#/channels/NAME'}")
		} else if c = l.channelAt(node.Get("channel")); c != nil {
			input.Messages = l.allowedOn(c, node.Get("messages"))
		}
		if action.Scalar() == "send" {
			l.addSend(name, c, input, node)
		} else {
			l.addOperation(name, c, input, node, "operations", name)
		}
	}
}

// hasNoMessages refuses a policy for no messages, which a run would pass without having tested it.
func (l *loader) hasNoMessages(name string, node *tree.Node) bool {
	messages := l.followAll(node.Get("messages")).target
	if !messages.Is(tree.List) || len(messages.Items) > 0 {
		return false
	}
	severity := Warning
	if slices.ContainsFunc(node.Keys(), func(key string) bool { return among(policyKeys, key) }) {
		severity = Error
	}
	l.report(severity, messages.Position(), fmt.Sprintf("messages: [] gives operation %q no messages, so it cannot be tested", name),
		"remove the key to mean all of the channel's messages")
	return true
}

// isReversedFastStream recognises what FastStream wrote before 0.6. It names each channel for its handler, or "Publisher",
// and each message for its channel.
func (l *loader) isReversedFastStream() bool {
	channels := l.written.Get("channels").Entries()
	return len(channels) > 0 && !slices.ContainsFunc(channels, func(channel tree.Field) bool {
		name, action := channel.Key.Text, "subscribe"
		if strings.HasSuffix(name, ":Publisher") {
			action = "publish"
		}
		return !strings.Contains(name, ":") || channel.Value.Get(action).Get("message").Get("$ref").Scalar() != "#/components/messages/"+name+":Message"
	})
}

func (l *loader) readOperations2() {
	if l.receiving = "publish"; l.options.SubscribeReceives || l.isReversedFastStream() {
		l.receiving = "subscribe"
	}
	for _, field := range l.object(l.root.Get("channels"), "channels").Entries() {
		c := l.byName[field.Key.Text]
		item := l.object(c.entry, "a channel")
		l.checkKeys(item, channelKeys2)
		for _, action := range []string{"publish", "subscribe"} {
			written := l.object(item.Get(action), "an operation")
			if written == nil {
				continue
			}
			l.use(c)
			node := l.withTraits(written)
			if action == l.receiving {
				node = l.withWildcards(node, cmp.Or(node.Get("operationId").Scalar(), c.Name), "channels", c.Name, action)
			}
			l.checkKeys(node, operationKeys2)
			if l.inOverlay(written) && node.Get("message") == nil {
				l.fail(written, fmt.Sprintf("the document has no %s on channel %q for the overlay to change", action, c.Name),
					l.suggest(c.Name, l.written.Get("channels").Keys(), "use the keys of the document, or give a new operation a message"))
			}
			input := contract.Route{Messages: l.readOffers(l.offers2(node.Get("message"))), Position: written.Position()}
			if name := cmp.Or(node.Get("operationId").Scalar(), c.Name); action != l.receiving {
				l.addSend(name, c, input, node)
			} else {
				l.addOperation(unique(name, l.operationNames), c, input, node, "channels", c.Name, action)
			}
		}
	}
}

func (l *loader) addSend(name string, c *channel, route contract.Route, node *tree.Node) {
	route.Channel = l.addressed(c)
	remedy := "move it to the receive operation whose failures it describes"
	if l.receiving == "publish" {
		remedy = "move it to publish, which in AsyncAPI 2 is what the service receives; if the document reverses the two, pass --subscribe-receives"
	}
	for _, holder := range []*tree.Node{node, l.followAll(node.Get("reply")).target} {
		for _, field := range holder.Entries() {
			if among(policyKeys, field.Key.Text) {
				l.fail(field.Key, field.Key.Text+" cannot stand in an operation that sends", remedy)
			}
		}
	}
	l.contract.Sends = append(l.contract.Sends, contract.Send{Name: name, Route: route})
}

func (l *loader) addOperation(name string, c *channel, input contract.Route, node *tree.Node, pointer ...string) {
	c = l.subscribe(c, node)
	input.Channel = l.addressed(c)
	if len(input.Messages) == 0 {
		input.Messages = []*contract.Message{{Name: "message", ContentType: l.root.Get("defaultContentType").Scalar(), Position: input.Position}}
	}
	operation := &contract.Operation{Name: name, Input: input, Position: input.Position, Pointer: pointer}
	l.checkStrayPolicy(node.Get("bindings"), "bindings")
	for _, binding := range node.Get("bindings").Entries() {
		l.checkStrayPolicy(binding.Value, "a binding")
	}
	l.warnOfUnreadBindings(node, "operation")
	operation.Reply = l.reply(name, node.Get("reply"))
	extension := l.conform(node.Get(extensionKey), "contractTest")
	operation.Retry = l.retry(l.spelledOnce(node, retryKeys), extension)
	operation.DeadLetter = l.deadLetter(l.spelledOnce(node, deadLetterKeys))
	if retry := operation.Retry; retry != nil && c != nil && c.SQS != nil && retry.Channel.Name == c.Name {
		// The message comes back on the operation's queue, and not on the topic before it.
		retry.Channel = input.Channel
	}
	l.addRedrive(operation, c)
	l.checkRoutesDiffer(operation)
	l.readExtension(operation, extension)
	l.checkSQSDelays(operation, c)
	l.contract.Operations = append(l.contract.Operations, operation)
}

func (l *loader) reply(operation string, written *tree.Node) *contract.Reply {
	if written.Is(tree.Null) {
		l.warn(written, "the reply is empty, so it is not checked", "indent its channel below it")
	}
	node := l.object(written, "reply")
	if node == nil {
		return nil
	}
	l.checkKeys(node, replyKeys)
	reply := &contract.Reply{Position: written.Position()}
	if address := l.object(node.Get("address"), "a reply's address"); address != nil {
		reply.AddressAt = l.standardLocation(address, "the reply's address")
	}
	var c *channel
	if node.Get("channel") != nil {
		if c = l.channelAt(node.Get("channel")); c == nil {
			return reply
		}
		reply.Channel = c.Channel
	}
	switch {
	case reply.AddressAt != nil && reply.Channel.Address == "":
		reply.Channel.Address, reply.Channel.Invented = topicSafe("contract-test.replies."+operation), true
		l.contract.Channels = append(l.contract.Channels, reply.Channel)
	case c != nil:
		reply.Channel = l.addressed(c)
	default:
		l.warn(written, "the reply has neither a channel nor an address, so it is not checked", "add channel: {$ref: '#/channels/NAME'}")
		return nil
	}
	reply.Messages = l.allowedOn(c, node.Get("messages"))
	return reply
}
