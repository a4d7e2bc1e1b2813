package scenarios_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios"
)

var _ = Describe("selecting", func() {
	selecting := func(options scenarios.Options) (*scenarios.Plan, error) {
		return build(options, receiving("take", order()), receiving("takeBack", order()), receiving("ship", order()))
	}
	operations := func(options scenarios.Options) (names []string) {
		for _, operation := range must(selecting(options)).Operations {
			names = append(names, operation.Name)
		}
		return names
	}

	It("gives the same probes for the same seed, whatever the filters", func() {
		whole := must(selecting(scenarios.Options{Seed: 7}))
		Expect(selecting(scenarios.Options{Seed: 7})).To(Equal(whole))
		Expect(must(selecting(scenarios.Options{Seed: 8})).Operations).NotTo(Equal(whole.Operations))
		for _, options := range []scenarios.Options{
			{Operations: []string{"ship"}, Scenarios: []string{"missing header"}}, {Shard: scenarios.Shard{Index: 3, Count: 3}, Burst: 2},
		} {
			options.Seed = 7
			part := must(selecting(options)).Operations[0]
			for _, scenario := range whole.Operations[2].Scenarios {
				Expect(part.Scenario(scenario.Name)).To(Equal(scenario))
			}
		}
	})

	DescribeTable("takes an exact name, or else a part of one", func(filter string, want ...string) {
		Expect(operations(scenarios.Options{Operations: []string{filter}})).To(Equal(want))
	},
		Entry(nil, "take", "take"), Entry(nil, "TAK", "take", "takeBack"), Entry(nil, "t*back", "takeBack"),
	)

	It("keeps the scenarios that were not picked as spares", func() {
		plan := must(selecting(scenarios.Options{Scenarios: []string{"tombstone"}, Burst: 2}))
		Expect(plan.Filtered).To(BeTrue())
		Expect(names(plan.Operations[0].Scenarios)).To(ConsistOf("tombstone"))
		Expect(names(plan.Operations[0].Spares)).To(And(ContainElement("valid message"), Not(ContainElement("burst"))))
	})

	DescribeTable("answers for the whole policy when no scenario is left out", func(options scenarios.Options) {
		Expect(must(selecting(options)).Filtered).To(BeFalse())
	},
		Entry("an operation", scenarios.Options{Operations: []string{"ship"}}),
		Entry("a star", scenarios.Options{Scenarios: []string{"*"}}),
		Entry("an empty variable in a script", scenarios.Options{Scenarios: []string{""}}),
	)

	DescribeTable("refuses to select nothing", func(options scenarios.Options, message string) {
		Expect(selecting(options)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, scenarios.Options{Operations: []string{"ship", "t.ke"}}, `--operation "t.ke" selects nothing; the names include ["ship"`),
		Entry(nil, scenarios.Options{Scenarios: []string{"(\xff"}}, "selects nothing"),
		Entry(nil, scenarios.Options{Shard: scenarios.Shard{Index: 4, Count: 4}}, "at most 3 shards"),
	)

	It("refuses a document with no receive operation", func() {
		Expect(build(scenarios.Options{})).Error().To(MatchError(ContainSubstring("no receive operation")))
	})

	It("puts each operation in exactly one shard", func() {
		for count := 1; count <= 3; count++ {
			var all []string
			for index := 1; index <= count; index++ {
				all = append(all, operations(scenarios.Options{Shard: scenarios.Shard{Index: index, Count: count}})...)
			}
			Expect(all).To(ConsistOf("take", "takeBack", "ship"))
		}
	})

	It("reads a shard as i/n", func() {
		Expect(scenarios.ParseShard("2/4")).To(Equal(scenarios.Shard{Index: 2, Count: 4}))
		for _, text := range []string{"", "2", "0/4", "5/4", "-1/-1", "a/b", "1/2/3"} {
			Expect(scenarios.ParseShard(text)).Error().To(MatchError(ContainSubstring("is not a shard")), text)
		}
	})
})
