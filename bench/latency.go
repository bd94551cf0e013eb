package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/test/rig"
)

// The load: 5,000 changes a second, for ten seconds with the usual number of records.
const (
	changesPerCommit = 5
	commitEvery      = time.Millisecond
)

// latency measures the time from a commit in PostgreSQL to its change at a consumer.
func latency(b *bench) scenario {
	b.rows = b.rows / 20 / changesPerCommit * changesPerCommit
	db := b.postgresOrders()
	envelopes := newEnvelopes(`,"source":{"version"`)
	return scenario{
		peer: postgresPeer(b, rig.Props{"producer.linger.ms": "0"}),
		newJob: func(t rig.T, name string) job {
			db.Exec(t, "TRUNCATE changes")
			j, topic := b.postgresJob(t, db, name, postgresJob{table: "changes", mode: "no_data"}, rig.Props{"poll.interval.ms": "1", "poll.dispatch.interval.ms": "1"})
			ctx, cancel := context.WithCancel(context.Background())
			load, ctx := errgroup.WithContext(ctx)
			conn, consumer := db.Connect(t), b.kafka.Client(t, kgo.ConsumeTopics(topic))
			t.Cleanup(func() {
				cancel()
				_ = load.Wait() // Its error has been reported, or came of this cancellation.
			})
			var delays []time.Duration
			load.Go(func() error { return b.commitSteadily(ctx, conn, name) })
			load.Go(func() (err error) {
				delays, err = b.consumeDelays(ctx, consumer)
				return err
			})
			j.digest = func() string { return envelopes.digest(t, b.kafka, topic, name) }
			j.p99 = func() time.Duration {
				rig.Must(t, load.Wait())
				// The first fifth holds the start of the connector and of its producer.
				steady := slices.Sorted(slices.Values(delays[len(delays)/5:]))
				return steady[len(steady)*99/100]
			}
			return j
		},
	}
}

// commitSteadily starts once the slot is being read. A commit that is late does not delay the next.
func (b *bench) commitSteadily(ctx context.Context, conn *pgx.Conn, slot string) error {
	for streaming := false; !streaming; time.Sleep(20 * time.Millisecond) {
		const query = "SELECT EXISTS (SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE slot_name = $1 AND state = 'streaming')"
		if err := conn.QueryRow(ctx, query, slot).Scan(&streaming); err != nil {
			return err
		}
	}
	for due, first := time.Now(), 1; first <= b.rows; due, first = due.Add(commitEvery), first+changesPerCommit {
		time.Sleep(time.Until(due))
		if _, err := conn.Exec(ctx, "INSERT INTO changes SELECT * FROM orders WHERE id >= $1 AND id < $2", first, first+changesPerCommit); err != nil {
			return err
		}
	}
	return nil
}

// consumeDelays returns how long after its commit, by source.ts_us, each change arrived.
func (b *bench) consumeDelays(ctx context.Context, consumer *kgo.Client) (delays []time.Duration, _ error) {
	for len(delays) < b.rows {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		now := time.Now()
		for r := range fetches.RecordsAll() {
			_, rest, _ := bytes.Cut(r.Value, []byte(`,"ts_us":`))
			digits, _, _ := bytes.Cut(rest, []byte(","))
			micros, err := strconv.ParseInt(string(digits), 10, 64)
			if err != nil {
				return nil, fmt.Errorf("a change has no source.ts_us: %w", err)
			}
			delays = append(delays, now.Sub(time.UnixMicro(micros)))
		}
	}
	return delays, nil
}
