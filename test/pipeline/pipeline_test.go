//go:build integration

// Package pipeline_test copies a PostgreSQL table through Kafka with the built
// binary, under concurrent writers and faults.
package pipeline_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

// The source's modes.
const (
	byID    = "incrementing"
	byStamp = "timestamp+incrementing"
)

// pipeline is a source table, its writers, a worker and the copy that it keeps.
type pipeline struct {
	t              *testing.T
	random         *rand.Rand
	kafka          *rig.Kafka
	source, target *rig.Database
	mode, name     string
	config         rig.WorkerConfig
	writers        *writers
	worker         *rig.Worker

	// For each run of the worker that has ended: when, and what it had stored.
	endedAt []time.Time
	stops   []check.Stored
}

// startPipeline starts the writers, but not yet the worker.
func startPipeline(t *testing.T, kafka *rig.Kafka, postgres *rig.Postgres, mode string, load workload) *pipeline {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("MILLRACE_SEED"), "1"), 10, 64)
	rig.Must(t, err)
	t.Logf("MILLRACE_SEED=%d", seed)
	p := &pipeline{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), kafka: kafka, mode: mode,
		source: postgres.NewDatabase(t), target: postgres.NewDatabase(t),
	}
	p.name = fmt.Sprintf("%s-%d", p.source.Name, postgres.Port)
	p.source.Exec(t, createItems)

	source := p.source.ConnectionProps().With(rig.Props{
		"name":                     "source",
		"connector.class":          "io.confluent.connect.jdbc.JdbcSourceConnector",
		"mode":                     mode,
		"incrementing.column.name": "id",
		"table.whitelist":          "items",
		"topic.prefix":             p.name + "-",
		"poll.interval.ms":         "50",
	})
	partitions := int32(1)
	if mode == byStamp {
		// Updates keep their order across partitions only if the records have keys.
		partitions = 3
		source = source.With(rig.Props{
			"timestamp.column.name": "updated",
			"transforms":            "key",
			"transforms.key.type":   "org.apache.kafka.connect.transforms.ValueToKey",
			"transforms.key.fields": "id",
		})
	}
	kafka.CreateTopic(t, p.topic(), partitions)
	sink := p.target.ConnectionProps().With(rig.Props{
		"name":              p.name,
		"connector.class":   "io.confluent.connect.jdbc.JdbcSinkConnector",
		"topics":            p.topic(),
		"table.name.format": "items",
		"insert.mode":       "upsert",
		"pk.mode":           "record_value",
		"pk.fields":         "id",
		"auto.create":       "true",
	})
	p.config = rig.WorkerConfig{
		Worker:     kafka.WorkerProps(t),
		Connectors: []rig.Props{source, sink},
	}
	rig.Millrace(t) // Build before the writers get going.
	p.writers = startWriters(t, p.source, load, p.random)
	return p
}

func (p *pipeline) topic() string { return p.name + "-items" }

func (p *pipeline) start() { p.worker = rig.StartMillraceWorker(p.t, p.config) }

func (p *pipeline) kill() {
	p.t.Helper()
	p.worker.Signal(p.t, os.Kill)
	p.worker.Wait(p.t)
	p.ended()
}

func (p *pipeline) terminate() {
	p.t.Helper()
	if code := p.worker.Stop(p.t); code != 0 {
		p.t.Fatalf("the worker exited with code %d on SIGTERM", code)
	}
	p.ended()
}

func (p *pipeline) ended() {
	p.endedAt = append(p.endedAt, time.Now())
	p.stops = append(p.stops, p.stored())
}

// pause sleeps for a random time.
func (p *pipeline) pause(longest time.Duration) {
	time.Sleep(time.Duration(p.random.Int64N(int64(longest))))
}

