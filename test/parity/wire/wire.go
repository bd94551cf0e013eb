// Package wire carries schemas, values and records between a Go test and a Java
// oracle, in an encoding that owes nothing to the converters under test.
//
// A stream has no framing: each side reads what the other wrote, in the same
// order. The Java side is test/java/wire, whose WireReader and WireWriter have
// the methods of [Reader] and [Writer] in lower case; Long is number there.
// The rig compiles a Java package alone, so an oracle is a class of that package.
//
//	var w wire.Writer
//	w.Config(config)
//	w.Record(record)
//	oracle := rig.Java(t, "wire.ConvertOracle")
//	r := wire.NewReader(rig.Output(t, oracle, w.Output()))
//	got := r.Record()
//	rig.Must(t, r.Err())
//
// and in Java, with WireReader in = new WireReader(System.in):
//
//	while (in.more()) { Map<String, String> config = in.config(); out.record(apply(config, in.record())); }
//	out.flush();
//
// A value carries its own kind, so it need not fit its schema; a struct alone
// needs one in Java. Maps keep their order, as LinkedHashMaps. A schemaless
// number that is no int64 becomes a double, and every NaN is the same.
package wire

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/millrace-cdc/millrace/data"
)

// Writer builds a stream. The zero Writer is empty.
type Writer struct{ out []byte }

// Output returns what has been written.
func (w *Writer) Output() []byte { return w.out }

// Long writes an integer.
func (w *Writer) Long(n int64) { w.out = binary.AppendVarint(w.out, n) }

// Bool writes a boolean.
func (w *Writer) Bool(b bool) {
	if b {
		w.Long(1)
	} else {
		w.Long(0)
	}
}

// Bytes writes b; nil is Java's null.
func (w *Writer) Bytes(b []byte) {
	if b == nil {
		w.Long(-1)
	} else {
		w.Text(string(b))
	}
}

// Text writes a string.
func (w *Writer) Text(s string) {
	w.Long(int64(len(s)))
	w.out = append(w.out, s...)
}

// Config writes a map of strings.
func (w *Writer) Config(config map[string]string) {
	w.Long(int64(len(config)))
	for _, key := range slices.Sorted(maps.Keys(config)) {
		w.Text(key)
		w.Text(config[key])
	}
}

func writeOptional[T int32 | int64](w *Writer, o data.Optional[T]) {
	n, present := o.Get()
	if w.Bool(present); present {
		w.Long(int64(n))
	}
}

// Schema writes s, which may be nil.
func (w *Writer) Schema(s *data.Schema) {
	if s == nil {
		w.Long(0)
		return
	}
	w.Long(int64(s.Type()))
	w.Bool(s.Optional())
	w.Text(s.Name())
	writeOptional(w, s.Version())
	w.Text(s.Doc())
	w.Long(int64(len(s.Parameters())))
	for _, p := range s.Parameters() {
		w.Text(p.Name)
		w.Text(p.Value)
	}
	w.Long(int64(len(s.Fields())))
	for _, f := range s.Fields() {
		w.Text(f.Name)
		w.Schema(f.Schema)
	}
	w.Schema(s.Key())
	w.Schema(s.Elem())
	w.Value(s.Default())
}

// Value writes v.
func (w *Writer) Value(v data.Value) {
	kind := v.Kind()
	if kind == data.KindNumber {
		kind = data.KindFloat64
	}
	switch w.Long(int64(kind)); kind {
	case data.KindNull:
	case data.KindBool:
		w.Bool(v.Bool())
	case data.KindFloat32, data.KindFloat64:
		f := v.Float()
		if math.IsNaN(f) {
			f = math.Float64frombits(0x7ff8 << 48) // Java's own
		}
		w.Long(int64(math.Float64bits(f)))
	case data.KindString, data.KindBytes:
		w.Text(v.Text())
	case data.KindDecimal:
		w.Text(v.Decimal().Unscaled().String())
		w.Long(int64(v.Decimal().Scale()))
	case data.KindArray, data.KindMap, data.KindStruct:
		items := v.Items()
		w.Long(int64(len(items)))
		for _, item := range items {
			w.Value(item)
		}
	default:
		w.Long(v.Int())
	}
}

// Data writes a schema and a value: Java's SchemaAndValue.
func (w *Writer) Data(s *data.Schema, v data.Value) {
	w.Schema(s)
	w.Value(v)
}

// Record writes all of r but its Origin. Java reads it as a SourceRecord.
func (w *Writer) Record(r data.Record) {
	w.Text(r.Topic)
	writeOptional(w, r.Partition)
	writeOptional(w, r.Timestamp)
	w.Data(r.KeySchema, r.Key)
	w.Data(r.ValueSchema, r.Value)
	w.Long(int64(len(r.Headers)))
	for _, h := range r.Headers {
		w.Text(h.Name)
		w.Data(h.Schema, h.Value)
	}
}
