package check_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/check"
)

// topic reads "a1 b1 | a2": key and version, with a bar for each restart. The
// version is also the position, and the key the stream.
func topic(text string) []check.Record {
	var records []check.Record
	for run, part := range strings.Split(text, "|") {
		for _, word := range strings.Fields(part) {
			records = append(records, check.Record{
				Change: check.Change{Key: word[:1], Value: word[1:]},
				Run:    run, Stream: word[:1], Position: version(int64(word[1] - '0')),
			})
		}
	}
	return records
}

func version(n int64) check.Position { return check.Position{Major: 7, Minor: n} }

func history(text string) *check.History {
	var h check.History
	for _, r := range topic(text) {
		h.Commit(r.Change)
	}
	return &h
}

// wantOnly fails unless err wraps exactly the given guarantees.
func wantOnly(t *testing.T, err error, want ...error) {
	t.Helper()
	for _, guarantee := range []error{
		check.ErrLoss, check.ErrPhantom, check.ErrOrder, check.ErrStale, check.ErrRepeat, check.ErrTablesDiffer, check.ErrAmbiguous,
	} {
		if errors.Is(err, guarantee) != slices.Contains(want, guarantee) {
			t.Fatalf("got %v\nwant %q", err, want)
		}
	}
}

func TestDelivery(t *testing.T) {
	const committed = "a1 b1 a2 a3"
	for _, c := range []struct {
		name    string
		promise check.Promise
		topic   string
		want    []error
	}{
		{"faithful", check.EveryChange, "a1 b1 a2 a3", nil},
		{"keys interleaved otherwise", check.EveryChange, "b1 a1 a2 a3", nil},
		{"replay to the end", check.EveryChange, "a1 a2 a3 | a1 b1 a2 a3", nil},
		{"overwritten value passed over", check.LatestChange, "b1 a3", nil},
		{"empty topic", check.LatestChange, "", []error{check.ErrLoss}},
		{"update lost", check.EveryChange, "a1 b1 a3", []error{check.ErrLoss}},
		{"last update lost", check.LatestChange, "a1 b1 a2", []error{check.ErrLoss}},
		{"late commit skipped", check.LatestChange, "a1 a2 a3", []error{check.ErrLoss}},
		{"rolled-back insert", check.EveryChange, "a1 b1 c1 a2 a3", []error{check.ErrPhantom}},
		{"value corrupted", check.EveryChange, "a1 b9 a2 a3", []error{check.ErrLoss, check.ErrPhantom}},
		{"retry overtaken", check.EveryChange, "a2 a1 b1 a3", []error{check.ErrOrder}},
		{"last two swapped", check.LatestChange, "b1 a3 a2", []error{check.ErrOrder, check.ErrStale}},
		{"replay stops short", check.EveryChange, "a1 b1 a2 a3 | a2", []error{check.ErrStale}},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantOnly(t, history(committed).Delivery(topic(c.topic), c.promise), c.want...)
		})
	}
}

func TestAmbiguousHistoryIsRefused(t *testing.T) {
	wantOnly(t, history("a1 a2 a1").Delivery(topic("a1 a2 a1"), check.EveryChange), check.ErrAmbiguous)
}

func TestRepeats(t *testing.T) {
	afterA1 := []check.Stored{{"a": version(1)}}
	for _, c := range []struct {
		name  string
		topic string
		stops []check.Stored
		ok    bool
	}{
		{"clean restart", "a1 a2 | a3", nil, true},
		{"replay after the position", "a1 a2 a3 | a2 a3", afterA1, true},
		{"stream without a position", "a1 b1 | b1", afterA1, true},
		{"earlier major position", "a1 | a1", []check.Stored{{"a": {Major: 6, Minor: 9}}}, true},
		{"repeat after a clean stop", "a1 a2 | a2", nil, false},
		{"resumes at the position, not after it", "a1 a2 | a1 a2", afterA1, false},
		{"resumes from an older position", "a1 a2 | a2 | a2", append(afterA1, check.Stored{"a": version(2)}), false},
		{"batch sent twice", "a1 a2 a2 | a3", afterA1, false},
		{"replay sent twice", "a1 a2 | a2 a2", afterA1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := check.Repeats(topic(c.topic), c.stops); c.ok {
				wantOnly(t, err)
			} else {
				wantOnly(t, err, check.ErrRepeat)
			}
		})
	}
}

func TestTables(t *testing.T) {
	source := strings.Fields("x y y")
	wantOnly(t, check.Tables(source, strings.Fields("y x y")))
	for _, target := range []string{"", "x y", "x x y", "x y y y", "x y y z", "x y z"} {
		wantOnly(t, check.Tables(source, strings.Fields(target)), check.ErrTablesDiffer)
	}
}

// A quadratic check would not finish, and a report of every breach would be unreadable.
func TestOneHotKeyAtScale(t *testing.T) {
	var h check.History
	records := make([]check.Record, 300_000)
	for i := range records {
		records[i].Change = check.Change{Key: "hot", Value: strconv.Itoa(i)}
		h.Commit(records[i].Change)
	}
	wantOnly(t, errors.Join(h.Delivery(records, check.EveryChange), check.Repeats(records, nil)))
	slices.Reverse(records)
	err := h.Delivery(records, check.EveryChange)
	wantOnly(t, err, check.ErrOrder, check.ErrStale)
	if len(err.Error()) > 1000 {
		t.Errorf("the report has %d bytes", len(err.Error()))
	}
}
