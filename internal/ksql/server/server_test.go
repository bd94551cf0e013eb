package server_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/server/sqltest"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

type object = map[string]any

const sacks = "CREATE STREAM sacks (id STRING KEY, kilos INT) WITH (KAFKA_TOPIC='sacks', VALUE_FORMAT='JSON', PARTITIONS=1);"

func start(t *testing.T, props map[string]string) (*sqltest.Kafka, *sqltest.Server) {
	t.Parallel()
	kafka := sqltest.StartKafka(t)
	return kafka, kafka.Start(props)
}

func http2(s *sqltest.Server) apitest.Client {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols}
	s.T.Cleanup(transport.CloseIdleConnections)
	return apitest.Client{T: s.T, URL: s.URL, HTTP: &http.Client{Transport: transport}}
}

// open starts a request, and returns what reads its response line by line, and at its end "".
func open(c apitest.Client, path string, body io.Reader) (next func() string, hangUp func() error) {
	if c.HTTP == nil {
		c.HTTP = &http.Client{}
	}
	request, err := http.NewRequestWithContext(c.T.Context(), http.MethodPost, c.URL+path, body)
	apitest.Must(c.T, err)
	response, err := c.HTTP.Do(request)
	apitest.Must(c.T, err)
	lines := bufio.NewScanner(response.Body)
	return func() string {
		lines.Scan()
		apitest.Must(c.T, lines.Err())
		return lines.Text()
	}, response.Body.Close
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got = regexp.MustCompile(`(transient_[A-Z]+)_\d+`).ReplaceAllString(got, "$1"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStatementsGiveKsqlDBsBodies(t *testing.T) {
	_, s := start(t, nil)
	same(t, s.Expect(200, "POST /ksql", object{"ksql": "SET 'auto.offset.reset'='earliest';" + sacks + "INSERT INTO sacks VALUES ('a', 1);"}).Body,
		`[{"@type":"currentStatus","statementText":"`+sacks+`","warnings":[],"commandId":"stream/`+"`SACKS`"+`/create",`+
			`"commandStatus":{"status":"SUCCESS","message":"Stream created","queryId":null},"commandSequenceNumber":1}]`)
	same(t, s.Expect(200, "POST /ksql", object{"ksql": "LIST STREAMS;", "commandSequenceNumber": 1, "streamsProperties": nil}).Body,
		`[{"@type":"streams","statementText":"LIST STREAMS;","warnings":[],"streams":[`+
			`{"type":"STREAM","name":"SACKS","topic":"sacks","keyFormat":"KAFKA","valueFormat":"JSON","isWindowed":false}]}]`)
	s.Expect(200, "POST /ksql", object{"ksql": "DESCRIBE ${s};", "sessionVariables": object{"s": "sacks"}},
		`"fields":[{"name":"ID","schema":{"type":"STRING","fields":null,"memberSchema":null},"type":"KEY"},`)
	s.Expect(200, "GET /status/stream/%60SACKS%60/create", nil, `"status":"SUCCESS"`)
	s.Expect(200, "GET /status", nil, "SACKS")
	s.Await("/info", `"ksqlServiceId":"test","serverStatus":"RUNNING"`)
	s.Await("/healthcheck", `"commandRunner":{"isHealthy":true}`, `"isHealthy":true,"serverState"`)

	s.Expect(400, "POST /ksql", object{"ksql": "SHOW TYPES; DROP STREAM nothing;"},
		`"@type":"statement_error","error_code":40001`, `"statementText":"DROP STREAM nothing;","entities":[{"@type":"type_list"`)
	s.Expect(400, "POST /ksql", object{"ksql": "DROP STREAM sacks; SELECT * FROM sacks;"}, `"error_code":40002`, `"entities":[]`)
	s.Expect(400, "POST /ksql", object{"ksql": "DROP STREAM sacks; SHOW STREMS;"}, `"error_code":40001`, "STREAMS")
	s.SQL("DESCRIBE sacks;")
	s.Expect(417, "POST /ksql", object{"ksql": "ASSERT NOT EXISTS TOPIC sacks TIMEOUT 1 MILLISECOND;"}, `"error_code":41700`)
	s.Expect(503, "POST /ksql", object{"ksql": "SHOW TYPES;", "commandSequenceNumber": 9}, `"error_code":50301`)
	s.Expect(400, "POST /query", object{"ksql": "SHOW TYPES;"}, "/ksql")
	s.Expect(400, "POST /ksql", `{"ksql": 5}`, `"@type":"generic_error","error_code":40000`)
	s.Expect(400, "POST /ksql", `{"ksql"`, "not valid JSON")
	s.Expect(413, "POST /ksql", object{"ksql": strings.Repeat(" ", 1<<20)}, `"error_code":41300`)
	s.Expect(413, "POST /ksql", object{"ksql": strings.Repeat("SHOW TYPES;", 5001)}, "the limit is 5000")
	s.Expect(400, "POST /ksql", object{"ksql": strings.Repeat("ASSERT TOPIC '${v}';", 100), "sessionVariables": object{"v": strings.Repeat("x", 100_000)}}, "variables add more")
	many := object{}
	for n := range 50_000 {
		many[fmt.Sprint("v", n)] = n
	}
	s.Expect(400, "POST /ksql", object{"ksql": "SHOW TYPES;", "sessionVariables": many}, "at most 256")
	s.Expect(405, "GET /ksql", nil, `"error_code":40500`)
	s.Expect(404, "GET /connectors", nil, `"error_code":40400`)
}

func TestRowsInEachLayout(t *testing.T) {
	_, s := start(t, nil)
	s.SQL(sacks + "INSERT INTO sacks VALUES ('a', 1); INSERT INTO sacks VALUES ('b', 2);")
	const header = `{"queryId":null,"columnNames":["ID","KILOS"],"columnTypes":["STRING","INTEGER"]}`
	pull := object{"sql": "SELECT * FROM sacks;"}
	for _, c := range []apitest.Client{s.Client, http2(s)} {
		same(t, c.Expect(200, "POST /query-stream", pull).Body, header+"\n"+`["a",1]`+"\n"+`["b",2]`+"\n")
		same(t, c.With("Accept", "application/json").Expect(200, "POST /query-stream", pull).Body, "["+header+`,["a",1],["b",2]]`)
		same(t, c.Expect(200, "POST /query", object{"ksql": "SELECT * FROM sacks EMIT CHANGES LIMIT 1;", "streamsProperties": object{"ksql.streams.auto.offset.reset": "earliest"}}).Body,
			`[{"header":{"queryId":"transient_SACKS","schema":"`+"`ID` STRING, `KILOS` INTEGER"+`"}},`+"\n"+`{"row":{"columns":["a",1]}},`+"\n"+`{"finalMessage":"Limit Reached"}]`+"\n")
	}
	s.Expect(200, "POST /query-stream", object{"sql": `SELECT 1.50, 1E10, SQRT(-1E0), TO_BYTES('hi', 'utf8'), CAST('2026-03-01T08:00:00' AS TIMESTAMP),
		CAST('2026-03-01' AS DATE), STRUCT(a := ARRAY[true, NULL], m := MAP(7 := 'x"')) FROM sacks LIMIT 1;`},
		`[1.50,1.0E10,"NaN","aGk=","2026-03-01T08:00:00.000","2026-03-01",{"A":[true,null],"M":{"7":"x\""}}]`)
}

func TestAPushQueryMissesNothingAfterItsHeaderAndCanBeEnded(t *testing.T) {
	kafka, s := start(t, map[string]string{"ksql.max.push.queries": "1"})
	s.SQL(sacks + "INSERT INTO sacks VALUES ('before', 0);")
	const push = `{"sql":"SELECT kilos FROM sacks EMIT CHANGES;"}`
	for n, c := range []apitest.Client{s.Client, http2(s), s.Client, http2(s), s.Client} {
		next, hangUp := open(c, "/query-stream", strings.NewReader(push))
		var header struct{ QueryID string }
		apitest.Must(t, json.Unmarshal([]byte(next()), &header))
		kafka.Produce("sacks", fmt.Sprintf(`{"kilos":%d}`, n+1))
		same(t, next(), fmt.Sprintf("[%d]", n+1))
		s.Expect(400, "POST /query-stream", push, `"error_code":40003`)
		s.SQL("SHOW QUERIES; EXPLAIN "+header.QueryID+";", header.QueryID+" | PUSH")
		switch n {
		case 0:
			s.Expect(200, "POST /close-query", object{"queryId": header.QueryID})
			same(t, next(), "")
			s.Expect(400, "POST /close-query", object{"queryId": header.QueryID}, "No query with id")
		case 1:
			s.SQL("TERMINATE " + header.QueryID + ";")
			same(t, next(), "")
		case 2, 3:
			apitest.Must(t, hangUp())
			s.AwaitSQL("SELECT * FROM sacks LIMIT 1;", "1 row")
		default:
			s.Stop()
			same(t, next(), `{"@type":"generic_error","error_code":50303,"message":"the server is shutting down"}`)
		}
	}
}

func TestInsertsAreAcknowledgedAsTheyCome(t *testing.T) {
	kafka, s := start(t, nil)
	s.SQL(sacks)
	c := http2(s)
	body, writer := io.Pipe()
	defer writer.Close()
	go fmt.Fprintln(writer, `{"target":"sacks"}`)
	next, _ := open(c, "/inserts-stream", body)
	for n := range 2 {
		fmt.Fprintf(writer, "{\"id\":\"a\",\"kilos\":%d}\r\n\n", n)
		same(t, next(), fmt.Sprintf(`{"status":"ok","seq":%d}`, n))
	}
	fmt.Fprintln(writer, `{"kilos":"heavy"}`)
	if failure := next(); !(apitest.Reply{Body: failure}).Has(`"status":"error"`, `"seq":2`, `"error_code":40000`) || next() != "" {
		t.Errorf("a bad row gave %s", failure)
	}

	same(t, c.With("Accept", "application/json").Expect(200, "POST /inserts-stream", "{\"target\":\"sacks\"}\n{\"kilos\":2}\n{\"kilos\":3}").Body,
		`[{"status":"ok","seq":0},{"status":"ok","seq":1}]`)
	same(t, strings.Join(kafka.Values("sacks", 4), ""), `{"KILOS":0}{"KILOS":1}{"KILOS":2}{"KILOS":3}`)
	c.Expect(200, "POST /inserts-stream", "{\"target\":\"sacks\"}\n"+strings.Repeat("x", 1<<20+1), `"error_code":41300`)
	c.Expect(400, "POST /inserts-stream", `{"target":"socks"}`, "SACKS")
	s.Expect(400, "POST /inserts-stream", `{"target":"sacks"}`, `"error_code":40004`)
}

func TestAnInsertStreamFollowsItsStreamsDefinition(t *testing.T) {
	kafka, s := start(t, nil)
	s.SQL(sacks)
	body, writer := io.Pipe()
	defer writer.Close()
	go fmt.Fprintln(writer, `{"target":"sacks"}`)
	next, _ := open(http2(s), "/inserts-stream", body)
	fmt.Fprintln(writer, `{"kilos":1}`)
	same(t, next(), `{"status":"ok","seq":0}`)
	s.SQL("DROP STREAM sacks;" + strings.Replace(sacks, "JSON", "DELIMITED", 1))
	fmt.Fprintln(writer, `{"kilos":2}`)
	same(t, next(), `{"status":"ok","seq":1}`)
	same(t, strings.Join(kafka.Values("sacks", 2), " "), `{"KILOS":1} 2`)
}

func TestHTTP2IsOfferedOverTLS(t *testing.T) {
	authority := tlstest.NewAuthority(t, "ca")
	identity := authority.Issue(t, "127.0.0.1")
	_, s := start(t, map[string]string{
		api.SQLListenersKey: "https://127.0.0.1:0", "listeners.https.ssl.keystore.type": "PEM",
		"listeners.https.ssl.keystore.location": tlstest.File(t, identity.KeyPEM(t)+identity.CertPEM()),
	})
	roots := x509.NewCertPool()
	roots.AddCert(authority.Cert)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	s.HTTP = &http.Client{Transport: transport}
	s.Expect(200, "POST /ksql", object{"ksql": sacks})
	s.Expect(200, "POST /inserts-stream", "{\"target\":\"sacks\"}\n{\"kilos\":2}", `"status":"ok"`)
}

func TestAnUnchosenPortYields(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	apitest.Must(t, err)
	defer taken.Close()
	url := "http://" + taken.Addr().String()
	settings := api.Declare(plugin.NewOptions(map[string]string{"listeners": "http://127.0.0.1:0", engine.ServiceKey: "a", api.SQLListenersKey: url}))
	log := slog.New(slog.DiscardHandler)
	if _, err := settings.Listen(log); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("a port that is taken gave %v", err)
	}
	settings.LetSQLPortYield()
	server, err := settings.Listen(log)
	apitest.Must(t, err)
	defer server.Close()
	if got := server.SQLURL(); got == url || got == "" {
		t.Errorf("it listens on %q", got)
	}
}

func TestARequestCannotSetWhereClientsGo(t *testing.T) {
	_, s := start(t, nil)
	for _, property := range []string{
		"bootstrap.servers", "ksql.streams.bootstrap.servers", "ksql.streams.producer.bootstrap.servers", "consumer.sasl.jaas.config",
		"ksql.schema.registry.url", "ksql.service.id", "group.id", "ksql.logging.processing.rows.include",
	} {
		properties := object{property: "x"}
		s.Expect(400, "POST /ksql", object{"ksql": "SHOW TYPES;", "streamsProperties": properties}, property)
		s.Expect(400, "POST /query-stream", object{"sql": "PRINT t;", "properties": properties}, property)
		s.Refuses("SET '"+property+"'='x';", property)
	}
}

func TestTheWorkersRulesGuardTheAPI(t *testing.T) {
	kafka, s := start(t, nil)
	for _, c := range []apitest.Client{s.Client, http2(s)} {
		c.With("Origin", "https://page.example").Expect(403, "POST /ksql", object{"ksql": "SHOW TYPES;"}, `"error_code":40300`)
		c.With("Host", "rebound.example").Expect(403, "GET /info", nil, `"error_code":40300`)
	}
	users := filepath.Join(t.TempDir(), "users")
	apitest.Must(t, os.WriteFile(users, []byte("ops=millstone"), 0o600))
	s = kafka.Start(map[string]string{"millrace.auth": "basic", "millrace.auth.file": users})
	for _, c := range []apitest.Client{s.Client, http2(s)} {
		c.Expect(401, "GET /info", nil, `"error_code":40100`)
		c.With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("ops:millstone"))).Expect(200, "GET /info", nil)
	}

	for key, config := range map[string]map[string]string{
		api.SQLListenersKey:                 {engine.ServiceKey: "a", api.SQLListenersKey: "http://:8088"},
		engine.ServiceKey:                   {engine.ServiceKey: "no spaces"},
		"ksql.streams.processing.guarantee": {engine.ServiceKey: "a", "processing.guarantee": "at_most_once"},
	} {
		o := plugin.NewOptions(config)
		api.Declare(o)
		engine.Declare(o)
		if faults, _ := o.Finish(); len(faults) != 1 || faults[0].Key != key {
			t.Errorf("%v has the faults %v", config, faults)
		}
	}
}
