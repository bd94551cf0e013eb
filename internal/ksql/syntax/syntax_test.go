package syntax

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func TestCanonicalText(t *testing.T) {
	for _, c := range [][2]string{
		{"select a, `b c` x, s.*, t->u->* from s", "SELECT A, `b c` AS X, S.*, T->U->* FROM S"},
		{`select "a""b", 1st, size_, date from "low" l emit changes limit 3`, "SELECT `a\"b`, `1ST`, SIZE_, DATE FROM `low` AS L EMIT CHANGES LIMIT 3"},
		{"\uFEFF-- a note\r\nSELECT /* ; */ *\r\nFROM s partition by (a, b);", "SELECT * FROM S PARTITION BY A, B"},
		{"select * from s partition by (a + 1) * 2, b", "SELECT * FROM S PARTITION BY (A + 1) * 2, B"},
		{
			"select count(*) from a left outer join b within 1 hour grace period 2 seconds on a.k = b.k join c x on k = j " +
				"window w hopping (size 5 minutes, advance by 1 minute, retention 2 days, grace period 0 millisecond) where v group by k having n > 1 emit final",
			"SELECT COUNT(*) FROM A LEFT JOIN B WITHIN (1 HOURS, 1 HOURS) GRACE PERIOD 2 SECONDS ON A.K = B.K INNER JOIN C AS X ON K = J " +
				"WINDOW HOPPING (SIZE 5 MINUTES, ADVANCE BY 1 MINUTES, RETENTION 2 DAYS, GRACE PERIOD 0 MILLISECONDS) WHERE V GROUP BY K HAVING N > 1 EMIT FINAL",
		},
		{"SELECT K FROM S WINDOW SESSION (9 SECONDS) GROUP BY K", ""},
		{
			"create or replace stream if not exists s (key varchar(string) key, h bytes header('a''b'), m map<string,array<struct<>>>, d decimal(4,2) array) with (a=-1, 'b.c'=true)",
			"CREATE OR REPLACE STREAM IF NOT EXISTS S (KEY VARCHAR KEY, H BYTES HEADER('a''b'), M MAP<STRING, ARRAY<STRUCT< >>>, D ARRAY<DECIMAL(4, 2)>) WITH (A=-1, 'b.c'=TRUE)",
		},
		{"CREATE SOURCE TABLE IF (K INT PRIMARY KEY, H T HEADERS)", ""},
		{"CREATE TABLE T WITH (PARTITIONS=1) AS SELECT * FROM S", ""},
		{`create sink connector if not exists c with ("a.b"='x')`, "CREATE SINK CONNECTOR IF NOT EXISTS C WITH ('a.b'='x')"},
		{"CREATE SOURCE CONNECTOR `my-c` WITH (A='x')", ""},
		{"INSERT INTO S WITH (QUERY_ID='q') SELECT * FROM T", ""},
		{"INSERT INTO S (A, B) VALUES (NULL, (1 = 2))", ""},
		{"alter stream s add a int, add column b t", "ALTER STREAM S ADD COLUMN A INT, ADD COLUMN B T"},
		{"list all topics extended", "SHOW ALL TOPICS EXTENDED"},
		{"print Mixed from beginning sample 2 limit 0", "PRINT 'Mixed' FROM BEGINNING INTERVAL 2 LIMIT 0"},
		{"DROP STREAM IF EXISTS S DELETE TOPIC", ""}, {"DROP TYPE T", ""}, {"DROP CONNECTOR IF EXISTS C", ""},
		{"CREATE TYPE IF NOT EXISTS T AS STRUCT<A INT>", ""}, {"SHOW CONNECTOR PLUGINS", ""}, {"SHOW SINK CONNECTORS", ""},
		{"DESCRIBE S EXTENDED", ""}, {"DESCRIBE TABLES", ""}, {"DESCRIBE FUNCTION LEN", ""}, {"DESCRIBE FUNCTION", ""}, {"DESCRIBE CONNECTOR C", ""},
		{"EXPLAIN CSAS_A_1", ""}, {"EXPLAIN SELECT * FROM S", ""}, {"TERMINATE ALL", ""}, {"PAUSE Q", ""}, {"RESUME `ALL`", ""},
		{"SET 'a' = 'b'", ""}, {"UNSET 'a'", ""}, {"ALTER SYSTEM 'a' = 'b'", ""}, {"DEFINE v = 'x'", ""}, {"UNDEFINE v", ""}, {"RUN SCRIPT 'f'", ""},
		{"ASSERT NOT EXISTS TOPIC 't' WITH (PARTITIONS=1) TIMEOUT 3 SECONDS", ""}, {"ASSERT SCHEMA SUBJECT 's' ID 4", ""},
	} {
		want := cmp.Or(c[1], c[0]) + ";"
		for _, text := range []string{c[0], want} {
			if statement, err := Parse(text, nil); err != nil {
				t.Errorf("%s: %v", text, err)
			} else if got := Format(statement); got != want {
				t.Errorf("%s\n got %s\nwant %s", text, got, want)
			}
		}
	}
}

