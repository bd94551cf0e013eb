package syntax

import "github.com/millrace-cdc/millrace/internal/ksql/reason"

func (p *parser) statement() Statement {
	pos := p.peek().pos
	if p.sees("SELECT") {
		return p.query()
	}
	verb := p.expect("SELECT", "CREATE", "INSERT INTO", "DROP", "ALTER", "SHOW", "LIST", "DESCRIBE", "EXPLAIN", "PRINT",
		"TERMINATE", "PAUSE", "RESUME", "SET", "UNSET", "DEFINE", "UNDEFINE", "ASSERT", "RUN SCRIPT")
	switch verb {
	case "CREATE":
		return p.create(pos)
	case "INSERT INTO":
		return p.insert(pos)
	case "DROP":
		return p.drop(pos)
	case "ALTER":
		return p.alter(pos)
	case "SHOW", "LIST":
		return p.show(pos)
	case "DESCRIBE":
		return p.describe(pos)
	case "EXPLAIN":
		return p.explain(pos)
	case "PRINT":
		return p.print(pos)
	case "SET":
		return &Set{pos, p.string(), p.setting()}
	case "UNSET":
		return &Unset{pos, p.string()}
	case "DEFINE":
		return &Define{pos, p.variableName(), p.setting()}
	case "UNDEFINE":
		return &Undefine{pos, p.variableName()}
	case "ASSERT":
		return p.assert(pos)
	case "RUN SCRIPT":
		return &RunScript{pos, p.string()}
	default:
		if p.accept("ALL") {
			return &Control{Pos: pos, Action: Action(verb), All: true}
		}
		return &Control{Pos: pos, Action: Action(verb), QueryID: p.name()}
	}
}

func (p *parser) setting() string {
	p.secret = true
	p.expect("=")
	return p.string()
}

func (p *parser) variableName() string {
	t := p.want(p.peek().kind == wordToken, "the name of a variable")
	return p.text[t.start:t.end]
}

func (p *parser) ifNotExists() bool {
	return (p.sees("IF NOT") || p.sees("IF EXISTS")) && p.accept("IF NOT EXISTS")
}

func (p *parser) ifExists() bool {
	return (p.sees("IF NOT") || p.sees("IF EXISTS")) && p.accept("IF EXISTS")
}

func (p *parser) create(pos Pos) Statement {
	c := &Create{Pos: pos, OrReplace: p.accept("OR REPLACE")}
	c.Source = p.accept("SOURCE")
	if !c.OrReplace {
		switch {
		case c.Source && p.accept("CONNECTOR"), !c.Source && p.accept("SINK CONNECTOR"):
			p.secret = true
			connector := &CreateConnector{Pos: pos, Source: c.Source, IfNotExists: p.ifNotExists(), Name: p.name()}
			p.expect("WITH")
			connector.With = p.properties()
			return connector
		case !c.Source && p.accept("TYPE"):
			named := &CreateType{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.name()}
			p.expect("AS")
			named.Type = p.typ()
			return named
		}
	}
	c.Kind = SourceKind(p.expect("STREAM", "TABLE"))
	c.IfNotExists = p.ifNotExists()
	c.Name = p.sourceName()
	if p.accept("(") {
		c.Columns = oneOrMoreUntil(p, ")", p.columnDef)
	}
	c.With = p.with()
	if c.Columns == nil && !c.Source && p.accept("AS") {
		c.As = p.query()
	}
	return c
}

func (p *parser) plainColumn() ColumnDef {
	return ColumnDef{Pos: p.peek().pos, Name: p.name(), Type: p.typ()}
}

func (p *parser) columnDef() ColumnDef {
	c := p.plainColumn()
	for _, constraint := range []Constraint{Key, PrimaryKey, Headers, Header} {
		if p.accept(string(constraint)) {
			c.Constraint = constraint
			break
		}
	}
	if c.Constraint == Header {
		p.expect("(")
		c.HeaderKey = p.string()
		p.expect(")")
	}
	return c
}

func (p *parser) with() []Property {
	if p.accept("WITH") {
		return p.properties()
	}
	return nil
}

func (p *parser) properties() []Property {
	p.expect("(")
	seen := map[string]bool{}
	return oneOrMoreUntil(p, ")", func() Property {
		t := p.want(p.peek().isName() || p.peek().kind == stringToken, "the name of a property")
		p.expect("=")
		if seen[t.text] {
			p.failAt(t, reason.PropertyConflict, "the property %s is given twice", t.text)
		}
		seen[t.text] = true
		return Property{t.pos, t.text, p.literal()}
	})
}

