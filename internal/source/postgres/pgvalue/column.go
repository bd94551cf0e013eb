package pgvalue

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// Size returns the length and scale that the JDBC driver reports for a column.
func Size(t *Type, modifier int) (length, scale data.Optional[int]) {
	if t, modifier = t.root(modifier); t.Elem != nil {
		t, modifier = t.Elem.root(modifier)
	}
	n, digits := math.MaxInt32, 0
	switch name := t.known(); name {
	case "bool", "char":
		n = 1
	case "int2":
		n = 5
	case "int4", "oid":
		n = 10
	case "int8":
		n = 19
	case "float4":
		n, digits = 8, 8
	case "float8":
		n, digits = 17, 17
	case "date":
		n = 13
	case "numeric":
		if n = 131089; modifier >= headerBytes {
			n, digits = numericSize(modifier)
		}
	case "varchar", "bpchar":
		if modifier >= headerBytes {
			n = modifier - headerBytes
		}
	case "bit", "varbit", "vector", "halfvec", "sparsevec":
		if modifier >= 0 {
			n = modifier
		}
	case "interval":
		n, digits = 49, secondDigits(name, modifier)
	case "time", "timetz", "timestamp", "timestamptz":
		n = map[string]int{"time": 8, "timetz": 14, "timestamp": 22, "timestamptz": 28}[name]
		if digits = secondDigits(name, modifier); digits > 0 {
			n += 1 + max(digits, 2)
		}
	}
	return data.Some(n), data.Some(digits)
}

var (
	functionCall = regexp.MustCompile(`^\(?[\w.]+\(.*\)`)
	firstLiteral = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

// Default returns the schema's default for a column's default expression, or null. As in Debezium,
// only some types have one, and a function such as now() or nextval() gives the type's zero.
func (c *Codec) Default(t *Type, expression string) data.Value {
	name := t.known()
	hasDefaults := t.Labels != nil || slices.Contains([]string{
		"bit", "varbit", "bool", "bpchar", "varchar", "text", "numeric", "float4", "float8", "int2", "int4", "int8",
		"json", "jsonb", "xml", "uuid", "date", "time", "timestamp", "timestamptz", "interval",
	}, name)
	if !hasDefaults || expression == "" || strings.HasPrefix(expression, "NULL::") || c.Spec.Type == data.TypeStruct {
		return data.Value{}
	}
	computed := functionCall.MatchString(expression) ||
		slices.Contains([]string{"current_timestamp", "current_time", "current_date", "localtime", "localtimestamp"}, strings.ToLower(expression))
	text, literal := expression, firstLiteral.FindStringSubmatch(expression)
	switch {
	case t.Labels != nil && !strings.HasPrefix(expression, "'"):
		return data.Value{}
	case computed && name == "uuid":
		text = "00000000-0000-0000-0000-000000000000"
	case computed && strings.HasPrefix(name, "json"):
		text = "{}"
	case computed:
		text = c.zero
	case literal != nil:
		text = strings.ReplaceAll(literal[1], "''", "'")
	}
	v, err := c.Decode([]byte(text), nil)
	if err != nil && !errors.Is(err, ErrNewLabel) {
		return data.Value{}
	}
	return v
}
