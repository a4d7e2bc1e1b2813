package asyncapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// channel is a channel of the document. It is read when an operation first uses it.
type channel struct {
	contract.Channel
	// entry is the channel as listed, which may be a reference, and node is what that leads to.
	entry, node *tree.Node
	used        bool
	offered     *messageSet
	// protocols are those that it may be on, and none if nothing tells. The first one's binding counts.
	protocols []string
	// queue is its queue in an SQS binding, and otherQueues are all that an operation's binding lists.
	queue       *tree.Node
	otherQueues []*tree.Node
}

type channelIndex struct {
	channels []*channel
	byNode   map[*tree.Node]*channel
	byName   map[string]*channel
	// byQueue goes by the name that an SQS queue has before an overlay gives it an address.
	byQueue map[string]*channel
	// firstPlaces holds where each AMQP routing key was first seen to lead, and sharedKeys those that also lead elsewhere.
	firstPlaces map[string]string
	sharedKeys  map[string]bool
}

func (l *loader) indexChannels() {
	for _, field := range l.object(l.root.Get("channels"), "channels").Entries() {
		l.byName[field.Key.Text] = l.addChannel(field.Key.Text, field.Value)
	}
	// An operation in another file may refer straight to where a listed channel is defined.
	for _, listed := range l.channels {
		for node := listed.entry; node.Reference() != nil; {
			// Not follow, which would give a copy where an overlay has changed the channel.
			if node = l.lookUp(node.Reference()).target; node == nil || l.byNode[node] != nil {
				break
			}
			l.byNode[node] = listed
		}
	}
	// A first reading shows what depends on other channels: shared routing keys, and where redrives lead.
	for _, listed := range l.channels {
		if l.quietly(func() { l.readChannel(listed) }); listed.mayBeOn(onSQS) && listed.Address != "" {
			l.quietly(func() {
				written := l.followAll(l.written.Get("channels").Get(listed.Name)).target.Get("address")
				l.byQueue[cmp.Or(l.filled(listed, cmp.Or(listed.queue.Get("name"), written)), listed.Address)] = listed
			})
			l.byQueue[listed.Address] = listed
		}
	}
}

func (l *loader) addChannel(name string, entry *tree.Node) *channel {
	added := &channel{Name: name, entry: entry}
	l.channels, l.byNode[entry] = append(l.channels, added), added
	return added
}

// channelAt is the channel that a reference leads to, or nil.
func (l *loader) channelAt(reference *tree.Node) *channel {
	if reference.Reference() == nil {
		l.fail(reference, "channel must be a reference", fmt.Sprintf("write channel: {$ref: '#/channels%s'}",
			contract.Pointer([]string{cmp.Or(reference.Scalar(), "NAME")})))
		return nil
	}
	l.checkBesideReference(reference)
	if l.resolve(reference) == nil {
		return nil
	}
	// Step by step, since two listed channels may share one definition and differ only in their keys.
	node, name := reference, ""
	for l.byNode[node] == nil && node.Reference() != nil {
		node, name = l.follow(node).target, referredName(node)
	}
	found := l.byNode[node]
	if found == nil {
		found = l.addChannel(name, node)
	}
	l.use(found)
	return found
}

func (l *loader) use(c *channel) {
	if !c.used {
		c.used = true
		l.readChannel(c)
	}
}

func (l *loader) readChannel(c *channel) {
	c.node = l.object(c.entry, "a channel")
	c.Servers = nil
	for _, server := range l.list(c.node.Get("servers"), "servers") {
		name := cmp.Or(referredName(server), server.Scalar())
		if servers := l.followAll(l.root.Get("servers")).target; servers.Get(name) == nil {
			l.warn(server, fmt.Sprintf("the document lists no server %q", name), l.suggest(name, servers.Keys(), "add it to servers"))
		}
		c.Servers = append(c.Servers, name)
	}
	address := c.node.Get("address")
	if l.version2 {
		l.checkKeys(c.node, channelKeys2)
		address = cmp.Or(l.followAll(l.root.Get("channels")).target.Field(c.Name).Key, address)
	} else {
		l.checkKeys(c.node, channelKeys3)
	}
	if name := l.readChannelBindings(c); name.Scalar() != "" && !l.overlaySetsAddress(c, name) {
		address = name
	}
	if address.Is(tree.Map) || address.Is(tree.List) {
		l.fail(address, "address must be text, and is "+address.Kind.String(), "quote an address that starts with {")
	}
	c.Address = l.apart(c, l.filled(c, address))
}

// overlaySetsAddress reports whether an overlay's address outranks the name in a binding.
func (l *loader) overlaySetsAddress(c *channel, name *tree.Node) bool {
	return !l.version2 && l.inOverlay(c.node.Get("address")) && !l.inOverlay(name)
}

