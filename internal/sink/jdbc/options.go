package jdbc

import (
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/debezium/unavailable"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/dialects"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	patienceKey    = "millrace.foreign.key.timeout.ms"
	offsetsKey     = "millrace.offsets.table"
	offsetsModeKey = "millrace.offsets.mode"
)

// The values of millrace.offsets.mode.
const (
	offsetsAuto   = "auto"
	offsetsAlways = "always"
	offsetsNever  = "never"
)

// The values of pk.mode.
const (
	keyNone   = "none"
	keyKafka  = "kafka"
	keyRecord = "record_key"
	keyValue  = "record_value"
	keyHeader = "record_header" // Debezium's only
)

// config is a configured connector.
type config struct {
	terms terms
	// debezium is nil unless the config is for Debezium's class.
	debezium *debeziumConfig

	db    *sqldb.DB
	clock sqldb.WriteClock
	names naming
	// topics are those whose tables are known before a record comes.
	topics []string

	op                     sqldb.Op
	deletes                bool
	batchSize              int
	autoCreate, autoEvolve bool
	tables, views          bool
	// everyWrite keeps a key's writes within a batch apart.
	everyWrite bool
	// patience is how long a record may wait for a foreign key.
	patience    time.Duration
	offsetsMode string
	// offsetsTable is the name in its parts.
	offsetsTable []string

	keyMode          string
	keyFields        []string
	include, exclude []string
	unavailable      unavailable.Placeholder
	stringColumn     string
	nullIsDefault    bool
	tickFields       []string
	tick             time.Duration
}

// terms are the options, under the names of the config's class, that messages point to.
type terms struct{ user, format, keyMode, keyFields, filter, create, evolve string }

// followsKeys reports whether a row goes along when its key changes.
func (c *config) followsKeys() bool {
	return c.op != sqldb.OpInsert && (c.keyMode == keyRecord || c.keyMode == keyValue)
}

func declare(o *plugin.Options) *config {
	c := &config{db: sqldb.Declare(o, dialects.All()), terms: terms{
		user: "connection.user", format: formatKey, keyMode: "pk.mode", keyFields: "pk.fields", filter: "fields.whitelist",
		create: "auto.create=true", evolve: "auto.evolve=true",
	}}
	c.declareWrites(o.Group("Writes"))
	c.declareTables(o.Group("Tables"))
	c.declareKeys(o.Group("Keys"))
	c.declareValues(o.Group("Values"))
	c.declareShared(o)
	return c
}

// declareShared declares the options that both classes have.
func (c *config) declareShared(o *plugin.Options) {
	own := o.Group("Replication")
	c.unavailable = unavailable.Declare(own)
	c.patience = own.Millis(patienceKey, -time.Millisecond, "How long a record that violates a foreign key holds its partition, "+
		"waiting for the other row to come or go, before it is a bad record. -1 is for ever.", plugin.AtLeast(-1))
	c.patience = max(c.patience, plugin.ForEver)
	c.offsetsMode = own.Choice(offsetsModeKey, offsetsAuto, []string{offsetsAuto, offsetsAlways, offsetsNever},
		"When the sink notes its offsets in the database, in the transaction of the rows, so that no record is written twice. "+
			"auto is for the upserts and updates that a repeat would harm: those that lack columns or change a key.")
	if c.offsetsMode == offsetsAuto && c.op == sqldb.OpInsert {
		c.offsetsMode = offsetsNever
	}
	name := own.String(offsetsKey, "millrace_offsets", "The table, or schema.table, for those offsets. It is created when it is first needed.")
	checkName(own, offsetsKey, name)
	c.offsetsTable = strings.Split(name, ".")

	topics := o.List("topics", "", "The topics to write to tables.")
	if !o.Has("transforms") { // which may rename them
		c.topics = topics
	}
}

func (c *config) declareWrites(o *plugin.Options) {
	mode := o.Choice("insert.mode", "insert", []string{"insert", "upsert", "update", "multi"},
		"insert adds a row for each record. upsert adds the row or, if its key exists, sets the columns that the record carries. "+
			"update sets them only in rows that exist. multi is Aiven's name for a batched insert, and means insert.", plugin.Important)
	c.op = operationOf(mode)
	c.deletes = o.Bool("delete.enabled", false, "Whether a record with a null value deletes the row with its key. Needs pk.mode=record_key, "+
		"or record_value after a transform that tells the sink the deleted row.", plugin.Important)
	c.declareBatchSize(o, 3000)
	o.Ignore("an outage is retried until it ends, and a record that the database refuses is not sent again", "max.retries", "retry.backoff.ms")
	o.Ignore("errors never show a row's contents", "trim.sensitive.log")
	o.Ignore("SQL Server's upserts always hold their keys' locks", "mssql.use.merge.holdlock")
}

