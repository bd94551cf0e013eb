// Package reason names why a statement is rejected, so that callers and tests can tell without reading the text.
package reason

import (
	"errors"
	"fmt"
)

// Code is one reason to reject a statement.
type Code string

// Reasons in the text.
const (
	Syntax   Code = "syntax"
	Number   Code = "number out of range"
	TooLarge Code = "too large"
	Variable Code = "variable"
	// Unsupported is a valid statement that needs what Millrace does not have.
	Unsupported Code = "unsupported"
)

// Reasons in names.
const (
	UnknownSource   Code = "unknown source"
	UnknownColumn   Code = "unknown column"
	UnknownField    Code = "unknown field"
	UnknownFunction Code = "unknown function"
	UnknownType     Code = "unknown type"
	UnknownTopic    Code = "unknown topic"
	UnknownFormat   Code = "unknown format"
	UnknownProperty Code = "unknown property"
	InvalidName     Code = "invalid name"
	ReservedName    Code = "reserved name"
	Duplicate       Code = "duplicate name"
	Exists          Code = "already exists"
)

// Reasons in expressions.
const (
	NoSignature   Code = "no such signature"
	AmbiguousCall Code = "ambiguous call"
	Cast          Code = "no such cast"
	Comparison    Code = "not comparable"
	CompareNull   Code = "comparison with NULL"
	Arithmetic    Code = "no such arithmetic"
	NoCommonType  Code = "no common type"        // the items of an IN, ARRAY, MAP or CASE do not agree
	BadLiteral    Code = "literal of wrong type" // a constant cannot be read as the type that is needed
	Untyped       Code = "type unknown"          // only NULLs, or an empty constructor
	NotBoolean    Code = "not a condition"
	Operand       Code = "wrong operand" // of a subscript, ->, LIKE or sign
	Lambda        Code = "lambda"
	InvalidType   Code = "invalid type" // such as DECIMAL(2, 3)
	Misplaced     Code = "misplaced"    // a function or clause where it cannot stand
)

// Reasons in formats and schemas.
const (
	FormatType     Code = "type unfit for format"
	FormatColumns  Code = "column count unfit for format"
	FormatName     Code = "name unfit for format"
	MapKey         Code = "map in key"
	Wrapping       Code = "wrapping"
	NoSchema       Code = "no schema in registry"
	SchemaID       Code = "schema id misused"
	SchemaMismatch Code = "columns differ from registered schema"
)

// Reasons in definitions and queries.
const (
	MissingProperty  Code = "missing property"
	InvalidProperty  Code = "invalid property"
	PropertyConflict Code = "conflicting properties"
	TopicMismatch    Code = "topic differs"
	NoColumns        Code = "no columns"
	NoValueColumns   Code = "no value columns"
	PrimaryKey       Code = "primary key"
	HeaderColumn     Code = "header column"
	TimestampColumn  Code = "timestamp column"
	KeyNotSelected   Code = "key not selected"
	KeySelectedTwice Code = "key selected twice"
	PartitionBy      Code = "partition by"
	SinkMismatch     Code = "query differs from its sink"
	WrongKind        Code = "wrong kind of source"
	ReadOnly         Code = "read-only"
	InUse            Code = "in use"
	Upgrade          Code = "incompatible replacement"
	InsertValues     Code = "values do not fit"
)

// Error is a rejection with its reason.
type Error struct {
	Code Code
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Reason returns the code. Errors of other types can have a reason by having this method.
func (e *Error) Reason() Code { return e.Code }

// Errorf is [fmt.Errorf] with a reason.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Err: fmt.Errorf(format, args...)}
}

// Of returns the outermost reason in err, or "" if it has none.
func Of(err error) Code {
	var reasoned interface{ Reason() Code }
	if errors.As(err, &reasoned) {
		return reasoned.Reason()
	}
	return ""
}
