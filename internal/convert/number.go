package convert

import (
	"errors"
	"fmt"
	"math"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// bigEndian converts a type that Kafka's serializers write as a fixed number of bytes.
func bigEndian(name string, t data.Type, size int, toBits func(data.Value) uint64, fromBits func(uint64) data.Value) primitive {
	schema := optional(t)
	return primitive{
		schema: schema,
		write: func(dst []byte, _ *data.Schema, v data.Value) ([]byte, error) {
			if v.Kind() != schema.Kind() && (v.Kind() != data.KindNumber || t != data.TypeFloat64) {
				return nil, wrongKind(name, schema, v)
			}
			bits := toBits(v)
			for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
				dst = append(dst, byte(bits>>shift))
			}
			return dst, nil
		},
		read: func(b []byte) (data.Value, error) {
			if len(b) != size {
				return data.Value{}, fmt.Errorf("%sConverter reads a binary value of length %d, and this has length %d: for text, use StringConverter",
					name, size, len(b))
			}
			var bits uint64
			for _, c := range b {
				bits = bits<<8 | uint64(c)
			}
			return fromBits(bits), nil
		},
	}
}

func integerType(name string, t data.Type, size int, fromBits func(uint64) data.Value) plugin.ConverterType {
	return plainType(name, fmt.Sprintf("Reads and writes an %s as %d bytes, big-endian.", t, size),
		bigEndian(name, t, size, func(v data.Value) uint64 { return uint64(v.Int()) }, fromBits))
}

func floatType() plugin.ConverterType {
	return plainType("Float", "Reads and writes a FLOAT32 as 4 bytes of IEEE 754, big-endian.", bigEndian("Float", data.TypeFloat32, 4,
		func(v data.Value) uint64 { return uint64(math.Float32bits(float32(v.Float()))) },
		func(bits uint64) data.Value { return data.Float32(math.Float32frombits(uint32(bits))) }))
}

func doubleType() plugin.ConverterType {
	const javaNaN = 0x7ff8 << 48 // Java writes every NaN as this one
	return plainType("Double", "Reads and writes a FLOAT64 as 8 bytes of IEEE 754, big-endian.", bigEndian("Double", data.TypeFloat64, 8,
		func(v data.Value) uint64 {
			if f := v.Float(); !math.IsNaN(f) {
				return math.Float64bits(f)
			}
			return javaNaN
		},
		func(bits uint64) data.Value { return data.Float64(math.Float64frombits(bits)) }))
}

func booleanType() plugin.ConverterType {
	schema := optional(data.TypeBoolean)
	return plainType("Boolean", "Reads and writes a BOOLEAN as one byte, 0 or 1.", primitive{
		schema: schema,
		write: func(dst []byte, _ *data.Schema, v data.Value) ([]byte, error) {
			switch {
			case v.Kind() != data.KindBool:
				return nil, wrongKind("Boolean", schema, v)
			case v.Bool():
				return append(dst, 1), nil
			default:
				return append(dst, 0), nil
			}
		},
		read: func(b []byte) (data.Value, error) {
			if len(b) != 1 || b[0] > 1 {
				return data.Value{}, errors.New("BooleanConverter reads one byte that is 0 or 1: for text, use StringConverter")
			}
			return data.Bool(b[0] == 1), nil
		},
	})
}