func (p *parser) insert(pos Pos) Statement {
	target := p.sourceName()
	var columns []string
	if p.accept("(") {
		columns = oneOrMoreUntil(p, ")", p.name)
		p.expect("VALUES")
	} else if !p.accept("VALUES") {
		return &InsertInto{pos, target, p.with(), p.query()}
	}
	p.expect("(")
	return &InsertValues{pos, target, columns, until(p, ")", p.wholeValue)}
}

func (p *parser) drop(pos Pos) Statement {
	what := p.expect("STREAM", "TABLE", "TYPE", "CONNECTOR")
	ifExists := p.ifExists()
	switch what {
	case "TYPE":
		return &DropType{pos, p.name(), ifExists}
	case "CONNECTOR":
		return &DropConnector{pos, p.name(), ifExists}
	default:
		return &Drop{pos, SourceKind(what), p.sourceName(), ifExists, p.accept("DELETE TOPIC")}
	}
}

func (p *parser) alter(pos Pos) Statement {
	what := p.expect("STREAM", "TABLE", "SYSTEM")
	if what == "SYSTEM" {
		return &AlterSystem{pos, p.string(), p.setting()}
	}
	return &Alter{pos, SourceKind(what), p.sourceName(), separated(p, func() ColumnDef {
		p.expect("ADD")
		p.accept("COLUMN")
		return p.plainColumn()
	})}
}

func (p *parser) show(pos Pos) Statement {
	s := &Show{Pos: pos}
	s.What = Listing(p.expect("STREAMS", "TABLES", "TOPICS", "ALL TOPICS", "QUERIES", "TYPES", "FUNCTIONS", "PROPERTIES",
		"VARIABLES", "CONNECTORS", "SOURCE CONNECTORS", "SINK CONNECTORS", "CONNECTOR PLUGINS"))
	switch s.What {
	case ShowStreams, ShowTables, ShowTopics, ShowAllTopics, ShowQueries:
		s.Extended = p.accept("EXTENDED")
	default:
	}
	return s
}

func (p *parser) describe(pos Pos) Statement {
	switch {
	case p.accept("STREAMS"):
		return &DescribeAll{pos, Stream, p.accept("EXTENDED")}
	case p.accept("TABLES"):
		return &DescribeAll{pos, Table, p.accept("EXTENDED")}
	case p.accept("CONNECTOR"):
		return &DescribeConnector{pos, p.name()}
	case p.ahead(1).isName() && p.accept("FUNCTION"):
		return &DescribeFunction{pos, p.name()}
	case p.sees("EXTENDED"):
		p.failAt(p.peek(), reason.Syntax, "syntax error: EXTENDED comes after the name: DESCRIBE name EXTENDED")
	}
	return &Describe{pos, p.sourceName(), p.accept("EXTENDED")}
}

func (p *parser) explain(pos Pos) Statement {
	if next := p.ahead(1); p.peek().isName() && (next.is(";") || next.kind == endToken) {
		return &Explain{Pos: pos, QueryID: p.name()}
	}
	defer p.nest()()
	return &Explain{Pos: pos, Statement: p.statement()}
}

func (p *parser) print(pos Pos) Statement {
	s := &Print{Pos: pos, Topic: p.resourceName(), FromBeginning: p.accept("FROM BEGINNING"), Interval: 1}
	if p.accept("INTERVAL") || p.accept("SAMPLE") {
		s.Interval = p.count(1)
	}
	s.Limit = p.limit()
	return s
}

func (p *parser) assert(pos Pos) Statement {
	notExists := p.accept("NOT EXISTS")
	if p.expect("TOPIC", "SCHEMA") == "TOPIC" {
		return &AssertTopic{pos, p.resourceName(), notExists, p.with(), p.spanAfter("TIMEOUT")}
	}
	s := &AssertSchema{Pos: pos, NotExists: notExists}
	if p.accept("SUBJECT") {
		s.Subject = p.resourceName()
	}
	if p.accept("ID") {
		s.ID = new(p.count(0))
	} else if s.Subject == "" {
		p.unexpected()
	}
	s.Timeout = p.spanAfter("TIMEOUT")
	return s
}
