package function

import (
	"math"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

// jsonWriter writes JSON as Jackson does into a string. It may rearrange the maps that it is given.
type jsonWriter struct {
	*Context
	plain bool // decimals have no exponent
}

// maxPlainScale is the scale past which Jackson refuses to write a decimal out. Here it gets an exponent.
const maxPlainScale = 9999

func (w jsonWriter) value(dst []byte, v data.Value) []byte {
	switch v.Kind() {
	case data.KindString:
		return appendJSONString(dst, v.Text())
	case data.KindNumber:
		d, err := data.ParseDecimal(v.Text())
		if err != nil {
			return append(dst, v.Text()...)
		}
		return w.value(dst, d.Value())
	case data.KindDecimal:
		if d := v.Decimal(); w.plain && max(d.Scale(), -d.Scale()) <= maxPlainScale {
			return d.AppendPlain(dst)
		}
	case data.KindFloat64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return append(java.AppendDouble(append(dst, '"'), v.Float()), '"')
		}
	case data.KindArray:
		return append(w.items(append(dst, '['), v.Items(), ",,"), ']')
	case data.KindMap:
		return append(w.items(append(dst, '{'), w.distinctMembers(v.Items()), ",:"), '}')
	}
	return java.AppendText(dst, nil, v)
}

// items puts the two separators before even and odd items.
func (w jsonWriter) items(dst []byte, items []data.Value, separators string) []byte {
	for i := 0; i < len(items) && len(dst) <= Budget; i++ {
		if i > 0 {
			dst = append(dst, separators[i%2])
		}
		dst = w.value(dst, items[i])
	}
	return dst
}

// appendJSONString leaves all of Unicode as it is, where Jackson's writer of bytes escapes surrogate pairs.
func appendJSONString(dst []byte, s string) []byte {
	const digits, short = "0123456789ABCDEF", "btn_fr"
	dst = append(dst, '"')
	for rest := data.String(s).Bytes(); ; rest = rest[1:] {
		plain := data.SkipJSONPlain(rest, 0)
		if dst, rest = append(dst, rest[:plain]...), rest[plain:]; len(rest) == 0 {
			return append(dst, '"')
		}
		switch c := rest[0]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c >= '\b' && c <= '\r' && c != '\v':
			dst = append(dst, '\\', short[c-'\b'])
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		default:
			dst = append(dst, c)
		}
	}
}

// asJSON returns a SQL value in the kinds that JSON has: times and bytes are strings, and structs are maps, sorted by key.
func asJSON(c *Context, t *sqltype.Type, v data.Value) data.Value {
	old := v.Items()
	switch {
	case v.IsNull():
		return v
	case t.Kind.IsTemporal() || t.Kind == sqltype.Bytes:
		return data.StringOf(sqlvalue.AppendText(nil, t, v))
	case t.Kind == sqltype.Array:
		items := c.Slab.Values(len(old))
		for i, item := range old {
			items[i] = asJSON(c, t.Elem, item)
		}
		return data.Array(items)
	case t.Kind == sqltype.Map:
		return sortedObject(c, len(old)/2, func(i int) (string, data.Value) {
			key := old[2*i]
			if key.Kind() != data.KindString {
				key = data.StringOf(sqlvalue.AppendItemText(nil, t.Key, key))
			}
			return key.Text(), asJSON(c, t.Elem, old[2*i+1])
		})
	case t.Kind == sqltype.Struct:
		return sortedObject(c, len(old), func(i int) (string, data.Value) { return t.Fields[i].Name, asJSON(c, t.Fields[i].Type, old[i]) })
	default:
		return v
	}
}

func sortedObject(c *Context, n int, member func(i int) (string, data.Value)) data.Value {
	members, pairs := c.Slab.Values(n), c.Slab.Values(2*n)
	for i := range members {
		pair := c.Slab.Values(2)
		name, value := member(i)
		pair[0], pair[1] = data.String(name), value
		members[i] = data.Struct(pair)
	}
	sortEntries(members)
	for i, m := range members {
		copy(pairs[2*i:], m.Items())
	}
	return data.Map(pairs)
}

// sortEntries sorts structs by their first field, which is a string.
func sortEntries(entries []data.Value) {
	slices.SortFunc(entries, func(x, y data.Value) int { return java.CompareStrings(x.Items()[0].Text(), y.Items()[0].Text()) })
}
