package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Check implements plugin.Source.
func (s *source) Check(ctx context.Context) (faults plugin.Faults, err error) {
	c, err := s.openCatalog(ctx)
	if err != nil {
		return asFault(nil, hostKey, err)
	}
	defer c.close()
	found, err := s.survey(ctx, c)
	if err != nil {
		return asFault(nil, hostKey, err)
	}
	if s.Snapshot.Stream {
		if faults, err = s.checkStream(ctx, c, found); err != nil {
			return asFault(faults, userKey, err)
		}
	}
	for _, id := range s.SignalTables() {
		if !slices.Contains(found.ids(), id) {
			faults.Add("signal.data.collection", "names a table that does not exist: run CREATE TABLE %s (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data text);", quoteTable(id))
		}
	}
	if s.Snapshot.Initially || s.Snapshot.WhenLost {
		faults = append(faults, s.checkReading(found)...)
	}
	for _, t := range found.captured {
		shape, err := c.shapeOf(ctx, t.oid)
		if err == nil {
			_, err = c.compile(ctx, t.TableID, shape)
		}
		if err != nil {
			return asFault(faults, tablesKey, err)
		}
	}
	return faults, nil
}

// asFault returns an outage as it is, and any other error as a fault of key.
func asFault(faults plugin.Faults, key string, err error) (plugin.Faults, error) {
	if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage {
		return nil, err
	}
	faults.Add(key, "%v", err)
	return faults, nil
}

func (s *source) checkStream(ctx context.Context, c *session, found *findings) (plugin.Faults, error) {
	slot, err := c.slotInfo(ctx)
	if err != nil {
		return nil, err
	}
	faults, err := c.slotFaults(ctx, slot)
	if err != nil {
		return nil, err
	}
	may, err := c.rights(ctx)
	if err != nil {
		return nil, err
	}
	faults = append(faults, s.planPublishing(found, may).faults...)
	switch replication, err := s.openReplication(ctx); {
	case err == nil:
		replication.close()
	case len(faults) == 0 || plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage: // With wal_level=minimal, the server takes no such connection.
		return asFault(faults, userKey, err)
	}
	return faults, nil
}

func (s *source) checkReading(found *findings) (faults plugin.Faults) {
	var unreadable, guarded []*tableInfo
	grants, role := "", quoteName(s.user)
	for _, t := range found.captured {
		if copied, _ := s.Snapshot.Include.Allows(t.String()); !copied { // A pattern that fails stops the snapshot.
			continue
		}
		if grant := "GRANT USAGE ON SCHEMA " + quoteName(t.Namespace) + " TO " + role + "; "; !t.usable && !strings.Contains(grants, grant) {
			grants += grant
		}
		if !t.readable {
			unreadable = append(unreadable, t)
		}
		if t.hidesRows {
			guarded = append(guarded, t)
		}
	}
	if grants += each(unreadable, "GRANT SELECT ON %s TO "+strings.ReplaceAll(role, "%", "%%")+";"); grants != "" {
		faults.Add(userKey, "the role may not read the tables to copy: run %s", strings.TrimSpace(grants))
	}
	if len(guarded) > 0 {
		faults.Add(userKey, "row security would hide rows of %s from the snapshot: run ALTER ROLE %s BYPASSRLS;", guarded[0], role)
	}
	return faults
}
