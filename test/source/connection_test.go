//go:build integration

package source_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestLogin(t *testing.T) {
	db := newPostgres(t)
	db.Exec(serialTable + insert)
	passfile := filepath.Join(t.TempDir(), "pgpass")
	rig.Must(t, os.WriteFile(passfile, []byte("*:*:*:*:"+rig.PostgresPassword), 0o600))
	for name, value := range map[string]string{
		"PGPASSWORD": rig.PostgresPassword, "PGPASSFILE": passfile, "PGSSLMODE": "require", "PGOPTIONS": "-c nonsense=1", "PGTARGETSESSIONATTRS": "standby",
	} {
		t.Setenv(name, value)
	}
	inURL := db.pg.JDBCURL() + "?prepareThreshold=0&user=reader&password=" + url.QueryEscape(readerPassword)
	jdbctest.Expect(t, db.Start(config{"connection.url": inURL, "connection.user": "other", "connection.password": "other"}), 1)

	for _, password := range []string{"", "hunter2"} {
		faults, err := db.Source(config{"connection.user": rig.PostgresUser, "connection.password": password}).Check(t.Context())
		rig.Must(t, err)
		if jdbctest.Mentions(t, faults, "connection.url: ", "refused the login"); strings.Contains(faults.Error(), "hunter2") {
			t.Errorf("the password is in %v", faults)
		}
	}
	db.Exec("REVOKE SELECT ON t FROM reader")
	faults, err := db.Source(nil).Check(t.Context())
	rig.Must(t, err)
	jdbctest.Mentions(t, faults, `GRANT SELECT ON "public"."t"`)
}

func TestSchemas(t *testing.T) {
	db := newPostgres(t)
	db.Exec(serialTable + insert + "CREATE SCHEMA b; GRANT USAGE ON SCHEMA b TO reader; CREATE TABLE b.t (id int NOT NULL); INSERT INTO b.t VALUES (7)")
	jdbctest.Mentions(t, db.Start(nil).AwaitFailure(), "b.t and public.t would share a topic")
	for _, options := range []config{
		{"schema.pattern": "_"}, {"table.whitelist": `"b"."t"`}, {"table.whitelist": db.pg.Name + ".b.t", "catalog.pattern": "test%"},
		{"table.names.qualify": "false", "connection.currentSchema": "b"},
	} {
		jdbctest.Expect(t, db.Start(options), 7)
	}
}

func TestOffsetUnderTheDatabasesName(t *testing.T) {
	db := newPostgres(t)
	db.Exec(serialTable + strings.Repeat(insert, 3))
	first := db.Start(nil,
		jdbctest.Position(t, `{"protocol":"1","table":"public.t"}`, `{"incrementing":2}`),
		jdbctest.Position(t, `{"protocol":"1","table":"`+db.pg.Name+`.public.t"}`, `{"incrementing":1}`))
	jdbctest.Expect(t, first, 2, 3)
	jdbctest.Expect(t, db.Start(nil, slices.Collect(maps.Values(first.Stored()))...))
}

// selfSigned writes name.crt in PEM, and its key as name.key in PEM and as name.pk8 in DER.
func selfSigned(t *testing.T, dir, name string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)
	for extension, content := range map[string][]byte{
		".crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), ".key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), ".pk8": der,
	} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name+extension), content, 0o600))
	}
}

func TestRestartIntoTLS(t *testing.T) {
	own := rig.StartPostgres(t, nil)
	pg := own.NewDatabase(t)
	pg.Exec(t, serialTable+insert+"CREATE USER client SUPERUSER")
	db := jdbctest.Database{T: t, Connection: pg.ConnectionProps()}
	check := func(properties string) error {
		faults, err := db.Source(config{"connection.url": pg.JDBCURL() + "?" + properties}).Check(t.Context())
		if err != nil {
			return err
		}
		return faults.Err()
	}
	jdbctest.Mentions(t, check("sslmode=require"), "TLS")
	run := db.Start(nil)
	jdbctest.Expect(t, run, 1)

	dir := t.TempDir()
	selfSigned(t, dir, "server")
	selfSigned(t, dir, "client")
	// The server writes its own files, so that it owns them.
	for _, name := range []string{"server.crt", "server.key", "client.crt"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		rig.Must(t, err)
		pg.Exec(t, fmt.Sprintf("COPY (SELECT string_to_table('%s', E'\\n')) TO '%s'", content, filepath.Join(own.DataDir, name)))
		rig.Must(t, os.Chmod(filepath.Join(own.DataDir, name), 0o600))
	}
	pg.Exec(t, "ALTER SYSTEM SET ssl = on")
	pg.Exec(t, "ALTER SYSTEM SET ssl_ca_file = 'client.crt'")
	rig.Must(t, os.WriteFile(filepath.Join(own.DataDir, "pg_hba.conf"), []byte("hostssl all client all cert\nhost all all all scram-sha-256\n"), 0o600))

	own.Stop(t)
	err := check("")
	if jdbctest.Mentions(t, err, "cannot reach PostgreSQL at "+pg.Addr); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage || strings.Contains(err.Error(), "\n") {
		t.Errorf("%q is not an outage in one line", err)
	}
	own.Start(t)
	pg.Exec(t, insert)
	jdbctest.Expect(t, run, 1, 2)

	root, wrongRoot := "&sslrootcert="+dir+"/server.crt", "&sslrootcert="+dir+"/client.crt"
	for _, properties := range []string{
		"sslmode=require" + wrongRoot, "ssl=true" + root, "sslmode=verify-ca" + root, "ssl&sslfactory=org.postgresql.ssl.NonValidatingFactory",
		"user=client&password=&sslcert=" + dir + "/client.crt&sslkey=" + dir + "/client.pk8",
	} {
		if err := check(properties); err != nil {
			t.Errorf("%s: %v", properties, err)
		}
	}
	for _, properties := range []string{"ssl=true", "sslmode=verify-full" + wrongRoot, "sslmode=verify-ca" + wrongRoot} {
		jdbctest.Mentions(t, check(properties), "connection.url: ", "is not trusted; set sslrootcert")
	}
}
