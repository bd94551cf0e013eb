package plugintest

import (
	"errors"
	"strconv"
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

// oddAndEven has two streams, and its records are the changes' numbers.
type oddAndEven struct{ Fixture }

func (oddAndEven) Identify(r data.Record) (int, string) {
	return int(r.Value.Int()), strconv.Itoa(int(r.Value.Int() % 2))
}

func TestAuditCatchesEachBrokenGuarantee(t *testing.T) {
	for _, c := range []struct {
		changes   []int64
		mayRepeat bool
		want      error
	}{
		{[]int64{2, 1, 4, 3}, false, nil},
		{[]int64{1, 2, 3, 1, 2, 3, 4}, true, nil},
		{[]int64{1, 2, 3, 3, 4}, false, errRepeated},
		{[]int64{1, 2, 4}, true, errLost},
		{[]int64{1, 2, 3, 4, 5}, true, errPhantom},
		{[]int64{3, 1, 2, 4}, true, errReordered},
	} {
		var records []data.Record
		for _, change := range c.changes {
			records = append(records, data.Record{Value: data.Int64(change)})
		}
		if err := audit(oddAndEven{}, records, 4, c.mayRepeat); !errors.Is(err, c.want) {
			t.Errorf("%v: got %v, want %v", c.changes, err, c.want)
		}
	}
}
