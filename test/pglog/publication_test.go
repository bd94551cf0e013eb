//go:build integration

package pglog_test

import (
	"regexp"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

var statements = regexp.MustCompile(`(ALTER|GRANT|CREATE) [^;()]*(\(.*\))?(;|$)|ALTER ROLE \S+ REPLICATION`)

// mend requires faults that have each text, runs the statements in them, and requires that none is left.
func (db *database) mend(config rig.Props, texts ...string) {
	db.t.Helper()
	faults := db.check(config)
	contains(db.t, faults, texts...)
	for _, fault := range faults {
		for _, statement := range statements.FindAllString(regexp.MustCompile(` \(on Amazon.*`).ReplaceAllString(fault.Message, ""), -1) {
			db.Exec(statement)
		}
	}
	if left := db.check(config); len(left) > 0 {
		db.t.Fatalf("after the statements of\n%v\nthere is still\n%v", faults, left)
	}
}

func TestPublishingNeverBreaksKeylessTables(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	db.Exec("CREATE TABLE notes (id int, n int); CREATE TABLE heir () INHERITS (a); INSERT INTO notes VALUES (1, 0); INSERT INTO heir VALUES (9, 0)")
	const writes = "UPDATE notes SET n = n + 1; UPDATE heir SET n = 1"

	contains(t, db.Start(t, nil, &plugintest.Host{}).AwaitFailure(), `ALTER TABLE "public"."notes" REPLICA IDENTITY FULL;`)
	db.Exec(writes)
	if db.text("SELECT count(*) FROM pg_publication") != "0" || db.text(db.ofSlot("slot_name")) != "" {
		t.Error("the refused run left a publication or a slot")
	}

	run := db.start(rig.Props{"table.exclude.list": "public.notes,public.heir"})
	db.Exec(writes)
	expect(t, run, "a", "r1")
	// Tables that come later join the publication once that is harmless, and are copied.
	db.Exec("CREATE TABLE b (id int PRIMARY KEY, n int); INSERT INTO b VALUES (1, 0); CREATE TABLE c (id int, n int); INSERT INTO c VALUES (1, 0)")
	expect(t, run, "b", "r1")
	logcapture.AwaitLog(run, `\"c\" REPLICA IDENTITY FULL`, 1)
	db.Exec("UPDATE b SET n = 1; UPDATE c SET n = 1")
	db.Exec("ALTER TABLE c REPLICA IDENTITY FULL")
	expect(t, run, "c", "r1")
	expect(t, run, "b", "r1 u1")
}

func TestLaterKeylessTablesStayWritable(t *testing.T) {
	t.Parallel()
	for _, config := range []rig.Props{nil, {"snapshot.mode": "no_data"}, {"table.include.list": "public.[ab]"}} {
		db := open(t)
		db.Fill("a", 0, true)
		run := db.start(config)
		db.Exec("CREATE TABLE later (n int); INSERT INTO later VALUES (1); UPDATE later SET n = 2; CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (1)")
		expect(t, run, "b", "r1")
		db.Exec("DELETE FROM later; INSERT INTO b VALUES (2)")
		expect(t, run, "b", "r1 c2")
		run.Stop()
	}
}

func TestKeylessPartitionedTableIsNotPublished(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec("CREATE TABLE whole (id int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (10); ALTER TABLE low REPLICA IDENTITY FULL")
	contains(t, db.check(rig.Props{"publish.via.partition.root": "true"}), "public.whole, which has no primary key")
}

func TestConnectorsShareAPublication(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	db.Fill("b", 1, true)
	first, other := db.stop(db.start(rig.Props{"table.include.list": "public.a"})), db.pg.Connect(t)
	exec(t, other, "BEGIN; ALTER PUBLICATION dbz_publication ADD TABLE b")
	run := db.Start(t, nil, first.Next())
	logcapture.AwaitLog(run, "Running ALTER PUBLICATION", 1)
	exec(t, other, "COMMIT")
	expect(t, run, "b", "r1")
}

func TestTableThatOthersPublishIsCopied(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	first := db.stop(db.start(nil))
	db.Fill("b", 1, true)
	db.Exec("ALTER PUBLICATION dbz_publication ADD TABLE b")
	// A table that is published from its birth needs no copy.
	db.Exec("CREATE TABLE c (id int PRIMARY KEY); ALTER PUBLICATION dbz_publication ADD TABLE c; INSERT INTO c VALUES (1)")
	second := db.start(nil, first)
	expect(t, second, "c", "c1")
	expect(t, second, "b", "r1")
	expect(t, second, "a", "")
	expect(t, db.start(nil, db.stop(second)), "b", "")
}

func TestNewTableStreamsFromItsFirstRow(t *testing.T) {
	t.Parallel()
	db := open(t)
	run := db.start(rig.Props{"publication.autocreate.mode": "all_tables"})
	db.Exec("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1); DELETE FROM a; DROP TABLE a")
	if records := expect(t, run, "a", "c1 d1 -1"); records[2].Key.IsNull() {
		t.Error("a table that has been dropped since lost its key")
	}
}

func TestUnpublishedTable(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	db.Exec("CREATE PUBLICATION dbz_publication FOR TABLE a")
	first := db.stop(db.start(nil))
	db.Fill("b", 2, true)
	second := db.Start(t, nil, first.Next())
	contains(t, second.AwaitFailure(), "publication.name: lacks captured tables")
	db.mend(nil, `ALTER PUBLICATION "dbz_publication" ADD TABLE ONLY "public"."b";`)
	expect(t, db.start(nil, second), "b", "r1 r2")
}

// What a transaction wrote before its table was published is not in the stream, so the copy must wait for it.
func TestCopyOfAJoiningTableWaitsForItsWriters(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	db.Fill("b", 0, true)
	first, writer := db.stop(db.start(rig.Props{"table.include.list": "public.a"})), db.pg.Connect(t)
	exec(t, writer, "BEGIN; INSERT INTO b VALUES (1, 0)")
	run := db.Start(t, nil, first.Next())
	run.Await("the wait", func() bool { return run.WaitingFor() != "" })
	exec(t, writer, "COMMIT")
	run.Await("the row", func() bool { return len(logcapture.Of("b", run.Records())) > 0 })
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec(`CREATE TABLE whole (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (10);
		CREATE TABLE high PARTITION OF whole DEFAULT; INSERT INTO whole VALUES (1, 0), (11, 0)`)
	contains(t, db.check(rig.Props{"table.include.list": "public.whole"}), "publish.via.partition.root=true")
	apart := db.start(nil)
	together := db.start(rig.Props{"publish.via.partition.root": "true", "publication.name": "Via root's", "slot.name": db.pg.Name + "_root"})
	db.Exec("INSERT INTO whole VALUES (2, 0), (12, 0)")
	expect(t, apart, "high", "r11 c12")
	expect(t, apart, "whole", "")
	expect(t, together, "whole", "r1 r11 c2 c12")
	expect(t, together, "low", "")
}

func TestIdentitiesAreSet(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec("CREATE TABLE a (id int, n int); INSERT INTO a VALUES (1, 5)")
	contains(t, db.check(rig.Props{"replica.identity.autoset.values": "public.a:NOTHING"}), "refuse every UPDATE")
	run := db.start(rig.Props{"replica.identity.autoset.values": "public.[a]:full"})
	db.Exec("UPDATE a SET n = 6")
	if before := field(expect(t, run, "a", "r1 u1")[1], "before.n"); before.Int() != 5 {
		t.Errorf("before has %v", before)
	}
}

func TestCheckGivesTheStatements(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec(`CREATE ROLE plain LOGIN PASSWORD 'plain'; CREATE SCHEMA shop; CREATE TABLE shop.a (id int PRIMARY KEY); INSERT INTO shop.a VALUES (1)`)
	config := rig.Props{"database.user": "plain", "database.password": "plain"}
	db.mend(config, `ALTER ROLE "plain" REPLICATION`, "GRANT USAGE ON SCHEMA", "GRANT SELECT ON", "CREATE PUBLICATION")
	db.Exec("ALTER TABLE shop.a ENABLE ROW LEVEL SECURITY")
	db.mend(config, "BYPASSRLS")
	run := db.start(config)
	db.Exec("INSERT INTO shop.a VALUES (2)")
	expect(t, run, "a", "r1 c2")

	contains(t, db.check(rig.Props{"database.password": "wrong"}), "refused the login", "database.password")
	contains(t, db.check(rig.Props{"signal.data.collection": "shop.signals"}), `CREATE TABLE "shop"."signals"`)
	contains(t, db.check(rig.Props{"column.mask.with.3.chars": "shop.a.id"}), "is in the key and is not text")
	db.Exec("CREATE UNLOGGED TABLE shop.b (id int PRIMARY KEY)")
	contains(t, db.check(nil), `ALTER TABLE "shop"."b" SET LOGGED;`)
}

func TestWrongWALLevel(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, nil)
	db := openOn(t, server)
	const fix = "ALTER SYSTEM SET wal_level = logical;"
	contains(t, db.check(nil), fix)
	contains(t, db.Start(t, nil, &plugintest.Host{}).AwaitFailure(), fix)
	db.Exec(fix)
	server.Stop(t)
	if _, err := plugintest.NewSource(t, db.Type, db.Config).Check(t.Context()); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
		t.Errorf("a stopped server gives %v", err)
	}
	server.Start(t)
	if faults := db.check(nil); len(faults) > 0 {
		t.Error(faults)
	}
}
