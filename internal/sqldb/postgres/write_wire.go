package postgres

import (
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// wire is a type whose binary format carries a column's values.
type wire uint32

const (
	wireBool    wire = pgtype.BoolOID
	wireInt2    wire = pgtype.Int2OID
	wireInt4    wire = pgtype.Int4OID
	wireInt8    wire = pgtype.Int8OID
	wireFloat4  wire = pgtype.Float4OID
	wireFloat8  wire = pgtype.Float8OID
	wireNumeric wire = pgtype.NumericOID
	wireDate    wire = pgtype.DateOID
	wireText    wire = pgtype.TextOID
	wireBytes   wire = pgtype.ByteaOID
	wireUUID    wire = pgtype.UUIDOID
)

// appendCell appends a fitted value with its length, as both COPY and arrays hold it.
func appendCell(dst []byte, w wire, v data.Value) []byte {
	be := binary.BigEndian
	if v.IsNull() {
		return be.AppendUint32(dst, math.MaxUint32)
	}
	switch w {
	case wireText, wireBytes, wireUUID:
		return append(be.AppendUint32(dst, uint32(len(v.Bytes()))), v.Bytes()...)
	case wireBool:
		if v.Bool() {
			return append(dst, 0, 0, 0, 1, 1)
		}
		return append(dst, 0, 0, 0, 1, 0)
	case wireInt2:
		return be.AppendUint16(be.AppendUint32(dst, 2), uint16(v.Int()))
	case wireInt4, wireDate:
		return be.AppendUint32(be.AppendUint32(dst, 4), uint32(v.Int()))
	case wireFloat4:
		return be.AppendUint32(be.AppendUint32(dst, 4), math.Float32bits(float32(v.Float())))
	case wireFloat8:
		return be.AppendUint64(be.AppendUint32(dst, 8), math.Float64bits(v.Float()))
	case wireNumeric:
		return appendNumeric(dst, v)
	default: // int8, and the microseconds of time and timestamp
		return be.AppendUint64(be.AppendUint32(dst, 8), uint64(v.Int()))
	}
}

// appendArray appends one column of the rows as an array.
func appendArray(dst []byte, w wire, rows [][]data.Value, column int) []byte {
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for _, n := range [...]uint32{dimensions, mayHaveNulls, uint32(w), uint32(len(rows)), lowerBound} {
		dst = binary.BigEndian.AppendUint32(dst, n)
	}
	for _, row := range rows {
		dst = appendCell(dst, w, row[column])
	}
	return dst
}

// appendCopy appends the rows as the data of a binary COPY.
func appendCopy(dst []byte, encodings []encoding, rows [][]data.Value) []byte {
	dst = append(dst, "PGCOPY\n\xff\r\n\x00"+"\x00\x00\x00\x00"+"\x00\x00\x00\x00"...) // no flags, no extension
	for _, row := range rows {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
		for column, v := range row {
			dst = appendCell(dst, encodings[column].wire, v)
		}
	}
	return append(dst, 0xff, 0xff)
}

// The digits that a numeric without a declared size can have.
const (
	numericDigitsBefore = 131_072
	numericDigitsAfter  = 16_383
)

// appendNumeric writes digits in base 10,000, the first of which counts 10,000^weight.
func appendNumeric(dst []byte, v data.Value) []byte {
	const minus, nan, infinity, minusInfinity = 0x4000, 0xc000, 0xd000, 0xf000
	var sign, count, weight, shown int
	start := len(dst)
	dst = append(dst, make([]byte, 12)...)
	switch f := v.Float(); {
	case math.IsNaN(f):
		sign = nan
	case f > 0:
		sign = infinity
	case f < 0:
		sign = minusInfinity
	default:
		scale := int(v.Decimal().Scale())
		digits, negative := sqldb.AppendDigits(make([]byte, 0, 20), v.Decimal())
		if negative {
			sign = minus
		}
		power := len(digits) - 1 - scale // of the first digit
		for len(digits) > 0 && digits[len(digits)-1] == '0' {
			digits = digits[:len(digits)-1]
		}
		if shown = scale; scale == sqldb.UndeclaredScale { // its zeros are only padding
			shown = len(digits) - 1 - power
		}
		if len(digits) > 0 {
			weight = power >> 2
		}
		group := 0
		for i, digit := range digits {
			place := (power - i) & 3
			group += int(digit-'0') * [...]int{1, 10, 100, 1000}[place]
			if place == 0 || i == len(digits)-1 {
				dst, group, count = binary.BigEndian.AppendUint16(dst, uint16(group)), 0, count+1
			}
		}
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(8+2*count))
	for i, n := range [...]int{count, weight, sign, min(max(shown, 0), numericDigitsAfter)} {
		binary.BigEndian.PutUint16(dst[start+4+2*i:], uint16(n))
	}
	return dst
}
