//go:build integration

package pglog_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

// variant is a connector that both sides run, and the topics to compare.
type variant struct {
	config rig.Props
	topics []string
}

func variants() map[string]variant {
	types, odd := []string{"public.loose", "public.strict", "public.defaults"}, `public\.Odd name\.`
	typed := rig.Props{"table.include.list": "public.(loose|strict|defaults|marks)"}
	return map[string]variant{
		"plain": {
			rig.Props{"heartbeat.interval.ms": "500", "table.exclude.list": "public.bulk"},
			append([]string{"public.Odd_name", "public.keyless", "public.indexed", "public.toasted", "public.later", "message"}, types...),
		},
		"shaped": {rig.Props{
			"table.include.list": `public.Odd name,public.keyless,public.toasted,public.indexed,public.marks`, "provide.transaction.metadata": "true", "skipped.operations": "none",
			"column.exclude.list": `public.toasted.[d-f]`, "column.mask.with.3.chars": odd + "note", "column.truncate.to.3.chars": odd + "(long_note|blob)",
			"column.mask.hash.SHA-256.with.salt.pepper": odd + "secret", "column.mask.hash.v2.MD5.with.salt.s": odd + "hashed", "message.key.columns": "public.keyless:note,n",
			"schema.name.adjustment.mode": "avro", "field.name.adjustment.mode": "avro_unicode", "skip.messages.without.change": "true", "tombstones.on.delete": "false",
			"unavailable.value.placeholder": "hex:3f3f", "hstore.handling.mode": "map", "message.prefix.exclude.list": "hidden", "extended.headers.enabled": "false",
		}, []string{"public.Odd_name", "public.keyless", "public.toasted", "public.indexed", "transaction", "message"}},
		"texts": {typed.With(rig.Props{
			"decimal.handling.mode": "string", "time.precision.mode": "isostring", "binary.handling.mode": "hex", "interval.handling.mode": "string", "include.unknown.datatypes": "true",
		}), types},
		"connect": {typed.With(rig.Props{
			"decimal.handling.mode": "double", "time.precision.mode": "connect", "binary.handling.mode": "base64", "hstore.handling.mode": "map",
			"column.propagate.source.type": `.*(?<!\.c_numeric|\.e)`,
		}), types},
		// In this mode Debezium fails on a delete from a table with a NOT NULL timestamp.
		"nanos": {rig.Props{
			"table.include.list":  "public.(loose|marks)",
			"time.precision.mode": "nanoseconds", "binary.handling.mode": "base64-url-safe", "money.fraction.digits": "1", "datatype.propagate.source.type": `.*\.(varchar|int8)`,
		}, types[:1]},
		"micros":     {typed.With(rig.Props{"time.precision.mode": "microseconds", "column.include.list": `.*\.(id|n|c_time.*|c_date.*)`}), types[:2]},
		"structured": {typed.With(rig.Props{"time.precision.mode": "structured", "column.include.list": `.*\.(id|n|c_time.*|c_date.*|c_interval)`}), types[:2]},
	}
}

// A snapshot's place in the log and its time are each side's own, and so are the slots.
var snapshotPlace = regexp.MustCompile(`"ts_ms":\d+(,"snapshot":"(?:true|first|last)\w*","db":"\w+"),"sequence":"\[[^\]]*\]","ts_us":\d+,"ts_ns":\d+(,"schema":"\w+","table":"[^"]+"),"txId":\d+,"lsn":\d+`)

// taskFailure finds that of a Java task other than the one that is meant to halt.
var taskFailure = regexp.MustCompile(`\{id=[^h]\w+-0\} Task threw an uncaught(?s:.*?)Caused by: .*`)

func storedMember(worker rig.Props, connector, name string) data.Value {
	stored, _ := store.ReadOffsetFile(worker["offset.storage.file.filename"]) // Java does not write it atomically.
	value, _ := logcapture.Offset(stored[connector]).Get(name)
	return value
}

// bulkRows are enough for Java to store an offset on its way through them.
const bulkRows = 5000

// parity is two lanes of the same connectors on one database.
type parity struct {
	*database
	kafka *rig.Kafka
	g     generator
	lanes map[string]rig.WorkerConfig
	marks int
}

func (p *parity) connector(lane, name string) rig.Props {
	return p.pg.CaptureProps().With(logcapture.Lane(lane)).With(rig.Props{
		"name": name, "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "topic.prefix": name, "slot.name": lane + "_" + name,
		"plugin.name": "pgoutput", "include.unknown.datatypes": "false", "value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.replace.null.with.default": "true",
	})
}

func (p *parity) insert(id int) {
	p.Exec(p.g.insert("loose", id, 8) + p.g.insert("strict", id, 0))
}

