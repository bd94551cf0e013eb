package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// edits are the clauses of a CREATE TABLE or ALTER TABLE. The server does not run them
// one by one: those that name a column mean the table as it was, so two columns can swap names.
type edits struct {
	// defined are new and redefined columns, in order.
	defined []*definition
	// The keys of these maps are old names in lower case.
	replaced map[string]*definition
	renamed  map[string]string
	dropped  map[string]bool
	defaults map[string]func(*Column)

	keys []index
	// droppedIndexes and renamedIndexes have names in lower case.
	droppedIndexes []string
	renamedIndexes map[string]string

	charset string
	convert bool
	comment *string
	rename  *TableID
}

type index struct {
	name    string
	primary bool
	columns []string
}

func newEdits() *edits {
	return &edits{
		replaced: map[string]*definition{}, renamed: map[string]string{}, dropped: map[string]bool{},
		defaults: map[string]func(*Column){}, renamedIndexes: map[string]string{},
	}
}

func (e *edits) define(d *definition) {
	if e.defined = append(e.defined, d); d.primary || d.unique {
		e.keys = append(e.keys, index{d.Name, d.primary, []string{d.Name}})
	}
}

// elements reads a list of columns and constraints, after its opening parenthesis.
func (p *parser) elements(e *edits) {
	for more := true; more; more = p.take(",") {
		p.element(e)
	}
	p.expect(")")
}

func (p *parser) element(e *edits) {
	if !p.is("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK") {
		e.define(p.definition())
		return
	}
	key := index{}
	if p.take("CONSTRAINT") && !p.is("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
		key.name = p.name()
	}
	if key.primary = p.take("PRIMARY"); key.primary || p.take("UNIQUE") {
		if p.takeAny("KEY", "INDEX"); !p.is("(", "USING") {
			key.name = p.name()
		}
		p.keyColumns(e, key)
	}
	p.skipItem()
}

// keyColumns reads an index's parts. An index on an expression is no key.
func (p *parser) keyColumns(e *edits, key index) {
	for !p.is("(") && p.token.kind != end {
		p.advance()
	}
	plain := true
	for p.expect("("); p.err == nil; {
		if plain = plain && !p.is("("); plain {
			key.columns = append(key.columns, p.name())
		}
		if p.skipItem(); !p.take(",") {
			break
		}
	}
	if p.expect(")"); plain && p.err == nil {
		key.name = cmp.Or(key.name, key.columns[0])
		e.keys = append(e.keys, key)
	}
}

// options reads table options, as far as the item or the statement goes.
func (p *parser) options(e *edits) {
	for !p.atItemEnd() {
		if charset, found := p.charset(); found {
			e.charset = cmp.Or(e.charset, charset)
		} else if p.take("COMMENT") {
			p.take("=")
			e.comment = p.comment()
		} else {
			p.skip()
		}
	}
}

// clause reads one item of an ALTER TABLE.
func (p *parser) clause(e *edits) {
	old := func() string {
		p.take("COLUMN")
		return strings.ToLower(p.name())
	}
	switch {
	case p.take("ADD", "PARTITION"), p.take("DROP", "PARTITION"), p.takeAny("ORDER", "PARTITION"), p.atPartitionCommand():
		p.whole() // their lists of names go on past commas
	case p.take("ADD"):
		if p.take("COLUMN"); p.take("(") {
			p.elements(e)
		} else {
			p.element(e)
		}
	case p.take("CHANGE"):
		e.replace(old(), p.definition())
	case p.take("MODIFY"):
		p.take("COLUMN")
		d := p.definition()
		e.replace(strings.ToLower(d.Name), d)
	case p.take("DROP", "PRIMARY"):
		e.droppedIndexes = append(e.droppedIndexes, "primary")
	case p.take("DROP"):
		if p.takeAny("KEY", "INDEX", "CONSTRAINT") {
			e.droppedIndexes = append(e.droppedIndexes, strings.ToLower(p.name()))
		} else if !p.is("FOREIGN", "CHECK") {
			e.dropped[old()] = true
		}
	case p.take("ALTER"):
		if !p.is("INDEX", "CHECK", "CONSTRAINT") {
			p.alterDefault(e, old())
		}
	case p.take("RENAME"):
		p.renameClause(e)
	case p.take("CONVERT", "TO"):
		e.convert, e.charset = true, ""
		p.options(e)
	default:
		p.options(e)
	}
	p.skipItem()
}

func (p *parser) atPartitionCommand() bool {
	before := *p
	defer func() { *p = before }()
	p.advance()
	return p.is("PARTITION")
}

