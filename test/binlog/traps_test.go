//go:build integration

package binlog_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

func member(run *plugintest.Run, key string) string {
	v, _ := logcapture.Offset(run.Stored()).Get(key)
	return strings.Trim(v.String(), `"`)
}

func TestPurgedLog(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]rig.Props{"by GTIDs": nil, "by position": noGTIDs()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := openOn(t, rig.StartMySQL(t, settings))
			db.Fill("a", 1, true)
			db.Fill("noise", 0, true)
			quiet := rig.Props{"table.include.list": ".*a"}
			first := db.start(quiet)
			db.Exec("INSERT INTO noise VALUES (1, 0)")
			db.purge()
			first.Await("an idle offset in the new file", func() bool { return member(first, "file") == "binlog.000002" })

			second := db.start(quiet, first)
			db.Exec("INSERT INTO a VALUES (2, 0)")
			logcapture.Expect(t, second, "a", "c2")
			db.server.Restart(t)
			db.conn = db.my.Connect(t)
			db.Exec("INSERT INTO a VALUES (3, 0)")
			logcapture.Expect(t, second, "a", "c2 c3")
			second.Stop()

			db.Exec("INSERT INTO a VALUES (4, 0)")
			db.purge()
			logcapture.Contains(t, db.launch(quiet, second).AwaitFailure(), "binlog_expire_logs_seconds", "snapshot.mode=when_needed")
			logcapture.Expect(t, db.start(quiet.With(rig.Props{"snapshot.mode": "when_needed"}), second), "a", "r1 r2 r3 r4")
		})
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	db, replica := openOn(t, rig.StartMySQL(t, nil)), rig.StartMySQL(t, rig.Props{"server_id": "2"})
	there := rig.Props{"database.port": fmt.Sprint(replica.Port)}
	db.Fill("a", 1, true)
	first := db.start(nil)
	db.Exec("SET gtid_next = 'AUTOMATIC:tagged'")
	db.Exec("INSERT INTO a VALUES (2, 0)")
	records := logcapture.Expect(t, first, "a", "r1 c2")
	logcapture.Contains(t, logcapture.Field(records[1], "source.gtid").Text(), db.text("SELECT @@server_uuid")+":tagged:1")
	first.Stop()
	logcapture.Contains(t, db.launch(there, first).AwaitFailure(), "it is another server")

	db.Exec("ALTER TABLE a ADD note TEXT")
	db.Exec("INSERT INTO a VALUES (3, 0, 'new')")
	replica.Database("").Exec(t, fmt.Sprintf("FLUSH BINARY LOGS; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1; "+
		"START REPLICA USER = '%s' PASSWORD = '%s'; DO WAIT_FOR_EXECUTED_GTID_SET('%s', 60); STOP REPLICA; RESET REPLICA ALL",
		db.server.Port, rig.MySQLUser, rig.MySQLPassword, db.text("SELECT @@gtid_executed")))
	replica.Database(db.my.Name).Exec(t, "INSERT INTO a VALUES (4, 0, 'promoted')")
	second := db.start(there, first)
	logcapture.Expect(t, second, "a", "c3 c4")
	third := db.start(there, second)
	replica.Database(db.my.Name).Exec(t, "DELETE FROM a WHERE id = 4")
	logcapture.Contains(t, logcapture.Field(logcapture.Expect(t, third, "a", "d4 -4")[0], "before.note").Text(), "promoted")

	positional := there.With(rig.Props{"gtid.ignore.on.recovery": "true"})
	logcapture.Contains(t, db.launch(positional, first).AwaitFailure(), "is of another server", "gtid_mode=ON")
	fourth := db.start(positional, third)
	replica.Database(db.my.Name).Exec(t, "DELETE FROM a WHERE id = 3")
	logcapture.Expect(t, fourth, "a", "d3 -3")
	logcapture.Contains(t, member(fourth, "gtids"), ":tagged:1-3")
}

func TestChangesWithoutWholeRowsStopTheTask(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"binlog_format = 'STATEMENT'":               "binlog_format=ROW",
		"binlog_row_image = 'MINIMAL'":              "binlog_row_image=FULL",
		"binlog_row_value_options = 'PARTIAL_JSON'": "binlog_row_value_options=''",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			db := open(t)
			db.Exec("CREATE TABLE a (id INT PRIMARY KEY, j JSON); CREATE TABLE other LIKE a; INSERT INTO a VALUES (1, JSON_OBJECT('n', 1, 'long', REPEAT('x', 200)))")
			only := rig.Props{"table.include.list": ".*a"}
			run := db.start(only)
			db.my.Exec(t, "SET "+setting+"; REPLACE INTO other SELECT * FROM a; UPDATE other SET j = JSON_SET(j, '$.n', 2)")
			db.Exec("INSERT INTO a (id) VALUES (2)")
			logcapture.Expect(t, run, "a", "r1 c2")
			db.my.Exec(t, "SET "+setting+"; UPDATE a x SET j = JSON_SET(j, '$.n', 2) WHERE id = 1")
			db.Exec("INSERT INTO a (id) VALUES (3)")
			logcapture.Contains(t, run.AwaitFailure(), db.my.Name+".a", want, "event.processing.failure.handling.mode=warn")
			after := db.start(only.With(rig.Props{"event.processing.failure.handling.mode": "warn"}), run)
			logcapture.Expect(t, after, "a", "c3")
			logcapture.Contains(t, after.Log(), "Skipped changes")
		})
	}
}

