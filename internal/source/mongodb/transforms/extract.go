package transforms

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/unwrap"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
)

// extractor is ExtractNewDocumentState.
type extractor struct {
	unwrap.Settings
	converter
	headers       unwrap.HeaderAdder
	rewriteWithID bool
	// flatten is nil unless structs are to be flattened.
	flatten   plugin.Transform
	delimiter string

	names    data.Plans[*data.Schema, string]
	extended data.Plans[[2]*data.Schema, *data.Schema]
	edited   document
}

func newExtractor(o *plugin.Options) plugin.Transform {
	x := &extractor{Settings: unwrap.Declare(o)}
	x.headers.References = x.Headers
	x.rewriteWithID = o.Bool("delete.tombstone.handling.mode.rewrite-with-id", false, "Whether a rewritten delete takes _id from the key when there is no pre-image.")
	x.shapes.Positional = o.Choice("array.encoding", "array", []string{"array", "document"},
		"Whether an array stays one, which needs items of one type, or becomes a struct with the fields _0, _1 and so on.", plugin.Important) == "document"
	x.adjustment = adjustNone
	if o.Bool("sanitize.field.names", false, "The older way to say field.name.adjustment.mode=avro.") {
		x.adjustment = adjustAvro
	}
	x.adjustment = o.Choice("field.name.adjustment.mode", x.adjustment, []string{adjustNone, adjustAvro, adjustUnicode},
		"What replaces a character of a name that Avro forbids: nothing, an underscore, or _u and its code. With either replacement an empty array becomes null.")
	x.delimiter = o.String("flatten.struct.delimiter", "_", "What joins the names of outer and inner fields.")
	if o.Bool("flatten.struct", false, "Whether nested fields are lifted to the top level.") {
		types := transform.Types()
		i := slices.IndexFunc(types, func(p plugin.Plugin) bool { return strings.HasSuffix(p.Describe().Class, ".Flatten$Value") })
		x.flatten = types[i].(plugin.TransformType).New(plugin.NewOptions(map[string]string{"delimiter": x.delimiter}))
	}
	o.Ignore("Debezium reads it only for tables", "route.by.field", "replace.null.with.default")
	return x
}

// Apply implements plugin.Transform.
func (x *extractor) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	tombstone := rec.Value.IsNull()
	if rec.KeySchema == nil || !strings.HasSuffix(rec.KeySchema.Name(), ".Key") || !tombstone && !unwrap.IsEnvelope(rec.ValueSchema) {
		return append(out, *rec), nil
	}
	_, after := unwrap.Member(rec.ValueSchema, rec.Value, "after")
	_, update := unwrap.Member(rec.ValueSchema, rec.Value, "updateDescription")
	deleted := !tombstone && after.IsNull() && update.IsNull()
	if tombstone && !x.KeepTombstones || deleted && x.DropDeletes {
		return out, nil
	}

	result := *rec
	result.ValueSchema, result.Value = nil, data.Value{}
	id, err := x.setKey(&result, slab)
	if err != nil {
		return out, fmt.Errorf("the key: %w", err)
	}
	if result.Headers, err = x.headers.Add(rec); err != nil {
		return out, err
	}
	if tombstone || deleted && !x.Rewrite {
		return append(out, result), nil
	}
	doc, err := x.document(rec, id, deleted, slab)
	if err == nil && len(doc) > emptyLength {
		result.ValueSchema, result.Value, err = x.valueOf(rec, doc, slab)
	}
	switch {
	case err != nil:
		return out, fmt.Errorf("the document: %w", err)
	case x.flatten != nil:
		return x.flatten.Apply(out, &result, slab)
	default:
		return append(out, result), nil
	}
}

// setKey gives the key's id its own type, and returns it.
func (x *extractor) setKey(rec *data.Record, slab *data.Slab) (bson.RawValue, error) {
	_, text := unwrap.Member(rec.KeySchema, rec.Key, "id")
	if text.Kind() != data.KindString {
		return bson.RawValue{}, errors.New("it has no string id, so it is not from Debezium's MongoDB connector")
	}
	id, err := bsonjson.Parse(x.scratch, text.Bytes())
	if x.scratch = id.Value; err != nil {
		return id, err
	}
	key := document{{"id", id}}.encode(slab)
	schema, fields, err := x.convert("", key, 0, slab)
	rec.KeySchema, rec.Key = schema, data.Struct(fields)
	return key.Lookup("id"), err
}

// document returns what the value is to show: the new document, the old one for a delete, or else the changed fields.
func (x *extractor) document(rec *data.Record, id bson.RawValue, deleted bool, slab *data.Slab) (doc bson.Raw, err error) {
	_, text := unwrap.Member(rec.ValueSchema, rec.Value, "after")
	partial := text.IsNull() && !deleted
	if deleted {
		_, text = unwrap.Member(rec.ValueSchema, rec.Value, "before")
	} else if partial {
		schema, update := unwrap.Member(rec.ValueSchema, rec.Value, "updateDescription")
		_, text = unwrap.Member(schema, update, "updatedFields")
	}
	if !text.IsNull() {
		doc, err = x.parse(text, slab)
	}
	if err != nil || !partial && !x.Rewrite {
		return doc, err
	}
	d := x.edited[:0].appendMembers(doc)
	if partial && d.index("_id") < 0 {
		d = append(d, member{"_id", id})
	}
	for i := 0; i < len(d) && partial && x.flatten != nil; i++ {
		d[i].name = strings.ReplaceAll(d[i].name, ".", x.delimiter)
	}
	if x.Rewrite {
		mark := member{unwrap.DeletedField, bson.RawValue{Type: bson.TypeBoolean, Value: bsoncore.AppendBoolean(slab.Bytes(1)[:0], deleted)}}
		if i := d.index(mark.name); i >= 0 {
			d[i] = mark
		} else {
			d = append(d, mark)
		}
		if x.rewriteWithID && d.index("_id") < 0 {
			d = append(d, member{"_id", id})
		}
	}
	x.edited = d
	return d.encode(slab), nil
}

func (x *extractor) valueOf(rec *data.Record, doc bson.Raw, slab *data.Slab) (*data.Schema, data.Value, error) {
	name, _ := x.names.Get(rec.ValueSchema, x.schemaName)
	schema, fields, err := x.convert(name, doc, len(x.Fields), slab)
	if err != nil || len(x.Fields) == 0 {
		return schema, data.Struct(fields), err
	}
	for _, r := range x.Fields {
		_, v := r.Find(rec.ValueSchema, rec.Value)
		fields = append(fields, v)
	}
	schema, err = x.extended.Get([2]*data.Schema{schema, rec.ValueSchema}, x.extend)
	return schema, data.Struct(fields), err
}

func (x *extractor) schemaName(envelope *data.Schema) (string, error) {
	parts := strings.Split(strings.TrimSuffix(envelope.Name(), ".Envelope"), ".")
	for i, part := range parts {
		parts[i] = x.adjust(part)
	}
	return strings.Join(parts, "."), nil
}

// extend adds fields of an envelope, the second schema, to that of a document.
func (x *extractor) extend(schemas [2]*data.Schema) (*data.Schema, error) {
	added, err := x.AddedFields(schemas[1])
	if err != nil {
		return nil, err
	}
	spec := schemas[0].Spec()
	spec.Fields = append(spec.Fields, added...)
	return data.NewSchema(spec)
}
