//go:build integration

package sink

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

// rows returns records with the ids from 0 and one text, enough of them for COPY.
func rows(topic, text string) (records []data.Record) {
	for id := range 150 {
		records = append(records, suite.Record(topic, suite.Struct("id", data.TypeInt64, "v", data.TypeString), id, text))
	}
	return records
}

func TestPostgresKindsOfTable(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE TABLE parted (id bigint PRIMARY KEY, v text) PARTITION BY HASH (id);
		CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE TABLE base (id bigint PRIMARY KEY, v text);
		CREATE VIEW seen AS SELECT * FROM base;
		CREATE TABLE computed (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text GENERATED ALWAYS AS ('b') STORED);
		CREATE SCHEMA sales;
		CREATE TABLE sales.orders (id bigint, v text, PRIMARY KEY (id) INCLUDE (v))`)
	views := suite.Props{"table.types": "TABLE,VIEW"}
	for _, table := range []string{"parted", "seen", "computed", "sales.orders"} {
		f.Write(f.Task(views), rows(table, "a")...)
		f.Write(f.Task(views, suite.Upserts()), rows(table, "b")...)
		f.Expect("SELECT count(*), min(id), min(v) FROM "+table, "150,0,b")
	}
	f.Write(f.Task(suite.Automatic(), suite.Props{"table.name.format": "sales.${topic}"}), rows("a.b", "a")...)
	f.Write(f.Task(suite.Automatic()), rows("server.sales.orders", "a")...)
	f.Expect(`SELECT (SELECT count(*) FROM sales."a.b"), (SELECT count(*) FROM "server.sales.orders")`, "150,150")

	long := strings.Repeat("n", 64)
	f.Fails(plugin.ClassFatal, "63 bytes", f.Task(suite.Automatic()), rows(long, "a")...)
	f.Refuses(0, "63 bytes", f.Task(suite.Automatic()), suite.Record("base", suite.Struct(long, data.TypeInt64), 1))
}

func TestPostgresTriggersSeeEveryWrite(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, v text); CREATE TABLE history (n serial, v text)")
	task := f.Task(suite.Upserts())
	write := func(id int, text string) data.Record { return rows("t", text)[id] }
	f.Write(task, write(0, "before"))
	f.Exec(`CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF length(NEW.v) > 1 THEN RAISE 'will not have %', NEW.v; END IF;
			INSERT INTO history (v) VALUES (NEW.v); RETURN NULL; END $$;
		CREATE TRIGGER note AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note()`)
	f.Write(task, write(1, "a"), write(2, "b"), write(1, "c"), write(1, "d"))
	f.Refuses(1, "P0001", task, write(3, "e"), write(4, suite.Secret))
	f.Expect("SELECT v FROM history ORDER BY n", "a b c d")
}

// Binary COPY would take the bytes of one eight-byte type for another.
func TestPostgresNoticesAChangeOfType(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (id bigint, v numeric(9,3))")
	task := f.Task()
	f.Write(task, rows("t", "1.125")...)
	f.Exec("TRUNCATE t; ALTER TABLE t ALTER id TYPE float8")
	f.Write(task, rows("t", "1.125")...)
	f.Expect("SELECT max(id) FROM t", "149")
	f.Exec("TRUNCATE t; ALTER TABLE t ALTER v TYPE numeric(9,2)")
	f.Refuses(0, "rounded", task, rows("t", "1.125")...)
}

func TestPostgresRights(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE ROLE clerk LOGIN PASSWORD '"+rig.PostgresPassword+"'", "CREATE TABLE t (id bigint PRIMARY KEY, v text); GRANT INSERT ON t TO clerk",
		"ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (v = 'mine')")
	clerk := suite.Props{"connection.user": "clerk", "topics": "t"}
	f.Faults("", clerk)
	f.Faults("[SELECT UPDATE DELETE] on table public.t", clerk, suite.Replica())
	f.Faults("grant CREATE", clerk, suite.Automatic(), suite.Props{"topics": "new"})
	f.Faults("refused the login", clerk, suite.Props{"connection.password": "wrong"})

	f.Fails(plugin.ClassFatal, "permission denied", f.Task(clerk, suite.Upserts()), rows("t", "mine")...)
	f.Fails(plugin.ClassFatal, "permission denied", f.Task(clerk, suite.Automatic()), rows("new", "mine")...)
	f.Fails(plugin.ClassFatal, "row-level security", f.Task(clerk), rows("t", suite.Secret)...)
	f.Write(f.Task(clerk), rows("t", "mine")...)
	f.Expect("SELECT count(*) FROM t", "150")
}

func TestPostgresOutages(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, v text)")
	for _, mode := range []suite.Props{nil, suite.Upserts()} {
		f.Fails(plugin.ClassOutage, "read-only", f.Task(mode, suite.Props{"connection.options": "-c default_transaction_read_only=on"}), rows("t", "a")...)

		task := f.Task(mode, suite.Props{"connection.options": "-c lock_timeout=200"})
		holder, err := f.SQL.Begin()
		rig.Must(t, err)
		_, err = holder.Exec("INSERT INTO t VALUES (100)")
		rig.Must(t, err)
		f.Fails(plugin.ClassOutage, "55P03", task, rows("t", "a")...)
		rig.Must(t, holder.Rollback())
	}
	// A trigger stands in for the server, since a full disk cannot be had here and a deadlock picks its own victim.
	f.Exec(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE USING ERRCODE = NEW.v; END $$;
		CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail()`)
	for _, state := range []string{"53100", "40P01"} {
		f.Fails(plugin.ClassOutage, state, f.Task(), rows("t", state)...)
	}
	f.Expect("SELECT count(*) FROM t", "0")
}

