package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// The members of a sink's position.
const (
	topicMember     = "kafka_topic"
	partitionMember = "kafka_partition"
	offsetMember    = "kafka_offset"
)

// group is a sink's consumer group, seen from outside.
type group struct {
	admin *kadm.Client
	id    string
}

func (c *connector) withGroup(ctx context.Context, f func(context.Context, group) error) error {
	return c.withFreshSpec(func(s *spec.Connector, redactor config.Redactor) error {
		// The consumer's own login is the one that surely has rights to its group, on its cluster.
		client, err := pipeline.Connect(ctx, s.Clients.Consumer, redactor.Logger(c.log))
		if err != nil {
			return err
		}
		defer client.Close()
		g := group{kadm.NewClient(client.Client), s.Clients.Consumer.GroupID}
		err = pipeline.Ask(ctx, client, func(ctx context.Context) error { return f(ctx, g) })
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup) || errors.Is(err, kerr.GroupSubscribedToTopic) {
			return fmt.Errorf("consumer group %s still has members: stop them, or wait for their sessions to end, and try again", g.id)
		}
		return err
	})
}

func (g group) positions(ctx context.Context) ([]plugin.Position, error) {
	offsets, err := g.admin.FetchOffsets(ctx, g.id)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	var positions []plugin.Position
	for _, o := range offsets.Sorted() {
		if o.At >= 0 {
			positions = append(positions, plugin.Position{
				Partition: data.Map([]data.Value{data.String(partitionMember), data.Int32(o.Partition), data.String(topicMember), data.String(o.Topic)}),
				Offset:    data.Map([]data.Value{data.String(offsetMember), data.Int64(o.At)}),
			})
		}
	}
	return positions, cmp.Or(err, offsets.Error())
}

type sinkMoves struct {
	commit kadm.Offsets
	forget kadm.TopicsSet
}

func parseSinkPositions(positions []plugin.Position) (moves sinkMoves, err error) {
	for _, p := range positions {
		topic, _ := p.Partition.Get(topicMember)
		partition, valid := wholeNumber(p.Partition, partitionMember)
		if topic.Kind() != data.KindString || !valid || partition > math.MaxInt32 {
			return moves, fmt.Errorf("a sink's partition needs a topic's name as %s and a number from 0 as %s", topicMember, partitionMember)
		}
		if p.Offset.IsNull() {
			moves.forget.Add(topic.Text(), int32(partition))
			continue
		}
		offset, valid := wholeNumber(p.Offset, offsetMember)
		if !valid {
			return moves, fmt.Errorf("a sink's offset needs a number from 0 as %s, or must be null", offsetMember)
		}
		moves.commit.AddOffset(topic.Text(), int32(partition), offset, -1)
	}
	return moves, nil
}

// wholeNumber reads a member that is a number or, as Connect allows, its digits in a string.
func wholeNumber(object data.Value, member string) (n int64, valid bool) {
	v, _ := object.Get(member)
	if v.Kind().IsInt() {
		return v.Int(), v.Int() >= 0
	}
	n, err := strconv.ParseInt(v.Text(), 10, 64)
	return n, err == nil && n >= 0
}

func (g group) move(ctx context.Context, moves sinkMoves) error {
	if len(moves.commit) > 0 {
		if err := g.admin.CommitAllOffsets(ctx, g.id, moves.commit); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("%w: a topic or partition does not exist", ErrBadOffsets)
		} else if err != nil {
			return err
		}
	}
	if len(moves.forget) == 0 {
		return nil
	}
	deleted, err := g.admin.DeleteOffsets(ctx, g.id, moves.forget)
	return unlessGone(cmp.Or(err, deleted.Error()))
}

func (g group) delete(ctx context.Context) error {
	_, err := g.admin.DeleteGroup(ctx, g.id)
	return unlessGone(err)
}

func unlessGone(err error) error {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}
