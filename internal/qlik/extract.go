package qlik

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

const addedPrefix = "__"

type extractor struct {
	skipDeletes, softDeletes bool
	fields, headers          []string
	// added names the fields that follow the columns.
	added   []string
	schemas data.Plans[rowShape, *data.Schema]
}

// rowShape is a table's schema less some columns.
type rowShape struct {
	table  *data.Schema
	absent string // a mask
}

func newExtractor(o *plugin.Options) plugin.Transform {
	mode := o.Choice("delete.mode", "apply", []string{"apply", "skip", "soft"},
		"What becomes of a delete: a null value, nothing, or the row with __deleted set to true.", plugin.Important)
	x := &extractor{skipDeletes: mode == "skip", softDeletes: mode == "soft"}
	x.fields = declareHeaderList(o, "add.fields", "Replicate's headers to add to the row as text, each named with __ in front.")
	x.headers = declareHeaderList(o, "add.headers", "Replicate's headers to add as record headers, each named with __ in front.")
	if x.softDeletes {
		x.added = []string{addedPrefix + "deleted"}
	}
	for _, name := range x.fields {
		x.added = append(x.added, addedPrefix+name)
	}
	return x
}

func declareHeaderList(o *plugin.Options, key, doc string) []string {
	names := o.List(key, "", doc, plugin.Offering(headerNames()...))
	for i, name := range names {
		if !slices.Contains(headerNames(), name) {
			o.Fault(key, "%q is not one of Replicate's headers: use %s", name, strings.Join(headerNames(), ", "))
		} else if slices.Index(names, name) < i {
			o.Fault(key, "names %s twice", name)
		}
	}
	return names
}

func (x *extractor) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	if rec.Value.IsNull() {
		return out, nil
	}
	message, err := dataMessage(object{schema: rec.ValueSchema, value: rec.Value}.open())
	if err != nil || message.isNull() {
		return out, err
	}
	headers, row, before := message.get("headers").open(), message.get("data"), message.get("beforeData")
	operation := headers.get("operation").value
	if operation.Kind() != data.KindString {
		return out, errors.New("the message has no headers.operation: in Replicate's Kafka endpoint, include the headers in data messages")
	}
	deleted := strings.EqualFold(operation.Text(), opDelete)
	if deleted && x.skipDeletes {
		return out, nil
	}
	if deleted && row.isNull() {
		row = before
	}

	next := *rec
	next.Headers = x.withHeaders(rec.Headers, headers)
	if deleted && !x.softDeletes {
		next.ValueSchema, next.Value, next.BeforeSchema, next.Before = nil, data.Value{}, row.schema, row.value
		return append(out, next), nil
	}
	if row = row.open(); row.items == nil {
		// Java passes on the null, which a sink takes for a delete.
		return out, errors.New("the message has no row in data")
	}
	absent, err := absentColumns(row, headers.get("columnMask").value, slab)
	if err != nil {
		return out, err
	}
	if next.ValueSchema, next.Value, err = x.compose(row, absent, x.addedValues(headers, deleted, slab), slab); err != nil {
		return out, err
	}
	if next.Partial = absent != nil; !deleted {
		next.BeforeSchema, next.Before = before.schema, before.value
	}
	return append(out, next), nil
}

// dataMessage takes off any envelope. It returns a null for a metadata message.
func dataMessage(message object) (object, error) {
	if !message.get("magic").isNull() {
		if message.get("type").value.Text() == "MD" {
			return object{}, nil
		}
		if message = message.get("message").open(); message.value.Kind() == data.KindBytes {
			return message, errors.New("the envelope holds Avro bytes: have Replicate write JSON, or Avro with a Schema Registry")
		}
	}
	switch {
	case message.items == nil:
		return message, fmt.Errorf("found %s where a Replicate message is expected: use a converter that reads its fields, such as JsonConverter", message.value.Kind())
	case message.get("data").isNull() && !message.get("tableStructure").isNull():
		return object{}, nil
	default:
		return message, nil
	}
}

// absentColumns returns the columns whose null stands for "not in the log", or nil if there are none.
// A column with a value is present whatever the mask says.
func absentColumns(row object, columnMask data.Value, slab *data.Slab) (absent mask, err error) {
	var present mask
	for i := range row.len() {
		if !row.at(i).IsNull() {
			continue
		}
		if present == nil {
			if present, err = readMask(columnMask, slab); present == nil {
				return nil, err
			}
			if present.columns() > row.len() {
				return nil, fmt.Errorf("headers.columnMask is about %d columns or more, and data has %d, so an absent column cannot be told from a NULL: "+
					"put this transform first", present.columns(), row.len())
			}
		}
		if !present.has(i) {
			if absent == nil {
				absent = newMask(row.len(), slab)
			}
			absent.add(i)
		}
	}
	return absent, nil
}

func (x *extractor) withHeaders(to []data.Header, headers object) []data.Header {
	to = slices.Clip(to)
	for _, name := range x.headers {
		h := headers.get(name).typed()
		to = append(to, data.Header{Name: addedPrefix + name, Schema: h.schema, Value: h.value})
	}
	return to
}

func (x *extractor) addedValues(headers object, deleted bool, slab *data.Slab) []data.Value {
	values := slab.Values(len(x.added))[:0]
	if x.softDeletes {
		values = append(values, data.String(strconv.FormatBool(deleted)))
	}
	for _, name := range x.fields {
		h := headers.get(name)
		if !h.isNull() && h.value.Kind() != data.KindString {
			h.value = data.StringOf(java.AppendText(nil, h.schema, h.value))
		}
		values = append(values, h.value)
	}
	return values
}

// compose returns the row less its absent columns, followed by the added fields.
func (x *extractor) compose(row object, absent mask, added []data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	width := len(row.items) / max(1, row.len())
	items := row.items
	if absent != nil || len(added) > 0 {
		items = slab.Values(len(row.items) + 2*len(added))[:0]
		for i := range row.len() {
			if !absent.has(i) {
				items = append(items, row.items[i*width:(i+1)*width]...)
			}
		}
	}
	if row.schema == nil {
		for i, name := range x.added {
			items = append(items, data.String(name), added[i])
		}
		return nil, data.Map(items), nil
	}
	schema, err := x.schemas.Get(rowShape{row.schema, string(absent)}, x.rowSchema)
	return schema, data.Struct(append(items, added...)), err
}

func (x *extractor) rowSchema(shape rowShape) (*data.Schema, error) {
	if shape.absent == "" && len(x.added) == 0 {
		return shape.table, nil
	}
	spec := shape.table.Spec()
	spec.Fields, spec.Default = nil, data.Value{}
	spec.Optional = spec.Optional && len(x.added) == 0 // as InsertField leaves it
	for i, f := range shape.table.Fields() {
		if !mask(shape.absent).has(i) {
			spec.Fields = append(spec.Fields, f)
		}
	}
	for _, name := range x.added {
		spec.Fields = append(spec.Fields, data.Field{Name: name, Schema: data.SchemaOf(data.TypeString).WithOptional(true)})
	}
	return data.NewSchema(spec)
}
