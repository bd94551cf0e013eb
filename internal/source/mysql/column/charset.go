package column

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/millrace-cdc/millrace/data"
)

// Decoder turns text of some character set into UTF-8. The result may share its bytes. Nil leaves text as it is.
type Decoder func(text []byte, slab *data.Slab) []byte

// NewDecoder returns the decoder of a character set. For one that is no encoding of Unicode it asks the
// server what each code means, since libraries' tables differ from MySQL's, and lack some of its sets.
func NewDecoder(charset string, ask func(query string) ([][]string, error)) (Decoder, error) {
	switch charset = strings.ToLower(charset); charset {
	case "utf8", "utf8mb3", "utf8mb4", "binary":
		return nil, nil
	case "ucs2", "utf16":
		return decoderOf(nextUTF16(binary.BigEndian), false), nil
	case "utf16le":
		return decoderOf(nextUTF16(binary.LittleEndian), false), nil
	case "utf32":
		return decoderOf(nextUTF32, false), nil
	}
	if !regexp.MustCompile(`^\w+$`).MatchString(charset) {
		return nil, fmt.Errorf("%q is not a character set", charset)
	}
	t := &codeTable{longer: map[uint32]rune{}, fourBytes: charset == "gb18030"}
	if err := t.learn(charset, ask); err != nil {
		return nil, fmt.Errorf("character set %s: %w", charset, err)
	}
	keepsASCII := true
	for b := range rune(utf8.RuneSelf) {
		keepsASCII = keepsASCII && t.single[b] == b
	}
	return decoderOf(t.next, keepsASCII), nil
}

func decoderOf(next func([]byte) (c rune, size int), keepsASCII bool) Decoder {
	return func(text []byte, slab *data.Slab) []byte {
		if keepsASCII && !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
			return text
		}
		out := slab.Bytes(len(text) * 3 / 2)[:0]
		for len(text) > 0 {
			c, size := next(text)
			out, text = utf8.AppendRune(out, c), text[size:]
		}
		return out
	}
}

func nextUTF16(order binary.ByteOrder) func([]byte) (rune, int) {
	return func(b []byte) (rune, int) {
		if len(b) < 2 {
			return utf8.RuneError, len(b)
		}
		c := rune(order.Uint16(b))
		if utf16.IsSurrogate(c) && len(b) >= 4 {
			if pair := utf16.DecodeRune(c, rune(order.Uint16(b[2:]))); pair != utf8.RuneError {
				return pair, 4
			}
		}
		return c, 2
	}
}

func nextUTF32(b []byte) (rune, int) {
	if len(b) < 4 {
		return utf8.RuneError, len(b)
	}
	return rune(binary.BigEndian.Uint32(b)), 4
}

// codeTable has the meaning of codes of up to three bytes.
type codeTable struct {
	single [256]rune
	longer map[uint32]rune
	// fourBytes is for GB 18030, whose longest codes are too many to list.
	fourBytes bool
}

func (t *codeTable) learn(charset string, ask func(string) ([][]string, error)) error {
	sizes, err := ask("SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = '" + charset + "'")
	if err != nil {
		return err
	}
	if len(sizes) == 0 {
		return fmt.Errorf("the server does not know it")
	}
	for b := range t.single {
		t.single[b] = '?' // as the server converts what has no meaning
	}
	nibbles := "(SELECT 0 n"
	for n := 1; n < 16; n++ {
		nibbles += " UNION ALL SELECT " + strconv.Itoa(n)
	}
	bytes := fmt.Sprintf("(SELECT 16 * high.n + low.n n FROM %[1]s) high, %[1]s) low)", nibbles)
	codes := "SELECT CHAR(n) code FROM " + bytes + " a"
	pairs := " UNION ALL SELECT CHAR(%sa.n, b.n) FROM " + bytes + " a, " + bytes + " b WHERE a.n >= 128"
	if sizes[0][0] != "1" {
		codes += fmt.Sprintf(pairs, "")
	}
	if sizes[0][0] == "3" { // the Japanese EUC sets
		codes += fmt.Sprintf(pairs, "143, ")
	}
	rows, err := ask(fmt.Sprintf("SELECT HEX(code), HEX(CONVERT(CONVERT(code USING %s) USING utf8mb4)) FROM (%s) codes "+
		"WHERE CHAR_LENGTH(CONVERT(code USING %[1]s)) = 1 AND LENGTH(CONVERT(code USING %[1]s)) = LENGTH(code)", charset, codes))
	for _, row := range rows {
		code, _ := strconv.ParseUint(row[0], 16, 32)
		meaning, _ := hex.DecodeString(row[1])
		if c, _ := utf8.DecodeRune(meaning); len(row[0]) == 2 {
			t.single[code] = c
		} else {
			t.longer[uint32(code)] = c
		}
	}
	return err
}

func (t *codeTable) next(b []byte) (rune, int) {
	code := uint32(b[0])
	for size := 2; size <= min(3, len(b)) && b[0] >= utf8.RuneSelf && len(t.longer) > 0; size++ {
		code = code<<8 | uint32(b[size-1])
		if c, known := t.longer[code]; known {
			return c, size
		}
	}
	if t.fourBytes && b[0] >= utf8.RuneSelf && len(b) >= 4 {
		decoded, _ := simplifiedchinese.GB18030.NewDecoder().Bytes(b[:4]) // it replaces what it cannot read
		c, _ := utf8.DecodeRune(decoded)
		return c, 4
	}
	return t.single[b[0]], 1
}
