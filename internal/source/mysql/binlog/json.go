package binlog

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/java"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

const (
	// maxJSONDepth is above the server's own limit of 100.
	maxJSONDepth = 128
	// maxJSONGrowth is above the text for each byte of the longest double. Only offsets that share a value could pass it.
	maxJSONGrowth = 256
)

var errJSON = errors.New("its binary JSON is damaged")

// AppendJSON writes a binary JSON document as text, in the form that Debezium's stream has.
func AppendJSON(dst, document []byte) ([]byte, error) {
	if len(document) == 0 { // as the server reads it
		return append(dst, "null"...), nil
	}
	w := jsonWriter{out: dst, limit: len(dst) + maxJSONGrowth*len(document)}
	if w.value(document[0], document[1:], 0); w.damaged {
		return dst, errJSON
	}
	return w.out, nil
}

type jsonWriter struct {
	out     []byte
	limit   int
	damaged bool
}

func (w *jsonWriter) value(kind byte, b []byte, depth int) {
	c := cursor{rest: b}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		w.container(b, kind < jsonSmallArray, 2+2*int(kind&1), depth+1)
	case jsonLiteral:
		w.out = append(w.out, [...]string{"null", "true", "false"}[min(c.uint(1), 2)]...)
	case jsonInt16, jsonInt32, jsonInt64:
		size := 2 << ((kind - jsonInt16) / 2)
		w.out = strconv.AppendInt(w.out, int64(c.uint(size)<<(64-8*size))>>(64-8*size), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		w.out = strconv.AppendUint(w.out, c.uint(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		w.double(math.Float64frombits(c.uint(8)))
	case jsonString:
		w.text(c.counted())
	case jsonOpaque:
		w.opaque(byte(c.uint(1)), c.counted())
	default:
		c.short = true
	}
	w.damaged = w.damaged || c.short || len(w.out) > w.limit
}

// counted reads bytes behind their length in groups of seven bits.
func (c *cursor) counted() []byte {
	length, size := binary.Uvarint(c.rest)
	if size <= 0 {
		return c.bytes(-1)
	}
	c.bytes(size)
	return c.bytes(int(length))
}

// container writes an object or an array, whose counts and offsets take width bytes.
func (w *jsonWriter) container(b []byte, object bool, width, depth int) {
	head := cursor{rest: b}
	count := int(head.uint(width))
	head.bytes(width)
	brackets, keys := "[]", cursor{}
	if object {
		brackets, keys.rest = "{}", head.bytes(count*(width+2))
	}
	entries := cursor{rest: head.bytes(count * (width + 1))}
	at := func(offset uint64) []byte { return b[min(offset, uint64(len(b))):] }
	w.damaged = w.damaged || head.short || depth > maxJSONDepth
	w.out = append(w.out, brackets[0])
	for i := 0; i < count && !w.damaged; i++ {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if object {
			key := cursor{rest: at(keys.uint(width))}
			w.text(key.bytes(int(keys.uint(2))))
			w.out, w.damaged = append(w.out, ':'), key.short
		}
		kind, entry := byte(entries.uint(1)), entries.bytes(width)
		if inline := kind >= jsonLiteral && kind <= jsonUint16 || width == 4 && (kind == jsonInt32 || kind == jsonUint32); !inline {
			entry = at(Little(entry))
		}
		w.value(kind, entry, depth)
	}
	w.out = append(w.out, brackets[1])
}

// double writes every digit of a number that Java would write with an exponent.
func (w *jsonWriter) double(f float64) {
	const mostFractionDigits = 1074
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		w.damaged = true
	case size == 0 || size >= 1e-3 && size < 1e7:
		w.out = java.AppendDouble(w.out, f)
	default:
		digits := big.NewFloat(f).Append(nil, 'f', mostFractionDigits)
		w.out = append(w.out, bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))...)
	}
}

func (w *jsonWriter) text(s []byte) {
	w.out = append(w.out, '"')
	plain := 0
	for i, c := range s {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		w.out, plain = append(w.out, s[plain:i]...), i+1
		if k := bytes.IndexByte([]byte("\"\\\b\t\f\n\r"), c); k >= 0 {
			w.out = append(w.out, '\\', `"\btfnr`[k])
		} else {
			w.out = fmt.Appendf(w.out, `\u%04X`, c)
		}
	}
	w.out = append(append(w.out, s[plain:]...), '"')
}

// opaque writes a value of one of SQL's types.
func (w *jsonWriter) opaque(sqlType byte, b []byte) {
	if sqlType == wire.MYSQL_TYPE_NEWDECIMAL {
		if len(b) < 3 || b[0] == 0 || b[1] > b[0] || len(b)-2 < DecimalSize(int(b[0]), int(b[1])) {
			w.damaged = true
			return
		}
		w.out = Decimal(b[2:], int(b[0]), int(b[1])).AppendPlain(w.out)
		return
	}
	w.out = append(w.out, '"')
	switch packed := int64(Little(b[:min(len(b), 8)])); sqlType {
	case wire.MYSQL_TYPE_DATE, wire.MYSQL_TYPE_DATETIME, wire.MYSQL_TYPE_TIMESTAMP:
		m := unpackMoment(uint64(packed))
		if w.out = fmt.Appendf(w.out, "%04d-%02d-%02d", m.Year, m.Month, m.Day); sqlType != wire.MYSQL_TYPE_DATE {
			w.out = appendClock(append(w.out, ' '), m.Micros)
		}
	case wire.MYSQL_TYPE_TIME:
		w.out = appendClock(w.out, int64(cmp.Compare(packed, 0))*unpackClock(uint64(max(packed, -packed))))
	default:
		w.out = base64.StdEncoding.AppendEncode(w.out, b)
	}
	w.out = append(w.out, '"')
}

func appendClock(dst []byte, micros int64) []byte {
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	seconds := micros / 1e6
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if micros%1e6 == 0 {
		return dst
	}
	return bytes.TrimRight(fmt.Appendf(dst, ".%06d", micros%1e6), "0")
}
