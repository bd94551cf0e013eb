package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/plugin"
)

// Catalog is what has been defined. It is never changed: a statement gives a new one. The zero Catalog is empty.
//
// It is plain data that encoding/json writes and reads, and the names in its tags are a stored format.
// Everything in it is resolved, so that its meaning depends on no registry and no default.
type Catalog struct {
	Sources map[string]*Source       `json:"sources,omitempty"`
	Types   map[string]*sqltype.Type `json:"types,omitempty"`
	Queries map[string]*Query        `json:"queries,omitempty"`
	// NextQuery numbers the next query, so that no generated id is used twice.
	NextQuery int `json:"nextQuery,omitempty"`
}

// Source is a stream: a topic, and how its records are read as rows.
type Source struct {
	Name        string            `json:"name"`
	Kind        syntax.SourceKind `json:"kind"`
	Columns     []Column          `json:"columns"`
	Topic       string            `json:"topic"`
	KeyFormat   Format            `json:"keyFormat"`
	ValueFormat Format            `json:"valueFormat"`
	Timestamp   Timestamp         `json:"timestamp,omitzero"`
	// ReadOnly is set by CREATE SOURCE STREAM.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Derived is set if a query defined the columns.
	Derived bool `json:"derived,omitempty"`
	// Connector is the connector that is said to feed the topic. It is only shown.
	Connector string `json:"connector,omitempty"`
	// SQL is the canonical text of the statements that defined the source. It is only shown.
	SQL string `json:"sql"`
}

// Format is the format of a source's keys or values.
type Format struct {
	format.Spec
	// InferredFrom is the id of the schema that gave the columns, if the statement named neither them nor an id.
	// Inserted records are written in it, so that the subject keeps its field names and equal keys have equal bytes.
	InferredFrom int `json:"inferredFrom,omitempty"`
}

// Timestamp names the column that gives a row its time. The zero Timestamp leaves the record's own.
type Timestamp struct {
	Column string `json:"column"`
	Format string `json:"format,omitempty"`
}

// Role is the part of a record that a column comes from.
type Role string

// The roles.
const (
	Value   Role = "value"
	Key     Role = "key"
	Headers Role = "headers" // all of them
	Header  Role = "header"  // the last one named HeaderKey
)

// Column is a column of a source, or of a query's result.
type Column struct {
	Name      string        `json:"name"`
	Type      *sqltype.Type `json:"type"`
	Role      Role          `json:"role"`
	HeaderKey string        `json:"headerKey,omitempty"`
}

// String returns the column as it is declared.
func (c Column) String() string {
	text := sqltype.Quote(c.Name) + " " + c.Type.String()
	switch c.Role {
	case Value:
		return text
	case Header:
		return text + " HEADER(" + syntax.QuoteString(c.HeaderKey) + ")"
	default:
		return text + " " + strings.ToUpper(string(c.Role))
	}
}

// Query is a persistent query. It holds its sources and types as they were when it was made,
// so that it means the same whatever is later done to them.
type Query struct {
	ID string `json:"id"`
	// SQL is the canonical text of its CREATE ... AS or INSERT INTO.
	SQL    string                   `json:"sql"`
	Inputs []*Source                `json:"inputs"`
	Sink   *Source                  `json:"sink"`
	Types  map[string]*sqltype.Type `json:"types,omitempty"`
	// Insert is set if the query adds to a sink that it did not define.
	Insert bool `json:"insert,omitempty"`
	// FailOnBadTimestamp stops the query at a record whose timestamp column gives no time.
	FailOnBadTimestamp bool `json:"failOnBadTimestamp,omitempty"`
}

// Source finds a source. Its error names the nearest one.
func (c *Catalog) Source(name string) (*Source, error) {
	if s, found := c.Sources[name]; found {
		return s, nil
	}
	return nil, reason.Errorf(reason.UnknownSource, "there is no stream %s%s", syntax.Quote(name), suggest(name, slices.Sorted(maps.Keys(c.Sources))))
}

// Readers returns the queries that read a source, in order of id.
func (c *Catalog) Readers(source string) []*Query {
	return c.queries(func(q *Query) bool {
		return slices.ContainsFunc(q.Inputs, func(s *Source) bool { return s.Name == source })
	})
}

// Writers returns the queries that write to a source, in order of id.
func (c *Catalog) Writers(source string) []*Query {
	return c.queries(func(q *Query) bool { return q.Sink.Name == source })
}

func (c *Catalog) queries(keep func(*Query) bool) []*Query {
	var found []*Query
	for _, id := range slices.Sorted(maps.Keys(c.Queries)) {
		if keep(c.Queries[id]) {
			found = append(found, c.Queries[id])
		}
	}
	return found
}

// Without returns the catalog after the queries of those ids are terminated.
func (c *Catalog) Without(ids ...string) *Catalog {
	next := *c
	for _, id := range ids {
		next.Queries = put(next.Queries, id, nil)
	}
	return &next
}

func (c *Catalog) withSource(name string, s *Source) *Catalog {
	next := *c
	next.Sources = put(c.Sources, name, s)
	return &next
}

func (c *Catalog) withType(name string, t *sqltype.Type) *Catalog {
	next := *c
	next.Types = put(c.Types, name, t)
	return &next
}

func (c *Catalog) withQuery(q *Query) *Catalog {
	next := *c
	next.Queries = put(c.Queries, q.ID, q)
	if c.Queries[q.ID] == nil {
		next.NextQuery++
	}
	return &next
}

// put returns a copy of m in which name is set, or removed if value is nil.
func put[T any](m map[string]*T, name string, value *T) map[string]*T {
	next := map[string]*T{name: value}
	for key, old := range m {
		if key != name {
			next[key] = old
		}
	}
	if value == nil {
		delete(next, name)
	}
	return next
}

// KeyPart describes the keys of the source's topic.
func (s *Source) KeyPart() format.Part {
	return format.Part{Spec: s.KeyFormat.Spec, Topic: s.Topic, Key: true, Columns: fields(s.Columns, Key)}
}

// ValuePart describes the values of the source's topic.
func (s *Source) ValuePart() format.Part {
	return format.Part{Spec: s.ValueFormat.Spec, Topic: s.Topic, Columns: fields(s.Columns, Value)}
}

func (s *Source) hasHeaders() bool {
	return slices.ContainsFunc(s.Columns, Column.isHeader)
}

func (c Column) isHeader() bool { return c.Role == Header || c.Role == Headers }

func withRole(columns []Column, role Role) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Role != role })
}

func fields(columns []Column, role Role) []sqltype.Field {
	return each(withRole(columns, role), Column.field)
}

func (c Column) field() sqltype.Field { return sqltype.Field{Name: c.Name, Type: c.Type} }

func names(columns []Column) []string { return each(columns, func(c Column) string { return c.Name }) }

func indexOf(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func joined[T fmt.Stringer](items []T) string { return strings.Join(each(items, T.String), ", ") }

// suggest ends a message about an unknown name with the nearest known one, if any is near.
func suggest(name string, known []string) string {
	near := plugin.Nearest(name, known)
	switch {
	case near == "":
		return ""
	case strings.EqualFold(near, name):
		return fmt.Sprintf(". Did you mean %s? A name is read in upper case unless it is in backticks", syntax.Quote(near))
	default:
		return fmt.Sprintf(". Did you mean %s?", syntax.Quote(near))
	}
}
