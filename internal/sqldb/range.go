package sqldb

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Range is some of a relation's rows, by their keys.
type Range struct {
	Relation
	Keys
	// After leaves out that key and all below it.
	After *Key
	// Before leaves out that stamp and all above it.
	Before *time.Time
	// Through leaves out all above it. Of a key with a stamp, only the stamp counts.
	Through *Key
	// Suffix is the user's SQL for the end of a scan, and Limit that for the end of ProbeCeiling.
	Suffix, Limit string
}

// Probe is a question about a range whose answer is a key: a stamp if the keys have one, and otherwise an id.
type Probe uint8

// The probes.
const (
	// ProbeCeiling finds the highest key.
	ProbeCeiling Probe = iota
	// ProbeGapless finds how far the ids go on from After without a gap.
	ProbeGapless
	// ProbeNull finds an id, whose value means nothing, if a row of the relation has a NULL key.
	ProbeNull
)

// gaplessRows bounds the work of one ProbeGapless.
const gaplessRows = 100_000

// Syntax is what differs between the dialects' statements.
type Syntax struct {
	// Stamp is the expression that a timestamp column is compared by. Nil means the column itself.
	Stamp func(quotedColumn string) string
	// StampLiteral is a constant to compare it with.
	StampLiteral func(time.Time) string
	// Quote puts a name in quotes. Nil means standard SQL's.
	Quote func(name string) string
	// First cuts a SELECT to its first n rows. Nil means LIMIT.
	First func(statement string, n int) string
	// TableHint follows a table's name.
	TableHint string
	// BareQuery runs a query without keys as it was written, since as a subquery it would be refused or lose its order.
	BareQuery bool
}

func (s Syntax) quote(name string) string {
	if s.Quote == nil {
		return Quote(name)
	}
	return s.Quote(name)
}

func (s Syntax) first(statement string, n int) string {
	if s.First == nil {
		return statement + " LIMIT " + strconv.Itoa(n)
	}
	return s.First(statement, n)
}

// From returns a relation in standard SQL, as it stands after FROM.
func (r Relation) From() string { return Syntax{}.From(r) }

// From returns a relation as it stands after FROM. A query becomes a subquery, so it may have clauses of its own.
func (s Syntax) From(r Relation) string {
	if r.Query == "" {
		return r.Table.join(s.quote) + s.TableHint
	}
	return "(\n" + r.Query + "\n) q" // the query may end in a comment
}

// Select returns the statement that scans a range.
func (s Syntax) Select(r *Range, columns string) string {
	if r.None() && r.Query != "" { // the suffix may go on with the query's last clause
		query := r.Query + "\n" + r.Suffix
		if s.BareQuery {
			return query
		}
		return "SELECT " + columns + " FROM " + s.From(Relation{Query: query})
	}
	statement := "SELECT " + columns + " FROM " + s.From(r.Relation)
	if !r.None() {
		statement += s.where(r) + " ORDER BY " + strings.Join(s.KeyExpressions(r.Keys), ", ") + " ASC"
	}
	return statement + "\n" + r.Suffix
}

// Probe returns a statement whose result is at most one row of one column, NULL for no key.
func (s Syntax) Probe(r *Range, probe Probe) string {
	keys := s.KeyExpressions(r.Keys)
	rows := s.Rows(r)
	switch {
	case probe == ProbeNull:
		return s.first(fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NULL", s.From(r.Relation), strings.Join(keys, " IS NULL OR ")), 1)
	case probe == ProbeGapless: // among distinct ids, the nth is After+n only if none before it is missing
		return fmt.Sprintf("SELECT max(k) FROM (SELECT k, row_number() OVER (ORDER BY k) AS n FROM (%s) ids) ranked WHERE k - n = %d", s.NextIDs(r), r.After.ID)
	case r.Limit != "":
		return fmt.Sprintf("SELECT max(k) FROM (SELECT %s AS k FROM %s ORDER BY 1 %s\n) page", keys[0], rows, r.Limit)
	default:
		return fmt.Sprintf("SELECT max(%s) FROM %s", keys[0], rows)
	}
}

// NextIDs returns a statement for the first distinct ids of a range, in order, as the column k.
func (s Syntax) NextIDs(r *Range) string {
	return s.first(fmt.Sprintf("SELECT DISTINCT %s AS k FROM %s ORDER BY 1", s.quote(r.ID.Name), s.Rows(r)), gaplessRows)
}

// Rows returns what follows FROM in a statement about a range that has keys. It ends in a WHERE clause.
func (s Syntax) Rows(r *Range) string { return s.From(r.Relation) + s.where(r) }

// KeyExpressions returns the stamp and the id, as far as the keys have them.
func (s Syntax) KeyExpressions(k Keys) []string {
	var keys []string
	for _, col := range k.Stamps {
		stamp := s.quote(col.Name)
		if s.Stamp != nil {
			stamp = s.Stamp(stamp)
		}
		keys = append(keys, stamp)
	}
	if len(keys) > 1 {
		keys = []string{"COALESCE(" + strings.Join(keys, ", ") + ")"}
	}
	if k.ID != nil {
		keys = append(keys, s.quote(k.ID.Name))
	}
	return keys
}

// where gives the bounds as constants, so that the planner sees how few rows are new.
func (s Syntax) where(r *Range) string {
	keys := s.KeyExpressions(r.Keys)
	literal := func(k *Key) string {
		if r.Stamped() {
			return s.StampLiteral(k.Stamp)
		}
		return strconv.FormatInt(k.ID, 10)
	}
	var terms []string
	switch {
	case r.After == nil:
		terms = append(terms, keys[0]+" IS NOT NULL")
	case len(keys) == 1:
		terms = append(terms, keys[0]+" > "+literal(r.After))
	case r.After.ID == NoID:
		terms = append(terms, keys[0]+" >= "+literal(r.After))
	default:
		terms = append(terms, fmt.Sprintf("%[1]s >= %[2]s AND (%[1]s > %[2]s OR %[3]s > %[4]d)", keys[0], literal(r.After), keys[1], r.After.ID))
	}
	if len(keys) > 1 {
		terms = append(terms, keys[1]+" IS NOT NULL")
	}
	if r.Before != nil {
		terms = append(terms, keys[0]+" < "+s.StampLiteral(*r.Before))
	}
	if r.Through != nil {
		terms = append(terms, keys[0]+" <= "+literal(r.Through))
	}
	return " WHERE " + strings.Join(terms, " AND ")
}

// NoID in a key that has a stamp stands before every row with that stamp.
const NoID = math.MinInt64
