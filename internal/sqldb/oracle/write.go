package oracle

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

const maxNameBytes = 128

type loader struct {
	*conn
	clock sqldb.WriteClock
}

// Loader implements sqldb.Writer.
func (c *conn) Loader(clock sqldb.WriteClock) sqldb.Loader { return &loader{c, clock} }

// Spell implements sqldb.Loader.
func (l *loader) Spell(name string) (string, error) {
	if l.Quoting == sqldb.QuoteNever {
		name = strings.ToUpper(name)
	}
	if name == "" || len(name) > maxNameBytes || strings.ContainsAny(name, "\x00\"") {
		return "", errors.New("a name in Oracle has 1 to 128 bytes, and neither U+0000 nor a double quote")
	}
	return name, nil
}

const linksQuery = `
SELECT 1 FROM all_constraints WHERE owner = :1 AND table_name = :2 AND constraint_type = 'R' AND status = 'ENABLED'
UNION ALL
SELECT 1 FROM all_constraints p JOIN all_constraints c ON c.r_owner = p.owner AND c.r_constraint_name = p.constraint_name
WHERE p.owner = :3 AND p.table_name = :4 AND c.constraint_type = 'R' AND c.status = 'ENABLED'
UNION ALL
SELECT 1 FROM all_triggers WHERE table_owner = :5 AND table_name = :6 AND status = 'ENABLED'`

// Inspect implements sqldb.Loader.
func (l *loader) Inspect(ctx context.Context, id sqldb.TableID) (sqldb.Destination, error) {
	layout, err := l.describe(ctx, id)
	if err != nil {
		return nil, err
	}
	id = layout.ID
	links, err := l.db.Rows(ctx, linksQuery, id.Schema, id.Name, id.Schema, id.Name, id.Schema, id.Name)
	// The dictionary hides what refers to another user's table from tables that this user cannot see.
	layout.Linked = layout.View || len(links) > 0 || id.Schema != l.user
	return &destination{l, layout}, err
}

// owner returns the schema in which a table is to be made, or "" if there is none of that name.
func (l *loader) owner(ctx context.Context, id sqldb.TableID) (string, error) {
	if id.Catalog != "" {
		return "", nil
	}
	name := cmp.Or(id.Schema, l.schema)
	row, err := l.db.Row(ctx, `SELECT MAX(username) FROM all_users WHERE username IN (:1, :2)`, name, strings.ToUpper(name))
	return row.Text(0), err
}

// Create implements sqldb.Loader.
func (l *loader) Create(ctx context.Context, id sqldb.TableID, fields []sqldb.Input, key []string) error {
	owner, err := l.owner(ctx, id)
	if err != nil {
		return err
	}
	id.Schema = cmp.Or(owner, id.Schema)
	statement, err := CreateTable(id, fields, key, l.clock)
	if err == nil {
		_, err = l.db.Exec(ctx, statement)
	}
	return err
}

// parseBlock has the server check a statement, rights included, without running it.
const parseBlock = `
DECLARE
  c INTEGER := DBMS_SQL.OPEN_CURSOR;
BEGIN
  DBMS_SQL.PARSE(c, :1, DBMS_SQL.NATIVE);
  DBMS_SQL.CLOSE_CURSOR(c);
EXCEPTION WHEN OTHERS THEN
  DBMS_SQL.CLOSE_CURSOR(c);
  RAISE;
END;`

// Lacks implements sqldb.Loader. A right can come from too many places to look it up, so the server is asked.
func (l *loader) Lacks(ctx context.Context, id sqldb.TableID, rights ...sqldb.Right) (lacking []sqldb.Right, err error) {
	for _, right := range rights {
		has, err := l.has(ctx, id, right)
		if err != nil {
			return nil, err
		}
		if !has {
			lacking = append(lacking, right)
		}
	}
	return lacking, nil
}

func (l *loader) has(ctx context.Context, id sqldb.TableID, right sqldb.Right) (bool, error) {
	if right == sqldb.RightCreate {
		owner, err := l.owner(ctx, id)
		if owner != l.user || err != nil {
			return owner != "", err
		}
		row, err := l.db.Row(ctx, `SELECT 1 FROM session_privs WHERE privilege IN ('CREATE TABLE', 'CREATE ANY TABLE')`)
		return row != nil, err
	}
	layout, err := l.describeColumns(ctx, id)
	if err != nil || layout.ID.Schema == l.user || len(layout.Columns) == 0 {
		return true, err
	}
	table, column := layout.ID.Quoted(), sqldb.Quote(layout.Columns[0].Name)
	_, err = l.db.Exec(ctx, parseBlock, map[sqldb.Right]string{
		sqldb.RightSelect: "SELECT 1 FROM " + table,
		sqldb.RightInsert: "INSERT INTO " + table + " (" + column + ") VALUES (NULL)",
		sqldb.RightUpdate: "UPDATE " + table + " SET " + column + " = NULL",
		sqldb.RightDelete: "DELETE FROM " + table,
	}[right])
	return !errors.Is(err, sqldb.ErrDenied), stddb.OnlyOutage(err)
}

// Apply implements sqldb.Loader.
func (l *loader) Apply(ctx context.Context, sets []sqldb.Set) error {
	return l.db.Apply(ctx, sets, func(ctx context.Context, id sqldb.TableID) (string, error) {
		layout, err := l.describeColumns(ctx, id)
		if err != nil {
			return "", err
		}
		return layout.Version, nil
	})
}

type destination struct {
	*loader
	layout *sqldb.Layout
}

// Layout implements sqldb.Destination.
func (d *destination) Layout() *sqldb.Layout { return d.layout }

// Add implements sqldb.Destination.
func (d *destination) Add(ctx context.Context, f sqldb.Input) error {
	statement, err := AddColumn(d.layout.ID, f, d.clock)
	if err == nil {
		_, err = d.db.Exec(ctx, statement)
	}
	return err
}

// Compile implements sqldb.Destination.
func (d *destination) Compile(shape sqldb.Shape) (*sqldb.Statement, error) {
	s := Compile(d.layout.Table, shape, d.charsets, d.clock)
	run := func(ctx context.Context, rows [][]data.Value) (matched int64, err error) {
		for len(rows) > 0 {
			n := s.NextRun(rows)
			for _, step := range s.Steps {
				changed, err := d.db.Exec(ctx, step.Text, s.Arguments(step, rows[:n])...)
				if matched += changed; err != nil {
					return 0, err
				}
			}
			rows = rows[n:]
		}
		return matched, nil
	}
	return &sqldb.Statement{Fits: s.Fits, ExactKeys: s.ExactKeys, Native: &stddb.Write{Into: d.layout, Run: run}}, nil
}
