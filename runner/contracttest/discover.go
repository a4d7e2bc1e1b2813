package contracttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/brokers"
	"example.com/contract-test/reports"
	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner"
	"example.com/contract-test/runner/clock/virtual"
	"example.com/contract-test/runner/discover"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
)

// Discovery is the policy that a service was seen to follow.
type Discovery struct {
	// Overlay is a merge patch in YAML for Options.Overlays. It is nil unless ExitCode is zero.
	Overlay []byte
	// Drafts say for each operation what was seen and what is unsure. Their layout is not part of the API.
	Drafts []discover.Draft
	// Notes say what was left out.
	Notes []string
	// Tried says what was sent and what came back, for each operation that showed no policy or handled nothing.
	Tried []string
	// Warnings are about the document.
	Warnings asyncapi.Diagnostics
	// Err is why there is no overlay, and what to do about it.
	Err error `json:"-"`
	// ServiceLog is the last lines of a launched service's output.
	ServiceLog []string
	// ExitCode is that of `contract-test discover`.
	ExitCode int
}

// Discover makes a service fail, and drafts the policy of each operation that has no retry route.
// Watch is how long to go on after a probe's last record, or zero to scale that to the gaps seen.
// Of the options, those that pick scenarios or judge them have no effect.
// The draft is then run against the service, and its first comment says how that ended.
func Discover(ctx context.Context, options Options, watch time.Duration) *Discovery {
	d := explore(ctx, options, watch)
	if d.Err != nil {
		return d
	}
	ending, err := d.check(ctx, options)
	if err != nil || ctx.Err() != nil {
		return d.end(ctx, reports.ExitInconclusive, err)
	}
	d.Notes, d.Overlay = append(d.Notes, ending), append([]byte(discover.Comment(ending)+"\n"), d.Overlay...)
	return d
}

// check runs the drafted operations, and says what came of it.
func (d *Discovery) check(ctx context.Context, options Options) (string, error) {
	folder, err := os.MkdirTemp("", "contract-test-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	draft := filepath.Join(folder, "draft.yaml")
	if err := os.WriteFile(draft, d.Overlay, 0o600); err != nil {
		return "", err
	}
	options.Overlays, options.Operations, options.Scenarios = append(slices.Clip(options.Overlays), draft), nil, nil
	options.Shard, options.Crash, options.Burst, options.Seed = "", false, 0, cmp.Or(options.Seed, new(uint64(1)))
	for _, drafted := range d.Drafts {
		if drafted.Found() {
			options.Operations = append(options.Operations, drafted.Operation.Name)
		}
	}
	result := Run(ctx, options)
	if result.ExitCode() == reports.ExitPassed {
		return "Checked: the service passes a run with this draft.", nil
	}
	var found []string
	for _, finding := range result.Verdict.AllFindings() {
		if finding.Severity != verdict.Warning && !slices.Contains(found, string(finding.ID)) {
			found = append(found, string(finding.ID))
		}
	}
	return fmt.Sprintf("Unsure: a run with this draft exits %d, with %s. Either the draft or the service is wrong; `contract-test run` says more.", result.ExitCode(), strings.Join(found, ", ")), nil
}

func explore(ctx context.Context, options Options, watch time.Duration) *Discovery {
	d := &Discovery{}
	suite, err := d.load(ctx, options, watch)
	if err != nil {
		return d.end(ctx, reports.ExitUnusable, err)
	}
	found, _, abort := suite.onBestClock(ctx, job{Discover: true, Watch: watch, EveryTopic: options.inputsToCome})
	if abort != nil {
		return d.abort(ctx, abort)
	}
	found.Discovery.Warnings = d.Warnings
	return found.Discovery
}

func (s *Suite) discover(ctx context.Context, on virtual.Clock, watch time.Duration) *Discovery {
	d := &Discovery{Notes: slices.Clone(s.leftAlone)}
	setting, abort := s.setUp(ctx, on)
	if abort != nil {
		abort.Detail = s.masker(nil).Text(abort.Detail)
		return d.abort(ctx, abort)
	}
	defer setting.close()
	config := setting.config
	seen := runner.Explore(ctx, config, watch)
	d.Notes, d.ServiceLog = append(d.Notes, seen.Notes...), setting.log.Lines(config.Redact)
	if abort := seen.History.Abort; abort != nil {
		abort.Detail = config.Redact(abort.Detail)
		return d.abort(ctx, abort)
	}
	for _, evidence := range seen.Evidence {
		draft := discover.Infer(evidence)
		draft.Doubts, _ = secret.Mask(setting.masker, draft.Doubts)
		if d.Drafts = append(d.Drafts, draft); !draft.Found() || draft.Unhandled != "" {
			d.Tried = append(d.Tried, reports.Tried(evidence.History.Trials, config.Redact)...)
		}
	}
	if unknown := s.unknownAmong(seen.Read, d.Drafts); len(unknown) > 0 && config.Exclusive {
		d.Notes = append(d.Notes, fmt.Sprintf("The service also reads %s, which no operation here receives and no probe passed through. Nothing is tested there.", strings.Join(unknown, ", ")))
	}
	if !slices.ContainsFunc(d.Drafts, discover.Draft.Found) {
		return d.end(ctx, reports.ExitInconclusive, errors.New("no policy was found, so there is no overlay"))
	}
	var err error
	if d.Overlay, err = discover.Overlay(s.Plan, d.Drafts, d.Notes); err != nil {
		return d.end(ctx, reports.ExitInconclusive, err)
	}
	return d
}

// unknownAmong gives the topics that are read, and are neither an input nor a route.
func (s *Suite) unknownAmong(read map[string]bool, drafts []discover.Draft) []string {
	var known []string
	for _, operation := range s.contract.Operations {
		for _, channel := range append(brokers.Outputs(operation), operation.Input.Channel) {
			known = append(known, channel.Address)
		}
	}
	for _, draft := range drafts {
		known = append(known, draft.Routes()...)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(read)), func(address string) bool { return !read[address] || slices.Contains(known, address) })
}

