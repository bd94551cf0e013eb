// Package oracle is the dialect of Oracle Database 12c and later, on go-ora.
//
// What makes statements needs no connection, and is exported so that they can be
// tested on other engines: [ColumnOf], [Select], [Probe], [Compile], [CreateTable] and [AddColumn].
package oracle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Dialect returns the dialect of jdbc:oracle:thin: URLs.
func Dialect() sqldb.Dialect {
	return sqldb.Dialect{Name: "Oracle", Subprotocol: "oracle", JavaName: "OracleDatabaseDialect", Configure: configure}
}

type conn struct {
	sqldb.Settings
	db *stddb.Conn
	// schema is where names without one are looked up, and user who has logged in.
	schema, user string
	charsets     Charsets
}

// sessionSettings undo what a logon trigger or the server's defaults could change about values and comparisons.
func sessionSettings() []string {
	return []string{"TIME_ZONE = '+00:00'", "NLS_NUMERIC_CHARACTERS = '.,'", "NLS_CALENDAR = 'GREGORIAN'", "NLS_COMP = 'BINARY'", "NLS_LENGTH_SEMANTICS = 'BYTE'"}
}

const sessionQuery = `SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'), USER, NLS_CHARSET_ID('CHAR_CS'), NLS_CHARSET_ID('NCHAR_CS') FROM dual`

func configure(t *sqldb.Target) sqldb.ConnectFunc {
	servers, services := translate(t)
	product := &stddb.Product{
		Name: "Oracle", Refusal: refusalOf,
		Untrusted: "set javax.net.ssl.trustStore to its CA's file, and connect by a name that it holds or give its subject as oracle.net.ssl_server_cert_dn",
	}
	return func(ctx context.Context, _ sqldb.Access) (sqldb.Conn, error) {
		db, err := product.Connect(ctx, servers)
		if err != nil {
			return nil, err
		}
		c := &conn{Settings: t.Settings, db: db}
		if err := c.prepare(ctx, services); err != nil {
			c.Close()
			return nil, err
		}
		return c, nil
	}
}

func (c *conn) prepare(ctx context.Context, services []nativeService) error {
	for _, service := range services {
		if err := c.checkService(ctx, service); err != nil {
			return err
		}
	}
	if _, err := c.db.Exec(ctx, "ALTER SESSION SET "+strings.Join(sessionSettings(), " ")); err != nil {
		return err
	}
	row, err := c.db.Row(ctx, sessionQuery)
	c.schema, c.user, c.charsets = row.Text(0), row.Text(1), Charsets{Database: row.Int(2), National: row.Int(3)}
	return err
}

const bannersQuery = `SELECT network_service_banner FROM v$session_connect_info WHERE sid = SYS_CONTEXT('USERENV', 'SID')`

// checkService asks the server what was agreed. The driver goes on in the clear if
// the server offers no negotiation, and cannot be held to some algorithms.
func (c *conn) checkService(ctx context.Context, s nativeService) error {
	if s.level != required && len(s.algorithms) == 0 {
		return nil
	}
	rows, err := c.db.Rows(ctx, bannersQuery)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if before, _, inUse := strings.Cut(row.Text(0), " "+s.banner+" service adapter"); inUse {
			if algorithm := strings.ToUpper(before[strings.LastIndexByte(before, ' ')+1:]); len(s.algorithms) > 0 && !slices.Contains(s.algorithms, algorithm) {
				return plugin.Fatal(fmt.Errorf("the server chose %s: add it to %s_types_client, or have the server's sqlnet.ora prefer another", algorithm, s.property))
			}
			return nil
		}
	}
	if s.level == required {
		return plugin.Fatal(fmt.Errorf("%s_client is REQUIRED, and the server does not offer it: enable it in the server's sqlnet.ora, or use tcps", s.property))
	}
	return nil
}

// Close implements sqldb.Conn.
func (c *conn) Close() { c.db.Close() }