// stored reads the offset file. The one table is the stream "".
func (p *pipeline) stored() check.Stored {
	connectors, err := store.ReadOffsetFile(p.config.Worker["offset.storage.file.filename"])
	rig.Must(p.t, err)
	stored := check.Stored{}
	for _, position := range connectors["source"] {
		offset := map[string]int64{}
		for pair := range slices.Chunk(position.Offset.Items(), 2) {
			offset[pair[0].Text()] = pair[1].Int()
		}
		stored[""] = check.Position{Major: offset["timestamp"], Minor: offset["incrementing"]}
	}
	return stored
}

// committed returns the sum of the sink's committed offsets.
func (p *pipeline) committed() (int64, error) {
	offsets, err := p.kafka.Admin.FetchOffsets(p.t.Context(), "connect-"+p.name)
	var sum int64
	for _, offset := range offsets[p.topic()] {
		sum += max(offset.At, 0)
	}
	return sum, err
}

func (p *pipeline) produced() int64 {
	var sum int64
	for _, end := range p.kafka.EndOffsets(p.t, p.topic()) {
		sum += end
	}
	return sum
}

// awaitSource waits until the source stores a later position.
func (p *pipeline) awaitSource() {
	p.t.Helper()
	before := p.stored()[""]
	p.worker.Eventually(p.t, "a later source position", func() error {
		if !p.stored()[""].After(before) {
			return fmt.Errorf("still at %v", before)
		}
		return nil
	})
}

// awaitSink waits until the sink commits a record that is yet to be produced.
func (p *pipeline) awaitSink() {
	p.t.Helper()
	p.awaitCommitted(p.produced() + 1)
}

func (p *pipeline) awaitCommitted(want int64) {
	p.t.Helper()
	p.worker.Eventually(p.t, "the sink's commit", func() error {
		got, err := p.committed()
		if err == nil && got < want {
			return fmt.Errorf("it is at %d of %d", got, want)
		}
		return err
	})
}

// finish stops the writers, lets the running worker catch up and checks every
// guarantee but that on repeats. It returns the topic's records.
func (p *pipeline) finish() []check.Record {
	t := p.t
	t.Helper()
	lastID := p.writers.finish(t)
	p.worker.Eventually(t, "the source to store the last row's position", func() error {
		if at := p.stored()[""]; at.Minor != lastID {
			return fmt.Errorf("it is at %v, and the last id is %d", at, lastID)
		}
		return nil
	})
	p.awaitCommitted(p.produced())
	p.terminate()

	records := p.records()
	t.Logf("%d changes (%d late commits, %d rollbacks), %d records, %d runs that stopped at %v",
		p.writers.history.Len(), p.writers.lateCommits.Load(), p.writers.rollbacks.Load(), len(records), len(p.stops), p.stops)
	if err := p.writers.history.Delivery(records, check.LatestChange); err != nil {
		t.Error(err)
	}
	if err := check.Tables(p.rows(p.source), p.rows(p.target)); err != nil {
		t.Error(err)
	}
	return records
}

func (p *pipeline) records() []check.Record {
	var records []check.Record
	p.kafka.Scan(p.t, p.topic(), func(r *kgo.Record) {
		var row struct {
			item
			Updated int64 `json:"updated"`
		}
		// Parsing the schema of a million records would take most of the test.
		_, payload, _ := bytes.Cut(bytes.TrimSuffix(r.Value, []byte("}")), []byte(`"payload":`))
		if err := json.Unmarshal(payload, &row); err != nil {
			p.t.Fatalf("%v in %s", err, r.Value)
		}
		record := check.Record{Change: row.change(), Position: check.Position{Minor: row.ID}}
		if p.mode == byStamp {
			record.Position.Major = row.Updated
		}
		// The producer stamps each record. Offsets could not tell the run, since
		// a dead worker's last request may still be on its way.
		record.Run, _ = slices.BinarySearchFunc(p.endedAt, r.Timestamp, time.Time.Compare)
		records = append(records, record)
	})
	return records
}

func (p *pipeline) rows(db *rig.Database) []string {
	rows, err := db.Connect(p.t).Query(p.t.Context(), "SELECT (id, version, note, amount, updated)::text FROM items")
	rig.Must(p.t, err)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	rig.Must(p.t, err)
	return texts
}
