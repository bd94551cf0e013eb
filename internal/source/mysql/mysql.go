// Package mysql is Debezium's MySQL connector: it copies tables, and follows the binary log.
//
// Package binlog reads the log, ddl follows the tables' definitions in it, and column makes
// values. Envelopes, chunked and incremental snapshots and signals are package relational's.
package mysql

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the connector.
func Type() plugin.SourceType {
	return plugin.SourceType{
		Info: plugin.Info{
			Class: "io.debezium.connector.mysql.MySqlConnector",
			Doc:   "Copies MySQL tables and follows the binary log, with Debezium's records, offsets and schema history.",
		},
		TaskClass: "io.debezium.connector.mysql.MySqlConnectorTask",
		New:       func(o *plugin.Options) plugin.Source { return declare(o) },
	}
}

// Plan implements plugin.Source. A log has one reader.
func (*source) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

// OwnTopics implements plugin.TopicOwner.
func (s *source) OwnTopics() []plugin.OwnTopic {
	return append(s.Settings.OwnTopics(), s.history.topic)
}

// CheckPosition implements plugin.PositionChecker.
func (s *source) CheckPosition(p plugin.Position) error {
	if err := s.Settings.CheckPosition(p); err != nil || p.Offset.IsNull() {
		return err
	}
	_, err := readOffset(p.Offset)
	return err
}

// task is one run of the source.
type task struct {
	*source
	host    plugin.SourceHost
	capture *relational.Capture
	facts   *facts
	catalog *catalog
	// at is where the stream goes on from.
	at offset
}

// Run implements plugin.Source.
func (s *source) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	capture, err := s.NewCapture(ctx, host)
	if capture != nil {
		defer capture.Close()
	}
	if err != nil {
		return err
	}
	topic, err := plugin.OpenTopic(ctx, host, s.history.topic.Name)
	if err != nil {
		return err
	}
	defer topic.Close()
	t := &task{source: s, host: host, capture: capture}
	if err := t.start(ctx, topic); err != nil {
		return err
	}
	for {
		if capture.CopyPending() {
			if err := t.copyAgain(ctx); err != nil {
				return err
			}
		}
		if !s.Snapshot.Stream {
			return nil
		}
		if err := t.stream(ctx); err != nil {
			return err
		}
	}
}

// start finds the position and the tables' definitions there: the stored ones, or new ones with a snapshot.
func (t *task) start(ctx context.Context, history plugin.Topic) (err error) {
	c, err := t.connect(ctx, nil)
	if err != nil {
		return err
	}
	defer c.close()
	if t.facts, err = c.facts(); err != nil {
		return err
	}
	if faults := t.checkServer(c, t.facts); len(faults) > 0 {
		return plugin.Fatal(faults)
	}
	t.catalog = newCatalog(t, history)
	tables, err := t.capturedTables(c)
	if err != nil {
		return err
	}
	if cautions, _ := t.cascades(c); len(cautions) > 0 { // a lost connection shows at the next query
		t.host.Logger().Warn(cautions.Error())
	}
	fresh, err := t.capture.Plan(tables)
	if err != nil {
		return err
	}
	if !fresh {
		if fresh, err = t.resume(ctx, c); err != nil || !fresh {
			return err
		}
	} else if t.Snapshot.Mode == recovery {
		return plugin.Fatal(errors.New("snapshot.mode=recovery rebuilds the schema history of a stored offset, and there is none: set it to initial or no_data"))
	}
	if err := routine.Pause(ctx, t.Snapshot.Delay); err != nil {
		return err
	}
	if err := t.snapshot(ctx, c); err != nil {
		return err
	}
	return routine.Pause(ctx, t.Snapshot.StreamDelay)
}

// firstRowsEvent is the least index of rows in a transaction: they follow a BEGIN and a table map.
const firstRowsEvent = 2

// resume takes up the stored offset, unless a new snapshot is to replace it.
func (t *task) resume(ctx context.Context, c *conn) (fresh bool, err error) {
	if t.at, err = readOffset(t.capture.Stored); err != nil {
		return false, plugin.Fatal(fmt.Errorf("%w; correct it, or %s", err, relational.ResetOffsets))
	}
	if t.gtids.ignore {
		t.at.GTIDs = nil
	}
	if t.Snapshot.Stream {
		err = t.verify(c, &t.at)
	}
	if lost, ok := errors.AsType[gap](err); ok && (t.Snapshot.WhenLost || t.at.unfinished) {
		t.host.Logger().Warn("Copying the tables again, which misses the deletes in the gap: " + string(lost))
		t.capture.ForgetTransaction()
		t.capture.CopyAll()
		return true, nil
	}
	if err != nil {
		return false, err
	}
	if t.at.Server == "" && t.at.Row == 0 && t.at.Event <= firstRowsEvent {
		t.at.Event = 0 // Java counts events between transactions too
	}
	return false, t.catalog.recover(ctx, c)
}

func tableID(id ddl.TableID) relational.TableID {
	return relational.TableID{Namespace: id.Database, Name: id.Name}
}

func ddlID(id relational.TableID) ddl.TableID {
	return ddl.TableID{Database: id.Namespace, Name: id.Name}
}
