// Package mongokafka is MongoDB's own source connector. It publishes change events
// as the server gives them, or the changed documents alone, and can first copy the
// existing documents as if each had just been inserted.
package mongokafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/plugin"
)

const javaPackage = "com.mongodb.kafka.connect."

// Type returns the connector's plugin.
func Type() plugin.SourceType {
	return plugin.SourceType{
		Info: plugin.Info{
			Class: javaPackage + "MongoSourceConnector",
			Doc:   "Publishes MongoDB's change events, or the changed documents, as JSON, BSON or structs. It can first copy the existing documents.",
		},
		TaskClass: javaPackage + "source.MongoSourceTask",
		New:       func(o *plugin.Options) plugin.Source { return declare(o) },
	}
}

// Check implements plugin.Source.
func (s *source) Check(ctx context.Context) (plugin.Faults, error) {
	client, err := s.connection.Connect(ctx)
	if err == nil {
		defer client.Close()
		_, err = client.Probe(ctx, s.stream)
	}
	return s.connection.Faults(err)
}

// Plan implements plugin.Source. One stream keeps the changes in order, so there is one task.
func (s *source) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

// Run implements plugin.Source.
func (s *source) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) error {
	partition, from, err := s.resume(host.Stored())
	if err != nil {
		return err
	}
	client, err := s.connection.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()

	t := newTask(s, partition, host.Logger())
	capture := mongodb.Capture{Stream: s.stream, From: from, BatchSize: s.batchSize}
	if s.copies {
		if t.shardKeys, err = client.ShardKeys(ctx, s.stream.Scope); plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage {
			return err
		} else if err != nil {
			// A user who may read the data need not be allowed this, and Java does not ask it.
			t.log.Warn("Copied documents of sharded collections will be keyed by _id alone, and their later changes by the shard key too: grant find on config.collections", "error", err)
		}
		capture.Copy = t.describeCopy()
	}
	if err = client.Run(ctx, capture, host, t); errors.Is(err, mongodb.ErrHistoryLost) {
		return fmt.Errorf("%w. The changes since then are lost: to go on without them, %s; with startup.mode=copy_existing that copies the documents again", err, mongodb.ResetOffsets)
	}
	return err
}
