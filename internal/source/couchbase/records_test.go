package couchbase_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/couchbase"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

const handlerKey = "couchbase.source.handler"

// values gives raw bytes as they are, and all else as JSON.
func values(t *testing.T, records []data.Record) (texts []string) {
	for _, r := range records {
		text, err := jsonconv.AppendValue(nil, r.ValueSchema, r.Value)
		if err != nil {
			t.Fatal(err)
		}
		if r.Value.Kind() == data.KindBytes {
			text = r.Value.Bytes()
		}
		texts = append(texts, string(text))
	}
	return texts
}

func skipped(run *plugintest.Run) (reasons []string) {
	for _, batch := range run.Batches() {
		for _, s := range batch.Skipped {
			reasons = append(reasons, fmt.Sprint(s.Record.Key.Text(), ": ", s.Reason))
		}
	}
	return reasons
}

func TestBundledHandlers(t *testing.T) {
	s := small(t, nil)
	doc := s.Write(dcpserver.Document{Key: `a"`, Value: []byte(`{ "n": 1.0 }`), Flags: 1 << 31, Expiry: 2_000_000_000, Xattrs: props{"_sync": "1"}})
	binary := s.Set("binary", "\x00\x01")
	s.set("gone")
	gone, _ := s.Delete("", "gone")
	fill := strings.NewReplacer("UUID", fmt.Sprint(int64(s.VBucket(0).FailoverLog[0].UUID)),
		"CAS1", fmt.Sprint(doc.CAS), "CAS2", fmt.Sprint(binary.CAS), "CAS4", fmt.Sprint(gone.CAS))
	for handler, want := range map[string][]string{
		"RawJsonSourceHandler": {`{ "n": 1.0 }`, "null", "binary: the document is not JSON"},
		"RawJsonWithMetadataSourceHandler": {
			`{"bucket":"shop","partition":0,"cas":CAS1,"revSeqno":1,"lockTime":0,"bySeqno":1,"vBucketUuid":UUID,"flags":-2147483648,"expiration":2000000000,"event":"mutation","key":"a\"","content":{ "n": 1.0 }}`,
			`{"bucket":"shop","partition":0,"cas":CAS4,"revSeqno":2,"bySeqno":4,"vBucketUuid":UUID,"event":"deletion","key":"gone"}`,
			"binary: the document is not JSON",
		},
		"DefaultSchemaSourceHandler": {
			`{"event":"mutation","partition":0,"key":"a\"","cas":CAS1,"bySeqno":1,"revSeqno":1,"expiration":2000000000,"flags":-2147483648,"lockTime":0,"content":"eyAibiI6IDEuMCB9","bucket":"shop","vBucketUuid":UUID}`,
			`{"event":"mutation","partition":0,"key":"binary","cas":CAS2,"bySeqno":2,"revSeqno":1,"expiration":0,"flags":0,"lockTime":0,"content":"AAE=","bucket":"shop","vBucketUuid":UUID}`,
			`{"event":"deletion","partition":0,"key":"gone","cas":CAS4,"bySeqno":4,"revSeqno":2,"expiration":null,"flags":null,"lockTime":null,"content":null,"bucket":"shop","vBucketUuid":UUID}`,
		},
	} {
		s.config[handlerKey] = handler
		run := s.readAll(nil)
		expect(t, append(values(t, run.Records()), skipped(run)...), strings.Split(fill.Replace(strings.Join(want, "\n")), "\n")...)
	}
	s.config[handlerKey], s.config["couchbase.no.value"] = "RawJsonSourceHandler", "true"
	expect(t, keys(s.readAll(nil).Records()), `-a"`, "-binary", "-gone")
}

func TestTopicsHeadersAndPathsByCollection(t *testing.T) {
	s := small(t, props{
		"couchbase.topic": "all.${collection}", "couchbase.topic[app.a]": "first", "couchbase.collection.to.topic": "app.a=loses,app.b=second",
		"couchbase.jsonpath.filter[app.c]": "$[?(@.n > 1)]", "couchbase.scope": "app",
		"couchbase.headers": "qualifiedKey,expiry,partition,expiry", "couchbase.header.name.prefix": "cb.",
	})
	s.set("outside")
	for _, name := range []string{"app.a", "app.b", "app.c"} {
		s.CreateCollection(name)
		s.put(name, "k", `{"n":1}`)
	}
	s.put("app.c", "large", `{"n":2}`)
	var got []string
	for _, r := range s.readAll(nil).Records() {
		line := r.Topic
		for _, h := range r.Headers {
			line += fmt.Sprint(" ", h.Name, "=", h.Value.Text(), "/", h.Schema)
		}
		got = append(got, line)
	}
	const rest = "/STRING cb.expiry=/no schema cb.partition=/INT32"
	expect(t, got, "first cb.qualifiedKey=app.a.k"+rest, "second cb.qualifiedKey=app.b.k"+rest, "all.c cb.qualifiedKey=app.c.large"+rest)
}

const orderSchema = `{"type":"record","name":"x.Order","fields":[{"name":"id","type":"long"},{"name":"price","type":["null","double"]},
	{"name":"lines","type":["null",{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"n","type":"int"},{"name":"code","type":"bytes"}]}}]}]}`

