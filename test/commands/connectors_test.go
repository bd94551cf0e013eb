package commands_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestApplyChangesOnlyWhatDiffers(t *testing.T) {
	d := newDesk(t)
	w := d.startDev()
	orders := d.database("shop.db", threeOrders).source("orders").With(rig.Props{"connection.password": "first-secret"})
	d.save("all/orders.properties", orders)
	idle, _ := json.Marshal(map[string]any{"name": "a/b c%", "initial_state": "paused", "config": d.database("copy.db", "SELECT 1").sink("a/b c%", "none")})
	d.write("all/idle.json", string(idle))
	d.write("all/schema.sql", "CREATE TABLE t (id int);")
	starts := func() string { return fmt.Sprint(strings.Count(w.Log(), "[orders|0] task starting")) }

	d.run("connectors apply all --dry-run").Expect(0, "orders: would be created")
	d.run("connectors list --json").Expect(0, "[]")
	d.run("connectors apply all").Expect(0, "a/b c%: created orders: created", "schema.sql: passed over")
	d.run("connectors apply all").Expect(0, "a/b c%: unchanged orders: unchanged")
	d.run("connectors list").Expect(0, "NAME TYPE STATE TASKS NOTE a/b c% sink PAUSED 1 paused orders source RUNNING 1 running")
	expectEqual(t, "starts after the same config", starts(), "1")

	d.save("all/orders.properties", orders.With(rig.Props{"connection.password": "second-secret"}))
	d.run("connectors apply all --dry-run").Expect(0, "cannot compare: connection.password")
	d.run("connectors apply all").Expect(0, "orders: updated: a secret").Lacks("-secret")
	d.run("connectors apply all").Expect(0, "orders: unchanged")
	expectEqual(t, "starts after a new secret", starts(), "2")

	d.run("connectors pause orders").Expect(0, "orders: paused")
	d.save("all/orders.properties", orders.With(rig.Props{"batch.max.rows": "7"}))
	d.run("connectors apply all --json").Expect(0, `"result": "updated", "detail": "batch.max.rows"`)
	d.run("connectors status orders").Expect(0, "orders - PAUSED")

	d.save("all/orders.properties", orders.With(rig.Props{"mode": "sideways"}))
	d.run("connectors apply all").Expect(1, "a/b c%: unchanged", `orders: error:`, `"sideways" is not allowed`)
	d.save("all/a.properties", orders.With(rig.Props{"name": "new"}))
	d.save("all/twin.properties", orders)
	d.write("all/broken.json", "{")
	d.run("connectors apply all").Expect(1, "nothing was applied", "broken.json: line 1", "is also the name")
	d.run("connectors status new").Expect(1, "has no connector new")
	d.run("connectors delete", "a/b c%").Expect(0, "deleted")
}

func TestStatesAndOffsets(t *testing.T) {
	d := newDesk(t)
	w := d.startDev()
	db := d.database("shop.db", threeOrders+", (9007199254740993, 'beyond a float', '')")
	d.save("orders.properties", db.source("orders"))
	d.run("connectors apply orders.properties").Expect(0)
	w.rest.Await("/connectors/orders/offsets", "9007199254740993")
	saved := d.run("connectors offsets orders --json").Expect(0, "9007199254740993").Stdout

	d.run("connectors offsets orders --reset").Expect(1, "run millrace connectors stop orders")
	d.run("connectors stop orders ordres").Expect(1, "orders: stopped", "did you mean orders?")
	d.run("connectors stop", "").Expect(1, "name is empty")
	d.run("connectors offsets orders --reset").Expect(0, "has no offsets")
	d.write("offsets.json", "\ufeff"+strings.ReplaceAll(saved, "\n", "\r\n"))
	d.run("connectors offsets orders --set offsets.json").Expect(0, "PARTITION OFFSET", "9007199254740993")
	d.run("connectors resume orders").Expect(0, "orders: running")
	d.run("connectors restart orders --task 0").Expect(0, "restarted")
	d.run("connectors restart orders --task 4").Expect(1, "Task orders-4 not found")
	d.run("__complete connectors pause", "").Expect(0, "orders :4")

	watch := rig.Start(t, "watch", d.command("connectors", "status", "--watch"))
	watch.WaitForLog(t, "RUNNING")
	d.save("broken.properties", db.sink("broken", "orders.orders"))
	d.run("connectors apply broken.properties").Expect(0)
	watch.WaitForLog(t, "FAILED")
	if code := watch.Stop(t); code != 0 {
		t.Errorf("watching ended with %d", code)
	}
	d.run("connectors status").Expect(2, "broken 0 FAILED", "correct pk.fields")
	d.run("connectors status orders --json").Expect(0, `"state": "RUNNING"`)
	d.run("connectors list").Expect(0, "broken sink RUNNING 1 failed failed since")
	d.run("connectors restart broken --failed").Expect(0)

	d.run("connectors list --url", w.registry).Expect(1)
	w.Stop(t)
	d.run("connectors list").Expect(1, "no worker answers at "+w.rest.URL)
}

