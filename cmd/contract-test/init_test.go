package main

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("init", func() {
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		save("order.json", "\ufeff"+`{"headers": {"CorrelationId": "a"}, "payload": {"orderId": "ORD-1", "quantity": 1}}`+"\r\n")
	})
	files := func() (names []string) {
		entries, _ := os.ReadDir(".")
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}

	It("writes a contract that a bare run passes, and no secret", func() {
		began := cli("init", "--sample", "order.json", "--", "consumer", "--db-password", "hunter2")
		Expect(began).To(And(exitWith(0), HaveField("Err", ContainSubstring("The command holds a secret"))))
		Expect(contentOf(documentName)).To(ContainSubstring("x-deadLetter"))
		Expect(contentOf(configName)).To(Equal("spec: asyncapi.yaml\n"))
		Expect(cli("run", "--", "consumer")).To(exitWith(0))
		Expect(cli("run", "--", "consumer", "--fault=no-dead-letter")).To(exitWith(1))
	})

	It("says what it sent, what came back and what to add, and writes nothing, if no message is handled", func() {
		Expect(cli("init", "--topic", "orders", "--watch", "300ms", "--", "consumer")).To(And(exitWith(3), HaveField("Err", And(
			ContainSubstring(`Sent "valid message" to orders: {"id":`), ContainSubstring("Came back: a record on orders.dlq; its error: "), ContainSubstring("with --sample FILE")))))
		Expect(files()).To(ConsistOf("order.json"))
	})

	It("overwrites nothing", func() {
		save(documentName, "mine")
		save(policyName, "mine")
		Expect(cli("init", "--", "consumer")).To(And(exitWith(2), HaveField("Err", ContainSubstring("policy.yaml is there already"))))
		Expect(contentOf(documentName) + contentOf(policyName)).To(Equal("minemine"))
	})

	DescribeTable("refuses at once", func(says string, args ...string) {
		save("cut.json", "{\n\"a\": ")
		save("plain.txt", "hello")
		Expect(cli(append([]string{"init"}, args...)...)).To(And(exitWith(2), HaveField("Err", ContainSubstring(says))))
		Expect(files()).To(ConsistOf("order.json", "cut.json", "plain.txt"))
	},
		Entry(nil, "put the service's command after --"),
		Entry(nil, "with --topic", "--broker", "127.0.0.1:1", "--", "consumer"),
		Entry(nil, "cut.json:2", "--sample", "cut.json", "--", "consumer"),
		Entry(nil, "must be a JSON object", "--sample", "plain.txt", "--", "consumer"),
		Entry(nil, "absent.json", "--sample", "absent.json", "--", "consumer"),
		Entry(nil, "not among the service's inputs", "--sample", "order=order.json", "--topic", "orders", "--", "consumer"),
		Entry(nil, "--allow-hooks", "--spec", "order.json", "--dependency", "DB=127.0.0.1:1", "--", "consumer"),
	)
})
