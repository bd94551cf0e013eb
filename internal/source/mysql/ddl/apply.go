package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Error is a statement that could not be followed. The schema has forgotten its table.
type Error struct {
	// Table has no Name if the statement's could not be read.
	Table TableID
	Err   error
}

func (e *Error) Error() string {
	return fmt.Sprintf("a statement about table %s cannot be followed: %v", e.Table, e.Err)
}

// ErrRowsNotLogged is for a CREATE TABLE ... SELECT that was logged as a statement.
var ErrRowsNotLogged = errors.New("it takes columns and rows from a query, and was logged under binlog_format=STATEMENT or MIXED")

// Apply follows a statement. One that changes no table or database has no changes. The error is an [*Error].
func (s *Schema) Apply(statement Statement) ([]Change, error) {
	a := applier{parser: newParser(statement), schema: s}
	if a.statement(); a.err != nil {
		s.Remove(a.subject)
		return nil, &Error{a.subject, a.err}
	}
	return a.changes, nil
}

type applier struct {
	*parser
	schema  *Schema
	subject TableID
	changes []Change
}

func (a *applier) statement() {
	switch {
	case a.take("CREATE", "TABLE"):
		a.createTable()
	case a.take("ALTER", "TABLE"), a.take("ALTER", "IGNORE", "TABLE"):
		a.subject = a.tableID()
		e := newEdits()
		for more := true; more; more = a.take(",") {
			a.clause(e)
		}
		a.alterTable(e, true)
	case a.take("CREATE", "UNIQUE", "INDEX"):
		e, key := newEdits(), index{name: a.name()}
		a.indexedTable()
		a.keyColumns(e, key)
		a.alterTable(e, false)
	case a.take("DROP", "INDEX"):
		e := newEdits()
		e.droppedIndexes = []string{strings.ToLower(a.name())}
		a.indexedTable()
		a.alterTable(e, false)
	case a.take("RENAME", "TABLE"), a.take("RENAME", "TABLES"):
		a.renameTables()
	case a.take("DROP", "TABLE"), a.take("DROP", "TABLES"):
		a.dropTables()
	case a.take("TRUNCATE"):
		a.take("TABLE")
		a.subject = a.tableID()
		a.note(Change{Action: Truncate, ID: a.subject, Text: a.whole()})
	case a.take("USE"):
		a.onDatabase(a.name())
	case a.take("SET"):
		a.set()
	case a.takeAny("CREATE", "ALTER", "DROP"):
		if verb := strings.ToUpper(a.last.value); a.takeAny("DATABASE", "SCHEMA") {
			a.databaseStatement(verb)
		}
	}
}

func (a *applier) note(c Change) { a.changes = append(a.changes, c) }

func (a *applier) onDatabase(name string) {
	a.note(Change{Action: OnDatabase, ID: TableID{Database: name}, Text: a.whole()})
}

func (a *applier) indexedTable() {
	for !a.is("ON") && a.token.kind != end {
		a.advance()
	}
	a.expect("ON")
	a.subject = a.tableID()
}

func (s *Schema) charsetOf(database string) string {
	return cmp.Or(s.charsets[s.fold(database)], s.ServerCharset)
}

func (a *applier) createTable() {
	ifMissing := a.take("IF", "NOT", "EXISTS")
	if a.subject = a.tableID(); ifMissing && a.schema.Table(a.subject) != nil {
		return
	}
	table := &Table{ID: a.subject}
	if a.take("LIKE") || a.take("(", "LIKE") {
		if table = a.schema.Table(a.tableID()); table != nil {
			table = table.copyAs(a.subject)
		}
	} else if e := a.tableBody(); a.err == nil {
		a.err = e.apply(table, a.schema.charsetOf(a.subject.Database))
	}
	a.replace(Change{Action: Create, ID: a.subject, Table: table})
}

func (a *applier) tableBody() *edits {
	e := newEdits()
	if before := *a.parser; a.take("(") && !a.is("SELECT", "WITH", "(") {
		a.elements(e)
	} else {
		*a.parser = before
	}
	for rest := *a.parser; rest.token.kind != end; rest.advance() {
		if rest.is("SELECT", "TABLE") {
			a.err = ErrRowsNotLogged
		}
	}
	for more := a.err == nil; more; more = a.take(",") {
		a.options(e)
	}
	return e
}

// replace puts a change that is the whole statement into effect.
func (a *applier) replace(c Change) {
	if c.Text = a.whole(); a.err == nil {
		a.schema.Follow(c)
		a.note(c)
	}
}

