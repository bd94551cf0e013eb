package sqldb

import (
	"context"
	"errors"

	"github.com/millrace-cdc/millrace/data"
)

// Writer is the sink's part of a connection.
type Writer interface {
	// Loader returns the connection's writing side. Call it once.
	Loader(clock WriteClock) Loader
}

// Loader writes sets of rows. Its errors never show a row's contents.
type Loader interface {
	// Spell returns the catalog's spelling of a name that the user or a record
	// gave, or says why the database cannot have that name.
	Spell(name string) (string, error)
	// Inspect returns a table as it is now, or an error that wraps [ErrNoTable].
	Inspect(ctx context.Context, id TableID) (Destination, error)
	// Create makes a table with a column for each field, and the named primary key.
	Create(ctx context.Context, id TableID, fields []Input, key []string) error
	// Lacks returns those of the rights that the user does not have. The right
	// CREATE is about a table that does not exist, and the others about one that does.
	Lacks(ctx context.Context, id TableID, rights ...Right) ([]Right, error)
	// Apply writes the sets in order, in one transaction. A bad record's index,
	// if it is known, is that of its set. If a table is no longer as it was
	// inspected, nothing is written, and the error may be [ErrChanged] or any other.
	// The bad record of a foreign key, at either of its ends, wraps [ErrForeignKey].
	Apply(ctx context.Context, sets []Set) error
	// Close releases what the loader holds, and then closes its connection.
	Close()
}

// ArrayLoader is the Loader of a database with array columns. No other is given arrays.
type ArrayLoader interface {
	// HoldsArrays reports whether a column of a destination is an array.
	HoldsArrays(d Destination, column int) bool
}

var (
	// ErrChanged says that a table was altered since it was inspected.
	ErrChanged = errors.New("a table was altered while it was being written")
	// ErrForeignKey says that a row's parent is missing, or that its children are still there.
	ErrForeignKey = errors.New("a foreign key is violated")
	// ErrUnmatched is the bad record of a set with MustMatch that found too few rows.
	ErrUnmatched = errors.New("the table has no row with the record's key")
)

// Right is a privilege, under its name in GRANT.
type Right string

// The rights that writing may need.
const (
	RightSelect Right = "SELECT"
	RightInsert Right = "INSERT"
	RightUpdate Right = "UPDATE"
	RightDelete Right = "DELETE"
	RightCreate Right = "CREATE"
)

// Destination is a table as it was when it was inspected.
type Destination interface {
	Layout() *Layout
	// Add adds a column that allows NULL.
	Add(ctx context.Context, f Input) error
	// Compile prepares to write rows of one shape.
	Compile(shape Shape) (*Statement, error)
}

// Layout is what the sink needs to know of a table.
type Layout struct {
	*Table
	// Version differs after the table was altered or made again.
	Version string
	// Unique holds the sets of columns that an upsert can match on.
	Unique [][]string
	// Linked says that foreign keys, triggers or rules may tie a row to others,
	// so that every write must happen, and in the order of the topic.
	Linked bool
}

// Op is what a statement does with each row.
type Op uint8

// The operations.
const (
	OpInsert Op = iota
	OpUpsert
	OpUpdate
	OpDelete
	// OpMove gives rows new keys, one row after another. The fields are the old key
	// and then the new one, so each column occurs twice. See [MoveStatements].
	OpMove
	// OpClear deletes all rows, within the transaction. It has no fields, and its set has one empty row.
	OpClear
)

// Shape is an operation and the values that each of its rows holds.
type Shape struct {
	Op Op
	// Fields are the row's values, and Columns the position of each one's column in the table.
	Fields  []Input
	Columns []int
	// Keys is how many fields, from the first, make the key. That of an upsert is one of Layout.Unique.
	Keys int
}

// Statement is a compiled shape.
type Statement struct {
	// Fits holds a Fit for each field.
	Fits []Fit
	// ExactKeys says that two keys match in the database only if their fitted values
	// are equal, which a collation that ignores case or trailing spaces undoes.
	ExactKeys bool
	// Native is the dialect's own part.
	Native any
}

// Set is the rows of one statement, with their values fitted. Except in an
// insert or a move, no two of them have equal keys.
type Set struct {
	*Statement
	Rows [][]data.Value
	// MustMatch makes an update fail with [ErrUnmatched] if it finds fewer rows than
	// the set has. A row that it finds and leaves as it was counts as found.
	MustMatch bool
}
