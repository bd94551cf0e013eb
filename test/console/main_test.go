//go:build integration

// Package console_test uses the web console of the real binary, in headless Chromium and over HTTP.
package console_test

import (
	"database/sql"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

const jdbcSink = "io.confluent.connect.jdbc.JdbcSinkConnector"

// dev is a running millrace dev.
type dev struct {
	apitest.Client
	kafka, registry string
}

func startDev(t *testing.T, worker rig.Props) dev {
	t.Helper()
	p := rig.Start(t, "millrace dev", rig.Millrace(t, "dev", "--kafka-port", "0", "--port", "0", "--registry-port", "0", "--data", t.TempDir(),
		"--worker", worker.With(rig.Props{"offset.flush.interval.ms": "200"}).File(t)))
	p.WaitForLog(t, "\nData ")
	at := regexp.MustCompile(`Console +\S+\nKafka +(\S+)\nConnect REST +(\S+)\nSchema Registry +(\S+)`).FindStringSubmatch(p.Log())
	return dev{apitest.Client{T: t, URL: at[2]}, at[1], at[3]}
}

func (d dev) create(name string, config rig.Props) {
	d.T.Helper()
	d.Expect(201, "PUT /connectors/"+name+"/config", config)
}

// produce writes lines of key|value.
func (d dev) produce(topic string, lines ...string) {
	d.T.Helper()
	cmd := rig.Millrace(d.T, "topics", "produce", "--bootstrap-server", d.kafka, "--topic", topic, "--property", "parse.key=true", "--property", "key.separator=|")
	rig.Output(d.T, cmd, []byte(strings.Join(lines, "\n")+"\n"))
}

// shop is a SQLite file with a table of orders.
type shop struct {
	t   *testing.T
	db  *sql.DB
	url string
}

func newShop(t *testing.T) shop {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)")
	rig.Must(t, err)
	t.Cleanup(func() { db.Close() })
	s := shop{t, db, "jdbc:sqlite:" + path}
	s.exec("CREATE TABLE orders (id INTEGER PRIMARY KEY NOT NULL, item TEXT NOT NULL); INSERT INTO orders (item) VALUES ('rye'), ('spelt')")
	return s
}

func (s shop) exec(statement string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(statement, args...)
	rig.Must(s.t, err)
}

func (s shop) source(topicPrefix string) rig.Props {
	return rig.Props{
		"connector.class": "JdbcSourceConnector", "connection.url": s.url, "table.whitelist": "orders",
		"mode": "incrementing", "incrementing.column.name": "id", "poll.interval.ms": "100", "topic.prefix": topicPrefix,
	}
}
