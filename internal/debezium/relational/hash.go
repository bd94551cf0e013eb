package relational

import (
	"crypto/md5"  //nolint:gosec // The config chooses the algorithm.
	"crypto/sha1" //nolint:gosec // The config chooses the algorithm.
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"strings"
	"unicode/utf16"

	"github.com/millrace-cdc/millrace/data"
)

// hashing returns the rule of column.mask.hash. Its first version hashes a string as Java serializes it.
func hashing(algorithm, salt string, serialized bool) (func(*Column) rewrite, error) {
	newHash, known := map[string]func() hash.Hash{
		"MD5": md5.New, "SHA": sha1.New, "SHA1": sha1.New, "SHA224": sha256.New224, "SHA256": sha256.New,
		"SHA384": sha512.New384, "SHA512": sha512.New, "SHA512/224": sha512.New512_224, "SHA512/256": sha512.New512_256,
		"SHA3224": func() hash.Hash { return sha3.New224() }, "SHA3256": func() hash.Hash { return sha3.New256() },
		"SHA3384": func() hash.Hash { return sha3.New384() }, "SHA3512": func() hash.Hash { return sha3.New512() },
	}[strings.ReplaceAll(strings.ToUpper(algorithm), "-", "")]
	if !known {
		return nil, fmt.Errorf("%s is not a known algorithm: use one such as SHA-256", algorithm)
	}
	return func(c *Column) rewrite {
		c.addParameter("masked", "true")
		length := 2 * newHash().Size()
		if n, _ := c.Length.Get(); n > 0 {
			length = min(length, n)
		}
		return func(v data.Value, slab *data.Slab) data.Value {
			if v.IsNull() || c.lacks(v) {
				return v
			}
			input := v.Bytes()
			if serialized {
				input = serializeString(v.Text())
			}
			h := newHash()
			h.Write([]byte(salt))
			h.Write(input)
			return data.StringOf(hex.AppendEncode(slab.Bytes(2 * h.Size())[:0], h.Sum(nil))[:length])
		}
	}, nil
}

// serializeString returns what an ObjectOutputStream writes for a string: a header, and modified UTF-8.
func serializeString(text string) []byte {
	var body []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit != 0 && unit < 0x80:
			body = append(body, byte(unit))
		case unit < 0x800:
			body = append(body, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			body = append(body, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	const magic = "\xac\xed\x00\x05"
	if len(body) > math.MaxUint16 {
		return append(binary.BigEndian.AppendUint64([]byte(magic+"\x7c"), uint64(len(body))), body...)
	}
	return append(binary.BigEndian.AppendUint16([]byte(magic+"\x74"), uint16(len(body))), body...)
}
