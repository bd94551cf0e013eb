package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

const (
	maxNameLength = 128
	// A set goes as arguments, in one round trip, if it has at most these rows and values. Staging takes seven.
	maxArgumentRows, maxArguments = 16, 2000
)

type loader struct {
	*conn
	clock sqldb.WriteClock
}

// Loader implements sqldb.Writer.
func (c *conn) Loader(clock sqldb.WriteClock) sqldb.Loader { return &loader{c, clock} }

// Spell implements sqldb.Loader. SQL Server keeps a name's letter case with or without quotes.
func (*loader) Spell(name string) (string, error) {
	if name == "" || stddb.UTF16Length(name) > maxNameLength || strings.ContainsAny(name, "\x00\uffff") {
		return "", errors.New("a name in SQL Server has 1 to 128 characters, and no U+0000")
	}
	return name, nil
}

const linksQuery = `
SELECT 1 FROM sys.foreign_keys WHERE (parent_object_id = @p1 OR referenced_object_id = @p1) AND is_disabled = 0
UNION ALL SELECT 1 FROM sys.triggers WHERE parent_id = @p1 AND is_disabled = 0`

// Inspect implements sqldb.Loader.
func (l *loader) Inspect(ctx context.Context, id sqldb.TableID) (sqldb.Destination, error) {
	t, err := l.describe(ctx, id)
	if err != nil {
		return nil, err
	}
	links, err := l.catalog(ctx, t.ID.Catalog, linksQuery, t.objectID)
	t.Linked = t.View || len(links) > 0
	return &destination{l, t}, err
}

// Create implements sqldb.Loader.
func (l *loader) Create(ctx context.Context, id sqldb.TableID, fields []sqldb.Input, key []string) error {
	id, _, err := l.place(ctx, id)
	if err != nil {
		return err
	}
	if id.Schema == "" {
		id.Catalog = ""
	}
	statement, err := CreateTable(id, fields, key, l.clock)
	if err == nil {
		_, err = l.db.Exec(ctx, statement)
	}
	return err
}

const (
	rightQuery = `SELECT HAS_PERMS_BY_NAME(@p1, 'OBJECT', @p2)`
	// createQuery can speak only of the connection's own database.
	createQuery = `
SELECT CASE WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE') = 0 THEN 0 ELSE HAS_PERMS_BY_NAME(QUOTENAME(name), 'SCHEMA', 'ALTER') END
FROM sys.schemas WHERE name = @p1 OR @p1 = '' AND name = SCHEMA_NAME()`
)

// Lacks implements sqldb.Loader.
func (l *loader) Lacks(ctx context.Context, id sqldb.TableID, rights ...sqldb.Right) (lacking []sqldb.Right, err error) {
	id, exists, err := l.place(ctx, id)
	if err != nil || !exists {
		return rights, err
	}
	for _, right := range rights {
		row := stddb.Row{true}
		switch {
		case right != sqldb.RightCreate:
			row, err = l.db.Row(ctx, rightQuery, id.Quoted(), string(right))
		case id.Catalog == l.database:
			row, err = l.db.Row(ctx, createQuery, id.Schema)
		}
		if err != nil {
			return nil, err
		}
		if row == nil || row.Value(0) != nil && !row.Bool(0) { // NULL says that the server cannot tell
			lacking = append(lacking, right)
		}
	}
	return lacking, nil
}

// Apply implements sqldb.Loader.
func (l *loader) Apply(ctx context.Context, sets []sqldb.Set) error {
	return l.db.Apply(ctx, sets, func(ctx context.Context, id sqldb.TableID) (string, error) {
		t, err := l.describeColumns(ctx, id)
		if err != nil {
			return "", err
		}
		return t.Version, nil
	})
}

type destination struct {
	*loader
	table *Table
}

// Layout implements sqldb.Destination.
func (d *destination) Layout() *sqldb.Layout { return &d.table.Layout }

