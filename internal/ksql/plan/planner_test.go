package plan

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
)

func TestRejections(t *testing.T) {
	const (
		out    = "CREATE STREAM out AS "
		onT    = " WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');"
		with   = "CREATE STREAM s (a INT, b STRING) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', "
		simple = "CREATE STREAM s (k INT KEY, a INT)" + onT
		copied = out + "SELECT id, qty FROM orders;"
	)
	for _, c := range []struct {
		script string
		reason reason.Code
		says   string
	}{
		{out + "SELECT * FROM ordrs", reason.UnknownSource, "Did you mean ORDERS?"},
		{out + "SELECT id, `qty` FROM orders", reason.UnknownColumn, "Did you mean QTY? A name is read in upper case"},
		{out + `SELECT * FROM orders WHERE id = "open"`, reason.UnknownColumn, "single quotes"},
		{"CREATE STREAM s (k DATE KEY, a INT) WITH (KAFKA_TOPIC='t', FORMAT='PROTOBUF_NOSR')", reason.FormatType, "STRUCT"},
		{out + "SELECT idd, qty FROM orders", reason.UnknownColumn, "Did you mean ID?"},
		{out + "SELECT id, who.name FROM orders", reason.UnknownSource, "write ->"},
		{out + "SELECT qty FROM orders", reason.KeyNotSelected, "add ID"},
		{out + "SELECT id, qty FROM orders PARTITION BY qty + 1", reason.KeyNotSelected, "add QTY + 1"},
		{out + "SELECT id, id i, qty FROM orders", reason.KeySelectedTwice, "AS_VALUE(ID)"},
		{out + "SELECT id FROM orders", reason.NoValueColumns, ""},
		{out + "SELECT *, 1 qty FROM orders", reason.Duplicate, "QTY"},
		{out + "SELECT id, ROWTIME FROM orders", reason.ReservedName, "AS"},
		{out + "SELECT id, NULL n FROM orders", reason.Untyped, "CAST"},
		{out + "SELECT id, qty->* FROM orders", reason.Operand, "STRUCT"},
		{out + "SELECT * FROM orders WHERE qty", reason.NotBoolean, ""},
		{out + "SELECT * FROM orders LIMIT 1", reason.Misplaced, "LIMIT"},
		{out + "SELECT * FROM orders PARTITION BY qty, qty", reason.Duplicate, ""},
		{out + "SELECT * FROM orders PARTITION BY who", reason.FormatType, "KEY_FORMAT"},
		{out + "SELECT id, EXPLODE(ARRAY[EXPLODE(tags)]) FROM orders", reason.Misplaced, "inside"},
		{out + "SELECT id, CASE WHEN TRUE THEN EXPLODE(tags) END FROM orders", reason.Misplaced, "CASE"},
		{out + "SELECT id, TRANSFORM(tags, qty => qty) FROM orders", reason.Lambda, "QTY"},
		{"CREATE STREAM out WITH (KAFKA_TOPIC='orders.v1') AS SELECT * FROM orders", reason.InvalidProperty, "never end"},
		{"CREATE STREAM out WITH (KAFKA_TOPIC='own') AS SELECT * FROM orders", reason.ReadOnly, ""},
		{"CREATE STREAM out WITH (VALUE_FORMAT='AVRO') AS SELECT * FROM orders", reason.NoSchema, "ksql.schema.registry.url"},

		{"CREATE TABLE x (k INT PRIMARY KEY)" + onT, reason.Unsupported, "CREATE TABLE"},
		{out + "SELECT id, COUNT(*) FROM orders", reason.Unsupported, "COUNT"},
		{out + "SELECT id FROM orders GROUP BY id", reason.Unsupported, "GROUP BY"},
		{out + "SELECT * FROM orders a JOIN b ON a.id = b.id", reason.Unsupported, "JOIN"},
		{out + "SELECT * FROM orders WINDOW SESSION (1 SECOND)", reason.Unsupported, "WINDOW"},
		{out + "SELECT * FROM orders EMIT FINAL", reason.Unsupported, "EMIT FINAL"},
		{with + "WINDOW_TYPE='SESSION')", reason.Unsupported, "windowed"},

		{"CREATE STREAM s (a INT) WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON')", reason.UnknownTopic, `Did you mean "orders.v1"?`},
		{"CREATE STREAM s (a INT) WITH (VALUE_FORMAT='JSON')", reason.MissingProperty, "KAFKA_TOPIC"},
		{with + "PARTITION=1)", reason.UnknownProperty, "Did you mean PARTITIONS?"},
		{with + "PARTITIONS=0)", reason.InvalidProperty, "from 1"},
		{with + "PARTITIONS=2)", reason.TopicMismatch, "PARTITIONS=1"},
		{with + "FORMAT='JSON')", reason.PropertyConflict, ""},
		{with + "TIMESTAMP='a')", reason.TimestampColumn, "BIGINT"},
		{with + "TIMESTAMP='b')", reason.TimestampColumn, "TIMESTAMP_FORMAT"},
		{with + "WRAP_SINGLE_VALUE=false)", reason.Wrapping, ""},
		{with + "KEY_SCHEMA_ID=1)", reason.SchemaID, "KAFKA"},
		{"CREATE STREAM s (a BYTES HEADER('x'), b BYTES HEADER('x'))" + onT, reason.HeaderColumn, ""},
		{"CREATE STREAM s (a INT, A INT KEY)" + onT, reason.Duplicate, ""},
		{simple + simple, reason.Exists, "OR REPLACE"},
		{"CREATE TYPE x AS INT; DROP TYPE x; CREATE STREAM s (a x)" + onT, reason.UnknownType, ""},

		{simple + "CREATE OR REPLACE STREAM s (k INT KEY, b INT, a INT)" + onT, reason.Upgrade, "value columns"},
		{simple + "CREATE OR REPLACE STREAM s (k INT KEY, a BIGINT)" + onT, reason.Upgrade, "value columns"},
		{simple + "CREATE OR REPLACE STREAM s (a INT)" + onT, reason.Upgrade, "key columns"},
		{copied + "CREATE OR REPLACE STREAM out WITH (VALUE_FORMAT='DELIMITED') AS SELECT id, qty FROM orders", reason.Upgrade, "value format"},
		{copied + "CREATE OR REPLACE STREAM out AS SELECT who->name id, qty FROM orders PARTITION BY who->name", reason.Upgrade, "partitioning"},
		{copied + "ALTER STREAM out ADD COLUMN x INT", reason.Upgrade, "CREATE OR REPLACE"},
		{copied + "DROP STREAM orders", reason.InUse, "CSAS_OUT_0"},
		{copied + "INSERT INTO out WITH (QUERY_ID='more') SELECT id, qty FROM orders; DROP STREAM out", reason.InUse, "MORE"},
		{copied + "INSERT INTO out SELECT id, at_ms qty FROM orders", reason.SinkMismatch, "BIGINT"},
		{simple + "CREATE STREAM twin (a INT)" + onT + "DROP STREAM s DELETE TOPIC", reason.InUse, "TWIN"},
		{"INSERT INTO orders SELECT * FROM orders", reason.InvalidProperty, "never end"},
		{"DROP TABLE orders", reason.WrongKind, ""},

		{simple + "INSERT INTO s VALUES (1)", reason.InsertValues, "K, A"},
		{simple + "INSERT INTO s (a) VALUES ('x')", reason.InsertValues, "for A"},
		{simple + "INSERT INTO s (ROWOFFSET) VALUES (1)", reason.ReservedName, ""},
		{"CREATE STREAM s (a INT) WITH (KAFKA_TOPIC='own', FORMAT='JSON'); INSERT INTO s VALUES (1)", reason.ReadOnly, ""},
	} {
		if _, err := newSession(t, "").apply(c.script); reason.Of(err) != c.reason || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s\n got %q: %v\nwant %q: ...%s", c.script, reason.Of(err), err, c.reason, c.says)
		}
	}
}

