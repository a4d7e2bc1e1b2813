package main

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/contract-test/fixtures/services/reference"
	"example.com/contract-test/runner/verdict"
)

var _ = Describe("a run that fails", Ordered, ContinueOnFailure, func() {
	var failed ending
	BeforeAll(func() {
		inNewFolder(withoutRetries)
		Expect(os.Rename("api.yaml", "it's $an api.yaml")).To(Succeed())
		save("summary.md", "an earlier step\n")
		environment := variables{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md", "CONTRACT_TEST_SPEC": "it's $an api.yaml"}
		failed = environment.cli(slices.Concat(
			[]string{"run", "--scenario", rejectedOrder}, reportFlags, []string{"--", "consumer", "--broker={broker}", headerFault})...)
	})

	It("exits 1, with the finding in the console and in every report", func() {
		Expect(failed).To(And(exitWith(1), HaveField("Out", ContainSubstring("header-schema"))))
		Expect(failed.Out + failed.Err).NotTo(ContainSubstring("\x1b"))
		for _, path := range reportPaths {
			Expect(contentOf(path)).To(ContainSubstring("header-schema"), path)
		}
	})

	It("annotates the contract's line on GitHub, and adds to the step summary", func() {
		Expect(failed.Out).To(MatchRegexp(`(?m)^::error title=header-schema,file=it's \$an api.yaml,line=\d+`))
		Expect(contentOf("summary.md")).To(And(HavePrefix("an earlier step\n"), ContainSubstring("header-schema")))
	})

	It("prints a command that fails in the same way, and leaves the reports alone", func() {
		before := contentOf("out/run.json")
		printed := regexp.MustCompile(`run it again:\n\s*(.*)`).FindStringSubmatch(failed.Out)
		Expect(printed).NotTo(BeNil())
		Expect(finish(variables{}.start("sh", "-c", printed[1]))).To(And(exitWith(1), HaveField("Out", ContainSubstring("header-schema"))))
		Expect(contentOf("out/run.json")).To(Equal(before))
	})

	It("is judged the same by report, which says nothing to GitHub elsewhere", func() {
		again := cli("report", "out/run.json", "--junit", "again.xml")
		Expect(again).To(exitWith(1))
		Expect(failed.Out).To(HavePrefix(again.Out))
		Expect(again.Out).NotTo(ContainSubstring("::error"))
		Expect(contentOf("again.xml")).To(Equal(contentOf("out/junit.xml")))
	})
})

var _ = Describe("run", func() {
	It("tests a running service on the document's server only when --server names it", func(ctx context.Context) {
		inNewFolder(withoutRetries)
		_, address := startBroker()
		config := withoutRetries
		config.Brokers = []string{address}
		consumer, err := reference.Start(ctx, config)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(consumer.Stop)
		save("api.yaml", contentOf("api.yaml")+"\nservers:\n  local: {protocol: kafka, host: '"+address+"'}\n")

		Expect(cli("run", "--spec", "api.yaml")).To(exitWith(2))
		Expect(cli("run", "--spec", "api.yaml", "--server", "local", "--scenario", rejectedOrder)).To(exitWith(0))
	})

	It("exits 3 with the last words of a service that exits", func() {
		inNewFolder(withoutRetries)
		Expect(cli("run", "--spec", "api.yaml", "--", "sh", "-c", "echo no database; exit 1")).To(
			And(exitWith(3), HaveField("Out", And(ContainSubstring("│ no database"), ContainSubstring("service-not-ready")))))
	})

	It("says so when the service reads what the document has it send", func() {
		inNewFolder(withoutRetries)
		save("reversed.yaml", "asyncapi: 2.6.0\nchannels: {orders: {subscribe: {message: {}}}, orders.confirmed: {publish: {message: {}}}}")
		run := cli("run", "--spec", "reversed.yaml", "--ready-timeout", "8s", "--", "consumer")
		Expect(run).To(And(exitWith(3), HaveField("Out", ContainSubstring("--subscribe-receives"))))
	})

	It("starts nothing for a document with hooks, unless they are allowed", func() {
		inNewFolder(withoutRetries)
		addHooks("touch before", "touch after")
		refusal := cli("run", "--spec", "api.yaml", "--", "touch", "started")
		Expect(refusal).To(And(exitWith(2), HaveField("Err", MatchRegexp(`api.yaml:\d+.*--allow-hooks`))))
		Expect(os.ReadDir(".")).To(HaveLen(1))
	})

	DescribeTable("nor for one that", func(extension string, code int, says string, flags ...string) {
		inNewFolder(withoutRetries)
		save("more.yaml", "operations: {processOrder: {x-contract-test: {"+extension+"}}}")
		refusal := cli(append([]string{"run", "--spec", "api.yaml", "--overlay", "more.yaml"}, flags...)...)
		Expect(refusal).To(exitWith(code))
		Expect(strings.Join(strings.Fields(refusal.Out+refusal.Err), " ")).To(And(ContainSubstring(says), Not(ContainSubstring("hunter2"))))
		Expect(os.ReadDir(".")).To(HaveLen(2))
	},
		Entry("has a check", "probes: [{name: p, expect: handled, check: touch checked}]", 2, "--allow-hooks", "--", "touch", "started"),
		Entry("has a relay", "dependency: {type: tcp, env: A, upstream: '127.0.0.1:1'}", 2, "--allow-hooks", "--", "touch", "started"),
		Entry("puts more than an address in a variable", "dependency: {env: A, value: '--title={port} --require=x'}", 2, "--allow-hooks", "--", "touch", "started"),
		Entry("wants TLS for a running service", "dependency: {port: 1, tls: true}", 2, "certificate", "--broker", "127.0.0.1:1"),
		Entry("names a server that is not there", "dependency: {type: tcp, env: A, value: 'redis://:hunter2@{address}', upstream: '127.0.0.1:1'}", 3,
			"upstream cannot be reached", "--allow-hooks", "--", "touch", "started"),
	)
})

func addHooks(before, after string) {
	name := "name: " + rejectedOrder + "\n"
	save("api.yaml", strings.Replace(contentOf("api.yaml"), name, name+"          before: "+before+"\n          after: "+after+"\n", 1))
}

var _ = Describe("broker", func() {
	It("creates the document's channels, refuses a port that is taken, and ends well on Ctrl-C", func(ctx context.Context) {
		inNewFolder(withoutRetries)
		session, address := startBroker("--spec", "api.yaml")
		client, err := kgo.NewClient(kgo.SeedBrokers(address))
		Expect(err).NotTo(HaveOccurred())
		defer client.Close()
		Expect(kadm.NewClient(client).ListTopics(ctx)).To(And(HaveKey("orders"), HaveKey("orders.dlq")))
		Expect(cli("broker", "--listen", address)).To(And(exitWith(2), HaveField("Err", ContainSubstring("--listen"))))
		Expect(finish(session.Interrupt())).To(exitWith(0))
	})
})

var _ = Describe("report", func() {
	It("merges shards, the worst deciding, and refuses one that is doubled or missing", func() {
		inNewFolder(reference.Config{NoRetry: true, Operations: 2})
		shard := func(part, file string, service ...string) []string {
			return append([]string{"run", "--spec", "api.yaml", "--scenario", rejectedOrder, "--shard", part, "--json", file, "--", "consumer", "--operations=2"}, service...)
		}
		first, second := variables{}.start("contract-test", shard("1/2", "1.json")...), variables{}.start("contract-test", shard("2/2", "2.json")...)
		Expect(cli(shard("2/2", "bad.json", headerFault)...)).To(exitWith(1))
		Expect([]ending{finish(first), finish(second)}).To(HaveEach(exitWith(0)))

		Expect(cli("report", "1.json", "2.json", "--json", "all.json")).To(exitWith(0))
		Expect(savedRun("all.json").Verdict.Operations).To(HaveLen(2))
		Expect(cli("report", "1.json", "bad.json")).To(exitWith(1))
		Expect(cli("report", "1.json", "2.json", "1.json")).To(And(exitWith(2), HaveField("Err", ContainSubstring("also tests"))))
		Expect(cli("report", "1.json", "1.json")).To(And(exitWith(2), HaveField("Err", ContainSubstring("2/2 is missing"))))
	})

	It("holds a saved run to another --tolerance", func() {
		inNewFolder(withOneRetry)
		cli("run", "--spec", "api.yaml", "--scenario", "always declined", "--tolerance", "300ms", "--json", "run.json", "--", "consumer", "--retries")
		lateSides := func(args ...string) (sides []time.Duration) {
			cli(append([]string{"report", "run.json", "--json", "again.json"}, args...)...)
			scenario := savedRun("again.json").Verdict.Operations[0].Scenarios[0]
			for _, step := range slices.DeleteFunc(scenario.Trials[scenario.Shown].Timeline, func(s verdict.Step) bool { return s.Window == nil }) {
				sides = append(sides, step.Window.To-step.Window.Due)
			}
			return sides
		}
		asSaved := lateSides()[0]
		Expect(asSaved).To(BeNumerically(">=", 300*time.Millisecond))
		Expect(lateSides("--tolerance", "350ms")[0]).To(Equal(asSaved + 50*time.Millisecond))
	})

	DescribeTable("refuses what is no saved run, in the reports too", func(file, content string) {
		inNewFolder(withoutRetries)
		save("run.json", content)
		Expect(cli("report", file, "--junit", "junit.xml")).To(And(exitWith(2), HaveField("Err", HavePrefix("contract-test: "+file+": "))))
		Expect(contentOf("junit.xml")).To(ContainSubstring("<error"))
	},
		Entry("a missing file", "absent.json", ""),
		Entry("a folder", ".", ""),
		Entry("a document", "api.yaml", ""),
		Entry("an empty file", "run.json", ""),
		Entry("other JSON", "run.json", "{}"),
		Entry("half a file", "run.json", `{"plan": {`),
	)

	It("keeps a saved run that was named with --json by mistake", func() {
		inNewFolder(withoutRetries)
		save("run.json", "precious")
		Expect(cli("report", "--json", "run.json")).To(And(exitWith(2), HaveField("Err", ContainSubstring("no run was given"))))
		Expect(contentOf("run.json")).To(Equal("precious"))
	})
})
