// Package couchbase is the contract for the handlers and event filters of the
// Couchbase source. A custom build passes its own to millrace.Main, and a config
// names them in couchbase.source.handler and couchbase.event.filter.
package couchbase

import (
	"context"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// Change is one write to a document. A filter or handler may keep its strings
// and slices, which never change, but not the Change itself.
type Change struct {
	Bucket, Scope, Collection string
	// Key is the document's ID.
	Key string
	// Deleted is set for a deletion and for an expiry.
	Deleted bool
	// Content is the body. It is empty if Deleted or NoValue.
	Content []byte
	// IsJSON says that Content is one JSON value.
	IsJSON bool
	// NoValue says that couchbase.no.value keeps bodies from being read.
	NoValue bool
	// Xattrs are the extended attributes, as JSON by name, if couchbase.xattrs is set.
	Xattrs map[string][]byte

	// Partition is the vBucket, and PartitionUUID the branch of its history.
	Partition     uint16
	PartitionUUID uint64
	Seqno         uint64
	Revision      uint64
	CAS           uint64
	// Flags, Expiry (in epoch seconds) and LockTime are 0 if Deleted.
	Flags, Expiry, LockTime uint32

	// Topic is the topic that the config gives to the document's collection.
	Topic string
}

// QualifiedKey returns scope.collection.key.
func (c *Change) QualifiedKey() string { return c.Scope + "." + c.Collection + "." + c.Key }

// HandlerType is a handler plugin. New declares its options among the connector's.
type HandlerType struct {
	plugin.Info
	New func(o *plugin.Options) Handler
}

// Declare implements plugin.Plugin.
func (t HandlerType) Declare(o *plugin.Options) { t.New(o) }

// Handler makes records of changes. Several tasks may call it at once; the
// changes of one partition come in order.
type Handler interface {
	// Handle appends to out what becomes of c: nothing, one record or several. It may
	// carve values from slab. With a [plugin.BadRecord] the change is skipped, counted
	// and logged; with a [plugin.Outage] it comes again; any other error fails the task.
	Handle(ctx context.Context, out []data.Record, c *Change, slab *data.Slab) ([]data.Record, error)
}

// FilterType is an event filter plugin. New declares its options among the connector's.
type FilterType struct {
	plugin.Info
	New func(o *plugin.Options) Filter
}

// Declare implements plugin.Plugin.
func (t FilterType) Declare(o *plugin.Options) { t.New(o) }

// Filter reports whether a change goes on to the handler. It is called like a Handler.
type Filter func(c *Change) bool
