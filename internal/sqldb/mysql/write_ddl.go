package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxIndexBytes = 3072
	// widestFixed is the bytes of the widest type that is not a string: DECIMAL(65).
	widestFixed      = 30
	maxDecimalDigits = 65
	maxDecimalScale  = 30
)

// Create implements sqldb.Loader. The strings of the key share what an index can hold.
func (l *loader) Create(ctx context.Context, id sqldb.TableID, fields []sqldb.Input, key []string) error {
	strings := 0
	for _, f := range fields {
		if t := f.Schema.Type(); slices.Contains(key, f.Name) && f.Logical() == data.NotLogical && (t == data.TypeString || t == data.TypeBytes) {
			strings++
		}
	}
	share := (maxIndexBytes - widestFixed*(len(key)-strings)) / max(strings, 1)
	sql, err := sqldb.ColumnType(func(f sqldb.Input) (string, string, error) {
		if slices.Contains(key, f.Name) {
			return l.columnFor(f, share)
		}
		return l.columnFor(f, 0)
	}).CreateTable(id, fields, key)
	if err != nil {
		return err
	}
	return l.exec(ctx, sql+" ENGINE=InnoDB ROW_FORMAT=DYNAMIC")
}

// Add implements sqldb.Destination.
func (d *destination) Add(ctx context.Context, f sqldb.Input) error {
	sql, err := sqldb.ColumnType(func(f sqldb.Input) (string, string, error) { return d.columnFor(f, 0) }).AddColumn(d.table.ID, f)
	if err != nil {
		return err
	}
	return d.exec(ctx, sql)
}

// columnFor takes the bytes that a string of the key may have, or 0 outside the key.
func (l *loader) columnFor(f sqldb.Input, keyBytes int) (typeName, byDefault string, err error) {
	t := typeFor(f, keyBytes)
	switch typeName = t.base; t.base {
	case "decimal":
		typeName = t.String()
	case "time", "datetime":
		typeName = fmt.Sprintf("%s(%d)", t.base, t.scale)
	case "varbinary", "tinyint":
		if t.size > 0 {
			typeName = fmt.Sprintf("%s(%d)", t.base, t.size)
		}
	case "varchar": // keys that differ in Kafka must differ here
		typeName = fmt.Sprintf("varchar(%d) CHARACTER SET utf8mb4 COLLATE %s", t.size, l.exactCollation())
	case "longtext":
		typeName = "longtext CHARACTER SET utf8mb4"
	}
	if f.Schema.Default().IsNull() {
		return typeName, "", nil
	}
	fit, literal := l.codecFor(f, columnDetail{sqlType: t})
	v, err := fit(f.Schema.Default())
	if err != nil {
		return "", "", plugin.BadRecord(fmt.Errorf("the default of field %q: %w", f.Name, err))
	}
	switch t.base { // large types take only an expression
	case "longtext", "json":
		return typeName, fmt.Sprintf("(CONVERT(x'%x' USING utf8mb4))", v.Text()), nil
	case "longblob", "geometry":
		return typeName, fmt.Sprintf("(UNHEX('%x'))", v.Bytes()), nil
	default:
		return typeName, string(literal(nil, v)), nil
	}
}

func (l *loader) exactCollation() string {
	switch order, err := l.session.CompareServerVersion("8.0.17"); {
	case l.mariaDB:
		return "utf8mb4_nopad_bin"
	case err == nil && order < 0:
		return "utf8mb4_bin"
	default:
		return "utf8mb4_0900_bin"
	}
}

func typeFor(f sqldb.Input, keyBytes int) sqlType {
	digits := min(f.SecondDigits(), maxSecondDigits)
	switch logical, t := f.Logical(), f.Schema.Type(); {
	case logical == data.LogicalDecimal:
		return sqlType{base: "decimal", size: maxDecimalDigits, scale: min(max(int(f.Schema.Scale()), 0), maxDecimalScale)}
	case logical == data.LogicalDate:
		return sqlType{base: "date"}
	case logical == data.LogicalTime:
		return sqlType{base: "time", scale: digits}
	case logical == data.LogicalTimestamp:
		return sqlType{base: "datetime", scale: digits}
	case t == data.TypeBoolean:
		return sqlType{base: "tinyint", size: 1}
	case t == data.TypeBytes && keyBytes > 0:
		return sqlType{base: "varbinary", size: int64(keyBytes)}
	case keyBytes > 0 && t == data.TypeString:
		return sqlType{base: "varchar", size: int64(keyBytes / 4)}
	case f.Hint == sqldb.HintJSON:
		return sqlType{base: "json"}
	case f.Hint == sqldb.HintGeometry:
		return sqlType{base: "geometry"}
	default:
		return sqlType{scale: -1, base: map[data.Type]string{
			data.TypeInt8: "tinyint", data.TypeInt16: "smallint", data.TypeInt32: "int", data.TypeInt64: "bigint",
			data.TypeFloat32: "float", data.TypeFloat64: "double", data.TypeString: "longtext", data.TypeBytes: "longblob",
		}[t]}
	}
}
