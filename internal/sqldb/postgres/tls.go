package postgres

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const (
	libpqFactory         = "org.postgresql.ssl.LibPQFactory"
	systemFactory        = "org.postgresql.ssl.DefaultJavaSSLFactory"
	nonValidatingFactory = "org.postgresql.ssl.NonValidatingFactory"
)

// tlsSettings are pgjdbc's TLS properties, in libpq's terms.
type tlsSettings struct {
	mode, rootFile string
	client         []tls.Certificate
}

func takeTLS(t *sqldb.Target) tlsSettings {
	byDefault := "prefer"
	if value, given := t.Take("ssl"); given && (value == "" || t.Choice("ssl", "", "true", "false") == "true") {
		byDefault = "verify-full"
	}
	s := tlsSettings{mode: t.Choice("sslmode", byDefault, "disable", "allow", "prefer", "require", "verify-ca", "verify-full")}
	factory := t.Choice("sslfactory", libpqFactory, libpqFactory, systemFactory, nonValidatingFactory)
	rootFile := t.Text("sslrootcert", "")
	switch {
	case !strings.HasPrefix(s.mode, "verify-"): // unlike libpq, pgjdbc does not read the root file under "require"
	case factory == nonValidatingFactory:
		s.mode = "require"
	case factory == libpqFactory && rootFile != "":
		if roots, err := os.ReadFile(rootFile); err != nil || !x509.NewCertPool().AppendCertsFromPEM(roots) {
			t.BadProperty("sslrootcert", "must name a readable file of PEM certificates")
		}
		s.rootFile = rootFile
	}

	certFile, keyFile, password := t.Text("sslcert", ""), t.Text("sslkey", ""), t.Text("sslpassword", "")
	if keyFile != "" {
		certificate, err := loadClientCertificate(certFile, keyFile, password)
		if err != nil {
			t.BadProperty("sslkey", "must name a .p12 file, or an unencrypted PKCS-8 or PEM key that goes with sslcert: "+err.Error())
		}
		s.client = []tls.Certificate{certificate}
	} else if certFile != "" {
		t.BadProperty("sslcert", "needs its key: set sslkey")
	}
	return s
}

func loadClientCertificate(certFile, keyFile, password string) (tls.Certificate, error) {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	if strings.HasSuffix(keyFile, ".p12") || strings.HasSuffix(keyFile, ".pfx") {
		private, leaf, issuers, err := pkcs12.DecodeChain(key, password)
		if err != nil {
			return tls.Certificate{}, err
		}
		certificate := tls.Certificate{PrivateKey: private, Certificate: [][]byte{leaf.Raw}}
		for _, issuer := range issuers {
			certificate.Certificate = append(certificate.Certificate, issuer.Raw)
		}
		return certificate, nil
	}
	if certFile == "" {
		return tls.Certificate{}, errors.New("sslcert is not set")
	}
	chain, err := os.ReadFile(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	if block, _ := pem.Decode(key); block == nil { // DER, pgjdbc's usual form
		key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	}
	return tls.X509KeyPair(chain, key)
}

func (s tlsSettings) addClientCertificate(config *pgconn.Config) {
	if config.TLSConfig != nil {
		config.TLSConfig.Certificates = s.client
	}
	for _, fallback := range config.Fallbacks {
		if fallback.TLSConfig != nil {
			fallback.TLSConfig.Certificates = s.client
		}
	}
}