func TestXA(t *testing.T) {
	inBothModes(t, func(t *testing.T, db *database) {
		xid := func(name string) string { return "'" + db.my.Name + name + "'" }
		prepare := func(name, statement string) {
			db.my.Exec(t, fmt.Sprintf("XA START %s; %s; XA END %[1]s; XA PREPARE %[1]s", xid(name), statement))
		}
		db.Fill("a", 0, true)
		prepare("early", "INSERT INTO a VALUES (1, 0)")
		first := db.start(nil)
		prepare("undone", "INSERT INTO a VALUES (2, 0)")
		before := first.AwaitIdle()
		prepare("kept", "INSERT INTO a"+values(10, 15))
		prepare("dropped", "INSERT INTO a VALUES (3, 0)")
		db.Exec("XA ROLLBACK " + xid("undone"))
		db.Exec("XA COMMIT " + xid("early"))
		db.Exec(fmt.Sprintf("XA START %s; INSERT INTO a VALUES (4, 0); XA END %[1]s; XA COMMIT %[1]s ONE PHASE", xid("short")))
		records := logcapture.Expect(t, first, "a", "c1 c4")
		if shown := member(first, "pos"); len(before) > 0 || member(first, "file") == logcapture.Field(records[1], "source.file").Text() && number(shown) > logcapture.Field(records[1], "source.pos").Int() {
			t.Errorf("Java would resume at %s, after prepared rows", shown)
		}
		first.Stop()

		db.Exec("XA ROLLBACK " + xid("dropped"))
		db.Exec("XA COMMIT " + xid("kept"))
		host := first.Next()
		host.CrashAfter = 1
		second := db.Start(t, rig.Props{"max.batch.size": "2"}, host)
		if err := second.AwaitFailure(); !errors.Is(err, plugintest.ErrCrashed) || logcapture.Summary(second.Records()) != "c10 c11" {
			t.Fatalf("%v, after %s", err, logcapture.Summary(second.Records()))
		}
		third := db.start(nil, second)
		logcapture.Expect(t, third, "a", "c12 c13 c14 c15")
		if _, waits := logcapture.Offset(third.Stored()).Get("millrace_xa"); waits {
			t.Errorf("the offset is still %v", logcapture.Offset(third.Stored()))
		}
	})
}

func number(text string) (n int64) {
	_, _ = fmt.Sscan(text, &n)
	return n
}

// The server logs what was rolled back to a savepoint if the transaction also wrote a table without transactions.
func TestRollbackToSavepoint(t *testing.T) {
	t.Parallel()
	db := openOn(t, plainServer(t))
	db.Exec("CREATE TABLE a (id INT PRIMARY KEY, body LONGTEXT); CREATE TABLE old (id INT) ENGINE = MyISAM")
	run := db.start(nil)
	db.Exec("BEGIN; INSERT INTO a VALUES (1, ''); SAVEPOINT outer_one; INSERT INTO a VALUES (2, REPEAT('x', 400000)); SAVEPOINT `Inner`; " +
		"INSERT INTO a VALUES (3, REPEAT('y', 400000)); INSERT INTO old VALUES (9); ROLLBACK TO `inner`; INSERT INTO a VALUES (4, 'z'); COMMIT")
	records := logcapture.Expect(t, run, "a", "c1 c2 c4")
	logcapture.Expect(t, run, "old", "c9")
	if body := logcapture.Field(records[1], "after.body").Text(); body != strings.Repeat("x", 400000) {
		t.Errorf("the held row has %d bytes", len(body))
	}
}

