// Package dbz is Debezium's MongoDB source connector.
package dbz

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the connector's plugin.
func Type() plugin.SourceType {
	return plugin.SourceType{
		Info: plugin.Info{
			Class: "io.debezium.connector.mongodb.MongoDbConnector",
			Doc:   "Copies MongoDB collections and then streams their changes, as Debezium's envelopes.",
		},
		TaskClass: "io.debezium.connector.mongodb.MongoDbConnectorTask",
		New:       func(o *plugin.Options) plugin.Source { return declare(o) },
	}
}

// Check implements plugin.Source.
func (s *source) Check(ctx context.Context) (plugin.Faults, error) {
	client, err := s.connection.Connect(ctx)
	if err != nil {
		return s.connection.Faults(err)
	}
	defer client.Close()
	found, err := client.Collections(ctx, s.scope, s.captures)
	if err == nil {
		_, err = client.Probe(ctx, s.streamOf(found))
	}
	return s.connection.Faults(err)
}

// Plan implements plugin.Source. One stream keeps all changes in order, so there is one task.
func (*source) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

// Run implements plugin.Source.
func (s *source) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) error {
	client, err := s.connection.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	stored, err := s.findOffset(host.Stored(), client.ReplicaSet, func() ([]string, error) { return client.Shards(ctx) })
	if err != nil {
		return err
	}
	if pending, _ := stored.value.Get("incremental_snapshot_collections"); pending.Text() != "" {
		host.Logger().Warn("The offset holds an unfinished incremental snapshot, which only Debezium can finish; it is kept in the offset")
	}
	capture, err := s.prepare(ctx, client, stored, host)
	if err != nil {
		return err
	}

	host = starter{host}
	err = client.Run(ctx, capture, host, s.newConsumer(stored, host.Logger()))
	if errors.Is(err, mongodb.ErrHistoryLost) && s.Snapshot.WhenLost {
		host.Logger().Warn("Taking a new snapshot, which cannot bring back the deletes in the gap", "cause", err)
		capture.From = mongodb.Position{Copying: true}
		err = client.Run(ctx, capture, host, s.newConsumer(offset{form: stored.form}, host.Logger()))
	}
	if errors.Is(err, mongodb.ErrHistoryLost) {
		return fmt.Errorf("%w. To copy everything again, without the deletes in the gap, set snapshot.mode=when_needed, or %s", err, mongodb.ResetOffsets)
	}
	return err
}

// begunKey is in the task's memory once one of its positions is stored. From then on the offset says whether to copy.
type begunKey struct{}

// starter notes begunKey.
type starter struct{ plugin.SourceHost }

func (s starter) Emit(ctx context.Context, batch *plugin.Batch) error {
	if len(batch.Positions) > 0 {
		batch.OnStored = func() { s.Kept().Store(begunKey{}, true) }
	}
	return s.SourceHost.Emit(ctx, batch)
}

func (s *source) prepare(ctx context.Context, client *mongodb.Client, stored offset, host plugin.SourceHost) (mongodb.Capture, error) {
	found, err := client.Collections(ctx, s.scope, s.captures)
	if err == nil {
		err = s.CheckCount(len(found), host.Logger())
	}
	if err != nil {
		return mongodb.Capture{}, err
	}
	if len(found) == 0 {
		host.Logger().Warn("No collection matches the include and exclude lists yet")
	}
	capture := mongodb.Capture{
		Stream: s.streamOf(found), Copy: s.copy(), CopyOnly: !s.Snapshot.Stream,
		From: stored.at, StreamDelay: s.Snapshot.StreamDelay, BatchSize: s.BatchSize,
	}
	mode, exists := s.Snapshot, !stored.value.IsNull()
	_, begun := host.Kept().Load(begunKey{})
	mode.Always = mode.Always && !begun // An election or a pause is no new start.
	if capture.From.Copying, err = mode.Needed(exists, stored.at.Copying); err != nil {
		return capture, err
	}
	if !exists && !capture.From.Copying {
		capture.From.Time = s.startTime
	}
	if capture.From.Copying {
		err = routine.Pause(ctx, mode.Delay)
	}
	return capture, err
}
