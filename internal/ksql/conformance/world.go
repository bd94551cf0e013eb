package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// world is the server, the topics and the registry of one case.
type world struct {
	catalog    *plan.Catalog
	properties map[string]string
	variables  map[string]string
	topics     topics
	schemas    *schemas
	records    map[string][]data.Origin
	// streams holds the stream by which the records of each topic are encoded and decoded: the first one over it.
	streams  map[string]*plan.Source
	queries  []string // in order of creation
	failures []error
}

type topics map[string]plan.Topic

func (t topics) Describe(_ context.Context, name string) (plan.Topic, bool, error) {
	topic, exists := t[name]
	return topic, exists, nil
}

func (t topics) Names(context.Context) ([]string, error) { return slices.Collect(maps.Keys(t)), nil }

func newWorld(ctx context.Context, c *testCase) (*world, error) {
	w := &world{
		catalog: &plan.Catalog{}, properties: map[string]string{}, variables: map[string]string{}, topics: topics{},
		schemas: newSchemas(), records: map[string][]data.Origin{}, streams: map[string]*plan.Source{},
	}
	for name, value := range c.Properties {
		w.properties[name] = fmt.Sprint(value)
	}
	for _, topic := range c.Topics {
		w.topics[topic.Name] = plan.Topic{Name: topic.Name, Partitions: cmp.Or(topic.Partitions, 1), Replicas: cmp.Or(topic.Replicas, 1)}
	}
	if err := w.schemas.load(ctx, c); err != nil {
		w.schemas.close()
		return nil, err
	}
	return w, nil
}

