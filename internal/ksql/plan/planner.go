// Package plan gives statements their meaning.
//
// A [Planner] checks a statement against a [Catalog] and returns its [Effect]; it changes nothing itself.
// A query becomes a [Plan], a tree of steps that is type-checked and compiled once, and a [Runner] passes records
// through it. The package has no Kafka client: whoever calls it reads, writes and stores.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// Topic is what the planner knows of a topic, or asks of a new one. A zero number is not known, or left to the broker.
type Topic struct {
	Name                 string
	Partitions, Replicas int
	// RetentionMillis is -1 for no limit.
	RetentionMillis int64
	// ReadOnly marks one of the server's own topics, which no statement may write to or delete.
	ReadOnly bool
}

// Topics is the planner's view of Kafka.
type Topics interface {
	Describe(ctx context.Context, name string) (topic Topic, exists bool, err error)
	// Names is called only to suggest a topic in place of one that is missing.
	Names(ctx context.Context) ([]string, error)
}

// Planner plans statements for one state of the catalog and one session's settings.
type Planner struct {
	Catalog  *Catalog
	Topics   Topics
	Registry *format.Registry // nil if the server has none
	Settings Settings
}

// Effect is what must be done to carry out a statement, in the order of its fields. Most are empty for any one statement.
type Effect struct {
	// CreateTopic is a topic that does not exist yet.
	CreateTopic *Topic
	// Schemas are for [format.Registry.Register].
	Schemas []Schema
	// Record is to be produced. Its key picks the partition.
	Record *data.Origin
	// Catalog is the catalog after the statement. It is the planner's own if nothing changes.
	Catalog *Catalog
	// Stop holds the ids of queries that end for good.
	Stop []string
	// Start is a query to start. If the old catalog has its id, it takes the place and the position of that one.
	Start *Query
	// DeleteTopic asks for the topic of Source, and its subjects, to be deleted.
	DeleteTopic bool

	// Source is the source that is created, changed or dropped.
	Source *Source
	// Message tells the user what was done.
	Message  string
	Warnings []string
}

// Schema is a schema to register.
type Schema struct {
	Part       format.Part
	OnlyIfNone bool
}

// Apply plans CREATE, ALTER and DROP of a stream, CREATE and DROP of a type, INSERT INTO and INSERT VALUES.
// An error that has a [reason.Code] is a fault of the statement; others come from Kafka or the registry.
func (p *Planner) Apply(ctx context.Context, statement syntax.Statement) (*Effect, error) {
	switch s := statement.(type) {
	case *syntax.Create:
		return p.create(ctx, s)
	case *syntax.InsertInto:
		return p.insertInto(ctx, s)
	case *syntax.InsertValues:
		return p.insertValues(ctx, s)
	case *syntax.Alter:
		return p.alter(s)
	case *syntax.Drop:
		return p.drop(ctx, s)
	case *syntax.CreateType:
		return p.createType(s)
	case *syntax.DropType:
		return p.dropType(s)
	case *syntax.RunScript:
		return nil, reason.Errorf(reason.Syntax, "RUN SCRIPT is a command of the shell, not SQL: use millrace sql -f")
	default:
		return nil, reason.Errorf(reason.Misplaced, "the statement neither defines anything nor writes to a stream")
	}
}

// Select compiles a push or pull query, whose rows go to a client.
func (p *Planner) Select(q *syntax.Query) (*Plan, error) {
	b, err := p.newBuilder(q)
	if err != nil {
		return nil, err
	}
	return b.toClient()
}

// Explain compiles a query, or the query of a CREATE ... AS or INSERT INTO, without any effect.
func (p *Planner) Explain(ctx context.Context, statement syntax.Statement) (*Plan, error) {
	switch s := statement.(type) {
	case *syntax.Query:
		return p.Select(s)
	case *syntax.Create, *syntax.InsertInto:
		effect, err := p.Apply(ctx, s)
		if err != nil {
			return nil, err
		}
		if effect.Start != nil {
			return effect.Start.Compile()
		}
	}
	return nil, reason.Errorf(reason.Misplaced, "the statement starts no query, so there is nothing to explain")
}

func (p *Planner) unchanged(format string, args ...any) *Effect {
	message := fmt.Sprintf(format, args...)
	return &Effect{Catalog: p.Catalog, Message: message, Warnings: []string{message}}
}

func unsupported(what string) error {
	return reason.Errorf(reason.Unsupported, "%s is not supported: Millrace runs only queries on streams that need no state", what)
}

func (p *Planner) resolveType(t *syntax.Type) (*sqltype.Type, error) {
	return expr.ResolveType(t, p.typeScope())
}

func (p *Planner) typeScope() expr.Scope {
	return expr.Scope{Type: func(name string) (*sqltype.Type, bool) {
		t, found := p.Catalog.Types[name]
		return t, found
	}}
}

func (p *Planner) createType(s *syntax.CreateType) (*Effect, error) {
	t, err := p.resolveType(s.Type)
	if err := cmp.Or(err, checkTypeSize(t)); err != nil {
		return nil, err
	}
	name := syntax.Quote(s.Name)
	old, exists := p.Catalog.Types[s.Name]
	switch _, primitive := sqltype.Primitive(s.Name); {
	case primitive || slices.Contains([]string{"ARRAY", "MAP", "STRUCT", "DECIMAL"}, s.Name):
		return nil, reason.Errorf(reason.ReservedName, "%s is a built-in type: choose another name", name)
	case exists && s.IfNotExists:
		return p.unchanged("Type %s already exists, as %s.", name, old), nil
	case exists:
		return nil, reason.Errorf(reason.Exists, "the type %s already exists, as %s: drop it first", name, old)
	}
	return &Effect{Catalog: p.Catalog.withType(s.Name, t), Message: fmt.Sprintf("Type %s created, as %s.", name, t)}, nil
}

func (p *Planner) dropType(s *syntax.DropType) (*Effect, error) {
	name := syntax.Quote(s.Name)
	switch {
	case p.Catalog.Types[s.Name] != nil:
		return &Effect{Catalog: p.Catalog.withType(s.Name, nil), Message: "Type " + name + " dropped."}, nil
	case s.IfExists:
		return p.unchanged("Type %s does not exist.", name), nil
	default:
		return nil, reason.Errorf(reason.UnknownType, "there is no type %s%s", name, suggest(s.Name, slices.Sorted(maps.Keys(p.Catalog.Types))))
	}
}
