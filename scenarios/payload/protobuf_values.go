package payload

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Values differ from Protobuf's JSON mapping where that would surprise the author of a probe:
// 64-bit integers are numbers, and an Any is read without knowing its type.

// plainMessage gives every field that is set, and those whose zero cannot be told from unset.
func plainMessage(message protoreflect.Message, path []string) (any, error) {
	descriptor := message.Descriptor()
	if field := wrapped(descriptor); field != nil {
		return plainSingle(field, message.Get(field), path)
	}
	if jsonFormOf(descriptor) != nil {
		text, err := protojson.Marshal(message.Interface())
		if err != nil {
			return nil, obstaclef(path, "not a valid %s: %v", descriptor.Name(), err)
		}
		return ParseJSON(text)
	}
	object := map[string]any{}
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		if field.HasPresence() && !message.Has(field) {
			continue
		}
		value, err := plainField(field, message.Get(field), below(path, string(field.Name())))
		if err != nil {
			return nil, err
		}
		object[string(field.Name())] = value
	}
	return object, nil
}

func plainField(field protoreflect.FieldDescriptor, value protoreflect.Value, path []string) (_ any, err error) {
	switch {
	case field.IsMap():
		entries := map[string]any{}
		value.Map().Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
			entries[key.String()], err = plainSingle(field.MapValue(), entry, below(path, key.String()))
			return err == nil
		})
		return entries, err
	case field.IsList():
		items := make([]any, value.List().Len())
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = plainSingle(field, value.List().Get(i), below(path, strconv.Itoa(i)))
		}
		return items, err
	}
	return plainSingle(field, value, path)
}

func plainSingle(field protoreflect.FieldDescriptor, value protoreflect.Value, path []string) (any, error) {
	switch native := value.Interface().(type) {
	case protoreflect.Message:
		return plainMessage(native, path)
	case protoreflect.EnumNumber:
		if known := field.Enum().Values().ByNumber(native); known != nil {
			return string(known.Name()), nil
		}
		return integer(int32(native)), nil
	case bool, string:
		return native, nil
	case []byte:
		return base64.StdEncoding.EncodeToString(native), nil
	case float32:
		return floatValue(float64(native), 32), nil
	case float64:
		return floatValue(native, 64), nil
	default:
		return json.Number(fmt.Sprint(native)), nil
	}
}

// fillMessage takes a value that the message's node has accepted.
func fillMessage(message protoreflect.Message, value any, path []string) error {
	descriptor := message.Descriptor()
	if field := wrapped(descriptor); field != nil {
		return fillField(message, field, value, path)
	}
	if jsonFormOf(descriptor) != nil {
		text, _ := marshalJSON(value)
		if err := protojson.Unmarshal(text, message.Interface()); err != nil {
			return obstaclef(path, "expected a %s, got %s", descriptor.Name(), excerpt(value))
		}
		return nil
	}
	object := value.(map[string]any)
	for _, name := range sortedKeys(object) {
		if err := fillField(message, descriptor.Fields().ByName(protoreflect.Name(name)), object[name], below(path, name)); err != nil {
			return err
		}
	}
	return nil
}

func fillField(message protoreflect.Message, field protoreflect.FieldDescriptor, value any, path []string) error {
	switch {
	case field.IsMap():
		entries := message.Mutable(field).Map()
		for name, entry := range value.(map[string]any) {
			key, ok := nativeKey(field.MapKey(), name)
			if !ok {
				return obstaclef(below(path, name), "expected a key of type %s", field.MapKey().Kind())
			}
			native, err := nativeSingle(field.MapValue(), entries.NewValue(), entry, below(path, name))
			if err != nil {
				return err
			}
			entries.Set(key, native)
		}
	case field.IsList():
		items := message.Mutable(field).List()
		for i, item := range value.([]any) {
			native, err := nativeSingle(field, items.NewElement(), item, below(path, strconv.Itoa(i)))
			if err != nil {
				return err
			}
			items.Append(native)
		}
	default:
		native, err := nativeSingle(field, message.NewField(field), value, path)
		if err != nil {
			return err
		}
		message.Set(field, native)
	}
	return nil
}

// nativeKey refuses a number that does not survive the key's type.
func nativeKey(field protoreflect.FieldDescriptor, name string) (protoreflect.MapKey, bool) {
	var value any = json.Number(name)
	switch field.Kind() {
	case protoreflect.StringKind:
		value = name
	case protoreflect.BoolKind:
		value = name == "true"
	}
	native, err := nativeSingle(field, field.Default(), value, nil)
	return native.MapKey(), err == nil && native.MapKey().String() == name
}

// nativeSingle gives value in the Go type of blank.
func nativeSingle(field protoreflect.FieldDescriptor, blank protoreflect.Value, value any, path []string) (protoreflect.Value, error) {
	native := value
	switch blank := blank.Interface().(type) {
	case protoreflect.Message:
		return protoreflect.ValueOfMessage(blank), fillMessage(blank, value, path)
	case protoreflect.EnumNumber:
		native = field.Enum().Values().ByName(protoreflect.Name(value.(string))).Number()
	case []byte:
		native = bytesOf(value)
	case float32:
		native = float32(floatOf(value))
	case float64:
		native = floatOf(value)
	case int32:
		native = int32(int64Of(value))
	case int64:
		native = int64Of(value)
	case uint32:
		native = uint32(int64Of(value))
	case uint64:
		native = ratOf(value.(json.Number)).Num().Uint64()
	}
	return protoreflect.ValueOf(native), nil
}
