package couchbase_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

func forEachSelection(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Parallel()
	for key, value := range (props{"couchbase.collections": "app.idle,app.quiet", "couchbase.scope": "app"}) {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 1, Terse: true}, props{key: value, timeout: "600ms"})
			s.CreateCollection("app.idle")
			s.CreateCollection("app.quiet")
			test(t, s)
		})
	}
}

func TestAPurgeInOtherCollectionsIsNoGap(t *testing.T) {
	forEachSelection(t, func(t *testing.T, s *shop) {
		run := s.run(nil)
		s.catchUp(run, 1)
		s.set("elsewhere")
		s.Delete("", "elsewhere")
		s.set("last")
		expect(t, s.catchUp(run, 1))
		run.Stop()
		s.Purge()
		s.put("app.quiet", "next", `{}`)
		expect(t, keys(s.readAll(run.Stored()).Records()), "next")
	})
}

func TestPositionsNeverPassWhatAStreamHasYetToBring(t *testing.T) {
	forEachSelection(t, func(t *testing.T, s *shop) {
		const documents = 300 // more than the inbox and the window hold
		s.config[polling] = "0"
		host := &plugintest.Host{}
		var slow sync.Once
		var records, highest uint64
		host.OnEmit = func(b *plugin.Batch) {
			if records += uint64(len(b.Records)); records > 0 {
				slow.Do(func() { time.Sleep(1500 * time.Millisecond) })
			}
			for _, p := range b.Positions {
				if seqno := member(p.Offset, "bySeqno"); records < documents {
					highest = max(highest, seqno)
				}
			}
		}
		run := plugintest.Start(t, s.source(), 1, host)
		s.catchUp(run, 1)
		for n := range documents {
			s.put("app.quiet", fmt.Sprint(n), `"`+strings.Repeat("x", 10_000)+`"`)
		}
		last := s.VBucket(0).HighSeqno
		s.set("elsewhere")
		got := s.catchUp(run, 1)
		run.Stop()
		if len(got) != documents || highest >= last {
			t.Errorf("got %d records, and position %d before the last of them, which is at %d", len(got), highest, last)
		}
	})
}
