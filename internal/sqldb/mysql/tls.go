package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/tlsconf"
)

// The values of sslMode.
const (
	sslDisabled       = "DISABLED"
	sslPreferred      = "PREFERRED"
	sslRequired       = "REQUIRED"
	sslVerifyCA       = "VERIFY_CA"
	sslVerifyIdentity = "VERIFY_IDENTITY"
)

// takeAny returns the first of some names for one property that is given, and its value.
func takeAny(t *sqldb.Target, names ...string) (name, value string) {
	for _, n := range slices.Backward(names) {
		if v, given := t.Take(n); given {
			name, value = n, v
		}
	}
	return name, value
}

// takeSSLMode reads the words of both Java drivers. Each has its own default, and its own meaning for the older switches.
func takeSSLMode(t *sqldb.Target) string {
	mariaDB := t.Subprotocol == mariaDBSubprotocol
	use, require, verify := t.Bool("useSSL", !mariaDB), t.Bool("requireSSL", false), t.Bool("verifyServerCertificate", false)
	trust, anyHost := t.Bool("trustServerCertificate", false), t.Bool("disableSslHostnameVerification", false)
	older := sslPreferred
	switch {
	case !use:
		older = sslDisabled
	case mariaDB && trust:
		older = sslRequired
	case mariaDB && !anyHost:
		older = sslVerifyIdentity
	case mariaDB || verify:
		older = sslVerifyCA
	case require:
		older = sslRequired
	}
	mode := t.Choice("sslMode", older, sslDisabled, sslPreferred, sslRequired, sslVerifyCA, sslVerifyIdentity, "disable", "trust", "verify-ca", "verify-full")
	return cmp.Or(map[string]string{"disable": sslDisabled, "trust": sslRequired, "verify-ca": sslVerifyCA, "verify-full": sslVerifyIdentity}[mode], mode)
}

// takeTLS returns nil if the mode disables TLS.
func takeTLS(t *sqldb.Target, mode string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS13}
	config.RootCAs = takeAuthorities(t, mode == sslVerifyCA || mode == sslVerifyIdentity)
	config.Certificates = takeIdentity(t, mode != sslDisabled)
	takeVersions(t, config)
	switch mode {
	case sslDisabled:
		return nil
	case sslVerifyCA:
		tlsconf.SkipHostName(config)
	case sslPreferred, sslRequired:
		config.InsecureSkipVerify = true
	}
	return config
}

func takeAuthorities(t *sqldb.Target, inUse bool) *x509.CertPool {
	name, location := takeAny(t, "trustCertificateKeyStoreUrl", "serverSslCert", "trustStore")
	_, password := takeAny(t, "trustCertificateKeyStorePassword", "trustStorePassword")
	takeAny(t, "trustCertificateKeyStoreType", "trustStoreType") // the file shows it
	system := t.Bool("fallbackToSystemTrustStore", true)
	if !inUse || location == "" && system {
		return nil
	}
	if location == "" {
		t.BadProperty("fallbackToSystemTrustStore", "leaves no authority to trust: set trustCertificateKeyStoreUrl")
		return nil
	}
	pool, err := tlsconf.ReadAuthorities(filePath(location), password)
	if err != nil {
		t.BadProperty(name, "must name a JKS, PKCS12 or PEM file of certificates: "+err.Error())
	}
	return pool
}

func takeIdentity(t *sqldb.Target, inUse bool) []tls.Certificate {
	name, location := takeAny(t, "clientCertificateKeyStoreUrl", "keyStore")
	_, password := takeAny(t, "clientCertificateKeyStorePassword", "keyStorePassword")
	keyPassword := t.Text("keyPassword", password)
	takeAny(t, "clientCertificateKeyStoreType", "keyStoreType") // the file shows it
	t.Take("fallbackToSystemKeyStore")                          // there is none
	if !inUse || location == "" {
		return nil
	}
	identity, err := tlsconf.ReadIdentity(filePath(location), password, keyPassword)
	if err != nil {
		t.BadProperty(name, "must name a JKS, PKCS12 or PEM file with a key and its certificate: "+err.Error())
	}
	return identity
}

// filePath reads a file: URL, and leaves a path as it is.
func filePath(location string) string {
	parsed, err := url.Parse(location)
	if err != nil || parsed.Scheme != "file" {
		return location
	}
	return parsed.Opaque + parsed.Path
}

func takeVersions(t *sqldb.Target, config *tls.Config) {
	name, list := takeAny(t, "tlsVersions", "enabledTLSProtocols", "enabledSslProtocols")
	if list != "" && !strings.Contains(list, "TLSv1.2") {
		config.MinVersion = tls.VersionTLS13
	}
	if list != "" && !strings.Contains(list, "TLSv1.3") {
		config.MaxVersion = tls.VersionTLS12
	}
	if config.MinVersion > config.MaxVersion {
		t.BadProperty(name, "must list TLSv1.2 or TLSv1.3")
		return
	}
	if name, list = takeAny(t, "tlsCiphersuites", "enabledSSLCipherSuites"); list == "" {
		return
	}
	wanted, modern := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }), false
	for _, suite := range tls.CipherSuites() {
		switch {
		case !slices.Contains(wanted, suite.Name):
		case slices.Contains(suite.SupportedVersions, tls.VersionTLS13): // Go allows all of these or none
			modern = true
		default:
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if !modern {
		config.MaxVersion = tls.VersionTLS12
	}
	if len(config.CipherSuites) == 0 {
		config.MinVersion = tls.VersionTLS13
	}
	if config.MinVersion > config.MaxVersion {
		t.BadProperty(name, "names no available suite for the allowed TLS versions: add one such as TLS_AES_256_GCM_SHA384")
	}
}