// Add implements sqldb.Destination.
func (d *destination) Add(ctx context.Context, f sqldb.Input) error {
	statement, err := AddColumn(d.table.ID, f, d.clock)
	if d.babelfish { // it fills the rows unasked, and refuses to be asked
		statement = strings.TrimSuffix(statement, withValues)
	}
	if err == nil {
		_, err = d.db.Exec(ctx, statement)
	}
	return err
}

// Compile implements sqldb.Destination.
func (d *destination) Compile(shape sqldb.Shape) (*sqldb.Statement, error) {
	s := Compile(d.table, shape, d.clock)
	run := func(ctx context.Context, rows [][]data.Value) (matched int64, err error) {
		switch {
		case shape.Op == sqldb.OpMove:
			for row := range slices.Chunk(rows, 1) {
				if _, err := d.send(ctx, s, row); err != nil {
					return 0, err
				}
			}
			return 0, nil
		case len(rows) <= maxArgumentRows && len(rows)*len(shape.Fields) <= maxArguments:
			return d.send(ctx, s, rows)
		default:
			return d.stage(ctx, s, rows)
		}
	}
	compiled := &sqldb.Statement{ExactKeys: s.ExactKeys, Native: &stddb.Write{Into: d.Layout(), Run: run}}
	for _, c := range s.Carriers {
		if d.babelfish {
			c.Fit = c.Fit.Then(refuseNUL)
		}
		compiled.Fits = append(compiled.Fits, c.Fit)
	}
	return compiled, nil
}

// refuseNUL spares Babelfish what it answers with an error that blames no value.
func refuseNUL(v data.Value) (data.Value, error) {
	if v.Kind() == data.KindString && strings.ContainsRune(v.Text(), 0) {
		return v, errors.New("text in Babelfish cannot hold U+0000")
	}
	return v, nil
}

// AppendArguments appends the values of a fitted row as the driver takes them.
func (s *Script) AppendArguments(arguments []any, row []data.Value) []any {
	for i, v := range row {
		if v.IsNull() {
			arguments = append(arguments, nil)
		} else {
			arguments = append(arguments, s.Carriers[i].Argument(v))
		}
	}
	return arguments
}

func (l *loader) send(ctx context.Context, s *Script, rows [][]data.Value) (matched int64, err error) {
	var arguments []any
	for _, row := range rows {
		arguments = s.AppendArguments(arguments, row)
	}
	for i, argument := range arguments {
		switch v := argument.(type) {
		case nil: // a NULL without a type is not for every server
			arguments[i] = sql.NullString{}
		case string: // the driver would declare each length, and the server keep a plan for each
			arguments[i] = mssql.NVarCharMax(v)
		}
	}
	return l.run(ctx, s.FromArguments(len(rows)), arguments)
}

// stage makes its table inside the transaction, so that a rollback removes it too.
func (l *loader) stage(ctx context.Context, s *Script, rows [][]data.Value) (matched int64, err error) {
	if _, err := l.db.Exec(ctx, s.CreateStaging()); err != nil {
		return 0, err
	}
	sent := false
	err = l.db.Do(ctx, func(ctx context.Context) error {
		bulk := l.db.Driver.(*mssql.Conn).CreateBulkContext(ctx, Staging, s.SourceColumns())
		bulk.Options = mssql.BulkOptions{KeepNulls: true, Tablock: true}
		var values []any
		for i, row := range rows {
			values = s.AppendArguments(append(values[:0], i), row)
			if err := bulk.AddRow(values); err != nil {
				return err
			}
		}
		sent = true
		_, err := bulk.Done()
		return err
	})
	if !sent {
		l.db.Abandon()
	}
	if err != nil {
		return 0, err
	}
	return l.run(ctx, append(s.FromStaging(), "DROP TABLE "+Staging), nil)
}

// run always passes an argument. That makes the driver call sp_executesql, at whose end IDENTITY_INSERT lapses even after an error.
func (l *loader) run(ctx context.Context, statements []string, arguments []any) (matched int64, err error) {
	_, err = l.db.Exec(ctx, strings.Join(statements, ";\n"), append(arguments, stddb.Named{Name: Matched, Value: sql.Out{Dest: &matched}})...)
	return matched, err
}
