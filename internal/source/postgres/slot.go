package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/plugin"
)

// movingSteps lead from a slot of another plugin to one of pgoutput without losing a change.
const movingSteps = "(1) create the publication, as in CREATE PUBLICATION dbz_publication FOR TABLE shop.orders; " +
	"(2) run SELECT pg_create_logical_replication_slot('NEW_NAME', 'pgoutput'); " +
	"(3) let the old connector run until it has delivered a change made after that, and stop it; " +
	"(4) set slot.name to the new name and plugin.name=pgoutput, keeping the offsets; (5) drop the old slot with pg_drop_replication_slot"

// slotInfo is what the server says of the slot.
type slotInfo struct {
	exists, active, invalid bool
	plugin, database        string
	confirmed, restart      lsn
	catalogXmin             int64
}

// Columns that older servers lack are read through JSON.
const slotQuery = `
SELECT true, active, COALESCE(j ->> 'wal_status' = 'lost' OR j ->> 'conflicting' = 'true' OR j ->> 'invalidation_reason' IS NOT NULL, false),
       COALESCE(plugin, ''), COALESCE(database, ''), COALESCE(confirmed_flush_lsn - '0/0', 0)::int8, COALESCE(restart_lsn - '0/0', 0)::int8, COALESCE(catalog_xmin::text, '0')::int8
FROM pg_replication_slots s, to_jsonb(s) j WHERE slot_name = $1`

func (c *session) slotInfo(ctx context.Context) (s slotInfo, err error) {
	err = c.row(ctx, slotQuery, []any{c.slot}, &s.exists, &s.active, &s.invalid, &s.plugin, &s.database, &s.confirmed, &s.restart, &s.catalogXmin)
	return s, err
}

// slotFaults returns what keeps the server from streaming through the slot.
func (c *session) slotFaults(ctx context.Context, slot slotInfo) (faults plugin.Faults, _ error) {
	var level string
	var most, used int
	err := c.row(ctx, "SELECT current_setting('wal_level'), current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots)", nil, &level, &most, &used)
	if err != nil {
		return nil, err
	}
	if level != "logical" {
		faults.Add(hostKey, "the server's wal_level is %s: run ALTER SYSTEM SET wal_level = logical; and restart it", level)
	}
	if c.failover && c.version < 17 {
		faults.Add("slot.failover", "needs PostgreSQL 17, and the server is %d: remove it", c.version)
	}
	if c.viaRoot && c.version < 13 {
		faults.Add("publish.via.partition.root", "needs PostgreSQL 13, and the server is %d: remove it", c.version)
	}
	switch {
	case !slot.exists && used >= most:
		faults.Add(slotKey, "the server has no free replication slot: drop an unused one, or run ALTER SYSTEM SET max_replication_slots = %d; and restart it", most+5)
	case !slot.exists:
	case slot.database != c.database:
		faults.Add(slotKey, "slot %s is not a logical slot of database %s: choose another name", c.slot, c.database)
	case slot.plugin != "pgoutput":
		faults.Add(slotKey, "slot %s decodes with %s, and a slot cannot change to pgoutput. To move without losing a change: %s", c.slot, slot.plugin, movingSteps)
	}
	return faults, nil
}

// gap returns why the changes since the position cannot be had, or "".
func (r *run) gap(slot slotInfo, published bool, end lsn) string {
	switch {
	case !slot.exists:
		return fmt.Sprintf("replication slot %s does not exist, as after a failover, an upgrade or a restore", r.slot)
	case slot.invalid:
		return fmt.Sprintf("the server has invalidated replication slot %s, as it does beyond max_slot_wal_keep_size", r.slot)
	case !published:
		return fmt.Sprintf("publication %s does not exist, and a new one has no earlier changes", r.publication)
	case r.at.safe > end:
		return fmt.Sprintf("the server's log ends at %s, so it is not the one that was read", end.text())
	case slot.confirmed > r.at.furthest && !r.trustSlot:
		return fmt.Sprintf("replication slot %s is already at %s: it was made anew, or another reader has advanced it. "+
			"If that was Debezium's driver while the tables were idle, nothing is missing: set %s=trust_slot for one start", r.slot, slot.confirmed.text(), mismatchKey)
	default:
		return ""
	}
}

