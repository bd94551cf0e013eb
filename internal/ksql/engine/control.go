package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

// control terminates, pauses or resumes queries. A paused query has delivered what it read, and holds no connection.
func (r *request) control(ctx context.Context, s *syntax.Control) (entity.Entity, error) {
	if s.Action == syntax.Terminate && !s.All && r.CloseQuery(s.QueryID) {
		return &entity.TerminatedQuery{QueryID: s.QueryID, Terminated: true}, nil
	}
	var ids []string
	result, err := r.commit(ctx, func(now *state) (*change, error) {
		if ids = slices.Sorted(maps.Keys(now.catalog.Queries)); !s.All {
			id, err := now.queryID(s.QueryID)
			if ids = []string{id}; err != nil {
				return nil, err
			}
		}
		c := now.controlled(s, ids)
		return c, r.notePositions(ctx, now, c)
	})
	if err == nil && s.Action == syntax.Resume {
		err = r.inTurn(ctx, func(now *state) error { return r.revive(ctx, now, ids) })
	}
	return result, err
}

// queryID finds a persistent query's id in any letter case.
func (s *state) queryID(written string) (string, error) {
	if s.catalog.Queries[written] != nil {
		return written, nil
	}
	ids := slices.Sorted(maps.Keys(s.catalog.Queries))
	if i := slices.IndexFunc(ids, func(id string) bool { return strings.EqualFold(id, written) }); i >= 0 {
		return ids[i], nil
	}
	return "", fmt.Errorf("query %.200s does not exist%s", written, hint(written, ids, "SHOW QUERIES"))
}

func (s *state) controlled(statement *syntax.Control, ids []string) *change {
	c := s.changeTo(s.catalog)
	if statement.Action == syntax.Terminate {
		c = s.changeTo(s.catalog.Without(ids...))
	}
	for _, id := range ids {
		if next := *s.runs[id]; statement.Action != syntax.Terminate && next.Paused != (statement.Action == syntax.Pause) {
			next.Paused = !next.Paused
			c.Runs[id] = &next
		}
	}
	action, subject := strings.ToLower(string(statement.Action)), "ALL"
	if !statement.All {
		subject = ids[0]
	}
	c.Command, c.Message = action+"/"+subject+"/execute", "Query "+action+"d."
	return c
}

// notePositions puts the positions of the queries that a change pauses into it, since Kafka forgets those of a group that stays empty.
func (r *request) notePositions(ctx context.Context, s *state, c *change) error {
	for id, next := range c.Runs {
		if next == nil || !next.Paused {
			continue
		}
		committed, err := r.cluster.committed(ctx, next.Group, s.catalog.Queries[id].Inputs[0].Topic)
		if err != nil {
			return err
		}
		starts := offsets{}
		maps.Copy(starts, next.Starts)
		maps.Copy(starts, committed)
		next.Starts = starts
	}
	return nil
}

// revive starts those of the queries again that have failed on this server.
func (r *request) revive(ctx context.Context, s *state, ids []string) error {
	defer r.arrange(s)
	for _, id := range ids {
		t := r.task(id)
		if t == nil || t.loop == nil || t.loop.Report().Condition != health.Failed {
			continue
		}
		if t.atGap.Load() && r.session.properties[resetProperty] == "" {
			return errors.New("query " + id + " " + t.loop.Report().Explain())
		} else if t.atGap.Load() {
			if err := r.skipGap(ctx, t); err != nil {
				return err
			}
		}
		r.mu.Lock()
		r.tasks[id] = &task{tally: t.tally}
		r.mu.Unlock()
	}
	return nil
}

// skipGap moves each position that is no longer in its partition to the end that the session names.
func (r *request) skipGap(ctx context.Context, t *task) error {
	topic := t.query.Inputs[0].Topic
	partitions, err := r.positions(ctx, t.run, topic)
	if err != nil {
		return err
	}
	var moves kadm.Offsets
	for _, p := range partitions {
		to := p.End
		if r.session.fromBeginning() {
			to = p.Start
		}
		if p.Position < p.Start || p.Position > p.End {
			moves.AddOffset(topic, p.Partition, to, -1)
			r.log.Warn(fmt.Sprintf("query %s goes on at offset %d of topic %s, partition %d, in place of %d", t.query.ID, to, topic, p.Partition, p.Position))
		}
	}
	if len(moves) == 0 {
		return nil
	}
	return r.cluster.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, t.run.Group, moves)
	})
}

// positions returns where a query would go on in each partition.
func (r *request) positions(ctx context.Context, of *run, topic string) (partitions []entity.PartitionOffsets, err error) {
	committed, err := r.cluster.committed(ctx, of.Group, topic)
	if err != nil {
		return nil, err
	}
	starts, ends, err := r.cluster.extent(ctx, topic)
	positions := offsets{}
	for _, layer := range []offsets{starts, of.Starts, committed} {
		maps.Copy(positions, layer)
	}
	for _, partition := range slices.Sorted(maps.Keys(starts)) {
		partitions = append(partitions, entity.PartitionOffsets{Partition: partition, Start: starts[partition], End: ends[partition], Position: positions[partition]})
	}
	return partitions, err
}
