package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/postgres/pgvalue"
	pgdialect "github.com/millrace-cdc/millrace/internal/sqldb/postgres"
	"github.com/millrace-cdc/millrace/plugin"
)

// session is a connection to the database. Its errors are classed.
type session struct {
	*source
	pg *pgx.Conn
	// version is the server's major one.
	version int
	// builtin holds the built-in types that have been looked up, and moneyScale that of the server's currency.
	builtin    map[uint32]*pgvalue.Type
	moneyScale int
	// selected holds what the filters said of the tables at the last survey. Thousands of patterns are slow to ask.
	selected map[relational.TableID]bool
}

// The states that callers tell apart.
const (
	noPrivilege     = "42501"
	undefinedTable  = "42P01"
	undefinedColumn = "42703"
	duplicateObject = "42710"
	duplicateRow    = "23505"
	wrongState      = "55000"
	limitExceeded   = "53400"
)

const (
	oldestVersion    = 12
	applicationLabel = "millrace capture"
)

func stateOf(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

func millis(d time.Duration) string { return strconv.FormatInt(min(d.Milliseconds(), 1<<31-1), 10) }

// connect opens a session that writes values as pgvalue reads them, and that a role's timeouts do not cut off.
func (s *source) connect(ctx context.Context, more map[string]string) (*session, error) {
	parameters := pgvalue.SessionParameters()
	maps.Copy(parameters, map[string]string{"statement_timeout": "0", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0", "standard_conforming_strings": "on"})
	maps.Copy(parameters, more)
	pg, err := s.server.Connect(ctx, applicationLabel, parameters)
	if err != nil {
		return nil, err
	}
	c := &session{source: s, pg: pg, builtin: map[uint32]*pgvalue.Type{}}
	_, _ = fmt.Sscanf(pg.PgConn().ParameterStatus("server_version"), "%d", &c.version) // Without one, the version counts as too old.
	if c.version < oldestVersion {
		c.close()
		return nil, plugin.Fatal(fmt.Errorf("the server is PostgreSQL %d, and the connector needs %d or later", c.version, oldestVersion))
	}
	return c, nil
}

// open returns a session for SQL.
func (s *source) open(ctx context.Context, parameters map[string]string) (*session, error) {
	// A policy that hid rows from a snapshot would lose them unseen; without row security it is an error.
	parameters["lock_timeout"], parameters["row_security"], parameters["jit"] = millis(s.lockTimeout), "off", "off"
	c, err := s.connect(ctx, parameters)
	if err != nil {
		return nil, err
	}
	for _, statement := range s.initialStatements {
		if err = c.exec(ctx, statement); err != nil {
			err = fmt.Errorf("database.initial.statements: %w", err)
			break
		}
	}
	if err == nil {
		err = c.row(ctx, "SELECT pg_catalog.scale(0::money::numeric)", nil, &c.moneyScale)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (s *source) openCatalog(ctx context.Context) (*session, error) {
	return s.open(ctx, map[string]string{"statement_timeout": millis(s.queryTimeout)})
}

// openReplication returns a session for the commands of the replication protocol.
func (s *source) openReplication(ctx context.Context) (*session, error) {
	c, err := s.connect(ctx, map[string]string{"replication": "database"})
	if stateOf(err) == noPrivilege {
		return nil, plugin.Fatal(fmt.Errorf("role %s may not read the log: run ALTER ROLE %s REPLICATION (on Amazon RDS, GRANT rds_replication TO %[2]s)", s.user, quoteName(s.user)))
	}
	return c, err
}

func (c *session) close() { pgdialect.Close(c.pg) }

// classify blames no record, since the connector writes none.
func (c *session) classify(err error) error {
	if err = c.server.Classify(c.pg.IsClosed(), err); plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassBadRecord {
		return plugin.Fatal(err)
	}
	return err
}

// command runs statements without parameters, and returns the first row of the last as text.
func (c *session) command(ctx context.Context, sql string) (row [][]byte, _ error) {
	results, err := c.pg.PgConn().Exec(ctx, sql).ReadAll()
	if n := len(results); err == nil && n > 0 && len(results[n-1].Rows) > 0 {
		row = results[n-1].Rows[0]
	}
	return row, c.classify(err)
}

func (c *session) exec(ctx context.Context, sql string) error {
	_, err := c.command(ctx, sql)
	return err
}

// row scans a query's first row, and leaves the targets as they are if there is none.
func (c *session) row(ctx context.Context, sql string, args []any, targets ...any) error {
	if err := c.pg.QueryRow(ctx, sql, args...).Scan(targets...); !errors.Is(err, pgx.ErrNoRows) {
		return c.classify(err)
	}
	return nil
}

// each scans every row of a query into the targets, and calls visit.
func (c *session) each(ctx context.Context, sql string, args, targets []any, visit func()) error {
	rows, _ := c.pg.Query(ctx, sql, args...) // The rows carry the error.
	_, err := pgx.ForEachRow(rows, targets, func() error {
		visit()
		return nil
	})
	return c.classify(err)
}

// logEnd returns how far the log is on disk, and how far it has been written in memory. On a standby both are how far it has been applied.
func (c *session) logEnd(ctx context.Context) (flushed, inserted lsn, err error) {
	err = c.row(ctx, `SELECT (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0')::int8,
		(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0')::int8`, nil, &flushed, &inserted)
	return flushed, inserted, err
}

func quoteName(name string) string { return pgx.Identifier{name}.Sanitize() }

func quoteTable(id relational.TableID) string {
	return pgx.Identifier{id.Namespace, id.Name}.Sanitize()
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