func TestPostgresDeferredConstraint(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (id bigint, v text CONSTRAINT once UNIQUE INITIALLY DEFERRED)")
	task := f.Task()
	f.Fails(plugin.ClassBadRecord, `"once"`, task, rows("t", suite.Secret)...)
	f.Write(task, rows("t", suite.Secret)[0])
	f.Fails(plugin.ClassBadRecord, `"once"`, task, rows("t", suite.Secret)[1])
	f.Expect("SELECT count(*) FROM t", "1")
}

func TestPostgresReplansAsATableGrows(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE TABLE t (id bigint PRIMARY KEY) WITH (autovacuum_enabled = false); CREATE TABLE scans (n bigint); ANALYZE t;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO scans SELECT pg_stat_get_xact_numscans('t_pkey'::regclass); RETURN NULL; END $$;
		CREATE TRIGGER note AFTER DELETE ON t EXECUTE FUNCTION note()`)
	task := f.Task(suite.Replica())
	for id := range 20 { // enough for the server to settle on a plan
		f.Write(task, suite.Tombstone("t", id))
	}
	f.Exec("INSERT INTO t SELECT generate_series(1, 50000); TRUNCATE scans")
	rig.Eventually(t, "a delete to use the index", func() error {
		if f.Write(task, suite.Tombstone("t", 1)); f.Query("SELECT max(n) FROM scans") == "0" {
			return errors.New("it reads the whole table")
		}
		return nil
	})
}

func TestPostgresManySchemas(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (c0 int, c1 int, c2 int, c3 int, c4 int, c5 int, c6 int, c7 int, c8 int, c9 int)")
	task := f.Task()
	for mask := 1; mask <= 600; mask++ { // more statements than a connection keeps prepared
		var fields, values []any
		for bit := range 10 {
			if mask>>bit&1 == 1 {
				fields, values = append(fields, fmt.Sprint("c", bit), data.TypeInt64), append(values, 1)
			}
		}
		f.Write(task, suite.Record("t", suite.Struct(fields...), values...))
	}
	f.Expect("SELECT count(*), sum(c0) FROM t", "600,300")
}
