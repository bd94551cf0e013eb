package engine

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxCatalogEntry = 8 << 20
	appendPatience  = 30 * time.Second
)

// catalogTopic is the journal's topic. It is created at the first change, so a worker that runs no SQL leaves no trace.
type catalogTopic struct {
	engine   *Engine
	cluster  cluster
	producer *kafka.Client
	exists   bool
}

func (t *catalogTopic) Name() string { return t.engine.settings.catalogTopic() }

func (t *catalogTopic) close() {
	t.cluster.close()
	if t.producer != nil {
		t.producer.Close()
		t.producer = nil
	}
}

// reconnectAfter drops the clients after an error: the next ones read the worker's secrets afresh.
func (t *catalogTopic) reconnectAfter(err *error) {
	if *err != nil {
		t.close()
	}
}

func (t *catalogTopic) Read(ctx context.Context, from int64, visit func(int64, []byte) error) (end int64, err error) {
	defer t.reconnectAfter(&err)
	shape, err := t.cluster.topic(ctx, t.Name())
	if t.exists = shape != nil; err != nil || !t.exists {
		return 0, err
	}
	ends, err := t.cluster.listOffsets(ctx, t.Name(), (*kadm.Client).ListEndOffsets)
	if err != nil || ends[0] <= from {
		return ends[0], err
	}
	starts, err := t.cluster.listOffsets(ctx, t.Name(), (*kadm.Client).ListStartOffsets)
	if err != nil {
		return 0, err
	}
	if starts[0] > from {
		return 0, plugin.Fatal(fmt.Errorf("the SQL catalog's topic %s has lost its records before offset %d to retention or a deletion: "+
			"restore them, or run the statements again under a new %s", t.Name(), starts[0], ServiceKey))
	}
	r, err := t.engine.openReader(ctx, t.Name(), offsets{0: from}, ends)
	if err != nil {
		return 0, err
	}
	defer r.close()
	return ends[0], r.each(ctx, func(o *data.Origin) error { return visit(o.Offset, o.Value) })
}

func (t *catalogTopic) Append(ctx context.Context, key, value []byte) (offset int64, err error) {
	defer t.reconnectAfter(&err)
	if t.producer == nil {
		if err := t.prepare(ctx); err != nil {
			return 0, err
		}
	}
	record := &kgo.Record{Topic: t.Name(), Partition: 0, Key: key, Value: value}
	stored := make(chan error, 1)
	t.producer.Produce(ctx, record, func(_ *kgo.Record, err error) { stored <- err })
	select {
	case err = <-stored:
		return record.Offset, t.producer.Explain(err)
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(appendPatience):
		err = cmp.Or(t.producer.Trouble(), fmt.Errorf("no answer within %s", appendPatience))
	}
	return 0, plugin.Outage(fmt.Errorf("the change was sent to topic %s and may still take effect: %w", t.Name(), err))
}

func (t *catalogTopic) prepare(ctx context.Context) error {
	var err error
	if t.exists {
		err = t.checkRetention(ctx)
	} else {
		err = t.cluster.createTopic(ctx, t.Name(), t.settings())
	}
	if err != nil {
		return err
	}
	clients, redactor, err := t.engine.clients("")
	if err != nil {
		return err
	}
	t.producer, err = pipeline.Connect(ctx, clients.Producer, redactor.Logger(t.engine.log),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(maxCatalogEntry))
	return redactor.Error(err)
}

func (t *catalogTopic) settings() spec.NewTopic {
	configs := map[string]string{
		"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1",
		"unclean.leader.election.enable": "false", "max.message.bytes": strconv.Itoa(maxCatalogEntry),
	}
	if inSync := t.engine.settings.catalogInSync; inSync > 0 {
		configs["min.insync.replicas"] = strconv.Itoa(inSync)
	}
	return spec.NewTopic{Partitions: 1, ReplicationFactor: t.engine.settings.catalogReplicas, Configs: configs}
}

// checkRetention refuses a topic that someone else has made, or changed, so that it forgets.
func (t *catalogTopic) checkRetention(ctx context.Context) error {
	configs, err := t.cluster.configs(ctx, t.Name())
	if err != nil || configs["cleanup.policy"] == "compact" {
		return err
	}
	for _, key := range []string{"retention.ms", "retention.bytes"} {
		if value, known := configs[key]; known && value != "-1" {
			return fmt.Errorf("the SQL catalog's topic %s has %s=%s, so it would forget streams and queries: set that to -1", t.Name(), key, value)
		}
	}
	return nil
}
