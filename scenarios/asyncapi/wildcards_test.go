package asyncapi_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("a wildcard in an overlay", func() {
	const (
		three = head + `  takeBack: {$ref: '#/components/operations/back'}
  tell: {action: send, channel: {$ref: '#/channels/out'}}
components: {operations: {back: {action: receive, channel: {$ref: '#/channels/out'}}}}
`
		two = `asyncapi: 2.6.0
channels:
  in: {publish: {operationId: take, message: {}}}
  takeBack: {publish: {message: {}}, subscribe: {message: {}}}
  again: {}
`
		company = `operations: {"*": {` + retry + `}}`
	)
	limits := func(document string, overlays ...string) (limits []string) {
		loaded := load(document, overlaid(overlays...))
		Expect(loaded.said()).To(BeEmpty())
		for _, operation := range loaded.Operations {
			limits = append(limits, fmt.Sprint(operation.Name, " ", operation.Retry.MaxAttempts))
		}
		return limits
	}

	It("names every receive operation, in either version", func() {
		Expect(limits(three, company)).To(HaveExactElements("take 3", "takeBack 3"))
		Expect(limits(two, company, `operations: {"*Back": {x-retry: {maxAttempts: 5}}}`)).To(HaveExactElements("take 3", "takeBack 5"))
	})

	It("yields to a name in the same overlay or a later one, and not in an earlier", func() {
		const own = `operations: {take: {x-retry: {maxAttempts: 7}}}`
		Expect(limits(three, company, own)).To(HaveExactElements("take 7", "takeBack 3"))
		Expect(limits(three, own, company)).To(HaveExactElements("take 3", "takeBack 3"))
		Expect(limits(three, `operations: {take: {x-retry: {maxAttempts: 7}}, "*": {`+retry+`}}`)).To(HaveExactElements("take 7", "takeBack 3"))
		Expect(limits(two, company, `channels: {in: {publish: {x-retry: {maxAttempts: 7}}}}`)).To(HaveExactElements("take 7", "takeBack 3"))
	})

	DescribeTable("is where its faults are reported, once", func(overlay, pattern string) {
		Expect(load(three, overlaid(overlay))).To(sayOnly(`a.overlay.yaml:1 ` + pattern))
	},
		Entry(nil, `operations: {"tel*": {`+retry+`}}`, `warning: "tel\*" fits no receive operation`),
		Entry(nil, `operations: {"*": null}`, `error: a wildcard takes the keys to change`),
		Entry(nil, `operations: {"*": {x-contract-test: {colour: red}}}`, `error: x-contract-test has no key "colour"`),
	)
})
