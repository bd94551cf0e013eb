package syntax

import "fmt"

// Format returns the canonical text of a statement, on one line and with its semicolon. It parses to the same
// statement, and is equal for statements that differ only in layout, comments, the case of keywords or needless
// quotes and parentheses. It holds whatever secrets the statement holds.
func Format(s Statement) string {
	var p printer
	p.statement(s)
	return p.String() + ";"
}

func (s Span) String() string { return fmt.Sprint(s.Count, " ", s.Unit) }

func (p *printer) statement(s Statement) {
	switch s := s.(type) {
	case *Query:
		p.query(s)
	case *Create:
		p.create(s)
	case *InsertInto:
		p.put("INSERT INTO ", Quote(s.Target))
		p.with(s.With)
		p.put(" ")
		p.query(s.Query)
	case *InsertValues:
		p.put("INSERT INTO ", Quote(s.Target))
		parenthesized(p, " ", s.Columns, p.name)
		p.put(" VALUES (")
		list(p, s.Values, p.value)
		p.put(")")
	case *Drop:
		p.put("DROP ", s.Kind, when(s.IfExists, " IF EXISTS"), " ", Quote(s.Name), when(s.DeleteTopic, " DELETE TOPIC"))
	case *Alter:
		p.put("ALTER ", s.Kind, " ", Quote(s.Name), " ")
		list(p, s.Add, func(c ColumnDef) { p.put("ADD COLUMN ", Quote(c.Name), " ", c.Type) })
	case *CreateType:
		p.put("CREATE TYPE ", when(s.IfNotExists, "IF NOT EXISTS "), Quote(s.Name), " AS ", s.Type)
	case *DropType:
		p.put("DROP TYPE ", when(s.IfExists, "IF EXISTS "), Quote(s.Name))
	case *CreateConnector:
		p.put("CREATE ", when(s.Source, "SOURCE"), when(!s.Source, "SINK"), " CONNECTOR ", when(s.IfNotExists, "IF NOT EXISTS "), Quote(s.Name))
		p.with(s.With)
	case *DropConnector:
		p.put("DROP CONNECTOR ", when(s.IfExists, "IF EXISTS "), Quote(s.Name))
	case *AssertTopic:
		p.put("ASSERT ", when(s.NotExists, "NOT EXISTS "), "TOPIC ", QuoteString(s.Topic))
		p.with(s.With)
		optional(p, " TIMEOUT ", s.Timeout)
	case *AssertSchema:
		p.put("ASSERT ", when(s.NotExists, "NOT EXISTS "), "SCHEMA", when(s.Subject != "", " SUBJECT "+QuoteString(s.Subject)))
		optional(p, " ID ", s.ID)
		optional(p, " TIMEOUT ", s.Timeout)
	default:
		p.command(s)
	}
}

