//go:build shared

package judge_test

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/contract"
)

var _ = It("gives every row of timelines.tsv its verdict", func() {
	Expect(os.Getenv("SHARED_DIR")).NotTo(BeEmpty(), "set SHARED_DIR to the folder that holds timelines.tsv")
	policies := map[string][]option{
		"1,2,4": {exponential(3, 1, 2)}, "1,1,1": {fixed(3, 1)}, "1,3,4": {exponential(3, 1, 3), capped(4)},
	}
	probes := strings.NewReplacer(",", "", " failures", "", "generated poison", "schema-violation")
	var got, want []string
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(os.Getenv("SHARED_DIR"), "timelines.tsv"))))) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "waits") {
			continue
		}
		row := strings.Split(line, "\t")
		waits, shape, probe := strings.Fields(row[0])[0], row[1], probes.Replace(row[2])
		Expect(policies).To(HaveKey(waits))
		// A row speaks for one scenario, as a filtered run does.
		r := given(append(policies[waits], filtered, prompt)...)
		r.operation.DeadLetter.Wait = 15 * time.Second
		if shape != "-" {
			shaped(contract.Shape(shape))(r)
		}
		got = append(got, line+": "+r.always(probe, "consumed retry "+row[3]+" dead "+row[4]).said())
		want = append(want, line+": "+strings.TrimSuffix(row[5]+"ed "+row[6], " -"))
	}
	Expect(len(got)).To(BeNumerically(">", 30))
	Expect(got).To(HaveExactElements(want))
})
