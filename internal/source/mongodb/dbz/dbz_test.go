package dbz

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

type props = map[string]string

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func withBase(more props) props {
	config := props{"mongodb.connection.string": "mongodb://127.0.0.1/?replicaSet=rs0", "topic.prefix": "p"}
	maps.Copy(config, more)
	return config
}

func configure(t testing.TB, more props) *source {
	return plugintest.NewSource(t, Type(), withBase(more)).(*source)
}

// golden holds change events and the records that the Java connector made of them.
type golden struct {
	Config     props
	Events     []bson.Raw
	Records    []string
	WithSchema string
}

func load(t testing.TB, prefix string) (golden, *consumer) {
	var g golden
	if err := json.Unmarshal(must(os.ReadFile("testdata/java.json")), &g); err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(g.Config, func(key, _ string) bool { return strings.Contains(key, ".converter") })
	g.Config["topic.prefix"] = prefix
	return g, configure(t, g.Config).newConsumer(offset{}, slog.New(slog.DiscardHandler))
}

func encode(t *testing.T, schemas string, schema *data.Schema, v data.Value) string {
	converter := jsonconv.Type().New(plugin.NewOptions(props{"schemas.enable": schemas}), plugin.ValuePart)
	return string(must(must(converter.Encoder(t.Context(), "", schema))([]byte{}, v)))
}

func TestRecordsAreJavas(t *testing.T) {
	g, c := load(t, "images")
	var got []string
	for _, r := range must(c.Events(g.Events)).Records {
		if r.Topic == "images.parity.items" {
			got = append(got, encode(t, "false", r.KeySchema, r.Key)+" "+encode(t, "false", r.ValueSchema, r.Value))
		}
	}
	clock := regexp.MustCompile(`("op":"\w"),"ts_ms":\d+`)
	for i, want := range g.Records {
		if clock.ReplaceAllString(got[i], "$1") != clock.ReplaceAllString(want, "$1") {
			t.Fatalf("record %d:\n got %s\nwant %s", i, got[i], want)
		}
	}

	_, c = load(t, "plain")
	first := must(c.Events(g.Events[:1])).Records[0]
	if want, _, _ := strings.Cut(g.WithSchema, `"payload"`); !strings.HasPrefix(encode(t, "true", first.ValueSchema, first.Value), want) {
		t.Errorf("the schema is not %s", want)
	}
}

func BenchmarkEvents(b *testing.B) {
	g, c := load(b, "p")
	b.ReportAllocs()
	for b.Loop() {
		must(c.Events(g.Events))
	}
}

// These are the cases in which Java lets an excluded field through, or misses a rename.
func TestFieldRules(t *testing.T) {
	rules := must(configure(t, props{"field.exclude.list": "*.*.a.secret", "field.renames": "d.c.a.old:new"}).describe(mongodb.ParseNamespace("d.c"))).rules
	var filter fieldFilter
	for changes, want := range (props{
		`{"a.0": {"secret": 1}, "a.1": {"secret": 2, "x": 3}}`: `{"a.0": {}, "a.1": {"x": 3}}`,
		`{"a": [[{"secret": 1}]], "a.0.1.secret.x": 2}`:        `{"a": [[{}]]}`,
		`{"a.3.old.x": 1, "secret": 2, "ab.secret": 3}`:        `{"secret": 2, "ab.secret": 3, "a.3.new.x": 1}`,
	}) {
		filtered := must(filter.document(rules, must(bsonjson.ParseDocument(nil, []byte(changes))), true))
		if got := string(must(changesStyle.AppendDocument(nil, filtered))); got != want {
			t.Errorf("%s became %s, not %s", changes, got, want)
		}
	}
	for path, want := range (props{"a": "a", "a.secret.x": "", "a.old.x": "a.new.x"}) {
		if got, _ := filter.path(rules, []byte(path)); string(got) != want {
			t.Errorf("removed field %s became %q", path, got)
		}
	}
}

func TestFieldRulesOfACollectionWithADot(t *testing.T) {
	s := configure(t, props{"field.exclude.list": "d.fs.files.secret,d.*.files.n"})
	doc := must(bsonjson.ParseDocument(nil, []byte(`{"secret": 1, "n": 2, "files": {"secret": 3}}`)))
	for ns, want := range (props{"d.fs.files": `{"n": 2, "files": {"secret": 3}}`, "d.fs": `{"secret": 1, "n": 2, "files": {}}`}) {
		filtered := must(new(fieldFilter).document(must(s.describe(mongodb.ParseNamespace(ns))).rules, doc, false))
		if got := string(must(changesStyle.AppendDocument(nil, filtered))); got != want {
			t.Errorf("%s gives %s, not %s", ns, got, want)
		}
	}
}

