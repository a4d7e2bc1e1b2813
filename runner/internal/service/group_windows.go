package service

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// InOwnGroup keeps Ctrl-C from reaching a command before we have written the reports.
func InOwnGroup(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// KillGroup ends at once a process and all that it started.
func KillGroup(leader *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
}

// Windows has no signal that asks a console program to end, so Stop is Kill there.
func terminateGroup(*os.Process) {}

func groupLives(*os.Process) bool { return false }

// Shell gives the arguments that run a command line.
func Shell(line string) []string { return []string{"cmd", "/C", line} }
