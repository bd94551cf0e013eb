package transform

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// side is the key or the value of a record.
type side bool

const (
	keySide   side = true
	valueSide side = false
)

func (s side) String() string {
	if s == keySide {
		return "key"
	}
	return "value"
}

// editor returns what becomes of one side of rec, given as schema and v. It may change the headers of rec.
type editor interface {
	edit(rec *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error)
}

func (s side) transform(e editor) rewrite {
	if s == valueSide {
		return func(rec *data.Record, slab *data.Slab) (err error) {
			rec.ValueSchema, rec.Value, err = e.edit(rec, rec.ValueSchema, rec.Value, slab)
			if err == nil && !rec.Before.IsNull() { // a sink compares the two, field by field
				headers := rec.Headers
				rec.BeforeSchema, rec.Before, err = e.edit(rec, rec.BeforeSchema, rec.Before, slab)
				rec.Headers = headers
			}
			return s.blame(err)
		}
	}
	return func(rec *data.Record, slab *data.Slab) (err error) {
		if rec.Key.RawJSON() != nil { // Java would have parsed it into hash maps
			rec.Key = java.DeepHashMapOrder(rec.Key)
		}
		rec.KeySchema, rec.Key, err = e.edit(rec, rec.KeySchema, rec.Key, slab)
		return s.blame(err)
	}
}

func (s side) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the record's %s: %w", s, err)
}

func inField(name string, err error) error { return fmt.Errorf("field %q: %w", name, err) }

// itemsOf returns the fields of a struct, or the names and values of a map that has no schema.
func itemsOf(schema *data.Schema, v data.Value) ([]data.Value, error) {
	if err := checkHasFields(schema, v); err != nil {
		return nil, err
	}
	return v.Items(), nil
}

func checkHasFields(schema *data.Schema, v data.Value) error {
	switch {
	case schema == nil && v.Kind() == data.KindMap, schema != nil && v.Kind() == data.KindStruct:
		return nil
	case v.IsNull():
		return errors.New("it is null, so it has no fields: a negated RecordIsTombstone predicate lets tombstones pass")
	default:
		return noFields(v.Kind())
	}
}

func checkStruct(schema *data.Schema) error {
	if schema.Type() != data.TypeStruct {
		return noFields(schema.Kind())
	}
	return nil
}

func noFields(found data.Kind) error {
	return fmt.Errorf("found %s where fields are expected, of a struct or of a map without a schema", found)
}
