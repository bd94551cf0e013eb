package sqldb

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// NumericMapping is the option numeric.mapping.
type NumericMapping string

// The values of numeric.mapping.
const (
	NumericNone          NumericMapping = "none"
	NumericPrecisionOnly NumericMapping = "precision_only"
	NumericBestFit       NumericMapping = "best_fit"
	NumericEagerDouble   NumericMapping = "best_fit_eager_double"
)

// Granularity is the option timestamp.granularity.
type Granularity string

// The values of timestamp.granularity.
const (
	ConnectLogical Granularity = "connect_logical"
	MicrosLong     Granularity = "micros_long"
	MicrosString   Granularity = "micros_string"
	MicrosISO      Granularity = "micros_iso_datetime_string"
	NanosLong      Granularity = "nanos_long"
	NanosString    Granularity = "nanos_string"
	NanosISO       Granularity = "nanos_iso_datetime_string"
)

// Mapping says how columns become the fields of a record.
type Mapping struct {
	Numeric     NumericMapping
	Granularity Granularity
	Calendar    Calendar
	Zone        *time.Location
}

// ResultField is a column with its schema. Its methods make the schema's values from the database's.
type ResultField struct {
	Column
	Schema  *data.Schema
	mapping Mapping
}

// Compile returns the schema of a relation's rows, and a field for each column.
func (m Mapping) Compile(r Relation, columns []Column) (*data.Schema, []ResultField, error) {
	row := data.Spec{Type: data.TypeStruct, Name: r.Table.Name}
	fields := make([]ResultField, len(columns))
	for i, col := range columns {
		spec := m.spec(col)
		spec.Optional = col.Nullable
		fields[i] = ResultField{Column: col, Schema: data.MustSchema(spec), mapping: m}
		row.Fields = append(row.Fields, data.Field{Name: col.Name, Schema: fields[i].Schema})
	}
	schema, err := data.NewSchema(row)
	if err != nil {
		return nil, nil, plugin.Fatal(&ValueError{fmt.Errorf("%w: give one of the columns another name with AS", err)})
	}
	return schema, fields, nil
}

func (m Mapping) spec(col Column) data.Spec {
	switch col.Kind {
	case KindNumeric, KindDecimal:
		return m.numberSpec(col)
	case KindDate:
		return data.DateSpec()
	case KindTime:
		return data.TimeSpec()
	case KindTimestamp:
		switch m.Granularity {
		case ConnectLogical:
			return data.TimestampSpec()
		case MicrosLong, NanosLong:
			return data.Spec{Type: data.TypeInt64}
		default:
			return data.Spec{Type: data.TypeString}
		}
	default:
		return data.Spec{Type: [...]data.Type{
			KindOther: data.TypeString, KindBool: data.TypeBoolean, KindText: data.TypeString, KindBytes: data.TypeBytes,
			KindInt8: data.TypeInt8, KindInt16: data.TypeInt16, KindInt32: data.TypeInt32, KindInt64: data.TypeInt64,
			KindFloat32: data.TypeFloat32, KindFloat64: data.TypeFloat64,
		}[col.Kind]}
	}
}

const (
	int64Digits = 18
	// undeclaredScale is Java's scale for a number that declares none.
	undeclaredScale = 127
)

// numberSpec differs from Java where that picks an integer too small for the column:
// when no precision is declared, and when a negative scale adds digits.
func (m Mapping) numberSpec(col Column) data.Spec {
	scale := col.Scale
	fitting := m.Numeric == NumericBestFit || m.Numeric == NumericEagerDouble
	switch digits := col.Precision - scale; {
	case col.Precision == 0:
		scale = undeclaredScale
	case col.Kind == KindDecimal:
	case digits <= int64Digits && (fitting && scale <= 0 || m.Numeric == NumericPrecisionOnly && scale == 0):
		return data.Spec{Type: integerType(digits)}
	case scale > 0 && (m.Numeric == NumericEagerDouble || m.Numeric == NumericBestFit && col.Precision <= int64Digits):
		return data.Spec{Type: data.TypeFloat64}
	}
	spec := data.DecimalSpec(int32(scale))
	spec.Parameters = append(spec.Parameters, data.Parameter{Name: "connect.decimal.precision", Value: strconv.Itoa(col.Precision)})
	return spec
}

func integerType(digits int) data.Type {
	switch {
	case digits > 9:
		return data.TypeInt64
	case digits > 4:
		return data.TypeInt32
	case digits > 2:
		return data.TypeInt16
	default:
		return data.TypeInt8
	}
}

// ValueError is a row that no record can hold. It names the column and never the value.
type ValueError struct{ error }

// Refuse returns the error for a value of the column that its schema cannot hold.
func (f *ResultField) Refuse(why error) error {
	return plugin.BadRecord(&ValueError{fmt.Errorf("column %s of type %s holds %w, which %s cannot carry: correct the row, or cast the column to text in a view or in query",
		Quote(f.Name), f.TypeName, why, f.Schema)})
}

