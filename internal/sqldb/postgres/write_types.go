package postgres

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// encoding is how a field's values reach a column.
type encoding struct {
	fit  sqldb.Fit
	wire wire
	// array is the wire type's name, and cast the column's.
	array, cast string
	// native says that the wire format is the column's own, as COPY needs.
	native bool
	// parsed says that the server reads the value from text, and may refuse it.
	parsed bool
	// exact says that values are equal in the column only if they are equal here.
	exact bool
}

// unnest returns the expression that yields the column's values from a parameter.
func (e encoding) unnest(parameter int) string {
	return fmt.Sprintf("pg_catalog.unnest($%d::%s[])::%s", parameter, e.array, e.cast)
}

// first returns the expression for the value of a parameter that holds one row.
func (e encoding) first(parameter int) string {
	return fmt.Sprintf("($%d::%s[])[1]::%s", parameter, e.array, e.cast)
}

// varHeader is what the server adds to a length to make a type's modifier.
const varHeader = 4

func (l *loader) encodingOf(f sqldb.Input, column sqldb.Column, of columnType) encoding {
	oid, modifier := column.TypeID, column.TypeModifier
	e := encoding{wire: wireText, array: "text", cast: of.Cast}
	if e.fit = l.binaryFit(f, oid, modifier); e.fit != nil {
		e.wire, e.array, e.native = wire(oid), of.Cast, true
		e.exact = oid != pgtype.Float4OID && oid != pgtype.Float8OID // 0 equals -0
		return e
	}
	switch {
	case oid == moneyOID: // its text depends on the locale
		e.fit, e.wire, e.array, e.parsed = sqldb.FitDecimal(19, of.MoneyScale), wireNumeric, "numeric", true
	case f.Hint == sqldb.HintJSON && (of.Cast == "hstore" || strings.HasSuffix(of.Cast, ".hstore")):
		e.fit, e.parsed = fitHstore().Then(l.textFit(f, oid, modifier)), true
	case of.Elem != 0:
		e.fit, e.parsed = l.fitArray(f, of.Elem, modifier), true
	default:
		plain := oid == pgtype.TextOID || oid == pgtype.VarcharOID
		e.fit = l.textFit(f, oid, modifier)
		e.native = plain || oid == pgtype.BPCharOID || oid == pgtype.JSONOID || of.Enum
		e.parsed, e.exact = !plain, plain || of.Enum
	}
	return e
}

// binaryFit returns nil for a type that travels as text.
func (l *loader) binaryFit(f sqldb.Input, oid uint32, modifier int32) sqldb.Fit {
	switch oid {
	case pgtype.BoolOID:
		return sqldb.FitBool
	case pgtype.Int2OID:
		return sqldb.FitInt(math.MinInt16, math.MaxInt16)
	case pgtype.Int4OID:
		return sqldb.FitInt(math.MinInt32, math.MaxInt32)
	case pgtype.Int8OID:
		return sqldb.FitInt(math.MinInt64, math.MaxInt64)
	case pgtype.Float4OID:
		return sqldb.FitFloat(32)
	case pgtype.Float8OID:
		return sqldb.FitFloat(64)
	case pgtype.NumericOID:
		if _, precision, scale := kindOf(oid, modifier); precision > 0 {
			return sqldb.FitDecimal(precision-scale, scale)
		}
		return sqldb.FitDecimal(numericDigitsBefore, numericDigitsAfter)
	case pgtype.ByteaOID:
		if f.Hint == sqldb.HintGeometry {
			return fitEWKB
		}
		return sqldb.FitBytes
	case pgtype.UUIDOID:
		return fitUUID()
	case pgtype.DateOID, pgtype.TimeOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return l.fitMoment(f, oid, modifier)
	default:
		return nil
	}
}

// textFit gives the text of a type without a binary fit. It refuses what the server would cut or round without a word.
func (l *loader) textFit(f sqldb.Input, oid uint32, modifier int32) sqldb.Fit {
	fit, check := sqldb.FitText(f, l.clock), func(string) error { return nil }
	if f.Hint == sqldb.HintGeometry {
		fit = sqldb.Fit(fitEWKB).Then(func(v data.Value) (data.Value, error) { return data.String(fmt.Sprintf("%X", v.Bytes())), nil })
	}
	switch length := int(modifier - varHeader); {
	case oid == pgtype.VarcharOID && modifier >= 0:
		check = func(text string) error { return checkLength(text, length) }
	case oid == pgtype.BPCharOID && modifier >= 0: // its trailing spaces are padding
		check = func(text string) error { return checkLength(strings.TrimRight(text, " "), length) }
	case oid == pgtype.NameOID:
		check = func(text string) error { return checkBytes(text, maxNameBytes) }
	case oid == pgtype.QCharOID:
		check = func(text string) error { return checkBytes(text, 1) }
	case oid == pgtype.BitOID || oid == pgtype.VarbitOID:
		fit = fitBits(int(modifier), oid == pgtype.BitOID)
	case oid == pgtype.TimetzOID && f.IsTemporal():
		fit, check = l.fitZonedTime(f), fractionCheck(oid, modifier)
	default:
		check = fractionCheck(oid, modifier)
	}
	return func(v data.Value) (data.Value, error) {
		v, err := fit(v)
		if err == nil {
			err = checkText(v.Text())
		}
		if err == nil {
			err = check(v.Text())
		}
		return v, err
	}
}

