// Package jdk compares SQL functions with the classes of the JDK that ksqlDB builds them on.
package jdk

import (
	"compress/gzip"
	"encoding/json"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/test/rig"
)

const goldenFile = "testdata/answers.json.gz"

// question is an operation of JdkOracle with its arguments and its answer, which is nil for null or an exception.
type question struct {
	Op   string
	Args [3]string
	Java *string
}

// texts casts each expression to a string, and makes an array of them.
func texts(exprs ...string) string {
	return "ARRAY[CAST(" + strings.Join(exprs, " AS STRING), CAST(") + " AS STRING)]"
}

// operations has the SQL for each operation, whose arguments are the strings A, B and C.
func operations() map[string]string {
	const x, y, d = "CAST(A AS DECIMAL(30, 4))", "CAST(B AS DECIMAL(30, 2))", "CAST(A AS DOUBLE)"
	const keys = "AS_MAP(SPLIT(A, ' '), SPLIT(A, ' '))"
	// Past a BIGINT, ROUND fails on purpose, where Java stops at the limit as a cast does.
	rounded := "CASE WHEN ABS(" + d + ") < 9223372036854775808e0 THEN ROUND(" + d + ") ELSE CAST(" + d + " AS BIGINT) END"
	sql := map[string]string{
		"format":      "FORMAT_TIMESTAMP(FROM_UNIXTIME(CAST(A AS BIGINT)), B, C)",
		"format date": "DATETOSTRING(CAST(A AS INT), B)",
		"parse":       "STRINGTOTIMESTAMP(A, B, C)",
		"parse date":  "STRINGTODATE(A, B)",
		"iso date":    "UNIX_DATE(CAST(A AS DATE))",
		"iso time":    "FORMAT_TIME(CAST(A AS TIME), 'A')",
		"uri": "CASE WHEN URL_EXTRACT_PORT(A) IS NULL OR TRUE THEN " + texts("URL_EXTRACT_PROTOCOL(A)", "URL_EXTRACT_HOST(A)",
			"URL_EXTRACT_PORT(A)", "URL_EXTRACT_PATH(A)", "URL_EXTRACT_QUERY(A)", "URL_EXTRACT_FRAGMENT(A)") + " END",
		"form encode":       "URL_ENCODE_PARAM(A)",
		"form decode":       "URL_DECODE_PARAM(A)",
		"base64":            "FROM_BYTES(TO_BYTES(A, 'base64'), 'hex')",
		"find all":          "REGEXP_EXTRACT_ALL(B, A)",
		"replace all":       "REGEXP_REPLACE(A, B, C)",
		"split":             "REGEXP_SPLIT_TO_ARRAY(A, B)",
		"replace":           "REPLACE(A, B, C)",
		"case":              "CONCAT_WS(' ', UCASE(A), LCASE(A), CAST(LEN(A) AS STRING), TRIM(A))",
		"compare":           "A < B",
		"substring":         "SUBSTRING(A, CAST(B AS INT) + 1)",
		"double":            d,
		"double casts":      texts("CAST("+d+" AS INT)", "CAST("+d+" AS BIGINT)", rounded, "TRUNC("+d+", CAST(B AS INT))"),
		"double to decimal": "CAST(" + d + " AS DECIMAL(24, 4))",
		"decimals": texts(x+"+"+y, x+"-"+y, x+"*"+y, x+"%"+y, x+"<"+y, "CAST("+x+" AS BIGINT)", "CAST("+x+" AS INT)",
			"CAST("+x+" AS DOUBLE)", "CAST("+x+" AS DECIMAL(20, 1))", "FLOOR("+x+")"),
		"quotient":  x + "/" + y,
		"map order": texts("MAP_KEYS("+keys+")", "MAP_KEYS(MAP_UNION("+keys+", MAP('z' := 'z')))"),
	}
	for _, name := range mathFunctions {
		sql[name] = name + "(" + d + ")"
	}
	sql["POWER"], sql["ATAN2"] = "POWER("+d+", CAST(B AS DOUBLE))", "ATAN2("+d+", CAST(B AS DOUBLE))"
	return sql
}

// mathFunctions may differ from Java in the last place, as Java's own platforms do, but only now and then.
var mathFunctions = strings.Fields("EXP LN POWER CBRT SIN COS TAN ASIN ACOS ATAN ATAN2 SINH COSH TANH DEGREES RADIANS")

func nearlyEqual(a, b data.Value) bool {
	x, errX := strconv.ParseFloat(a.Text(), 64)
	y, errY := strconv.ParseFloat(b.Text(), 64)
	return errX == nil && errY == nil && math.Abs(x-y) <= 0x1p-51*math.Abs(y)
}

func check(t *testing.T, questions []question) {
	scope := expr.Scope{Column: func(c *syntax.Column) (expr.Column, error) {
		return expr.Column{Slot: int(c.Name[0] - 'A'), Type: sqltype.StringType}, nil
	}}
	compiled, answered, near, wrong := map[string]*expr.Expr{}, map[string]int{}, map[string]int{}, map[string]int{}
	for op, text := range operations() {
		e, err := syntax.ParseExpr("CAST(" + text + " AS STRING)")
		rig.Must(t, err)
		compiled[op], err = expr.Compile(e, scope)
		rig.Must(t, err)
	}
	var c expr.Context
	for _, q := range questions {
		want := data.Value{}
		if q.Java != nil {
			want = data.String(*q.Java)
			answered[q.Op]++
		}
		got := compiled[q.Op].Eval(&c, []data.Value{data.String(q.Args[0]), data.String(q.Args[1]), data.String(q.Args[2])})
		switch {
		case got.Equal(want):
		case slices.Contains(mathFunctions, q.Op) && nearlyEqual(got, want):
			near[q.Op]++
		default:
			if wrong[q.Op]++; wrong[q.Op] <= 15 {
				t.Errorf("%s %q: got %v, and Java %v", q.Op, q.Args, got, want)
			}
		}
	}
	t.Logf("answers that differ in the last place: %v", near)
	for op := range compiled {
		if answered[op] == 0 || wrong[op] > 0 || near[op] > answered[op]/5 {
			t.Errorf("%s: Java answered %d questions, and %d answers differ", op, answered[op], wrong[op]+near[op])
		}
	}
}

func TestRecordedAnswersOfTheJDK(t *testing.T) {
	file, err := os.Open(goldenFile)
	rig.Must(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	rig.Must(t, err)
	var questions []question
	rig.Must(t, json.NewDecoder(text).Decode(&questions))
	check(t, questions)
}
