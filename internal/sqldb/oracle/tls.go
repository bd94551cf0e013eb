package oracle

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
	"github.com/millrace-cdc/millrace/internal/tlsconf"
)

const (
	trustStoreKey = "javax.net.ssl.trustStore"
	keyStoreKey   = "javax.net.ssl.keyStore"
	walletAdvice  = "name the wallet's truststore.jks and keystore.jks, or its ewallet.pem, in " + trustStoreKey + " and " + keyStoreKey
)

// takeTLS returns what gives the TLS settings of an address.
func takeTLS(t *sqldb.Target, descriptor *node) func(description *node, host string) *stddb.TLS {
	template := takeStores(t)
	for _, name := range []string{"oracle.net.wallet_location", "wallet_location", "my_wallet_directory"} {
		if _, given := t.Take(name); given {
			t.BadProperty(name, "is not supported: remove it, and "+walletAdvice)
		}
	}
	for _, security := range descriptor.all("SECURITY") {
		for _, child := range security.children {
			if child.name != "SSL_SERVER_DN_MATCH" && child.name != "SSL_SERVER_CERT_DN" {
				t.BadURL("has " + child.name + " under SECURITY, which is not supported: remove it; for a wallet, " + walletAdvice)
			}
		}
	}
	switch t.Choice("oracle.net.ssl_version", "0", "0", "undetermined", "1.2", "1.3", "1.2 or 1.3", "1.3 or 1.2") {
	case "1.2":
		template.MaxVersion = tls.VersionTLS12
	case "1.3":
		template.MinVersion = tls.VersionTLS13
	}
	match := t.Text("ssl_server_dn_match", t.Text("oracle.net.ssl_server_dn_match", ""))
	subject := strings.Trim(t.Text("ssl_server_cert_dn", t.Text("oracle.net.ssl_server_cert_dn", "")), `"`)

	return func(description *node, host string) *stddb.TLS {
		security := template
		security.Host = host
		if slices.Contains([]string{"false", "off", "no"}, strings.ToLower(cmp.Or(description.get("SSL_SERVER_DN_MATCH"), match))) {
			security.Identify = stddb.Anybody
		} else if subject := cmp.Or(description.get("SSL_SERVER_CERT_DN"), subject); subject != "" {
			security.Identify = func(leaf *x509.Certificate) error {
				if !slices.Equal(attributes(leaf.Subject.String()), attributes(subject)) {
					return errors.New("its subject is " + leaf.Subject.String() + ", and not the one in ssl_server_cert_dn")
				}
				return nil
			}
		}
		return &security
	}
}

// attributes returns the parts of a distinguished name, so that their order, spacing and letter case do not count.
func attributes(name string) []string {
	parts := strings.Split(strings.ToLower(strings.ReplaceAll(name, `\`, "")), ",")
	for i, part := range parts {
		kind, value, _ := strings.Cut(part, "=")
		parts[i] = strings.TrimSpace(kind) + "=" + strings.TrimSpace(value)
	}
	slices.Sort(parts)
	return parts
}

func takeStores(t *sqldb.Target) (security stddb.TLS) {
	t.Take(trustStoreKey + "Type") // a store's contents tell its type
	t.Take(keyStoreKey + "Type")
	var err error
	if path, password := t.Text(trustStoreKey, ""), t.Text(trustStoreKey+"Password", ""); path != "" {
		if security.Roots, err = tlsconf.ReadAuthorities(path, password); err != nil {
			t.BadProperty(trustStoreKey, "must name a readable JKS, PKCS12 or PEM file that its password opens: "+err.Error())
		}
	}
	if path, password := t.Text(keyStoreKey, ""), t.Text(keyStoreKey+"Password", ""); path != "" {
		if security.Certificates, err = tlsconf.ReadIdentity(path, password, password); err != nil {
			t.BadProperty(keyStoreKey, "must name a readable JKS, PKCS12 or PEM file with a key that its password opens: "+err.Error())
		}
	}
	return security
}

const required = "REQUIRED"

// nativeService is Oracle's own encryption, or its checksums.
type nativeService struct {
	// property starts the names of its properties, and banner is what the server calls it.
	property, banner string
	level            string
	algorithms       []string
}

// takeNativeServices returns encryption, and then checksums.
func takeNativeServices(t *sqldb.Target) []nativeService {
	services := []nativeService{{property: "oracle.net.encryption", banner: "Encryption"}, {property: "oracle.net.crypto_checksum", banner: "Crypto-checksumming"}}
	for i := range services {
		s := &services[i]
		s.level = t.Choice(s.property+"_client", "ACCEPTED", "REJECTED", "ACCEPTED", "REQUESTED", required)
		s.algorithms = strings.FieldsFunc(strings.ToUpper(t.Text(s.property+"_types_client", "")), func(r rune) bool { return strings.ContainsRune("(), ", r) })
	}
	return services
}