func TestLoginAndTLS(t *testing.T) {
	d := newDesk(t)
	authority := tlstest.NewAuthority(t, "authority")
	identity := authority.Issue(t, "127.0.0.1")
	const password = "pässwörd-密码"
	d.write("users.properties", "\ufeffjürgen="+password+" \r\n")
	url := "https://" + rig.FreeAddr(t)
	d.save("worker.properties", rig.Props{
		"bootstrap.servers": rig.FreeAddr(t), "key.converter": "StringConverter", "value.converter": "StringConverter", "offset.storage.file.filename": "offsets",
		"listeners": url, "millrace.auth": "basic", "millrace.auth.file": "users.properties", "listeners.https.ssl.keystore.type": "PEM",
		"listeners.https.ssl.keystore.key": identity.KeyPEM(t), "listeners.https.ssl.keystore.certificate.chain": identity.CertPEM(),
	})
	d.save("tls.properties", rig.Props{"ssl.truststore.type": "PEM", "ssl.truststore.certificates": authority.CertPEM()})
	w := rig.Start(t, "millrace", d.command("standalone", "worker.properties", "--log-format", "json"))
	w.WaitForLog(t, " started")
	d.env = []string{"MILLRACE_URL=" + url}

	d.run("connectors list").Expect(1, "certificate")
	d.run("connectors list --config-file tls.properties").Expect(1, "needs a user and password")
	d.run("connectors list --config-file tls.properties -u jürgen -p wrong-one").Expect(1, "does not accept the password").Lacks("wrong-one")
	d.env = append(d.env, "MILLRACE_PASSWORD="+password)
	d.run("connectors list --config-file tls.properties -u jürgen").Expect(0, "no connectors")
	d.env = []string{"MILLRACE_URL=" + strings.Replace(url, "//", "//ops:in-the-url@", 1)}
	d.run("connectors list").Expect(1).Lacks("in-the-url")
	d.run("connectors list --help").Expect(0).Lacks("in-the-url")

	w.Stop(t)
	for line := range strings.Lines(w.Log()) {
		var entry struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Level == "" || entry.Msg == "" {
			t.Errorf("a line of the JSON log: %s", line)
		}
	}
	d.run("standalone worker.properties --log-format xml").Expect(1, "use text or json")
}

func TestHelpCompletionAndVersion(t *testing.T) {
	d := newDesk(t)
	d.run("--version").Expect(0, "millrace version 0.")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		d.run("completion", shell).Expect(0, "__complete")
	}
	commands := []string{"check", "preview", "connectors"}
	for verb := range strings.FieldsSeq("list status apply pause resume stop restart delete offsets replay import") {
		commands = append(commands, "connectors "+verb)
	}
	for _, command := range commands {
		d.run(command+" --help").Expect(0, "Examples: millrace "+command)
	}
}
