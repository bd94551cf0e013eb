package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	client "github.com/millrace-cdc/millrace/internal/sqldb/mysql"
	"github.com/millrace-cdc/millrace/plugin"
)

// conn is a session that ends with its context. Its errors are classed.
type conn struct {
	*client.Session
	unwatch func() bool
	// statusQuery is the statement that shows where the log ends, once it is known.
	statusQuery string
}

// sessionSettings make what the server shows independent of its defaults. A slow Kafka must not end a copy.
const sessionSettings = "SET SESSION sql_mode = '', time_zone = '+00:00', sql_quote_show_create = 1, autocommit = 1, " +
	"max_execution_time = 0, sql_select_limit = 18446744073709551615, net_write_timeout = 3600, wait_timeout = 604800"

// open logs in. With known facts it makes sure that the address still leads to that server.
func (s *source) open(ctx context.Context, known *facts) (*conn, error) {
	session, err := s.server.Open(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{Session: session, unwatch: session.Watch(ctx)}
	if strings.Contains(session.GetServerVersion(), "MariaDB") {
		err = plugin.Fatal(fmt.Errorf("%s is MariaDB, whose binary log this connector does not read", session))
	} else if known != nil {
		var id string
		if id, err = c.value("SELECT @@server_uuid"); err == nil && id != known.uuid {
			err = plugin.Outage(fmt.Errorf("%s is now another server", session))
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// connect opens a session for queries.
func (s *source) connect(ctx context.Context, known *facts) (*conn, error) {
	c, err := s.open(ctx, known)
	if err != nil {
		return nil, err
	}
	if err = c.exec(s.initialStatements...); err == nil {
		// A reader may queue behind DDL that waits for another reader. Giving up frees both, and the application.
		patience := fmt.Sprintf(", lock_wait_timeout = %d", max(int(s.locks.timeout.Seconds()), 1))
		err = c.exec(sessionSettings+patience, "SET NAMES utf8mb4", "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// briefly lends a session for a rare need.
func (t *task) briefly(ctx context.Context, use func(*conn) error) error {
	c, err := t.connect(ctx, t.facts)
	if err != nil {
		return err
	}
	defer c.close()
	return use(c)
}

func (c *conn) close() {
	if c != nil {
		c.unwatch()
		c.Close()
	}
}

func (c *conn) exec(statements ...string) error {
	for _, statement := range statements {
		if _, err := c.rows(statement); err != nil {
			return err
		}
	}
	return nil
}

// rows runs a statement with a short answer. NULL is "".
func (c *conn) rows(statement string) (rows [][]string, _ error) {
	result, err := c.Execute(statement)
	if err != nil {
		return nil, c.Classify(err)
	}
	defer result.Close()
	for i := 0; result.Resultset != nil && i < result.RowNumber(); i++ {
		row := make([]string, result.ColumnNumber())
		for j := range row {
			cell, _ := result.GetString(i, j) // both indexes are in range
			row[j] = strings.Clone(cell)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c *conn) value(query string) (string, error) {
	rows, err := c.rows(query)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// either runs a statement in its newer spelling, or in its older one on a server that lacks that.
func (c *conn) either(newer, older string) (rows [][]string, used string, err error) {
	if rows, err = c.rows(newer); client.ErrorCode(err) != wire.ER_PARSE_ERROR {
		return rows, newer, err
	}
	rows, err = c.rows(older)
	return rows, older, err
}

// facts are the server's settings.
type facts struct {
	uuid      string
	id        int64
	gtids     bool
	variables map[string]string
	// charsets are by the id of a collation.
	charsets map[int]string
}

func (c *conn) facts() (*facts, error) {
	rows, err := c.rows("SHOW GLOBAL VARIABLES WHERE variable_name IN ('server_uuid', 'server_id', 'gtid_mode', 'log_bin', 'binlog_format', 'binlog_row_image', " +
		"'binlog_row_value_options', 'log_replica_updates', 'log_slave_updates', 'lower_case_table_names', 'character_set_server', 'collation_server')")
	if err != nil {
		return nil, err
	}
	f := &facts{variables: map[string]string{}, charsets: map[int]string{}}
	for _, row := range rows {
		f.variables[row[0]] = row[1]
	}
	f.uuid, f.id, f.gtids = f.variables["server_uuid"], number(f.variables["server_id"]), f.variables["gtid_mode"] == "ON"
	rows, err = c.rows("SELECT id, character_set_name FROM information_schema.collations")
	for _, row := range rows {
		f.charsets[int(number(row[0]))] = row[1]
	}
	return f, err
}

// number reads one that the server wrote.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// logStatus is where the log ends, and the databases that it takes or leaves out.
type logStatus struct {
	place
	gtids        binlog.GTIDSet
	only, except string
}

func (c *conn) logStatus() (status logStatus, err error) {
	const older = "SHOW MASTER STATUS"
	if c.statusQuery == "" {
		c.statusQuery = "SHOW BINARY LOG STATUS"
	}
	var rows [][]string
	if rows, c.statusQuery, err = c.either(c.statusQuery, older); err != nil {
		return status, err
	}
	if len(rows) == 0 || len(rows[0]) < 5 {
		return status, plugin.Fatal(fmt.Errorf("%s keeps no binary log: start it with log_bin", c))
	}
	row := rows[0]
	status = logStatus{place: place{row[0], number(row[1])}, only: row[2], except: row[3]}
	status.gtids, err = binlog.ParseGTIDSet(row[4])
	return status, err
}

// logFiles returns the end of each file of the log, oldest first.
func (c *conn) logFiles() (ends []place, _ error) {
	rows, err := c.rows("SHOW BINARY LOGS")
	for _, row := range rows {
		ends = append(ends, place{row[0], number(row[1])})
	}
	return ends, err
}

func (c *conn) gtidSet(variable string) (binlog.GTIDSet, error) {
	text, err := c.value("SELECT @@GLOBAL." + variable)
	if err != nil {
		return nil, err
	}
	return binlog.ParseGTIDSet(text)
}

func (c *conn) isReplica() (bool, error) {
	rows, _, err := c.either("SHOW REPLICA STATUS", "SHOW SLAVE STATUS")
	return len(rows) > 0, err
}

// tables returns those that the user can see.
func (c *conn) tables() (ids []ddl.TableID, _ error) {
	rows, err := c.rows("SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE'")
	for _, row := range rows {
		ids = append(ids, ddl.TableID{Database: row[0], Name: row[1]})
	}
	return ids, err
}

func (s *source) capturedTables(c *conn) (captured []relational.TableID, _ error) {
	all, err := c.tables()
	for _, id := range all {
		wanted, err := s.Captures(tableID(id))
		if err != nil {
			return nil, plugin.Fatal(err)
		}
		if wanted {
			captured = append(captured, tableID(id))
		}
	}
	return captured, err
}

func isMissing(err error) bool {
	return client.ErrorCode(err) == wire.ER_NO_SUCH_TABLE || client.ErrorCode(err) == wire.ER_BAD_DB_ERROR
}

func isDenied(err error) bool {
	switch client.ErrorCode(err) {
	case wire.ER_SPECIFIC_ACCESS_DENIED_ERROR, wire.ER_ACCESS_DENIED_ERROR, wire.ER_DBACCESS_DENIED_ERROR, wire.ER_TABLEACCESS_DENIED_ERROR, wire.ER_COLUMNACCESS_DENIED_ERROR:
		return true
	}
	return false
}

// showCreate returns a table's definition, or "" if there is no such table.
func (c *conn) showCreate(id ddl.TableID) (string, error) {
	rows, err := c.rows("SHOW CREATE TABLE " + id.Quoted())
	switch {
	case isMissing(err):
		return "", nil
	case isDenied(err):
		return "", fmt.Errorf("%w: run %s", err, c.grant("SELECT", id.Quoted()))
	case err != nil:
		return "", err
	}
	return rows[0][1], nil
}

// grant returns the statement that gives the session's user a right.
func (c *conn) grant(right, on string) string {
	account, _ := c.value("SELECT CURRENT_USER()") // the advice is of use without it too
	at := max(strings.LastIndexByte(account, '@'), 0)
	return fmt.Sprintf("GRANT %s ON %s TO %s@%s", right, on, ddl.Quote(account[:at]), ddl.Quote(strings.TrimPrefix(account[at:], "@")))
}

// readLog starts a reader of the log.
func (s *source) readLog(ctx context.Context, known *facts, request binlog.Request) (*binlog.Reader, error) {
	c, err := s.open(ctx, known)
	if err != nil {
		return nil, err
	}
	for variable, seconds := range map[string]int{"net_write_timeout": s.log.writeSeconds, "net_read_timeout": s.log.readSeconds} {
		if seconds > 0 && err == nil {
			err = c.exec(fmt.Sprintf("SET SESSION %s = %d", variable, seconds))
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	defer c.unwatch()
	request.Patience = s.log.patience
	return binlog.Read(c.Session, request)
}
