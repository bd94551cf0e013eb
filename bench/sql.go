package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	parcelPartitions = 4
	// One parcel in heldEvery passes the filter.
	heldEvery = 4

	parcelStream = `SET 'auto.offset.reset' = 'earliest';
CREATE STREAM parcels ("id" STRING KEY, "number" BIGINT, "account" STRING, "recipient" STRING, "status" STRING, "grams" INT, "cents" BIGINT,
  "insured" BOOLEAN, "address" STRUCT<"street" STRING, "city" STRING, "postcode" STRING>, "labels" ARRAY<STRING>,
  "scans" ARRAY<STRUCT<"at" BIGINT, "depot" STRING, "outcome" STRING, "minutes" INT>>, "note" STRING)
  WITH (KAFKA_TOPIC = '%s', VALUE_FORMAT = 'JSON');
CREATE STREAM result WITH (KAFKA_TOPIC = '%s') AS %s;`
)

// sqlFilter passes on a quarter of the records, whole.
func sqlFilter(b *bench) scenario {
	return b.sqlQuery("filter", heldEvery, `SELECT * FROM parcels WHERE "status" = 'held'`)
}

// sqlProject makes a small record of each, under a new key.
func sqlProject(b *bench) scenario {
	return b.sqlQuery("project", 1, `SELECT "account", "number", UCASE("recipient") AS "recipient",
  CONCAT("address"->"postcode", ' ', "address"->"city") AS "place", SUBSTRING("address"->"postcode", 1, 2) AS "district",
  CASE WHEN "grams" > 2000 THEN 'heavy' ELSE 'light' END AS "band", "cents" * 2 + "grams" AS "total", ARRAY_LENGTH("labels") AS "labels"
  FROM parcels PARTITION BY "account"`)
}

// sqlQuery runs a query that makes one record of each thinning that it reads. Rates count the records read.
func (b *bench) sqlQuery(work string, thinning int, query string) scenario {
	input := "parcels_" + work
	b.newPartitionedTopic(b, input, parcelPartitions)
	b.produceParcels(input)
	outputs := (b.rows + thinning - 1) / thinning
	return scenario{
		peer:  peer{name: "Kafka Streams"},
		sides: map[string]side{"millrace": b.sqlSide("sql-"+work, input, query), "peer": b.streamsSide(work, input)},
		newJob: func(t rig.T, name string) job {
			b.newPartitionedTopic(t, name, parcelPartitions)
			return job{
				delivered: func() (written int) {
					for _, end := range b.kafka.EndOffsets(t, name) {
						written += int(end)
					}
					return written * b.rows / outputs
				},
				digest: func() string { return b.unorderedDigest(t, name) },
			}
		},
		ends: map[string]func() float64{"consume": func() float64 { return b.consumeRate(input) }},
	}
}

// produceParcels uses the worker's own producer, whose lz4 frames are those of Java's.
func (b *bench) produceParcels(topic string) {
	ctx := context.Background()
	settings, faults, _ := kafka.Parse(kafka.Producer, kafka.Layer{Props: rig.Props{"bootstrap.servers": b.kafka.Addr, "linger.ms": "20"}})
	rig.Must(b, faults.Err())
	client, err := settings.NewClient(slog.Default())
	rig.Must(b, err)
	defer client.Close()
	failure := kgo.AbortingFirstErrPromise(client.Client)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range b.rows {
		client.Produce(ctx, &kgo.Record{Topic: topic, Partition: kafka.AnyPartition, Key: fmt.Appendf(nil, "parcel-%d", i), Value: parcel(i, random)}, failure.Promise())
	}
	rig.Must(b, client.Flush(ctx))
	rig.Must(b, failure.Err())
}

