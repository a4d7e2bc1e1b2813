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
		failures := trial.Before(ctx, commands("echo a >>ran", "echo wrong hunter2; exit 4", "echo c >>ran"))
		Expect(failures).To(HaveExactElements(history.HookFailure{Index: 1, Detail: "exit status 4; wrong ****"}))
		Expect(ran()).To(Equal("a\n"))
	})

	It("all run after a probe, even when one fails or the run was interrupted", func(ctx SpecContext) {
		interrupted, cancel := context.WithCancel(ctx)
		cancel()
		list := commands("exit 1", "echo b >>ran")
		list[1].Wait = time.Hour
		Expect(trial.Before(interrupted, list[1:])).To(HaveLen(1))
		Expect(trial.After(interrupted, list)).To(HaveExactElements(history.HookFailure{After: true, Detail: "exit status 1"}))
		Expect(ran()).To(Equal("b\n"))
	})

	It("get the token, and keep a shell variable of that name", func(ctx SpecContext) {
		Expect(trial.Before(ctx, commands("token=own; echo {token} $CONTRACT_TEST_TOKEN ${token} >ran"))).To(BeEmpty())
		Expect(ran()).To(Equal("t-1 t-1 own\n"))
	})

	It("are repeated as a check until the effect shows", func(ctx SpecContext) {
		Expect(trial.Check(ctx, commands("echo a >>ran; test $(wc -l <ran) = 2"))).To(BeEmpty())
		Expect(ran()).To(Equal("a\na\n"))
	})

	DescribeTable("tell a check that finds no effect from one that cannot be run", func(ctx SpecContext, command string, mismatch bool) {
		list := commands("true", command)
		list[1].Timeout = time.Second
		Expect(trial.Check(ctx, list)).To(HaveExactElements(And(HaveField("Index", 1), HaveField("Check", true), HaveField("Mismatch", mismatch))))
	},
		Entry(nil, "exit 1", true),
		Entry(nil, "no-such-program", false),
		Entry(nil, "sleep 600", false),
	)

	It("end at their timeout", func(ctx SpecContext) {
		list := commands("sleep 600")
		list[0].Timeout = 50 * time.Millisecond
		Expect(trial.After(ctx, list)).To(HaveExactElements(HaveField("Detail", "it did not end within 50ms")))
	}, SpecTimeout(time.Minute))
})
