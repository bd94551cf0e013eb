package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxVarchar, maxRaw = 4000, 2000
	// indexBytes is a little less than an index's key can have with blocks of 8 KiB.
	indexBytes = 6000
	// minScale and maxScale bound the scale of a NUMBER. The highest is Java's mark for none.
	minScale, maxScale = -84, sqldb.UndeclaredScale - 1
)

// CreateTable returns the statement that makes a table.
func CreateTable(id sqldb.TableID, fields []sqldb.Input, key []string, clock sqldb.WriteClock) (string, error) {
	fields = slices.Clone(fields)
	for i, f := range fields {
		// Oracle takes an empty value for NULL, so NOT NULL would refuse valid records.
		if t := f.Schema.Type(); f.Logical() == data.NotLogical && (t == data.TypeString || t == data.TypeBytes) {
			fields[i].Schema = f.Schema.WithOptional(true)
		}
	}
	return sqldb.ColumnType(func(f sqldb.Input) (string, string, error) {
		keyBytes := 0
		if slices.Contains(key, f.Name) {
			keyBytes = indexBytes / len(key)
		}
		definition, err := define(f, keyBytes, clock)
		return definition, "", err // Oracle wants the default before NOT NULL
	}).CreateTable(id, fields, key)
}

// AddColumn returns the statement that adds a column, whose default the table's rows get too.
func AddColumn(id sqldb.TableID, f sqldb.Input, clock sqldb.WriteClock) (string, error) {
	definition, err := define(f, 0, clock)
	return "ALTER TABLE " + id.Quoted() + " ADD (" + sqldb.Quote(f.Name) + " " + definition + ")", err
}

// define returns a column's type and default. A key's column has at most keyBytes, which is 0 for the others.
func define(f sqldb.Input, keyBytes int, clock sqldb.WriteClock) (string, error) {
	col := ColumnOf(f.Name, typeFor(f, keyBytes))
	if f.Schema.Default().IsNull() {
		return col.TypeName, nil
	}
	c := carrierFor(f, col, Unicode(), clock)
	v, err := c.fit(f.Schema.Default())
	if err != nil {
		return "", plugin.BadRecord(fmt.Errorf("the default of field %q: %w", f.Name, err))
	}
	literal := "'" + strings.ReplaceAll(v.Text(), "'", "''") + "'"
	if c.bytes {
		literal = fmt.Sprintf("HEXTORAW('%X')", v.Bytes())
	}
	return col.TypeName + " DEFAULT " + fmt.Sprintf(c.conversion, literal), nil
}

// typeFor differs from Java where that loses values: its DATE for a time of day drops the milliseconds.
func typeFor(f sqldb.Input, keyBytes int) Type {
	number := func(precision, scale int) Type {
		return Type{Name: "NUMBER", Precision: precision, Scale: data.Some(scale)}
	}
	digits := max(f.SecondDigits(), 6)
	switch logical, t := f.Logical(), f.Schema.Type(); {
	case logical == data.LogicalDecimal && (f.Schema.Scale() < minScale || f.Schema.Scale() > maxScale):
		return Type{Name: "NUMBER"}
	case logical == data.LogicalDecimal:
		return number(maxDigits, int(f.Schema.Scale()))
	case logical == data.LogicalDate:
		return Type{Name: "DATE"}
	case logical == data.LogicalTimestamp && f.Hint == sqldb.HintZoned && keyBytes == 0: // no primary key can have this type
		return Type{Name: fmt.Sprintf("TIMESTAMP(%d) WITH TIME ZONE", digits), Scale: data.Some(digits)}
	case f.IsTemporal():
		return Type{Name: fmt.Sprintf("TIMESTAMP(%d)", digits), Scale: data.Some(digits)}
	case t == data.TypeString && keyBytes > 0:
		return Type{Name: "VARCHAR2", Length: min(keyBytes, maxVarchar)}
	case t == data.TypeString && (f.Hint == sqldb.HintJSON || f.Hint == sqldb.HintXML):
		return Type{Name: "CLOB"}
	case t == data.TypeBytes && keyBytes > 0:
		return Type{Name: "RAW", Length: min(keyBytes, maxRaw)}
	default:
		return map[data.Type]Type{
			data.TypeBoolean: number(1, 0), data.TypeInt8: number(3, 0), data.TypeInt16: number(5, 0), data.TypeInt32: number(10, 0), data.TypeInt64: number(19, 0),
			data.TypeFloat32: {Name: "BINARY_FLOAT"}, data.TypeFloat64: {Name: "BINARY_DOUBLE"},
			data.TypeString: {Name: "VARCHAR2", Length: maxVarchar}, data.TypeBytes: {Name: "BLOB"},
		}[t]
	}
}
