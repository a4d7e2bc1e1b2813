//go:build unix

package main

import (
	"io"
	"os"
	"slices"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("an interrupted run exits 130, with every report written, its hooks undone and no process left", func(signal os.Signal) {
	inNewFolder(withoutRetries)
	addHooks("touch before; sleep 600", "touch after")
	// Every process of the service holds this pipe open, so it ends only when all are gone.
	Expect(syscall.Mkfifo("alive", 0o600)).To(Succeed())
	session := variables{}.start("contract-test", slices.Concat([]string{"run", "--spec", "api.yaml", "--allow-hooks", "--scenario", rejectedOrder},
		reportFlags, []string{"--", "sh", "-c", "exec 3>alive; sleep 600 & consumer & wait"})...)
	gone := make(chan struct{})
	go func() {
		if pipe, err := os.Open("alive"); err == nil {
			_, _ = io.Copy(io.Discard, pipe)
			_ = pipe.Close()
			close(gone)
		}
	}()
	Eventually("before").Should(BeAnExistingFile())
	Expect(gone).NotTo(BeClosed())

	// People press Ctrl-C twice.
	Expect(finish(session.Signal(signal).Signal(signal))).To(And(exitWith(130), HaveField("Out", ContainSubstring("Interrupted"))))
	Expect("after").To(BeAnExistingFile())
	Eventually(gone).Should(BeClosed())
	for _, path := range reportPaths {
		Expect(contentOf(path)).To(ContainSubstring("interrupted"), path)
	}
},
	Entry("on Ctrl-C", os.Interrupt),
	Entry("when CI cancels the job", syscall.SIGTERM),
)
