package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
)

// Database drivers name their stores by properties of their own, and tell a file's format by its contents.

// ReadAuthorities reads a JKS, PKCS12 or PEM file of certificates, or PEM text in place of a path.
func ReadAuthorities(path, password string) (*x509.CertPool, error) {
	file := []byte(path)
	var err error
	if !strings.Contains(path, "-----BEGIN") {
		if file, err = readStore(path, true, ""); err != nil {
			return nil, err
		}
	}
	var certs []*x509.Certificate
	if pemBlock.Match(file) {
		certs, err = pemCertificates(string(file))
	} else {
		certs, err = java.ReadTrustStore(file, password)
	}
	if err == nil && len(certs) == 0 {
		err = errors.New("it holds no certificate")
	}
	return certPool(certs), err
}

// ReadIdentity reads a JKS, PKCS12 or PEM file with a private key and its chain.
func ReadIdentity(path, password, keyPassword string) ([]tls.Certificate, error) {
	file, err := readStore(path, true, "")
	switch {
	case err != nil:
		return nil, err
	case pemBlock.Match(file):
		return pemIdentity(string(file), keyPassword)
	default:
		return java.ReadKeyStore(file, password, keyPassword)
	}
}

// SkipHostName makes a client check that the server's certificate comes from config.RootCAs, whatever host it names.
func SkipHostName(config *tls.Config) {
	config.InsecureSkipVerify, config.VerifyConnection = true, (&Settings{authorities: config.RootCAs}).verifyChain
}
