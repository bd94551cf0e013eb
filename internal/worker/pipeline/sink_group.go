package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// discoverEvery is how often a sink looks for new topics, at the most.
	discoverEvery = 5 * time.Second
	// minCommitEvery is the least that the client accepts.
	minCommitEvery = 100 * time.Millisecond
	// leaveTimeout is short: a member that cannot say goodbye is missed after its session timeout.
	leaveTimeout = 3 * time.Second
)

// member is a sink task's place in its consumer group.
type member struct {
	task            *Task
	client          *kafka.Client
	group, instance string
	owner           plugin.PartitionOwner // nil if the sink does not care
	keeper          plugin.OffsetKeeper   // likewise
	// own holds the newly assigned partitions whose committed offset is a running sink's.
	own     map[plugin.TopicPartition]bool
	queue   *queue
	held    *holds
	running context.Context
	// stop ends the run after the write in hand, and abort ends that too.
	stop, abort context.CancelCauseFunc
	// written is closed once the writer has ended.
	written chan struct{}
	// committing outlives running, until the last commit has been tried.
	committing     context.Context
	stopCommitting context.CancelFunc
}

func (t *Task) joinGroup(running, finishing context.Context, stop, abort context.CancelCauseFunc, sink plugin.SinkTask, q *queue, held *holds) (*member, error) {
	settings := t.Connector.Clients.Consumer
	m := &member{task: t, group: settings.GroupID, instance: t.instanceID(), queue: q, held: held, running: running, stop: stop, abort: abort, written: make(chan struct{})}
	m.committing, m.stopCommitting = context.WithCancel(finishing)
	m.owner, _ = sink.(plugin.PartitionOwner)
	m.keeper, _ = sink.(plugin.OffsetKeeper)
	// Only what the writer has marked is ever committed.
	commits := []kgo.Opt{kgo.AutoCommitMarks(), kgo.AutoCommitInterval(max(t.Worker.FlushInterval, minCommitEvery)), kgo.AutoCommitCallback(m.committed)}
	if t.TransactionalID != "" {
		commits = []kgo.Opt{kgo.DisableAutoCommit()}
	}
	var err error
	m.client, err = t.connect(running, settings, "consumer", append(commits,
		kgo.ConsumerGroup(m.group),
		kgo.InstanceID(m.instance),
		// Transaction markers move the offset too. Left behind one, it could expire and look like a gap.
		kgo.KeepControlRecords(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnOffsetsFetched(m.fetched),
		kgo.AdjustFetchOffsetsFn(m.assigned),
		kgo.OnPartitionsRevoked(m.revoked),
		kgo.OnPartitionsLost(m.lost),
	)...)
	return m, err
}

// instanceID makes the task a static member, so that after a crash it takes its
// partitions back at once and does not wait out its own session.
func (t *Task) instanceID() string {
	if given := t.Connector.Clients.Consumer.InstanceID; given != "" {
		return strings.TrimSuffix(fmt.Sprintf("%s-%d", given, t.Number), "-0")
	}
	return fmt.Sprintf("millrace-%.8x-%d", sha256.Sum256([]byte(t.WorkerID+"\x00"+t.Connector.Name)), t.Number)
}

// followTopics subscribes to the sink's topics as they appear. It never creates
// one: that would race with the source that knows how the topic should be.
func (m *member) followTopics(ctx context.Context) error {
	c := m.task.Connector
	subscribed, shown := map[string]bool{}, ""
	for delay := 20 * time.Millisecond; ; delay = min(delay*3/2, discoverEvery) {
		var topics []string
		err := Ask(ctx, m.client, func(ctx context.Context) (err error) {
			topics, err = m.existingTopics(ctx)
			return err
		})
		if err != nil {
			return err
		}
		for _, topic := range topics {
			if !subscribed[topic] {
				subscribed[topic] = true
				m.task.UseTopic(topic)
				m.client.AddConsumeTopics(topic)
			}
		}
		missing := slices.DeleteFunc(slices.Clone(c.Topics), func(topic string) bool { return subscribed[topic] })
		reason := ""
		switch {
		case len(missing) > 0:
			reason = "no topic named " + strings.Join(missing, ", ") + " exists yet"
		case len(subscribed) == 0:
			reason = "no topic matches topics.regex yet"
		}
		if reason != shown { // the sink may have a reason of its own
			shown = reason
			m.task.Monitor.Waiting(reason)
		}
		if c.TopicPattern == nil && len(missing) == 0 {
			<-ctx.Done()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
	}
}

func (m *member) existingTopics(ctx context.Context) ([]string, error) {
	c := m.task.Connector
	request := kmsg.NewPtrMetadataRequest() // without topics it asks for all
	for _, topic := range c.Topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return nil, err
	}
	var topics []string
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); kerr.IsRetriable(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("topic %s: %w", *topic.Topic, err)
		}
		reads, err := c.Reads(*topic.Topic)
		if err != nil {
			return nil, plugin.Fatal(err)
		}
		if reads && (c.TopicPattern == nil || !topic.IsInternal && *topic.Topic != c.Errors.Topic) {
			topics = append(topics, *topic.Topic)
		}
	}
	return topics, nil
}

