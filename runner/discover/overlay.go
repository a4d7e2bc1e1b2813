package discover

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Overlay writes the drafts as a merge patch for the plan's document. Notes are about the whole run.
func Overlay(plan *scenarios.Plan, drafts []Draft, notes []string) ([]byte, error) {
	head := []string{drafted("discover")}
	if len(plan.Overlays) > 0 {
		head = append(head, "Apply it after "+strings.Join(plan.Overlays, ", ")+".")
	}
	return newOverlay(plan.Channels).write(drafts, append(head, notes...))
}

func drafted(command string) string {
	return "Drafted by contract-test " + command + ". It says what the service does: check that this is what it should do."
}

func newOverlay(channels []contract.Channel) overlay {
	o := overlay{root: &yaml.Node{Kind: yaml.MappingNode}, keys: map[string]string{}, taken: map[string]bool{}, added: map[string]bool{}}
	for _, channel := range slices.Backward(channels) {
		o.keys[channel.Address], o.taken[channel.Name] = channel.Name, true
	}
	return o
}

func (o overlay) write(drafts []Draft, head []string) ([]byte, error) {
	for _, draft := range drafts {
		if draft.Found() {
			o.addPolicy(draft)
		} else {
			head = append(head, fmt.Sprintf("Nothing is drafted for %q. %s", draft.Operation.Name, strings.Join(append([]string{draft.Seen}, draft.Doubts...), " ")))
		}
	}
	var written bytes.Buffer
	encoder := yaml.NewEncoder(&written)
	encoder.SetIndent(2)
	if err := encoder.Encode(&yaml.Node{Kind: yaml.DocumentNode, HeadComment: Comment(head...), Content: []*yaml.Node{o.root}}); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return written.Bytes(), err
}

type overlay struct {
	root *yaml.Node
	// keys gives the key of the channel at each address. Taken holds every key, and added those that are ours.
	keys         map[string]string
	taken, added map[string]bool
}

func (o overlay) addPolicy(d Draft) {
	operation := below(o.root, d.Operation.Pointer...)
	if d.Retries > 0 {
		retry := below(operation, "x-retry")
		if len(d.RetryAddresses) > 0 {
			o.refer(retry, d, d.RetryAddresses[0], "Retry", d.RetryForm, d.Counter)
		}
		if set(retry, "maxAttempts", d.Retries); d.Unlimited {
			set(retry, "maxAttempts", "unlimited")
		}
		writeStrategy(below(retry, "strategy"), d.Backoff)
	}
	if d.DeadLetterAddress != "" && d.Operation.DeadLetter == nil {
		o.refer(below(operation, "x-deadLetter"), d, d.DeadLetterAddress, "DeadLetter", d.DeadLetterForm, "")
	}
	extend := func(key string, value any, stated bool) {
		if stated {
			set(below(operation, "x-contract-test"), key, value)
		}
	}
	extend("retryShape", string(d.Shape), d.Retries > 0)
	extend("retryAddresses", d.RetryAddresses, len(d.RetryAddresses) > 1)
	extend("attemptCounter", d.Counter, d.Counter != "")
	extend("original", d.Original, d.Original != "")
	extend("jitter", d.Jitter, d.Jitter > 0)
	extend("jitter", string(d.JitterKind), d.JitterKind != "")
	lines := []string{"Seen: " + d.Seen}
	for _, doubt := range d.Doubts {
		lines = append(lines, "Unsure: "+doubt)
	}
	operation.Content[0].HeadComment = Comment(lines...)
}

func writeStrategy(strategy *yaml.Node, backoff contract.Backoff) {
	set(strategy, "type", string(backoff.Strategy))
	if backoff.Strategy == contract.List {
		var seconds []float64
		for _, delay := range backoff.Delays {
			seconds = append(seconds, delay.Seconds())
		}
		set(strategy, "delaysSeconds", seconds)
		below(strategy, "delaysSeconds").Style = yaml.FlowStyle
		return
	}
	if backoff.Strategy == contract.Fixed {
		set(strategy, "delaySeconds", backoff.Initial.Seconds())
		return
	}
	set(strategy, "initialDelaySeconds", backoff.Initial.Seconds())
	if backoff.Strategy == contract.Linear {
		set(strategy, "delayIncrementSeconds", backoff.Increment.Seconds())
	} else {
		set(strategy, "multiplier", backoff.Multiplier)
	}
	if backoff.Cap > 0 {
		set(strategy, "maxDelaySeconds", backoff.Cap.Seconds())
	}
}

// refer points a route at the channel of an address. If the document has none, it adds one with a message.
func (o overlay) refer(route *yaml.Node, d Draft, address, role string, form Form, counter string) {
	key, known := o.keys[address]
	if !known {
		for key = address; o.taken[key]; {
			key += "_"
		}
		o.keys[address], o.taken[key], o.added[key] = key, true, true
	}
	set(below(route, "channel"), "$ref", channelReference(key))
	if !o.added[key] {
		return
	}
	channel, name := below(o.root, "channels", key), identifier(d.Operation.Name)+role
	if to := d.Moved[address]; to.AMQP != nil {
		address = to.AMQPTarget().Key
		bindExchange(channel, to.AMQP.Exchange)
	}
	var message *yaml.Node
	if version2 := d.Operation.Pointer[0] == "channels"; version2 {
		if key != address && d.Moved[key].AMQP == nil {
			set(below(channel, "bindings", "kafka"), "topic", address)
		}
		message = &yaml.Node{Kind: yaml.MappingNode}
		set(message, "name", name)
		sending := map[string]string{"publish": "subscribe", "subscribe": "publish"}[d.Operation.Pointer[2]]
		offered := below(channel, sending, "message", "oneOf")
		offered.Kind, offered.Content = yaml.SequenceNode, append(offered.Content, message)
	} else {
		set(channel, "address", address)
		message = below(channel, "messages", name)
	}
	writeMessage(message, form, counter, d.Original)
}

func channelReference(key string) string {
	return (&url.URL{Fragment: contract.Pointer([]string{"channels", key})}).String()
}

func bindExchange(channel *yaml.Node, exchange string) {
	binding := below(channel, "bindings", "amqp")
	set(binding, "is", "routingKey")
	set(below(binding, "exchange"), "name", exchange)
}

// writeMessage requires only what the policy relies on: other failures may leave other fields out.
func writeMessage(message *yaml.Node, form Form, counter, original string) {
	if form.JSON {
		set(message, "contentType", "application/json")
	} else {
		set(message, "contentType", "application/octet-stream")
	}
	if form.Correlation != "" {
		set(below(message, "correlationId"), "location", form.Correlation)
	}
	count, _ := contract.ParseLocation(counter)
	if count.Part == contract.InHeader {
		set(below(message, "headers"), "type", "object")
		set(below(message, "headers"), "required", count.Path)
		set(below(message, "headers", "properties", count.Path[0]), "type", "integer")
	}
	if len(form.Fields) == 0 {
		return
	}
	schema := below(message, "payload")
	set(schema, "type", "object")
	if count.Part == contract.InPayload {
		set(schema, "required", count.Path[:1])
	}
	held, _ := contract.ParseLocation(original)
	for _, name := range slices.Sorted(maps.Keys(form.Fields)) {
		switch field := below(schema, "properties", name); {
		case slices.Equal(held.Path, []string{name}):
			set(field, "description", "The message that failed.")
		case form.Fields[name] != "":
			set(field, "type", form.Fields[name])
		}
	}
}

// identifier keeps what AsyncAPI allows in the key of a message.
func identifier(name string) string {
	return strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name)
}
