package contracttest_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/contracttest"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/judge"
)

func printed(result *contracttest.Result) string {
	var text strings.Builder
	value(0, reports.Console(&text, result, reports.Style{}))
	return strings.Join(strings.Fields(text.String()), " ")
}

func offline(results ...*contracttest.Result) *contracttest.Result {
	var read []*contracttest.Result
	for _, result := range results {
		var saved bytes.Buffer
		value(0, reports.JSON(&saved, result))
		read = append(read, value(reports.Read(&saved)))
	}
	merged := value(reports.Merge(read...))
	contracttest.Rejudge(merged)
	return merged
}

// runTo makes a run that must end with an exit code, and get the same verdict once it is saved.
func runTo(code int, options contracttest.Options) *contracttest.Result {
	GinkgoHelper()
	result := contracttest.Run(context.Background(), options)
	Expect(result.ExitCode()).To(Equal(code), printed(result))
	Expect(offline(result).Verdict).To(Equal(result.Verdict))
	return result
}

func firstFindings(result *contracttest.Result) []judge.Finding {
	return result.Verdict.Operations[0].Scenarios[0].Findings
}

func firstTrial(result *contracttest.Result) *history.Trial {
	return result.History.Operations["processOrder"].Trials[0]
}

const avroFailurePayload = "payload: {schemaFormat: application/vnd.apache.avro, schema: " + avroFailure + "}"

var _ = Describe("an Avro service", func() {
	It("passes every scenario on the embedded registry, and its payloads are shown decoded", func() {
		options := avroOptions(avroService{})
		options.Scenarios = nil
		result := runTo(reports.ExitPassed, options)
		Expect(printed(result)).To(MatchRegexp("✓ wrong magic byte dead-lettered.*✓ unknown schema id dead-lettered.*✓ cut-off body dead-lettered"))
		Expect(result.Verdict.Operations[0].Coverage).To(HaveEach(HaveField("Reached", judge.Proved)))
		var page strings.Builder
		Expect(reports.HTML(&page, offline(result))).To(Succeed())
		Expect(page.String()).To(And(ContainSubstring("&#34;quantity&#34;: 1"), ContainSubstring("&#34;reason&#34;: &#34;refused&#34;")))
	})

	It("is recognised with neither key nor headers, by the bytes that it wraps", func() {
		result := runTo(reports.ExitPassed, avroOptions(avroService{alter: func(deadLetter, _ *kgo.Record) { deadLetter.Key = nil }}))
		Expect(firstTrial(result).Records).To(ConsistOf(HaveField("By", history.ByCopy)))
	})

	DescribeTable("may hold the original in JSON", func(original func(order []byte) string, code int) {
		service := avroService{alter: func(deadLetter, order *kgo.Record) {
			deadLetter.Value = []byte(`{"original":` + original(order.Value) + "}")
		}}
		result := runTo(code, avroOptions(service, avroFailurePayload, "payload: {type: object}"))
		Expect(strings.Contains(printed(result), "original-altered")).To(Equal(code == reports.ExitFailed))
	},
		Entry("in base64", func(order []byte) string { return `"` + base64.StdEncoding.EncodeToString(order) + `"` }, reports.ExitPassed),
		Entry("decoded, with its defaults", func([]byte) string { return `{"id":"REJECT-1","quantity":1}` }, reports.ExitPassed),
		Entry("but not changed", func([]byte) string { return `{"id":"REJECT-1","quantity":2}` }, reports.ExitFailed),
		Entry("nor as other bytes", func(order []byte) string { return `"` + base64.StdEncoding.EncodeToString(order[1:]) + `"` }, reports.ExitFailed),
	)

	It("gets a finding, and costs no memory, when it claims a huge length", func() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		result := runTo(reports.ExitFailed, avroOptions(avroService{alter: func(deadLetter, _ *kgo.Record) {
			deadLetter.Value = binary.AppendVarint(deadLetter.Value[:5], 1<<31-1)
		}}))
		runtime.ReadMemStats(&after)
		Expect(firstFindings(result)).To(ConsistOf(And(HaveField("ID", judge.PayloadSchema), HaveField("Observed", ContainSubstring("not Avro")))))
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 256<<20))
	})

	It("fails when it writes an id that the registry lacks", func() {
		result := runTo(reports.ExitFailed, avroOptions(avroService{alter: func(deadLetter, _ *kgo.Record) { deadLetter.Value[4] = 99 }}))
		Expect(firstFindings(result)).To(ConsistOf(HaveField("Observed", ContainSubstring("id 99: the registry has no such schema"))))
	})

	It("that sends bare bytes is neither passed nor failed until the run is told so", func() {
		options := avroOptions(avroService{bare: true})
		result := runTo(reports.ExitInconclusive, options)
		Expect(printed(result)).To(And(ContainSubstring("never called the embedded schema registry"), Not(ContainSubstring("payload-schema"))))
		options.WireFormat = "bare"
		Expect(printed(runTo(reports.ExitPassed, options))).To(ContainSubstring("bare bytes"))
	})

	It("gets a registered key with its id, and any other as text", func() {
		keyed := func(schema string) []byte {
			options := avroOptions(avroService{}, "      Order:\n", "      Order:\n        bindings: {kafka: {key: "+schema+"}}\n")
			return firstTrial(runTo(reports.ExitPassed, options)).Sent.Key
		}
		Expect(string(keyed("{type: long}"))).To(HavePrefix("\x00\x00\x00\x00\x02"))
		Expect(string(keyed("{type: string}"))).To(HavePrefix("c7e57e57-"))
	})

	It("is reported as not checked where its format cannot be read", func() {
		result := runTo(reports.ExitPassed, avroOptions(avroService{}, avroFailurePayload, "{contentType: application/xml, payload: {type: object}}",
			"payload: {id: REJECT-1}}", "payload: {id: REJECT-1}, deadLetter: {payload: {reason: refused}}}"))
		Expect(printed(result)).To(ContainSubstring("payload-not-checked"))
		Expect(result.Verdict.Operations[0].Coverage).To(ContainElement(judge.Coverage{Route: "deadLetter", Address: "orders.dlq", Message: "Failure", Reached: judge.NotChecked}))
	})

	It("is judged by each shard's own registry once they are merged", func() {
		first := runTo(reports.ExitPassed, avroOptions(avroService{}))
		// The key's schema takes the id that the dead letter's has in the first run, and so on.
		second := runTo(reports.ExitPassed, avroOptions(avroService{}, "processOrder", "another", "      Order:\n",
			"      Order:\n        bindings: {kafka: {key: {type: long}}}\n"))
		Expect(offline(first, second).Verdict.Operations).To(Equal(slices.Concat(first.Verdict.Operations, second.Verdict.Operations)))
	})
})

