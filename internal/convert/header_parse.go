package convert

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// maxHeaderNumber keeps a long run of digits, which nobody means as a number, from costing arithmetic.
const maxHeaderNumber = 1000

// headerParser reads what simpleHeader prints. It may be lax, since its caller prints the result again and compares.
type headerParser struct {
	*simpleHeader
	rest string
}

// guess is a value with its schema, which is nil for a container whose items have no one type.
type guess struct {
	schema *data.Schema
	value  data.Value
}

func (p *headerParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *headerParser) parse(depth int) (g guess, ok bool) {
	switch {
	case p.rest == "" || depth > data.MaxDepth:
		return g, false
	case p.rest[0] == '-' || p.rest[0] >= '0' && p.rest[0] <= '9':
		if g, ok = p.parseTemporal(); ok {
			return g, true
		}
		return p.parseNumber()
	case p.take("true"):
		return guess{p.primitives[data.TypeBoolean], data.Bool(true)}, true
	case p.take("false"):
		return guess{p.primitives[data.TypeBoolean], data.Bool(false)}, true
	case p.take("["):
		return p.parseArray(depth + 1)
	case p.take("{"):
		return p.parseMap(depth + 1)
	case depth > 0 && p.take(`"`):
		return p.parseQuoted()
	default:
		return g, p.take("null")
	}
}

func (p *headerParser) parseTemporal() (guess, bool) {
	for _, t := range [...]*temporal{&p.timestamp, &p.date, &p.time} {
		if len(p.rest) < t.length || p.rest[4] != '-' && p.rest[2] != ':' {
			continue
		}
		text := p.rest[:t.length]
		if millis, err := t.pattern.Parse(text); err == nil && p.printsAs(data.Instant(millis), text) {
			p.rest = p.rest[t.length:]
			return guess{t.schema, data.Instant(millis)}, true
		}
	}
	return guess{}, false
}

// parseNumber takes the narrowest type that prints the same digits.
func (p *headerParser) parseNumber() (guess, bool) {
	text := p.rest
	if end := strings.IndexAny(text, ",:]}"); end >= 0 {
		text = text[:end]
	}
	p.rest = p.rest[len(text):]
	if len(text) > maxHeaderNumber || strings.Trim(text, "0123456789.E+-") != "" {
		return guess{}, false
	}
	d, err := data.ParseDecimal(text)
	if err != nil {
		return guess{}, false
	}
	if n, fits := d.Small(); fits && !strings.ContainsAny(text, ".E") {
		return p.integer(n, data.TypeInt8), true
	}
	if f, err := strconv.ParseFloat(text, 32); err == nil && p.printsAs(data.Float32(float32(f)), text) {
		return guess{p.primitives[data.TypeFloat32], data.Float32(float32(f))}, true
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && p.printsAs(data.Float64(f), text) {
		return guess{p.primitives[data.TypeFloat64], data.Float64(f)}, true
	}
	s, err := data.NewSchema(data.DecimalSpec(d.Scale()))
	return guess{s, d.Value()}, err == nil
}

func (p *headerParser) integer(n int64, atLeast data.Type) guess {
	switch {
	case atLeast <= data.TypeInt8 && n == int64(int8(n)):
		return guess{p.primitives[data.TypeInt8], data.Int8(int8(n))}
	case atLeast <= data.TypeInt16 && n == int64(int16(n)):
		return guess{p.primitives[data.TypeInt16], data.Int16(int16(n))}
	case atLeast <= data.TypeInt32 && n == int64(int32(n)):
		return guess{p.primitives[data.TypeInt32], data.Int32(int32(n))}
	default:
		return guess{p.primitives[data.TypeInt64], data.Int64(n)}
	}
}

func (p *headerParser) parseQuoted() (guess, bool) {
	var text []byte
	for !p.take(`"`) {
		if p.take(`\`); p.rest == "" {
			return guess{}, false
		}
		text, p.rest = append(text, p.rest[0]), p.rest[1:]
	}
	return guess{p.primitives[data.TypeString], data.StringOf(text)}, true
}

func (p *headerParser) parseArray(depth int) (guess, bool) {
	var items []guess
	for !p.take("]") {
		item, ok := p.parse(depth)
		if !ok {
			return item, false
		}
		items = append(items, item)
		p.take(",")
	}
	elem, ok := p.unify(items)
	values := make([]data.Value, len(items))
	for i, item := range items {
		values[i] = item.value
	}
	if elem == nil {
		return guess{nil, data.Array(values)}, ok
	}
	return guess{data.MustSchema(data.Spec{Type: data.TypeArray, Elem: elem}), data.Array(values)}, true
}

func (p *headerParser) parseMap(depth int) (guess, bool) {
	var keys, values []guess
	seen := map[string]bool{}
	for !p.take("}") {
		key, ok := p.parse(depth)
		identity := string(key.value.AppendIdentity(nil))
		if !ok || key.value.IsNull() || seen[identity] || !p.take(":") {
			return key, false
		}
		value, ok := p.parse(depth)
		if !ok {
			return value, false
		}
		keys, values, seen[identity] = append(keys, key), append(values, value), true
		p.take(",")
	}
	key, _ := p.unify(keys)
	elem, ok := p.unify(values)
	pairs := make([]data.Value, 0, 2*len(keys))
	for i := range keys {
		pairs = append(pairs, keys[i].value, values[i].value)
	}
	if key == nil || elem == nil {
		return guess{nil, data.Map(pairs)}, ok
	}
	return guess{data.MustSchema(data.Spec{Type: data.TypeMap, Key: key, Elem: elem}), data.Map(pairs)}, true
}

// unify returns the one schema of items, widening integers to it, or nil if there is none.
// As in Java, a null among items of one type makes the whole header a string.
func (p *headerParser) unify(items []guess) (common *data.Schema, ok bool) {
	present := slices.DeleteFunc(slices.Clone(items), func(g guess) bool { return g.value.IsNull() })
	if len(present) == 0 || slices.ContainsFunc(present, func(g guess) bool { return family(g) != family(present[0]) }) {
		return nil, true
	}
	if len(present) < len(items) {
		return nil, false
	}
	common = items[0].schema
	for _, item := range items {
		switch {
		case item.schema == common:
		case !item.value.Kind().IsInt() || !items[0].value.Kind().IsInt():
			return nil, true
		case item.schema.Type() > common.Type():
			common = item.schema
		}
	}
	for i, item := range items {
		if item.value.Kind().IsInt() {
			items[i] = p.integer(item.value.Int(), common.Type())
		}
	}
	return common, true
}

// family is a guess's kind, with all binary numbers as one.
func family(g guess) data.Kind {
	if kind := g.value.Kind(); !kind.IsInt() && !kind.IsFloat() {
		return kind
	}
	return data.KindNumber
}
