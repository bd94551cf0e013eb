// Package handler holds what shapes the Couchbase source's records: its bundled
// handlers, event filters and transforms, and the JSONPath filter.
package handler

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/couchbase"
)

const (
	handlerPackage = "com.couchbase.connect.kafka.handler.source."
	filterPackage  = "com.couchbase.connect.kafka.filter."
	// DefaultFilter is the class of the filter that a config gets unless it names another.
	DefaultFilter = filterPackage + "AllPassFilter"
)

// Types returns the bundled handlers and event filters.
func Types() []plugin.Plugin {
	handler := func(name, doc string, create func(*plugin.Options) couchbase.Handler) plugin.Plugin {
		return couchbase.HandlerType{Info: plugin.Info{Class: handlerPackage + name, Doc: doc}, New: create}
	}
	filter := func(class, doc string, pass couchbase.Filter) plugin.Plugin {
		return couchbase.FilterType{Info: plugin.Info{Class: class, Doc: doc}, New: func(*plugin.Options) couchbase.Filter { return pass }}
	}
	return []plugin.Plugin{
		handler("RawJsonSourceHandler", "Publishes a JSON document's bytes, and a tombstone for a deletion.",
			func(*plugin.Options) couchbase.Handler { return raw{newKeyed()} }),
		handler("RawJsonWithMetadataSourceHandler", "Publishes a JSON object with the change's metadata and the document.",
			func(*plugin.Options) couchbase.Handler { return rawWithMetadata{newKeyed()} }),
		handler("DefaultSchemaSourceHandler", "Publishes a struct with the change's metadata and the document's bytes.", newDefaultSchema),
		handler("ConfigurableSchemaSourceHandler", "Publishes a document as a struct of the schema in the config.", newConfiguredSchema),
		handler("SchemaRegistrySourceHandler", "Publishes a document as a struct of its topic's schema in the registry.", newRegisteredSchema),
		filter(DefaultFilter, "Passes all but system scopes and the records of transactions.", isUserDocument),
		filter(filterPackage+"AllPassIncludingSystemFilter", "Passes every change.", func(*couchbase.Change) bool { return true }),
	}
}

func isUserDocument(c *couchbase.Change) bool {
	system := strings.HasPrefix(c.Scope, "%") || strings.HasPrefix(c.Scope, "_") && c.Scope != "_default"
	return !system && !strings.HasPrefix(c.Key, "_txn:")
}

// keyed makes records whose key is the document's ID.
type keyed struct{ text *data.Schema }

func newKeyed() keyed { return keyed{data.SchemaOf(data.TypeString)} }

func (k keyed) record(c *couchbase.Change, schema *data.Schema, value data.Value) data.Record {
	return data.Record{Topic: c.Topic, KeySchema: k.text, Key: data.String(c.Key), ValueSchema: schema, Value: value}
}

var errNotJSON = errors.New("the document is not JSON")

func hasBody(c *couchbase.Change) bool { return !c.Deleted && !c.NoValue }

// eventName calls an expiry a deletion too, as the Java connector does.
func eventName(c *couchbase.Change) string {
	if c.Deleted {
		return "deletion"
	}
	return "mutation"
}

type raw struct{ keyed }

func (h raw) Handle(_ context.Context, out []data.Record, c *couchbase.Change, _ *data.Slab) ([]data.Record, error) {
	switch {
	case !hasBody(c):
		return append(out, h.record(c, nil, data.Value{})), nil
	case !c.IsJSON:
		return out, plugin.BadRecord(errNotJSON)
	default:
		return append(out, h.record(c, nil, data.Bytes(c.Content))), nil
	}
}

type rawWithMetadata struct{ keyed }

// Handle writes the members in the order of Java's HashMap, and the numbers with Java's signs.
func (h rawWithMetadata) Handle(_ context.Context, out []data.Record, c *couchbase.Change, slab *data.Slab) ([]data.Record, error) {
	if hasBody(c) && !c.IsJSON {
		return out, plugin.BadRecord(errNotJSON)
	}
	const usualOverhead = 256 // a longer one makes append move the text
	text := slab.Bytes(usualOverhead + len(c.Bucket) + len(c.Key) + len(c.Content))[:0]
	number := func(member string, n int64) { text = strconv.AppendInt(append(text, member...), n, 10) }
	text = jsonconv.AppendString(append(text, `{"bucket":`...), c.Bucket)
	number(`,"partition":`, int64(c.Partition))
	number(`,"cas":`, int64(c.CAS))
	number(`,"revSeqno":`, int64(c.Revision))
	if !c.Deleted {
		number(`,"lockTime":`, int64(int32(c.LockTime)))
	}
	number(`,"bySeqno":`, int64(c.Seqno))
	number(`,"vBucketUuid":`, int64(c.PartitionUUID))
	if !c.Deleted {
		number(`,"flags":`, int64(int32(c.Flags)))
		number(`,"expiration":`, int64(int32(c.Expiry)))
	}
	text = jsonconv.AppendString(append(text, `,"event":`...), eventName(c))
	text = jsonconv.AppendString(append(text, `,"key":`...), c.Key)
	if hasBody(c) {
		text = append(append(text, `,"content":`...), c.Content...)
	}
	return append(out, h.record(c, nil, data.Bytes(append(text, '}')))), nil
}

type defaultSchema struct {
	keyed
	schema *data.Schema
}

func newDefaultSchema(*plugin.Options) couchbase.Handler {
	field := func(name string, t data.Type, optional bool) data.Field {
		return data.Field{Name: name, Schema: data.SchemaOf(t).WithOptional(optional)}
	}
	return defaultSchema{newKeyed(), data.MustSchema(data.Spec{Type: data.TypeStruct, Name: "com.couchbase.DcpMessage", Fields: []data.Field{
		field("event", data.TypeString, false), field("partition", data.TypeInt16, false), field("key", data.TypeString, false),
		field("cas", data.TypeInt64, false), field("bySeqno", data.TypeInt64, false), field("revSeqno", data.TypeInt64, false),
		field("expiration", data.TypeInt32, true), field("flags", data.TypeInt32, true), field("lockTime", data.TypeInt32, true),
		field("content", data.TypeBytes, true), field("bucket", data.TypeString, true), field("vBucketUuid", data.TypeInt64, true),
	}})}
}

func (h defaultSchema) Handle(_ context.Context, out []data.Record, c *couchbase.Change, slab *data.Slab) ([]data.Record, error) {
	var expiry, flags, lockTime, content data.Value
	if !c.Deleted {
		expiry, flags, lockTime, content = data.Int32(int32(c.Expiry)), data.Int32(int32(c.Flags)), data.Int32(int32(c.LockTime)), data.Bytes(c.Content)
	}
	fields := slab.Values(len(h.schema.Fields()))
	fields = append(fields[:0],
		data.String(eventName(c)), data.Int16(int16(c.Partition)), data.String(c.Key),
		data.Int64(int64(c.CAS)), data.Int64(int64(c.Seqno)), data.Int64(int64(c.Revision)),
		expiry, flags, lockTime, content, data.String(c.Bucket), data.Int64(int64(c.PartitionUUID)))
	return append(out, h.record(c, h.schema, data.Struct(fields))), nil
}
