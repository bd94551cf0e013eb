package couchbase

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/couchbase"
)

// recordsPerPosition thins out positions under load. A full batch can touch as
// many vBuckets as it has records, and a position costs more than a record.
const recordsPerPosition = 16

// publisher makes batches of the events that have passed the gate.
type publisher struct {
	*task
	catalog *catalog
	slab    data.Slab
	change  couchbase.Change
	spare   []data.Header

	batch plugin.Batch
	// origins has an entry for each record of the batch.
	origins []origin
	// newest is the batch's highest CAS, which is a time in nanoseconds.
	newest uint64
	// handled is the inbox's room that the batch's events take.
	handled int

	unsaved []*vbucket
	// unmarked counts the events since positions were last emitted.
	unmarked int
	// busy says that something was emitted since the last beat.
	busy bool
	// refused is Emit's error, after which nothing may be emitted.
	refused error
}

type origin struct {
	vb          *vbucket
	uuid, seqno uint64
}

func (o origin) position() plugin.Position {
	return plugin.Position{Partition: o.vb.partition, Offset: position{uuid: o.uuid}.at(o.seqno).offset()}
}

func newPublisher(t *task) *publisher { return &publisher{task: t, catalog: newCatalog(t)} }

// publish handles an event, and moves its vBucket's position whether or not a record came of it.
func (p *publisher) publish(e *event) error {
	vb := e.stream.vb
	if e.kind != mutation && e.kind != deletion {
		if err := p.catalog.follow(e); err != nil {
			return err
		}
	} else if err := p.addChange(e); err != nil {
		return fmt.Errorf("vBucket %d, seqno %d: %w", vb.id, e.after.seqno, err)
	}
	vb.position = e.after
	if vb.replaying && e.after.seqno > 0 && (e.after.snapStart > 0 || e.after.seqno == e.after.snapEnd) {
		vb.replaying = false
	}
	p.moved(vb)
	p.handled += e.size()
	p.unmarked++
	if len(p.batch.Records)+len(p.batch.Skipped) >= p.batchSize || max(p.batch.Bytes, p.handled) >= plugin.BatchBytes {
		return p.emit(p.unmarked >= min(recordsPerPosition, p.batchSize/recordsPerPosition)*len(p.unsaved))
	}
	return nil
}

func (p *publisher) moved(vb *vbucket) {
	if !vb.unsaved {
		vb.unsaved, p.unsaved = true, append(p.unsaved, vb)
	}
}

var errUnknownCollection = errors.New("the document's collection has been dropped")

func (p *publisher) addChange(e *event) error {
	p.slab.NextRecord()
	doc, err := e.document(p.xattrs, &p.slab)
	if err != nil {
		return plugin.Outage(err) // it may come whole the next time, and is never passed over
	}
	if doc.staged && !e.standsForCommitted() {
		return nil
	}
	in, err := p.catalog.find(e.collection)
	if err != nil {
		return plugin.Outage(err)
	}
	from := origin{e.stream.vb, e.after.uuid, e.after.seqno}
	if in == nil {
		// No filter can be asked about it, so nothing of it is shown.
		p.batch.Skipped = append(p.batch.Skipped, plugin.Skipped{Position: from.position(), Reason: errUnknownCollection})
		return nil
	}
	c := &p.change
	*c = couchbase.Change{
		Bucket: p.cluster.bucket, Scope: in.Scope, Collection: in.Collection, Key: data.StringOf(e.key).Text(), Topic: in.topic,
		Deleted: e.kind == deletion, Content: doc.body, IsJSON: doc.isJSON, NoValue: p.noValue, Xattrs: doc.xattrs,
		Partition: from.vb.id, PartitionUUID: from.uuid, Seqno: from.seqno, Revision: e.revision, CAS: e.cas,
		Flags: e.flags, Expiry: e.expiry, LockTime: e.lockTime,
	}
	if in.path != nil && c.IsJSON {
		if matches, err := in.path.Matches(c.Content); !matches {
			return err
		}
	}
	if !p.filter(c) {
		return nil
	}
	return p.addRecords(c, from)
}

func (p *publisher) addRecords(c *couchbase.Change, from origin) error {
	records, err := p.handler.Handle(p.ctx, p.batch.Records, c, &p.slab)
	switch {
	case err == nil:
		for i := len(p.batch.Records); i < len(records); i++ {
			p.addHeaders(&records[i], c)
			p.origins = append(p.origins, from)
		}
		p.batch.Records = records
	case plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassBadRecord:
		p.batch.Skipped = append(p.batch.Skipped, plugin.Skipped{
			Record:   data.Record{Topic: c.Topic, Key: data.String(c.Key), Value: data.Bytes(c.Content)},
			Position: from.position(), Reason: err,
		})
	default:
		return err
	}
	p.batch.Bytes += len(c.Key) + len(c.Content)
	p.newest = max(p.newest, c.CAS)
	return nil
}

// addHeaders puts the configured headers after the handler's.
func (p *publisher) addHeaders(record *data.Record, c *couchbase.Change) {
	if len(p.headers) == 0 {
		return
	}
	const recordsPerBlock = 64
	n := len(record.Headers) + len(p.headers)
	if len(p.spare) < n {
		p.spare = make([]data.Header, recordsPerBlock*n)
	}
	record.Headers, p.spare = append(p.spare[:0:n], record.Headers...), p.spare[n:]
	for _, h := range p.headers {
		record.Headers = append(record.Headers, h.of(c))
	}
}

// flush emits all that there is, with every position.
func (p *publisher) flush() error {
	if p.handled == 0 && !slices.ContainsFunc(p.unsaved, func(vb *vbucket) bool { return !vb.replaying }) {
		return nil
	}
	return p.emit(true)
}

// beat tells the worker that there is nothing new, unless there was since the last beat.
func (p *publisher) beat() (err error) {
	if !p.busy {
		p.newest = uint64(time.Now().UnixNano())
		err = p.emit(true)
	}
	p.busy = false
	return err
}

// finish emits what came before the error that ends the run, so that the next repeats none of it.
func (p *publisher) finish(cause error) error {
	if p.refused == nil && p.ctx.Err() == nil {
		if err := p.flush(); err != nil {
			return err
		}
	}
	return cause
}

func (p *publisher) emit(withPositions bool) error {
	batch, origins := p.batch, p.origins
	batch.Locate = func(i int) plugin.Position { return origins[i].position() }
	if p.newest > 0 {
		batch.AsOf = time.Unix(0, int64(p.newest))
	}
	if withPositions {
		batch.Positions = make([]plugin.Position, 0, len(p.unsaved))
		p.unsaved = slices.DeleteFunc(p.unsaved, func(vb *vbucket) bool {
			if vb.unsaved = vb.replaying; !vb.unsaved {
				batch.Positions = append(batch.Positions, plugin.Position{Partition: vb.partition, Offset: vb.position.offset()})
			}
			return !vb.unsaved
		})
		batch.Exact, p.unmarked = len(p.unsaved) == 0, 0
	}
	p.refused = p.host.Emit(p.ctx, &batch)
	p.inbox.free(p.handled)
	// The next batch is likely to be as large.
	p.batch, p.origins = plugin.Batch{Records: make([]data.Record, 0, len(origins))}, make([]origin, 0, len(origins))
	p.handled, p.newest, p.busy = 0, 0, true
	return p.refused
}
