package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// scalarWriter returns nil if values of s have no place in target.
func scalarWriter(s *data.Schema, target *avroschema.Schema) Writer {
	kind := s.Kind()
	switch target.Kind {
	case avroschema.Boolean:
		if kind == data.KindBool {
			return writeBoolean
		}
	case avroschema.Int, avroschema.Long:
		if kind.IsInt() || kind == data.KindInstant {
			return integerWriter(s, target)
		}
	case avroschema.Float, avroschema.Double:
		if kind.IsInt() || kind.IsFloat() {
			return floatWriter(kind, target)
		}
	case avroschema.String:
		if kind == data.KindString || kind == data.KindBytes {
			return writeString
		}
	case avroschema.Enum:
		if kind == data.KindString {
			return enumWriter(target)
		}
	case avroschema.Bytes, avroschema.Fixed:
		switch scale, decimal := scaleOf(target); {
		case decimal && kind == data.KindDecimal:
			return decimalWriter(s, target, scale)
		case !decimal && (kind == data.KindBytes || kind == data.KindString):
			return bytesWriter(target)
		}
	}
	return nil
}

func writeBoolean(dst []byte, v data.Value) ([]byte, error) {
	return avroschema.AppendBoolean(dst, v.Bool()), nil
}

func writeLong(dst []byte, v data.Value) ([]byte, error) {
	return binary.AppendVarint(dst, v.Int()), nil
}

func writeFloat(dst []byte, v data.Value) ([]byte, error) {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
}

func writeDouble(dst []byte, v data.Value) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), nil
}

func writeBytes(dst []byte, v data.Value) ([]byte, error) {
	return avroschema.AppendBytes(dst, v.Bytes()), nil
}

func writeString(dst []byte, v data.Value) ([]byte, error) {
	b := v.Bytes()
	if !utf8.Valid(b) {
		return nil, errNotUTF8
	}
	return avroschema.AppendBytes(dst, b), nil
}

func integerWriter(s *data.Schema, target *avroschema.Schema) Writer {
	from, to := unitOfName(s.Name()), unitOf(target)
	if to == (unit{}) {
		to = from
	}
	if s.Kind() == data.KindInstant {
		from.step = time.Millisecond // a Date is held as its midnight
	}
	r, possible := ratioOf(from, to)
	if !possible {
		return nil
	}
	narrow, clock := target.Kind == avroschema.Int, s.Logical() == data.LogicalTime
	return func(dst []byte, v data.Value) ([]byte, error) {
		held := v.Int()
		switch n, exact := r.apply(held); {
		case !exact:
			return nil, errTimeUnit
		case clock && uint64(held) > data.MillisPerDay:
			return nil, errTimeOfDay
		case narrow && n != int64(int32(n)):
			return nil, fmt.Errorf("the %s is out of range for %s", s, target)
		default:
			return binary.AppendVarint(dst, n), nil
		}
	}
}

func floatWriter(kind data.Kind, target *avroschema.Schema) Writer {
	single, write := target.Kind == avroschema.Float, writeDouble
	if single {
		write = writeFloat
	}
	if kind == data.KindFloat32 || (kind == data.KindFloat64 && !single) {
		return write
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		f, exact := v.Float(), true
		if kind.IsInt() {
			f = float64(v.Int())
			exact = f < 1<<63 && int64(f) == v.Int()
		}
		if !exact || (single && float64(float32(f)) != f && !math.IsNaN(f)) {
			return nil, fmt.Errorf("the %s would be rounded as %s", kind, target)
		}
		return write(dst, data.Float64(f))
	}
}

func enumWriter(target *avroschema.Schema) Writer {
	positions := make(map[string]int64, len(target.Symbols))
	for i, symbol := range target.Symbols {
		positions[symbol] = int64(i)
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		i, ok := positions[v.Text()]
		if !ok {
			return nil, fmt.Errorf("the string is no symbol of %s", target)
		}
		return binary.AppendVarint(dst, i), nil
	}
}

func bytesWriter(target *avroschema.Schema) Writer {
	if target.Kind == avroschema.Bytes {
		return writeBytes
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		if len(v.Bytes()) != target.Size {
			return nil, fmt.Errorf("%d bytes where %s takes %d", len(v.Bytes()), target, target.Size)
		}
		return append(dst, v.Bytes()...), nil
	}
}

// maxDecimalBytes is more than a decimal of data.MaxDecimalDigits takes.
const maxDecimalBytes = data.MaxDecimalDigits / 2

func decimalWriter(s *data.Schema, target *avroschema.Schema, scale int32) Writer {
	fixed := target.Kind == avroschema.Fixed
	if fixed && target.Size > maxDecimalBytes {
		return nil
	}
	// A precision that came from the record's own schema is no news to its readers. Another may be exceeded.
	var limit *big.Int
	own, _ := precisionOf(s)
	if precision := target.Props.Get("precision").Int(); precision > 0 && precision <= data.MaxDecimalDigits && (precision != own || scale != s.Scale()) {
		limit = new(big.Int).Exp(big.NewInt(10), big.NewInt(precision), nil)
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		d, exact := v.Decimal().Rescale(scale)
		if !exact {
			return nil, errScale
		}
		var scratch [16]byte
		b := d.AppendUnscaled(scratch[:0])
		if (fixed && len(b) > target.Size) || (limit != nil && d.Unscaled().CmpAbs(limit) >= 0) {
			return nil, fmt.Errorf("the decimal has more digits than %s holds", target)
		}
		if !fixed {
			return avroschema.AppendBytes(dst, b), nil
		}
		for range target.Size - len(b) {
			dst = append(dst, byte(int8(b[0])>>7)) // extends the sign
		}
		return append(dst, b...), nil
	}
}
