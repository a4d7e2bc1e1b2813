package payload

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"example.com/contract-test/scenarios/contract"
)

// protobufCodec is Protobuf's binary encoding.
type protobufCodec struct {
	*JSONSchema
	// writable accepts all that can be encoded, which includes a message that lacks a required field.
	writable *JSONSchema
	message  protoreflect.MessageDescriptor
}

func compileProtobuf(schema *contract.Schema) (*protobufCodec, error) {
	file, absent, err := compileProtoFile(schema)
	if err != nil {
		return nil, err
	}
	message, err := rootMessage(file)
	if err != nil {
		return nil, err
	}
	codec := &protobufCodec{protoSchema(message, true), protoSchema(message, false), message}
	for _, path := range absent {
		if strings.HasSuffix(path, "validate/validate.proto") {
			codec.warnings = append(codec.warnings, "the rules of "+path+" are not enforced")
		}
	}
	return codec, nil
}

func (c *protobufCodec) Break(valid any) []Broken {
	return c.breakWhere(valid, func(variant any) bool {
		_, err := c.Encode(variant)
		return err == nil
	})
}

func (c *protobufCodec) Garble(token string) []Garbled { return refused(c, endlessVarint(token)) }

func (c *protobufCodec) Encode(value any) ([]byte, error) {
	if err := encodable(c.writable, value); err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(c.message)
	if err := fillMessage(message, value, nil); err != nil {
		return nil, err
	}
	// Appending to an empty slice keeps an empty body from becoming a tombstone.
	return proto.MarshalOptions{AllowPartial: true, Deterministic: true}.MarshalAppend([]byte{}, message)
}

func (c *protobufCodec) Decode(data []byte) (any, error) { return decodeProtobuf(c.message, data) }

func decodeProtobuf(descriptor protoreflect.MessageDescriptor, data []byte) (any, error) {
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: maxNesting / 2}).Unmarshal(data, message); err != nil {
		return nil, undecodable("Protobuf", data, err)
	}
	return plainMessage(message, nil)
}

// lacksField names a field of reader that data written as writer cannot carry. Values cannot show
// this: Protobuf reads an absent field as zero. Fields declared optional may be absent.
func lacksField(writer, reader protoreflect.MessageDescriptor, path []string, seen map[[2]protoreflect.FullName]bool) error {
	pair := [2]protoreflect.FullName{writer.FullName(), reader.FullName()}
	if seen[pair] {
		return nil
	}
	seen[pair] = true
	for i := range reader.Fields().Len() {
		wanted := reader.Fields().Get(i)
		at, written := below(path, string(wanted.Name())), writer.Fields().ByNumber(wanted.Number())
		switch {
		case written == nil && wanted.HasOptionalKeyword() && writer.Fields().ByName(wanted.Name()) == nil:
		case written == nil || written.Name() != wanted.Name():
			return fmt.Errorf("lacks the field %s (number %d)", describePath(at), wanted.Number())
		case describeField(written) != describeField(wanted):
			return fmt.Errorf("has the field %s as %s, not %s", describePath(at), describeField(written), describeField(wanted))
		case wanted.Message() != nil:
			if err := lacksField(written.Message(), wanted.Message(), at, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

func describeField(field protoreflect.FieldDescriptor) string {
	if field.Cardinality() == protoreflect.Repeated {
		return "repeated " + field.Kind().String()
	}
	return field.Kind().String()
}

// readsFrom says why the codec cannot read what is written as writer, if so.
func (c *protobufCodec) readsFrom(writer protoreflect.MessageDescriptor) error {
	return lacksField(writer, c.message, nil, map[[2]protoreflect.FullName]bool{})
}

// counterpartIn gives the message of file that has the name and the fields of the codec's, or nil.
func (c *protobufCodec) counterpartIn(file protoreflect.FileDescriptor) protoreflect.MessageDescriptor {
	for _, message := range messagesIn(file.Messages()) {
		if message.Name() == c.message.Name() && c.readsFrom(message) == nil {
			return message
		}
	}
	return nil
}
