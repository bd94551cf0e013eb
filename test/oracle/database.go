// Package oracle runs the JDBC connectors on the server that MILLRACE_TEST_ORACLE_URL names, in the form
// jdbc:oracle:thin:user/password@//host:port/service. The user's schema must be empty. The tests' own SQL needs release 23.
package oracle

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	goora "github.com/sijms/go-ora/v2"

	"github.com/millrace-cdc/millrace/test/relay"
	"github.com/millrace-cdc/millrace/test/rewrite"
	"github.com/millrace-cdc/millrace/test/rig"
)

// Variable names the server.
const Variable = "MILLRACE_TEST_ORACLE_URL"

// Database is the user's schema, which is emptied when its test ends. Tests cannot share it.
type Database struct {
	Schema string
	// Props connect to it through the relay.
	Props rig.Props
	Relay *relay.Relay
	// SQL owes nothing to the connectors.
	SQL *sql.DB

	dsn string
}

var urlForm = regexp.MustCompile(`^jdbc:oracle:thin:(\w+)/(\w+)@//([^/]+)/(.+)$`)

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
	d := &Database{Schema: strings.ToUpper(parts[1]), dsn: fmt.Sprintf("oracle://%s:%s@%s/%s", parts[1], parts[2], parts[3], parts[4])}
	d.SQL = d.Open(t, func(statement string) string { return statement })
	if len(d.drops(t)) > 0 {
		t.Fatalf("schema %s has tables, which the tests would drop: name an empty one", d.Schema)
	}
	t.Cleanup(func() {
		for _, statement := range d.drops(t) {
			_, err := d.SQL.Exec(statement)
			rig.Must(t, err)
		}
	})
	d.Relay = relay.Start(t, parts[3])
	d.Props = rig.Props{"connection.url": strings.Replace(address, parts[3], d.Relay.Address, 1)}
	return d
}

func (d *Database) drops(t testing.TB) (statements []string) {
	rows, err := d.SQL.Query(`SELECT 'DROP ' || object_type || ' "' || object_name || '"'
FROM user_objects WHERE object_type IN ('TABLE', 'VIEW') AND object_name NOT LIKE 'BIN$%' ORDER BY object_id DESC`) // what depends on a table was made after it
	rig.Must(t, err)
	defer rows.Close()
	for rows.Next() {
		var statement string
		rig.Must(t, rows.Scan(&statement))
		statements = append(statements, statement)
	}
	rig.Must(t, rows.Err())
	return statements
}

// Open returns a pool whose statements go through change. It reads and writes times as text in the form of ISO 8601.
func (d *Database) Open(t testing.TB, change func(string) string) *sql.DB {
	pool := rewrite.Open(goora.NewConnector(d.dsn), change,
		"ALTER SESSION SET TIME_ZONE = '+00:00' NLS_DATE_FORMAT = 'YYYY-MM-DD' NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF'")
	t.Cleanup(func() { pool.Close() })
	return pool
}
