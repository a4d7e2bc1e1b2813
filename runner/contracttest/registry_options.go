package contracttest

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/contract-test/scenarios/payload/registry"
)

// SchemaRegistry says where a Confluent-compatible schema registry is, and how to sign in.
type SchemaRegistry struct {
	URL string
	// Give Username and Password, or else a bearer Token.
	Username, Password, Token string
	// CAFile holds the certificates to trust in place of the system's. CertFile and KeyFile identify
	// us; the key may stand in CertFile. All are PEM.
	CAFile, CertFile, KeyFile string
	// Register adds the contract's schemas that the registry lacks. Without it the registry is only read.
	Register bool
}

// Format keeps secrets out of anything that prints Options.
func (r SchemaRegistry) Format(to fmt.State, _ rune) {
	fmt.Fprintf(to, "{Username:%s Register:%t}", r.Username, r.Register)
}

// client is nil if no registry is named.
func (r SchemaRegistry) client() (*registry.Client, error) {
	switch {
	case r.URL == "":
		return nil, nil
	case strings.Contains(r.URL, "@"):
		return nil, errors.New("the schema registry's URL must hold no credentials; give --schema-registry-username and --schema-registry-password-file")
	}
	secured, err := r.tlsConfig()
	if err != nil {
		return nil, err
	}
	return registry.New(registry.Config{URL: r.URL, Username: r.Username, Password: r.Password, Token: r.Token, TLS: secured, Register: r.Register})
}

func (r SchemaRegistry) tlsConfig() (*tls.Config, error) {
	if r.CAFile+r.CertFile+r.KeyFile == "" {
		return nil, nil
	}
	if !strings.HasPrefix(strings.ToLower(r.URL), "https:") {
		return nil, errors.New("certificates were given for the schema registry, so its URL must start with https://")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.CAFile != "" {
		text, err := readText(r.CAFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read --schema-registry-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate; --schema-registry-ca takes PEM", r.CAFile)
		}
	}
	if r.CertFile+r.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(r.CertFile, cmp.Or(r.KeyFile, r.CertFile))
		if err != nil {
			return nil, fmt.Errorf("--schema-registry-cert and --schema-registry-key take a certificate and its unencrypted key, as PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// withProperties fills in from a Java client's file what was not given directly. The file's
// credentials go only to the file's registry. What is wrong with the file is said when Kafka's part is read.
func (r SchemaRegistry) withProperties(path string) SchemaRegistry {
	text, err := readText(path)
	if err != nil {
		return r
	}
	file, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return r
	}
	setting := func(key string) string {
		return strings.TrimSpace(cmp.Or(file.GetString("schema.registry."+key, ""), file.GetString(key, "")))
	}
	address, _, _ := strings.Cut(file.GetString("schema.registry.url", ""), ",")
	address = strings.TrimSpace(address)
	if r.URL = cmp.Or(r.URL, address); r.URL == address && r.Username+r.Password+r.Token == "" {
		r.Username, r.Password, _ = strings.Cut(setting("basic.auth.user.info"), ":")
		r.Token = setting("bearer.auth.token")
	}
	return r
}
