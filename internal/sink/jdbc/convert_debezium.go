package jdbc

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const (
	dataPrefix        = "io.debezium.data."
	variableScaleName = dataPrefix + "VariableScaleDecimal"
)

// isScalarStruct reports whether a struct is Debezium's form of a number or a time.
func isScalarStruct(s *data.Schema) bool {
	return s.Name() == variableScaleName || strings.HasPrefix(s.Name(), timePrefix+"Structured")
}

// debeziumConversion knows Debezium's logical types. Enum, EnumSet, Ltree, Year and the
// vectors are right as the plain types that they come in.
func debeziumConversion(s *data.Schema, to target) (v conversion, known bool) {
	if s.Type() == data.TypeStruct && to.typeHas("json") {
		return v, false
	}
	if name, isTime := strings.CutPrefix(s.Name(), timePrefix); isTime {
		return timeConversion(name, s, to)
	}
	name, _ := strings.CutPrefix(s.Name(), dataPrefix)
	if name == s.Name() {
		return v, false
	}
	if hint := map[string]sqldb.Hint{"Json": sqldb.HintJSON, "Uuid": sqldb.HintUUID, "Xml": sqldb.HintXML}[name]; hint != sqldb.HintNone {
		return conversion{Input: sqldb.Input{Schema: s, Hint: hint}}, s.Type() == data.TypeString
	}
	text, spatial := data.Spec{Type: data.TypeString}, to.Column != nil && to.Kind == sqldb.KindBytes || to.typeHas("geo")
	switch {
	case name == "Bits" && s.Type() == data.TypeBytes:
		return bitsConversion(s, to)
	case name == "VariableScaleDecimal":
		return converted(s, data.DecimalSpec(sqldb.UndeclaredScale), sqldb.Input{}, variableScale(s)), true
	case name == "geometry.Point" && !spatial:
		return converted(s, text, sqldb.Input{Hint: sqldb.HintPoint}, figure(s, "(", "x", ",", "y", ")")), true
	case name == "geometry.Line":
		return converted(s, text, sqldb.Input{}, figure(s, "{", "a", ",", "b", ",", "c", "}")), true
	case name == "geometry.Circle":
		return converted(s, text, sqldb.Input{}, figure(s, "<(", "center.x", ",", "center.y", "),", "radius", ">")), true
	case name == "geometry.Point", name == "geometry.Geometry", name == "geometry.Geography":
		return converted(s, data.Spec{Type: data.TypeBytes}, sqldb.Input{Hint: sqldb.HintGeometry}, geometry(s)), true
	default:
		return v, false
	}
}

// member returns a function that gives a struct's field by its path, or null.
func member(s *data.Schema, path string) func(data.Value) data.Value {
	var places []int
	for name := range strings.SplitSeq(path, ".") {
		i := s.FieldIndex(name)
		if i < 0 {
			return func(data.Value) data.Value { return data.Value{} }
		}
		places, s = append(places, i), s.Fields()[i].Schema
	}
	return func(v data.Value) data.Value {
		for _, i := range places {
			if i >= len(v.Items()) {
				return data.Value{}
			}
			v = v.Items()[i]
		}
		return v
	}
}

var errIncomplete = errors.New("the value lacks a part that its type has")

func variableScale(s *data.Schema) sqldb.Fit {
	scaleOf, digitsOf := member(s, "scale"), member(s, "value")
	return func(v data.Value) (data.Value, error) {
		switch scale, digits := scaleOf(v), digitsOf(v); {
		case scale.IsNull() || digits.Kind() != data.KindBytes:
			return v, errIncomplete
		case max(scale.Int(), -scale.Int()) > data.MaxDecimalDigits || len(digits.Bytes()) > data.MaxDecimalDigits:
			return v, sqldb.ErrRange
		default:
			return data.DecimalFromUnscaled(digits.Bytes(), int32(scale.Int())).Value(), nil
		}
	}
}

// figure writes coordinates as PostgreSQL does. The pattern is text and a path in turn.
func figure(s *data.Schema, pattern ...string) sqldb.Fit {
	var coordinates []func(data.Value) data.Value
	for i := 1; i < len(pattern); i += 2 {
		coordinates = append(coordinates, member(s, pattern[i]))
	}
	var out texts
	return func(v data.Value) (data.Value, error) {
		text := append(out.start(), pattern[0]...)
		for i, of := range coordinates {
			if of(v).IsNull() {
				return v, errIncomplete
			}
			text = append(strconv.AppendFloat(text, of(v).Float(), 'g', -1, 64), pattern[2*i+2]...)
		}
		return out.keep(text), nil
	}
}

func geometry(s *data.Schema) sqldb.Fit {
	wkbOf, sridOf, xOf, yOf := member(s, "wkb"), member(s, "srid"), member(s, "x"), member(s, "y")
	var out texts
	return func(v data.Value) (data.Value, error) {
		le := binary.LittleEndian
		b := le.AppendUint32(out.start(), uint32(sridOf(v).Int()))
		switch {
		case len(wkbOf(v).Bytes()) > 0:
			b = append(b, wkbOf(v).Bytes()...)
		case xOf(v).IsNull() || yOf(v).IsNull():
			return v, errIncomplete
		default:
			const littleEndianPoint = "\x01\x01\x00\x00\x00"
			b = le.AppendUint64(le.AppendUint64(append(b, littleEndianPoint...), math.Float64bits(xOf(v).Float())), math.Float64bits(yOf(v).Float()))
		}
		return data.Bytes(out.keep(b).Bytes()), nil
	}
}

// bitsConversion reads bytes that start with the least significant, and may lack the zeros at their end.
func bitsConversion(s *data.Schema, to target) (conversion, bool) {
	number := func(v data.Value) *big.Int {
		b := slices.Clone(v.Bytes())
		slices.Reverse(b)
		return new(big.Int).SetBytes(b)
	}
	switch {
	case to.countsAsNumber():
		return converted(s, data.DecimalSpec(0), sqldb.Input{}, func(v data.Value) (data.Value, error) {
			if n := number(v); !n.IsInt64() {
				return data.NewBigDecimal(n, 0).Value(), nil
			}
			return data.Int64(number(v).Int64()), nil
		}), true
	case to.Column != nil && to.Kind == sqldb.KindBytes && !to.typeHas("bit"):
		return conversion{}, false
	}
	const longest = 1 << 16 // a varying length is given as the largest int32
	declared, _ := s.Parameter("length")
	length, _ := strconv.Atoi(declared)
	if length > longest {
		length = 0
	}
	return converted(s, data.Spec{Type: data.TypeString}, sqldb.Input{Hint: sqldb.HintBits}, func(v data.Value) (data.Value, error) {
		digits := strings.TrimLeft(number(v).Text(2), "0")
		return data.String(strings.Repeat("0", max(length-len(digits), 0)) + digits), nil
	}), true
}