func TestLostHistory(t *testing.T) {
	inBothModes(t, func(t *testing.T, db *database) {
		db.Fill("a", 1, true)
		first := db.start(nil)
		logcapture.Expect(t, first, "a", "r1")
		first.Stop()
		db.Exec("INSERT INTO a VALUES (2, 0)")
		recovery := rig.Props{"snapshot.mode": "recovery"}
		logcapture.Contains(t, db.Start(t, nil, &plugintest.Host{Positions: first.Stored()}).AwaitFailure(), "snapshot.mode=recovery")
		logcapture.Contains(t, db.launch(recovery).AwaitFailure(), "there is none")
		second := db.Start(t, recovery, &plugintest.Host{Positions: first.Stored()})
		logcapture.Expect(t, second, "a", "c2")
		third := db.start(nil, second)
		db.Exec("ALTER TABLE a RENAME COLUMN n TO renamed")
		db.Exec("INSERT INTO a VALUES (3, 0)")
		logcapture.Expect(t, third, "a", "c3")
		logcapture.Contains(t, db.Start(t, recovery, &plugintest.Host{Positions: first.Stored()}).AwaitFailure(), "was redefined at")
	})
}

func TestDefinitionsThatTheHistoryLacks(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	db.Fill("_a_new", 0, true)
	config := rig.Props{"table.include.list": `.*\.a`, "schema.history.internal.store.only.captured.tables.ddl": "true"}
	first := db.start(config)
	// As tools for online changes do it.
	db.Exec("ALTER TABLE _a_new ADD note TEXT; RENAME TABLE a TO _a_old, _a_new TO a; INSERT INTO a VALUES (1, 0, 'swapped')")
	logcapture.Contains(t, logcapture.Field(logcapture.Expect(t, first, "a", "c1")[0], "after.note").Text(), "swapped")
	db.Exec("SET sql_log_bin = 0; ALTER TABLE a ADD unlogged INT; SET sql_log_bin = 1; INSERT INTO a VALUES (2, 0, '', 7)")
	logcapture.Contains(t, logcapture.Field(logcapture.Expect(t, first, "a", "c1 c2")[1], "after.unlogged").Int(), "7")
	first.Stop()

	db.Exec("SET sql_log_bin = 0; ALTER TABLE a DROP unlogged; SET sql_log_bin = 1; INSERT INTO a VALUES (3, 0, ''); ALTER TABLE a RENAME COLUMN note TO remark; INSERT INTO a VALUES (4, 0, '')")
	logcapture.Contains(t, db.launch(config, first).AwaitFailure(), "is redefined later", "inconsistent.schema.handling.mode=warn")
	logcapture.Expect(t, db.start(config.With(rig.Props{"inconsistent.schema.handling.mode": "warn"}), first), "a", "c4")
}

func TestStatementsThatCannotBeFollowed(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	db.Fill("other", 0, true)
	config := rig.Props{"table.include.list": `.*\.a`, "include.schema.changes": "true"}
	run := db.start(config)
	unfollowable := func(table string) {
		db.Exec(fmt.Sprintf("SET sql_log_bin = 0; ALTER TABLE %s ADD unlogged INT; SET sql_log_bin = 1; ALTER TABLE %[1]s DROP unlogged", table))
	}
	unfollowable("other")
	db.user("SELECT")
	db.Exec("INSERT INTO a VALUES (1, 0)")
	logcapture.Expect(t, run, "a", "c1")
	if shown := fmt.Sprint(run.Records(), run.OwnTopics().Topic("history").Messages()); strings.Contains(shown, "IDENTIFIED") {
		t.Error("an account's statement is in a topic")
	}
	unfollowable("a")
	db.Exec("INSERT INTO a VALUES (2, 0)")
	logcapture.Contains(t, run.AwaitFailure(), db.my.Name+".a", "skip.unparseable.ddl=true")
	logcapture.Expect(t, db.start(config.With(rig.Props{"schema.history.internal.skip.unparseable.ddl": "true"}), run), "a", "c2")
}

func TestLockingModes(t *testing.T) {
	t.Parallel()
	server := rig.StartMySQL(t, nil) // an extended lock stops every writer
	for _, c := range []struct{ mode, rights string }{
		{"extended", neededRights}, {"minimal", "SELECT, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT"}, {"minimal_percona", neededRights + ", LOCK TABLES"}, {"none", "SELECT, REPLICATION SLAVE, REPLICATION CLIENT"},
	} {
		db := openOn(t, server)
		db.Fill("a", 50, true)
		var held error
		tried, host := false, &plugintest.Host{}
		host.OnEmit = func(batch *plugin.Batch) {
			if !tried && len(batch.Records) > 0 {
				tried = true
				_, held = db.conn.ExecContext(t.Context(), "SET lock_wait_timeout = 1; UPDATE a SET n = 1 WHERE id = 50")
			}
		}
		run := db.Start(t, db.user(c.rights).With(rig.Props{"snapshot.locking.mode": c.mode, "max.batch.size": "5", "millrace.snapshot.chunk.size": "10"}), host)
		logcapture.AwaitLog(run, "Streaming from", 1)
		db.Exec("INSERT INTO a VALUES (51, 0)")
		run.Await("the stream", func() bool { return strings.HasSuffix(logcapture.Summary(run.Records()), "c51") })
		records := run.Records()
		if copied := logcapture.Replay(records[:50]); (held != nil) != (c.mode == "extended") || len(copied) != 50 || copied[50] != 0 || held == nil && logcapture.Summary(records[50:]) != "u50 c51" {
			t.Errorf("%s: the write got %v, and the records are %s", c.mode, held, logcapture.Summary(records))
		}
		run.Stop()
	}
}

