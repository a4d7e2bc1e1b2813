//go:build shared

package scenarios_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("plans every public document that the official parser accepts", func() {
	Expect(os.Getenv("SHARED_DIR")).NotTo(BeEmpty(), "set SHARED_DIR to the folder that holds specs/")
	specs := filepath.Join(os.Getenv("SHARED_DIR"), "specs")
	const path, receives, verdict = 0, 5, 7
	messages := 0
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(specs, "MANIFEST.tsv"))))) {
		row := strings.Split(strings.TrimSpace(line), "\t")
		if row[verdict] != "valid" || row[receives] == "0" {
			continue
		}
		By(row[path])
		loaded, diagnostics := asyncapi.Load(context.Background(), filepath.Join(specs, row[path]), asyncapi.Options{})
		Expect(loaded).NotTo(BeNil(), "%v", diagnostics)
		for _, operation := range must(scenarios.Build(loaded, &scenarios.Codecs{}, scenarios.Options{Seed: 1})).Operations {
			expectTrueToKind(operation)
			for index, message := range operation.Input.Messages {
				isJSON := message.ContentType == "" || strings.Contains(message.ContentType, "json")
				if isJSON && message.Payload != nil && message.Payload.Format == contract.JSONSchema {
					messages++
					Expect(operation.Scenarios).To(ContainElement(And(HaveField("Kind", scenarios.Valid), HaveField("Probe.Message", index))), "%v", operation.Notes)
				}
			}
		}
	}
	Expect(messages).To(BeNumerically(">", 50))
})
