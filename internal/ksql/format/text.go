package format

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

func misfit(what string, t *sqltype.Type) error { return fmt.Errorf("%s does not fit %s", what, t) }

// fromText reads a number, a time as a number, or base64: a JSON string or a delimited field.
func fromText(t *sqltype.Type, text string, slab *data.Slab) (data.Value, error) {
	switch t.Kind {
	case sqltype.String:
		return data.String(text), nil
	case sqltype.Bytes:
		text = strings.TrimRight(text, "=")
		b, err := base64.RawStdEncoding.AppendDecode(slab.Bytes(base64.RawStdEncoding.DecodedLen(len(text)))[:0], data.String(text).Bytes())
		if err != nil {
			return data.Value{}, errors.New("text that is not base64 does not fit BYTES")
		}
		return data.Bytes(b), nil
	case sqltype.Double:
		if f, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && !strings.Contains(text, "_") {
			return data.Float64(f), nil
		}
	case sqltype.Decimal:
		if d, err := data.ParseDecimal(text); err == nil {
			return fromDecimal(t, d)
		}
	case sqltype.Int, sqltype.BigInt, sqltype.Time, sqltype.Date, sqltype.Timestamp:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return fromInteger(t, n)
		}
	}
	return data.Value{}, misfit("the text", t)
}

// fromInteger refuses a number out of range, which ksqlDB would wrap around.
func fromInteger(t *sqltype.Type, n int64) (data.Value, error) {
	small := n >= math.MinInt32 && n <= math.MaxInt32
	switch {
	case t.Kind == sqltype.Int && small:
		return data.Int32(int32(n)), nil
	case t.Kind == sqltype.BigInt:
		return data.Int64(n), nil
	case t.Kind == sqltype.Double:
		return data.Float64(float64(n)), nil
	case t.Kind == sqltype.Decimal:
		return fromDecimal(t, data.NewDecimal(n, 0))
	case t.Kind == sqltype.Timestamp, t.Kind == sqltype.Time && n >= 0 && n < data.MillisPerDay:
		return data.Instant(n), nil
	case t.Kind == sqltype.Date && small:
		return data.Instant(n * data.MillisPerDay), nil
	default:
		return data.Value{}, misfit("the number", t)
	}
}

// fromDecimal never rounds.
func fromDecimal(t *sqltype.Type, d data.Decimal) (data.Value, error) {
	var buf [48]byte
	if scaled, exact := d.Rescale(int32(t.Scale)); exact {
		digits := len(scaled.AppendPlain(buf[:0]))
		for _, c := range scaled.AppendPlain(buf[:0]) {
			if c > '0' {
				break
			}
			digits--
		}
		if digits <= t.Precision || digits == t.Precision+1 && digits > t.Scale && t.Scale > 0 { // the point is no digit
			return scaled.Value(), nil
		}
	}
	return data.Value{}, misfit("the number", t)
}

// asInteger returns a time as the number that formats write.
func asInteger(v data.Value, isDate bool) int64 {
	if isDate {
		return v.Int() / data.MillisPerDay
	}
	return v.Int()
}
