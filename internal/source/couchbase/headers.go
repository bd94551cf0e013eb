package couchbase

import (
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/couchbase"
)

// header is a piece of metadata that every record carries.
type header struct {
	name   string
	schema *data.Schema
	value  func(*couchbase.Change) data.Value
}

func (h header) of(c *couchbase.Change) data.Header {
	value := h.value(c)
	if value.IsNull() {
		return data.Header{Name: h.name}
	}
	return data.Header{Name: h.name, Schema: h.schema, Value: value}
}

func knownHeaders() []header {
	type change = *couchbase.Change
	text, long := data.SchemaOf(data.TypeString), data.SchemaOf(data.TypeInt64)
	return []header{
		{"bucket", text, func(c change) data.Value { return data.String(c.Bucket) }},
		{"scope", text, func(c change) data.Value { return data.String(c.Scope) }},
		{"collection", text, func(c change) data.Value { return data.String(c.Collection) }},
		{"key", text, func(c change) data.Value { return data.String(c.Key) }},
		{"qualifiedKey", text, func(c change) data.Value { return data.String(c.QualifiedKey()) }},
		{"cas", long, func(c change) data.Value { return data.Int64(int64(c.CAS)) }},
		{"partition", data.SchemaOf(data.TypeInt32), func(c change) data.Value { return data.Int32(int32(c.Partition)) }},
		{"partitionUuid", long, func(c change) data.Value { return data.Int64(int64(c.PartitionUUID)) }},
		{"seqno", long, func(c change) data.Value { return data.Int64(int64(c.Seqno)) }},
		{"rev", long, func(c change) data.Value { return data.Int64(int64(c.Revision)) }},
		{"expiry", long, func(c change) data.Value {
			if c.Expiry == 0 {
				return data.Value{}
			}
			return data.Int64(int64(c.Expiry))
		}},
	}
}

func declareHeaders(o *plugin.Options) (headers []header) {
	const key = "couchbase.headers"
	known := knownHeaders()
	var names []string
	for _, h := range known {
		names = append(names, h.name)
	}
	chosen := o.List(key, "", "The metadata to put in headers: bucket, scope, collection, key, qualifiedKey, cas, partition, partitionUuid, seqno, rev, expiry.")
	prefix := o.String("couchbase.header.name.prefix", "couchbase.", "What stands before those headers' names.")
	for n, name := range chosen {
		switch i := slices.Index(names, name); {
		case i < 0:
			o.Fault(key, "there is no header %q%s", name, suggest(name, names))
		case !slices.Contains(chosen[:n], name):
			headers = append(headers, header{prefix + name, known[i].schema, known[i].value})
		}
	}
	return headers
}