func TestTheLifeOfAQuery(t *testing.T) {
	s := newSession(t, "")
	before := s.Catalog
	created := s.must("CREATE STREAM out WITH (PARTITIONS=5) AS SELECT id, qty FROM orders")
	equal(t, *created.CreateTopic, Topic{Name: "OUT", Partitions: 5, Replicas: 2, RetentionMillis: 5000})
	equal(t, []int{len(before.Sources), len(before.Queries)}, []int{1, 0})

	again := s.must("CREATE STREAM IF NOT EXISTS out AS SELECT id, price FROM orders")
	if again.Catalog != created.Catalog || again.Start != nil || len(again.Warnings) != 1 {
		t.Errorf("IF NOT EXISTS has the effect %+v", again)
	}
	replaced := s.must("CREATE OR REPLACE STREAM out AS SELECT id, qty, price FROM orders WHERE qty > 1")
	equal(t, []any{replaced.Start.ID, replaced.CreateTopic}, []any{"CSAS_OUT_0", (*Topic)(nil)})
	dropped := s.must("DROP STREAM out DELETE TOPIC")
	equal(t, []any{dropped.Stop, dropped.DeleteTopic, len(s.Catalog.Queries)}, []any{[]string{"CSAS_OUT_0"}, true, 0})
	equal(t, s.must("CREATE STREAM out AS SELECT * FROM orders").Start.ID, "CSAS_OUT_1")
}

