package oracle

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// Type is a column's type as ALL_TAB_COLS has it.
type Type struct {
	// Name is DATA_TYPE, such as NUMBER or TIMESTAMP(6) WITH TIME ZONE.
	Name string
	// Length counts characters if InChars, and otherwise bytes.
	Length  int
	InChars bool
	// Precision is 0, and Scale is absent, if they are not declared.
	Precision int
	Scale     data.Optional[int]
}

const maxDigits = 38

// ColumnOf is the type table. It is Java's, but for the types that Java leaves out.
// TypeModifier is the length of text or bytes, or -1 for a LOB.
func ColumnOf(name string, t Type) sqldb.Column {
	col := sqldb.Column{Name: name, TypeName: t.Name, TypeModifier: -1}
	scale, scaled := t.Scale.Get()
	switch base := baseType(col); base {
	case "NUMBER":
		if col.Kind = sqldb.KindNumeric; scaled {
			if col.Precision, col.Scale = t.Precision, scale; t.Precision == 0 { // INTEGER, or NUMBER(*,2)
				col.Precision = maxDigits
			}
			col.TypeName = fmt.Sprintf("NUMBER(%d,%d)", col.Precision, col.Scale)
		}
	case "FLOAT": // a decimal whose precision is given in bits
		col.Kind, col.TypeModifier = sqldb.KindNumeric, int32(t.Precision)
	case "BINARY_FLOAT":
		col.Kind = sqldb.KindFloat32
	case "BINARY_DOUBLE":
		col.Kind = sqldb.KindFloat64
	case "BOOLEAN":
		col.Kind = sqldb.KindBool
	case "CHAR", "VARCHAR2", "NCHAR", "NVARCHAR2":
		unit := ""
		if t.InChars && !isNational(col) {
			unit = " CHAR"
		}
		col.Kind, col.TypeModifier, col.TypeName = sqldb.KindText, int32(t.Length), fmt.Sprintf("%s(%d%s)", base, t.Length, unit)
	case "CLOB", "NCLOB", "LONG", "XMLTYPE", "JSON":
		col.Kind = sqldb.KindText
	case "RAW":
		col.Kind, col.TypeModifier, col.TypeName = sqldb.KindBytes, int32(t.Length), fmt.Sprintf("RAW(%d)", t.Length)
	case "BLOB", "LONG RAW":
		col.Kind = sqldb.KindBytes
	case "DATE": // it has a time of day
		col.Kind = sqldb.KindTimestamp
	case "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIMESTAMP WITH LOCAL TIME ZONE":
		col.Kind, col.Scale, col.Zoned = sqldb.KindTimestamp, scale, base != "TIMESTAMP"
	}
	return col
}

var typeSize = regexp.MustCompile(`\([^)]*\)`)

// baseType returns a column's type without its sizes.
func baseType(col sqldb.Column) string { return typeSize.ReplaceAllString(col.TypeName, "") }

func isNational(col sqldb.Column) bool {
	return strings.HasPrefix(col.TypeName, "NC") || strings.HasPrefix(col.TypeName, "NV")
}

// unscaled is the driver's scale for a number that declares none. It is also what -1 becomes in its byte.
const unscaled = 255

// resultColumn describes a column of a query by what the driver says of it. That leaves out
// the digits of a timestamp, so they count as none, which is the safe side for a ceiling.
func resultColumn(described sqldb.Column) sqldb.Column {
	t := Type{Name: described.TypeName}
	if name, renamed := map[string]string{
		"NCHAR": "VARCHAR2", "LongVarChar": "CLOB", "OCIClobLocator": "CLOB", "LongRaw": "BLOB", "OCIBlobLocator": "BLOB", "OCIFileLocator": "BFILE",
		"IBFloat": "BINARY_FLOAT", "IBDouble": "BINARY_DOUBLE", "Boolean": "BOOLEAN", "XMLType": "XMLTYPE",
		"TimeStampDTY": "TIMESTAMP", "TimeStampTZ_DTY": "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ": "TIMESTAMP WITH TIME ZONE",
		"TimeStampLTZ_DTY": "TIMESTAMP WITH LOCAL TIME ZONE", "TimeStampeLTZ": "TIMESTAMP WITH LOCAL TIME ZONE",
		"IntervalYM_DTY": "INTERVAL YEAR TO MONTH", "IntervalDS_DTY": "INTERVAL DAY TO SECOND",
	}[t.Name]; renamed {
		t.Name = name
	}
	if t.Name == "NUMBER" && described.Scale != unscaled {
		t.Precision, t.Scale = described.Precision, data.Some(int(int8(described.Scale)))
	}
	col := ColumnOf(described.Name, t)
	if col.Nullable = described.Nullable; col.TypeModifier == 0 { // a length that is not known
		col.TypeName = t.Name
	}
	return col
}
