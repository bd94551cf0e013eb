package protobuf

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
)

var (
	errWireType = errors.New("the value was written as another type than its schema says")
	errRange    = errors.New("a number is beyond the range of its Connect type")
)

// token is one value on the wire. Its wire type travels beside it, so that it fits in registers.
type token struct {
	number uint64
	bytes  []byte
}

// nextField reads the field that b starts with. A negative size is a fault.
func nextField(b []byte) (_ protowire.Number, _ protowire.Type, _ token, size int) {
	tag, tagSize := nextVarint(b)
	number, wire := protowire.DecodeTag(tag)
	if tagSize < 0 || number < 1 {
		return 0, 0, token{}, -1
	}
	t, size := nextValue(wire, b[tagSize:])
	if size < 0 {
		return 0, 0, token{}, -1
	}
	return number, wire, t, tagSize + size
}

func nextVarint(b []byte) (n uint64, size int) {
	if len(b) > 0 && b[0] < 0x80 {
		return uint64(b[0]), 1
	}
	return protowire.ConsumeVarint(b)
}

func nextValue(wire protowire.Type, b []byte) (t token, size int) {
	switch wire {
	case protowire.VarintType:
		t.number, size = nextVarint(b)
	case protowire.BytesType:
		t.bytes, size = protowire.ConsumeBytes(b)
	case protowire.Fixed64Type:
		t.number, size = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var n uint32
		n, size = protowire.ConsumeFixed32(b)
		t.number = uint64(n)
	default:
		size = -1
	}
	return t, size
}

// form says what a token is read as. Those from formLogical on are messages.
type form uint8

const (
	formInt64 form = iota
	formInt32
	formInt16
	formInt8
	formSymbol
	formBool
	formFloat
	formDouble
	formString
	formBytes
	formLogical
	formWrapper
	formStruct
	formEntry
)

type valueReader struct {
	form      form
	wire      protowire.Type
	zigzag    bool
	logical   data.Logical
	low, high int64
	enum      protoreflect.EnumDescriptor
	message   *messageReader
}

// integer picks the Connect type of an integer, given the one that its options name.
func (v *valueReader) integer(named string) data.Type {
	switch {
	case v.high > math.MaxInt32:
		v.form = formInt64
		return data.TypeInt64
	case named == "int8":
		v.form, v.low, v.high = formInt8, math.MinInt8, math.MaxInt8
		return data.TypeInt8
	case named == "int16":
		v.form, v.low, v.high = formInt16, math.MinInt16, math.MaxInt16
		return data.TypeInt16
	default:
		v.form = formInt32
		return data.TypeInt32
	}
}

func (v *valueReader) read(t token, d *decoding) (data.Value, error) {
	switch v.form {
	case formString:
		if !utf8.Valid(t.bytes) {
			return data.Value{}, errNotUTF8
		}
		return data.StringOf(t.bytes), nil
	case formBytes:
		return data.Bytes(t.bytes), nil
	case formBool:
		return data.Bool(t.number != 0), nil
	case formFloat:
		return data.Float32(math.Float32frombits(uint32(t.number))), nil
	case formDouble:
		return data.Float64(math.Float64frombits(t.number)), nil
	case formLogical:
		return readLogical(v.logical, t.bytes)
	case formWrapper, formStruct:
		values := d.slab.Values(v.message.width)
		if err := v.message.read(t.bytes, values, d); err != nil {
			return data.Value{}, err
		} else if v.form == formWrapper {
			return values[0], nil
		}
		return data.Struct(values), nil
	default:
		return v.readInteger(t.number)
	}
}

func (v *valueReader) readInteger(raw uint64) (data.Value, error) {
	n := int64(raw)
	switch {
	case v.zigzag:
		n = protowire.DecodeZigZag(raw)
	case v.wire == protowire.Fixed32Type && v.low < 0:
		n = int64(int32(raw))
	}
	if n < v.low || n > v.high {
		return data.Value{}, errRange
	}
	switch v.form {
	case formInt64:
		return data.Int64(n), nil
	case formInt32:
		return data.Int32(int32(n)), nil
	case formInt16:
		return data.Int16(int16(n)), nil
	case formInt8:
		return data.Int8(int8(n)), nil
	}
	if symbol := v.enum.Values().ByNumber(protoreflect.EnumNumber(n)); symbol != nil {
		return data.String(string(symbol.Name())), nil
	}
	return data.String(fmt.Sprintf("UNKNOWN_ENUM_VALUE_%s_%d", v.enum.Name(), n)), nil // as Java names it
}

// defaultOf returns what a field's default would be on the wire.
func defaultOf(field protoreflect.FieldDescriptor) (t token) {
	switch v := field.Default().Interface().(type) {
	case string:
		t.bytes = []byte(v)
	case []byte:
		t.bytes = v
	case bool:
		t.number = protowire.EncodeBool(v)
	case float32:
		t.number = uint64(math.Float32bits(v))
	case float64:
		t.number = math.Float64bits(v)
	case protoreflect.EnumNumber:
		t.number = uint64(v)
	case uint32, uint64:
		t.number = field.Default().Uint()
	case int32, int64:
		if t.number = uint64(field.Default().Int()); isZigZag(field.Kind()) {
			t.number = protowire.EncodeZigZag(int64(t.number))
		}
	}
	return t
}
