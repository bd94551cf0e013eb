package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
)

var errNotUTF8 = errors.New("a string is not valid UTF-8, which Protobuf requires: repair it at its source, or carry it as bytes")

// scalarWriter compiles a value that is no message. Only what the field can hold exactly is written.
func scalarWriter(s *data.Schema, target protoreflect.FieldDescriptor) (Writer, error) {
	switch from, to := s.Kind(), target.Kind(); {
	case from == data.KindBool && to == protoreflect.BoolKind:
		return func(dst []byte, v data.Value) ([]byte, error) {
			return append(dst, byte(protowire.EncodeBool(v.Bool()))), nil
		}, nil
	case from == data.KindFloat32 && to == protoreflect.FloatKind:
		return func(dst []byte, v data.Value) ([]byte, error) {
			return protowire.AppendFixed32(dst, math.Float32bits(float32(v.Float()))), nil
		}, nil
	case from.IsFloat() && to == protoreflect.DoubleKind:
		return func(dst []byte, v data.Value) ([]byte, error) {
			return protowire.AppendFixed64(dst, math.Float64bits(v.Float())), nil
		}, nil
	case from == data.KindBytes && to == protoreflect.BytesKind, from == data.KindString && to == protoreflect.StringKind:
		return func(dst []byte, v data.Value) ([]byte, error) {
			b := v.Bytes()
			if from == data.KindString && !utf8.Valid(b) {
				return nil, errNotUTF8
			}
			return append(binary.AppendUvarint(dst, uint64(len(b))), b...), nil
		}, nil
	case from == data.KindString && to == protoreflect.EnumKind:
		return symbolWriter(target.Enum()), nil
	case from.IsInt():
		if low, high := rangeOf(to); high > 0 {
			return integerWriter(to, low, high), nil
		}
	}
	return nil, fmt.Errorf("%s cannot be written as %s", s, protoschema.TypeName(target))
}

// rangeOf returns the numbers that both a kind and an int64 hold, or zeros if it is no integer.
func rangeOf(kind protoreflect.Kind) (low, high int64) {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return math.MinInt32, math.MaxInt32
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return 0, math.MaxUint32
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return math.MinInt64, math.MaxInt64
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return 0, math.MaxInt64
	default:
		return 0, 0
	}
}

func isZigZag(kind protoreflect.Kind) bool {
	return kind == protoreflect.Sint32Kind || kind == protoreflect.Sint64Kind
}

func integerWriter(kind protoreflect.Kind, low, high int64) Writer {
	wire, zigzag := wireTypeOf(kind), isZigZag(kind)
	return func(dst []byte, v data.Value) ([]byte, error) {
		switch n := v.Int(); {
		case n < low || n > high:
			return nil, fmt.Errorf("a number that %s cannot hold", kind)
		case zigzag:
			return binary.AppendUvarint(dst, protowire.EncodeZigZag(n)), nil
		case wire == protowire.VarintType:
			return binary.AppendUvarint(dst, uint64(n)), nil
		case wire == protowire.Fixed32Type:
			return protowire.AppendFixed32(dst, uint32(n)), nil
		default:
			return protowire.AppendFixed64(dst, uint64(n)), nil
		}
	}
}

func symbolWriter(enum protoreflect.EnumDescriptor) Writer {
	return func(dst []byte, v data.Value) ([]byte, error) {
		symbol := enum.Values().ByName(protoreflect.Name(v.Text()))
		if symbol == nil {
			return nil, fmt.Errorf("a string that is no symbol of the enum %s", enum.FullName())
		}
		return binary.AppendUvarint(dst, uint64(symbol.Number())), nil
	}
}
