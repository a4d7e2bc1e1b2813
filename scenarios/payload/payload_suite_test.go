package payload_test

import (
	"math/rand/v2"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

func TestPayload(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Payload")
}

func parsed(text string) any {
	GinkgoHelper()
	value, err := payload.ParseJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return value
}

func compiled(source string) *payload.JSONSchema {
	GinkgoHelper()
	schema, err := payload.CompileJSONSchema(source)
	Expect(err).NotTo(HaveOccurred())
	return schema
}

func jsonSchema(source string) *contract.Schema {
	return &contract.Schema{Format: contract.JSONSchema, Source: source}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// described writes each violation as "path: expected, got observed".
func described(violations []payload.Violation) []string {
	lines := []string{}
	for _, v := range violations {
		lines = append(lines, contract.Pointer(v.Path)+": "+v.Expected+", got "+v.Observed)
	}
	return lines
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func equalTo(expected any) OmegaMatcher {
	return gcustom.MakeMatcher(func(actual any) (bool, error) { return payload.Equal(actual, expected), nil }).
		WithTemplate("Expected\n{{.FormattedActual}}\n{{.To}} equal\n{{format .Data 1}}", expected)
}
