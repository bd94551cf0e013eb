package dbz

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/plugin"
)

// consumer is the mongodb.Consumer of one run.
type consumer struct {
	*source
	form         form
	log          *slog.Logger
	headers      []data.Header
	heartbeat    *debezium.Heartbeat
	transactions *debezium.Transactions

	// streamed holds the collections of events, by the bytes of their ns; nil for one that is not captured.
	streamed map[string]*watched

	mu      sync.Mutex
	copying *collection
	skipped int64
}

// watched is a collection in the stream, with the oddities that it has shown.
type watched struct {
	*collection
	noAfter, noBefore int64
	hasShardKey       bool
}

// maxStreamed bounds the memory that a deployment with short-lived collections takes.
const maxStreamed = 10_000

func (s *source) newConsumer(stored offset, log *slog.Logger) *consumer {
	return &consumer{
		source: s, form: stored.form, log: log, headers: s.Headers(),
		heartbeat: s.NewHeartbeat(), transactions: s.NewTransactions(stored.value), streamed: map[string]*watched{},
	}
}

func (c *consumer) newBuilder(records int) *builder {
	return &builder{records: make([]data.Record, 0, records), headers: c.headers, now: time.Now()}
}

// Documents implements mongodb.Consumer. The records share one source block.
func (c *consumer) Documents(ns mongodb.Namespace, docs []bson.Raw) (*plugin.Batch, error) {
	coll, err := c.copied(ns)
	if err != nil {
		return nil, plugin.Fatal(err)
	}
	b := c.newBuilder(len(docs))
	block := make([]data.Value, sourceFields)
	c.FillSource(block, ns.Database, b.now, debezium.SnapshotTrue)
	block[atCollection], block[atOrdinal] = data.String(ns.Collection), data.Int32(-1)
	for _, doc := range docs {
		record, envelope := b.record(coll, debezium.OpRead, doc, block)
		envelope[atAfter] = b.document(coll, documentStyle, bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: doc})
		if b.err == nil {
			b.records = append(b.records, record)
		} else if err := c.failed(b, "a document of "+coll.name); err != nil {
			return nil, err
		}
	}
	return b.batch(), nil
}

func (c *consumer) copied(ns mongodb.Namespace) (_ *collection, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.copying == nil || c.copying.Namespace != ns {
		c.copying, err = c.describe(ns)
	}
	return c.copying, err
}

