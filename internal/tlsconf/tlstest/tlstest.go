// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a certificate with its key. Each can sign others.
type Identity struct {
	Cert *x509.Certificate
	Key  *ecdsa.PrivateKey
}

// NewAuthority returns a self-signed identity.
func NewAuthority(t testing.TB, name string) Identity { return Identity{}.Issue(t, name) }

// Issue signs a certificate for a host name, an IP address or a client.
func (i Identity) Issue(t testing.TB, name string) Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	if ip := net.ParseIP(name); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	if i.Key == nil {
		i = Identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, i.Cert, key.Public(), i.Key)
	check(t, err)
	cert, err := x509.ParseCertificate(der)
	check(t, err)
	return Identity{cert, key}
}

// TLS returns the identity for a [tls.Config].
func (i Identity) TLS() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{i.Cert.Raw}, PrivateKey: i.Key}
}

// CertPEM returns the certificate as PEM.
func (i Identity) CertPEM() string { return PEM("CERTIFICATE", i.Cert.Raw) }

// KeyDER returns the key in PKCS #8.
func (i Identity) KeyDER(t testing.TB) []byte {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(i.Key)
	check(t, err)
	return der
}

// KeyPEM returns the key as PEM.
func (i Identity) KeyPEM(t testing.TB) string { return PEM("PRIVATE KEY", i.KeyDER(t)) }

// PEM returns one block.
func PEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// File writes a temporary file and returns its path.
func File[T string | []byte](t testing.TB, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
