package worker

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

// Wiring is how a connector is joined to topics.
type Wiring struct {
	// Topics are those that a sink reads, or that a source has written.
	Topics          []string
	DeadLetterTopic string
	// Private are the topics in which a source keeps its positions and its schemas' history. They may hold secrets.
	Private []string
}

// Wiring returns the zero Wiring for a connector that does not exist.
func (w *Worker) Wiring(name string) (wiring Wiring) {
	c, err := w.find(name)
	if err != nil {
		return wiring
	}
	wiring.Private = slices.Collect(maps.Keys(c.spec.OwnTopics))
	if c.spec.OffsetTopic != "" {
		wiring.Private = append(wiring.Private, c.spec.OffsetTopic)
	}
	topics := c.spec.Topics
	if len(topics) == 0 {
		topics = w.herder.topics(c)
	}
	for _, topic := range topics {
		if topic != c.spec.Errors.Topic && !slices.Contains(wiring.Private, topic) {
			wiring.Topics = append(wiring.Topics, c.reading.Redactor.Text(topic))
		}
	}
	wiring.DeadLetterTopic = c.reading.Redactor.Text(c.spec.Errors.Topic)
	return wiring
}

// Converters returns a connector's converters, made anew for the caller.
func (w *Worker) Converters(name string) (converters spec.Converters, err error) {
	c, err := w.find(name)
	if err != nil {
		return converters, err
	}
	err = c.withFreshSpec(func(s *spec.Connector, _ config.Redactor) error {
		converters = s.Converters
		return nil
	})
	return converters, err
}

// TopicSizes is [pipeline.Task.TopicSizes] on the worker's Kafka.
func (w *Worker) TopicSizes(ctx context.Context, wanted func(topic string) bool) (sizes []pipeline.TopicSize, err error) {
	err = w.browse(func(t *pipeline.Task) (err error) {
		sizes, err = t.TopicSizes(ctx, wanted)
		return err
	})
	return sizes, err
}

// Newest is [pipeline.Task.Newest] on the worker's Kafka.
func (w *Worker) Newest(ctx context.Context, topic string, before pipeline.Bookmark, limit int) (records []data.Origin, older pipeline.Bookmark, err error) {
	err = w.browse(func(t *pipeline.Task) (err error) {
		records, older, err = t.Newest(ctx, topic, before, limit)
		return err
	})
	return records, older, err
}

// browse reads with the login of the worker's sinks, and in no group.
func (w *Worker) browse(f func(*pipeline.Task) error) error {
	clients, redactor, err := w.Spec.ClientsUnder("", nil, map[string]string{"group.id": "", "allow.auto.create.topics": "false", "isolation.level": "read_committed"})
	if err != nil {
		return err
	}
	log := slog.New(slog.DiscardHandler) // whoever asked gets the error
	return redactor.Error(f(&pipeline.Task{
		Worker: w.Spec, Connector: &spec.Connector{Name: "console", Clients: clients}, Monitor: health.NewMonitor(log), Log: log, Redactor: redactor,
	}))
}
