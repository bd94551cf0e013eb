package syntax

import "time"

// Statement is one statement. Every implementation is a pointer to one of the structs in this file.
// [Format] gives its canonical text.
type Statement interface {
	Position() Pos
	statement()
}

// SourceKind tells a stream from a table.
type SourceKind string

// The kinds of source.
const (
	Stream SourceKind = "STREAM"
	Table  SourceKind = "TABLE"
)

// Query is a SELECT, as a statement of its own or as a part of one.
type Query struct {
	Pos
	Select      []SelectItem
	From        Relation
	Joins       []Join
	Window      *Window
	Where       Expr
	GroupBy     []Expr
	PartitionBy []Expr
	Having      Expr
	Emit        Emit
	Limit       *int
}

// Emit is the word after EMIT, or empty when there is no such clause.
type Emit string

// What a query can emit.
const (
	EmitChanges Emit = "CHANGES"
	EmitFinal   Emit = "FINAL"
)

// SelectItem is Expr [AS Alias], or with Star one of *, Source.* and Expr->*.
type SelectItem struct {
	Pos
	Expr   Expr
	Alias  string
	Star   bool
	Source string
}

// Relation is a stream or table that a query reads. Alias may be empty.
type Relation struct {
	Pos
	Name, Alias string
}

// Join is one JOIN clause. Kind is "INNER", "LEFT", "RIGHT" or "FULL".
type Join struct {
	Pos
	Kind   string
	Right  Relation
	Within *Within
	On     Expr
}

// Within is the window of a join. With one size, Before and After are equal.
type Within struct {
	Before, After Span
	Grace         *Span
}

// Window is a WINDOW clause. Kind is "TUMBLING", "HOPPING" or "SESSION"; the Size of a session is its gap.
type Window struct {
	Pos
	Kind                      string
	Size                      Span
	Advance, Retention, Grace *Span
}

// Span is a length of time.
type Span struct {
	Count int64
	Unit  TimeUnit
}

// Duration returns the length of the span. The parser refuses a span that would overflow.
func (s Span) Duration() time.Duration { return time.Duration(s.Count) * s.Unit.Duration() }

// Duration returns the length of the unit.
func (u TimeUnit) Duration() time.Duration {
	switch u {
	case Seconds:
		return time.Second
	case Minutes:
		return time.Minute
	case Hours:
		return time.Hour
	case Days:
		return 24 * time.Hour
	default:
		return time.Millisecond
	}
}

// Property is one entry of a WITH clause. A Name that was written as a string keeps its case.
type Property struct {
	Pos
	Name  string
	Value *Literal
}

// Constraint says which part of a record a column comes from.
type Constraint string

// The constraints. A column with none is part of the value.
const (
	Key        Constraint = "KEY"
	PrimaryKey Constraint = "PRIMARY KEY"
	Headers    Constraint = "HEADERS"
	Header     Constraint = "HEADER"
)

// ColumnDef declares a column. HeaderKey goes with the constraint [Header].
type ColumnDef struct {
	Pos
	Name       string
	Type       *Type
	Constraint Constraint
	HeaderKey  string
}

// Create is CREATE STREAM or CREATE TABLE: over a topic, or, when As is set, from a query.
type Create struct {
	Pos
	Kind                           SourceKind
	Name                           string
	OrReplace, IfNotExists, Source bool
	Columns                        []ColumnDef
	With                           []Property
	As                             *Query
}

// InsertInto is INSERT INTO Target SELECT.
type InsertInto struct {
	Pos
	Target string
	With   []Property
	Query  *Query
}

// InsertValues is INSERT INTO Target [(Columns)] VALUES (Values).
type InsertValues struct {
	Pos
	Target  string
	Columns []string
	Values  []Expr
}

// Drop is DROP STREAM or DROP TABLE.
type Drop struct {
	Pos
	Kind                  SourceKind
	Name                  string
	IfExists, DeleteTopic bool
}

// Alter is ALTER STREAM or ALTER TABLE, which adds columns.
type Alter struct {
	Pos
	Kind SourceKind
	Name string
	Add  []ColumnDef
}

// CreateType is CREATE TYPE.
type CreateType struct {
	Pos
	Name        string
	IfNotExists bool
	Type        *Type
}

// DropType is DROP TYPE.
type DropType struct {
	Pos
	Name     string
	IfExists bool
}

// CreateConnector is CREATE SOURCE CONNECTOR or CREATE SINK CONNECTOR. Its properties may hold secrets.
type CreateConnector struct {
	Pos
	Name                string
	Source, IfNotExists bool
	With                []Property
}

