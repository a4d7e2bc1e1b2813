package contracttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner"
	"example.com/contract-test/runner/clock"
	"example.com/contract-test/runner/discover"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

// Hints are what Init cannot find out. Each field is the flag of `contract-test init` that has a like name.
type Hints struct {
	Samples, Topics, Dependencies []string
	Watch                         time.Duration
}

// Beginning is a first contract for a service. Its Overlay is set if the options name a document, and else its Document.
type Beginning struct {
	Discovery
	Document []byte
	// AllowHooks and Operations are what a run of it needs for those options.
	AllowHooks bool
	Operations []string
	// Unproved names the inputs that were seen to lose a message, and so have no policy to test.
	Unproved []string
}

// Init finds out what a service consumes, makes it succeed and fail, and drafts its contract. It writes no file, and does not run the draft.
func Init(ctx context.Context, options Options, hints Hints) *Beginning {
	folder, err := os.MkdirTemp("", "contract-test-")
	b := &beginner{Beginning: &Beginning{}, options: options, hints: hints, scratch: filepath.Join(folder, "outline.yaml")}
	if err == nil {
		defer os.RemoveAll(folder)
		err = b.begin(ctx)
	}
	if err != nil {
		b.end(ctx, cmp.Or(b.ExitCode, reports.ExitUnusable), err)
	}
	return b.Beginning
}

type beginner struct {
	*Beginning
	options Options
	hints   Hints
	outline discover.Outline
	// scratch is the file that holds the outline while the service is explored.
	scratch string
}

// writer gives the outline's text, with the policies once there are drafts.
type writer func(drafts []discover.Draft, notes []string) ([]byte, error)

func (b *beginner) begin(ctx context.Context) error {
	if err := b.readHints(); err != nil {
		return err
	}
	outline, result := b.outlineOverlay, &b.Overlay
	if b.options.Spec == "" {
		outline, result = b.outlineDocument, &b.Document
	}
	write, err := outline(ctx)
	if err == nil {
		err = b.save(write)
	}
	if err != nil {
		return err
	}
	notes := b.Notes
	b.Discovery = *explore(ctx, b.options, b.hints.Watch)
	if result == &b.Document {
		b.Drafts = discover.WithoutRoutes(b.Drafts)
	}
	if b.Notes = append(notes, b.Notes...); b.Err != nil && len(b.Drafts) == 0 {
		return b.Err
	}
	if err := b.outline.Lacks(b.Drafts); err != nil {
		// What a broken service does is no draft, and the error has the one piece of advice.
		b.ExitCode, b.Drafts = reports.ExitInconclusive, nil
		return err
	}
	for _, draft := range b.Drafts {
		if draft.Swallows {
			b.Unproved = append(b.Unproved, draft.Operation.Input.Channel.Address)
		}
	}
	b.Overlay = nil
	*result, err = write(b.Drafts, b.Notes)
	return err
}

func (b *beginner) save(write writer) error {
	text, err := write(nil, nil)
	return cmp.Or(err, os.WriteFile(b.scratch, text, 0o600))
}

func (b *beginner) readHints() error {
	for _, stated := range b.hints.Dependencies {
		dependency, err := discover.ParseDependency(stated)
		if err != nil {
			return err
		}
		b.outline.Dependencies = append(b.outline.Dependencies, dependency)
		if b.options.AllowHooks || dependency.Upstream == "" && onlyAnAddress.MatchString(dependency.Value) {
			continue
		}
		// The same flag would let a document's commands run.
		if b.options.Spec != "" || len(b.options.Overlays) > 0 {
			return fmt.Errorf("%s is passed on to a server or is more than an address; if you trust the document, pass --allow-hooks", dependency.Env)
		}
		b.options.AllowHooks = true
	}
	b.AllowHooks = b.options.AllowHooks
	for _, stated := range b.hints.Samples {
		sample, err := readSample(stated)
		if err != nil {
			return err
		}
		if sample.Masked {
			b.Notes = append(b.Notes, "What looks like a secret in a sample is written and sent as stars.")
		}
		b.outline.Samples = append(b.outline.Samples, sample)
	}
	return nil
}

