package function

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

func jsonFunctions() []*Function {
	json := tString.as("json")
	return []*Function{
		def("EXTRACTJSONFIELD", "What `json` has at a `path` such as `$.items[0][\"unit price\"]`: a string's text, or else JSON. Indexes start at 0.",
			sig(tString, strictWith(extractField), json, tString.as("path"))),
		def("IS_JSON_STRING", "Whether `text` is JSON. False for NULL.", sig(tBoolean, lenient(isJSON), tString.as("text"))),
		def("JSON_ARRAY_LENGTH", "The number of items in a JSON array, or NULL for other JSON.", sig(tInt, withJSON(data.KindArray, countItems), json)),
		def("JSON_ARRAY_CONTAINS", "Whether `json` is an array that has `item`, which may be NULL. Whole numbers match integers, and fractions match doubles.",
			sig(tBoolean, lenient(arrayContains), json, tT.as("item"))),
		def("JSON_ITEMS", "The items of a JSON array, each as JSON.", sig(arrayOf(tString), withJSON(data.KindArray, listItems), json)),
		def("JSON_KEYS", "The keys of a JSON object, or NULL for other JSON.", sig(arrayOf(tString), withJSON(data.KindMap, listKeys), json)),
		def("JSON_RECORDS", "The members of a JSON object, or NULL for other JSON. Values are as `EXTRACTJSONFIELD` gives them.",
			sig(mapOf(tString, tString), withJSON(data.KindMap, listMembers), json)),
		def("JSON_CONCAT", "JSON objects merged into one, where later members win; or else an array of all the items and other values.",
			sig(tString, strict(concatJSON), tString.repeated("json"))),
		def("TO_JSON_STRING", "`value` as JSON, with keys in order, times as text and bytes in base64. NULL gives `null`.",
			sig(tString, lenientWith(toJSON), tT.as("value"))),
	}
}

// readJSON reads the first value in a text, as Jackson does. A blank text has none.
func readJSON(c *Context, text data.Value) (v data.Value, found bool, err error) {
	b := text.Bytes()
	if data.SkipJSONSpace(b, 0) == len(b) {
		return data.Value{}, false, nil
	}
	v, end, err := data.ReadJSON(b, 0, c.Slab)
	if closed := v.Kind() == data.KindString || v.Kind() >= data.KindArray; err == nil && !closed && end < len(b) && b[end] > ' ' {
		err = data.JSONError(b, end)
	}
	return v, err == nil, err
}

// withJSON makes a function of the items of a JSON array, or of an object's keys and values. Other JSON gives NULL.
func withJSON(kind data.Kind, f func(c *Context, items []data.Value) (data.Value, error)) builder {
	return strict(func(c *Context, a []data.Value) (data.Value, error) {
		v, _, err := readJSON(c, a[0])
		if err != nil || v.Kind() != kind {
			return data.Value{}, err
		}
		items := v.Items()
		if err := c.spend(len(items) * valueSize); err != nil {
			return data.Value{}, err
		}
		if kind == data.KindMap {
			items = c.distinctMembers(items)
		}
		return f(c, items)
	})
}

// distinctMembers compacts pairs so that a repeated key has its first place and its last value.
func (c *Context) distinctMembers(pairs []data.Value) []data.Value {
	keys, kept := &c.sets[0], pairs[:0]
	keys.Reset(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		if keys.Add(pair[0]) {
			kept = append(kept, pair...)
		} else {
			kept[2*keys.Index(pair[0])+1] = pair[1]
		}
	}
	return kept
}

// jsonText returns a string's text, and any other value as JSON.
func jsonText(c *Context, v data.Value) (data.Value, error) {
	if v.Kind() == data.KindString {
		return v, nil
	}
	return c.text(jsonWriter{Context: c}.value(c.buffer(), v))
}

func isJSON(_ *Context, a []data.Value) (data.Value, error) {
	_, err := data.ParseJSON(a[0].Bytes())
	return data.Bool(err == nil), nil
}

func countItems(_ *Context, items []data.Value) (data.Value, error) {
	return data.Int32(int32(len(items))), nil
}

func listItems(c *Context, items []data.Value) (_ data.Value, err error) {
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = c.text(jsonWriter{Context: c}.value(c.buffer(), items[i]))
	}
	return data.Array(items), err
}

func listKeys(c *Context, pairs []data.Value) (data.Value, error) {
	return everyOther(0)(c, []data.Value{data.Map(pairs)})
}

