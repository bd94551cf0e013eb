package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// maxNameBytes is where the server cuts a name, which could make two names one.
const maxNameBytes = 63

type loader struct {
	*conn
	clock sqldb.WriteClock
	queue queue
	// prepared holds the text of the statements that are prepared on the server.
	prepared map[string]bool
	// planned is when their plans were last discarded.
	planned time.Time
}

// Loader implements sqldb.Writer.
func (c *conn) Loader(clock sqldb.WriteClock) sqldb.Loader {
	return &loader{conn: c, clock: clock, prepared: map[string]bool{}}
}

// Spell implements sqldb.Loader.
func (l *loader) Spell(name string) (string, error) {
	if name == "" || len(name) > maxNameBytes || checkText(name) != nil {
		return "", fmt.Errorf("a name in PostgreSQL is 1 to %d bytes of UTF-8, without U+0000", maxNameBytes)
	}
	return l.fold(name), nil
}

type destination struct {
	*loader
	layout sqldb.Layout
	// asked is the quoted name by which the table was found.
	asked    string
	copyable bool
	types    []columnType
}

// columnType is what writing needs beyond sqldb.Column.
type columnType struct {
	// Cast names the base type without a length: an explicit cast to varchar(n) would truncate.
	Cast string
	// Elem and ElemCast are the type of an array's items.
	Elem     uint32
	ElemCast string
	Enum     bool
	// Deterministic is false for a collation under which different strings are equal.
	Deterministic bool
	// MoneyScale is the digits after the point that lc_monetary gives to money.
	MoneyScale int
}

// versionQuery goes by xmin, which changes with any change to a column's row in the catalog.
const versionQuery = `
SELECT coalesce((
  SELECT concat_ws(' ', c.oid, c.relhastriggers, c.relhasrules, c.relrowsecurity,
    (SELECT string_agg(a.xmin::text, ' ' ORDER BY a.attnum) FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0))
  FROM pg_catalog.pg_class c WHERE c.oid = to_regclass($1::text)), '')`

// traitsQuery finds foreign keys too, at both ends, since they are made of triggers.
// COPY would skip rules, and refuses views and row security.
const traitsQuery = `
SELECT c.relkind NOT IN ('r', 'p') OR c.relhasrules OR c.relhastriggers OR EXISTS (
         SELECT FROM pg_partition_tree(c.oid) p JOIN pg_catalog.pg_class k ON k.oid = p.relid WHERE k.relhastriggers),
       c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity
FROM pg_catalog.pg_class c WHERE c.oid = $1::text::regclass`

const uniqueQuery = `
SELECT ARRAY(SELECT a.attname::text FROM pg_catalog.pg_attribute a
             WHERE a.attrelid = i.indrelid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1]))
FROM pg_catalog.pg_index i
WHERE i.indrelid = $1::text::regclass AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL`

const typesQuery = `
SELECT format_type(t.oid, -1), CASE t.typcategory WHEN 'A' THEN t.typelem ELSE 0 END, format_type(t.typelem, -1), t.typtype = 'e',
       coalesce(k.collisdeterministic, true), scale(0::money::numeric)
FROM unnest($2::text[], $3::oid[]) WITH ORDINALITY u(name, type, place)
JOIN pg_catalog.pg_type t ON t.oid = u.type
JOIN pg_catalog.pg_attribute a ON a.attrelid = $1::text::regclass AND a.attname = u.name
LEFT JOIN pg_catalog.pg_collation k ON k.oid = a.attcollation
ORDER BY u.place`

// Inspect implements sqldb.Loader.
func (l *loader) Inspect(ctx context.Context, id sqldb.TableID) (sqldb.Destination, error) {
	for {
		d := &destination{loader: l, asked: id.Quoted()}
		var after string
		if err := l.pg.QueryRow(ctx, versionQuery, d.asked).Scan(&d.layout.Version); err != nil {
			return nil, l.classify(err)
		}
		err := d.describe(ctx, id)
		if errors.Is(err, sqldb.ErrNoTable) {
			return nil, err
		}
		if err := l.pg.QueryRow(ctx, versionQuery, d.asked).Scan(&after); err != nil {
			return nil, l.classify(err)
		}
		if after == d.layout.Version { // or else the parts of the description may not agree
			return d, err
		}
	}
}

