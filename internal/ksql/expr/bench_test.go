package expr_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/expr"
)

// families has a typical expression for each family of operators and functions, and says if only the slab may allocate for it.
var families = []struct {
	name, text string
	onlySlab   bool
}{
	{"filter", "NAME = 'Ada Byron' AND N > 3 AND HOME->CITY IN ('Oslo', 'Bergen') AND RATE >= 2.5", true},
	{"like", "NAME LIKE '%By_o%'", true},
	{"case", "CASE WHEN N < 5 THEN 'few' WHEN N < 10 THEN 'some' ELSE 'many' END", true},
	{"decimal", "ROUND(PRICE * N + 0.05, 1)", true},
	{"cast", "CAST(CAST(BIG AS STRING) AS DOUBLE)", true},
	{"math", "ROUND(SQRT(N) * RATE, 2)", true},
	{"string", "CONCAT(UCASE(SUBSTRING(NAME, 1, 3)), '-', LPAD(TRIM(NAME), 12, '*'), SPLIT(NAME, ' ')[2])", true},
	{"mask", "MASK_KEEP_RIGHT(NAME, 2)", true},
	{"encoding", "FROM_BYTES(TO_BYTES(MD5(NAME), 'hex'), 'base64')", true},
	{"regex", `REGEXP_REPLACE(NAME, '(\w+) (\w+)', '$2, $1')`, false},
	{"format time", "FORMAT_TIMESTAMP(SEEN, 'yyyy-MM-dd HH:mm:ss', 'Europe/Oslo')", true},
	{"parse time", "PARSE_TIMESTAMP(SUBSTRING('2024-03-10 09:30:15', N - 6), 'yyyy-MM-dd HH:mm:ss')", true},
	{"array", "ARRAY_JOIN(ARRAY_SORT(ARRAY_DISTINCT(NUMS)))", true},
	{"map", "MAP_KEYS(MAP_UNION(TAGS, MAP(NAME := N)))", false},
	{"lambda", "REDUCE(FILTER(NUMS, X => X > 1), 0, (S, X) => S + X)", true},
	{"json", "EXTRACTJSONFIELD(DOC, '$.who.name')", true},
	{"url", "URL_EXTRACT_HOST(LINK)", true},
}

func BenchmarkEval(b *testing.B) {
	s := newSample(b)
	for _, f := range families {
		e, c := s.compile(b, f.text), &expr.Context{Slab: new(data.Slab), Report: func(err error) { b.Fatal(err) }}
		b.Run(f.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				e.Eval(c, s.row)
			}
		})
	}
}

func TestCommonWorkAllocatesOnlyFromTheSlab(t *testing.T) {
	s := newSample(t)
	for _, f := range families {
		e, c := s.compile(t, f.text), &expr.Context{Slab: new(data.Slab), Report: func(err error) { t.Fatal(err) }}
		if n := testing.AllocsPerRun(200, func() { e.Eval(c, s.row) }); n > 0 && f.onlySlab {
			t.Errorf("%s allocates %v times for each row", f.name, n)
		}
	}
}
