package main

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func commands() []*cobra.Command {
	return newRoot(terminal{out: io.Discard, err: io.Discard}).Commands()
}

var _ = Describe("help", func() {
	It("gives every command examples that its own flags accept", func() {
		for _, command := range commands() {
			help := cli(command.Name(), "--help")
			Expect(help).To(exitWith(0))
			Expect(help.Out).To(ContainSubstring("Examples:\n  contract-test " + command.Name()))
			for example := range strings.Lines(command.Example) {
				Expect(command.ParseFlags(strings.Fields(example))).To(Succeed(), example)
			}
		}
	})

	It("prints the version", func() {
		Expect(cli("--version").Out).To(MatchRegexp(`^contract-test version \S+\n$`))
	})

	It("suggests the command that was meant", func() {
		Expect(cli("valdate")).To(And(exitWith(2), HaveField("Err", ContainSubstring("\tvalidate"))))
	})

	It("completes commands, flags and values in each shell", func() {
		for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
			Expect(cli("completion", shell)).To(And(exitWith(0), HaveField("Out", ContainSubstring("__complete"))))
		}
		Expect(cli("__complete", "val").Out).To(HavePrefix("validate\t"))
		Expect(cli("__complete", "run", "--jun").Out).To(HavePrefix("--junit\t"))
		Expect(cli("__complete", "plan", "--format", "").Out).To(HavePrefix("text\njson\n"))
	})
})

var _ = Describe("the docs", func() {
	flagPattern := regexp.MustCompile(`--[a-z][a-z-]*`)
	flagsIn := func(page string) []string { return flagPattern.FindAllString(contentOf("../../docs/"+page), -1) }

	It("name every command and flag in cli.md", func() {
		mentioned := flagsIn("cli.md")
		for _, command := range commands() {
			Expect(strings.Contains(contentOf("../../docs/cli.md"), "\n## "+command.Name()+"\n")).To(BeTrue(),
				"add a section \"## %s\" to docs/cli.md", command.Name())
			command.Flags().VisitAll(func(flag *pflag.Flag) {
				Expect(slices.Contains(mentioned, "--"+flag.Name)).To(BeTrue(),
					"add a row for --%s to the table of %q in docs/cli.md, saying what it does and its default", flag.Name, command.Name())
			})
		}
	})

	DescribeTable("name no flag that does not exist", func(page string, others ...string) {
		known := append(others, "--help", "--version")
		for _, command := range commands() {
			command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		}
		Expect(flagsIn(page)).To(HaveEach(BeElementOf(known)), "correct the flag in docs/%s", page)
	},
		Entry(nil, "cli.md"),
		Entry(nil, "kafka.md"),
		Entry(nil, "ci.md", "--exit-code-from", "--build-arg"),
	)
})

var _ = Describe("the environment", func() {
	It("sets every flag of every command", func() {
		samples := map[string]string{"bool": "true", "int": "7", "uint64": "7", "mode": "7", "duration": "7s"}
		for _, command := range commands() {
			command.Flags().VisitAll(func(flag *pflag.Flag) {
				sample, isTyped := samples[flag.Value.Type()]
				if !isTyped {
					sample = "json"
				}
				name := "CONTRACT_TEST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
				t := terminal{getenv: func(asked string) string { return variables{name: sample}[asked] }}
				Expect(t.setFromEnvironment(command.Flags())).To(Succeed())
				Expect(flag.Value.String()).To(ContainSubstring(sample), name)
			})
		}
	})

	It("yields to a flag, and separates a list by commas", func() {
		inNewFolder(withoutRetries)
		plan := variables{"CONTRACT_TEST_SPEC": "api.yaml", "CONTRACT_TEST_SEED": "5", "CONTRACT_TEST_SCENARIO": "tombstone,valid message"}.cli("plan", "--seed", "6")
		Expect(plan.Out).To(And(ContainSubstring("Scenarios: 2."), ContainSubstring("Seed: 6.")))
	})

	It("colours only a terminal, and not with NO_COLOR or a dumb one", func() {
		// The master side of a pseudo-terminal answers as a terminal on Linux.
		screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
		if err != nil || !(terminal{getenv: func(string) string { return "" }}).isInteractive(screen) {
			Skip("this system has no such pseudo-terminal")
		}
		DeferCleanup(screen.Close)
		coloured := func(w io.Writer, v variables) bool {
			return terminal{getenv: func(name string) string { return v[name] }}.style(w, false).Color
		}
		Expect(coloured(screen, nil)).To(BeTrue())
		Expect(coloured(screen, variables{"NO_COLOR": "1"})).To(BeFalse())
		Expect(coloured(screen, variables{"TERM": "dumb"})).To(BeFalse())
		Expect(coloured(io.Discard, nil)).To(BeFalse())
	})
})

