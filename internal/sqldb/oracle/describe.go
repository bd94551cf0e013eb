package oracle

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// tablesQuery leaves out Oracle's own schemas unless one is the user's or is named, and the tables that serve others.
const tablesQuery = `
SELECT owner, object_name, object_type FROM all_objects
WHERE object_type IN ('TABLE', 'VIEW') AND generated = 'N' AND secondary = 'N' AND object_name NOT LIKE 'BIN$%'
  AND (oracle_maintained = 'N' OR owner IN (USER, :1)) AND owner LIKE :2 ESCAPE '\'
ORDER BY owner, object_name`

// Tables implements sqldb.Reader. Oracle has no catalogs.
func (c *conn) Tables(ctx context.Context, _, schemaPattern string) (tables []sqldb.Listed, err error) {
	rows, err := c.db.Rows(ctx, tablesQuery, schemaPattern, schemaPattern)
	for _, row := range rows {
		tables = append(tables, sqldb.Listed{ID: sqldb.TableID{Schema: row.Text(0), Name: row.Text(1)}, Type: row.Text(2)})
	}
	return tables, err
}

// OtherNames implements sqldb.Reader.
func (*conn) OtherNames(sqldb.TableID) []string { return nil }

const findQuery = `SELECT object_id, object_type FROM all_objects WHERE owner = :1 AND object_name = :2 AND object_type IN ('TABLE', 'VIEW')`

const columnsQuery = `
SELECT column_name, data_type, data_length, char_length, char_used, data_precision, data_scale,
  nullable, default_length, identity_column, virtual_column
FROM all_tab_cols WHERE owner = :1 AND table_name = :2 AND hidden_column = 'NO' ORDER BY column_id`

// keysQuery gives an enabled constraint's columns, and those of a unique index, which may have none.
const keysQuery = `
SELECT 'c' || c.constraint_name, k.column_name, CASE c.constraint_type WHEN 'P' THEN 1 ELSE 0 END, k.position
FROM all_constraints c JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name AND k.table_name = c.table_name
WHERE c.owner = :1 AND c.table_name = :2 AND c.constraint_type IN ('P', 'U') AND c.status = 'ENABLED'
UNION ALL
SELECT 'i' || i.owner || '.' || i.index_name, k.column_name, 0, k.column_position
FROM all_indexes i JOIN all_ind_columns k ON k.index_owner = i.owner AND k.index_name = i.index_name
WHERE i.table_owner = :3 AND i.table_name = :4 AND i.uniqueness = 'UNIQUE'
ORDER BY 1, 4`

// Describe implements sqldb.Conn.
func (c *conn) Describe(ctx context.Context, id sqldb.TableID) (*sqldb.Table, error) {
	layout, err := c.describe(ctx, id)
	if err != nil {
		return nil, err
	}
	return layout.Table, nil
}

func (c *conn) describe(ctx context.Context, id sqldb.TableID) (*sqldb.Layout, error) {
	layout, err := c.describeColumns(ctx, id)
	if err != nil {
		return nil, err
	}
	id = layout.ID
	rows, err := c.db.Rows(ctx, keysQuery, id.Schema, id.Name, id.Schema, id.Name)
	layout.Unique, layout.PrimaryKey = stddb.GroupKeys(rows)
	return layout, err
}

// find takes each part of a name as it is or else in upper case, as Oracle spells a name that was given without quotes.
func (c *conn) find(ctx context.Context, asked sqldb.TableID) (id sqldb.TableID, found stddb.Row, err error) {
	tried := map[sqldb.TableID]bool{}
	for _, schema := range []string{asked.Schema, strings.ToUpper(asked.Schema)} {
		for _, name := range []string{asked.Name, strings.ToUpper(asked.Name)} {
			if id = (sqldb.TableID{Schema: schema, Name: name}); schema == "" {
				id.Schema = c.schema
			}
			if tried[id] || asked.Catalog != "" {
				continue
			}
			tried[id] = true
			if found, err = c.db.Row(ctx, findQuery, id.Schema, id.Name); found != nil || err != nil {
				return id, found, err
			}
		}
	}
	return id, nil, fmt.Errorf("%w: %s", sqldb.ErrNoTable, asked)
}

func (c *conn) describeColumns(ctx context.Context, id sqldb.TableID) (*sqldb.Layout, error) {
	id, found, err := c.find(ctx, id)
	if err != nil {
		return nil, err
	}
	table := &sqldb.Table{ID: id, View: found.Text(1) == "VIEW"}
	rows, err := c.db.Rows(ctx, columnsQuery, id.Schema, id.Name)
	for _, row := range rows {
		t := Type{Name: row.Text(1), Length: row.Int(2), InChars: row.Text(4) == "C", Precision: row.Int(5)}
		if t.InChars {
			t.Length = row.Int(3)
		}
		if row.Value(6) != nil {
			t.Scale = data.Some(row.Int(6))
		}
		col := ColumnOf(row.Text(0), t)
		col.Nullable, col.AutoIncrement, col.Generated = row.Text(7) == "Y", row.Text(9) == "YES", row.Text(10) == "YES"
		col.HasDefault = row.Bool(8) || col.AutoIncrement
		table.Columns = append(table.Columns, col)
	}
	return &sqldb.Layout{Table: table, Version: fmt.Sprint(found, rows)}, err
}

// Columns implements sqldb.Reader. A table's come from the dictionary, which says more than the driver does.
func (c *conn) Columns(ctx context.Context, r sqldb.Relation) ([]sqldb.Column, error) {
	if r.Query == "" {
		if _, err := c.db.Rows(ctx, "SELECT 1 FROM "+r.From()+" WHERE 1 = 0"); err != nil {
			return nil, err
		}
		layout, err := c.describeColumns(ctx, r.Table)
		if err != nil {
			return nil, err
		}
		return layout.Columns, nil
	}
	columns, err := c.db.ResultColumns(ctx, "SELECT * FROM "+r.From()+" WHERE 1 = 0")
	for i, col := range columns {
		columns[i] = resultColumn(col)
	}
	return columns, err
}
