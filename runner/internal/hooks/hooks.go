// Package hooks runs the commands and HTTP calls that stand before and after a probe, and that check its effect.
package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/runner/judge/content"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

const (
	defaultTimeout = time.Minute
	// checkPatience is for how long a check is repeated, since the effect may follow the last thing that we see.
	checkPatience = 10 * time.Second
	pollInterval  = 250 * time.Millisecond
	largestAnswer = 8 << 20
)

// Moment is when hooks run.
type Moment int

// The moments.
const (
	BeforeProbe Moment = iota
	AtOutcome
	AfterProbe
)

// Call asks for the hooks of one trial at one moment.
type Call struct {
	Operation, Scenario, Token string
	Moment                     Moment
}

// Run runs the hooks that a call asks for.
func Run(ctx context.Context, plan *scenarios.Plan, call Call, redact func(string) string) []history.HookFailure {
	operation := plan.Operations[slices.IndexFunc(plan.Operations, func(o *scenarios.Operation) bool { return o.Name == call.Operation })]
	scenario, trial := operation.Scenario(call.Scenario), Trial{call.Token, redact}
	switch call.Moment {
	case BeforeProbe:
		return trial.Before(ctx, scenario.Before)
	case AtOutcome:
		return trial.Check(ctx, scenario.Check)
	}
	return trial.After(ctx, scenario.After)
}

// Trial is what hooks are run for.
type Trial struct {
	Token string
	// Redact takes secrets out of what they print.
	Redact func(string) string
}

// filled leaves a shell's own ${token} alone.
func (t Trial) filled(text string) string {
	const variable = "$" + scenarios.TokenName
	return strings.NewReplacer(variable, variable, scenarios.TokenName, t.Token).Replace(text)
}

// Before runs hooks until one fails.
func (t Trial) Before(ctx context.Context, hooks []contract.Hook) []history.HookFailure {
	var failures []history.HookFailure
	for index, hook := range hooks {
		if failure := t.run(ctx, ctx, hook, repeatsFor(hook)); failure != nil {
			failure.Index, failure.Mismatch = index, failure.Mismatch && hook.HTTP != nil
			if failures = append(failures, *failure); !failure.Advisory {
				break
			}
		}
	}
	return failures
}

// After runs every hook, even once ctx has ended, since they put back what the others broke.
func (t Trial) After(ctx context.Context, hooks []contract.Hook) []history.HookFailure {
	var failures []history.HookFailure
	for index, hook := range hooks {
		if failure := t.run(context.WithoutCancel(ctx), ctx, hook, repeatsFor(hook)); failure != nil {
			failure.Index, failure.After, failure.Mismatch = index, true, failure.Mismatch && hook.HTTP != nil
			failures = append(failures, *failure)
		}
	}
	return failures
}

// Check runs checks until one fails.
func (t Trial) Check(ctx context.Context, checks []contract.Hook) []history.HookFailure {
	for index, check := range checks {
		if failure := t.run(ctx, ctx, check, cmp.Or(check.Timeout, checkPatience)); failure != nil {
			failure.Index, failure.Check = index, true
			return []history.HookFailure{*failure}
		}
	}
	return nil
}

// repeatsFor is zero unless a hook only reads, since anything else may not be safe to do twice.
func repeatsFor(hook contract.Hook) time.Duration {
	if hook.HTTP == nil || hook.HTTP.Method != http.MethodGet {
		return 0
	}
	return hook.Timeout
}

// run carries out a hook under ctx, and again for so long while it fails. Pauses also end with patience.
func (t Trial) run(ctx, patience context.Context, hook contract.Hook, repeatsFor time.Duration) *history.HookFailure {
	pause(patience, hook.Wait)
	timeout, began := cmp.Or(hook.Timeout, defaultTimeout), time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not end within %s", timeout))
	defer cancel()
	once := t.command
	if hook.HTTP != nil {
		once = t.call
	}
	failure := once(ctx, hook)
	for failure != nil && !failure.Advisory && time.Since(began) < repeatsFor && pause(patience, pollInterval) {
		again := once(ctx, hook)
		if ctx.Err() != nil {
			break
		}
		failure = again
	}
	if failure != nil {
		failure.Detail = t.Redact(failure.Detail)
	}
	return failure
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (t Trial) command(ctx context.Context, hook contract.Hook) *history.HookFailure {
	const shownLines = 3
	args := service.Shell(t.filled(hook.Command))
	shell := exec.CommandContext(ctx, args[0], args[1:]...)
	var output service.Log
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay = filepath.Dir(hook.Position.File), &output, &output, time.Second
	shell.Env = append(shell.Environ(), scenarios.TokenVariable+"="+t.Token)
	group := &service.Group{Command: shell}
	shell.Cancel = group.Kill
	err := group.Start()
	if err == nil {
		err = shell.Wait()
		group.Release()
	}
	// A hook may start a server in the background, which keeps its output open.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	// From 126 up, the shell could not run the command, or a signal ended it.
	const notItsAnswer = 126
	lines, status := output.Lines(t.Redact), shell.ProcessState.ExitCode()
	return &history.HookFailure{
		Mismatch: status > 0 && status < notItsAnswer && ctx.Err() == nil,
		Detail:   strings.Join(append([]string{cmp.Or(context.Cause(ctx), err).Error()}, lines[max(0, len(lines)-shownLines):]...), "; "),
	}
}

func (t Trial) call(ctx context.Context, hook contract.Hook) *history.HookFailure {
	want := hook.HTTP
	status, body, err := t.exchange(ctx, want)
	if err != nil {
		// The URL may hold credentials.
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return &history.HookFailure{Detail: err.Error()}
	}
	if want.Status != status && (want.Status != 0 || status/100 != 2) {
		return &history.HookFailure{Mismatch: true, Detail: fmt.Sprintf("status %d", status)}
	}
	value, err := payload.ParseJSON(body)
	if err != nil {
		value = string(body)
	}
	var advisory *history.HookFailure
	for _, match := range want.Matches {
		got, found := payload.At(value, match.Location.Path)
		if expected, holds := content.Holds(match, got, found); !holds {
			failure := &history.HookFailure{Mismatch: true, Advisory: match.Advisory, Detail: fmt.Sprintf("%s is not %s", contract.Pointer(match.Location.Path), expected)}
			if !match.Advisory {
				return failure
			}
			advisory = failure
		}
	}
	return advisory
}

func (t Trial) exchange(ctx context.Context, want *contract.HTTPCall) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, want.Method, t.filled(want.URL), strings.NewReader(t.filled(string(want.Body))))
	if err != nil {
		return 0, nil, err
	}
	if want.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range want.Headers {
		request.Header.Set(name, t.filled(value))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	return response.StatusCode, body, err
}
