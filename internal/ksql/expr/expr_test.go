package expr_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// sample is a row, with the scope of its columns.
type sample struct {
	names []string
	types []*sqltype.Type
	row   []data.Value
}

func newSample(t testing.TB) *sample {
	s := &sample{}
	for _, column := range [][2]string{
		{"N", "7"}, {"BIG", "5000000000"}, {"RATE", "2.5e0"}, {"PRICE", "CAST(19.99 AS DECIMAL(6, 2))"}, {"NAME", "'Ada Byron'"},
		{"OK", "TRUE"}, {"SECRET", "'hush('"}, {"ROWTIME", "1700000000000"}, {"SEEN", "CAST('2024-03-10T09:30:15.250' AS TIMESTAMP)"},
		{"NUMS", "ARRAY[3, 1, NULL, 3]"}, {"TAGS", "MAP('b' := 2, 'a' := 1)"}, {"HOME", "STRUCT(CITY := 'Oslo', ZIP := 150)"},
		{"DOC", `'{"id": 4, "tags": ["x", {"y": 1.50}], "who": {"name": "Ada"}}'`}, {"LINK", "'https://shop.example:8443/a%20b?q=1%262&e#top'"},
		{"NO_INT", "CAST(NULL AS INT)"}, {"NO_TEXT", "CAST(NULL AS STRING)"}, {"NO_FLAG", "CAST(NULL AS BOOLEAN)"},
		{"NO_NUMS", "CAST(NULL AS ARRAY<INT>)"}, {"NO_HOME", "CAST(NULL AS STRUCT<CITY STRING>)"},
	} {
		e := s.compile(t, column[1])
		s.names, s.types, s.row = append(s.names, column[0]), append(s.types, e.Type), append(s.row, e.Eval(&expr.Context{}, nil))
	}
	return s
}

func (s *sample) scope() expr.Scope {
	return expr.Scope{Column: func(c *syntax.Column) (expr.Column, error) {
		i := slices.Index(s.names, c.Name)
		if i < 0 {
			return expr.Column{}, reason.Errorf(reason.UnknownColumn, "no column %s", c)
		}
		return expr.Column{Slot: i, Type: s.types[i]}, nil
	}}
}

func parse(t testing.TB, text string) syntax.Expr {
	t.Helper()
	e, err := syntax.ParseExpr(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func (s *sample) compile(t testing.TB, text string) *expr.Expr {
	t.Helper()
	e, err := expr.Compile(parse(t, text), s.scope())
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

// outcome gives the value of an expression as text, with a ! for each failure, or else the reason for rejecting it.
func (s *sample) outcome(t *testing.T, text string, withType bool) string {
	e := parse(t, text)
	compiled, err := expr.Compile(e, s.scope())
	if call, ok := e.(*syntax.Call); ok && strings.HasSuffix(call.Name, "EXPLODE") {
		if compiled, err = expr.CompileTable(call, s.scope()); err == nil {
			compiled.Type = sqltype.ArrayOf(compiled.Type)
		}
	}
	if err != nil {
		return fmt.Sprintf("rejected: %s", reason.Of(err))
	}
	marks := ""
	v := compiled.Eval(&expr.Context{Report: func(err error) {
		if marks += " !"; strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: the failure shows the record: %v", text, err)
		}
	}}, s.row)
	if withType {
		marks += " :: " + compiled.Type.String()
	}
	return strings.TrimSpace(string(sqlvalue.AppendText(nil, compiled.Type, v)) + marks)
}

// examples returns the lines of the form "expression --> outcome" in the files of testdata.
func examples(t *testing.T) (lines [][2]string) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(content)) {
			if text, want, found := strings.Cut(line, " -->"); found {
				lines = append(lines, [2]string{text, strings.TrimSpace(want)})
			}
		}
	}
	return lines
}

func TestExamples(t *testing.T) {
	s := newSample(t)
	for _, line := range examples(t) {
		if got := s.outcome(t, line[0], strings.Contains(line[1], " :: ")); got != line[1] {
			t.Errorf("%s\n got %s\nwant %s", line[0], got, line[1])
		}
	}
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	called := map[string]bool{}
	for _, line := range examples(t) {
		syntax.Walk(parse(t, line[0]), func(e syntax.Expr) bool {
			if call, ok := e.(*syntax.Call); ok {
				called[call.Name] = true
			}
			return true
		})
	}
	for _, f := range function.All() {
		if f.Kind != function.Aggregate && !called[f.Name] {
			t.Errorf("%s has no example", f.Name)
		}
	}
}

