// Package commands_test runs check, preview and connectors as their users do.
package commands_test

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// TestMain puts this test binary on the PATH as the millrace command.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"millrace": func() { millrace.Main() }})
}

// desk is a folder in which commands run.
type desk struct {
	t   *testing.T
	dir string
	env []string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	return &desk{t: t, dir: t.TempDir()}
}

func (d *desk) command(args ...string) *exec.Cmd {
	cmd := exec.Command("millrace", args...)
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), d.env...)
	return cmd
}

// run takes arguments that are parted by spaces, and then others as they are.
func (d *desk) run(words string, more ...string) rig.Result {
	d.t.Helper()
	return rig.Run(d.t, d.command(append(strings.Fields(words), more...)...))
}

func (d *desk) write(name, text string) {
	d.t.Helper()
	path := filepath.Join(d.dir, name)
	rig.Must(d.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (d *desk) save(name string, props rig.Props) {
	d.t.Helper()
	text, err := os.ReadFile(props.File(d.t))
	rig.Must(d.t, err)
	d.write(name, string(text))
}

// dev is a running millrace dev.
type dev struct {
	*rig.Process
	rest            apitest.Client
	kafka, registry string
}

// startDev starts a worker, which becomes the one that commands call.
func (d *desk) startDev(args ...string) *dev {
	d.t.Helper()
	p := rig.Start(d.t, "millrace dev", d.command(append([]string{"dev", "--kafka-port", "0", "--port", "0", "--registry-port", "0", "--data", d.t.TempDir()}, args...)...))
	p.WaitForLog(d.t, "\nData ")
	at := regexp.MustCompile(`Kafka +(\S+)\nConnect REST +(\S+)\nSchema Registry +(\S+)`).FindStringSubmatch(p.Log())
	d.env = append(d.env, "MILLRACE_URL="+at[2])
	return &dev{p, apitest.Client{T: d.t, URL: at[2]}, at[1], at[3]}
}

// produce writes lines of key|value.
func (d *desk) produce(w *dev, topic string, lines ...string) {
	d.t.Helper()
	cmd := d.command("topics", "produce", "--bootstrap-server", w.kafka, "--topic", topic, "--property", "parse.key=true", "--property", "key.separator=|")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	rig.Run(d.t, cmd).Expect(0)
}

// database is a SQLite file.
type database struct {
	t   *testing.T
	db  *sql.DB
	url string
}

func (d *desk) database(name, statements string) database {
	path := filepath.Join(d.dir, name)
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	rig.Must(d.t, err)
	d.t.Cleanup(func() { _ = db.Close() })
	opened := database{d.t, db, "jdbc:sqlite:" + path}
	opened.exec(statements)
	return opened
}

func (db database) exec(statements string) {
	db.t.Helper()
	_, err := db.db.Exec(statements)
	rig.Must(db.t, err)
}

func (db database) text(query string) (text string) {
	db.t.Helper()
	rig.Must(db.t, db.db.QueryRow("SELECT coalesce(("+query+"), '')").Scan(&text))
	return text
}

const threeOrders = `CREATE TABLE orders (id INTEGER PRIMARY KEY, product TEXT, card TEXT);
	INSERT INTO orders VALUES (1, 'tea', '4000-1'), (2, 'café', '4000-2'), (3, 'rye', '4000-3')`

func (db database) source(name string) rig.Props {
	return rig.Props{
		"name": name, "connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "connection.url": db.url,
		"mode": "incrementing", "incrementing.column.name": "id", "topic.prefix": name + ".", "poll.interval.ms": "20",
	}
}

func (db database) sink(name, topic string) rig.Props {
	return rig.Props{
		"name": name, "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "connection.url": db.url, "topics": topic,
		"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id",
		"key.converter": "StringConverter", "value.converter": "JsonConverter", "value.converter.schemas.enable": "false",
	}
}

func expectEqual(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %s\nwant %s", what, got, want)
	}
}
