package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/engine/journal"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// maxRaces is how often a statement is planned again after another server's came first.
	maxRaces = 20
	// A new stream is compared with the last sampleRecords of its topic, from up to samplePartitions.
	sampleRecords, samplePartitions = 100, 10
	sampleBytes                     = 4 << 20
	samplePatience                  = 10 * time.Second
)

// commit stores the change that decide makes of the present state, and starts and stops queries to match.
func (r *request) commit(ctx context.Context, decide func(*state) (*change, error)) (result *entity.Command, err error) {
	var ended []string
	for range maxRaces {
		err = r.inTurn(ctx, func(s *state) error {
			if r.origin.isApplied(r.marks) {
				return errApplied
			}
			c, err := decide(s)
			if err != nil {
				return err
			}
			if r.origin.mark(r.marks, c); !c.isEmpty() {
				if err := r.journal.Append(ctx, c); err != nil {
					return err
				}
				r.arrange(r.state.Load())
			}
			result = &entity.Command{ID: c.Command, Status: c.status(), Sequence: r.state.Load().sequence}
			for id, next := range c.Runs {
				if next == nil && s.runs[id] != nil {
					ended = append(ended, s.runs[id].Group)
				}
			}
			return nil
		})
		if !errors.Is(err, journal.ErrLostRace) {
			r.forgetGroups(ctx, ended)
			return result, err
		}
	}
	return nil, plugin.Outage(err)
}

// forgetGroups only tidies up: a group that another server has yet to leave expires by itself, and no later query has its name.
func (r *request) forgetGroups(ctx context.Context, groups []string) {
	if len(groups) > 0 {
		_ = r.cluster.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
			_, err := admin.DeleteGroups(ctx, groups...)
			return err
		})
	}
}

// define carries out a statement that the planner turns into a new catalog.
func (r *request) define(ctx context.Context, statement syntax.Statement) (entity.Entity, error) {
	var effect *plan.Effect
	unchanged := false
	result, err := r.commit(ctx, func(s *state) (*change, error) {
		planner, err := r.planner(s)
		if err != nil {
			return nil, err
		}
		if effect, err = planner.Apply(ctx, statement); err != nil {
			return nil, err
		}
		unchanged = effect.Catalog == s.catalog
		c := s.changeTo(effect.Catalog)
		c.Command, c.Message = commandID(statement), effect.Message
		forgetDropped(r.marks, c, effect)
		return c, r.prepare(ctx, s, c, effect)
	})
	if err != nil {
		return nil, err
	}
	create, creates := statement.(*syntax.Create)
	switch {
	case creates && unchanged:
		return &entity.Notice{Message: effect.Message}, nil
	case creates && create.As == nil && effect.CreateTopic == nil:
		result.Warn(r.sample(ctx, effect.Source)...)
	case effect.DeleteTopic:
		err = r.deleteTopicOf(context.WithoutCancel(ctx), effect.Source)
	}
	result.Warn(effect.Warnings...)
	return result, err
}

func commandID(statement syntax.Statement) string {
	id := func(kind, name, action string) string { return kind + "/" + sqltype.Quote(name) + "/" + action }
	switch s := statement.(type) {
	case *syntax.Create:
		return id("stream", s.Name, "create")
	case *syntax.InsertInto:
		return id("stream", s.Target, "create")
	case *syntax.Alter:
		return id("stream", s.Name, "alter")
	case *syntax.Drop:
		return id(strings.ToLower(string(s.Kind)), s.Name, "drop")
	case *syntax.CreateType:
		return "type/" + s.Name + "/create"
	case *syntax.DropType:
		return "type/" + s.Name + "/drop"
	default:
		return ""
	}
}