func TestAQueryKeepsItsMeaning(t *testing.T) {
	s := newSession(t, `CREATE TYPE code AS STRING; CREATE STREAM s (a INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');
		CREATE STREAM out AS SELECT *, CAST(a AS code) c FROM s; ALTER STREAM s ADD COLUMN b INT; DROP TYPE code;`)
	p, err := s.Catalog.Queries["CSAS_OUT_0"].Compile()
	s.check(err)
	equal(t, shown(s.run(p, record(`- {"a":1,"b":2}`))), []string{`- {"A":1,"C":"1"}`})
}

// storedCatalog is what users have in their catalog topics. It must always open, and mean the same.
const storedCatalog = `{"queries":{"Q":{"id":"Q","sql":"INSERT INTO B SELECT K, CAST(N AS T) AS V FROM A;","insert":true,"types":{"T":{"kind":"STRING"}},
	"inputs":[{"name":"A","kind":"STREAM","topic":"a","keyFormat":{"name":"KAFKA"},"valueFormat":{"name":"DELIMITED","delimiter":";"},"timestamp":{"column":"N"},
		"columns":[{"name":"K","type":{"kind":"STRING"},"role":"key"},{"name":"M","type":{"kind":"INTEGER"},"role":"value"},{"name":"N","type":{"kind":"BIGINT"},"role":"value"}]}],
	"sink":{"name":"B","kind":"STREAM","topic":"b","keyFormat":{"name":"JSON","unwrapped":true},"valueFormat":{"name":"JSON"},
		"columns":[{"name":"K","type":{"kind":"STRING"},"role":"key"},{"name":"V","type":{"kind":"STRING"},"role":"value"}]}}},"nextQuery":1}`

func TestAStoredCatalogOpens(t *testing.T) {
	s := newSession(t, "")
	var catalog Catalog
	s.check(json.Unmarshal([]byte(storedCatalog), &catalog))
	p, err := catalog.Queries["Q"].Compile()
	s.check(err)
	equal(t, shown(s.run(p, record("k 1;2"))), []string{`"k" {"V":"2"} @2`})
}

func TestGeneratedNames(t *testing.T) {
	s := newSession(t, "CREATE STREAM s (ksql_col_1 INT, f INT, a STRUCT<f INT, g INT>) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');")
	equal(t, names(s.compile("SELECT 1, 2 two, 3, a->f, a->g, a->g FROM s").Columns), []string{"KSQL_COL_0", "TWO", "KSQL_COL_2", "F_1", "G", "G_1"})
}