// filled is a text with the channel's parameters filled in.
func (l *loader) filled(c *channel, node *tree.Node) string {
	return fillIn(node.Scalar(), func(name string) string { return l.parameter(c, name, node) })
}

func (l *loader) inOverlay(node *tree.Node) bool { return node != nil && l.origins[node.File].overlay }

// addressed is the channel as a route needs it: with an address. It is empty for nil.
func (l *loader) addressed(c *channel) contract.Channel {
	if c == nil {
		return contract.Channel{}
	}
	if c.Address == "" {
		c.Address = c.Name
		l.warn(c.entry, fmt.Sprintf("channel %q has no address, so its key is used", c.Name), "state its address, in the document or in an overlay")
	}
	return c.Channel
}

func (l *loader) listChannels() {
	for _, c := range l.channels {
		if !c.used {
			l.quietly(func() { l.readChannel(c) })
			if l.inOverlay(c.entry) && l.errors == 0 {
				l.warn(c.entry, fmt.Sprintf("the overlay adds channel %q, which no operation uses", c.Name),
					l.suggest(c.Name, l.written.Get("channels").Keys(), "use the channel's key in the document"))
			}
		}
		if c.Address != "" {
			l.contract.Channels = append(l.contract.Channels, c.Channel)
		}
	}
}

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\{[^{}]+\}`) })

// fillIn replaces each {name}, and each ${name} that a generator left unresolved.
func fillIn(template string, value func(name string) string) string {
	return placeholder().ReplaceAllStringFunc(template, func(match string) string {
		return value(strings.Trim(strings.TrimPrefix(match, "$"), "{}"))
	})
}

// variable is the value of a channel parameter or a server variable.
func (l *loader) variable(name string, declared *tree.Node) (string, bool) {
	l.usedParameters[name] = true
	if value, given := l.options.Parameters[name]; given {
		return value, true
	}
	declared = l.followAll(declared).target
	for _, node := range []*tree.Node{declared, l.followAll(declared.Get("schema")).target} {
		for _, value := range []*tree.Node{node.Get("default"), node.Get("const"), node.Get("enum").Child("0"), node.Get("examples").Child("0")} {
			if value.Scalar() != "" {
				return value.Text, true
			}
		}
	}
	return "", false
}

func (l *loader) parameter(c *channel, name string, at *tree.Node) string {
	value, known := l.variable(name, l.followAll(c.node.Get("parameters")).target.Get(name))
	if !known {
		value = topicSafe(name)
		l.warn(at, fmt.Sprintf("parameter %q has no value, so %q is used", name, value),
			fmt.Sprintf("pass --param %s=VALUE, or give the parameter a default", name))
	}
	return value
}

// topicSafe keeps only what Kafka allows in a topic's name.
func topicSafe(text string) string {
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, text)
	return safe[:min(len(safe), 249)]
}

// samePlace reports whether a record on one channel is also on the other.
func samePlace(a, b contract.Channel) bool {
	shareServer := len(a.Servers) == 0 || len(b.Servers) == 0 ||
		slices.ContainsFunc(a.Servers, func(server string) bool { return slices.Contains(b.Servers, server) })
	return a.Address != "" && (a.Address == b.Address || sameQueue(a, b)) && shareServer
}

func (l *loader) readServers() {
	for _, field := range l.object(l.root.Get("servers"), "servers").Entries() {
		node := l.object(field.Value, "a server")
		filled := func(text *tree.Node) string {
			return fillIn(text.Scalar(), func(name string) string {
				if value, known := l.variable(name, l.resolve(node.Get("variables")).Get(name)); known {
					return value
				}
				// Making up part of a host could lead to somebody else's.
				return "{" + name + "}"
			})
		}
		server := contract.Server{Name: field.Key.Text, Protocol: node.Get("protocol").Scalar()}
		scheme, rest, hasScheme := strings.Cut(cmp.Or(filled(node.Get("host")), filled(node.Get("url"))), "://")
		if !hasScheme {
			scheme, rest = "", scheme
		}
		host, path, hasPath := strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "/")
		if hasPath {
			path = "/" + path
		}
		if server.Host, server.Path = host, path+filled(node.Get("pathname")); scheme == "http" || scheme == "https" {
			server.Host = scheme + "://" + host
		}
		kafka := l.binding(node, onKafka)
		server.RegistryURL, server.RegistryVendor = filled(kafka.Get("schemaRegistryUrl")), kafka.Get("schemaRegistryVendor").Scalar()
		if node != nil {
			l.contract.Servers = append(l.contract.Servers, server)
		}
	}
	l.protocols = l.protocolsOf(nil)
}
