package relational

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// DecimalMode is a value of decimal.handling.mode.
type DecimalMode string

// The decimal modes.
const (
	DecimalPrecise DecimalMode = "precise"
	DecimalDouble  DecimalMode = "double"
	DecimalString  DecimalMode = "string"
)

// TimeMode is a value of time.precision.mode.
type TimeMode string

// The time modes.
const (
	TimeAdaptive       TimeMode = "adaptive"
	TimeAdaptiveMicros TimeMode = "adaptive_time_microseconds"
	TimeConnect        TimeMode = "connect"
	TimeISO            TimeMode = "isostring"
	TimeMicros         TimeMode = "microseconds"
	TimeNanos          TimeMode = "nanoseconds"
	TimeStructured     TimeMode = "structured"
)

// Modes choose the forms of the types that have several.
type Modes struct {
	DecimalMode DecimalMode
	TimeMode    TimeMode
	// BinaryMode is bytes, base64, base64-url-safe or hex.
	BinaryMode string
}

func declareModes(o *plugin.Options, timeMode TimeMode) Modes {
	return Modes{
		DecimalMode: DecimalMode(o.Choice("decimal.handling.mode", "precise", []string{"precise", "double", "string"},
			"The form of exact numbers: Connect's Decimal, a double, which may round them, or text.")),
		TimeMode: TimeMode(o.Choice("time.precision.mode", string(timeMode), []string{"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds", "structured"},
			"The form of dates, times and timestamps without a zone: numbers as fine as the column (adaptive), Connect's types in milliseconds, ISO 8601 text, numbers in one unit, or structs of their parts.")),
		BinaryMode: o.Choice("binary.handling.mode", "bytes", []string{"bytes", "base64", "base64-url-safe", "hex"}, "The form of binary values."),
	}
}

// Form is the schema of a type under the modes, and the way to its values. An error shows no contents.
type Form[T any] struct {
	Spec  data.Spec
	Value func(T, *data.Slab) (data.Value, error)
}

// Logical describes one of Debezium's logical types, by its name after io.debezium.
func Logical(t data.Type, name string, parameters ...data.Parameter) data.Spec {
	return data.Spec{Type: t, Name: "io.debezium." + name, Version: data.Some[int32](1), Parameters: parameters}
}

// Decimal returns the form of numbers with a fixed scale.
func (m Modes) Decimal(precision, scale int) Form[data.Decimal] {
	spec := data.DecimalSpec(int32(scale))
	spec.Parameters = append(spec.Parameters, data.Parameter{Name: "connect.decimal.precision", Value: strconv.Itoa(precision)})
	form := m.inexact(Form[data.Decimal]{spec, func(d data.Decimal, _ *data.Slab) (data.Value, error) { return d.Value(), nil }})
	return Form[data.Decimal]{form.Spec, func(d data.Decimal, slab *data.Slab) (data.Value, error) {
		d, exact := d.Rescale(int32(scale))
		if !exact {
			return data.Value{}, errors.New("the number has more digits after the point than its column")
		}
		return form.Value(d, slab)
	}}
}

// VariableDecimal returns the form of numbers that each have their own scale.
func (m Modes) VariableDecimal() Form[data.Decimal] {
	spec := Logical(data.TypeStruct, "data.VariableScaleDecimal")
	spec.Doc = "Variable scaled decimal"
	spec.Fields = []data.Field{{Name: "scale", Schema: data.SchemaOf(data.TypeInt32)}, {Name: "value", Schema: data.SchemaOf(data.TypeBytes)}}
	return m.inexact(Form[data.Decimal]{spec, func(d data.Decimal, slab *data.Slab) (data.Value, error) {
		var buf [16]byte
		fields := slab.Values(2)
		fields[0], fields[1] = data.Int32(d.Scale()), data.Bytes(slab.Copy(d.AppendUnscaled(buf[:0])))
		return data.Struct(fields), nil
	}})
}

// inexact returns the form that replaces the precise one, if the mode has one.
func (m Modes) inexact(precise Form[data.Decimal]) Form[data.Decimal] {
	switch m.DecimalMode {
	case DecimalDouble:
		return Form[data.Decimal]{data.Spec{Type: data.TypeFloat64}, func(d data.Decimal, _ *data.Slab) (data.Value, error) { return data.Float64(d.Float()), nil }}
	case DecimalString:
		return TextForm(data.Spec{Type: data.TypeString}, data.Decimal.AppendPlain)
	default:
		return precise
	}
}

// TextForm returns the form of values that appendText writes.
func TextForm[T any](spec data.Spec, appendText func(T, []byte) []byte) Form[T] {
	return Form[T]{spec, func(v T, slab *data.Slab) (data.Value, error) {
		const usual = 32
		return data.StringOf(appendText(v, slab.Bytes(usual)[:0])), nil
	}}
}

