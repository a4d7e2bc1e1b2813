//go:build unix

package hooks_test

import (
	"context"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("commands", func() {
	var folder string
	commands := func(lines ...string) (list []contract.Hook) {
		for _, line := range lines {
			list = append(list, contract.Hook{Command: line, Position: contract.Position{File: filepath.Join(folder, "api.yaml")}})
		}
		return list
	}
	ran := func() string { return string(must(os.ReadFile(filepath.Join(folder, "ran")))) }

	BeforeEach(func() { folder = GinkgoT().TempDir() })

	It("run beside their document, before a probe until one fails", func(ctx SpecContext) {
		failures := hooks.Before(ctx, commands("echo a >>ran", "echo wrong hunter2; exit 4", "echo c >>ran"), redact)
		Expect(failures).To(HaveExactElements(history.HookFailure{Index: 1, Detail: "exit status 4; wrong ****"}))
		Expect(ran()).To(Equal("a\n"))
	})

	It("all run after a probe, even when one fails or the run was interrupted", func(ctx SpecContext) {
		interrupted, cancel := context.WithCancel(ctx)
		cancel()
		list := commands("exit 1", "echo b >>ran")
		list[1].Wait = time.Hour
		Expect(hooks.Before(interrupted, list[1:], redact)).To(HaveLen(1))
		Expect(hooks.After(interrupted, list, redact)).To(HaveExactElements(history.HookFailure{After: true, Detail: "exit status 1"}))
		Expect(ran()).To(Equal("b\n"))
	})

	It("end at their timeout", func(ctx SpecContext) {
		list := commands("sleep 600")
		list[0].Timeout = 50 * time.Millisecond
		Expect(hooks.After(ctx, list, redact)).To(HaveExactElements(HaveField("Detail", "it did not end within 50ms")))
	}, SpecTimeout(time.Minute))
})
