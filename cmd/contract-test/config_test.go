package main

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("contract-test.yaml", func() {
	BeforeEach(func() { inNewFolder(withoutRetries) })

	It("holds the flags of every command, and yields to a variable and a flag", func() {
		save(configName, "spec: api.yaml\nseed: 4\nscenario: [tombstone, valid message]\njunit: report.xml\nparam: {region: eu}\n")
		Expect(cli("plan").Out).To(And(ContainSubstring("Scenarios: 2."), ContainSubstring("Seed: 4.")))
		Expect(variables{"CONTRACT_TEST_SEED": "5"}.cli("plan").Out).To(ContainSubstring("Seed: 5."))
		Expect(cli("plan", "--scenario", "tombstone").Out).To(ContainSubstring("Scenarios: 1."))
		Expect(cli("validate").Out).To(And(ContainSubstring("--param region"), ContainSubstring("api.yaml: valid")))
		Expect(cli("validate", "api.yaml").Out).To(Equal("api.yaml: valid\n"))
	})

	It("has its paths and its command start from its own folder, and is named in the command to run again", func() {
		Expect(os.Mkdir("service", 0o700)).To(Succeed())
		Expect(os.Rename("api.yaml", "service/api.yaml")).To(Succeed())
		Expect(os.WriteFile("service/start", []byte("#!/bin/sh\nexec consumer \"$@\"\n"), 0o700)).To(Succeed()) //nolint:gosec // It is a program.
		save("service/ci.yaml", "spec: api.yaml\njunit: out/junit.xml\ncommand: ./start "+headerFault)
		run := cli("run", "--config", "service/ci.yaml", "--scenario", rejectedOrder)
		Expect(run).To(exitWith(1))
		Expect("service/out/junit.xml").To(BeARegularFile())
		Expect(run.Out).To(MatchRegexp(`contract-test run --config service/ci.yaml --operation processOrder --scenario '[^']*' --seed \d+\n`))
		Expect(cli("run", "--config", "service/ci.yaml", "--").Err).To(ContainSubstring("there is nothing to test"))
	})

	It("is an overlay if it is named as one", func() {
		save(configName, "info: {title: Renamed}")
		Expect(cli("plan", "--spec", "api.yaml", "--overlay", configName)).To(exitWith(0))
	})

	DescribeTable("is read as people save it", func(change func(string) string) {
		save(configName, change("# settings\nspec: api.yaml\nseed: 4\n"))
		Expect(cli("plan").Out).To(ContainSubstring("Seed: 4."))
	},
		Entry("with a byte order mark", func(text string) string { return "\ufeff" + text }),
		Entry("with Windows line ends", func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }),
		Entry("with quoted numbers", func(text string) string { return strings.ReplaceAll(text, "4", `"4"`) }),
	)

	DescribeTable("is refused with its line, and the reports are still written", func(line, says string) {
		save(configName, "spec: api.yaml\n"+line+"\njunit: junit.xml\n")
		refusal := cli("run")
		Expect(refusal).To(And(exitWith(2), HaveField("Err", And(ContainSubstring(configName+":2:"), ContainSubstring(says)))))
		Expect(refusal.Err + contentOf("junit.xml")).To(And(ContainSubstring("<error"), Not(ContainSubstring("hunter2"))))
	},
		Entry(nil, "readyTimeout: 5s", `did you mean "ready-timeout"?`),
		Entry(nil, "overlays: [a.yaml]", `did you mean "overlay"?`),
		Entry(nil, "sasl-password: hunter2", "CONTRACT_TEST_SASL_PASSWORD"),
		Entry(nil, "ready-timeout: 5", "must be a duration"),
		Entry(nil, "seed: [1, 2]", "takes one value"),
		Entry(nil, "broker:", "cannot be empty"),
		Entry(nil, "command: [consumer, --broker, {broker}]", "cannot be a mapping"),
		Entry(nil, "command: PASSWORD=hunter2 consumer", "without a shell"),
		Entry(nil, "command: consumer | tee log", "without a shell"),
	)

	It("must be there if it is named, and is not overwritten", func() {
		Expect(cli("plan", "--config", "absent.yaml")).To(And(exitWith(2), HaveField("Err", ContainSubstring("absent.yaml"))))
		save(configName, "spec: api.yaml\njson: "+configName)
		Expect(cli("run", "--", "consumer")).To(And(exitWith(2), HaveField("Err", ContainSubstring("would overwrite"))))
	})
})
