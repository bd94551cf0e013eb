package sqlserver

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// Carrier takes the values of one field to their column.
type Carrier struct {
	Fit sqldb.Fit
	// Argument gives the driver a fitted value that is not null.
	Argument func(data.Value) any
	// staged is the type in which values travel. The driver's bulk copy would put UTF-8 into
	// a varchar and round a datetime, so the server casts to such types, once Fit has made sure that it can.
	staged, collation, cast string
}

func carrierFor(f sqldb.Input, col sqldb.Column, collation Collation, clock sqldb.WriteClock) Carrier {
	c := Carrier{staged: col.TypeName}
	switch base := baseType(col); {
	case base == "bit":
		c.Fit, c.Argument = sqldb.FitBool, func(v data.Value) any { return v.Bool() }
	case col.Kind.IsInt():
		bounds := map[string][2]int64{
			"tinyint": {0, math.MaxUint8}, "smallint": {math.MinInt16, math.MaxInt16},
			"int": {math.MinInt32, math.MaxInt32}, "bigint": {math.MinInt64, math.MaxInt64},
		}[base]
		c.Fit, c.Argument = sqldb.FitInt(bounds[0], bounds[1]), func(v data.Value) any { return v.Int() }
	case base == "real", base == "float":
		c.Fit = sqldb.FitFloat(map[string]int{"real": 32, "float": 64}[base]).Then(sqldb.FitFinite)
		c.Argument = func(v data.Value) any { return v.Float() }
	case col.Kind == sqldb.KindNumeric, col.Kind == sqldb.KindDecimal:
		// Babelfish misreads the shorter forms in a bulk copy.
		c.Fit, c.staged = fitDecimal(col), fmt.Sprintf("decimal(%d,%d)", maxDigits, col.Scale)
		c.Argument = func(v data.Value) any { return string(v.Decimal().AppendPlain(nil)) }
	case col.Kind == sqldb.KindBytes:
		c.Fit, c.staged = stddb.FitBytes(int(col.TypeModifier)), "varbinary"+lengthOf(col)
		c.Argument = func(v data.Value) any { return append([]byte{}, v.Bytes()...) } // nil would be NULL
	case col.Kind == sqldb.KindDate, col.Kind == sqldb.KindTime, col.Kind == sqldb.KindTimestamp:
		c.Fit, c.Argument = fitTicks(f, col, clock), func(v data.Value) any { return timeOf(v) }
		if base == "datetime" || base == "smalldatetime" {
			c.staged = "datetime2(3)"
		}
		if col.Kind == sqldb.KindTime { // the day is dropped, but Babelfish makes 24:00 of a midnight before 2000
			c.Argument = func(v data.Value) any { return timeOf(v).AddDate(30, 0, 0) }
		}
	default:
		c.Fit, c.Argument = sqldb.FitText(f, clock).Then(fitText(col, collation)), func(v data.Value) any { return v.Text() }
		c.staged = stagedText(col)
		if collationName.MatchString(collation.Name) {
			c.collation = " COLLATE " + collation.Name
		}
	}
	if c.staged != col.TypeName {
		c.cast = col.TypeName
	}
	return c
}

var collationName = regexp.MustCompile(`^\w+$`)

func stagedText(col sqldb.Column) string {
	const longestSized = 4000
	switch {
	case col.TypeName == "uniqueidentifier":
		return "nvarchar(36)"
	case col.TypeName == "sql_variant":
		return "nvarchar(4000)"
	case col.TypeModifier > longestSized:
		return "nvarchar(max)"
	default:
		return "nvarchar" + lengthOf(col)
	}
}

func fitDecimal(col sqldb.Column) sqldb.Fit {
	fit := sqldb.FitDecimal(col.Precision-col.Scale, col.Scale).Then(sqldb.FitFinite)
	return fit.Then(func(v data.Value) (data.Value, error) {
		d, _ := v.Decimal().Rescale(int32(col.Scale))
		// Money counts ten-thousandths in 64 bits, and smallmoney in 32.
		if n, small := d.Small(); col.TypeName == "money" && !small || col.TypeName == "smallmoney" && n != int64(int32(n)) {
			return v, sqldb.ErrRange
		}
		return d.Value(), nil
	})
}

const (
	tick           = 100 // nanoseconds
	ticksPerSecond = int64(time.Second / tick)
)

