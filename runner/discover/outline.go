package discover

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

// Outline is what a person has said of a service. A contract is begun from it, and is written anew once its policy is drafted.
type Outline struct {
	Samples      []Sample
	Dependencies []Dependency
	// Protocol is the broker's. A document that names none is run on Kafka.
	Protocol string
}

func (o Outline) samplesOf(topic string) []Sample {
	return slices.DeleteFunc(slices.Clone(o.Samples), func(s Sample) bool { return s.Topic != "" && s.Topic != topic })
}

// Document writes a whole document with an operation for each topic. Given drafts, it has only those that show a policy.
func (o Outline) Document(title string, topics []string, drafts []Draft, notes []string) ([]byte, error) {
	out := newOverlay(nil)
	set(out.root, "asyncapi", "3.0.0")
	set(below(out.root, "info"), "title", title)
	set(below(out.root, "info"), "version", "1.0.0")
	if o.Protocol != "" {
		set(below(out.root, "servers", "broker"), "host", "localhost")
		set(below(out.root, "servers", "broker"), "protocol", o.Protocol)
	}
	for _, topic := range topics {
		channel := below(out.root, "channels", topic)
		key, exchange, routed := strings.Cut(topic, "@")
		if set(channel, "address", key); routed {
			bindExchange(channel, exchange)
		}
		out.keys[topic], out.keys[key], out.taken[topic] = topic, topic, true
		writeMessageOf(below(channel, "messages", identifier(key)), o.samplesOf(topic))
		if !isDrafted(topic, drafts) {
			continue
		}
		operation := below(out.root, "operations", topic)
		set(operation, "action", "receive")
		set(below(operation, "channel"), "$ref", channelReference(topic))
		o.addDependencies(operation)
	}
	return out.write(drafts, append([]string{drafted("init")}, notes...))
}

// Overlay writes what the outline adds to the plan's operations. Given drafts, it has only those that show a policy.
func (o Outline) Overlay(plan *scenarios.Plan, drafts []Draft, notes []string) ([]byte, error) {
	out := newOverlay(plan.Channels)
	for _, planned := range plan.Operations {
		samples := o.samplesOf(planned.Input.Channel.Address)
		if !isDrafted(planned.Name, drafts) || len(samples)+len(o.Dependencies) == 0 {
			continue
		}
		operation := below(out.root, planned.Pointer...)
		o.addDependencies(operation)
		if len(samples) > 0 && len(planned.Probes) > 0 {
			return nil, fmt.Errorf("%s: %q has probes, which a sample's would replace; add it to them with expect: %s", planned.Position, planned.Name, contract.Handled)
		}
		for i, sample := range samples {
			probes := below(operation, "x-contract-test", "probes")
			probes.Kind, probes.Content = yaml.SequenceNode, append(probes.Content, sample.asProbe(fmt.Sprint("sample ", i+1)))
		}
	}
	return out.write(drafts, append([]string{drafted("init")}, notes...))
}

func isDrafted(operation string, drafts []Draft) bool {
	return drafts == nil || slices.ContainsFunc(drafts, func(d Draft) bool { return d.Operation.Name == operation && d.Found() })
}

func (o Outline) addDependencies(operation *yaml.Node) {
	if len(o.Dependencies) == 1 {
		set(below(operation, "x-contract-test"), "dependency", o.Dependencies[0])
	} else if len(o.Dependencies) > 1 {
		set(below(operation, "x-contract-test"), "dependency", o.Dependencies)
	}
}

// Inputs takes from what a service subscribes to the topics that are named like routes, unless that leaves none.
func Inputs(subscribed []string) (inputs, routes []string) {
	for _, topic := range subscribed {
		isRoute := slices.ContainsFunc(subscribed, func(other string) bool {
			return other != topic && MayBeRoute(strings.Replace(topic, other, "", 1)) && (strings.Contains(topic, other) || !MayBeRoute(other))
		})
		if isRoute {
			routes = append(routes, topic)
		} else {
			inputs = append(inputs, topic)
		}
	}
	return inputs, routes
}
