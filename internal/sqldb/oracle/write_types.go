package oracle

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sijms/go-ora/v2/converters"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// Charsets are Oracle's ids of a database's two character sets.
type Charsets struct{ Database, National int }

// Unicode is AL32UTF8 with AL16UTF16, the default of a new database.
func Unicode() Charsets { return Charsets{Database: al32UTF8, National: al16UTF16} }

const (
	al32UTF8, al16UTF16 = 873, 2000

	dateFormat = "YYYY-MM-DD HH24:MI:SS"
)

// carrier takes the values of one field to their column.
//
// Every value but bytes is bound as text, which the statement converts. The driver's own
// numbers have no NaN, break beyond 10^126, and end some long negative ones wrongly, and
// in an array one NULL can undo the type of the rest. Empty text is NULL with no such harm.
type carrier struct {
	// fit gives a string, or bytes for a column of them.
	fit sqldb.Fit
	// conversion is SQL in which %s stands for the text.
	conversion string
	// national text is bound in the national character set, and a LOB's long values through temporary LOBs.
	bytes, national, lob bool
}

func carrierFor(f sqldb.Input, col sqldb.Column, charsets Charsets, clock sqldb.WriteClock) carrier {
	c := carrier{conversion: "%s"}
	switch base := baseType(col); col.Kind {
	case sqldb.KindNumeric:
		c.fit, c.conversion = fitNumber(col), "TO_NUMBER(%s)"
	case sqldb.KindFloat32:
		c.fit, c.conversion = fitFloat(32), "TO_BINARY_FLOAT(%s)"
	case sqldb.KindFloat64:
		c.fit, c.conversion = fitFloat(64), "TO_BINARY_DOUBLE(%s)"
	case sqldb.KindBool:
		c.fit, c.conversion = sqldb.Fit(sqldb.FitBool).Then(sqldb.FitText(sqldb.Input{Schema: data.SchemaOf(data.TypeBoolean)}, clock)), "TO_BOOLEAN(%s)"
	case sqldb.KindTimestamp:
		c.fit, c.conversion = fitMoment(f, col, clock)
	case sqldb.KindBytes:
		c.fit, c.bytes, c.lob = stddb.FitBytes(int(col.TypeModifier)), true, base == "BLOB"
	default:
		c.national, c.lob = isNational(col), col.Kind == sqldb.KindText && col.TypeModifier < 0 && base != "LONG"
		c.fit = sqldb.FitText(f, clock).Then(fitText(col, charsets))
		switch base {
		case "XMLTYPE":
			c.conversion = "XMLPARSE(CONTENT %s)"
		case "CHAR", "NCHAR": // a bound string would equal one only with its trailing spaces
			c.conversion = "CAST(%s AS " + col.TypeName + ")"
		}
	}
	return c
}

// fitNumber gives digits and an exponent, which are the same for equal numbers.
func fitNumber(col sqldb.Column) sqldb.Fit {
	const highest, lowest = 126, -129 // a NUMBER is below 10^126, and at least 10^-130
	fit := sqldb.Fit(sqldb.FitNumber)
	if col.Precision > 0 {
		fit = sqldb.FitDecimal(col.Precision-col.Scale, col.Scale)
	}
	var slab data.Slab
	var text []byte
	return fit.Then(sqldb.FitFinite).Then(func(v data.Value) (data.Value, error) {
		high, low := sqldb.DigitSpan(v.Decimal())
		pairs := (high+1)>>1 - low>>1 // it keeps 20 digits of base 100
		switch {
		case high == low:
			return data.String("0"), nil
		case high > highest || high < lowest:
			return v, sqldb.ErrRange
		case pairs > 20, col.TypeModifier > 0 && float64(high-low) > math.Ceil(float64(col.TypeModifier)*math.Log10(2)):
			return v, sqldb.ErrRounded
		}
		digits, negative := sqldb.AppendDigits(append(text[:0], '-'), v.Decimal())
		if text = digits[:1+high-low]; low != 0 {
			text = strconv.AppendInt(append(text, 'E'), int64(low), 10)
		}
		if negative {
			return data.StringOf(slab.Copy(text)), nil
		}
		return data.StringOf(slab.Copy(text[1:])), nil
	})
}

