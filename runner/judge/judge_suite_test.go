package judge_test

import (
	"slices"
	"testing"

	"example.com/contract-test/runner/judge"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestJudge(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Judge")
}

// standing gives the findings that stand anywhere in a verdict.
func standing(verdict judge.Verdict) []judge.Finding {
	findings := slices.Clone(verdict.Findings)
	for _, operation := range verdict.Operations {
		findings = append(findings, operation.Findings...)
		for _, scenario := range operation.Scenarios {
			findings = append(findings, scenario.Findings...)
		}
	}
	return findings
}

// said writes a verdict as its status and the ids of its findings, such as "failed retry-late".
func said(verdict judge.Verdict) string {
	var ids []string
	for _, finding := range standing(verdict) {
		ids = append(ids, string(finding.ID))
	}
	slices.Sort(ids)
	text := string(verdict.Status)
	for _, id := range slices.Compact(ids) {
		text += " " + id
	}
	return text
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
