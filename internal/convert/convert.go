// Package convert holds the converters that need no schema on the wire: strings,
// bytes, numbers and headers. JSON and the registry's formats are in its subpackages.
package convert

import (
	"context"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// Types returns the package's converters.
func Types() []plugin.Plugin {
	return []plugin.Plugin{
		stringType(),
		byteArrayType(),
		booleanType(),
		integerType("Short", data.TypeInt16, 2, func(n uint64) data.Value { return data.Int16(int16(n)) }),
		integerType("Integer", data.TypeInt32, 4, func(n uint64) data.Value { return data.Int32(int32(n)) }),
		integerType("Long", data.TypeInt64, 8, func(n uint64) data.Value { return data.Int64(int64(n)) }),
		floatType(),
		doubleType(),
		simpleHeaderType(),
	}
}

// primitive converts values of one optional schema. Null is Kafka's null.
type primitive struct {
	schema *data.Schema
	write  func(dst []byte, s *data.Schema, v data.Value) ([]byte, error)
	read   func(b []byte) (data.Value, error)
}

func optional(t data.Type) *data.Schema { return data.SchemaOf(t).WithOptional(true) }

func converterType(class, doc string, parts plugin.Parts, build func(*plugin.Options, plugin.Parts) plugin.Converter) plugin.ConverterType {
	return plugin.ConverterType{
		Info:     plugin.Info{Class: "org.apache.kafka.connect." + class, Doc: doc},
		Converts: parts,
		New: func(o *plugin.Options, part plugin.Parts) plugin.Converter {
			o.Ignore("the worker knows which part a converter is for", "converter.type")
			return build(o, part)
		},
	}
}

// plainType is a converter that has no options.
func plainType(name, doc string, p primitive) plugin.ConverterType {
	return converterType("converters."+name+"Converter", doc, plugin.AllParts, func(*plugin.Options, plugin.Parts) plugin.Converter { return p })
}

// Encoder implements plugin.Converter.
func (p primitive) Encoder(_ context.Context, _ string, s *data.Schema) (plugin.Encoder, error) {
	return func(dst []byte, v data.Value) ([]byte, error) {
		if v.IsNull() {
			return nil, nil
		}
		return p.write(dst, s, v)
	}, nil
}

// Decode implements plugin.Converter.
func (p primitive) Decode(_ context.Context, _ *data.Origin, b []byte, _ *data.Slab) (*data.Schema, data.Value, error) {
	if b == nil {
		return p.schema, data.Value{}, nil
	}
	v, err := p.read(b)
	return p.schema, v, err
}

func wrongKind(name string, want *data.Schema, v data.Value) error {
	return fmt.Errorf("%sConverter writes only %s values, and this is %s: choose another converter, or a transform that extracts or casts the value",
		name, want, v.Kind())
}

func byteArrayType() plugin.ConverterType {
	schema := optional(data.TypeBytes)
	return plainType("ByteArray", "Passes bytes through unchanged.", primitive{
		schema: schema,
		write: func(dst []byte, _ *data.Schema, v data.Value) ([]byte, error) {
			if v.Kind() != data.KindBytes {
				return nil, wrongKind("ByteArray", schema, v)
			}
			return append(dst, v.Bytes()...), nil
		},
		read: func(b []byte) (data.Value, error) { return data.Bytes(b), nil },
	})
}
