package format

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/plugin"
)

// Warnings compares a part with some of its topic's records. It names each column that matches
// no field of any, with the nearest field, and says so if none of the records can be read.
func Warnings(ctx context.Context, p Part, r *Registry, samples []data.Origin) []string {
	decoder, err := NewDecoder(p, r)
	if err != nil || len(p.Columns) == 0 {
		return nil
	}
	var seen shape
	var unreadable error
	read := 0
	for i := range samples {
		b := samples[i].Value
		if p.Key {
			b = samples[i].Key
		}
		present, err := decoder.Open(ctx, &samples[i], b, nil)
		if present && err == nil {
			seen.addRecord(decoder, b)
		}
		for column := 0; column < len(p.Columns) && err == nil; column++ {
			_, err = decoder.Column(column, nil)
		}
		if err != nil {
			unreadable = err
		} else if present {
			read++
		}
	}
	warnings := seen.unmatched(p.root(), "")
	if unreadable != nil && read == 0 {
		warnings = append(warnings, fmt.Sprintf("No sampled %s of topic %q can be read as %s: %v.", p.sideName(), p.Topic, p.Name, unreadable))
	}
	return warnings
}

// shape is the field names that were seen at one place of the records. Arrays are looked through.
type shape map[string]*shape

func (s *shape) addRecord(decoder Decoder, b []byte) {
	switch d := decoder.(type) {
	case *jsonDecoder:
		if v, err := data.ParseJSON(b); err == nil {
			s.addJSON(v, 0)
		}
	case *connectDecoder:
		s.addSchema(d.plan.schema)
	}
}

func (s *shape) field(name string) *shape {
	if *s == nil {
		*s = shape{}
	}
	if (*s)[name] == nil {
		(*s)[name] = new(shape)
	}
	return (*s)[name]
}

func (s *shape) addJSON(v data.Value, depth int) {
	const maxDepth = 16
	if depth > maxDepth || v.RawJSON() == nil {
		return
	}
	items := v.Items()
	for i, item := range items {
		if v.Kind() == data.KindArray {
			s.addJSON(item, depth+1)
		} else if i%2 == 1 {
			s.field(items[i-1].Text()).addJSON(item, depth+1)
		}
	}
}

func (s *shape) addSchema(schema *data.Schema) {
	if schema == nil {
		return
	}
	if schema.Type() == data.TypeArray {
		s.addSchema(schema.Elem())
	}
	for _, f := range schema.Fields() {
		s.field(f.Name).addSchema(f.Schema)
	}
}

func (s *shape) unmatched(t *sqltype.Type, path string) (warnings []string) {
	if t.Kind == sqltype.Array {
		return s.unmatched(t.Elem, path)
	}
	if len(*s) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(*s))
	for _, column := range t.Fields {
		name := path + "`" + column.Name + "`"
		if i := slices.IndexFunc(names, func(n string) bool { return n == column.Name || strings.ToUpper(n) == column.Name }); i >= 0 {
			warnings = append(warnings, (*s)[names[i]].unmatched(column.Type, name+"->")...)
			continue
		}
		warnings = append(warnings, fmt.Sprintf("Column %s matches no field of the sampled records, so it would be NULL%s.", name, advice(column.Name, names)))
	}
	return warnings
}

func advice(column string, fields []string) string {
	if i := slices.IndexFunc(fields, func(f string) bool { return strings.EqualFold(f, column) }); i >= 0 {
		return fmt.Sprintf(": the field is `%s`, and a quoted name must match in letter case", fields[i])
	}
	if near := plugin.Nearest(column, fields); near != "" {
		return fmt.Sprintf(": the nearest is `%s`", near)
	}
	const shown = 20
	return fmt.Sprintf(": they have %.400s", "`"+strings.Join(fields[:min(shown, len(fields))], "`, `")+"`")
}
