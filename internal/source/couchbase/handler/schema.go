package handler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/couchbase"
)

const (
	valueSchemaKey   = "couchbase.value.schema"
	failureActionKey = "couchbase.schema.failure.action"
)

type schemaOptions struct {
	schemas          PerCollection[*data.Schema]
	action, dlqTopic string
}

// DeclareSchemaOptions declares the schema handlers' options, which the connector takes whatever its handler.
func DeclareSchemaOptions(o *plugin.Options) { declareSchemaOptions(o) }

func declareSchemaOptions(o *plugin.Options) schemaOptions {
	o = o.Group("Schema")
	return schemaOptions{
		schemas: DeclarePerCollection(o, valueSchemaKey, "", "The Avro record schema of documents, for ConfigurableSchemaSourceHandler.", parseSchema),
		action: o.Choice(failureActionKey, "TERMINATE", []string{"TERMINATE", "DROP", "DLQ"},
			"What SchemaRegistrySourceHandler does with a document that has no schema or does not fit it: stop, skip and count it, or send it to `couchbase.dlq.topic`."),
		dlqTopic: o.String("couchbase.dlq.topic", "couchbase.dlq", "The topic of such documents, under DLQ."),
	}
}

// parseSchema returns nil for no text.
func parseSchema(text string) (*data.Schema, error) {
	if text == "" {
		return nil, nil
	}
	avro, err := avroschema.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("is not an Avro schema: %w", err)
	}
	return documentSchema(avro)
}

type configuredSchema struct {
	keyed
	schemas PerCollection[*data.Schema]
}

func newConfiguredSchema(o *plugin.Options) couchbase.Handler {
	schemas := declareSchemaOptions(o).schemas
	if schemas.Default == nil && len(schemas.Overrides) == 0 {
		o.Fault(valueSchemaKey, "is required by ConfigurableSchemaSourceHandler: give an Avro record schema")
	}
	return configuredSchema{newKeyed(), schemas}
}

func (h configuredSchema) Handle(_ context.Context, out []data.Record, c *couchbase.Change, slab *data.Slab) ([]data.Record, error) {
	k := Keyspace{c.Scope, c.Collection}
	schema := h.schemas.For(k)
	if schema == nil {
		return out, plugin.BadRecord(fmt.Errorf("collection %s has no schema: set %s[%[1]s]", k, valueSchemaKey))
	}
	if !hasBody(c) {
		return append(out, h.record(c, nil, data.Value{})), nil
	}
	value, err := fitDocument(schema, c.Content, slab)
	if err != nil {
		return out, plugin.BadRecord(err)
	}
	return append(out, h.record(c, schema, value)), nil
}

// schemaLifetime is how long a topic's schema serves documents that fit it.
const schemaLifetime = 10 * time.Second

type registeredSchema struct {
	keyed
	schemaOptions
	connector string

	mu       sync.Mutex
	registry *registry.Client
	known    map[string]topicSchema
}

type topicSchema struct {
	schema  *data.Schema
	fetched time.Time
}

func newRegisteredSchema(o *plugin.Options) couchbase.Handler {
	return &registeredSchema{
		keyed: newKeyed(), schemaOptions: declareSchemaOptions(o), connector: Name(o),
		registry: registry.DeclareReader(o.Sub("value.converter."), avroschema.Format{}), known: map[string]topicSchema{},
	}
}

func (h *registeredSchema) Handle(ctx context.Context, out []data.Record, c *couchbase.Change, slab *data.Slab) ([]data.Record, error) {
	if !hasBody(c) {
		return append(out, h.record(c, nil, data.Value{})), nil
	}
	misfit := errors.New("the registry has no schema for it")
	reason, description := "SCHEMA_MISSING", "No Schema found for topic: "+c.Topic
	// Only the registry's present schema may condemn a document.
	for _, maxAge := range []time.Duration{schemaLifetime, 0} {
		schema, err := h.schemaOf(ctx, c.Topic, maxAge)
		if err != nil {
			return out, fmt.Errorf("the schema of topic %s: %w", c.Topic, err)
		}
		if schema == nil {
			break
		}
		var value data.Value
		if value, misfit = fitDocument(schema, c.Content, slab); misfit == nil {
			return append(out, h.record(c, schema, value)), nil
		}
		reason, description = "SCHEMA_MISMATCH", "Schema mismatch for destination topic. Version: null" // Java's schema never has one
	}
	switch h.action {
	case "DROP":
		return out, plugin.BadRecord(misfit)
	case "DLQ":
		return append(out, h.deadLetter(c, reason, description)), nil
	default:
		return out, fmt.Errorf("a document for topic %s: %w. Register a schema that fits, or set %s to DROP or DLQ", c.Topic, misfit, failureActionKey)
	}
}

// schemaOf returns nil if the registry has none.
func (h *registeredSchema) schemaOf(ctx context.Context, topic string, maxAge time.Duration) (*data.Schema, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.known[topic]; ok && time.Since(known.fetched) < maxAge {
		return known.schema, nil
	}
	found, err := h.registry.LatestOfTopic(ctx, topic)
	if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassBadRecord {
		return nil, plugin.Fatal(err) // no document is to blame
	}
	if found == nil {
		return nil, err
	}
	schema, err := documentSchema(found.Parsed.(*avroschema.Schema))
	if err == nil {
		h.known[topic] = topicSchema{schema, time.Now()}
	}
	return schema, err
}

func (h *registeredSchema) deadLetter(c *couchbase.Change, reason, description string) data.Record {
	record := h.record(c, data.SchemaOf(data.TypeBytes), data.Bytes(c.Content))
	record.Topic = h.dlqTopic
	for _, header := range [][2]string{
		{"dlq.reason", reason}, {"dlq.description", description}, {"connector.name", h.connector},
		{"destination.topic", c.Topic}, {"source.document.id", c.QualifiedKey()},
	} {
		record.Headers = append(record.Headers, data.Header{Name: "couchbase." + header[0], Schema: h.text, Value: data.String(header[1])})
	}
	return record
}
