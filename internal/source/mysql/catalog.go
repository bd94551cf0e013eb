package mysql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/column"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin"
)

// catalog holds the tables' definitions at the stream's position, and keeps their history.
type catalog struct {
	task      *task
	schema    *ddl.Schema
	topic     plugin.Topic
	announcer announcer
	decoders  map[string]column.Decoder
	ahead     lookahead
}

func newCatalog(t *task, topic plugin.Topic) *catalog {
	k := &catalog{task: t, topic: topic, announcer: t.newAnnouncer(), decoders: map[string]column.Decoder{}}
	k.forget()
	return k
}

func (k *catalog) forget() {
	variables := k.task.facts.variables
	k.schema = ddl.NewSchema(variables["character_set_server"], variables["lower_case_table_names"] != "0")
}

func (k *catalog) captures(id ddl.TableID) bool {
	wanted, err := k.task.Captures(tableID(id))
	return wanted || err != nil // a pattern that takes too long fails again when the table is planned
}

// stores reports whether the config wants a change in the history and the schema-change topic.
func (k *catalog) stores(c ddl.Change) bool {
	o := k.task.history
	switch {
	case c.ID.Name != "" && (k.captures(c.ID) || c.Previous != nil && k.captures(*c.Previous)):
		return true
	case o.onlyTables && (c.ID.Name != "" || c.Action == ""):
		return false
	case (o.onlyTables || o.onlyDatabases) && c.ID.Database != "":
		allowed, _ := k.task.NamespaceFilter().Allows(c.ID.Database)
		return allowed && !isBuiltin(c.ID.Database)
	}
	return true
}

// record makes changes durable. That comes before any offset that needs them.
func (k *catalog) record(ctx context.Context, changes []ddl.Change, at offset, snapshot bool) error {
	const recordsAtOnce = 256
	for some := range slices.Chunk(changes, recordsAtOnce) {
		values := make([][]byte, len(some))
		for i, c := range some {
			values[i] = k.task.encodeHistory(c, at, snapshot)
		}
		if err := k.topic.Append(ctx, values...); err != nil {
			return err
		}
	}
	return nil
}

// recover reads the history up to the task's offset.
func (k *catalog) recover(ctx context.Context, c *conn) error {
	t, name := k.task, k.task.history.topic.Name
	found := false
	err := k.topic.Replay(ctx, func(m plugin.Message) error {
		var r historyRecord
		err := json.Unmarshal(m.Value, &r)
		if len(m.Value) == 0 || err == nil && r.Source.Server != t.Prefix {
			return nil
		}
		var at offset
		if err == nil {
			at, err = r.offset()
		}
		if err != nil {
			return plugin.Fatal(fmt.Errorf("the record at offset %d of topic %s is not one of a schema history: name another topic, and set snapshot.mode=recovery", m.Offset, name))
		}
		if at.inEffectAt(&t.at, t.gtids) {
			r.follow(k.schema)
			found = true
		}
		return nil
	})
	switch {
	case err != nil || found:
		return err
	case !t.rebuildHistory && !t.at.unfinished:
		return plugin.Fatal(fmt.Errorf("the schema history in topic %s has nothing for the stored offset: restore the topic, or set snapshot.mode=recovery to make it anew", name))
	}
	changes, err := k.readAll(c)
	if err != nil {
		return err
	}
	if id, at, err := k.redefinedSince(ctx, t.request(&t.at), k.captures); err != nil || id != nil {
		return cmp.Or(err, plugin.Fatal(fmt.Errorf("the schema history cannot be made anew, since table %s was redefined at %s, after the stored offset: restore topic %s, or %s",
			id, at, name, relational.ResetOffsets)))
	}
	t.host.Logger().Info("Made the schema history anew", "topic", name)
	return k.record(ctx, changes, t.at.boundary(), true)
}

// readAll replaces the definitions by the server's, and returns the statements that say so, as Debezium words them.
func (k *catalog) readAll(c *conn) (changes []ddl.Change, _ error) {
	tables, err := c.tables()
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(id ddl.TableID) bool {
		return !k.captures(id) && (isBuiltin(id.Database) || !k.stores(ddl.Change{Action: ddl.Create, ID: id}))
	})
	slices.SortFunc(tables, func(a, b ddl.TableID) int { return strings.Compare(a.String(), b.String()) })
	databases, err := c.rows("SELECT schema_name, default_character_set_name, default_collation_name FROM information_schema.schemata")
	if err != nil {
		return nil, err
	}
	k.forget()
	apply := func(database, statement string) error {
		made, err := k.schema.Apply(ddl.Statement{SQL: statement, Database: database})
		changes = append(changes, made...)
		return err
	}
	variables := k.task.facts.variables
	err = apply("", fmt.Sprintf("SET character_set_server=%s, collation_server=%s", variables["character_set_server"], variables["collation_server"]))
	for _, id := range tables {
		err = errors.Join(err, apply(id.Database, "DROP TABLE IF EXISTS "+id.Quoted()))
	}
	for i, id := range tables {
		at := slices.IndexFunc(databases, func(row []string) bool { return row[0] == id.Database })
		if name := ddl.Quote(id.Database); at >= 0 && (i == 0 || tables[i-1].Database != id.Database) {
			err = errors.Join(err, apply(id.Database, "DROP DATABASE IF EXISTS "+name),
				apply(id.Database, fmt.Sprintf("CREATE DATABASE %s CHARSET %s COLLATE %s", name, databases[at][1], databases[at][2])), apply(id.Database, "USE "+name))
		}
		statement, failure := c.showCreate(id)
		if failure == nil {
			failure = apply(id.Database, statement)
		}
		if failure != nil && (k.captures(id) || plugin.ClassOf(failure, plugin.ClassFatal) == plugin.ClassOutage) {
			return nil, failure
		}
	}
	return changes, err
}

