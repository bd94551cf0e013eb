package main

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// exactlyOnce is jdbc-source on a distributed worker with transactions, against the same worker without.
func exactlyOnce(b *bench) scenario {
	s := b.committedRead("exactly-once")
	s.peer.name, s.sides["peer"] = "Millrace without exactly-once", b.memberSide("at-least-once", false)
	return s
}

// exactlyOnceJava has Java's worker with transactions as the peer.
func exactlyOnceJava(b *bench) scenario {
	s := b.committedRead("exactly-once-java")
	s.peer.name += ", with exactly-once"
	const group = "java-cluster"
	var worker *rig.Worker
	s.sides["peer"] = func(t rig.T, j job) running {
		if worker == nil {
			heap := cmp.Or(b.peerHeap, s.peer.heap)
			worker = rig.StartJavaMember(b, rig.WorkerConfig{
				Worker: b.memberProps(b, group, true).With(s.peer.worker),
				JVM:    rig.JVM{Sources: s.peer.sources, Classpath: s.peer.classpath, Flags: []string{"-Xms" + heap, "-Xmx" + heap, "-XX:+UseParallelGC"}},
			})
			worker.WaitReady(t)
		}
		// A transaction for each poll would slow it.
		tuned := j.connector.With(j.peerConnector).With(rig.Props{"transaction.boundary": "interval", "transaction.boundary.interval.ms": "250"})
		run := create(t, worker, tuned)
		run.stop = func() {
			b.expectTransactions(t, group, j, true)
			call(t, http.MethodDelete, worker.URL+"/connectors/"+j.connector["name"], nil)
		}
		return run
	}
	return s
}

// committedRead ends a job only when a read_committed consumer has its last record.
func (b *bench) committedRead(name string) scenario {
	s := jdbcSource(b)
	s.sides = map[string]side{"millrace": b.memberSide(name, true)}
	newJob, last := s.newJob, newOrder(b.rows-1).json()
	s.newJob = func(t rig.T, name string) job {
		j, committed := newJob(t, name), false
		written := j.delivered
		j.delivered = func() int {
			if committed {
				return b.rows
			}
			n := written() // commit markers count too
			if committed = n >= b.rows; committed {
				b.awaitCommitted(t, name+"_orders", last)
			}
			return min(n, b.rows-1)
		}
		return j
	}
	return s
}

func (b *bench) awaitCommitted(t rig.T, topic string, value []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	client := b.kafka.Client(t, kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(int64(b.rows - 1))}}))
	for {
		fetches := client.PollFetches(ctx)
		rig.Must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if bytes.Equal(r.Value, value) {
				return
			}
		}
	}
}

func (b *bench) memberProps(t rig.T, group string, transactions bool) rig.Props {
	props := b.kafka.ClusterProps(t, group)
	if transactions {
		props["exactly.once.source.support"] = "enabled"
	}
	return props
}

// memberSide starts a cluster of one for each job.
func (b *bench) memberSide(profile string, transactions bool) side {
	return func(t rig.T, j job) running {
		group := j.connector["name"] + "-cluster"
		config := rig.WorkerConfig{Worker: b.memberProps(t, group, transactions)}
		if b.profile {
			config.Env = []string{"MILLRACE_CPU_PROFILE=" + outPath(t, profile+".prof")}
		}
		worker := rig.StartMillraceMember(t, config)
		worker.WaitReady(t)
		run := create(t, worker, j.connector)
		run.processStart, run.stop = worker.Started, func() {
			b.expectTransactions(t, group, j, transactions)
			if code := worker.Stop(t); code != 0 {
				t.Fatalf("millrace exited with code %d", code)
			}
		}
		return run
	}
}

func create(t rig.T, worker *rig.Worker, connector rig.Props) running {
	run := running{worker: worker, cpuBefore: cpuTime(t, worker)}
	call(t, http.MethodPut, worker.URL+"/connectors/"+connector["name"]+"/config", connector)
	return run
}

// expectTransactions makes sure that a side measured what it should, and that both kinds of worker use the same id.
func (b *bench) expectTransactions(t rig.T, group string, j job, want bool) {
	listed, err := b.kafka.Admin.ListTransactions(context.Background(), nil, nil)
	rig.Must(t, err)
	id := group + "-" + j.connector["name"] + "-0"
	if _, got := listed[id]; got != want {
		t.Fatalf("transactional id %s is in use: %t, want %t", id, got, want)
	}
}
