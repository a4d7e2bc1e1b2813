//go:build shared

package scenarios_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

var _ = It("plans every public document that the official parser accepts", func() {
	Expect(os.Getenv("SHARED_DIR")).NotTo(BeEmpty(), "set SHARED_DIR to the folder that holds specs/")
	specs := filepath.Join(os.Getenv("SHARED_DIR"), "specs")
	const path, receives, verdict = 0, 5, 7
	messages, binaryDocuments := 0, 0
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(specs, "MANIFEST.tsv"))))) {
		row := strings.Split(strings.TrimSpace(line), "\t")
		if row[verdict] != "valid" || row[receives] == "0" {
			continue
		}
		By(row[path])
		loaded, diagnostics := asyncapi.Load(context.Background(), filepath.Join(specs, row[path]), asyncapi.Options{AllowRefsIn: []string{specs}})
		Expect(loaded).NotTo(BeNil(), "%v", diagnostics)
		if slices.ContainsFunc(scenarios.AllMessages(loaded), func(m *contract.Message) bool { return m.Payload.Binary() }) {
			binaryDocuments++
			expectPlansFramed(filepath.Join(specs, row[path]))
		}
		for _, operation := range must(scenarios.Build(loaded, &scenarios.Codecs{}, scenarios.Options{Seed: 1})).Operations {
			expectTrueToKind(operation)
			for index, message := range operation.Input.Messages {
				isJSON := message.ContentType == "" || strings.Contains(message.ContentType, "json")
				if message.Payload.Binary() && !message.Payload.Unfetched() || isJSON && message.Payload != nil && message.Payload.Format == contract.JSONSchema {
					messages++
					Expect(operation.Scenarios).To(ContainElement(And(HaveField("Kind", scenarios.Valid), HaveField("Probe.Message", index))), "%v", operation.Notes)
				}
			}
		}
	}
	Expect(messages).To(BeNumerically(">", 50))
	Expect(binaryDocuments).To(BeNumerically(">", 0))
	AddReportEntry(fmt.Sprintf("%d documents with Avro or Protobuf and a receive operation", binaryDocuments))
})

func expectPlansFramed(path string) {
	loaded, _ := asyncapi.Load(context.Background(), path, asyncapi.Options{})
	for _, message := range scenarios.AllMessages(loaded) {
		message.Registry.Framed = scenarios.NeedsRegistry(message)
	}
	for _, operation := range must(scenarios.Build(loaded, &scenarios.Codecs{}, scenarios.Options{Seed: 1})).Operations {
		GinkgoWriter.Println(path, operation.Name, len(operation.Scenarios), operation.Notes)
		if scenarios.Unfetched(operation.Input) != nil {
			Expect(operation.Notes).To(ContainElement(ContainSubstring("was not fetched")))
		} else if slices.ContainsFunc(operation.Input.Messages, func(m *contract.Message) bool { return m.Payload.Binary() }) {
			Expect(operation.Scenarios).To(ContainElements(HaveField("Kind", scenarios.Valid), HaveField("Name", "wrong magic byte"), HaveField("Name", "unknown schema id")))
		}
	}
}
