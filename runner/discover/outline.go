package discover

import (
	"errors"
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
		kept, calls := fateOf(topic, drafts)
		if !kept {
			continue
		}
		operation := below(out.root, "operations", topic)
		set(operation, "action", "receive")
		set(below(operation, "channel"), "$ref", channelReference(topic))
		o.addDependencies(operation, calls)
	}
	return out.write(drafts, append([]string{drafted("init")}, notes...))
}

// Overlay writes what the outline adds to the plan's operations. Given drafts, it has only those that show a policy.
func (o Outline) Overlay(plan *scenarios.Plan, drafts []Draft, notes []string) ([]byte, error) {
	out := newOverlay(plan.Channels)
	for _, planned := range plan.Operations {
		samples := o.samplesOf(planned.Input.Channel.Address)
		kept, calls := fateOf(planned.Name, drafts)
		if !kept || len(samples)+len(o.Dependencies) == 0 {
			continue
		}
		operation := below(out.root, planned.Pointer...)
		o.addDependencies(operation, calls)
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

// fateOf tells whether an operation is written, and whether with the dependencies. Before there are drafts, all are.
func fateOf(operation string, drafts []Draft) (kept, calls bool) {
	i := slices.IndexFunc(drafts, func(d Draft) bool { return d.Operation.Name == operation && d.Found() })
	return drafts == nil || i >= 0, i < 0 || drafts[i].Unhandled != NoCall
}

func (o Outline) addDependencies(operation *yaml.Node, calls bool) {
	switch {
	case !calls:
	case len(o.Dependencies) == 1:
		set(below(operation, "x-contract-test"), "dependency", o.Dependencies[0])
	case len(o.Dependencies) > 1:
		set(below(operation, "x-contract-test"), "dependency", o.Dependencies)
	}
}

// Lacks names the one thing to add, unless some operation both handled a message and showed a policy.
func (o Outline) Lacks(drafts []Draft) error {
	if slices.ContainsFunc(drafts, func(d Draft) bool { return d.Found() && d.Unhandled == "" }) {
		return nil
	}
	const addDependency = "name the variable that holds the address of a server which it calls, with --dependency NAME"
	first := drafts[max(0, slices.IndexFunc(drafts, func(d Draft) bool { return d.Swallows || d.Unhandled == Skipped }))]
	hasSample, hasDependency := len(o.Samples) > 0, len(first.Operation.Dependencies) > 0
	switch {
	case first.Unhandled == Skipped:
		return errors.New("the service passed over a second copy of the message, as if it had seen it; give --sample a file with {token} as the text by which it knows a duplicate")
	case first.Unhandled == "" && hasDependency:
		return errors.New("nothing followed from a call that failed: no retry and no dead letter; if the service waits for long before it retries, raise --watch")
	case first.Unhandled == "":
		return errors.New("the service could not be made to fail; " + addDependency)
	case !hasDependency && (hasSample || first.Unhandled == Retried):
		return errors.New("the service could not be made to succeed; " + addDependency)
	case !hasSample:
		return errors.New("the service could not be made to succeed; give a message that it handles with --sample FILE")
	}
	return errors.New("the service could not be made to succeed; its lines above may show a fault in the sample, a server that --dependency does not name, " +
		"or an answer other than {} that it needs, which a dependency's respond and answers give")
}

// Inputs takes from what a service subscribes to the topics that are named like routes, unless that leaves none.
func Inputs(subscribed []string) []string {
	return slices.DeleteFunc(slices.Clone(subscribed), func(topic string) bool {
		return slices.ContainsFunc(subscribed, func(other string) bool {
			return other != topic && MayBeRoute(strings.Replace(topic, other, "", 1)) && (strings.Contains(topic, other) || !MayBeRoute(other))
		})
	})
}

// WithoutRoutes leaves out each input that was seen to be a route of one that is kept. Routes are mostly named after their input, so the shortest name goes first.
func WithoutRoutes(drafts []Draft) (kept []Draft) {
	var routes []string
	for _, d := range slices.SortedStableFunc(slices.Values(drafts), func(a, b Draft) int { return len(a.Operation.Name) - len(b.Operation.Name) }) {
		if !slices.Contains(routes, d.Operation.Input.Channel.Address) {
			kept, routes = append(kept, d), append(routes, d.Routes()...)
		}
	}
	return kept
}
