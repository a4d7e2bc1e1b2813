package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/schedule"
)

func TestSchedule(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "schedule")
}

// operation retries after 1, 2 and 3 s, where a cap cuts the last.
func operation() *contract.Operation {
	return &contract.Operation{
		Retry:      &contract.Retry{MaxAttempts: 3, Backoff: contract.Backoff{Strategy: contract.Exponential, Initial: time.Second, Multiplier: 2, Cap: 3 * time.Second}},
		DeadLetter: &contract.DeadLetter{Wait: 10 * time.Second}, Reply: &contract.Reply{},
	}
}

func written(all ...schedule.Schedule) (texts []string) {
	for _, s := range all {
		var steps []string
		for _, step := range s.Steps {
			steps = append(steps, fmt.Sprint(step.Sees, " ", step.Due.Seconds()))
		}
		texts = append(texts, strings.Join(steps, ", "))
	}
	return texts
}

func seen(scenario scenarios.Scenario, shape contract.Shape, view schedule.View) (all []schedule.Schedule) {
	for _, s := range schedule.For(operation(), &scenario, shape, 1) {
		all = append(all, s.SeenThrough(view)...)
	}
	return all
}

var _ = DescribeTable("using up the policy", func(shape contract.Shape, view schedule.View, want ...string) {
	Expect(written(seen(scenarios.Scenario{Expect: contract.Exhausted}, shape, view)...)).To(Equal(want))
},
	Entry(nil, contract.PublishThenWait, schedule.View{}, "retry 0, retry 1, retry 3, dead letter 6"),
	Entry(nil, contract.WaitThenPublish, schedule.View{}, "retry 1, retry 3, retry 6, dead letter 6"),
	Entry(nil, contract.HandOver, schedule.View{}, "retry 0, retry 1, retry 3, retry 6, dead letter 6"),
	Entry(nil, contract.InProcess, schedule.View{}, "dead letter 6"),
	Entry("with each attempt seen", contract.InProcess, schedule.View{Attempts: true}, "call 0, call 1, call 3, call 6, dead letter 6"),
	Entry("on a broker that waits once more, or for the service's next delay", contract.InProcess, schedule.View{Move: 30 * time.Second}, "dead letter 36", "dead letter 9"),
)

var _ = DescribeTable("poison may vanish only if it is a tombstone", func(kind scenarios.Kind, mayVanish bool) {
	poison := scenarios.Scenario{Kind: kind, Probe: scenarios.Probe{Defect: &scenarios.Defect{}}}
	Expect(ContainElement("").Match(written(seen(poison, contract.PublishThenWait, schedule.View{})...))).To(Equal(mayVanish))
}, Entry(nil, scenarios.Tombstone, true), Entry(nil, scenarios.Unparseable, false), Entry(nil, scenarios.SchemaViolation, false))

var _ = It("gives the usual mistakes", func() {
	totals := map[schedule.Mistake]float64{}
	for _, s := range schedule.UsingUp(operation(), contract.InProcess).Neighbours() {
		totals[s.Mistake] = s.Total.Due.Seconds()
	}
	Expect(totals).To(Equal(map[schedule.Mistake]float64{
		schedule.OneMore: 9, schedule.OneFewer: 3, schedule.NoBackoff: 0, schedule.NoCap: 7, schedule.Doubled: 12, schedule.Halved: 3, schedule.NextStep: 8, schedule.LastDoubled: 9,
	}))
})
