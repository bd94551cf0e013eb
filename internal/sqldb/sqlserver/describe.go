package sqlserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// Table is a table with what SQL Server adds to its description.
type Table struct {
	sqldb.Layout
	// Collations holds one for each column, which is zero for those without text.
	Collations []Collation
	objectID   int
	// local says that it is in the connection's database.
	local bool
}

// name returns the table as a write names it. Not every server takes a database's name in every statement.
func (t *Table) name() string {
	if t.local {
		return sqldb.TableID{Schema: t.ID.Schema, Name: t.ID.Name}.Quoted()
	}
	return t.ID.Quoted()
}

// Collation says how a column's text is compared and stored.
type Collation struct {
	Name string
	// CodePage is that of char, varchar and text.
	CodePage int
}

// catalog runs a query on the catalog views of a database.
func (c *conn) catalog(ctx context.Context, database, query string, args ...any) ([]stddb.Row, error) {
	if database != c.database {
		within := " " + sqldb.Quote(database)
		query = strings.NewReplacer(" sys.", within+".sys.", " INFORMATION_SCHEMA.", within+".INFORMATION_SCHEMA.").Replace(query)
	}
	return c.db.Rows(ctx, query, args...)
}

const databasesQuery = `SELECT name FROM sys.databases WHERE name LIKE @p1 AND state = 0 AND HAS_DBACCESS(name) = 1 ORDER BY name`

const tablesQuery = `
SELECT TABLE_SCHEMA, TABLE_NAME, CASE WHEN TABLE_TYPE = 'VIEW' THEN 'VIEW' ELSE 'TABLE' END
FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA LIKE @p1 ORDER BY TABLE_SCHEMA, TABLE_NAME`

// Tables implements sqldb.Reader. Unless the catalog's pattern says more, it looks in the connection's database.
func (c *conn) Tables(ctx context.Context, catalogPattern, schemaPattern string) (tables []sqldb.Listed, err error) {
	databases := []stddb.Row{{c.database}}
	if catalogPattern != "%" {
		if databases, err = c.db.Rows(ctx, databasesQuery, bracketed(catalogPattern)); err != nil {
			return nil, err
		}
	}
	for _, database := range databases {
		rows, err := c.catalog(ctx, database.Text(0), tablesQuery, bracketed(schemaPattern))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			tables = append(tables, sqldb.Listed{ID: sqldb.TableID{Catalog: database.Text(0), Schema: row.Text(0), Name: row.Text(1)}, Type: row.Text(2)})
		}
	}
	return tables, nil
}

// bracketed turns the escapes of a JDBC pattern into those of T-SQL.
func bracketed(pattern string) string {
	return strings.NewReplacer(`[`, `[[]`, `\_`, `[_]`, `\%`, `[%]`, `\\`, `\`).Replace(pattern)
}

// OtherNames implements sqldb.Reader.
func (*conn) OtherNames(sqldb.TableID) []string { return nil }

const placesQuery = `SELECT (SELECT name FROM sys.databases WHERE name = @p1), (SELECT name FROM sys.schemas WHERE name = @p1)`

// place fills in a name's database. Of two parts, the first is a schema if the connection's
// database has one of that name, and otherwise a database, which is how Java reads it.
func (c *conn) place(ctx context.Context, id sqldb.TableID) (_ sqldb.TableID, exists bool, _ error) {
	if id.Catalog == "" && id.Schema == "" || id.Catalog == c.database {
		id.Catalog = c.database
		return id, true, nil
	}
	first := id.Catalog
	if first == "" {
		first = id.Schema
	}
	row, err := c.db.Row(ctx, placesQuery, first)
	database, schema := row.Text(0), row.Text(1)
	switch {
	case id.Catalog != "":
		if database != "" {
			id.Catalog = database
		}
		return id, database != "", err
	case schema == "" && database != "":
		id.Catalog, id.Schema = database, "dbo"
	default:
		id.Catalog = c.database
	}
	return id, true, err
}

// findQuery looks for a name without a schema as a statement does: in the user's, and then in dbo.
const findQuery = `
SELECT TOP 1 o.object_id, s.name, o.name, CASE WHEN o.type = 'V' THEN 1 ELSE 0 END
FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND o.name = @p2 AND (s.name = @p1 OR @p1 = '' AND s.name IN (SCHEMA_NAME(), 'dbo'))
ORDER BY CASE WHEN s.name = 'dbo' THEN 1 ELSE 0 END`

// columnsQuery names an alias type by the system type under it, and a CLR type, which has none, by itself.
const columnsQuery = `
SELECT c.name, COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)), c.max_length, c.precision, c.scale,
  c.is_nullable, c.is_identity, c.default_object_id, c.is_computed, c.generated_always_type,
  c.collation_name, CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int)
