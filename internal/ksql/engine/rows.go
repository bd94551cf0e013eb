package engine

import (
	"encoding/base64"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

// appendRow writes a row as the REST API shows it, which unlike a JSON topic has times as text.
func appendRow(dst []byte, columns []plan.Column, values []data.Value) []byte {
	dst = append(dst, '[')
	for i, column := range columns {
		dst = appendValue(comma(dst, i), column.Type, values[i])
	}
	return append(dst, ']')
}

func comma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendValue(dst []byte, t *sqltype.Type, v data.Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case t.Kind == sqltype.Array:
		dst = append(dst, '[')
		for i, item := range v.Items() {
			dst = appendValue(comma(dst, i), t.Elem, item)
		}
		return append(dst, ']')
	case t.Kind == sqltype.Struct:
		dst = append(dst, '{')
		for i, member := range v.Items() {
			dst = append(appendString(comma(dst, i), t.Fields[i].Name), ':')
			dst = appendValue(dst, t.Fields[i].Type, member)
		}
		return append(dst, '}')
	case t.Kind == sqltype.Map:
		dst = append(dst, '{')
		start := len(dst)
		for pair := range slices.Chunk(v.Items(), 2) {
			dst = append(appendString(comma(dst, len(dst)-start), plainText(t.Key, pair[0])), ':')
			dst = appendValue(dst, t.Elem, pair[1])
		}
		return append(dst, '}')
	case t.Kind == sqltype.Decimal:
		return v.Decimal().AppendPlain(dst)
	case t.Kind == sqltype.Double && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return appendString(dst, plainText(t, v))
	case t.Kind.IsNumber() || t.Kind == sqltype.Boolean:
		return sqlvalue.AppendText(dst, t, v)
	default:
		return appendString(dst, plainText(t, v))
	}
}

func plainText(t *sqltype.Type, v data.Value) string {
	switch {
	case v.IsNull():
		return "null"
	case t.Kind == sqltype.String:
		return v.Text()
	case t.Kind == sqltype.Bytes:
		return base64.StdEncoding.EncodeToString(v.Bytes())
	default:
		return string(sqlvalue.AppendText(nil, t, v))
	}
}

func appendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // bytes that are not UTF-8 are replaced
	return dst
}
