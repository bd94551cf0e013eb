//go:build integration

package exactlyonce_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

func setting(t *testing.T, variable, fallback string) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(variable), fallback))
	rig.Must(t, err)
	return n
}

// trial is three workers that capture a database under load. Two connectors read its log. The third
// polls a journal of the same changes: unlike a slot, a table lets a zombie and its successor read at once.
type trial struct {
	*cluster
	random      *rand.Rand
	members     [3]member
	history     check.History
	logs        []*reader
	journal     *reader
	stopWriting func()
	// writing is held for each transaction, and to keep the history still.
	writing sync.Mutex
}

func startTrial(c *cluster, prefix string, seed uint64) *trial {
	t, db := c.t, newDatabase(c.t)
	tr := &trial{cluster: c, random: rand.New(rand.NewPCG(seed, 1))}
	db.Exec(t, "CREATE TABLE stock (id int PRIMARY KEY, mark text); CREATE TABLE journal (id serial PRIMARY KEY, mark text)")
	for i := range tr.members {
		tr.members[i] = c.launch()
	}
	for _, m := range tr.members {
		m.WaitReady(t)
	}
	for _, boundary := range []string{"poll", "connector"} {
		name := prefix + "_" + boundary
		tr.logs = append(tr.logs, read(t, c.kafka, name+".public.stock", 3))
		tr.members[0].put(name, logSource(db, name).With(rig.Props{"table.include.list": "public.stock", "transaction.boundary": boundary}))
		tr.members[0].Await("/connectors/"+name+"/offsets", "lsn")
	}
	tr.journal = read(t, c.kafka, prefix+".journal", 1)
	tr.members[0].put(prefix, tableSource(db, prefix).With(rig.Props{"table.whitelist": "journal", "transaction.boundary": "interval", "transaction.boundary.interval.ms": "300"}))

	conn, random, version := db.Connect(t), rand.New(rand.NewPCG(seed, 2)), 0
	tr.stopWriting = repeat(t, 20*time.Millisecond, func() error {
		tr.writing.Lock()
		defer tr.writing.Unlock()
		size := 1 + random.IntN(20)
		if random.IntN(300) == 0 {
			size = 2500 // more than a batch
		}
		var changes []check.Change
		var values []string
		for _, key := range random.Perm(max(size, 100))[:size] {
			version++
			changes, values = append(changes, change(key, version)), append(values, fmt.Sprintf("(%d, '%s')", key, mark(key, version)))
		}
		_, err := conn.Exec(context.Background(), "WITH changed AS (INSERT INTO stock VALUES "+strings.Join(values, ", ")+
			" ON CONFLICT (id) DO UPDATE SET mark = excluded.mark RETURNING mark) INSERT INTO journal (mark) SELECT mark FROM changed")
		tr.history.Commit(changes...)
		return err
	})
	tr.catchUp(tr.readers()...)
	return tr
}

func (tr *trial) readers() []*reader { return append([]*reader{tr.journal}, tr.logs...) }

// catchUp waits for changes that have yet to be made.
func (tr *trial) catchUp(readers ...*reader) {
	n := tr.history.Len() + 1
	for _, r := range readers {
		r.await(tr.t, n)
	}
}

// busy picks a worker that has a task.
func (tr *trial) busy() (i int) {
	rig.Eventually(tr.t, "a worker with a task", func() error {
		i = tr.random.IntN(len(tr.members))
		if !tr.members[i].Do("GET /connectors?expand=status", nil).Has(`"id":0,"state":"RUNNING","worker_id":"` + strings.TrimPrefix(tr.members[i].Worker.URL, "http://")) {
			return errors.New("none shows one")
		}
		return nil
	})
	return i
}

func (tr *trial) kill() {
	i := tr.busy()
	tr.members[i].Kill()
	tr.members[i] = tr.start()
}

// freeze lets a worker wake up only when its tasks are another's.
func (tr *trial) freeze() {
	m := tr.members[tr.busy()]
	m.Signal(tr.t, syscall.SIGSTOP)
	time.Sleep(session + time.Second)
	tr.catchUp(tr.journal)
	m.Signal(tr.t, syscall.SIGCONT)
}

func (tr *trial) restartBroker() {
	if tr.random.IntN(2) == 0 {
		tr.kafka.Kill()
	} else {
		tr.kafka.Stop(tr.t)
	}
	tr.kafka.Start(tr.t)
}

// explainFailure shows what the broker knows of open transactions.
func (tr *trial) explainFailure() {
	if !tr.t.Failed() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	transactions, err := tr.kafka.Admin.DescribeTransactions(ctx)
	tr.t.Logf("transactions: %+v (%v)", transactions, err)
	producers, err := tr.kafka.Admin.DescribeProducers(ctx, nil)
	for _, p := range producers.SortedProducers() {
		if p.CurrentTxnStartOffset >= 0 {
			tr.t.Logf("open: %+v (%v)", p, err)
		}
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	rounds, seed := setting(t, "MILLRACE_FAULT_ROUNDS", "3"), setting(t, "MILLRACE_FAULT_SEED", "1")
	// Kafka 4.3 and 4.4 drop the marker of a transaction that ends while a partition has no leader (KAFKA-20734).
	tr := startTrial(newCluster(t, rig.StartKafka(t, rig.KafkaConfig{Jars: "broker-4.2"})), "faults", uint64(seed))
	defer tr.explainFailure() // before the clean-ups stop the broker
	faults := map[string]func(){"kill": tr.kill, "freeze": tr.freeze, "restart the broker": tr.restartBroker}
	// The first three rounds have one of each.
	names := []string{"kill", "freeze", "restart the broker", "kill", "freeze", "kill", "freeze"}
	for round := range rounds {
		name := names[tr.random.IntN(len(names))]
		if round < len(faults) {
			name = names[round]
		}
		time.Sleep(time.Duration(tr.random.IntN(500)) * time.Millisecond)
		began := time.Now()
		faults[name]()
		tr.catchUp(tr.readers()...)
		t.Logf("seed %d, round %d: %s; flowing again after %s, with %d changes so far", seed, round+1, name, time.Since(began).Round(100*time.Millisecond), tr.history.Len())
		if done := round + 1; done%10 == 0 || done == rounds {
			tr.audit()
		}
	}
}

func (tr *trial) audit() {
	tr.writing.Lock()
	defer tr.writing.Unlock()
	for _, r := range tr.readers() {
		if err := r.verdict(tr.t, &tr.history); err != nil {
			tr.t.Fatalf("%s: %v", r.topic, err)
		}
	}
	tr.t.Logf("each topic has all %d changes once, in order", tr.history.Len())
}

// This shows that the checks of TestFaults can fail.
func TestFaultsRepeatChangesWithoutTransactions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, servers.Kafka(t))
	// No position is stored after those of the start, so wherever the kill falls there is something to repeat.
	c.props = c.props.With(rig.Props{"exactly.once.source.support": "disabled", "offset.flush.interval.ms": "3600000"})
	tr := startTrial(c, "control", 1)
	for _, m := range tr.members {
		m.Kill()
	}
	c.start()
	tr.catchUp(tr.readers()...)
	tr.stopWriting()
	for _, r := range tr.readers() {
		if err := r.verdict(t, &tr.history); !errors.Is(err, check.ErrRepeat) {
			t.Errorf("%s: got %v, want repeats", r.topic, err)
		}
	}
}
