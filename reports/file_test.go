//go:build unix

package reports_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
)

var _ = Describe("WriteFile", func() {
	var folder, path string
	writes := func(text string, failure error) format {
		return func(w io.Writer, _ *reports.Result) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		}
	}
	BeforeEach(func() {
		folder = GinkgoT().TempDir()
		path = filepath.Join(folder, "a", "b", "report")
		Expect(reports.WriteFile(path, nil, writes("old", nil))).To(Succeed())
	})

	It("replaces a file and leaves nothing beside it", func() {
		Expect(reports.WriteFile(path, nil, writes("new", nil))).To(Succeed())
		Expect(os.ReadFile(path)).To(BeEquivalentTo("new"))
		Expect(os.ReadDir(filepath.Dir(path))).To(HaveLen(1))
	})

	It("keeps the old file when rendering fails", func() {
		Expect(reports.WriteFile(path, nil, writes("half", errors.New("broken")))).To(MatchError(ContainSubstring("broken")))
		Expect(os.ReadFile(path)).To(BeEquivalentTo("old"))
	})

	It("writes through a link", func() {
		link := filepath.Join(folder, "link")
		Expect(os.Symlink(path, link)).To(Succeed())
		Expect(reports.WriteFile(link, nil, writes("new", nil))).To(Succeed())
		Expect(os.ReadFile(path)).To(BeEquivalentTo("new"))
	})

	It("adds to a file that is standard output", func() {
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		Expect(err).NotTo(HaveOccurred())
		defer out.Close()
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = out
		Expect(reports.WriteFile(path, nil, writes(" and new", nil))).To(Succeed())
		Expect(os.ReadFile(path)).To(BeEquivalentTo("old and new"))
	})

	It("names the report that cannot be written", func() {
		Expect(reports.WriteFile(folder, nil, writes("", nil))).To(MatchError("cannot write the report " + folder + ": is a directory"))
	})
})
