package dbz

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// The places in an envelope.
const (
	atBefore = iota
	atAfter
	atUpdate
	atSource
	atOp
	atTime
	atTransaction
	envelopeFields
)

// The places in a source block.
const (
	atCollection = debezium.SourceFields + iota
	atOrdinal
	atSession
	atTxnNumber
	atWallTime
	sourceFields
)

// Debezium writes JSON in three ways.
const (
	documentStyle = bsonjson.Legacy | bsonjson.Compact
	keyStyle      = bsonjson.Relaxed | bsonjson.Compact
	changesStyle  = bsonjson.Relaxed
)

// collection is what the records of one captured collection share.
type collection struct {
	mongodb.Namespace
	name, topic       string
	keySchema, schema *data.Schema
	rules             []*fieldRule
}

// describe returns nil for a collection that is not captured.
func (s *source) describe(ns mongodb.Namespace) (*collection, error) {
	if captured, err := s.captures(ns); !captured || err != nil {
		return nil, err
	}
	c := &collection{Namespace: ns, name: ns.String(), topic: s.Topic(ns.Database, ns.Collection)}
	for i, rule := range s.fieldRules {
		if applies, err := rule.namespaces.Matches(c.name); err != nil {
			return nil, err
		} else if applies {
			c.rules = append(c.rules, &s.fieldRules[i])
		}
	}
	const changeStream = "io.debezium.connector.mongodb.changestream."
	truncated := debezium.Struct(changeStream+"truncatedarray", debezium.Field("field", data.TypeString), debezium.Field("size", data.TypeInt32))
	update := debezium.Struct(changeStream+"updatedescription", debezium.ArrayField("removedFields", data.SchemaOf(data.TypeString)),
		debezium.JSONField("updatedFields"), debezium.ArrayField("truncatedArrays", truncated))
	block := s.SourceSchema("io.debezium.connector.mongo.Source", debezium.Field("collection", data.TypeString), debezium.Field("ord", data.TypeInt32),
		debezium.OptionalField("lsid", data.TypeString), debezium.OptionalField("txnNumber", data.TypeInt64), debezium.OptionalField("wallTime", data.TypeInt64))
	c.keySchema = data.MustSchema(data.Spec{Type: data.TypeStruct, Name: s.SchemaName(c.topic + ".Key"), Fields: []data.Field{debezium.Field("id", data.TypeString)}})
	c.schema = data.MustSchema(data.Spec{Type: data.TypeStruct, Name: s.SchemaName(c.topic + ".Envelope"), Fields: []data.Field{
		debezium.JSONField("before"), debezium.JSONField("after"), {Name: "updateDescription", Schema: update.WithOptional(true)}, {Name: "source", Schema: block},
		debezium.OptionalField("op", data.TypeString), debezium.OptionalField("ts_ms", data.TypeInt64), debezium.TransactionField(),
	}})
	return c, nil
}

// builder makes the records of one batch.
type builder struct {
	records []data.Record
	headers []data.Header
	now     time.Time
	slab    data.Slab
	filter  fieldFilter
	scratch []byte
	bytes   int
	// err is the first failure of the record in hand.
	err error
}

func (b *builder) batch() *plugin.Batch {
	// The worker's queues hold the records encoded, and the envelope is most of a small one.
	const envelopeBytes = 256
	return &plugin.Batch{Records: b.records, Bytes: b.bytes + envelopeBytes*len(b.records)}
}

func (b *builder) text(text []byte) data.Value {
	b.bytes += len(text)
	return data.StringOf(b.slab.Copy(text))
}

// json returns the text of v, or null if v is absent.
func (b *builder) json(style bsonjson.Style, v bson.RawValue) data.Value {
	if v.Type == 0 || b.err != nil {
		return data.Value{}
	}
	b.scratch, b.err = style.AppendValue(b.scratch[:0], v)
	return b.text(b.scratch)
}

// document returns the text of a document after the collection's field rules, or null if v is none.
func (b *builder) document(c *collection, style bsonjson.Style, v bson.RawValue) data.Value {
	if v.Type != bson.TypeEmbeddedDocument || b.err != nil {
		return data.Value{}
	}
	v.Value, b.err = b.filter.document(c.rules, v.Value, style == changesStyle)
	return b.json(style, v)
}

// record returns a record and its envelope, which is still to be filled. The key is the _id in keyDoc.
func (b *builder) record(c *collection, op string, keyDoc []byte, source []data.Value) (data.Record, []data.Value) {
	values := b.slab.Values(envelopeFields + 1)
	envelope, key := values[:envelopeFields], values[envelopeFields:]
	id := bson.RawValue{Type: bson.TypeNull}
	for m := bsonjson.Members(keyDoc); m.Next(); {
		if string(m.Name) == "_id" {
			id = m.Value
			break
		}
	}
	key[0] = b.json(keyStyle, id)
	envelope[atSource], envelope[atOp], envelope[atTime] = data.Struct(source), data.String(op), data.Int64(b.now.UnixMilli())
	return data.Record{Topic: c.topic, KeySchema: c.keySchema, Key: data.Struct(key), ValueSchema: c.schema, Value: data.Struct(envelope), Headers: b.headers}, envelope
}

// update returns an updateDescription, in which an empty list is null.
func (b *builder) update(c *collection, description bson.RawValue) data.Value {
	if description.Type != bson.TypeEmbeddedDocument {
		return data.Value{}
	}
	fields := b.slab.Values(3)
	for m := bsonjson.Members(description.Value); m.Next(); {
		switch string(m.Name) {
		case "removedFields":
			fields[0] = b.list(m.Value, func(item bson.RawValue) data.Value { return b.path(c, item) })
		case "updatedFields":
			fields[1] = b.document(c, changesStyle, m.Value)
		case "truncatedArrays":
			fields[2] = b.list(m.Value, func(item bson.RawValue) data.Value { return b.truncation(c, item.Value) })
		}
	}
	return data.Struct(fields)
}

// list maps the items of an array, and leaves out the null results.
func (b *builder) list(array bson.RawValue, convert func(bson.RawValue) data.Value) data.Value {
	n := 0
	for m := bsonjson.Members(array.Value); m.Next(); {
		n++
	}
	items := b.slab.Values(n)[:0]
	for m := bsonjson.Members(array.Value); m.Next(); {
		if item := convert(m.Value); !item.IsNull() {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return data.Value{}
	}
	return data.Array(items)
}

func (b *builder) path(c *collection, v bson.RawValue) data.Value {
	if v.Type == bson.TypeString {
		if path, kept := b.filter.path(c.rules, bsonjson.Text(v)); kept {
			return b.text(path)
		}
	}
	return data.Value{}
}

func (b *builder) truncation(c *collection, doc bson.Raw) data.Value {
	path := b.path(c, doc.Lookup("field"))
	if path.IsNull() {
		return path
	}
	size, _ := doc.Lookup("newSize").AsInt64OK()
	fields := b.slab.Values(2)
	fields[0], fields[1] = path, data.Int32(int32(size))
	return data.Struct(fields)
}
