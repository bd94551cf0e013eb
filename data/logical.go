package data

import (
	"fmt"
	"strconv"
)

// Logical is one of Connect's own logical types.
type Logical uint8

// The logical types.
const (
	NotLogical Logical = iota
	LogicalDecimal
	LogicalDate
	LogicalTime
	LogicalTimestamp
)

// The schema names that mark the logical types.
const (
	DecimalName   = "org.apache.kafka.connect.data.Decimal"
	DateName      = "org.apache.kafka.connect.data.Date"
	TimeName      = "org.apache.kafka.connect.data.Time"
	TimestampName = "org.apache.kafka.connect.data.Timestamp"
)

// DecimalSpec describes Connect's Decimal at a scale.
func DecimalSpec(scale int32) Spec {
	spec := logicalSpec(TypeBytes, DecimalName)
	spec.Parameters = []Parameter{{"scale", strconv.Itoa(int(scale))}}
	return spec
}

// DateSpec describes Connect's Date.
func DateSpec() Spec { return logicalSpec(TypeInt32, DateName) }

// TimeSpec describes Connect's Time.
func TimeSpec() Spec { return logicalSpec(TypeInt32, TimeName) }

// TimestampSpec describes Connect's Timestamp.
func TimestampSpec() Spec { return logicalSpec(TypeInt64, TimestampName) }

func logicalSpec(t Type, name string) Spec { return Spec{Type: t, Name: name, Version: Some[int32](1)} }

// Logical returns the schema's logical type.
func (s *Schema) Logical() Logical { return s.logical }

// Scale returns a Decimal schema's scale.
func (s *Schema) Scale() int32 { return s.scale }

func (s *Schema) resolveKind() error {
	switch name, t := s.spec.Name, s.spec.Type; {
	case name == DecimalName && t == TypeBytes:
		text, _ := s.Parameter("scale")
		scale, err := strconv.ParseInt(text, 10, 32)
		if err != nil || max(scale, -scale) > MaxDecimalDigits {
			return fmt.Errorf("a Decimal schema needs a whole number within ±%d as its scale parameter", MaxDecimalDigits)
		}
		s.logical, s.kind, s.scale = LogicalDecimal, KindDecimal, int32(scale)
	case name == DateName && t == TypeInt32:
		s.logical, s.kind = LogicalDate, KindInstant
	case name == TimeName && t == TypeInt32:
		s.logical, s.kind = LogicalTime, KindInstant
	case name == TimestampName && t == TypeInt64:
		s.logical, s.kind = LogicalTimestamp, KindInstant
	default:
		s.kind = [...]Kind{
			TypeInt8: KindInt8, TypeInt16: KindInt16, TypeInt32: KindInt32, TypeInt64: KindInt64,
			TypeFloat32: KindFloat32, TypeFloat64: KindFloat64, TypeBoolean: KindBool, TypeString: KindString,
			TypeBytes: KindBytes, TypeArray: KindArray, TypeMap: KindMap, TypeStruct: KindStruct,
		}[t]
	}
	return nil
}