// parseLive reads what SHOW CREATE TABLE gave.
func parseLive(id ddl.TableID, statement string) (ddl.Change, error) {
	changes, err := ddl.NewSchema("", false).Apply(ddl.Statement{SQL: statement, Database: id.Database})
	if len(changes) == 0 {
		return ddl.Change{}, err
	}
	return changes[0], nil
}

// errUnknown is for a table whose definition at the stream's position cannot be found.
var errUnknown = errors.New("its definition at this point of the log is not known")

// learn asks the server for a definition that the history lacks or has wrong. The answer
// holds at the stream's position if the rest of the log does not redefine the table.
func (k *catalog) learn(ctx context.Context, id ddl.TableID, from place) (change ddl.Change, _ error) {
	err := k.task.briefly(ctx, func(c *conn) error {
		statement, err := c.showCreate(id)
		if err == nil {
			change, err = parseLive(id, statement)
		}
		return err
	})
	if err != nil {
		return change, err
	}
	if change.Table == nil {
		return change, fmt.Errorf("%w, and it has been dropped since", errUnknown)
	}
	if later, at, err := k.redefinedSince(ctx, binlog.Request{File: from.File, Pos: from.Pos}, func(other ddl.TableID) bool { return k.schema.Same(id, other) }); err != nil || later != nil {
		return change, cmp.Or(err, fmt.Errorf("%w, and it is redefined later, at %s", errUnknown, at))
	}
	return change, nil
}

// decoder returns the decoder of a character set.
func (k *catalog) decoder(ctx context.Context, charset string) (decode column.Decoder, err error) {
	decode, known := k.decoders[charset]
	if known || charset == "" {
		return decode, nil
	}
	decode, err = column.NewDecoder(charset, func(query string) (rows [][]string, _ error) {
		err := k.task.briefly(ctx, func(c *conn) (err error) {
			rows, err = c.rows(query)
			return err
		})
		return rows, err
	})
	if err == nil {
		k.decoders[charset] = decode
	}
	return decode, err
}

// statement reads a Query event as its session meant it.
func (k *catalog) statement(ctx context.Context, q binlog.Statement) (ddl.Statement, error) {
	session := q.Session()
	decode, err := k.decoder(ctx, k.task.facts.charsets[session.ClientCollation])
	if decode != nil {
		q.SQL = decode(q.SQL, nil)
	}
	return ddl.Statement{SQL: strings.ToValidUTF8(strings.TrimSpace(string(q.SQL)), "\uFFFD"), Database: string(q.Database), Mode: ddl.Mode{
		ANSIQuotes: session.SQLMode&binlog.ModeANSIQuotes != 0, NoBackslashEscapes: session.SQLMode&binlog.ModeNoBackslashEscapes != 0, RealAsFloat: session.SQLMode&binlog.ModeRealAsFloat != 0,
	}}, err
}

// plan is how the rows of one definition of a table become records.
type plan struct {
	*relational.Table
	def     *ddl.Table
	columns []*column.Column
}

func (s *source) plan(id relational.TableID, def *ddl.Table) (*plan, error) {
	p, definition := &plan{def: def}, relational.Definition{ID: id}
	sized := func(n int) (size data.Optional[int]) {
		if n != ddl.Unset {
			size = data.Some(n)
		}
		return size
	}
	for i := range def.Columns {
		c, options := &def.Columns[i], s.columns
		for _, rule := range s.booleans {
			chosen, _ := rule.columns.Allows(id.String() + "." + c.Name)
			options.AsBoolean = options.AsBoolean || chosen && (c.Type == "TINYINT" || c.Type == "TINYINT UNSIGNED") && (c.Length == 1 || !rule.onlyOne)
		}
		planned, err := column.New(c, options)
		if err != nil {
			return nil, plugin.Fatal(fmt.Errorf("table %s: %w", id, err))
		}
		p.columns = append(p.columns, planned)
		definition.Columns = append(definition.Columns, relational.Column{
			Name: c.Name, TypeName: c.Type, Length: sized(c.Length), Scale: sized(c.Scale), Comment: orElse(c.Comment, ""), Spec: planned.Spec,
		})
	}
	for _, name := range def.Key {
		definition.PrimaryKey = append(definition.PrimaryKey, def.Column(name))
	}
	var err error
	p.Table, err = s.Compile(definition)
	return p, err
}
