// Package sqlserver is the dialect of Microsoft SQL Server, on go-mssqldb.
//
// What makes statements needs no connection, and is exported so that they can be
// tested on other engines: [ColumnOf], [Select], [Probe], [Compile], [CreateTable] and [AddColumn].
package sqlserver

import (
	"context"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// Dialect returns the dialect of jdbc:sqlserver: and jdbc:jtds:sqlserver: URLs.
func Dialect() sqldb.Dialect {
	return sqldb.Dialect{
		Name: "SQL Server", Subprotocol: "sqlserver", OtherSubprotocols: []string{jtds},
		JavaName: "SqlServerDatabaseDialect", Configure: configure,
	}
}

type conn struct {
	sqldb.Settings
	db       *stddb.Conn
	database string
	// versioned says that the database has READ_COMMITTED_SNAPSHOT, so that reads take no locks.
	versioned bool
	// babelfish says that the server is Babelfish for PostgreSQL, which speaks the same protocol.
	babelfish bool
	// lockable holds the relations that are known to accept locking hints.
	lockable map[sqldb.Relation]bool
}

// ANSI_WARNINGS makes truncation an error, and ARITHABORT is needed to write under an indexed view.
const sessionSettings = `SET QUOTED_IDENTIFIER ON; SET ANSI_NULLS ON; SET ANSI_WARNINGS ON; SET ANSI_PADDING ON; SET ANSI_NULL_DFLT_ON ON;
SET ARITHABORT ON; SET XACT_ABORT ON; SET NOCOUNT ON; SET IMPLICIT_TRANSACTIONS OFF; SET TRANSACTION ISOLATION LEVEL READ COMMITTED`

const databaseQuery = `
SELECT DB_NAME(), (SELECT is_read_committed_snapshot_on FROM sys.databases WHERE name = DB_NAME()), CHARINDEX('Babelfish', @@VERSION)`

func configure(t *sqldb.Target) sqldb.ConnectFunc {
	servers := translate(t)
	product := &stddb.Product{
		Name: "SQL Server", Refusal: refusalOf,
		Untrusted: "set trustStore to its CA's file and connect by a name that it holds, " +
			"or add trustServerCertificate=true to the URL for a self-signed server on a network that you trust",
	}
	return func(ctx context.Context, _ sqldb.Access) (sqldb.Conn, error) {
		db, err := product.Connect(ctx, servers)
		if err != nil {
			return nil, err
		}
		c := &conn{Settings: t.Settings, db: db, lockable: map[sqldb.Relation]bool{}}
		if err := c.prepare(ctx); err != nil {
			c.Close()
			return nil, err
		}
		return c, nil
	}
}

func (c *conn) prepare(ctx context.Context) error {
	if _, err := c.db.Exec(ctx, sessionSettings); err != nil {
		return err
	}
	row, err := c.db.Row(ctx, databaseQuery)
	c.database, c.versioned, c.babelfish = row.Text(0), row.Bool(1), row.Bool(2)
	return err
}

// Close implements sqldb.Conn.
func (c *conn) Close() { c.db.Close() }