// DropConnector is DROP CONNECTOR.
type DropConnector struct {
	Pos
	Name     string
	IfExists bool
}

// Listing is what a [Show] lists.
type Listing string

// The listings.
const (
	ShowProperties       Listing = "PROPERTIES"
	ShowTopics           Listing = "TOPICS"
	ShowAllTopics        Listing = "ALL TOPICS"
	ShowStreams          Listing = "STREAMS"
	ShowTables           Listing = "TABLES"
	ShowFunctions        Listing = "FUNCTIONS"
	ShowConnectors       Listing = "CONNECTORS"
	ShowSourceConnectors Listing = "SOURCE CONNECTORS"
	ShowSinkConnectors   Listing = "SINK CONNECTORS"
	ShowConnectorPlugins Listing = "CONNECTOR PLUGINS"
	ShowTypes            Listing = "TYPES"
	ShowVariables        Listing = "VARIABLES"
	ShowQueries          Listing = "QUERIES"
)

// Show is SHOW or LIST.
type Show struct {
	Pos
	What     Listing
	Extended bool
}

// Describe is DESCRIBE of a stream or table.
type Describe struct {
	Pos
	Name     string
	Extended bool
}

// DescribeAll is DESCRIBE STREAMS or DESCRIBE TABLES.
type DescribeAll struct {
	Pos
	Kind     SourceKind
	Extended bool
}

// DescribeFunction is DESCRIBE FUNCTION.
type DescribeFunction struct {
	Pos
	Name string
}

// DescribeConnector is DESCRIBE CONNECTOR.
type DescribeConnector struct {
	Pos
	Name string
}

// Explain is EXPLAIN of a Statement, or, when that is nil, of the running query QueryID.
type Explain struct {
	Pos
	Statement Statement
	QueryID   string
}

// Print is PRINT. Topic keeps its case even when it was not quoted. Interval is at least 1.
type Print struct {
	Pos
	Topic         string
	FromBeginning bool
	Interval      int
	Limit         *int
}

// Action is what a [Control] does.
type Action string

// The actions.
const (
	Terminate Action = "TERMINATE"
	Pause     Action = "PAUSE"
	Resume    Action = "RESUME"
)

// Control is TERMINATE, PAUSE or RESUME, of one query or of all.
type Control struct {
	Pos
	Action  Action
	QueryID string
	All     bool
}

// Set is SET 'Name' = 'Value'.
type Set struct {
	Pos
	Name, Value string
}

// Unset is UNSET 'Name'.
type Unset struct {
	Pos
	Name string
}

// AlterSystem is ALTER SYSTEM 'Name' = 'Value'.
type AlterSystem struct {
	Pos
	Name, Value string
}

// Define is DEFINE Name = 'Value'. Name is as it was written; variables are matched in any case.
type Define struct {
	Pos
	Name, Value string
}

// Undefine is UNDEFINE Name.
type Undefine struct {
	Pos
	Name string
}

// RunScript is RUN SCRIPT 'Path', which a shell carries out itself.
type RunScript struct {
	Pos
	Path string
}

// AssertTopic is ASSERT [NOT EXISTS] TOPIC.
type AssertTopic struct {
	Pos
	Topic     string
	NotExists bool
	With      []Property
	Timeout   *Span
}

// AssertSchema is ASSERT [NOT EXISTS] SCHEMA, with a Subject, an ID or both.
type AssertSchema struct {
	Pos
	Subject   string
	ID        *int
	NotExists bool
	Timeout   *Span
}

func (*Query) statement()             {}
func (*Create) statement()            {}
func (*InsertInto) statement()        {}
func (*InsertValues) statement()      {}
func (*Drop) statement()              {}
func (*Alter) statement()             {}
func (*CreateType) statement()        {}
func (*DropType) statement()          {}
func (*CreateConnector) statement()   {}
func (*DropConnector) statement()     {}
func (*Show) statement()              {}
func (*Describe) statement()          {}
func (*DescribeAll) statement()       {}
func (*DescribeFunction) statement()  {}
func (*DescribeConnector) statement() {}
func (*Explain) statement()           {}
func (*Print) statement()             {}
func (*Control) statement()           {}
func (*Set) statement()               {}
func (*Unset) statement()             {}
func (*AlterSystem) statement()       {}
func (*Define) statement()            {}
func (*Undefine) statement()          {}
func (*RunScript) statement()         {}
func (*AssertTopic) statement()       {}
func (*AssertSchema) statement()      {}
