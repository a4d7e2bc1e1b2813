package kafka_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// identity is a certificate with its key, made for one run of the suite.
type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue makes an authority when the issuer is nil.
func issue(issuer *identity, name string, addresses ...net.IP) *identity {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: addresses,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	issued := &identity{template, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if issuer == nil {
		issuer = issued
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.certificate, &issued.key.PublicKey, issuer.key))
	issued.certificate = must(x509.ParseCertificate(der))
	return issued
}

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (i *identity) certificatePEM() string { return toPEM("CERTIFICATE", i.certificate.Raw) }
func (i *identity) keyPEM() string {
	return toPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(i.key)))
}

func (i *identity) serving() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{i.certificate.Raw}, PrivateKey: i.key}}}
}

// jks gives a trust store if the key's password is empty, and otherwise a key store.
func (i *identity) jks(password, keyPassword string) []byte {
	store, certificate := keystore.New(), keystore.Certificate{Type: "X.509", Content: i.certificate.Raw}
	if keyPassword == "" {
		Expect(store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: certificate})).To(Succeed())
	} else {
		entry := keystore.PrivateKeyEntry{PrivateKey: must(x509.MarshalPKCS8PrivateKey(i.key)), CertificateChain: []keystore.Certificate{certificate}}
		Expect(store.SetPrivateKeyEntry("client", entry, []byte(keyPassword))).To(Succeed())
	}
	var file bytes.Buffer
	Expect(store.Store(&file, []byte(password))).To(Succeed())
	return file.Bytes()
}
