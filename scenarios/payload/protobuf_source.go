package payload

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"example.com/contract-test/scenarios/contract"
)

// protoRoot names the schema's own text in errors. No import path has a space.
const protoRoot = "the schema"

// compileProtoFile also gives the imports that are not at hand. They are read as empty, which is
// enough for those that only define options.
func compileProtoFile(schema *contract.Schema) (file protoreflect.FileDescriptor, absent []string, err error) {
	find := func(path string) (protocompile.SearchResult, error) {
		if path == protoRoot {
			return parseProto(path, schema.Source)
		}
		if builtIn, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil {
			return protocompile.SearchResult{Desc: builtIn}, nil
		}
		if source, builtIn := confluentFiles[path]; builtIn {
			return parseProto(path, `syntax = "proto3"; `+source)
		}
		source, supplied := schema.Imports[path]
		if !supplied {
			absent = append(absent, path)
		}
		return parseProto(path, source)
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(find), MaxParallelism: 1, SourceInfoMode: protocompile.SourceInfoStandard}
	files, err := compiler.Compile(context.Background(), protoRoot)
	if err != nil && len(absent) > 0 {
		return nil, nil, fmt.Errorf("not a Protobuf schema: %w (not found: %s)", err, strings.Join(absent, ", "))
	} else if err != nil {
		return nil, nil, fmt.Errorf("not a Protobuf schema: %w", err)
	}
	slices.Sort(absent)
	return files[0], absent, nil
}

// parseProto is as lenient about labels as AsyncAPI's own parser, and drops custom options.
func parseProto(path, source string) (protocompile.SearchResult, error) {
	if file, isSerialized := deserializeProto(source); isSerialized {
		file.Name = &path
		addJSONNames(file.MessageType)
		return protocompile.SearchResult{Proto: file}, nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(source), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	file, lacksLabels := result.FileDescriptorProto(), false
	err = protorange.Range(file.ProtoReflect(), func(values protopath.Values) error {
		if message, isMessage := values.Index(-1).Value.Interface().(protoreflect.Message); isMessage {
			dropCustomOptions(message)
			if field, isField := message.Interface().(*descriptorpb.FieldDescriptorProto); isField {
				lacksLabels = lacksLabels || (field.Label == nil && field.OneofIndex == nil)
				if field.Label == nil || (file.GetSyntax() == "proto3" && field.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REQUIRED) {
					field.Label = descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()
				}
			}
		}
		return nil
	})
	if lacksLabels && tree.Syntax == nil && tree.Edition == nil {
		return parseProto(path, `syntax = "proto3"; `+source)
	}
	return protocompile.SearchResult{ParseResult: result}, err
}

func dropCustomOptions(options protoreflect.Message) {
	field := options.Descriptor().Fields().ByName("uninterpreted_option")
	if field == nil {
		return
	}
	list, kept := options.Mutable(field).List(), 0
	for i := range list.Len() {
		if option := list.Get(i); !option.Message().Interface().(*descriptorpb.UninterpretedOption).GetName()[0].GetIsExtension() {
			list.Set(kept, option)
			kept++
		}
	}
	list.Truncate(kept)
}

// deserializeProto reads a file descriptor in base64, as Confluent's clients outside Java register it.
func deserializeProto(source string) (*descriptorpb.FileDescriptorProto, bool) {
	file := &descriptorpb.FileDescriptorProto{}
	data, err := base64.StdEncoding.DecodeString(source)
	return file, err == nil && len(data) > 0 && proto.Unmarshal(data, file) == nil
}

// addJSONNames puts back what Python's generated code leaves out, and the compiler cannot do without.
func addJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		addJSONNames(message.NestedType)
		for _, field := range message.Field {
			words := strings.Split(field.GetName(), "_")
			for i, word := range words {
				if i > 0 && word != "" {
					words[i] = strings.ToUpper(word[:1]) + word[1:]
				}
			}
			if field.JsonName == nil {
				field.JsonName = new(strings.Join(words, ""))
			}
		}
	}
}

// SerializedProtobuf gives a Protobuf schema in the form that a registry calls "serialized".
func SerializedProtobuf(schema *contract.Schema) (string, error) {
	if _, isSerialized := deserializeProto(schema.Source); isSerialized {
		return schema.Source, nil
	}
	compiled, _, err := compileProtoFile(schema)
	if err != nil {
		return "", err
	}
	file := protodesc.ToFileDescriptorProto(compiled)
	file.Name, file.SourceCodeInfo = new("default"), nil
	data, err := proto.Marshal(file)
	return base64.StdEncoding.EncodeToString(data), err
}

// rootMessage gives the message that no other one uses, or of several the one marked @RootNode.
func rootMessage(file protoreflect.FileDescriptor) (protoreflect.MessageDescriptor, error) {
	all := messagesIn(file.Messages())
	used := map[protoreflect.FullName]bool{}
	for _, message := range all {
		if strings.Contains(commentOn(message), "@RootNode") {
			return message, nil
		}
		for i := range message.Fields().Len() {
			if target := elementOf(message.Fields().Get(i)).Message(); target != nil && target.FullName() != message.FullName() {
				used[target.FullName()] = true
			}
		}
	}
	var roots []protoreflect.MessageDescriptor
	var names []string
	for _, message := range all {
		if !used[message.FullName()] && message.Parent().FullName() == file.FullName() {
			roots, names = append(roots, message), append(names, string(message.Name()))
		}
	}
	const remedy = "put the comment // @RootNode above the one that is sent"
	switch {
	case len(all) == 0:
		return nil, errors.New("the Protobuf schema has no message")
	case len(roots) == 0:
		return nil, errors.New("every Protobuf message is part of another; " + remedy)
	case len(roots) > 1:
		return nil, fmt.Errorf("any of the Protobuf messages %s could be the payload; %s", strings.Join(names, ", "), remedy)
	}
	return roots[0], nil
}

// messagesIn includes nested messages.
func messagesIn(messages protoreflect.MessageDescriptors) []protoreflect.MessageDescriptor {
	var all []protoreflect.MessageDescriptor
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			all = append(append(all, message), messagesIn(message.Messages())...)
		}
	}
	return all
}

// elementOf gives the field that describes a map's values, and any other field itself.
func elementOf(field protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if field.IsMap() {
		return field.MapValue()
	}
	return field
}

func commentOn(descriptor protoreflect.Descriptor) string {
	location := descriptor.ParentFile().SourceLocations().ByDescriptor(descriptor)
	return location.LeadingComments + "\n" + location.TrailingComments
}
