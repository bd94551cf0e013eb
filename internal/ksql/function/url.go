package function

import (
	"errors"
	"net/url"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

func urlFunctions() []*Function {
	part := func(pick func(u java.URI) java.URIPart) Overload {
		return sig(tString, withURI(func(u java.URI, _ []data.Value) data.Value {
			if p := pick(u); p.Present {
				return data.String(java.UnescapeURI(p.Raw))
			}
			return data.Value{}
		}), tString.as("url"))
	}
	return []*Function{
		def("URL_EXTRACT_PROTOCOL", "The scheme of `url`, such as `https`.", part(func(u java.URI) java.URIPart { return u.Scheme })),
		def("URL_EXTRACT_HOST", "The host of `url`.", part(func(u java.URI) java.URIPart { return u.Host })),
		def("URL_EXTRACT_PATH", "The path of `url`, unescaped.", part(func(u java.URI) java.URIPart { return u.Path })),
		def("URL_EXTRACT_QUERY", "The query of `url`, unescaped.", part(func(u java.URI) java.URIPart { return u.Query })),
		def("URL_EXTRACT_FRAGMENT", "What follows `#` in `url`, unescaped.", part(func(u java.URI) java.URIPart { return u.Fragment })),
		def("URL_EXTRACT_PORT", "The port of `url`, if it has one.", sig(tInt, withURI(port), tString.as("url"))),
		def("URL_EXTRACT_PARAMETER", "The first value for `name` in the query of `url`, unescaped. A `+` stays a `+`.",
			sig(tString, withURI(parameter), tString.as("url"), tString.as("name"))),
		def("URL_ENCODE_PARAM", "`text` escaped for a query or a form: a space is `+`.", rewriter(appendFormEscaped)),
		def("URL_DECODE_PARAM", "The reverse of `URL_ENCODE_PARAM`.", sig(tString, strict(formUnescape), tString.as("text"))),
	}
}

func withURI(pick func(u java.URI, a []data.Value) data.Value) builder {
	return strict(func(_ *Context, a []data.Value) (data.Value, error) {
		u, err := java.ParseURI(a[0].Text())
		if err != nil {
			return data.Value{}, err
		}
		return pick(u, a), nil
	})
}

func port(u java.URI, _ []data.Value) data.Value {
	if u.Port < 0 {
		return data.Value{}
	}
	return data.Int32(u.Port)
}

// parameter splits before it unescapes. ksqlDB does the reverse, which ends a value at an escaped ampersand.
func parameter(u java.URI, a []data.Value) data.Value {
	for pair := range strings.SplitSeq(u.Query.Raw, "&") {
		if name, value, _ := strings.Cut(pair, "="); u.Query.Present && java.UnescapeURI(name) == a[1].Text() {
			return data.String(java.UnescapeURI(value))
		}
	}
	return data.Value{}
}

// appendFormEscaped differs from url.QueryEscape in * and ~.
func appendFormEscaped(dst []byte, s string) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(s) {
		switch c := s[i]; {
		case (c|0x20)-'a' < 26 || c-'0' < 10 || strings.IndexByte("-_.*", c) >= 0:
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}

var errPercent = errors.New("a % is not followed by two hexadecimal digits")

func formUnescape(c *Context, a []data.Value) (data.Value, error) {
	text, err := url.QueryUnescape(a[0].Text())
	if err != nil {
		return data.Value{}, errPercent
	}
	return c.text(java.AppendUTF8(c.buffer(), data.String(text).Bytes()))
}
