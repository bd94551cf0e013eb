//go:build integration

package registry_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/test/rig"
)

// pipelineFormat is a converter, under the name of its serializers in testdata/pipeline.py.
type pipelineFormat struct {
	name    string
	class   string
	options rig.Props
}

func TestTablesFlowThroughTheRegistry(t *testing.T) {
	for _, format := range []pipelineFormat{
		{name: "avro", class: "io.confluent.connect.avro.AvroConverter"},
		{name: "protobuf", class: "io.confluent.connect.protobuf.ProtobufConverter"},
		{name: "json", class: "io.confluent.connect.json.JsonSchemaConverter"},
	} {
		t.Run(format.name, func(t *testing.T) {
			p := newPipeline(t, format)
			items := []item{{1, "Tea", 3.5, new("loose leaf")}, {2, "Käse 🧀", -0.25, nil}, {1 << 40, "", 1e300, new("")}}

			dev := p.start(t)
			p.exchange(t, dev, items, 0)
			schemas := p.schemas(t, dev)
			if !strings.Contains(schemas, `"from-items-value"`) || !strings.Contains(schemas, `"copies-value"`) {
				t.Fatalf("the registry holds %s", schemas)
			}
			if code := dev.Stop(t); code != 0 {
				t.Fatalf("exit code %d", code)
			}

			dev = p.start(t)
			if after := p.schemas(t, dev); after != schemas {
				t.Fatalf("before the restart the registry held\n%s\nand after it\n%s", schemas, after)
			}
			p.exchange(t, dev, append(items, item{1<<40 + 1, "Later", 1, nil}), len(items))
			if after := p.schemas(t, dev); after != schemas {
				t.Fatalf("the same records brought new schemas:\n%s", after)
			}
		})
	}
}

type item struct {
	ID    int64   `json:"id"`
	Name  string  `json:"name"`
	Price float64 `json:"price"`
	Note  *string `json:"note"`
}

// pipeline is millrace dev with a source from the table items, and a sink into the table copies.
type pipeline struct {
	format           pipelineFormat
	db               *sql.DB
	broker, registry string
	args             []string
}

func newPipeline(t *testing.T, format pipelineFormat) *pipeline {
	file := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)")
	rig.Must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec("CREATE TABLE items (id INTEGER PRIMARY KEY NOT NULL, name TEXT NOT NULL, price DOUBLE NOT NULL, note TEXT)")
	rig.Must(t, err)

	port := func() string { return strconv.Itoa(rig.FreePort(t)) }
	kafkaPort, registryPort := port(), port()
	p := &pipeline{format: format, db: db, broker: "127.0.0.1:" + kafkaPort, registry: "http://127.0.0.1:" + registryPort}
	shared := rig.Props{"connection.url": "jdbc:sqlite:" + file, "value.converter": format.class, "value.converter.schema.registry.url": p.registry}
	for key, value := range format.options {
		shared["value.converter."+key] = value
	}
	p.args = []string{
		"dev", "--data", t.TempDir(), "--kafka-port", kafkaPort, "--port", port(), "--sql-port", port(), "--registry-port", registryPort,
		shared.With(rig.Props{
			"name": "source", "connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "table.whitelist": "items",
			"mode": "incrementing", "incrementing.column.name": "id", "topic.prefix": "from-", "poll.interval.ms": "100",
		}).File(t),
		shared.With(rig.Props{
			"name": "sink", "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "topics": "copies", "auto.create": "true",
		}).File(t),
	}
	return p
}

func (p *pipeline) start(t *testing.T) *rig.Process {
	dev := rig.Start(t, "millrace dev", rig.Millrace(t, p.args...))
	p.schemas(t, dev)
	return dev
}

// schemas waits for the registry, and returns all that it holds.
func (p *pipeline) schemas(t *testing.T, dev *rig.Process) string {
	var body []byte
	dev.Eventually(t, "the registry", func() error {
		response, err := http.Get(p.registry + "/schemas")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		return err
	})
	return string(body)
}

// exchange sends items[from:] both ways, and then expects all of items at both far ends.
func (p *pipeline) exchange(t *testing.T, dev *rig.Process, items []item, from int) {
	python := func(action, topic string, count int, stdin []byte) []byte {
		return confluent(t, "pipeline.py", stdin, action, p.format.name, p.broker, p.registry, topic, strconv.Itoa(count))
	}
	for _, i := range items[from:] {
		_, err := p.db.Exec("INSERT INTO items VALUES (?, ?, ?, ?)", i.ID, i.Name, i.Price, i.Note)
		rig.Must(t, err)
	}
	var read []item
	out := python("read", "from-items", len(items), nil)
	if rig.Must(t, json.Unmarshal(out, &read)); !reflect.DeepEqual(read, items) {
		t.Fatalf("Python read %s", out)
	}

	rows, err := json.Marshal(items[from:])
	rig.Must(t, err)
	python("write", "copies", len(items)-from, rows)
	dev.Eventually(t, "the sink's rows", func() error {
		var stored string
		var copies []item
		if err := p.db.QueryRow(`SELECT json_group_array(json_object('id', id, 'name', name, 'price', price, 'note', note) ORDER BY id) FROM copies`).Scan(&stored); err != nil {
			return err
		}
		if rig.Must(t, json.Unmarshal([]byte(stored), &copies)); !reflect.DeepEqual(copies, items) {
			return fmt.Errorf("the table holds %s", stored)
		}
		return nil
	})
}
