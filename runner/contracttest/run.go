package contracttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
	"example.com/contract-test/runner/service"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/payload/registry"
)

// Result is a whole run: its plan, its history and the verdict.
type Result = reports.Result

// Run loads a contract and runs it. Whatever goes wrong is in the Result, whose ExitCode is zero
// only if the contract was proved.
func Run(ctx context.Context, options Options) *Result {
	suite, err := Load(ctx, options)
	if err != nil {
		return Refused(ctx, options, err)
	}
	return suite.Run(ctx)
}

// Refused is the Result of a run that could not begin, for wrong usage, an unusable document or a
// schema registry that would not give the document's schemas.
func Refused(ctx context.Context, options Options, err error) *Result {
	suite := &Suite{Plan: &scenarios.Plan{File: options.Spec}, options: options}
	if registry.Unavailable(err) {
		return suite.aborted(ctx, &history.Abort{Reason: history.SetupFailed, Detail: err.Error()})
	}
	return suite.aborted(ctx, &history.Abort{Reason: history.Unusable, Detail: err.Error()})
}

// Run runs every scenario, and returns when the service and the broker that it started are gone.
func (s *Suite) Run(ctx context.Context) *Result {
	result := s.newResult()
	if err := cmp.Or(s.checkUsage(), s.checkTimeWarp()); err != nil {
		return s.aborted(ctx, &history.Abort{Reason: history.Unusable, Detail: err.Error()})
	}
	schemas, abort := s.openRegistry(ctx)
	if abort != nil {
		return s.aborted(ctx, abort)
	}
	defer schemas.close()
	connection, abort := s.connect(ctx)
	if abort != nil {
		return s.aborted(ctx, abort)
	}
	defer connection.close()
	if abort := s.warp(connection.settings); abort != nil {
		return s.aborted(ctx, abort)
	}
	var log service.Log
	schemas.announce(connection)
	config := s.runnerConfig(connection, &log)
	config.Registry = schemas.client
	run, referee := runner.Run(ctx, config)
	result.History, result.Verdict = run, referee.Verdict()
	if abort := schemas.doubt(ctx, result); abort != nil {
		void(run, abort)
	}
	run.Broker, run.ServiceLog = connection.name, log.Lines(config.Redact)
	if run.Abort != nil {
		run.Abort.Detail = config.Redact(run.Abort.Detail)
		Rejudge(result)
	}
	for _, arg := range s.options.Command {
		result.Service = append(result.Service, config.Redact(arg))
	}
	if len(connection.secrets) > 0 {
		redactEvidence(result, s.evidenceRedactor(connection.secrets))
	}
	return result
}

func (s *Suite) runnerConfig(connection *connection, log *service.Log) runner.Config {
	options := s.options
	config := runner.Config{
		Plan: s.Plan, Codecs: s.codecs, Rules: s.rules(), Broker: connection.broker, Exclusive: connection.exclusive,
		CreateTopics: options.CreateTopics, AllowShared: options.AllowShared, Settings: connection.settings,
		ReadyTimeout: cmp.Or(options.ReadyTimeout, launchedReadyTimeout), Parallel: options.Parallel,
		Redact: redactor(connection.secrets), Report: options.Progress,
	}
	switch {
	case options.Service != nil:
		config.Service = service.Func(options.Service)
	case len(options.Command) > 0:
		config.Service = service.Command{Args: options.Command, Log: log}
	default:
		config.ReadyTimeout = cmp.Or(options.ReadyTimeout, runningReadyTimeout)
	}
	return config
}

func (s *Suite) rules() judge.Rules {
	return judge.Rules{Tolerance: s.options.Tolerance, FailOnFlaky: s.options.FailOnFlaky, TimeWarp: s.options.TimeWarp}
}

func (s *Suite) newResult() *Result {
	return &Result{ToolVersion: Version(), Started: time.Now(), Rules: s.rules(), Plan: s.Plan}
}

func (s *Suite) aborted(ctx context.Context, abort *history.Abort) *Result {
	if ctx.Err() != nil {
		abort = &history.Abort{Reason: history.Interrupted, Detail: "the run was interrupted"}
	}
	result := s.newResult()
	result.History = &history.History{Operations: map[string]*history.Operation{}, Abort: abort}
	Rejudge(result)
	return result
}

// Rejudge gives a saved run its verdict again, under its Rules as they now stand.
func Rejudge(result *Result) {
	result.Verdict = judge.New(result.Plan, result.History, result.Rules, &scenarios.Codecs{}).Verdict()
}

// checkUsage refuses, before anything is contacted, what could not work or was not allowed.
func (s *Suite) checkUsage() error {
	options := s.options
	switch {
	case options.Service != nil && len(options.Command) > 0:
		return errors.New("both Service and Command were given; give one")
	case options.Crash && len(options.Command) == 0:
		return errors.New("--crash kills the service, so it must be launched: put its command after --")
	case options.Tolerance < 0 || options.ReadyTimeout < 0 || options.Parallel < 0:
		return errors.New("--tolerance, --ready-timeout and --parallel cannot be negative")
	}
	for _, operation := range s.Plan.Operations {
		dependency := operation.Dependency
		if dependency != nil && dependency.Port == 0 && !options.launches() {
			return fmt.Errorf("%s: a service that is already running cannot be told where the stand-in is; give the dependency a port, and point the service at it", dependency.Position)
		}
		if options.AllowHooks {
			continue
		}
		if dependency != nil && dependency.Upstream != "" {
			return fmt.Errorf("%s: the dependency passes calls on to an upstream; if you trust the document, pass --allow-hooks", dependency.Position)
		}
		if i := slices.IndexFunc(operation.Scenarios, (*scenarios.Scenario).Hooked); i >= 0 {
			hooked := operation.Scenarios[i]
			return fmt.Errorf("%s: %q runs commands or HTTP calls; if you trust the file, pass --allow-hooks", slices.Concat(hooked.Before, hooked.After)[0].Position, hooked.Name)
		}
	}
	return nil
}
