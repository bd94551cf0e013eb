package sqlserver

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
	"github.com/millrace-cdc/millrace/internal/tlsconf"
)

// takeTLS gives the properties the meaning that they have to Microsoft's driver since 10.2, or to jTDS.
func takeTLS(t *sqldb.Target) (msdsn.Encryption, stddb.TLS) {
	encrypt, trusting := "true", false
	if t.Subprotocol == jtds {
		ssl := t.Choice("ssl", "off", "off", "request", "require", "authenticate")
		if trusting = ssl != "authenticate"; ssl == "off" {
			encrypt = "false"
		}
	}
	encrypt = t.Choice("encrypt", encrypt, "true", "mandatory", "yes", "false", "optional", "no", "strict")
	trusting = t.Bool("trustServerCertificate", trusting)

	// TLS 1.3 cannot be carried inside the login's packets, as all but strict encryption does.
	security := stddb.TLS{Host: t.Text("hostNameInCertificate", ""), MaxVersion: tls.VersionTLS12}
	mode := msdsn.Encryption(msdsn.EncryptionRequired)
	switch encrypt {
	case "strict":
		mode, trusting, security.MaxVersion = msdsn.EncryptionStrict, false, tls.VersionTLS13
	case "false", "optional", "no": // the login alone is encrypted, unless the server insists on more
		mode, trusting, security.Optional = msdsn.EncryptionOff, true, true
	}
	switch t.Choice("sslProtocol", "TLS", "TLS", "TLSv1.2", "TLSv1.3") {
	case "TLSv1.2":
		security.MaxVersion = tls.VersionTLS12
	case "TLSv1.3":
		if security.MinVersion = tls.VersionTLS13; encrypt != "strict" {
			t.BadProperty("sslProtocol", "can be TLSv1.3 only with encrypt=strict")
		}
	}

	t.Take("trustStoreType") // a store's contents tell its type
	store, password, pinned := t.Text("trustStore", ""), t.Text("trustStorePassword", ""), t.Text("serverCertificate", "")
	var err error
	switch {
	case trusting:
		security.Accept = stddb.Anybody
	case pinned != "":
		if security.Accept, err = pin(pinned); err != nil {
			t.BadProperty("serverCertificate", "must name a readable PEM file with the server's certificate: "+err.Error())
		}
	case store != "":
		if security.Roots, err = tlsconf.ReadAuthorities(store, password); err != nil {
			t.BadProperty("trustStore", "must name a readable JKS, PKCS12 or PEM file that trustStorePassword opens: "+err.Error())
		}
	}
	return mode, security
}

// pin accepts the one certificate in a file.
func pin(path string) (func(*x509.Certificate) error, error) {
	want, err := tlsconf.ReadAuthorities(path, "")
	return func(leaf *x509.Certificate) error {
		got := x509.NewCertPool()
		if got.AddCert(leaf); !got.Equal(want) {
			return errors.New("it is not the one in serverCertificate")
		}
		return nil
	}, err
}
