// Package sqlserver runs the JDBC connectors on the server that MILLRACE_TEST_SQLSERVER_URL names, in the form
// jdbc:sqlserver://host:port;user=name;password=secret;trustServerCertificate=true. The user must be able to create databases.
package sqlserver

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace-cdc/millrace/test/relay"
	"github.com/millrace-cdc/millrace/test/rewrite"
	"github.com/millrace-cdc/millrace/test/rig"
)

// Variable names the server.
const Variable = "MILLRACE_TEST_SQLSERVER_URL"

// Database is an empty database, which is dropped when its test ends.
type Database struct {
	Name string
	// Props connect to it through the relay.
	Props rig.Props
	Relay *relay.Relay
	// SQL owes nothing to the connectors.
	SQL *sql.DB
	// Babelfish says that the server is Babelfish for PostgreSQL.
	Babelfish bool

	connector *mssql.Connector
}

var urlForm = regexp.MustCompile(`^jdbc:sqlserver://([^;]+);user=([^;]+);password=([^;]+)`)

// New skips the test if no server is named.
func New(t testing.TB) *Database {
	address := os.Getenv(Variable)
	if address == "" {
		t.Skip(Variable + " names no server")
	}
	parts := urlForm.FindStringSubmatch(address)
	if parts == nil {
		t.Fatalf("%s must match %s", Variable, urlForm)
	}
	connect := func(database string) *mssql.Connector {
		connector, err := mssql.NewConnector((&url.URL{
			Scheme: "sqlserver", Host: parts[1], User: url.UserPassword(parts[2], parts[3]), RawQuery: "encrypt=true&TrustServerCertificate=true&database=" + database,
		}).String())
		rig.Must(t, err)
		return connector
	}
	d := &Database{Name: "millrace_" + strings.ToLower(rand.Text()[:10])}
	master := sql.OpenDB(connect("master"))
	rig.Must(t, master.QueryRow("SELECT CASE WHEN @@VERSION LIKE 'Babelfish%' THEN 1 ELSE 0 END").Scan(&d.Babelfish))
	_, err := master.Exec("CREATE DATABASE " + d.Name)
	rig.Must(t, err)
	t.Cleanup(func() {
		defer master.Close()
		rig.Eventually(t, "the database to be dropped", func() error {
			_, err := master.Exec("DROP DATABASE " + d.Name)
			return err
		})
	})
	d.connector, d.Relay = connect(d.Name), relay.Start(t, parts[1])
	d.Props = rig.Props{"connection.url": strings.Replace(address, parts[1], d.Relay.Address, 1) + ";databaseName=" + d.Name}
	d.SQL = d.Open(t, func(statement string) string { return statement })
	return d
}

// Open returns a pool whose statements go through change.
func (d *Database) Open(t testing.TB, change func(string) string) *sql.DB {
	pool := rewrite.Open(d.connector, change)
	t.Cleanup(func() { pool.Close() })
	return pool
}

// Reader makes a login that can only read the database, and returns the options that use it.
func (d *Database) Reader(t testing.TB) rig.Props {
	password := "Aa1-" + rand.Text()
	for _, statement := range []string{"CREATE LOGIN %[1]s WITH PASSWORD = '%[2]s'", "CREATE USER %[1]s FOR LOGIN %[1]s", "GRANT SELECT TO %[1]s"} {
		_, err := d.SQL.Exec(fmt.Sprintf(statement, d.Name, password))
		rig.Must(t, err)
	}
	t.Cleanup(func() {
		rig.Eventually(t, "the login to be dropped", func() error {
			_, err := d.SQL.Exec("DROP LOGIN " + d.Name)
			return err
		})
	})
	return rig.Props{"connection.url": d.Props["connection.url"] + ";user=" + d.Name + ";password=" + password}
}
