// Package bsonjson writes raw BSON as the JSON text that MongoDB's Java driver
// writes, byte for byte. It walks the bytes in place and does not allocate.
package bsonjson

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Style is a dialect, combined by | with at most one layout and with [PlusExponent].
// Without a layout there is a space after each colon and comma.
type Style uint8

// The dialects.
const (
	// Legacy is the driver's "strict" mode. It writes NaN and Infinity bare, which is not JSON.
	Legacy Style = iota
	// Relaxed is relaxed Extended JSON v2.
	Relaxed
	// Canonical is canonical Extended JSON v2.
	Canonical
	// Simplified is Relaxed with plain strings for ObjectIds, dates, decimals, symbols and binary data.
	Simplified

	dialects Style = 3
)

// The variations.
const (
	// Compact is the layout with no space after commas.
	Compact Style = 4 << iota
	// Indented is the layout with a line for each member, indented by two spaces.
	Indented
	// PlusExponent writes 1.0E+7 for 1.0E7, as the driver does from release 5.7.
	PlusExponent
)

// MaxDepth is the deepest nesting that is written. MongoDB stores no more than 200 levels.
const MaxDepth = 256

// ErrTooDeep reports a document nested deeper than [MaxDepth].
var ErrTooDeep = fmt.Errorf("the document is nested more than %d levels deep", MaxDepth)

// AppendDocument appends the JSON text of doc.
func (s Style) AppendDocument(dst []byte, doc bson.Raw) ([]byte, error) {
	return s.members(dst, doc, '{', 0)
}

// AppendValue appends the JSON text of a value of any type.
func (s Style) AppendValue(dst []byte, v bson.RawValue) ([]byte, error) {
	if size(v.Type, v.Value) != len(v.Value) {
		return dst, ErrMalformed
	}
	return s.value(dst, v, 0)
}

// members writes a document or an array, as bracket says.
func (s Style) members(dst, doc []byte, bracket byte, depth int) (_ []byte, err error) {
	if depth >= MaxDepth {
		return dst, ErrTooDeep
	}
	dst = append(dst, bracket)
	c, first := Members(doc), true
	for ; c.Next(); first = false {
		dst = s.separate(dst, first, depth+1)
		if bracket == '{' {
			dst = append(AppendString(dst, c.Name), ':', ' ')
		}
		if dst, err = s.value(dst, c.Value, depth+1); err != nil {
			return dst, err
		}
	}
	if !first {
		dst = s.separate(dst, true, depth)
	}
	return append(dst, bracket+2), c.Err() // each closing bracket is two after its opening one
}

// separate writes what comes before a member.
func (s Style) separate(dst []byte, first bool, depth int) []byte {
	if !first {
		dst = append(dst, ',')
	}
	if s&Indented != 0 {
		dst = append(dst, '\n')
		for range depth {
			dst = append(dst, ' ', ' ')
		}
	} else if !first && s&Compact == 0 {
		dst = append(dst, ' ')
	}
	return dst
}

// open, next and end write the objects that stand for the types JSON lacks.
// Each takes the depth of the object itself, and a name with its quotes and colon.
func (s Style) open(dst []byte, name string, depth int) []byte {
	return append(s.separate(append(dst, '{'), true, depth+1), name...)
}

func (s Style) next(dst []byte, name string, depth int) []byte {
	return append(s.separate(dst, false, depth+1), name...)
}

func (s Style) end(dst []byte, depth int) []byte {
	return append(s.separate(dst, true, depth), '}')
}

