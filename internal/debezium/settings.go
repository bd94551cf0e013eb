// Package debezium holds what Debezium's source connectors have in common: their
// shared options, topic and schema names, the source block, filters, snapshot
// modes, heartbeats and transaction metadata. It knows no database.
package debezium

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// The operations of an envelope.
const (
	OpRead     = "r"
	OpCreate   = "c"
	OpUpdate   = "u"
	OpDelete   = "d"
	OpTruncate = "t"
)

// Connector is what the shared options need to know of a connector.
type Connector struct {
	// Name is the one in source blocks and headers, such as mongodb.
	Name string
	// Version is the release of Debezium whose records it writes. It appears in each source block.
	Version string
	// FormerPrefixKey is what Debezium 1 called topic.prefix.
	FormerPrefixKey string
	// NamingStrategy is the class that names its topics by default.
	NamingStrategy string
	// OwnConverters says that the connector declares the option converters itself.
	OwnConverters bool
	// SnapshotModes are more values of snapshot.mode, each with the common one that copies the same data.
	SnapshotModes map[string]string
}

// Settings are the options that every Debezium source has.
type Settings struct {
	Names
	Snapshot   Snapshot
	Tombstones bool
	// BatchSize is the most changes in a batch.
	BatchSize int
	// SkipFailures passes over an event that cannot be made into a record. Each must be logged.
	SkipFailures bool

	connector       Connector
	skipped         []string
	heartbeatEvery  time.Duration
	transactions    bool
	extendedHeaders bool
	guardrail       guardrail
}

// Declare reads the shared options.
func Declare(o *plugin.Options, c Connector) *Settings {
	s := &Settings{connector: c, Names: declareNames(o.Group("Topics"), c), Snapshot: declareSnapshot(o.Group("Snapshot"), c.SnapshotModes)}
	s.declareRecords(o.Group("Records"))
	s.guardrail = declareGuardrail(o.Group("Filters"))
	declareUnsupported(o, c)
	return s
}

func (s *Settings) declareRecords(o *plugin.Options) {
	s.Tombstones = o.Bool("tombstones.on.delete", true, "Whether a record with a null value follows each delete, so that compaction can remove the key.")
	const skippedKey = "skipped.operations"
	s.skipped = o.List(skippedKey, OpTruncate, "The operations to leave out of the stream: c (create), u (update), d (delete), t (truncate), or none.")
	for _, op := range s.skipped {
		if !slices.Contains([]string{OpRead, OpCreate, OpUpdate, OpDelete, OpTruncate, "none"}, op) {
			o.Fault(skippedKey, "%q is not an operation: use c, u, d, t or none", op)
		}
	}
	s.heartbeatEvery = o.Millis("heartbeat.interval.ms", 0, "How often to write a record to the heartbeat topic; 0 is never. Offsets advance without heartbeats.")
	s.transactions = o.Bool("provide.transaction.metadata", false, "Whether to write BEGIN and END records to the transaction topic, and number each transaction's changes.")
	s.extendedHeaders = o.Bool("extended.headers.enabled", true, "Whether change records carry the four __debezium.context headers.")
	// An envelope with its schema is some 2.5 kB once encoded, so a full batch would take megabytes.
	s.BatchSize = min(plugin.BatchRecords/4, o.Int("max.batch.size", 2048, "The most changes to hand to the worker at once.", plugin.AtLeast(1)))
	s.SkipFailures = o.Choice("event.processing.failure.handling.mode", "fail", []string{"fail", "warn", "skip", "ignore"},
		"What to do with a change that cannot be made into a record. Every mode but fail logs it and goes on.") != "fail"
}

func declareUnsupported(o *plugin.Options, c Connector) {
	const builtIn = "Only the built-in one is available."
	Only(o, "transaction.metadata.factory", "io.debezium.pipeline.txmetadata.DefaultTransactionMetadataFactory", "The class that shapes transaction metadata. "+builtIn)
	o.Refuse("notifications are not sent; the log shows a snapshot's progress", "notification.")
	const noClasses = "Java classes cannot be loaded; use a transform"
	if !c.OwnConverters {
		o.Refuse(noClasses, "converters")
	}
	o.Refuse(noClasses, "post.processors", "snapshot.mode.custom.name", "snapshot.query.mode.custom.name")
	if o.Bool("openlineage.integration.enabled", false, "Whether to send lineage events. Only false is supported.") {
		o.Fault("openlineage.integration.enabled", "is not supported: remove it")
	}
	o.Ignore("no lineage events are sent", "openlineage.")
	o.Ignore("the worker bounds its queues in bytes, and does not poll", "max.queue.size", "max.queue.size.in.bytes", "poll.interval.ms", "queue.provider.type")
	o.Ignore("an outage is retried for ever, with backoff", "errors.max.retries", "retriable.restart.connector.wait.ms", "internal.custom.retriable.exception")
	o.Ignore("it tunes a part of the Java connector", "topic.cache.size", "executor.shutdown.timeout.ms", "connection.validation.timeout.ms",
		"snapshot.max.threads.multiplier", "legacy.snapshot.max.threads")
	o.Ignore("metrics are the worker's, at /metrics", "custom.metric.tags", "statistics.metrics.enabled", "internal.advanced.metrics.enable")
	o.Ignore("secrets are always masked", "custom.sanitize.pattern")
	o.Ignore("a position that the log has lost is always noticed", "internal.log.position.check.enable")
	o.Ignore("Debezium takes the prefix from topic.heartbeat.prefix", "heartbeat.topics.prefix")
}

// RefuseSignals declares the options of signals for a connector that takes none.
func RefuseSignals(o *plugin.Options) {
	Only(o, "signal.enabled.channels", "source", "Where signals come from. Signals are not supported, so only the default passes.")
	o.Refuse("signals and incremental snapshots are not available; to copy data again, run a second connector with snapshot.mode=initial_only",
		"signal.data.collection", "signal.kafka.", "signal.consumer.", "signal.file")
	o.Ignore("signals and incremental snapshots are not available", "signal.poll.interval.ms", "incremental.snapshot.")
}

// Only declares an option of which the default alone is supported.
func Only(o *plugin.Options, key, value, doc string) {
	if given := o.String(key, value, doc, plugin.Offering(value)); given != "" && !strings.EqualFold(given, value) {
		o.Fault(key, "%q is not supported: use %s, or remove the option", given, value)
	}
}

// Skips reports whether an operation is left out of the stream.
func (s *Settings) Skips(op string) bool { return slices.Contains(s.skipped, op) }

// Headers returns those of every change record of one run of the task.
func (s *Settings) Headers() []data.Header {
	if !s.extendedHeaders {
		return nil
	}
	header := func(name, value string) data.Header {
		return data.Header{Name: "__debezium.context." + name, Schema: data.SchemaOf(data.TypeString), Value: data.String(value)}
	}
	return []data.Header{
		header("connectorLogicalName", s.Prefix), header("taskId", "0"), header("connectorName", s.connector.Name),
		header("runId", uuid.Must(uuid.NewV7()).String()),
	}
}
