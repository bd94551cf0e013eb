package engine

import (
	"context"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
)

// Query returns a persistent query, or nil if there is none of that id. It never waits for Kafka.
func (e *Engine) Query(id string) *plan.Query {
	if t := e.task(id); t != nil {
		return t.query
	}
	return nil
}

// Registry returns the server's Schema Registry, which may be nil.
func (e *Engine) Registry() *format.Registry { return e.settings.registry }

// IsInternalTopic reports whether a topic's name marks it as Kafka's, a registry's, Connect's or a SQL server's own.
func IsInternalTopic(topic string) bool { return internalTopic.MatchString(topic) }

// Guesser returns a function that reads a topic's keys or values as PRINT does, and names the format that it took them for.
// The registry may be nil.
func Guesser(registry *format.Registry, topic string, key bool) func(ctx context.Context, from *data.Origin, b []byte) (name, text string) {
	return (&printer{part: format.Part{Topic: topic, Key: key}, registry: registry, schemas: map[int]*printSchema{}}).guess
}