func listMembers(c *Context, pairs []data.Value) (_ data.Value, err error) {
	for i := 1; i < len(pairs) && err == nil; i += 2 {
		pairs[i], err = jsonText(c, pairs[i])
	}
	return data.Map(java.HashMapOrder(pairs, len(pairs)/2)), err
}

// arrayContains looks no further than the first match, so a fault after it does not count.
func arrayContains(c *Context, a []data.Value) (data.Value, error) {
	if a[0].IsNull() {
		return null()
	}
	text, wanted, opener := a[0].Bytes(), a[1], byte('[')
	if wanted.Kind() == data.KindInt32 {
		wanted = data.Int64(wanted.Int())
	}
	for at := data.SkipJSONSpace(text, 0); at < len(text) && text[at] == opener; opener = ',' {
		item, end, err := data.ReadJSON(text, at+1, c.Slab)
		if err != nil {
			break
		}
		if item.Kind() == data.KindNumber && strings.ContainsAny(item.Text(), ".eE") {
			item = data.Float64(item.Float())
		}
		if item.Kind() < data.KindArray && sqlvalue.Equal(item, wanted) {
			return data.Bool(true), nil
		}
		at = data.SkipJSONSpace(text, end)
	}
	return data.Bool(false), nil
}

func concatJSON(c *Context, a []data.Value) (data.Value, error) {
	values, objects := c.Slab.Values(len(a)), true
	for i, text := range a {
		v, found, err := readJSON(c, text)
		if !found {
			return data.Value{}, err
		}
		values[i], objects = v, objects && v.Kind() == data.KindMap
	}
	w := jsonWriter{Context: c, plain: true}
	if len(values) < 2 {
		if len(values) == 0 {
			return null()
		}
		return c.text(w.value(c.buffer(), values[0]))
	}
	var items []data.Value
	for _, v := range values {
		if objects || v.Kind() == data.KindArray {
			items = append(items, v.Items()...)
		} else {
			items = append(items, v)
		}
	}
	if objects {
		return c.text(w.value(c.buffer(), data.Map(items)))
	}
	return c.text(w.value(c.buffer(), data.Array(items)))
}

func toJSON(k *call) body {
	t := k.args[0].Type
	return func(c *Context, a []data.Value) (data.Value, error) {
		return c.text(jsonWriter{Context: c, plain: true}.value(c.buffer(), asJSON(c, t, a[0])))
	}
}

// pathStep is the name of a member, which for an array is its index if it is a number.
type pathStep struct {
	name  string
	index int
}

var errPath = errors.New(`a JSON path is $ and then steps such as .name, [0] and ["any name"]`)

func compilePath(path string) (steps []pathStep, _ error) {
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		var name string
		switch {
		case rest[0] == '.':
			name, rest = cutWord(rest[1:], "_:@")
			ok = name != ""
		case strings.HasPrefix(rest, `["`):
			name, rest, ok = cutQuoted(rest[2:])
		case rest[0] == '[':
			name, rest = cutWord(rest[1:], "_")
			rest, ok = strings.CutPrefix(rest, "]")
			ok = ok && name != ""
		default:
			ok = false
		}
		index, err := strconv.Atoi(name)
		if err != nil {
			index = -1
		}
		steps = append(steps, pathStep{name, index})
	}
	if !ok {
		return nil, errPath
	}
	return steps, nil
}

func cutWord(s, marks string) (word, rest string) {
	rest = strings.TrimLeftFunc(s, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(marks, r) })
	return s[:len(s)-len(rest)], rest
}

// cutQuoted reads up to and past "], where \" and \\ are the only escapes.
func cutQuoted(s string) (name, rest string, ok bool) {
	var text []byte
	for ; s != "" && s[0] != '"'; s = s[1:] {
		if s[0] == '\\' {
			if s = s[1:]; s == "" || s[0] != '"' && s[0] != '\\' {
				return "", "", false
			}
		}
		text = append(text, s[0])
	}
	rest, ok = strings.CutPrefix(s, `"]`)
	return string(text), rest, ok
}

func extractField(k *call) body {
	path := settingAt(k, 1, "JSON path", compilePath)
	return func(c *Context, a []data.Value) (data.Value, error) {
		steps, err := path.get(a, 1)
		if err != nil {
			return data.Value{}, err
		}
		v, found, err := readJSON(c, a[0])
		for i := 0; i < len(steps) && found; i++ {
			if step := steps[i]; v.Kind() != data.KindArray {
				v, found = v.Get(step.name)
			} else if items := v.Items(); step.index >= 0 && step.index < len(items) {
				v = items[step.index]
			} else {
				found = false
			}
		}
		if !found {
			return data.Value{}, err
		}
		return jsonText(c, v)
	}
}
