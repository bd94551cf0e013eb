// Package tlsconf turns Kafka's ssl.* options into TLS configurations, for Kafka
// clients, HTTP clients and listeners alike.
package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Settings are parsed ssl.* options, with their stores loaded.
type Settings struct {
	identities             []tls.Certificate
	authorities            *x509.CertPool // nil means the system's
	minVersion, maxVersion uint16
	suites                 []uint16
	checkHost              bool
	keystoreKey, trustKey  string
}

// Declare reads the ssl.* options, and the stores that they name.
func Declare(o *plugin.Options) *Settings { return DeclareIf(o, true) }

// DeclareIf is [Declare] for a connection that may not use TLS. Unless inUse,
// the stores are not read, and need not exist.
func DeclareIf(o *plugin.Options, inUse bool) *Settings {
	s := &Settings{keystoreKey: o.Key(keystoreLocation), trustKey: o.Key(truststoreLocation)}
	trust, keys := declareTrustStore(o), declareKeyStore(o)
	if inUse {
		s.authorities, s.identities = trust.load(o), keys.load(o)
	}
	const identification = "ssl.endpoint.identification.algorithm"
	algorithm := o.String(identification, "https",
		"With https, the server's certificate must name the host. Empty skips that check; the certificate must still be trusted.", plugin.Destination)
	if s.checkHost = algorithm != ""; s.checkHost && !strings.EqualFold(algorithm, "https") {
		o.Fault(identification, "%q is not allowed: use https, or leave it empty to skip the host name check", algorithm)
	}
	s.declareVersions(o)
	s.declareSuites(o)
	o.Ignore("it picks a part of the JVM's TLS library",
		"ssl.provider", "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation")
	o.Refuse("Java classes cannot be loaded; give the keys and certificates as PEM, PKCS12 or JKS", "ssl.engine.factory.class")
	return s
}

func (s *Settings) declareVersions(o *plugin.Options) {
	const enabledKey = "ssl.enabled.protocols"
	enabled := o.List(enabledKey, "TLSv1.2,TLSv1.3", "The TLS versions to allow. Versions before TLSv1.2 are never used.")
	newest := o.Choice("ssl.protocol", "TLSv1.3", []string{"TLSv1.3", "TLSv1.2", "TLS", "SSL"}, "The newest TLS version to use. TLS and SSL mean TLSv1.3.")
	s.minVersion, s.maxVersion = tls.VersionTLS12, tls.VersionTLS13
	if len(enabled) > 0 && !slices.Contains(enabled, "TLSv1.2") {
		s.minVersion = tls.VersionTLS13
	}
	if newest == "TLSv1.2" || len(enabled) > 0 && !slices.Contains(enabled, "TLSv1.3") {
		s.maxVersion = tls.VersionTLS12
	}
	if s.minVersion > s.maxVersion {
		o.Fault(enabledKey, "leaves no TLS version to use: list TLSv1.2 or TLSv1.3, no newer than %s", o.Key("ssl.protocol"))
	}
}

func (s *Settings) declareSuites(o *plugin.Options) {
	const key = "ssl.cipher.suites"
	names := o.List(key, "", "The cipher suites to allow, by their standard names. Naming one suite of TLS 1.3 allows all three.")
	if len(names) == 0 {
		return
	}
	known, modern := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()), false
	for _, name := range names {
		switch i := slices.IndexFunc(known, func(c *tls.CipherSuite) bool { return c.Name == name }); {
		case i < 0:
			o.Notice(key, "%s is not available and is left out", name)
		case slices.Contains(known[i].SupportedVersions, tls.VersionTLS13):
			modern = true
		default:
			s.suites = append(s.suites, known[i].ID)
		}
	}
	if !modern {
		s.maxVersion = tls.VersionTLS12
	}
	if len(s.suites) == 0 {
		s.minVersion = tls.VersionTLS13
	}
	if s.minVersion > s.maxVersion {
		o.Fault(key, "names no available suite for the allowed TLS versions: add one such as TLS_AES_256_GCM_SHA384 or TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384")
	}
}

func (s *Settings) config() *tls.Config {
	return &tls.Config{Certificates: s.identities, MinVersion: s.minVersion, MaxVersion: s.maxVersion, CipherSuites: s.suites}
}

// Client returns a new configuration for connecting to a server.
func (s *Settings) Client() *tls.Config {
	config := s.config()
	config.RootCAs = s.authorities
	if !s.checkHost {
		// Go can only switch off both checks, so the chain's is done here.
		config.InsecureSkipVerify, config.VerifyConnection = true, s.verifyChain
	}
	return config
}

func (s *Settings) verifyChain(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("the server showed no certificate")
	}
	options := x509.VerifyOptions{Roots: s.authorities, Intermediates: certPool(state.PeerCertificates[1:])}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return nil
}

// Server returns a new configuration for a listener.
func (s *Settings) Server(clientAuth tls.ClientAuthType) (*tls.Config, error) {
	if len(s.identities) == 0 {
		return nil, fmt.Errorf("a TLS listener needs a certificate and its key: set %s", s.keystoreKey)
	}
	// The system's authorities would let in anyone who has a public certificate.
	if clientAuth >= tls.VerifyClientCertIfGiven && s.authorities == nil {
		return nil, fmt.Errorf("checking client certificates needs the authority that signs them: set %s", s.trustKey)
	}
	config := s.config()
	config.ClientAuth, config.ClientCAs = clientAuth, s.authorities
	return config, nil
}

func certPool(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}
