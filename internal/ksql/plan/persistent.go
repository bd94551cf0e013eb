package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// derive completes a stream that a query defines and fills.
func (p *Planner) derive(ctx context.Context, s *syntax.Create, w *with, effect *Effect) error {
	b, err := p.newBuilder(s.As)
	if err != nil {
		return err
	}
	sink := effect.Source
	if sink.Columns, err = b.keyedResult(nil); err != nil {
		return err
	}
	if sink.Topic == "" {
		if sink.Topic, err = topicName(p.Settings.topicPrefix + s.Name); err != nil {
			return err
		}
	}
	if err := p.deriveFormats(ctx, b, sink, w); err != nil {
		return err
	}
	id := fmt.Sprintf("CSAS_%s_%d", strings.ToUpper(s.Name), p.Catalog.NextQuery)
	for _, writer := range p.Catalog.Writers(s.Name) {
		if !writer.Insert {
			id = writer.ID
		}
	}
	if err := p.start(effect, b, &Query{ID: id, SQL: sink.SQL, Sink: sink}); err != nil {
		return err
	}
	model, err := p.topicOf(ctx, b.source)
	if err != nil {
		return err
	}
	if p.Settings.brokerReplicas {
		model.Replicas = 0
	}
	w.topic.Name = sink.Topic
	return p.planTopic(ctx, w.topic, model, effect)
}

func (p *Planner) start(effect *Effect, b *builder, q *Query) error {
	if q.Sink.Topic == b.source.Topic && b.query.Where == nil {
		return reason.Errorf(reason.InvalidProperty, "the query would write every record back to the topic %q that it reads, and so never end: write to another topic", q.Sink.Topic)
	}
	q.Inputs, q.Types, q.FailOnBadTimestamp = []*Source{b.source}, b.usedTypes, p.Settings.failOnBadTimestamp
	// The canonical text can be longer or deeper than what was written, and nothing is stored that would not open.
	if _, err := q.Compile(); err != nil {
		return err
	}
	effect.Catalog, effect.Start, effect.Message = effect.Catalog.withQuery(q), q, "Created query with ID "+q.ID
	effect.Warnings = append(effect.Warnings, b.warnings...)
	return nil
}

func (p *Planner) deriveFormats(ctx context.Context, b *builder, sink *Source, w *with) error {
	sink.KeyFormat.inherit(b.source.KeyFormat)
	sink.ValueFormat.inherit(b.source.ValueFormat)
	switch keyed := len(b.keys) > 0; {
	case !keyed && len(b.query.PartitionBy) > 0:
		if w.key.Name != "" && w.key.Name != format.None {
			return reason.Errorf(reason.PartitionBy, "PARTITION BY NULL leaves no key to write as %s: give only a VALUE_FORMAT", w.key.Name)
		}
		sink.KeyFormat.Spec = w.key
		sink.KeyFormat.Name = format.None
	case keyed && w.key.Name == "" && sink.KeyFormat.Name == format.None:
		sink.KeyFormat.Name = p.Settings.defaultKeyFormat()
	}
	if err := cmp.Or(p.settleFormats(sink, w), b.checkKeySelected()); err != nil {
		return err
	}
	for _, h := range sink.halves() {
		if h.format.SchemaID == 0 {
			continue
		}
		registered, err := p.infer(ctx, h, h.format.Unwrapped || h.role == Key && h.format.Name.CanUnwrap())
		if err != nil {
			return err
		}
		if own := withRole(sink.Columns, h.role); !startsWith(registered, own) {
			return reason.Errorf(reason.SchemaMismatch, "the query's %s columns (%s) must be the first of schema %d (%s), with the same names, types and order",
				h.role, joined(own), h.format.SchemaID, joined(registered))
		}
	}
	return sink.check()
}

// inherit fills in what a query's sink takes from its source.
func (f *Format) inherit(from Format) {
	if f.Name = cmp.Or(f.Name, from.Name); f.Name != from.Name {
		return
	}
	f.Delimiter = cmp.Or(f.Delimiter, from.Delimiter)
	if f.SchemaID == 0 && (f.Name == format.Protobuf || f.Name == format.ProtobufNoSR) {
		f.SchemaName = cmp.Or(f.SchemaName, from.SchemaName)
	}
	if f.Name == format.ProtobufNoSR {
		f.Nullables = cmp.Or(f.Nullables, from.Nullables)
	}
}

func (p *Planner) insertInto(ctx context.Context, s *syntax.InsertInto) (*Effect, error) {
	q := &Query{ID: fmt.Sprintf("INSERTQUERY_%d", p.Catalog.NextQuery), SQL: syntax.Format(s), Insert: true}
	_, err := readers{"QUERY_ID": into(&q.ID, p.chosenID)}.read(s.With)
	if err != nil {
		return nil, err
	}
	if q.Sink, err = p.writable(ctx, s.Target); err != nil {
		return nil, err
	}
	if q.Sink.hasHeaders() {
		return nil, reason.Errorf(reason.HeaderColumn, "%s has header columns, which a query cannot write", syntax.Quote(s.Target))
	}
	b, err := p.newBuilder(s.Query)
	if err != nil {
		return nil, err
	}
	if _, err := b.toSink(q); err != nil {
		return nil, err
	}
	if _, err := p.topicOf(ctx, b.source); err != nil {
		return nil, err
	}
	effect := &Effect{Catalog: p.Catalog}
	if err := p.start(effect, b, q); err != nil {
		return nil, err
	}
	return effect, nil
}

func (p *Planner) chosenID(text string) (string, error) {
	id := strings.ToUpper(text)
	generated := func(prefix string) bool { return strings.HasPrefix(id, prefix) }
	switch {
	case id == "" || len(id) > 200 || strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "":
		return "", errors.New("it must be 1 to 200 letters, digits and underscores")
	case slices.ContainsFunc([]string{"INSERTQUERY_", "CSAS_", "CTAS_", "CST_"}, generated):
		return "", errors.New("it cannot start as generated ids do, with INSERTQUERY_, CSAS_, CTAS_ or CST_")
	case p.Catalog.Queries[id] != nil:
		return "", reason.Errorf(reason.Exists, "there is already a query %s", id)
	}
	return id, nil
}

// Compile returns the query's plan. It does no I/O, and gives the same plan whenever it is called.
func (q *Query) Compile() (*Plan, error) {
	b, err := q.builder()
	if err != nil {
		return nil, err
	}
	return b.toSink(q)
}

func (q *Query) builder() (*builder, error) {
	statement, err := syntax.Parse(q.SQL, nil)
	if err != nil {
		return nil, err
	}
	var query *syntax.Query
	switch s := statement.(type) {
	case *syntax.Create:
		query = s.As
	case *syntax.InsertInto:
		query = s.Query
	}
	if query == nil || q.Sink == nil {
		return nil, fmt.Errorf("the definition of %s holds no query", q.ID)
	}
	p := Planner{Catalog: &Catalog{Types: q.Types}, Settings: Settings{failOnBadTimestamp: q.FailOnBadTimestamp}}
	for _, input := range q.Inputs {
		p.Catalog = p.Catalog.withSource(input.Name, input)
	}
	return p.newBuilder(query)
}
