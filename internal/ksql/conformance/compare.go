package main

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

// matches compares what was decoded with the JSON that a case expects, by the rules of ksqlDB's test harness.
// With exact, a fraction in JSON output is a decimal, whose scale counts; without, it is a double.
func matches(actual, expected any, exact bool) bool {
	switch want := expected.(type) {
	case map[string]any:
		got, ok := actual.(map[string]any)
		if !ok || len(got) != len(want) {
			return false
		}
		for name, member := range want {
			value := got[name]
			if value == nil {
				value = got[strings.ToUpper(name)]
			}
			if !matches(value, member, exact) {
				return false
			}
		}
		return true
	case []any:
		got, ok := actual.([]any)
		return ok && slices.EqualFunc(got, want, func(a, e any) bool { return matches(a, e, exact) })
	case json.Number:
		return matchesNumber(typedNumber(actual, exact), string(want))
	case string:
		if d, ok := typedNumber(actual, exact).(data.Decimal); ok {
			return matchesNumber(d, want)
		}
	}
	return actual == expected
}

// typedNumber gives a number of JSON output the type that its spelling has. Anything else stays as it is.
func typedNumber(actual any, exact bool) any {
	number, ok := actual.(json.Number)
	if !ok {
		return actual
	}
	if n, err := number.Int64(); err == nil {
		return n
	}
	if d, err := data.ParseDecimal(string(number)); err == nil && exact {
		return d
	}
	f, _ := number.Float64()
	return f
}

func matchesNumber(actual any, text string) bool {
	want, err := data.ParseDecimal(text)
	if err != nil {
		return false
	}
	switch got := actual.(type) {
	case int64:
		return sqlvalue.CompareDecimals(data.NewDecimal(got, 0), want) == 0
	case float64:
		return math.Abs(got-want.Float()) < 1e-6
	case data.Decimal:
		if want.Scale() == 0 && got.Scale() < 0 {
			return sqlvalue.CompareDecimals(got, want) == 0 // 1.0E12 is a whole number
		}
		return got.Value().Equal(want.Value())
	default:
		return false
	}
}
