//go:build unix

package service

import (
	"os"
	"os/exec"
	"syscall"
)

// InOwnGroup makes a command lead a process group, so that all it starts can be ended with it.
func InOwnGroup(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
}

// KillGroup ends at once a process that was started InOwnGroup, and all that it started.
func KillGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func terminateGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGTERM) }

func groupLives(leader *os.Process) bool { return syscall.Kill(-leader.Pid, 0) == nil }

// Shell gives the arguments that run a command line.
func Shell(line string) []string { return []string{"sh", "-c", line} }
