package payload

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/contract-test/scenarios/contract"
)

// Framing is what a schema registry has said, as plain data, so that a saved run needs no registry.
type Framing struct {
	// ID is that of the message's schema. Only Encode and Garble need it.
	ID ID `json:"id,omitempty"`
	// Writers holds the registry's schemas by id: that of ID, and those of the records to decode.
	Writers map[ID]contract.Schema `json:"writers,omitempty"`
}

// FramingOf is the Framing that knows one id. Writer is nil if that is the contract's own schema.
func FramingOf(id ID, writer *contract.Schema) Framing {
	if writer == nil {
		return Framing{ID: id}
	}
	return Framing{ID: id, Writers: map[ID]contract.Schema{id: *writer}}
}

// UnknownSchemaID names the garbled bytes whose only fault is their id.
const UnknownSchemaID = "unknown schema id"

// Framed is For in the Confluent wire format. Where the Kafka binding puts the id in a header the
// payload has no frame; see IDHeader and UnderHeader.
func Framed(message *contract.Message, framing Framing) (Codec, error) {
	c, err := newFramedCodec(message, framing)
	if err != nil {
		return nil, err
	}
	// The registry took the schema, so that we cannot compile it is no fault of the service's.
	if _, err := c.writer(c.id); errors.Is(err, ErrUnreadable) {
		return nil, fmt.Errorf("the schema with id %s: %w", c.id, err)
	}
	if IDInHeader(message) {
		return headerCodec{c.Codec, c, c.frame(c.id)}, nil
	}
	return c, nil
}

type framedCodec struct {
	Codec
	// format is empty for a message without a schema, which may be written in any.
	format contract.SchemaFormat
	id     ID
	// indexes lead to a Protobuf message within its file.
	indexes []int
	writers map[ID]func() (writer, error)
}

// writer is a compiled schema of the registry. JSON needs none to be read.
type writer struct {
	avro  *avroCodec
	proto protoreflect.FileDescriptor
}

func newFramedCodec(message *contract.Message, framing Framing) (*framedCodec, error) {
	if encoding := message.Registry.IDEncoding; !IDInHeader(message) && encoding != "" && !FourByteIDs(encoding) {
		return nil, fmt.Errorf("%w: schemaIdPayloadEncoding %q; ids of four bytes can be read", ErrUnreadable, encoding)
	}
	codec, err := For(message)
	if err != nil {
		return nil, err
	}
	c := &framedCodec{Codec: codec, id: framing.ID, writers: map[ID]func() (writer, error){}}
	if message.Payload != nil {
		c.format = message.Payload.Format
	}
	for id, schema := range framing.Writers {
		c.writers[id] = sync.OnceValues(func() (writer, error) { return c.compileWriter(&schema) })
	}
	switch codec := codec.(type) {
	case textCodec:
		c.Codec = jsonCodec{codec.JSONSchema}
	case *protobufCodec:
		// The registry's file may hold its messages in another order than the document's.
		registered := codec.message
		if own, err := c.writer(c.id); err == nil && own.proto != nil && codec.counterpartIn(own.proto) != nil {
			registered = codec.counterpartIn(own.proto)
		}
		for d := protoreflect.Descriptor(registered); d.Parent() != nil; d = d.Parent() {
			c.indexes = slices.Insert(c.indexes, 0, d.Index())
		}
	}
	return c, nil
}

