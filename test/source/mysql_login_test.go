//go:build integration

package source_test

import (
	"crypto/x509"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

// checkURL returns what is wrong with reading through a URL.
func checkURL(t *testing.T, url string) error {
	db := jdbctest.Database{T: t, Connection: config{"connection.url": url, "connection.user": rig.MySQLUser, "connection.password": rig.MySQLPassword}}
	faults, err := db.Source(config{"mode": "bulk", "query": "SELECT 1", "topic.prefix": "q"}).Check(t.Context())
	if err != nil {
		return err
	}
	return faults.Err()
}

func TestMySQLRestartIntoTLS(t *testing.T) {
	authority, stranger := tlstest.NewAuthority(t, "authority"), tlstest.NewAuthority(t, "stranger")
	identity, client := authority.Issue(t, "127.0.0.1"), authority.Issue(t, "client")
	rootFile, strangerFile := tlstest.File(t, authority.CertPEM()), tlstest.File(t, stranger.CertPEM())
	server := rig.StartMySQL(t, rig.Props{"ssl_ca": rootFile, "ssl_cert": tlstest.File(t, identity.CertPEM()), "ssl_key": tlstest.File(t, identity.KeyPEM(t))})
	my := server.NewDatabase(t)
	my.Exec(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);"+
		"CREATE USER sealed REQUIRE SSL; CREATE USER known REQUIRE X509; GRANT SELECT ON *.* TO sealed, known")
	run := jdbctest.Database{T: t, Connection: my.ConnectionProps().With(config{"connection.useSSL": "true"})}.Start(nil)
	jdbctest.Expect(t, run, 1)

	server.Stop(t)
	err := checkURL(t, my.JDBCURL())
	if jdbctest.Mentions(t, err, "cannot reach MySQL at "+my.Addr); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
		t.Errorf("%q is not an outage", err)
	}
	server.Start(t)
	my.Exec(t, "INSERT INTO t VALUES (2)")
	jdbctest.Expect(t, run, 1, 2)

	keyStore, err := pkcs12.Modern.Encode(client.Key, client.Cert, nil, "store")
	rig.Must(t, err)
	trustStore, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{authority.Cert}, "store")
	rig.Must(t, err)
	trusting := "&trustCertificateKeyStorePassword=store&trustCertificateKeyStoreUrl=file:" + tlstest.File(t, trustStore)
	byName := strings.Replace(my.Addr, "127.0.0.1", "localhost", 1) // which the certificate does not hold
	const untrusted, refused = "is not trusted; set trustCertificateKeyStoreUrl", "refused the login"
	for _, c := range []struct{ subprotocol, address, properties, fault string }{
		{"mysql", my.Addr, "", ""},
		{"mysql", rig.FreeAddr(t) + "," + my.Addr, "", ""},
		{"mysql", my.Addr, "sslMode=DISABLED", refused},
		{"mysql", my.Addr, "useSSL=false", refused},
		{"mysql", my.Addr, "useSSL=false&sslMode=REQUIRED&trustCertificateKeyStoreUrl=" + strangerFile, ""},
		{"mysql", my.Addr, "verifyServerCertificate=true", untrusted},
		{"mysql", my.Addr, "sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=" + strangerFile, untrusted},
		{"mysql", byName, "sslMode=VERIFY_CA&tlsVersions=TLSv1.2" + trusting, ""},
		{"mysql", byName, "sslMode=VERIFY_IDENTITY" + trusting, untrusted},
		{"mysql", my.Addr, "sslMode=verify_identity" + trusting, ""},
		{"mysql", my.Addr, "user=known", refused},
		{"mysql", my.Addr, "user=known&clientCertificateKeyStorePassword=store&clientCertificateKeyStoreUrl=file://" + tlstest.File(t, keyStore), ""},
		{"mariadb", my.Addr, "", refused},
		{"mariadb", my.Addr, "useSsl=true", untrusted},
		{"mariadb", my.Addr, "useSsl=true&trustServerCertificate=true", ""},
		{"mariadb", my.Addr, "sslMode=verify-full&serverSslCert=" + rootFile, ""},
	} {
		err := checkURL(t, fmt.Sprintf("jdbc:%s://%s/?user=sealed&password=&%s", c.subprotocol, c.address, c.properties))
		if c.fault != "" {
			jdbctest.Mentions(t, err, "connection.url: ", c.fault)
		} else if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestMySQLPasswordWithoutTLS(t *testing.T) {
	server := servers.MySQL(t)
	if server.MariaDB {
		t.Skip("MariaDB sends no keys")
	}
	db := newMySQL(t, false)
	plain := "jdbc:mysql://" + db.my.Name + ":hunter%202@" + db.my.Addr + "/?sslMode=DISABLED"
	otherKey := tlstest.File(t, tlstest.PEM("PUBLIC KEY", []byte("other")))
	for properties, fault := range map[string]string{
		"":                                    "allowPublicKeyRetrieval=true",
		"&allowPublicKeyRetrieval=true":       "",
		"&serverRSAPublicKeyFile=" + otherKey: "is not the one in serverRSAPublicKeyFile",
		"&serverRSAPublicKeyFile=" + filepath.Join(server.DataDir, "public_key.pem"): "",
	} {
		db.Exec("ALTER USER " + db.my.Name + " IDENTIFIED BY 'hunter 2'") // the server forgets that it has seen the password
		if err := checkURL(t, plain+properties); (err == nil) != (fault == "") || err != nil && (!strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), "hunter")) {
			t.Errorf("%s: got %v, want %q", properties, err, fault)
		}
	}
}
