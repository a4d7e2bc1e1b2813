//go:build shared

package payload_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// publicMessages gives the messages of every document that the manifest marks valid, each named
// after its document.
func publicMessages() []*contract.Message {
	folder := filepath.Join(sharedDir(), "specs")
	var messages []*contract.Message
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(folder, "MANIFEST.tsv"))))) {
		columns := strings.Split(strings.TrimSpace(line), "\t")
		if columns[len(columns)-1] != "valid" {
			continue
		}
		document, diagnostics := asyncapi.Load(context.Background(), filepath.Join(folder, columns[0]), asyncapi.Options{AllowRefsIn: []string{folder}})
		Expect(document).NotTo(BeNil(), "%s: %v", columns[0], diagnostics)
		var all []*contract.Message
		for _, operation := range document.Operations {
			all = append(all, operation.Input.Messages...)
			if operation.Reply != nil {
				all = append(all, operation.Reply.Messages...)
			}
			if operation.Retry != nil {
				all = append(all, operation.Retry.Messages...)
			}
			if operation.DeadLetter != nil {
				all = append(all, operation.DeadLetter.Messages...)
			}
		}
		for _, send := range document.Sends {
			all = append(all, send.Messages...)
		}
		for i, message := range all {
			if slices.Index(all, message) == i {
				named := *message
				named.Name = columns[0] + ": " + message.Name
				messages = append(messages, &named)
			}
		}
	}
	Expect(len(messages)).To(BeNumerically(">", 100))
	return messages
}

// exercise takes one generated message, and each broken variant of it, over the wire and back.
func exercise(message *contract.Message, codec payload.Codec, seed uint64) error {
	headers := must(payload.CompileHeaders(message.Headers))
	values, err := headers.Generate(seeded(seed))
	if err != nil {
		return fmt.Errorf("headers: %w", err)
	}
	wire := map[string][]byte{}
	for name, value := range values {
		wire[name] = payload.HeaderBytes(value)
	}
	Expect(headers.Validate(wire)).To(BeEmpty(), message.Name)

	value, err := codec.Generate(seeded(seed))
	if err != nil {
		return err
	}
	Expect(codec.Validate(value)).To(BeEmpty(), message.Name)
	Expect(codec.Decode(must(codec.Encode(value)))).To(equalTo(value), message.Name)
	for _, broken := range codec.Break(value) {
		Expect(codec.Validate(must(codec.Decode(must(codec.Encode(broken.Value)))))).NotTo(BeEmpty(), "%s: %s", message.Name, broken.Defect)
	}
	return nil
}

var _ = It("generates, breaks and validates every message of the public documents", func() {
	var failures, unreadable []string
	messages := publicMessages()
	for _, message := range messages {
		codec, err := payload.For(message)
		if errors.Is(err, payload.ErrUnreadable) {
			unreadable = append(unreadable, fmt.Sprint(message.Name, ": ", err))
			continue
		}
		for seed := uint64(0); err == nil && seed < 10; seed++ {
			err = exercise(message, codec, seed)
		}
		if err != nil {
			failures = append(failures, fmt.Sprint(message.Name, ": ", err))
		}
	}
	GinkgoWriter.Println(strings.Join(unreadable, "\n"))
	AddReportEntry(fmt.Sprintf("%d messages, %d in a format that is not read", len(messages), len(unreadable)))
	Expect(failures).To(BeEmpty())
})
