package kafka_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/brokertest"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/scenarios/contract"
)

const password = "s3cret-pass,word="

// secured is a set of listeners. On those with SASL, alice may do anything, and guest may only
// describe the topic "described" and read and write the topic "open".
type secured struct {
	authority, client                 *identity
	plain, tls, mutual, sasl, saslTLS string
}

func (s *secured) issueAll() (server *identity) {
	s.authority = issue(nil, "authority")
	s.client = issue(s.authority, "client")
	return issue(s.authority, "broker", net.IPv4(127, 0, 0, 1))
}

func (s *secured) caFile() string { return writeFile("ca.pem", s.authority.certificatePEM()) }

func user(mechanism, name, password string) kafka.Security {
	return kafka.Security{Mechanism: mechanism, Username: name, Password: password}
}

func expectRefusal(ctx context.Context, address string, security kafka.Security, cause string) {
	GinkgoHelper()
	_, err := kafka.Connect(ctx, kafka.Config{Bootstrap: []string{address}, Security: security})
	Expect(err).To(MatchError(MatchRegexp(cause)))
	for _, secret := range security.Secrets() {
		Expect(err.Error()).NotTo(ContainSubstring(secret))
	}
}

func fromProperties(text string, values ...any) kafka.Security {
	GinkgoHelper()
	return must(kafka.ReadProperties(writeFile("client.properties", fmt.Sprintf(text, values...)))).Security
}

// behaveSecurely declares what holds on kfake and on Apache Kafka alike.
func behaveSecurely(s *secured) {
	It("works over TLS", func(ctx context.Context) {
		roundTrip(ctx, connect(ctx, s.tls, kafka.Security{CAFile: s.caFile()}))
	})

	It("works over mutual TLS", func(ctx context.Context) {
		roundTrip(ctx, connect(ctx, s.mutual, kafka.Security{
			CAFile: s.caFile(), CertFile: writeFile("client.pem", s.client.certificatePEM()), KeyFile: writeFile("client.key", s.client.keyPEM()),
		}))
	})

	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		It("signs in with "+mechanism+", and names a wrong password", func(ctx context.Context) {
			security := user(mechanism, "alice", password)
			security.CAFile = s.caFile()
			roundTrip(ctx, connect(ctx, s.saslTLS, security))
			security.Password = "not-the-s3cret"
			expectRefusal(ctx, s.saslTLS, security, `wrong user name or password.*"alice"`)
		})
	}

	It("names each mismatch of protocol", func(ctx context.Context) {
		trusting := kafka.Security{CAFile: s.caFile()}
		expectRefusal(ctx, s.tls, kafka.Security{}, "needs TLS; add --tls")
		expectRefusal(ctx, s.mutual, kafka.Security{}, "needs TLS; add --tls")
		expectRefusal(ctx, s.saslTLS, user("PLAIN", "alice", password), "needs TLS; add --tls")
		expectRefusal(ctx, s.sasl, kafka.Security{}, "needs SASL; give --sasl-mechanism .*PLAIN")
		expectRefusal(ctx, s.saslTLS, trusting, "needs SASL")
		expectRefusal(ctx, s.plain, trusting, "does not speak TLS")
		expectRefusal(ctx, s.plain, user("PLAIN", "alice", password), "does not use SASL")
	})

	It("names each fault of a certificate", func(ctx context.Context) {
		stranger := issue(nil, "stranger")
		strange := writeFile("stranger.pem", stranger.certificatePEM()+stranger.keyPEM())
		expectRefusal(ctx, s.tls, kafka.Security{TLS: true}, "is not trusted; .*--tls-ca")
		expectRefusal(ctx, s.tls, kafka.Security{CAFile: strange, AnyHostname: true}, "is not trusted")
		expectRefusal(ctx, s.mutual, kafka.Security{CAFile: s.caFile()}, "needs a client certificate; give --tls-cert")
		expectRefusal(ctx, s.mutual, kafka.Security{CAFile: s.caFile(), CertFile: strange}, "did not accept the client certificate")

		byName := strings.Replace(s.tls, "127.0.0.1", "localhost", 1)
		expectRefusal(ctx, byName, kafka.Security{CAFile: s.caFile()}, "is for another name")
		connect(ctx, byName, kafka.Security{CAFile: s.caFile(), AnyHostname: true})
	})

	It("names the topic and the permission that are lacking, and does without groups", func(ctx context.Context) {
		open, described, hidden := contract.Channel{Address: "open"}, contract.Channel{Address: "described"}, contract.Channel{Address: "hidden"}
		Expect(connect(ctx, s.sasl, user("PLAIN", "alice", password)).Create(ctx, []contract.Channel{open, described, hidden})).To(Succeed())
		guest := connect(ctx, s.sasl, user("PLAIN", "guest", password))
		lacks := func(topic, permission string) OmegaMatcher {
			return MatchError(ContainSubstring("not authorised for topic %q; ask for the %s permission", topic, permission))
		}
		Expect(guest.Watch(ctx, []contract.Channel{open, hidden}, ignore)).Error().To(lacks("hidden", "Describe"))
		Expect(guest.Watch(ctx, []contract.Channel{open, described}, ignore)).Error().To(lacks("described", "Read"))
		Expect(guest.Publish(ctx, described, brokers.Message{}, 0)).Error().To(lacks("described", "Write"))

		observer := brokertest.Observe(ctx, guest, open)
		place := publish(ctx, guest, open, "allowed")
		Expect(observer.Payloads(ctx)).To(Equal([]string{"allowed"}))
		Expect(guest.Readers(ctx, []contract.Channel{open})).To(Equal(brokers.Readers{"open": {}}))
		Expect(guest.Progress(ctx, []brokers.Place{place})).To(Equal([]brokers.Progress{""}))
	})
}