// Binary returns the form of bytes. Its values may share the bytes that they are given.
func (m Modes) Binary() Form[[]byte] {
	size, encode := hex.EncodedLen, hex.AppendEncode
	switch m.BinaryMode {
	case "bytes":
		return Form[[]byte]{data.Spec{Type: data.TypeBytes}, func(b []byte, _ *data.Slab) (data.Value, error) { return data.Bytes(b), nil }}
	case "base64":
		size, encode = base64.StdEncoding.EncodedLen, base64.StdEncoding.AppendEncode
	case "base64-url-safe":
		size, encode = base64.URLEncoding.EncodedLen, base64.URLEncoding.AppendEncode
	}
	return Form[[]byte]{data.Spec{Type: data.TypeString}, func(b []byte, slab *data.Slab) (data.Value, error) {
		return data.StringOf(encode(slab.Bytes(size(len(b)))[:0], b)), nil
	}}
}

// MicrosPerDay converts between days and the unit of times and timestamps.
const MicrosPerDay = 1000 * data.MillisPerDay

// Date returns the form of dates, given as days since 1970.
func (m Modes) Date() Form[int64] {
	switch m.TimeMode {
	case TimeStructured:
		return structuredDate()
	case TimeConnect:
		return numberForm(data.DateSpec(), func(days int64) data.Value { return data.Instant(days * data.MillisPerDay) })
	case TimeISO:
		return TextForm(Logical(data.TypeString, "time.IsoDate"), func(days int64, dst []byte) []byte {
			return append(AppendDate(dst, time.Unix(days*86400, 0).UTC()), 'Z')
		})
	default:
		return numberForm(Logical(data.TypeInt32, "time.Date"), func(days int64) data.Value { return data.Int32(int32(days)) })
	}
}

// Time returns the form of times with so many digits after the second, given as microseconds since midnight.
func (m Modes) Time(precision int) Form[int64] {
	switch {
	case m.TimeMode == TimeStructured:
		return structuredTime(precision)
	case m.TimeMode == TimeConnect:
		return numberForm(data.TimeSpec(), func(micros int64) data.Value { return data.Instant(micros / 1000) })
	case m.TimeMode == TimeISO:
		return TextForm(Logical(data.TypeString, "time.IsoTime"), func(micros int64, dst []byte) []byte {
			return time.UnixMicro(micros).UTC().AppendFormat(dst, "15:04:05.999999Z")
		})
	case m.TimeMode == TimeNanos:
		return nanoForm("time.NanoTime")
	case m.TimeMode == TimeAdaptive && precision <= 3:
		return numberForm(Logical(data.TypeInt32, "time.Time"), func(micros int64) data.Value { return data.Int32(int32(micros / 1000)) })
	default:
		return numberForm(Logical(data.TypeInt64, "time.MicroTime"), data.Int64)
	}
}

// Timestamp returns the form of timestamps without a zone and with so many digits after the second, given as microseconds since 1970.
func (m Modes) Timestamp(precision int) Form[int64] {
	switch {
	case m.TimeMode == TimeStructured:
		return StructuredTimestamp(precision, false)
	case m.TimeMode == TimeConnect:
		return numberForm(data.TimestampSpec(), func(micros int64) data.Value { return data.Instant(time.UnixMicro(micros).UnixMilli()) })
	case m.TimeMode == TimeISO:
		return TextForm(Logical(data.TypeString, "time.IsoTimestamp"), func(micros int64, dst []byte) []byte {
			at := time.UnixMicro(micros).UTC()
			return at.AppendFormat(AppendDate(dst, at), "T15:04:05.999999Z")
		})
	case m.TimeMode == TimeNanos:
		return nanoForm("time.NanoTimestamp")
	case m.TimeMode != TimeMicros && precision <= 3:
		return numberForm(Logical(data.TypeInt64, "time.Timestamp"), func(micros int64) data.Value { return data.Int64(time.UnixMicro(micros).UnixMilli()) })
	default:
		return numberForm(Logical(data.TypeInt64, "time.MicroTimestamp"), data.Int64)
	}
}

func numberForm(spec data.Spec, value func(int64) data.Value) Form[int64] {
	return Form[int64]{spec, func(n int64, _ *data.Slab) (data.Value, error) { return value(n), nil }}
}

func nanoForm(name string) Form[int64] {
	return Form[int64]{Logical(data.TypeInt64, name), func(micros int64, _ *data.Slab) (data.Value, error) {
		if micros > math.MaxInt64/1000 || micros < math.MinInt64/1000 {
			return data.Value{}, errors.New("nanoseconds reach from the year 1677 to 2262 only: choose another time.precision.mode")
		}
		return data.Int64(micros * 1000), nil
	}}
}

// AppendDate appends the day as ISO 8601 has it, with a sign before a year of more than four digits.
func AppendDate(dst []byte, at time.Time) []byte {
	if at.Year() > 9999 {
		dst = append(dst, '+')
	}
	return at.AppendFormat(dst, time.DateOnly)
}
