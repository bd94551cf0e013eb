// Package sqltype holds the types of streaming SQL.
//
// Values are [data.Value]. INTEGER is an int32, BIGINT an int64 and DOUBLE a float64.
// A DECIMAL is a decimal at its type's scale. TIME, DATE and TIMESTAMP are instants: a moment
// of 1970-01-01, a midnight in UTC, and any moment. A STRUCT has its fields by position.
// A value of any type may be null.
package sqltype

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds. The numeric ones are in the order in which they widen.
const (
	// Null is the type of a bare NULL. No column has it.
	Null Kind = iota
	Boolean
	Int
	BigInt
	Decimal
	Double
	String
	Bytes
	Time
	Date
	Timestamp
	Array
	Map
	Struct
)

var kindNames = [...]string{
	"NULL", "BOOLEAN", "INTEGER", "BIGINT", "DECIMAL", "DOUBLE", "STRING", "BYTES",
	"TIME", "DATE", "TIMESTAMP", "ARRAY", "MAP", "STRUCT",
}

// String returns the kind's name in SQL.
func (k Kind) String() string { return kindNames[k] }

// IsNumber reports whether k is INTEGER, BIGINT, DECIMAL or DOUBLE.
func (k Kind) IsNumber() bool { return k >= Int && k <= Double }

// IsTemporal reports whether k is TIME, DATE or TIMESTAMP.
func (k Kind) IsTemporal() bool { return k >= Time && k <= Timestamp }

// IsContainer reports whether k is ARRAY, MAP or STRUCT.
func (k Kind) IsContainer() bool { return k >= Array }

// Type is a SQL type. It is used by pointer, never changed, and compared with Equal.
// encoding/json writes and reads it in the form that the catalog stores.
type Type struct {
	Kind      Kind    `json:"kind"`
	Precision int     `json:"precision,omitempty"` // of a DECIMAL
	Scale     int     `json:"scale,omitempty"`     // of a DECIMAL
	Key       *Type   `json:"key,omitempty"`       // of a MAP
	Elem      *Type   `json:"elem,omitempty"`      // an ARRAY's items, a MAP's values
	Fields    []Field `json:"fields,omitempty"`    // of a STRUCT
}

// Field is a member of a STRUCT.
type Field struct {
	Name string `json:"name"`
	Type *Type  `json:"type"`
}

// The types that have no parameters.
var (
	NullType      = &Type{Kind: Null}
	BooleanType   = &Type{Kind: Boolean}
	IntType       = &Type{Kind: Int}
	BigIntType    = &Type{Kind: BigInt}
	DoubleType    = &Type{Kind: Double}
	StringType    = &Type{Kind: String}
	BytesType     = &Type{Kind: Bytes}
	TimeType      = &Type{Kind: Time}
	DateType      = &Type{Kind: Date}
	TimestampType = &Type{Kind: Timestamp}
)

// Primitive returns the type without parameters that an upper-case name, such as VARCHAR, stands for.
func Primitive(name string) (*Type, bool) {
	switch name {
	case "INT":
		return IntType, true
	case "VARCHAR":
		return StringType, true
	}
	for _, t := range []*Type{BooleanType, IntType, BigIntType, DoubleType, StringType, BytesType, TimeType, DateType, TimestampType} {
		if t.Kind.String() == name {
			return t, true
		}
	}
	return nil, false
}

// DecimalOf returns DECIMAL(precision, scale). Use [CheckDecimal] on numbers that a user wrote.
func DecimalOf(precision, scale int) *Type {
	return &Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// MaxPrecision is the most digits that a DECIMAL may be declared with.
const MaxPrecision = 10_000

// CheckDecimal says what is wrong with the parameters of a DECIMAL, if anything is.
func CheckDecimal(precision, scale int) error {
	switch {
	case precision < 1 || precision > MaxPrecision:
		return fmt.Errorf("the precision of a DECIMAL must be from 1 to %d, not %d", MaxPrecision, precision)
	case scale < 0 || scale > precision:
		return fmt.Errorf("the scale of a DECIMAL must be from 0 to its precision of %d, not %d", precision, scale)
	default:
		return nil
	}
}

// ArrayOf returns ARRAY<elem>.
func ArrayOf(elem *Type) *Type { return &Type{Kind: Array, Elem: elem} }

// MapOf returns MAP<key, elem>.
func MapOf(key, elem *Type) *Type { return &Type{Kind: Map, Key: key, Elem: elem} }

// StructOf returns a STRUCT that keeps fields.
func StructOf(fields ...Field) *Type { return &Type{Kind: Struct, Fields: fields} }

// FieldIndex returns the position of the STRUCT's field with exactly that name, or -1.
func (t *Type) FieldIndex(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name })
}

// Equal reports whether t and u are the same type. The order of a STRUCT's fields counts.
func (t *Type) Equal(u *Type) bool {
	if t == u || t == nil || u == nil {
		return t == u
	}
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale && t.Key.Equal(u.Key) && t.Elem.Equal(u.Elem) &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool { return f.Name == g.Name && f.Type.Equal(g.Type) })
}

// Contains reports whether t, or a type at any depth within it, is of kind k.
func (t *Type) Contains(k Kind) bool {
	return t != nil && (t.Kind == k || t.Key.Contains(k) || t.Elem.Contains(k) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(k) }))
}

// String returns the type as ksqlDB prints it, with every field name in backticks.
func (t *Type) String() string { return t.Format(Quote) }

// Quote puts a name in backticks.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Format is String with field names written by name.
func (t *Type) Format(name func(string) string) string {
	var b strings.Builder
	t.format(&b, name)
	return b.String()
}

func (t *Type) format(b *strings.Builder, name func(string) string) {
	b.WriteString(t.Kind.String())
	if t.Kind == Decimal {
		fmt.Fprintf(b, "(%d, %d)", t.Precision, t.Scale)
	}
	if !t.Kind.IsContainer() {
		return
	}
	b.WriteByte('<')
	if t.Key != nil {
		t.Key.format(b, name)
		b.WriteString(", ")
	}
	if t.Elem != nil {
		t.Elem.format(b, name)
	} else if len(t.Fields) == 0 {
		b.WriteByte(' ')
	}
	for i, f := range t.Fields {
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(name(f.Name) + " ")
		f.Type.format(b, name)
	}
	b.WriteByte('>')
}

// Item returns the type of the value at a position in the Items of an ARRAY, a MAP or a STRUCT.
func (t *Type) Item(i int) *Type {
	switch {
	case t.Kind == Struct:
		return t.Fields[i].Type
	case t.Kind == Map && i%2 == 0:
		return t.Key
	default:
		return t.Elem
	}
}
