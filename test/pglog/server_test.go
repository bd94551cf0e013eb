//go:build integration

package pglog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestTLSAndFailoverSlot(t *testing.T) {
	t.Parallel()
	server, authority := rig.StartPostgres(t, logical()), tlstest.NewAuthority(t, "authority")
	identity := authority.Issue(t, "127.0.0.1")
	info, err := os.Stat(server.DataDir)
	rig.Must(t, err)
	owner, _ := info.Sys().(*syscall.Stat_t)
	for name, text := range map[string]string{"server.crt": identity.CertPEM(), "server.key": identity.KeyPEM(t)} {
		path := filepath.Join(server.DataDir, name)
		rig.Must(t, os.WriteFile(path, []byte(text), 0o600))
		rig.Must(t, os.Chown(path, int(owner.Uid), int(owner.Gid)))
	}
	db := openOn(t, server)
	db.Exec("ALTER SYSTEM SET ssl = on")
	db.Exec("SELECT pg_reload_conf()")
	db.await("current_setting('ssl') = 'on'")
	db.Exec("CREATE TABLE a (id int PRIMARY KEY, note text)")

	config := rig.Props{"database.sslmode": "verify-full", "database.sslrootcert": tlstest.File(t, tlstest.NewAuthority(t, "other").CertPEM()), "slot.failover": "true"}
	contains(t, db.check(config), "is not trusted")
	run := db.start(config.With(rig.Props{"database.sslrootcert": tlstest.File(t, authority.CertPEM())}))
	db.Exec("INSERT INTO a SELECT n, repeat('x', CASE n WHEN 2000 THEN 3000000 ELSE 100 END) FROM generate_series(1, 3000) n")
	if n := len(field(expect(t, run, "a", ids("c", 1, 3000))[1999], "after.note").Text()); n != 3_000_000 {
		t.Errorf("the large value has %d bytes", n)
	}
	db.await(db.ofSlot("failover AND (SELECT ssl FROM pg_stat_ssl WHERE pid = active_pid)"))
}

// A commit that waits for a standby is in the log before queries see it. A chunk read then would undo it.
func TestChunkWaitsUntilStreamedCommitsShow(t *testing.T) {
	t.Parallel()
	db := openOn(t, rig.StartPostgres(t, logical().With(rig.Props{"synchronous_standby_names": "absent", "synchronous_commit": "local"})))
	db.Fill("a", 1, true)
	run, _ := db.Listen(t, nil)
	writer, committed := db.pg.Connect(t), make(chan error)
	go func() {
		_, err := writer.Exec(t.Context(), "SET synchronous_commit = on; UPDATE a SET n = 1")
		committed <- err
	}()
	expect(t, run, "a", "u1")
	db.Signal("execute-snapshot", `{"data-collections": ["@.a"]}`)
	db.await("EXISTS (SELECT FROM pg_stat_activity WHERE application_name LIKE 'millrace%' AND query LIKE '%txid_snapshot_xip%')")
	db.Exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	rig.Must(t, <-committed)
	if n := field(expect(t, run, "a", "u1 r1")[1], "after.n").Int(); n != 1 {
		t.Errorf("the chunk has n = %d", n)
	}
}

func TestSnapshotLocks(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"none": "b", "shared": "a b c"} {
		db, locked, host := open(t), "", &plugintest.Host{}
		for _, table := range []string{"a", "b", "c"} {
			db.Fill(table, 9, true)
		}
		host.OnEmit = func(batch *plugin.Batch) {
			if locked == "" && len(logcapture.Of("b", batch.Records)) > 0 {
				locked = db.text(`SELECT string_agg(DISTINCT relname, ' ') FROM pg_locks l JOIN pg_class c ON c.oid = relation JOIN pg_database d ON d.oid = database
					WHERE length(relname) = 1 AND datname = current_database()`)
			}
		}
		run := db.Start(t, rig.Props{"snapshot.locking.mode": mode, "max.batch.size": "1"}, host)
		if logcapture.AwaitLog(run, "Streaming from", 1); locked != want {
			t.Errorf("under %s, %q are locked while b is read", mode, locked)
		}
	}
}

func TestSignalTopic(t *testing.T) {
	t.Parallel()
	db, kafka := open(t), servers.Kafka(t)
	db.Fill("a", 3, true)
	name := db.pg.Name
	kafka.CreateTopic(t, name+"-signal", 1)
	config := db.worker(kafka, rig.Props{"snapshot.mode": "no_data", "signal.enabled.channels": "kafka", "signal.kafka.groupId": name})
	signal := &kgo.Record{Topic: name + "-signal", Key: []byte(name), Value: []byte(`{"type": "execute-snapshot", "data": {"data-collections": ["public.a"]}}`)}
	rig.Must(t, kafka.Client(t).ProduceSync(t.Context(), signal).FirstErr())
	worker := rig.StartMillraceWorker(t, config)
	worker.Eventually(t, "the rows, and the signal's commit", func() error {
		offsets, err := kafka.Admin.FetchOffsets(t.Context(), name)
		if committed, _ := offsets.Lookup(signal.Topic, 0); err != nil || committed.At != 1 {
			return fmt.Errorf("the group is at %d: %w", committed.At, err)
		}
		return kafka.HasRecords(name+".public.a", 3)
	})
}
