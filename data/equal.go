package data

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Equal reports whether v and w have the same kind and contents, in the same order.
// Floats are compared by their bits and decimals with their scales, as Java does.
func (v Value) Equal(w Value) bool {
	return string(v.AppendIdentity(nil)) == string(w.AppendIdentity(nil))
}

// AppendIdentity appends bytes that are equal just for Equal values, for use as
// a map key. They are not a storage format.
func (v Value) AppendIdentity(dst []byte) []byte {
	dst = append(dst, byte(v.Kind()))
	switch v.Kind() {
	case KindNumber, KindString, KindBytes:
		return appendCounted(dst, v.Text())
	case KindDecimal:
		d := v.Decimal()
		dst = binary.AppendVarint(dst, int64(d.scale))
		return appendCounted(dst, string(d.AppendUnscaled(nil)))
	case KindArray, KindMap, KindStruct:
		items := v.Items()
		dst = binary.AppendUvarint(dst, uint64(len(items)))
		for _, item := range items {
			dst = item.AppendIdentity(dst)
		}
		return dst
	default:
		return binary.LittleEndian.AppendUint64(dst, v.num)
	}
}

func appendCounted(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// String shows v to a programmer, as in a test failure. It is no wire format.
func (v Value) String() string {
	switch v.Kind() {
	case KindNull:
		return "null"
	case KindBool:
		return strconv.FormatBool(v.Bool())
	case KindInt8, KindInt16, KindInt32, KindInt64:
		return fmt.Sprintf("%s(%d)", v.Kind(), v.Int())
	case KindFloat32, KindFloat64:
		return fmt.Sprintf("%s(%v)", v.Kind(), v.Float())
	case KindNumber:
		return v.Text()
	case KindString:
		return strconv.Quote(v.Text())
	case KindBytes:
		return fmt.Sprintf("0x%x", v.Bytes())
	case KindDecimal:
		return "decimal(" + v.Decimal().String() + ")"
	case KindInstant:
		return v.Time().Format(time.RFC3339Nano)
	default:
		var parts []string
		for _, item := range v.Items() {
			parts = append(parts, item.String())
		}
		return v.Kind().String() + "[" + strings.Join(parts, " ") + "]"
	}
}
