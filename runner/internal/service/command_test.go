//go:build unix

package service_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/internal/service"
)

const patience = 20 * time.Second

var _ = Describe("a command", func() {
	var log *service.Log
	lines := func() []string { return log.Lines(unchanged) }
	start := func(settings service.Settings, script string, args ...string) service.Instance {
		log = &service.Log{}
		instance := must(service.Command{Args: append(append(service.Shell(script), "sh"), args...), Log: log}.Start(settings))
		DeferCleanup(instance.Kill)
		return instance
	}

	It("gets its placeholders and variables, and says how it ended", func() {
		GinkgoT().Setenv("INHERITED", "kept")
		GinkgoT().Setenv("SERVERS", "stale")
		settings := service.Settings{Env: map[string]string{"SERVERS": "here"}, Placeholders: map[string]string{"broker": "a b; $c"}}
		instance := start(settings, `echo "$1"; echo "$2"; echo "$INHERITED $SERVERS" >&2; exit 3`, "--to={broker}", "{unknown}")
		Eventually(instance.Exited(), patience).Should(BeClosed())
		Expect(lines()).To(HaveExactElements("--to=a b; $c", "{unknown}", "kept here"))
		Expect(instance.Exit()).To(Equal("exit status 3"))
	})

	It("is an error if it does not exist", func() {
		missing := filepath.Join(GinkgoT().TempDir(), "missing")
		Expect(service.Command{Args: []string{missing}, Log: &service.Log{}}.Start(service.Settings{})).Error().To(MatchError(ContainSubstring(missing)))
	})

	It("is asked to stop before it is killed", func() {
		instance := start(service.Settings{}, `trap 'echo leaving; exit 0' TERM; echo ready; while :; do sleep 0.05; done`)
		Eventually(lines, patience).Should(ContainElement("ready"))
		instance.Stop()
		Expect(instance.Exited()).To(BeClosed())
		Expect(lines()).To(ContainElement("leaving"))
	})

	DescribeTable("takes all that it started with it", func(script string, end func(service.Instance)) {
		// Only the child holds the pipe open, so reading it ends when the child does.
		pipe := filepath.Join(GinkgoT().TempDir(), "pipe")
		Expect(syscall.Mkfifo(pipe, 0o600)).To(Succeed())
		instance := start(service.Settings{}, script, pipe)
		held := must(os.Open(pipe))
		defer held.Close()
		ended := make(chan struct{})
		go func() {
			_, _ = io.ReadAll(held)
			close(ended)
		}()
		end(instance)
		Eventually(ended, patience).Should(BeClosed())
	},
		Entry("when stopped", `trap 'wait; exit' TERM; (trap - TERM; exec sleep 60 >"$1") & wait`, service.Instance.Stop),
		Entry("when killed", `(trap '' TERM; exec sleep 60 >"$1") & wait`, service.Instance.Kill),
		Entry("when the wrapper has gone", `sleep 60 >"$1" 2>&1 &`, func(instance service.Instance) {
			Eventually(instance.Exited(), patience).Should(BeClosed())
			instance.Kill()
		}),
	)
})
