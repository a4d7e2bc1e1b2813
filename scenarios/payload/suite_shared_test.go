//go:build shared

package payload_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/payload"
)

func sharedDir() string {
	GinkgoHelper()
	dir := os.Getenv("SHARED_DIR")
	Expect(dir).To(BeADirectory(), "set SHARED_DIR")
	return dir
}

type suiteGroup struct {
	File        string
	Description string
	Schema      json.RawMessage
	Tests       []struct {
		Description string
		Data        json.RawMessage
		Valid       bool
	}
}

// suiteGroups leaves out those that need the suite's own web server.
func suiteGroups(glob string) []suiteGroup {
	files, err := filepath.Glob(filepath.Join(sharedDir(), "json-schema-suite", "draft7", glob))
	Expect(err).NotTo(HaveOccurred())
	Expect(files).NotTo(BeEmpty())
	var all []suiteGroup
	for _, file := range files {
		text, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		var groups []suiteGroup
		Expect(json.Unmarshal(text, &groups)).To(Succeed())
		for _, group := range groups {
			if group.File = filepath.Base(file); group.File != "refRemote.json" && group.File != "cross-draft.json" {
				all = append(all, group)
			}
		}
	}
	return all
}

func suiteFailures(groups []suiteGroup) (failures []string, cases int) {
	for _, group := range groups {
		schema, err := payload.CompileJSONSchema(string(group.Schema))
		for _, test := range group.Tests {
			cases++
			if err != nil || (len(schema.Validate(parsed(string(test.Data)))) == 0) != test.Valid {
				failures = append(failures, fmt.Sprintf("%s: %s: %s (%v)", group.File, group.Description, test.Description, err))
			}
		}
	}
	AddReportEntry(fmt.Sprintf("%d of %d cases pass", cases-len(failures), cases))
	GinkgoWriter.Println(strings.Join(failures, "\n"))
	return failures, cases
}

var _ = Describe("The JSON Schema Test Suite, draft 7", func() {
	It("passes in every required case", func() {
		failures, cases := suiteFailures(suiteGroups("*.json"))
		Expect(failures).To(BeEmpty())
		Expect(cases).To(BeNumerically(">", 900))
	})

	DescribeTable("passes in most optional cases", func(glob string, mostFailures int) {
		failures, _ := suiteFailures(suiteGroups(glob))
		Expect(len(failures)).To(BeNumerically("<=", mostFailures))
	}, Entry("of keywords", "optional/*.json", 0), Entry("of formats", "optional/format/*.json", 94))

	It("gets a generated value for each schema that has a valid one", func() {
		var failures []string
		for _, group := range suiteGroups("*.json") {
			hasValid := false
			for _, test := range group.Tests {
				hasValid = hasValid || test.Valid
			}
			schema := compiled(string(group.Schema))
			for seed := uint64(0); hasValid && seed < 5; seed++ {
				if value, err := schema.Generate(seeded(seed)); err != nil || len(schema.Validate(value)) > 0 {
					failures = append(failures, fmt.Sprintf("%s: %s: %v", group.File, group.Description, err))
				}
			}
		}
		Expect(failures).To(BeEmpty())
	})
})
