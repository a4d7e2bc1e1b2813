package standin

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// bundleVariables name a file of trusted roots, for OpenSSL and Go, requests, curl, Node.js, gRPC's core and AWS's clients.
var bundleVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "AWS_CA_BUNDLE"}

// systemBundles are those of Debian and Alpine, Red Hat, SUSE, and macOS.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// Authority vouches for one run's stand-ins. Its key is gone once it has signed their certificate.
type Authority struct {
	// Env makes a service trust it, beside the roots that it trusted before.
	Env    map[string]string
	server tls.Certificate
	folder string
}

// NewAuthority makes one, and the files that Env names.
func NewAuthority() (*Authority, error) {
	root, server, err := certificates()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "contract-test-trust-")
	if err != nil {
		return nil, err
	}
	a := &Authority{Env: map[string]string{}, server: server, folder: folder}
	var bundle []byte
	var entries []pkcs12.TrustStoreEntry
	for i, certificate := range append(trustedSoFar(), root) {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: certificate, FriendlyName: fmt.Sprint("root-", i)})
	}
	bundleFile, storeFile := filepath.Join(folder, "roots.pem"), filepath.Join(folder, "roots.p12")
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err := errors.Join(err, os.WriteFile(bundleFile, bundle, 0o600), os.WriteFile(storeFile, store, 0o600)); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	for _, name := range bundleVariables {
		a.Env[name] = bundleFile
	}
	a.Env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(os.Getenv("JAVA_TOOL_OPTIONS") + ` -Djavax.net.ssl.trustStoreType=PKCS12 -Djavax.net.ssl.trustStore="` + storeFile + `"`)
	return a, nil
}

// Close removes the files.
func (a *Authority) Close() error { return os.RemoveAll(a.folder) }

// trustedSoFar gives the roots that the variables would otherwise take away, as from a broker's TLS.
func trustedSoFar() (roots []*x509.Certificate) {
	files, seen := slices.Clone(systemBundles), map[string]bool{}
	for _, name := range bundleVariables {
		files = append(files, os.Getenv(name))
	}
	for _, file := range slices.Compact(files) {
		text, _ := os.ReadFile(file)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if root, err := x509.ParseCertificate(block.Bytes); err == nil && !seen[string(root.Raw)] {
				roots, seen[string(root.Raw)] = append(roots, root), true
			}
		}
	}
	return roots
}

func certificates() (root *x509.Certificate, server tls.Certificate, err error) {
	// A virtual clock may run far ahead, and Apple's clients refuse a certificate that lasts much longer.
	const lasts = 2 * 365 * 24 * time.Hour
	rootKey, rootErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := cmp.Or(rootErr, err); err != nil {
		return nil, server, err
	}
	from := time.Now().Add(-time.Hour)
	root = &x509.Certificate{
		Subject: pkix.Name{CommonName: "contract-test run"}, NotBefore: from, NotAfter: from.Add(lasts),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey)
	if err != nil {
		return nil, server, err
	}
	if root, err = x509.ParseCertificate(signed); err != nil {
		return nil, server, err
	}
	signed, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: from, NotAfter: from.Add(lasts),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, root, key.Public(), rootKey)
	return root, tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