// attach readies the publication and the slot. It never makes a slot for a stored position, unless the config allows the gap.
func (r *run) attach(ctx context.Context, found *findings, fresh bool) error {
	slot, err := r.catalog.slotInfo(ctx)
	if err != nil {
		return err
	}
	faults, err := r.catalog.slotFaults(ctx, slot)
	if err != nil {
		return err
	}
	if len(faults) > 0 {
		return plugin.Fatal(faults)
	}
	if slot.active {
		return plugin.Outage(fmt.Errorf("replication slot %s is in use: stop its other reader, or give this connector a slot.name of its own", r.slot))
	}
	if !fresh {
		if fresh, err = r.checkGap(ctx, slot, found.pub.exists); err != nil {
			return err
		}
	}
	if _, err := r.publish(ctx, found, fresh); err != nil || !fresh {
		return err
	}
	return r.takePosition(ctx, slot, found.pub.exists)
}

// checkGap reports whether the stored position is given up.
func (r *run) checkGap(ctx context.Context, slot slotInfo, published bool) (fresh bool, _ error) {
	flushed, _, err := r.catalog.logEnd(ctx)
	if err != nil {
		return false, err
	}
	var standby bool
	if err := r.catalog.row(ctx, "SELECT pg_is_in_recovery()", nil, &standby); err != nil {
		return false, err
	}
	if standby && slot.exists && r.at.safe > flushed {
		return false, plugin.Outage(fmt.Errorf("the standby has applied the log up to %s, and the stored offset is at %s", flushed.text(), r.at.safe.text()))
	}
	switch gap := r.gap(slot, published, flushed); {
	case gap == "":
		return false, nil
	case r.Snapshot.WhenLost:
		r.log.Warn("Taking a new snapshot, which cannot bring back the deletes in the gap", "cause", gap)
		r.capture.CopyAll()
	case r.dropOnStop && !slot.exists:
		r.log.Warn("The changes since the task stopped are lost, since slot.drop.on.stop is true")
	default:
		return false, plugin.Fatal(fmt.Errorf("the changes since the stored offset (%s) are lost: %s. To copy everything again, without the deletes in the gap, set snapshot.mode=when_needed, or %s",
			r.at.safe.text(), gap, relational.ResetOffsets))
	}
	r.capture.ForgetTransaction()
	return true, nil
}

// export is a snapshot that shows exactly the transactions before a position. It lasts while its session is open and idle.
type export struct {
	session *session
	name    string
}

func (e *export) close() {
	if e != nil {
		e.session.close()
	}
}

// takePosition makes the slot, or finds where to start in the one that exists.
func (r *run) takePosition(ctx context.Context, slot slotInfo, published bool) error {
	if r.at = (position{safe: slot.confirmed, entry: r.at.entry}); slot.exists && !slot.invalid && published && !r.capture.CopyPending() {
		return nil
	}
	c, err := r.openReplication(ctx)
	if err != nil {
		return err
	}
	r.export = &export{session: c}
	if slot.invalid {
		if err := c.exec(ctx, "DROP_REPLICATION_SLOT "+quoteName(r.slot)); err != nil {
			return err
		}
	}
	create := "CREATE_REPLICATION_SLOT " + quoteName(r.slot) + " LOGICAL pgoutput EXPORT_SNAPSHOT"
	switch {
	case slot.exists && !slot.invalid:
		// Only a new slot tells which place in the log a snapshot stands for. The old one can start from there.
		create = "CREATE_REPLICATION_SLOT millrace_" + strings.ToLower(rand.Text()) + " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"
	case r.failover:
		create = strings.Replace(create, "EXPORT_SNAPSHOT", "(SNAPSHOT 'export', FAILOVER)", 1)
	}
	r.host.Waiting("the server makes a replication slot once the transactions that are open have ended")
	row, err := c.command(ctx, create)
	r.host.Waiting("")
	switch {
	case stateOf(err) == limitExceeded && slot.exists && !slot.invalid && published:
		r.log.Warn("The server has no spare replication slot to place the snapshot with, so the stream will repeat the changes that the slot holds")
	case err != nil:
		return fmt.Errorf("creating a replication slot: %w", err)
	case len(row) < 3:
		return errors.New("the server did not describe the new replication slot")
	default:
		r.export.name = string(row[2])
		r.at.safe, err = parseLSN(row[1])
		if r.capture.CopyPending() || err != nil {
			return err
		}
	}
	r.export.close()
	r.export = nil
	return nil
}

func (r *run) dropSlotOnStop(ctx context.Context) {
	if !r.dropOnStop || !r.Snapshot.Stream || ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	c, err := r.openReplication(ctx)
	if err == nil {
		defer c.close()
		err = c.exec(ctx, "DROP_REPLICATION_SLOT "+quoteName(r.slot)+" WAIT")
	}
	if err != nil {
		r.log.Warn("Could not drop the replication slot, which goes on holding the log", "slot", r.slot, "error", err)
	}
}
