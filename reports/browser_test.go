//go:build brokers

package reports_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/reports"
)

// frame holds the report unchanged, runs a script on it, and leaves the answer in the page.
const frame = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><output></output>
<iframe src="/report" width="1280" height="900" onload="ask(this.contentDocument)"></iframe>
<script>function ask(page) {
  const all = (selector) => [...page.querySelectorAll(selector)];
  const shown = (selector) => all(selector).filter((element) => element.checkVisibility());
  const box = (element) => element.getBoundingClientRect();
  let answer;
  try { answer = (() => { %s })(); } catch (error) { answer = String(error); }
  document.querySelector("output").textContent = JSON.stringify(answer);
}</script>`

// browse gives what script returns once Chromium has loaded the report, which may ask for nothing else.
func browse(ctx context.Context, r *reports.Result, script string, flags ...string) (answer any) {
	GinkgoHelper()
	pages := map[string]string{"/": fmt.Sprintf(frame, script), "/report": render(reports.HTML, r)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		defer GinkgoRecover()
		Expect(pages[request.URL.Path]).NotTo(BeEmpty(), "the report asked for %s", request.URL)
		fmt.Fprint(w, pages[request.URL.Path])
	}))
	defer server.Close()
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--window-size=1400,1000", "--user-data-dir="+GinkgoT().TempDir())
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	page := output(exec.CommandContext(ctx, "chromium", append(flags, "--dump-dom", server.URL)...))
	found := regexp.MustCompile(`<output>(.+)</output>`).FindSubmatch(page)
	Expect(found).NotTo(BeNil(), "%s", page)
	Expect(json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &answer)).To(Succeed())
	return answer
}

var _ = Describe("The HTML report in Chromium", func() {
	It("draws records and windows where the axis says", func(ctx SpecContext) {
		Expect(browse(ctx, failingRun(), `
			const start = box(shown(".axis")[0]).left, tick = shown(".axis i")[1];
			const seconds = (x) => (x - start) / (box(tick).right - start) * parseFloat(tick.textContent);
			const early = shown(".dot.failed").at(-1), band = box(early.previousElementSibling);
			return [(box(early).left + box(early).right) / 2, band.left, band.right].map(seconds);`,
		)).To(HaveExactElements(BeNumerically("~", 4.51, 0.03), BeNumerically("~", 6.95, 0.03), BeNumerically("~", 7.25, 0.03)))
	})

	It("opens a mark to its headers and payload", func(ctx SpecContext) {
		Expect(browse(ctx, failingRun(), `
			const before = shown(".record").length, mark = box(shown(".lane .dot.failed")[0]);
			page.elementFromPoint(mark.left + mark.width / 2, mark.top + mark.height / 2).click();
			return [before, ...shown(".record").map((record) => record.innerText)];`,
		)).To(HaveExactElements(0.0, MatchRegexp(`(?s)orders-retry, partition 0, offset 2.*traceId\s+abc.*"orderId": "A-1"`)))
	})

	It("shows hostile bytes as text and runs none of them", func(ctx SpecContext) {
		Expect(browse(ctx, runWith(hostile), `
			all("details").forEach((details) => { details.open = true; });
			return [page.title.slice(0, 7), page.scripts.length, page.images.length, shown(".record pre")[1].innerText];`,
		)).To(HaveExactElements("Failed:", 1.0, 0.0, reports.Text(hostile)))
	})

	It("lists the failures of 1,000 scenarios first, and filters them", func(ctx SpecContext) {
		Expect(browse(ctx, largeRun(100), `
			const type = (text) => {
				const search = all("[type=search]")[0];
				search.value = text;
				search.dispatchEvent(new Event("input", {bubbles: true}));
				return shown(".scenario").length;
			};
			const onFirstScreen = shown(".badge.failed").filter((badge) => box(badge).bottom < 900).length;
			const counts = [all(".scenario").length, onFirstScreen, type("Retry-Early"), type("operation42"), type("nothing"), shown("#no-match").length];
			type("");
			all("[value=passed]")[0].click();
			return [...counts, shown(".operation").length, shown("#coverage tbody tr").length];`,
		)).To(HaveExactElements(1000.0, 5.0, 5.0, 10.0, 0.0, 1.0, 5.0, 100.0))
	})

	DescribeTable("has text of enough contrast", func(ctx SpecContext, scheme int, background OmegaMatcher) {
		Expect(browse(ctx, failingRun(), `
			const style = (element) => page.defaultView.getComputedStyle(element);
			const luminance = (color) => color.match(/[\d.]+/g).slice(0, 3).map((value) => value / 255)
				.reduce((sum, value, i) => sum + [0.2126, 0.7152, 0.0722][i] * ((value + 0.055) / 1.055) ** 2.4, 0);
			const paper = luminance(style(page.body).backgroundColor);
			const contrast = (ink) => (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
			return [paper, Math.min(...all("body *").map((element) => contrast(luminance(style(element).color))))];`,
			fmt.Sprintf("--blink-settings=preferredColorScheme=%d", scheme),
		)).To(HaveExactElements(background, BeNumerically(">=", 4.5)))
	},
		Entry("in the dark", 0, BeNumerically("<", 0.05)),
		Entry("in the light", 1, BeNumerically(">", 0.85)),
	)
})
