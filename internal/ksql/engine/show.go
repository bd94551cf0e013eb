package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

func (r *request) show(ctx context.Context, s *syntax.Show) (entity.Entity, error) {
	switch s.What {
	case syntax.ShowProperties:
		return r.session.showProperties(), nil
	case syntax.ShowVariables:
		return r.session.showVariables(), nil
	case syntax.ShowFunctions:
		return showFunctions(), nil
	case syntax.ShowTopics, syntax.ShowAllTopics:
		return r.showTopics(ctx, s)
	case syntax.ShowConnectors:
		return r.showConnectors(""), nil
	case syntax.ShowSourceConnectors:
		return r.showConnectors("source"), nil
	case syntax.ShowSinkConnectors:
		return r.showConnectors("sink"), nil
	case syntax.ShowConnectorPlugins:
		return r.showConnectorPlugins(), nil
	case syntax.ShowTables:
		if s.Extended {
			return &entity.Sources{}, nil
		}
		return &entity.Tables{}, nil
	}
	now, err := r.current(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.What == syntax.ShowTypes:
		types := &entity.Types{Types: map[string]entity.Schema{}}
		for name, t := range now.catalog.Types {
			types.Types[name] = schemaOf(t)
		}
		return types, nil
	case s.What == syntax.ShowQueries && s.Extended:
		return &entity.Explanations{Descriptions: r.explainAll(now)}, nil
	case s.What == syntax.ShowQueries:
		return r.showQueries(now), nil
	case s.Extended:
		return r.describeAll(ctx, true)
	default:
		return showStreams(now), nil
	}
}

func showStreams(s *state) *entity.Streams {
	list := &entity.Streams{}
	for _, name := range slices.Sorted(maps.Keys(s.catalog.Sources)) {
		source := s.catalog.Sources[name]
		list.Streams = append(list.Streams, entity.SourceInfo{
			Type: string(source.Kind), Name: name, Topic: source.Topic, KeyFormat: string(source.KeyFormat.Name), ValueFormat: string(source.ValueFormat.Name),
		})
	}
	return list
}

func (e *Engine) showQueries(s *state) *entity.Queries {
	list := &entity.Queries{}
	for _, id := range slices.Sorted(maps.Keys(s.catalog.Queries)) {
		list.Queries = append(list.Queries, e.listed(s.catalog.Queries[id]))
		if why := e.task(id).status().Explain(); why != "" {
			list.Warn("query " + id + " " + why)
		}
	}
	for _, c := range e.pushQueries() {
		list.Queries = append(list.Queries, entity.RunningQuery{ID: c.ID, Text: c.text, Type: pushQuery, State: running, StatusCount: map[string]int{running: 1}})
	}
	return list
}

func (e *Engine) pushQueries() []*Cursor {
	e.mu.Lock()
	defer e.mu.Unlock()
	open := slices.SortedFunc(maps.Values(e.cursors), func(a, b *Cursor) int { return strings.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(open, func(c *Cursor) bool { return c.Kind != Push })
}

func (r *request) showTopics(ctx context.Context, s *syntax.Show) (entity.Entity, error) {
	all, err := r.cluster.topics(ctx)
	list := &entity.Topics{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if s.What == syntax.ShowAllTopics || !r.isInternal(name) {
			list.Topics = append(list.Topics, entity.TopicInfo{Name: name, Replicas: all[name]})
		}
	}
	if err != nil || !s.Extended {
		return list, err
	}
	var groups kadm.DescribedGroups
	err = r.cluster.ask(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
		groups, err = admin.DescribeGroups(ctx)
		return err
	})
	consumers, readers := map[string]int{}, map[string]int{}
	for _, group := range groups {
		for topic := range group.AssignedPartitions() {
			readers[topic]++
		}
		for _, member := range group.Members {
			if assigned, isConsumer := member.Assigned.AsConsumer(); isConsumer {
				for _, topic := range assigned.Topics {
					consumers[topic.Topic]++
				}
			}
		}
	}
	extended := &entity.TopicsExtended{}
	for _, topic := range list.Topics {
		extended.Topics = append(extended.Topics, entity.TopicUse{TopicInfo: topic, Consumers: consumers[topic.Name], Groups: readers[topic.Name]})
	}
	return extended, err
}

func showFunctions() *entity.Functions {
	list := &entity.Functions{}
	for _, f := range function.All() {
		if f.Kind != function.Aggregate { // those are known only to be refused by name
			list.Functions = append(list.Functions, entity.FunctionName{Name: f.Name, Type: kindName(f.Kind), Category: f.Category})
		}
	}
	return list
}

func kindName(kind function.Kind) string {
	return map[function.Kind]string{function.Scalar: "SCALAR", function.Table: "TABLE", function.Aggregate: "AGGREGATE"}[kind]
}

func (e *Engine) describeFunction(name string) (entity.Entity, error) {
	f, known := function.Lookup(strings.ToUpper(name))
	if !known {
		var names []string
		for _, f := range showFunctions().Functions {
			names = append(names, f.Name)
		}
		return nil, fmt.Errorf("function %.200s does not exist%s", name, hint(name, names, "SHOW FUNCTIONS"))
	}
	d := &entity.Function{Name: f.Name, Description: f.Description, Author: "Millrace", Version: e.version, Path: "internal", Type: kindName(f.Kind)}
	for _, overload := range f.Overloads {
		signature := entity.Signature{ReturnType: overload.Returns.String()}
		for _, p := range overload.Params {
			signature.Arguments = append(signature.Arguments, entity.Argument{Name: p.Name, Type: p.Type.String(), Variadic: p.Variadic})
		}
		d.Signatures = append(d.Signatures, signature)
	}
	return d, nil
}
