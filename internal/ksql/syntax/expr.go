// Package syntax reads and prints ksqlDB's SQL. It knows the grammar and nothing of meaning: whether a stream,
// a column, a type or a function exists is for the planner to say.
//
// Names in the tree are already folded: a bare name is in upper case, and a quoted one is as it was written.
// Trees are not changed after parsing; [Rewrite] returns a new one.
package syntax

// Pos is a place in the text. Lines and columns count from 1, columns in characters. The zero Pos is no place.
type Pos struct{ Line, Column int }

// Position returns p, so that every node that embeds a Pos can say where it starts.
func (p Pos) Position() Pos { return p }

// Expr is an expression. Every implementation is a pointer to one of the structs in this file.
// Parentheses leave no node. String gives the canonical text, which is equal for equal expressions.
type Expr interface {
	Position() Pos
	String() string
	expr()
}

// LiteralKind is the type of a literal, as its spelling decides it.
type LiteralKind uint8

// The kinds of literal.
const (
	NullLiteral    LiteralKind = iota
	BooleanLiteral             // Text is "true" or "false"
	IntegerLiteral             // fits 32 bits
	BigintLiteral              // fits 64 bits and not 32
	DecimalLiteral             // has a point and no exponent: "1.50", "-.5", "1."
	DoubleLiteral              // has an exponent, and is finite
	StringLiteral              // Text is the content, without quotes or escapes
)

// Literal is a constant. A minus sign before a number is part of its Text.
type Literal struct {
	Pos
	Kind LiteralKind
	Text string
}

// TypedLiteral is a type's name before a string, as in TIME '10:00:00'.
type TypedLiteral struct {
	Pos
	Type, Text string
}

// Column is a column, or a parameter of an enclosing [Lambda], which hides a column of its name.
// Source is the stream or alias before the dot, if any.
type Column struct {
	Pos
	Source, Name string
}

// Field is Base->Name.
type Field struct {
	Pos
	Base Expr
	Name string
}

// Subscript is Base[Index].
type Subscript struct {
	Pos
	Base, Index Expr
}

// Op is an operator, in its canonical spelling.
type Op string

// The operators.
const (
	Add            Op = "+"
	Subtract       Op = "-"
	Multiply       Op = "*"
	Divide         Op = "/"
	Modulo         Op = "%"
	Equal          Op = "="
	NotEqual       Op = "<>"
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
	Distinct       Op = "IS DISTINCT FROM"
	NotDistinct    Op = "IS NOT DISTINCT FROM"
	And            Op = "AND"
	Or             Op = "OR"
)

// Sign is +Operand or -Operand.
type Sign struct {
	Pos
	Op      Op // Add or Subtract
	Operand Expr
}

// Arithmetic is + - * / or %. The || operator is parsed as a [Call] of CONCAT.
type Arithmetic struct {
	Pos
	Op          Op
	Left, Right Expr
}

// Comparison is = <> < <= > >= or IS [NOT] DISTINCT FROM.
type Comparison struct {
	Pos
	Op          Op
	Left, Right Expr
}

// Logical is AND or OR.
type Logical struct {
	Pos
	Op          Op
	Left, Right Expr
}

// Not is NOT Operand. NOT BETWEEN, NOT IN, NOT LIKE and IS NOT NULL are parsed as a Not around the positive form.
type Not struct {
	Pos
	Operand Expr
}

// IsNull is Operand IS NULL.
type IsNull struct {
	Pos
	Operand Expr
}

// Between is Operand BETWEEN Low AND High.
type Between struct {
	Pos
	Operand, Low, High Expr
}

// In is Operand IN (List).
type In struct {
	Pos
	Operand Expr
	List    []Expr
}

// Like is Operand LIKE Pattern [ESCAPE 'c']. Escape is 0 when there is none.
type Like struct {
	Pos
	Operand, Pattern Expr
	Escape           rune
}

// Case is CASE [Operand] WHEN ... [ELSE Else] END. Operand and Else may be nil.
type Case struct {
	Pos
	Operand Expr
	Whens   []When
	Else    Expr
}

// When is one branch of a [Case].
type When struct{ Condition, Result Expr }

// Cast is CAST(Operand AS Type).
type Cast struct {
	Pos
	Operand Expr
	Type    *Type
}

// AtTimeZone is Operand AT TIME ZONE 'Zone'.
type AtTimeZone struct {
	Pos
	Operand Expr
	Zone    string
}

// Array is ARRAY[Items].
type Array struct {
	Pos
	Items []Expr
}

// Map is MAP(key := value, ...).
type Map struct {
	Pos
	Entries []MapEntry
}

// MapEntry is one entry of a [Map].
type MapEntry struct{ Key, Value Expr }

// Struct is STRUCT(name := value, ...).
type Struct struct {
	Pos
	Fields []StructField
}

// StructField is one field of a [Struct].
type StructField struct {
	Name  string
	Value Expr
}

// Call is a call of a function. Name is in upper case however it was written. Star is set for NAME(*).
type Call struct {
	Pos
	Name string
	Args []Expr
	Star bool
}

// Lambda is (Params) => Body. It appears only among the last arguments of a [Call].
type Lambda struct {
	Pos
	Params []string
	Body   Expr
}

// TimeUnit is a unit of time, in the plural.
type TimeUnit string

// The units of time.
const (
	Milliseconds TimeUnit = "MILLISECONDS"
	Seconds      TimeUnit = "SECONDS"
	Minutes      TimeUnit = "MINUTES"
	Hours        TimeUnit = "HOURS"
	Days         TimeUnit = "DAYS"
)

// Unit is a unit of time as an argument of a [Call]: TIMESTAMPADD(DAYS, 1, T).
// The singulars DAY, HOUR, MINUTE and SECOND are not reserved, and are parsed as a [Column].
type Unit struct {
	Pos
	Unit TimeUnit
}

// Type is a type as it was written.
//
// Name is "ARRAY" (with Elem), "MAP" (Key and Elem), "STRUCT" (Fields), "DECIMAL" (Precision and Scale), or any other
// name, folded: a primitive such as "INT" or "VARCHAR", or a type made by CREATE TYPE. Parameters of other names,
// as in VARCHAR(STRING), are dropped.
type Type struct {
	Pos
	Name             string
	Key, Elem        *Type
	Fields           []TypeField
	Precision, Scale int
}

// TypeField is one field of a STRUCT [Type].
type TypeField struct {
	Name string
	Type *Type
}

func (*Literal) expr()      {}
func (*TypedLiteral) expr() {}
func (*Column) expr()       {}
func (*Field) expr()        {}
func (*Subscript) expr()    {}
func (*Sign) expr()         {}
func (*Arithmetic) expr()   {}
func (*Comparison) expr()   {}
func (*Logical) expr()      {}
func (*Not) expr()          {}
func (*IsNull) expr()       {}
func (*Between) expr()      {}
func (*In) expr()           {}
func (*Like) expr()         {}
func (*Case) expr()         {}
func (*Cast) expr()         {}
func (*AtTimeZone) expr()   {}
func (*Array) expr()        {}
func (*Map) expr()          {}
func (*Struct) expr()       {}
func (*Call) expr()         {}
func (*Lambda) expr()       {}
func (*Unit) expr()         {}