// mark writes a row that every connector captures, and returns what waits for it and for the offset after it.
func (p *parity) mark() func(lane string) error {
	p.marks++
	p.Exec(fmt.Sprintf("INSERT INTO marks VALUES (%d, 0)", p.marks))
	marks := int64(p.marks)
	return func(lane string) (err error) {
		for name := range variants() {
			err = errors.Join(err, p.kafka.HasRecords(lane+"."+name+".public.marks", marks))
		}
		return err
	}
}

// interleave runs transactions of which the first to begin is the last to commit.
func (p *parity) interleave(n int) {
	slow := p.pg.Connect(p.t)
	p.insert(n)
	p.Exec(others(n))
	exec(p.t, slow, "BEGIN;"+p.g.insert("loose", n+1, 8)+"SELECT pg_logical_emit_message(true, 'hidden', 'inside'); SAVEPOINT s; INSERT INTO keyless VALUES (0, 'undone'); ROLLBACK TO s")
	for i, statement := range changes(n) {
		if p.Exec(statement); i == 4 {
			exec(p.t, slow, others(n+1))
		}
	}
	p.Exec("SELECT pg_logical_emit_message(false, 'audit', 'outside'); SELECT pg_logical_emit_message(true, 'hidden', 'x')")
	exec(p.t, slow, "COMMIT")
}

// TestParity runs two lanes side by side. Java starts one and Millrace the other.
// Then each takes over the other's offset file and slot, and the lanes must end equal.
func TestParity(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, logical())
	p := &parity{database: openOn(t, server), kafka: servers.Kafka(t), g: generator{rand.New(rand.NewPCG(8, 8))}, lanes: map[string]rig.WorkerConfig{}}
	p.Exec(typeDefinitions + create("loose", "") + create("strict", "NOT NULL") + otherTables + "ALTER TABLE loose REPLICA IDENTITY FULL; CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	for id := 1; id <= 12; id++ {
		p.insert(id)
	}
	p.Exec(others(1) + others(2))
	// A row too large for Kafka stops both sides within a transaction whose rows share LSNs.
	p.Exec("CREATE TABLE bulk (id int PRIMARY KEY, n int NOT NULL, filler text)")
	for _, lane := range []string{"a", "b"} {
		config := rig.WorkerConfig{Worker: p.kafka.WorkerProps(t).With(rig.Props{"plugin.path": rig.Jars(t, "debezium-postgres"), "offset.flush.interval.ms": "50"})}
		for name, v := range variants() {
			config.Connectors = append(config.Connectors, p.connector(lane, name).With(v.config))
		}
		config.Connectors = append(config.Connectors, p.connector(lane, "halted").With(rig.Props{
			"table.include.list": "public.bulk", "snapshot.mode": "no_data",
			"max.batch.size": "50", "producer.override.buffer.memory": "100000",
		}))
		p.lanes[lane] = config
	}

	var java, ours *rig.Worker
	await := func(javaLane, ourLane string, done func(lane string) error) {
		t.Helper()
		ours.Eventually(t, "Millrace", func() error { return done(ourLane) })
		java.Eventually(t, "Java", func() error {
			if failure := taskFailure.FindStringSubmatch(java.Log()); failure != nil {
				t.Fatalf("Debezium failed: %s", failure[0])
			}
			return done(javaLane)
		})
	}
	done, copies := p.mark(), p.startCopies(openOn(t, server))
	java, ours = rig.StartJavaWorker(t, p.lanes["a"]), rig.StartMillraceWorker(t, p.lanes["b"])
	await("a", "b", done)
	await("a", "b", copies.begun)
	p.await(fmt.Sprintf("SELECT count(*) = %d FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE database = current_database() AND state = 'streaming'", 2*len(variants())+2))
	for n := 20; n < 32; n += 2 {
		p.interleave(n)
	}
	p.Exec("BEGIN")
	copyRows(t, p.conn, "bulk", 1, bulkRows-100)
	p.Exec("INSERT INTO bulk VALUES (0, 0, repeat('x', 2 << 20))")
	copyRows(t, p.conn, "bulk", bulkRows-99, bulkRows-1)
	p.Exec("COMMIT")
	await("a", "b", p.mark())
	await("a", "b", func(lane string) error {
		member := func(name string) string { return storedMember(p.lanes[lane].Worker, "halted", name).Text() }
		if own := member("millrace_position"); member("messageType") != "INSERT" && (own == "" || strings.HasSuffix(own, ":0:false")) {
			return errors.New("no offset within the transaction is stored")
		}
		return p.kafka.HasRecords(lane+".halted.public.bulk", 100)
	})
	// After an idle spell, our offset is past the last commit.
	p.Exec("CREATE TABLE elsewhere (id int PRIMARY KEY)")
	idle := p.text("pg_current_wal_flush_lsn()")
	p.await("SELECT confirmed_flush_lsn >= '" + idle + "' FROM pg_replication_slots WHERE slot_name = 'b_plain'")
	ours.Stop(t)
	java.Stop(t)

	// Nothing reads meanwhile, so both sides find the same catalog.
	p.mark()
	p.interleave(40)
	p.Exec(`ALTER TABLE loose ADD COLUMN added int; ALTER TABLE indexed ALTER note TYPE varchar(30); CREATE TABLE later (id bigint PRIMARY KEY, at timestamptz);
		INSERT INTO later VALUES (1, now()); TRUNCATE keyless, indexed`)
	p.interleave(42)
	p.Exec("ALTER TABLE later DROP COLUMN at; INSERT INTO later VALUES (2); ALTER TABLE toasted REPLICA IDENTITY FULL; UPDATE toasted SET n = 2 WHERE id = 1")
	done = p.mark()
	for _, config := range p.lanes {
		for _, connector := range config.Connectors[len(variants()):] {
			connector["column.exclude.list"] = "public.bulk.filler"
		}
	}
	java, ours = rig.StartJavaWorker(t, p.lanes["b"]), rig.StartMillraceWorker(t, p.lanes["a"])
	await("b", "a", done)
	await("b", "a", func(lane string) error {
		return errors.Join(p.lacks(lane+".halted.public.bulk", bulkRows), copies.finished(lane))
	})
	ours.Stop(t)
	java.Stop(t)
	p.compare()
}

