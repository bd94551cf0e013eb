package dcpserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/klauspost/compress/snappy"
)

// DefaultCollection is what an empty collection name stands for.
const DefaultCollection = "_default._default"

// Document is a document to write. The cluster keeps Value and Xattrs, which
// must not change afterwards.
type Document struct {
	// Collection is "scope.collection", or empty.
	Collection string
	Key        string
	Value      []byte
	Flags      uint32
	// Expiry is in seconds since 1970. Only [Cluster.Expire] removes a document.
	Expiry uint32
	// Xattrs maps names to JSON. A name that begins with "_" is the system's.
	Xattrs map[string]string
}

// Change is one version of a document, with its Collection spelt out.
type Change struct {
	Document
	VBucket         int
	Seqno, Rev, CAS uint64
	// Deleted marks a tombstone, and Expired one that expiry left.
	Deleted, Expired bool
	// Staged marks a transaction's intent, and Aborted its withdrawal. Neither
	// changes what readers see.
	Staged, Aborted bool
}

// Set writes a document to the default collection.
func (c *Cluster) Set(key, value string) Change {
	return c.Write(Document{Key: key, Value: []byte(value)})
}

// Write inserts or replaces a document.
func (c *Cluster) Write(doc Document) Change {
	defer c.lock()()
	return c.record(Change{Document: doc}).Change
}

// Delete removes a document, and reports whether there was one. Its system
// attributes stay on the tombstone.
func (c *Cluster) Delete(collection, key string) (Change, bool) {
	defer c.lock()()
	return c.remove(collection, key, false)
}

// Expire removes a document as the server does once its time is up.
func (c *Cluster) Expire(collection, key string) (Change, bool) {
	defer c.lock()()
	return c.remove(collection, key, true)
}

func (c *Cluster) remove(collection, key string, expired bool) (Change, bool) {
	current := c.current(collection, key)
	if current == nil || current.Deleted {
		return Change{}, false
	}
	doc := Document{Collection: collection, Key: key, Xattrs: systemXattrs(current.Xattrs)}
	return c.record(Change{Document: doc, Deleted: true, Expired: expired}).Change, true
}

// Stage writes a transaction's intent to store doc, or to remove the document
// if doc has no Value. The intent goes in the attribute "txn": on the present
// body if there is one, and otherwise on a tombstone.
func (c *Cluster) Stage(doc Document) Change {
	defer c.lock()()
	change := Change{Document: Document{Collection: doc.Collection, Key: doc.Key}, Deleted: true, Staged: true}
	op := fmt.Sprintf(`{"type":"insert","stgd":%s}`, doc.Value)
	if current := c.current(doc.Collection, doc.Key); current != nil && !current.Deleted {
		change.Document, change.Deleted = current.Document, false
		op = fmt.Sprintf(`{"type":"replace","stgd":%s}`, doc.Value)
	}
	if doc.Value == nil {
		op = `{"type":"remove"}`
	}
	xattrs := map[string]string{}
	maps.Copy(xattrs, change.Xattrs)
	xattrs["txn"] = fmt.Sprintf(`{"id":{"txn":"%x","atmpt":"%[1]x"},"atr":{"id":"_txn:atr-0-#0","bkt":%q,"scp":"_default","coll":"_default"},"op":%s}`,
		c.lastCAS, c.options.Bucket, op)
	change.Xattrs = xattrs
	it := c.record(change)
	it.intent = &doc
	return it.Change
}

// Commit carries out a document's staged intent, and reports whether it had one.
func (c *Cluster) Commit(collection, key string) (Change, bool) {
	return c.unstage(collection, key, func(staged *item) Change {
		return Change{Document: *staged.intent, Deleted: staged.intent.Value == nil}
	})
}

// Abort withdraws a document's staged intent, and reports whether it had one.
func (c *Cluster) Abort(collection, key string) (Change, bool) {
	return c.unstage(collection, key, func(staged *item) Change {
		doc := staged.Document
		doc.Xattrs = maps.Clone(doc.Xattrs)
		delete(doc.Xattrs, "txn")
		return Change{Document: doc, Deleted: staged.Deleted, Aborted: true}
	})
}

func (c *Cluster) unstage(collection, key string, outcome func(staged *item) Change) (Change, bool) {
	defer c.lock()()
	current := c.current(collection, key)
	if current == nil || !current.Staged {
		return Change{}, false
	}
	return c.record(outcome(current)).Change, true
}

// Purge forgets the tombstones that every copy has persisted, except one that
// is its vBucket's last item. Streams that are open still send them.
func (c *Cluster) Purge() {
	defer c.lock()()
	for _, v := range c.vbuckets {
		v.purge()
	}
}

func (c *Cluster) current(collection, key string) *item {
	return c.vbuckets[c.VBucketOf(key)].latest[docKey{c.manifest.mustFind(collection).id, key}]
}

func (c *Cluster) record(change Change) *item {
	change.Collection = cmp.Or(change.Collection, DefaultCollection)
	c.lastCAS += 1 << 16
	change.CAS = c.lastCAS
	it := &item{Change: change, collectionID: c.manifest.mustFind(change.Collection).id}
	if json.Valid(it.Value) {
		it.datatype = datatypeJSON
	}
	if c.options.Compress {
		it.packed = bytes.Clone(snappy.Encode(nil, it.Value))
	}
	v := c.vbuckets[c.VBucketOf(change.Key)]
	v.append(it)
	v.settle(c.held)
	return it
}
