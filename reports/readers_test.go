//go:build brokers

package reports_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/xeipuuv/gojsonschema"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
)

const (
	junitparserVersion = "5.0.3"
	ctrfVersion        = "0.3.0"
)

func output(command *exec.Cmd) []byte {
	GinkgoHelper()
	var complaints strings.Builder
	command.Stderr = &complaints
	out, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), "%s\n%s", command, &complaints)
	return out
}

// cached gives a folder of .cache that install has filled, in this run or an earlier one.
func cached(name string, install func(folder string)) string {
	folder, err := filepath.Abs(filepath.Join("..", ".cache", name))
	Expect(err).NotTo(HaveOccurred())
	done := filepath.Join(folder, "installed")
	if _, err := os.Stat(done); err != nil {
		Expect(os.MkdirAll(folder, 0o777)).To(Succeed())
		install(folder)
		Expect(os.WriteFile(done, nil, 0o666)).To(Succeed())
	}
	return folder
}

var _ = Describe("junitparser", Ordered, ContinueOnFailure, func() {
	type reading struct {
		Cases, Bodies   []string
		Stated, Counted []int
	}
	var python string
	BeforeAll(func() {
		python = filepath.Join(cached("junitparser-"+junitparserVersion, func(folder string) {
			output(exec.Command("python3", "-m", "venv", folder))
			output(exec.Command(filepath.Join(folder, "bin", "pip"), "install", "junitparser=="+junitparserVersion))
		}), "bin", "python")
	})
	parse := func(r *reports.Result) (got reading) {
		path := filepath.Join(GinkgoT().TempDir(), "junit.xml")
		Expect(reports.WriteFile(path, r, reports.JUnit)).To(Succeed())
		Expect(json.Unmarshal(output(exec.Command(python, "testdata/read_junit.py", path)), &got)).To(Succeed())
		Expect(got.Stated).To(Equal(got.Counted))
		return got
	}

	const first, second = "placeOrder/payment is declined 7.02 Passed", "placeOrder/missing orderId 7.02 Passed"
	DescribeTable("reads", func(r *reports.Result, cases ...string) { Expect(parse(r).Cases).To(Equal(cases)) },
		Entry("a pass", passingRun(), first, second),
		Entry("a failure", failingRun(), first, "placeOrder/missing orderId 7.02 Failure(retry-early)"),
		Entry("an inconclusive run", inconclusiveRun(), first,
			"placeOrder/missing orderId 0.0 Skipped(the broker is shared)", "placeOrder/policy-not-exercised 0.0 Error(policy-not-exercised)"),
		Entry("an interrupted run", interruptedRun(), first, second, "contract-test/interrupted 0.0 Error(interrupted)"),
		Entry("an unusable document", abortedRun(emptyRun(), history.Unusable), "contract-test/unusable 0.0 Error(unusable)"),
	)

	It("reads any bytes as text", func() {
		Expect(parse(runWith(hostile)).Bodies).To(HaveEach(ContainSubstring(`<img src=x>]]>\x00\x1b[31m`)))
	})
})

var _ = Describe("CTRF's published schema", Ordered, ContinueOnFailure, func() {
	var schema *gojsonschema.Schema
	BeforeAll(func() {
		folder := cached("ctrf-"+ctrfVersion, func(folder string) {
			output(exec.Command("npm", "pack", "--ignore-scripts", "--pack-destination", folder, "ctrf@"+ctrfVersion))
			output(exec.Command("tar", "-xzf", filepath.Join(folder, "ctrf-"+ctrfVersion+".tgz"), "-C", folder))
		})
		source, err := os.ReadFile(filepath.Join(folder, "package", "dist", "ctrf-schema-0.0.json"))
		Expect(err).NotTo(HaveOccurred())
		schema, err = gojsonschema.NewSchema(gojsonschema.NewBytesLoader(source))
		Expect(err).NotTo(HaveOccurred())
	})
	violations := func(report string) []gojsonschema.ResultError {
		result, err := schema.Validate(gojsonschema.NewStringLoader(report))
		Expect(err).NotTo(HaveOccurred())
		return result.Errors()
	}

	DescribeTable("accepts", func(r *reports.Result) { Expect(violations(render(reports.CTRF, r))).To(BeEmpty()) },
		Entry("a pass", passingRun()), Entry("a failure", failingRun()), Entry("an inconclusive run", inconclusiveRun()),
		Entry("an interrupted run", interruptedRun()), Entry("an empty plan", emptyRun()), Entry("any bytes", runWith(hostile)),
	)

	It("refuses a status of our own", func() {
		Expect(violations(strings.Replace(render(reports.CTRF, failingRun()), `"status":"failed"`, `"status":"inconclusive"`, 1))).To(HaveLen(1))
	})
})
