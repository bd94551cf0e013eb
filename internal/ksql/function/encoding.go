package function

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

func encodingFunctions() []*Function {
	number := func(t *Shape, size int, read func(binary.ByteOrder, []byte) data.Value) *Function {
		name := strings.Replace(t.String(), "INTEGER", "INT", 1)
		return def(name+"_FROM_BYTES", fmt.Sprintf("The %s in exactly %d bytes. `order` is `BIG_ENDIAN`, the default, or `LITTLE_ENDIAN`.", t, size),
			sig(t, strictWith(numberFromBytes(size, read)), tBytes.as("bytes"), tString.optional("order")))
	}
	return []*Function{
		def("TO_BYTES", "The bytes that `text` stands for in an `encoding`: `hex`, `utf8`, `ascii` or `base64`.",
			sig(tBytes, strictWith(toBytes), tString.as("text"), tString.as("encoding"))),
		def("FROM_BYTES", "`bytes` as text in an `encoding`: `hex` (in upper case), `utf8`, `ascii` or `base64`.",
			sig(tString, strictWith(fromBytes), tBytes.as("bytes"), tString.as("encoding"))),
		def("ENCODE", "`text` turned from one of `hex`, `utf8`, `ascii` and `base64` into another. Hex may be written as `0x1f` or `x'1f'`.",
			sig(tString, strictWith(encode), tString.as("text"), tString.as("from"), tString.as("to"))),
		number(tInt, 4, func(o binary.ByteOrder, b []byte) data.Value { return data.Int32(int32(o.Uint32(b))) }),
		number(tBigInt, 8, func(o binary.ByteOrder, b []byte) data.Value { return data.Int64(int64(o.Uint64(b))) }),
		number(tDouble, 8, func(o binary.ByteOrder, b []byte) data.Value { return data.Float64(math.Float64frombits(o.Uint64(b))) }),
		def("MD5", "The MD5 digest of `text`, in hex.", rewriter(func(dst []byte, s string) []byte {
			sum := md5.Sum(data.String(s).Bytes())
			return hex.AppendEncode(dst, sum[:])
		})),
		def("UUID", "A random UUID, or the UUID in 16 `bytes`.",
			sig(tString, nullary(func() data.Value { return data.String(uuid.NewString()) })).varying(),
			sig(tString, unary(func(v data.Value) data.Value {
				if len(v.Bytes()) != len(uuid.UUID{}) {
					return data.Value{}
				}
				return data.String(uuid.UUID(v.Bytes()).String())
			}), tBytes.as("bytes"))),
	}
}

// encoding is a way to write bytes as text.
type encoding uint8

const (
	hexEncoding encoding = iota
	utf8Encoding
	asciiEncoding
	base64Encoding
)

func encodingAt(k *call, i int) *setting[encoding] {
	return settingAt(k, i, "encoding", choice(map[string]encoding{
		"hex": hexEncoding, "utf8": utf8Encoding, "ascii": asciiEncoding, "base64": base64Encoding,
	}, "hex, utf8, ascii and base64"))
}

func (e encoding) appendText(dst, b []byte) []byte {
	switch e {
	case hexEncoding:
		return hex.AppendEncode(dst, b)
	case base64Encoding:
		return base64.StdEncoding.AppendEncode(dst, b)
	case utf8Encoding:
		return java.AppendUTF8(dst, b)
	default:
		for _, c := range b {
			if c < utf8.RuneSelf {
				dst = append(dst, c)
			} else {
				dst = utf8.AppendRune(dst, utf8.RuneError)
			}
		}
		return dst
	}
}

var errHex = errors.New("the text is not pairs of hexadecimal digits")

func (e encoding) appendBytes(dst []byte, text string) ([]byte, error) {
	switch e {
	case hexEncoding:
		dst, err := hex.AppendDecode(dst, data.String(text).Bytes())
		if err != nil {
			return nil, errHex
		}
		return dst, nil
	case base64Encoding:
		return sqlvalue.AppendBase64Decoded(dst, text)
	case utf8Encoding:
		return append(dst, text...), nil
	default:
		for _, r := range text {
			if r >= utf8.RuneSelf {
				r = '?'
			}
			dst = append(dst, byte(r))
		}
		return dst, nil
	}
}

// tidy rewrites the looser forms that ENCODE reads as the strict ones.
func (e encoding) tidy(text string) string {
	switch {
	case e == base64Encoding:
		text, _, _ = strings.Cut(text, "=")
		text = strings.Map(base64Digit, text)
		if len(text)%4 == 1 { // six bits make no byte
			return text[:len(text)-1]
		}
		return text
	case e != hexEncoding:
		return text
	case strings.HasPrefix(text, "0x"):
		return "0"[:len(text)%2] + text[2:]
	case len(text) > 2 && text[0]|0x20 == 'x' && text[1] == '\'' && text[len(text)-1] == '\'':
		return text[2 : len(text)-1]
	default:
		return text
	}
}

// base64Digit maps the digits of either alphabet to the standard one, and drops the rest.
func base64Digit(r rune) rune {
	switch {
	case r == '-':
		return '+'
	case r == '_':
		return '/'
	case r == '+' || r >= '/' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z':
		return r
	default:
		return -1
	}
}

func toBytes(k *call) body {
	setting := encodingAt(k, 1)
	return func(c *Context, a []data.Value) (data.Value, error) {
		e, err := setting.get(a, 1)
		if err != nil {
			return data.Value{}, err
		}
		b, err := e.appendBytes(c.buffer(), a[0].Text())
		if err != nil {
			return data.Value{}, err
		}
		return c.keep(data.KindBytes, b)
	}
}

func fromBytes(k *call) body {
	setting := encodingAt(k, 1)
	return func(c *Context, a []data.Value) (data.Value, error) {
		e, err := setting.get(a, 1)
		if err != nil {
			return data.Value{}, err
		}
		text := e.appendText(c.buffer(), a[0].Bytes())
		if e == hexEncoding {
			text = java.AppendUpper(text[:0], data.StringOf(text).Text())
		}
		return c.text(text)
	}
}

var errSameEncoding = errors.New("the two encodings must differ")

func encode(k *call) body {
	fromSetting, toSetting := encodingAt(k, 1), encodingAt(k, 2)
	return func(c *Context, a []data.Value) (data.Value, error) {
		from, fromErr := fromSetting.get(a, 1)
		to, toErr := toSetting.get(a, 2)
		if err := errors.Join(fromErr, toErr); err != nil {
			return data.Value{}, err
		}
		if from == to {
			return data.Value{}, errSameEncoding
		}
		b, err := from.appendBytes(c.buffer(), from.tidy(a[0].Text()))
		if err != nil {
			return data.Value{}, err
		}
		both := to.appendText(b, b)
		return c.text(append(both[:0], both[len(b):]...))
	}
}

func numberFromBytes(size int, read func(binary.ByteOrder, []byte) data.Value) func(*call) body {
	orders := choice(map[string]binary.ByteOrder{"big_endian": binary.BigEndian, "little_endian": binary.LittleEndian},
		"BIG_ENDIAN and LITTLE_ENDIAN")
	return func(k *call) body {
		setting := settingAt(k, 1, "byte order", orders, binary.ByteOrder(binary.BigEndian))
		return func(_ *Context, a []data.Value) (data.Value, error) {
			order, err := setting.get(a, 1)
			if err != nil {
				return data.Value{}, err
			}
			if got := len(a[0].Bytes()); got != size {
				return data.Value{}, fmt.Errorf("it takes %d bytes, not %d", size, got)
			}
			return read(order, a[0].Bytes()), nil
		}
	}
}
