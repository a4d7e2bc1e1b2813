package service_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/internal/service"
)

func unchanged(text string) string { return text }

var _ = Describe("a log", func() {
	It("keeps the last whole lines of any amount of output", func() {
		var log service.Log
		for i := range 50_000 {
			fmt.Fprint(&log, "line ")
			fmt.Fprint(&log, i, "\r\n")
		}
		lines := log.Lines(unchanged)
		Expect(lines).To(HaveLen(30))
		Expect([]string{lines[0], lines[29]}).To(HaveExactElements("line 49970", "line 49999"))
	})

	It("shortens a long line between characters, and only once secrets are out of it", func() {
		var log service.Log
		fmt.Fprintln(&log, strings.Repeat("x", 495)+"hunter2-secret"+strings.Repeat("é", 100))
		lines := log.Lines(strings.NewReplacer("hunter2-secret", "****").Replace)
		Expect(lines).To(HaveExactElements(And(HaveSuffix("x****..."), Satisfy(utf8.ValidString))))
	})

	It("shows no part of a line that it has cut", func() {
		var log service.Log
		fmt.Fprint(&log, strings.Repeat("secret", 50_000)+"\nlast\n")
		Expect(log.Lines(unchanged)).To(HaveExactElements("last"))
	})
})

var _ = It("runs a function until it is stopped", func() {
	instance := must(service.Func(func(ctx context.Context, env map[string]string) error {
		<-ctx.Done()
		return errors.New("left " + env["SERVERS"])
	}).Start(service.Settings{Env: map[string]string{"SERVERS": "here"}}))
	Expect(instance.Exited()).NotTo(BeClosed())
	instance.Stop()
	Expect(instance.Exited()).To(BeClosed())
	Expect(instance.Exit()).To(Equal("left here"))
})
