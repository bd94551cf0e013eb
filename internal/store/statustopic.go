package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	connectorStatusKey = "status-connector-"
	taskStatusKey      = "status-task-"
	topicStatusKey     = "status-topic-"
	topicUserInfix     = ":connector-"
)

// Subject is a task, or with [WholeConnector] as its number the connector itself.
type Subject struct {
	Connector string
	Task      int
}

// WholeConnector is the number that stands for a connector's own work: planning its tasks.
const WholeConnector = -1

func (s Subject) statusKey() string {
	if s.Task == WholeConnector {
		return connectorStatusKey + s.Connector
	}
	return fmt.Sprint(taskStatusKey, s.Connector, "-", s.Task)
}

// Status is a value of the status topic. Java passes over the members that start with "millrace.".
type Status struct {
	State      string  `json:"state"`
	Trace      *string `json:"trace"`
	Worker     string  `json:"worker_id"`
	Generation int32   `json:"generation"`
	// Member is the worker's id in the group, which a restart changes.
	Member    string      `json:"millrace.member,omitzero"`
	Condition string      `json:"millrace.condition,omitzero"`
	Reason    string      `json:"millrace.reason,omitzero"`
	Since     int64       `json:"millrace.since,omitzero"`
	Copy      plugin.Copy `json:"millrace.snapshot,omitzero"`
}

type topicUseValue struct {
	Topic struct {
		Name       string `json:"name"`
		Connector  string `json:"connector"`
		Task       int    `json:"task"`
		Discovered int64  `json:"discoverTimestamp"`
	} `json:"topic"`
}

// StatusTopic holds how a cluster's connectors and tasks are doing, and the topics that they use, in Connect's format.
type StatusTopic struct {
	*kafka.Log

	mu       sync.Mutex
	statuses map[Subject]Status
	topics   map[string]map[string]bool // by connector
}

// OpenStatusTopic starts to follow the topic.
func OpenStatusTopic(settings *kafka.Settings, log *slog.Logger, topic string) (t *StatusTopic, err error) {
	t = &StatusTopic{statuses: map[Subject]Status{}, topics: map[string]map[string]bool{}}
	t.Log, err = follow(settings, log, topic, t.apply)
	return t, err
}

func (t *StatusTopic) apply(r *kgo.Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := string(r.Key)
	if rest, ok := strings.CutPrefix(key, topicStatusKey); ok {
		topic, connector, _ := strings.Cut(rest, topicUserInfix)
		if t.topics[connector] == nil {
			t.topics[connector] = map[string]bool{}
		}
		if t.topics[connector][topic] = true; r.Value == nil {
			delete(t.topics[connector], topic)
		}
		return nil
	}
	subject, err := subjectOf(key)
	if err != nil {
		return err
	}
	status, err := readValue[Status](r)
	if delete(t.statuses, subject); status != nil {
		t.statuses[subject] = *status
	}
	return err
}

func subjectOf(key string) (Subject, error) {
	if name, ok := strings.CutPrefix(key, connectorStatusKey); ok {
		return Subject{name, WholeConnector}, nil
	}
	rest, ok := strings.CutPrefix(key, taskStatusKey)
	cut := strings.LastIndexByte(rest, '-')
	number, err := strconv.Atoi(rest[cut+1:])
	if !ok || cut < 0 || err != nil {
		return Subject{}, errors.New("its key is of no kind that Connect writes")
	}
	return Subject{rest[:cut], number}, nil
}

// Get returns the latest status, or the zero one.
func (t *StatusTopic) Get(s Subject) Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.statuses[s]
}

// Subjects lists all that have a status.
func (t *StatusTopic) Subjects() []Subject {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.statuses))
}

// Topics returns the topics that a connector uses, sorted.
func (t *StatusTopic) Topics(connector string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.topics[connector]))
}

// StatusChanges are changes to be written together.
type StatusChanges struct{ records []*kgo.Record }

// Set stores a status; nil forgets it.
func (c *StatusChanges) Set(s Subject, status *Status) {
	c.records = append(c.records, newRecord(s.statusKey(), status))
}

// UseTopic notes that a connector uses a topic, or no longer does.
func (c *StatusChanges) UseTopic(connector, topic string, used bool) {
	var value *topicUseValue
	if used {
		value = new(topicUseValue)
		value.Topic.Name, value.Topic.Connector, value.Topic.Discovered = topic, connector, time.Now().UnixMilli()
	}
	c.records = append(c.records, newRecord(topicStatusKey+topic+topicUserInfix+connector, value))
}

// Write returns once the changes are durable and applied.
func (t *StatusTopic) Write(ctx context.Context, c StatusChanges) error {
	err := t.Append(ctx, c.records...)
	for i := 0; i < len(c.records) && err == nil; i++ {
		err = t.Reach(ctx, c.records[i].Partition, c.records[i].Offset+1)
	}
	return err
}
