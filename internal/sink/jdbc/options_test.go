package jdbc

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
)

func read(config string) *plugin.Options {
	props := map[string]string{"connection.url": "jdbc:sqlite:test.db"}
	for pair := range strings.FieldsSeq(config) {
		key, value, _ := strings.Cut(pair, "=")
		props[key] = value
	}
	o := plugin.NewOptions(props)
	Type().Declare(o)
	return o
}

func TestEveryJavaOptionIsDeclared(t *testing.T) {
	const confluent = `connection.url connection.user connection.password jdbc.credentials.provider.class dialect.name connection.attempts
		connection.backoff.ms insert.mode batch.size delete.enabled table.types replace.null.with.default table.name.format pk.mode pk.fields
		fields.whitelist db.timezone date.timezone timestamp.fields.list timestamp.precision.mode date.calendar.system string.output.value.column.name
		auto.create auto.evolve quote.sql.identifiers mssql.use.merge.holdlock max.retries retry.backoff.ms trim.sensitive.log`
	const aiven = " sql.quote.identifiers table.name.normalize topics.to.tables.mapping"
	declared := read("").Definitions()
	for key := range strings.FieldsSeq(confluent + aiven) {
		if !slices.ContainsFunc(declared, func(d plugin.Definition) bool { return d.Key == key }) {
			t.Errorf("%s is not declared", key)
		}
	}
}

func TestFaultsNameTheirKey(t *testing.T) {
	for config, want := range map[string]string{
		"insert.mode=MULTI batch.size=0":          "",
		"insert.mode=upsert":                      "pk.mode",
		"delete.enabled=true pk.mode=kafka":       "delete.enabled",
		"pk.mode=kafka pk.fields=a,b":             "pk.fields",
		"pk.mode=record_key pk.fields=a,a":        "pk.fields",
		"table.name.format=":                      "table.name.format",
		"table.name.format=a.b.c.d":               "table.name.format",
		"topics.to.tables.mapping=a":              "topics.to.tables.mapping",
		"topics.to.tables.mapping=a:b,a:c":        "topics.to.tables.mapping",
		"table.types=SYNONYM":                     "table.types",
		"string.output.value.column.name=":        "string.output.value.column.name",
		"connection.url=jdbc:db2:x batch.size=-1": "connection.url batch.size",
	} {
		faults, _ := read(config).Finish()
		var keys []string
		for _, fault := range faults {
			keys = append(keys, fault.Key)
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%s: got faults for %q, want %q", config, got, want)
		}
	}
}