// shape writes a tree without regard to precedence, so that equal shapes are equal trees.
func shape(e Expr) string {
	if e == nil {
		return "nil"
	}
	node, children := clone(e)
	var parts []string
	for _, child := range children {
		parts = append(parts, shape(*child))
		*child = &Column{Name: "_"}
	}
	return fmt.Sprintf("%T %s%s", node, node, parts)
}

func TestPrecedence(t *testing.T) {
	for plain, explicit := range map[string]string{
		"a or b and not c = d":          "a or (b and (not (c = d)))",
		"a - b - c * -d % e":            "(a - b) - ((c * (-d)) % e)",
		"a || b + c || d":               "concat(concat(a, b + c), d)",
		"a not between b and c and d":   "(not (a between b and c)) and d",
		"-a->b[1]->c":                   "-(((a->b)[1])->c)",
		"a -1":                          "(a) - (1)",
		"a is not null or b != 1e0":     "(not (a is null)) or (b <> 1E0)",
		"f(x, (p, q) => p or q, r=> r)": "f(x, (p, q) => (p or q), (r) => r)",
	} {
		a, errA := ParseExpr(plain)
		b, errB := ParseExpr(explicit)
		if err := errors.Join(errA, errB); err != nil {
			t.Errorf("%s: %v", plain, err)
		} else if shape(a) != shape(b) {
			t.Errorf("%s is read as %s, want %s", plain, shape(a), shape(b))
		}
	}
}

func TestLiteralKinds(t *testing.T) {
	for text, want := range map[string]LiteralKind{
		"-2147483648": IntegerLiteral, "2147483648": BigintLiteral, "-9223372036854775808": BigintLiteral, "1.": DecimalLiteral,
		"-.5": DecimalLiteral, "1.5e-3": DoubleLiteral, "1e-999": DoubleLiteral, "''''": StringLiteral, "True": BooleanLiteral, "null": NullLiteral,
	} {
		e, err := ParseExpr(text)
		if literal, ok := e.(*Literal); !ok || literal.Kind != want {
			t.Errorf("%s gives %#v, %v; want kind %d", text, e, err, want)
		}
	}
}

