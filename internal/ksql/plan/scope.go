package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// The pseudo-columns, whose slots come before those of a source's columns.
const (
	timeSlot = iota
	partitionSlot
	offsetSlot
	firstColumnSlot
)

func pseudoColumns() []Column {
	return []Column{
		{Name: "ROWTIME", Type: sqltype.BigIntType}, {Name: "ROWPARTITION", Type: sqltype.IntType}, {Name: "ROWOFFSET", Type: sqltype.BigIntType},
	}
}

func isReserved(name string) bool {
	return indexOf(pseudoColumns(), name) >= 0 || name == "WINDOWSTART" || name == "WINDOWEND"
}

func reservedName(name string) error {
	return reason.Errorf(reason.ReservedName, "%s is the name of a pseudo-column, so no other column can have it: choose another", name)
}

// relation is a source as a query's expressions see it.
type relation struct {
	source *Source
	alias  string
	// slots holds the pseudo-columns, the source's columns, and then what steps compute, in their places in a row.
	slots  []Column
	byName map[string]int
}

func newRelation(source *Source, alias string) relation {
	r := relation{source, cmp.Or(alias, source.Name), slices.Concat(pseudoColumns(), source.Columns), map[string]int{}}
	for slot, column := range r.slots {
		r.byName[column.Name] = slot
	}
	return r
}

func (r *relation) checkQualifier(qualifier string) error {
	if qualifier == "" || qualifier == r.alias {
		return nil
	}
	if qualifier == r.source.Name {
		return reason.Errorf(reason.UnknownColumn, "%s has an alias in this query: write %s before the dot", syntax.Quote(qualifier), syntax.Quote(r.alias))
	}
	hint := "the query reads " + syntax.Quote(r.alias)
	if slot, found := r.byName[qualifier]; found && r.slots[slot].Type.Kind == sqltype.Struct {
		hint = "for a field of that column, write -> in place of the dot"
	}
	return reason.Errorf(reason.UnknownSource, "%s is no stream or alias of this query: %s", syntax.Quote(qualifier), hint)
}

func (r *relation) resolve(c *syntax.Column) (expr.Column, error) {
	if err := r.checkQualifier(c.Source); err != nil {
		return expr.Column{}, err
	}
	slot, found := r.byName[c.Name]
	if !found {
		hint := suggest(c.Name, names(slices.Concat(r.source.Columns, pseudoColumns())))
		if c.Source == "" && c.Name != strings.ToUpper(c.Name) { // it was in quotes
			hint = " (a string is written in single quotes)" + hint
		}
		return expr.Column{}, reason.Errorf(reason.UnknownColumn, "%s has no column %s%s", syntax.Quote(r.source.Name), syntax.Quote(c.Name), hint)
	}
	return expr.Column{Slot: slot, Type: r.slots[slot].Type}, nil
}

// addSlot makes room in the row for a value that a step computes.
func (r *relation) addSlot(name string, t *sqltype.Type) expr.Column {
	r.slots = append(r.slots, Column{Name: name, Type: t})
	return expr.Column{Slot: len(r.slots) - 1, Type: t}
}

// identity is text that is equal for expressions that differ only in whether they name the relation.
func (r *relation) identity(e syntax.Expr) string {
	return syntax.Rewrite(e, func(e syntax.Expr) syntax.Expr {
		if c, ok := e.(*syntax.Column); ok && c.Source == r.alias {
			return &syntax.Column{Name: c.Name}
		}
		return nil
	}).String()
}

// namer names the columns that have no alias, as ksqlDB does: a struct's field after itself and
// anything else KSQL_COL_n, with the lowest number that no column of the source and no earlier name has.
type namer struct {
	taken map[numbered]bool
	next  map[string]int
}

type numbered struct {
	stem   string
	number int
}

func splitNumber(name string) numbered {
	if i := strings.LastIndexByte(name, '_'); i >= 0 {
		if n, err := strconv.ParseUint(name[i+1:], 10, 31); err == nil {
			return numbered{name[:i], int(n)}
		}
	}
	return numbered{name, 0}
}

func newNamer(source *Source) *namer {
	n := &namer{map[numbered]bool{}, map[string]int{}}
	for _, column := range source.Columns {
		n.taken[splitNumber(column.Name)] = true
	}
	return n
}

func (n *namer) name(e syntax.Expr) string {
	const generated = "KSQL_COL"
	stem := generated
	switch e := e.(type) {
	case *syntax.Column:
		return e.Name
	case *syntax.Field:
		stem = splitNumber(e.Name).stem
	}
	number := n.next[stem]
	for n.taken[numbered{stem, number}] {
		number++
	}
	n.next[stem] = number + 1
	if number == 0 && stem != generated {
		return stem
	}
	return stem + "_" + strconv.Itoa(number)
}
