package asyncapi

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

func (l *loader) readProbes(operation *contract.Operation, list *tree.Node) {
	names := map[string]bool{}
	for _, item := range l.list(list, "probes") {
		node := l.conform(item, "probe")
		probe := contract.Probe{
			Name:     node.Get("name").Scalar(),
			Expect:   contract.Outcome(node.Get("expect").Scalar()),
			Failures: int(node.Get("failures").Float()),
			Message:  l.probeMessage(operation, node.Get("message")),
			Payload:  l.resolve(node.Get("payload")).JSON(),
			Headers:  headerValues(node.Get("headers")),
			Key:      node.Get("key").JSON(),
			Before:   l.hooks(node.Get("before")),
			Check:    l.hooks(node.Get("check")),
			After:    l.hooks(node.Get("after")),
			Position: item.Position(),
		}
		if raw := node.Get("raw"); raw != nil {
			probe.Raw = &raw.Text
		}
		if names[probe.Name] && probe.Name != "" {
			l.fail(node.Get("name"), fmt.Sprintf("the operation has two probes named %q", probe.Name), "rename one")
		}
		names[probe.Name] = true
		if retry := operation.Retry; retry != nil && !retry.Unlimited && retry.MaxAttempts > 0 && probe.Failures > retry.MaxAttempts {
			l.fail(node.Get("failures"), fmt.Sprintf("a probe that fails %d times cannot recover within %d retries", probe.Failures, retry.MaxAttempts),
				"lower failures, or expect: exhausted")
		}
		l.checkExpectation(operation, probe.Expect, node.Get("expect"))
		l.checkFit(operation, probe, node.Get("payload"))
		probe.Matches = l.matches(operation, probe.Expect, node.Get("match"))
		addProbe(operation, probe)
	}
}

func addProbe(operation *contract.Operation, probe contract.Probe) {
	for _, hook := range slices.Concat(probe.Before, probe.Check, probe.After) {
		// A hook that shares the probe's line may hold credentials.
		if hook.Position.Line == probe.Position.Line {
			probe.Position.Source = ""
		}
	}
	operation.Probes = append(operation.Probes, probe)
}

// probeMessage also takes the message's key in its channel, or in components.
func (l *loader) probeMessage(operation *contract.Operation, node *tree.Node) string {
	if node == nil {
		return ""
	}
	var names []string
	for _, message := range operation.Input.Messages {
		names = append(names, message.Name)
	}
	if slices.Contains(names, node.Text) {
		return node.Text
	}
	if c := l.byName[operation.Input.Channel.Name]; c != nil {
		for _, listed := range l.offeredOn(c).offers {
			message := l.messages[l.followAll(listed.entry).target]
			if (listed.key == node.Text || referredName(listed.entry) == node.Text) && slices.Contains(operation.Input.Messages, message) {
				return message.Name
			}
		}
	}
	l.fail(node, fmt.Sprintf("the operation receives no message %q", node.Text), l.suggest(node.Text, names, "use one of: "+strings.Join(names, ", ")))
	return ""
}

func (l *loader) checkExpectation(operation *contract.Operation, expect contract.Outcome, at *tree.Node) {
	switch {
	case l.options.RoutesToCome:
	case (expect == contract.Recovered || expect == contract.Exhausted) && operation.Retry == nil:
		l.fail(at, fmt.Sprintf("a probe that is %s needs a retry route, and operation %q declares none", expect, operation.Name),
			"declare x-retry; a probe that is dead-lettered at once is rejected")
	case expect == contract.Exhausted && operation.Unlimited():
		l.fail(at, "retries that are unlimited cannot be exhausted", "expect: recovered, or give maxAttempts a number")
	case expect == contract.Rejected && operation.DeadLetter == nil:
		l.fail(at, fmt.Sprintf("a probe that is rejected needs a dead-letter route, and operation %q declares none", operation.Name),
			"declare x-deadLetter")
	}
}

// checkFit warns of a probe that should succeed but breaks the contract itself.
func (l *loader) checkFit(operation *contract.Operation, probe contract.Probe, at *tree.Node) {
	if probe.Payload == nil || probe.Expect != contract.Handled && probe.Expect != contract.Recovered {
		return
	}
	if violations := l.misfit(operation, probe); len(violations) > 0 {
		first := violations[0]
		l.warn(at, fmt.Sprintf("the payload of probe %q does not fit its message: expected %s at %s, found %s",
			probe.Name, first.Expected, cmp.Or(contract.Pointer(first.Path), "the top"), cmp.Or(first.Observed, "nothing")),
			"a payload is sent just as it is stated, so complete it")
	}
}