func fitFloat(width int) sqldb.Fit {
	return sqldb.FitFloat(width).Then(func(v data.Value) (data.Value, error) {
		switch f := v.Float(); {
		case math.IsInf(f, 0):
			return data.String(strings.TrimPrefix(strconv.FormatFloat(f, 'E', -1, 64), "+")), nil
		case f == 0: // Oracle has no negative zero
			return data.String("0"), nil
		default:
			return data.String(strconv.FormatFloat(f, 'E', -1, width)), nil
		}
	})
}

// fitMoment puts a time of day on 1 January 1970, as Java does.
func fitMoment(f sqldb.Input, col sqldb.Column, clock sqldb.WriteClock) (_ sqldb.Fit, conversion string) {
	layout, conversion := "2006-01-02 15:04:05."+strings.Repeat("0", max(col.Scale, 1)), "TO_TIMESTAMP(%s, '"+dateFormat+".FF')"
	switch {
	case col.TypeName == "DATE":
		layout, conversion = time.DateTime, "TO_DATE(%s, '"+dateFormat+"')"
	case col.Zoned:
		layout, conversion = layout+" -07:00", "TO_TIMESTAMP_TZ(%s, '"+dateFormat+".FF TZH:TZM')"
	}
	firstSkipped, gregorian := time.Date(1582, 10, 5, 0, 0, 0, 0, time.UTC), time.Date(1582, 10, 15, 0, 0, 0, 0, time.UTC)
	var slab data.Slab
	var text []byte
	return func(v data.Value) (data.Value, error) {
		m, err := clock.MomentOf(f, v)
		if err != nil {
			return v, err
		}
		t, err := stddb.Reading(m, col, clock.Zone)
		if err == nil && !t.Before(firstSkipped) && t.Before(gregorian) {
			err = errors.New("the calendar of Oracle has no days from 5 to 14 October 1582, and would move the date")
		}
		text = t.AppendFormat(text[:0], layout)
		return data.StringOf(slab.Copy(text)), err
	}, conversion
}

// fitText checks the character set, since the driver puts a stand-in for what that lacks.
func fitText(col sqldb.Column, charsets Charsets) sqldb.Fit {
	id, limit := charsets.Database, int(col.TypeModifier)
	if isNational(col) {
		id = charsets.National
	}
	var charset converters.IStringConverter
	if id != al32UTF8 && id != al16UTF16 {
		charset = converters.NewStringConverter(id)
	}
	inChars := strings.HasSuffix(col.TypeName, " CHAR)")
	return func(v data.Value) (data.Value, error) {
		text := v.Text()
		length := len(text)
		if !stddb.IsASCII(text) {
			if !utf8.ValidString(text) {
				return v, errors.New("the text is not UTF-8")
			}
			if charset != nil {
				encoded := charset.Encode(text)
				if length = len(encoded); charset.Decode(encoded) != text {
					return v, fmt.Errorf("the text has a character that character set %d lacks; make the column NVARCHAR2 or NCLOB", id)
				}
			}
			if isNational(col) {
				length = stddb.UTF16Length(text)
			} else if inChars {
				length = utf8.RuneCountInString(text)
			}
		}
		if limit >= 0 && length > limit {
			return v, errors.New("the value is longer than the column; widen the column, or make it a CLOB")
		}
		return v, nil
	}
}

func refuseEmpty(v data.Value) (data.Value, error) {
	if len(v.Bytes()) == 0 {
		return v, errors.New("an empty value is NULL to Oracle, and matches no key; give the record another key")
	}
	return v, nil
}
