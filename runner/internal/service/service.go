// Package service starts and stops the service under test.
package service

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// Service is something that can be started, more than once if it is to be crashed.
type Service interface {
	Start(settings Settings) (Instance, error)
}

// Instance is a started service.
type Instance interface {
	// Exited is closed when the service has ended, and Exit then says how.
	Exited() <-chan struct{}
	Exit() string
	// Stop ends it in good order, and Kill at once. Both return when it is gone.
	Stop()
	Kill()
}

// Settings is what a service is told.
type Settings struct {
	// Env holds variables to add to its environment.
	Env map[string]string
	// Placeholders holds the text for each {name} in its arguments.
	Placeholders map[string]string
}

// gracePeriod is how long a service gets to leave its consumer group.
const gracePeriod = 5 * time.Second

// Command is a program to launch, with whatever it starts in turn.
type Command struct {
	Args []string
	// Dir is the folder to start it in, or empty for ours.
	Dir string
	Log *Log
}

// Start implements Service.
func (c Command) Start(settings Settings) (Instance, error) {
	var pairs []string
	for name, text := range settings.Placeholders {
		pairs = append(pairs, "{"+name+"}", text)
	}
	fill := strings.NewReplacer(pairs...)
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = fill.Replace(arg)
	}
	command := exec.Command(args[0], args[1:]...)
	command.Dir = c.Dir
	command.Env = command.Environ()
	for name, value := range settings.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stdout, command.Stderr = c.Log, c.Log
	// A child that outlives the service may hold its output open for ever.
	command.WaitDelay = time.Second
	p := &process{group: Group{Command: command}, exited: make(chan struct{})}
	if err := p.group.Start(); err != nil {
		return nil, fmt.Errorf("the service could not be started: %w", err)
	}
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

type process struct {
	group  Group
	exited chan struct{}
}

func (p *process) Exited() <-chan struct{} { return p.exited }

func (p *process) Exit() string { return p.group.Command.ProcessState.String() }

func (p *process) Stop() {
	p.group.terminate()
	// A wrapper script may end before the service that it started has left its group.
	for deadline := time.Now().Add(gracePeriod); p.group.lives() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	p.Kill()
}

func (p *process) Kill() {
	_ = p.group.Kill()
	p.group.Release()
	<-p.exited
}
