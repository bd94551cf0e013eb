package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/routine"
)

const commitRetryPause = 10 * time.Millisecond

// ExactlyOnce has a sink whose destination is an [Output] commit its offsets in that output's transactions.
// The id is the task's own, so a restart ends at once what a crash left open. Another member's zombie is fenced by the group.
func (t *Task) ExactlyOnce() {
	t.TransactionalID = t.Connector.Clients.Consumer.GroupID + "-" + t.instanceID()
}

// consumed holds the offsets that belong to an output's open transaction. The writer's goroutine uses it.
type consumed struct {
	member *member
	output *Output
	// confirm waits until all that came of the batches so far is acknowledged.
	confirm func(context.Context) error
	pace    pace
	offsets map[string]map[int32]kgo.EpochOffset
}

// add notes a batch, all of whose output is sent.
func (c *consumed) add(b *chunk) {
	if c == nil || len(b.last) == 0 {
		return
	}
	if c.offsets == nil {
		c.offsets = map[string]map[int32]kgo.EpochOffset{}
	}
	for _, r := range b.last {
		if c.offsets[r.Topic] == nil {
			c.offsets[r.Topic] = map[int32]kgo.EpochOffset{}
		}
		c.offsets[r.Topic][r.Partition] = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
	}
	c.pace.add(time.Now(), len(b.records), int(b.bytes))
}

// commitIfDue returns a channel for when to ask again, or nil if there is nothing to commit.
func (c *consumed) commitIfDue(ctx context.Context, busy bool) (<-chan time.Time, error) {
	if c == nil || c.offsets == nil {
		return nil, nil
	}
	if wait := time.Until(c.pace.due(busy)); wait > 0 {
		return time.After(wait), nil
	}
	return nil, c.commit(ctx)
}

func (c *consumed) commit(ctx context.Context) error {
	if c == nil || c.offsets == nil {
		return nil
	}
	if err := c.confirm(ctx); err != nil {
		return err
	}
	p := c.output.producer
	client, send := p.Client, c.sendInTransaction
	if !c.output.wrote { // there is no transaction then
		client, send = c.member.client, c.sendAlone
	}
	// The member gives up a partition only after the writer has committed, and ctx ends when it loses one.
	// So whichever generation it has now still covers these offsets, and one that has just passed may be replaced.
	passing := []error{kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.StaleMemberEpoch, kerr.ConcurrentTransactions}
	err := Ask(ctx, client, func(ctx context.Context) error {
		for {
			err := send(ctx)
			again := kerr.IsRetriable(err) || slices.ContainsFunc(passing, func(e error) bool { return errors.Is(err, e) })
			if !again || routine.Pause(ctx, commitRetryPause) != nil {
				return err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("committing offsets of group %s: %w", c.member.group, err)
	}
	if err := p.commit(ctx); err != nil {
		return err
	}
	c.offsets, c.output.wrote = nil, false
	c.pace.reset()
	return nil
}

func (c *consumed) sendAlone(ctx context.Context) (err error) {
	c.member.client.CommitOffsetsSync(ctx, c.offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failed error) {
		err = commitError(response, failed)
	})
	return err
}

// sendInTransaction makes the requests itself, since the client adds offsets only of a group that it is in.
func (c *consumed) sendInTransaction(ctx context.Context) error {
	m, p := c.member, c.output.producer
	id, epoch, err := p.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = p.task.TransactionalID, id, epoch, m.group
	added, err := add.RequestWith(ctx, p)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}

	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Group = add.TransactionalID, id, epoch, m.group
	request.InstanceID = &m.instance
	// Kafka would take offsets without a generation from anyone.
	if request.MemberID, request.Generation = m.client.GroupMetadata(); request.MemberID == "" || request.Generation < 0 {
		return kerr.UnknownMemberID
	}
	if err := ctx.Err(); err != nil { // this must follow the reading of the generation
		return err
	}
	for topic, partitions := range c.offsets {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for partition, at := range partitions {
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: partition, Offset: at.Offset, LeaderEpoch: at.Epoch, Metadata: &request.MemberID})
		}
		request.Topics = append(request.Topics, t)
	}
	response, err := request.RequestWith(ctx, p)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
