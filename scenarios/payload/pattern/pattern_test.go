package pattern_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/payload/pattern"
)

func TestPattern(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Pattern")
}

var _ = DescribeTable("A pattern matches and generates", func(source, matching, other string) {
	compiled, err := pattern.Compile(source)
	Expect(err).NotTo(HaveOccurred())
	Expect([]bool{compiled.Matches(matching), compiled.Matches(other)}).To(Equal([]bool{true, false}))
	for seed := range uint64(10) {
		text, found := compiled.Generate(rand.New(rand.NewPCG(seed, 0)), 1, 2000)
		Expect(found && compiled.Matches(text)).To(BeTrue(), "seed %d", seed)
	}
},
	Entry("plain", `^[A-Z]{2}-\d+(x|y)?$`, "AB-1x", "AB-1\n"),
	Entry("with lookahead", `^(?!ab)(?=.*\d)\w{4}$`, "ba12", "ab12"),
	Entry("with lookbehind", `^[ab]+(?<!b)$`, "ba", "ab"),
	Entry("with ECMA-262's spaces", `^\S\s[\s]$`, "a\u00a0\v", "\u00a0  "),
	Entry("with a large count", `^a{2,2048}$`, "aa", strings.Repeat("a", 2049)),
	Entry("with an escaped backslash", `^\\u0041$`, `\u0041`, "A"),
	Entry("with needless escapes", `^(?=.)[\w\-\_]\:\/$`, "_:/", "_:"),
	Entry("with Java's classes", `^\p{Alpha}[\p{Digit}_]$`, "a1", "11"),
)

var _ = It("gives up on a match that backtracks without end", func() {
	compiled, err := pattern.Compile(`^(?=a)(a|aa)+\1$`)
	Expect(err).NotTo(HaveOccurred())
	Expect(compiled.Matches(strings.Repeat("a", 200) + "!")).To(BeFalse())
})
