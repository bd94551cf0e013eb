package mysql

import (
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// literal writes a fitted value as SQL.
type literal func(dst []byte, v data.Value) []byte

// codecFor returns how a field's values reach a column. Strict mode makes the server refuse
// most of what does not fit, but it still rounds numbers and seconds and drops trailing spaces.
func (l *loader) codecFor(f sqldb.Input, c columnDetail) (sqldb.Fit, literal) {
	var column sqldb.Column
	typeRules{}.describe(c.sqlType, &column)
	switch kind := column.Kind; {
	case c.base == "bit":
		return fitBits(f, c.size), appendNumber
	case c.base == "year":
		return l.fitYear(f), appendNumber
	case c.base == "bigint" && c.unsigned:
		return fitUnsigned(math.MaxUint64), appendNumber
	case kind.IsInt():
		bits := map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}[c.base]
		if c.unsigned {
			return sqldb.FitInt(0, 1<<bits-1), appendNumber
		}
		return sqldb.FitInt(-1<<(bits-1), 1<<(bits-1)-1), appendNumber
	case kind == sqldb.KindDecimal:
		return fitDecimal(int(c.size), c.scale), appendNumber
	case kind == sqldb.KindFloat32:
		return fitFloat(c, 32), appendNumber
	case kind == sqldb.KindFloat64:
		return fitFloat(c, 64), appendNumber
	case kind == sqldb.KindTime:
		return l.fitTime(f, c.scale), appendTime
	case kind == sqldb.KindDate || kind == sqldb.KindTimestamp:
		return l.fitStamp(f, column), l.stampLiteral(column)
	case kind == sqldb.KindBytes:
		return sqldb.FitBytes, appendBytes
	default:
		return sqldb.FitText(f, l.clock).Then(c.fitText), appendText
	}
}

func fitDecimal(precision, scale int) sqldb.Fit {
	return sqldb.FitDecimal(precision-scale, scale).Then(sqldb.FitFinite).Then(func(v data.Value) (data.Value, error) {
		d := v.Decimal()
		d, _ = d.Rescale(min(max(d.Scale(), 0), int32(scale))) // the server would read a longer literal as a float
		return d.Value(), nil
	})
}

func fitUnsigned(highest uint64) sqldb.Fit {
	return fitDecimal(20, 0).Then(func(v data.Value) (data.Value, error) {
		if n, small := v.Decimal().Small(); small && n >= 0 && uint64(n) <= highest {
			return v, nil
		}
		if n := v.Decimal().Unscaled(); !n.IsUint64() || n.Uint64() > highest {
			return v, sqldb.ErrRange
		}
		return v, nil
	})
}

func fitBits(f sqldb.Input, bits int64) sqldb.Fit {
	number := fitUnsigned(math.MaxUint64 >> (64 - bits))
	return func(v data.Value) (data.Value, error) {
		switch {
		case v.Kind() == data.KindInt8 && bits == 8: // as sources give such a column
			v = data.Int64(v.Int() & math.MaxUint8)
		case f.Hint == sqldb.HintBits:
			n, err := strconv.ParseUint(v.Text(), 2, 64)
			if err != nil {
				return v, sqldb.ErrRange
			}
			v = data.String(strconv.FormatUint(n, 10))
		}
		return number(v)
	}
}

func fitFloat(c columnDetail, width int) sqldb.Fit {
	fit := sqldb.FitFloat(width).Then(sqldb.FitFinite)
	if c.scale < 0 {
		return fit
	}
	digits := sqldb.FitDecimal(int(c.size)-c.scale, c.scale) // FLOAT(M,D) rounds to D places
	return func(v data.Value) (data.Value, error) {
		if _, err := digits(v); err != nil {
			return v, err
		}
		return fit(v)
	}
}

func (c columnDetail) fitText(v data.Value) (data.Value, error) {
	text := v.Text()
	if !utf8.ValidString(text) {
		return v, errors.New("the text is not UTF-8")
	}
	switch c.base {
	case "json":
		return v, checkJSON(text)
	case "enum", "set":
		// The server takes a number that is no member for a member's position.
		if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && !strings.Contains(c.declared, "'"+text+"'") {
			return v, errors.New("the value is not one that the column lists")
		}
	case "char": // spaces are its padding
		if text = strings.TrimRight(text, " "); int64(utf8.RuneCountInString(text)) > c.size {
			return v, sqldb.ErrTooLong
		}
	case "varchar":
		if int64(len(text)) > c.size && int64(utf8.RuneCountInString(text)) > c.size {
			return v, sqldb.ErrTooLong
		}
	case "tinytext", "text", "mediumtext": // their limit is in bytes, and the server names the rest
		if int64(len(text)) > c.size && strings.HasSuffix(text, " ") && strings.HasPrefix(c.collation, "utf8") || int64(utf8.RuneCountInString(text)) > c.size {
			return v, sqldb.ErrTooLong
		}
	}
	return v, nil
}

// checkJSON refuses a number that a JSON column would round: it keeps 64-bit integers and doubles.
func checkJSON(text string) error {
	const safeLength = 15
	tokens, fit := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true)), sqldb.FitFloat(64)
	for first := true; first || tokens.StackDepth() > 0; first = false {
		token, err := tokens.ReadToken()
		if err != nil {
			return errors.New("the text is not JSON")
		}
		if token.Kind() != '0' {
			continue
		}
		number := token.String()
		if len(number) <= safeLength && !strings.ContainsAny(number, "eE") {
			continue
		}
		_, notSigned := strconv.ParseInt(number, 10, 64)
		_, notUnsigned := strconv.ParseUint(number, 10, 64)
		if _, err := fit(data.String(number)); err != nil && notSigned != nil && notUnsigned != nil {
			return errors.New("a JSON column would round one of the numbers; make the column LONGTEXT")
		}
	}
	return nil
}

func appendNumber(dst []byte, v data.Value) []byte {
	switch kind := v.Kind(); {
	case kind.IsInt():
		return strconv.AppendInt(dst, v.Int(), 10)
	case kind == data.KindDecimal:
		return v.Decimal().AppendPlain(dst)
	default: // all the digits of a FLOAT, or it would not equal the stored one
		return strconv.AppendFloat(dst, v.Float(), 'e', -1, 64)
	}
}

func appendBytes(dst []byte, v data.Value) []byte {
	return append(hex.AppendEncode(append(dst, "x'"...), v.Bytes()), '\'')
}

// appendText relies on the session's utf8mb4, and on its sql_mode, in which a backslash escapes.
func appendText(dst []byte, v data.Value) []byte {
	dst = append(dst, '\'')
	text, copied := v.Bytes(), 0
	for i, b := range text {
		if b == '\'' || b == '\\' {
			dst, copied = append(dst, text[copied:i+1]...), i // so it is written twice
		}
	}
	return append(append(dst, text[copied:]...), '\'')
}
