package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

func readSyntax() sqldb.Syntax {
	return sqldb.Syntax{Stamp: func(column string) string { return column }, StampLiteral: stampLiteral}
}

// stampLiteral has no type, so it takes the column's. A column without a zone ignores the offset.
func stampLiteral(t time.Time) string {
	t = t.UTC()
	year, era := t.Year(), ""
	switch {
	case sqldb.IsInfinite(t) && year < 0:
		return "'-infinity'"
	case sqldb.IsInfinite(t):
		return "'infinity'"
	case year <= 0:
		year, era = 1-year, " BC"
	}
	return fmt.Sprintf("'%04d%s+00%s'", year, t.Format("-01-02 15:04:05.000000"), era)
}

const listQuery = `
SELECT n.nspname, c.relname,
       CASE WHEN n.nspname ~ '^pg_' OR n.nspname = 'information_schema' THEN 'SYSTEM ' ELSE '' END ||
       CASE c.relkind WHEN 'r' THEN 'TABLE' WHEN 'p' THEN 'PARTITIONED TABLE' WHEN 'v' THEN 'VIEW'
                      WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'FOREIGN TABLE' END
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND current_database() LIKE $1 AND n.nspname LIKE $2
ORDER BY 1, 2`

// Tables implements sqldb.Reader.
func (c *conn) Tables(ctx context.Context, catalogPattern, schemaPattern string) ([]sqldb.Listed, error) {
	rows, _ := c.pg.Query(ctx, listQuery, catalogPattern, schemaPattern) // the rows carry the error
	tables, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t sqldb.Listed, err error) {
		err = row.Scan(&t.ID.Schema, &t.ID.Name, &t.Type)
		return t, err
	})
	return tables, c.classify(err)
}

// OtherNames implements sqldb.Reader. pgjdbc reports the database as a catalog since 42.7.5.
func (c *conn) OtherNames(id sqldb.TableID) []string {
	id.Catalog = c.database
	return []string{id.String()}
}

// Now implements sqldb.Reader.
func (c *conn) Now(ctx context.Context, _ sqldb.Keys) (now time.Time, err error) {
	err = c.pg.QueryRow(ctx, "SELECT now()").Scan(&now)
	return now, c.classify(err)
}

// Columns implements sqldb.Reader.
func (c *conn) Columns(ctx context.Context, r sqldb.Relation) ([]sqldb.Column, error) {
	statement := "SELECT * FROM " + r.From() + " LIMIT 0"
	// Rights are checked when a statement runs, not when it is described.
	if _, err := c.pg.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Close(); err != nil {
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == "42501" {
			err = fmt.Errorf("%w (%s)", sqldb.ErrDenied, server.Message)
		}
		return nil, c.classify(err)
	}
	return c.resultColumns(ctx, statement)
}

const originQuery = `
SELECT format_type(f.type, f.modifier), NOT coalesce(a.attnotnull OR t.typnotnull, false),
       coalesce(a.attidentity <> '' OR pg_get_expr(d.adbin, d.adrelid) LIKE '%nextval(%', false)
FROM unnest($1::oid[], $2::int2[], $3::oid[], $4::int4[]) WITH ORDINALITY f(origin, attnum, type, modifier, place)
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = f.origin AND a.attnum = f.attnum
LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = f.origin AND d.adnum = f.attnum
LEFT JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
ORDER BY f.place`

// resultColumns describes a statement's result. As in pgjdbc, a column is required if it comes straight from one that is.
func (c *conn) resultColumns(ctx context.Context, statement string) ([]sqldb.Column, error) {
	described, err := c.pg.PgConn().Prepare(ctx, "", statement, nil)
	if err != nil {
		return nil, c.classify(err)
	}
	var origins, types []uint32
	var attnums []int16
	var modifiers []int32
	columns := make([]sqldb.Column, len(described.Fields))
	for i, f := range described.Fields {
		origins, attnums = append(origins, f.TableOID), append(attnums, int16(f.TableAttributeNumber))
		types, modifiers = append(types, f.DataTypeOID), append(modifiers, f.TypeModifier)
		columns[i] = sqldb.Column{Name: f.Name, TypeID: f.DataTypeOID}
		setKind(&columns[i], f.TypeModifier)
	}
	rows, _ := c.pg.Query(ctx, originQuery, origins, attnums, types, modifiers) // the rows carry the error
	defer rows.Close()
	for i := 0; rows.Next(); i++ {
		_ = rows.Scan(&columns[i].TypeName, &columns[i].Nullable, &columns[i].AutoIncrement) // likewise
	}
	return columns, c.classify(rows.Err())
}

// FindKey implements sqldb.Reader.
func (c *conn) FindKey(ctx context.Context, r *sqldb.Range, probe sqldb.Probe) (key sqldb.Key, found bool, err error) {
	result := c.pg.PgConn().ExecParams(ctx, readSyntax().Probe(r, probe), nil, nil, nil, []int16{pgx.BinaryFormatCode}).Read()
	switch {
	case result.Err != nil || len(result.Rows) == 0 || result.Rows[0][0] == nil:
		return key, false, c.classify(result.Err)
	case probe == sqldb.ProbeNull:
	case r.Stamped():
		key.Stamp = stampOf(result.Rows[0][0])
	default:
		key.ID, err = idOf(result.Rows[0][0], result.FieldDescriptions[0].DataTypeOID)
	}
	return key, true, err
}

// Scan implements sqldb.Reader. The server sends rows as fast as the socket takes them, which bounds the memory.
func (c *conn) Scan(ctx context.Context, r *sqldb.Range, m sqldb.Mapping, each func(*sqldb.Row) error) error {
	// The transaction keeps the lock that describing takes, so the columns cannot change before they are read.
	if _, err := c.pg.Exec(ctx, "BEGIN"); err != nil {
		return c.classify(err)
	}
	statement := readSyntax().Select(r, "*")
	plan, err := c.planScan(ctx, statement, r, m)
	if err == nil {
		err = c.stream(c.pg.PgConn().ExecParams(ctx, statement, nil, nil, nil, plan.formats), plan, each)
	}
	_, ended := c.pg.Exec(ctx, "COMMIT") // after an error this rolls back
	if err != nil {
		return err
	}
	return c.classify(ended)
}

func (c *conn) stream(result *pgconn.ResultReader, plan *scanPlan, each func(*sqldb.Row) error) error {
	var slab data.Slab
	row := sqldb.Row{Schema: plan.schema}
	for result.NextRow() {
		err := plan.decode(result.Values(), &row, &slab)
		if err == nil {
			err = each(&row)
		}
		if err != nil {
			c.pg.PgConn().Conn().Close() // or the rest of the table would have to be read
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return c.classify(err)
}
