//go:build shared

package payload_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"gopkg.in/yaml.v3"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
	"example.com/contract-test/scenarios/payload/registry"
)

// relayJob and relayAnswer are what testdata/relay.py reads and writes.
type relayJob struct {
	Schema   *contract.Schema `json:"schema"`
	Name     string           `json:"name"`
	Messages [][]byte         `json:"messages"`
	Registry string           `json:"registry,omitempty"`
	Header   string           `json:"header,omitempty"`
	ID       []byte           `json:"id,omitempty"`
}

type relayAnswer struct {
	Data  []byte
	Error string
}

var _ = Describe("Python's libraries", Ordered, ContinueOnFailure, func() {
	ctx := context.Background()
	venv := filepath.Join("..", "..", ".cache", "payload-venv")
	run := func(input []byte, name string, arguments ...string) []byte {
		command := exec.Command(name, arguments...)
		command.Stdin, command.Stderr = bytes.NewReader(input), GinkgoWriter
		return must(command.Output())
	}
	relay := func(job relayJob) []relayAnswer {
		job.Name, _ = payload.RecordName(job.Schema)
		var answers []relayAnswer
		Expect(json.Unmarshal(run(must(json.Marshal(job)), filepath.Join(venv, "bin", "python"), "testdata/relay.py"), &answers)).To(Succeed())
		Expect(answers).To(HaveLen(len(job.Messages)))
		return answers
	}

	BeforeAll(func() {
		run(nil, "../../fixtures/services/venv.sh", venv, "-r", "testdata/requirements.txt")
	})

	It("read what is generated for every public Avro and Protobuf schema, and refuse what is garbled", func() {
		schemas := []*contract.Schema{avroSchema(everyAvroType), protoSchema(everyProtoType)}
		for _, file := range must(filepath.Glob(filepath.Join(sharedDir(), "specs", "*", "*", "*", "*", "*.avsc"))) {
			schemas = append(schemas, avroSchema(string(must(os.ReadFile(file)))))
		}
		// Not through the loader, which leaves out a message that no operation uses.
		for _, file := range must(filepath.Glob(filepath.Join(sharedDir(), "specs", "*protobuf*", "*", "*", "*.yaml"))) {
			var document struct {
				Components map[string]map[string]struct {
					Payload any
					Schema  string
				}
			}
			Expect(yaml.Unmarshal(must(os.ReadFile(file)), &document)).To(Succeed())
			for _, section := range document.Components {
				for _, component := range section {
					if source, isText := component.Payload.(string); isText || component.Schema != "" {
						schemas = append(schemas, protoSchema(cmp.Or(source, component.Schema)))
					}
				}
			}
		}
		AddReportEntry(fmt.Sprintf("%d schemas", len(schemas)))
		Expect(len(schemas)).To(BeNumerically(">=", 7))
		for _, schema := range schemas {
			codec := codecOf(schema)
			job := relayJob{Schema: schema, Messages: [][]byte{codec.Garble("token")[0].Bytes}}
			var values []any
			for seed := range uint64(10) {
				values = append(values, must(codec.Generate(seeded(seed))))
				job.Messages = append(job.Messages, must(codec.Encode(values[seed])))
			}
			answers := relay(job)
			Expect(answers[0].Error).NotTo(BeEmpty())
			for i, answer := range answers[1:] {
				Expect(answer.Error).To(BeEmpty())
				Expect(codec.Decode(answer.Data)).To(equalTo(values[i]))
			}
		}
	})

	DescribeTable("exchange messages through the embedded registry", func(schema *contract.Schema, idLocation string) {
		server := must(registry.Start(0))
		DeferCleanup(server.Close)
		client := must(registry.New(registry.Config{URL: server.URL(), Register: true}))
		message := &contract.Message{Payload: schema, Registry: contract.Registry{IDLocation: idLocation}}
		framing := must(client.Framing(ctx, "in", message, contract.InPayload))
		codec := must(payload.Framed(message, framing))
		value := must(codec.Generate(seeded(1)))
		job := relayJob{Schema: schema, Registry: server.URL(), Messages: [][]byte{must(codec.Encode(value))}}
		if job.ID = payload.IDHeader(codec); job.ID != nil {
			job.Header = payload.ValueIDHeader
		}
		for _, garbled := range codec.Garble("token") {
			job.Messages = append(job.Messages, garbled.Bytes)
		}

		answers := relay(job)
		Expect(answers[0].Error).To(BeEmpty())
		Expect(answers[1:]).To(HaveEach(HaveField("Error", Not(BeEmpty()))))
		id := payload.Wire{Payload: answers[0].Data}.ID(&contract.Message{})
		framing.Writers[id] = *must(client.ByID(ctx, id))
		Expect(must(payload.Framed(&contract.Message{Payload: schema}, framing)).Decode(answers[0].Data)).To(equalTo(value))
	},
		Entry("in Avro", avroSchema(everyAvroType), ""),
		Entry("in Avro, with the id in a header", avroSchema(everyAvroType), "header"),
		Entry("in Protobuf", protoSchema(everyProtoType), ""),
		Entry("in Protobuf, with the id in a header", protoSchema(everyProtoType), "header"),
		Entry("in Protobuf with an import", &contract.Schema{Format: contract.Protobuf,
			Source:  `syntax = "proto3"; import "price.proto"; message Order { Price price = 1; }`,
			Imports: map[string]string{"price.proto": `syntax = "proto3"; message Price { int32 cents = 1; }`}}, ""),
		Entry("in Protobuf with Confluent's types", protoSchema(everyConfluentType), ""),
		Entry("in JSON", jsonSchema(orderSchema), ""),
	)
})
