package mongokafka

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsondata"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// task is one run of the connector, as the [mongodb.Consumer] of its capture.
type task struct {
	*source
	partition data.Value
	log       *slog.Logger
	shardKeys map[mongodb.Namespace][]string
	// writers holds a *writer for each goroutine at work.
	writers sync.Pool

	missedLookups, rejects tally
	heartbeatAt            time.Time
	heartbeatToken         bson.Raw
}

func newTask(s *source, partition data.Value, log *slog.Logger) *task {
	t := &task{source: s, partition: partition, log: log}
	t.writers.New = func() any { return &writer{task: t, converter: converter{style: s.style}} }
	return t
}

// Documents implements mongodb.Consumer.
func (t *task) Documents(ns mongodb.Namespace, docs []bson.Raw) (*plugin.Batch, error) {
	if len(t.stream.Pipeline) == 0 {
		docs = insertEvents(ns, t.keyPaths(ns), docs)
	}
	return t.Events(docs)
}

// Events implements mongodb.Consumer.
func (t *task) Events(events []bson.Raw) (*plugin.Batch, error) {
	w := t.writers.Get().(*writer)
	defer t.writers.Put(w)
	batch := &plugin.Batch{Records: make([]data.Record, 0, len(events))}
	for _, raw := range events {
		if err := w.add(batch, raw); err != nil {
			return nil, err
		}
		batch.Bytes += len(raw)
	}
	return batch, nil
}

// Seal implements mongodb.Consumer.
func (t *task) Seal(batch *plugin.Batch, at mongodb.Position, _ bool) {
	heartbeat := t.heartbeatInterval > 0 && len(batch.Records) == 0 && !at.Copying &&
		time.Since(t.heartbeatAt) > t.heartbeatInterval && !bytes.Equal(at.Token, t.heartbeatToken)
	if heartbeat {
		t.heartbeatAt, t.heartbeatToken = time.Now(), at.Token
		batch.Records = []data.Record{{
			Topic: t.heartbeatTopic, KeySchema: data.SchemaOf(data.TypeString), Key: tokenText(at.Token),
			ValueSchema: data.SchemaOf(data.TypeBytes).WithOptional(true),
		}}
	}
	batch.Positions = []plugin.Position{{Partition: t.partition, Offset: offsetOf(at, heartbeat)}}
}

// event is the members of a change event that decide what becomes of it. One that it lacks has type 0.
type event struct {
	raw                           bson.Raw
	id, ns, documentKey, document bson.RawValue
	operation                     string
}

func readEvent(raw bson.Raw) (event, error) {
	e, c := event{raw: raw}, bsonjson.Members(raw)
	for c.Next() {
		switch string(c.Name) {
		case "_id":
			e.id = c.Value
		case "ns":
			e.ns = c.Value
		case "documentKey":
			e.documentKey = c.Value
		case "fullDocument":
			e.document = c.Value
		case "operationType":
			e.operation = bsondata.Scalar(c.Value).Text()
		}
	}
	return e, c.Err()
}

// writer makes records of events, on one goroutine at a time.
type writer struct {
	*task
	converter
	// names has the topic for the bytes of an event's ns.
	names data.Plans[string, string]
	// lastNS and lastTopic spare most events the copy of ns that a look-up takes.
	lastNS    []byte
	lastTopic string
}

// add appends the record of an event, if it has one.
func (w *writer) add(batch *plugin.Batch, raw bson.Raw) error {
	e, err := readEvent(raw)
	if err != nil {
		return plugin.Fatal(err)
	}
	switch e.operation {
	case "drop", "dropDatabase", "rename":
		w.log.Warn(fmt.Sprintf("MongoDB reports a %s of %s. No deletes follow for its documents, and the stream goes on", e.operation, mongodb.NamespaceOf(e.ns)))
	case "update":
		if e.document.Type == bson.TypeNull {
			w.missedLookups.add(w.log, false, "An updated document was gone when it was looked up, or has no post-image")
		}
	}
	value := e.raw
	if w.documentsOnly {
		if value, _ = e.document.DocumentOK(); value == nil && (!w.tombstones || e.document.Type != 0) {
			return nil
		}
	}
	key := e.raw
	if w.key.kind != formatSchema {
		key = e.identity(w.keyedByDocument)
	}
	var rec data.Record
	if rec.Topic, err = w.topicOf(e.ns); err == nil {
		rec.KeySchema, rec.Key, err = w.convert(w.key, key)
	}
	if err == nil && value != nil {
		rec.ValueSchema, rec.Value, err = w.convert(w.value, value)
	}
	if err != nil {
		return w.reject(batch, e, key, value, err)
	}
	batch.Records = append(batch.Records, rec)
	return nil
}

// identity returns the event's documentKey if that is wanted and there, and else its resume token.
func (e *event) identity(byDocument bool) bson.Raw {
	if key, ok := e.documentKey.DocumentOK(); ok && byDocument {
		return key
	}
	id := bsoncore.NewDocumentBuilder()
	if e.id.Type != 0 {
		id.AppendValue("_id", bsoncore.Value{Type: bsoncore.Type(e.id.Type), Data: e.id.Value})
	}
	return bson.Raw(id.Build())
}

func (w *writer) topicOf(ns bson.RawValue) (string, error) {
	if w.lastTopic != "" && bytes.Equal(ns.Value, w.lastNS) {
		return w.lastTopic, nil
	}
	topic, err := w.names.Get(string(ns.Value), func(string) (string, error) {
		if name := mongodb.NamespaceOf(ns); name.Database != "" {
			return w.topics.topic(name)
		}
		return "", errors.New("it has no ns.db to name its topic by: make the pipeline keep ns")
	})
	if err == nil {
		w.lastNS, w.lastTopic = append(w.lastNS[:0], ns.Value...), topic
	}
	return topic, err
}

// tally counts something that may happen to every record, and logs it now and then.
type tally struct {
	mu     sync.Mutex
	count  int
	logged time.Time
}

func (t *tally) add(log *slog.Logger, always bool, message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count++; always || time.Since(t.logged) >= 10*time.Second {
		t.logged = time.Now()
		log.Warn(message, "count", t.count)
	}
}
