//go:build integration

package binlog_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

// connector returns the database's connector for a worker.
func (db *database) connector(kafka *rig.Kafka, name string, more rig.Props) rig.Props {
	return db.Config.With(rig.Props{
		"name": name, "connector.class": "io.debezium.connector.mysql.MySqlConnector", "topic.prefix": name, "database.server.id": fmt.Sprint(1000 + rand.IntN(1e9)),
		"schema.history.internal.kafka.topic": name + "-history", "schema.history.internal.kafka.bootstrap.servers": kafka.Addr,
	}).With(more)
}

func workerProps(t *testing.T, kafka *rig.Kafka) rig.Props {
	return kafka.WorkerProps(t).With(rig.Props{"plugin.path": rig.Jars(t, "debezium-mysql"), "offset.flush.interval.ms": "100"})
}

func parityConfigs(db string) map[string]rig.Props {
	bare := rig.Props{"key.converter.schemas.enable": "false", "key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.replace.null.with.default": "true"}
	return map[string]rig.Props{
		"plain": {
			"table.exclude.list": ".*ignored", "provide.transaction.metadata": "true", "skipped.operations": "none", "include.query": "true", "include.schema.changes": "true",
		},
		"texts": {
			"table.exclude.list": ".*ignored,.*times,.*keyless", "column.exclude.list": ".*defaults.t", "time.precision.mode": "connect", "decimal.handling.mode": "string", "bigint.unsigned.handling.mode": "precise",
			"binary.handling.mode": "hex", "include.schema.comments": "true", "column.propagate.source.type": ".*", "include.schema.changes": "true",
			"schema.history.internal.store.only.captured.tables.ddl": "true", "schema.name.adjustment.mode": "avro",
		},
		"picky": bare.With(rig.Props{
			"table.include.list": db + ".(numbers|texts|parted|uniques)", "decimal.handling.mode": "double", "binary.handling.mode": "base64", "tombstones.on.delete": "false",
			"column.exclude.list": ".*numbers.(s|su)", "column.mask.with.3.chars": ".*texts.v", "column.truncate.to.2.chars": ".*texts.mt", "message.key.columns": db + ".numbers:i,id",
			"converters": "flags", "flags.type": "io.debezium.connector.binlog.converters.TinyIntOneToBooleanConverter",
		}),
		"structured": {"table.include.list": db + ".(generated|parted|uniques)", "time.precision.mode": "structured"},
	}
}

// The documented differences, and the clocks of snapshots and schema changes.
var (
	copiedAt     = regexp.MustCompile(`"ts_ms":\d+(,"snapshot":"(?:true|first|last)[a-z_]*",.*?)"ts_us":\d+,"ts_ns":\d+`)
	announcedAt  = regexp.MustCompile(`"ts_ms":\d+,"databaseName"`)
	paddedSecond = regexp.MustCompile(`(:\d\d)(?:\.0+|(\.\d*[1-9])0*)Z"`)
)

func normalise(record string) string {
	if strings.Contains(record, `"op":"r"`) {
		record = paddedSecond.ReplaceAllString(record, `$1${2}Z"`)
	}
	record = strings.Replace(record, `"ddl":"UNIQUE INDEX`, `"ddl":"CREATE UNIQUE INDEX`, 1)
	return announcedAt.ReplaceAllString(copiedAt.ReplaceAllString(record, "$1"), `"databaseName"`)
}

// churn changes the generated table from two sessions, whose transactions interleave.
func (db *database) churn(r *rand.Rand, columns []generated, first, last int) {
	other := db.my.Connect(db.t)
	exec := func(statement string) {
		_, err := other.ExecContext(db.t.Context(), statement)
		rig.Must(db.t, err)
	}
	for id := first; id <= last; id += 2 {
		exec(fmt.Sprintf("BEGIN; INSERT INTO `generated` SET id = %d, %s", id, assignments(r, columns)))
		db.Exec(fmt.Sprintf("INSERT INTO `generated` SET id = %d, %s", id+1, assignments(r, columns)))
		exec(fmt.Sprintf("UPDATE `generated` SET %s WHERE id = %d", assignments(r, columns), id+1))
		if id%3 == 0 {
			exec(fmt.Sprintf("DELETE FROM `generated` WHERE id = %d", id))
		}
		exec([]string{"COMMIT", "COMMIT", "COMMIT", "ROLLBACK"}[r.IntN(4)])
	}
}

