package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

// TestOutsideCases holds the share of ksqlDB's cases that pass. Their licence keeps them out of this repository.
func TestOutsideCases(t *testing.T) {
	root := cmp.Or(os.Getenv("KSQL_CASES"), "../shared/ksql-cases")
	if !filepath.IsAbs(root) {
		root = filepath.Join("../../..", root)
	}
	if _, err := os.Stat(root); err != nil && os.Getenv("KSQL_CASES") == "" {
		t.Skipf("there are no cases in %s, and KSQL_CASES names no other folder", root)
	}
	for _, folder := range []string{"stateless", "stateless-errors"} {
		total, failures, err := runFolder(t.Context(), filepath.Join(root, folder), regexp.MustCompile(""))
		if err != nil {
			t.Fatal(err)
		}
		if total == 0 || len(failures)*100 > total {
			t.Errorf("%s: %d of %d fail, which is over 1%%:\n%s", folder, len(failures), total, strings.Join(failures, "\n"))
		}
	}
}

const goodCase = `{"statements": [
	"CREATE STREAM A (K STRING KEY, N DECIMAL(4,2)) WITH (KAFKA_TOPIC='a', VALUE_FORMAT='AVRO');",
	"CREATE STREAM B WITH (VALUE_FORMAT='JSON') AS SELECT * FROM A;"],
 "inputs": [{"topic": "a", "key": "k", "value": {"n": 1.50}, "timestamp": 7, "headers": [{"KEY": "h", "VALUE": "AQ=="}]}],
 "outputs": [{"topic": "B", "key":"k", "value":{"N":1.50}, "timestamp":7, "headers":[{"KEY":"h", "VALUE":"AQ=="}]}],
 "post": {"sources": [{"name": "B", "type": "stream", "schema": "K STRING KEY, N DECIMAL(4, 2)", "valueFormat": "JSON"}],
  "topics": {"blacklist": "C", "topics": [{"name": "a", "partitions": 4, "keyFormat": {"format": "KAFKA"}}]}}}`

func checkText(t *testing.T, text string) error {
	t.Helper()
	var c testCase
	if err := unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	return c.check(t.Context())
}

func TestEveryComparisonCanFail(t *testing.T) {
	if err := checkText(t, goodCase); err != nil {
		t.Fatal(err)
	}
	for _, change := range [][2]string{
		{`"key":"k"`, `"key":"j"`}, {`"key":"k",`, ``}, {`"N":1.50`, `"N":1.5`}, {`"N":1.50`, `"N":1.50,"M":null`}, {`{"N":1.50}`, `null`},
		{`"timestamp":7`, `"timestamp":0`}, {`"VALUE":"AQ=="`, `"VALUE":"Ag=="`}, {`"headers":[`, `"other":[`},
		{`"outputs": [`, `"outputs": [{"topic": "B"},`}, {`DECIMAL(4, 2)`, `DOUBLE`}, {`"stream"`, `"table"`},
		{`"valueFormat": "JSON"`, `"valueFormat": "AVRO"`}, {`"blacklist": "C"`, `"blacklist": "[BC]"`}, {`"partitions": 4`, `"partitions": 2`},
		{`"format": "KAFKA"`, `"format": "JSON"`}, {`"partitions": 4`, `"valueSchema": "int"`},
	} {
		if checkText(t, strings.Replace(goodCase, change[0], change[1], 1)) == nil {
			t.Errorf("the case passes with %s in place of %s", change[1], change[0])
		}
	}
}

func TestRejectionNeedsTheRightReason(t *testing.T) {
	for _, c := range []struct {
		statement, message string
		passes             bool
	}{
		{"SELECT X FROM A", "column 'X' cannot be resolved", true},
		{"SELECT X FROM NOWHERE", "column 'X' cannot be resolved", false},
		{"SELECT N FROM A", "column 'X' cannot be resolved", false},
		{"SELECT X FROM A GROUP BY X", "column 'X' cannot be resolved", false},
		{"SELECT X FROM A", "words that no pattern knows", false},
		{"SELECT X FROM A", "", false},
		{"SELECT N FROM A PARTITION BY X", "must be a column in the source schema", true},
		{"SELECT FILTER(ARRAY[N], X => X) FROM A", "Function 'FILTER' does not accept parameters", true},
		{"SELECT CASE WHEN N > 0 THEN N ELSE 'a' END FROM A", "Invalid Case expression", true},
		{"SELECT X FROM A", "Invalid Case expression", false},
		{"SELECT N FROM A WHERE N = TRUE", "Error in WHERE expression", true},
		{"SELECT N FROM A WHERE N = TRUE", "Type error in WHERE expression", false},
	} {
		err := checkText(t, fmt.Sprintf(`{"expectedException": {"message": %q}, "statements": [
			"CREATE STREAM A (N INT) WITH (KAFKA_TOPIC='a', FORMAT='JSON');", "CREATE STREAM B AS %s;"]}`, c.message, c.statement))
		if (err == nil) != c.passes {
			t.Errorf("%s, expecting %q: %v", c.statement, c.message, err)
		}
	}
}

func TestAnExpectedErrorMayStopAQuery(t *testing.T) {
	for strict, passes := range map[string]bool{"true": true, "false": false} {
		err := checkText(t, `{"expectedException": {"message": "Failed to extract timestamp"}, "properties": {"ksql.timestamp.throw.on.invalid": `+strict+`},
			"statements": ["CREATE STREAM A (N BIGINT) WITH (KAFKA_TOPIC='a', FORMAT='JSON', TIMESTAMP='N');", "CREATE STREAM B AS SELECT * FROM A;"],
			"inputs": [{"topic": "a", "value": {"N": null}}]}`)
		if (err == nil) != passes {
			t.Errorf("with throw.on.invalid=%s: %v", strict, err)
		}
	}
}
