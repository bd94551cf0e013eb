package commands_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

const stockRows = "SELECT group_concat(id || ':' || n, ' ') FROM (SELECT * FROM stock ORDER BY id)"

// startStock runs a sink whose table refuses numbers above the one in the table rule.
func startStock(d *desk) (*dev, database) {
	w := d.startDev()
	db := d.database("stock.db", `CREATE TABLE stock (id INTEGER PRIMARY KEY, n INTEGER); CREATE TABLE rule (most INTEGER); INSERT INTO rule VALUES (10);
		CREATE TRIGGER limited BEFORE INSERT ON stock WHEN NEW.n > (SELECT most FROM rule) BEGIN SELECT RAISE(ABORT, 'too many'); END`)
	d.save("stock.properties", db.sink("stock", "stock").With(rig.Props{"errors.tolerance": "all"}))
	d.run("connectors apply stock.properties").Expect(0)
	return w, db
}

func admin(t *testing.T, w *dev) *kadm.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(w.kafka))
	rig.Must(t, err)
	t.Cleanup(client.Close)
	return kadm.NewClient(client)
}

func TestReplayWritesWhatIsNotSuperseded(t *testing.T) {
	d := newDesk(t)
	w, db := startStock(d)
	d.run("connectors replay stock").Expect(0, "written 0")
	d.produce(w, "stock",
		`1|{"id":1,"n":11}`,                     // bad, and the key's last
		`2|{"id":2,"n":12}`, `2|{"id":2,"n":2}`, // superseded by a good record
		`3|{"id":3,"n":13}`, `3|{"id":3,"n":23}`, // superseded by a bad one
		`4|{"id":4,"n":4}`, `4|{"id":4,"n":400}`, // bad until the second fix
		`5|not json`, `6|{"id":6,"n":6}`)
	w.rest.Await("/connectors/stock/offsets", `"kafka_offset":9`)
	expectEqual(t, "before", db.text(stockRows), "2:2 4:4 6:6")

	db.exec("UPDATE rule SET most = 100")
	d.run("connectors replay stock --dry-run").Expect(0, "to write 4 superseded 2")
	expectEqual(t, "after a dry run", db.text(stockRows), "2:2 4:4 6:6")
	d.run("connectors replay stock").Expect(2, "written 2 superseded 2", "failed 2")
	expectEqual(t, "after the first fix", db.text(stockRows), "1:11 2:2 3:23 4:4 6:6")
	d.run("connectors status stock").Expect(0, "stock - RUNNING")

	db.exec("UPDATE rule SET most = 1000; DELETE FROM stock WHERE id = 1")
	d.produce(w, "stock", `5|{"id":5,"n":5}`)
	w.rest.Await("/connectors/stock/offsets", `"kafka_offset":10`)
	d.run("connectors pause stock").Expect(0)
	d.run("connectors replay stock --json").Expect(0, `"written": 1, "failed": 0, "superseded": 1`)
	d.run("connectors replay stock --json").Expect(0, `"written": 0, "failed": 0, "superseded": 0`)
	expectEqual(t, "after the second fix", db.text(stockRows), "2:2 3:23 4:400 5:5 6:6")
	d.run("connectors status stock").Expect(0, "stock - PAUSED")

	ends, err := admin(t, w).ListEndOffsets(t.Context(), "stock")
	rig.Must(t, err)
	if end := ends["stock"][0].Offset; end != 10 {
		t.Errorf("the sink's topic has %d records, of which its users wrote 10", end)
	}
	w.rest.Expect(400, "POST /connectors/stock/replay?dryrun=true", nil, "dry_run")
	d.save("source.properties", db.source("source").With(rig.Props{"table.whitelist": "stock"}))
	d.run("connectors apply source.properties").Expect(0)
	d.run("connectors replay source").Expect(1, "is not a sink")
}