// misfit is empty if the probe's payload fits a message, and else says how it misses the nearest.
func (l *loader) misfit(operation *contract.Operation, probe contract.Probe) []payload.Violation {
	value, err := payload.ParseJSON(bytes.ReplaceAll(probe.Payload, []byte(scenarios.TokenName), []byte(scenarios.Placeholder)))
	if err != nil {
		return nil
	}
	var nearest []payload.Violation
	for _, message := range operation.Input.Messages {
		if probe.Message != "" && probe.Message != message.Name {
			continue
		}
		validator, compiled := l.validators[message.Payload]
		if !compiled && message.Payload != nil && message.Payload.Format == contract.JSONSchema {
			validator, _ = payload.CompileJSONSchema(message.Payload.Source)
			l.validators[message.Payload] = validator
		}
		if validator == nil {
			return nil
		}
		violations := validator.Validate(value)
		if len(violations) == 0 {
			return nil
		}
		if nearest == nil || len(violations) < len(nearest) {
			nearest = violations
		}
	}
	return nearest
}

func (l *loader) matches(operation *contract.Operation, expect contract.Outcome, written *tree.Node) []contract.Match {
	var matches []contract.Match
	byRole := l.conform(written, "match")
	for _, role := range []contract.Role{contract.AsRetry, contract.AsDeadLetter, contract.AsReply} {
		node := byRole.Get(string(role))
		if node == nil {
			continue
		}
		if reason := whyNoRecord(operation, expect, role); reason != "" && !l.options.RoutesToCome {
			l.fail(node, fmt.Sprintf("match.%s could never be checked: %s", role, reason), "remove it, or change what the probe expects")
		}
		eachStatedValue(l.conform(node, "values").Get, false, func(location contract.Location, value *tree.Node) {
			match := contract.Match{Role: role, Location: location, Equals: value.JSON()}
			if value.Is(tree.Map) {
				match.Equals, match.Fits = nil, `{"type":"object"}`
			}
			matches = append(matches, match)
		})
	}
	return matches
}

func whyNoRecord(operation *contract.Operation, expect contract.Outcome, role contract.Role) string {
	switch {
	case role == contract.AsRetry && operation.Retry == nil, role == contract.AsDeadLetter && operation.DeadLetter == nil,
		role == contract.AsReply && operation.Reply == nil:
		return "the operation declares no such route"
	case role == contract.AsRetry && operation.Retry.Shapes[0] == contract.InProcess:
		return "under in-process there are no retry messages"
	case role == contract.AsRetry && (expect == contract.Handled || expect == contract.Rejected),
		role == contract.AsDeadLetter && (expect == contract.Handled || expect == contract.Recovered):
		return fmt.Sprintf("a probe that is %s causes no such message", expect)
	}
	return ""
}

// eachStatedValue visits the leaves of a payload, the headers and the key.
func eachStatedValue(get func(key string) *tree.Node, enterLists bool, visit func(contract.Location, *tree.Node)) {
	eachLeaf(get("payload"), contract.Location{Part: contract.InPayload}, enterLists, visit)
	for _, header := range get("headers").Entries() {
		visit(contract.Location{Part: contract.InHeader, Path: []string{header.Key.Text}, Position: header.Value.Position()}, header.Value)
	}
	eachLeaf(get("key"), contract.Location{Part: contract.InKey}, enterLists, visit)
}

func eachLeaf(node *tree.Node, at contract.Location, enterLists bool, visit func(contract.Location, *tree.Node)) {
	below := func(segment string, child *tree.Node) {
		eachLeaf(child, contract.Location{Part: at.Part, Path: append(slices.Clip(at.Path), segment)}, enterLists, visit)
	}
	switch {
	case node == nil:
	case len(node.Fields) > 0:
		for _, field := range node.Fields {
			below(field.Key.Text, field.Value)
		}
	case len(node.Items) > 0 && enterLists:
		for index, item := range node.Items {
			below(fmt.Sprint(index), item)
		}
	default:
		at.Position = node.Position()
		visit(at, node)
	}
}
