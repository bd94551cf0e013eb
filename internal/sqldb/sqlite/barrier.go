package sqlite

import (
	"context"
	"errors"
	"strconv"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// writers relies on there being one writer at a time. Its ids are above all that
// are visible, but its stamps may equal the highest visible one.
type writers struct {
	conn      *conn
	stamped   bool
	guarantee string
}

// Writers implements sqldb.Reader.
func (c *conn) Writers(_ context.Context, _ sqldb.Relation, keys sqldb.Keys) (sqldb.Writers, error) {
	var readOnly bool
	err := c.db.Raw(func(driver any) (err error) {
		readOnly, err = driver.(interface {
			IsReadOnly(schema string) (bool, error)
		}).IsReadOnly("main")
		return err
	})
	w := &writers{conn: c, stamped: keys.Stamped()}
	switch {
	case !w.stamped:
		w.guarantee = "no row is missed whose id is above all earlier ones, which AUTOINCREMENT ensures even after deletes"
	case readOnly:
		w.guarantee = "a row that commits late can be missed if its stamp equals an earlier row's, since the writer cannot be seen without write access to the file"
	default:
		w.guarantee = "no row is missed whose stamp its own transaction took from the clock; reads wait for the writer"
	}
	return w, c.classify(err)
}

// Guarantee implements sqldb.Writers.
func (w *writers) Guarantee() string { return w.guarantee }

// Barrier implements sqldb.Writers. The writer has ended once anybody has committed, or the write lock is free.
func (w *writers) Barrier(ctx context.Context, _ *sqldb.Range) (sqldb.Barrier, error) {
	if !w.stamped {
		return func(context.Context) (string, error) { return "", nil }, nil
	}
	noted, err := w.conn.dataVersion(ctx)
	return func(ctx context.Context) (string, error) {
		if version, err := w.conn.dataVersion(ctx); err != nil || version != noted {
			return "", err
		}
		err := w.conn.touchWriteLock(ctx)
		if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage {
			return "the transaction that holds the database's write lock", nil
		}
		return "", err
	}, err
}

func (c *conn) dataVersion(ctx context.Context) (version int64, err error) {
	err = c.db.QueryRowContext(ctx, "PRAGMA data_version").Scan(&version)
	return version, c.classify(err)
}

// touchWriteLock takes the write lock and lets it go. It does not wait for it, so that other tables can go on.
func (c *conn) touchWriteLock(ctx context.Context) error {
	var timeout int
	if err := c.db.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&timeout); err != nil {
		return c.classify(err)
	}
	_, touched := c.db.ExecContext(ctx, "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; ROLLBACK")
	_, restored := c.db.ExecContext(ctx, "PRAGMA busy_timeout = "+strconv.Itoa(timeout))
	return c.classify(errors.Join(touched, restored))
}
