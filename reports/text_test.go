package reports_test

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
)

func expectInert(g Gomega, out string) {
	g.Expect(utf8.ValidString(out)).To(BeTrue())
	g.Expect(strings.IndexFunc(out, func(char rune) bool {
		return (unicode.IsControl(char) && char != '\n' && char != '\t') || unicode.Is(unicode.Bidi_Control, char)
	})).To(Equal(-1))
	g.Expect(out).NotTo(MatchRegexp(`(?m)^[\s\pZ]*::|##\[`))
}

var _ = Describe("Text", func() {
	DescribeTable("shows what a terminal or a CI runner would obey",
		func(foreign, shown string) {
			Expect(reports.Text(foreign)).To(Equal(shown))
			Expect(reports.Text(shown)).To(Equal(shown))
		},
		Entry("ordinary text", "größe 注文 👩‍💻\ta::b\n", "größe 注文 👩‍💻\ta::b\n"),
		Entry("ANSI and NUL", "\x1b[2J\x00\u009b", `\x1b[2J\x00\u009b`),
		Entry("carriage returns", "a\r\nb\rc", "a\nb\\x0dc"),
		Entry("a bidirectional override", "a\u202eb", `a\u202eb`),
		Entry("bytes that are not UTF-8", "a\xffb", `a\xffb`),
		Entry("a workflow command", "ok\n  ::stop-commands::x", "ok\n  \\x3a:stop-commands::x"),
		Entry("a command in mid-line", "x ##[error]y ##vso[task]", `x ##\x5berror]y ##vso\x5btask]`),
	)

	It("holds for all that the console prints", func() {
		out := render(console(reports.Style{Verbose: true}), runWith(hostile))
		expectInert(Default, out)
		Expect(out).To(ContainSubstring(`]]>\x00\x1b[31m`))
	})

	It("holds when wrapping brings a word to the start of a line", func() {
		expectInert(Default, render(console(reports.Style{}), runWith(strings.Repeat("a ::error::b ", 40))))
	})
})

var _ = Describe("Reproduce", func() {
	It("leaves out a scenario and a service that there is not", func() {
		r := passingRun()
		r.Service = nil
		Expect(r.Reproduce("placeOrder", "")).To(Equal("contract-test run --spec orders.yaml --operation placeOrder --seed 42"))
		Expect(emptyRun().Reproduce("placeOrder", "")).To(BeEmpty())
	})

	DescribeTable("gives a shell back the very names", func(name string) {
		bash, err := exec.LookPath("bash")
		if err != nil {
			Skip("needs bash")
		}
		r := passingRun()
		r.Command, r.Service = []string{"printf", `%s\0`}, []string{name}
		command := r.Reproduce(name, name)
		Expect(reports.Text(command)).To(Equal(command))
		Expect(command).NotTo(ContainSubstring("\n"))
		words := []string{"--operation", name, "--scenario", name, "--seed", "42", "--", name, ""}
		Expect(exec.Command(bash, "-c", command).Output()).To(BeEquivalentTo(strings.Join(words, "\x00")))
	},
		Entry("shell syntax", `it's $(echo no) "a" \ * ; !`),
		Entry("other scripts", "注文 größe"),
		Entry("control characters", strings.ReplaceAll(hostile, "\x00", "")),
		Entry("a digit after an escape", "\t1\\n"),
	)
})

func FuzzText(f *testing.F) {
	f.Add(hostile)
	f.Add("\u00a0::a\r::b")
	f.Fuzz(func(t *testing.T, foreign string) {
		g := NewWithT(t)
		expectInert(g, reports.Text(foreign))
		var out strings.Builder
		g.Expect(reports.Console(&out, runWith(foreign), reports.Style{})).To(Succeed())
		expectInert(g, out.String())
	})
}