func TestConfiguredSchema(t *testing.T) {
	s := small(t, props{handlerKey: "ConfigurableSchemaSourceHandler", "couchbase.value.schema[_default._default]": orderSchema})
	s.Set("fits", `{"price":2,"id":1,"lines":[{"n":3,"code":"AAE="}]}`)
	s.Set("extra", `{"id":1,"secret":2}`)
	s.Set("wide", `{"id":1,"lines":[{"n":3000000000,"code":""}]}`)
	s.set("empty", "gone")
	s.Delete("", "gone")
	run := s.readAll(nil)
	expect(t, values(t, run.Records()), `{"id":1,"price":2.0,"lines":[{"n":3,"code":"AAE="}]}`, "null")
	const misfit = ": the document does not fit schema Order: "
	expect(t, skipped(run), "extra"+misfit+"it has a member that the schema lacks",
		"wide"+misfit+"field lines: field n: found int64 in place of INT32", "empty"+misfit+"field id: found null in place of INT64")
	mention(t, s.faults(props{"couchbase.value.schema": `{"type":"record","name":"A","fields":[{"name":"a","type":["null","A"]}]}`}), "contains itself")
}

func TestRegisteredSchema(t *testing.T) {
	url := registrytest.Start(t, avroschema.Format{})
	s := small(t, props{handlerKey: "SchemaRegistrySourceHandler", "value.converter.schema.registry.url": url, "couchbase.topic": "orders"})
	s.Set("fits", `{"id":1}`)
	s.set("empty", "gone")
	s.Delete("", "gone")
	mention(t, s.run(nil).AwaitFailure(), "no schema", "couchbase.schema.failure.action")

	client, err := sr.NewClient(sr.URLs(url))
	for subject, schema := range (props{"orders-key": `"string"`, "orders-x.Order": orderSchema}) {
		if err == nil {
			_, err = client.CreateSchema(t.Context(), subject, sr.Schema{Schema: schema})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	s.config["couchbase.schema.failure.action"] = "DROP"
	run := s.readAll(nil)
	expect(t, values(t, run.Records()), `{"id":1,"price":null,"lines":null}`, "null")
	mention(t, skipped(run), "empty: ")

	s.config["couchbase.schema.failure.action"] = "DLQ"
	letter := s.readAll(nil).Records()[1]
	expect(t, []string{letter.Topic, letter.Value.Text(), letter.Headers[0].Value.Text(), letter.Headers[2].Value.Text(), letter.Headers[4].Value.Text()},
		"couchbase.dlq", "{}", "SCHEMA_MISMATCH", "orders", "_default._default.empty")
}

type perXattr struct{ prefix string }

func (h perXattr) Handle(_ context.Context, out []data.Record, c *couchbase.Change, _ *data.Slab) ([]data.Record, error) {
	for _, name := range []string{"a", "b"} {
		out = append(out, data.Record{Topic: c.Topic, Key: data.String(h.prefix + string(c.Xattrs[name])), Value: data.Bytes(c.Content)})
	}
	return out, nil
}

func TestCustomHandlerAndFilter(t *testing.T) {
	s := small(t, props{handlerKey: "com.example.PerXattr", "example.prefix": "x", "couchbase.event.filter": "Marked", "couchbase.xattrs": "true"})
	s.extra = []plugin.Plugin{
		couchbase.HandlerType{Info: plugin.Info{Class: "com.example.PerXattr"}, New: func(o *plugin.Options) couchbase.Handler {
			return perXattr{o.String("example.prefix", "", "A prefix.")}
		}},
		couchbase.FilterType{Info: plugin.Info{Class: "com.example.Marked"}, New: func(*plugin.Options) couchbase.Filter {
			return func(c *couchbase.Change) bool { return len(c.Xattrs) > 0 }
		}},
	}
	s.set("plain")
	s.Write(dcpserver.Document{Key: "marked", Value: []byte("{}"), Xattrs: props{"a": "1", "b": "2", "txn": `"an application's own"`}})
	expect(t, keys(s.readAll(nil).Records()), "x1", "x2")
}

func TestAWriteOfAttributesAloneRepeatsTheWholeDocument(t *testing.T) {
	s := small(t, nil)
	s.Set("a", `{"n":1}`)
	run := s.run(nil)
	s.catchUp(run, 1)
	s.Write(dcpserver.Document{Key: "a", Value: []byte(`{"n":1}`), Xattrs: props{"_sync": `{"rev":2}`}})
	s.catchUp(run, 1)
	expect(t, values(t, run.AwaitIdle()), `{"n":1}`, `{"n":1}`)
}

func TestAnOptionOfAnAbsentCollectionIsReported(t *testing.T) {
	s := small(t, props{"couchbase.jsonpath.filter[app.order]": "$.public", "couchbase.topic[app.orders]": "orders"})
	s.CreateCollection("app.orders")
	log := s.readAll(nil).Log()
	mention(t, log, "WARN", "couchbase.jsonpath.filter[app.order] has no effect")
	if strings.Contains(log, "couchbase.topic") {
		t.Errorf("an option that applies was reported: %s", log)
	}
}

func TestAWriteToAStagedDocumentIsAChange(t *testing.T) {
	s := small(t, nil)
	const before, itsChecksum = `123456789`, "0xe3069283" // the check value of CRC-32C
	s.Set("a", before)
	run := s.run(nil)
	s.catchUp(run, 1)
	txn := map[string]string{"txn": `{"id":{"txn":"1"},"op":{"type":"replace","stgd":0,"crc32":"` + itsChecksum + `"}}`}
	s.Write(dcpserver.Document{Key: "a", Value: []byte(before), Xattrs: txn})
	expect(t, s.catchUp(run, 1), "a")
	s.Write(dcpserver.Document{Key: "a", Value: []byte(`42`), Xattrs: txn})
	expect(t, s.catchUp(run, 1), "a", "a")
	expect(t, []string{run.Records()[1].Value.Text()}, "42")
}