func TestTopicsEqualDebeziums(t *testing.T) {
	t.Parallel()
	kafka, r, columns := servers.Kafka(t), rand.New(rand.NewPCG(8, 1)), everyType()
	// Each has a server of its own, since every transaction has records in the transaction topic.
	withGTIDs, without := openOn(t, rig.StartMySQL(t, nil)), openOn(t, rig.StartMySQL(t, noGTIDs()))
	var names []string
	lanes := map[string][]rig.Props{}
	for _, db := range []*database{withGTIDs, without} {
		db.script("before.sql")
		db.Exec(createTable("`generated`", columns))
		db.churn(r, columns, 1, 20)
		for name, config := range parityConfigs(db.my.Name) {
			if db == without && name != "plain" {
				continue
			} else if db == without {
				name = "positional"
			}
			names = append(names, name)
			for _, lane := range []string{"a", "b"} {
				lanes[lane] = append(lanes[lane], db.connector(kafka, name, logcapture.Lane(lane).With(config).With(rig.Props{"schema.history.internal.kafka.topic": name + "-history-" + lane})))
			}
		}
	}
	defaults := rig.Props{"key.converter.replace.null.with.default": "true", "value.converter.replace.null.with.default": "true"}
	workers := map[string]*rig.Worker{
		"a": rig.StartJavaWorker(t, rig.WorkerConfig{Worker: workerProps(t, kafka).With(defaults), Connectors: lanes["a"]}),
		"b": rig.StartMillraceWorker(t, rig.WorkerConfig{Worker: workerProps(t, kafka).With(defaults), Connectors: lanes["b"]}),
	}
	await := func(table, text string) {
		for lane, worker := range workers {
			for _, name := range names {
				topic := lane + "." + name + ".test1." + table
				worker.Eventually(t, text+" in "+topic, func() error {
					if kafka.HasRecords(topic, 1) == nil {
						if records := kafka.Records(t, topic); strings.Contains(string(records[len(records)-1].Value), text) {
							return nil
						}
					}
					if status, _ := answer(worker, name, "status"); strings.Contains(status, "FAILED") {
						t.Fatalf("lane %s: %s", lane, status)
					}
					return errors.New("it is not the last record")
				})
			}
		}
	}
	await("uniques", "abc")
	for _, db := range []*database{withGTIDs, without} {
		db.churn(r, columns, 21, 60)
		db.script("changes.sql")
	}
	await("parted", `"after":{"id":5}`)
	for _, worker := range workers {
		worker.Stop(t)
	}

	topics, err := kadm.NewClient(kafka.Client(t)).ListTopics(t.Context())
	rig.Must(t, err)
	compared := map[string]bool{}
	for _, name := range topics.Names() {
		lane, topic, _ := strings.Cut(name, ".")
		if prefix, _, _ := strings.Cut(topic, "."); workers[lane] == nil || !slices.Contains(names, prefix) || compared[topic] {
			continue
		}
		compared[topic] = true
		rendered := map[string][]string{}
		for lane := range workers {
			if topics.Has(lane + "." + topic) {
				for _, record := range kafka.Records(t, lane+"."+topic) {
					rendered[lane] = append(rendered[lane], normalise(logcapture.Render(record)))
				}
			}
		}
		logcapture.Compare(t, topic, rendered["a"], rendered["b"])
	}
	for _, topic := range []string{"plain", "plain.transaction", "positional.transaction", "texts", "structured.test1.generated"} {
		if !compared[topic] {
			t.Errorf("there is no topic %s", topic)
		}
	}
}
