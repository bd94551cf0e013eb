package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// fold spells a name that the user gave as the catalog would.
func (c *conn) fold(name string) string {
	if c.Quoting == sqldb.QuoteAlways {
		return name
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' { // PostgreSQL folds no other letters in UTF-8
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

const tableQuery = `
SELECT c.oid, n.nspname, c.relname, c.relkind IN ('v', 'm'),
       ARRAY(SELECT a.attname::text
             FROM pg_catalog.pg_constraint k, unnest(k.conkey) WITH ORDINALITY u(attnum, place), pg_catalog.pg_attribute a
             WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attrelid = c.oid AND a.attnum = u.attnum ORDER BY u.place)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`

// columnsQuery follows each domain down to its base type, as the server does when it describes a result.
const columnsQuery = `
WITH RECURSIVE base(attnum, type, modifier, required, preset) AS (
  SELECT attnum, atttypid, atttypmod, attnotnull, atthasdef OR attidentity <> ''
  FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT b.attnum, t.typbasetype, t.typtypmod, b.required OR t.typnotnull, b.preset OR t.typdefault IS NOT NULL
  FROM base b JOIN pg_catalog.pg_type t ON t.oid = b.type AND t.typtype = 'd')
SELECT a.attname, format_type(a.atttypid, a.atttypmod), b.type, b.modifier, NOT b.required, b.preset,
       a.attidentity <> '' OR coalesce(pg_get_expr(d.adbin, d.adrelid) LIKE '%nextval(%', false), a.attgenerated <> ''
FROM base b
JOIN pg_catalog.pg_type t ON t.oid = b.type AND t.typtype <> 'd'
JOIN pg_catalog.pg_attribute a ON a.attrelid = $1 AND a.attnum = b.attnum
LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = $1 AND d.adnum = b.attnum
ORDER BY b.attnum`

// Describe implements sqldb.Conn. The name is taken as it is: callers fold one that the user gave.
func (c *conn) Describe(ctx context.Context, id sqldb.TableID) (*sqldb.Table, error) {
	var oid uint32
	table := &sqldb.Table{}
	err := c.pg.QueryRow(ctx, tableQuery, id.Quoted()).Scan(&oid, &table.ID.Schema, &table.ID.Name, &table.View, &table.PrimaryKey)
	if errors.Is(err, pgx.ErrNoRows) {
		err = fmt.Errorf("%w: %s", sqldb.ErrNoTable, id)
	}
	if err != nil {
		return nil, c.classify(err)
	}
	rows, _ := c.pg.Query(ctx, columnsQuery, oid) // the rows carry the error
	table.Columns, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (col sqldb.Column, err error) {
		var modifier int32
		err = row.Scan(&col.Name, &col.TypeName, &col.TypeID, &modifier, &col.Nullable, &col.HasDefault, &col.AutoIncrement, &col.Generated)
		setKind(&col, modifier)
		return col, err
	})
	if err != nil {
		return nil, c.classify(err)
	}
	return table, nil
}

const moneyOID = 790

func setKind(col *sqldb.Column, modifier int32) {
	col.TypeModifier = modifier
	col.Kind, col.Precision, col.Scale = kindOf(col.TypeID, modifier)
	col.Zoned = col.TypeID == pgtype.TimestamptzOID
}

// kindOf is the type table: what pgjdbc reports, as Java's PostgreSQL dialect reads it.
func kindOf(oid uint32, modifier int32) (kind sqldb.Kind, precision, scale int) {
	switch oid {
	case pgtype.BoolOID:
		kind = sqldb.KindBool
	case pgtype.BitOID:
		kind, precision = bitKind(modifier), int(modifier)
	case pgtype.Int2OID:
		kind = sqldb.KindInt16
	case pgtype.Int4OID:
		kind = sqldb.KindInt32
	case pgtype.Int8OID, pgtype.OIDOID:
		kind = sqldb.KindInt64
	case pgtype.Float4OID:
		kind = sqldb.KindFloat32
	case pgtype.Float8OID, moneyOID:
		kind = sqldb.KindFloat64
	case pgtype.NumericOID:
		kind = sqldb.KindNumeric
		if packed := modifier - 4; packed >= 0 { // the scale is 11 bits with a sign
			precision, scale = int(packed>>16), int((packed&0x7ff^0x400)-0x400)
		}
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.JSONOID, pgtype.JSONBOID, pgtype.UUIDOID, pgtype.XMLOID:
		kind = sqldb.KindText
	case pgtype.ByteaOID:
		kind = sqldb.KindBytes
	case pgtype.DateOID:
		kind = sqldb.KindDate
	case pgtype.TimeOID, pgtype.TimetzOID:
		kind = sqldb.KindTime
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		kind, scale = sqldb.KindTimestamp, 6
		if modifier >= 0 {
			scale = int(modifier)
		}
	}
	return kind, precision, scale
}

func bitKind(length int32) sqldb.Kind {
	switch {
	case length == 1:
		return sqldb.KindBool
	case length > 1 && length <= 8:
		return sqldb.KindInt8
	case length > 8:
		return sqldb.KindBytes
	default:
		return sqldb.KindOther
	}
}