func anyExpr(t *rapid.T, depth int) Expr {
	name := rapid.SampledFrom([]string{"A", "b", "SELECT", "DAYS", "MAP", "1X", "a`b", "é"}).Draw(t, "name")
	sub := func() Expr { return anyExpr(t, depth-1) }
	op := func(ops ...Op) Op { return rapid.SampledFrom(ops).Draw(t, "op") }
	makers := []func() Expr{
		func() Expr { return &Column{Name: name} },
		func() Expr { return &Column{Source: name, Name: name} },
		func() Expr { return &Literal{Kind: IntegerLiteral, Text: "-1"} },
		func() Expr { return &Literal{Kind: DecimalLiteral, Text: "2."} },
		func() Expr { return &Literal{Kind: StringLiteral, Text: "it's -- " + name} },
		func() Expr { return &Sign{Op: op(Add, Subtract), Operand: sub()} },
		func() Expr { return &Arithmetic{Op: op(Add, Subtract, Multiply, Divide), Left: sub(), Right: sub()} },
		func() Expr {
			return &Comparison{Op: op(Less, Greater, NotEqual, NotDistinct), Left: sub(), Right: sub()}
		},
		func() Expr { return &Logical{Op: op(And, Or), Left: sub(), Right: sub()} },
		func() Expr { return &Not{Operand: sub()} },
		func() Expr { return &IsNull{Operand: sub()} },
		func() Expr { return &Between{Operand: sub(), Low: sub(), High: sub()} },
		func() Expr { return &In{Operand: sub(), List: []Expr{sub()}} },
		func() Expr { return &Like{Operand: sub(), Pattern: sub(), Escape: '!'} },
		func() Expr { return &Field{Base: sub(), Name: name} },
		func() Expr { return &Subscript{Base: sub(), Index: sub()} },
		func() Expr { return &AtTimeZone{Operand: sub(), Zone: "UTC"} },
		func() Expr { return &Case{Operand: sub(), Whens: []When{{sub(), sub()}}} },
		func() Expr { return &Cast{Operand: sub(), Type: &Type{Name: "INT"}} },
		func() Expr { return &Array{Items: []Expr{sub()}} },
		func() Expr { return &Map{Entries: []MapEntry{{sub(), sub()}}} },
		func() Expr { return &Struct{Fields: []StructField{{name, sub()}}} },
		func() Expr {
			return &Call{Name: "F", Args: []Expr{sub(), &Unit{Unit: Days}, &Lambda{Params: []string{name}, Body: sub()}}}
		},
	}
	if depth == 0 {
		makers = makers[:5]
	}
	return makers[rapid.IntRange(0, len(makers)-1).Draw(t, "kind")]()
}

// The catalog stores queries as printed text, so printing must never change a meaning.
func TestPrintedExpressionsParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			e := anyExpr(t, 3)
			if back, err := ParseExpr(e.String()); err != nil || shape(back) != shape(e) {
				t.Fatalf("%s: %v\n got %s\nwant %s", e, err, shape(back), shape(e))
			}
		}
	})
}

func TestErrorsPointAndSuggest(t *testing.T) {
	for _, c := range [][3]string{
		{"CREATE STREAM S (\r\n  `t` ARRAY<STRUCT<`a` VARCHAR`, date` VARCHAR>>)", "line 2, column 31", "did you mean , `date`?"},
		{"SELECT *\nFROM\n  STREAM orders\nWHERE a", "line 3, column 3", "Remove STREAM: write FROM orders"},
		{"SELCT * FROM s", "line 1, column 1", "Did you mean SELECT?"},
		{"SELECT a FORM s", "column 15", "Did you mean FROM in place of FORM?"},
		{"SELECT a FROM s WHRE a = 1", "column 22", "Did you mean WHERE in place of WHRE?"},
		{"SELECT a FROM s EMIT CHANGE", "column 22", "Did you mean CHANGES?"},
		{"SELECT size FROM s", "column 8", "write `SIZE`"},
		{"SELECT a, FROM s", "column 11", "Remove the comma"},
		{"SELECT a FROM s WHERE a == 1", "column 26", "one ="},
		{"SELECT s.a.b FROM s", "column 11", "with ->"},
		{"SELECT 'é', 'open FROM s;", "column 13", "never closed"},
		{"SELECT a /* open", "column 10", "comment"},
		{`CREATE STREAM s WITH (kafka_topic="t")`, "column 35", "single quotes"},
		{"SELECT ‘a’ FROM s", "column 8", "plain quotes"},
		{"DROP STREAM a\nDROP STREAM b;", "line 2, column 1", "semicolon"},
		{"PRINT my.topic", "column 9", "in quotes"},
		{"CREATE STREAM `a.b` (c INT)", "column 15", "only letters"},
		{"SELECT 9223372036854775808 FROM s", "column 8", "BIGINT"},
		{"SELECT a FROM", "column 14", "the end of the statement"},
		{"SELECT a b c", "column 12", "\n  SELECT a b c\n             ^"},
	} {
		_, err := Parse(c[0], nil)
		if err == nil || !strings.Contains(err.Error(), c[1]+":") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s\n got %v\nwant %s: ...%s", c[0], err, c[1], c[2])
		}
	}
}

