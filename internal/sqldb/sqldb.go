// Package sqldb is what the JDBC source and sink know of databases: the connection
// options, JDBC URLs, table names, and the interface that each dialect implements
// on its own driver. Package dialects lists the dialects.
//
// Every error of a [Conn] is classed: an outage if the database may come back, a
// bad record if it rejected a value, and otherwise fatal.
package sqldb

import (
	"context"
	"errors"
	"time"
)

// Dialect is one kind of database.
type Dialect struct {
	// Name is the product's name.
	Name string
	// Subprotocol is the word after "jdbc:" in its URLs.
	Subprotocol string
	// OtherSubprotocols are the words of other Java drivers for it.
	OtherSubprotocols []string
	// JavaName is its name in the option dialect.name.
	JavaName string
	// Configure reads the URL and takes the properties that it knows. It reports
	// what is wrong through the target, and then its result is not used.
	Configure func(t *Target) ConnectFunc
}

// ConnectFunc opens a connection.
type ConnectFunc func(ctx context.Context, access Access) (Conn, error)

// Access says what a connection is for.
type Access uint8

// The kinds of access.
const (
	// ForReading never creates a database. If its file is missing, the error is an outage that wraps [io/fs.ErrNotExist].
	ForReading Access = iota
	// ForWriting creates a database file that is missing.
	ForWriting
)

// Conn is one connection, for one goroutine at a time. After an outage, or a call
// that its context cut short, it can only be closed.
type Conn interface {
	Reader
	Writer
	// Describe returns a table or view, or an error that wraps [ErrNoTable].
	// A name without a schema is looked up as a statement would look it up.
	Describe(ctx context.Context, id TableID) (*Table, error)
	// Close ends the connection and rolls back what is open.
	Close()
}

// ErrNoTable says that a table does not exist.
var ErrNoTable = errors.New("no such table")

// ErrDenied says that the user lacks the right to read a relation.
var ErrDenied = errors.New("the user may not read it")

// Settings are the options that shape statements and values.
type Settings struct {
	// Zone is the time zone of the columns that have none of their own.
	Zone *time.Location
	// Quoting says how names stand in statements.
	Quoting Quoting
}

// DB is a configured database.
type DB struct {
	Settings
	// Dialect is the zero Dialect, and Connect is nil, if the URL has a fault.
	Dialect Dialect
	Connect ConnectFunc
}