func TestScope(t *testing.T) {
	found := []mongodb.Collection{{Namespace: mongodb.ParseNamespace("Sales.orders")}}
	for _, c := range []struct{ databases, collections, want string }{
		{"", "sales.orders", "Sales.orders"},
		{"", `sales\.orders`, "Sales.orders"},
		{"", "sales.orders,sales.later", "Sales"},
		{"", `sales\..*`, "Sales"},
		{"sales", "", "Sales"},
		{"sales", "sales.ord.*", "Sales"},
		{"", "sales.*", ""},
		{"", `sales\.orders|hr\.staff`, ""},
		{"", "sales.orders,hr.later", ""},
		{"sales,hr", "", ""},
		{"", "", ""},
	} {
		if got := configure(t, props{"database.include.list": c.databases, "collection.include.list": c.collections}).narrowest(found); got.String() != c.want {
			t.Errorf("%+v: watches %q", c, got)
		}
	}
}

func TestOffsetsKeepTheirForm(t *testing.T) {
	const hex = "8265000000000000072B0429296E1404"
	whole := base64.StdEncoding.EncodeToString(mongodb.TokenOf(hex))
	for _, c := range []struct{ partition, offset, want string }{
		{`{"server_id":"p"}`, `{"sec":-1,"ord":-1,"resume_token":"` + whole + `","lsid":"x"}`, whole},
		{`{"server_id":"p"}`, `{"sec":5,"ord":1,"resume_token":"` + hex + `"}`, hex},
		{`{"rs":"rs0","server_id":"p"}`, `{"sec":0,"ord":-1,"resume_token":"` + hex + `"}`, hex},
		{`{"rs":"rs0","server_id":"p"}`, `{"sec":"1694498816","ord":7}`, hex},
	} {
		p := plugin.Position{Partition: must(data.ParseJSON([]byte(c.partition))), Offset: must(data.ParseJSON([]byte(c.offset[:len(c.offset)-1] + `,"other":1}`)))}
		found := must(configure(t, nil).findOffset(plugin.Positions{plugin.PartitionID(p.Partition): p}, "rs0", nil))
		if at := found.at.ClusterTime(); at != (bson.Timestamp{T: 0x65000000, I: 7}) {
			t.Errorf("%s is at %v", c.offset, at)
		}
		next := found.position(mongodb.Position{Token: mongodb.TokenOf(hex)}, nil)
		want := fmt.Sprintf(`%s{"sec":1694498816,"ord":7,"resume_token":%q,"other":1}`, c.partition, c.want)
		if got := encode(t, "false", nil, next.Partition) + encode(t, "false", nil, next.Offset); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, offset := range []string{`{}`, `{"resume_token":"?"}`, `{"sec":"soon"}`} {
		if new(source).CheckPosition(plugin.Position{Partition: must(data.ParseJSON([]byte(`{"server_id":"p"}`))), Offset: must(data.ParseJSON([]byte(offset)))}) == nil {
			t.Errorf("%s passed", offset)
		}
	}
}

func TestFaults(t *testing.T) {
	for key, value := range (props{
		"mongodb.connection.string": "", "topic.prefix": "a b", "snapshot.mode": "custom", "collection.include.list": "(", "field.renames": "d.c.a",
		"field.exclude.list": "d.c", "cursor.pipeline": `{"$match": {}}`, "signal.data.collection": "d.signals", "skipped.operations": "x",
		"snapshot.collection.filter.overrides.d.c": "{}", "topic.naming.strategy": "com.example.Mine",
	}) {
		o := plugin.NewOptions(withBase(props{key: value}))
		declare(o)
		if faults, _ := o.Finish(); len(faults) != 1 || faults[0].Key != key {
			t.Errorf("%s=%s: %v", key, value, faults)
		}
	}
}

func TestOptionsWithoutEffectAreNamed(t *testing.T) {
	for want, more := range map[string]props{
		"capture.scope":                 {"capture.target": "sales"},
		"cursor.oversize.handling.mode": {"cursor.oversize.skip.threshold": "5"},
		"mongodb.authsource":            {"mongodb.user": "u", "mongodb.connection.string": "mongodb://127.0.0.1/?authSource=sales"},
		"unencrypted":                   {"mongodb.ssl.truststore": "trust.p12"},
	} {
		o := plugin.NewOptions(withBase(more))
		declare(o)
		if faults, notices := o.Finish(); len(faults)+len(notices) != 1 || !strings.Contains(faults.Error()+notices.Error(), want) {
			t.Errorf("%v gave %v and %v", more, faults, notices)
		}
	}
}
