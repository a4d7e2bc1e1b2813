package contracttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/clock/virtual"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/scenarios/contract"
)

// setting is all that is opened or started around a service.
type setting struct {
	schemas    *runRegistry
	connection *connection
	log        service.Log
	masker     *secret.Masker
	config     runner.Config
}

func (s *Suite) setUp(ctx context.Context, on virtual.Clock) (*setting, *history.Abort) {
	schemas, abort := s.openRegistry(ctx)
	if abort != nil {
		return nil, abort
	}
	connection, abort := s.connect(ctx)
	if abort != nil {
		schemas.close()
		return nil, abort
	}
	opened := &setting{schemas: schemas, connection: connection}
	schemas.announce(connection)
	opened.config = s.runnerConfig(connection, &opened.log)
	opened.config.Registry, opened.config.Clock = schemas.client, clock.Start(on)
	opened.masker = s.masker(connection.secrets)
	credentials := redactor(connection.secrets)
	opened.config.Redact = func(text string) string { return credentials(opened.masker.Text(text)) }
	if opened.config.Hooks = s.hooks; s.hooks == nil {
		opened.config.Hooks = func(ctx context.Context, call hooks.Call) []history.HookFailure {
			return hooks.Run(ctx, s.Plan, call, opened.config.Redact)
		}
	}
	return opened, nil
}

func (s *setting) close() {
	s.connection.close()
	s.schemas.close()
}

func (s *Suite) runnerConfig(connection *connection, log *service.Log) runner.Config {
	options := s.options
	config := runner.Config{
		Plan: s.Plan, Codecs: s.codecs, Rules: s.rules(), Broker: connection.broker, Exclusive: connection.exclusive,
		CreateTopics: options.CreateTopics, AllowShared: options.AllowShared, AllowLoss: options.AllowLoss, Settings: connection.settings,
		ReadyTimeout: cmp.Or(options.ReadyTimeout, launchedReadyTimeout), Parallel: options.Parallel,
		Report: options.Progress, MustJump: options.TimeWarp > RealTime, CrashUnasked: len(options.Command) > 0 && !options.Crash && !s.Plan.Filtered,
	}
	switch {
	case options.Service != nil:
		config.Service = service.Func(options.Service)
	case len(options.Command) > 0:
		config.Service = service.Command{Args: options.Command, Dir: options.Dir, Log: log}
	default:
		config.ReadyTimeout = cmp.Or(options.ReadyTimeout, runningReadyTimeout)
	}
	return config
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
		for _, dependency := range operation.Dependencies {
			if problem := options.problemWith(dependency); problem != "" {
				return fmt.Errorf("%s: %s", dependency.Position, problem)
			}
		}
		for _, scenario := range slices.Concat(operation.Scenarios, operation.Spares) {
			if all := scenario.Hooks(); len(all) > 0 && !options.AllowHooks {
				return fmt.Errorf("%s: %q runs commands or HTTP calls; if you trust the file, pass --allow-hooks", all[0].Position, scenario.Name)
			}
		}
	}
	return options.checkTimeWarp()
}

// onlyAnAddress is a value that can do no more than lead to the stand-in.
var onlyAnAddress = regexp.MustCompile(`^$|^([a-z0-9]+:///?)?(\{address\}|\{host\}:\{port\}|localhost:\{port\}|\{port\})(/[\w-]+)*/?$`)

func (o Options) problemWith(dependency contract.Dependency) string {
	switch {
	case !o.launches() && !o.namesBroker():
		// That there is nothing to test is said on connecting.
	case dependency.TLS && !o.launches():
		return "a service that is already running cannot be given the stand-in's certificate; launch it by putting its command after --, or leave tls out"
	case dependency.Port == 0 && !o.launches():
		return "a service that is already running cannot be told where the stand-in is; give the dependency a port, and point the service at it"
	case o.AllowHooks:
	case dependency.Upstream != "":
		return "the dependency passes calls on to an upstream; if you trust the document, pass --allow-hooks"
	case !onlyAnAddress.MatchString(dependency.Value):
		return "the dependency's value puts more than an address into the service's environment; if you trust the document, pass --allow-hooks"
	}
	return ""
}
