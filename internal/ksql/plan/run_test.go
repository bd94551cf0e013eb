package plan

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestRecordsThroughQueries(t *testing.T) {
	const out = "CREATE STREAM out AS "
	for _, c := range []struct {
		name, script string
		in, want     []string
	}{
		{
			"a projection forwards null keys and values", out + "SELECT qty + 1, id, who->name FROM orders",
			[]string{`a {"qty":1,"who":{"name":"N"}}`, `- {}`, `b -`}, []string{`a {"KSQL_COL_0":2,"NAME":"N"}`, `- {"KSQL_COL_0":null,"NAME":null}`, `b -`, "failure 1 of input 1"},
		},
		{
			"a filter drops null values, and logic has two values", out + "SELECT id, qty FROM orders WHERE NOT qty < 5",
			[]string{`a {"qty":1}`, `b {"qty":7}`, `c {}`, `d -`}, []string{`b {"QTY":7}`, `c {"QTY":null}`},
		},
		{
			"only the columns in use are decoded, and the rest only after the filter", out + "SELECT id, at_ms FROM orders WHERE qty = 1",
			[]string{`a {"qty":1,"price":"bad"}`, `b {"qty":2,"at_ms":"bad"}`, `c {"qty":1,"at_ms":"bad"}`, `d {"qty":`},
			[]string{`a {"AT_MS":null}`, "failure 0 of input 2", "failure 0 of input 3"},
		},
		{
			"a failing column is null, and a failing filter drops", out + "SELECT id, 6 / qty AS x FROM orders WHERE 1 / at_ms = 1",
			[]string{`a {"qty":0,"at_ms":1}`, `b {"qty":1,"at_ms":0}`}, []string{`a {"X":null}`, "failure 1 of input 0", "failure 1 of input 1"},
		},
		{
			"a new key moves the old one to the end",
			"CREATE STREAM s (k STRING KEY, a STRING, b INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');" + out + "SELECT * FROM s x PARTITION BY x.a",
			[]string{`k {"a":"new","b":1}`, `k -`}, []string{`new {"B":1,"K":"k"}`, `- -`},
		},
		{
			"a null value keeps a key made of the key", out + "SELECT UCASE(o.id) AS k, qty FROM orders o PARTITION BY UCASE(id)",
			[]string{`a -`}, []string{`A -`},
		},
		{
			"keys keep the order of PARTITION BY", "CREATE STREAM out WITH (KEY_FORMAT='JSON') AS SELECT qty, id AS i, at_ms FROM orders PARTITION BY id, qty",
			[]string{`a {"qty":1}`}, []string{`{"I":"a","QTY":1} {"AT_MS":null}`},
		},
		{"no key", out + "SELECT id FROM orders PARTITION BY NULL", []string{`a {}`}, []string{`- {"ID":"a"}`}},
		{
			"table functions run side by side", out + "SELECT id, UCASE(EXPLODE(tags)) AS t, EXPLODE(ARRAY[qty]) AS q FROM orders",
			[]string{`a {"tags":["x","y"],"qty":1}`, `b -`}, []string{`a {"T":"X","Q":1}`, `a {"T":"Y","Q":null}`},
		},
		{
			"a struct's fields, pseudo-columns and a copy of the key", out + "SELECT id, who->*, ROWTIME t, ROWPARTITION p, ROWOFFSET o, AS_VALUE(id) i FROM orders",
			[]string{`a {"who":{"city":"C"}}`}, []string{`a {"NAME":null,"CITY":"C","T":100,"P":2,"O":30,"I":"a"}`},
		},
		{
			"a source's timestamp column",
			"CREATE STREAM s (d STRING) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', TIMESTAMP='d', TIMESTAMP_FORMAT='yyyy-MM-dd X');" + out + "SELECT ROWTIME t FROM s",
			[]string{`- {"d":"1970-01-02 Z"}`, `- {"d":"soon"}`, `- {"d":"1969-01-02 Z"}`},
			[]string{`- {"T":86400000} @86400000`, "failure 1 of input 1", "failure 1 of input 2"},
		},
		{
			"a sink's timestamp column", "CREATE STREAM out WITH (TIMESTAMP='t') AS SELECT id, ROWTIME + EXPLODE(ARRAY[1, at_ms, 2]) t FROM orders",
			[]string{`a {}`}, []string{`a {"T":101} @101`, `a {"T":102} @102`, "failure 1 of input 0", "failure 1 of input 0"},
		},
		{
			"INSERT INTO widens decimals",
			"CREATE STREAM s (id STRING KEY, a DECIMAL(9,3), b DECIMAL(3,1)) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON'); INSERT INTO s SELECT id, price a, 2 b FROM orders",
			[]string{`a {"price":1.5}`}, []string{`a {"A":1.500,"B":2.0}`},
		},
		{
			"the delimiter is inherited",
			"CREATE STREAM s (a INT, b INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='DELIMITED', VALUE_DELIMITER='|');" + out + "SELECT b, a FROM s",
			[]string{`- 1|2`}, []string{`- 2|1`},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSession(t, "")
			equal(t, shown(s.run(s.compile(c.script), each(c.in, record)...)), c.want)
		})
	}
}

