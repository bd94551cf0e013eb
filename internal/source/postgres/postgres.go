// Package postgres is Debezium's PostgreSQL source connector, over pgoutput.
package postgres

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the connector's plugin.
func Type() plugin.SourceType {
	return plugin.SourceType{
		Info: plugin.Info{
			Class: "io.debezium.connector.postgresql.PostgresConnector",
			Doc:   "Copies PostgreSQL tables and then streams their changes from the write-ahead log, as Debezium's envelopes.",
		},
		TaskClass: "io.debezium.connector.postgresql.PostgresConnectorTask",
		New:       func(o *plugin.Options) plugin.Source { return declare(o) },
	}
}

// Plan implements plugin.Source. A slot has one reader, so there is one task.
func (*source) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

// run is one run of the task.
type run struct {
	*source
	host    plugin.SourceHost
	log     *slog.Logger
	capture *relational.Capture
	// catalog is the session for all but reading tables and the log.
	catalog *session
	// at is the position after all that the capture has been given.
	at     position
	recent recentCommits
	// export is the snapshot of the position, if that has just been taken.
	export *export
}

// Run implements plugin.Source.
func (s *source) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) (err error) {
	r := &run{source: s, host: host, log: host.Logger()}
	if r.catalog, err = s.openCatalog(ctx); err != nil {
		return err
	}
	defer r.catalog.close()
	if r.capture, err = s.NewCapture(ctx, host); err != nil {
		return err
	}
	defer r.capture.Close()
	defer func() { r.export.close() }()
	if r.at, err = parseOffset(r.capture.Stored); err != nil {
		return plugin.Fatal(fmt.Errorf("the offset is not one of this connector: %w; correct it, or %s", err, relational.ResetOffsets))
	}
	if r.at.open.xid == 0 {
		r.capture.ForgetTransaction()
	}
	if err := r.start(ctx); err != nil {
		return err
	}
	defer r.dropSlotOnStop(ctx)
	for {
		if r.capture.CopyPending() {
			if err := r.copyTables(ctx); err != nil {
				return err
			}
			if err := routine.Pause(ctx, s.Snapshot.StreamDelay); err != nil {
				return err
			}
		}
		if !s.Snapshot.Stream {
			return nil
		}
		if err := r.stream(ctx); err != nil {
			return err
		}
	}
}

// startedKey is in the task's memory once it has got past start.
type startedKey struct{}

// start decides what to copy, and makes sure that the log will hold every change from the position on.
func (r *run) start(ctx context.Context) error {
	found, err := r.survey(ctx, r.catalog)
	if err != nil {
		return err
	}
	fresh, err := r.capture.Plan(found.ids())
	if err != nil {
		return err
	}
	if r.capture.CopyPending() {
		if err := routine.Pause(ctx, r.Snapshot.Delay); err != nil {
			return err
		}
	}
	if r.Snapshot.Stream {
		err = r.attach(ctx, found, fresh)
	} else if fresh {
		r.at = position{}
		r.at.safe, _, err = r.catalog.logEnd(ctx)
	}
	if err != nil {
		return err
	}
	r.host.Kept().Store(startedKey{}, true)
	return r.store(ctx)
}

// store returns once the position, and what is to be copied, is stored.
func (r *run) store(ctx context.Context) error {
	if err := r.capture.Flush(ctx, relational.Checkpoint{Offset: r.at.offset(), Exact: true}); err != nil {
		return err
	}
	return r.host.Sync(ctx)
}
