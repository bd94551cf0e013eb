//go:build integration

// Package roundtrip sends every column type through the binary, between all pairs of databases.
//
// A table goes from its database to a topic, to a table that the sink creates in another, to a
// second topic, and back to a table like the first. Its own database then compares the two.
// One more copy goes straight home from the first topic.
// A value that the other database cannot hold must be refused, and never arrive changed.
package roundtrip

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

const west = "America/Los_Angeles"

func TestRoundTrip(t *testing.T) {
	var all []*database
	for _, open := range databases() {
		if d := open(t); d != nil {
			d.createTable(t, "rt_original")
			d.fill(t, "rt_original")
			all = append(all, d)
		}
	}
	for _, c := range []struct{ format, zone string }{{"json", "UTC"}, {"avro", west}} {
		t.Run(c.format, func(t *testing.T) {
			w := worker{format: c.format, zone: c.zone, port: strconv.Itoa(rig.FreePort(t)), registryPort: strconv.Itoa(rig.FreePort(t))}
			var trips []trip
			for _, home := range all {
				topic := home.name + ".rt_original"
				w.addSource(home, "rt_original", home.name+".")
				straight := trip{home: home, name: fmt.Sprintf("rt_%s_%s", c.format, home.name)}
				straight.addReturn(t, &w, topic)
				trips = append(trips, straight)
				for _, away := range all {
					trip := trip{home, away, fmt.Sprintf("rt_%s_%s_%s", c.format, home.name, away.name)}
					w.addSink(away, topic, trip.name, rig.Props{"auto.create": "true", "errors.tolerance": "all", "fields.whitelist": home.travellers()})
					w.addSource(away, trip.name, "")
					trip.addReturn(t, &w, trip.name)
					trips = append(trips, trip)
				}
			}
			w.start(t)
			for _, trip := range trips {
				t.Run(trip.name, func(t *testing.T) { trip.check(t, &w) })
			}
		})
	}
}

// trip is one table's way there and back. Its name is that of the table and the topic in between.
type trip struct {
	// away is nil on the trip that goes straight home.
	home, away *database
	name       string
}

// travellers lists the columns that go through other databases.
func (d *database) travellers() string {
	var names []string
	for i, c := range d.columns {
		if !c.direct {
			names = append(names, fmt.Sprint("c", i))
		}
	}
	return strings.Join(names, ",")
}

func (p trip) addReturn(t *testing.T, w *worker, topic string) {
	p.home.createTable(t, p.name+"_back")
	w.addSink(p.home, topic, p.name+"_back", nil)
}

func (p trip) check(t *testing.T, w *worker) {
	cells := p.home.cells()
	w.Eventually(t, "the last row", func() error {
		w.requireRunning(t, "read-"+p.home.name+".rt_original", "write-"+p.name, "read-"+p.name, "write-"+p.name+"_back")
		return p.home.sql.QueryRow(fmt.Sprintf(`SELECT "id" FROM "%s_back" WHERE "id" = %d`, p.name, len(cells))).Scan(new(int))
	})
	want, got := p.home.read(t, "rt_original"), p.home.read(t, p.name+"_back")
	if last := len(cells); !slices.Equal(got[last], want[last]) {
		t.Errorf("the row of NULL came back as %v", got[last])
	}
	for id, c := range cells {
		what := fmt.Sprintf("%s %.60s", p.home.columns[c.column].typeName, c.sql)
		switch held := p.away == nil || c.needs&p.away.lacks == 0; {
		case p.away != nil && (p.home.columns[c.column].direct || c.needs&p.away.unchecked != 0):
		case !want[id][c.column].Valid:
			t.Errorf("%s is NULL", what)
		case got[id] == nil && held:
			t.Errorf("%s did not come back", what)
		case got[id] == nil:
		case !slices.Equal(got[id], want[id]):
			t.Errorf("%s came back as %.80q, not %.80q", what, got[id][c.column].String, want[id][c.column].String)
		case !held:
			t.Errorf("%s came back, though %s is said not to hold it", what, p.away.name)
		}
	}
}

// worker gathers the connectors of one "millrace dev".
type worker struct {
	*rig.Process
	format, zone, port, registryPort string
	connectors                       []rig.Props
}

func (w *worker) add(d *database, name string, props rig.Props) {
	props = d.props.With(props).With(rig.Props{"name": name, "db.timezone": w.zone})
	if w.format == "avro" {
		props = props.With(rig.Props{
			"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": "http://127.0.0.1:" + w.registryPort,
		})
	}
	w.connectors = append(w.connectors, props)
}

// addSource reads a table that need not exist yet.
func (w *worker) addSource(d *database, table, topicPrefix string) {
	w.add(d, "read-"+topicPrefix+table, rig.Props{
		"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "table.include.list": `(.*\.)?` + table, "topic.prefix": topicPrefix,
		"mode": "incrementing", "incrementing.column.name": "id", "poll.interval.ms": "200", "table.poll.interval.ms": "1000",
	})
}

func (w *worker) addSink(d *database, topic, table string, more rig.Props) {
	w.add(d, "write-"+table, rig.Props{
		"connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "topics": topic, "table.name.format": table,
		"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id",
	}.With(more))
}

func (w *worker) start(t *testing.T) {
	cmd := rig.Millrace(t, "dev", "--data", t.TempDir(), "--kafka-port", "0", "--port", w.port, "--sql-port", "0", "--registry-port", w.registryPort,
		"--worker", rig.Props{"consumer.metadata.max.age.ms": "500"}.File(t))
	for _, connector := range w.connectors {
		cmd.Args = append(cmd.Args, connector.File(t))
	}
	cmd.Env = append(cmd.Environ(), "TZ="+west)
	w.Process = rig.Start(t, "millrace", cmd)
}

// requireRunning spares the test a long wait for rows that cannot come.
func (w *worker) requireRunning(t *testing.T, connectors ...string) {
	for _, name := range connectors {
		response, err := http.Get("http://127.0.0.1:" + w.port + "/connectors/" + name + "/status")
		if err != nil { // it is not listening yet
			return
		}
		status, _ := io.ReadAll(response.Body)
		if response.Body.Close(); strings.Contains(string(status), `"FAILED"`) {
			t.Fatalf("%s", status)
		}
	}
}
