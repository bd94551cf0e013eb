//go:build integration

package console_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestAccess(t *testing.T) {
	t.Parallel()
	d := startDev(t, rig.Props{"millrace.auth": "basic", "millrace.auth.file": rig.Props{"miller": password}.File(t)})
	user := d.With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("miller:"+password)))
	for request, body := range map[string]any{
		"GET /console/": nil, "GET /console/main.js": nil, "GET /console/api/overview": nil, "GET /console/api/records?topic=a": nil,
		"POST /console/api/validate": rig.Props{}, "POST /console/sql/ksql": rig.Props{"ksql": "SHOW STREAMS;"},
	} {
		d.Expect(401, request, body)
		user.With("Origin", "https://elsewhere.example", "Sec-Fetch-Site", "cross-site").Expect(403, request, body)
		if policy := user.Expect(200, request, body).Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s has the policy %q", request, policy)
		}
	}
	user.With("Accept", "text/html,application/xhtml+xml,*/*;q=0.8").Expect(200, "GET /", nil, "<title>Millrace")
	for _, accepted := range []string{"*/*", "application/json", "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"} { // the last is Java's
		user.With("Accept", accepted).Expect(200, "GET /", nil, `"kafka_cluster_id"`)
	}
	b := newBrowser(t)
	b.open(strings.Replace(d.URL, "://", "://miller:"+password+"@", 1))
	b.sees("Nothing flows yet")

	user.Expect(400, "GET /console/api/records?topic=a&before=0:-1", nil, "partition:offset")
	user.Expect(400, "GET /console/api/records", nil)
	user.Expect(400, "POST /console/api/options", "[1]", "JSON object")
	user.Expect(404, "GET /console/absent.js", nil)

	startDev(t, rig.Props{"millrace.console.enable": "false"}).Expect(404, "GET /console/", nil)
	closed := startDev(t, rig.Props{"millrace.sql.listeners": ""})
	closed.Expect(200, "GET /console/api/overview", nil, `"sql":"closed"`)
	closed.Expect(405, "POST /console/sql/ksql", rig.Props{"ksql": "SHOW STREAMS;"})
}

func TestRecords(t *testing.T) {
	t.Parallel()
	d, s := startDev(t, nil), newShop(t)
	for format, class := range map[string]string{"Avro": "AvroConverter", "Protobuf": "ProtobufConverter", "JSON Schema": "JsonSchemaConverter"} {
		d.create(class, s.source(class+".").With(rig.Props{"value.converter": class, "value.converter.schema.registry.url": d.registry}))
		path, shown := "/console/api/records?topic="+class+".orders", fmt.Sprintf(`"format":%q`, format)
		d.Await(path, shown, `{\"id\":2,\"item\":\"spelt\"}`)
		d.Expect(204, "DELETE /connectors/"+class, nil)
		d.Expect(200, "GET "+path, nil, shown, "spelt") // now by the SQL server's registry
	}

	rig.Output(t, rig.Millrace(t, "topics", "create", "--bootstrap-server", d.kafka, "--topic", "many", "--partitions", "3"), nil)
	var written, read []string
	for i := range 170 {
		written = append(written, fmt.Sprintf("%03d|%03d", i, i))
	}
	d.produce("many", written...)
	for before, more := "", true; more; more = before != "" {
		var page struct {
			Records []struct{ Key, Value struct{ Text string } }
			Older   string
		}
		rig.Must(t, json.Unmarshal([]byte(d.Expect(200, "GET /console/api/records?topic=many&before="+url.QueryEscape(before), nil).Body), &page))
		if before = page.Older; len(page.Records) == 0 || len(page.Records) > 50 {
			t.Fatalf("a page has %d records", len(page.Records))
		}
		for _, r := range page.Records {
			read = append(read, r.Key.Text+"|"+r.Value.Text)
		}
	}
	if slices.Sort(read); !slices.Equal(read, written) {
		t.Errorf("the pages hold %v", read)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	d, s := startDev(t, nil), newShop(t)
	var workers []apitest.Client
	for range 2 {
		at := "http://" + rig.FreeAddr(t)
		rig.Start(t, "millrace", rig.Millrace(t, "distributed", rig.Props{
			"bootstrap.servers": d.kafka, "group.id": "mill", "listeners": at, "key.converter": "JsonConverter", "value.converter": "JsonConverter",
			"config.storage.topic": "ledger", "offset.storage.topic": "places", "status.storage.topic": "moods",
			"config.storage.replication.factor": "1", "offset.storage.replication.factor": "1", "status.storage.replication.factor": "1",
		}.File(t))).WaitForLog(t, " started")
		workers = append(workers, apitest.Client{T: t, URL: at})
		workers[len(workers)-1].Await("/health", "healthy")
	}
	w := workers[0]
	w.Expect(201, "PUT /connectors/orders/config", s.source("shop.").With(rig.Props{"connection.password": password}))
	var idle string
	rig.Eventually(t, "one worker to count the task, and the other to name that one", func() error {
		first, second := w.Do("GET /console/api/overview", nil), workers[1].Do("GET /console/api/overview", nil)
		const counted, named = `{"state":"running","records":`, `{"state":"running","worker":"127.0.0.1:`
		if first.Has(counted) && second.Has(named) || first.Has(named) && second.Has(counted) {
			if idle = w.URL; second.Has(named) {
				idle = workers[1].URL
			}
			return nil
		}
		return fmt.Errorf("%s%s", first.Body, second.Body)
	})
	b := newBrowser(t)
	b.open(idle)
	b.seesIn(".node", "on another worker")
	b.press("orders")
	b.sees("It runs on other workers", "counted there")
	b.press("SQL")
	b.sees("This worker has no SQL server")

	listed := w.Await("/console/api/topics", "shop.orders")
	for _, topic := range []string{"ledger", "places", "moods", "_schemas"} {
		if listed.Has(topic) {
			t.Errorf("topic %s is listed", topic)
		}
		w.Expect(403, "GET /console/api/records?topic="+topic, nil, "may hold secrets")
	}
	sink := rig.Props{"connector.class": jdbcSink, "connection.url": s.url, "key.converter": "StringConverter", "value.converter": "StringConverter"}
	w.Expect(403, "POST /console/api/preview", sink.With(rig.Props{"topics": "ledger"}), "may hold secrets")
	w.Expect(403, "POST /console/api/preview", sink.With(rig.Props{"topics.regex": "led.*"}), "may hold secrets")
	// To a worker outside the cluster, only its records give the topic away.
	d.Expect(403, "GET /console/api/records?topic=ledger", nil, "may hold secrets")
}
