package tlsconf

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
)

// pemBlock accepts any white space where encoding/pem demands line breaks:
// the continuation lines of a properties file lose theirs.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----([A-Za-z0-9+/=\s]*)-----END`)

func decodeBlock(body string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
}

func pemCertificates(text string) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for _, block := range pemBlock.FindAllStringSubmatch(text, -1) {
		if block[1] != "CERTIFICATE" {
			continue
		}
		der, err := decodeBlock(block[2])
		var cert *x509.Certificate
		if err == nil {
			cert, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, fmt.Errorf("certificate %d is damaged: %w", len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	return certs, nil
}

func pemIdentity(text, password string) ([]tls.Certificate, error) {
	key, err := pemKey(text, password)
	if err != nil {
		return nil, err
	}
	certs, err := pemCertificates(text)
	if err != nil {
		return nil, err
	}
	identity, _, err := java.Chain(key, certs)
	return []tls.Certificate{identity}, err
}

func pemKey(text, password string) (crypto.PrivateKey, error) {
	for _, block := range pemBlock.FindAllStringSubmatch(text, -1) {
		der, err := decodeBlock(block[2])
		if err != nil {
			return nil, fmt.Errorf("a PEM block is damaged: %w", err)
		}
		switch block[1] {
		case "PRIVATE KEY":
			return x509.ParsePKCS8PrivateKey(der)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(der)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(der)
		case "ENCRYPTED PRIVATE KEY":
			return decryptKey(der, password)
		}
	}
	return nil, errors.New("it holds no PEM private key; convert other forms with openssl pkcs8 -topk8")
}
