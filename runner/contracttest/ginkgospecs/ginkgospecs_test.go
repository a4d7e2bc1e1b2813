package ginkgospecs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/fixtures/services/reference"
	"example.com/contract-test/runner/contracttest"
	"example.com/contract-test/runner/contracttest/ginkgospecs"
)

// TestSpecs is a user's suite when the specs below run this binary again with SUBJECT_SPEC set.
func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	if spec := os.Getenv("SUBJECT_SPEC"); spec != "" {
		ginkgospecs.DescribeContract("orders", contracttest.Options{Spec: spec, Scenarios: []string{"good order", "rejected"}},
			ginkgospecs.BeforeRun(func(options *contracttest.Options) { options.Service = consume }),
			ginkgospecs.AfterRun(func(result *contracttest.Result) { fmt.Println("ran with seed", result.Plan.Seed) }))
	} else {
		Describe("DescribeContract", adapterSpecs)
	}
	RunSpecs(t, "Ginkgo adapter")
}

func consume(ctx context.Context, env map[string]string) error {
	consumer, err := reference.Start(ctx, reference.Config{NoRetry: true, Fault: os.Getenv("SUBJECT_FAULT"), Brokers: []string{env["KAFKA_BOOTSTRAP_SERVERS"]}})
	if err == nil {
		<-ctx.Done()
		consumer.Stop()
	}
	return err
}

func adapterSpecs() {
	var spec string
	BeforeEach(func() {
		spec = filepath.Join(GinkgoT().TempDir(), "api.yaml")
		Expect(os.WriteFile(spec, reference.Contract(reference.Config{NoRetry: true}), 0o600)).To(Succeed())
	})
	suite := func(fault string, args ...string) string {
		command := exec.Command(os.Args[0], append(args, "--ginkgo.no-color", "--ginkgo.seed=7")...)
		command.Env = append(os.Environ(), "SUBJECT_SPEC="+spec, "SUBJECT_FAULT="+fault)
		output, _ := command.CombinedOutput()
		return string(output)
	}

	It("passes a correct consumer with one run, under Ginkgo's seed", func() {
		output := suite("")
		Expect(output).To(ContainSubstring("3 Passed | 0 Failed"))
		Expect(strings.Count(output, "ran with seed 7\n")).To(Equal(1))
	})

	It("fails the scenario that a fault breaks, with its account, and goes on", func() {
		Expect(suite("header-missing")).To(And(ContainSubstring("1 Passed | 2 Failed"), MatchRegexp(`(?s)header-schema.*api.yaml:\d+`)))
	})

	DescribeTable("is red under any focus when nothing was proved", func(focus string) {
		Expect(suite("no-such-fault", "--ginkgo.focus="+focus)).To(And(ContainSubstring("0 Passed | 1 Failed"), ContainSubstring("service-not-ready")))
	}, Entry(nil, "rejected"), Entry(nil, "proves the contract"))

	It("starts nothing when none of its specs is selected", func() {
		Expect(suite("", "--ginkgo.focus=other")).To(And(ContainSubstring("3 Skipped"), Not(ContainSubstring("ran with"))))
	})

	It("fails on an unusable document", func() {
		Expect(os.Remove(spec)).To(Succeed())
		Expect(suite("")).To(And(ContainSubstring("0 Passed | 1 Failed"), ContainSubstring("cannot read")))
	})
}