func TestValidation(t *testing.T) {
	t.Parallel()
	db := openOn(t, rig.StartMySQL(t, rig.Props{"binlog_ignore_db": "test2"}))
	db.Fill("a", 0, true)
	check := func(more rig.Props) plugin.Faults {
		faults, err := plugintest.NewSource(t, db.Type, db.Config.With(more)).Check(t.Context())
		rig.Must(t, err)
		return faults
	}
	// Each fault holds the statements that fix it.
	fix := func(more rig.Props, want ...string) {
		t.Helper()
		logcapture.Contains(t, check(more), want...)
		for _, statement := range want {
			db.Exec(statement)
		}
		if faults := check(more); len(faults) > 0 {
			t.Errorf("after %v: %v", want, faults)
		}
	}
	fix(db.user("USAGE"), "GRANT REPLICATION CLIENT, REPLICATION SLAVE, SELECT, RELOAD ON *.* TO `test1`@`%`")
	db.Exec("REVOKE SELECT ON *.* FROM test1; GRANT SELECT (id) ON a TO test1")
	fix(rig.Props{"database.user": "test1"}, "GRANT SELECT ON `test1`.`a` TO `test1`@`%`")
	db.Exec("SET GLOBAL binlog_format = 'MIXED', GLOBAL binlog_row_image = 'NOBLOB', GLOBAL binlog_row_value_options = 'PARTIAL_JSON'")
	logcapture.Contains(t, db.launch(nil).AwaitFailure(), "binlog_format=MIXED")
	fix(nil, "SET PERSIST binlog_format = 'ROW'", "SET PERSIST binlog_row_image = 'FULL'", "SET PERSIST binlog_row_value_options = ''")
	fix(rig.Props{"signal.data.collection": "test1.signals"}, "CREATE TABLE `test1`.`signals` (id VARCHAR(42) PRIMARY KEY, type VARCHAR(32) NOT NULL, data VARCHAR(2048))")

	db.Exec("CREATE TABLE people (email VARCHAR(80) PRIMARY KEY)")
	logcapture.Contains(t, check(rig.Props{"column.mask.with.3.chars": "test1.people.email"}), "which is in the key", "column.mask.hash")

	db.server.NewDatabase(t).Exec(t, "CREATE TABLE unlogged (id INT)")
	logcapture.Contains(t, check(rig.Props{"database.include.list": "test2"}), "does not log database test2")
	logcapture.Contains(t, check(rig.Props{"database.password": "wrong"}), "refused the login")
	logcapture.Contains(t, check(rig.Props{"database.ssl.mode": "verify_ca"}), "database.hostname")
	if faults := check(rig.Props{"database.ssl.mode": "verify_ca", "database.ssl.truststore": db.server.DataDir + "/ca.pem"}); len(faults) > 0 {
		t.Error(faults)
	}
}

// DDL on a table that has been copied goes ahead. DDL on the one in hand waits, and no row is lost over it.
func TestDDLDuringACopy(t *testing.T) {
	t.Parallel()
	db := openOn(t, rig.StartMySQL(t, nil))
	db.Fill("a", 1, true)
	db.Fill("b", 200, true)
	altered, host := make(chan struct{}), &plugintest.Host{}
	alter := sync.OnceFunc(func() {
		db.Exec("SET lock_wait_timeout = 30; ALTER TABLE a ADD free INT")
		go func() {
			defer close(altered)
			db.Exec("ALTER TABLE b ADD note TEXT")
		}()
	})
	host.OnEmit = func(batch *plugin.Batch) {
		if len(logcapture.Of("b", batch.Records)) > 0 {
			alter()
		}
	}
	run := db.Start(t, rig.Props{"snapshot.max.threads": "3", "millrace.snapshot.chunk.size": "10", "max.batch.size": "2", "snapshot.lock.timeout.ms": "1000"}, host)
	logcapture.AwaitLog(run, "Streaming from", 1)
	<-altered
	db.Exec("INSERT INTO b VALUES (201, 0, 'new')")
	run.Await("every row", func() bool { return len(logcapture.Replay(logcapture.Of("b", run.Records()))) == 201 })
}