func TestHeaders(t *testing.T) {
	s := newSession(t, "CREATE STREAM s (h BYTES HEADER('a'), v INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');")
	in := record("- {}")
	in.Headers = []data.RawHeader{{Name: "a", Value: []byte{1}}, {Name: "a", Value: []byte{2}}, {Name: "b"}}
	out := s.run(s.compile("CREATE STREAM out AS SELECT * FROM s"), in)
	equal(t, shown(out), []string{`- {"V":null,"H":"Ag=="}`})
	equal(t, out.Records[0].Headers, in.Headers)
}

func TestRowsForAClient(t *testing.T) {
	s := newSession(t, "")
	p := s.compile("SELECT qty, id, id AS again, ROWTIME FROM orders LIMIT 5")
	equal(t, []any{names(p.Columns), p.Pull, p.Limit}, []any{[]string{"QTY", "ID", "AGAIN", "ROWTIME"}, true, 5})
	rows := s.run(p, record(`a {"qty":1}`), record(`b -`), record(`c {"qty":3}`)).Rows
	if len(rows) != 2 || rows[1].Input != 2 || rows[0].Values[0].Int() != 1 || rows[1].Values[2].Text() != "c" {
		t.Errorf("got %v", rows)
	}
	push := s.compile("SELECT * FROM orders EMIT CHANGES")
	equal(t, []any{push.Pull, push.Limit}, []any{false, NoLimit})
}

func TestFailuresShowNoContents(t *testing.T) {
	s := newSession(t, "CREATE STREAM s (d STRING, n INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', TIMESTAMP='d', TIMESTAMP_FORMAT='yyyy');")
	out := s.run(s.compile("SELECT * FROM s"), record(`- {"d":"private"}`), record(`- {"d":"2000","n":"private"}`), record(`- private`))
	equal(t, len(out.Failures), 3)
	for _, failure := range out.Failures {
		if strings.Contains(failure.Err.Error(), "private") {
			t.Error(failure.Err)
		}
	}
}

func TestAnErrorLeavesNoOutput(t *testing.T) {
	s := newSession(t, "CREATE STREAM s (ms BIGINT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', TIMESTAMP='ms');")
	var err error
	s.Settings, err = ReadSettings(map[string]string{"ksql.timestamp.throw.on.invalid": "TRUE"})
	s.check(err)
	runner, err := s.compile("CREATE STREAM out AS SELECT * FROM s").NewRunner(t.Context(), nil)
	s.check(err)
	var out Output
	err = runner.Run(t.Context(), []data.Origin{record(`- {"ms":1}`), record(`- {}`)}, &out)
	if plugin.ClassOf(err, plugin.ClassOutage) != plugin.ClassFatal || len(out.Records) > 0 {
		t.Errorf("got %v and %v", err, out)
	}
}

func TestARegistryOutageIsNoBadRecord(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	s := newSession(t, "")
	s.Registry = format.RegistryAt(registrytest.Start(t))
	s.must("CREATE STREAM s (n INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='AVRO')")
	written := s.must("INSERT INTO s VALUES (1)").Record
	runner, err := s.compile("SELECT * FROM s").NewRunner(t.Context(), format.RegistryAt(down.URL))
	s.check(err)
	var out Output
	if err := runner.Run(t.Context(), []data.Origin{*written}, &out); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage || len(out.Failures) > 0 {
		t.Errorf("got %v and %v", err, out)
	}
}