func (e *edits) replace(old string, d *definition) {
	e.replaced[old] = d
	e.define(d)
}

func (p *parser) alterDefault(e *edits, name string) {
	if p.take("DROP", "DEFAULT") {
		e.defaults[name] = func(c *Column) { c.Default, c.HasDefault = nil, false }
	} else if p.take("SET", "DEFAULT") {
		value := *p // how it reads depends on the column's type
		e.defaults[name] = func(c *Column) { c.Default, c.HasDefault = value.defaultValue(c.Kind()), true }
	}
}

func (p *parser) renameClause(e *edits) {
	names := e.renamed
	if p.takeAny("INDEX", "KEY") {
		names = e.renamedIndexes
	} else if !p.take("COLUMN") {
		p.takeAny("TO", "AS", "=")
		e.rename = new(p.tableID())
		return
	}
	old := strings.ToLower(p.name())
	p.expect("TO")
	names[old] = p.name()
}

// apply changes t, which is the caller's own copy.
func (e *edits) apply(t *Table, databaseCharset string) error {
	if t.Charset = cmp.Or(e.charset, t.Charset, databaseCharset); t.Charset == "default" {
		t.Charset = databaseCharset
	}
	t.Comment = cmp.Or(e.comment, t.Comment)
	if err := e.applyColumns(t); err != nil {
		return err
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Kind().hasCharset() && (c.Charset == "" || e.convert && c.Charset != "binary") {
			c.Charset = t.Charset
		}
	}
	return e.applyKeys(t)
}

func (e *edits) applyColumns(t *Table) error {
	for name := range e.dropped {
		if t.Column(name) < 0 {
			return fmt.Errorf("it drops column %s, which the known definition lacks", name)
		}
	}
	placed := map[*definition]bool{}
	old, oldKey := t.Columns, t.Key
	t.Columns, t.Key = nil, nil
	newNames := map[string]string{}
	for _, c := range old {
		name := strings.ToLower(c.Name)
		if e.dropped[name] {
			continue
		}
		if d := e.replaced[name]; d != nil {
			c, placed[d] = d.Column, true
		} else {
			c.Name = cmp.Or(e.renamed[name], c.Name)
		}
		t.Columns, newNames[name] = append(t.Columns, c), c.Name
	}
	for _, name := range oldKey {
		if name = newNames[strings.ToLower(name)]; name != "" {
			t.Key = append(t.Key, name)
		}
	}
	for _, d := range e.defined {
		if placed[d] && !d.first && d.after == "" {
			continue
		}
		if i := t.Column(d.Name); placed[d] && i >= 0 {
			t.Columns = slices.Delete(t.Columns, i, i+1)
		} else if i >= 0 {
			return fmt.Errorf("it adds column %s, which the known definition has", d.Name)
		}
		at := len(t.Columns)
		if d.first || d.after != "" {
			if at = t.Column(d.after) + 1; at == 0 && !d.first {
				return fmt.Errorf("it names column %s, which the known definition lacks", d.after)
			}
		}
		t.Columns = slices.Insert(t.Columns, at, d.Column)
	}
	for name, set := range e.defaults {
		if i := t.Column(cmp.Or(newNames[name], name)); i >= 0 {
			set(&t.Columns[i])
		}
	}
	return nil
}

func (e *edits) applyKeys(t *Table) error {
	current := strings.ToLower(cmp.Or(t.KeyIndex, "primary"))
	if t.KeyIndex = cmp.Or(e.renamedIndexes[current], t.KeyIndex); len(t.Key) == 0 || slices.Contains(e.droppedIndexes, current) {
		t.Key, t.KeyIndex = nil, ""
	}
	nullable := func(name string) bool { return t.Columns[t.Column(name)].Optional }
	if t.KeyIndex != "" && slices.ContainsFunc(t.Key, nullable) {
		t.Key, t.KeyIndex = nil, ""
	}
	for _, key := range e.keys {
		for i, name := range key.columns {
			at := t.Column(name)
			if at < 0 {
				return fmt.Errorf("it indexes column %s, which the known definition lacks", name)
			}
			key.columns[i] = t.Columns[at].Name
		}
		if key.primary {
			t.Key, t.KeyIndex = key.columns, ""
		} else if t.Key == nil && !slices.ContainsFunc(key.columns, nullable) {
			t.Key, t.KeyIndex = key.columns, key.name
		}
	}
	for _, name := range t.Key {
		if c := &t.Columns[t.Column(name)]; c.Optional {
			c.Optional, c.HasDefault = false, c.Default != nil
		}
	}
	return nil
}
