package transform

import (
	"errors"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

type setSchemaMetadata struct{ layouts }

func newSetSchemaMetadata(o *plugin.Options, _ side) editor {
	name := o.String("schema.name", "", "The schema's new name.", plugin.NoDefault, plugin.Important)
	version, versionErr := strconv.ParseInt(o.String("schema.version", "", "The schema's new version.", plugin.ShownAs(plugin.TypeInt), plugin.NoDefault, plugin.Important), 10, 32)
	nulls := declareNullRule(o)
	setsName, setsVersion := o.Has("schema.name"), o.Has("schema.version")
	if !setsName && !setsVersion {
		o.Fault("schema.name", "or %s is required", o.Key("schema.version"))
	} else if setsVersion && versionErr != nil {
		o.Fault("schema.version", "must be a whole number of 32 bits, such as 2")
	}
	return &setSchemaMetadata{layouts{compile: func(schema *data.Schema) (*layout, error) {
		return layoutOf(schema, nulls, nil, func(spec *data.Spec) error {
			*spec = schema.Spec()
			if setsName {
				spec.Name = name
			}
			if setsVersion {
				spec.Version = data.Some(int32(version))
			}
			return nil
		})
	}}}
}

func (s *setSchemaMetadata) edit(_ *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if schema == nil {
		if v.IsNull() {
			return nil, v, nil
		}
		return nil, v, errors.New("it has no schema whose name or version could be set")
	}
	l, err := s.plans.Get(schema, s.compile)
	if err != nil {
		return nil, v, err
	}
	if v.IsNull() {
		return l.schema, v, nil
	}
	fields, err := l.copy(v.Items(), slab)
	return l.schema, data.Struct(fields), err
}
