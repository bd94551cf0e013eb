package transforms

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	debezium "github.com/millrace-cdc/millrace/internal/debezium/transforms"
	"github.com/millrace-cdc/millrace/internal/qlik"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/parity/wire"
)

const nullOption = "replace.null.with.default"

// ourConfig makes up for the one default that differs. Where Java is told not to
// replace nulls we are told nothing, which checks our default too.
func ourConfig(java map[string]string) map[string]string {
	ours := map[string]string{nullOption: "true"}
	if maps.Copy(ours, java); ours[nullOption] == "false" {
		delete(ours, nullOption)
	}
	return ours
}

// step gives what came of a record, which for a predicate is only whether it held.
type step func(*data.Record) (held bool, out []data.Record, err error)

func pluginJudge(t *testing.T, class string, config map[string]string) (judge, error) {
	types := slices.Concat(transform.Types(), debezium.Types(), qlik.Types())
	i := slices.IndexFunc(types, func(p plugin.Plugin) bool { return p.Describe().Class == class })
	if i < 0 {
		t.Fatalf("there is no plugin %s", class)
	}
	o := plugin.NewOptions(ourConfig(config))
	run := stepOf(types[i], o)
	if faults, _ := o.Finish(); len(faults) > 0 {
		return nil, faults
	}
	return func(t *testing.T, input, answer json.RawMessage) (ours, theirs string, err error) {
		in := wire.NewReader(decode[[]byte](t, input))
		rec := in.Record()
		if offset := in.Long(); offset >= 0 {
			rec.Origin = &data.Origin{Offset: offset}
		}
		must(t, in.Err())
		before := show(false, rec)
		held, out, err := run(&rec)
		if show(false, rec) != before || len(out) > 0 && out[0].Origin != rec.Origin {
			t.Errorf("%s changed its input or lost its origin: %s", class, before)
		}
		if answer != nil {
			java := wire.NewReader(decode[[]byte](t, answer))
			if theirs = show(java.Bool()); java.More() {
				theirs = show(true, java.Record())
			}
			must(t, java.Err())
		}
		if ours = show(held, out...); ours != theirs {
			ours += "\nfrom " + before
		}
		return ours, theirs, err
	}, nil
}

func stepOf(p plugin.Plugin, o *plugin.Options) step {
	if predicateType, ok := p.(plugin.PredicateType); ok {
		predicate := predicateType.New(o)
		return func(rec *data.Record) (bool, []data.Record, error) {
			held, err := predicate.Test(rec)
			return held, nil, err
		}
	}
	made, slab := p.(plugin.TransformType).New(o), new(data.Slab)
	return func(rec *data.Record) (bool, []data.Record, error) {
		out, err := made.Apply(nil, rec, slab)
		return len(out) > 0, out, err
	}
}

// show spells out all that must equal Java's. Only in a key does the order of a map count.
func show(held bool, records ...data.Record) string {
	text := fmt.Sprint(held)
	for _, r := range records {
		text += fmt.Sprint(" ", r.Topic, r.Partition, r.Timestamp,
			" key ", showSchema(r.KeySchema), showValue(r.KeySchema, r.Key, true), " value ", showSchema(r.ValueSchema), showValue(r.ValueSchema, r.Value, false))
		for _, h := range r.Headers {
			text += fmt.Sprint(" header ", h.Name, showSchema(h.Schema), showValue(h.Schema, h.Value, false))
		}
	}
	return text
}

func showSchema(s *data.Schema) string {
	if s == nil {
		return ""
	}
	text := fmt.Sprintf("<%s %v %v %q %q %s", s, s.Optional(), s.Version(), s.Doc(), s.Parameters(), s.Default())
	for _, f := range s.Fields() {
		text += fmt.Sprintf(" %q%s", f.Name, showSchema(f.Schema))
	}
	return text + showSchema(s.Key()) + showSchema(s.Elem()) + ">"
}

func showValue(s *data.Schema, v data.Value, ordered bool) string {
	if v.Kind() == data.KindDecimal && s != nil { // Java's masks have the wrong scale
		if d, exact := v.Decimal().Rescale(s.Scale()); exact {
			v = d.Value()
		}
	}
	if v.Kind() < data.KindArray {
		return v.String()
	}
	var parts []string
	for i, item := range v.Items() {
		if part := showValue(s.Item(i), item, ordered); v.Kind() == data.KindMap && i%2 == 1 {
			parts[i/2] += "=" + part
		} else {
			parts = append(parts, part)
		}
	}
	if v.Kind() == data.KindMap && !ordered {
		slices.Sort(parts)
	}
	return v.Kind().String() + "[" + strings.Join(parts, " ") + "]"
}
