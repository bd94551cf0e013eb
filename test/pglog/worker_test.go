//go:build integration

package pglog_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

func (db *database) worker(kafka *rig.Kafka, more rig.Props) rig.WorkerConfig {
	return rig.WorkerConfig{
		Worker: kafka.WorkerProps(db.t).With(rig.Props{"value.converter.schemas.enable": "false", "key.converter.schemas.enable": "false", "offset.flush.interval.ms": "50"}),
		Connectors: []rig.Props{db.Config.With(rig.Props{
			"name": db.pg.Name, "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "status.update.interval.ms": "10000",
		}).With(more)},
	}
}

// scaled returns full if MILLRACE_TEST_FULL is set.
func scaled(usual, full int) int {
	if os.Getenv("MILLRACE_TEST_FULL") != "" {
		return full
	}
	return usual
}

// TestKill kills the worker twice in the snapshot and twice in the stream, under writes that raise n.
func TestKill(t *testing.T) {
	t.Parallel()
	const rows = 6000
	db, kafka := open(t), servers.Kafka(t)
	db.Fill("a", rows, true)
	topic := db.pg.Name + ".public.a"
	config := db.worker(kafka, rig.Props{"millrace.snapshot.chunk.size": "50"})

	writing, stopWriting := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stopWriting()
	writers.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for n := 1; writing.Err() == nil; n++ {
			db.Exec(fmt.Sprintf("UPDATE a SET n = %d WHERE id = %d; DELETE FROM a WHERE id = %d; INSERT INTO a VALUES (%d, %[1]d); SELECT pg_sleep(0.01)",
				n, random.IntN(rows), random.IntN(rows), rows+n))
		}
	})
	for _, phase := range []string{"snapshot", "snapshot", "stream", "stream"} {
		// At this rate the snapshot outlasts any wait for its progress.
		config.Connectors[0]["millrace.snapshot.max.rows.per.second"] = map[string]string{"snapshot": "100", "stream": "0"}[phase]
		worker, before := rig.StartMillraceWorker(t, config), ""
		member := map[string]string{"snapshot": "millrace_snapshot", "stream": "millrace_position"}[phase]
		moves := 0
		worker.Eventually(t, "progress in the "+phase, func() error {
			now := storedMember(config.Worker, db.pg.Name, member).Text()
			if copying := !storedMember(config.Worker, db.pg.Name, "snapshot").IsNull(); now != before && copying == (phase == "snapshot") {
				before, moves = now, moves+1
			}
			if moves < 3 {
				return fmt.Errorf("the offset has moved %d times", moves)
			}
			return nil
		})
		worker.Kill()
	}
	stopWriting()
	writers.Wait()
	db.Exec("INSERT INTO a VALUES (0, 0)")
	want := map[int]int{}
	var id, n int
	result, _ := db.conn.Query(t.Context(), "TABLE a")
	_, err := pgx.ForEachRow(result, []any{&id, &n}, func() error { want[id] = n; return nil })
	rig.Must(t, err)

	worker := rig.StartMillraceWorker(t, config)
	db.await(db.ofSlot("confirmed_flush_lsn >= '" + db.text("pg_current_wal_lsn()") + "'"))
	worker.Stop(t)
	got, reads, read, created := map[int]int{}, 0, map[int]bool{}, map[int]bool{}
	kafka.Scan(t, topic, func(r *kgo.Record) {
		var key struct{ ID int }
		var value struct {
			After *struct{ N int }
			Op    string
		}
		rig.Must(t, json.Unmarshal(r.Key, &key))
		if delete(got, key.ID); r.Value != nil {
			rig.Must(t, json.Unmarshal(r.Value, &value))
		}
		if value.After != nil {
			got[key.ID] = value.After.N
		}
		if created[key.ID] = created[key.ID] || value.Op == "c"; value.Op == "r" {
			reads, read[key.ID] = reads+1, true
		}
	})
	if again := reads - len(read); !maps.Equal(got, want) || again > rows/2 {
		t.Errorf("the topic adds up to %d rows and the table has %d; %d were read again by snapshots", len(got), len(want), again)
	}
	for id, begun := rows+1, false; want[id] > 0; id++ {
		if begun = begun || created[id]; begun && !created[id] {
			t.Errorf("the insert of row %d is not in the stream", id)
		}
	}
}

func peakMB(t *testing.T, worker *rig.Worker) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker.Pid()))
	rig.Must(t, err)
	kB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	rig.Must(t, err)
	return kB >> 10
}

func TestLargeTransaction(t *testing.T) {
	t.Parallel()
	// A server of its own, since new slots wait for open transactions.
	db, kafka, rows := openOn(t, rig.StartPostgres(t, logical())), servers.Kafka(t), scaled(200_000, 5_000_000)
	db.Exec("CREATE TABLE large (id bigint PRIMARY KEY, note text)")
	worker := rig.StartMillraceWorker(t, db.worker(kafka, rig.Props{"provide.transaction.metadata": "true", "topic.prefix": "large"}))
	worker.WaitForLog(t, "Streaming from")
	db.Exec(fmt.Sprintf("INSERT INTO large SELECT n, md5(n::text) FROM generate_series(1, %d) n", rows))
	const topic = "large.public.large"
	for n := 0; n < rows; {
		n = min(n+500_000, rows)
		worker.Eventually(t, "the rows", func() error { return kafka.HasRecords(topic, int64(n)) })
	}
	peak, delivered := peakMB(t, worker), kafka.EndOffsets(t, topic)[0]
	if t.Logf("%d rows in one transaction took %d MB", delivered, peak); peak >= 150 || delivered != int64(rows) {
		t.Error("that is too much, or too many")
	}
}

func TestManyTables(t *testing.T) {
	t.Parallel()
	db, tables := open(t), scaled(100, 2000)
	for i := range tables {
		db.Fill(fmt.Sprint("t", i), 1, true)
	}
	run := db.Start(t, rig.Props{"publication.autocreate.mode": "filtered"}, &plugintest.Host{})
	for n := 100; n <= tables; n += 100 {
		run.AwaitRecords(n)
	}
	for i := range tables {
		db.Exec(fmt.Sprintf("INSERT INTO t%d VALUES (2, 0)", i))
	}
	for n := tables; n <= 2*tables; n += 100 {
		run.AwaitRecords(n)
	}
	records := run.AwaitIdle()
	for i := range tables {
		if got := logcapture.Summary(logcapture.Of(fmt.Sprint("t", i), records)); got != "r1 c2" {
			t.Fatalf("table %d has %s", i, got)
		}
	}
	offsets := 0
	for _, batch := range run.Batches() {
		for _, p := range batch.Positions {
			if size := len(p.Offset.String()); size > 1000+12*tables {
				t.Fatalf("an offset has %d bytes", size)
			}
			if _, copying := p.Offset.Get("snapshot"); copying {
				offsets++
			}
		}
	}
	if offsets > tables/10 {
		t.Errorf("the copy of %d small tables made %d offsets", tables, offsets)
	}
}
