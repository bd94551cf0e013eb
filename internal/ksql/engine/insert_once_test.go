package engine_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/ksql/server/sqltest"
)

func TestServersThatStartTogetherInsertEachRowOnce(t *testing.T) {
	t.Parallel()
	script, want := numbers, []string{}
	for n := range 12 {
		script, want = script+fmt.Sprintf("INSERT INTO numbers (n) VALUES (%d);", n/2), append(want, rows(n/2)...)
	}
	kafka := sqltest.StartKafka(t)
	for _, s := range []*sqltest.Server{kafka.Start(nil, script), kafka.Start(nil, script), kafka.Start(nil, script)} {
		s.SQL("SHOW STREAMS;", "NUMBERS")
	}
	expect(t, kafka, "numbers", want)
	if n := kafka.Count("numbers"); n != 12 {
		t.Errorf("12 rows were inserted as %d", n)
	}
}

// A crash leaves the catalog without its last record, and the topic with the row or without.
func TestACrashAroundAnInsertLeavesOneRow(t *testing.T) {
	const script = numbers + "INSERT INTO numbers (n) VALUES (7);"
	whole, s := start(t, nil, script)
	s.SQL("SHOW STREAMS;")
	catalog := whole.Values(catalogTopic, int(whole.Count(catalogTopic)))
	crashed := regexp.MustCompile(`"time":\d+`).ReplaceAllString(strings.Join(catalog[:len(catalog)-1], "\n"), `"time":1`)
	for _, before := range [][]string{rows(3), rows(3, 7)} {
		kafka := sqltest.StartKafka(t)
		createCatalog(t, kafka, "-1")
		kafka.Produce(catalogTopic, strings.Split(crashed, "\n")...)
		kafka.Produce("numbers", before...)
		kafka.Start(nil, script).SQL("SHOW STREAMS;")
		expect(t, kafka, "numbers", rows(3, 7))
		if n := kafka.Count("numbers"); n != 2 {
			t.Errorf("the topic had %v, and now has %d records", before, n)
		}
	}
}
