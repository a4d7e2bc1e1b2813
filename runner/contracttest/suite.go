package contracttest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload/registry"
)

// Suite is a contract that was read and planned, and can be run.
type Suite struct {
	// Plan is what Run will do. Its layout is not part of the API.
	Plan *scenarios.Plan
	// Warnings are about the document.
	Warnings asyncapi.Diagnostics

	options  Options
	contract *contract.Contract
	codecs   *scenarios.Codecs
	// registry is nil unless an external one was named.
	registry *registry.Client
	// leftAlone names the operations that a discovery leaves out.
	leftAlone []string
	// hooks is set in a worker, which has its caller run them.
	hooks func(context.Context, hooks.Call) []history.HookFailure
}

// DocumentError is a document that cannot be used. Its text gives each problem's line and remedy.
type DocumentError struct{ Diagnostics asyncapi.Diagnostics }

func (e *DocumentError) Error() string {
	var text strings.Builder
	e.Diagnostics.Render(&text)
	return strings.TrimSpace(text.String())
}

// Load reads the document and plans its scenarios. It contacts no broker, and a schema registry only
// for the schemas that the document refers to.
func Load(ctx context.Context, options Options) (*Suite, error) {
	if options.Spec == "" {
		return nil, errors.New("no document was given; name it with --spec, or in contract-test.yaml")
	}
	planning := scenarios.Options{
		Seed: 1 + rand.Uint64N(1_000_000), Operations: options.Operations, Scenarios: options.Scenarios,
		Crash: options.Crash, Burst: options.Burst,
	}
	if options.Seed != nil {
		planning.Seed = *options.Seed
	}
	var err error
	if options.Shard != "" {
		if planning.Shard, err = scenarios.ParseShard(options.Shard); err != nil {
			return nil, err
		}
	}
	suite := &Suite{options: options, codecs: &scenarios.Codecs{}}
	suite.contract, suite.Warnings = asyncapi.Load(ctx, options.Spec, options.reading())
	suite.Warnings = secret.MaskShapes(suite.Warnings)
	if suite.Warnings.HasErrors() {
		return nil, &DocumentError{suite.Warnings}
	}
	if err := suite.settleWireFormat(ctx); err != nil {
		return nil, suite.explained(err)
	}
	if suite.Plan, err = scenarios.Build(suite.contract, suite.codecs, planning); err != nil {
		return nil, suite.explained(err)
	}
	return suite, nil
}

func (o Options) reading() asyncapi.Options {
	return asyncapi.Options{
		Overlays: o.Overlays, Examples: o.Examples, AllowRemoteRefs: o.AllowRemoteRefs, AllowRefsIn: o.AllowRefsIn,
		Parameters: o.Parameters, SubscribeReceives: o.SubscribeReceives, ProtocolOf: o.protocolOf, RoutesToCome: o.routesToCome,
	}
}

// explained gives an error of planning with the document's warnings, which often say why.
func (s *Suite) explained(err error) error {
	if len(s.contract.Operations) == 0 && !registry.Unavailable(err) {
		err = &scenarios.Error{Position: contract.Position{File: s.contract.File}, Message: err.Error()}
	}
	if located, ok := errors.AsType[*scenarios.Error](err); ok {
		return &DocumentError{append(s.Warnings, asyncapi.Diagnostic{Severity: asyncapi.Error, Message: located.Message, Position: located.Position})}
	}
	return err
}

// Validate gives every problem of the document, those that only planning finds included.
func Validate(ctx context.Context, options Options) asyncapi.Diagnostics {
	loaded, diagnostics := asyncapi.Load(ctx, options.Spec, options.reading())
	if diagnostics = secret.MaskShapes(diagnostics); loaded == nil {
		return diagnostics
	}
	var problems []*scenarios.Error
	if err := (&Suite{options: options, contract: loaded}).settleWireFormat(ctx); err == nil {
		problems = scenarios.CheckProbes(loaded)
	} else if located, ok := errors.AsType[*scenarios.Error](err); ok {
		problems = append(problems, located)
	} else {
		problems = append(problems, &scenarios.Error{Position: contract.Position{File: loaded.File}, Message: err.Error()})
	}
	for _, problem := range problems {
		diagnostics = append(diagnostics, asyncapi.Diagnostic{Severity: asyncapi.Error, Message: problem.Message, Position: problem.Position})
	}
	if len(loaded.Operations) > 0 && !diagnostics.HasErrors() && !slices.ContainsFunc(loaded.Operations, (*contract.Operation).Promises) {
		diagnostics = append(diagnostics, asyncapi.Diagnostic{
			Severity: asyncapi.Warning, Position: loaded.Operations[0].Position,
			Message: "no operation has a retry, dead-letter or reply route, or expects a message, so a run would end with nothing-promised",
			Remedy:  "pass the overlay that holds the policy, or let `contract-test discover` draft one",
		})
	}
	return diagnostics
}

// Case names one scenario of one operation.
type Case struct{ Operation, Scenario string }

// Cases lists the scenarios that Run will give a verdict on.
func (s *Suite) Cases() []Case {
	var cases []Case
	for _, operation := range s.Plan.Operations {
		for _, scenario := range operation.Scenarios {
			cases = append(cases, Case{operation.Name, scenario.Name})
		}
	}
	return cases
}
