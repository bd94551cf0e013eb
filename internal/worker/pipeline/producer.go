package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// The most that Kafka's framing adds to a record alone in a batch, and to each header.
	recordOverhead = 96
	headerOverhead = 10
	// topicPatience is how long a new topic may take to show in a broker's metadata.
	topicPatience = 5 * time.Second

	maxRequestSizeKey = "producer.override.max.request.size"
)

// producer is a Kafka producer that knows its topics before it writes to them.
// A broker's rejection fails everything buffered for the partition, so records
// are checked here first, where one can be turned away alone.
type producer struct {
	*kafka.Client
	task   *Task
	admin  *kafka.Client // connected when first needed
	topics sync.Map      // name → *topic; the client's goroutines read it too
	// transactional says that a transaction is open, if perhaps empty.
	transactional bool
}

type topic struct {
	name       string
	partitions int32
	maxBytes   int
	limitedBy  string
	compacted  bool
}

func (t *Task) openProducer(ctx context.Context, role string, opts ...kgo.Opt) (*producer, error) {
	p := &producer{task: t}
	batchLimit := func(name string) int32 {
		if known, ok := p.topics.Load(name); ok {
			return int32(known.(*topic).maxBytes)
		}
		return int32(t.Connector.Clients.Producer.MaxRequestSize)
	}
	var err error
	// The pipeline bounds what is in flight, in bytes.
	p.Client, err = t.connect(ctx, t.Connector.Clients.Producer, role, append(opts, kgo.ProducerBatchMaxBytesFn(batchLimit), kgo.MaxBufferedRecords(math.MaxInt32))...)
	return p, err
}

func (p *producer) close() {
	if p.transactional {
		p.abort()
	}
	p.Close()
	if p.admin != nil {
		p.admin.Close()
	}
}

// topic makes sure that a topic exists. With no settings, creating it is left to the broker.
func (p *producer) topic(ctx context.Context, name string, settings *spec.NewTopic) (*topic, error) {
	if known, ok := p.topics.Load(name); ok {
		return known.(*topic), nil
	}
	t := &topic{name: name, maxBytes: p.task.Connector.Clients.Producer.MaxRequestSize, limitedBy: maxRequestSizeKey}
	err := Ask(ctx, p.Client, func(ctx context.Context) error {
		if err := p.await(ctx, t, settings); err != nil {
			return err
		}
		return p.learnRules(ctx, t)
	})
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", name, err)
	}
	p.topics.Store(name, t)
	return t, nil
}

func (p *producer) await(ctx context.Context, t *topic, settings *spec.NewTopic) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	request.AllowAutoTopicCreation = settings == nil
	for start := time.Now(); ; {
		response, err := request.RequestWith(ctx, p)
		if err != nil {
			return err
		}
		for _, found := range response.Topics {
			t.partitions, err = int32(len(found.Partitions)), kerr.ErrorForCode(found.ErrorCode)
		}
		missing := errors.Is(err, kerr.UnknownTopicOrPartition)
		switch {
		case !kerr.IsRetriable(err):
			return err
		case missing && settings != nil:
			if err := p.create(ctx, t.name, settings); err != nil {
				return err
			}
			settings = nil
		case time.Since(start) < topicPatience:
			time.Sleep(5*time.Millisecond + time.Since(start)/8) // a cancelled ctx ends the next request
		case missing:
			return plugin.Outage(errors.New("does not exist, and the broker does not create topics: create it, or set topic.creation.default.partitions"))
		default:
			return err
		}
	}
}

func (p *producer) create(ctx context.Context, name string, settings *spec.NewTopic) (err error) {
	if p.admin == nil {
		if p.admin, err = p.task.connect(ctx, p.task.Connector.Clients.Admin, "adminclient"); err != nil {
			return err
		}
	}
	configs := map[string]*string{}
	for key, value := range settings.Configs {
		configs[key] = &value
	}
	created, err := kadm.NewClient(p.admin.Client).CreateTopic(ctx, int32(settings.Partitions), int16(settings.ReplicationFactor), configs, name)
	switch {
	case err == nil:
		p.task.Log.Info("created topic " + name)
	case errors.Is(err, kerr.InvalidReplicationFactor): // brokers may be down
		return plugin.Outage(fmt.Errorf("cannot be created: %s Lower its replication factor, or start more brokers", created.ErrMessage))
	case !errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("cannot be created: %w %s", err, created.ErrMessage)
	}
	return nil
}

func (p *producer) learnRules(ctx context.Context, t *topic) error {
	described, err := kadm.NewClient(p.Client.Client).DescribeTopicConfigs(ctx, t.name)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil // the right to write is enough; the producer's own limit stands
	}
	for _, resource := range described {
		for _, c := range resource.Configs {
			if limit, err := strconv.Atoi(c.MaybeValue()); c.Key == "max.message.bytes" && err == nil && limit < t.maxBytes {
				t.maxBytes, t.limitedBy = limit, "the topic's max.message.bytes"
			}
			if c.Key == "cleanup.policy" {
				t.compacted = strings.Contains(c.MaybeValue(), "compact")
			}
		}
	}
	return err
}

// check says why the topic would not take a record, if it would not.
func (t *topic) check(r *kgo.Record) error {
	if size := recordOverhead + sizeOf(r) + headerOverhead*len(r.Headers); size > t.maxBytes {
		return fmt.Errorf("the record takes %d bytes, and topic %s takes %d: raise %s", size, t.name, t.maxBytes, t.limitedBy)
	}
	if t.compacted && r.Key == nil {
		return fmt.Errorf("the record has no key, and topic %s is compacted: give it one, as with ValueToKey, or change the topic's cleanup.policy", t.name)
	}
	return nil
}

func sizeOf(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// produceAll waits for the records to be acknowledged. Unlike the client's own
// ProduceSync it gives up with ctx, even on a record that is already on the wire.
func (p *producer) produceAll(ctx context.Context, records []*kgo.Record) error {
	results := make(chan error, len(records))
	for _, record := range records {
		p.Produce(ctx, record, func(_ *kgo.Record, err error) { results <- err })
	}
	for range records {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// stalled says why Kafka has acknowledged nothing for a while, or nil if that is too early to tell.
func (p *producer) stalled(waited time.Duration) error {
	if trouble := p.Trouble(); trouble != nil && waited >= watchEvery {
		return p.task.Redactor.Error(trouble)
	}
	if waited >= requestTimeout {
		return errors.New("records are not being acknowledged by Kafka: check that the partitions have leaders and enough replicas in sync")
	}
	return nil
}
