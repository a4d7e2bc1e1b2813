package asyncapi_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

func TestAsyncAPI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "asyncapi")
}

// Each spec has an empty folder of its own as its working directory.
var _ = BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })

var formsFolder, _ = filepath.Abs("../../fixtures/contracts/forms")

const (
	head = `asyncapi: 3.0.0
channels:
  in: {address: orders, messages: {order: {name: Order, payload: {type: object, required: [id]}}}}
  again: {address: orders.retry, messages: {a: {payload: {}}, b: {payload: {}}}}
  dead: {address: orders.dead}
  out: {address: orders.done}
operations:
  take:
    action: receive
    channel: {$ref: '#/channels/in'}
`
	again = `channel: {$ref: '#/channels/again'}`
	retry = `x-retry: {` + again + `, maxAttempts: 3, strategy: {type: fixed, delay: PT1S}}`
	dead  = `x-deadLetter: {channel: {$ref: '#/channels/dead'}}`
	reply = `reply: {channel: {$ref: '#/channels/out'}}`
)

// operationWith is a document whose one operation has these further lines, from line 11 on.
func operationWith(lines ...string) string {
	return head + "    " + strings.Join(lines, "\n    ") + "\n"
}

func withStrategy(strategy string) string {
	return operationWith(`x-retry: {` + again + `, maxAttempts: 3, strategy: {` + strategy + `}}`)
}

func withExtension(extension string) string {
	return operationWith(retry, dead, reply, `x-contract-test: {`+extension+`}`)
}

// withMessage is a document whose one operation receives this message, which stands on line 4.
func withMessage(message string, rest ...string) string {
	return "asyncapi: 3.0.0\noperations: {take: {action: receive, channel: {$ref: '#/channels/in'}}}\nchannels:\n" +
		"  in: {address: orders, messages: {order: " + message + "}}\n" + strings.Join(rest, "\n")
}

func write(name, content string) string {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(name), 0o700)).To(Succeed())
	Expect(os.WriteFile(name, []byte(content), 0o600)).To(Succeed())
	return name
}

type result struct {
	*contract.Contract
	diagnostics asyncapi.Diagnostics
}

func loadFile(path string, options ...asyncapi.Options) result {
	GinkgoHelper()
	loaded, diagnostics := asyncapi.Load(context.Background(), path, append(options, asyncapi.Options{})[0])
	Expect(loaded == nil).To(Equal(diagnostics.HasErrors()))
	return result{loaded, diagnostics}
}

func load(document string, options ...asyncapi.Options) result {
	GinkgoHelper()
	return loadFile(write("api.yaml", document), options...)
}

// said has one line for each diagnostic: "file:line severity: message; remedy".
func (r result) said() []string {
	var lines []string
	for _, d := range r.diagnostics {
		lines = append(lines, fmt.Sprintf("%s:%d %s: %s; %s", d.Position.File, d.Position.Line, d.Severity, d.Message, d.Remedy))
	}
	return lines
}

// operation is the first one of a contract that was read without a word.
func (r result) operation() *contract.Operation {
	GinkgoHelper()
	Expect(r.said()).To(BeEmpty())
	return r.Operations[0]
}

func (r result) message() *contract.Message {
	GinkgoHelper()
	return r.operation().Input.Messages[0]
}

func sayOnly(patterns ...string) OmegaMatcher {
	var matchers []any
	for _, pattern := range patterns {
		matchers = append(matchers, MatchRegexp(pattern))
	}
	return WithTransform(result.said, HaveExactElements(matchers...))
}

// describeMatches has one line for each match.
func describeMatches(matches []contract.Match) []string {
	var lines []string
	for _, m := range matches {
		advisory := map[bool]string{true: "advisory"}[m.Advisory]
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(m.Role, m.Address, m.Location, string(m.Equals), m.Fits, advisory)), " "))
	}
	return lines
}
