package bson

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/transforms"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/parity/wire"
)

// Case is a configured transform, records for it, and what Debezium made of them, in the form of wire.TransformOracle.
type Case struct {
	Subject string            `json:"subject"`
	Config  map[string]string `json:"config"`
	Inputs  [][]byte          `json:"inputs"`
	// Answers are nil where Java threw.
	Answers [][]byte `json:"answers,omitempty"`
}

// CheckTransforms fails t where Debezium gives a result and Millrace another. Debezium
// throws on many documents that Millrace converts; those results need only be valid.
func CheckTransforms(t *testing.T, cases []Case) {
	var same, bothFail, onlyJavaFails, differences int
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the router logs each update
	types := transforms.Types()
	for _, c := range cases {
		o := plugin.NewOptions(c.Config)
		made := types[slices.IndexFunc(types, func(p plugin.Plugin) bool { return p.Describe().Class == c.Subject })].(plugin.TransformType).New(o)
		if faults, _ := o.Finish(); len(faults) > 0 || len(c.Answers) != len(c.Inputs) {
			t.Fatalf("%v: Java gives %d answers; our faults: %v", c.Config, len(c.Answers), faults)
		}
		for i, input := range c.Inputs {
			rec := wire.NewReader(input).Record()
			out, err := made.Apply(nil, &rec, new(data.Slab))
			for _, r := range out {
				if r.ValueSchema != nil && !r.Value.IsNull() {
					must(t, r.ValueSchema.Validate(r.Value))
				}
			}
			var theirs []data.Record
			if java := wire.NewReader(c.Answers[i]); c.Answers[i] != nil && java.Bool() {
				theirs = append(theirs, java.Record())
			}
			switch {
			case c.Answers[i] == nil && err != nil:
				bothFail++
			case c.Answers[i] == nil:
				onlyJavaFails++
			case err == nil && bytes.Equal(encode(out), encode(theirs)):
				same++
			default:
				if differences++; differences <= 4 {
					t.Errorf("%v\non %s\nJava %s\nours %s\n%v", c.Config, rec.Value, show(theirs), show(out), err)
				}
			}
		}
	}
	t.Logf("%d results are the same and %d differ; %d inputs fail on both sides, and %d in Java alone", same, differences, bothFail, onlyJavaFails)
	if same < 3*(bothFail+onlyJavaFails) || same == 0 {
		t.Error("too few inputs succeed")
	}
}

func show(records []data.Record) string {
	var text strings.Builder
	for _, r := range records {
		fmt.Fprint(&text, r.Topic, r.Partition, r.Timestamp, " key ", showSchema(r.KeySchema), r.Key, " value ", showSchema(r.ValueSchema), r.Value)
		for _, h := range r.Headers {
			fmt.Fprint(&text, " header ", h.Name, showSchema(h.Schema), h.Value)
		}
	}
	return text.String()
}

func showSchema(s *data.Schema) string {
	if s == nil {
		return ""
	}
	text := fmt.Sprintf("<%s %q", s.Type(), s.Name())
	for _, f := range s.Fields() {
		text += " " + f.Name + showSchema(f.Schema)
	}
	return text + showSchema(s.Elem()) + ">"
}

func encode(records []data.Record) []byte {
	var w wire.Writer
	for _, r := range records {
		w.Record(r)
	}
	return w.Output()
}
