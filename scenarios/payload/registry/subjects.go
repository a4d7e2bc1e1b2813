package registry

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

func schemaOf(message *contract.Message, part contract.Part) (*contract.Schema, error) {
	schema := message.Payload
	if part == contract.InKey {
		schema = message.Key
	}
	if schema == nil || schema.Source == "" {
		return nil, fmt.Errorf("the %s of the message %q has no schema to look up", part, message.Name)
	}
	return schema, nil
}

// Subject gives the subject of a message's payload or key on a topic, by the binding's strategy.
func Subject(topic string, message *contract.Message, part contract.Part) (string, error) {
	strategy := message.Registry.LookupStrategy
	prefix := ""
	switch strategy[strings.LastIndex(strategy, ".")+1:] {
	case "", "TopicNameStrategy", "TopicIdStrategy":
		if part == contract.InKey {
			return topic + "-key", nil
		}
		return topic + "-value", nil
	case "SimpleTopicIdStrategy":
		return topic, nil
	case "TopicRecordNameStrategy", "TopicRecordIdStrategy":
		prefix = topic + "-"
	case "RecordNameStrategy", "RecordIdStrategy":
	default:
		return "", fmt.Errorf("unknown schemaLookupStrategy %q; use TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy", strategy)
	}
	schema, err := schemaOf(message, part)
	if err != nil {
		return "", err
	}
	name, err := payload.RecordName(schema)
	if err != nil {
		return "", fmt.Errorf("%s needs a name for the message %q: %w", strategy, message.Name, err)
	}
	return prefix + name, nil
}

// Framing gives what payload.Framed needs to send a message's payload or key on a topic: the
// newest version of its subject that fits the contract's schema. If there is none and the client
// may not register one, the error wraps ErrNotFound.
func (c *Client) Framing(ctx context.Context, topic string, message *contract.Message, part contract.Part) (payload.Framing, error) {
	return c.framing(ctx, topic, message, part, c.register)
}

func (c *Client) framing(ctx context.Context, topic string, message *contract.Message, part contract.Part, register bool) (payload.Framing, error) {
	schema, err := schemaOf(message, part)
	if err != nil {
		return payload.Framing{}, err
	}
	subject, err := Subject(topic, message, part)
	if err != nil {
		return payload.Framing{}, err
	}
	found, registered, err := c.find(ctx, subject, schema)
	if errors.Is(err, ErrNotFound) && register {
		found, err = c.add(ctx, subject, schema, schema.Source, map[string]sr.SubjectSchema{})
		registered = schema
	}
	if err != nil {
		return payload.Framing{}, err
	}
	// Serializers put the GUID in a header. Registries before Confluent's 8.0 have only the number.
	if payload.IDInHeader(message) && found.GUID != "" {
		return payload.FramingOf(payload.ID(found.GUID), registered), nil
	}
	return payload.FramingOf(payload.NumberID(found.ID), registered), nil
}

// errNoFit is that of a subject which has only other schemas.
var errNoFit = fmt.Errorf("%w", ErrNotFound)

// find compares the versions itself: a registry compares text, and a document's copy of a schema
// seldom has the same comments and layout.
func (c *Client) find(ctx context.Context, subject string, schema *contract.Schema) (sr.SubjectSchema, *contract.Schema, error) {
	versions, err := c.versions(ctx, subject)
	if err != nil {
		return sr.SubjectSchema{}, nil, err
	}
	slices.Sort(versions)
	// A JSON Schema is compared by one sample, which may miss where the document is the looser.
	var newestJSON sr.SubjectSchema
	var jsonSchema *contract.Schema
	for _, version := range slices.Backward(versions) {
		found, err := c.promised(ctx, subject, version)
		if err != nil {
			return found, nil, err
		}
		registered, err := c.bundle(ctx, found.Schema)
		if err != nil {
			return found, nil, err
		}
		c.writers.LoadOrStore(payload.NumberID(found.ID), registered)
		if payload.WritesAs(schema, registered) {
			return found, registered, nil
		}
		if jsonSchema == nil && schema.Format == contract.JSONSchema && registered.Format == contract.JSONSchema {
			newestJSON, jsonSchema = found, registered
		}
	}
	if jsonSchema == nil {
		err = fmt.Errorf("no version of the subject %q fits the contract's schema: the schema registry at %s %w", subject, c.address, errNoFit)
	}
	return newestJSON, jsonSchema, err
}

func (c *Client) versions(ctx context.Context, subject string) ([]int, error) {
	c.asked.CompareAndSwap(nil, &subject)
	versions, err := c.api.SubjectVersions(ctx, subject)
	if err != nil {
		return nil, c.explain(ctx, fmt.Sprintf("look up the subject %q", subject), err)
	}
	return versions, nil
}

// add registers source, which is schema's own or one of its imports, after what that imports.
func (c *Client) add(ctx context.Context, subject string, schema *contract.Schema, source string, added map[string]sr.SubjectSchema) (sr.SubjectSchema, error) {
	if known, ok := added[subject]; ok {
		return known, nil
	}
	added[subject] = sr.SubjectSchema{} // ends a cycle of imports, which the registry then refuses
	types := map[contract.SchemaFormat]sr.SchemaType{contract.Avro: sr.TypeAvro, contract.Protobuf: sr.TypeProtobuf, contract.JSONSchema: sr.TypeJSON}
	entry := sr.Schema{Schema: source, Type: types[schema.Format]}
	for _, statement := range regexp.MustCompile(`\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)`).FindAllStringSubmatch(source, -1) {
		if path := statement[1]; schema.Imports[path] != "" {
			imported, err := c.add(ctx, path, schema, schema.Imports[path], added)
			if err != nil {
				return imported, err
			}
			entry.References = append(entry.References, sr.SchemaReference{Name: path, Subject: path, Version: imported.Version})
		}
	}
	created, err := c.api.CreateSchema(ctx, subject, entry)
	if err != nil {
		return created, c.explain(ctx, fmt.Sprintf("register a schema under the subject %q", subject), err)
	}
	added[subject] = created
	return created, nil
}