// readSample takes FILE or TOPIC=FILE.
func readSample(stated string) (discover.Sample, error) {
	// This is Kafka's default limit on a message, and SQS's.
	const largest = 1 << 20
	topic, path, named := strings.Cut(stated, "=")
	if _, err := os.Stat(stated); err == nil || !named {
		topic, path = "", stated
	}
	text, err := asyncapi.ReadUpTo(path, largest)
	if err != nil {
		return discover.Sample{}, fmt.Errorf("--sample cannot be read: %w", err)
	}
	sample, problems := discover.ParseSample(path, text)
	if sample.Topic = topic; len(problems) > 0 {
		return sample, &DocumentError{asyncapi.DiagnosticsOf(problems)}
	}
	return sample, nil
}

func (b *beginner) checkTopics(inputs []string) error {
	named := slices.Clone(b.hints.Topics)
	for _, sample := range b.outline.Samples {
		named = append(named, cmp.Or(sample.Topic, inputs[0]))
	}
	for _, topic := range named {
		if !slices.Contains(inputs, topic) {
			return fmt.Errorf("%q is not among the service's inputs, which are %q", topic, inputs)
		}
	}
	return nil
}

func (b *beginner) outlineDocument(ctx context.Context) (_ writer, err error) {
	if len(b.options.Overlays) > 0 {
		return nil, errors.New("--overlay needs a document; name it with --spec")
	}
	if b.options.Spec = b.scratch; !b.options.usesEmbeddedBroker() {
		b.outline.Protocol = b.options.protocolOf(nil, contract.Channel{})
	}
	topics := slices.Compact(slices.Sorted(slices.Values(b.hints.Topics)))
	folder, _ := filepath.Abs(b.options.Dir)
	write := func(drafts []discover.Draft, notes []string) ([]byte, error) {
		return b.outline.Document(filepath.Base(folder), topics, drafts, notes)
	}
	switch {
	case len(topics) > 0:
	case !b.options.launches():
		return nil, errors.New("there is nothing to look at: put the service's command after --, or give --broker and --topic for one that is running")
	case !b.options.usesEmbeddedBroker():
		return nil, errors.New("on a broker of yours, probes go only where you say: name the topic or queue that the service reads with --topic")
	default:
		topics = []string{"contract-test"}
		if err = b.save(write); err == nil {
			topics, err = b.findInputs(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return write, b.checkTopics(topics)
}

func (b *beginner) findInputs(ctx context.Context) ([]string, error) {
	b.options.inputsToCome = true
	suite, err := Load(ctx, b.options)
	if err == nil {
		err = suite.checkUsage()
	}
	if err != nil {
		return nil, err
	}
	setting, abort := suite.setUp(ctx, clock.Real)
	if abort != nil {
		return nil, b.abort(ctx, abort).Err
	}
	defer setting.close()
	subscribed, abort := runner.Subscriptions(ctx, setting.config)
	if abort != nil {
		abort.Detail, b.ServiceLog = setting.config.Redact(abort.Detail), setting.log.Lines(setting.config.Redact)
		return nil, b.abort(ctx, abort).Err
	}
	return discover.Inputs(subscribed), nil
}

func (b *beginner) outlineOverlay(ctx context.Context) (writer, error) {
	options := b.options
	// The hooks of the whole document are checked once it is narrowed to the topics.
	options.AllowHooks = true
	notes := b.Notes
	suite, err := b.load(ctx, options, b.hints.Watch)
	if err != nil {
		return nil, err
	}
	b.Notes = notes
	plan := suite.Plan
	var inputs []string
	for _, operation := range plan.Operations {
		inputs = append(inputs, operation.Input.Channel.Address)
	}
	if len(b.hints.Topics) > 0 {
		plan.Operations = slices.DeleteFunc(plan.Operations, func(o *scenarios.Operation) bool { return !slices.Contains(b.hints.Topics, o.Input.Channel.Address) })
		for _, operation := range plan.Operations {
			b.Operations = append(b.Operations, operation.Name)
		}
		b.options.Operations = b.Operations
	}
	b.options.Overlays = append(slices.Clip(b.options.Overlays), b.scratch)
	return func(drafts []discover.Draft, notes []string) ([]byte, error) {
		return b.outline.Overlay(plan, drafts, notes)
	}, b.checkTopics(inputs)
}