// prepare makes what must exist before the change is stored. Doing it twice does no harm.
func (r *request) prepare(ctx context.Context, s *state, c *change, effect *plan.Effect) error {
	if effect.Start != nil && len(effect.Catalog.Queries) > max(r.settings.maxQueries, len(s.catalog.Queries)) {
		return fmt.Errorf("there are %d persistent queries already: terminate one, or raise %s", len(s.catalog.Queries), maxQueriesKey)
	}
	if effect.Start != nil {
		if err := r.checkGuarantee(r.session.values()[guaranteeProperty]); err != nil {
			return err
		}
	}
	if t := effect.CreateTopic; t != nil {
		settings := spec.NewTopic{Partitions: cmp.Or(t.Partitions, -1), ReplicationFactor: cmp.Or(t.Replicas, -1)}
		if t.RetentionMillis != 0 {
			settings.Configs = map[string]string{"retention.ms": strconv.FormatInt(t.RetentionMillis, 10)}
		}
		if err := r.cluster.createTopic(ctx, t.Name, settings); err != nil {
			return err
		}
	}
	for _, schema := range effect.Schemas {
		if err := r.settings.registry.Register(ctx, schema.Part, schema.OnlyIfNone); err != nil {
			return err
		}
	}
	if effect.Start == nil {
		return nil
	}
	if c.QueryID = effect.Start.ID; s.runs[c.QueryID] != nil {
		if changed := s.runs[c.QueryID].withGuarantee(r.session.properties[guaranteeProperty]); changed != nil {
			c.Runs[c.QueryID] = changed
		}
		return nil // a replaced query goes on from its position
	}
	var err error
	c.Runs[c.QueryID], err = r.newRun(ctx, effect)
	return err
}

// newRun fixes where a new query starts, so that it misses nothing that is written after its statement returns.
func (r *request) newRun(ctx context.Context, effect *plan.Effect) (*run, error) {
	// An id can be given again, but a group's offsets must not pass to another query.
	next := &run{Group: fmt.Sprintf("%s%s-%.80s-%.8s", ownPrefix, r.settings.service, effect.Start.ID, strings.ToLower(rand.Text()))}
	var warnings []string
	next.Properties, warnings = r.session.overrides()
	effect.Warnings = append(effect.Warnings, warnings...)
	if log := r.settings.log; log.create != nil {
		if err := r.cluster.createTopic(ctx, log.topic, *log.create); err != nil {
			effect.Warnings = append(effect.Warnings, "the query will wait at its first bad record, since the processing log's "+err.Error())
		}
	}
	if r.session.fromBeginning() {
		return next, nil
	}
	topic := effect.Start.Inputs[0].Topic
	starts, ends, err := r.cluster.extent(ctx, topic)
	if next.Starts = ends; err == nil && !maps.Equal(starts, ends) && next.Properties[resetProperty] == "" {
		effect.Warnings = append(effect.Warnings, fmt.Sprintf(
			"the query starts after the records that topic '%s' holds now. To read those too, SET '%s' = '%s' before creating it", topic, resetProperty, earliest))
	}
	return next, err
}

// sample warns of columns that the topic's newest records do not have.
func (r *request) sample(ctx context.Context, source *plan.Source) []string {
	samples, err := r.newest(ctx, source.Topic)
	if err != nil && len(samples) == 0 {
		return []string{"the columns were not compared with the topic's records: " + err.Error()}
	}
	return slices.Concat(format.Warnings(ctx, source.KeyPart(), r.settings.registry, samples), format.Warnings(ctx, source.ValuePart(), r.settings.registry, samples))
}

// newest may return some records with its error.
func (r *request) newest(ctx context.Context, topic string) (samples []data.Origin, err error) {
	ctx, cancel := context.WithTimeout(ctx, samplePatience)
	defer cancel()
	starts, ends, err := r.cluster.extent(ctx, topic)
	if err != nil {
		return nil, err
	}
	filled := slices.DeleteFunc(slices.Sorted(maps.Keys(starts)), func(partition int32) bool { return starts[partition] >= ends[partition] })
	filled = filled[:min(len(filled), samplePartitions)]
	from := offsets{}
	for _, partition := range filled {
		from[partition] = max(starts[partition], ends[partition]-int64(sampleRecords/len(filled)))
	}
	tail, err := r.openReader(ctx, topic, from, ends)
	if err != nil {
		return nil, err
	}
	defer tail.close()
	size := 0
	err = tail.each(ctx, func(o *data.Origin) error {
		samples = append(samples, *o)
		if size += len(o.Key) + len(o.Value); size > sampleBytes {
			return ErrLimitReached
		}
		return nil
	})
	return samples, err
}

func (r *request) deleteTopicOf(ctx context.Context, source *plan.Source) error {
	r.output.close() // its client would remember the topic
	if err := r.cluster.deleteTopic(ctx, source.Topic); err != nil {
		return plugin.Fatal(fmt.Errorf("the stream was dropped, but its topic '%s' was not deleted: %w", source.Topic, err))
	}
	if err := errors.Join(r.settings.registry.Delete(ctx, source.KeyPart()), r.settings.registry.Delete(ctx, source.ValuePart())); err != nil {
		return plugin.Fatal(fmt.Errorf("the stream and its topic are gone, but its schemas were not deleted: %w", err))
	}
	return nil
}