// doubted says what a clock that jumped may have caused. Waits that were seen, and that agree, are the service's own.
func (d *Discovery) doubted() verdict.ID {
	if d.ExitCode == reports.ExitInconclusive && len(d.Drafts) == 0 {
		return verdict.ID(history.ServiceNotReady)
	}
	if slices.ContainsFunc(d.Drafts, func(draft discover.Draft) bool {
		return draft.Retries == 0 || draft.Backoff.Delay(1) == 0 || draft.Jittered()
	}) {
		return "the draft"
	}
	return ""
}

func (d *Discovery) load(ctx context.Context, options Options, watch time.Duration) (*Suite, error) {
	options.Scenarios, options.Crash, options.Burst, options.routesToCome = nil, false, 0, true
	options.Seed = cmp.Or(options.Seed, new(uint64(1)))
	suite, err := Load(ctx, options)
	if err != nil {
		return nil, err
	}
	d.Warnings, err = suite.Warnings, suite.prepareDiscovery(watch)
	d.Notes = suite.leftAlone
	return suite, err
}

func (s *Suite) prepareDiscovery(watch time.Duration) error {
	if watch < 0 {
		return errors.New("--watch cannot be negative")
	}
	s.Plan.Operations = slices.DeleteFunc(s.Plan.Operations, func(operation *scenarios.Operation) bool {
		if operation.Retry != nil {
			s.leftAlone = append(s.leftAlone, fmt.Sprintf("%q already has a retry route, and was left alone.", operation.Name))
		}
		return operation.Retry != nil
	})
	if len(s.Plan.Operations) == 0 {
		return errors.New("every operation already has a retry route; test it with `contract-test run`, or remove it to draft it anew")
	}
	for _, operation := range s.Plan.Operations {
		discover.Prepare(operation)
	}
	return s.checkUsage()
}

func (d *Discovery) abort(ctx context.Context, abort *history.Abort) *Discovery {
	text, code := abort.Detail, reports.ExitInconclusive
	if abort.Remedy != "" {
		text += "; " + abort.Remedy
	}
	if abort.Reason == history.Unusable {
		code = reports.ExitUnusable
	}
	return d.end(ctx, code, errors.New(text))
}

func (d *Discovery) end(ctx context.Context, code int, err error) *Discovery {
	if ctx.Err() != nil {
		code, err = reports.ExitInterrupted, errors.New("the run was interrupted")
	}
	d.Overlay, d.ExitCode, d.Err = nil, code, err
	return d
}
