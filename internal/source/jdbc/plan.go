package jdbc

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const tablesKey = "tables"

// Plan implements plugin.Source.
func (s *source) Plan(ctx context.Context, maxTasks int, assign func([]plugin.TaskConfig)) error {
	if s.query != "" {
		assign(split(nil, 1))
		return nil
	}
	var assigned []sqldb.TableID
	for first := true; ; first = false {
		tables, err := s.findTables(ctx)
		if err != nil {
			return err
		}
		if first || !slices.Equal(tables, assigned) {
			assigned = tables
			assign(split(tables, maxTasks))
		}
		if err := sleep(ctx, s.tableInterval); err != nil {
			return err
		}
	}
}

func (s *source) findTables(ctx context.Context) ([]sqldb.TableID, error) {
	conn, err := s.db.Connect(ctx, sqldb.ForReading)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	tables, _, err := s.tables.find(ctx, conn)
	return tables, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// split deals the tables out in runs of nearly equal length, as Java does. Without tables there is one task.
func split(tables []sqldb.TableID, maxTasks int) []plugin.TaskConfig {
	var tasks []plugin.TaskConfig
	for left := max(1, min(maxTasks, len(tables))); left > 0; left-- {
		names := make([]string, (len(tables)+left-1)/left)
		for i := range names {
			names[i] = tables[i].Quoted()
		}
		tables = tables[len(names):]
		tasks = append(tasks, plugin.TaskConfig{tablesKey: strings.Join(names, ","), "tables.fetched": "true"})
	}
	return tasks
}

var quotedPart = regexp.MustCompile(`^"((?:[^"]|"")*)"([.,]|$)`)

// parseTables reads what split wrote.
func parseTables(list string) (tables []sqldb.TableID, err error) {
	var id sqldb.TableID
	for list != "" {
		part := quotedPart.FindStringSubmatch(list)
		if part == nil {
			return nil, fmt.Errorf("the task's %s are not a list of quoted names: restart the connector", tablesKey)
		}
		id = sqldb.TableID{Catalog: id.Schema, Schema: id.Name, Name: strings.ReplaceAll(part[1], `""`, `"`)}
		if list = list[len(part[0]):]; part[2] != "." {
			tables, id = append(tables, id), sqldb.TableID{}
		}
	}
	return tables, nil
}

func (s *source) relations(tables []sqldb.TableID) []sqldb.Relation {
	if s.query != "" {
		return []sqldb.Relation{{Query: s.query}}
	}
	relations := make([]sqldb.Relation, len(tables))
	for i, id := range tables {
		relations[i].Table = id
	}
	return relations
}
