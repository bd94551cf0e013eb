package format

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// delimitedDecoder reads one line of CSV. It is not encoding/csv, which copies each
// record, needs a 4 kB buffer for it, and rewrites the line ends inside quotes.
type delimitedDecoder struct {
	columns   []sqltype.Field
	delimiter string
	fields    []string
}

func newDelimitedDecoder(p Part) *delimitedDecoder {
	return &delimitedDecoder{p.Columns, cmp.Or(p.Delimiter, ","), make([]string, len(p.Columns))}
}

func (d *delimitedDecoder) Open(_ context.Context, _ *data.Origin, b []byte, _ *data.Slab) (bool, error) {
	clear(d.fields)
	if b == nil {
		return false, nil
	}
	if !utf8.Valid(b) {
		return false, errors.New("the line is not UTF-8")
	}
	rest := strings.Trim(strings.TrimPrefix(data.StringOf(b).Text(), "\ufeff"), "\r\n")
	count := 0
	for more := true; more; count++ {
		var field string
		var err error
		if field, rest, more, err = d.cutField(rest); err != nil {
			return false, err
		}
		if count < len(d.fields) {
			d.fields[count] = field
		}
	}
	if count != len(d.fields) {
		return false, fmt.Errorf("the line has %d fields, and the stream %d columns: check the delimiter", count, len(d.fields))
	}
	return true, nil
}

func (d *delimitedDecoder) cutField(line string) (field, rest string, more bool, err error) {
	if !strings.HasPrefix(line, `"`) {
		if field, rest, more = strings.Cut(line, d.delimiter); strings.ContainsAny(field, "\r\n") {
			err = errors.New("the record holds several lines: write one for each record")
		}
		return field, rest, more, err
	}
	end := 1
	for {
		next := strings.IndexByte(line[end:], '"')
		if next < 0 {
			return "", "", false, errors.New("a quote is not closed")
		}
		if end += next + 1; !strings.HasPrefix(line[end:], `"`) {
			break
		}
		end++
	}
	between, rest, more := strings.Cut(line[end:], d.delimiter)
	if strings.TrimSpace(between) != "" {
		err = errors.New("text follows a closing quote: write a quote inside quotes twice")
	}
	return strings.ReplaceAll(line[1:end-1], `""`, `"`), rest, more, err
}

func (d *delimitedDecoder) Column(i int, slab *data.Slab) (v data.Value, err error) {
	switch field, t := d.fields[i], d.columns[i].Type; {
	case field == "":
	case t.Kind != sqltype.Boolean:
		v, err = fromText(t, field, slab)
	case strings.EqualFold(field, "true"), strings.EqualFold(field, "false"):
		v = data.Bool(len(field) == len("true"))
	default:
		err = misfit("text other than true or false", t)
	}
	if err != nil {
		err = inField(d.columns[i].Name, err)
	}
	return v, err
}

func newDelimitedEncoder(p Part) Encoder {
	delimiter := cmp.Or(p.Delimiter, ",")
	special := delimiter + "\"\r\n"
	return func(dst []byte, columns []data.Value) ([]byte, error) {
		if columns == nil {
			return nil, nil
		}
		for i, v := range columns {
			if i > 0 {
				dst = append(dst, delimiter...)
			}
			start := len(dst)
			dst = appendField(dst, p.Columns[i].Type, v)
			if field := dst[start:]; !v.IsNull() && needsQuotes(field, i == 0, special) {
				escaped := bytes.ReplaceAll(field, []byte(`"`), []byte(`""`))
				dst = append(append(append(dst[:start], '"'), escaped...), '"')
			}
		}
		return dst, nil
	}
}

// needsQuotes tells the fields that ksqlDB's release of Commons CSV quotes.
func needsQuotes(field []byte, first bool, special string) bool {
	if len(field) == 0 {
		return first
	}
	c := field[0]
	alphanumeric := c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
	return first && !alphanumeric || c <= '#' || field[len(field)-1] <= ' ' || bytes.ContainsAny(field, special)
}

func appendField(dst []byte, t *sqltype.Type, v data.Value) []byte {
	switch v.Kind() {
	case data.KindNull:
		return dst
	case data.KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case data.KindString:
		return append(dst, v.Bytes()...)
	case data.KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case data.KindFloat64:
		return java.AppendDouble(dst, v.Float())
	case data.KindDecimal:
		return v.Decimal().AppendPlain(dst)
	default:
		return strconv.AppendInt(dst, asInteger(v, t.Kind == sqltype.Date), 10)
	}
}