// parcel returns about 1 kB of JSON.
func parcel(i int, random *rand.Rand) []byte {
	pick := func(words string) string {
		choices := strings.Split(words, ",")
		return choices[random.IntN(len(choices))]
	}
	const towns = "Ashford,Brackley,Corby,Dunmore,Eastleigh,Farnham,Glossop,Hexham"
	status := pick("sorted,loaded,delivered")
	if i%heldEvery == 0 {
		status = "held"
	}
	text := fmt.Appendf(nil, `{"number":%d,"account":"account-%05d","recipient":"%s %s","status":%q,"grams":%d,"cents":%d,"insured":%t,`+
		`"address":{"street":"%d %s Road","city":%q,"postcode":"%05d"},"labels":[%q,%q,%q],"scans":[`,
		i, random.IntN(50_000), pick("North,South,East,West"), pick("Bakery,Garage,Library,School,Surgery"), status, random.IntN(5000), random.IntN(90_000), i%7 == 0,
		random.IntN(200), pick(towns), pick(towns), random.IntN(100_000), pick("fragile,upright,dry"), pick("express,economy"), pick("signature,safe place"))
	for scan := range 7 {
		if scan > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, `{"at":%d,"depot":"%s depot %d","outcome":%q,"minutes":%d}`,
			1_780_000_000_000+random.Int64N(1e10), pick(towns), random.IntN(9), pick("arrived,departed,weighed,relabelled"), random.IntN(600))
	}
	return fmt.Appendf(text, `],"note":"Leave with %s if nobody answers, and ring the office before a second attempt. The reference on the invoice is %016x."}`,
		pick("a neighbour,the porter,the post office"), random.Uint64())
}

// unorderedDigest covers each record's partition, timestamp, key and value. Partitions of the input may be read in any order.
func (b *bench) unorderedDigest(t rig.T, topic string) string {
	var count int
	var sum uint64
	var least string
	b.kafka.Scan(t, topic, func(r *kgo.Record) {
		line := fmt.Sprintf("%d %d %s %s", r.Partition, r.Timestamp.UnixMilli(), r.Key, r.Value)
		hash := sha256.Sum256([]byte(line))
		count, sum, least = count+1, sum+binary.BigEndian.Uint64(hash[:]), min(cmp.Or(least, line), line)
	})
	return fmt.Sprintf("%d records, sum %x, among them %s", count, sum, least)
}

func (b *bench) sqlSide(scenario, input, query string) side {
	return func(t rig.T, j job) running {
		name := j.connector["name"]
		script := filepath.Join(t.TempDir(), "query.sql")
		rig.Must(t, os.WriteFile(script, fmt.Appendf(nil, parcelStream, input, name, query), 0o600))
		props := b.kafka.WorkerProps(t).With(rig.Props{"ksql.service.id": name, "millrace.sql.listeners": "http://" + rig.FreeAddr(t)})
		return b.startMillrace(t, scenario, rig.WorkerConfig{Worker: props, Files: []string{script}})
	}
}

// streamsSide keeps one JVM for all jobs, so that it stays warm.
func (b *bench) streamsSide(work, input string) side {
	var worker *rig.Worker
	var jobs io.Writer
	return func(t rig.T, j job) (run running) {
		if worker == nil {
			worker, jobs = b.startStreams()
			run.processStart = worker.Started
		} else {
			run.cpuBefore = cpuTime(t, worker)
		}
		name := j.connector["name"]
		_, err := fmt.Fprintln(jobs, work, input, name)
		rig.Must(t, err)
		run.worker, run.stop = worker, func() {
			_, err := fmt.Fprintln(jobs, "stop", name)
			rig.Must(t, err)
			worker.WaitForLog(t, "stopped "+name+".")
		}
		return run
	}
}

func (b *bench) startStreams() (*rig.Worker, io.Writer) {
	settings := tunedProducer().With(rig.Props{
		"bootstrap.servers":         b.kafka.Addr,
		"state.dir":                 b.TempDir(),
		"num.stream.threads":        strconv.Itoa(min(runtime.NumCPU(), parcelPartitions)),
		"commit.interval.ms":        "1000",
		"consumer.isolation.level":  "read_committed",
		"consumer.max.poll.records": "2000",
	})
	delete(settings, "offset.flush.interval.ms")
	heap := cmp.Or(b.peerHeap, "256m")
	jvm := rig.JVM{Jars: "streams", Flags: []string{"-Xms" + heap, "-Xmx" + heap, "-XX:+UseParallelGC"}}
	cmd := jvm.Command(b, "streams.Parcels", settings.File(b))
	jobs, err := cmd.StdinPipe()
	rig.Must(b, err)
	return &rig.Worker{Process: rig.Start(b, "Kafka Streams", cmd)}, jobs
}