// failed deals with the builder's error as event.processing.failure.handling.mode says.
func (c *consumer) failed(b *builder, what string) error {
	err := fmt.Errorf("%s: %w", what, b.err)
	if b.err = nil; !c.SkipFailures {
		return plugin.Fatal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped++
	c.log.Warn("Skipped "+err.Error(), "skipped", c.skipped)
	return nil
}

// Events implements mongodb.Consumer.
func (c *consumer) Events(events []bson.Raw) (*plugin.Batch, error) {
	b := c.newBuilder(len(events) + len(events)/4) // with room for some tombstones
	var e event
	for _, raw := range events {
		if err := e.parse(raw); err != nil {
			return nil, plugin.Fatal(err)
		}
		coll, err := c.watchedBy(e.ns)
		if err != nil {
			return nil, plugin.Fatal(err)
		}
		if e.to.Type != 0 && !c.Snapshot.Initially {
			c.reportArrival(mongodb.NamespaceOf(e.to))
		}
		switch op := operationOf(e.operation); {
		case coll == nil || c.Skips(op):
		case op == "":
			c.reportRemoval(coll, &e)
		default:
			if c.change(b, coll, op, &e); b.err != nil {
				err = c.failed(b, fmt.Sprintf("a change of %s at %s", coll.name, e.time().UTC().Format(time.RFC3339Nano)))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	b.records = c.heartbeat.Append(b.records, b.now)
	return b.batch(), nil
}

func (c *consumer) watchedBy(ns bson.RawValue) (*watched, error) {
	w, known := c.streamed[string(ns.Value)]
	if !known {
		name := mongodb.NamespaceOf(ns)
		if name.Collection == "" {
			return nil, nil
		}
		coll, err := c.describe(name)
		if err != nil {
			return nil, err
		}
		if coll != nil {
			w = &watched{collection: coll}
		}
		if len(c.streamed) == maxStreamed {
			clear(c.streamed)
		}
		c.streamed[string(ns.Value)] = w
	}
	return w, nil
}

func (c *consumer) change(b *builder, w *watched, op string, e *event) {
	b.slab.NextRecord()
	block, at := b.slab.Values(sourceFields), e.time()
	c.FillSource(block, w.Database, at, debezium.SnapshotFalse)
	_, ordinal, _ := e.clock.TimestampOK()
	block[atCollection], block[atOrdinal] = data.String(w.Collection), data.Int32(int32(ordinal))
	if number, ok := e.txnNumber.AsInt64OK(); ok && e.session.Type == bson.TypeEmbeddedDocument {
		block[atSession], block[atTxnNumber] = b.json(documentStyle, e.session), data.Int64(number)
	}
	if millis, ok := e.wall.DateTimeOK(); ok {
		block[atWallTime] = data.Int64(millis)
	}

	record, envelope := b.record(w.collection, op, e.key.Value, block)
	envelope[atBefore] = b.document(w.collection, documentStyle, e.before)
	envelope[atAfter] = b.document(w.collection, documentStyle, e.after)
	envelope[atUpdate] = b.update(w.collection, e.update)
	if b.err != nil {
		return
	}
	if c.transactions != nil {
		id := ""
		if session := block[atSession]; !session.IsNull() {
			b.scratch = strconv.AppendInt(append(append(b.scratch[:0], session.Text()...), ':'), block[atTxnNumber].Int(), 10)
			id = b.text(b.scratch).Text()
		}
		b.records = c.transactions.Enter(b.records, id, at.UnixMilli())
		envelope[atTransaction] = c.transactions.Count(w.name, id, &b.slab)
	}
	b.records = append(b.records, record)
	if op == debezium.OpDelete && c.Tombstones {
		record.ValueSchema, record.Value = nil, data.Value{}
		b.records = append(b.records, record)
	}
	c.reportOddities(w, op, e)
}

func (c *consumer) reportOddities(w *watched, op string, e *event) {
	const images = "turn on changeStreamPreAndPostImages for the collection"
	if op == debezium.OpUpdate && c.stream.FullDocument != "" && e.after.Type != bson.TypeEmbeddedDocument && routine.Tally(&w.noAfter) {
		c.log.Warn("An update has no after, since its document or post-image was gone when it was read: "+images+", and set capture.mode.full.update.type=post_image",
			"collection", w.name, "updates", w.noAfter)
	}
	if op != debezium.OpCreate && c.stream.FullDocumentBeforeChange != "" && e.before.Type != bson.TypeEmbeddedDocument && routine.Tally(&w.noBefore) {
		c.log.Warn("A change has no before, since the server has no pre-image of it: "+images, "collection", w.name, "changes", w.noBefore)
	}
	if !w.hasShardKey && e.hasShardKey() {
		w.hasShardKey = true
		c.log.Warn("The collection is not sharded by _id alone, and a record's key is its _id: documents on different shards that share an _id share a key", "collection", w.name)
	}
}

func (c *consumer) reportRemoval(w *watched, e *event) {
	const consequence = ", which deletes nothing from its topic"
	switch string(e.operation) {
	case "drop":
		c.log.Warn("A captured collection was dropped"+consequence, "collection", w.name)
	case "rename":
		c.log.Warn("A captured collection was renamed"+consequence, "collection", w.name, "to", mongodb.NamespaceOf(e.to).String())
	}
}

func (c *consumer) reportArrival(ns mongodb.Namespace) {
	if captured, _ := c.captures(ns); captured { // A pattern's failure stops the task at that collection's first change.
		c.log.Warn("A collection was renamed to a captured name, and snapshot.mode allows no copy, so the topic lacks its documents", "collection", ns.String())
	}
}

// Seal implements mongodb.Consumer.
func (c *consumer) Seal(batch *plugin.Batch, at mongodb.Position, endsCopy bool) {
	if n := len(batch.Records); endsCopy && n > 0 {
		envelope := batch.Records[n-1].Value.Items()
		block := slices.Clone(envelope[atSource].Items())
		block[debezium.SourceSnapshot] = data.String(debezium.SnapshotLast)
		envelope[atSource] = data.Struct(block)
	}
	batch.Positions = []plugin.Position{c.form.position(at, c.transactions)}
}
