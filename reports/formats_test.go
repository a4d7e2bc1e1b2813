package reports_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
)

func formats() map[string]format {
	return map[string]format{
		"console": console(reports.Style{}), "junit": reports.JUnit, "json": reports.JSON, "ctrf": reports.CTRF,
		"html": reports.HTML, "annotations": reports.GitHubAnnotations, "summary": reports.GitHubSummary,
	}
}

func expectRendered(g Gomega, r *reports.Result) {
	for name, write := range formats() {
		g.Expect(write(io.Discard, r)).To(Succeed(), name)
	}
}

func BenchmarkFormats(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(formats())) {
		for _, operations := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/%d scenarios", name, 10*operations), func(b *testing.B) {
				r, write := largeRun(operations), formats()[name]
				for b.Loop() {
					if err := write(io.Discard, r); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, operations := range []int{100, 1000} {
		b.Run(fmt.Sprintf("%d scenarios", 10*operations), func(b *testing.B) {
			var saved bytes.Buffer
			NewWithT(b).Expect(reports.JSON(&saved, largeRun(operations))).To(Succeed())
			for b.Loop() {
				if _, err := reports.Read(bytes.NewReader(saved.Bytes())); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
