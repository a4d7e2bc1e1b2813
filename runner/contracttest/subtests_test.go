package contracttest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/fixtures/services/reference"
	"example.com/contract-test/runner/contracttest"
)

func TestContractTest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Go API")
}

var _ = contracttest.Subtests[*testing.T]

// recordingT notes the errors of a test and of its subtests, by name.
type recordingT struct {
	name   string
	errors map[string]string
}

func (recordingT) Context() context.Context { return context.Background() }
func (recordingT) Helper()                  {}
func (recordingT) Log(...any)               {}
func (recordingT) Skip(...any)              {}
func (t recordingT) Error(args ...any)      { t.errors[t.name] += fmt.Sprint(args...) }

func (t recordingT) Run(name string, test func(recordingT)) bool {
	t.errors[name] = ""
	test(recordingT{name, t.errors})
	return t.errors[name] == ""
}

var _ = Describe("Subtests", func() {
	const rejected = "processOrder/a rejected order is not retried"
	errorsOf := func(options contracttest.Options) map[string]string {
		t := recordingT{"parent", map[string]string{}}
		contracttest.Subtests(t, options)
		return t.errors
	}
	against := func(fault string) contracttest.Options {
		config := reference.Config{NoRetry: true, Fault: fault}
		spec := filepath.Join(GinkgoT().TempDir(), "api.yaml")
		Expect(os.WriteFile(spec, reference.Contract(config), 0o600)).To(Succeed())
		return contracttest.Options{Spec: spec, Scenarios: []string{"rejected"}, Service: func(ctx context.Context, env map[string]string) error {
			config.Brokers = []string{env["KAFKA_BOOTSTRAP_SERVERS"]}
			consumer, err := reference.Start(ctx, config)
			if err == nil {
				<-ctx.Done()
				consumer.Stop()
			}
			return err
		}}
	}

	It("passes a correct consumer", func() {
		Expect(errorsOf(against(""))).To(Equal(map[string]string{rejected: ""}))
	})

	It("fails the scenario that a fault breaks, with its account", func() {
		Expect(errorsOf(against("header-missing"))).To(And(
			HaveKeyWithValue(rejected, MatchRegexp(`(?s)header-schema.*api.yaml:\d+.*seed \d+`)),
			HaveKeyWithValue("parent", ContainSubstring("a rejected order"))))
	})

	It("fails every test, with the cause, when the service gives up", func() {
		options := against("")
		options.Service = func(context.Context, map[string]string) error { return os.ErrPermission }
		Expect(errorsOf(options)).To(And(HaveLen(2), HaveEach(ContainSubstring("permission denied"))))
	})

	It("fails when there is no document", func() {
		Expect(errorsOf(contracttest.Options{Spec: "absent.yaml"})).To(HaveKeyWithValue("parent", ContainSubstring("absent.yaml")))
	})
})
