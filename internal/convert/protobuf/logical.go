package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
)

// The years 1 to 9999 are all that Google's Date and Timestamp allow.
const firstSecond, lastSecond = -62_135_596_800, 253_402_300_799

var (
	errYear    = errors.New("a date or timestamp is not within the years 1 to 9999")
	errDate    = errors.New("a date is not one whole day of the calendar")
	errTime    = errors.New("a time is not within one day")
	errDecimal = fmt.Errorf("a decimal has more than %d digits", data.MaxDecimalDigits)
)

// logicalOf returns the logical type that a message stands for.
func logicalOf(message protoreflect.MessageDescriptor) data.Logical {
	return map[protoreflect.FullName]data.Logical{
		decimalType: data.LogicalDecimal, dateType: data.LogicalDate, timeType: data.LogicalTime, timestampType: data.LogicalTimestamp,
	}[message.FullName()]
}

// logicalWriter returns the writer of a logical type's message, or nil if s and message are no such pair.
func logicalWriter(s *data.Schema, message protoreflect.MessageDescriptor) Writer {
	if s.Logical() != logicalOf(message) {
		return nil
	}
	return [...]Writer{
		data.LogicalDecimal: appendDecimal, data.LogicalDate: appendDate, data.LogicalTime: appendTime, data.LogicalTimestamp: appendTimestamp,
	}[s.Logical()]
}

// appendNumbers appends integer fields, numbered from first.
func appendNumbers(dst []byte, first int, numbers ...int64) []byte {
	for i, n := range numbers {
		if n != 0 {
			dst = binary.AppendUvarint(append(dst, byte((first+i)<<3)), uint64(n))
		}
	}
	return dst
}

func appendDecimal(dst []byte, v data.Value) ([]byte, error) {
	d := v.Decimal()
	dst = protowire.AppendTag(dst, 1, protowire.BytesType)
	dst = closeLength(d.AppendUnscaled(append(dst, 0)), len(dst))
	var buf [20]byte
	small, fits := d.Small()
	digits := strconv.AppendInt(buf[:0], small, 10)
	if !fits {
		digits = d.Unscaled().Append(nil, 10)
	}
	if digits[0] == '-' {
		digits = digits[1:]
	}
	return appendNumbers(dst, 2, int64(len(digits)), int64(d.Scale())), nil
}

func appendDate(dst []byte, v data.Value) ([]byte, error) {
	year, month, day := v.Time().Date()
	switch {
	case v.Int()%data.MillisPerDay != 0:
		return nil, errDate
	case year < 1 || year > 9999:
		return nil, errYear
	}
	return appendNumbers(dst, 1, int64(year), int64(month), int64(day)), nil
}

func appendTime(dst []byte, v data.Value) ([]byte, error) {
	millis := v.Int()
	if millis < 0 || millis > data.MillisPerDay {
		return nil, errTime
	}
	return appendNumbers(dst, 1, millis/3_600_000, millis/60_000%60, millis/1000%60, millis%1000*1e6), nil
}

func appendTimestamp(dst []byte, v data.Value) ([]byte, error) {
	t := v.Time()
	if t.Unix() < firstSecond || t.Unix() > lastSecond {
		return nil, errYear
	}
	return appendNumbers(dst, 1, t.Unix(), int64(t.Nanosecond())), nil
}

// readLogical reads the message of a logical type. Each has at most four fields: numbers, and a decimal's bytes.
func readLogical(logical data.Logical, b []byte) (data.Value, error) {
	var n [5]int64
	var unscaled []byte
	for len(b) > 0 {
		number, wire, t, size := nextField(b)
		isBytes := logical == data.LogicalDecimal && number == 1
		switch {
		case size < 0 || number > 4 || isBytes && wire != protowire.BytesType || !isBytes && wire != protowire.VarintType:
			return data.Value{}, errMalformed
		case isBytes:
			unscaled = t.bytes
		default:
			n[number] = int64(t.number)
		}
		b = b[size:]
	}
	within := func(i int, low, high int64) bool { return n[i] >= low && n[i] <= high }
	switch logical {
	case data.LogicalDecimal:
		if len(unscaled) > data.MaxDecimalDigits/2 || !within(3, -data.MaxDecimalDigits, data.MaxDecimalDigits) {
			return data.Value{}, errDecimal
		}
		return data.DecimalFromUnscaled(unscaled, int32(n[3])).Value(), nil
	case data.LogicalDate:
		t := time.Date(int(n[1]), time.Month(n[2]), int(n[3]), 0, 0, 0, 0, time.UTC)
		if !within(1, 1, 9999) || !within(2, 1, 12) || int64(t.Day()) != n[3] {
			return data.Value{}, errDate
		}
		return data.Instant(t.UnixMilli()), nil
	case data.LogicalTime:
		millis := n[1]*3_600_000 + n[2]*60_000 + n[3]*1000 + n[4]/1e6
		if !within(1, 0, 24) || !within(2, 0, 59) || !within(3, 0, 59) || !within(4, 0, 1e9-1) || millis > data.MillisPerDay {
			return data.Value{}, errTime
		}
		return data.Instant(millis), nil
	default:
		if !within(1, firstSecond, lastSecond) || !within(2, 0, 1e9-1) {
			return data.Value{}, errYear
		}
		return data.Instant(n[1]*1000 + n[2]/1e6), nil
	}
}
