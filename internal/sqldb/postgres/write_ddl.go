package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Create implements sqldb.Loader.
func (l *loader) Create(ctx context.Context, id sqldb.TableID, fields []sqldb.Input, key []string) error {
	sql, err := sqldb.ColumnType(l.columnFor).CreateTable(id, fields, key)
	if err != nil {
		return err
	}
	return l.define(ctx, sql)
}

// Add implements sqldb.Destination.
func (d *destination) Add(ctx context.Context, f sqldb.Input) error {
	sql, err := sqldb.ColumnType(d.columnFor).AddColumn(d.layout.ID, f)
	if err != nil {
		return err
	}
	return d.define(ctx, sql)
}

// define gives up on a lock after a while, since all who use the table queue behind a waiting ALTER.
func (l *loader) define(ctx context.Context, sql string) error {
	_, err := l.pg.Exec(ctx, "SET LOCAL lock_timeout = '5s'; "+sql)
	return l.classify(err)
}

func (l *loader) columnFor(f sqldb.Input) (typeName, byDefault string, err error) {
	item, brackets := f, ""
	if f.Schema.Type() == data.TypeArray {
		item, brackets = itemOf(f), "[]"
	}
	typeName, oid := typeFor(item)
	if f.Schema.Default().IsNull() {
		return typeName + brackets, "", nil
	}
	fit := l.literalOf(item, oid, -1)
	if brackets != "" {
		fit = l.fitArray(f, oid, -1)
	}
	text, err := fit(f.Schema.Default())
	if err != nil {
		return "", "", plugin.BadRecord(fmt.Errorf("the default of field %q: %w", f.Name, err))
	}
	// The E form reads the same under either standard_conforming_strings.
	return typeName + brackets, "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text.Text()) + "'", nil
}

func typeFor(f sqldb.Input) (name string, oid uint32) {
	switch f.Hint {
	case sqldb.HintJSON: // jsonb would refuse U+0000, and rewrite the text
		return "json", pgtype.JSONOID
	case sqldb.HintUUID:
		return "uuid", pgtype.UUIDOID
	case sqldb.HintXML:
		return "xml", pgtype.XMLOID
	case sqldb.HintInterval:
		return "interval", pgtype.IntervalOID
	case sqldb.HintBits:
		return "bit varying", pgtype.VarbitOID
	case sqldb.HintPoint:
		return "point", pgtype.PointOID
	case sqldb.HintZoned:
		if f.Logical() == data.LogicalTime {
			return "timetz", pgtype.TimetzOID
		}
		return "timestamptz", pgtype.TimestamptzOID
	}
	switch f.Logical() {
	case data.LogicalDecimal:
		return "numeric", pgtype.NumericOID
	case data.LogicalDate:
		return "date", pgtype.DateOID
	case data.LogicalTime:
		return "time", pgtype.TimeOID
	case data.LogicalTimestamp:
		return "timestamp", pgtype.TimestampOID
	}
	switch f.Schema.Type() {
	case data.TypeInt8, data.TypeInt16:
		return "smallint", pgtype.Int2OID
	case data.TypeInt32:
		return "integer", pgtype.Int4OID
	case data.TypeInt64:
		return "bigint", pgtype.Int8OID
	case data.TypeFloat32:
		return "real", pgtype.Float4OID
	case data.TypeFloat64:
		return "double precision", pgtype.Float8OID
	case data.TypeBoolean:
		return "boolean", pgtype.BoolOID
	case data.TypeBytes:
		return "bytea", pgtype.ByteaOID
	default:
		return "text", pgtype.TextOID
	}
}
