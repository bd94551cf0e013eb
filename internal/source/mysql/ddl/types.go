package ddl

import "strings"

// Kind is what a column holds, whichever way its type is spelled.
type Kind uint8

// The kinds.
const (
	Unknown Kind = iota
	Boolean
	TinyInt
	SmallInt
	MediumInt
	Int
	BigInt
	Float
	Double
	// Real is a Double, or a Float under REAL_AS_FLOAT.
	Real
	Decimal
	Bit
	Year
	Date
	Time
	DateTime
	Timestamp
	Char
	VarChar
	Text
	Binary
	VarBinary
	Blob
	Enum
	Set
	JSON
	Point
	Geometry
	Vector
)

// typeOf returns the kind of a type's name, and its code in java.sql.Types.
func typeOf(name string) (kind Kind, jdbc int) {
	first, _, _ := strings.Cut(name, " ")
	varying := strings.Contains(name, "VAR")
	switch first {
	case "BOOL", "BOOLEAN":
		return Boolean, 16
	case "TINYINT", "INT1":
		return TinyInt, -6
	case "SMALLINT", "INT2":
		return SmallInt, 5
	case "MEDIUMINT", "MIDDLEINT", "INT3":
		return MediumInt, 4
	case "INT", "INTEGER", "INT4":
		return Int, 4
	case "BIGINT", "INT8", "SERIAL":
		return BigInt, -5
	case "FLOAT", "FLOAT4":
		return Float, 6
	case "DOUBLE", "FLOAT8":
		return Double, 8
	case "REAL":
		return Real, 7
	case "DECIMAL", "DEC", "FIXED":
		return Decimal, 3
	case "NUMERIC":
		return Decimal, 2
	case "BIT":
		return Bit, -7
	case "YEAR":
		return Year, 4
	case "DATE":
		return Date, 91
	case "TIME":
		return Time, 92
	case "DATETIME":
		return DateTime, 93
	case "TIMESTAMP":
		return Timestamp, 2014
	case "CHAR", "CHARACTER", "VARCHAR", "VARCHARACTER":
		if varying {
			return VarChar, 12
		}
		return Char, 1
	case "NATIONAL", "NCHAR", "NVARCHAR":
		if varying {
			return VarChar, -9
		}
		return Char, -15
	case "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "LONG":
		if name == "LONG VARBINARY" {
			return Blob, 2004
		}
		return Text, 12
	case "BINARY":
		return Binary, -2
	case "VARBINARY":
		return VarBinary, -3
	case "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
		return Blob, 2004
	case "ENUM":
		return Enum, 1
	case "SET":
		return Set, 1
	case "JSON":
		return JSON, 1111
	case "POINT":
		return Point, 1111
	case "GEOMETRY", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION", "GEOMCOLLECTION":
		return Geometry, 1111
	case "VECTOR":
		return Vector, 1111
	}
	return Unknown, 1111
}

// Kind returns what the column holds.
func (c *Column) Kind() Kind {
	kind, _ := typeOf(c.Type)
	return kind
}

// JDBCType returns the column's code in java.sql.Types.
func (c *Column) JDBCType() int {
	_, jdbc := typeOf(c.Type)
	return jdbc
}

// Unsigned reports whether a number has no sign.
func (c *Column) Unsigned() bool { return strings.Contains(c.Type, "UNSIGNED") }

func (k Kind) hasCharset() bool {
	return k == Char || k == VarChar || k == Text || k == Enum || k == Set
}
