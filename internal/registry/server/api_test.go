package server_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/internal/registry/server"
)

// step is a call, and the status and a part of the body that it must get.
type step struct {
	call, body string
	status     int
	reply      string
}

func send(h http.Handler, call, body string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(call, " ")
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func run(t *testing.T, h http.Handler, steps []step) {
	t.Helper()
	for i, s := range steps {
		if w := send(h, s.call, s.body); w.Code != s.status || !strings.Contains(w.Body.String(), s.reply) {
			t.Fatalf("step %d, %s: got %d %.600s, want %d with %s", i, s.call, w.Code, w.Body, s.status, s.reply)
		}
	}
}

func schema(text string, more ...string) string {
	quoted, _ := json.Marshal(text)
	return "{" + strings.Join(append(more, `"schema":`+string(quoted)), ",") + "}"
}

func record(fields ...string) string {
	return schema(`{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`)
}

func TestSubjectsVersionsAndDeletes(t *testing.T) {
	run(t, registrytest.Open(t), []step{
		{"GET /subjects", "", 200, "[]"},
		{"GET /schemas/types", "", 200, `["AVRO"]`},
		{"POST /subjects/a/versions", schema(`"int"`), 200, `"id":1,`},
		{"POST /subjects/a/versions", schema(` {"type": "int"}`), 200, `"version":1,"id":1,`},
		{"POST /subjects/x%2Fy/versions", schema(`"int"`), 200, `"id":1,`},
		{"POST /subjects/a/versions", schema(`"long"`), 200, `"version":2,"id":2,`},
		{"GET /subjects/", "", 200, `["a","x/y"]`},
		{"GET /subjects?subjectPrefix=x", "", 200, `["x/y"]`},
		{"GET /subjects?offset=1&limit=5", "", 200, `["x/y"]`},
		{"GET /schemas?latestOnly=true&subjectPrefix=a", "", 200, `[{"subject":"a","version":2,`},
		{"GET /subjects/a/versions", "", 200, "[1,2]"},
		{"GET /subjects/a/versions/latest", "", 200, `"version":2`},
		{"GET /subjects/a/versions/-1/schema", "", 200, `"long"`},
		{"GET /subjects/a/versions/3", "", 404, "40402"},
		{"GET /subjects/a/versions/0", "", 422, "42202"},
		{"GET /subjects/b/versions", "", 404, "40401"},
		{"GET /schemas/ids/1", "", 200, `"schema":"\"int\""`},
		{"GET /schemas/ids/2/schema", "", 200, `"long"`},
		{"GET /schemas/ids/1/versions", "", 200, `[{"subject":"a","version":1},{"subject":"x/y","version":1}]`},
		{"GET /schemas/ids/9", "", 404, "40403"},
		{"POST /subjects/a", schema(`"int"`), 200, `"version":1`},
		{"POST /subjects/a", schema(`"string"`), 404, "40403"},
		{"POST /subjects/b", schema(`"int"`), 404, "40401"},

		{"DELETE /subjects/a/versions/1?permanent=true", "", 404, "40407"},
		{"DELETE /subjects/a/versions/1", "", 200, "1"},
		{"DELETE /subjects/a/versions/1", "", 404, "40406"},
		{"GET /subjects/a/versions", "", 200, "[2]"},
		{"GET /subjects/a/versions?deleted=true", "", 200, "[1,2]"},
		{"GET /subjects/a/versions?deletedOnly=true", "", 200, "[1]"},
		{"GET /subjects/a/versions/1", "", 404, "40402"},
		{"GET /subjects/a/versions/1?deleted=true", "", 200, `"id":1`},
		{"POST /subjects/a?deleted=true", schema(`"int"`), 200, `"version":1`},
		{"GET /schemas/ids/1/subjects", "", 200, `["x/y"]`},
		{"DELETE /subjects/a?permanent=true", "", 404, "40405"},
		{"PUT /config/a", `{"compatibility":"NONE"}`, 200, "NONE"},
		{"DELETE /subjects/a", "", 200, "[2]"},
		{"GET /config/a", "", 404, "40408"},
		{"DELETE /subjects/a", "", 404, "40404"},
		{"GET /subjects", "", 200, `["x/y"]`},
		{"GET /subjects?deleted=true", "", 200, `["a","x/y"]`},
		{"GET /schemas/ids/2", "", 200, "long"},
		{"POST /subjects/a/versions", schema(`"string"`), 200, `"version":3,"id":3,`},
		{"DELETE /subjects/a/versions/latest", "", 200, "3"},
		{"DELETE /subjects/a?permanent=true", "", 200, "[1,2,3]"},
		{"GET /schemas/ids/2", "", 404, "40403"},
		{"POST /subjects/a/versions", schema(`"bytes"`), 200, `"version":1,"id":4,`},
	})
}

func TestEachCompatibilityLevel(t *testing.T) {
	const a, b = `{"name":"a","type":"int"}`, `{"name":"b","type":"int"}`
	const aDefault, bDefault = `{"name":"a","type":"int","default":0}`, `{"name":"b","type":"int","default":0}`
	history := []string{record(a), record(aDefault, bDefault)}
	s := registrytest.Open(t)
	for name, c := range map[string]struct{ schema, passes string }{
		"adds a default":        {record(aDefault, bDefault, `{"name":"c","type":"int","default":0}`), "BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE"},
		"adds a required field": {record(a, bDefault, `{"name":"c","type":"int"}`), "FORWARD FORWARD_TRANSITIVE"},
		"widens":                {record(`{"name":"a","type":"long"}`), "BACKWARD BACKWARD_TRANSITIVE"},
		"needs what came later": {record(a, b), "BACKWARD FORWARD FORWARD_TRANSITIVE FULL"},
		"drops what was needed": {record(bDefault), "BACKWARD BACKWARD_TRANSITIVE FORWARD FULL"},
		"changes a type":        {record(`{"name":"a","type":"string"}`), ""},
	} {
		for _, level := range strings.Fields("NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE") {
			subject := strings.ReplaceAll(name, " ", "-") + "-" + level
			passes, status := strings.Contains(" NONE "+c.passes+" ", " "+level+" "), 409
			if passes {
				status = 200
			}
			run(t, s, []step{
				{"PUT /config/" + subject, `{"compatibility":"` + strings.ToLower(level) + `"}`, 200, `{"compatibility":"` + level + `"}`},
				{"POST /subjects/" + subject + "/versions", history[0], 200, ""},
				{"POST /subjects/" + subject + "/versions", history[1], 200, ""},
				{"POST /compatibility/subjects/" + subject + "/versions", c.schema, 200, fmt.Sprintf(`{"is_compatible":%t}`, passes)},
				{"POST /subjects/" + subject + "/versions", c.schema, status, ""},
			})
		}
	}
	run(t, s, []step{
		{"POST /compatibility/subjects/new/versions/latest", record(a), 200, "true"},
		{"POST /compatibility/subjects/new/versions/1", record(a), 404, "40401"},
		{"POST /compatibility/subjects/widens-FULL/versions/1?verbose=true", record(`{"name":"a","type":"long"}`), 200, `field \"a\": int cannot read long`},
	})
}

func TestReferences(t *testing.T) {
	order := schema(`{"type":"record","name":"Order","fields":[{"name":"to","type":"geo.Address"}]}`,
		`"references":[{"name":"geo.Address","subject":"address","version":1}]`)
	run(t, registrytest.Open(t), []step{
		{"POST /subjects/order/versions", order, 422, "42201"},
		{"POST /subjects/address/versions", schema(`{"type":"record","name":"geo.Address","fields":[]}`), 200, ""},
		{"POST /subjects/order/versions", order, 200, `"id":2`},
		{"GET /schemas/ids/2", "", 200, `\"type\":\"geo.Address\"}]}","references":[{"name":"geo.Address","subject":"address","version":1}]`},
		{"GET /subjects/address/versions/1/referencedby", "", 200, "[2]"},
		{"DELETE /subjects/address", "", 422, "42206"},
		{"DELETE /subjects/address/versions/1", "", 422, "42206"},
		{"DELETE /subjects/order", "", 200, ""},
		{"DELETE /subjects/address", "", 200, ""},
		{"DELETE /subjects/address?permanent=true", "", 422, "42206"},
	})
}

func TestConfigModeAndNormalizing(t *testing.T) {
	ab, ba := schema(`{"type":"int","a":1,"b":2}`), schema(`{"type":"int","b":2,"a":1}`)
	run(t, registrytest.Open(t), []step{
		{"GET /config", "", 200, `{"compatibilityLevel":"BACKWARD"}`},
		{"PUT /config", `{"compatibility":"FULL"}`, 200, ""},
		{"GET /config/s?defaultToGlobal=true", "", 200, "FULL"},
		{"PUT /config", `{"compatibility":"SOME"}`, 422, "42203"},
		{"PUT /config", `{"alias":"other"}`, 422, "alias"},
		{"DELETE /config", "", 200, "FULL"},
		{"DELETE /config/s", "", 404, "40401"},
		{"POST /subjects/s/versions", ba, 200, `"id":1`},
		{"POST /subjects/s", ab, 404, "40403"},
		{"POST /subjects/s?normalize=true", ab, 200, `"id":1`},
		{"PUT /config/s", `{"normalize":true}`, 200, ""},
		{"POST /subjects/s/versions", ab, 200, `"id":1`},

		{"GET /mode", "", 200, `{"mode":"READWRITE"}`},
		{"GET /mode/s", "", 404, "40409"},
		{"PUT /mode", `{"mode":"SOME"}`, 422, "42204"},
		{"PUT /mode/s", `{"mode":"READONLY"}`, 200, "READONLY"},
		{"POST /subjects/s/versions", schema(`"long"`), 422, "42205"},
		{"POST /subjects/s/versions", ab, 200, `"id":1`},
		{"DELETE /subjects/s", "", 422, "42205"},
		{"DELETE /mode/s", "", 200, "READONLY"},
		{"POST /subjects/i/versions", schema(`"long"`, `"id":70`), 422, "42205"},
		{"PUT /mode", `{"mode":"IMPORT"}`, 422, "42205"},
		{"PUT /mode/i", `{"mode":"IMPORT"}`, 200, ""},
		{"POST /subjects/i/versions", schema(`"long"`, `"id":1`), 422, "42205"},
		{"POST /subjects/i/versions", schema(`"long"`, `"id":70,"version":5`), 200, `"version":5,"id":70`},
		{"POST /subjects/j/versions", schema(`"string"`), 200, `"id":71`},
	})
}

func TestBadRequestsChangeNothing(t *testing.T) {
	const post = "POST /subjects/s/versions"
	s := registrytest.Open(t)
	run(t, s, []step{
		{post, `{"schema":`, 400, `"error_code":400`},
		{post, `{}`, 422, "42201"},
		{post, schema(`{"type":"record"}`), 422, "42201"},
		{post, record(`{"name":"a-b","type":"int"}`), 422, "no Avro name"},
		{post, record(`{"name":"a","type":"int","default":"x"}`), 422, "default of field"},
		{post, record(`{"name":"a","type":"R","default":{}}`), 422, "default of field"},
		{post, schema(`"int"`, `"schemaType":"XML"`), 422, "42201"},
		{post, schema(`{}`, `"schemaType":"JSON"`), 422, "does not accept"},
		{post, schema(`"int"`, `"ruleSet":{"domainRules":[{"type":"ENCRYPT"}]}`), 422, "42210"},
		{post, schema(strings.Repeat(`{"type":"array","items":`, 2000) + `"int"` + strings.Repeat("}", 2000)), 422, "nested"},
		{post, strings.Repeat("[", 1<<20), 400, ""},
		{post, schema(`{"type":"int","x":"` + strings.Repeat("x", 1<<20) + `"}`), 422, "42209"},
		{post, strings.Repeat(" ", 3<<20), 413, ""},
		{"POST /subjects/a%00b/versions", schema(`"int"`), 422, "42208"},
		{"POST /subjects/:.context:s/versions", schema(`"int"`), 422, "42208"},
		{"PUT /subjects", "", 405, `"error_code":405`},
		{"GET /nothing", "", 404, `"error_code":404,`},
		{"GET /subjects?deleted=true", "", 200, "[]"},
	})
	form := httptest.NewRequest("POST", "/subjects/s/versions", strings.NewReader(schema(`"int"`)))
	form.Header.Set("Content-Type", "text/plain")
	w := httptest.NewRecorder()
	if s.ServeHTTP(w, form); w.Code != 415 || w.Header().Get("Content-Type") != "application/vnd.schemaregistry.v1+json" {
		t.Errorf("text/plain got %d %v", w.Code, w.Header())
	}
}

func TestConcurrentRegistrationsGetTheirOwnIDs(t *testing.T) {
	s := registrytest.Open(t)
	var group sync.WaitGroup
	for i := range 40 {
		group.Go(func() {
			send(s, "POST /subjects/s/versions", schema(fmt.Sprintf(`{"type":"int","n":%d}`, i/2)))
			send(s, "GET /schemas", "")
		})
	}
	group.Wait()
	run(t, s, []step{{"GET /subjects/s/versions/latest", "", 200, `"version":20,"id":20,`}})
}

func TestStateSurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	life := func(steps []step, then func(addr string)) {
		b, err := broker.Start(broker.Config{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		s, err := server.Open(t.Context(), []string{b.Addr()}, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		run(t, s, steps)
		then(b.Addr())
	}
	life([]step{
		{"POST /subjects/kept/versions", schema(`"int"`), 200, ""},
		{"PUT /config/kept", `{"compatibility":"FULL"}`, 200, ""},
		{"PUT /mode/kept", `{"mode":"READONLY"}`, 200, ""},
		{"POST /subjects/soft/versions", schema(`"long"`), 200, ""},
		{"DELETE /subjects/soft", "", 200, ""},
		{"POST /subjects/gone/versions", schema(`"string"`), 200, `"id":3`},
		{"DELETE /subjects/gone", "", 200, ""},
		{"DELETE /subjects/gone?permanent=true", "", 200, ""},
	}, func(addr string) {
		client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic("_schemas"))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		if err := client.ProduceSync(t.Context(), kgo.KeyStringRecord("stray", "text"), kgo.KeyStringRecord(
			`{"keytype":"SCHEMA","subject":"foreign","version":1,"magic":1}`,
			`{"subject":"foreign","version":1,"id":1,"schema":"\"int\"","deleted":false}`)).FirstErr(); err != nil {
			t.Fatal(err)
		}
	})
	life([]step{
		{"GET /subjects", "", 200, `["foreign","kept"]`},
		{"GET /subjects?deleted=true", "", 200, `["foreign","kept","soft"]`},
		{"GET /config/kept", "", 200, "FULL"},
		{"GET /mode/kept", "", 200, "READONLY"},
		{"GET /schemas/ids/3", "", 404, ""},
		{"POST /subjects/new/versions", schema(`"bytes"`), 200, `"id":4`},
	}, func(string) {})
}

func TestAChangeThatIsNotStoredIsNotAcknowledged(t *testing.T) {
	s := registrytest.Open(t)
	s.Close()
	run(t, s, []step{
		{"POST /subjects/s/versions", schema(`"int"`), 500, "50001"},
		{"GET /subjects", "", 200, "[]"},
	})
}
