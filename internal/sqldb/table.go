package sqldb

import (
	"slices"
	"strings"
)

// TableID names a table as the database's catalog spells it. Parts that the database lacks are empty.
type TableID struct{ Catalog, Schema, Name string }

func (id TableID) join(spell func(string) string) string {
	var parts []string
	for _, part := range []string{id.Catalog, id.Schema} {
		if part != "" {
			parts = append(parts, spell(part))
		}
	}
	return strings.Join(append(parts, spell(id.Name)), ".")
}

// String joins the parts with dots and no quotes, as offsets and messages show a table.
func (id TableID) String() string { return id.join(func(s string) string { return s }) }

// Quoted joins the parts in standard SQL's quotes.
func (id TableID) Quoted() string { return id.join(Quote) }

// Quote puts a name in standard SQL's quotes.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Quoting is the option quote.sql.identifiers.
//
// Statements quote every name under either value, so that a name is never read as
// SQL. What QuoteNever changes is letter case: a name that the user gives is first
// folded, as the database folds a name without quotes.
type Quoting uint8

// The values of quote.sql.identifiers.
const (
	QuoteAlways Quoting = iota
	QuoteNever
)

// Table describes a table or a view.
type Table struct {
	// ID is complete, even if the table was asked for by its bare name.
	ID      TableID
	View    bool
	Columns []Column
	// PrimaryKey names the key's columns in the key's order.
	PrimaryKey []string
}

// Column describes a column of a table or of a query's result.
type Column struct {
	Name string
	// TypeName is the type as the database spells it, such as numeric(10,2).
	TypeName string
	// TypeID is the dialect's own code for the type under any domain: in PostgreSQL, its OID.
	TypeID uint32
	// TypeModifier is the dialect's own code for the length or precision of that type.
	TypeModifier int32
	Kind         Kind
	// Precision is a number's digits and Scale those after its point. Precision is 0
	// if they are not declared. For a timestamp, Scale is the digits of a second.
	Precision, Scale int
	// Zoned timestamps are instants. The others are wall times in db.timezone.
	Zoned    bool
	Nullable bool
	// HasDefault says that an insert may leave the column out and get a value.
	HasDefault    bool
	AutoIncrement bool
	// Generated columns are computed from others and cannot be written.
	Generated bool
}

// Kind is a family of column types, as Java's drivers and dialects group them.
type Kind uint8

// The kinds of column.
const (
	// KindOther is a type without a counterpart in Connect. It is read as text.
	KindOther Kind = iota
	KindBool
	KindInt8
	KindInt16
	KindInt32
	KindInt64
	KindFloat32
	KindFloat64
	// KindNumeric is subject to the option numeric.mapping, and KindDecimal is not.
	KindNumeric
	KindDecimal
	KindText
	KindBytes
	KindDate
	KindTime
	KindTimestamp
)

// IsInt reports whether k is one of the four integer kinds.
func (k Kind) IsInt() bool { return k >= KindInt8 && k <= KindInt64 }

// FindColumn returns the position of the column with that name, or else of the
// first that differs from it in letter case only, or else -1.
func FindColumn(columns []Column, name string) int {
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}
