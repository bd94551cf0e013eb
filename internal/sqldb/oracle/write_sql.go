package oracle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	goora "github.com/sijms/go-ora/v2"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// Script writes rows of one shape.
type Script struct {
	// Steps are to be run in turn for each row. With only one, many rows can be bound at once.
	Steps []Step
	// Fits and ExactKeys are those of sqldb.Statement.
	Fits      []sqldb.Fit
	ExactKeys bool

	carriers []carrier
}

// Step is a statement, and the field that each of its placeholders takes. Oracle binds them in the order of the text.
type Step struct {
	Text   string
	Fields []int
}

// Compile makes the script for a shape.
func Compile(t *sqldb.Table, shape sqldb.Shape, charsets Charsets, clock sqldb.WriteClock) *Script {
	s := &Script{ExactKeys: true}
	for i, place := range shape.Columns {
		col := t.Columns[place]
		c := carrierFor(shape.Fields[i], col, charsets, clock)
		if i < shape.Keys || shape.Op == sqldb.OpMove {
			c.fit = c.fit.Then(refuseEmpty)
			// Since 12.2 a column can have a collation of its own.
			s.ExactKeys = s.ExactKeys && col.Kind != sqldb.KindText && col.Kind != sqldb.KindOther
		}
		s.carriers, s.Fits = append(s.carriers, c), append(s.Fits, c.fit)
	}

	s.Steps = make([]Step, 2)
	bind := func(step, field int) string {
		s.Steps[step].Fields = append(s.Steps[step].Fields, field)
		return fmt.Sprintf(s.carriers[field].conversion, ":"+strconv.Itoa(len(s.Steps[step].Fields)))
	}
	table, names := t.ID.Quoted(), shape.ColumnNames(t)
	if shape.Op == sqldb.OpMove {
		both := sqldb.MoveStatements(table, mapped(shape.Keys, func(i int) string { return sqldb.Quote(names[i]) }), bind)
		s.Steps[0].Text, s.Steps[1].Text = both[0], both[1]
		return s
	}
	text := statementFor(shape.Op, table, names, shape.Keys, func(field int) string { return bind(0, field) })
	s.Steps = []Step{{Text: text, Fields: s.Steps[0].Fields}}
	return s
}

func mapped(n int, each func(i int) string) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = each(i)
	}
	return items
}

func statementFor(op sqldb.Op, table string, names []string, keys int, bind func(field int) string) string {
	list := func(each func(i int) string) string { return strings.Join(mapped(len(names), each), ", ") }
	switch op {
	case sqldb.OpClear:
		return "DELETE FROM " + table
	case sqldb.OpDelete:
		return "DELETE FROM " + table + " WHERE " + sqldb.Equations(names, 0, keys, "", " AND ", bind)
	case sqldb.OpUpdate:
		assignments := sqldb.Equations(names, keys, len(names), "", ", ", bind)
		if keys == len(names) { // it still counts the rows
			assignments = sqldb.Equations(names, 0, 1, "", "", bind)
		}
		return "UPDATE " + table + " SET " + assignments + " WHERE " + sqldb.Equations(names, 0, keys, "", " AND ", bind)
	case sqldb.OpUpsert:
		given := func(i int) string { return "incoming.c" + strconv.Itoa(i) }
		merge := "MERGE INTO " + table + " kept USING (SELECT " + list(func(i int) string { return bind(i) + " c" + strconv.Itoa(i) }) +
			" FROM dual) incoming ON (" + sqldb.Equations(names, 0, keys, "kept.", " AND ", given) + ")"
		if keys < len(names) {
			merge += " WHEN MATCHED THEN UPDATE SET " + sqldb.Equations(names, keys, len(names), "", ", ", given)
		}
		return merge + " WHEN NOT MATCHED THEN INSERT (" + sqldb.QuoteList(names) + ") VALUES (" + list(given) + ")"
	default:
		return "INSERT INTO " + table + " (" + sqldb.QuoteList(names) + ") VALUES (" + list(bind) + ")"
	}
}

const (
	// maxInline is the bytes of a LOB's value that SQL takes as RAW or as text, in any character set.
	maxInline = 2000
	// maxText is the bytes above which the driver may bind text as LONG, which an array cannot mix with other text.
	maxText = 4000
	// The driver gives each row room for the longest value of each array, and builds the whole message in memory.
	maxArrayRows, maxArrayBytes = 1000, 4 << 20
)

// NextRun returns how many of the rows, from the first, can be bound at once. A row with a long value goes alone.
func (s *Script) NextRun(rows [][]data.Value) (n int) {
	for size := 0; n < min(len(rows), maxArrayRows) && size < maxArrayBytes; n++ {
		for i, v := range rows[n] {
			if size += len(v.Bytes()); len(v.Bytes()) > maxText || s.carriers[i].lob && len(v.Bytes()) > maxInline {
				return max(n, 1)
			}
		}
		if len(s.Steps) > 1 {
			return 1
		}
	}
	return n
}

// Arguments returns an array for each placeholder of a step, of the values in a run of rows.
func (s *Script) Arguments(step Step, rows [][]data.Value) []any {
	arguments := make([]any, len(step.Fields))
	for i, field := range step.Fields {
		c := s.carriers[field]
		long := c.lob && slices.ContainsFunc(rows, func(row []data.Value) bool { return len(row[field].Bytes()) > maxInline })
		switch {
		case long && c.bytes:
			arguments[i] = column(rows, field, func(v data.Value) goora.Blob { return goora.Blob{Data: v.Bytes()} })
		case long && c.national:
			arguments[i] = column(rows, field, func(v data.Value) goora.NClob { return goora.NClob{String: v.Text(), Valid: true} })
		case long:
			arguments[i] = column(rows, field, func(v data.Value) goora.Clob { return goora.Clob{String: v.Text(), Valid: true} })
		case c.bytes:
			arguments[i] = column(rows, field, data.Value.Bytes)
		case c.national:
			arguments[i] = column(rows, field, func(v data.Value) goora.NVarChar { return goora.NVarChar(v.Text()) })
		default:
			arguments[i] = column(rows, field, data.Value.Text)
		}
	}
	return arguments
}

func column[T any](rows [][]data.Value, field int, convert func(data.Value) T) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = convert(row[field])
	}
	return values
}
