package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/big"

	"github.com/millrace-cdc/millrace/data"
)

// Reader reads a stream. After an error its methods return zero results; see [Reader.Err].
type Reader struct {
	in  []byte
	err error
}

// NewReader returns a reader whose results share in.
func NewReader(in []byte) *Reader { return &Reader{in: in} }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.in) > 0 }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

func (r *Reader) fail(err error) { r.in, r.err = nil, cmp.Or(r.err, err) }

// Long reads an integer.
func (r *Reader) Long() int64 {
	n, size := binary.Varint(r.in)
	if size <= 0 {
		r.fail(io.ErrUnexpectedEOF)
		return 0
	}
	r.in = r.in[size:]
	return n
}

// count reads how many things follow, each of a byte or more.
func (r *Reader) count() int {
	n := r.Long()
	if n > int64(len(r.in)) {
		r.fail(io.ErrUnexpectedEOF)
		return 0
	}
	return int(n)
}

// Bool reads a boolean.
func (r *Reader) Bool() bool { return r.Long() != 0 }

// Bytes reads bytes; Java's null is nil.
func (r *Reader) Bytes() []byte {
	n := r.count()
	if n < 0 {
		return nil
	}
	b := r.in[:n:n]
	r.in = r.in[n:]
	return b
}

// Text reads a string; Java's null is empty.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Config reads a map of strings.
func (r *Reader) Config() map[string]string {
	config := map[string]string{}
	for range r.count() {
		key := r.Text()
		config[key] = r.Text()
	}
	return config
}

func readOptional[T int32 | int64](r *Reader) data.Optional[T] {
	if r.Bool() {
		return data.Some(T(r.Long()))
	}
	return data.Optional[T]{}
}

// Schema reads a schema. It is nil for none, and for one that lacks the schema
// of some elements, as Java's header parser makes them.
func (r *Reader) Schema() *data.Schema {
	spec := data.Spec{Type: data.Type(r.Long())}
	if spec.Type == 0 {
		return nil
	}
	spec.Optional, spec.Name, spec.Version, spec.Doc = r.Bool(), r.Text(), readOptional[int32](r), r.Text()
	for range r.count() {
		spec.Parameters = append(spec.Parameters, data.Parameter{Name: r.Text(), Value: r.Text()})
	}
	for range r.count() {
		spec.Fields = append(spec.Fields, data.Field{Name: r.Text(), Schema: r.Schema()})
	}
	spec.Key, spec.Elem, spec.Default = r.Schema(), r.Schema(), r.Value()
	if spec.Type == data.TypeMap && spec.Key == nil || (spec.Type == data.TypeMap || spec.Type == data.TypeArray) && spec.Elem == nil {
		return nil
	}
	s, err := data.NewSchema(spec)
	if err != nil {
		r.fail(err)
	}
	return s
}

// Value reads a value.
func (r *Reader) Value() data.Value {
	switch data.Kind(r.Long()) {
	case data.KindNull:
		return data.Value{}
	case data.KindBool:
		return data.Bool(r.Bool())
	case data.KindInt8:
		return data.Int8(int8(r.Long()))
	case data.KindInt16:
		return data.Int16(int16(r.Long()))
	case data.KindInt32:
		return data.Int32(int32(r.Long()))
	case data.KindInt64:
		return data.Int64(r.Long())
	case data.KindFloat32:
		return data.Float32(float32(math.Float64frombits(uint64(r.Long()))))
	case data.KindFloat64:
		return data.Float64(math.Float64frombits(uint64(r.Long())))
	case data.KindString:
		return data.StringOf(r.Bytes())
	case data.KindBytes:
		return data.Bytes(r.Bytes())
	case data.KindDecimal:
		if unscaled, ok := new(big.Int).SetString(r.Text(), 10); ok {
			return data.NewBigDecimal(unscaled, int32(r.Long())).Value()
		}
	case data.KindInstant:
		return data.Instant(r.Long())
	case data.KindArray:
		return data.Array(r.values())
	case data.KindMap:
		return data.Map(r.values())
	case data.KindStruct:
		return data.Struct(r.values())
	}
	r.fail(errors.New("the stream holds no value here"))
	return data.Value{}
}

func (r *Reader) values() (values []data.Value) {
	for range r.count() {
		values = append(values, r.Value())
	}
	return values
}

// Data reads a schema and a value.
func (r *Reader) Data() (*data.Schema, data.Value) { return r.Schema(), r.Value() }

// Record reads a record.
func (r *Reader) Record() data.Record {
	record := data.Record{
		Topic: r.Text(), Partition: readOptional[int32](r), Timestamp: readOptional[int64](r),
		KeySchema: r.Schema(), Key: r.Value(), ValueSchema: r.Schema(), Value: r.Value(),
	}
	for range r.count() {
		record.Headers = append(record.Headers, data.Header{Name: r.Text(), Schema: r.Schema(), Value: r.Value()})
	}
	return record
}
