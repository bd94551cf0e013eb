package avro

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// scalarReader takes a reader that matches writer, and its Connect schema.
func scalarReader(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	switch reader.Kind {
	case avroschema.Boolean:
		return readBoolean, nil
	case avroschema.Int, avroschema.Long:
		return integerReader(writer, reader, s)
	case avroschema.Float, avroschema.Double:
		return floatReader(writer.Kind, reader.Kind), nil
	case avroschema.String:
		return readString, nil
	case avroschema.Enum:
		return enumReader(writer, reader), nil
	default:
		return bytesReader(writer, reader, s)
	}
}

func integerReader(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	r, possible := ratioOf(unitOf(writer), unitOf(reader))
	if !possible {
		return nil, unreadable(writer, reader)
	}
	narrow, kind, logical := reader.Kind == avroschema.Int, s.Kind(), s.Logical()
	return func(d *decoder) data.Value {
		switch n, exact := r.apply(d.long()); {
		case !exact:
			return d.fail(errTimeUnit)
		case narrow && n != int64(int32(n)), kind == data.KindInt16 && n != int64(int16(n)), kind == data.KindInt8 && n != int64(int8(n)):
			return d.fail(fmt.Errorf("the number is out of range for %s", s))
		case kind == data.KindInt64:
			return data.Int64(n)
		case kind == data.KindInt32:
			return data.Int32(int32(n))
		case kind == data.KindInt16:
			return data.Int16(int16(n))
		case kind == data.KindInt8:
			return data.Int8(int8(n))
		case logical == data.LogicalDate:
			return data.Instant(n * data.MillisPerDay)
		case logical == data.LogicalTime && uint64(n) > data.MillisPerDay:
			return d.fail(errTimeOfDay)
		default:
			return data.Instant(n)
		}
	}, nil
}

// floatReader promotes as Avro's specification says, which may round an integer.
func floatReader(writer, reader avroschema.Kind) read {
	switch {
	case writer == avroschema.Double:
		return readDouble
	case writer == avroschema.Float && reader == avroschema.Float:
		return readFloat
	case writer == avroschema.Float:
		return func(d *decoder) data.Value { return data.Float64(readFloat(d).Float()) }
	case reader == avroschema.Float:
		return func(d *decoder) data.Value { return data.Float32(float32(d.long())) }
	default:
		return func(d *decoder) data.Value { return data.Float64(float64(d.long())) }
	}
}

func enumReader(writer, reader *avroschema.Schema) read {
	known := make(map[string]bool, len(reader.Symbols))
	for _, symbol := range reader.Symbols {
		known[symbol] = true
	}
	symbols := make([]data.Value, len(writer.Symbols))
	for i, symbol := range writer.Symbols {
		if known[symbol] {
			symbols[i] = data.String(symbol)
		} else if fallback, ok := reader.EnumDefault.Get(); ok {
			symbols[i] = data.String(fallback)
		}
	}
	return func(d *decoder) data.Value {
		if i := d.index(len(symbols)); i >= 0 && !symbols[i].IsNull() {
			return symbols[i]
		}
		return d.fail(fmt.Errorf("%s has neither the symbol that was written nor a default", reader))
	}
}

var errDecimalLength = errors.New("a decimal has no bytes, or far too many")

func bytesReader(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	raw := readBytes
	if writer.Kind == avroschema.Fixed {
		raw = func(d *decoder) data.Value { return data.Bytes(d.take(int64(writer.Size))) }
	}
	scale, decimal := scaleOf(writer)
	switch {
	case writer.Size != reader.Size, s.Kind() == data.KindDecimal && !decimal:
		return nil, unreadable(writer, reader)
	case s.Kind() != data.KindDecimal:
		return raw, nil
	}
	return func(d *decoder) data.Value {
		b := raw(d).Bytes()
		if len(b) == 0 || len(b) > maxDecimalBytes {
			return d.fail(errDecimalLength)
		}
		n, exact := data.DecimalFromUnscaled(b, scale).Rescale(s.Scale())
		if !exact {
			return d.fail(errScale)
		}
		return n.Value()
	}, nil
}
