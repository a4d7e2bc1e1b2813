package reports_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/judge/diagnose"
	"example.com/contract-test/scenarios"
)

func judged(r *reports.Result) *reports.Result {
	r.Verdict = diagnose.Verdict(r.Plan, r.History, r.Rules, &scenarios.Codecs{})
	return r
}

// damageEach spoils one value under node at a time, and calls try while it is spoiled.
func damageEach(node any, path string, set func(any), try func(change string)) {
	spoilers := []any{nil}
	switch node := node.(type) {
	case map[string]any:
		spoilers = append(spoilers, map[string]any{})
		for key, child := range node {
			damageEach(child, path+"."+key, func(value any) { node[key] = value }, try)
		}
	case []any:
		for i, child := range node {
			damageEach(child, fmt.Sprint(path, ".", i), func(value any) { node[i] = value }, try)
		}
	case float64:
		spoilers = append(spoilers, -1, 999, int64(math.MaxInt64))
	case string:
		spoilers = append(spoilers, "eHl6")
	}
	for _, spoiler := range spoilers {
		set(spoiler)
		try(fmt.Sprintf("%s = %v", path, spoiler))
	}
	set(node)
}

func expectDamageSurvived(saved string) (accepted, refused int) {
	var tree any
	Expect(json.Unmarshal([]byte(saved), &tree)).To(Succeed())
	damageEach(tree, "", func(any) {}, func(change string) {
		damaged, err := json.Marshal(tree)
		Expect(err).NotTo(HaveOccurred())
		r, err := read(string(damaged))
		if err != nil {
			refused++
			return
		}
		accepted++
		Expect(func() {
			expectRendered(Default, r)
			Expect(reports.Console(io.Discard, judged(r), reports.Style{Verbose: true})).To(Succeed())
		}).NotTo(Panic(), change)
	})
	return accepted, refused
}

var _ = It("A saved run with any one value spoiled is refused, or else can be judged and rendered", func() {
	r := runOf([]string{"placeOrder"}, "declined")
	fail(r, 0, 0)
	accepted, refused := expectDamageSurvived(render(reports.JSON, r))
	Expect(min(accepted, refused)).To(BeNumerically(">", 20))
})
