package payload

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode/utf8"

	"example.com/contract-test/scenarios/contract"
)

// Check reports what makes a schema unusable, and warns of what in it is not enforced.
// A format that cannot be read is neither: For reports it.
func Check(schema *contract.Schema) (warnings []string, err error) {
	codec, err := For(&contract.Message{Payload: schema})
	if errors.Is(err, ErrUnreadable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return codec.(interface{ unenforced() []string }).unenforced(), nil
}

func (s *JSONSchema) unenforced() []string { return s.warnings }

// For gives the codec of a message's payload. The error wraps ErrUnreadable if there is none.
func For(message *contract.Message) (Codec, error) {
	// The content type is not asked about these: it is often the document's default, meant for others.
	if schema := message.Payload; schema != nil && !schema.Unfetched() {
		switch schema.Format {
		case contract.Avro:
			return asCodec(compileAvro(schema.Source))
		case contract.Protobuf:
			return asCodec(compileProtobuf(schema))
		}
	}
	schema, err := jsonSchemaOf(message.Payload)
	if err != nil {
		return nil, err
	}
	mediaType, _, _ := strings.Cut(strings.ToLower(message.ContentType), ";")
	switch mediaType = strings.TrimSpace(mediaType); {
	case mediaType == "text/plain" || (mediaType == "" && schema.isString()):
		return textCodecFor(schema), nil
	case mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json"):
		return jsonCodec{schema}, nil
	}
	return nil, fmt.Errorf("%w: content type %q", ErrUnreadable, message.ContentType)
}

// asCodec keeps a nil pointer from becoming a Codec that is not nil.
func asCodec[C Codec](codec C, err error) (Codec, error) {
	if err != nil {
		return nil, err
	}
	return codec, nil
}

// jsonSchemaOf gives a schema that allows anything for nil.
func jsonSchemaOf(schema *contract.Schema) (*JSONSchema, error) {
	switch {
	case schema == nil:
		return newJSONSchema(&node{}, nil), nil
	case schema.Unfetched():
		return nil, fmt.Errorf("%w: the schema is at %s in a schema registry, and was not fetched", ErrUnreadable, schema.RegistryPath)
	case schema.Format != contract.JSONSchema:
		return nil, fmt.Errorf("%w: schema format %q", ErrUnreadable, schema.Format)
	}
	return CompileJSONSchema(schema.Source)
}

const unparseable = "unparseable bytes"

type jsonCodec struct{ *JSONSchema }

// JSON gives the codec of JSON that keeps a schema.
func JSON(schema *JSONSchema) Codec { return jsonCodec{schema} }

func (jsonCodec) Encode(value any) ([]byte, error) { return marshalJSON(value) }
func (jsonCodec) Decode(data []byte) (any, error)  { return ParseJSON(data) }

func (jsonCodec) Garble(token string) []Garbled {
	return []Garbled{{unparseable, []byte("{not json " + token)}, {"bytes that are no text", []byte("{caf\xe9 " + token)}}
}

// textCodecFor gives JSON where the schema rules out strings: a number is the same in both, and
// an object has no other form as text.
func textCodecFor(schema *JSONSchema) Codec {
	if !shapeOf(schema.root).allows("string") {
		return jsonCodec{schema}
	}
	return textCodec{schema, newJSONSchema(&node{types: []string{"string"}, allOf: []*node{schema.root}}, nil)}
}

type textCodec struct {
	*JSONSchema
	stringsOnly *JSONSchema
}

func (c textCodec) Generate(random *rand.Rand) (any, error) { return c.stringsOnly.Generate(random) }
func (textCodec) Garble(string) []Garbled                   { return nil }

func (c textCodec) Break(valid any) []Broken {
	return c.breakWhere(valid, func(variant any) bool { return typeOf(variant) == "string" })
}

func (textCodec) Encode(value any) ([]byte, error) { return HeaderBytes(value), nil }

func (textCodec) Decode(data []byte) (any, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not text: not valid UTF-8")
	}
	return string(data), nil
}
