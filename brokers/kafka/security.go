package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// Security says how to encrypt and how to sign in. The zero value does neither.
type Security struct {
	// TLS is implied by any certificate, key or store.
	TLS bool
	// CAFile holds the certificates to trust in place of the system's, as PEM.
	CAFile string
	// CertFile and KeyFile identify us under mutual TLS, as PEM. The key may stand in CertFile.
	CertFile, KeyFile string
	// KeyPassword opens an encrypted key, in KeyFile or in KeyStore.
	KeyPassword string
	// TrustStore and KeyStore are the Java client's way to give the same. The files above outrank them.
	TrustStore, KeyStore Store
	// AnyHostname accepts a trusted certificate that was issued for another name.
	AnyHostname bool

	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER. The last is implied by Token or OAuthEndpoint.
	Mechanism          string
	Username, Password string
	// Token is a bearer token to use as it is.
	Token string
	// OAuthEndpoint grants tokens for client credentials: Username is the client's id and Password its secret.
	OAuthEndpoint, OAuthScope string
	// OAuthExtensions go to the broker beside the token.
	OAuthExtensions map[string]string
}

// Secrets lists the values that must appear in no output.
func (s Security) Secrets() []string {
	var secrets []string
	for _, secret := range []string{s.Password, s.Token, s.KeyPassword, s.TrustStore.Password, s.KeyStore.Password, s.KeyStore.PEM} {
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return distinct(secrets)
}

// Format keeps secrets out of anything that prints a Security or a Config.
func (s Security) Format(to fmt.State, _ rune) {
	fmt.Fprintf(to, "{TLS:%t Mechanism:%s Username:%s}", s.usesTLS(), s.Mechanism, s.Username)
}

func (s Security) usesTLS() bool {
	return s.TLS || s.CAFile != "" || s.CertFile != "" || s.KeyFile != "" || s.TrustStore.given() || s.KeyStore.given()
}

// TLSConfig reads the certificates and keys. It gives nil if the settings do not ask for TLS.
func (s Security) TLSConfig() (*tls.Config, error) {
	if !s.usesTLS() {
		return nil, nil
	}
	return s.tlsConfig()
}

func mechanisms() []string {
	return []string{sarama.SASLTypePlaintext, sarama.SASLTypeSCRAMSHA256, sarama.SASLTypeSCRAMSHA512, sarama.SASLTypeOAuth}
}

// credentials is a Security that has been checked, with its files read.
type credentials struct {
	Security
	tls    *tls.Config
	tokens *tokens
}

func (s Security) load() (*credentials, error) {
	c := &credentials{Security: s}
	var err error
	if c.tls, err = s.TLSConfig(); err != nil {
		return nil, err
	}
	c.Mechanism = strings.ToUpper(s.Mechanism)
	if c.Mechanism == "" && (s.Token != "" || s.OAuthEndpoint != "") {
		c.Mechanism = sarama.SASLTypeOAuth
	}
	const giveUser = "give --sasl-username, and --sasl-password-file or $CONTRACT_TEST_SASL_PASSWORD"
	switch c.Mechanism {
	case "":
		if s.Username != "" {
			return nil, errors.New("a user name needs a mechanism; add --sasl-mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
		}
	case sarama.SASLTypePlaintext, sarama.SASLTypeSCRAMSHA256, sarama.SASLTypeSCRAMSHA512:
		if s.Username == "" || s.Password == "" {
			return nil, fmt.Errorf("%s needs a user name and a password; %s", c.Mechanism, giveUser)
		}
	case sarama.SASLTypeOAuth:
		switch {
		case s.Token != "":
		case s.OAuthEndpoint == "":
			return nil, errors.New("OAUTHBEARER needs a token; give --oauth-token-file, $CONTRACT_TEST_OAUTH_TOKEN or --oauth-endpoint")
		case s.Username == "" || s.Password == "":
			return nil, errors.New("--oauth-endpoint needs a client id and secret as user name and password; " + giveUser)
		}
		c.tokens = newTokens(s)
	default:
		return nil, fmt.Errorf("the SASL mechanism %q is not supported; use one of %s", s.Mechanism, strings.Join(mechanisms(), ", "))
	}
	return c, nil
}

func (c *credentials) tlsFor(address string) *tls.Config {
	config := c.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address)
	return config
}

func (c *credentials) configureSASL(config *sarama.Config) {
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Mechanism = c.Mechanism != "", sarama.SASLMechanism(c.Mechanism)
	sasl.User, sasl.Password, sasl.TokenProvider = c.Username, c.Password, c.tokens
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
		if c.Mechanism == sarama.SASLTypeSCRAMSHA512 {
			return &scramClient{hash: scram.SHA512}
		}
		return &scramClient{hash: scram.SHA256}
	}
}

type scramClient struct {
	hash scram.HashGeneratorFcn
	*scram.ClientConversation
}

// Begin leaves the password as it is, because Kafka does not normalise passwords either.
func (s *scramClient) Begin(user, password, authorisationID string) error {
	client, err := s.hash.NewClientUnprepped(user, password, authorisationID)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}
