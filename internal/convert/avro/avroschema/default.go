package avroschema

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
)

// maxDefaultWork bounds the values in defaults, which fill their gaps from other
// defaults and so can double at each level, or never end.
const maxDefaultWork = 1 << 20

// EncodeDefault returns the binary encoding of a default given as JSON, if it is a value of s.
func (s *Schema) EncodeDefault(json data.Value) (encoded []byte, valid bool) {
	return (&defaults{budget: maxDefaultWork}).append(nil, s, json, 0)
}

type defaults struct{ budget int }

func (d *defaults) append(dst []byte, s *Schema, json data.Value, depth int) (_ []byte, valid bool) {
	if d.budget -= 1 + (len(json.Bytes())+len(json.RawJSON()))/32; d.budget < 0 || depth > data.MaxDepth {
		return nil, false
	}
	kind := json.Kind()
	switch s.Kind {
	case Null:
		return dst, json.IsNull()
	case Boolean:
		return AppendBoolean(dst, json.Bool()), kind == data.KindBool
	case Int, Long:
		return binary.AppendVarint(dst, json.Int()), kind.IsInt() && (s.Kind == Long || json.Int() == int64(int32(json.Int())))
	case Float:
		f, ok := floatOf(json)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), ok
	case Double:
		f, ok := floatOf(json)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), ok
	case String:
		return AppendBytes(dst, json.Bytes()), kind == data.KindString
	case Bytes:
		b, ok := latin1(json)
		return AppendBytes(dst, b), ok
	case Fixed:
		b, ok := latin1(json)
		return append(dst, b...), ok && len(b) == s.Size
	case Enum:
		i := slices.Index(s.Symbols, json.Text())
		return binary.AppendVarint(dst, int64(i)), kind == data.KindString && i >= 0
	case Union:
		for i, branch := range s.Branches {
			if encoded, ok := d.append(binary.AppendVarint(dst, int64(i)), branch, json, depth+1); ok {
				return encoded, true
			}
		}
		return nil, false
	case Record:
		valid = kind == data.KindMap
		for i := 0; valid && i < len(s.Fields); i++ {
			f := s.Fields[i]
			value, found := json.Get(f.Name)
			if !found {
				value, found = f.Default, f.HasDefault
			}
			dst, valid = d.append(dst, f.Schema, value, depth+1)
			valid = valid && found
			d.budget -= len(json.RawJSON()) / 1024 // Get reads it all
		}
		return dst, valid
	default:
		return d.appendItems(dst, s, json, depth)
	}
}

func (d *defaults) appendItems(dst []byte, s *Schema, json data.Value, depth int) (_ []byte, valid bool) {
	items, width := json.Items(), 1
	if valid = json.Kind() == data.KindArray; s.Kind == Map {
		valid, width = json.Kind() == data.KindMap, 2
	}
	if len(items) > 0 {
		dst = binary.AppendVarint(dst, int64(len(items)/width))
	}
	for i := 0; valid && i < len(items); i += width {
		if s.Kind == Map {
			dst = AppendBytes(dst, items[i].Bytes())
		}
		dst, valid = d.append(dst, s.Elem, items[i+width-1], depth+1)
	}
	return append(dst, 0), valid
}

func floatOf(json data.Value) (float64, bool) {
	switch kind := json.Kind(); {
	case kind.IsInt():
		return float64(json.Int()), true
	case kind == data.KindString: // JSON has no other way to write these three
		f, err := strconv.ParseFloat(json.Text(), 64)
		return f, err == nil && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, json.Text())
	default:
		return json.Float(), kind.IsFloat()
	}
}

// latin1 reads bytes that are written as one character each.
func latin1(json data.Value) (b []byte, valid bool) {
	for _, r := range json.Text() {
		if r > 0xff {
			return nil, false
		}
		b = append(b, byte(r))
	}
	return b, json.Kind() == data.KindString
}

// AppendBoolean appends Avro's encoding of a boolean.
func AppendBoolean(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendBytes appends Avro's encoding of bytes or a string.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}
