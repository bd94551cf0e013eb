package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// valuesPerInsert is about how many values one INSERT takes, when there are enough rows.
	valuesPerInsert = 256
	// maxPrepared bounds memory under schemas that keep changing.
	maxPrepared = 512
)

type loader struct {
	*conn
	clock     sqldb.WriteClock
	prepared  map[string]*sql.Stmt
	arguments []any
}

// Loader implements sqldb.Writer.
func (c *conn) Loader(clock sqldb.WriteClock) sqldb.Loader {
	return &loader{conn: c, clock: clock, prepared: map[string]*sql.Stmt{}}
}

// Spell implements sqldb.Loader. Letter case does not matter to SQLite, so nothing is folded.
func (*loader) Spell(name string) (string, error) {
	if name == "" || strings.ContainsRune(name, 0) {
		return "", errors.New("a name in SQLite is not empty and has no U+0000")
	}
	return name, nil
}

// Lacks implements sqldb.Loader. SQLite has no rights but those of its file.
func (*loader) Lacks(context.Context, sqldb.TableID, ...sqldb.Right) ([]sqldb.Right, error) {
	return nil, nil
}

type destination struct {
	*loader
	layout sqldb.Layout
}

const versionQuery = `SELECT coalesce((SELECT sql FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE), '')`

const uniqueQuery = `
SELECT i.name, coalesce(c.name, '') FROM pragma_index_list(?) i, pragma_index_info(i.name) c WHERE i."unique" AND NOT i.partial`

// Inspect implements sqldb.Loader. Rows are written one after another here, so
// nothing is gained by reordering them, and every table counts as linked.
func (l *loader) Inspect(ctx context.Context, id sqldb.TableID) (_ sqldb.Destination, err error) {
	d := &destination{loader: l, layout: sqldb.Layout{Linked: true}}
	// Read first, the version is out of date if the table changes before the rest is read.
	if d.layout.Version, err = l.version(ctx, id); err != nil {
		return nil, err
	}
	if d.layout.Table, err = l.Describe(ctx, id); err != nil {
		return nil, err
	}
	indexes := map[string][]string{}
	err = l.each(ctx, func(row *sql.Rows) error {
		var index, column string
		err := row.Scan(&index, &column)
		indexes[index] = append(indexes[index], column)
		return err
	}, uniqueQuery, id.Name)
	d.layout.Unique = append(slices.Collect(maps.Values(indexes)), d.layout.PrimaryKey)
	return d, err
}

func (l *loader) version(ctx context.Context, id sqldb.TableID) (version string, err error) {
	err = l.db.QueryRowContext(ctx, versionQuery, id.Name).Scan(&version)
	return version, l.classify(err)
}

// Layout implements sqldb.Destination.
func (d *destination) Layout() *sqldb.Layout { return &d.layout }

type statement struct {
	into *destination
	// one takes one row, and many takes manyRows of them.
	one, many string
	manyRows  int
	// first, if there is one, runs before one for each row.
	first string
}

// Compile implements sqldb.Destination.
func (d *destination) Compile(shape sqldb.Shape) (*sqldb.Statement, error) {
	s := &statement{into: d, manyRows: 1}
	// Whatever makes two keys equal, SQLite applies their rows in turn.
	compiled := &sqldb.Statement{ExactKeys: true, Native: s}
	for i, f := range shape.Fields {
		compiled.Fits = append(compiled.Fits, d.fitFor(f, d.layout.Columns[shape.Columns[i]]))
	}
	table, names := d.layout.ID.Quoted(), shape.ColumnNames(d.layout.Table)
	given := func(i int) string { return fmt.Sprintf("?%d", i+1) }
	matched := " WHERE " + sqldb.Equations(names, 0, shape.Keys, "", " AND ", given)
	switch shape.Op {
	case sqldb.OpUpdate:
		s.one = "UPDATE " + table + " SET " + sqldb.Equations(names, shape.Keys, len(names), "", ", ", given) + matched
	case sqldb.OpDelete:
		s.one = "DELETE FROM " + table + matched
	case sqldb.OpClear:
		s.one = "DELETE FROM " + table
	case sqldb.OpMove:
		both := sqldb.MoveStatements(table, sqldb.QuoteEach(names[:shape.Keys]), func(_, field int) string { return given(field) })
		s.first, s.one = both[0], both[1]
	default:
		row, conflict := "(?"+strings.Repeat(",?", len(names)-1)+")", ""
		if shape.Op == sqldb.OpUpsert {
			conflict = sqldb.OnConflict(names, shape.Keys)
		}
		insert := "INSERT INTO " + table + " (" + sqldb.QuoteList(names) + ") VALUES " + row
		s.manyRows = max(valuesPerInsert/len(names), 1)
		s.one, s.many = insert+conflict, insert+strings.Repeat(","+row, s.manyRows-1)+conflict
	}
	return compiled, nil
}