func (c *framedCodec) compileWriter(schema *contract.Schema) (w writer, err error) {
	switch {
	case schema.Format != c.format && c.format != "":
		return w, fmt.Errorf("it is %s, but the contract says %s", schema.Format, c.format)
	case schema.Format == contract.Avro:
		w.avro, err = compileAvro(schema.Source)
	case schema.Format == contract.Protobuf:
		w.proto, _, err = compileProtoFile(schema)
	}
	if err != nil {
		return w, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return w, nil
}

// writer gives no schema for the codec's own id if the registry's was not supplied: it is the contract's.
func (c *framedCodec) writer(id ID) (writer, error) {
	if compile, known := c.writers[id]; known {
		return compile()
	}
	if id != c.id || id == "" {
		return writer{}, errors.New("the registry has no such schema")
	}
	if codec, ok := c.Codec.(*protobufCodec); ok {
		return writer{proto: codec.message.ParentFile()}, nil
	}
	own, _ := c.Codec.(*avroCodec)
	return writer{avro: own}, nil
}

func (c *framedCodec) Encode(value any) ([]byte, error) {
	body, err := c.Codec.Encode(value)
	if err != nil {
		return nil, err
	}
	return append(c.frame(c.id), body...), nil
}

var errNull = errors.New("the value is null")

func (c *framedCodec) Decode(data []byte) (any, error) {
	id, body, err := new(sr.ConfluentHeader).DecodeID(data)
	switch {
	case data == nil:
		return nil, errNull
	case err != nil && c.holdsMessage(string(data)):
		return nil, errors.New("encoded twice: a framed message was written again as base64")
	case err != nil && len(data) > 0 && data[0] != 0:
		return nil, fmt.Errorf("wrong magic byte: a schema registry's frame starts with 0x00, not %#02x", data[0])
	case err != nil:
		return nil, fmt.Errorf("%d bytes are too few for a schema registry's frame", len(data))
	}
	return c.decodeAfterID(NumberID(id), body)
}

func (c *framedCodec) decodeAfterID(id ID, body []byte) (any, error) {
	value, err := c.decodeBody(id, body)
	if text, isText := value.(string); (err != nil && c.isFramed(body)) || (isText && c.holdsMessage(text) && len(c.Validate(text)) > 0) {
		return nil, fmt.Errorf("encoded twice: the value written with schema id %s is itself an encoded message", id)
	}
	if err != nil {
		return nil, fmt.Errorf("written with schema id %s: %w", id, err)
	}
	return value, nil
}

// isFramed asks for a likely id, since a body may start with a zero byte of its own.
func (c *framedCodec) isFramed(data []byte) bool {
	number, ok := prefixID(data)
	return ok && number > 0 && (NumberID(number) == c.id || number < 1<<16 || c.writers[NumberID(number)] != nil)
}

// holdsMessage says whether text is a frame, as it is or in base64.
func (c *framedCodec) holdsMessage(text string) bool {
	data, _ := base64.StdEncoding.DecodeString(text)
	return c.isFramed(data) || c.isFramed([]byte(text))
}

func (c *framedCodec) decodeBody(id ID, body []byte) (any, error) {
	w, err := c.writer(id)
	if err != nil {
		return nil, err
	}
	if w.avro != nil {
		value, err := w.avro.Decode(body)
		if own, isAvro := c.Codec.(*avroCodec); isAvro {
			own.root.followAliases(value)
		}
		return c.withoutUnknownFields(value), err
	}
	if w.proto != nil {
		return c.decodeIndexed(w.proto, body)
	}
	value, err := c.Codec.Decode(body)
	if text, _ := value.(string); len(text) > 0 && text[0] == '{' && json.Valid([]byte(text)) && len(c.Validate(text)) > 0 {
		return nil, errors.New("encoded twice: the value is JSON inside a JSON string")
	}
	return value, err
}

// withoutUnknownFields drops from value, in place, what a newer writer has added to its records.
func (c *framedCodec) withoutUnknownFields(value any) any {
	for _, violation := range c.Validate(value) {
		if last := len(violation.Path) - 1; violation.Expected == nothingHere && last >= 0 {
			parent, _ := At(value, violation.Path[:last])
			if record, ok := parent.(map[string]any); ok {
				delete(record, violation.Path[last])
			}
		}
	}
	return value
}

// decodeIndexed gives, beside the error for a foreign message, its value for the caller to look at.
func (c *framedCodec) decodeIndexed(file protoreflect.FileDescriptor, data []byte) (any, error) {
	indexes, body, err := new(sr.ConfluentHeader).DecodeIndex(data, maxNesting)
	if err != nil {
		return nil, errors.New("the Protobuf message indexes are cut off or too many")
	}
	var message protoreflect.MessageDescriptor
	messages := file.Messages()
	for _, index := range indexes {
		if index < 0 || index >= messages.Len() {
			return nil, fmt.Errorf("it has no Protobuf message at the indexes %s", shorten(fmt.Sprint(indexes)))
		}
		message = messages.Get(index)
		messages = message.Messages()
	}
	codec, hasSchema := c.Codec.(*protobufCodec)
	if !hasSchema {
		return decodeProtobuf(message, body)
	}
	if err := codec.readsFrom(message); err != nil {
		foreign, _ := decodeProtobuf(message, body)
		if object, _ := foreign.(map[string]any); len(object) == 1 {
			foreign = object[sortedKeys(object)[0]] // an envelope of one field may hold the real message
		}
		return foreign, fmt.Errorf("its message %s %w", message.Name(), err)
	}
	return codec.Decode(body)
}

func (c *framedCodec) Garble(token string) []Garbled {
	var candidates []Garbled
	for _, garbled := range c.Codec.Garble(token) {
		candidates = append(candidates, Garbled{garbled.Name, append(c.frame(c.id), garbled.Bytes...)})
	}
	whole, cut := c.bodiesHolding(token)
	return refused(c, append(candidates,
		// Not 0x01, which newer clients read as a frame with a GUID.
		Garbled{"wrong magic byte", slices.Concat([]byte{0x7f}, c.frame(c.id)[1:], whole)},
		Garbled{UnknownSchemaID, append(c.frame(NumberID(unknownID)), whole...)},
		Garbled{"cut-off body", append(c.frame(c.id), cut...)},
	)...)
}

// bodiesHolding gives a valid body with token in one of its strings, and that body cut inside the
// string. If no string can take the token, it follows the body.
func (c *framedCodec) bodiesHolding(token string) (whole, cut []byte) {
	valid, err := c.Generate(rand.New(rand.NewPCG(0, 0)))
	if err != nil {
		return []byte(token), []byte(token)
	}
	for _, at := range sitesIn(anyValue(), valid) {
		if typeOf(at.value) != "string" {
			continue
		}
		marked, _ := With(valid, at.path, token+"-end")
		if body, err := c.Codec.Encode(marked); err == nil && bytes.Contains(body, []byte(token)) {
			return body, body[:bytes.Index(body, []byte(token))+len(token)]
		}
	}
	body, _ := c.Codec.Encode(valid)
	return slices.Concat(body, []byte(token)), slices.Concat(body[:len(body)/2], []byte(token))
}

// anyValue is a schema that reaches into every field and item, and allows all.
func anyValue() *node {
	n := &node{}
	n.additionalProperties, n.items = n, n
	return n
}
