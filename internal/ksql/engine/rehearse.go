package engine

import (
	"context"
	"slices"

	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// Rehearse plans scripts in order, on an empty catalog and as if their topics existed. It writes nothing.
// It ends at the first fault, or at a statement that only a running server could plan, which is then the doubt.
func (s *Settings) Rehearse(ctx context.Context, scripts []*Script) (fault, doubt error) {
	catalog, topics := &plan.Catalog{}, &supposedTopics{known: map[string]plan.Topic{}}
	ofTheServer := []reason.Code{"", reason.UnknownSource, reason.UnknownType, reason.NoSchema, reason.TopicMismatch, reason.InUse}
	for _, script := range scripts {
		for _, step := range script.steps {
			switch step.statement.(type) {
			case *syntax.Create, *syntax.InsertInto, *syntax.Alter, *syntax.Drop, *syntax.CreateType, *syntax.DropType:
			default: // planning INSERT VALUES would register a schema
				continue
			}
			settings, err := plan.ReadSettings(step.session.values())
			if err != nil {
				return script.at(step.Piece, err), nil
			}
			effect, err := topics.apply(ctx, &plan.Planner{Catalog: catalog, Topics: topics, Registry: s.registry, Settings: settings}, step.statement)
			switch {
			case err == nil:
				catalog = effect.Catalog
			case slices.Contains(ofTheServer, reason.Of(err)):
				return nil, script.at(step.Piece, err)
			default:
				return script.at(step.Piece, err), nil
			}
		}
	}
	return nil, nil
}

// supposedTopics are those that a rehearsal's statements create or need.
type supposedTopics struct {
	known map[string]plan.Topic
	// missed is the last one that was asked for in vain.
	missed string
}

func (t *supposedTopics) apply(ctx context.Context, planner *plan.Planner, statement syntax.Statement) (*plan.Effect, error) {
	effect, err := planner.Apply(ctx, statement)
	if reason.Of(err) == reason.UnknownTopic {
		t.known[t.missed] = plan.Topic{Name: t.missed, Partitions: 1}
		effect, err = planner.Apply(ctx, statement)
	}
	if err == nil && effect.CreateTopic != nil {
		t.known[effect.CreateTopic.Name] = *effect.CreateTopic
	}
	return effect, err
}

func (t *supposedTopics) Describe(_ context.Context, name string) (plan.Topic, bool, error) {
	topic, exists := t.known[name]
	if !exists {
		t.missed = name
	}
	return topic, exists, nil
}

func (*supposedTopics) Names(context.Context) ([]string, error) { return nil, nil }
