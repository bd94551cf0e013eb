package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// checkReplacement says why the effect's source cannot take the place of old. The records that
// the topic already holds, and the queries that read it, must mean what they meant.
func (p *Planner) checkReplacement(old *Source, effect *Effect) error {
	next := effect.Source
	refuse := func(what string, was, now any) error {
		return reason.Errorf(reason.Upgrade, "CREATE OR REPLACE cannot change the %s of %s from (%v) to (%v): drop the stream and create it again",
			what, syntax.Quote(old.Name), was, now)
	}
	switch {
	case old.Topic != next.Topic:
		return refuse("topic", old.Topic, next.Topic)
	case old.Timestamp != next.Timestamp:
		return refuse("timestamp column", old.Timestamp, next.Timestamp)
	case old.KeyFormat.Spec != next.KeyFormat.Spec:
		return refuse("key format", old.KeyFormat, next.KeyFormat)
	case old.ValueFormat.withoutID() != next.ValueFormat.withoutID():
		return refuse("value format", old.ValueFormat, next.ValueFormat)
	}
	for _, role := range []Role{Key, Value, Headers, Header} {
		was, now := withRole(old.Columns, role), withRole(next.Columns, role)
		if !startsWith(now, was) || role == Key && len(now) != len(was) {
			return fmt.Errorf("%w. Only new columns at the end are allowed, and none in the key", refuse(string(role)+" columns", joined(was), joined(now)))
		}
	}
	for _, writer := range p.Catalog.Writers(old.Name) {
		if effect.Start != nil && writer.ID == effect.Start.ID {
			if was, now := writer.origin(), effect.Start.origin(); was != now {
				return refuse("input or partitioning", was, now)
			}
		} else if effect.Start != nil || !writer.Insert {
			return reason.Errorf(reason.Upgrade, "the query %s writes to %s: terminate it before replacing the stream", writer.ID, syntax.Quote(old.Name))
		}
	}
	return nil
}

// withoutID leaves out what must be able to change for a schema to gain fields.
func (f Format) withoutID() format.Spec {
	f.SchemaID = 0
	return f.Spec
}

// String names the format and its properties.
func (f Format) String() string {
	parts := []string{string(f.Name), f.SchemaName, f.Nullables}
	if f.Unwrapped {
		parts = append(parts, "unwrapped")
	}
	if f.Delimiter != "" {
		parts = append(parts, "delimiter "+strconv.Quote(f.Delimiter))
	}
	if f.SchemaID != 0 {
		parts = append(parts, "schema "+strconv.Itoa(f.SchemaID))
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ")
}

// origin says what the query reads and how it is keyed, which its position and the order of its output depend on.
func (q *Query) origin() string {
	text := "FROM " + syntax.Quote(q.Inputs[0].Name)
	if b, err := q.builder(); err == nil && len(b.query.PartitionBy) > 0 {
		text += " PARTITION BY " + strings.Join(each(b.query.PartitionBy, b.identity), ", ")
	}
	return text
}

func startsWith(columns, prefix []Column) bool {
	return len(columns) >= len(prefix) && slices.EqualFunc(columns[:len(prefix)], prefix, func(a, b Column) bool {
		return a.Name == b.Name && a.Type.Equal(b.Type) && a.HeaderKey == b.HeaderKey
	})
}

func (p *Planner) sourceOfKind(name string, kind syntax.SourceKind) (*Source, error) {
	s, err := p.Catalog.Source(name)
	switch {
	case err != nil && kind == syntax.Table:
		return nil, reason.Errorf(reason.UnknownSource, "there is no table %s", syntax.Quote(name))
	case err == nil && s.Kind != kind:
		return nil, reason.Errorf(reason.WrongKind, "%s is a %s, not a %s", syntax.Quote(name), s.Kind, kind)
	}
	return s, err
}

func (p *Planner) alter(s *syntax.Alter) (*Effect, error) {
	old, err := p.sourceOfKind(s.Name, s.Kind)
	switch name := syntax.Quote(s.Name); {
	case err != nil:
		return nil, err
	case old.ReadOnly:
		return nil, reason.Errorf(reason.ReadOnly, "%s is a SOURCE stream, which is read-only: drop it and create it again", name)
	case old.Derived:
		return nil, reason.Errorf(reason.Upgrade, "a query defines the columns of %s: change it with CREATE OR REPLACE", name)
	}
	added, err := p.declaredColumns(s.Add)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(added, func(c Column) bool { return isReserved(c.Name) }); i >= 0 {
		return nil, reservedName(added[i].Name)
	}
	next := *old
	next.Columns, next.SQL = slices.Concat(old.Columns, added), old.SQL+"\n"+syntax.Format(s)
	next.ValueFormat.InferredFrom = 0 // that schema lacks the new columns
	if err := next.check(); err != nil {
		return nil, err
	}
	return &Effect{Catalog: p.Catalog.withSource(s.Name, &next), Source: &next, Message: "Stream " + syntax.Quote(s.Name) + " altered."}, nil
}

func (p *Planner) drop(ctx context.Context, s *syntax.Drop) (*Effect, error) {
	name := syntax.Quote(s.Name)
	if s.IfExists && p.Catalog.Sources[s.Name] == nil {
		return p.unchanged("Source %s does not exist.", name), nil
	}
	source, err := p.sourceOfKind(s.Name, s.Kind)
	if err != nil {
		return nil, err
	}
	// The query that defined the stream ends with it. Any other is its user's to end.
	var own, others []string
	for _, q := range slices.Concat(p.Catalog.Readers(s.Name), p.Catalog.Writers(s.Name)) {
		if q.Sink.Name == s.Name && !q.Insert {
			own = append(own, q.ID)
		} else if !slices.Contains(others, q.ID) {
			others = append(others, q.ID)
		}
	}
	if len(others) > 0 {
		return nil, reason.Errorf(reason.InUse, "queries read or write %s: first terminate %s", name, strings.Join(others, ", "))
	}
	if s.DeleteTopic {
		if err := p.checkDeletable(ctx, source); err != nil {
			return nil, err
		}
	}
	return &Effect{
		Catalog: p.Catalog.Without(own...).withSource(s.Name, nil), Stop: own, DeleteTopic: s.DeleteTopic, Source: source,
		Message: fmt.Sprintf("Source %s (topic: %s) was dropped.", sqltype.Quote(s.Name), source.Topic),
	}, nil
}

func (p *Planner) checkDeletable(ctx context.Context, s *Source) error {
	if s.ReadOnly {
		return reason.Errorf(reason.ReadOnly, "%s is a SOURCE stream, so its topic is read-only: drop it without DELETE TOPIC", syntax.Quote(s.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Catalog.Sources)) {
		if name != s.Name && p.Catalog.Sources[name].Topic == s.Topic {
			return reason.Errorf(reason.InUse, "the stream %s also uses the topic %q: drop it first, or leave out DELETE TOPIC", syntax.Quote(name), s.Topic)
		}
	}
	topic, _, err := p.Topics.Describe(ctx, s.Topic)
	if err == nil && topic.ReadOnly {
		err = readOnlyTopic(s.Topic)
	}
	return err
}
