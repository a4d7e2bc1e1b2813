package asyncapi_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// editorViolations is what an editor would say of a document, given the printed schema.
func editorViolations(document string) []payload.Violation {
	GinkgoHelper()
	schema, err := payload.CompileJSONSchema(string(asyncapi.Schema()))
	Expect(err).NotTo(HaveOccurred())
	root, problems := tree.Parse("api.yaml", []byte(document))
	Expect(problems).To(BeEmpty())
	return schema.Validate(root.Value())
}

var _ = Describe("routes", func() {
	DescribeTable("strategies", func(strategy string, seconds ...float64) {
		backoff := load(withStrategy(strategy)).operation().Retry.Backoff
		Expect([]float64{backoff.Delay(1).Seconds(), backoff.Delay(2).Seconds(), backoff.Delay(3).Seconds()}).To(Equal(seconds))
		Expect(editorViolations(withStrategy(strategy))).To(BeEmpty())
	},
		Entry(nil, "type: fixed, delaySeconds: 0.25", 0.25, 0.25, 0.25),
		Entry(nil, "type: fixed, initialDelaySeconds: 2", 2.0, 2.0, 2.0),
		Entry(nil, "type: fixed, delay: PT1H1M1.5S", 3661.5, 3661.5, 3661.5),
		Entry(nil, "type: fixed, delay: 'PT0,5S'", 0.5, 0.5, 0.5),
		Entry(nil, "type: fixed, delaySeconds: 0", 0.0, 0.0, 0.0),
		Entry(nil, "type: linear, initialDelaySeconds: 1, delayIncrementSeconds: 2", 1.0, 3.0, 5.0),
		Entry(nil, "type: linear, initialDelay: PT1S, delayIncrement: PT2S, maxDelaySeconds: 4", 1.0, 3.0, 4.0),
		Entry(nil, "type: exponential, initialDelaySeconds: 1, multiplier: 1.5", 1.0, 1.5, 2.25),
		Entry(nil, "type: exponential, initialDelay: PT1M, multiplier: 3, maxDelay: PT5M", 60.0, 180.0, 300.0),
		Entry(nil, "type: list, delaysSeconds: [1, 5, 30]", 1.0, 5.0, 30.0),
		Entry(nil, "type: list, delays: [PT0S, PT1M]", 0.0, 60.0, 60.0),
	)

	DescribeTable("unlimited retries are followed", func(strategy string, retries int) {
		document := strings.Replace(withStrategy(strategy), "maxAttempts: 3", "maxAttempts: unlimited", 1)
		Expect(load(document).operation().Retry).To(And(HaveField("Unlimited", true), HaveField("MaxAttempts", retries)))
		Expect(editorViolations(document)).To(BeEmpty())
	},
		Entry("past the usual limits", "type: fixed, delaySeconds: 1", 12),
		Entry("twice past the cap", "type: linear, initialDelaySeconds: 1, delayIncrementSeconds: 1, maxDelaySeconds: 20", 22),
		Entry("for an hour", "type: exponential, initialDelaySeconds: 1, multiplier: 2", 11),
		Entry("at least three times", "type: fixed, delay: PT1H", 3),
	)

	DescribeTable("jitter makes a delay of 4 s", func(jitter string, least, most time.Duration) {
		Expect(load(withExtension("jitter: " + jitter)).operation().Retry.Wait(4 * time.Second)).To(And(HaveField("Least()", least), HaveField("Most()", most)))
	},
		Entry(nil, "0.25", 3*time.Second, 5*time.Second),
		Entry(nil, "full", time.Duration(0), 4*time.Second),
		Entry(nil, "equal", 2*time.Second, 4*time.Second),
	)

	It("reads what more is promised", func() {
		operation := load(withExtension("attemptTime: PT1.5S, preserve: [key, headers], blocking: false")).operation()
		Expect(operation.AttemptTime).To(Equal(1500 * time.Millisecond))
		Expect(operation.Preserved).To(HaveExactElements(HaveField("Part", contract.InKey), HaveField("Part", contract.InHeader)))
		Expect(operation.Retry.NonBlocking).NotTo(BeNil())
		Expect(load(withExtension("attemptTime: 2, blocking: true")).operation()).To(And(HaveField("AttemptTime", 2*time.Second), HaveField("Retry.NonBlocking", BeNil())))
	})

	DescribeTable("spellings", func(retryKey, deadKey, wait string, handOver bool) {
		operation := load(operationWith(strings.Replace(retry, "x-retry", retryKey, 1),
			deadKey+`: {channel: {$ref: '#/channels/dead'}, `+wait+`}`)).operation()
		Expect(operation.Retry.Channel.Address).To(Equal("orders.retry"))
		Expect(operation.Retry.Messages).To(HaveLen(2))
		Expect(operation.Retry.MaxAttempts).To(Equal(3))
		Expect(operation.Retry.MaxAttemptsPosition.String()).To(HavePrefix("api.yaml:11:"))
		Expect(slices.Contains(operation.Retry.Shapes, contract.HandOver)).To(Equal(handOver))
		Expect(operation.DeadLetter.Channel.Address).To(Equal("orders.dead"))
		Expect(operation.DeadLetter.Wait).To(Equal(15 * time.Second))
	},
		Entry(nil, "retry", "deadLetter", "waitTimeInSeconds: 15", false),
		Entry(nil, "x-retry", "x-deadLetter", "maxWaitTime: PT15S", false),
		Entry(nil, "x-specmatic-retry", "x-specmatic-dlq", "waitTimeInSeconds: 15", true),
	)

	It("narrows a route to its listed messages, and may retry on the input", func() {
		operation := load(operationWith(strings.Replace(retry, again, again+`, messages: [{$ref: '#/channels/again/messages/b'}]`, 1), dead)).operation()
		Expect(operation.Retry.Messages).To(ConsistOf(HaveField("Name", "b")))
		Expect(operation.DeadLetter.Wait).To(Equal(contract.DefaultDeadLetterWait))
		Expect(load(operationWith(strings.Replace(retry, "again", "in", 1))).operation().Retry.Channel.Address).To(Equal("orders"))
	})

	It("reads all of x-contract-test", func() {
		operation := loadFile(filepath.Join(formsFolder, "probes.yaml")).operation()
		Expect(operation.Retry.Shapes).To(Equal([]contract.Shape{contract.PublishThenWait}))
		Expect(operation.Retry.Address(2)).To(Equal("parcels.retry.2s"))
		Expect(operation.Retry.Counter.String()).To(Equal("$message.payload#/attempt"))
		Expect(operation.Retry.Jitter).To(Equal(0.1))
		Expect(operation.Original.Path).To(Equal([]string{"parcel"}))
		Expect(operation.Dependencies[0].Answer).To(Equal(contract.Answer{Status: 201, Body: []byte(`{"queued":true}`)}))
		probes := operation.Probes
		Expect(probes[0].After[0].HTTP).To(Equal(&contract.HTTPCall{Method: "GET", URL: "http://localhost:8080/labels/P-1", Status: 200}))
		Expect(probes[0].After[0].Timeout).To(Equal(5 * time.Second))
		Expect(probes[1].Failures).To(Equal(2))
		Expect(probes[2].Key).To(MatchJSON(`"JAM-ALWAYS"`))
		Expect(probes[2].Headers["tenant"]).To(MatchJSON(`"north"`))
		Expect(*probes[3].Raw).To(Equal("<parcel/>"))
	})

	It("flattens a match to its leaves", func() {
		probe := load(withExtension(`probes: [{name: p, expect: exhausted, match: {retry: {payload: {a: {b: 1}, c: [1], d: {}}, headers: {h: x}, key: k}}}]`)).operation().Probes[0]
		Expect(describeMatches(probe.Matches)).To(Equal([]string{
			"retry $message.payload#/a/b 1", "retry $message.payload#/c [1]", `retry $message.payload#/d {"type":"object"}`,
			`retry $message.header#/h "x"`, `retry $message.key "k"`,
		}))
	})

	It("fills in the defaults of hooks and dependencies, and finds a message by its key", func() {
		operation := load(withExtension(`dependency: {port: 8099}, probes: [{name: p, expect: handled, message: order, before: up, after: [down, {command: check, wait: 0.5}]}]`)).operation()
		Expect(operation.Dependencies[0]).To(And(HaveField("Fail", contract.FailWithStatus), HaveField("FailStatus", 503),
			HaveField("Answer", contract.Answer{Status: 200, Body: []byte("{}")})))
		Expect(operation.Probes[0].Message).To(Equal("Order"))
		Expect(operation.Probes[0].Before).To(HaveExactElements(HaveField("Command", "up")))
		Expect(operation.Probes[0].After).To(HaveExactElements(HaveField("Command", "down"), HaveField("Wait", 500*time.Millisecond)))
	})

	It("saves no credential of an HTTP call", func() {
		loaded := load(operationWith(`x-contract-test:`, `  dependency: {env: A, upstream: 'http://u:hunter2@localhost'}`,
			`  probes: [{name: p, expect: handled, payload: {id: 1}, after: [{http: {url: 'http://localhost', headers: {Authorization: hunter2}}}]}]`))
		Expect(json.Marshal(loaded.operation())).NotTo(ContainSubstring("hunter2"))
	})

	DescribeTable("what the schema refuses too", func(document, pattern string) {
		Expect(load(document)).To(sayOnly(pattern))
		Expect(editorViolations(document)).NotTo(BeEmpty())
	},
		Entry("no retries", operationWith(strings.Replace(retry, ": 3", ": 0", 1)), `:11 error: maxAttempts must be at least 1, and is 0`),
		Entry("too many retries", operationWith(strings.Replace(retry, ": 3", ": 1e30", 1)), `maxAttempts must be at most 1000`),
		Entry("half a retry", operationWith(strings.Replace(retry, ": 3", ": 1.5", 1)), `maxAttempts must be an integer`),
		Entry("another word for unlimited", operationWith(strings.Replace(retry, ": 3", ": infinite", 1)), `error: maxAttempts must be.*unlimited`),
		Entry("an unknown jitter", withExtension("jitter: ful"), `error: jitter must be.*full`),
		Entry("no delays", withStrategy("type: list, delaysSeconds: []"), `error: delaysSeconds must`),
		Entry("seconds among durations", withStrategy("type: list, delays: [PT1S, 5]"), `error: delays is not a valid duration: 5`),
		Entry("two lists", withStrategy("type: list, delays: [PT1S], delaysSeconds: [1]"), `either delaysSeconds or delays`),
		Entry("maxAttempt", operationWith(strings.Replace(retry, "maxAttempts", "maxAttempt", 1)), `error.*did you mean "maxAttempts"`),
		Entry("no strategy", operationWith(`retry: {`+again+`, maxAttempts: 1}`), `error: a retry route has no strategy`),
		Entry("an empty route", operationWith(`retry:`), `error: a retry route must be a mapping, and is empty`),
		Entry("an unknown strategy", withStrategy("type: exponentia"), `error.*did you mean "exponential"`),
		Entry("another strategy's field", withStrategy("type: fixed, delay: PT1S, multiplier: 2"), `error: a fixed strategy has no key "multiplier"; it belongs to an exponential`),
		Entry("no delay", withStrategy("type: fixed"), `error: a fixed strategy has no delay`),
		Entry("no increment", withStrategy("type: linear, initialDelay: PT1S"), `error: a linear strategy has no increment`),
		Entry("a delay twice", withStrategy("type: fixed, delay: PT1S, delaySeconds: 1"), `error: the delay is given twice`),
		Entry("a shrinking delay", withStrategy("type: exponential, initialDelay: PT1S, multiplier: 0.5"), `multiplier must be at least 1`),
		Entry("a negative delay", withStrategy("type: fixed, delaySeconds: -1"), `delaySeconds must be at least 0`),
		Entry("days", withStrategy("type: fixed, delay: P1D"), `error: delay is not a valid duration: "P1D".*PT30S`),
		Entry("seconds twice", withStrategy("type: fixed, delay: PT1S1S"), `not a valid duration`),
		Entry("a bare number", withStrategy("type: fixed, delay: 5"), `not a valid duration`),
		Entry("a route twice", operationWith(retry, strings.TrimPrefix(retry, "x-")), `:12 error: x-retry and retry are the same thing`),
		Entry("a route on send", strings.Replace(operationWith(dead), "receive", "send", 1), `:11 error: x-deadLetter cannot stand in an operation that sends`),
		Entry("a route in reply", operationWith(`reply: {channel: {$ref: '#/channels/out'}, `+dead+`}`), `error: x-deadLetter cannot stand in a reply`),
		Entry("a channel by name", operationWith(`deadLetter: {channel: dead}`), `error: channel must be a reference.*#/channels/dead`),
		Entry("an unknown extension key", withExtension("colour: red"), `:14 error: x-contract-test has no key "colour"`),
		Entry("an unknown shape", withExtension("retryShape: handover"), `did you mean "hand-over"`),
		Entry("a bad location", withExtension("original: payload.x"), `error: original must`),
		Entry("an unknown outcome", withExtension("probes: [{name: p, expect: exhaustd}]"), `did you mean "exhausted"`),
		Entry("failures of a handled probe", withExtension("probes: [{name: p, expect: handled, failures: 1}]"), `failures goes only with`),
		Entry("payload and raw", withExtension("probes: [{name: p, expect: rejected, raw: a, payload: 1}]"), `either payload or raw`),
		Entry("a misspelt match", withExtension("probes: [{name: p, expect: rejected, match: {deadLetter: {payloads: 1}}}]"), `did you mean "payload"`),
		Entry("an empty hook", withExtension("probes: [{name: p, expect: handled, before: [{wait: 1}]}]"), `either command or http`),
		Entry("upstream and respond", withExtension("dependency: {env: A, upstream: 'http://localhost', respond: {}}"), `either upstream or respond`),
		Entry("a stand-in out of reach", withExtension("dependency: {fail: hang}"), `neither env nor port`),
	)

	DescribeTable("what only the whole document shows", func(document, pattern string) {
		Expect(load(document)).To(sayOnly(pattern))
	},
		Entry("a foreign message", operationWith(`deadLetter: {`+again+`, messages: [{$ref: '#/channels/in/messages/order'}]}`), `:11 error: this message is not one of channel "again"`),
		Entry("dead letters on the input", operationWith(strings.Replace(dead, "/dead", "/in", 1)), `error.*also the input channel`),
		Entry("dead letters among retries", operationWith(retry, strings.Replace(dead, "/dead", "/again", 1)), `:12 error.*also the retry channel`),
		Entry("a retry address for dead letters", withExtension("retryAddresses: [orders.dead]"), `error.*also the dead-letter channel`),
		Entry("a retry without a channel", operationWith(strings.Replace(retry, again+",", "", 1)), `error: x-retry has no channel.*in-process`),
		Entry("a zero cap", withStrategy("type: fixed, delay: PT1S, maxDelay: PT0S"), `error: this duration must be above zero`),
		Entry("a low cap", withStrategy("type: fixed, delay: PT2S, maxDelay: PT1S"), `warning: the cap of 1s`),
		Entry("delays that are never used", withStrategy("type: list, delaysSeconds: [1, 2, 3, 4]"), `warning: the strategy lists 4 delays`),
		Entry("exhausted without a limit", strings.Replace(withExtension("probes: [{name: p, expect: exhausted}]"), ": 3,", ": unlimited,", 1), `error: retries that are unlimited cannot`),
		Entry("an overflow", withStrategy("type: fixed, delay: PT99999999999999999999H"), `error.*ten years`),
		Entry("a key beside $ref", operationWith(`deadLetter: {$ref: '#/x-d', maxWaitTime: PT1S}`)+`x-d: {`+again+`}`, `error: maxWaitTime is ignored beside`),
		Entry("deadletter", operationWith(`deadletter: {}`), `error.*did you mean "deadLetter"`),
		Entry("x-dead-letter", operationWith(`x-dead-letter: {`+again+`}`), `error.*did you mean "x-deadLetter"`),
		Entry("x-retyr", operationWith(`x-retyr: {`+again+`}`), `error.*did you mean "x-retry"`),
		Entry("somebody else's extension", operationWith(`x-dead-letter: orders.dead`), `warning.*did you mean "x-deadLetter"`),
		Entry("x-contract-tests", operationWith(`x-contract-tests: {}`), `error.*did you mean "x-contract-test"`),
		Entry("a route in a binding", operationWith(`bindings: {kafka: {`+dead+`}}`), `error: x-deadLetter cannot stand in a binding`),
		Entry("an empty reply", operationWith(`reply:`), `warning: the reply is empty`),
		Entry("dlq", operationWith(`dlq: {}`), `error.*x-deadLetter`),
		Entry("payloads", withMessage(`{payloads: {}}`), `:4 error.*did you mean "payload"`),
		Entry("a route on a message", withMessage(`{`+dead+`}`), `error: x-deadLetter cannot stand in a message`),
		Entry("another unknown key", operationWith(`owner: me`, `x-owner: me`), `:11 warning: an operation has no key "owner"`),
		Entry("exhausted without retry", operationWith(dead, `x-contract-test: {probes: [{name: p, expect: exhausted}]}`), `error.*needs a retry route`),
		Entry("rejected without deadLetter", operationWith(retry, `x-contract-test: {probes: [{name: p, expect: rejected}]}`), `error.*needs a dead-letter route`),
		Entry("blocking without retry", operationWith(`x-contract-test: {blocking: false}`), `error: blocking describes retries`),
		Entry("preserve without a route", operationWith(`x-contract-test: {preserve: [key]}`), `error: preserve describes retry and dead-letter messages`),
		Entry("jitter without retry", operationWith(`x-contract-test: {jitter: 0.1}`), `error: jitter describes retries`),
		Entry("one name twice", withExtension("probes: [{name: p, expect: handled}, {name: p, expect: rejected}]"), `error.*two probes named "p"`),
		Entry("too many failures", withExtension("probes: [{name: p, expect: recovered, failures: 4}]"), `error.*cannot recover within 3`),
		Entry("an unknown message", withExtension("probes: [{name: p, expect: handled, message: Ordr}]"), `error.*did you mean "Order"`),
		Entry("a match that cannot occur", withExtension("probes: [{name: p, expect: handled, match: {deadLetter: {key: 1}}}]"), `error: match.deadLetter could never be checked`),
		Entry("an unfit payload", withExtension("probes: [{name: p, expect: handled, payload: {}}, {name: q, expect: rejected, payload: {}}]"), `warning.*probe "p" does not fit.*/id`),
	)

	It("reports every problem in one pass", func() {
		Expect(load(operationWith(`retry: {channel: {$ref: '#/channels/agan'}, maxAttempts: 0, strategy: {type: fixed, delay: 1s}}`, `deadletter: {}`))).
			To(sayOnly(`did you mean "again"`, `maxAttempts must`, `not a valid duration`, `did you mean "deadLetter"`))
	})

	It("accepts each example form, as does the printed schema", func() {
		forms, err := filepath.Glob(filepath.Join(formsFolder, "*.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(len(forms)).To(BeNumerically(">", 8))
		for _, form := range forms {
			text, err := os.ReadFile(form)
			Expect(err).NotTo(HaveOccurred())
			Expect(editorViolations(string(text))).To(BeEmpty(), form)
			if strings.HasSuffix(form, ".overlay.yaml") {
				Expect(loadFile(filepath.Join(formsFolder, "without-routes.yaml"), asyncapi.Options{Overlays: []string{form}}).operation().Retry).NotTo(BeNil())
			} else {
				Expect(loadFile(form).operation().Name).To(Equal("printLabel"), form)
			}
		}
	})
})
