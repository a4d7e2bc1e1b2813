package scenarios_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
)

func outages(list []*scenarios.Scenario) (described []string) {
	for _, s := range list {
		if s.Kind == scenarios.DependencyDown {
			described = append(described, fmt.Sprint(s.Name, ": ", s.Dependency, " ", s.Expect, " ", s.Failures))
		}
	}
	return described
}

var _ = Describe("a dependency's scenarios", func() {
	var operation *contract.Operation
	database := contract.Dependency{Type: contract.TCP, Env: "DB", Upstream: "db:5432"}
	BeforeEach(func() {
		operation = receiving("take", order())
		operation.Dependencies = contract.Dependencies{database}
	})

	It("are made for each of several, with one for a status that is rejected", func() {
		operation.Retry, operation.Dependencies = nil, append(operation.Dependencies, contract.Dependency{Port: 8000, Reject: 422})
		Expect(outages(planned(operation).Scenarios)).To(HaveExactElements(
			"dependency DB always fails: 0 rejected 0", "dependency on port 8000 always fails: 1 rejected 0", "dependency on port 8000 rejects the call: 1 rejected 0"))
	})

	It("all recover under unlimited retries", func() {
		operation.Retry = &contract.Retry{Unlimited: true, MaxAttempts: 12, Backoff: contract.Backoff{Strategy: contract.Fixed, Initial: time.Second}}
		Expect(outages(planned(operation).Scenarios)).To(HaveExactElements("dependency fails once: 0 recovered 1", "dependency is down for long: 0 recovered 12"))
		Expect(outages(planned(operation).Spares)).To(HaveExactElements("dependency is down for longer still: 0 recovered 128"))
	})

	It("send a handled probe that has the token, and check it where it recovers", func() {
		operation.Probes = []contract.Probe{
			{Name: "fixed", Expect: contract.Handled, Payload: []byte(`{"orderId":"A","quantity":1}`)},
			{Name: "fresh", Expect: contract.Handled, Payload: []byte(`{"orderId":"B","quantity":1,"trace":"{token}"}`), Check: []contract.Hook{{Command: "true"}}},
		}
		plan := planned(operation)
		Expect(plan.Scenario("dependency fails once")).To(And(HaveField("Probe", plan.Scenario("fresh").Probe), HaveField("Check", HaveLen(1))))
		Expect(plan.Scenario("dependency always fails").Check).To(BeEmpty())
	})

	It("vary every id of an example, and any {token}, where the stand-in answers for itself", func() {
		operation.Dependencies = contract.Dependencies{{Env: "API"}}
		operation.Input.Messages = []*contract.Message{{ContentType: "application/json", Examples: []contract.Example{{Payload: json.RawMessage(`{"id":7,"data":{"orderId":"O","n":1},"ref":"{token}"}`)}}}}
		Expect(planned(operation).Scenario("dependency always fails").Probe.Payload).
			To(MatchJSON(fmt.Sprintf(`{"id":%s,"data":{"orderId":%s,"n":1},"ref":%[2]s}`, scenarios.NumberPlaceholder, token)))
	})

	DescribeTable("change only an example's own id, since a database may look the others up", func(example, want string) {
		operation.Input.Messages = []*contract.Message{{Name: "OrderPlacedByCustomer", ContentType: "application/json", Examples: []contract.Example{{Payload: json.RawMessage(example)}}}}
		Expect(planned(operation).Scenario("dependency always fails").Probe.Payload).To(MatchJSON(strings.ReplaceAll(want, "$", token)))
	},
		Entry(nil, `{"customerId":"C","order_id":"O"}`, `{"customerId":"C","order_id":$}`),
		Entry(nil, `{"id":"I","orderId":"O"}`, `{"id":$,"orderId":"O"}`),
		Entry(nil, `{"eventId":"E"}`, `{"eventId":$}`),
		Entry(nil, `{"shopId":"S","tenantId":"T"}`, `{"shopId":"S","tenantId":"T"}`),
	)
})