func TestReplayKeepsWhatItCannotVerify(t *testing.T) {
	d := newDesk(t)
	w, db := startStock(d)
	d.produce(w, "stock", `1|{"id":1,"n":11}`, `1|{"id":1,"n":1}`, `2|{"id":2,"n":12}`, `2|{"id":2,"n":2}`)
	w.rest.Await("/connectors/stock/offsets", `"kafka_offset":4`)
	var expired kadm.Offsets
	expired.AddOffset("stock", 0, 2, -1)
	_, err := admin(t, w).DeleteRecords(t.Context(), expired)
	rig.Must(t, err)
	d.produce(w, "stock.dlq", `3|{"id":3,"n":3}`)

	db.exec("UPDATE rule SET most = 100")
	d.run("connectors replay stock --dry-run --superseded").Expect(2, "to write 1")
	d.run("connectors replay stock").Expect(2, "written 0 superseded 1", "unverified 1", "unusable 1")
	expectEqual(t, "by default", db.text(stockRows), "1:1 2:2")
	d.run("connectors replay stock --unverified").Expect(0, "written 1")
	expectEqual(t, "when told to", db.text(stockRows), "1:11 2:2")
}

// The letters are more than one round holds, and the sink keeps offsets in its database, which a replay must get past.
func TestReplayOfManyLettersIntoAnAppendingSink(t *testing.T) {
	d := newDesk(t)
	w := d.startDev()
	db := d.database("log.db", `CREATE TABLE log (id INTEGER, n INTEGER);
		CREATE TRIGGER closed BEFORE INSERT ON log WHEN NEW.id >= 0 BEGIN SELECT RAISE(ABORT, 'closed'); END`)
	d.save("log.properties", db.sink("log", "log").With(rig.Props{"errors.tolerance": "all", "insert.mode": "insert", "pk.mode": "none", "pk.fields": ""}))
	d.run("connectors apply log.properties").Expect(0)
	var lines []string
	for i := range 40 {
		lines = append(lines, fmt.Sprintf(`%[1]d|{"id":%[1]d,%[3]s"n":%[2]d}`, i%20, i, strings.Repeat(" ", 900_000)))
	}
	d.produce(w, "log", append(lines, `last|{"id":-1,"n":0}`)...)
	w.rest.Await("/connectors/log/offsets", `"kafka_offset":41`)

	db.exec("DROP TRIGGER closed")
	d.run("connectors replay log --dry-run").Expect(0, "to write 20 superseded 20")
	d.run("connectors replay log --superseded").Expect(0, "written 40")
	d.run("connectors replay log --superseded").Expect(0, "written 0")
	expectEqual(t, "rows, and different ones", db.text("SELECT count(*) || ' ' || count(DISTINCT n) FROM log WHERE id >= 0"), "40 40")
}

func TestCommandsOnACluster(t *testing.T) {
	d := newDesk(t)
	w, db := startStock(d)
	d.run("connectors delete stock").Expect(0)
	var urls []string
	for range 2 {
		props := (&rig.Kafka{Addr: w.kafka}).ClusterProps(t, "cluster")
		d.save("worker.properties", props.With(rig.Props{"offset.storage.partitions": "1"}))
		member := &rig.Worker{Process: rig.Start(t, "millrace", d.command("distributed", "worker.properties")), URL: props["listeners"]}
		member.WaitReady(t)
		urls = append(urls, member.URL)
	}
	d.run("connectors apply stock.properties --url", urls[0]).Expect(0, "created")
	d.run("connectors apply stock.properties --url", urls[1]).Expect(0, "unchanged")
	d.run("check worker.properties").Expect(0, "group cluster has 2 Millrace workers", "stock (sink): can run")
	d.save("own.properties", db.source("own").With(rig.Props{"table.whitelist": "stock", "offsets.storage.topic": "own-offsets"}))
	d.run("check worker.properties own.properties").Expect(0, "no offset is stored")
	d.run("topics list --bootstrap-server", w.kafka).Expect(0, "cluster-offset").Lacks("own-offsets")

	want := ""
	for i, url := range urls { // one of which does not run the task
		db.exec("UPDATE rule SET most = 10")
		d.produce(w, "stock", fmt.Sprintf(`%[1]d|{"id":%[1]d,"n":11}`, i))
		apitest.Client{T: t, URL: url}.Await("/connectors/stock/offsets", fmt.Sprint(`"kafka_offset":`, i+1))
		db.exec("UPDATE rule SET most = 100")
		d.run("connectors replay stock --url", url).Expect(0, "written 1")
		want = strings.TrimSpace(fmt.Sprint(want, " ", i, ":11"))
		expectEqual(t, "the table", db.text(stockRows), want)
	}
}
