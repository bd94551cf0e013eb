package binlog

import (
	"math/big"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/data"
)

// A decimal is stored in groups of nine digits, outwards from its point. A shorter group takes fewer bytes.
const groupDigits = 9

func groupSize(digits int) int { return int("\x00\x01\x01\x02\x02\x03\x03\x04\x04\x04"[digits]) }

func powerOfTen(n int) uint64 { return [...]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}[n] }

// DecimalSize returns the bytes that a decimal takes.
func DecimalSize(precision, scale int) int {
	whole := precision - scale
	return 4*(whole/groupDigits+scale/groupDigits) + groupSize(whole%groupDigits) + groupSize(scale%groupDigits)
}

// Decimal reads a cell of [DecimalSize] bytes.
func Decimal(cell []byte, precision, scale int) data.Decimal {
	negative, signBit := cell[0]&0x80 == 0, uint64(0x80)
	var small int64
	var large *big.Int
	for left := precision; left > 0; {
		digits := min(left, groupDigits)
		if left > scale {
			digits = (left-scale-1)%groupDigits + 1
		}
		size := groupSize(digits)
		group := Big(cell[:size]) ^ signBit<<(8*(size-1))
		if negative {
			group ^= 1<<(8*size) - 1
		}
		if large == nil && small >= 1e18/int64(powerOfTen(digits)) {
			large = big.NewInt(small)
		}
		if large == nil {
			small = small*int64(powerOfTen(digits)) + int64(group)
		} else {
			large.Mul(large, big.NewInt(int64(powerOfTen(digits)))).Add(large, big.NewInt(int64(group)))
		}
		cell, left, signBit = cell[size:], left-digits, 0
	}
	switch {
	case large != nil && negative:
		return data.NewBigDecimal(large.Neg(large), int32(scale))
	case large != nil:
		return data.NewBigDecimal(large, int32(scale))
	case negative:
		small = -small
	}
	return data.NewDecimal(small, int32(scale))
}

// Moment is a date and a time of day as MySQL keeps them: any part may be zero, and a day need not exist.
type Moment struct {
	Year, Month, Day int
	// Micros are since midnight.
	Micros int64
}

// Clock returns a time in microseconds.
func Clock(hours, minutes, seconds, micros uint64) int64 {
	return int64(((hours*60+minutes)*60+seconds)*1e6 + micros)
}

// fraction reads up to three bytes, each worth two digits, as microseconds.
func fraction(b []byte) uint64 { return Big(b) * powerOfTen(6-2*len(b)) }

// Moment reads a DATE or DATETIME.
func (f *Field) Moment(cell []byte) Moment {
	switch f.Type {
	case wire.MYSQL_TYPE_DATE:
		n := int(Little(cell))
		return Moment{Year: n >> 9, Month: n >> 5 & 15, Day: n & 31}
	case wire.MYSQL_TYPE_DATETIME: // from before MySQL 5.6: decimal digits
		day, clock := int(Little(cell)/1e6), Little(cell)%1e6
		return Moment{day / 1e4, day / 100 % 100, day % 100, Clock(clock/1e4, clock/100%100, clock%100, 0)}
	default:
		return unpackMoment((Big(cell[:5])&^(1<<39))<<24 | fraction(cell[5:]))
	}
}

func unpackMoment(packed uint64) Moment {
	months := int(packed >> 46)
	return Moment{months / 13, months % 13, int(packed >> 41 & 31), unpackClock(packed & (1<<41 - 1))}
}

func unpackClock(packed uint64) int64 {
	return Clock(packed>>36&1023, packed>>30&63, packed>>24&63, packed&(1<<24-1))
}

// Duration reads a TIME, in microseconds.
func (f *Field) Duration(cell []byte) int64 {
	var n int64
	if f.Type == wire.MYSQL_TYPE_TIME { // from before MySQL 5.6
		n = int64(Little(cell)<<40) >> 40
	} else {
		n = int64(Big(cell)) - 1<<(8*len(cell)-1)
	}
	size, sign := uint64(n), int64(1)
	if n < 0 {
		size, sign = uint64(-n), -1
	}
	if f.Type == wire.MYSQL_TYPE_TIME {
		return sign * Clock(size/1e4, size/100%100, size%100, 0)
	}
	fractionSize := len(cell) - 3
	micros := size & (1<<(8*fractionSize) - 1) * powerOfTen(6-2*fractionSize)
	return sign * unpackClock(size>>(8*fractionSize)<<24|micros)
}

// Instant reads a TIMESTAMP, in microseconds since 1970. The zero timestamp is 0.
func (f *Field) Instant(cell []byte) int64 {
	if f.Type == wire.MYSQL_TYPE_TIMESTAMP { // from before MySQL 5.6
		return int64(Little(cell)) * 1e6
	}
	return int64(Big(cell[:4])*1e6 + fraction(cell[4:]))
}