// command writes the statements that define nothing.
func (p *printer) command(s Statement) {
	switch s := s.(type) {
	case *Show:
		p.put("SHOW ", s.What, when(s.Extended, " EXTENDED"))
	case *Describe:
		p.put("DESCRIBE ", Quote(s.Name), when(s.Extended, " EXTENDED"))
	case *DescribeAll:
		p.put("DESCRIBE ", s.Kind, "S", when(s.Extended, " EXTENDED"))
	case *DescribeFunction:
		p.put("DESCRIBE FUNCTION ", Quote(s.Name))
	case *DescribeConnector:
		p.put("DESCRIBE CONNECTOR ", Quote(s.Name))
	case *Explain:
		p.put("EXPLAIN ", when(s.Statement == nil, Quote(s.QueryID)))
		p.statement(s.Statement)
	case *Print:
		p.put("PRINT ", QuoteString(s.Topic), when(s.FromBeginning, " FROM BEGINNING"))
		p.putIf(s.Interval > 1, " INTERVAL ", s.Interval)
		optional(p, " LIMIT ", s.Limit)
	case *Control:
		p.put(s.Action, " ", when(s.All, "ALL"), when(!s.All, Quote(s.QueryID)))
	case *Set:
		p.put("SET ", QuoteString(s.Name), " = ", QuoteString(s.Value))
	case *Unset:
		p.put("UNSET ", QuoteString(s.Name))
	case *AlterSystem:
		p.put("ALTER SYSTEM ", QuoteString(s.Name), " = ", QuoteString(s.Value))
	case *Define:
		p.put("DEFINE ", s.Name, " = ", QuoteString(s.Value))
	case *Undefine:
		p.put("UNDEFINE ", s.Name)
	case *RunScript:
		p.put("RUN SCRIPT ", QuoteString(s.Path))
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func optional[T any](p *printer, prefix string, value *T) {
	if value != nil {
		p.put(prefix, *value)
	}
}

// parenthesized writes nothing for no items.
func parenthesized[T any](p *printer, prefix string, items []T, each func(T)) {
	p.putIf(len(items) > 0, prefix, "(")
	list(p, items, each)
	p.putIf(len(items) > 0, ")")
}

// value writes e where the grammar has no room for a bare condition.
func (p *printer) value(e Expr) { p.operand(e, precSum) }

func (p *printer) with(properties []Property) {
	parenthesized(p, " WITH ", properties, func(property Property) {
		name := Quote(property.Name)
		if name != property.Name {
			name = QuoteString(property.Name)
		}
		p.put(name, "=", property.Value)
	})
}

func (p *printer) create(c *Create) {
	p.put("CREATE ", when(c.OrReplace, "OR REPLACE "), when(c.Source, "SOURCE "), c.Kind, " ", when(c.IfNotExists, "IF NOT EXISTS "), Quote(c.Name))
	parenthesized(p, " ", c.Columns, func(column ColumnDef) {
		p.put(Quote(column.Name), " ", column.Type)
		p.putIf(column.Constraint != "", " ", column.Constraint)
		p.putIf(column.Constraint == Header, "(", QuoteString(column.HeaderKey), ")")
	})
	p.with(c.With)
	if c.As != nil {
		p.put(" AS ")
		p.query(c.As)
	}
}

func (p *printer) query(q *Query) {
	p.put("SELECT ")
	list(p, q.Select, p.selectItem)
	p.put(" FROM ")
	p.relation(q.From)
	for _, join := range q.Joins {
		p.put(" ", join.Kind, " JOIN ")
		p.relation(join.Right)
		if w := join.Within; w != nil {
			p.put(" WITHIN (", w.Before, ", ", w.After, ")")
			optional(p, " GRACE PERIOD ", w.Grace)
		}
		p.put(" ON ", join.On)
	}
	if w := q.Window; w != nil {
		p.put(" WINDOW ", w.Kind, " (", when(w.Kind != "SESSION", "SIZE "), w.Size)
		optional(p, ", ADVANCE BY ", w.Advance)
		optional(p, ", RETENTION ", w.Retention)
		optional(p, ", GRACE PERIOD ", w.Grace)
		p.put(")")
	}
	p.putIf(q.Where != nil, " WHERE ", q.Where)
	p.putIf(len(q.GroupBy) > 0, " GROUP BY ")
	list(p, q.GroupBy, p.value)
	p.putIf(len(q.PartitionBy) > 0, " PARTITION BY ")
	list(p, q.PartitionBy, p.value)
	p.putIf(q.Having != nil, " HAVING ", q.Having)
	p.putIf(q.Emit != "", " EMIT ", q.Emit)
	optional(p, " LIMIT ", q.Limit)
}

func (p *printer) selectItem(item SelectItem) {
	switch {
	case !item.Star:
		p.put(item.Expr, when(item.Alias != "", " AS "+Quote(item.Alias)))
	case item.Expr != nil:
		p.operand(item.Expr, precPrimary)
		p.put("->*")
	default:
		p.put(when(item.Source != "", Quote(item.Source)+"."), "*")
	}
}

func (p *printer) relation(r Relation) {
	p.put(Quote(r.Name), when(r.Alias != "", " AS "+Quote(r.Alias)))
}
