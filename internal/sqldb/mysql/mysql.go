// Package mysql is the dialect of MySQL and MariaDB, on the client of go-mysql. Its
// [Server] also serves the connector that reads the binary log.
//
// What MySQL calls a database is a table's Schema here.
package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Dialect returns the dialect of jdbc:mysql: and jdbc:mariadb: URLs.
func Dialect() sqldb.Dialect {
	return sqldb.Dialect{
		Name: "MySQL", Subprotocol: "mysql", OtherSubprotocols: []string{mariaDBSubprotocol},
		JavaName: "MySqlDatabaseDialect", Configure: configure,
	}
}

type conn struct {
	*config
	session *Session
	mariaDB bool
	// maxPacket is the size of the largest command that the server takes.
	maxPacket int
	zone      sessionZone
}

func configure(t *sqldb.Target) sqldb.ConnectFunc {
	config := translate(t)
	return func(ctx context.Context, access sqldb.Access) (sqldb.Conn, error) {
		session, err := config.open(ctx, access)
		if err != nil {
			return nil, err
		}
		c := &conn{config: config, session: session, mariaDB: strings.Contains(session.GetServerVersion(), "MariaDB")}
		if err := c.prepare(ctx, access); err != nil {
			c.Close()
			return nil, err
		}
		return c, nil
	}
}

// open logs in to the first server that is up.
func (c *config) open(ctx context.Context, access sqldb.Access) (session *Session, err error) {
	capabilities := func(c *client.Conn) error {
		c.SetAttributes(map[string]string{"program_name": [...]string{sqldb.ForReading: "millrace source", sqldb.ForWriting: "millrace sink"}[access]})
		if access == sqldb.ForWriting {
			for _, capability := range []uint32{wire.CLIENT_FOUND_ROWS, wire.CLIENT_MULTI_STATEMENTS, wire.CLIENT_MULTI_RESULTS} {
				if err := c.SetCapability(capability); err != nil {
					return err
				}
			}
		}
		return nil
	}
	server := c.server
	for _, server.Address = range c.addresses {
		if session, err = server.Open(ctx, capabilities); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
			break
		}
	}
	return session, err
}

// prepare sets what the server's own defaults must not decide.
func (c *conn) prepare(ctx context.Context, access sqldb.Access) error {
	var statements []string
	if c.variables != "" {
		statements = append(statements, "SET "+c.variables)
	}
	// A scan is read only as fast as Kafka takes it, so the server must not tire of sending.
	statements = append(statements, `SET NAMES utf8mb4, autocommit = 1, sql_auto_is_null = 0, sql_safe_updates = 0,
sql_select_limit = 18446744073709551615, net_write_timeout = 31536000, lc_messages = 'en_US'`)
	if access == sqldb.ForReading {
		statements = append(statements, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "SET innodb_lock_wait_timeout = 1",
			// A zero date can be a row's stamp, and then a bound.
			"SET sql_mode = REPLACE(REPLACE(REPLACE(@@sql_mode, 'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', ''), 'TRADITIONAL', '')")
	} else {
		// All who use a table queue behind an ALTER that waits for it, so it gives up soon.
		statements = append(statements, "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', lock_wait_timeout = 5")
	}
	if err := c.exec(ctx, statements...); err != nil {
		return err
	}
	rows, err := c.query(ctx, "SELECT @@max_allowed_packet, @@time_zone")
	if err != nil {
		return err
	}
	c.maxPacket, c.zone.name = int(rows[0].int(0)), rows[0][1]
	return c.syncZone(ctx)
}

// Close implements sqldb.Conn.
func (c *conn) Close() { c.session.Close() }

func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.query(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// textRow is a row of a small result. NULL is "".
type textRow []string

func (r textRow) int(i int) int64 {
	n, _ := strconv.ParseInt(r[i], 10, 64)
	return n
}

func (r textRow) bool(i int) bool { return r[i] == "1" }

// query runs one statement and returns all of its result.
func (c *conn) query(ctx context.Context, statement string, args ...any) ([]textRow, error) {
	defer c.session.Watch(ctx)()
	result, err := c.session.Execute(statement, args...)
	if err != nil {
		return nil, c.session.Classify(err)
	}
	defer result.Close()
	if !result.HasResultset() {
		return nil, nil
	}
	rows := make([]textRow, len(result.Values))
	for i, values := range result.Values {
		rows[i] = make(textRow, len(values))
		for j := range values {
			switch value := values[j].Value().(type) {
			case nil:
			case []byte:
				rows[i][j] = string(value)
			default:
				rows[i][j] = fmt.Sprint(value)
			}
		}
	}
	return rows, nil
}

// sessionZone keeps the session at the offset from UTC that the server's zone has at present.
//
// In a zone with summer time, the text of a TIMESTAMP is ambiguous for an hour each year.
// In UTC, NOW() in a query, a default or a trigger would not be what other clients get.
type sessionZone struct {
	// name is the zone that the session began with.
	name    string
	offset  time.Duration
	checked time.Time
}

func (c *conn) syncZone(ctx context.Context) error {
	z := &c.zone
	if time.Since(z.checked) < time.Second {
		return nil
	}
	rows, err := c.query(ctx, "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', ?))", z.name)
	if err != nil {
		return err
	}
	if offset := time.Duration(rows[0].int(0)) * time.Minute; offset != z.offset || z.checked.IsZero() {
		z.offset = offset
		err = c.exec(ctx, time.Time{}.In(time.FixedZone("", int(offset.Seconds()))).Format("SET time_zone = '-07:00'"))
	}
	z.checked = time.Now()
	return err
}
