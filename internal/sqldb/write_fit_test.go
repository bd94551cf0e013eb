package sqldb

import (
	"errors"
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

func TestFloatsTakeOnlyWhatTheyPrintBack(t *testing.T) {
	for _, c := range []struct {
		width  int
		number string
		want   error
	}{
		{64, "0.1", nil}, {64, "999999999999.999", nil}, {64, "0.30000000000000004", nil}, {64, "5e-324", nil},
		{64, "9007199254740993", ErrRounded}, {64, "1.5e-323", nil}, {64, "1.4e-323", ErrRounded}, {64, "1e-999", ErrRounded}, {64, "1e999", ErrRange},
		{32, "999.999", nil}, {32, "1e-37", nil}, {32, "8589973000", ErrRounded}, {32, "1.23456e-42", ErrRounded}, {32, "1e39", ErrRange},
	} {
		if _, err := FitFloat(c.width)(data.String(c.number)); !errors.Is(err, c.want) {
			t.Errorf("%s in %d bits: got %v, want %v", c.number, c.width, err, c.want)
		}
	}
}