var _ = Describe("wrong usage of run", func() {
	BeforeEach(func() { inNewFolder(withoutRetries) })

	expectRefusal := func(refusal ending, message string) {
		GinkgoHelper()
		Expect(refusal).To(exitWith(2))
		Expect(refusal.Out).To(BeEmpty())
		Expect(refusal.Err).To(ContainSubstring(message))
		Expect(reportPaths).To(HaveEach(BeARegularFile()))
		Expect(contentOf("out/junit.xml")).To(ContainSubstring("<error"))
		Expect(savedRun("out/run.json").ExitCode()).To(Equal(2))
	}

	DescribeTable("exits 2, says why and writes every report", func(line, message string) {
		own, service, _ := strings.Cut(line, " -- ")
		expectRefusal(cli(slices.Concat([]string{"run"}, strings.Fields(own), reportFlags, []string{"--"}, strings.Fields(service))...), message)
	},
		Entry(nil, "", "name it with --spec"),
		Entry(nil, "api.yaml", "name the document with --spec"),
		Entry(nil, "--spec absent.yaml", "absent.yaml: error: cannot read"),
		Entry(nil, "--spec api.yaml", "there is nothing to test"),
		Entry(nil, "--spec api.yaml --bogus", "unknown flag: --bogus"),
		Entry(nil, "--spec api.yaml --tolerance 5", `a duration like "30s"`),
		Entry(nil, "--spec api.yaml --tolerance -1s -- consumer", "negative"),
		Entry(nil, "--spec api.yaml --fail-on slow", "takes only flaky"),
		Entry(nil, "--spec api.yaml --param region", "name=value"),
		Entry(nil, "--spec api.yaml --operation absent -- consumer", "selects nothing"),
		Entry(nil, "--spec api.yaml --scenario absent -- consumer", "selects nothing"),
		Entry(nil, "--spec api.yaml --shard 2/2 -- consumer", "selects nothing"),
		Entry(nil, "--spec api.yaml --server absent", "has no server"),
		Entry(nil, "--spec api.yaml --server local --broker 127.0.0.1:1", "give one"),
		Entry(nil, "--spec api.yaml --broker 127.0.0.1", "host:port"),
		Entry(nil, "--spec api.yaml --sasl-password x", "--sasl-password-file or set CONTRACT_TEST_SASL_PASSWORD"),
		Entry(nil, "--spec api.yaml -- ./absent", "check the command after --"),
	)

	It("does the same for a bad variable, with the reports named by others", func() {
		environment := variables{"CONTRACT_TEST_PARALLEL": "many", "CONTRACT_TEST_JUNIT": "out/junit.xml"}
		expectRefusal(environment.cli(append([]string{"run", "--spec", "api.yaml"}, reportFlags[2:]...)...), "CONTRACT_TEST_PARALLEL")
	})

	DescribeTable("never writes a report over the document", func(line string) {
		Expect(os.Symlink("api.yaml", "link.yaml")).To(Succeed())
		before := contentOf("api.yaml")
		Expect(cli(strings.Fields(line)...)).To(And(exitWith(2), HaveField("Err", ContainSubstring("would overwrite"))))
		Expect(contentOf("api.yaml")).To(Equal(before))
	},
		Entry(nil, "run --spec api.yaml --json ./api.yaml -- consumer"),
		Entry(nil, "run --spec link.yaml --json api.yaml -- consumer"),
		Entry(nil, "run --json api.yaml --bogus --spec api.yaml"),
		Entry(nil, "run api.yaml --json api.yaml"),
		Entry(nil, "report api.yaml --html api.yaml"),
	)

	DescribeTable("refuses a report that has no file, and still writes the others", func(path, message string) {
		refusal := cli("run", "--spec", "api.yaml", "--json", "run.json", "--html", path, "--", "consumer")
		Expect(refusal).To(And(exitWith(2), HaveField("Err", ContainSubstring(message))))
		Expect(os.ReadDir(".")).To(HaveLen(2))
	},
		Entry(nil, ".", "is a folder"),
		Entry(nil, "new/", "is a folder"),
		Entry(nil, "-", "/dev/stdout"),
		Entry(nil, "run.json", "would overwrite"),
		Entry(nil, "api.yaml/run.html", "cannot be written"),
	)
})