func (d *destination) describe(ctx context.Context, id sqldb.TableID) (err error) {
	if d.layout.Table, err = d.Describe(ctx, id); err != nil {
		return err
	}
	if err := d.pg.QueryRow(ctx, traitsQuery, d.asked).Scan(&d.layout.Linked, &d.copyable); err != nil {
		return d.classify(err)
	}
	rows, _ := d.pg.Query(ctx, uniqueQuery, d.asked) // the rows carry the error
	if d.layout.Unique, err = pgx.CollectRows(rows, pgx.RowTo[[]string]); err != nil {
		return d.classify(err)
	}
	var names []string
	var oids []uint32
	for _, column := range d.layout.Columns {
		names, oids = append(names, column.Name), append(oids, column.TypeID)
	}
	rows, _ = d.pg.Query(ctx, typesQuery, d.asked, names, oids)
	d.types, err = pgx.CollectRows(rows, pgx.RowToStructByPos[columnType])
	return d.classify(err)
}

// Layout implements sqldb.Destination.
func (d *destination) Layout() *sqldb.Layout { return &d.layout }

// HoldsArrays implements sqldb.ArrayLoader.
func (*loader) HoldsArrays(d sqldb.Destination, column int) bool {
	return d.(*destination).types[column].Elem != 0
}

// Lacks implements sqldb.Loader.
func (l *loader) Lacks(ctx context.Context, id sqldb.TableID, rights ...sqldb.Right) (lacking []sqldb.Right, err error) {
	for _, right := range rights {
		query, subject := `SELECT has_any_column_privilege($1::text, $2)`, id.Quoted()
		switch right {
		case sqldb.RightDelete:
			query = `SELECT has_table_privilege($1::text, $2)`
		case sqldb.RightCreate:
			query, subject = `SELECT EXISTS (SELECT FROM pg_catalog.pg_namespace
				WHERE nspname = coalesce(nullif($1, ''), current_schema()) AND has_schema_privilege(oid, $2))`, id.Schema
		}
		var granted bool
		if err := l.pg.QueryRow(ctx, query, subject, string(right)).Scan(&granted); err != nil {
			return nil, l.classify(err)
		}
		if !granted {
			lacking = append(lacking, right)
		}
	}
	return lacking, nil
}

// Compile implements sqldb.Destination.
//
// Rows travel as one array for each column. That is as fast as COPY into a
// temporary table and a merge for thousands of rows, several times faster for a
// few, and needs no temporary table, so it leaves nothing in the catalog.
func (d *destination) Compile(shape sqldb.Shape) (*sqldb.Statement, error) {
	s := &statement{into: d, names: shape.ColumnNames(d.layout.Table)}
	compiled := &sqldb.Statement{ExactKeys: true, Native: s}
	copyable := d.copyable && shape.Op == sqldb.OpInsert
	arrays := make([]string, len(shape.Fields))
	for i, f := range shape.Fields {
		column, of := d.layout.Columns[shape.Columns[i]], d.types[shape.Columns[i]]
		e := d.encodingOf(f, column, of)
		s.encodings, compiled.Fits = append(s.encodings, e), append(compiled.Fits, e.fit)
		compiled.ExactKeys = compiled.ExactKeys && (i >= shape.Keys || e.exact && of.Deterministic)
		copyable = copyable && e.native
		arrays[i] = e.unnest(i + 1)
	}

	table, columns := d.layout.ID.Quoted(), " ("+sqldb.QuoteList(s.names)+")"
	// In the select list unnest streams its items; in FROM it would store them first.
	rows := "SELECT " + strings.Join(arrays, ", ")
	given := func(i int) string { return "s." + sqldb.Quote(s.names[i]) }
	matched := " (" + rows + ") s" + columns + " WHERE " + sqldb.Equations(s.names, 0, shape.Keys, "t.", " AND ", given)
	// As COPY does, an insert gives an identity column the record's value.
	s.sql = "INSERT INTO " + table + " AS t" + columns + " OVERRIDING SYSTEM VALUE " + rows
	switch shape.Op {
	case sqldb.OpUpsert:
		s.sql += sqldb.OnConflict(s.names, shape.Keys)
	case sqldb.OpUpdate:
		s.sql = "UPDATE " + table + " t SET " + sqldb.Equations(s.names, shape.Keys, len(s.names), "", ", ", given) + " FROM" + matched
	case sqldb.OpDelete:
		s.sql = "DELETE FROM " + table + " t USING" + matched
	case sqldb.OpClear:
		s.sql = "DELETE FROM " + table
	case sqldb.OpMove:
		both := sqldb.MoveStatements(table, sqldb.QuoteEach(s.names[:shape.Keys]), func(_, field int) string { return s.encodings[field].first(field + 1) })
		s.first, s.sql = both[0], both[1]
	}
	if copyable {
		s.copySQL = "COPY " + table + columns + " FROM STDIN (FORMAT binary)"
	}
	return compiled, nil
}

type statement struct {
	into      *destination
	names     []string
	encodings []encoding
	sql       string
	// first, if there is one, runs before sql, and both take one row at a time.
	first string
	// copySQL is empty unless COPY does what sql does.
	copySQL string
}
