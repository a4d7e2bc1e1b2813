package tree_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi/tree"
)

func TestTree(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "tree")
}

func parse(text string) *tree.Node {
	GinkgoHelper()
	node, problems := tree.Parse("a.yaml", []byte(text))
	Expect(problems).To(BeEmpty())
	return node
}

func aliasBomb() string {
	bomb := "a0: &a0 [x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	return bomb
}

var _ = Describe("Parse", func() {
	DescribeTable("values", func(text, json string) { Expect(string(parse(text).JSON())).To(Equal(json)) },
		Entry("dates and words stay text", `[2026-01-19, no, on, 1_000, 12:30, .inf, '1', !!str 2]`, `["2026-01-19","no","on","1_000","12:30",".inf","1","2"]`),
		Entry("numbers", `[010, 0x1F, 0o17, +1., -.5, 1e3, 9007199254740993, 2.0]`, `[10,31,15,1,-0.5,1e3,9007199254740993,2.0]`),
		Entry("null and booleans", `{a: ~, b: , c: True, 1: ''}`, `{"a":null,"b":null,"c":true,"1":""}`),
		Entry("merge keys", "a: &a {x: 1, y: 2}\nb: {<<: [*a, {z: 4}], y: 3}", `{"a":{"x":1,"y":2},"b":{"y":3,"x":1,"z":4}}`),
		Entry("JSON that yaml.v3 refuses", "\t{\"a\": \"\\/\\ud83d\\ude00\"}", `{"a":"/😀"}`),
		Entry("a byte order mark", "\xef\xbb\xbf{\"a\": 1}", `{"a":1}`),
		Entry("UTF-16", "\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`),
		Entry("empty documents around one", "---\n---\na: 1\n---\n", `{"a":1}`),
	)

	DescribeTable("positions", func(text, position, source string) {
		at := parse(text).Get("a").Get("b").Position()
		Expect([]string{at.String(), at.Source}).To(Equal([]string{position, source}))
	},
		Entry("YAML", "a:\r\n  é: 1\r\n  b: 2\r\n", "a.yaml:3:6", "  b: 2"),
		Entry("a mapping, at its key", "a:\n  b:\n    c: 1", "a.yaml:2:3", "  b:"),
		Entry("JSON", "{\"a\":\n {\"é\": 1, \"b\": 2}}", "a.yaml:2:16", ` {"é": 1, "b": 2}}`),
		Entry("a URL's secrets", "a: {b: 'http://u:p@h/x?k=v#/y'}", "a.yaml:1:8", "a: {b: 'http://***@h/x?***#/y'}"),
		Entry("a long line", "a: {b: "+strings.Repeat("é", 900)+"}", "a.yaml:1:8", "a: {b: "+strings.Repeat("é", 96)+"…"),
	)

	DescribeTable("problems", func(name, text string, line int, message string) {
		_, problems := tree.Parse(name, []byte(text))
		Expect(problems).To(HaveExactElements(And(HaveField("Position.Line", line), HaveField("Message", ContainSubstring(message)))))
	},
		Entry("a key twice", "a.yaml", "a: 1\nb: 2\na: 3", 3, "given twice, first on line 1"),
		Entry("a JSON key twice", "a.json", "{\"a\": 1,\n\"a\": 2}", 2, "given twice"),
		Entry("a trailing comma", "a.json", "{\"a\": 1,\n}", 2, "not valid JSON"),
		Entry("a tab", "a.yaml", "a:\n\tb: 1", 2, "not valid YAML"),
		Entry("a no-break space as indentation", "a.yaml", "a:\n\u00a0b: 1", 2, "no-break space"),
		Entry("Windows-1252", "a.yaml", "a: 1\nb: caf\xe9", 2, "not UTF-8"),
		Entry("two documents", "a.yaml", "a: 1\n---\nb: 1", 3, "second YAML document"),
		Entry("a tag", "a.yaml", "a: !include b.yaml", 1, "tag !include"),
		Entry("an alias cycle", "a.yaml", "a: &a [*a]", 1, "inside its own anchor"),
		Entry("an alias bomb", "a.yaml", aliasBomb(), 19, "aliases expand"),
		Entry("deep YAML", "a.yaml", strings.Repeat("- ", 300), 1, "nested more than 256"),
		Entry("deep JSON", "a.json", strings.Repeat("[", 300)+strings.Repeat("]", 300), 1, "nested more than 256"),
		Entry("very deep YAML", "a.yaml", strings.Repeat("[", 100_000), 1, "nested more than 256"),
		Entry("very deep JSON", "a.json", strings.Repeat("[", 100_000), 1, "nested more than 256"),
		Entry("depth through an alias", "a.yaml", "a: &a "+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"\nb: "+strings.Repeat("[", 200)+"*a"+strings.Repeat("]", 200), 2, "nested more than 256"),
	)
})

var _ = DescribeTable("Patch", func(target, patch, json string) {
	original := parse(target)
	Expect(string(tree.Patch(original, parse(patch)).JSON())).To(Equal(json))
	Expect(original.JSON()).To(Equal(parse(target).JSON()))
},
	Entry("merges, deletes and adds", `{a: {b: 1, c: 2}, d: 3}`, `{a: {b: null, e: {f: null}}}`, `{"a":{"c":2,"e":{}},"d":3}`),
	Entry("replaces a list whole", `{a: [1, 2]}`, `{a: [null]}`, `{"a":[null]}`),
	Entry("replaces with a reference", `{a: {b: 1}}`, `{a: {$ref: x}}`, `{"a":{"$ref":"x"}}`),
)
