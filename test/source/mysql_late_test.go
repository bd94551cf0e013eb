//go:build integration

package source_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	autoTable = `CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, at timestamp(6) NOT NULL DEFAULT now(6), whole datetime NOT NULL DEFAULT now(), KEY (at));
		CREATE VIEW v AS SELECT DISTINCT * FROM t;`
	addRow = "INSERT INTO t () VALUES ();"

	uncommittedRows = "uncommitted rows"
)

// eachBarrier runs a test with and without sight of the metadata locks, and names the blocker that each reports.
func eachBarrier(t *testing.T, test func(t *testing.T, db mysqlDatabase, blocker string)) {
	for seesLocks, blocker := range map[lockSight]string{true: "the transaction of thread", false: uncommittedRows} {
		t.Run(fmt.Sprint("sees locks ", seesLocks), func(t *testing.T) {
			db := newMySQL(t, seesLocks)
			if !seesLocks { // with sight, a query would wait for the other tests' writers
				t.Parallel()
			}
			db.Exec(autoTable + addRow)
			test(t, db, blocker)
		})
	}
}

// Row 2 is written before row 3, and commits after the sources have seen row 3.
func TestMySQLLateCommit(t *testing.T) {
	for name, steps := range map[string][3]string{
		"plain":    {"BEGIN;" + addRow, "DO 1", "COMMIT"},
		"prepared": {"XA START '%s';" + addRow, "XA END '%s'; XA PREPARE '%s'", "XA COMMIT '%s'"},
	} {
		t.Run(name, func(t *testing.T) {
			eachBarrier(t, func(t *testing.T, db mysqlDatabase, blocker string) {
				named := strings.NewReplacer("%s", db.my.Name).Replace
				var runs []*plugintest.Run
				for _, options := range []config{
					nil, inMode("timestamp"), {"mode": "timestamp+incrementing", "timestamp.column.name": "whole"},
					{"query": "SELECT * FROM t UNION SELECT * FROM t", "topic.prefix": "q"}, {"table.types": "VIEW", "mode": "timestamp", "timestamp.column.name": "at"},
				} {
					runs = append(runs, db.Start(options))
				}
				expect := func(ids ...int64) {
					t.Helper()
					for _, run := range runs {
						jdbctest.Expect(t, run, ids...)
					}
				}
				expect(1)
				slow := db.session()
				slow(named(steps[0]))
				db.Exec(addRow)
				for _, run := range runs {
					awaitBlocker(run, blocker)
				}
				slow(named(steps[1]))
				db.Exec("UPDATE t SET whole = whole WHERE id = 3; DO SLEEP(1.5)") // the barrier holds up no writer, and does not tire
				for _, run := range runs {
					if got := jdbctest.IDs(run.Records()); len(got) != 1 {
						t.Errorf("got rows %v before the commit", got)
					}
				}
				slow(named(steps[2]))
				expect(1, 2, 3)
			})
		})
	}
}

// A statement takes its stamp when it begins, and may then wait for a lock for any time before it writes.
func TestMySQLStatementThatWritesLate(t *testing.T) {
	eachBarrier(t, func(t *testing.T, db mysqlDatabase, blocker string) {
		if blocker == uncommittedRows {
			blocker = "GRANT SELECT ON performance_schema.metadata_locks TO `" + db.my.Name + "`@`%`"
		}
		query := config{"query": "SELECT * FROM `t`", "topic.prefix": "q", "mode": "timestamp", "timestamp.column.name": "at"}
		runs := []*plugintest.Run{db.Start(inMode("timestamp")), db.Start(query)}
		for _, run := range runs {
			jdbctest.Expect(t, run, 1)
		}
		gate := db.my.Name
		db.Exec("DO GET_LOCK('" + gate + "', 0)")
		var slow errgroup.Group
		slow.Go(func() error {
			_, err := db.my.Open(t).Exec("INSERT INTO t (id) VALUES (1 + GET_LOCK(?, 600))", gate)
			return err
		})
		runs[0].Await("the statement to begin", func() bool {
			return len(db.column("SELECT id FROM information_schema.processlist WHERE db = database() AND state = 'User lock'")) > 0
		})
		db.Exec("INSERT INTO t (id) VALUES (3)")
		for _, run := range runs {
			awaitBlocker(run, blocker)
		}
		db.Exec("DO RELEASE_LOCK('" + gate + "')")
		rig.Must(t, slow.Wait())
		for _, run := range runs {
			jdbctest.Expect(t, run, 1, 2, 3)
		}
	})
}

