package jdbctest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// testHotRow keeps a row's stamp half a minute ahead, so that no pause of the test lets a poll reach it.
func testHotRow(t *testing.T, db Database) {
	db.Exec("CREATE TABLE t (version bigint NOT NULL, id bigint NOT NULL PRIMARY KEY, at timestamp NOT NULL);" +
		"INSERT INTO t VALUES (0, 1, '2001-01-01 00:00:00')")
	runs := []*plugintest.Run{db.Start(byStamp(nil)), db.Start(byStamp(Config{"mode": "timestamp+incrementing"}))}
	for _, run := range runs {
		Expect(t, run, 0)
	}
	first := fmt.Sprint(runs[0].Stored(), runs[1].Stored())
	var version int64
	update := func(lead time.Duration) {
		version++
		db.Exec(fmt.Sprintf("UPDATE t SET version = %d, at = '%s'", version, time.Now().Add(lead).UTC().Format("2006-01-02 15:04:05.000000")))
	}
	for _, run := range runs {
		run.Await("the row, though it never rests", func() bool {
			update(30 * time.Second)
			time.Sleep(20 * time.Millisecond)
			return len(run.Records()) > 1
		})
		if batches := run.Batches(); batches[len(batches)-1].Exact {
			t.Error("a restart would repeat the row, yet the batch is exact")
		}
	}
	if now := fmt.Sprint(runs[0].Stored(), runs[1].Stored()); now != first {
		t.Errorf("the positions moved from %s to %s", first, now)
	}

	update(1500 * time.Millisecond) // a look comes before the poll that reaches it
	for _, run := range runs {
		run.Await("an exact position past the last version", func() bool {
			batches := run.Batches()
			return slices.Contains(IDs(run.Records()), version) && batches[len(batches)-1].Exact
		})
		if got := IDs(run.Records()); !slices.IsSorted(got) || len(slices.Compact(slices.Clone(got))) != len(got) {
			t.Errorf("got versions %v, want each once and in order", got)
		}
	}
}
