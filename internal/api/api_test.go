package api_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/plugin"
)

type props = map[string]string

func with(base, more props) props {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func start(t *testing.T, config props, extra ...plugin.Plugin) *apitest.Worker {
	t.Helper()
	return apitest.Start(t, append(millrace.Plugins(), extra...), config)
}

// shop makes a SQLite database with a table of three orders.
func shop(t *testing.T, path string) {
	db, err := sql.Open("sqlite", path)
	apitest.Must(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY NOT NULL, item TEXT); INSERT INTO orders VALUES (1,'a'),(2,'b'),(3,'c')`)
	apitest.Must(t, err)
}

func ordersSource(path string) props {
	return props{
		"connector.class": "JdbcSourceConnector", "connection.url": "jdbc:sqlite:" + path, "table.whitelist": "orders",
		"mode": "incrementing", "incrementing.column.name": "id", "topic.prefix": "shop.", "poll.interval.ms": "50",
	}
}

// freeAddress is a loopback address that nothing listened on a moment ago.
func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	apitest.Must(t, err)
	defer l.Close()
	return l.Addr().String()
}

func TestBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	good := ordersSource(filepath.Join(t.TempDir(), "shop.db"))
	w.Expect(201, "POST /connectors", map[string]any{"name": "offsets", "initial_state": "STOPPED", "config": good})
	before := w.Do("GET /connectors?expand=info&expand=status", nil).Body

	named := func(name string) any { return map[string]any{"name": name, "config": good} }
	crowded := func(options int) props {
		config := maps.Clone(good)
		for i := range options {
			config[fmt.Sprint("ssl.key", i)] = ""
		}
		return config
	}
	for _, c := range []struct {
		code    int
		request string
		body    any
		says    string
	}{
		{413, "POST /connectors", `{"name":"` + strings.Repeat("a", 1<<20) + `"}`, "limit of 1048576 bytes"},
		{400, "POST /connectors", `{"config":` + strings.Repeat("[", 500_000), "nested more than"},
		{400, "POST /connectors", "{\"name\":\"\xff\"}", "not valid JSON"},
		{400, "POST /connectors", `{} {}`, "not valid JSON"},
		{400, "POST /connectors", "", "must be a JSON object"},
		{400, "POST /connectors", named(".."), "name:"},
		{400, "POST /connectors", named("/"), "name:"},
		{400, "POST /connectors", named("a\nb"), "control characters"},
		{400, "POST /connectors", named(strings.Repeat("n", 2000)), "at most"},
		{400, "PUT /connectors/%FF/config", good, "UTF-8"},
		{400, "PUT /connectors/a%00b/config", good, "control characters"},
		{400, "PUT /connectors/offsets/config", crowded(25_000), "the limit is"},
		{400, "PUT /connectors/offsets/config", crowded(19_000), "19000 error(s)"},
		{400, "PUT /connectors/offsets/config", with(good, props{"connector.class": "JdbcSourceConector"}), "did you mean"},
		{400, "PUT /connectors/offsets/config", with(good, props{"connector.class": "io.confluent.connect.s3.S3SinkConnector"}), "use one of"},
		{400, "PUT /connectors/offsets/config", with(good, props{"transforms": strings.Repeat("a", 200_000), "transforms." + strings.Repeat("b", 200_000): ""}), "is invalid"},
		{400, "PATCH /connectors/offsets/config", props{"name": "renamed"}, "cannot be changed"},
		{400, "PATCH /connectors/offsets/offsets", `{"offsets":[{"partition":{"table":"orders"},"ofset":{}}]}`, "the body must be"},
		{400, "PATCH /connectors/offsets/offsets", `{"offsets":[7]}`, "the body must be"},
		{400, "PATCH /connectors/offsets/offsets", `{"offsets":[{"partition":"a","offset":null}]}`, "not valid"},
		{400, "DELETE /connectors//offsets", nil, "empty"},
		{400, "DELETE /connectors/a/../offsets", nil, "empty"},
		{404, "POST /connectors/offsets/tasks/-1/restart", nil, ""},
		{404, "POST /connectors/offsets/tasks/99999999999999999999/restart", nil, ""},
		{404, "PUT /admin/loggers/root", `{"level":{}}`, "not a log level"},
	} {
		var shape struct {
			Code    int    `json:"error_code"`
			Message string `json:"message"`
		}
		reply := w.Expect(c.code, c.request, c.body, c.says)
		if err := json.Unmarshal([]byte(reply.Body), &shape); err != nil || shape.Code != c.code || len(shape.Message) > 20_000 {
			t.Errorf("%s: not Connect's error shape, or %d bytes long: %.200s", c.request, len(shape.Message), reply.Body)
		}
	}
	if after := w.Do("GET /connectors?expand=info&expand=status", nil).Body; after != before {
		t.Errorf("before: %s\nafter: %s", before, after)
	}
}

func TestValidationConnects(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	const validate = "PUT /connector-plugins/JdbcSourceConnector/config/validate"
	path := filepath.Join(t.TempDir(), "shop.db")
	config := with(ordersSource(path), props{"name": "orders"})
	w.Expect(200, validate, config, `"error_count":1`, `"errors":["connection.url: `)
	shop(t, path)
	w.Expect(200, validate, config, `"error_count":0`)
	w.Expect(200, validate, with(config, props{"table.whitelist": "ordres"}), `"errors":["table.whitelist: `, "ordres")
	w.Expect(200, validate, with(config, props{"table.exlude.filter": "x"}), `"definition":{"name":"table.exlude.filter"`, `"error_count":1`)
	w.Expect(200, "GET /connectors", nil, "[]")
}

func TestOutageShowsInStatusHealthAndMetrics(t *testing.T) {
	t.Parallel()
	probes := apitest.Client{T: t, URL: "http://" + freeAddress(t)}
	w := start(t, props{"millrace.metrics.listener": probes.URL, "millrace.auth.file": usersFile(t, "ann=open sesame")})
	admin := w.With("Authorization", basic("ann", "open sesame"))
	dir := t.TempDir()
	admin.Expect(201, "PUT /connectors/in/config", with(ordersSource(filepath.Join(dir, "shop.db")), props{"errors.retry.delay.max.ms": "100"}))

	admin.Await("/connectors/in/status", `"state":"RUNNING"`, `"trace":"retrying since 20`, "cannot open")
	admin.Expect(200, "GET /health", nil, `"status":"healthy"`, "connector in: retrying since")
	probes.Expect(200, "GET /livez", nil)
	probes.Expect(200, "GET /readyz", nil)
	probes.Expect(200, "GET /metrics", nil, `millrace_connector_state{connector="in",state="retrying",type="source"} 1`)
	probes.Expect(404, "GET /connectors", nil)
	probes.Expect(404, "GET /admin/loggers", nil)
	w.Expect(401, "GET /metrics", nil)

	shop(t, filepath.Join(dir, "shop.db"))
	sink := props{"connector.class": "JdbcSinkConnector", "connection.url": "jdbc:sqlite:" + filepath.Join(dir, "copy.db"),
		"topics": "shop.orders", "auto.create": "true", "table.name.format": "copy"}
	const in, out, rejecting = `{connector="in",task="0",type="source"} `, `{connector="out",task="0",type="sink"} `, `{connector="rejecting",task="0",type="sink"} `
	probes.Await("/metrics", "millrace_task_records_total"+in+"3\n", "millrace_task_last_progress_timestamp_seconds"+in)
	admin.Expect(201, "PUT /connectors/out/config", sink)
	admin.Expect(201, "PUT /connectors/rejecting/config", with(sink, props{"value.converter": "LongConverter", "errors.tolerance": "all"}))
	metrics := probes.Await("/metrics", "millrace_task_records_total"+out+"3\n", "millrace_task_backlog_records"+out+"0\n", "millrace_task_lag_seconds"+out,
		"millrace_task_dead_letters_total"+rejecting+"3\n", "millrace_task_errors_total"+rejecting+"3\n", "process_resident_memory_bytes")
	if metrics.Has("millrace_task_bytes_total"+in+"0\n") || metrics.Has("millrace_task_bytes_total"+out+"0\n") {
		t.Errorf("no bytes were counted:\n%s", metrics.Body)
	}
	admin.Await("/health", "Worker has completed startup")

	admin.Expect(204, "DELETE /connectors/rejecting", nil)
	if probes.Do("GET /metrics", nil).Has("rejecting") {
		t.Error("a deleted connector keeps its series")
	}
	w.StopServing()
	probes.Expect(200, "GET /livez", nil)
	probes.Expect(503, "GET /readyz", nil)
}

func TestAnswersWhileKafkaIsDown(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0") // it takes connections and never answers
	apitest.Must(t, err)
	defer silent.Close()
	w := start(t, props{"bootstrap.servers": silent.Addr().String()})
	w.Expect(200, "GET /", nil, `"kafka_cluster_id":null`, `"version":"4.4.0-millrace-`+apitest.Version)
	w.Expect(200, "GET /health", nil)
}

func TestWorkerSettings(t *testing.T) {
	t.Parallel()
	admin := apitest.Client{T: t, URL: "http://" + freeAddress(t)}
	w := start(t, props{
		"admin.listeners": admin.URL, "admin.listeners.https.ssl.keystore.type": "PEM",
		"rest.advertised.host.name": "connect-1", "rest.advertised.port": "80", "topic.tracking.allow.reset": "false",
		"response.http.headers.config": `set X-Frame-Options: DENY, "add Cache-Control: no-cache, no-store", setDate Expires: 1000`,
	})
	w.Expect(201, "PUT /connectors/in/config", ordersSource(filepath.Join(t.TempDir(), "shop.db")))
	w.Expect(200, "GET /connectors/in/status", nil, `"worker_id":"connect-1:80"`)
	w.Expect(403, "PUT /connectors/in/topics/reset", nil)
	header := w.Expect(404, "GET /admin/loggers", nil).Header
	if header.Get("X-Frame-Options") != "DENY" || header.Get("Cache-Control") != "no-cache, no-store" || !strings.HasSuffix(header.Get("Expires"), " GMT") {
		t.Errorf("headers: %v", header)
	}
	admin.Expect(200, "PUT /admin/loggers/io.confluent", props{"level": "DEBUG"}, "io.confluent.connect.jdbc.JdbcSourceConnector")
	admin.Expect(404, "GET /connectors", nil)
}
