// Package ddl follows the definitions of a MySQL server's tables through the
// statements in its binary log.
//
// The server has accepted each statement, so the parser validates nothing: it reads
// what shapes a row and steps over the rest. It keeps type names, defaults and labels
// as they were spelled, because Debezium's schemas and history show them so.
package ddl

import (
	"maps"
	"slices"
	"strings"
)

// TableID names a table.
type TableID struct{ Database, Name string }

func (id TableID) String() string { return id.Database + "." + id.Name }

// Quoted returns the name as SQL.
func (id TableID) Quoted() string { return Quote(id.Database) + "." + Quote(id.Name) }

// Quote returns an identifier as SQL.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Table is a table's definition. It does not change once it is in a [Schema].
type Table struct {
	ID      TableID
	Charset string
	Comment *string
	Columns []Column
	// Key is the primary key or, failing that, the first unique index without nullable columns.
	Key []string
	// KeyIndex is the name of that unique index.
	KeyIndex string
}

// Unset is the length or scale of a column whose type names none.
const Unset = -1

// Column is a column's definition.
type Column struct {
	Name string
	// Type is its name as spelled, in upper case, with UNSIGNED and the like.
	Type          string
	Charset       string
	Length, Scale int
	// Labels are those of an ENUM or SET, each as a string literal.
	Labels   []string
	Optional bool
	// Automatic is AUTO_INCREMENT or ON UPDATE.
	Automatic bool
	// HasDefault with a nil Default is NULL or an expression. A string is given as written between its quotes.
	HasDefault bool
	Default    *string
	Comment    *string
}

// Column returns the index of a column, or -1. Letter case does not count.
func (t *Table) Column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

func (t *Table) copyAs(id TableID) *Table {
	c := *t
	c.ID, c.Columns, c.Key = id, slices.Clone(t.Columns), slices.Clone(t.Key)
	return &c
}

// Schema is the tables of a server, as far as they are known.
type Schema struct {
	// ServerCharset is that of databases that name none.
	ServerCharset string

	foldCase bool
	tables   map[TableID]*Table
	charsets map[string]string // of databases
}

// NewSchema returns an empty schema. With foldCase, the names of tables and databases match in any letter case.
func NewSchema(serverCharset string, foldCase bool) *Schema {
	return &Schema{ServerCharset: serverCharset, foldCase: foldCase, tables: map[TableID]*Table{}, charsets: map[string]string{}}
}

func (s *Schema) fold(name string) string {
	if s.foldCase {
		return strings.ToLower(name)
	}
	return name
}

func (s *Schema) key(id TableID) TableID { return TableID{s.fold(id.Database), s.fold(id.Name)} }

// Same reports whether two names are of one table.
func (s *Schema) Same(a, b TableID) bool { return s.key(a) == s.key(b) }

// Table returns a definition, or nil.
func (s *Schema) Table(id TableID) *Table { return s.tables[s.key(id)] }

// Tables returns all definitions, in the order of their names.
func (s *Schema) Tables() []*Table {
	return slices.SortedFunc(maps.Values(s.tables), func(a, b *Table) int { return strings.Compare(a.ID.String(), b.ID.String()) })
}

// Put adds or replaces a definition.
func (s *Schema) Put(t *Table) { s.tables[s.key(t.ID)] = t }

// Remove forgets a table.
func (s *Schema) Remove(id TableID) { delete(s.tables, s.key(id)) }

func (s *Schema) dropDatabase(name string) {
	name = s.fold(name)
	delete(s.charsets, name)
	maps.DeleteFunc(s.tables, func(id TableID, _ *Table) bool { return id.Database == name })
}

// Action is what a statement did.
type Action string

// The actions. The first three are named as in a schema history.
const (
	Create   Action = "CREATE"
	Alter    Action = "ALTER"
	Drop     Action = "DROP"
	Truncate Action = "TRUNCATE"
	// OnDatabase is a statement about a database or the session.
	OnDatabase Action = "DATABASE"
)

// Change is one effect of a statement.
type Change struct {
	Action Action
	// ID has no Name for OnDatabase.
	ID TableID
	// Table is the definition after Create or Alter. It is nil if it came of a table that is not known.
	Table *Table
	// Previous is the name before a rename.
	Previous *TableID
	// Text is the part of the statement that had this effect.
	Text string
}
