package payload_test

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

var _ = Describe("a writer's schema", func() {
	message := &contract.Message{Payload: protoSchema(`syntax = "proto3"; message Order { string order_id = 1; string note = 2; }`)}

	It("may be a descriptor without JSON names, as Python registers it", func() {
		file := &descriptorpb.FileDescriptorProto{}
		Expect(proto.Unmarshal(must(base64.StdEncoding.DecodeString(must(payload.SerializedProtobuf(message.Payload)))), file)).To(Succeed())
		for _, field := range file.MessageType[0].Field {
			field.JsonName = nil
		}
		codec := must(payload.Framed(message, payload.FramingOf("7", protoSchema(base64.StdEncoding.EncodeToString(must(proto.Marshal(file)))))))
		Expect(codec.Decode([]byte("\x00\x00\x00\x00\x07\x00\x0a\x01a"))).To(HaveKeyWithValue("order_id", "a"))
	})

	It("that we cannot compile leaves the payload unread, not wrong", func() {
		_, err := payload.Framed(message, payload.FramingOf("7", protoSchema("message {")))
		Expect(err).To(MatchError(payload.ErrUnreadable))
	})
})
