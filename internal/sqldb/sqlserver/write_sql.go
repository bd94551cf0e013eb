package sqlserver

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const (
	// Staging is the temporary table that takes a bulk copy.
	Staging = "#millrace_rows"
	// Matched is the variable in which an update leaves the number of rows that it found.
	Matched = "matched"

	// keyLocks keep another writer from inserting a key between the update that misses it and the insert.
	keyLocks = " WITH (UPDLOCK, SERIALIZABLE)"
	// rowOrder is the column that numbers the rows. Like the others of a source, its name is none that a table would have.
	rowOrder = "millrace_order"
)

// Script writes rows of one shape. They come from a source: the staging table, or a list of arguments.
type Script struct {
	Carriers []Carrier
	// ExactKeys is that of sqldb.Statement.
	ExactKeys bool

	shape sqldb.Shape
	table *Table
	names []string
}

// Compile makes the script for a shape.
func Compile(t *Table, shape sqldb.Shape, clock sqldb.WriteClock) *Script {
	s := &Script{ExactKeys: true, shape: shape, table: t, names: shape.ColumnNames(t.Table)}
	for i, place := range shape.Columns {
		col := t.Columns[place]
		s.Carriers = append(s.Carriers, carrierFor(shape.Fields[i], col, t.Collations[place], clock))
		// Even under a binary collation, trailing spaces and zero bytes do not count.
		if padded := col.Kind == sqldb.KindText && col.TypeName != "uniqueidentifier" || col.Kind == sqldb.KindBytes; i < shape.Keys && (padded || col.Kind == sqldb.KindOther) {
			s.ExactKeys = false
		}
	}
	return s
}

// SourceColumns names a source's columns: the row's number, and then its values.
func (s *Script) SourceColumns() []string {
	names := []string{rowOrder}
	for i := range s.Carriers {
		names = append(names, "millrace_"+strconv.Itoa(i))
	}
	return names
}

// CreateStaging returns the statement that makes the staging table.
func (s *Script) CreateStaging() string {
	definitions := s.SourceColumns()
	definitions[0] += " int NULL"
	for i, c := range s.Carriers {
		definitions[i+1] += " " + c.staged + c.collation + " NULL"
	}
	return "CREATE TABLE " + Staging + " (" + strings.Join(definitions, ", ") + ")"
}

// FromStaging returns the statements that write the rows in the staging table.
func (s *Script) FromStaging() []string { return s.statements(Staging+" millrace_row", true) }

// FromArguments returns the statements that write rows whose values are @p1, @p2 and so on. A move takes one row.
func (s *Script) FromArguments(rows int) []string {
	argument := func(row, field int) string {
		c := s.Carriers[field]
		return fmt.Sprintf("CAST(@p%d AS %s)%s", row*len(s.Carriers)+field+1, c.staged, c.collation)
	}
	if s.shape.Op == sqldb.OpMove {
		names := make([]string, s.shape.Keys)
		for i := range names {
			names[i] = sqldb.Quote(s.names[i])
		}
		both := sqldb.MoveStatements(s.table.name(), names, func(_, field int) string { return s.Carriers[field].converted(argument(0, field)) })
		return both[:]
	}
	list := make([]string, rows)
	for row := range list {
		values := []string{strconv.Itoa(row)}
		for field := range s.Carriers {
			values = append(values, argument(row, field))
		}
		list[row] = "(" + strings.Join(values, ", ") + ")"
	}
	return s.statements("(VALUES "+strings.Join(list, ", ")+") millrace_row ("+strings.Join(s.SourceColumns(), ", ")+")", rows > 1)
}

// converted gives a staged value its column's type. Otherwise the server would convert the column to compare them, and use no index.
func (c Carrier) converted(staged string) string {
	if c.cast == "" {
		return staged
	}
	return "CAST(" + staged + " AS " + c.cast + ")"
}

// statements has no MERGE, whose faults with triggers, foreign keys and indexed views an UPDATE and an INSERT are free of.
func (s *Script) statements(source string, many bool) (all []string) {
	table, keys := s.table.name(), s.shape.Keys
	var values, assignments []string
	for i, name := range s.SourceColumns()[1:] {
		values = append(values, s.Carriers[i].converted("millrace_row."+name))
		if i >= keys && !s.isIdentity(s.shape.Columns[i]) { // an identity cannot be updated
			assignments = append(assignments, sqldb.Quote(s.names[i])+" = "+values[i])
		}
	}
	sameKey := sqldb.Equations(s.names, 0, keys, "", " AND ", func(i int) string { return values[i] })
	update := " SET " + strings.Join(assignments, ", ") + " FROM " + source + " WHERE " + sameKey
	insert := "INSERT INTO " + table + " (" + sqldb.QuoteList(s.names) + ") SELECT " + strings.Join(values, ", ") + " FROM " + source

	switch s.shape.Op {
	case sqldb.OpClear:
		return []string{"DELETE FROM " + table}
	case sqldb.OpDelete:
		return []string{"DELETE FROM " + table + " WHERE EXISTS (SELECT 1 FROM " + source + " WHERE " + sameKey + ")"}
	case sqldb.OpUpdate:
		if len(assignments) == 0 {
			return []string{"SET @" + Matched + " = (SELECT COUNT(*) FROM " + table + ", " + source + " WHERE " + sameKey + ")"}
		}
		return []string{"UPDATE " + table + update, "SET @" + Matched + " = @@ROWCOUNT"}
	case sqldb.OpUpsert:
		if many && !s.ExactKeys { // of two rows for one key, an UPDATE would take either
			all = append(all, fmt.Sprintf("IF EXISTS (SELECT 1 FROM %s GROUP BY %s HAVING COUNT(*) > 1) THROW %d, 'two rows have one key', 1",
				source, strings.Join(values[:keys], ", "), firstUserError))
		}
		if len(assignments) > 0 {
			all = append(all, "UPDATE "+table+keyLocks+update)
		}
		insert += " WHERE NOT EXISTS (SELECT 1 FROM " + table + keyLocks + " WHERE " + sameKey + ")"
	}
	if slices.ContainsFunc(s.shape.Columns, s.isIdentity) {
		return append(all, "SET IDENTITY_INSERT "+table+" ON", insert, "SET IDENTITY_INSERT "+table+" OFF")
	}
	if slices.ContainsFunc(s.table.Columns, func(col sqldb.Column) bool { return col.AutoIncrement }) {
		insert += " ORDER BY " + rowOrder // identities are drawn in this order
	}
	return append(all, insert)
}

func (s *Script) isIdentity(column int) bool { return s.table.Columns[column].AutoIncrement }
