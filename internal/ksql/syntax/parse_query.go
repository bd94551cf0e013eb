package syntax

import "github.com/millrace-cdc/millrace/internal/ksql/reason"

func (p *parser) query() *Query {
	q := &Query{Pos: p.peek().pos}
	p.expect("SELECT")
	q.Select = oneOrMoreUntil(p, "FROM", p.selectItem)
	q.From = p.relation()
	for join, ok := p.join(); ok; join, ok = p.join() {
		q.Joins = append(q.Joins, join)
	}
	if p.accept("WINDOW") {
		q.Window = p.window()
	}
	if p.accept("WHERE") {
		q.Where = p.wholeExpr()
	}
	q.GroupBy = p.keyList("GROUP BY")
	q.PartitionBy = p.keyList("PARTITION BY")
	if p.accept("HAVING") {
		q.Having = p.wholeExpr()
	}
	if p.accept("EMIT") {
		q.Emit = Emit(p.expect(string(EmitChanges), string(EmitFinal)))
	}
	q.Limit = p.limit()
	return q
}

func (p *parser) limit() *int {
	if p.accept("LIMIT") {
		return new(p.count(0))
	}
	return nil
}

func (p *parser) selectItem() SelectItem {
	item := SelectItem{Pos: p.peek().pos}
	if p.peek().isName() && p.ahead(1).is(".") && p.ahead(2).is("*") {
		item.Source = p.name()
		p.take()
	}
	if item.Star = p.skips("*"); item.Star {
		return item
	}
	item.Expr = p.wholeExpr()
	if item.Star = p.skips("-> *"); !item.Star {
		item.Alias = p.alias(p.name)
	}
	return item
}

func (p *parser) alias(name func() string) string {
	if p.accept("AS") {
		return name()
	}
	if !p.peek().isName() {
		return ""
	}
	p.aliasEnd = p.at + 1
	return name()
}

func (p *parser) relation() Relation {
	r := Relation{Pos: p.peek().pos, Name: p.sourceName()}
	if !p.sees("EMIT") && !p.sees("PARTITION") {
		r.Alias = p.alias(p.sourceName)
	}
	return r
}

func (p *parser) join() (Join, bool) {
	j := Join{Pos: p.peek().pos, Kind: "INNER"}
	switch {
	case p.sees("LEFT") || p.sees("RIGHT") || p.sees("FULL"):
		j.Kind = p.take().text
		p.accept("OUTER")
		p.expect("JOIN")
	case p.skips("INNER"):
		p.expect("JOIN")
	case !p.accept("JOIN"):
		return j, false
	}
	j.Right = p.relation()
	if p.accept("WITHIN") {
		j.Within = p.within()
	}
	p.expect("ON")
	j.On = p.wholeExpr()
	return j, true
}

func (p *parser) within() *Within {
	pair := p.accept("(")
	size := *p.span()
	w := &Within{Before: size, After: size}
	if pair {
		p.expect(",")
		w.After = *p.span()
		p.expect(")")
	}
	w.Grace = p.spanAfter("GRACE PERIOD")
	return w
}

func (p *parser) window() *Window {
	w := &Window{Pos: p.peek().pos}
	if p.peek().isName() && !p.ahead(1).is("(") {
		p.take() // a window may have a name, which means nothing
	}
	w.Kind = p.expect("TUMBLING", "HOPPING", "SESSION")
	p.expect("(")
	if w.Kind != "SESSION" {
		p.expect("SIZE")
	}
	w.Size = *p.span()
	if w.Kind == "HOPPING" {
		p.expect(", ADVANCE BY")
		w.Advance = p.span()
	}
	if p.skips(", RETENTION") {
		w.Retention = p.span()
	}
	if p.accept(",") {
		p.expect("GRACE PERIOD")
		w.Grace = p.span()
	}
	p.expect(")")
	return w
}

// keyList reads a GROUP BY or PARTITION BY clause, whose list may be in parentheses.
func (p *parser) keyList(clause string) []Expr {
	if !p.accept(clause) {
		return nil
	}
	if p.sees("( )") {
		p.failAt(p.peek(), reason.PartitionBy, "%s needs at least one expression", clause)
	}
	if start := p.at; p.skips("(") {
		if keys := oneOrMoreUntil(p, ")", p.wholeExpr); len(keys) > 1 {
			return keys
		}
		p.at = start // the parentheses were those of the first expression
	}
	return separated(p, p.wholeValue)
}
