package transforms

import (
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// dropper removes the fields that one of a record's headers lists.
type dropper struct {
	header                string
	fromKey, onlyOptional bool
	schemas               data.Plans[droppedKey, *data.Schema]
}

type droppedKey struct {
	schema  *data.Schema
	dropped string // a byte for each field
}

func declareDropper(o *plugin.Options) dropper {
	return dropper{
		header:       o.String("drop.fields.header.name", "", "A header that holds an array of the names of fields to remove."),
		fromKey:      o.Bool("drop.fields.from.key", false, "Whether those fields are removed from the key too."),
		onlyOptional: o.Bool("drop.fields.keep.schema.compatible", true, "Whether only optional fields are removed."),
	}
}

func (d *dropper) apply(rec *data.Record, slab *data.Slab) (err error) {
	i := slices.IndexFunc(rec.Headers, func(h data.Header) bool { return h.Name == d.header })
	if d.header == "" || i < 0 || rec.Headers[i].Value.IsNull() {
		return nil
	}
	names := rec.Headers[i].Value
	if names.Kind() != data.KindArray {
		return fmt.Errorf("the header %q is %s, not an array of field names", d.header, names.Kind())
	}
	if d.fromKey {
		if rec.KeySchema, rec.Key, err = d.drop(rec.KeySchema, rec.Key, names.Items(), slab); err != nil {
			return err
		}
	}
	rec.ValueSchema, rec.Value, err = d.drop(rec.ValueSchema, rec.Value, names.Items(), slab)
	return err
}

func (d *dropper) drop(s *data.Schema, v data.Value, names []data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if s == nil || v.Kind() != data.KindStruct {
		return s, v, nil
	}
	dropped := slab.Bytes(len(s.Fields()))
	for _, name := range names {
		if i := s.FieldIndex(name.Text()); i >= 0 && (!d.onlyOptional || s.Item(i).Optional()) {
			dropped[i] = 1
		}
	}
	if !slices.Contains(dropped, 1) {
		return s, v, nil
	}
	schema, err := d.schemas.Get(droppedKey{s, string(dropped)}, func(droppedKey) (*data.Schema, error) {
		spec := s.Spec()
		spec.Fields, spec.Optional, spec.Default = appendKept(nil, s.Fields(), dropped), false, data.Value{}
		return data.NewSchema(spec)
	})
	return schema, data.Struct(appendKept(slab.Values(len(dropped))[:0], v.Items(), dropped)), err
}

func appendKept[T any](kept, all []T, dropped []byte) []T {
	for i, item := range all {
		if dropped[i] == 0 {
			kept = append(kept, item)
		}
	}
	return kept
}
