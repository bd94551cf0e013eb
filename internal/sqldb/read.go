package sqldb

import (
	"context"
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// Reader is the source's part of a connection. Each call sees all that was committed before it began.
type Reader interface {
	// Tables lists the tables and views whose catalog and schema match LIKE patterns, in a stable order.
	Tables(ctx context.Context, catalogPattern, schemaPattern string) ([]Listed, error)
	// OtherNames returns the names besides id.String() that some Java drivers give a table in offsets.
	OtherNames(id TableID) []string
	// Columns describes a relation's rows. It fails if they may not be read.
	Columns(ctx context.Context, r Relation) ([]Column, error)
	// Now reads the database's clock, as the instant that a row stamped now would have in the keys' columns.
	Now(ctx context.Context, keys Keys) (time.Time, error)
	// FindKey runs one of the probes of a [Range] and returns its key, unless there is none.
	FindKey(ctx context.Context, r *Range, probe Probe) (key Key, found bool, err error)
	// Writers returns the means to wait for the transactions that write a relation.
	Writers(ctx context.Context, r Relation, keys Keys) (Writers, error)
	// Scan calls each for the rows of a range, in the order of their keys, and all from
	// one snapshot. It needs little memory, and each may block without holding up writers.
	// An error of each is returned as it is, and then the connection can only be closed.
	Scan(ctx context.Context, r *Range, m Mapping, each func(*Row) error) error
}

// Listed is a table and its type, as JDBC's getTables names it: TABLE, VIEW and so on.
type Listed struct {
	ID   TableID
	Type string
}

// Relation is what is read: a query, or else a table.
type Relation struct {
	Table TableID
	Query string
}

// Keys are the columns that order a relation's rows: first the stamp, then the id. Either or both may be absent.
type Keys struct {
	// Stamps give a row's stamp: the first of them that is not NULL.
	Stamps []Column
	ID     *Column
}

// Stamped reports whether rows are ordered by a stamp.
func (k Keys) Stamped() bool { return len(k.Stamps) > 0 }

// None reports whether rows have no order.
func (k Keys) None() bool { return !k.Stamped() && k.ID == nil }

// Key is a row's place in the order.
type Key struct {
	// Stamp is an instant if its columns are zoned, and otherwise a wall time.
	Stamp time.Time
	ID    int64
}

// Equal reports whether two rows have the same place.
func (k Key) Equal(other Key) bool { return k.ID == other.ID && k.Stamp.Equal(other.Stamp) }

// Row is one row of a scan. The struct is reused for the next; what it points to is not.
type Row struct {
	Schema *data.Schema
	Values []data.Value
	Key    Key
	// Size is roughly the bytes of the values.
	Size int
	// Bad is why the first value that its field cannot hold was refused. Such values are null.
	Bad error
}

// Begin starts the next row in values, which are all null.
func (r *Row) Begin(values []data.Value) { r.Values, r.Size, r.Bad = values, 0, nil }

// Put takes what decoding a column gave, which for NULL is the zero value.
func (r *Row) Put(i int, f *ResultField, v data.Value, err error) {
	switch {
	case err == nil && !v.IsNull():
		r.Values[i] = v
		r.Size += max(8, len(v.Bytes()))
	case r.Bad != nil:
	case err != nil:
		r.Bad = f.Refuse(err)
	default:
		r.Bad = f.Null()
	}
}

// Writers finds the transactions that could still commit a row below a key that is already visible.
type Writers interface {
	// Guarantee says in a sentence which rows that commit late are sure to be read.
	Guarantee() string
	// Barrier notes those that are open now. The range is what will be read once they have ended.
	Barrier(ctx context.Context, r *Range) (Barrier, error)
}

// Fallible is a Writers that may be unable to see some of them.
type Fallible interface {
	// Gap says why a row can be missed and what to do about it, or nothing if none can.
	Gap() string
}

// Barrier names one of the noted transactions that is still open, or returns "" once all have ended.
type Barrier func(ctx context.Context) (blocker string, err error)