func TestRejectionsGiveThePlaceAndAWayOut(t *testing.T) {
	s := newSample(t)
	for text, want := range map[string]string{
		"1 +\n  UCSAE(NAME)":              "line 2, column 3: there is no function UCSAE: did you mean UCASE?",
		"HOME->`city`":                    "HOME has no field `city`: did you mean CITY?",
		"LEN(N)":                          "LEN does not take (INTEGER). CAST the arguments, if need be, to fit LEN(text STRING) or LEN(text BYTES)",
		"N = NULL":                        "write IS NULL",
		"CAST(N AS STRNG)":                "did you mean STRING?",
		"TRANSFORM(NUMS, X => X + 'a')":   "line 1, column 22: there is no arithmetic INTEGER + STRING",
		"REDUCE(NUMS, 0, (S, X) => NAME)": "must give INTEGER, and gives STRING",
	} {
		_, err := expr.Compile(parse(t, text), s.scope())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "line ") != 1 {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestPartsThatAlwaysFailAreWarnedOf(t *testing.T) {
	s := newSample(t)
	for text, count := range map[string]int{
		"REGEXP_EXTRACT('(', NAME)": 1, "FORMAT_TIMESTAMP(SEEN, 'yyyy', 'Mars/Base')": 1, "N + ABS(1 / 0)": 1, "SEEN > 'soon'": 1,
		"CAST('x' AS INT) + 1": 1, "NAME LIKE 'a!' ESCAPE '!'": 1, "UNIX_DATE('soon')": 1, "REGEXP_EXTRACT(SECRET, NAME)": 0, "N / 2": 0,
	} {
		if got := s.compile(t, text).Warnings; len(got) != count {
			t.Errorf("%s: got %q, want %d", text, got, count)
		}
	}
}

func TestReadsAndComputedParts(t *testing.T) {
	s := newSample(t)
	if got := s.compile(t, "TRANSFORM(NUMS, X => X + N + N)").Reads; !slices.Equal(got, []int{0, 9}) {
		t.Errorf("reads %v", got)
	}
	scope := s.scope()
	scope.Computed = func(e syntax.Expr) (expr.Column, bool) {
		return expr.Column{Slot: 0, Type: sqltype.IntType}, e.String() == "EXPLODE(NUMS)"
	}
	e, err := expr.Compile(parse(t, "EXPLODE(NUMS) * 2"), scope)
	if err != nil || e.Eval(&expr.Context{}, s.row).Int() != 14 {
		t.Errorf("got %v, %v", e, err)
	}
}

func TestRandomValuesAreNotFolded(t *testing.T) {
	for _, text := range []string{"RANDOM() + 1", "UCASE(UUID())"} {
		var c expr.Context
		if e := newSample(t).compile(t, text); e.Eval(&c, nil).Equal(e.Eval(&c, nil)) {
			t.Errorf("%s gave the same twice", text)
		}
	}
}

func resolve(t *testing.T, text string) *sqltype.Type {
	written, syntaxErr := syntax.ParseType(text)
	if syntaxErr != nil {
		t.Fatal(syntaxErr)
	}
	resolved, err := expr.ResolveType(written, expr.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func TestConstantsAreCoercedWithoutLoss(t *testing.T) {
	for _, c := range [][3]string{
		{"1", "BIGINT", "1"}, {"1.5", "DECIMAL(4, 2)", "1.50"}, {"1.5", "DOUBLE", "1.5"}, {"'2024-02'", "DATE", "2024-02-01"},
		{"NULL", "ARRAY<INT>", "null"}, {"STRUCT(B := 1)", "STRUCT<A INT, B DOUBLE>", "Struct{B=1.0}"}, {"'aGk'", "BYTES", "aGk="},
		{"1.555", "DECIMAL(4, 2)", ""}, {"100", "DECIMAL(4, 2)", ""}, {"5000000000", "INT", ""}, {"'1'", "INT", ""}, {"1", "STRING", ""},
		{"STRUCT(TYPO := 1)", "STRUCT<A INT>", ""}, {"ARRAY[1 / 0]", "ARRAY<INT>", ""}, {"N", "INT", ""},
	} {
		to := resolve(t, c[1])
		v, err := expr.Constant(parse(t, c[0]), to, newSample(t).scope())
		if got := string(sqlvalue.AppendText(nil, to, v)); (err != nil) != (c[2] == "") || err == nil && got != c[2] {
			t.Errorf("%s as %s: got %s, %v", c[0], c[1], got, err)
		}
	}
}

func TestFitLiteral(t *testing.T) {
	s, to := newSample(t), sqltype.DecimalOf(4, 2)
	for text, fits := range map[string]bool{"1": true, "-1.5": true, "1.5e1": true, "100": false, "1.555": false, "'1'": false, "N": false, "NULL": false} {
		e, err := expr.Compile(expr.FitLiteral(parse(t, text), to), s.scope())
		if err != nil || e.Type.Equal(to) != fits {
			t.Errorf("%s: got %v, %v", text, e, err)
		}
	}
}

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	s := &sample{names: []string{"A", "B"}, types: []*sqltype.Type{sqltype.StringType, sqltype.StringType}}
	like := s.compile(t, "A LIKE B ESCAPE '!'")
	translate := strings.NewReplacer("!%", "%", "!!", "!", "%", ".*", "_", ".")
	random := rand.New(rand.NewPCG(1, 1))
	word := func(parts ...string) (text string) {
		for range random.IntN(7) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for range 5000 {
		text, pattern := word("a", "a", "é", "%", "!", "\n"), word("a", "é", "%", "%", "_", "!%", "!!")
		want := regexp.MustCompile("^(?s:" + translate.Replace(pattern) + ")$").MatchString(text)
		if got := like.Eval(&expr.Context{}, []data.Value{data.String(text), data.String(pattern)}); !got.Equal(data.Bool(want)) {
			t.Fatalf("%q LIKE %q: got %v", text, pattern, got)
		}
	}
}

func TestPatternsFromRowsOnSeveralGoroutines(t *testing.T) {
	s := &sample{names: []string{"PATTERN"}, types: []*sqltype.Type{sqltype.StringType}}
	e := s.compile(t, "FORMAT_DATE('2024', PATTERN)")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			c := expr.Context{Slab: new(data.Slab)}
			for i := range 1000 {
				prefix := fmt.Sprint(i%300, "/") // more than a call remembers
				if got := e.Eval(&c, []data.Value{data.String(prefix + "yy")}); got.Text() != prefix+"24" {
					t.Errorf("%syy: got %v", prefix, got)
				}
			}
		})
	}
	group.Wait()
}
