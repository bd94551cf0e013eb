//go:build integration

package replicate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// example runs the commands of a README, on free ports.
type example struct {
	t      *testing.T
	dir    string
	source end
	broker string
}

func (e example) runSQL(file string) {
	text, err := os.ReadFile(filepath.Join(e.dir, file))
	rig.Must(e.t, err)
	_, err = e.source.Exec(string(text))
	rig.Must(e.t, err)
}

func (e example) start(env []string, files ...string) *rig.Process {
	cmd := rig.Millrace(e.t, append([]string{"dev", "--data", e.t.TempDir(), "--kafka-port", e.broker, "--port", "0", "--registry-port", "0", "--sql-port", "0",
		"--worker", "worker.properties"}, files...)...)
	cmd.Dir, cmd.Env = e.dir, append(os.Environ(), env...)
	for name, key := range map[string]string{"HOST": "hostname", "PORT": "port", "DATABASE": "dbname", "USER": "user", "PASSWORD": "password"} {
		cmd.Env = append(cmd.Env, "PG_"+name+"="+e.source.capture["database."+key])
	}
	return rig.Start(e.t, "millrace", cmd)
}

func TestExamples(t *testing.T) {
	t.Parallel()
	server := logicalPostgres(t)
	open := func(t *testing.T, name string) example {
		return example{t, filepath.Join(rig.Root(t), "examples", name), postgres(t, server), fmt.Sprint(rig.FreePort(t))}
	}
	await := func(t *testing.T, worker *rig.Process, db end, query, want string) {
		worker.Eventually(t, want, func() error {
			var got string
			err := db.QueryRow(query).Scan(&got)
			if err == nil && got != want {
				return fmt.Errorf("it is %s", got)
			}
			return err
		})
	}
	t.Run("replication", func(t *testing.T) {
		e, mirror := open(t, "replication"), mysql(t, servers.MySQL(t))
		e.runSQL("library.sql")
		worker := e.start([]string{"MYSQL_URL=" + mirror.login["connection.url"], "MYSQL_USER=" + rig.MySQLUser, "MYSQL_PASSWORD=" + rig.MySQLPassword},
			"library-source.properties", "mirror-sink.properties")
		await(t, worker, mirror, "SELECT group_concat(title, ' ', price ORDER BY id) FROM books", "Water Wheels 18.50,Stone and Grain 24.00")
		_, err := e.source.Exec("DELETE FROM books WHERE id = 1; ALTER TABLE books ADD shelf text; UPDATE books SET shelf = 'B4'")
		rig.Must(t, err)
		await(t, worker, mirror, "SELECT group_concat(title, ' ', coalesce(shelf, '-')) FROM books", "Stone and Grain B4")
	})
	t.Run("outbox", func(t *testing.T) {
		e := open(t, "outbox")
		e.runSQL("tables.sql")
		worker := e.start(nil, "outbox-source.properties")
		await(t, worker, e.source, "SELECT count(*) FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE slot_name = 'tickets' AND state = 'streaming'", "1")
		e.runSQL("sell.sql")
		out := rig.Output(t, rig.Millrace(t, "topics", "consume", "--bootstrap-server", "127.0.0.1:"+e.broker, "--topic", "outbox.event.ticket",
			"--from-beginning", "--max-messages", "1", "--property", "print.key=true"), nil)
		if got := strings.TrimSpace(string(out)); got != "7\t"+`{"seat":"C12"}` {
			t.Errorf("the event is %s", got)
		}
	})
}
