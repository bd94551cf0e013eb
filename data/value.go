package data

import (
	"math"
	"math/big"
	"time"
	"unsafe"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds of value. Each but KindNumber matches one Java class of Connect's model.
const (
	KindNull Kind = iota
	KindBool
	KindInt8
	KindInt16
	KindInt32
	KindInt64
	KindFloat32
	KindFloat64
	// KindNumber is a schemaless JSON number that is no int64, kept as its digits.
	// Java would hold it as a double, and Float returns that.
	KindNumber
	KindString
	KindBytes
	KindDecimal
	// KindInstant is milliseconds since the epoch. Like java.util.Date it serves
	// Date (a midnight in UTC), Time (a moment of 1970-01-01) and Timestamp.
	KindInstant
	KindArray
	KindMap
	KindStruct
)

// String names the kind for messages.
func (k Kind) String() string {
	return [...]string{
		"null", "boolean", "int8", "int16", "int32", "int64", "float32", "float64", "number",
		"string", "bytes", "decimal", "instant", "array", "map", "struct",
	}[k]
}

// IsInt reports whether k is one of the four integer kinds.
func (k Kind) IsInt() bool { return k >= KindInt8 && k <= KindInt64 }

// IsFloat reports whether k is a kind that Java holds as a float or double.
func (k Kind) IsFloat() bool { return k >= KindFloat32 && k <= KindNumber }

// Value is one datum of any Connect type. The zero Value is null.
// An accessor for another kind than the value's returns its zero result.
type Value struct {
	// The compiler keeps a struct in registers only if it has four fields or fewer, hence the packed tag.
	_   [0]func()      // not comparable: use Equal
	ptr unsafe.Pointer // bytes, values or a *big.Int
	num uint64         // the scalar, or the length at ptr
	tag tag
}

// tag is a Kind in the low byte, the raw flag, and a decimal's scale in the high half.
type tag uint64

const (
	rawFlag    tag = 1 << 8 // an array or map that is still JSON text
	scaleShift     = 32
)

func (v Value) isRaw() bool { return v.tag&rawFlag != 0 }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{tag: tag(KindBool), num: 1}
	}
	return Value{tag: tag(KindBool)}
}

// Int8 returns an int8 value.
func Int8(n int8) Value { return Value{tag: tag(KindInt8), num: uint64(n)} }

// Int16 returns an int16 value.
func Int16(n int16) Value { return Value{tag: tag(KindInt16), num: uint64(n)} }

// Int32 returns an int32 value.
func Int32(n int32) Value { return Value{tag: tag(KindInt32), num: uint64(n)} }

// Int64 returns an int64 value.
func Int64(n int64) Value { return Value{tag: tag(KindInt64), num: uint64(n)} }

// Float32 returns a float32 value.
func Float32(f float32) Value { return Value{tag: tag(KindFloat32), num: math.Float64bits(float64(f))} }

// Float64 returns a float64 value.
func Float64(f float64) Value { return Value{tag: tag(KindFloat64), num: math.Float64bits(f)} }

// Instant returns a Date, Time or Timestamp value from milliseconds since the epoch.
func Instant(millis int64) Value { return Value{tag: tag(KindInstant), num: uint64(millis)} }

// MillisPerDay converts between a Date's days and an instant.
const MillisPerDay = 86_400_000

// String returns a string value.
func String(s string) Value {
	return Value{tag: tag(KindString), ptr: unsafe.Pointer(unsafe.StringData(s)), num: uint64(len(s))}
}

// StringOf returns a string value that shares b.
func StringOf(b []byte) Value { return ofBytes(KindString, b) }

// Bytes returns a bytes value that shares b. A nil b is empty, not null.
func Bytes(b []byte) Value { return ofBytes(KindBytes, b) }

// Array returns an array value that shares items.
func Array(items []Value) Value { return ofValues(KindArray, items) }

// Struct returns a struct value that shares fields, which are in the order of its schema.
func Struct(fields []Value) Value { return ofValues(KindStruct, fields) }

// Map returns a map value that shares pairs: key, value, key, value. The order
// is kept, so whoever builds a map for a record key puts it in Java's order.
func Map(pairs []Value) Value { return ofValues(KindMap, pairs) }

// Value returns d as a value.
func (d Decimal) Value() Value {
	return Value{tag: tag(KindDecimal) | tag(d.scale)<<scaleShift, ptr: unsafe.Pointer(d.big), num: uint64(d.small)}
}

func ofBytes(k Kind, b []byte) Value {
	return Value{tag: tag(k), ptr: unsafe.Pointer(unsafe.SliceData(b)), num: uint64(len(b))}
}

func ofValues(k Kind, vs []Value) Value {
	return Value{tag: tag(k), ptr: unsafe.Pointer(unsafe.SliceData(vs)), num: uint64(len(vs))}
}

// Kind says what v holds.
func (v Value) Kind() Kind { return Kind(v.tag) }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.Kind() == KindNull }

// Bool returns a boolean's value.
func (v Value) Bool() bool { return v.Kind() == KindBool && v.num != 0 }

// Int returns the value of an integer of any width, or an instant's milliseconds.
func (v Value) Int() int64 {
	if v.Kind().IsInt() || v.Kind() == KindInstant {
		return int64(v.num)
	}
	return 0
}

// Float returns the value of a float32, float64 or number.
func (v Value) Float() float64 {
	switch v.Kind() {
	case KindFloat32, KindFloat64:
		return math.Float64frombits(v.num)
	case KindNumber:
		return nearestFloat(v.Text())
	default:
		return 0
	}
}

// Time returns an instant as a time in UTC.
func (v Value) Time() time.Time { return time.UnixMilli(v.Int()).UTC() }

// Bytes returns the contents of a bytes value or string, or a number's digits, without copying.
func (v Value) Bytes() []byte {
	if v.Kind() < KindNumber || v.Kind() > KindBytes {
		return nil
	}
	return unsafe.Slice((*byte)(v.ptr), v.num)
}

// Text is Bytes as a string, also without copying.
func (v Value) Text() string {
	b := v.Bytes()
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Decimal returns a decimal's value.
func (v Value) Decimal() Decimal {
	if v.Kind() != KindDecimal {
		return Decimal{}
	}
	return Decimal{big: (*big.Int)(v.ptr), small: int64(v.num), scale: int32(v.tag >> scaleShift)}
}

// Items returns an array's items, a struct's fields, or a map's keys and values
// in turn. For raw JSON each call decodes one level, so keep the result.
func (v Value) Items() []Value {
	switch {
	case v.Kind() < KindArray:
		return nil
	case v.isRaw():
		return expandJSON(v.RawJSON())
	default:
		return unsafe.Slice((*Value)(v.ptr), v.num)
	}
}

// RawJSON returns the text of an array or map from [ParseJSON], and nil for any other value.
func (v Value) RawJSON() []byte {
	if !v.isRaw() {
		return nil
	}
	return unsafe.Slice((*byte)(v.ptr), v.num)
}

// Get returns a map's value for a string key. Of repeated keys the last wins, as in Java.
func (v Value) Get(key string) (value Value, found bool) {
	if v.Kind() != KindMap {
		return Value{}, false
	}
	if v.isRaw() {
		return memberOfJSON(v.RawJSON(), key)
	}
	pairs := v.Items()
	for i := len(pairs) - 2; i >= 0; i -= 2 {
		if pairs[i].Kind() == KindString && pairs[i].Text() == key {
			return pairs[i+1], true
		}
	}
	return Value{}, false
}