func (w *world) execute(ctx context.Context, statements []string) error {
	for _, text := range statements {
		pieces, rest := syntax.Split(text)
		if rest.Text != "" {
			pieces = append(pieces, rest)
		}
		for _, piece := range pieces {
			statement, err := piece.Parse(w.variables)
			if err == nil {
				err = w.apply(ctx, statement)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *world) apply(ctx context.Context, statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.Set:
		w.properties[s.Name] = s.Value
		return nil
	case *syntax.Define:
		w.variables[s.Name] = s.Value
		return nil
	case *syntax.Create:
		w.provideTopic(s)
	}
	settings, err := plan.ReadSettings(w.properties)
	if err != nil {
		return err
	}
	planner := plan.Planner{Catalog: w.catalog, Topics: w.topics, Registry: w.schemas.registry, Settings: settings}
	effect, err := planner.Apply(ctx, statement)
	if err != nil {
		return err
	}
	return w.carryOut(ctx, effect)
}

// provideTopic makes the topic that a declaration names, since cases take it to exist, unless the statement will.
func (w *world) provideTopic(s *syntax.Create) {
	given := propertiesOf(s)
	name := given["KAFKA_TOPIC"]
	if _, exists := w.topics[name]; !exists && s.As == nil && given["PARTITIONS"] == "" {
		w.topics[name] = plan.Topic{Name: name, Partitions: 4, Replicas: 1}
	}
}

func propertiesOf(s *syntax.Create) map[string]string {
	given := map[string]string{}
	for _, property := range s.With {
		given[strings.ToUpper(property.Name)] = property.Value.Text
	}
	return given
}

func (w *world) carryOut(ctx context.Context, effect *plan.Effect) error {
	if topic := effect.CreateTopic; topic != nil {
		w.topics[topic.Name] = *topic
	}
	for _, schema := range effect.Schemas {
		if err := w.schemas.registry.Register(ctx, schema.Part, schema.OnlyIfNone); err != nil {
			return err
		}
	}
	if effect.Record != nil {
		w.produce(*effect.Record)
	}
	if s := effect.Source; s != nil {
		if first := w.streams[s.Topic]; first == nil || first.Name == s.Name {
			w.streams[s.Topic] = s
		}
		if effect.DeleteTopic {
			delete(w.topics, s.Topic)
			delete(w.records, s.Topic)
		}
	}
	if q := effect.Start; q != nil && !slices.Contains(w.queries, q.ID) {
		w.queries = append(w.queries, q.ID)
	}
	// Every case goes through the stored form, as a restarted server does.
	stored, err := json.Marshal(effect.Catalog)
	if err != nil {
		return err
	}
	w.catalog = &plan.Catalog{}
	return json.Unmarshal(stored, w.catalog)
}

func (w *world) produce(record data.Origin) {
	record.Offset = int64(len(w.records[record.Topic]))
	w.records[record.Topic] = append(w.records[record.Topic], record)
}

func (w *world) feed(ctx context.Context, inputs []recordSpec) (err error) {
	for i, input := range inputs {
		stream := w.streams[input.Topic]
		if stream == nil {
			continue // nothing can read it
		}
		record := data.Origin{Topic: input.Topic, Headers: input.headers()}
		if input.Timestamp != nil {
			record.Timestamp = *input.Timestamp
		}
		if record.Key, err = w.encode(ctx, stream.KeyPart(), input.Key); err == nil {
			record.Value, err = w.encode(ctx, stream.ValuePart(), input.Value)
		}
		if err != nil {
			return fmt.Errorf("encoding input %d: %w", i, err)
		}
		w.produce(record)
	}
	return nil
}

func (w *world) runQueries(ctx context.Context) error {
	for _, id := range w.queries {
		query := w.catalog.Queries[id]
		if query == nil {
			continue
		}
		compiled, err := query.Compile()
		if err != nil {
			return err
		}
		runner, err := compiled.NewRunner(ctx, w.schemas.registry)
		if err != nil {
			return err
		}
		var out plan.Output
		if err := runner.Run(ctx, w.records[compiled.Inputs[0].Topic], &out); err != nil {
			return err
		}
		for _, r := range out.Records {
			w.produce(data.Origin{Topic: compiled.Sink.Topic, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp, Headers: r.Headers})
		}
		for _, f := range out.Failures {
			w.failures = append(w.failures, fmt.Errorf("  %s logged for its input %d: %w", id, f.Input, f.Err))
		}
	}
	return nil
}

func (w *world) checkOutputs(ctx context.Context, c *testCase) error {
	expected := map[string][]recordSpec{}
	for _, output := range c.Outputs {
		expected[output.Topic] = append(expected[output.Topic], output)
	}
	for _, topic := range slices.Sorted(maps.Keys(expected)) {
		want, got := expected[topic], w.records[topic]
		if len(got) != len(want) {
			return fmt.Errorf("topic %s has %d records, want %d", topic, len(got), len(want))
		}
		for i := range want {
			if err := w.checkRecord(ctx, &got[i], want[i], len(c.Inputs) == 0); err != nil {
				return fmt.Errorf("record %d of %s: %w", i, topic, err)
			}
		}
	}
	return nil
}

func (w *world) checkRecord(ctx context.Context, got *data.Origin, want recordSpec, inserted bool) error {
	sameHeader := func(a, b data.RawHeader) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) }
	switch {
	case want.Window != nil:
		return errors.New("it has no window")
	case want.Timestamp != nil && got.Timestamp != *want.Timestamp && (!inserted || *want.Timestamp != 0):
		return fmt.Errorf("the timestamp is %d, want %d", got.Timestamp, *want.Timestamp)
	case !slices.EqualFunc(got.Headers, want.headers(), sameHeader):
		return fmt.Errorf("the headers are %q, want %q", got.Headers, want.headers())
	}
	stream := w.streams[got.Topic]
	if err := w.checkPart(ctx, stream.KeyPart(), got.Key, want.Key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	return w.checkPart(ctx, stream.ValuePart(), got.Value, want.Value)
}

func (w *world) checkPart(ctx context.Context, part format.Part, got []byte, want json.RawMessage) error {
	actual, err := w.decode(ctx, part, got)
	if err != nil {
		return err
	}
	var expected any
	if err := unmarshal(want, &expected); err != nil {
		return err
	}
	if !matches(actual, expected, w.properties["use.exact.numeric.comparison"] != "false") {
		return fmt.Errorf("got %v, want %v", actual, expected)
	}
	return nil
}
