package sqlserver

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxDigits = 38
	// anyScale is the scale for numbers that declare none, or more than a decimal has.
	anyScale = 18
	// keyBytes is the most that a clustered index holds.
	keyBytes = 900
	// keyCollation tells letter case and accents apart, as Kafka's keys do. Under the usual ones, "a" would overwrite "A".
	keyCollation = " COLLATE Latin1_General_BIN2"
	withValues   = " WITH VALUES"
)

// CreateTable returns the statement that makes a table.
func CreateTable(id sqldb.TableID, fields []sqldb.Input, key []string, clock sqldb.WriteClock) (string, error) {
	if strings.HasPrefix(id.Name, "#") {
		return "", plugin.Fatal(errors.New("a name that starts with # would make a temporary table"))
	}
	return sqldb.ColumnType(func(f sqldb.Input) (string, string, error) {
		return columnFor(f, slices.Contains(key, f.Name), clock)
	}).CreateTable(id, fields, key)
}

// AddColumn returns the statement that adds a column, whose default the table's rows get too.
func AddColumn(id sqldb.TableID, f sqldb.Input, clock sqldb.WriteClock) (string, error) {
	typeName, byDefault, err := columnFor(f, false, clock)
	statement := "ALTER TABLE " + id.Quoted() + " ADD " + sqldb.Quote(f.Name) + " " + typeName + " NULL"
	if byDefault != "" {
		statement += " DEFAULT " + byDefault + withValues
	}
	return statement, err
}

func columnFor(f sqldb.Input, inKey bool, clock sqldb.WriteClock) (typeName, byDefault string, err error) {
	col := ColumnOf(f.Name, typeFor(f, inKey))
	if typeName = col.TypeName; inKey && col.Kind == sqldb.KindText {
		typeName += keyCollation
	}
	if f.Schema.Default().IsNull() {
		return typeName, "", nil
	}
	carrier := carrierFor(f, col, Collation{}, clock)
	v, err := carrier.Fit(f.Schema.Default())
	if err != nil {
		return "", "", plugin.BadRecord(fmt.Errorf("the default of field %q: %w", f.Name, err))
	}
	return typeName, literalOf(carrier.Argument(v), col), nil
}

// typeFor differs from Java where that loses values: its tinyint has no sign, and its varchar only one code page.
func typeFor(f sqldb.Input, inKey bool) Type {
	const secondDigits = 7
	length := -1
	if inKey {
		length = keyBytes
	}
	switch logical := f.Logical(); {
	case logical == data.LogicalDecimal && f.Schema.Scale() > maxDigits:
		return Type{Name: "decimal", Precision: maxDigits, Scale: anyScale}
	case logical == data.LogicalDecimal:
		return Type{Name: "decimal", Precision: maxDigits, Scale: max(int(f.Schema.Scale()), 0)}
	case logical == data.LogicalDate:
		return Type{Name: "date"}
	case logical == data.LogicalTime:
		return Type{Name: "time", Scale: secondDigits}
	case logical == data.LogicalTimestamp && f.Hint == sqldb.HintZoned:
		return Type{Name: "datetimeoffset", Scale: secondDigits}
	case logical == data.LogicalTimestamp:
		return Type{Name: "datetime2", Scale: secondDigits}
	default:
		return Type{Bytes: length, Name: map[data.Type]string{
			data.TypeInt8: "smallint", data.TypeInt16: "smallint", data.TypeInt32: "int", data.TypeInt64: "bigint",
			data.TypeFloat32: "real", data.TypeFloat64: "float", data.TypeBoolean: "bit", data.TypeString: "nvarchar", data.TypeBytes: "varbinary",
		}[f.Schema.Type()]}
	}
}

func literalOf(argument any, col sqldb.Column) string {
	switch v := argument.(type) {
	case bool:
		return map[bool]string{false: "0", true: "1"}[v]
	case float64:
		return strconv.FormatFloat(v, 'e', -1, 64)
	case []byte:
		return fmt.Sprintf("0x%x", v)
	case time.Time:
		layout := map[sqldb.Kind]string{sqldb.KindDate: time.DateOnly, sqldb.KindTime: "15:04:05.0000000", sqldb.KindTimestamp: "2006-01-02T15:04:05.0000000"}[col.Kind]
		if col.Zoned {
			layout += "-07:00"
		}
		return "'" + v.Format(layout) + "'"
	case string:
		if col.Kind != sqldb.KindText {
			return v
		}
		// In a literal, a backslash and the line break after it stand for nothing.
		return "N'" + strings.NewReplacer("'", "''", "\\\n", "\\' + N'\n", "\\\r", "\\' + N'\r").Replace(v) + "'"
	default:
		return fmt.Sprint(v)
	}
}
