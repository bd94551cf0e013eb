package transform

import (
	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

type hoistField struct {
	name    string
	schemas data.Plans[*data.Schema, *data.Schema]
}

func newHoistField(o *plugin.Options, _ side) editor {
	return &hoistField{name: o.String("field", "", "The name of the one field.", plugin.Required)}
}

func (h *hoistField) edit(_ *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if schema == nil {
		return nil, data.Map(copyMembers(nil, 1, slab).put(h.name, v)), nil
	}
	if v.IsNull() && !schema.Optional() {
		return nil, v, errRequired
	}
	schema, err := h.schemas.Get(schema, h.wrap)
	return schema, data.Struct(append(slab.Values(1)[:0], v)), err
}

func (h *hoistField) wrap(schema *data.Schema) (*data.Schema, error) {
	return data.NewSchema(data.Spec{Type: data.TypeStruct, Fields: []data.Field{{Name: h.name, Schema: schema}}})
}
