package jdbc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Check implements plugin.Sink.
func (c *config) Check(ctx context.Context) (faults plugin.Faults, err error) {
	conn, err := c.db.Connect(ctx, sqldb.ForReading)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && c.autoCreate:
		return nil, nil
	case missing:
		faults.Add(sqldb.URLKey, "names a file that does not exist: correct it, or set auto.create=true")
		return faults, nil
	case isOutage(err):
		return nil, err
	case err != nil:
		faults.Add(sqldb.URLKey, "%v", err)
		return faults, nil
	}
	defer conn.Close()

	topics := c.topics
	if len(topics) == 0 && len(c.names.mapping) == 0 && !strings.Contains(c.names.format, topicPlaceholder) {
		topics = []string{""} // any topic has the same table
	}
	tables, reported := newCatalog(c, conn, slog.New(slog.DiscardHandler)), map[plugin.Fault]bool{}
	for _, topic := range topics {
		key, err := tables.check(ctx, topic)
		if isOutage(err) {
			return nil, err
		}
		if err == nil {
			continue
		}
		if fault := (plugin.Fault{Key: key, Message: err.Error()}); !reported[fault] {
			faults, reported[fault] = append(faults, fault), true
		}
	}
	return faults, nil
}

// check says what keeps a topic's table from being written, and the option that is concerned.
func (c *catalog) check(ctx context.Context, topic string) (option string, err error) {
	t, missing, err := c.find(ctx, topic)
	switch {
	case err != nil:
		return c.names.keyOf(topic), err
	case t == nil && !c.autoCreate:
		return c.names.keyOf(topic), missingTable(missing)
	case t == nil:
		lacking, err := c.loader.Lacks(ctx, missing, sqldb.RightCreate)
		if len(lacking) > 0 {
			err = fmt.Errorf("table %s does not exist, and its schema is missing or the user may not create tables there: create the table, or grant CREATE on the schema", missing.Quoted())
		}
		return "auto.create", err
	}
	lacking, err := c.loader.Lacks(ctx, t.ID, c.rights()...)
	if len(lacking) > 0 {
		err = fmt.Errorf("the user lacks the rights %v on table %s: grant them", lacking, t.ID)
	}
	if err != nil {
		return "connection.user", err
	}
	return "pk.fields", c.checkKey(t)
}

// rights returns those that the config's statements need. Finding a row by its key reads it.
func (c *config) rights() (rights []sqldb.Right) {
	if c.op != sqldb.OpInsert || c.deletes {
		rights = append(rights, sqldb.RightSelect)
	}
	if c.op != sqldb.OpUpdate {
		rights = append(rights, sqldb.RightInsert)
	}
	if c.op != sqldb.OpInsert {
		rights = append(rights, sqldb.RightUpdate)
	}
	if c.deletes {
		rights = append(rights, sqldb.RightDelete)
	}
	return rights
}

func (c *catalog) checkKey(t *table) error {
	var key []string
	for _, name := range c.keyFields {
		place := sqldb.FindColumn(t.Columns, name)
		if place < 0 {
			return missingKey(t, name)
		}
		key = append(key, t.Columns[place].Name)
	}
	if c.op != sqldb.OpUpsert || len(key) == 0 {
		return nil
	}
	return checkUnique(t, key)
}
