package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/brokers/security"
)

func writeFile[Content string | []byte](name string, content Content) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

const scramProperties = `# The orders team's client
bootstrap.servers = kafka-1:9093, kafka-2:9093
security.protocol=SASL_SSL
sasl.mechanism: SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username="orders" \
    password="s3cret; \\"é${x}=";
ssl.truststore.location=C:\\kafka\\trust.jks
ssl.truststore.password=changeit
acks=all
`

var _ = Describe("client.properties", func() {
	read := func(text string) (kafka.Config, error) {
		return kafka.ReadProperties(writeFile("client.properties", text))
	}

	DescribeTable("gives the same settings however it was saved", func(save func(string) string) {
		config := must(read(save(scramProperties)))
		Expect(config.Bootstrap).To(Equal([]string{"kafka-1:9093", "kafka-2:9093"}))
		Expect(config.Security).To(Equal(kafka.Security{
			TLS: true, TrustStore: security.Store{File: `C:\kafka\trust.jks`, Password: "changeit"},
			Mechanism: "SCRAM-SHA-512", Username: "orders", Password: `s3cret; "é${x}=`,
		}))
		Expect(config.Security.Secrets()).To(ConsistOf("changeit", `s3cret; "é${x}=`))
		Expect(fmt.Sprintf("%v %+v %#v", config, config, config)).NotTo(MatchRegexp("s3cret|changeit"))
	},
		Entry("as it is", func(text string) string { return text }),
		Entry("with CRLF and a BOM", func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }),
		Entry("as UTF-16", func(text string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		}),
		Entry("with trailing spaces", strings.NewReplacer("SASL_SSL\n", "SASL_SSL  \n", "changeit", "changeit\t").Replace),
		Entry("in lower case", strings.NewReplacer("SASL_SSL", "sasl_ssl", "SCRAM-SHA", "scram-sha").Replace),
		Entry("with escapes", strings.NewReplacer("é", `\u00e9`, "kafka-1:", `kafka-1\:`).Replace),
		Entry("with a comment that ends in a backslash", strings.NewReplacer("client\n", "client\\\n").Replace),
	)

	DescribeTable("reads", func(text string, expected kafka.Security) {
		Expect(must(read(text)).Security).To(Equal(expected))
	},
		Entry("single quotes", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"+
			"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username='a' password='b c';",
			kafka.Security{Mechanism: "PLAIN", Username: "a", Password: "b c"}),
		Entry("librdkafka's names", "security.protocol=SASL_SSL\nsasl.mechanisms=PLAIN\nsasl.username=a\nsasl.password=b\nssl.ca.location=ca.pem",
			kafka.Security{TLS: true, CAFile: "ca.pem", Mechanism: "PLAIN", Username: "a", Password: "b"}),
		Entry("an empty endpoint identification", "security.protocol=SSL\nssl.endpoint.identification.algorithm=",
			kafka.Security{TLS: true, AnyHostname: true}),
		Entry("the usual endpoint identification", "security.protocol=SSL\nssl.endpoint.identification.algorithm=https", kafka.Security{TLS: true}),
		Entry("nothing that the protocol does not use", "security.protocol=PLAINTEXT\nssl.keystore.location=x\nsasl.mechanism=GSSAPI", kafka.Security{}),
		Entry("client credentials", `security.protocol=SASL_PLAINTEXT
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.token.endpoint.url=https://login.example/token
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId=a clientSecret="b" scope="c d" extension_pool="e";`,
			kafka.Security{
				Mechanism: "OAUTHBEARER", Username: "a", Password: "b",
				OAuthEndpoint: "https://login.example/token", OAuthScope: "c d", OAuthExtensions: map[string]string{"pool": "e"},
			}),
	)

	It("reads a token from a file: endpoint", func() {
		config := must(read("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file://" + writeFile("token", "abc\n")))
		Expect(config.Security).To(Equal(kafka.Security{Mechanism: "OAUTHBEARER", Token: "abc"}))
	})

	DescribeTable("refuses, with the line and without the secret,", func(old, replacement, expected string) {
		Expect(scramProperties).To(ContainSubstring(old))
		_, err := read(strings.Replace(scramProperties, old, replacement, 1))
		Expect(err).To(MatchError(MatchRegexp(`client\.properties:` + expected)))
		Expect(err.Error()).NotTo(MatchRegexp("s3cret|changeit"))
	},
		Entry("a mistyped protocol", "SASL_SSL", "SASL-SSL", `3: "security.protocol" must be`),
		Entry("security settings with no protocol", "security.protocol=SASL_SSL", "", `4: "sasl.mechanism" has no effect without security.protocol`),
		Entry("Kerberos", "SCRAM-SHA-512", "GSSAPI", `4: .*GSSAPI, which is not supported`),
		Entry("Kerberos by default", "sasl.mechanism: SCRAM-SHA-512", "", `3: .*Kerberos`),
		Entry("a line that swallows the next", "SCRAM-SHA-512", `SCRAM-SHA-512 \`, `4: "sasl.mechanism" must be one of`),
		Entry("a missing backslash", `"orders" \`, `"orders"`, `5: "sasl.jaas.config" cannot be read`),
		Entry("a space after a backslash", `required \`, `required \ `, `5: "sasl.jaas.config"`),
		Entry("an open quote", `=";`, `=;`, `5: "sasl.jaas.config" cannot be read`),
		Entry("another login module", "ScramLoginModule", "IAMLoginModule", `5: .*login module`),
		Entry("delegation tokens", `=";`, `=" tokenauth=true;`, `5: .*tokenauth`),
		Entry("a setting that it cannot honour", "acks=all", "ssl.engine.factory.class=x.Y", `10: "ssl.engine.factory.class" is not supported`),
		Entry("a hardware store", "acks=all", "ssl.keystore.type=PKCS11", `10: .*must be PEM, JKS or PKCS12`),
		Entry("a value from a provider", "acks=all", "config.providers=env", `5: .*config.providers`),
		Entry("a broken escape", "changeit", `changeit\u12`, `9: this is not a setting`),
		Entry("another encoding", "é", "\xe9", `5: .*save the file as UTF-8`),
	)

	It("refuses a file that is something else, or is not there", func() {
		Expect(read("asyncapi: 3.0.0\n")).Error().To(MatchError(ContainSubstring("holds neither bootstrap.servers nor security.protocol")))
		Expect(kafka.ReadProperties("absent.properties")).Error().To(MatchError(os.ErrNotExist))
	})
})

func FuzzReadProperties(f *testing.F) {
	f.Add(scramProperties)
	path := filepath.Join(f.TempDir(), "client.properties")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := kafka.ReadProperties(path); err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
