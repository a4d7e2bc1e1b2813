package asyncapi_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("dependencies", func() {
	It("are read as a list, and saved without their credentials", func() {
		document := withExtension(`dependency: [{type: tcp, env: DB, value: 'postgres://u:hunter2@{address}', upstream: 'db:5432'}, {type: grpc, port: 9000},
      {env: API, tls: true, reject: 422, answers: [{method: post, path: /token, body: {secret: hunter2}}]}]`)
		operation := load(document).operation()
		Expect(operation.Dependencies).To(HaveExactElements(
			And(HaveField("Type", contract.TCP), HaveField("Upstream", "db:5432"), HaveField("Value", "postgres://u:hunter2@{address}")),
			And(HaveField("Type", contract.GRPC), HaveField("Port", 9000)),
			And(HaveField("Type", contract.HTTP), HaveField("TLS", true), HaveField("Reject", 422),
				HaveField("SideCalls", HaveExactElements(And(HaveField("Method", "POST"), HaveField("Status", 200)))))))
		Expect(json.Marshal(operation)).NotTo(ContainSubstring("hunter2"))
		Expect(editorViolations(document)).To(BeEmpty())
	})

	It("are read from a saved run that has only one", func() {
		var operation contract.Operation
		Expect(json.Unmarshal([]byte(`{"dependency": {"env": "API", "fail": "hang"}}`), &operation)).To(Succeed())
		Expect(operation.Dependencies).To(HaveExactElements(contract.Dependency{Env: "API", Fail: contract.FailWithHang}))
	})

	DescribeTable("are refused", func(dependency, pattern string) {
		Expect(load(withExtension("dependency: " + dependency))).To(sayOnly(pattern))
	},
		Entry(nil, "{type: postgres, env: A}", `error: type must be one of`),
		Entry(nil, "{type: tcp, env: A}", `error: a tcp dependency has no upstream`),
		Entry(nil, "{type: tcp, env: A, upstream: 'postgres://db:5432'}", `error: this upstream is not a host and a port`),
		Entry(nil, "{type: grpc, env: A, upstream: db}", `error: this upstream is not a host and a port`),
		Entry(nil, "{type: tcp, env: A, upstream: 'db:1', tls: true}", `error: tls does not go with type: tcp`),
		Entry(nil, "{type: grpc, env: A, reject: 422}", `error: .*go only with type: http`),
		Entry(nil, "{env: A, value: 'http://payments'}", `error: the value does not lead the service to the stand-in`),
		Entry(nil, "{env: A, reject: 503}", `error: status 503 is both retried and rejected`),
		Entry(nil, "{env: A, answers: [{path: token}]}", `error: path must.*It starts with /`),
		Entry(nil, "{env: A, answers: [{path: '/a['}]}", `error: the path is not a valid pattern`),
		Entry(nil, "[{env: A}, {env: A, port: 8000}]", `error: the operation lists dependency A twice`),
		Entry(nil, "["+strings.Repeat("{env: A}, ", 17)+"]", `error: the operation has 17 dependencies`),
	)

	It("must agree where operations share one", func() {
		Expect(load(withExtension("dependency: {env: A}") + "\n  other: {action: receive, channel: {$ref: '#/channels/out'}, x-contract-test: {dependency: {type: grpc, env: A}}}\n")).
			To(sayOnly(`error: dependency A is declared differently at api.yaml:14`))
	})
})
