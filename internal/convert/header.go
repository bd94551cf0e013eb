package convert

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

func simpleHeaderType() plugin.ConverterType {
	return converterType("storage.SimpleHeaderConverter",
		"Writes a header as text, and reads it as the number, boolean, time, list or map that it spells, or else as a string.",
		plugin.HeaderPart, func(*plugin.Options, plugin.Parts) plugin.Converter { return newSimpleHeader() })
}

// simpleHeader guesses a header's type as Java does, but keeps a guess only if
// it prints as the same bytes, so that reading and writing never changes a header.
type simpleHeader struct {
	time, date, timestamp temporal
	primitives            [data.TypeArray]*data.Schema
	printed               []byte // scratch space of Decode
}

type temporal struct {
	pattern *java.DatePattern
	length  int
	schema  *data.Schema
}

func newSimpleHeader() *simpleHeader {
	newTemporal := func(pattern string, spec data.Spec) temporal {
		compiled := java.MustDatePattern(pattern)
		return temporal{compiled, len(compiled.Append(nil, 0)), data.MustSchema(spec)}
	}
	h := &simpleHeader{
		time:      newTemporal(java.ConnectTime, data.TimeSpec()),
		date:      newTemporal(java.ConnectDate, data.DateSpec()),
		timestamp: newTemporal(java.ConnectTimestamp, data.TimestampSpec()),
	}
	for t := data.TypeInt8; t.IsPrimitive(); t++ {
		h.primitives[t] = data.SchemaOf(t)
	}
	return h
}

// Encoder implements plugin.Converter.
func (h *simpleHeader) Encoder(ctx context.Context, topic string, s *data.Schema) (plugin.Encoder, error) {
	return primitive{write: h.write}.Encoder(ctx, topic, s)
}

// Decode implements plugin.Converter. What is not UTF-8 is a string too, and so is written back as it was.
func (h *simpleHeader) Decode(_ context.Context, _ *data.Origin, b []byte, _ *data.Slab) (*data.Schema, data.Value, error) {
	if b == nil {
		return nil, data.Value{}, nil
	}
	text := data.StringOf(b)
	p := headerParser{simpleHeader: h, rest: text.Text()}
	if g, ok := p.parse(0); ok && !g.value.IsNull() && utf8.Valid(b) && h.printsAs(g.value, text.Text()) {
		return g.schema, g.value, nil
	}
	return h.primitives[data.TypeString], text, nil
}

func (h *simpleHeader) printsAs(v data.Value, text string) bool {
	var err error
	h.printed, err = h.write(h.printed[:0], nil, v)
	return err == nil && string(h.printed) == text
}

func (h *simpleHeader) write(dst []byte, s *data.Schema, v data.Value) ([]byte, error) {
	switch v.Kind() {
	case data.KindInstant:
		return h.temporalOf(v.Int()).pattern.Append(dst, v.Int()), nil
	case data.KindArray:
		return h.writeItems(dst, "[]", s, v)
	case data.KindMap:
		return h.writeItems(dst, "{}", s, v)
	case data.KindStruct:
		return h.writeStruct(dst, s, v.Items())
	default:
		return java.AppendText(dst, s, v), nil
	}
}

// temporalOf chooses by the value, not the schema, as Java does. Java also prints
// every moment before 1970 as a time of day, which loses its date.
func (h *simpleHeader) temporalOf(millis int64) *temporal {
	switch {
	case millis >= 0 && millis < data.MillisPerDay:
		return &h.time
	case millis%data.MillisPerDay == 0:
		return &h.date
	default:
		return &h.timestamp
	}
}

func (h *simpleHeader) writeInside(dst []byte, s *data.Schema, v data.Value) ([]byte, error) {
	switch v.Kind() {
	case data.KindString:
		return appendQuoted(dst, v.Text()), nil
	case data.KindBytes:
		return append(java.AppendText(append(dst, '"'), s, v), '"'), nil
	default:
		return h.write(dst, s, v)
	}
}

func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(s) {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

func (h *simpleHeader) writeItems(dst []byte, brackets string, s *data.Schema, v data.Value) (_ []byte, err error) {
	dst = append(dst, brackets[0])
	for i, item := range v.Items() {
		if v.Kind() == data.KindMap && i%2 == 1 {
			dst = append(dst, ':')
		} else if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = h.writeInside(dst, s.Item(i), item); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}

func (h *simpleHeader) writeStruct(dst []byte, s *data.Schema, values []data.Value) (_ []byte, err error) {
	if s == nil || len(s.Fields()) != len(values) {
		return nil, errors.New("a struct in a header lacks the schema that names its fields")
	}
	dst = append(dst, '{')
	for i, f := range s.Fields() {
		if i > 0 {
			dst = append(dst, ',')
		}
		v := values[i]
		if v.IsNull() && !f.Schema.Optional() {
			v = f.Schema.Default()
		}
		if dst, err = h.writeInside(append(appendQuoted(dst, f.Name), ':'), f.Schema, v); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}
