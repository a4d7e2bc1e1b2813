// Package security holds the credentials and certificates that a connection to any broker may need.
package security

import (
	"crypto/tls"
	"fmt"
	"slices"
)

// Settings says how to encrypt and how to sign in. The zero value does neither.
type Settings struct {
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
func (s Settings) Secrets() []string {
	var secrets []string
	for _, secret := range []string{s.Password, s.Token, s.KeyPassword, s.TrustStore.Password, s.KeyStore.Password, s.KeyStore.PEM} {
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(secrets)))
}

// Format keeps secrets out of anything that prints the settings.
func (s Settings) Format(to fmt.State, _ rune) {
	fmt.Fprintf(to, "{TLS:%t Mechanism:%s Username:%s}", s.usesTLS(), s.Mechanism, s.Username)
}

func (s Settings) usesTLS() bool {
	return s.TLS || s.CAFile != "" || s.CertFile != "" || s.KeyFile != "" || s.TrustStore.given() || s.KeyStore.given()
}

// TLSConfig reads the certificates and keys. It gives nil if the settings do not ask for TLS.
func (s Settings) TLSConfig() (*tls.Config, error) {
	if !s.usesTLS() {
		return nil, nil
	}
	return s.tlsConfig()
}
