package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

// ksqlDB's names for the types and states of queries.
const (
	persistentQuery, pushQuery = "PERSISTENT", "PUSH"
	running, failed            = "RUNNING", "ERROR"
)

func stateName(status worker.Status) string {
	if status.State == worker.Failed {
		return failed
	}
	return string(status.State)
}

func (e *Engine) listed(q *plan.Query) entity.RunningQuery {
	state := stateName(e.task(q.ID).status())
	return entity.RunningQuery{
		ID: q.ID, Text: q.SQL, Sinks: []string{q.Sink.Name}, SinkTopics: []string{q.Sink.Topic}, Type: persistentQuery, State: state, StatusCount: map[string]int{state: 1},
	}
}

func (r *request) describe(ctx context.Context, s *syntax.Describe) (entity.Entity, error) {
	now, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	source, err := now.catalog.Source(s.Name)
	if err != nil {
		return nil, err
	}
	result := &entity.Source{}
	result.Description = r.description(ctx, now, source, s.Extended, &result.Head)
	return result, nil
}

func (r *request) describeAll(ctx context.Context, extended bool) (*entity.Sources, error) {
	result := &entity.Sources{}
	now, err := r.current(ctx)
	if err != nil {
		return result, err
	}
	for _, name := range slices.Sorted(maps.Keys(now.catalog.Sources)) {
		result.Descriptions = append(result.Descriptions, r.description(ctx, now, now.catalog.Sources[name], extended, &result.Head))
	}
	return result, nil
}

// description warns, in head, of what it cannot find out and of queries that are unwell.
func (r *request) description(ctx context.Context, s *state, source *plan.Source, extended bool, head *entity.Head) entity.SourceDescription {
	d := entity.SourceDescription{
		Name: source.Name, Type: string(source.Kind), Fields: fieldsOf(source.Columns), Timestamp: source.Timestamp.Column, Extended: extended,
		KeyFormat: string(source.KeyFormat.Name), ValueFormat: string(source.ValueFormat.Name), Topic: source.Topic, Statement: source.SQL,
	}
	readers, writers := s.catalog.Readers(source.Name), s.catalog.Writers(source.Name)
	for _, q := range readers {
		d.ReadQueries, d.Constraints = append(d.ReadQueries, r.listed(q)), append(d.Constraints, q.Sink.Name)
	}
	for _, q := range writers {
		d.WriteQueries = append(d.WriteQueries, r.listed(q))
	}
	queries := slices.Concat(writers, readers)
	for _, q := range queries {
		if why := r.task(q.ID).status().Explain(); why != "" {
			head.Warn("query " + q.ID + " " + why)
		}
	}
	r.addCounts(&d)
	if extended {
		if err := r.addTopics(ctx, &d, s, queries); err != nil {
			head.Warn(err.Error())
		}
	}
	return d
}

func (e *Engine) addCounts(d *entity.SourceDescription) {
	c := e.tallyOf(d.Name).snapshot()
	stat := func(name string, n int64) entity.Stat {
		return entity.Stat{Host: e.host, Name: name, Value: float64(n), Timestamp: time.Now().UnixMilli()}
	}
	d.Statistics = fmt.Sprintf("consumer-total-messages: %d, total-messages: %d", c.read, c.written)
	d.ClusterStatistics = []entity.Stat{stat("consumer-total-messages", c.read), stat("total-messages", c.written)}
	if c.failures() == 0 {
		return
	}
	unread := c.failed[plan.Deserialization]
	d.ClusterErrorStats = []entity.Stat{stat("consumer-failed-messages", unread), stat("failed-messages", c.failures()-unread)}
	d.ErrorStats = fmt.Sprintf("consumer-failed-messages: %d, failed-messages: %d\nThe last: %s\nAll of them: PRINT %s FROM BEGINNING;",
		unread, c.failures()-unread, c.lastFailure, syntax.QuoteString(e.settings.log.topic))
}

