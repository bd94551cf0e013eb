package main

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func fahrenheitType() plugin.TransformType {
	return plugin.TransformType{
		Info:  plugin.Info{Class: "com.example.Fahrenheit", Doc: "Converts a field from Celsius."},
		Keeps: plugin.AllParts,
		New: func(o *plugin.Options) plugin.Transform {
			return fahrenheit(o.String("field", "", "The field to convert.", plugin.Required))
		},
	}
}

type fahrenheit string

func (field fahrenheit) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	at := -1
	if rec.Value.Kind() == data.KindStruct {
		at = rec.ValueSchema.FieldIndex(string(field))
	}
	if at < 0 || rec.Value.Items()[at].Kind() != data.KindFloat64 {
		return out, fmt.Errorf("the value has no double named %q", string(field))
	}
	// Values are immutable, so the change goes into a copy.
	fields := slab.Values(len(rec.Value.Items()))
	copy(fields, rec.Value.Items())
	fields[at] = data.Float64(fields[at].Float()*9/5 + 32)
	converted := *rec
	converted.Value = data.Struct(fields)
	return append(out, converted), nil
}