func operationOf(mode string) sqldb.Op {
	return map[string]sqldb.Op{"insert": sqldb.OpInsert, "multi": sqldb.OpInsert, "upsert": sqldb.OpUpsert, "update": sqldb.OpUpdate}[mode]
}

func (c *config) declareBatchSize(o *plugin.Options, byDefault int) {
	c.batchSize = max(1, o.Int("batch.size", byDefault,
		"The most rows in one statement. A transaction holds all the records that are waiting, in as many statements as that takes.", plugin.AtLeast(0)))
}

func (c *config) declareTables(o *plugin.Options) {
	c.names = declareNaming(o)
	c.autoCreate = o.Bool("auto.create", false, "Whether to create a missing table from the record's schema or, without one, from the values.", plugin.Important)
	c.autoEvolve = o.Bool("auto.evolve", false, "Whether to add a column for a field that the table lacks. Added columns allow NULL.", plugin.Important)
	types := o.List("table.types", "TABLE", "What may be written to: TABLE or PARTITIONED TABLE, each of which allows both, and VIEW.",
		plugin.Offering("TABLE", "PARTITIONED TABLE", "VIEW"))
	for _, name := range types {
		switch strings.ToUpper(name) {
		case "TABLE", "PARTITIONED TABLE", "PARTITIONED_TABLE":
			c.tables = true
		case "VIEW":
			c.views = true
		default:
			o.Fault("table.types", "%q is not allowed: use TABLE, PARTITIONED TABLE or VIEW", name)
		}
	}
	if len(types) == 0 {
		o.Fault("table.types", "is empty: remove it, or use TABLE")
	}
}

func (c *config) declareKeys(o *plugin.Options) {
	c.keyMode = o.Choice("pk.mode", keyNone, []string{keyNone, keyKafka, keyRecord, keyValue},
		"Where a row's key comes from: nowhere, the record's topic, partition and offset, the record's key, or fields of its value.", plugin.Important)
	c.keyFields = o.List("pk.fields", "", "The key's columns. With pk.mode=kafka, three names, by default __connect_topic, __connect_partition and __connect_offset. "+
		"With a key that is no struct, one name. Otherwise the fields to use, by default all.", plugin.Important)
	c.checkKeys(o)
}

func (c *config) checkKeys(o *plugin.Options) {
	mode, fields := c.terms.keyMode, c.terms.keyFields
	switch {
	case c.keyMode == keyNone:
		if len(c.keyFields) > 0 {
			o.Notice(fields, "has no effect with %s=none", mode)
		}
		c.keyFields = nil
	case c.keyMode == keyKafka && len(c.keyFields) == 0:
		c.keyFields = []string{"__connect_topic", "__connect_partition", "__connect_offset"}
	case c.keyMode == keyKafka && len(c.keyFields) != 3:
		o.Fault(fields, "must name three columns with %s=kafka, for the topic, the partition and the offset, or be empty", mode)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(c.keyFields)))) < len(c.keyFields) {
		o.Fault(fields, "names a field twice: remove one")
	}
	if c.op != sqldb.OpInsert && c.keyMode == keyNone {
		o.Fault(mode, "is none, but an upsert or update finds its row by a key: use record_key, record_value or kafka")
	}
	if c.deletes && (c.keyMode == keyNone || c.keyMode == keyKafka) {
		o.Fault("delete.enabled", "needs a key that finds the row: set %s=record_key", mode)
	}
}

func (c *config) declareValues(o *plugin.Options) {
	c.include = o.List("fields.whitelist", "", "The fields of the value to write, by default all. Key fields are always written.")
	c.stringColumn = o.String("string.output.value.column.name", "record_value", "The column for a value that is a string and not a struct.")
	if c.stringColumn == "" {
		o.Fault("string.output.value.column.name", "is empty: name a column, or remove it")
	}
	c.nullIsDefault = o.Bool("replace.null.with.default", false, "Whether a null in an optional field is written as the field's default.")
	c.tickFields = o.List("timestamp.fields.list", "", "INT64 or STRING fields that count time since the epoch, to be written as timestamps.")
	c.tick = time.Microsecond
	if o.Choice("timestamp.precision.mode", "microseconds", []string{"microseconds", "nanoseconds"}, "The unit of the fields in timestamp.fields.list.") == "nanoseconds" {
		c.tick = time.Nanosecond
	}
	c.clock = sqldb.WriteClock{Zone: c.db.Zone, Calendar: sqldb.DeclareCalendar(o)}
	o.Ignore("a date is written as the day that the record holds, whatever db.timezone says", "date.timezone")
}