// lacks fails until a topic has so many keys.
func (p *parity) lacks(topic string, keys int) error {
	if err := p.kafka.HasRecords(topic, int64(keys)); err != nil {
		return err
	}
	seen := map[string]bool{}
	p.kafka.Scan(p.t, topic, func(r *kgo.Record) { seen[string(r.Key)] = true })
	if len(seen) != keys {
		return fmt.Errorf("%s has %d of %d rows", topic, len(seen), keys)
	}
	return nil
}

// copies are snapshots that Millrace leaves unfinished in lane b, for Java to finish.
type copies struct{ *parity }

func (p *parity) startCopies(db *database) copies {
	db.Exec("CREATE TABLE bulk (id int PRIMARY KEY, filler text); INSERT INTO bulk SELECT n, repeat('x', (n = 50)::int << 21) FROM generate_series(1, 60) n")
	db.Fill("slow", 60, true)
	db.Exec("CREATE TABLE signals (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data text); CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	db.Exec("SELECT pg_create_logical_replication_slot('b_incremental', 'pgoutput')")
	db.Signal("execute-snapshot", `{"data-collections": ["@.slow"]}`)
	db.Signal("pause-snapshot", `{}`)
	lane := p.lanes["b"]
	lane.Connectors = append(lane.Connectors,
		p.connector("b", "initial").With(db.pg.CaptureProps()).With(rig.Props{"table.include.list": "public.bulk", "max.batch.size": "10"}),
		p.connector("b", "incremental").With(db.pg.CaptureProps()).With(rig.Props{"table.include.list": "public.slow", "snapshot.mode": "no_data", "signal.data.collection": "public.signals"}))
	p.lanes["b"] = lane
	return copies{p}
}

func (c copies) begun(lane string) error {
	member := func(connector, name string) string { return storedMember(c.lanes[lane].Worker, connector, name).Text() }
	if lane == "b" && (!strings.Contains(member("initial", "millrace_snapshot"), "after") || !strings.Contains(member("incremental", "millrace_incremental"), "paused")) {
		return errors.New("the unfinished snapshots are not stored")
	}
	return nil
}

func (c copies) finished(lane string) error {
	if lane != "b" {
		return nil
	}
	return errors.Join(c.lacks("b.initial.public.bulk", 60), c.lacks("b.incremental.public.slow", 60))
}

func (p *parity) compare() {
	read := func(topic string) (records []string) {
		p.kafka.Scan(p.t, topic, func(r *kgo.Record) {
			records = append(records, snapshotPlace.ReplaceAllString(logcapture.Render(r), `"ts_ms":0$1$2`))
		})
		return records
	}
	for name, v := range variants() {
		for _, topic := range v.topics {
			topic = name + "." + topic
			logcapture.Compare(p.t, topic, read("a."+topic), read("b."+topic))
		}
	}
	const heartbeats = ".__debezium-heartbeat.plain"
	logcapture.Compare(p.t, heartbeats, slices.Compact(read("a"+heartbeats)), slices.Compact(read("b"+heartbeats)))
}
