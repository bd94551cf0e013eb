package sqlvalue

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// Conversion turns a value that is not null into one of another type.
type Conversion func(slab *data.Slab, v data.Value) (data.Value, error)

// Apply converts v, and leaves null as it is.
func (c Conversion) Apply(slab *data.Slab, v data.Value) (data.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	return c(slab, v)
}

// Rules are a set of conversions.
type Rules uint8

// The sets of conversions.
const (
	// Explicit is what CAST does. It rounds, wraps, and drops the fields that a STRUCT has no place for.
	Explicit Rules = iota
	// Implicit widens numbers and reads strings as times or bytes. It fails rather than drop a digit or a field.
	Implicit
	// Literal is Implicit, and also converts between strings and the other types that a literal can have.
	Literal
)

// Coerce converts v by the Implicit rules, as for a value that is inserted into a column.
func Coerce(v data.Value, from, to *sqltype.Type) (data.Value, error) {
	convert := Implicit.Conversion(from, to)
	switch {
	case v.IsNull():
		return v, nil
	case convert == nil:
		return data.Value{}, fmt.Errorf("a value of type %s does not fit type %s", from, to)
	default:
		return convert(nil, v)
	}
}

// Conversion returns the conversion between two types, or nil if the rules have none.
func (r Rules) Conversion(from, to *sqltype.Type) Conversion {
	sameKind := from.Kind == to.Kind
	switch {
	case from.Kind == sqltype.Null || from.Equal(to):
		return func(_ *data.Slab, v data.Value) (data.Value, error) { return v, nil }
	case r != Explicit && !sameKind && !from.Kind.Widens(to.Kind) &&
		(r == Implicit || from.Kind.IsContainer() || from.Kind != sqltype.String && to.Kind != sqltype.String):
		return nil
	case to.Kind == sqltype.String && from.Kind != sqltype.Bytes:
		return func(slab *data.Slab, v data.Value) (data.Value, error) {
			const usualRoom = 24 // holds any integer, double or time
			return data.StringOf(AppendText(slab.Bytes(usualRoom)[:0], from, v)), nil
		}
	case from.Kind == sqltype.String:
		return r.fromString(to)
	case from.Kind.IsNumber() && to.Kind.IsNumber():
		return r.toNumber(to)
	case sameKind && to.Kind == sqltype.Struct:
		return r.structs(from, to)
	case sameKind:
		return r.collections(from, to)
	case from.Kind == sqltype.Timestamp && to.Kind == sqltype.Time:
		return func(_ *data.Slab, v data.Value) (data.Value, error) { return data.Instant(TimeOfDay(v.Int())), nil }
	case from.Kind == sqltype.Timestamp && to.Kind == sqltype.Date, from.Kind == sqltype.Date && to.Kind == sqltype.Timestamp:
		return func(_ *data.Slab, v data.Value) (data.Value, error) {
			return data.Instant(v.Int() - TimeOfDay(v.Int())), nil
		}
	default:
		return nil
	}
}

// Float returns any number as a double.
func Float(v data.Value) float64 {
	switch v.Kind() {
	case data.KindFloat64:
		return v.Float()
	case data.KindDecimal:
		return DecimalFloat(v.Decimal())
	default:
		return float64(v.Int())
	}
}

// Decimal returns an integer or a decimal as a decimal.
func Decimal(v data.Value) data.Decimal {
	if v.Kind() == data.KindDecimal {
		return v.Decimal()
	}
	return data.NewDecimal(v.Int(), 0)
}

// Integer returns n as an INTEGER, which keeps its low 32 bits, or as a BIGINT.
func Integer(kind sqltype.Kind, n int64) data.Value {
	if kind == sqltype.Int {
		return data.Int32(int32(n))
	}
	return data.Int64(n)
}

var (
	errIntOverflow    = errors.New("the result is too large for an INTEGER: cast an operand to BIGINT")
	errBigIntOverflow = errors.New("the result is too large for a BIGINT: cast an operand to a DECIMAL")
)

// CheckedInteger is [Integer] for the result of arithmetic, which must not wrap around. fits says whether it did in 64 bits.
func CheckedInteger(kind sqltype.Kind, n int64, fits bool) (data.Value, error) {
	switch {
	case !fits:
		return data.Value{}, errBigIntOverflow
	case kind == sqltype.Int && n != int64(int32(n)):
		return data.Value{}, errIntOverflow
	default:
		return Integer(kind, n), nil
	}
}

// NegateInteger fails for the least INTEGER or BIGINT, which has no opposite.
func NegateInteger(v data.Value) (data.Value, error) {
	kind := sqltype.BigInt
	if v.Kind() == data.KindInt32 {
		kind = sqltype.Int
	}
	return CheckedInteger(kind, -v.Int(), v.Int() != math.MinInt64)
}

func bitSize(integer sqltype.Kind) int {
	if integer == sqltype.Int {
		return 32
	}
	return 64
}

