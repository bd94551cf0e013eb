package mysql

import (
	"cmp"
	"fmt"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// typeRules are the properties that change the type table.
type typeRules struct {
	// mariaDriver says that the URL is for MariaDB's driver.
	mariaDriver bool
	// booleans makes TINYINT(1) a boolean.
	booleans   bool
	yearIsDate bool
	zeroDates  string
}

// The values of zeroDateTimeBehavior.
const (
	zeroRefused = "EXCEPTION"
	zeroIsNull  = "CONVERT_TO_NULL"
	zeroRounded = "ROUND"
)

func takeTypeRules(t *sqldb.Target) typeRules {
	r := typeRules{mariaDriver: t.Subprotocol == mariaDBSubprotocol, yearIsDate: t.Bool("yearIsDateType", true), zeroDates: zeroRefused}
	asBit, asBoolean := t.Bool("tinyInt1isBit", true), t.Bool("transformedBitIsBoolean", r.mariaDriver)
	if r.booleans = asBit && asBoolean; r.mariaDriver {
		r.zeroDates = zeroIsNull
	}
	const olderName = "convertToNull"
	if r.zeroDates = t.Choice("zeroDateTimeBehavior", r.zeroDates, zeroRefused, zeroIsNull, zeroRounded, olderName); r.zeroDates == olderName {
		r.zeroDates = zeroIsNull
	}
	return r
}

// sqlType is a column's type, in the words of information_schema.
type sqlType struct {
	base     string
	unsigned bool
	// size is an integer's display width, the bits of a BIT, the digits of a number, or the length of a string.
	size int64
	// scale is the digits after the point, of a number or a second, or -1 for a float that declares none.
	scale int
}

// describe is the type table. Java's connector widens each unsigned integer but BIGINT by one step.
func (r typeRules) describe(t sqlType, col *sqldb.Column) {
	integer := func(signed sqldb.Kind) sqldb.Kind {
		if t.unsigned {
			return signed + 1
		}
		return signed
	}
	switch t.base {
	case "bit":
		if col.Kind = sqldb.KindInt8; r.booleans && t.size == 1 && r.mariaDriver {
			col.Kind = sqldb.KindBool
		}
	case "tinyint":
		if col.Kind = integer(sqldb.KindInt8); r.booleans && t.size == 1 && (!t.unsigned || r.mariaDriver) {
			col.Kind = sqldb.KindBool
		}
	case "smallint":
		col.Kind = integer(sqldb.KindInt16)
	case "mediumint", "int":
		col.Kind = integer(sqldb.KindInt32)
	case "bigint":
		col.Kind = sqldb.KindInt64
	case "float":
		col.Kind = sqldb.KindFloat32
	case "double":
		col.Kind = sqldb.KindFloat64
	case "decimal":
		col.Kind, col.Precision, col.Scale = sqldb.KindDecimal, int(t.size), t.scale
	case "year":
		if col.Kind = sqldb.KindInt32; r.yearIsDate {
			col.Kind = sqldb.KindDate
		}
	case "date":
		col.Kind = sqldb.KindDate
	case "time":
		col.Kind, col.Scale = sqldb.KindTime, t.scale
	case "datetime", "timestamp":
		col.Kind, col.Scale, col.Zoned = sqldb.KindTimestamp, t.scale, t.base == "timestamp"
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set", "json":
		col.Kind = sqldb.KindText
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector",
		"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection":
		col.Kind = sqldb.KindBytes
	}
}

const (
	binaryCharset   = 63
	maxSecondDigits = 6
)

// typeOf reads the type of a result's column.
func typeOf(f *wire.Field) sqlType {
	t := sqlType{unsigned: f.Flag&wire.UNSIGNED_FLAG != 0, size: int64(f.ColumnLength), scale: int(f.Decimal)}
	text := "text"
	if f.Charset == binaryCharset {
		text = "blob"
	}
	t.base = cmp.Or(map[byte]string{
		wire.MYSQL_TYPE_BIT: "bit", wire.MYSQL_TYPE_TINY: "tinyint", wire.MYSQL_TYPE_SHORT: "smallint", wire.MYSQL_TYPE_INT24: "mediumint",
		wire.MYSQL_TYPE_LONG: "int", wire.MYSQL_TYPE_LONGLONG: "bigint", wire.MYSQL_TYPE_FLOAT: "float", wire.MYSQL_TYPE_DOUBLE: "double",
		wire.MYSQL_TYPE_DECIMAL: "decimal", wire.MYSQL_TYPE_NEWDECIMAL: "decimal", wire.MYSQL_TYPE_YEAR: "year", wire.MYSQL_TYPE_DATE: "date",
		wire.MYSQL_TYPE_TIME: "time", wire.MYSQL_TYPE_DATETIME: "datetime", wire.MYSQL_TYPE_TIMESTAMP: "timestamp",
		wire.MYSQL_TYPE_JSON: "json", wire.MYSQL_TYPE_GEOMETRY: "geometry", wire.MYSQL_TYPE_NULL: "null",
	}[f.Type], text)
	switch t.base {
	case "decimal": // the length counts the point and the sign
		if t.size -= int64(min(t.scale, 1)); !t.unsigned {
			t.size--
		}
	case "time", "datetime", "timestamp":
		t.scale = min(t.scale, maxSecondDigits)
	}
	return t
}

func (t sqlType) String() string {
	switch {
	case t.base == "bit":
		return fmt.Sprintf("bit(%d)", t.size)
	case t.base == "decimal":
		return fmt.Sprintf("decimal(%d,%d)", t.size, t.scale)
	case t.unsigned && t.base != "year" && t.base != "timestamp":
		return t.base + " unsigned"
	default:
		return t.base
	}
}

func (r typeRules) resultColumns(fields []*wire.Field) []sqldb.Column {
	columns := make([]sqldb.Column, len(fields))
	for i, f := range fields {
		t := typeOf(f)
		columns[i] = sqldb.Column{
			Name: string(f.Name), TypeName: t.String(), TypeID: uint32(f.Type),
			Nullable: f.Flag&wire.NOT_NULL_FLAG == 0, AutoIncrement: f.Flag&wire.AUTO_INCREMENT_FLAG != 0,
		}
		r.describe(t, &columns[i])
	}
	return columns
}