func (s Style) value(dst []byte, v bson.RawValue, depth int) ([]byte, error) {
	dialect, b := s&dialects, v.Value
	switch v.Type {
	case bson.TypeString:
		return AppendString(dst, Text(v)), nil
	case bson.TypeEmbeddedDocument:
		return s.members(dst, b, '{', depth)
	case bson.TypeArray:
		return s.members(dst, b, '[', depth)
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, b[0] != 0), nil
	case bson.TypeNull:
		return append(dst, "null"...), nil
	case bson.TypeInt32:
		return s.integer(dst, int64(int32(binary.LittleEndian.Uint32(b))), dialect == Canonical, `"$numberInt": "`, depth), nil
	case bson.TypeInt64:
		return s.integer(dst, int64(binary.LittleEndian.Uint64(b)), dialect == Canonical || dialect == Legacy, numberLong, depth), nil
	case bson.TypeDouble:
		f := math.Float64frombits(binary.LittleEndian.Uint64(b))
		if dialect == Legacy || dialect != Canonical && !math.IsNaN(f) && !math.IsInf(f, 0) {
			return s.double(dst, f), nil
		}
		return s.end(append(s.double(s.open(dst, `"$numberDouble": "`, depth), f), '"'), depth), nil
	case bson.TypeDateTime:
		return s.date(dst, int64(binary.LittleEndian.Uint64(b)), depth), nil
	case bson.TypeObjectID:
		dst = hex.AppendEncode(append(s.openUnlessSimplified(dst, `"$oid": `, depth), '"'), b)
		return s.endUnlessSimplified(append(dst, '"'), depth), nil
	case bson.TypeDecimal128:
		dst = AppendDecimal(append(s.openUnlessSimplified(dst, `"$numberDecimal": `, depth), '"'), v)
		return s.endUnlessSimplified(append(dst, '"'), depth), nil
	case bson.TypeSymbol:
		return s.endUnlessSimplified(AppendString(s.openUnlessSimplified(dst, `"$symbol": `, depth), Text(v)), depth), nil
	case bson.TypeBinary:
		return s.binary(dst, v, depth), nil
	case bson.TypeTimestamp:
		dst = s.open(s.open(dst, `"$timestamp": `, depth), `"t": `, depth+1)
		dst = s.next(strconv.AppendUint(dst, uint64(binary.LittleEndian.Uint32(b[4:])), 10), `"i": `, depth+1)
		return s.end(s.end(strconv.AppendUint(dst, uint64(binary.LittleEndian.Uint32(b)), 10), depth+1), depth), nil
	case bson.TypeRegex:
		return s.regex(dst, b, depth), nil
	case bson.TypeJavaScript:
		return s.end(AppendString(s.open(dst, `"$code": `, depth), Text(v)), depth), nil
	case bson.TypeCodeWithScope:
		scope := 8 + length(b[4:])
		dst = s.next(AppendString(s.open(dst, `"$code": `, depth), b[8:scope-1]), `"$scope": `, depth)
		dst, err := s.members(dst, b[scope:], '{', depth+1)
		return s.end(dst, depth), err
	case bson.TypeDBPointer:
		if dialect != Canonical {
			return s.reference(dst, b, depth)
		}
		dst, err := s.reference(s.open(dst, `"$dbPointer": `, depth), b, depth+1)
		return s.end(dst, depth), err
	case bson.TypeUndefined:
		return s.end(s.open(dst, `"$undefined": true`, depth), depth), nil
	case bson.TypeMinKey:
		return s.end(s.open(dst, `"$minKey": 1`, depth), depth), nil
	default: // size has refused unknown types
		return s.end(s.open(dst, `"$maxKey": 1`, depth), depth), nil
	}
}

const numberLong = `"$numberLong": "`

func (s Style) openUnlessSimplified(dst []byte, name string, depth int) []byte {
	if s&dialects == Simplified {
		return dst
	}
	return s.open(dst, name, depth)
}

func (s Style) endUnlessSimplified(dst []byte, depth int) []byte {
	if s&dialects == Simplified {
		return dst
	}
	return s.end(dst, depth)
}

func (s Style) integer(dst []byte, n int64, wrapped bool, name string, depth int) []byte {
	if !wrapped {
		return strconv.AppendInt(dst, n, 10)
	}
	return s.end(append(strconv.AppendInt(s.open(dst, name, depth), n, 10), '"'), depth)
}

func (s Style) date(dst []byte, millis int64, depth int) []byte {
	const endOfYear9999 = 253402300799999
	dst = s.openUnlessSimplified(dst, `"$date": `, depth)
	if dialect := s & dialects; dialect == Simplified || dialect == Relaxed && millis >= 0 && millis <= endOfYear9999 {
		dst = append(appendInstant(append(dst, '"'), millis), '"')
	} else {
		dst = s.integer(dst, millis, dialect != Legacy, numberLong, depth+1)
	}
	return s.endUnlessSimplified(dst, depth)
}

func (s Style) binary(dst []byte, v bson.RawValue, depth int) []byte {
	const digits = "0123456789ABCDEF"
	subtype, payload := Binary(v)
	dst = s.openUnlessSimplified(dst, `"$binary": `, depth)
	nested := s&dialects == Relaxed || s&dialects == Canonical
	if nested {
		dst = s.open(dst, `"base64": `, depth+1)
	}
	dst = append(base64.StdEncoding.AppendEncode(append(dst, '"'), payload), '"')
	if nested {
		dst = s.end(append(s.next(dst, `"subType": "`, depth+1), digits[subtype>>4], digits[subtype&15], '"'), depth+1)
	} else if s&dialects == Legacy {
		dst = append(s.next(dst, `"$type": "`, depth), digits[subtype>>4], digits[subtype&15], '"')
	}
	return s.endUnlessSimplified(dst, depth)
}

func (s Style) regex(dst, b []byte, depth int) []byte {
	split := slices.Index(b, 0)
	var buf [8]byte
	pattern, options := b[:split], append(buf[:0], b[split+1:len(b)-1]...)
	slices.Sort(options)
	if s&dialects == Legacy {
		dst = s.next(AppendString(s.open(dst, `"$regex": `, depth), pattern), `"$options": `, depth)
		return s.end(AppendString(dst, options), depth)
	}
	dst = s.open(s.open(dst, `"$regularExpression": `, depth), `"pattern": `, depth+1)
	dst = s.next(AppendString(dst, pattern), `"options": `, depth+1)
	return s.end(s.end(AppendString(dst, options), depth+1), depth)
}

// reference writes the namespace and id of a DBPointer.
func (s Style) reference(dst, b []byte, depth int) ([]byte, error) {
	id := len(b) - 12
	dst = s.next(AppendString(s.open(dst, `"$ref": `, depth), b[4:id-1]), `"$id": `, depth)
	dst, err := s.value(dst, bson.RawValue{Type: bson.TypeObjectID, Value: b[id:]}, depth+1)
	return s.end(dst, depth), err
}
