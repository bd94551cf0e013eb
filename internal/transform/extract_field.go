package transform

import (
	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

type extractField struct {
	path   fieldPath
	nulls  nullRule
	routes data.Plans[*data.Schema, route]
}

func newExtractField(o *plugin.Options, _ side) editor {
	field := declareGiven(o, "field", "The field to extract.")
	return &extractField{path: declarePaths(o, "field", field)[0], nulls: declareNullRule(o)}
}

func (e *extractField) edit(_ *data.Record, schema *data.Schema, v data.Value, _ *data.Slab) (*data.Schema, data.Value, error) {
	if schema == nil {
		v, err := e.path.inMap(v)
		return nil, v, err
	}
	r, err := e.routes.Get(schema, e.path.routeIn)
	if err != nil {
		return nil, v, err
	}
	return r.schema(), r.follow(v, e.nulls), nil
}