func TestMySQLSaysWhereARowCanBeMissed(t *testing.T) {
	db := newMySQL(t, false)
	db.Exec(autoTable + addRow)
	expect := func(words string, options config) {
		t.Helper()
		advice := db.Source(options).(interface {
			Advise(context.Context) plugin.Faults
		}).Advise(t.Context())
		if (len(advice) > 0) != (words != "") || !strings.Contains(advice.Error(), words) {
			t.Errorf("%v: the advice is %q, want %q", options, advice.Error(), words)
		}
		run := db.Start(options)
		jdbctest.Expect(t, run, 1)
		run.Await("the status", func() bool {
			return (run.WaitingFor() != "") == (words != "") && strings.Contains(run.WaitingFor(), words)
		})
	}
	const grant = "GRANT SELECT ON performance_schema.metadata_locks"
	expect("", nil)
	expect("", config{"query": "SELECT id, 1 AS version FROM " + db.my.Name + ".t", "topic.prefix": "q"})
	expect(grant, config{"query": "SELECT t.id FROM t JOIN v ON true", "topic.prefix": "q"})
	expect(grant, config{"table.types": "VIEW"})
	expect("", config{"table.types": "VIEW", "mode": "timestamp", "timestamp.column.name": "at", "timestamp.delay.interval.ms": "1"})

	db.Exec("SET GLOBAL read_only = ON")
	defer db.Exec("SET GLOBAL read_only = OFF")
	expect("a replica", nil)
}

func TestMySQLIDsWithoutAGapGoOn(t *testing.T) {
	db := newMySQL(t, true)
	db.Exec(autoTable + addRow)
	run := db.Start(nil)
	jdbctest.Expect(t, run, 1)
	idle := db.session()
	idle("BEGIN; UPDATE t SET whole = whole WHERE id = 1")
	db.Exec(addRow + addRow + "INSERT INTO t (id) VALUES (9)")
	jdbctest.Expect(t, run, 1, 2, 3)
	idle("COMMIT")
	jdbctest.Expect(t, run, 1, 2, 3, 9)
}

// The server's clock is not in db.timezone, so its stamps look hours old or hours ahead.
func TestMySQLServerInAnotherZone(t *testing.T) {
	for _, zone := range []string{"-08:00", "+09:00"} {
		db := newMySQL(t, true)
		db.Exec(autoTable + "SET time_zone = '" + zone + "'")
		var runs []*plugintest.Run
		for _, column := range []string{"at", "whole"} {
			runs = append(runs, db.Start(config{"mode": "timestamp", "timestamp.column.name": column, "connection.sessionVariables": "time_zone='" + zone + "'"}))
		}
		before := time.Now().Add(-time.Second)
		db.Exec(strings.Repeat(addRow+"DO SLEEP(0.1);", 5))
		for _, run := range runs {
			if at := run.AwaitRecords(5)[0].Value.Items()[1].Time(); at.Before(before) || at.After(time.Now()) {
				t.Errorf("in %s, a TIMESTAMP of %v is read as %v", zone, before, at)
			}
		}
	}
}

// Writers commit out of order and roll back, while sources in each mode are restarted.
func TestMySQLConcurrentWriters(t *testing.T) {
	eachBarrier(t, func(t *testing.T, db mysqlDatabase, _ string) {
		var writers errgroup.Group
		for seed := range uint64(6) {
			conn, random := db.my.Connect(t), rand.New(rand.NewPCG(seed, 1))
			writers.Go(func() error {
				for range 60 {
					pause := random.Float64() * 0.02
					if random.IntN(40) == 0 { // longer than the time that a barrier gives a statement
						pause = 1.5
					}
					end := []string{"ROLLBACK", "COMMIT"}[min(1, random.IntN(8))]
					if _, err := conn.ExecContext(t.Context(), fmt.Sprintf("BEGIN; %s DO SLEEP(%f); %s", addRow, pause, end)); err != nil {
						return err
					}
				}
				return nil
			})
		}
		configs := []config{
			inMode("incrementing"), inMode("timestamp"), {"mode": "timestamp+incrementing", "timestamp.column.name": "whole"},
			{"query": "SELECT * FROM t", "topic.prefix": "q", "mode": "incrementing"},
		}
		followWriters(t, db.Database, configs, 2*time.Second, &writers, func() []int64 { return db.column("SELECT id FROM t ORDER BY id") })
	})
}
