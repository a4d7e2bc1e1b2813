// Package ginkgospecs puts a contract into a Ginkgo suite, with one spec for each scenario.
package ginkgospecs

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"example.com/contract-test/runner/contracttest"
)

// BeforeRun completes the options with what is known only once the suite has started, such as the
// address of a broker that BeforeSuite starts.
type BeforeRun func(options *contracttest.Options)

// AfterRun is given the result before any spec is, for example to write a report.
type AfterRun func(result *contracttest.Result)

// DescribeContract adds a container with a spec for each scenario, and a last one that fails unless
// the whole contract was proved. The contract is run once, before the first spec that is selected.
//
// Args may hold BeforeRun, AfterRun and Ginkgo's decorators. Without Options.Seed, Ginkgo's seed
// generates the probes.
func DescribeContract(text string, options contracttest.Options, args ...any) bool {
	caller := types.NewCodeLocation(1)
	// Ginkgo gives all the specs of an ordered container to one process.
	decorators := []any{caller, ginkgo.Ordered, ginkgo.ContinueOnFailure}
	contract := &contract{options: options, caller: caller}
	for _, arg := range args {
		switch arg := arg.(type) {
		case BeforeRun:
			contract.before = append(contract.before, arg)
		case AfterRun:
			contract.after = append(contract.after, arg)
		default:
			decorators = append(decorators, arg)
		}
	}
	return ginkgo.Describe(text, append(decorators, contract.addSpecs)...)
}

type contract struct {
	options contracttest.Options
	caller  types.CodeLocation
	before  []BeforeRun
	after   []AfterRun
	result  *contracttest.Result
}

func (c *contract) addSpecs() {
	if c.options.Seed == nil {
		// Every parallel process has this seed, and so builds the same specs.
		c.options.Seed = new(uint64(ginkgo.GinkgoRandomSeed()))
	}
	suite, err := contracttest.Load(context.Background(), c.options)
	if err != nil {
		ginkgo.It("proves the contract", c.caller, func() { ginkgo.Fail(err.Error()) })
		return
	}
	ginkgo.BeforeAll(func(ctx ginkgo.SpecContext) {
		ginkgo.GinkgoWriter.Println(suite.WarningText())
		c.run(ctx)
	}, c.caller)
	for _, scenario := range suite.Cases() {
		ginkgo.It(scenario.Operation+": "+scenario.Scenario, c.caller, func() {
			switch outcome := contracttest.OutcomeOf(c.result, scenario); {
			case outcome.Failed:
				ginkgo.Fail(outcome.Account)
			case outcome.Skipped:
				ginkgo.Skip(outcome.Account)
			default:
				ginkgo.GinkgoWriter.Print(outcome.Account)
			}
		})
	}
	ginkgo.It("proves the contract", c.caller, func() {
		if err := contracttest.Proved(c.result); err != nil {
			ginkgo.Fail(err.Error())
		}
	})
}

func (c *contract) run(ctx context.Context) {
	for _, complete := range c.before {
		complete(&c.options)
	}
	c.result = contracttest.Run(ctx, c.options)
	for _, take := range c.after {
		take(c.result)
	}
}