// Output must depend neither on how records are batched nor on what a runner saw before, and must outlive the next batch.
func TestBatchesAndRunnersChangeNothing(t *testing.T) {
	s := newSession(t, "")
	p := s.compile("CREATE STREAM out AS SELECT who->name, id, EXPLODE(tags) FROM orders WHERE qty > 0 PARTITION BY who->name")
	var batch []data.Origin
	var want []string
	for i := range 300 {
		value := fmt.Sprintf(`{"qty":%d,"tags":[%q,"b"],"who":%s}`, i%4, strings.Repeat("x", i*i), []string{"null", `{"name":"n"}`, "{}"}[i%3])
		batch = append(batch, record([]string{"- ", "k "}[i%2]+value))
		want = append(want, shown(s.run(p, batch[i]))...)
	}
	var group sync.WaitGroup
	for _, size := range []int{1, 7, 300} {
		runner, err := p.NewRunner(t.Context(), nil)
		s.check(err)
		group.Go(func() {
			var all, out Output
			for part := range slices.Chunk(batch, size) {
				out.Reset()
				if err := runner.Run(t.Context(), part, &out); err != nil {
					t.Error(err)
				}
				all.Records = append(all.Records, out.Records...)
			}
			if len(want) != 450 || !slices.Equal(shown(all), want) {
				t.Errorf("batches of %d give other records", size)
			}
		})
	}
	group.Wait()
}

func TestExplain(t *testing.T) {
	p := newSession(t, "").compile("CREATE STREAM out AS SELECT who->city, id FROM orders WHERE qty > 1 PARTITION BY who->city")
	equal(t, p.Explain(), `> WRITE OUT to topic OUT (key KAFKA; value JSON)
  > PROJECT WHO->CITY AS CITY, ID
    > PARTITION BY WHO->CITY
      > DECODE WHO, ID
        > FILTER QTY > 1
          > DECODE QTY
            > READ ORDERS from topic orders.v1 (key KAFKA; value JSON)
`)
}

func BenchmarkRun(b *testing.B) {
	item := `{"sku":"SKU-000123","title":"A thing with a fairly long title","qty":3,"price":12.5}`
	const columns = `(id STRING KEY, status STRING, name STRING, note STRING, n BIGINT,
		items ARRAY<STRUCT<sku STRING, title STRING, qty INT, price DOUBLE>>) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');`
	batch := make([]data.Origin, 1000)
	for i := range batch {
		batch[i] = record(fmt.Sprintf(`k%d {"status":"s%d","name":"Name %[1]d","note":%[3]q,"n":%[1]d,"items":[%[4]s]}`,
			i, i%10, strings.Repeat("words ", 70), strings.Repeat(item+",", 5)+item))
	}
	for name, query := range map[string]string{
		"filter":  "SELECT * FROM s WHERE status = 's0'",
		"copy":    "SELECT * FROM s",
		"project": "SELECT name, UCASE(status), n * 2, id, items[1]->sku FROM s PARTITION BY name",
	} {
		b.Run(name, func(b *testing.B) {
			s := newSession(b, "CREATE STREAM s "+columns)
			runner, err := s.compile("CREATE STREAM out AS "+query).NewRunner(b.Context(), nil)
			s.check(err)
			var out Output
			for b.Loop() {
				out.Reset()
				s.check(runner.Run(b.Context(), batch, &out))
			}
			equal(b, len(out.Failures), 0)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/record")
		})
	}
}

func TestTheExampleInTheManual(t *testing.T) {
	s := newSession(t, "DROP STREAM orders")
	page, err := os.ReadFile("../../../docs/sql.md")
	s.check(err)
	_, script, _ := strings.Cut(string(page), "```sql")
	script, _, _ = strings.Cut(script, "```")
	statements, _ := syntax.Split(script)
	s.must(statements[1].Text)
	paid := s.run(s.compile(statements[2].Text), *s.must(statements[3].Text).Record).Records[0]
	rows := s.run(s.compile(statements[4].Text), data.Origin{Key: paid.Key, Value: paid.Value}).Rows
	equal(t, []string{string(paid.Key), string(paid.Value), rows[0].Values[0].Text()}, []string{"Porto", `{"ID":"o-1","TOTAL":19.90}`, "Porto"})
}
