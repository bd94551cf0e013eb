package sqlserver

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// Type is a column's type as sys.columns has it.
type Type struct {
	// Name is that of a system type, under any alias, in lower case.
	Name string
	// Bytes is the greatest length, or -1 for max.
	Bytes            int
	Precision, Scale int
}

// ColumnOf is the type table, as Microsoft's Java driver has it. TypeModifier is the length in characters or bytes, or -1 for any.
func ColumnOf(name string, t Type) sqldb.Column {
	col := sqldb.Column{Name: name, TypeName: t.Name, TypeModifier: -1}
	switch t.Name {
	case "bit":
		col.Kind = sqldb.KindInt8
	case "tinyint", "smallint": // tinyint is unsigned
		col.Kind = sqldb.KindInt16
	case "int":
		col.Kind = sqldb.KindInt32
	case "bigint":
		col.Kind = sqldb.KindInt64
	case "real":
		col.Kind = sqldb.KindFloat32
	case "float":
		col.Kind = sqldb.KindFloat64
	case "numeric", "decimal":
		col.Kind, col.Precision, col.Scale = sqldb.KindDecimal, t.Precision, t.Scale
		if col.TypeName = fmt.Sprintf("%s(%d,%d)", t.Name, t.Precision, t.Scale); t.Name == "numeric" {
			col.Kind = sqldb.KindNumeric
		}
	case "money":
		col.Kind, col.Precision, col.Scale = sqldb.KindDecimal, 19, 4
	case "smallmoney":
		col.Kind, col.Precision, col.Scale = sqldb.KindDecimal, 10, 4
	case "char", "varchar":
		sized(&col, sqldb.KindText, t.Bytes)
	case "nchar", "nvarchar":
		sized(&col, sqldb.KindText, t.Bytes>>1)
	case "binary", "varbinary":
		sized(&col, sqldb.KindBytes, t.Bytes)
	case "text", "ntext", "xml", "json", "uniqueidentifier":
		col.Kind = sqldb.KindText
	case "image", "hierarchyid":
		col.Kind = sqldb.KindBytes
	case "timestamp", "rowversion":
		col.Kind, col.Generated = sqldb.KindBytes, true
	case "date":
		col.Kind = sqldb.KindDate
	case "time":
		col.Kind, col.Scale, col.TypeName = sqldb.KindTime, t.Scale, fmt.Sprintf("time(%d)", t.Scale)
	case "datetime2", "datetimeoffset":
		col.Kind, col.Scale, col.Zoned = sqldb.KindTimestamp, t.Scale, t.Name == "datetimeoffset"
		col.TypeName = fmt.Sprintf("%s(%d)", t.Name, t.Scale)
	case "datetime":
		col.Kind, col.Scale = sqldb.KindTimestamp, 3
	case "smalldatetime":
		col.Kind = sqldb.KindTimestamp
	}
	return col
}

func sized(col *sqldb.Column, kind sqldb.Kind, length int) {
	col.Kind, col.TypeModifier = kind, int32(length)
	col.TypeName += lengthOf(*col)
}

func lengthOf(col sqldb.Column) string {
	if col.TypeModifier < 0 {
		return "(max)"
	}
	return "(" + strconv.Itoa(int(col.TypeModifier)) + ")"
}

// baseType returns a column's type without its size.
func baseType(col sqldb.Column) string {
	name, _, _ := strings.Cut(col.TypeName, "(")
	return name
}
