// Package unwrap holds what the transforms that unwrap Debezium's envelope share:
// the handling of deletes, and the fields and headers that they add.
package unwrap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// DeletedField tells a rewritten delete from the other records.
const DeletedField = "__deleted"

// IsEnvelope reports whether s is the schema of a change event.
func IsEnvelope(s *data.Schema) bool {
	return s != nil && s.Type() == data.TypeStruct && strings.HasSuffix(s.Name(), ".Envelope")
}

// Member returns a field of a struct of schema s. The schema is nil if there is no such field.
func Member(s *data.Schema, v data.Value, name string) (*data.Schema, data.Value) {
	i := -1
	if s != nil {
		i = s.FieldIndex(name)
	}
	switch {
	case i < 0:
		return nil, data.Value{}
	case v.IsNull():
		return s.Item(i), data.Value{}
	default:
		return s.Item(i), v.Items()[i]
	}
}

// Settings are the shared options.
type Settings struct {
	// DropDeletes drops a delete. Rewrite makes it a record marked in [DeletedField]. With neither its value is null.
	DropDeletes, Rewrite bool
	// BareDeletes takes the schema from a delete's null value.
	BareDeletes bool
	// KeepTombstones passes on the tombstone that follows a delete.
	KeepTombstones  bool
	Fields, Headers []Reference
}

// Declare reads them.
func Declare(o *plugin.Options) Settings {
	const modeKey, oldModeKey, oldDropKey = "delete.tombstone.handling.mode", "delete.handling.mode", "drop.tombstones"
	mode := o.Choice(modeKey, "tombstone", []string{"drop", "tombstone", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"},
		"What becomes of a delete and its tombstone: nothing, one null value, a record with __deleted set, or that record and the tombstone.", plugin.Important)
	oldMode := o.Choice(oldModeKey, "drop", []string{"drop", "rewrite", "none"}, "What became of a delete before Debezium 3.2. It counts if "+modeKey+" is not given.", plugin.NoDefault)
	oldDrop := o.Bool(oldDropKey, true, "Whether tombstones were dropped before Debezium 3.2. It counts if "+modeKey+" is not given.", plugin.NoDefault)
	s := Settings{DropDeletes: mode == "drop", Rewrite: strings.HasPrefix(mode, "rewrite"), KeepTombstones: mode == "rewrite-with-tombstone",
		BareDeletes: mode == "delete-to-tombstone"}
	if !o.Has(modeKey) && (o.Has(oldModeKey) || o.Has(oldDropKey)) {
		s = Settings{DropDeletes: oldMode == "drop", Rewrite: oldMode == "rewrite", KeepTombstones: !oldDrop}
	}
	s.Fields, s.Headers = declareReferences(o, "fields"), declareReferences(o, "headers")
	o.Refuse("use add.fields and add.headers", "add.source.fields", "operation.header")
	return s
}

// Reference names a field of the envelope, or of a struct in it, to be added under another name.
type Reference struct {
	// Name is the new name.
	Name          string
	parent, field string
}

func declareReferences(o *plugin.Options, what string) (references []Reference) {
	key := "add." + what
	prefix := o.String(key+".prefix", "__", "What the names of added "+what+" start with.")
	for _, item := range o.List(key, "", "Fields of the envelope to add as "+what+", such as op, source.ts_ms or ts_ms:seen_at.") {
		path, name, renamed := strings.Cut(item, ":")
		r := Reference{Name: prefix + strings.Replace(path, ".", "_", 1)}
		if renamed {
			r.Name = prefix + name
		}
		var nested bool
		if r.parent, r.field, nested = strings.Cut(path, "."); !nested {
			r.parent, r.field = parentOf(path), path
		}
		if strings.Contains(name, ":") {
			o.Fault(key, "%q has two colons: write field or field:new_name", item)
		}
		references = append(references, r)
	}
	return references
}

func parentOf(field string) string {
	switch field {
	case "id", "total_order", "data_collection_order":
		return "transaction"
	case "op", "ts_ms", "ts_us", "ts_ns":
		return ""
	default:
		return "source"
	}
}

// Find returns the field in an envelope, with its own schema, which is nil if it is not there.
func (r Reference) Find(envelope *data.Schema, v data.Value) (*data.Schema, data.Value) {
	parentSchema, parent := Member(envelope, v, r.parent)
	if s, value := Member(parentSchema, parent, r.field); s != nil {
		return s, value
	}
	return Member(envelope, v, r.field) // an earlier transform may have put it there
}

// Added returns the schema that a field has once it is added: optional, and without a default.
func Added(s *data.Schema) (*data.Schema, error) {
	spec := s.Spec()
	spec.Optional, spec.Default = true, data.Value{}
	return data.NewSchema(spec)
}

// AddedFields returns the fields to add to the values of an envelope.
func (s *Settings) AddedFields(envelope *data.Schema) (fields []data.Field, err error) {
	for _, r := range s.Fields {
		schema, _ := r.Find(envelope, data.Value{})
		if schema == nil {
			return nil, fmt.Errorf("the envelope has no field %q: correct add.fields", r.field)
		}
		if schema, err = Added(schema); err != nil {
			return nil, err
		}
		fields = append(fields, data.Field{Name: r.Name, Schema: schema})
	}
	return fields, nil
}

// HeaderAdder adds the headers of [Settings.Headers], for one task.
type HeaderAdder struct {
	References []Reference
	schemas    data.Plans[*data.Schema, *data.Schema]
}

// Add returns the headers of a change event or a tombstone, with the added ones.
func (a *HeaderAdder) Add(rec *data.Record) (_ []data.Header, err error) {
	if len(a.References) == 0 {
		return rec.Headers, nil
	}
	headers := slices.Grow(slices.Clip(rec.Headers), len(a.References))
	for _, r := range a.References {
		h := data.Header{Name: r.Name}
		if h.Schema, h.Value = r.Find(rec.ValueSchema, rec.Value); rec.Value.IsNull() {
			if r.field == "op" {
				headers = append(headers, data.Header{Name: r.Name, Schema: data.SchemaOf(data.TypeString), Value: data.String("d")})
			}
		} else if h.Schema != nil {
			if h.Schema, err = a.schemas.Get(h.Schema, Added); err != nil {
				return nil, err
			}
			headers = append(headers, h)
		}
	}
	return headers, nil
}
