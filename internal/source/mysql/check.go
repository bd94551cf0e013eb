package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/plugin"
)

const hostKey, userKey, tablesKey = "database.hostname", "database.user", "table.include.list"

// Check implements plugin.Source.
func (s *source) Check(ctx context.Context) (faults plugin.Faults, _ error) {
	c, err := s.connect(ctx, nil)
	if err == nil {
		defer c.close()
		faults, err = s.check(ctx, c)
	}
	if err != nil && ctx.Err() == nil && plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassFatal {
		faults.Add(hostKey, "%v", err)
		err = nil
	}
	return faults, err
}

func (s *source) check(ctx context.Context, c *conn) (plugin.Faults, error) {
	f, err := c.facts()
	if err != nil {
		return nil, err
	}
	faults := s.checkServer(c, f)
	if f.variables["log_bin"] != "ON" {
		return faults, nil
	}
	var missing []string
	status, err := c.logStatus()
	if isDenied(err) {
		missing = append(missing, "REPLICATION CLIENT")
	} else if err != nil {
		return faults, err
	}
	if err := s.tryLog(ctx, f, status.place); isDenied(err) {
		missing = append(missing, "REPLICATION SLAVE")
	} else if err != nil {
		return faults, err
	}
	grants, err := c.rows("SHOW GRANTS")
	granted := func(rights string) bool {
		pattern := regexp.MustCompile(`^GRANT (?:[^` + "`" + `]*[ ,])?(?:ALL PRIVILEGES|` + rights + `)[ ,]`)
		return err != nil || slices.ContainsFunc(grants, func(row []string) bool { return pattern.MatchString(row[0]) })
	}
	if !granted("SELECT") {
		missing = append(missing, "SELECT")
	}
	if s.Snapshot.Initially && s.locks.mode != "none" && !granted("RELOAD|FLUSH_TABLES|LOCK TABLES") {
		missing = append(missing, "RELOAD")
	}
	if len(missing) > 0 {
		faults.Add(userKey, "lacks rights: run %s", c.grant(strings.Join(missing, ", "), "*.*"))
		return faults, nil
	}
	return s.checkTables(c, faults)
}

// tryLog reads one event of the log. With no place, the server starts at its first file.
func (s *source) tryLog(ctx context.Context, f *facts, from place) error {
	log, err := s.readLog(ctx, f, binlog.Request{File: from.File, Pos: max(from.Pos, binlog.FirstEvent)})
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = log.Next(ctx)
	return err
}

func (s *source) checkTables(c *conn, faults plugin.Faults) (plugin.Faults, error) {
	tables, err := s.capturedTables(c)
	if err != nil {
		return faults, err
	}
	for _, id := range tables {
		name := ddlID(id).Quoted()
		if err := c.exec("SELECT * FROM " + name + " LIMIT 0"); isDenied(err) {
			faults.Add(userKey, "may not read table %s: run %s", id, c.grant("SELECT", name))
			break
		} else if err != nil && !isMissing(err) {
			return faults, err
		}
		if err := s.checkColumns(c, id); err != nil {
			if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage {
				return faults, err
			}
			faults.Add(tablesKey, "%v", err)
			break
		}
	}
	for _, id := range s.SignalTables() {
		if !slices.Contains(tables, id) {
			faults.Add("signal.data.collection", "names no table that the user can see: run CREATE TABLE %s (id VARCHAR(42) PRIMARY KEY, type VARCHAR(32) NOT NULL, data VARCHAR(2048))", ddlID(id).Quoted())
		}
	}
	return faults, nil
}

// checkColumns finds a mask that does not suit its column.
func (s *source) checkColumns(c *conn, id relational.TableID) error {
	if !s.RewritesColumns() {
		return nil
	}
	statement, err := c.showCreate(ddlID(id))
	if err != nil {
		return err
	}
	live, err := parseLive(ddlID(id), statement)
	if live.Table != nil {
		_, err = s.plan(id, live.Table)
	}
	return err
}

// checkServer finds the settings under which changes would not reach the log, or not whole.
func (s *source) checkServer(c *conn, f *facts) (faults plugin.Faults) {
	var wrong []string
	defer func() {
		if len(wrong) > 0 {
			faults.Add(hostKey, "the server %s", strings.Join(wrong, "; and it "))
		}
	}()
	if f.variables["log_bin"] != "ON" {
		wrong = append(wrong, "keeps no binary log: start it with log_bin=binlog")
		return nil
	}
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		if has := f.variables[need[0]]; !strings.EqualFold(has, need[1]) {
			wrong = append(wrong, "has "+need[0]+"="+has+": run SET PERSIST "+need[0]+" = '"+need[1]+"', and let its clients connect again")
		}
	}
	// A missing right shows elsewhere.
	if replica, _ := c.isReplica(); replica && cmp.Or(f.variables["log_replica_updates"], f.variables["log_slave_updates"]) != "ON" {
		wrong = append(wrong, "is a replica that does not log what it replicates: start it with log_replica_updates=ON")
	}
	status, _ := c.logStatus()
	if status.only == "" && status.except == "" {
		return nil
	}
	tables, _ := s.capturedTables(c)
	for _, id := range tables {
		listed := func(names string) bool { return slices.Contains(strings.Split(names, ","), id.Namespace) }
		if status.only != "" && !listed(status.only) || status.only == "" && listed(status.except) {
			wrong = append(wrong, "does not log database "+id.Namespace+": change its binlog_do_db or binlog_ignore_db, or leave the database out with database.exclude.list")
			break
		}
	}
	return nil
}

// Advise tells millrace check what the connector will miss, though that is no reason to refuse its config.
func (s *source) Advise(ctx context.Context) (advice plugin.Faults) {
	c, err := s.connect(ctx, nil)
	if err == nil {
		defer c.close()
		advice, err = s.cascades(c)
	}
	if err != nil {
		advice.Add(hostKey, "%v", err)
	}
	return advice
}

// cascades names the captured tables that InnoDB changes without a word to the log.
func (s *source) cascades(c *conn) (cautions plugin.Faults, _ error) {
	rows, err := c.rows("SELECT DISTINCT constraint_schema, table_name FROM information_schema.referential_constraints " +
		"WHERE update_rule IN ('CASCADE', 'SET NULL') OR delete_rule IN ('CASCADE', 'SET NULL') ORDER BY 1, 2")
	var names []string
	for _, row := range rows {
		id := relational.TableID{Namespace: row[0], Name: row[1]}
		if captured, _ := s.Captures(id); captured { // a pattern that fails stops the task
			names = append(names, id.String())
		}
	}
	const most = 20
	if more := len(names) - most; more > 0 {
		names = append(names[:most], fmt.Sprintf("and %d more", more))
	}
	if len(names) > 0 && s.Snapshot.Stream {
		cautions.Add(tablesKey, "selects tables with a foreign key's CASCADE or SET NULL (%s). MySQL does not log what that does, so those deletes and updates have no records: "+
			"change the child rows in the application first, or give the target the same foreign keys", strings.Join(names, ", "))
	}
	return cautions, err
}