func (r *request) addTopics(ctx context.Context, d *entity.SourceDescription, s *state, queries []*plan.Query) error {
	if err := r.cluster.require(ctx, d.Topic); err != nil {
		return err
	}
	shape, err := r.cluster.topic(ctx, d.Topic)
	d.Partitions, d.Replication = len(shape), shape.replicas()
	for i := 0; i < len(queries) && err == nil; i++ {
		topic, run := entity.TopicOffsets{Topic: queries[i].Inputs[0].Topic}, s.runs[queries[i].ID]
		topic.Partitions, err = r.positions(ctx, run, topic.Topic)
		d.Offsets = append(d.Offsets, entity.GroupOffsets{Group: run.Group, Topics: []entity.TopicOffsets{topic}})
	}
	return err
}

func fieldsOf(columns []plan.Column) []entity.Field {
	fields := make([]entity.Field, len(columns))
	for i, c := range columns {
		fields[i] = entity.Field{Name: c.Name, Schema: schemaOf(c.Type), HeaderKey: c.HeaderKey}
		fields[i].Type = map[plan.Role]string{plan.Key: "KEY", plan.Header: "HEADER", plan.Headers: "HEADER"}[c.Role]
	}
	return fields
}

func schemaOf(t *sqltype.Type) entity.Schema {
	s := entity.Schema{Type: t.Kind.String()}
	if t.Key != nil {
		s.Key = new(schemaOf(t.Key))
	}
	if t.Elem != nil {
		s.Member = new(schemaOf(t.Elem))
	}
	switch t.Kind {
	case sqltype.Decimal:
		s.Parameters = map[string]int{"precision": t.Precision, "scale": t.Scale}
	case sqltype.Struct:
		s.Fields = &[]entity.Field{}
		for _, f := range t.Fields {
			*s.Fields = append(*s.Fields, entity.Field{Name: f.Name, Schema: schemaOf(f.Type)})
		}
	}
	return s
}

func (r *request) explain(ctx context.Context, s *syntax.Explain) (entity.Entity, error) {
	now, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	if s.Statement == nil {
		id, err := now.queryID(s.QueryID)
		for _, d := range r.explainAll(now) {
			if d.ID == id || d.Type == pushQuery && strings.EqualFold(d.ID, s.QueryID) {
				return &entity.Explanation{Description: d}, nil
			}
		}
		return nil, err
	}
	planner, err := r.planner(now)
	if err != nil {
		return nil, err
	}
	p, err := planner.Explain(ctx, s.Statement)
	if err != nil {
		return nil, err
	}
	d := explanationOf(p, syntax.Format(s.Statement))
	d.Properties, _ = r.session.overrides()
	result := &entity.Explanation{Description: d}
	result.Warn(p.Warnings...)
	return result, nil
}

func explanationOf(p *plan.Plan, text string) entity.QueryDescription {
	d := entity.QueryDescription{StatementText: text, Fields: fieldsOf(p.Columns), Sources: []string{p.Inputs[0].Name}, ExecutionPlan: p.Explain(), Type: pushQuery}
	if p.Sink != nil {
		d.Type, d.Sinks = persistentQuery, []string{p.Sink.Name}
	}
	return d
}

func (e *Engine) explainAll(s *state) (all []entity.QueryDescription) {
	for _, id := range slices.Sorted(maps.Keys(s.catalog.Queries)) {
		query, status := s.catalog.Queries[id], e.task(id).status()
		d := entity.QueryDescription{StatementText: query.SQL, Type: persistentQuery}
		if p, err := query.Compile(); err == nil { // otherwise the status says why not
			d = explanationOf(p, query.SQL)
		}
		d.ID, d.State, d.Group, d.Properties = id, stateName(status), s.runs[id].Group, s.runs[id].Properties
		if d.HostStatus = map[string]string{e.host: d.State}; status.Condition != health.Well {
			d.Errors = []entity.QueryError{{Timestamp: status.Since.UnixMilli(), Message: status.Explain(), Type: "UNKNOWN"}}
		}
		all = append(all, d)
	}
	for _, c := range e.pushQueries() {
		d := explanationOf(c.plan, c.text)
		d.ID, d.State, d.HostStatus = c.ID, running, map[string]string{e.host: running}
		all = append(all, d)
	}
	return all
}
