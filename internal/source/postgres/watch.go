package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// watch is what the stream has last seen of the catalog and the slot.
type watch struct {
	tablesDue, xminDue time.Time
	// trouble is what was last said about the tables, and heldLog how many bytes of the log the slot held when that was last logged.
	trouble string
	heldLog lsn
	xmin    data.Value
}

// notableLog is how much of the log the slot may hold without a word.
const notableLog = 1 << 30

// look checks, when it is time, that new tables are published and that the slot moves.
func (s *streamer) look(ctx context.Context) error {
	now := time.Now()
	if s.xminEvery > 0 && now.After(s.watch.xminDue) {
		slot, err := s.catalog.slotInfo(ctx)
		if err != nil {
			return err
		}
		s.watch.xmin, s.watch.xminDue = data.Int64(slot.catalogXmin), now.Add(s.xminEvery)
	}
	if now.Before(s.watch.tablesDue) {
		return nil
	}
	if err := s.lookAtSlot(ctx); err != nil {
		return err
	}
	err := s.lookAtTables(ctx)
	// With thousands of tables this takes a while, and the stream waits meanwhile.
	s.watch.tablesDue = time.Now().Add(max(s.statusEvery, min(20*time.Since(now), time.Minute)))
	return err
}

func (s *streamer) lookAtSlot(ctx context.Context) error {
	slot, err := s.catalog.slotInfo(ctx)
	if err != nil {
		return err
	}
	end, _, err := s.catalog.logEnd(ctx)
	switch held := end - slot.restart; {
	case err != nil || slot.restart == 0:
	case held < notableLog:
		s.watch.heldLog = 0
	case held > 2*s.watch.heldLog:
		s.watch.heldLog = held
		s.log.Warn("The replication slot holds much of the log, since the connector is behind or a transaction stays open", "slot", s.slot, "bytes", int64(held))
	}
	return err
}

func (s *streamer) lookAtTables(ctx context.Context) error {
	found, err := s.survey(ctx, s.catalog)
	if err != nil {
		return err
	}
	if !found.pub.exists {
		return plugin.Outage(fmt.Errorf("publication %s has been dropped", s.publication)) // The next run reports the gap.
	}
	faults, err := s.publish(ctx, found, false)
	if err != nil {
		return err
	}
	blocked := faults.Error()
	var published []*tableInfo
	for _, t := range found.all {
		if t.published {
			published = append(published, t)
		}
	}
	if broken := unidentified(published...); len(broken) > 0 && found.pub.whole {
		faults.Add(publicationKey, "has tables without a replica identity, so PostgreSQL refuses every UPDATE and DELETE of them: run %s", each(broken, identityFix))
	}
	if !found.pub.whole {
		faults.Add(publicationKey, "leaves out inserts, updates or deletes: to have them all, run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate');", quoteName(s.publication))
	}
	if trouble := faults.Error(); trouble != s.watch.trouble {
		if s.watch.trouble = trouble; trouble != "" {
			s.log.Warn(trouble)
		}
		s.host.Waiting(blocked)
	}
	return nil
}