func TestErrorsShowNoSecrets(t *testing.T) {
	for _, text := range []string{
		"CREATE SOURCE CONNECTOR c WITH ('password'=hunter2)", `CREATE SINK CONNECTOR c WITH ('password'="hunter2")`,
		"CREATE SINK CONNECTOR c WITH ('password'='hunter2' 'a'='b')", "CREATE SINK CONECTOR c WITH ('password'='hunter2')",
		"CREATE SINK CONNECTOR c WITH ('password'='a'hunter2')", "SET 'password' = hunter2", "DEFINE p = 'hunter2' x",
	} {
		if _, err := Parse(text, nil); err == nil || strings.Contains(strings.ToLower(err.Error()), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAnyTextGivesAStatementOrAnError(t *testing.T) {
	words := strings.Fields("SELECT FROM CREATE STREAM WITH AS ( ) [ , . - -> * ' ` 'a' `` a 1 1e .5 ${ ${v} CASE WHEN NOT IS < > ; /* -- \xff é EXPLAIN PRINT PARTITION BY =>")
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text := rapid.SampledFrom([]string{"", "SELECT ", "SELECT a FROM s ", "CREATE STREAM s (a "}).Draw(t, "start") +
				strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 8).Draw(t, "words"), rapid.SampledFrom([]string{"", " "}).Draw(t, "space"))
			if statement, err := Parse(text, map[string]string{"v": "x"}); (statement == nil) == (reason.Of(err) == "") {
				t.Fatalf("%q gives %v and %v", text, statement, err)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	const n = 100_000
	for _, text := range []string{
		"SELECT " + strings.Repeat("(", n), "SELECT " + strings.Repeat("NOT ", n), "SELECT " + strings.Repeat("+", n),
		"SELECT " + strings.Repeat("a IN (", n), "SELECT a" + strings.Repeat("+a", n) + " FROM s", "SELECT a" + strings.Repeat("->a", n) + " FROM s",
		"CREATE TYPE t AS " + strings.Repeat("ARRAY<", n), strings.Repeat("EXPLAIN ", n), "SELECT '" + strings.Repeat("a", MaxStatement) + "' FROM s",
		"SELECT '" + strings.Repeat("${big}", n) + "' FROM s",
	} {
		if _, err := Parse(text, map[string]string{"big": strings.Repeat("a", n)}); reason.Of(err) != reason.TooLarge {
			t.Errorf("%.30s: %.200v", text, err)
		}
	}
	if _, err := Parse("SELECT * FROM s WHERE a IN (0"+strings.Repeat(",1", n)+")", nil); err != nil {
		t.Error(err)
	}
}

func TestSplit(t *testing.T) {
	statements, rest := Split("\uFEFF-- a; b\r\nSET 'a;' = 'b';;\r\n\r\n  DROP `;` /* ; */ x; SELECT 'open;")
	want := []Piece{{"SET 'a;' = 'b';", Pos{2, 1}}, {"DROP `;` /* ; */ x;", Pos{4, 3}}}
	if !slices.Equal(statements, want) || rest.Text != "SELECT 'open;" {
		t.Fatalf("got %+v and %+v", statements, rest)
	}
	if _, err := statements[1].Parse(nil); !strings.HasPrefix(err.Error(), "line 4, column 8:") {
		t.Errorf("the place is not counted from the start of the script: %v", err)
	}
	for text, want := range map[string]bool{"": true, "a; -- b": true, "a": false, "a ';": false, "a; /* ;": false, "a -- ;": false} {
		if Complete(text) != want {
			t.Errorf("Complete(%q) is not %t", text, want)
		}
	}
}

func TestVariables(t *testing.T) {
	variables := map[string]string{"Name": "orders", "n": "-2", "text": "'x'", "sly": "' OR '${n}", "two": "a, b", "word": "FROM"}
	statement, err := Parse("SELECT 1-${n}, ${text}, '${sly} ${file:/a:b} ${other}' FROM ${NAME} -- ${none}", variables)
	if want := "SELECT 1 - -2, 'x', ''' OR ''${n} ${file:/a:b} ${other}' FROM ORDERS;"; err != nil || Format(statement) != want {
		t.Errorf("got %s, %v; want %s", Format(statement), err, want)
	}
	for _, name := range []string{"sly", "two", "word", "none"} {
		if _, err := Parse("SELECT ${"+name+"} FROM s", variables); reason.Of(err) != reason.Variable {
			t.Errorf("%s: %v", name, err)
		}
	}
}