func TestSettings(t *testing.T) {
	s := newSession(t, "")
	var err error
	s.Settings, err = ReadSettings(map[string]string{
		"ksql.persistence.default.format.key": "json", "ksql.persistence.default.format.value": "json",
		"ksql.persistence.wrap.single.values": "false", "ksql.output.topic.name.prefix": "x-", "another": "one",
	})
	s.check(err)
	p := s.compile("CREATE STREAM s (k INT KEY, v INT) WITH (KAFKA_TOPIC='t'); CREATE STREAM out AS SELECT k, v + 1 FROM s")
	equal(t, []any{p.Sink.Topic, shown(s.run(p, record("1 2")))}, []any{"x-OUT", []string{"1 3"}})
	if _, err := ReadSettings(map[string]string{"ksql.persistence.wrap.single.values": "yes"}); err == nil {
		t.Error("yes is taken for a boolean")
	}
}

func TestInsertedRows(t *testing.T) {
	s := newSession(t, "")
	const want = `{"QTY":2,"PRICE":1.50,"TAGS":["a"],"AT_MS":null,"WHO":{"NAME":"N","CITY":null}}`
	r := s.must("INSERT INTO orders (ROWTIME, id, qty, price, tags, who) VALUES (9, 'k', 1 + 1, 1.5, ARRAY['a'], STRUCT(name := 'N'))").Record
	equal(t, *r, data.Origin{Topic: "orders.v1", Timestamp: 9, Key: []byte("k"), Value: []byte(want)})

	inserter, err := s.Inserter(t.Context(), "ORDERS")
	s.check(err)
	fromJSON, err := inserter.FromJSON([]byte("{\"rowtime\":9,\"Id\":\"k\",\"`QTY`\":2,\"price\":1.5,\"tags\":[\"a\"],\"who\":{\"name\":\"N\"}}"))
	s.check(err)
	equal(t, fromJSON, r)
	for _, bad := range []string{`[]`, `{`, `{"other":1}`, `{"qty":1.5}`, `{"qty":3000000000}`, `{"price":1.234}`, `{"who":{"x":1}}`, `{"tags":[1]}`, `{"qty":1,"QTY":1}`} {
		if _, err := inserter.FromJSON([]byte(bad)); reason.Of(err) == "" {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestColumnsFromTheRegistry(t *testing.T) {
	s := newSession(t, "")
	s.Registry = format.RegistryAt(registrytest.Start(t))
	s.must("CREATE STREAM first (`n` INT, `s` STRING) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='AVRO')")
	inferred := s.must("CREATE STREAM second (k INT KEY) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='AVRO')").Source
	equal(t, joined(inferred.Columns), "`K` INTEGER KEY, `N` INTEGER, `S` STRING")
	byID := s.must("CREATE STREAM third WITH (KAFKA_TOPIC='t', VALUE_FORMAT='AVRO', VALUE_SCHEMA_ID=1)").Source
	equal(t, joined(byID.Columns), "`n` INTEGER, `s` STRING")

	// Inserting through the inferred stream must not register the upper-case names as a new version.
	equal(t, s.must("INSERT INTO second VALUES (0, 1, 'x')").Record.Value, s.must("INSERT INTO first VALUES (1, 'x')").Record.Value)
	if _, err := s.apply("CREATE STREAM out WITH (VALUE_SCHEMA_ID=1) AS SELECT `s` FROM first"); reason.Of(err) != reason.SchemaMismatch {
		t.Error(err)
	}
}

func TestNamedTypesCannotGrowWithoutLimit(t *testing.T) {
	for _, shape := range []string{"STRUCT<a t%d, b t%[1]d>", strings.Repeat("ARRAY<", 400) + "t%d" + strings.Repeat(">", 400)} {
		script := "CREATE TYPE t0 AS INT;"
		for i := range 40 {
			script += fmt.Sprintf("CREATE TYPE t%d AS %s;", i+1, fmt.Sprintf(shape, i))
		}
		if _, err := newSession(t, "").apply(script); reason.Of(err) != reason.TooLarge {
			t.Errorf("%.20s: %v", shape, err)
		}
	}
}