// Apply implements sqldb.Loader.
func (l *loader) Apply(ctx context.Context, sets []sqldb.Set) error {
	if _, err := l.db.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return l.classify(err)
	}
	err := l.transact(ctx, sets)
	if err != nil {
		// This fails if SQLite has rolled back by itself, as it does when the disk is full.
		_, _ = l.db.ExecContext(context.WithoutCancel(ctx), "ROLLBACK")
	}
	return err
}

func (l *loader) transact(ctx context.Context, sets []sqldb.Set) error {
	var checked []*destination
	for i, set := range sets {
		s := set.Native.(*statement)
		if !slices.Contains(checked, s.into) {
			version, err := l.version(ctx, s.into.layout.ID)
			if err != nil {
				return err
			}
			if version != s.into.layout.Version {
				return sqldb.ErrChanged
			}
			checked = append(checked, s.into)
		}
		for rows := set.Rows; len(rows) > 0; {
			text, n := s.one, 1
			if s.manyRows > 1 && len(rows) >= s.manyRows {
				text, n = s.many, s.manyRows
			}
			var err error
			if s.first != "" {
				err = l.run(ctx, s.first, rows[:n], false)
			}
			if err == nil {
				err = l.run(ctx, text, rows[:n], set.MustMatch)
			}
			if err != nil {
				err = fmt.Errorf("table %s: %w", s.into.layout.ID, l.discreet(err))
				if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassBadRecord {
					return plugin.BadRecordAt(i, err)
				}
				return err
			}
			rows = rows[n:]
		}
	}
	_, err := l.db.ExecContext(ctx, "COMMIT")
	return l.discreet(err)
}

func (l *loader) run(ctx context.Context, text string, rows [][]data.Value, mustMatch bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	prepared, err := l.prepare(ctx, text)
	if err != nil {
		return err
	}
	l.arguments = l.arguments[:0]
	for _, row := range rows {
		for _, v := range row {
			l.arguments = append(l.arguments, argumentOf(v))
		}
	}
	// The driver starts a goroutine for each call whose context can end.
	result, err := prepared.ExecContext(context.WithoutCancel(ctx), l.arguments...)
	if err != nil || !mustMatch {
		return err
	}
	if matched, _ := result.RowsAffected(); matched == 0 { // the driver always knows
		return sqldb.ErrUnmatched
	}
	return nil
}

func (l *loader) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if prepared := l.prepared[text]; prepared != nil {
		return prepared, nil
	}
	if len(l.prepared) >= maxPrepared {
		l.closePrepared()
	}
	prepared, err := l.db.PrepareContext(ctx, text)
	if err == nil {
		l.prepared[text] = prepared
	}
	return prepared, err
}

func (l *loader) closePrepared() {
	for _, prepared := range l.prepared {
		prepared.Close()
	}
	clear(l.prepared)
}

// Close implements sqldb.Loader. SQLite keeps the file open for as long as a statement is.
func (l *loader) Close() {
	l.closePrepared()
	l.conn.Close()
}

func argumentOf(v data.Value) any {
	switch kind := v.Kind(); {
	case kind == data.KindNull:
		return nil
	case kind == data.KindBool:
		return v.Bool()
	case kind.IsInt():
		return v.Int()
	case kind == data.KindFloat32 || kind == data.KindFloat64:
		return v.Float()
	case kind != data.KindBytes:
		return v.Text()
	case len(v.Bytes()) == 0:
		return []byte{} // nil would be NULL
	default:
		return v.Bytes()
	}
}
