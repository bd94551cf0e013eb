package journal_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/internal/ksql/engine/journal"
)

type memory struct{ records [][]byte }

func (*memory) Name() string { return "catalog" }

func (m *memory) Read(_ context.Context, from int64, visit func(int64, []byte) error) (int64, error) {
	for offset := from; offset < int64(len(m.records)); offset++ {
		if err := visit(offset, m.records[offset]); err != nil {
			return 0, err
		}
	}
	return int64(len(m.records)), nil
}

func (m *memory) Append(_ context.Context, _, value []byte) (int64, error) {
	m.records = append(m.records, value)
	return int64(len(m.records) - 1), nil
}

type writer struct {
	*journal.Journal[int]
	applied []int
}

func newWriter(topic journal.Topic) *writer {
	w := &writer{}
	w.Journal = journal.New(topic, func(_ int64, change int) { w.applied = append(w.applied, change) })
	return w
}

func TestWritersAgreeAndOnlyAnUpToDateOneWins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topic := &memory{}
		writers := []*writer{newWriter(topic), newWriter(topic), newWriter(topic)}
		var won []int
		for change := range rapid.IntRange(1, 40).Draw(t, "steps") {
			w := rapid.SampledFrom(writers).Draw(t, "writer")
			if rapid.Bool().Draw(t, "catches up") {
				if err := w.CatchUp(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			stale := len(w.applied) < len(won)
			if err := w.Append(t.Context(), change); errors.Is(err, journal.ErrLostRace) != stale || err != nil && !stale {
				t.Fatalf("stale: %t, and Append gave %v", stale, err)
			} else if err == nil {
				won = append(won, change)
			}
		}
		for _, w := range append(writers, newWriter(topic)) {
			if err := w.CatchUp(t.Context()); err != nil || !slices.Equal(w.applied, won) {
				t.Fatalf("applied %v, %v; want %v", w.applied, err, won)
			}
		}
	})
}

func TestDamageIsNamedAndNeverPassedOver(t *testing.T) {
	const first = `{"version":1,"sequence":1,"writer":"a","change":7}`
	for second, want := range map[string]string{
		`{"version":2,"sequence":"two"}`:                       "run the newer release",
		`{"statement":"CREATE STREAM ..."}`:                    "offset 1 that Millrace did not write",
		`not json`:                                             "offset 1 that Millrace did not write",
		`{"version":1,"sequence":4,"writer":"a","change":8}`:   "lacks changes 2 to 3",
		`{"version":1,"sequence":2,"writer":"a","change":"8"}`: "cannot be read",
	} {
		w := newWriter(&memory{[][]byte{[]byte(first), []byte(second)}})
		for range 2 {
			if err := w.CatchUp(t.Context()); err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(w.applied, []int{7}) {
				t.Errorf("%s: applied %v, %v; want %q", second, w.applied, err, want)
			}
		}
	}

	topic := &memory{[][]byte{[]byte(first)}}
	w := newWriter(topic)
	if err := w.CatchUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	topic.records = nil
	if err := w.CatchUp(t.Context()); err == nil || !strings.Contains(err.Error(), "was deleted") {
		t.Errorf("a deleted topic: %v", err)
	}
}
