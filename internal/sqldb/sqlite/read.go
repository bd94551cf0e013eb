package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// readSyntax compares stamps through a function, since one column can hold numbers and several forms of text.
func readSyntax() sqldb.Syntax {
	return sqldb.Syntax{
		Stamp:        func(column string) string { return stampFunction + "(" + column + ")" },
		StampLiteral: func(t time.Time) string { return strconv.FormatInt(t.UnixMicro(), 10) },
	}
}

// Tables implements sqldb.Reader. SQLite has neither catalogs nor schemas to match.
func (c *conn) Tables(ctx context.Context, _, _ string) (tables []sqldb.Listed, err error) {
	err = c.each(ctx, func(row *sql.Rows) error {
		var t sqldb.Listed
		err := row.Scan(&t.ID.Name, &t.Type)
		tables = append(tables, t)
		return err
	}, `SELECT name, upper(type) FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name`)
	return tables, err
}

// OtherNames implements sqldb.Reader.
func (*conn) OtherNames(sqldb.TableID) []string { return nil }

// Now implements sqldb.Reader.
func (*conn) Now(context.Context, sqldb.Keys) (time.Time, error) { return time.Now(), nil }

// Columns implements sqldb.Reader.
func (c *conn) Columns(ctx context.Context, r sqldb.Relation) ([]sqldb.Column, error) {
	// Only running a statement makes the connection see that the schema has changed.
	statement := "SELECT * FROM " + r.From() + " LIMIT 0"
	if _, err := c.db.ExecContext(ctx, statement); err != nil {
		return nil, c.classify(err)
	}
	var infos []sqlite.ColumnInfo
	err := c.db.Raw(func(driver any) (err error) {
		infos, err = driver.(interface {
			ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
		}).ColumnInfo(statement)
		return err
	})
	if err != nil {
		return nil, c.classify(err)
	}
	origins := map[string]*sqldb.Table{"": {}}
	columns := make([]sqldb.Column, len(infos))
	for i, info := range infos {
		if origins[info.TableName] == nil {
			origins[info.TableName], err = c.Describe(ctx, sqldb.TableID{Name: info.TableName})
			if errors.Is(err, sqldb.ErrNoTable) { // such as json_each
				origins[info.TableName] = &sqldb.Table{}
			} else if err != nil {
				return nil, err
			}
		}
		col := sqldb.Column{Name: info.Name, TypeName: info.DeclType, Nullable: true, Zoned: true}
		col.Kind, col.Precision, col.Scale = kindOf(info.DeclType)
		origin := origins[info.TableName].Columns
		if j := sqldb.FindColumn(origin, info.OriginName); j >= 0 {
			col.Nullable, col.AutoIncrement = origin[j].Nullable, origin[j].AutoIncrement
		}
		columns[i] = col
	}
	return columns, nil
}

// FindKey implements sqldb.Reader.
func (c *conn) FindKey(ctx context.Context, r *sqldb.Range, probe sqldb.Probe) (key sqldb.Key, found bool, err error) {
	err = c.each(ctx, func(row *sql.Rows) error {
		var value any
		if err := row.Scan(&value); err != nil || value == nil {
			return err
		}
		found = true
		key, err = keyOf(r.Stamped(), value)
		return err
	}, readSyntax().Probe(r, probe))
	return key, found, err
}

// keyOf reads the values of a range's key expressions, or of the first alone.
func keyOf(stamped bool, values ...any) (key sqldb.Key, err error) {
	for i, value := range values {
		n, ok := value.(int64)
		switch {
		case !ok:
			return key, plugin.Fatal(errors.New("the incrementing column holds a value that is no integer: correct the row"))
		case stamped && i == 0:
			key.Stamp = time.UnixMicro(n).UTC()
		default:
			key.ID = n
		}
	}
	return key, nil
}

const spool = "temp.millrace_spool"

// Scan implements sqldb.Reader. An open statement would lock writers out for as long as
// each blocks, so the rows are first copied to a temporary table, which spills to a file.
func (c *conn) Scan(ctx context.Context, r *sqldb.Range, m sqldb.Mapping, each func(*sqldb.Row) error) error {
	columns, err := c.Columns(ctx, r.Relation)
	if err != nil {
		return err
	}
	schema, fields, err := m.Compile(r.Relation, columns)
	if err != nil {
		return err
	}
	selected := readSyntax().KeyExpressions(r.Keys)
	keyCount := len(selected)
	for _, col := range columns {
		selected = append(selected, sqldb.Quote(col.Name))
	}
	rows, err := c.spoolRows(ctx, r, selected)
	if err != nil {
		return c.classify(err)
	}
	defer rows.Close()

	raw, targets := make([]any, len(selected)), make([]any, len(selected))
	for i := range raw {
		targets[i] = &raw[i]
	}
	var slab data.Slab
	row := sqldb.Row{Schema: schema}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return c.classify(err)
		}
		if row.Key, err = keyOf(r.Stamped(), raw[:keyCount]...); err != nil {
			return err
		}
		c.decodeRow(fields, raw[keyCount:], &row, &slab)
		if err := each(&row); err != nil {
			return err
		}
	}
	return c.classify(rows.Err())
}

// spoolRows declares no types, so that neither SQLite nor the driver converts a value.
func (c *conn) spoolRows(ctx context.Context, r *sqldb.Range, selected []string) (*sql.Rows, error) {
	names := make([]string, len(selected))
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	for _, statement := range []string{
		"DROP TABLE IF EXISTS " + spool,
		fmt.Sprintf("CREATE TABLE %s (%s)", spool, strings.Join(names, ", ")),
		"INSERT INTO " + spool + " " + readSyntax().Select(r, strings.Join(selected, ", ")),
	} {
		if _, err := c.db.ExecContext(ctx, statement); err != nil {
			return nil, err
		}
	}
	return c.db.QueryContext(ctx, "SELECT * FROM "+spool+" ORDER BY rowid")
}