var _ = Describe("security on kfake", Ordered, ContinueOnFailure, func() {
	s := &secured{}
	BeforeAll(func() {
		server := s.issueAll()
		mutual := server.serving()
		mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		mutual.ClientCAs.AddCert(s.authority.certificate)
		allow := func(topic string, operation kmsg.ACLOperation) kfake.ACL {
			return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: topic, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
		}
		users := []kfake.Opt{
			kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "alice", password),
			kfake.Superuser("SCRAM-SHA-256", "alice", password), kfake.Superuser("SCRAM-SHA-512", "alice", password),
			kfake.User("PLAIN", "guest", password,
				allow("described", kmsg.ACLOperationDescribe), allow("open", kmsg.ACLOperationRead), allow("open", kmsg.ACLOperationWrite)),
		}
		s.plain = startEmbedded().Address()
		s.tls = fake(kfake.TLS(server.serving())).ListenAddrs()[0]
		s.mutual = fake(kfake.TLS(mutual)).ListenAddrs()[0]
		s.sasl = fake(users...).ListenAddrs()[0]
		s.saslTLS = fake(append(users, kfake.TLS(server.serving()))...).ListenAddrs()[0]
	})
	behaveSecurely(s)

	Describe("stores", func() {
		const stores = "security.protocol=SSL\nssl.truststore.location=%s\nssl.truststore.password=%s\nssl.keystore.location=%s\nssl.keystore.password=%s\nssl.key.password=%s"
		encryptedKey := func() string {
			return toPEM("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(s.client.key, []byte("key-s3cret"), nil)))
		}

		It("reads JKS, and a trust store even without its password", func(ctx context.Context) {
			trust, key := writeFile("trust.jks", s.authority.jks(password, "")), writeFile("key.jks", s.client.jks(password, "key-s3cret"))
			connect(ctx, s.mutual, fromProperties(stores, trust, password, key, password, "key-s3cret"))
			connect(ctx, s.mutual, fromProperties(stores, trust, "", key, password, "key-s3cret"))
			expectRefusal(ctx, s.mutual, fromProperties(stores, trust, "other-s3cret", key, password, "key-s3cret"), `trust\.jks: the store's password is wrong`)
			expectRefusal(ctx, s.mutual, fromProperties(stores, trust, password, key, password, ""), `key\.jks: the key's password is wrong`)
		})

		It("reads PKCS12, whatever the file is called", func(ctx context.Context) {
			trust := writeFile("trust.jks", must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{s.authority.certificate}, password)))
			key := writeFile("key.p12", must(pkcs12.Modern.Encode(s.client.key, s.client.certificate, nil, password)))
			connect(ctx, s.mutual, fromProperties(stores, trust, password, key, password, ""))
			expectRefusal(ctx, s.mutual, fromProperties(stores, trust, password, key, "other-s3cret", ""), `key\.p12: the store's password is wrong`)
		})

		It("reads PEM saved on Windows, with an encrypted key", func(ctx context.Context) {
			key := writeFile("key.pem", "\uFEFF"+strings.ReplaceAll(encryptedKey()+s.client.certificatePEM(), "\n", "\r\n"))
			connect(ctx, s.mutual, fromProperties(stores, s.caFile(), "", key, "", "key-s3cret"))
			expectRefusal(ctx, s.mutual, fromProperties(stores, s.caFile(), "", key, "", "other-s3cret"), `key\.pem: the key's password is wrong`)
		})

		It("reads PEM that stands in the properties", func(ctx context.Context) {
			inline := strings.NewReplacer("\n", " \\\n  ").Replace
			connect(ctx, s.mutual, fromProperties("security.protocol=SSL\nssl.truststore.certificates=%s\nssl.keystore.certificate.chain=%s\nssl.keystore.key=%s\n",
				inline(s.authority.certificatePEM()), inline(s.client.certificatePEM()), inline(s.client.keyPEM())))
		})

		It("names files that are not what they should be", func(ctx context.Context) {
			certificate := writeFile("client.pem", s.client.certificatePEM())
			otherKey := writeFile("other.key", s.authority.keyPEM())
			expectRefusal(ctx, s.tls, kafka.Security{CAFile: "absent.pem"}, "absent.pem: no such file")
			expectRefusal(ctx, s.tls, kafka.Security{CAFile: writeFile("notes.txt", "hello")}, "notes.txt: this is not a PEM")
			expectRefusal(ctx, s.tls, kafka.Security{CAFile: otherKey}, "other.key holds no certificate")
			expectRefusal(ctx, s.tls, kafka.Security{CertFile: certificate}, "client.pem holds no private key")
			expectRefusal(ctx, s.tls, kafka.Security{KeyFile: otherKey}, "add --tls-cert")
			expectRefusal(ctx, s.tls, kafka.Security{CertFile: certificate, KeyFile: otherKey}, "does not belong to the certificate")
		})
	})

	It("names settings that do not go together", func(ctx context.Context) {
		expectRefusal(ctx, s.sasl, user("", "alice", password), "add --sasl-mechanism")
		expectRefusal(ctx, s.sasl, user("plain", "alice", ""), "needs a user name and a password")
		expectRefusal(ctx, s.sasl, user("GSSAPI", "alice", password), "not supported")
		expectRefusal(ctx, s.sasl, kafka.Security{Mechanism: "OAUTHBEARER"}, "needs a token")
		expectRefusal(ctx, s.sasl, kafka.Security{Token: "s3cret"}, "does not offer OAUTHBEARER; set --sasl-mechanism to PLAIN or")
	})

	It("does not repeat what a token endpoint answers", func(ctx context.Context) {
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "unknown secret "+password, http.StatusUnauthorized)
		}))
		defer endpoint.Close()
		expectRefusal(ctx, s.sasl, kafka.Security{OAuthEndpoint: endpoint.URL, Username: "id", Password: password}, `gave client "id" no token \(HTTP 401\)`)
	})
})
