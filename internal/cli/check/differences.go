package check

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

// safeDefault is an option whose default is not Java's, in a way that changes what is written or read.
type safeDefault struct{ key, effect, java string }

func (d safeDefault) remark(key string) Remark {
	return Remark{key, "is not set, so " + d.effect + "; " + d.java + " does as Java does"}
}

// declaredDefaults are found under any prefix, among the options that a config's plugins declare.
func declaredDefaults() []safeDefault {
	const nullStays = "an optional field's null stays null, and does not become the field's default"
	return []safeDefault{
		{"replace.null.with.default", nullStays, "true"},
		{"ignore.default.for.nullables", nullStays, "false"},
		{"optional.for.nullables", "optional fields get the label optional, in a new version of the schema", "false"},
		{"use.optional.for.nonrequired", "a property that is not required is read as optional", "false"},
		{"avro.fail.on.trailing.data", "bytes after an Avro value make a bad record", "false"},
		{"include.unknown.datatypes", "columns of unknown type are written, not left out", "false"},
		{"event.converting.failure.handling.mode", "a value that cannot be converted makes a bad record, not a null", "warn"},
		{"bigint.unsigned.handling.mode", "a BIGINT UNSIGNED from 2⁶³ on makes a bad record, not a negative number", "long"},
		{"publication.autocreate.mode", "a missing publication lists the captured tables, and a new table joins it and is copied", "all_tables"},
		{"offset.mismatch.strategy", "the task stops if its slot is ahead of its offset", "trust_slot"},
	}
}

// clientDefaults are those of Kafka's clients, by their keys in a worker's config.
func clientDefaults() []safeDefault {
	return []safeDefault{
		{"producer.compression.type", "batches are compressed with lz4", "none"},
		{"consumer.isolation.level", "sinks do not read aborted transactions", "read_uncommitted"},
		{"consumer.auto.offset.reset", "a sink stops if its offset has expired", "earliest"},
	}
}

// habits are the differences that no option takes back, by the class of a connector's plugin.
func habits() map[string]string {
	const added = "a table that is added to the include list later is copied too"
	return map[string]string{
		"JdbcSourceConnector": "columns of unknown type arrive as text, and a poll waits for earlier transactions",
		"JdbcSinkConnector":   "a value that its column would round or cut makes a bad record",
		"PostgresConnector":   added + ", and the offset follows the log while the tables are idle",
		"MySqlConnector":      added + ", and rows of XA transactions wait for their commit",
	}
}

func isSet(config map[string]string, key string) bool { return strings.TrimSpace(config[key]) != "" }

func declaredDifferences(definitions []plugin.Definition, config map[string]string) (found []Remark) {
	defaults := declaredDefaults()
	for _, d := range definitions {
		i := slices.IndexFunc(defaults, func(s safeDefault) bool { return strings.HasSuffix("."+d.Key, "."+s.key) })
		if i >= 0 && d.Support == plugin.Honoured && !isSet(config, d.Key) {
			if r := defaults[i].remark(d.Key); !slices.Contains(found, r) {
				found = append(found, r)
			}
		}
	}
	return found
}

func workerDifferences(definitions []plugin.Definition, config map[string]string) []Remark {
	found := declaredDifferences(definitions, config)
	for _, d := range clientDefaults() {
		if !isSet(config, d.key) {
			found = append(found, d.remark(d.key))
		}
	}
	return found
}

func connectorDifferences(findings worker.Findings, config map[string]string) []Remark {
	if findings.Class == "" {
		return nil
	}
	found := declaredDifferences(findings.Definitions, config)
	is := func(key, value string) bool { return strings.EqualFold(strings.TrimSpace(config[key]), value) }
	if is("errors.tolerance", "all") && (findings.Type == "source" || !isSet(config, "errors.deadletterqueue.topic.name")) {
		found = append(found, Remark{"errors.tolerance", "is all, so bad records go to topic " + findings.DeadLetterTopic + ", where Java drops them; the worker must be allowed to write it"})
	}
	if is("slot.drop.on.stop", "true") {
		found = append(found, Remark{"slot.drop.on.stop", "is true, so the changes between Java's stop and Millrace's start are lost, as at any restart"})
	}
	if habit := habits()[findings.Class[strings.LastIndex(findings.Class, ".")+1:]]; habit != "" {
		found = append(found, Remark{"connector.class", habit})
	}
	return found
}
