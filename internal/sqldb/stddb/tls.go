package stddb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"strings"
)

// TLS says how a connection is secured.
type TLS struct {
	// Optional accepts a server that has no TLS.
	Optional bool
	// Host is the name to look for in the certificate, unless the driver is redirected to another.
	Host string
	// Roots are the authorities to trust. Nil means the system's.
	Roots *x509.CertPool
	// Accept takes the place of checking the chain against Roots.
	Accept func(leaf *x509.Certificate) error
	// Identify takes the place of checking the host's name.
	Identify func(leaf *x509.Certificate) error

	Certificates           []tls.Certificate
	MinVersion, MaxVersion uint16
}

// Anybody is the check that every certificate passes.
func Anybody(*x509.Certificate) error { return nil }

// config verifies the certificate itself, so that the line learns of the outcome.
func (t *TLS) config(l *line) *tls.Config {
	if t == nil {
		return nil
	}
	return &tls.Config{
		ServerName: t.Host, Certificates: t.Certificates, MinVersion: max(t.MinVersion, tls.VersionTLS12), MaxVersion: t.MaxVersion,
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			err := t.verify(state)
			l.locked(func() { l.shook, l.distrust = err == nil, err })
			return err
		},
	}
}

func (t *TLS) verify(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0]
	if t.Accept != nil {
		return t.Accept(leaf)
	}
	options := x509.VerifyOptions{Roots: t.Roots, Intermediates: x509.NewCertPool()}
	for _, issuer := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if _, err := leaf.Verify(options); err != nil {
		return err
	}
	if t.Identify != nil {
		return t.Identify(leaf)
	}
	host := cmp.Or(state.ServerName, t.Host) // an IP address is not sent as a server name
	// Both vendors' Java drivers accept a certificate that names its host only as its common name.
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(leaf.Subject.CommonName, host) {
		return nil
	}
	return leaf.VerifyHostname(host)
}
