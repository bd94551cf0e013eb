package jdbc

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
)

func read(of plugin.SinkType, config string) *plugin.Options {
	props := map[string]string{"connection.url": "jdbc:sqlite:test.db"}
	for pair := range strings.FieldsSeq(config) {
		key, value, _ := strings.Cut(pair, "=")
		props[key] = value
	}
	o := plugin.NewOptions(props)
	of.Declare(o)
	return o
}

func TestEveryJavaOptionIsDeclared(t *testing.T) {
	const confluent = `connection.url connection.user connection.password jdbc.credentials.provider.class dialect.name connection.attempts
		connection.backoff.ms insert.mode batch.size delete.enabled table.types replace.null.with.default table.name.format pk.mode pk.fields
		fields.whitelist db.timezone date.timezone timestamp.fields.list timestamp.precision.mode date.calendar.system string.output.value.column.name
		auto.create auto.evolve quote.sql.identifiers mssql.use.merge.holdlock max.retries retry.backoff.ms trim.sensitive.log`
	const aiven = " sql.quote.identifiers table.name.normalize topics.to.tables.mapping"
	const debezium = `connection.provider connection.url connection.username connection.password connection.pool.min_size connection.pool.max_size
		connection.pool.acquire_increment connection.pool.timeout connection.restart.on.errors insert.mode delete.enabled truncate.enabled schema.evolution
		quote.identifiers use.time.zone column.naming.strategy collection.naming.strategy collection.name.format collection.table.format
		primary.key.mode primary.key.fields field.include.list field.exclude.list batch.size use.reduction.buffer keyed.message.batch.mode
		flush.max.retries flush.retry.delay.ms cloud.events.schema.name.pattern dialect.postgres.postgis.schema dialect.postgres.unnest.insert.enabled
		dialect.sqlserver.identity.insert dialect.starrocks.catalog.name hibernate.`
	for keys, of := range map[string]plugin.SinkType{confluent + aiven: Type(), debezium: DebeziumType()} {
		declared := read(of, "").Definitions()
		for key := range strings.FieldsSeq(keys) {
			if !slices.ContainsFunc(declared, func(d plugin.Definition) bool { return d.Key == key }) {
				t.Errorf("%s does not declare %s", of.Class, key)
			}
		}
	}
}

func TestFaultsNameTheirKey(t *testing.T) {
	expectFaults(t, Type(), map[string]string{
		"millrace.offsets.table=a..b":                  "millrace.offsets.table",
		"millrace.unavailable.value.placeholder=hex:x": "millrace.unavailable.value.placeholder",
		"insert.mode=MULTI batch.size=0":               "",
		"insert.mode=upsert":                           "pk.mode",
		"delete.enabled=true pk.mode=kafka":            "delete.enabled",
		"pk.mode=kafka pk.fields=a,b":                  "pk.fields",
		"pk.mode=record_key pk.fields=a,a":             "pk.fields",
		"table.name.format=":                           "table.name.format",
		"table.name.format=a.b.c.d":                    "table.name.format",
		"topics.to.tables.mapping=a":                   "topics.to.tables.mapping",
		"topics.to.tables.mapping=a:b,a:c":             "topics.to.tables.mapping",
		"table.types=SYNONYM":                          "table.types",
		"string.output.value.column.name=":             "string.output.value.column.name",
		"connection.url=jdbc:db2:x batch.size=-1":      "connection.url batch.size",
	})
	expectFaults(t, DebeziumType(), map[string]string{
		"table.name.format=${source.db}.${source.schema}.${source.table} database.time_zone=+01:00 hibernate.c3p0.idle_test_period=1": "",
		"insert.mode=upsert":                        "primary.key.mode",
		"delete.enabled=true":                       "delete.enabled",
		"use.time.zone=Mars":                        "use.time.zone",
		"column.naming.strategy=com.example.Own":    "column.naming.strategy",
		"table.naming.strategy=com.example.Own":     "collection.naming.strategy",
		"field.include.list=a field.exclude.list=b": "field.exclude.list",
		"cloud.events.schema.name.pattern=(":        "cloud.events.schema.name.pattern",
		"hibernate.connection.sslmode=require":      "hibernate.connection.sslmode",
		"fields.whitelist=a":                        "fields.whitelist",
	})
}

func expectFaults(t *testing.T, of plugin.SinkType, wanted map[string]string) {
	for config, want := range wanted {
		faults, _ := read(of, config).Finish()
		var keys []string
		for _, fault := range faults {
			keys = append(keys, fault.Key)
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%s: got faults for %q, want %q", config, got, want)
		}
	}
}