FROM sys.columns c WHERE c.object_id = @p1 ORDER BY c.column_id`

const keysQuery = `
SELECT i.index_id, c.name, i.is_primary_key
FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = @p1 AND k.object_id = @p1 AND c.object_id = @p1 AND i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND k.key_ordinal > 0
ORDER BY i.index_id, k.key_ordinal`

// Describe implements sqldb.Conn.
func (c *conn) Describe(ctx context.Context, id sqldb.TableID) (*sqldb.Table, error) {
	t, err := c.describe(ctx, id)
	if err != nil {
		return nil, err
	}
	return t.Table, nil
}

func (c *conn) describe(ctx context.Context, id sqldb.TableID) (*Table, error) {
	t, err := c.describeColumns(ctx, id)
	if err != nil {
		return nil, err
	}
	rows, err := c.catalog(ctx, t.ID.Catalog, keysQuery, t.objectID)
	t.Unique, t.PrimaryKey = stddb.GroupKeys(rows)
	return t, err
}

func (c *conn) describeColumns(ctx context.Context, asked sqldb.TableID) (*Table, error) {
	id, exists, err := c.place(ctx, asked)
	var found []stddb.Row
	if exists && err == nil {
		found, err = c.catalog(ctx, id.Catalog, findQuery, id.Schema, id.Name)
	}
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w: %s", sqldb.ErrNoTable, asked)
	}
	id.Schema, id.Name = found[0].Text(1), found[0].Text(2)
	t := &Table{Layout: sqldb.Layout{Table: &sqldb.Table{ID: id, View: found[0].Bool(3)}}, objectID: found[0].Int(0), local: id.Catalog == c.database}
	rows, err := c.catalog(ctx, id.Catalog, columnsQuery, t.objectID)
	for _, row := range rows {
		col := ColumnOf(row.Text(0), Type{Name: row.Text(1), Bytes: row.Int(2), Precision: row.Int(3), Scale: row.Int(4)})
		col.Nullable, col.AutoIncrement = row.Bool(5), row.Bool(6)
		col.Generated = col.Generated || row.Bool(8) || row.Bool(9)
		col.HasDefault = row.Bool(7) || col.AutoIncrement || col.Generated
		t.Columns = append(t.Columns, col)
		t.Collations = append(t.Collations, Collation{Name: row.Text(10), CodePage: row.Int(11)})
	}
	t.Version = fmt.Sprint(t.objectID, rows)
	return t, err
}

// The places of what is needed in the result of sp_describe_first_result_set.
const (
	resultHidden, resultName, resultNullable, resultType = 0, 2, 3, 5
	resultBytes, resultPrecision, resultScale            = 6, 7, 8
	resultUserType, resultIdentity                       = 13, 27
)

// Columns implements sqldb.Reader. A result's own metadata would not do: the driver
// tells neither numeric from decimal, nor which column is the identity.
func (c *conn) Columns(ctx context.Context, r sqldb.Relation) ([]sqldb.Column, error) {
	statement := r.Query
	if statement == "" {
		statement = "SELECT * FROM " + r.From()
		// This fails as a scan would, where the procedure would wrap the reason in errors of its own.
		if _, err := c.db.Rows(ctx, first(statement, 0)); err != nil {
			return nil, err
		}
	}
	rows, err := c.db.Rows(ctx, "EXEC sp_describe_first_result_set @p1", statement)
	rows = slices.DeleteFunc(rows, func(row stddb.Row) bool { return row.Bool(resultHidden) })
	if err == nil && len(rows) == 0 {
		err = errNoResult
	}
	columns := make([]sqldb.Column, len(rows))
	for i, row := range rows {
		name, _, _ := strings.Cut(cmp.Or(row.Text(resultType), row.Text(resultUserType)), "(") // a CLR type has only the second
		columns[i] = ColumnOf(row.Text(resultName), Type{name, row.Int(resultBytes), row.Int(resultPrecision), row.Int(resultScale)})
		columns[i].Nullable, columns[i].AutoIncrement = row.Bool(resultNullable), row.Bool(resultIdentity)
	}
	return columns, err
}
