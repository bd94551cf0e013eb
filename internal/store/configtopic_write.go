package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrOutrun says that another worker changed a connector first.
var ErrOutrun = errors.New("the connector was changed on another worker at the same moment")

// write returns once the records are durable and applied.
func (t *ConfigTopic) write(ctx context.Context, records ...*kgo.Record) error {
	if err := t.Append(ctx, records...); err != nil {
		return err
	}
	return t.Reach(ctx, 0, records[len(records)-1].Offset+1)
}

func propertiesRecord(key string, config map[string]string, value propertiesValue) *kgo.Record {
	value.Properties = map[string]*string{}
	for name, text := range config {
		value.Properties[name] = &text
	}
	return newRecord(key, &value)
}

func targetRecord(name, target string) *kgo.Record {
	switch target {
	case "RUNNING":
		return newRecord(targetKey+name, &targetValue{"STARTED", "STARTED"})
	default: // a Java worker before 3.5 knows no STOPPED
		return newRecord(targetKey+name, &targetValue{"PAUSED", target})
	}
}

// PutConnector stores a config in place of a revision, or fails with [ErrOutrun].
func (t *ConfigTopic) PutConnector(ctx context.Context, name string, config map[string]string, replaces int64) error {
	record := propertiesRecord(connectorKey+name, config, propertiesValue{Replaces: &replaces})
	if err := t.write(ctx, record); err != nil {
		return err
	}
	t.mu.Lock()
	outrun := t.outrun[record.Offset]
	t.mu.Unlock()
	if !outrun {
		return nil
	}
	return cmp.Or(t.SettleConfig(ctx, name), ErrOutrun)
}

// SettleConfig makes the last record of a connector, by which compaction and Java go, the one that counts. It restarts nothing.
func (t *ConfigTopic) SettleConfig(ctx context.Context, name string) error {
	for c := t.Get(name); c.ConfigUnsettled; c = t.Get(name) {
		record := newRecord[propertiesValue](connectorKey+name, nil)
		if c.Config != nil {
			record = propertiesRecord(connectorKey+name, c.Config, propertiesValue{Replaces: &c.lastRecord, Restates: &c.Revision})
		}
		if err := t.write(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// PutTarget stores the state that a connector is asked to have.
func (t *ConfigTopic) PutTarget(ctx context.Context, name, target string) error {
	return t.write(ctx, targetRecord(name, target))
}

// Delete forgets a connector. Its task configs are blanked, since Java would leave their passwords for ever.
// That comes last, or the worker that has the connector would write them again.
func (t *ConfigTopic) Delete(ctx context.Context, name string) error {
	records := []*kgo.Record{newRecord[propertiesValue](connectorKey+name, nil), newRecord[targetValue](targetKey+name, nil)}
	records = append(records, taskRecords(name, make([]map[string]string, t.Get(name).MostTasks))...)
	return t.write(ctx, append(records, newRecord(commitKey+name, &commitValue{}))...)
}

func taskRecords(name string, tasks []map[string]string) (records []*kgo.Record) {
	for i, config := range tasks {
		records = append(records, propertiesRecord(fmt.Sprint(taskKey, name, "-", i), config, propertiesValue{}))
	}
	return records
}

// PutTasks stores the task configs that were planned from one revision of a connector. They are committed only once all are stored.
func (t *ConfigTopic) PutTasks(ctx context.Context, name string, revision int64, tasks []map[string]string) error {
	if err := t.Append(ctx, taskRecords(name, tasks)...); err != nil {
		return err
	}
	return t.write(ctx, newRecord(commitKey+name, &commitValue{len(tasks), &revision}))
}

// PutFenced stores that the tasks before those of c have been fenced.
func (t *ConfigTopic) PutFenced(ctx context.Context, name string, c SharedConnector) error {
	return t.write(ctx, newRecord(fencingKey+name, &fencingValue{len(c.Tasks), &c.Commit}))
}

// AskRestart tells every worker.
func (t *ConfigTopic) AskRestart(ctx context.Context, name string, r Restart) error {
	return t.write(ctx, newRecord(restartKey+name, &r))
}

// AskLevel tells every worker to set a logger's level.
func (t *ConfigTopic) AskLevel(ctx context.Context, logger, level string) error {
	return t.write(ctx, newRecord(loggerKey+logger, &loggerValue{level}))
}
