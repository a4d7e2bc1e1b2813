package security

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// Store is a PEM, PKCS12 or JKS file, or PEM text.
type Store struct {
	File, PEM string
	Password  string
}

func (s Store) given() bool { return s.File != "" || s.PEM != "" }

func (s Store) name() string { return cmp.Or(s.File, "the PEM text in the client properties") }

// contents is what a store holds. With a key, the certificates are its chain.
type contents struct {
	certificates []*x509.Certificate
	key          any
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	trust := s.TrustStore
	if s.CAFile != "" {
		trust = Store{File: s.CAFile}
	}
	if trust.given() {
		trusted, err := trust.read(false, "")
		if err != nil {
			return nil, err
		}
		if len(trusted.certificates) == 0 {
			return nil, fmt.Errorf("%s holds no certificate; give the certificate of the authority that signed the broker's", trust.name())
		}
		config.RootCAs = x509.NewCertPool()
		for _, certificate := range trusted.certificates {
			config.RootCAs.AddCert(certificate)
		}
	}
	if s.AnyHostname {
		// Go can only skip the name together with the chain, so the chain is checked here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	own, err := s.clientCertificate()
	// Left to itself, Go withholds a certificate whose issuer the broker does not list, which hides the cause.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
	return config, err
}

// HasClientCertificate reports whether the settings identify us under mutual TLS.
func (s Settings) HasClientCertificate() bool { return s.CertFile != "" || s.KeyStore.given() }

func (s Settings) clientCertificate() (none tls.Certificate, _ error) {
	store := s.KeyStore
	switch {
	case s.CertFile != "":
		store = Store{File: s.CertFile, Password: s.KeyPassword}
	case s.KeyFile != "":
		return none, errors.New("--tls-key needs the certificate that goes with it; add --tls-cert")
	case !store.given():
		return none, nil
	}
	own, err := store.read(true, s.KeyPassword)
	if err == nil && s.KeyFile != "" {
		var apart contents
		apart, err = Store{File: s.KeyFile}.read(true, s.KeyPassword)
		own.key = apart.key
	}
	switch {
	case err != nil:
		return none, err
	case len(own.certificates) == 0:
		return none, fmt.Errorf("%s holds no certificate; give the client's certificate with --tls-cert", store.name())
	case own.key == nil:
		return none, fmt.Errorf("%s holds no private key; give the client's key with --tls-key", cmp.Or(s.KeyFile, store.name()))
	}
	key, err := x509.MarshalPKCS8PrivateKey(own.key)
	if err != nil {
		return none, fmt.Errorf("%s: %w", store.name(), err)
	}
	var chain []byte
	for _, certificate := range own.certificates {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	pair, err := tls.X509KeyPair(chain, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	if err != nil {
		return none, fmt.Errorf("the private key does not belong to the certificate in %s; give the pair that was issued together", store.name())
	}
	return pair, nil
}

// read goes by the bytes and not by a stated type, as Java does: keytool writes PKCS12 into files named .jks.
func (s Store) read(withKey bool, keyPassword string) (held contents, err error) {
	data := []byte(s.PEM)
	if s.File != "" {
		if data, err = os.ReadFile(s.File); err != nil {
			return held, fmt.Errorf("cannot read a TLS file: %w", err)
		}
	}
	switch {
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		held, err = readJKS(data, s.Password, withKey, cmp.Or(keyPassword, s.Password))
	case bytes.Contains(data, []byte("-----BEGIN")):
		held, err = readPEM(string(data), withKey, keyPassword)
	default:
		held, err = readPKCS12(data, s.Password, withKey)
	}
	if err != nil {
		return held, fmt.Errorf("%s: %w", s.name(), err)
	}
	return held, nil
}

var (
	errStorePassword = errors.New("the store's password is wrong or missing; check ssl.truststore.password or ssl.keystore.password")
	errKeyPassword   = errors.New("the key's password is wrong or missing; set ssl.key.password in --client-properties")
)

func readPEM(text string, withKey bool, password string) (held contents, err error) {
	// In a properties file PEM loses its line breaks, so they are put back around the markers.
	var rebuilt strings.Builder
	for i, piece := range strings.Split(text, "-----") {
		if i%2 == 1 {
			piece = "\n-----" + piece + "-----\n"
		}
		rebuilt.WriteString(strings.TrimLeft(piece, " \t\r"))
	}
	rest := []byte(strings.ReplaceAll(strings.ReplaceAll(rebuilt.String(), "\r", ""), "-----\n\n", "-----\n"))
	for block, rest := pem.Decode(rest); block != nil && err == nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "CERTIFICATE":
			err = held.addCertificate(block.Bytes)
		case !withKey || !strings.HasSuffix(block.Type, "PRIVATE KEY"):
		case block.Headers["DEK-Info"] != "":
			err = errors.New("the key uses OpenSSL's old encryption; convert it with: openssl pkcs8 -topk8")
		case block.Type == "ENCRYPTED PRIVATE KEY":
			if held.key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password)); err != nil {
				if !strings.Contains(err.Error(), "supported") || password == "" {
					return held, errKeyPassword
				}
				err = errors.New("the key's encryption is not supported; convert it with: openssl pkcs8 -topk8 -v2 aes256")
			}
		case block.Type == "RSA PRIVATE KEY":
			held.key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case block.Type == "EC PRIVATE KEY":
			held.key, err = x509.ParseECPrivateKey(block.Bytes)
		default:
			held.key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		}
	}
	return held, err
}

func readPKCS12(data []byte, password string, withKey bool) (held contents, err error) {
	if !withKey {
		if held.certificates, err = pkcs12.DecodeTrustStore(data, password); err == nil {
			return held, nil
		}
	}
	// A key store may serve as a trust store too.
	key, leaf, chain, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return held, errStorePassword
	} else if err != nil {
		return held, fmt.Errorf("this is not a PEM, JKS or readable PKCS12 file (%w); export its contents as PEM", err)
	}
	return contents{append([]*x509.Certificate{leaf}, chain...), key}, nil
}

func readJKS(data []byte, password string, withKey bool, keyPassword string) (held contents, err error) {
	store := keystore.New(keystore.WithOrderedAliases())
	if password == "" {
		data = withoutPassword(data)
	}
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		if strings.Contains(err.Error(), "invalid digest") && password != "" {
			return held, errStorePassword
		}
		return held, fmt.Errorf("the JKS store is damaged: %w", err)
	}
	var certificates []keystore.Certificate
	aliases := store.Aliases()
	if first := slices.IndexFunc(aliases, store.IsPrivateKeyEntry); withKey && first >= 0 {
		entry, err := store.GetPrivateKeyEntry(aliases[first], []byte(keyPassword))
		if err != nil {
			return held, errKeyPassword
		}
		if held.key, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
			return held, err
		}
		certificates, aliases = entry.CertificateChain, nil
	}
	for _, alias := range aliases {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			certificates = append(certificates, entry.Certificate)
		}
	}
	for _, certificate := range certificates {
		if err := held.addCertificate(certificate.Content); err != nil {
			return held, err
		}
	}
	return held, nil
}

// withoutPassword replaces a JKS store's closing checksum by that of an empty password.
// Given no password Java skips the checksum, which the library cannot do.
func withoutPassword(jks []byte) []byte {
	body := jks[:max(0, len(jks)-sha1.Size)]
	checksum := sha1.Sum(slices.Concat([]byte("Mighty Aphrodite"), body)) // The format's own salt and hash.
	return slices.Concat(body, checksum[:])
}

func (c *contents) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		c.certificates = append(c.certificates, certificate)
	}
	return err
}
