// Package asyncapi reads AsyncAPI documents, overlays and example files into a contract.
package asyncapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// Options are what the command line adds to a document.
type Options struct {
	// Overlays are merge patches, applied in order.
	Overlays []string
	// Examples are folders of Specmatic examples. The default is <document>_examples, if it exists.
	Examples        []string
	AllowRemoteRefs bool
	// AllowRefsIn are folders and files that may be referred to besides those of the project.
	AllowRefsIn []string
	// Parameters are values of channel parameters and server variables.
	Parameters map[string]string
	// ProtocolOf, if set, gives the protocol of the broker that a channel is to be tested on, or "".
	ProtocolOf func(servers []contract.Server, channel contract.Channel) string
	// SubscribeReceives reads an AsyncAPI 2 document whose publish and subscribe are reversed.
	SubscribeReceives bool
	// RoutesToCome lets probes expect a retry or dead-letter route that is still to be drafted.
	RoutesToCome bool
}

// loader is the state of one Load. Its maps make each shared part cost only once.
type loader struct {
	reporter
	files
	references
	bundler
	channelIndex

	ctx     context.Context
	options Options
	// written is the document before overlays, and root is the document after them.
	written, root *tree.Node
	overlays      []overlay
	version2      bool
	// receiving is the key of the operations that the service receives, in AsyncAPI 2.
	receiving string
	// emptyMeansNone is how an operation's messages: [] is read from AsyncAPI 3.1 on.
	emptyMeansNone bool
	// protocols are those of the document's servers.
	protocols []string
	contract  *contract.Contract

	messages       map[*tree.Node]*contract.Message
	schemas        map[schemaKey]*contract.Schema
	validators     map[*contract.Schema]*payload.JSONSchema
	avroFolders    map[string]map[string]*tree.Node
	usedParameters map[string]bool
	operationNames map[string]bool
	standIns       map[string]contract.Dependency
}

// Load reads the document at path. The contract is nil if any diagnostic is an error.
func Load(ctx context.Context, path string, options Options) (*contract.Contract, Diagnostics) {
	l := &loader{
		reporter:   reporter{seen: map[Diagnostic]bool{}, told: map[Severity]int{}},
		files:      files{opened: map[string]opened{}, origins: map[*tree.File]*origin{}},
		references: references{followed: map[*tree.Node]followed{}},
		bundler:    bundler{definitions: map[*tree.Node]*definition{}, definitionNames: map[string]int{}, named: map[string]*definition{}},
		channelIndex: channelIndex{
			byNode: map[*tree.Node]*channel{}, byName: map[string]*channel{}, byQueue: map[string]*channel{},
			firstPlaces: map[string]string{}, sharedKeys: map[string]bool{},
		},

		ctx:      ctx,
		options:  options,
		contract: &contract.Contract{File: path, Overlays: options.Overlays, Operations: []*contract.Operation{}},

		messages:       map[*tree.Node]*contract.Message{},
		schemas:        map[schemaKey]*contract.Schema{},
		validators:     map[*contract.Schema]*payload.JSONSchema{},
		avroFolders:    map[string]map[string]*tree.Node{},
		usedParameters: map[string]bool{},
		standIns:       map[string]contract.Dependency{},
		operationNames: map[string]bool{},
	}
	if l.openDocument(path) && l.readVersion() {
		l.readDocument()
	}
	if l.errors > 0 {
		return nil, l.sorted()
	}
	return l.contract, l.sorted()
}

func (l *loader) openDocument(path string) bool {
	l.written = l.openNamed(path, "an AsyncAPI document")
	l.root = l.written
	complete := l.root != nil
	for _, name := range l.options.Overlays {
		overlay := l.openNamed(name, "an overlay")
		switch {
		case overlay == nil || !complete:
			complete = false
		case overlay.Get("overlay") != nil && overlay.Get("actions") != nil:
			l.fail(overlay.Get("actions"), "an overlay with actions and JSONPath targets is not supported",
				"write a merge patch: the keys to change, nested as in the document")
		default:
			l.origins[overlay.File].overlay = true
			l.overlays = append(l.overlays, l.splitWildcards(overlay))
			l.root = tree.Patch(l.root, l.overlays[len(l.overlays)-1].patch)
		}
	}
	if complete {
		l.origins[l.written.File].root = l.root
	}
	return complete
}

func (l *loader) readVersion() bool {
	version := l.root.Get("asyncapi")
	if version == nil {
		remedy := "start the document with asyncapi: 3.0.0"
		if l.root.Get("openapi") != nil || l.root.Get("swagger") != nil {
			remedy = "this is an OpenAPI document; give the service's AsyncAPI document"
		}
		l.fail(l.root, "the document has no asyncapi version", remedy)
		return false
	}
	major, rest, _ := strings.Cut(version.Scalar(), ".")
	minor, _, _ := strings.Cut(rest, ".")
	l.version2, l.emptyMeansNone = major == "2", minor != "0"
	if major != "2" && major != "3" {
		l.fail(version, fmt.Sprintf("AsyncAPI version %q is not supported", version.Scalar()), "use 2.0 to 2.6, 3.0 or 3.1")
		return false
	}
	if !slices.Contains(strings.Fields("2.0 2.1 2.2 2.3 2.4 2.5 2.6 3.0 3.1"), major+"."+minor) {
		l.warn(version, fmt.Sprintf("AsyncAPI version %q is not known, and is read like the other %s.x versions", version.Scalar(), major),
			"use 2.0 to 2.6, 3.0 or 3.1")
	}
	return true
}

func (l *loader) readDocument() {
	l.quietly(func() {
		l.contract.Title = l.resolve(l.root.Get("info")).Get("title").Scalar()
		l.readServers()
	})
	for _, server := range l.followAll(l.root.Get("servers")).target.Entries() {
		l.warnOfUnreadBindings(l.followAll(server.Value).target, "server")
	}
	l.indexChannels()
	if l.version2 {
		l.checkKeys(l.root, documentKeys2)
		l.readOperations2()
	} else {
		l.checkKeys(l.root, documentKeys3)
		l.readOperations3()
	}
	l.listChannels()
	l.checkSchemas()
	l.readExamples()
	if l.errors > 0 {
		return
	}
	for _, problem := range l.refusals {
		l.report(Warning, problem.Position, problem.Message, problem.Remedy)
	}
	l.warnOfNothingReceived()
	l.warnOfUnusedWildcards()
	for _, name := range slices.Sorted(maps.Keys(l.options.Parameters)) {
		if !l.usedParameters[name] {
			l.report(Warning, contract.Position{File: l.contract.File}, fmt.Sprintf("--param %s is used by no channel or server", name),
				l.suggest(name, slices.Sorted(maps.Keys(l.usedParameters)), "remove it"))
		}
	}
}

func (l *loader) warnOfNothingReceived() {
	switch {
	case len(l.contract.Operations) > 0:
	case l.version2 && len(l.contract.Sends) > 0 && l.receiving == "publish":
		l.warn(l.root.Get("channels"), "the document has only subscribe operations, which in AsyncAPI 2 are what the service sends, so there is nothing to test",
			"some generators reverse the two; if so, pass --subscribe-receives")
	default:
		l.warn(l.root, "the document has no receive operation, so there is nothing to test",
			"describe what the service consumes, with action: receive (publish in AsyncAPI 2)")
	}
}