func checkText(text string) error {
	if strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text) {
		return errors.New("PostgreSQL's text holds neither U+0000 nor bytes that are not UTF-8; send the field as bytes")
	}
	return nil
}

func checkBytes(text string, most int) error {
	if len(text) > most {
		return sqldb.ErrTooLong
	}
	return nil
}

func checkLength(text string, most int) error {
	if len(text) > most && utf8.RuneCountInString(text) > most {
		return sqldb.ErrTooLong
	}
	return nil
}

// fractionCheck refuses text with more digits after a point than a type, or an array of it, keeps.
func fractionCheck(oid uint32, modifier int32) func(string) error {
	var kept int
	switch _, precision, scale := kindOf(oid, modifier); {
	case oid == pgtype.NumericOID && precision > 0:
		kept = max(scale, 0)
	case oid == pgtype.TimeOID, oid == pgtype.TimetzOID, oid == pgtype.TimestampOID, oid == pgtype.TimestamptzOID, oid == pgtype.IntervalOID:
		kept = secondDigits(modifier)
	default:
		return func(string) error { return nil }
	}
	return func(text string) error {
		if sqldb.FractionDigits(text) > kept {
			return sqldb.ErrRounded
		}
		return nil
	}
}

func fitUUID() sqldb.Fit {
	var slab data.Slab
	return func(v data.Value) (data.Value, error) {
		if v.Kind() == data.KindBytes && len(v.Bytes()) == len(uuid.UUID{}) {
			return v, nil
		}
		id, err := uuid.Parse(v.Text())
		if err != nil {
			return v, errors.New("the value is not a UUID")
		}
		return data.Bytes(slab.Copy(id[:])), nil
	}
}

// fitBits takes the digits 0 and 1, as a string or as the bytes that JDBC sources send, or the bits of a number.
func fitBits(length int, fixed bool) sqldb.Fit {
	return func(v data.Value) (data.Value, error) {
		var bits string
		switch kind := v.Kind(); {
		case kind == data.KindString || kind == data.KindBytes:
			bits = v.Text()
		case kind == data.KindBool && v.Bool():
			bits = "1"
		case kind == data.KindBool:
			bits = "0"
		case kind == data.KindInt8:
			bits = fmt.Sprintf("%b", uint8(v.Int()))
		case kind.IsInt() && v.Int() >= 0:
			bits = fmt.Sprintf("%b", v.Int())
		default:
			return v, sqldb.Mismatch(v)
		}
		if fixed && v.Kind().IsInt() {
			bits = strings.Repeat("0", max(length-len(bits), 0)) + bits
		}
		if length > 0 && (len(bits) > length || fixed && len(bits) < length) {
			return v, errors.New("the value has another number of bits than the column")
		}
		return data.String(bits), nil
	}
}

// fitArray gives an array's literal. A string is taken to be one already.
func (l *loader) fitArray(f sqldb.Input, elem uint32, modifier int32) sqldb.Fit {
	if f.Schema.Type() != data.TypeArray {
		if f.Hint == sqldb.HintJSON { // {} would pass for an empty array
			return func(v data.Value) (data.Value, error) {
				return v, errors.New("an array column holds only an array of plain values; make the column json")
			}
		}
		check := fractionCheck(elem, modifier)
		return l.textFit(f, pgtype.TextOID, -1).Then(func(v data.Value) (data.Value, error) { return v, check(v.Text()) })
	}
	var slab data.Slab
	var text []byte
	literal := l.literalOf(itemOf(f), elem, modifier)
	return func(v data.Value) (data.Value, error) {
		text = append(text[:0], '{')
		for i, item := range v.Items() {
			if i > 0 {
				text = append(text, ',')
			}
			if item.IsNull() {
				text = append(text, "NULL"...)
				continue
			}
			item, err := literal(item)
			if err != nil {
				return v, fmt.Errorf("item %d: %w", i, err)
			}
			text = appendQuoted(text, item.Bytes())
		}
		text = append(text, '}')
		return data.StringOf(slab.Copy(text)), nil
	}
}

func itemOf(array sqldb.Input) sqldb.Input {
	array.Schema = array.Schema.Elem()
	return array
}

// literalOf gives the text that the server reads as a value of any type but an array.
func (l *loader) literalOf(f sqldb.Input, oid uint32, modifier int32) sqldb.Fit {
	fit := l.binaryFit(f, oid, modifier)
	switch oid {
	case pgtype.ByteaOID:
		return fit.Then(func(v data.Value) (data.Value, error) { return data.String(fmt.Sprintf(`\x%x`, v.Bytes())), nil })
	case pgtype.UUIDOID:
		return fit.Then(func(v data.Value) (data.Value, error) { return data.String(fmt.Sprintf("%x", v.Bytes())), nil })
	case pgtype.DateOID, pgtype.TimeOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return fit.Then(func(v data.Value) (data.Value, error) { return data.String(momentLiteral(oid, v.Int())), nil })
	}
	if fit == nil {
		return l.textFit(f, oid, modifier)
	}
	return fit.Then(sqldb.FitText(sqldb.Input{Schema: data.SchemaOf(data.TypeString)}, l.clock))
}
