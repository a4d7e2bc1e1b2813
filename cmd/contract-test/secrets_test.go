package main

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kfake"
)

var _ = Describe("a password", func() {
	// Formats escape the middle in their own ways, so it is the ends that are looked for.
	const right, wrong = `hunter<&'>sesame`, `hunter<&'>sesame-not`
	var address string

	BeforeEach(func() {
		inNewFolder(withoutRetries)
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", right))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Close)
		address = cluster.ListenAddrs()[0]
	})

	run := func(environment variables, flags ...string) ending {
		GinkgoHelper()
		environment["GITHUB_ACTIONS"], environment["GITHUB_STEP_SUMMARY"] = "true", "summary.md"
		end := environment.cli(slices.Concat(
			[]string{"run", "--spec", "api.yaml", "--broker", address, "--create-topics", "--verbose", "--scenario", rejectedOrder},
			reportFlags, flags, []string{"--", "consumer", headerFault, "--password", right})...)
		outputs := []string{end.Out, end.Err, contentOf("summary.md")}
		for _, path := range reportPaths {
			outputs = append(outputs, contentOf(path))
		}
		Expect(outputs).To(HaveEach(Not(MatchRegexp("hunter|sesame"))))
		return end
	}
	signIn := []string{"--sasl-mechanism", "PLAIN", "--sasl-username", "alice"}

	DescribeTableSubtree("appears in no output", func(runWith func(password string) ending) {
		It("when it is right, and the service has it in its arguments and its log", func() {
			end := runWith(right)
			Expect(end).To(exitWith(1))
			Expect(end.Out).To(And(ContainSubstring("signing in with [secret]"), ContainSubstring("--password '[secret]'")))
		})

		It("when it is wrong", func() {
			Expect(runWith(wrong)).To(And(exitWith(3), HaveField("Out", MatchRegexp(`wrong\s+user\s+name\s+or\s+password`))))
		})
	},
		Entry("from a file as Notepad saves it", func(password string) ending {
			save("password.txt", "\ufeff"+password+"\r\n")
			return run(variables{}, append(signIn, "--sasl-password-file", "password.txt")...)
		}),
		Entry("from the environment", func(password string) ending {
			return run(variables{"CONTRACT_TEST_SASL_PASSWORD": password}, signIn...)
		}),
		Entry("from client.properties", func(password string) ending {
			save("client.properties", fmt.Sprintf("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"+
				"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=\"alice\" password=\"%s\";\n", password))
			return run(variables{}, "--client-properties", "client.properties")
		}),
	)

	DescribeTable("is not repeated when it was typed in the wrong place", func(flags ...string) {
		Expect(run(variables{}, flags...)).To(exitWith(2))
	},
		Entry("as the name of its file", "--sasl-password-file", right),
		Entry("after a flag that does not exist", "--sasl-password", right),
		Entry("joined to that flag", "--sasl-password="+right),
		Entry("in the broker's address", "--broker", "alice:"+right+"@127.0.0.1:1"),
	)
})
