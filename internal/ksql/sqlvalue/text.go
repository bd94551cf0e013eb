package sqlvalue

import (
	"bytes"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// AppendText appends v as a cast to STRING gives it. BYTES are base64.
func AppendText(dst []byte, t *sqltype.Type, v data.Value) []byte {
	switch {
	case v.IsNull():
		return AppendItemText(dst, t, v)
	case t.Kind == sqltype.Decimal:
		return v.Decimal().AppendPlain(dst)
	case t.Kind == sqltype.Timestamp:
		return AppendTimestamp(dst, v.Int())
	case t.Kind == sqltype.Time:
		return AppendTime(dst, v.Int())
	default:
		return AppendItemText(dst, t, v)
	}
}

// AppendItemText appends v as it is shown within a container, which is as Java's toString gives it:
// [1, null], {a=1, b=2}, Struct{A=1,B=x}, 2024-01-31 23:59:58.0.
func AppendItemText(dst []byte, t *sqltype.Type, v data.Value) []byte {
	if v.IsNull() {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case sqltype.Date:
		return AppendDate(dst, v.Int())
	case sqltype.Time:
		return v.Time().AppendFormat(dst, time.TimeOnly)
	case sqltype.Timestamp:
		dst = v.Time().AppendFormat(dst, time.DateTime+".000")
		return bytes.TrimSuffix(bytes.TrimSuffix(dst, []byte("0")), []byte("0"))
	case sqltype.Array:
		return append(appendItems(append(dst, '['), t, v.Items()), ']')
	case sqltype.Map:
		return append(appendItems(append(dst, '{'), t, v.Items()), '}')
	case sqltype.Struct:
		return append(appendFields(append(dst, "Struct{"...), t, v.Items()), '}')
	default:
		return java.AppendText(dst, nil, v)
	}
}

func appendItems(dst []byte, t *sqltype.Type, items []data.Value) []byte {
	for i, item := range items {
		if t.Kind == sqltype.Map && i%2 == 1 {
			dst = append(dst, '=')
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = AppendItemText(dst, t.Item(i), item)
	}
	return dst
}

func appendFields(dst []byte, t *sqltype.Type, fields []data.Value) []byte {
	separator := ""
	for i, field := range fields {
		if !field.IsNull() {
			dst = append(append(append(dst, separator...), t.Fields[i].Name...), '=')
			dst, separator = AppendItemText(dst, t.Fields[i].Type, field), ","
		}
	}
	return dst
}
