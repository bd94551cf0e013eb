package couchbase_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

const simulatedNodes, simulatedVBuckets = 3, 4

// simulation is a cluster and a connector to which things happen in an order that the seed decides.
type simulation struct {
	*shop
	random *rand.Rand
	run    *plugintest.Run
	// topic holds the batches of the runs that have ended.
	topic  []*plugin.Batch
	writes int
}

func (s *simulation) start(stored plugin.Positions) {
	s.config["couchbase.batch.size.max"] = strconv.Itoa(1 + s.random.IntN(8))
	s.config[timeout] = "10s" // a dropped socket can leave the library's login hanging until then
	s.run = plugintest.Start(s.t, s.source(), 1+s.random.IntN(2), &plugintest.Host{Positions: stored})
}

// restart loses the positions of the last batches, as a kill does.
func (s *simulation) restart() {
	s.run.Stop()
	batches := s.run.Batches()
	s.topic = append(s.topic, batches...)
	saved := &plugintest.Host{Positions: s.run.Positions}
	for _, batch := range batches[:max(0, len(batches)-s.random.IntN(10))] {
		if err := saved.Emit(s.t.Context(), batch); err != nil {
			s.t.Fatal(err)
		}
	}
	s.start(saved.Stored())
}

func (s *simulation) write() {
	for range 1 + s.random.IntN(8) {
		key := fmt.Sprint("k", s.random.IntN(12))
		switch s.writes++; s.random.IntN(6) {
		case 0:
			s.Delete("", key)
		case 1:
			s.Expire("", key)
		default:
			s.Set(key, fmt.Sprintf(`{"n":%d,"padding":"%0100d"}`, s.writes, 0))
		}
	}
}

// linger gives the connector a moment, which nothing depends on, to meet what has just happened.
func (s *simulation) linger() { time.Sleep(time.Duration(s.random.IntN(20)) * time.Millisecond) }

func (s *simulation) step() {
	node := s.random.IntN(simulatedNodes)
	switch s.random.IntN(10) {
	case 0:
		s.Rebalance()
	case 1:
		s.MoveVBucket(s.random.IntN(simulatedVBuckets), node)
	case 2, 3:
		s.catchUp(s.run, simulatedVBuckets)
		s.HoldPersistence([][]int{{0, 1}, {1}}[s.random.IntN(2)]...)
		s.write()
		id := s.random.IntN(simulatedVBuckets)
		s.PersistTo(id, 1, s.VBucket(id).Persisted[1]+1)
		s.linger()
		if s.random.IntN(4) == 0 {
			s.Crash(node)
		} else {
			s.Failover(node)
		}
		s.write()
		s.linger()
		s.ReleasePersistence()
		s.Rebalance()
	case 4:
		s.Drop(dcpserver.Links(s.random.IntN(3)), node)
	case 5:
		s.DropAfterItems(1 + s.random.IntN(4))
	case 6:
		s.restart()
	case 7:
		s.EndStreams(dcpserver.EndTooSlow, s.random.IntN(simulatedVBuckets))
	}
	s.write()
	s.linger()
}

// simulate returns the guarantees that a run broke, and how many changes the cluster lost in it.
func simulate(t *testing.T, seed uint64, more props) (lost int, broken error) {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0))}
	s.shop = newShop(t, dcpserver.Options{Nodes: simulatedNodes, Replicas: 1, VBuckets: simulatedVBuckets, Seed: seed, Compress: seed%2 == 0},
		props{"couchbase.headers": "cas", polling: "5ms"})
	maps.Copy(s.config, more)
	s.write()
	s.start(nil)
	for range 10 {
		s.step()
	}
	s.catchUp(s.run, simulatedVBuckets)
	s.run.Stop()

	var history check.History
	for _, c := range s.History() {
		history.Commit(check.Change{Key: c.Key, Value: fmt.Sprint(c.CAS, string(c.Value))})
	}
	var records []check.Record
	replayed, bucket := map[string]string{}, map[string]string{}
	for _, batch := range append(s.topic, s.run.Batches()...) {
		for _, r := range batch.Records {
			records = append(records, check.Record{Change: check.Change{Key: r.Key.Text(), Value: fmt.Sprint(uint64(r.Headers[0].Value.Int()), r.Value.Text())}})
			if replayed[r.Key.Text()] = r.Value.Text(); r.Value.IsNull() {
				delete(replayed, r.Key.Text())
			}
		}
		for _, p := range batch.Positions {
			if seqno := member(p.Offset, "bySeqno"); seqno < member(p.Offset, "snapshotStartSeqno") || seqno > member(p.Offset, "snapshotEndSeqno") {
				t.Errorf("Java could not resume from %v", p.Offset)
			}
		}
	}
	for id, c := range s.Contents() {
		bucket[id.Key] = string(c.Value)
	}
	if !maps.Equal(replayed, bucket) {
		broken = check.ErrTablesDiffer
	}
	return len(s.Lost()), errors.Join(broken, history.Delivery(records, check.LatestChange))
}

// forSeeds runs many at once, since a run mostly waits.
func forSeeds(t *testing.T, seeds uint64, run func(t *testing.T, seed uint64)) {
	const atOnce = 50
	var running sync.WaitGroup
	for first := range uint64(atOnce) {
		running.Go(func() {
			for seed := first; seed < seeds; seed += atOnce {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { run(t, seed) })
			}
		})
	}
	running.Wait()
}

func TestSimulation(t *testing.T) {
	const seeds = 200
	losses := make(chan int, seeds)
	forSeeds(t, seeds, func(t *testing.T, seed uint64) {
		lost, broken := simulate(t, seed, nil)
		if broken != nil {
			t.Error(broken)
		}
		if lost > 0 {
			losses <- lost
		}
	})
	t.Logf("the cluster lost changes in %d runs", len(losses))
}

func TestSimulationCatchesAMissingGate(t *testing.T) {
	const seeds = 20
	caught := make(chan uint64, seeds)
	forSeeds(t, seeds, func(t *testing.T, seed uint64) {
		if _, broken := simulate(t, seed, props{polling: "0", "millrace.on.gap": "replay"}); errors.Is(broken, check.ErrPhantom) {
			caught <- seed
		}
	})
	if t.Logf("%d runs found a lost change in the topic", len(caught)); len(caught) == 0 {
		t.Fail()
	}
}
