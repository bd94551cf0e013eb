package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// session applies statements to a catalog, over topics that are only described.
type session struct {
	Planner
	t      testing.TB
	topics map[string]Topic
}

func (s *session) Describe(_ context.Context, name string) (Topic, bool, error) {
	topic, exists := s.topics[name]
	return topic, exists, nil
}

func (s *session) Names(context.Context) ([]string, error) {
	return slices.Collect(maps.Keys(s.topics)), nil
}

const orders = `CREATE STREAM orders (id STRING KEY, qty INT, price DECIMAL(5,2), tags ARRAY<STRING>, at_ms BIGINT,
	who STRUCT<name STRING, city STRING>) WITH (KAFKA_TOPIC='orders.v1', VALUE_FORMAT='JSON');`

func newSession(t testing.TB, script string) *session {
	t.Helper()
	s := &session{t: t, topics: map[string]Topic{
		"orders.v1": {Name: "orders.v1", Partitions: 3, Replicas: 2, RetentionMillis: 5000},
		"t":         {Name: "t", Partitions: 1, Replicas: 1},
		"own":       {Name: "own", Partitions: 1, ReadOnly: true},
	}}
	s.Planner = Planner{Catalog: &Catalog{}, Topics: s}
	s.must(orders + script)
	return s
}

// apply returns the effect of the last statement.
func (s *session) apply(script string) (effect *Effect, err error) {
	pieces, _ := syntax.Split(script + ";")
	for _, piece := range pieces {
		statement, err := piece.Parse(nil)
		if err != nil {
			return nil, err
		}
		if effect, err = s.Apply(s.t.Context(), statement); err != nil {
			return nil, err
		}
		if topic := effect.CreateTopic; topic != nil {
			s.topics[topic.Name] = *topic
		}
		for _, schema := range effect.Schemas {
			if err := s.Registry.Register(s.t.Context(), schema.Part, schema.OnlyIfNone); err != nil {
				return nil, err
			}
		}
		s.Catalog = effect.Catalog
	}
	return effect, nil
}

func (s *session) must(script string) *Effect {
	s.t.Helper()
	effect, err := s.apply(script)
	s.check(err)
	return effect
}

func (s *session) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// compile takes a SELECT, or statements of which the last starts a query.
func (s *session) compile(script string) *Plan {
	s.t.Helper()
	if statement, err := syntax.Parse(script, nil); err == nil && strings.HasPrefix(script, "SELECT") {
		p, err := s.Select(statement.(*syntax.Query))
		s.check(err)
		return p
	}
	p, err := s.must(script).Start.Compile()
	s.check(err)
	return p
}

func (s *session) run(p *Plan, batch ...data.Origin) Output {
	s.t.Helper()
	runner, err := p.NewRunner(s.t.Context(), s.Registry)
	s.check(err)
	var out Output
	s.check(runner.Run(s.t.Context(), batch, &out))
	return out
}

// record reads "key value", in which a dash is null.
func record(text string) data.Origin {
	key, value, _ := strings.Cut(text, " ")
	part := func(text string) []byte {
		if text == "-" {
			return nil
		}
		return []byte(text)
	}
	return data.Origin{Key: part(key), Value: part(value), Timestamp: 100, Partition: 2, Offset: 30}
}

// shown writes each record as record reads it, with its time if that changed, and then each failure.
func shown(out Output) []string {
	var lines []string
	for _, r := range out.Records {
		line := cmp.Or(string(r.Key), "-") + " " + cmp.Or(string(r.Value), "-")
		if r.Timestamp != 100 {
			line += fmt.Sprint(" @", r.Timestamp)
		}
		lines = append(lines, line)
	}
	for _, f := range out.Failures {
		lines = append(lines, fmt.Sprintf("failure %d of input %d", f.Kind, f.Input))
	}
	return lines
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}
