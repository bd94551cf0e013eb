package java_test

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/test/parity/transforms"
)

func TestPatternsGiveRecordedAnswersOfTheJDK(t *testing.T) {
	transforms.CheckGolden(t, "testdata/patterns.json.gz")
}

func datePattern(t *testing.T, pattern string) *java.DatePattern {
	t.Helper()
	p, err := java.CompileDatePattern(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDigitsAfterSecondsAreAFraction(t *testing.T) {
	p := datePattern(t, "ss.SSSSSS")
	for text, want := range map[string]int64{"01.123456": 1123, "01.5": 1500, "01.050": 1050, "01.999999999999": 1999} {
		if got, err := p.Parse(text); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	if got := string(p.Append(nil, 1050)); got != "01.050000" {
		t.Errorf("got %s", got)
	}
	if got := string(datePattern(t, "s,S").Append(nil, 1005)); got != "1,005" {
		t.Errorf("got %s", got)
	}
}

func TestTwoDigitYearsStartEightyYearsAgo(t *testing.T) {
	p := datePattern(t, "yy-MM-dd")
	for _, days := range []int{-3, 3} {
		want := time.Now().UTC().AddDate(-80, 0, days)
		text := want.Format("06-01-02")
		if days < 0 {
			want = want.AddDate(100, 0, 0)
		}
		if got, err := p.Parse(text); time.UnixMilli(got).UTC().Year() != want.Year() || err != nil {
			t.Errorf("%s: got %s, %v; want %d", text, time.UnixMilli(got), err, want.Year())
		}
	}
}

func TestParseRefusesWhatJavaWouldGarble(t *testing.T) {
	for pattern, text := range map[string]string{"YYYY-MM-dd": "2024-06-15", "S": "1718409600000", "yyyy": "2000000000"} {
		if got, err := datePattern(t, pattern).Parse(text); err == nil || strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %d, %v", pattern, got, err)
		}
	}
}