var _ = Describe("an external schema registry", func() {
	var store *srfake.Registry
	var down, askedForForeignID atomic.Bool
	var url string

	BeforeEach(func() {
		store = srfake.NewRegistry()
		down.Store(false)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/ids/77") {
				askedForForeignID.Store(true)
			}
			if down.Load() {
				http.Error(w, "", http.StatusServiceUnavailable)
				return
			}
			store.Handler().ServeHTTP(w, request)
		}))
		DeferCleanup(server.Close)
		url = server.URL
	})
	on := func(service avroService, replacements ...string) contracttest.Options {
		options := avroOptions(service, replacements...)
		options.SchemaRegistry = contracttest.SchemaRegistry{URL: url, Register: true}
		return options
	}

	It("is only read, unless the run is asked to register", func(ctx context.Context) {
		options := on(avroService{})
		options.SchemaRegistry.Register = false
		Expect(printed(runTo(reports.ExitInconclusive, options))).To(And(ContainSubstring("orders-value"), ContainSubstring("--register-schemas")))
		Expect(value(sr.NewClient(sr.URLs(url))).Subjects(ctx)).To(BeEmpty())
		runTo(reports.ExitPassed, on(avroService{}))
	})

	It("gives the schemas that the document refers to", func(ctx context.Context) {
		value(value(sr.NewClient(sr.URLs(url))).CreateSchema(ctx, "orders-value", sr.Schema{Schema: avroOrder}))
		options := on(avroService{}, avroOrder, "{$ref: '<SCHEMA_REGISTRY_URL>/subjects/orders-value/versions/1'}")
		options.SchemaRegistry.Register = false
		runTo(reports.ExitPassed, options)

		down.Store(true)
		Expect(printed(runTo(reports.ExitInconclusive, options))).To(ContainSubstring("HTTP 503"))

		options.SchemaRegistry, options.Scenarios = contracttest.SchemaRegistry{}, nil
		Expect(contracttest.Validate(ctx, options)).To(BeEmpty())
		Expect(value(contracttest.Load(ctx, options)).Plan.Operations[0].Notes).To(ContainElement(ContainSubstring("was not fetched")))
		Expect(printed(runTo(reports.ExitUnusable, options))).To(ContainSubstring("--schema-registry"))
	})

	It("is not asked about the records of others", func() {
		options := on(avroService{})
		run := options.Service
		options.Service = func(ctx context.Context, env map[string]string) error {
			other := value(kgo.NewClient(kgo.SeedBrokers(env["KAFKA_BOOTSTRAP_SERVERS"])))
			other.ProduceSync(ctx, &kgo.Record{Topic: "orders.dlq", Value: []byte("\x00\x00\x00\x00\x4dsomeone else's")})
			other.Close()
			return run(ctx, env)
		}
		Expect(runTo(reports.ExitPassed, options).History.Foreign).To(HaveKeyWithValue("orders.dlq", 1))
		Expect(askedForForeignID.Load()).To(BeFalse())
	})

	DescribeTable("that is lost in mid-run counts against no one", func(service avroService) {
		service.onOrder = func(*kgo.Record) { down.Store(true) }
		result := runTo(reports.ExitInconclusive, on(service))
		Expect(printed(result)).To(MatchRegexp("schema registry was lost in mid-run.*HTTP 503"))
		Expect(firstFindings(result)).To(BeEmpty())
	},
		Entry("when we need a writer's schema", avroService{}),
		Entry("when only the service needs it", avroService{alter: func(deadLetter, _ *kgo.Record) { deadLetter.Value = nil }}),
	)

	It("knows a JSON Schema by its title, under a record-name strategy", func(ctx context.Context) {
		options := on(avroService{}, "payload: {schemaFormat: application/vnd.apache.avro, schema: "+avroOrder+"}",
			"{payload: {title: shop.Order, type: object}, bindings: {kafka: {schemaLookupStrategy: RecordNameStrategy}}}")
		options.Service = func(context.Context, map[string]string) error { return fmt.Errorf("not needed") }
		contracttest.Run(ctx, options)
		Expect(value(sr.NewClient(sr.URLs(url))).Subjects(ctx)).To(ContainElement("shop.Order"))

		options.Brokers, options.SchemaRegistry = []string{"127.0.0.1:1"}, contracttest.SchemaRegistry{}
		Expect(printed(runTo(reports.ExitUnusable, options))).To(ContainSubstring("--wire-format bare"))
	})
})