func (m *member) assigned(ctx context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	if err := m.resume(starts); err != nil {
		m.stop(err)
		return nil, err
	}
	if err := m.pin(ctx, starts); err != nil {
		return nil, err
	}
	if m.owner == nil {
		return starts, nil
	}
	offsets := map[plugin.TopicPartition]int64{}
	for topic, partitions := range starts {
		for partition, start := range partitions {
			offsets[plugin.TopicPartition{Topic: topic, Partition: partition}] = start.EpochOffset().Offset
		}
	}
	if err := m.queue.after(m.running, func() error { return m.owner.Assigned(m.running, offsets) }); err != nil {
		m.stop(err)
		return nil, err
	}
	for tp, offset := range offsets {
		if start, owned := starts[tp.Topic][tp.Partition]; owned && offset >= 0 && offset != start.EpochOffset().Offset {
			starts[tp.Topic][tp.Partition] = start.At(offset).WithEpoch(-1)
		}
	}
	return starts, nil
}

// revoked writes and commits what was polled before the next owner starts on it.
func (m *member) revoked(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
	err := m.queue.after(m.running, func() error {
		var gone []plugin.TopicPartition
		for topic := range partitions {
			for _, partition := range partitions[topic] {
				gone = append(gone, plugin.TopicPartition{Topic: topic, Partition: partition})
			}
		}
		m.held.release(gone...)
		if m.owner != nil && len(gone) > 0 {
			m.owner.Revoked(gone)
		}
		return nil
	})
	if err != nil { // the task is stopping, but the batch in hand is still its own
		select {
		case <-m.written:
		case <-m.committing.Done():
		}
	}
	ctx, cancel := context.WithTimeout(m.committing, requestTimeout)
	defer cancel()
	if ctx.Err() == nil {
		err = client.CommitMarkedOffsets(ctx)
	}
	if err != nil && m.running.Err() == nil {
		m.task.Log.Warn("partitions moved before their offsets were committed, so some records will be written again", "error", err)
	}
}

// lost ends the run at once: the partitions may have a new owner, whose rows an older batch must not overwrite.
func (m *member) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	if len(partitions) > 0 { // otherwise the group was never joined, and polling says why
		err := plugin.Outage(fmt.Errorf("the task lost its place in consumer group %s", m.group))
		m.stop(err)
		m.abort(err)
	}
}

// committed stops the task on a commit that will not pass by itself, such as one without the right to the group.
func (m *member) committed(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
	err = commitError(response, err)
	passing := []error{kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable && !slices.Contains(passing, error(refusal)) {
		m.stop(kafka.Classify(fmt.Errorf("committing offsets of group %s: %w", m.group, err)))
	}
}

func commitError(response *kmsg.OffsetCommitResponse, err error) error {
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

// leave commits what was written, and frees the partitions, which a static member keeps unless it says so.
func (m *member) leave(ctx context.Context) error {
	defer m.client.Close()
	m.client.AllowRebalance()
	err := Ask(ctx, m.client, m.client.CommitMarkedOffsets)
	m.stopCommitting()
	if err != nil {
		err = fmt.Errorf("committing offsets of group %s: %w", m.group, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	// Without the lease, the instance id may be that of the task's new holder.
	if m.client.LeaveGroupContext(ctx) == nil && m.task.mayWrite() == nil {
		_, _ = kadm.NewClient(m.client.Client).LeaveGroup(ctx, kadm.LeaveGroup(m.group).InstanceIDs(m.instance)) // see leaveTimeout
	}
	return err
}
