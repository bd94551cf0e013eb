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
		faults.Add(sqldb.URLKey, "names a file that does not exist: correct it, or set %s", c.terms.create)
		return faults, nil
	case isOutage(err):
		return nil, err
	case err != nil:
		faults.Add(sqldb.URLKey, "%v", err)
		return faults, nil
	}
	defer conn.Close()

	topics := c.topics
	if len(c.names.sourceFields) > 0 {
		topics = nil
	} else if len(topics) == 0 && len(c.names.mapping) == 0 && !strings.Contains(c.names.format, topicPlaceholder) {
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
	if c.offsetsMode == offsetsAlways {
		if err := tables.checkOffsets(ctx); isOutage(err) {
			return nil, err
		} else if err != nil {
			faults.Add(offsetsKey, "%v", err)
		}
	}
	return faults, nil
}

// check says what keeps a topic's table from being written, and the option that is concerned.
func (c *catalog) check(ctx context.Context, topic string) (option string, err error) {
	t, missing, err := c.find(ctx, route{topic: topic})
	switch {
	case err != nil:
		return c.names.keyOf(topic), err
	case t == nil && !c.autoCreate:
		return c.names.keyOf(topic), c.missingTable(missing)
	case t == nil:
		lacking, err := c.loader.Lacks(ctx, missing, sqldb.RightCreate)
		if len(lacking) > 0 {
			err = fmt.Errorf("table %s does not exist, and its schema is missing or the user may not create tables there: create the table, or grant CREATE on the schema", missing.Quoted())
		}
		option, _, _ = strings.Cut(c.terms.create, "=")
		return option, err
	}
	if err := c.checkRights(ctx, t.ID, c.rights()...); err != nil {
		return c.terms.user, err
	}
	return c.terms.keyFields, c.checkKey(t)
}

func (c *catalog) checkRights(ctx context.Context, id sqldb.TableID, rights ...sqldb.Right) error {
	lacking, err := c.loader.Lacks(ctx, id, rights...)
	if len(lacking) > 0 {
		return plugin.Fatal(fmt.Errorf("the user lacks the rights %v on table %s: grant them", lacking, id))
	}
	return err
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
	if c.deletes || c.debezium != nil && c.debezium.truncates {
		rights = append(rights, sqldb.RightDelete)
	}
	return rights
}

func (c *catalog) checkKey(t *table) error {
	var key []string
	for _, name := range c.keyFields {
		place := sqldb.FindColumn(t.Columns, name)
		if place < 0 {
			return c.missingKey(t, name)
		}
		key = append(key, t.Columns[place].Name)
	}
	if c.op != sqldb.OpUpsert || len(key) == 0 {
		return nil
	}
	return c.checkUnique(t, key)
}
