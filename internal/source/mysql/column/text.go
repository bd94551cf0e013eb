package column

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

// defaultValue is null for a default that cannot be read. That is safe, since rows always hold their own values.
func (c *Column) defaultValue(written string) data.Value {
	if c.bytes == nil {
		switch written = strings.TrimSpace(written); strings.ToUpper(written) {
		case "TRUE":
			written = "1"
		case "FALSE":
			written = "0"
		}
	}
	if n, err := strconv.ParseUint(written, 2, 64); c.kind == ddl.Bit && err == nil {
		written = strconv.FormatUint(n, 10)
	}
	if n, err := strconv.Atoi(written); c.kind == ddl.Year && err == nil && n > 0 && n < 100 {
		written = strconv.Itoa(1970 + (n+30)%100)
	}
	v, _ := c.fromText(written, nil)
	return v
}

var errText = errors.New("not a value of the type")

func (c *Column) fromText(s string, slab *data.Slab) (data.Value, error) {
	switch {
	case c.integer != nil:
		n, err := parseRounded(s, 0)
		if err != nil || !n.IsInt64() && !n.IsUint64() {
			return data.Value{}, errText
		}
		return c.integer(int64(new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()), slab)
	case c.decimal != nil:
		scale := max(c.def.Scale, 0)
		n, err := parseRounded(s, scale)
		if err != nil {
			return data.Value{}, err
		}
		return c.decimal(data.NewBigDecimal(n, int32(scale)), slab)
	case c.float != nil:
		f, err := strconv.ParseFloat(s, 64)
		if err != nil {
			return data.Value{}, errText
		}
		return c.float(f, slab)
	case c.duration != nil:
		micros, ok := parseClock(s[strings.LastIndexByte(s, ' ')+1:])
		if !ok {
			return data.Value{}, errText
		}
		return c.duration(micros, slab)
	case c.moment != nil:
		m, ok := parseMoment(s)
		if !ok {
			return data.Value{}, errText
		}
		if c.kind == ddl.Date {
			m.Micros = 0
		}
		return c.moment(m, slab)
	default:
		return c.bytes([]byte(s), slab)
	}
}

// parseRounded returns a number's digits at a scale, with halves rounded away from zero.
func parseRounded(s string, scale int) (*big.Int, error) {
	const longest = 400
	d, err := data.ParseDecimal(s)
	if err != nil || len(s) > longest || max(d.Scale(), -d.Scale()) > longest {
		return nil, errText
	}
	exact, _ := new(big.Rat).SetString(string(d.AppendPlain(nil)))
	n, _ := new(big.Int).SetString(strings.Replace(exact.FloatString(scale), ".", "", 1), 10)
	return n, nil
}

// parseClock reads [-]H:MM[:SS[.F]], or 0.
func parseClock(s string) (micros int64, ok bool) {
	s, negative := strings.CutPrefix(s, "-")
	whole, fraction, _ := strings.Cut(s, ".")
	parts := strings.Split(whole, ":")
	if len(parts) == 2 {
		parts = append(parts, "0")
	}
	n, ok := parseNumbers(append(parts, (fraction + "000000")[:6]), 4)
	if !ok {
		return 0, s == "0"
	}
	if micros = binlog.Clock(n[0], n[1], n[2], n[3]); negative {
		micros = -micros
	}
	return micros, true
}

// parseMoment reads Y-M-D with or without a time, or 0.
func parseMoment(s string) (m binlog.Moment, ok bool) {
	day, clock, timed := strings.Cut(strings.Replace(s, "T", " ", 1), " ")
	n, ok := parseNumbers(strings.Split(day, "-"), 3)
	if !ok {
		return m, s == "0"
	}
	if m = (binlog.Moment{Year: int(n[0]), Month: int(n[1]), Day: int(n[2])}); timed {
		m.Micros, ok = parseClock(clock)
	}
	return m, ok
}

func parseNumbers(parts []string, count int) (numbers []uint64, ok bool) {
	for _, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, n)
	}
	return numbers, len(numbers) == count
}
