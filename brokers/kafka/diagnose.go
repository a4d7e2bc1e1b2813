package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

// explain turns an error from opening a connection into a refusal, where it tells its own cause.
func (c *credentials) explain(address string, err error) error {
	var hostname x509.HostnameError
	switch {
	case errors.As(err, new(*refusal)):
		return err
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return refuse("the certificate of the Kafka broker at %s is not trusted; give the certificate of its authority with --tls-ca", address)
	case errors.As(err, &hostname):
		return refuse("the certificate of the Kafka broker at %s is for another name (%w); connect by a name that it holds", address, hostname)
	case errors.As(err, new(x509.CertificateInvalidError)), errors.As(err, new(*tls.CertificateVerificationError)):
		return refuse("the certificate of the Kafka broker at %s is not trusted (%w); have it renewed, or check --tls-ca", address, err)
	case strings.Contains(err.Error(), "remote error: tls:") && strings.Contains(err.Error(), "certificate"):
		return c.clientCertificateRefused(address)
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		return c.signInRefused(address)
	case errors.Is(err, sarama.ErrUnsupportedSASLMechanism):
		return &refusal{mechanismError{address: address, tried: c.Mechanism}}
	case errors.Is(err, sarama.ErrIllegalSASLState):
		return refuse("the Kafka broker at %s does not use SASL on this port; leave out --sasl-mechanism, or use its SASL port", address)
	}
	return err
}

func (c *credentials) clientCertificateRefused(address string) error {
	if c.HasClientCertificate() {
		return refuse("the Kafka broker at %s did not accept the client certificate; check that --tls-cert is in date and from an authority that it trusts", address)
	}
	return refuse("the Kafka broker at %s needs a client certificate; give --tls-cert and --tls-key", address)
}

// signInRefused leaves out the broker's words, which may quote what we sent.
func (c *credentials) signInRefused(address string) error {
	if c.Mechanism == sarama.SASLTypeOAuth {
		return refuse("the Kafka broker at %s did not accept the OAuth token; check that it has not expired and is meant for this cluster", address)
	}
	return refuse("wrong user name or password: the Kafka broker at %s refused %q under %s; "+
		"check --sasl-username, and --sasl-password-file or $CONTRACT_TEST_SASL_PASSWORD", address, c.Username, c.Mechanism)
}

type mechanismError struct {
	address, tried string
	offered        []string
}

func (e mechanismError) Error() string {
	if len(e.offered) == 0 {
		return fmt.Sprintf("the Kafka broker at %s does not offer %s; set --sasl-mechanism to one that it does", e.address, e.tried)
	}
	return fmt.Sprintf("the Kafka broker at %s does not offer %s; set --sasl-mechanism to %s", e.address, e.tried, strings.Join(e.offered, " or "))
}

// diagnose finds out why first contact failed. A broker that expects another protocol only hangs up,
// so the same address is greeted in other ways. No greeting carries a password or a token.
func (p *pool) diagnose(ctx context.Context, err error) error {
	c := p.credentials
	if mechanism, ok := errors.AsType[mechanismError](err); ok {
		mechanism.offered = p.greet(ctx, mechanism.address, c.tls, greetingTimeout).mechanisms
		return mechanism
	}
	var node *nodeError
	if !errors.As(err, &node) {
		return err
	}
	address := node.address
	if dialling := new(*net.OpError); errors.As(err, dialling) && (*dialling).Op == "dial" {
		return fmt.Errorf("cannot reach a Kafka broker at %s (%w); start it, or check --broker", address, (*dialling).Err)
	}
	// After a long wait, only a quick answer to the other protocol is of interest.
	var same greeting
	wait := time.Second
	if !errors.Is(err, errNoAnswer) {
		same, wait = p.greet(ctx, address, c.tls, greetingTimeout), greetingTimeout
	}
	switch {
	case !same.speaksKafka && c.tls == nil && p.greet(ctx, address, &tls.Config{InsecureSkipVerify: true}, wait).speaksTLS:
		return fmt.Errorf("the Kafka broker at %s needs TLS; add --tls, or --tls-ca with the certificate of its authority", address)
	case !same.speaksTLS && c.tls != nil && p.greet(ctx, address, nil, wait).speaksKafka:
		return fmt.Errorf("the Kafka broker at %s does not speak TLS on this port; leave out the --tls flags, or use its TLS port", address)
	case !same.speaksKafka && same.asksCertificate:
		return c.clientCertificateRefused(address)
	case len(same.mechanisms) > 0 && c.Mechanism == "":
		return fmt.Errorf("the Kafka broker at %s needs SASL; give --sasl-mechanism %s with its credentials, or --client-properties",
			address, strings.Join(same.mechanisms, " or "))
	case len(same.mechanisms) > 0:
		// Some brokers answer a wrong password by hanging up.
		return c.signInRefused(address)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("no Kafka broker answers at %s (%w); check --broker, and that the broker has started", address, node.cause)
}