// Null returns an error unless the field is optional. An outer join can put NULL in a column that is declared NOT NULL.
func (f *ResultField) Null() error {
	if f.Nullable {
		return nil
	}
	return plugin.BadRecord(&ValueError{fmt.Errorf("column %[1]s is declared NOT NULL but holds NULL: make it optional by selecting COALESCE(%[1]s, NULL) AS %[1]s", Quote(f.Name))})
}

// The reasons for which a value is refused.
var (
	ErrNotFinite = errors.New("NaN or infinity")
	ErrTooLarge  = errors.New("a value out of range")
	errTooFine   = errors.New("more digits after the point than its scale")
)

// Number converts the value of a numeric or decimal column.
func (f *ResultField) Number(d data.Decimal) (data.Value, error) {
	kind := f.Schema.Kind()
	if kind == data.KindFloat64 {
		return nearestDouble(d)
	}
	d, exact := d.Rescale(f.Schema.Scale())
	n, small := d.Small()
	switch {
	case !exact:
		return data.Value{}, errTooFine
	case kind == data.KindDecimal:
		return d.Value(), nil
	case small && kind == data.KindInt64:
		return data.Int64(n), nil
	case small && kind == data.KindInt32 && n == int64(int32(n)):
		return data.Int32(int32(n)), nil
	case small && kind == data.KindInt16 && n == int64(int16(n)):
		return data.Int16(int16(n)), nil
	case small && kind == data.KindInt8 && n == int64(int8(n)):
		return data.Int8(int8(n)), nil
	default:
		return data.Value{}, ErrTooLarge
	}
}

func nearestDouble(d data.Decimal) (data.Value, error) {
	// Both operands are exact as doubles, so their quotient is rounded once.
	if n, small := d.Small(); small && -1<<53 < n && n < 1<<53 && d.Scale() >= 0 && d.Scale() <= 22 {
		return data.Float64(float64(n) / math.Pow10(int(d.Scale()))), nil
	}
	if nearest := d.Float(); !math.IsInf(nearest, 0) {
		return data.Float64(nearest), nil
	}
	return data.Value{}, ErrTooLarge
}

// Counted returns the field for times that were stored as a count from the epoch, which no calendar changes.
func (f ResultField) Counted() ResultField {
	f.mapping.Calendar = CalendarProleptic
	return f
}

// Date converts the midnight in UTC that begins a date.
func (f *ResultField) Date(midnight time.Time) data.Value {
	return data.Instant(f.mapping.Calendar.FromDatabase(midnight).UnixMilli())
}

// Time converts a time of day in UTC, which a zone's offset may have pushed into another day.
func (f *ResultField) Time(millis int64) data.Value {
	if millis != data.MillisPerDay { // 24:00 is a time of its own
		millis = floorMod(millis, data.MillisPerDay)
	}
	return data.Instant(millis)
}

// Timestamp converts an instant if the column is zoned, and otherwise a wall time.
func (f *ResultField) Timestamp(t time.Time, slab *data.Slab) (data.Value, error) {
	m := &f.mapping
	if IsInfinite(t) {
		if m.Granularity != ConnectLogical {
			return data.Value{}, ErrNotFinite
		}
		return data.Instant(t.UnixMilli()), nil
	}
	if t = m.Calendar.FromDatabase(t); !f.Zoned {
		t = WallToInstant(t, m.Zone)
	}
	var buf [40]byte
	var text []byte
	switch m.Granularity {
	case ConnectLogical:
		return data.Instant(t.UnixMilli()), nil
	case MicrosLong, NanosLong:
		n, fits := m.ticks(t)
		if !fits {
			return data.Value{}, ErrTooLarge
		}
		return data.Int64(n), nil
	case MicrosString, NanosString:
		text = m.appendTicks(buf[:0], t)
	case MicrosISO:
		text = t.In(m.Zone).AppendFormat(buf[:0], "2006-01-02T15:04:05.000000")
	case NanosISO:
		text = t.In(m.Zone).AppendFormat(buf[:0], "2006-01-02T15:04:05.000000000")
	}
	return data.StringOf(slab.Copy(text)), nil
}

func (m *Mapping) ticksPerSecond() int64 {
	if m.Granularity == MicrosLong || m.Granularity == MicrosString {
		return 1e6
	}
	return 1e9
}

func (m *Mapping) ticks(t time.Time) (n int64, fits bool) {
	per := m.ticksPerSecond()
	return t.Unix()*per + int64(t.Nanosecond())/(1e9/per), max(t.Unix(), -t.Unix()) < math.MaxInt64/per
}

func (m *Mapping) appendTicks(dst []byte, t time.Time) []byte {
	if n, fits := m.ticks(t); fits {
		return strconv.AppendInt(dst, n, 10)
	}
	per := m.ticksPerSecond()
	n := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(per))
	return append(dst, n.Add(n, big.NewInt(int64(t.Nanosecond())/(1e9/per))).String()...)
}
