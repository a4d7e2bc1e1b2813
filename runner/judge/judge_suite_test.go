package judge_test

import (
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/verdict"
)

func TestJudge(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Judge")
}

// standing gives the findings that stand anywhere in a verdict, but for the warning that most short histories have.
func standing(judged verdict.Verdict) []verdict.Finding {
	findings := slices.Clone(judged.Findings)
	for _, operation := range judged.Operations {
		findings = append(findings, operation.Findings...)
		for _, scenario := range operation.Scenarios {
			findings = append(findings, scenario.Findings...)
		}
	}
	return slices.DeleteFunc(findings, func(f verdict.Finding) bool { return f.ID == verdict.RecoveryNotSeen })
}

// said writes a verdict as its status and the ids of its findings, such as "failed retry-late".
func said(judged verdict.Verdict) string {
	var ids []string
	for _, finding := range standing(judged) {
		ids = append(ids, string(finding.ID))
	}
	slices.Sort(ids)
	text := string(judged.Status)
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
