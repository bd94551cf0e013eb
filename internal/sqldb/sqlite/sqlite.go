// Package sqlite is the SQLite dialect, on modernc.org/sqlite.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Dialect returns the dialect of jdbc:sqlite: URLs.
func Dialect() sqldb.Dialect {
	return sqldb.Dialect{Name: "SQLite", Subprotocol: "sqlite", JavaName: "SqliteDatabaseDialect", Configure: configure}
}

type conn struct {
	sqldb.Settings
	pool *sql.DB
	db   *sql.Conn
	path string
	// textTimes and millisPerTick are the properties date_class and date_precision.
	textTimes     bool
	millisPerTick int64
}

func configure(t *sqldb.Target) sqldb.ConnectFunc {
	template := conn{Settings: t.Settings, path: filePath(t), millisPerTick: 1}
	template.textTimes = t.Choice("date_class", "INTEGER", "INTEGER", "TEXT") == "TEXT"
	if t.Choice("date_precision", "MILLISECONDS", "MILLISECONDS", "SECONDS") == "SECONDS" {
		template.millisPerTick = 1000
	}
	t.Choice("date_string_format", "", "yyyy-MM-dd HH:mm:ss.SSS")
	readOnly := t.Choice("mode", "rwc", "ro", "rw", "rwc") == "ro"
	pragmas := takePragmas(t)

	return func(ctx context.Context, access sqldb.Access) (sqldb.Conn, error) {
		c, mode := template, "rwc"
		if access == sqldb.ForReading {
			if _, err := os.Stat(c.path); err != nil {
				return nil, plugin.Outage(fmt.Errorf("cannot open the SQLite database: %w", err))
			}
			mode = "rw"
		}
		if readOnly {
			mode = "ro"
		}
		// Without _dqs=0, SQLite reads the quoted name of a missing column as a string.
		query := url.Values{"mode": {mode}, "_pragma": pragmas, "_txlock": {"immediate"}, "_dqs": {"0"}}
		own := &sqlite.Driver{} // the function depends on this connection's settings
		err := own.RegisterDeterministicScalarFunction(stampFunction, 1, c.stampMicros)
		if err != nil {
			return nil, c.classify(err)
		}
		c.pool = sql.OpenDB(connector{own, "file:" + url.PathEscape(c.path) + "?" + query.Encode()})
		if c.db, err = c.pool.Conn(ctx); err != nil {
			c.pool.Close()
			return nil, c.classify(err)
		}
		return &c, nil
	}
}

// connector lets database/sql use a driver that is not registered.
type connector struct {
	driver driver.Driver
	name   string
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c connector) Driver() driver.Driver                        { return c.driver }

func filePath(t *sqldb.Target) string {
	path := t.CutQuery()
	if strings.HasPrefix(path, "file:") {
		uri, err := url.Parse(path)
		if err != nil {
			t.BadURL("is not a file URI: write it as jdbc:sqlite:/path/to/file.db")
			return ""
		}
		relative, _ := url.PathUnescape(uri.Opaque)
		path = uri.Path + relative
	}
	if path == "" || strings.HasPrefix(path, ":") {
		t.BadURL("names no file, and a database in memory would be empty for each connection: write it as jdbc:sqlite:/path/to/file.db")
	}
	return filepath.Clean(path)
}

// takePragmas passes on only numbers and fixed words, since a pragma is SQL.
func takePragmas(t *sqldb.Target) []string {
	pragmas := []string{"busy_timeout(" + strconv.Itoa(t.Count("busy_timeout", 3000)) + ")"}
	for _, choices := range [][]string{
		{"journal_mode", "DELETE", "TRUNCATE", "PERSIST", "MEMORY", "WAL", "OFF"},
		{"synchronous", "OFF", "NORMAL", "FULL", "EXTRA"},
		{"foreign_keys", "true", "false", "on", "off", "1", "0"},
		{"recursive_triggers", "true", "false", "on", "off", "1", "0"},
	} {
		if value := t.Choice(choices[0], "", choices[1:]...); value != "" {
			pragmas = append(pragmas, choices[0]+"("+value+")")
		}
	}
	return pragmas
}

// Close implements sqldb.Conn.
func (c *conn) Close() {
	c.db.Close()
	c.pool.Close()
}

// classify classes an error by its primary result code.
func (c *conn) classify(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return plugin.Fatal(err)
	}
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR,
		sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PROTOCOL:
		return plugin.Outage(fmt.Errorf("cannot use the SQLite database %s now: %w", c.path, err))
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return plugin.BadRecord(err)
	default:
		return plugin.Fatal(err)
	}
}

// each runs a query and calls scan for every row.
func (c *conn) each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := c.db.QueryContext(ctx, query, args...)
	if err != nil {
		return c.classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return plugin.Fatal(err)
		}
	}
	return c.classify(rows.Err())
}