func (r Rules) toNumber(to *sqltype.Type) Conversion {
	switch to.Kind {
	case sqltype.Double:
		return func(_ *data.Slab, v data.Value) (data.Value, error) { return data.Float64(Float(v)), nil }
	case sqltype.Decimal:
		return func(_ *data.Slab, v data.Value) (_ data.Value, err error) {
			d := Decimal(v)
			if v.Kind() == data.KindFloat64 {
				if d, err = decimalOfFloat(v.Float(), to.Precision); err != nil {
					return data.Value{}, err
				}
			}
			d, err = fit(d, to, r == Explicit)
			return d.Value(), err
		}
	default:
		return func(_ *data.Slab, v data.Value) (data.Value, error) {
			switch v.Kind() {
			case data.KindFloat64:
				return Integer(to.Kind, java.Truncate(v.Float(), uint(bitSize(to.Kind)))), nil
			case data.KindDecimal:
				return Integer(to.Kind, lowBits(v.Decimal())), nil
			default:
				return Integer(to.Kind, v.Int()), nil
			}
		}
	}
}

func (r Rules) fromString(to *sqltype.Type) Conversion {
	if to.Kind.IsContainer() {
		return nil
	}
	return func(slab *data.Slab, v data.Value) (data.Value, error) { return r.parse(slab, java.Trim(v.Text()), to) }
}

var (
	errBoolean = errors.New("a BOOLEAN is written as true, false, yes or no")
	errInteger = errors.New("the text is not a whole number within the type's range")
	errDouble  = errors.New("the text is not a finite number")
	errBase64  = errors.New("the text is not base64")
)

func (r Rules) parse(slab *data.Slab, text string, to *sqltype.Type) (data.Value, error) {
	instant := func(millis int64, err error) (data.Value, error) { return data.Instant(millis), err }
	switch to.Kind {
	case sqltype.Boolean:
		starts := func(word string) bool { return text != "" && strings.EqualFold(text, word[:min(len(text), len(word))]) }
		yes := starts("true") || starts("yes")
		if !yes && r != Explicit && !starts("false") && !starts("no") {
			return data.Value{}, errBoolean
		}
		return data.Bool(yes), nil
	case sqltype.Int, sqltype.BigInt:
		n, err := strconv.ParseInt(text, 10, bitSize(to.Kind))
		if err != nil {
			return data.Value{}, errInteger
		}
		return Integer(to.Kind, n), nil
	case sqltype.Double:
		f, err := java.ParseDouble(text)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return data.Value{}, errDouble
		}
		return data.Float64(f), nil
	case sqltype.Decimal:
		d, err := data.ParseDecimal(text)
		if err == nil {
			d, err = fit(d, to, r == Explicit)
		}
		return d.Value(), err
	case sqltype.Bytes:
		b, err := AppendBase64Decoded(slab.Bytes(len(text))[:0], text)
		return data.Bytes(b), err
	case sqltype.Time:
		return instant(ParseTime(text))
	case sqltype.Date:
		return instant(ParseDate(text))
	default:
		return instant(ParseTimestamp(text))
	}
}

// AppendBase64Decoded decodes as Java's basic decoder does: the padding may be left out, and line breaks are errors.
func AppendBase64Decoded(dst []byte, text string) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(text, "=") {
		encoding = base64.StdEncoding
	}
	dst, err := encoding.AppendDecode(dst, data.String(text).Bytes())
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return nil, errBase64
	}
	return dst, nil
}

func (r Rules) collections(from, to *sqltype.Type) Conversion {
	// A map's items are its keys and values in turn.
	elem := r.Conversion(from.Elem, to.Elem)
	turns := [2]Conversion{elem, elem}
	if to.Kind == sqltype.Map {
		turns[0] = r.Conversion(from.Key, to.Key)
	}
	if turns[0] == nil || turns[1] == nil {
		return nil
	}
	return func(slab *data.Slab, v data.Value) (_ data.Value, err error) {
		old := v.Items()
		items := slab.Values(len(old))
		for i, item := range old {
			if items[i], err = turns[i%2].Apply(slab, item); err != nil {
				return data.Value{}, err
			}
		}
		if to.Kind == sqltype.Map {
			return data.Map(java.HashMapOrder(items, len(items)/2)), nil
		}
		return data.Array(items), nil
	}
}

func (r Rules) structs(from, to *sqltype.Type) Conversion {
	type move struct {
		from, to int
		convert  Conversion
	}
	var moves []move
	for i, f := range from.Fields {
		j := to.FieldIndex(f.Name)
		if j < 0 && r == Explicit {
			continue
		}
		if j < 0 {
			return nil
		}
		convert := r.Conversion(f.Type, to.Fields[j].Type)
		if convert == nil {
			return nil
		}
		moves = append(moves, move{i, j, convert})
	}
	return func(slab *data.Slab, v data.Value) (_ data.Value, err error) {
		old, fields := v.Items(), slab.Values(len(to.Fields))
		for _, m := range moves {
			if fields[m.to], err = m.convert.Apply(slab, old[m.from]); err != nil {
				return data.Value{}, err
			}
		}
		return data.Struct(fields), nil
	}
}
