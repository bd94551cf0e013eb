package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// statement is the text around a shape's values: a head, rows joined by commas, and a tail.
type statement struct {
	into       *destination
	head, tail string
	row        template
	// maxRows is how many rows may share a head and a tail.
	maxRows int
	// results is how many statements one head and tail make.
	results int
	// guarded says that an overflow is the upsert's own signal. See onDuplicate.
	guarded bool
}

// template is text with values in between.
type template struct {
	texts  []string
	fields []int
	// literals are by field, and so is required: the name of a column that must not be sent NULL.
	literals []literal
	required []string
}

// hole stands for a value while a statement is put together. No name can hold it.
const hole = "\x00"

func (t *template) hole(field int) string {
	t.fields = append(t.fields, field)
	return hole
}

func (t *template) holes(n int) string {
	holes := make([]string, n)
	for i := range holes {
		holes[i] = t.hole(i)
	}
	return "(" + strings.Join(holes, ",") + ")"
}

func (t *template) appendRow(dst []byte, row []data.Value) ([]byte, error) {
	for i, field := range t.fields {
		dst = append(dst, t.texts[i]...)
		switch v := row[field]; {
		case !v.IsNull():
			dst = t.literals[field](dst, v)
		case t.required[field] != "":
			return dst, fmt.Errorf("column %s cannot be null", t.required[field])
		default:
			dst = append(dst, "NULL"...)
		}
	}
	return append(dst, t.texts[len(t.fields)]...), nil
}

const (
	maxInsertRows = 1 << 20
	// maxDeleteRows keeps a list of keys short enough for the planner to use the index.
	maxDeleteRows = 1000
)

// Compile implements sqldb.Destination.
func (d *destination) Compile(shape sqldb.Shape) (*sqldb.Statement, error) {
	s := &statement{into: d, maxRows: 1, results: 1}
	compiled := &sqldb.Statement{ExactKeys: true, Native: s}
	t := &s.row
	t.required = make([]string, len(shape.Fields))
	for i, f := range shape.Fields {
		column, detail := d.table.Columns[shape.Columns[i]], d.table.details[shape.Columns[i]]
		fit, literal := d.codecFor(f, detail)
		compiled.Fits, t.literals = append(compiled.Fits, fit), append(t.literals, literal)
		if i < shape.Keys && !detail.comparesExactly() {
			compiled.ExactKeys = false
		}
		if column.Zoned && !column.Nullable { // some servers would store the present time instead
			t.required[i] = sqldb.Quote(column.Name)
		}
	}
	t.texts = strings.Split(d.compose(s, shape), hole)
	return compiled, nil
}

// compose fills in the statement, and returns the text of a row.
func (d *destination) compose(s *statement, shape sqldb.Shape) (row string) {
	table, names, t := d.table.ID.Quoted(), shape.ColumnNames(&d.table.Table), &s.row
	switch shape.Op {
	case sqldb.OpClear:
		return "DELETE FROM " + table
	case sqldb.OpUpdate:
		set := sqldb.Equations(names, shape.Keys, len(names), "", ", ", t.hole)
		if set == "" {
			set = sqldb.Quote(names[0]) + " = " + sqldb.Quote(names[0])
		}
		return "UPDATE " + table + " SET " + set + " WHERE " + sqldb.Equations(names, 0, shape.Keys, "", " AND ", t.hole)
	case sqldb.OpMove:
		key := make([]string, shape.Keys)
		for i := range key {
			key[i] = sqldb.Quote(names[i])
		}
		both := sqldb.MoveStatements(table, key, func(_, field int) string { return t.hole(field) })
		s.results = len(both)
		return both[0] + ";" + both[1]
	case sqldb.OpDelete:
		if d.layout.Linked { // a list would be deleted in the order of the index
			return "DELETE FROM " + table + " WHERE " + sqldb.Equations(names, 0, shape.Keys, "", " AND ", t.hole)
		}
		s.head, s.tail, s.maxRows = "DELETE FROM "+table+" WHERE ("+sqldb.QuoteList(names[:shape.Keys])+") IN (", ")", maxDeleteRows
		return t.holes(shape.Keys)
	default:
		s.head, s.maxRows = "INSERT INTO "+table+" ("+sqldb.QuoteList(names)+") VALUES ", maxInsertRows
		if shape.Op == sqldb.OpUpsert {
			s.guarded = d.table.View || d.table.uniqueIndexes > 1
			s.tail = onDuplicate(names, shape.Keys, s.guarded)
		}
		return t.holes(len(names))
	}
}

// onDuplicate returns the clause that makes an INSERT an upsert. It fires on a conflict in any
// unique index, and would then overwrite a row with another key. A guarded one fails instead,
// by overflowing, which is the one error that an expression can raise at will.
func onDuplicate(names []string, keys int, guarded bool) string {
	given := func(i int) string { return "VALUES(" + sqldb.Quote(names[i]) + ")" }
	first := sqldb.Quote(names[0])
	var terms []string
	switch {
	case guarded:
		terms = append(terms, fmt.Sprintf("%[1]s = IF(EXP(IF(%[2]s, 0, 1000)), %[1]s, %[1]s)", first, sqldb.Equations(names, 0, keys, "", " AND ", given)))
	case keys == len(names):
		terms = append(terms, first+" = "+first)
	}
	if keys < len(names) {
		terms = append(terms, sqldb.Equations(names, keys, len(names), "", ", ", given))
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(terms, ", ")
}

// comparesExactly reports whether two values of the column are equal only if their fitted forms are.
func (c columnDetail) comparesExactly() bool {
	if c.collation != "" {
		return c.base == "varchar" && (strings.HasSuffix(c.collation, "_0900_bin") || strings.HasSuffix(c.collation, "_nopad_bin"))
	}
	return slices.Contains([]string{"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "date", "time", "datetime", "timestamp", "varbinary"}, c.base)
}
