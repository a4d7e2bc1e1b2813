package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"example.com/contract-test/brokers/security"
)

// Security says how to encrypt and how to sign in.
type Security = security.Settings

func mechanisms() []string {
	return []string{sarama.SASLTypePlaintext, sarama.SASLTypeSCRAMSHA256, sarama.SASLTypeSCRAMSHA512, sarama.SASLTypeOAuth}
}

// credentials is a Security that has been checked, with its files read.
type credentials struct {
	Security
	tls    *tls.Config
	tokens *tokens
}

func loadCredentials(s Security) (*credentials, error) {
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
