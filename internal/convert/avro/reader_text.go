package avro

import (
	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
)

// textReader reads a value as JSON text. It serves where a record holds itself, which a Connect schema here cannot.
func textReader(writer *avroschema.Schema) read {
	codec := jsonconv.Compile(nil, jsonconv.Options{})
	return func(d *decoder) data.Value {
		text, err := codec.Append(nil, d.schemaless(writer, 0))
		if err != nil {
			return d.fail(err)
		}
		return data.StringOf(text)
	}
}

// schemaless reads a record as a map, and a union as its member.
func (d *decoder) schemaless(s *avroschema.Schema, depth int) data.Value {
	if depth >= data.MaxDepth {
		return d.fail(errDepth)
	}
	switch s.Kind {
	case avroschema.Boolean:
		return readBoolean(d)
	case avroschema.Int, avroschema.Long:
		return readLong(d)
	case avroschema.Float:
		return readFloat(d)
	case avroschema.Double:
		return readDouble(d)
	case avroschema.Bytes:
		return readBytes(d)
	case avroschema.Fixed:
		return data.Bytes(d.take(int64(s.Size)))
	case avroschema.String:
		return readString(d)
	case avroschema.Enum:
		if i := d.index(len(s.Symbols)); i >= 0 {
			return data.String(s.Symbols[i])
		}
	case avroschema.Union:
		if i := d.index(len(s.Branches)); i >= 0 {
			return d.schemaless(s.Branches[i], depth)
		}
	case avroschema.Array:
		return data.Array(d.items(1, func(d *decoder, into []data.Value) { into[0] = d.schemaless(s.Elem, depth+1) }))
	case avroschema.Map:
		return data.Map(d.items(2, func(d *decoder, into []data.Value) { into[0], into[1] = readString(d), d.schemaless(s.Elem, depth+1) }))
	case avroschema.Record:
		if d.spend(2 * len(s.Fields)) {
			pairs := d.slab.Values(2 * len(s.Fields))
			for i, f := range s.Fields {
				pairs[2*i], pairs[2*i+1] = data.String(f.Name), d.schemaless(f.Schema, depth+1)
			}
			return data.Map(pairs)
		}
	}
	return data.Value{}
}
