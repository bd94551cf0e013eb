package relational

import (
	"context"

	"github.com/millrace-cdc/millrace/data"
)

// Key is a place in a table: the values of some columns, as valid UTF-8 that the connector alone reads. It is stored in offsets.
type Key []string

// Query selects rows.
type Query struct {
	Table *Table
	// By are the columns that order the rows and that keys hold. Without any, rows come in no order.
	By []int
	// After and Through bound the rows; nil is no bound.
	After, Through Key
	// Where is a user's condition, and Select a user's statement that takes the table's place.
	Where, Select string
	// Limit is the most rows; 0 is none.
	Limit int
}

// Row is a row that was read.
type Row struct {
	// Values has one for each column of the table, and is nil after the last row.
	Values []data.Value
	// Bytes and Fault are as in a [Change].
	Bytes int
	Fault error
}

// Cursor yields the rows of a query.
type Cursor interface {
	// Next carves the next row from slab.
	Next(slab *data.Slab) (Row, error)
	// Key returns the place of the row that Next has just returned.
	Key() Key
	// Close is called once. Unless the rows were read to their end, the reader is not used again.
	Close()
}

// Reader is a connection that reads tables. One goroutine at a time uses it. Its errors are classed for plugin.Source.Run.
type Reader interface {
	// Describe returns a table as the reader sees it, or nil if it does not exist.
	Describe(ctx context.Context, id TableID) (*Table, error)
	// Estimate returns roughly how many rows a table has, or 0.
	Estimate(ctx context.Context, id TableID) (int64, error)
	// Bound returns the key of the Limit-th row of a query, or nil if it has fewer. With Limit 0 it is the last row's.
	Bound(ctx context.Context, q Query) (Key, error)
	Scan(ctx context.Context, q Query) (Cursor, error)
	// Source returns a new source block for rows of t. The capture sets its snapshot field.
	Source(t *Table) []data.Value
}

// Snapshot is the database at one moment.
type Snapshot struct {
	// Open returns a reader of that moment. It is called up to [Settings.Readers] times, and the connector closes the readers after the copy.
	Open func(ctx context.Context) (Reader, error)
	// At is where the stream will go on from. Its Offset is stored with the copy's progress.
	At Checkpoint
}

// Live is a reader of current rows, for incremental snapshots. It is used only while the stream waits between transactions.
type Live interface {
	Reader
	// Settle returns once every change that the capture has been given is visible to queries.
	Settle(ctx context.Context) error
	// Mark notes where the log ends now. Between transactions, passed reports whether the capture has been given every change up to there.
	Mark(ctx context.Context) (passed func() bool, err error)
}
