package stddb

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Writers implements sqldb.Writers.
type Writers struct {
	// Promise is empty if there is none, and Blind, the reason for a gap, if there is no gap.
	Promise, Blind string
	// Note returns a barrier. Nil means that there is no way to see the writers.
	Note func(ctx context.Context, r *sqldb.Range) (sqldb.Barrier, error)
}

// Guarantee implements sqldb.Writers.
func (w Writers) Guarantee() string { return cmp.Or(w.Promise, "none, since "+w.Blind) }

// Gap implements sqldb.Fallible.
func (w Writers) Gap() string { return w.Blind }

// Barrier implements sqldb.Writers.
func (w Writers) Barrier(ctx context.Context, r *sqldb.Range) (sqldb.Barrier, error) {
	if w.Note == nil {
		return func(context.Context) (string, error) { return "", nil }, nil
	}
	return w.Note(ctx, r)
}

// Listing returns the Note that waits for the transactions that a query lists, each as its id and
// its name in messages. It returns nil if the server refuses the query, as it does without the rights.
func (c *Conn) Listing(ctx context.Context, query string) (func(context.Context, *sqldb.Range) (sqldb.Barrier, error), error) {
	if _, err := c.Rows(ctx, query); err != nil {
		return nil, OnlyOutage(err)
	}
	return func(ctx context.Context, _ *sqldb.Range) (sqldb.Barrier, error) {
		noted, err := c.Rows(ctx, query)
		return func(ctx context.Context) (string, error) {
			if len(noted) == 0 {
				return "", nil
			}
			rows, err := c.Rows(ctx, query)
			if err != nil {
				return "", err
			}
			open := map[string]bool{}
			for _, row := range rows {
				open[row.Text(0)] = true
			}
			if noted = slices.DeleteFunc(noted, func(row Row) bool { return !open[row.Text(0)] }); len(noted) == 0 {
				return "", nil
			}
			return noted[0].Text(1), nil
		}, err
	}, nil
}

// OnlyOutage returns err if it is an outage, and otherwise nil.
func OnlyOutage(err error) error {
	if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage {
		return err
	}
	return nil
}
