package discover

import (
	"slices"

	"gopkg.in/yaml.v3"

	"example.com/contract-test/reports/secret"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi/tree"
)

// Sample is a message that the service handles.
type Sample struct {
	// Topic is empty for a sample of every input.
	Topic string
	// Masked is true if secrets in it were replaced.
	Masked           bool
	payload, headers *tree.Node
}

// ParseSample reads a payload, or a payload and its headers as an AsyncAPI example holds them.
func ParseSample(name string, data []byte) (Sample, []tree.Problem) {
	root, problems := tree.Parse(name, data)
	sample := Sample{payload: root}
	if stated := string(root.JSON()); len(problems) == 0 && len(secret.InText(stated)) > 0 {
		root, problems = tree.Parse(name, []byte(secret.New(nil).Starred(stated)))
		sample = Sample{payload: root, Masked: true}
	}
	if root.Get("headers").Is(tree.Map) && root.Get("payload") != nil && !slices.ContainsFunc(root.Keys(), func(key string) bool {
		return !slices.Contains([]string{"headers", "payload", "name", "summary"}, key)
	}) {
		sample.payload, sample.headers = root.Get("payload"), root.Get("headers")
	}
	if len(problems) == 0 && !sample.payload.Is(tree.Map) && !sample.payload.Is(tree.List) {
		position := sample.payload.Position()
		position.File = name
		problems = append(problems, tree.Problem{
			Message: "a sample must be a JSON object or list", Position: position,
			Remedy: "for any other format, write a document with the message's schema, and give that with --spec",
		})
	}
	return sample, problems
}

// describe adds the types that a value shows to a schema. It requires nothing, since one message cannot show what is required.
func describe(schema *yaml.Node, values []*tree.Node) {
	values = slices.DeleteFunc(slices.Clone(values), (*tree.Node).Empty)
	if len(values) == 0 || slices.ContainsFunc(values, func(value *tree.Node) bool { return value.Kind != values[0].Kind }) {
		return
	}
	set(schema, "type", [...]string{tree.Bool: "boolean", tree.Number: "number", tree.String: "string", tree.List: "array", tree.Map: "object"}[values[0].Kind])
	var names []string
	var items, contents []*tree.Node
	fields := map[string][]*tree.Node{}
	for _, value := range values {
		for _, field := range value.Fields {
			if fields[field.Key.Text] == nil {
				names = append(names, field.Key.Text)
			}
			fields[field.Key.Text] = append(fields[field.Key.Text], field.Value)
		}
		if items = append(items, value.Items...); objectIn(value) != nil {
			contents = append(contents, objectIn(value))
		}
	}
	for _, name := range names {
		describe(add(below(schema, "properties"), name), fields[name])
	}
	if len(items) > 0 {
		describe(below(schema, "items"), items)
	}
	if len(contents) == len(values) {
		set(schema, "contentMediaType", "application/json")
		describe(below(schema, "contentSchema"), contents)
	}
}

// objectIn gives the JSON object that a text holds, as a notification's envelope does, or nil.
func objectIn(value *tree.Node) *tree.Node {
	if !value.Is(tree.String) || len(value.Text) == 0 || value.Text[0] != '{' {
		return nil
	}
	if object, problems := tree.Parse("text.json", []byte(value.Text)); len(problems) == 0 {
		return object
	}
	return nil
}

// asYAML keeps the order of keys and the digits of numbers.
func asYAML(value *tree.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch value.Kind {
	case tree.Map:
		for _, field := range value.Fields {
			*add(node, field.Key.Text) = *asYAML(field.Value)
		}
	case tree.List:
		node.Kind = yaml.SequenceNode
		for _, item := range value.Items {
			node.Content = append(node.Content, asYAML(item))
		}
	case tree.String:
		node = text(value.Text)
	default:
		node.Kind, node.Value = yaml.ScalarNode, string(value.JSON())
	}
	return node
}

// writeMessageOf gives the message the samples' loose schemas, and the samples as its examples.
func writeMessageOf(message *yaml.Node, samples []Sample) {
	set(message, "contentType", "application/json")
	if len(samples) == 0 {
		set(below(message, "payload"), "type", "object")
		set(below(message, "payload"), "required", []string{"id"})
		set(below(message, "payload", "properties", "id"), "type", "string")
		return
	}
	var payloads, headers []*tree.Node
	examples := yaml.Node{Kind: yaml.SequenceNode}
	for _, sample := range samples {
		if payloads = append(payloads, sample.payload); sample.headers != nil {
			headers = append(headers, sample.headers)
		}
		examples.Content = append(examples.Content, sample.asYAML())
	}
	if len(headers) > 0 {
		describe(below(message, "headers"), headers)
	}
	describe(below(message, "payload"), payloads)
	*below(message, "examples") = examples
}

func (s Sample) asYAML() *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	if s.headers != nil {
		*add(node, "headers") = *asYAML(s.headers)
	}
	*add(node, "payload") = *asYAML(s.payload)
	return node
}

// asProbe has the token in its ids, so that no trial is taken for a duplicate and each call shows whose it is.
func (s Sample) asProbe(name string) *yaml.Node {
	probe := s.asYAML()
	for _, field := range s.payload.Fields {
		if field.Value.Is(tree.String) && scenarios.IsID(field.Key.Text) {
			set(below(probe, "payload"), field.Key.Text, scenarios.TokenName)
		}
	}
	for _, name := range s.headers.Keys() {
		if scenarios.IsMessageID(name) {
			set(below(probe, "headers"), name, scenarios.TokenName)
		}
	}
	set(probe, "name", name)
	set(probe, "expect", "handled")
	return probe
}