// Follow puts a change into effect.
func (s *Schema) Follow(c Change) {
	if c.Previous != nil {
		s.Remove(*c.Previous)
	}
	if c.Table != nil {
		s.Put(c.Table)
	} else if c.Action != Truncate {
		s.Remove(c.ID)
	}
}

// alterTable reports a statement about an index only if the key changes.
func (a *applier) alterTable(e *edits, always bool) {
	c, old := Change{Action: Alter, ID: a.subject}, a.schema.Table(a.subject)
	if e.rename != nil {
		c.ID, c.Previous = *e.rename, new(a.subject)
	}
	if old != nil && a.err == nil {
		if e.rename == nil {
			c.ID = old.ID
		}
		c.Table = old.copyAs(c.ID)
		a.err = e.apply(c.Table, a.schema.charsetOf(a.subject.Database))
	}
	if always || c.Table != nil && !slices.Equal(old.Key, c.Table.Key) {
		a.replace(c)
	}
}

func (a *applier) renameTables() {
	head := a.sql[a.first:a.token.start]
	for more := true; more; more = a.take(",") {
		start := a.token.start
		a.subject = a.tableID()
		a.expect("TO")
		c := Change{Action: Alter, ID: a.tableID(), Previous: new(a.subject)}
		if a.err != nil {
			return
		}
		if old := a.schema.Table(a.subject); old != nil {
			c.Table = old.copyAs(c.ID)
		}
		c.Text = head + a.sql[start:a.last.end]
		a.schema.Follow(c)
		a.note(c)
	}
}

func (a *applier) dropTables() {
	a.take("IF", "EXISTS")
	head := a.sql[a.first:max(a.first, a.token.start)]
	for more := true; more; more = a.take(",") {
		a.subject = a.tableID()
		a.schema.Remove(a.subject)
		a.note(Change{Action: Drop, ID: a.subject, Text: head + a.subject.Quoted()})
	}
}

func (a *applier) databaseStatement(verb string) {
	ifMissing := a.take("IF", "NOT", "EXISTS")
	a.take("IF", "EXISTS")
	name := a.database
	if verb != "ALTER" || !a.is("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "ENCRYPTION", "READ") {
		name = a.name()
	}
	e, s := newEdits(), a.schema
	if a.options(e); e.charset == "default" || e.charset == "" && verb == "CREATE" {
		e.charset = s.ServerCharset
	}
	if _, exists := s.charsets[s.fold(name)]; verb == "DROP" {
		s.dropDatabase(name)
	} else if e.charset != "" && (!ifMissing || !exists) {
		s.charsets[s.fold(name)] = e.charset
	}
	if verb != "ALTER" {
		a.onDatabase(name)
	}
}

// set reads the statement with which a history begins.
func (a *applier) set() {
	if a.take("character_set_server", "=") {
		a.schema.ServerCharset = strings.ToLower(a.name())
		a.onDatabase("")
	}
}

// Written returns the tables that a statement writes rows to, or may. It is false for any other kind of statement.
func Written(statement Statement) (tables []TableID, writes bool) {
	p := newParser(statement)
	switch {
	case p.take("LOAD"):
		for p.token.kind != end && !p.take("INTO", "TABLE") {
			p.advance()
		}
		return []TableID{p.tableID()}, true
	case p.takeAny("INSERT", "REPLACE"):
		for p.takeAny("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO") {
		}
		return []TableID{p.tableID()}, true
	case p.takeAny("UPDATE", "DELETE", "WITH"):
		return p.names("SET", "WHERE"), true
	}
	return nil, p.is("SELECT", "DO")
}

// names returns each name as if it were a table's, up to one of some keywords outside parentheses.
func (p *parser) names(until ...string) (tables []TableID) {
	for depth := 0; p.token.kind != end && (depth > 0 || !p.is(until...)); {
		switch {
		case p.token.kind == word, p.token.kind == quotedName:
			id := TableID{p.database, p.advance().value}
			if p.take(".") && p.token.kind != mark {
				tables, id = append(tables, id), TableID{id.Name, p.advance().value}
			}
			tables = append(tables, id)
		case p.take("("):
			depth++
		case p.take(")"):
			depth--
		default:
			p.advance()
		}
	}
	return tables
}

// Words returns a statement's first n tokens, in upper case. Any but a bare word is left empty.
func Words(statement Statement, n int) []string {
	words := make([]string, n)
	p := newParser(statement)
	for i := range words {
		if next := p.advance(); next.kind == word {
			words[i] = strings.ToUpper(next.value)
		}
	}
	return words
}
