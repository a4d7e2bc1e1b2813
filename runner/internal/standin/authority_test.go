package standin_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/internal/standin"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("an authority", func() {
	get := func(ctx SpecContext, bundle, url string) (int, error) {
		roots := x509.NewCertPool()
		Expect(roots.AppendCertsFromPEM(must(os.ReadFile(bundle)))).To(BeTrue())
		response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}).RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}

	It("is trusted beside what was trusted before, and leaves no key and no file", func(ctx SpecContext) {
		dependency := contract.Dependency{TLS: true, Answer: contract.Answer{Status: 204}}
		serve := func() (*standin.Authority, string) {
			authority := must(standin.NewAuthority())
			DeferCleanup(authority.Close)
			server := must(standin.Start(dependency, authority, func(standin.Call) standin.Ruling { return standin.Ruling{} }))
			DeferCleanup(server.Close)
			return authority, server.Value(dependency)
		}
		first, firstURL := serve()
		GinkgoT().Setenv("REQUESTS_CA_BUNDLE", first.Env["SSL_CERT_FILE"])
		GinkgoT().Setenv("JAVA_TOOL_OPTIONS", "-Xmx1g")
		second, secondURL := serve()
		bundle := second.Env["REQUESTS_CA_BUNDLE"]
		Expect(get(ctx, bundle, firstURL)).To(Equal(204))
		Expect(get(ctx, bundle, secondURL)).To(Equal(204))
		Expect(get(ctx, first.Env["SSL_CERT_FILE"], secondURL)).Error().To(MatchError(ContainSubstring("certificate")))
		Expect(second.Env["JAVA_TOOL_OPTIONS"]).To(HavePrefix("-Xmx1g -Djavax.net.ssl.trustStore"))
		Expect(os.ReadFile(bundle)).NotTo(ContainSubstring("KEY-"))
		Expect(second.Close()).To(Succeed())
		Expect(filepath.Dir(bundle)).NotTo(BeADirectory())
	})
})
