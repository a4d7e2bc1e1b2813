package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

var _ = Describe("a schema registry", Label("secrets"), func() {
	const secret = "hunter-sesame"
	basic := base64.StdEncoding.EncodeToString([]byte("alice:" + secret))
	var server *httptest.Server

	BeforeEach(func() {
		inNewFolder(withoutRetries)
		store := srfake.NewRegistry()
		server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if given := request.Header.Get("Authorization"); given != "Basic "+basic && given != "Bearer "+secret && len(request.TLS.PeerCertificates) == 0 {
				http.Error(w, `{"error_code":401,"message":"not with `+given+`"}`, http.StatusUnauthorized)
				return
			}
			store.Handler().ServeHTTP(w, request)
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
		server.StartTLS()
		DeferCleanup(server.Close)
		save("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		save("secret.txt", secret+"\n")
	})

	// run gives the console's words. The service prints what it was told, and exits.
	run := func(code int, environment variables, flags ...string) string {
		GinkgoHelper()
		end := environment.cli(slices.Concat([]string{"run", "--spec", "api.yaml", "--register-schemas"}, reportFlags, flags,
			[]string{"--", "sh", "-c", "echo told $SCHEMA_REGISTRY_URL {registry} $CONTRACT_TEST_SCHEMA_REGISTRY_TOKEN"})...)
		Expect(end).To(exitWith(code))
		outputs := []string{end.Out, end.Err}
		for _, path := range reportPaths {
			outputs = append(outputs, contentOf(path))
		}
		Expect(outputs).To(HaveEach(Not(MatchRegexp("hunter|sesame|" + basic[:16]))))
		return strings.Join(strings.Fields(end.Out+end.Err), " ")
	}
	trusted := func(flags ...string) []string {
		return append(flags, "--schema-registry", server.URL, "--schema-registry-ca", "ca.pem")
	}

	It("takes a password or a token, and the service is told its URL", func() {
		told := ContainSubstring("told " + server.URL + " " + server.URL)
		Expect(run(3, variables{}, trusted("--schema-registry-username", "alice", "--schema-registry-password-file", "secret.txt")...)).To(told)
		Expect(run(3, variables{"CONTRACT_TEST_SCHEMA_REGISTRY_TOKEN": secret}, trusted()...)).To(And(told, ContainSubstring("[secret]")))
	})

	It("takes a client certificate", func() {
		key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
		Expect(err).NotTo(HaveOccurred())
		save("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
		Expect(run(3, variables{}, trusted("--schema-registry-cert", "ca.pem", "--schema-registry-key", "key.pem")...)).To(ContainSubstring("told " + server.URL))
		Expect(run(3, variables{}, trusted()...)).To(ContainSubstring("HTTP 401"))
	})

	It("is found in client.properties", func() {
		save("client.properties", "security.protocol=PLAINTEXT\nschema.registry.url="+server.URL+"\nbasic.auth.user.info=alice:"+secret+"\n")
		Expect(run(3, variables{}, "--client-properties", "client.properties", "--wire-format", "confluent", "--schema-registry-ca", "ca.pem")).
			To(ContainSubstring("told " + server.URL))
	})

	It("is exit 3, with the cause, when it refuses us", func() {
		Expect(run(3, variables{"CONTRACT_TEST_SCHEMA_REGISTRY_PASSWORD": secret + "-not"}, trusted("--schema-registry-username", "alice")...)).
			To(MatchRegexp("refused the request.*HTTP 401.*check the credentials"))
	})

	It("is exit 3, with the cause, when it is not trusted or is down", func() {
		Expect(run(3, variables{}, "--schema-registry", server.URL)).To(ContainSubstring("certificate"))
		server.Close()
		Expect(run(3, variables{}, trusted()...)).To(MatchRegexp("cannot be reached.*refused"))
	})

	It("is refused with credentials in its URL, as is an unknown wire format", func() {
		Expect(run(2, variables{}, "--schema-registry", "http://alice:"+secret+"@127.0.0.1:1")).To(ContainSubstring("--schema-registry-password-file"))
		Expect(run(2, variables{}, "--wire-format", "avro")).To(ContainSubstring("confluent or bare"))
	})

	It("runs beside the embedded broker", func() {
		session, _ := startBroker("--registry-port", "0")
		line, _, _ := strings.Cut(string(session.Out.Contents()), "\n")
		_, url, _ := strings.Cut(line, " is at ")
		Expect(run(3, variables{}, "--schema-registry", url)).To(ContainSubstring("told " + url))
	})
})
