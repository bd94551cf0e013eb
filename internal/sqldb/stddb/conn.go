// Package stddb is what dialects share whose drivers implement the interfaces of
// database/sql/driver: one connection, the scan of a range, and the frame of a write.
//
// It calls the driver directly. The pool, locks and conversions of database/sql
// would only be in the way of a connection that one goroutine owns.
package stddb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// Conn is one connection. Its errors are classed.
type Conn struct {
	// Driver is for what only one driver can do. Use it inside [Conn.Do].
	Driver driver.Conn

	line    *line
	server  string
	product *Product
}

// Product is a kind of database server.
type Product struct {
	Name string
	// Refusal reads an error that the server sent. It returns nil for any other.
	Refusal func(err error) *Refusal
	// Untrusted is the way out when the server's certificate is not trusted.
	Untrusted string
}

// Refusal is an error that the server sent.
type Refusal struct {
	// Code is the server's name for the error, such as ORA-00001.
	Code  string
	Class plugin.Class
	// Text is what the server said, or what the dialect says in its place.
	Text string
	// Discreet says that Text is sure to hold no contents of a row.
	Discreet bool
	// Is names the error of package sqldb that it stands for, if any.
	Is error
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Text }
func (r *Refusal) Unwrap() error { return r.Is }

// Do runs a call to the driver and classes its error. If the context ends first, the socket is
// closed: asking the server to cancel, as the drivers would, waits for ever on one that is gone.
func (c *Conn) Do(ctx context.Context, call func(context.Context) error) error {
	if ctx.Err() != nil {
		return plugin.Outage(ctx.Err())
	}
	stop := context.AfterFunc(ctx, c.line.cut)
	err := call(context.WithoutCancel(ctx))
	if !stop() {
		return plugin.Outage(ctx.Err())
	}
	// This comes first, since a driver may pass on the end of the stream as the end of the rows.
	if c.line.isBroken() || errors.Is(err, driver.ErrBadConn) {
		return plugin.Outage(fmt.Errorf("lost the connection to %s", c.server))
	}
	if err == nil {
		return nil
	}
	switch refusal := c.product.Refusal(err); {
	case refusal == nil:
		return plugin.Fatal(err)
	case refusal.Class == plugin.ClassOutage:
		return plugin.Outage(refusal)
	case refusal.Class == plugin.ClassBadRecord:
		return plugin.BadRecord(refusal)
	default:
		return plugin.Fatal(refusal)
	}
}

// Named is an argument that a statement refers to by name.
type Named struct {
	Name  string
	Value any
}

func (c *Conn) run(ctx context.Context, text string, args []any, use func(context.Context, driver.Stmt, []driver.NamedValue) error) error {
	return c.Do(ctx, func(ctx context.Context) error {
		statement, err := c.Driver.Prepare(text)
		if err != nil {
			return err
		}
		defer statement.Close()
		values := make([]driver.NamedValue, len(args))
		for i, arg := range args {
			values[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
			if named, ok := arg.(Named); ok {
				values[i].Name, values[i].Value = named.Name, named.Value
			}
			if err := c.Driver.(driver.NamedValueChecker).CheckNamedValue(&values[i]); err != nil {
				return err
			}
		}
		return use(ctx, statement, values)
	})
}

// Exec runs a statement and returns the driver's count of the rows that it changed.
func (c *Conn) Exec(ctx context.Context, text string, args ...any) (changed int64, err error) {
	err = c.run(ctx, text, args, func(ctx context.Context, statement driver.Stmt, values []driver.NamedValue) error {
		result, err := statement.(driver.StmtExecContext).ExecContext(ctx, values)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

func (c *Conn) query(ctx context.Context, text string, args []any, read func(driver.Rows) error) error {
	return c.run(ctx, text, args, func(ctx context.Context, statement driver.Stmt, values []driver.NamedValue) error {
		rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, values)
		if err != nil {
			return err
		}
		defer rows.Close()
		return read(rows)
	})
}

// Rows runs a query whose result is small.
func (c *Conn) Rows(ctx context.Context, text string, args ...any) (all []Row, err error) {
	err = c.query(ctx, text, args, func(rows driver.Rows) error {
		for {
			row := make(Row, len(rows.Columns()))
			if err := rows.Next(row); err != nil {
				return unlessEnd(err)
			}
			all = append(all, row)
		}
	})
	return all, err
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Row runs a query whose result is one row. Without a row, the result is all NULL.
func (c *Conn) Row(ctx context.Context, text string, args ...any) (Row, error) {
	rows, err := c.Rows(ctx, text, args...)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

// Abandon closes the socket, for when the driver is left in the middle of a message.
func (c *Conn) Abandon() { c.line.cut() }

// Close ends the connection. The goodbye gets a second.
func (c *Conn) Close() {
	defer time.AfterFunc(time.Second, c.line.cut).Stop()
	c.Driver.Close()
	c.line.cut()
}

// Row is a row from the catalog. Its methods read NULL as the zero value.
type Row []driver.Value

// Value returns a column as the driver gave it.
func (r Row) Value(i int) driver.Value {
	if i >= len(r) {
		return nil
	}
	return r[i]
}

// Text returns a column that is a string or a number.
func (r Row) Text(i int) string {
	switch v := r.Value(i).(type) {
	case nil:
		return ""
	case []byte:
		return string(v)
	default:
		return fmt.Sprint(v)
	}
}

// Int returns a column that is a whole number.
func (r Row) Int(i int) int {
	n, _ := strconv.Atoi(r.Text(i))
	return n
}

// Bool returns a column that is a boolean, or a number with 0 for false.
func (r Row) Bool(i int) bool { return r.Value(i) == true || r.Int(i) != 0 }