func timeOf(ticks data.Value) time.Time {
	return time.Unix(ticks.Int()/ticksPerSecond, ticks.Int()%ticksPerSecond*tick).UTC()
}

// fitTicks gives a count of 100 ns since 1970.
func fitTicks(f sqldb.Input, col sqldb.Column, clock sqldb.WriteClock) sqldb.Fit {
	firstSmall, lastSmall := time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2079, 6, 6, 23, 59, 0, 0, time.UTC)
	return func(v data.Value) (data.Value, error) {
		m, err := clock.MomentOf(f, v)
		if err != nil {
			return v, err
		}
		t, err := stddb.Reading(m, col, clock.Zone)
		switch {
		case (m.Logical == data.LogicalTime) != (col.Kind == sqldb.KindTime):
			err = errors.New("a time of day fits a time column, and nothing else does; change the column's type")
		case err != nil:
		case col.Kind == sqldb.KindTime && t.Day() != 1:
			err = errors.New("24:00 is outside the range of a time column; make it a text column")
		case col.Kind == sqldb.KindDate && !t.Truncate(24*time.Hour).Equal(t):
			err = errors.New("a date column would drop the time of day; make it a datetime2")
		case col.TypeName == "datetime" && t.Year() < firstDatetimeYear, col.TypeName == "smalldatetime" && (t.Before(firstSmall) || t.After(lastSmall)):
			err = errors.New("the year is outside the column's range; make it a datetime2")
		case col.TypeName == "datetime" && !floorToTick(t).Equal(t), col.TypeName == "smalldatetime" && t.Second() != 0:
			err = errors.New("the time would be rounded, since a datetime counts in 1/300 s and a smalldatetime in minutes; make the column a datetime2")
		}
		return data.Int64(t.Unix()*ticksPerSecond + int64(t.Nanosecond()/tick)), err
	}
}

var uuid = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// fitText checks what the server would not: it cuts text short in a cast, and puts ? for what a code page lacks.
func fitText(col sqldb.Column, collation Collation) sqldb.Fit {
	limit, measure := int(col.TypeModifier), func(text string) (int, bool) { return stddb.UTF16Length(text), true }
	switch baseType(col) {
	case "uniqueidentifier":
		return func(v data.Value) (data.Value, error) {
			if !uuid.MatchString(v.Text()) {
				return v, errors.New("the text is not a UUID")
			}
			return data.String(strings.ToUpper(v.Text())), nil
		}
	case "sql_variant":
		limit = 4000
	case "char", "varchar", "text":
		measure = measureIn(collation.CodePage)
	}
	return func(v data.Value) (data.Value, error) {
		text := v.Text()
		length, held := len(text), true
		if !stddb.IsASCII(text) {
			length, held = measure(text)
		}
		switch {
		case !utf8.ValidString(text):
			return v, errors.New("the text is not UTF-8")
		case !held:
			return v, fmt.Errorf("the text has a character that code page %d lacks; make the column nvarchar", collation.CodePage)
		case limit >= 0 && length > limit:
			return v, sqldb.ErrTooLong
		default:
			return v, nil
		}
	}
}

// measureIn returns what counts the bytes of text in a code page, unless that lacks some of its characters.
func measureIn(codePage int) func(string) (length int, held bool) {
	const utf8Page, big5Page = 65001, 950
	page := map[int]encoding.Encoding{
		437: charmap.CodePage437, 850: charmap.CodePage850, 874: charmap.Windows874,
		932: japanese.ShiftJIS, 936: simplifiedchinese.GBK, 949: korean.EUCKR, big5Page: traditionalchinese.Big5,
		1250: charmap.Windows1250, 1251: charmap.Windows1251, 1252: charmap.Windows1252, 1253: charmap.Windows1253, 1254: charmap.Windows1254,
		1255: charmap.Windows1255, 1256: charmap.Windows1256, 1257: charmap.Windows1257, 1258: charmap.Windows1258,
	}[codePage]
	if page == nil {
		return func(text string) (int, bool) { return len(text), codePage == utf8Page }
	}
	encoder := page.NewEncoder()
	return func(text string) (int, bool) {
		encoded, err := encoder.String(text)
		for i := 0; codePage == big5Page && i < len(encoded); i++ {
			if lead := encoded[i]; lead >= 0x80 {
				if i++; lead < 0xa1 || lead > 0xf9 { // the encoder has Hong Kong's additions, and the server has not
					return 0, false
				}
			}
		}
		return len(encoded), err == nil
	}
}
