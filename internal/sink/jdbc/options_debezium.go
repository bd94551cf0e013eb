package jdbc

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/dialects"
	"github.com/millrace-cdc/millrace/plugin"
)

// debeziumConfig is what only Debezium's class has.
type debeziumConfig struct {
	truncates   bool
	cloudEvents *java.Regex
}

func declareDebezium(o *plugin.Options) *config {
	c := &config{debezium: &debeziumConfig{}, tables: true, terms: terms{
		user: "connection.username", format: "collection.name.format", keyMode: "primary.key.mode", keyFields: "primary.key.fields",
		filter: "field.include.list or field.exclude.list", create: "schema.evolution=basic", evolve: "schema.evolution=basic",
	}}
	c.declareDebeziumDatabase(o.Group("Database"))
	c.declareDebeziumWrites(o.Group("Writes"))
	c.declareDebeziumTables(o.Group("Tables"))

	keys := o.Group("Keys")
	c.keyMode = keys.Choice(c.terms.keyMode, keyNone, []string{keyNone, keyKafka, keyRecord, keyValue, keyHeader},
		"Where a row's key comes from: nowhere, the record's topic, partition and offset, the record's key, fields of its row, or its headers.", plugin.Important)
	c.keyFields = keys.List(c.terms.keyFields, "", "The fields or headers that make the key, by default all. With a key that is no struct, its column.", plugin.Important)
	if c.keyMode == keyKafka && len(c.keyFields) > 0 {
		keys.Notice(c.terms.keyFields, "has no effect with %s=kafka", c.terms.keyMode)
		c.keyFields = nil
	}
	c.checkKeys(keys)

	c.declareDebeziumValues(o.Group("Values"))
	c.declareShared(o)
	return c
}

func (c *config) declareDebeziumDatabase(o *plugin.Options) {
	// These come first, or they would pass for properties of the driver.
	o.Ignore("a task has one connection", "connection.provider", "connection.pool.min_size", "connection.pool.max_size",
		"connection.pool.acquire_increment", "connection.pool.timeout")
	o.Ignore("an outage is retried until it ends", "connection.restart.on.errors", "flush.max.retries", "flush.retry.delay.ms")
	o.Refuse("give the driver's properties in connection.url", "hibernate.connection.")
	o.Refuse("put the schema in collection.name.format, as schema.${topic}", "hibernate.default_schema", "hibernate.default_catalog")
	o.Ignore("there is no Hibernate here", "hibernate.")

	settings := sqldb.Settings{Zone: sqldb.DeclareZone(o, "use.time.zone", plugin.Formerly("database.time_zone"))}
	if !o.Bool("quote.identifiers", false, "Whether names keep their letter case. Otherwise they are folded, as the database folds names without quotes.") {
		settings.Quoting = sqldb.QuoteNever
	}
	c.db = sqldb.DeclareWith(o, dialects.All(), c.terms.user, settings)
	c.clock = sqldb.WriteClock{Zone: settings.Zone, Calendar: sqldb.CalendarProleptic}

	o.Ignore("rows always travel in sets", "dialect.postgres.unnest.insert.enabled")
	o.Ignore("a value is cast to its column's own type, in whichever schema that is", "dialect.postgres.postgis.schema")
	o.Ignore("a new row's identity column always takes the record's value", "dialect.sqlserver.identity.insert")
	o.Refuse("StarRocks is not supported: remove it", "dialect.starrocks.catalog.name")
}

func (c *config) declareDebeziumWrites(o *plugin.Options) {
	mode := o.Choice("insert.mode", "insert", []string{"insert", "upsert", "update"},
		"insert adds a row for each event. upsert adds the row or, if its key exists, sets the columns that the event carries. "+
			"update sets them only in rows that exist.", plugin.Important)
	c.op = operationOf(mode)
	c.deletes = o.Bool("delete.enabled", false, "Whether delete events and tombstones delete their rows. Otherwise they are passed over.", plugin.Important)
	c.debezium.truncates = o.Bool("truncate.enabled", false, "Whether a truncate event deletes all of its table's rows. Otherwise it is passed over.")
	c.declareBatchSize(o, 500)
	c.everyWrite = o.Choice("keyed.message.batch.mode", "deduplication", []string{"deduplication", "passthrough"},
		"With passthrough, a key's writes within a batch never become one. They never do on a table with triggers or foreign keys.") == "passthrough"
	o.Ignore("keyed.message.batch.mode says whether a key's writes become one", "use.reduction.buffer")
	o.Ignore("it picks between two of Java's implementations", "enable.sces", "internal.enable.sces")
}

func (c *config) declareDebeziumTables(o *plugin.Options) {
	c.names = naming{formatKey: c.terms.format}
	c.names.format = o.String(c.terms.format, topicPlaceholder, "The table's name, or schema.table, in which ${topic} stands for the topic, "+
		"and ${source.table} for that field of the event's source, or likewise any other.", plugin.Important, plugin.Formerly(formatKey))
	c.names.takeSourceFields()
	checkName(o, c.terms.format, c.names.format)
	o.Ignore("Java does not use it either; collection.name.format takes ${source.table}", "collection.table.format")

	const passthrough = "io.debezium.sink.naming.PassthroughCollectionNamingStrategy"
	c.names.underscores = passthrough != declareStrategy(o, "collection.naming.strategy", "The default replaces the dots in a topic by underscores, and Passthrough keeps them.",
		[]string{"io.debezium.sink.naming.DefaultCollectionNamingStrategy", passthrough, "io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy"},
		plugin.Formerly("table.naming.strategy"))
	declareStrategy(o, "column.naming.strategy", "Only the default, which names a column as its field.",
		[]string{"io.debezium.sink.naming.DefaultColumnNamingStrategy", "io.debezium.connector.jdbc.naming.DefaultColumnNamingStrategy"})

	c.autoCreate = o.Choice("schema.evolution", "none", []string{"none", "validate-only", "basic"},
		"basic creates missing tables and adds missing columns. With the others, validation reports the missing tables that the config names.", plugin.Important) == "basic"
	c.autoEvolve = c.autoCreate
}

// declareStrategy declares an option that names a Java class, of which the first that is known is the default.
func declareStrategy(o *plugin.Options, key, doc string, known []string, traits ...plugin.Trait) string {
	class := o.String(key, known[0], doc, append(traits, plugin.ShownAs(plugin.TypeClass), plugin.Offering(known...))...)
	if class != "" && !slices.Contains(known, class) {
		o.Fault(key, "names a Java class, which cannot be loaded: remove it, and rename with the RegexRouter or ReplaceField transform")
	}
	return class
}

func (c *config) declareDebeziumValues(o *plugin.Options) {
	c.include = o.List("field.include.list", "", "The fields to write, by default all, each as field or topic:field.")
	c.exclude = o.List("field.exclude.list", "", "The fields not to write, each as field or topic:field.")
	if len(c.include) > 0 && len(c.exclude) > 0 {
		o.Fault("field.exclude.list", "cannot be given with field.include.list: remove one")
	}
	for _, entries := range [][]string{c.include, c.exclude} {
		for i, entry := range entries {
			if topic, name, qualified := strings.Cut(entry, ":"); qualified {
				entries[i] = strings.TrimSpace(topic) + ":" + strings.TrimSpace(name)
			}
		}
	}
	const key = "cloud.events.schema.name.pattern"
	var err error
	c.debezium.cloudEvents, err = java.CompileRegex(o.String(key, `.*CloudEvents\.Envelope$`, "Matches the schema names of CloudEvents, whose data is the change event."))
	if err != nil {
		o.Fault(key, "%v", err)
	}
}
