package transforms

import (
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/outbox"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// router is MongoEventRouter.
type router struct {
	converter
	outbox        *outbox.Router
	expandPayload bool
	stamped       data.Plans[*data.Schema, *data.Schema]
	edited        document
}

func newRouter(o *plugin.Options) plugin.Transform {
	return &router{
		converter:     converter{adjustment: adjustNone},
		outbox:        outbox.Declare(o, "collection", "_id"),
		expandPayload: o.Bool("collection.expand.json.payload", false, "Whether a payload that is a document becomes a struct. Otherwise it becomes canonical Extended JSON text."),
	}
}

// Apply implements plugin.Transform.
func (r *router) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	return r.outbox.Apply(out, rec, slab, r.expand)
}

// expand makes a struct of the fields that the router reads.
func (r *router) expand(schema *data.Schema, after data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if after.Kind() != data.KindString {
		return nil, after, errors.New("after is not JSON text, so the event is not from Debezium's MongoDB connector")
	}
	doc, err := r.parse(after, slab)
	if err != nil {
		return nil, after, err
	}
	d := slices.DeleteFunc(r.edited[:0].appendMembers(doc), func(m member) bool { return !r.outbox.Reads(m.name) })
	if i := d.index(r.outbox.PayloadField); i >= 0 && !r.expandPayload && d[i].value.Type == bson.TypeEmbeddedDocument {
		if r.scratch, err = (bsonjson.Canonical | bsonjson.Indented).AppendDocument(r.scratch[:0], d[i].value.Value); err != nil {
			return nil, after, err
		}
		d[i].value = bson.RawValue{Type: bson.TypeString, Value: bsoncore.AppendString(slab.Bytes(len(r.scratch) + 5)[:0], data.StringOf(r.scratch).Text())}
	}
	r.edited = d
	schema, fields, err := r.convert(schema.Name(), d.encode(slab), 0, slab)
	if err == nil && r.outbox.TimestampField != "" {
		schema, err = r.stamped.Get(schema, r.stamp)
	}
	return schema, data.Struct(fields), err
}

// stamp marks an int64 in the timestamp field as milliseconds.
func (r *router) stamp(event *data.Schema) (*data.Schema, error) {
	spec := event.Spec()
	if i := event.FieldIndex(r.outbox.TimestampField); i >= 0 && event.Item(i).Kind() == data.KindInt64 {
		spec.Fields[i].Schema = data.MustSchema(data.Spec{Type: data.TypeInt64, Name: "io.debezium.time.Timestamp", Version: data.Some[int32](1)})
	}
	return data.NewSchema(spec)
}
