package worker_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace/internal/source/jdbc"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestRowThatNoRecordCanHoldIsABadRecord(t *testing.T) {
	h := newHarness(t)
	h.extra = []plugin.Plugin{jdbc.Type()}
	path := filepath.Join(h.dir, "shop.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), `CREATE TABLE out (n INTEGER PRIMARY KEY, size INTEGER NOT NULL, price DECIMAL(5,2), at DATETIME);
		INSERT INTO out VALUES (1, 1, NULL, NULL), (2, 'large', 1.5, '1970-01-01 00:00:01'), (3, 3, NULL, NULL)`)
	must(t, err)
	must(t, db.Close())
	h.createSource(props{"connector.class": "JdbcSourceConnector", "connection.url": "jdbc:sqlite:" + path, "mode": "incrementing"})
	h.awaitFailure("source", `"offset":{"incrementing":2}`, `table out: column "size"`, "errors.tolerance=all")
	mustEqual(t, "the topic", numbersIn(t, h.records("out")), []int{1})

	must(t, h.Patch(t.Context(), "source", props{"errors.tolerance": "all"}, nil))
	h.eventually("it goes on", func() bool { return h.task("source").Records == 2 })
	mustEqual(t, "the topic", numbersIn(t, h.records("out")), []int{1, 1, 3})
	letters := h.records("source.dlq")
	mustEqual(t, "dead letters", []any{len(letters), string(letters[0].Value), headerOf(letters[0], "__connect.errors.stage")},
		[]any{1, `{"n":2,"size":null,"price":1.50,"at":1000}`, "TASK_POLL"})
}
