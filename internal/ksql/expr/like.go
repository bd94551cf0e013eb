package expr

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

func (c *compiler) like(e *syntax.Like) (operand, error) {
	items, err := c.compileItems(e.Operand, e.Pattern)
	if err != nil {
		return operand{}, err
	}
	for _, it := range items {
		if it.Type.Kind != sqltype.String && it.Type.Kind != sqltype.Null {
			return operand{}, reject(it.source, reason.Operand, "LIKE needs a STRING, and %s is %s", brief(it.source), it.Type)
		}
	}
	subject, pattern, errNull := items[0], items[1], nullOperand("LIKE")
	fixed, errFixed := compileLike(pattern.Value.Text(), e.Escape)
	c.warn(e, errFixed)
	return operand{Type: sqltype.BooleanType, Eval: func(x *Context) data.Value {
		text, source := subject.Eval(x), pattern.Eval(x)
		if text.IsNull() || source.IsNull() {
			return x.Fail(errNull)
		}
		compiled, err := fixed, errFixed
		if !pattern.Constant {
			compiled, err = compileLike(source.Text(), e.Escape)
		}
		if err != nil {
			return x.Fail(err)
		}
		return data.Bool(compiled.matches(text.Text()))
	}}, nil
}

// likePattern is the runs between the % of a pattern.
type likePattern []likeRun

// likeRun is the literal texts between the _ of a run.
type likeRun []string

var errLikeEscape = errors.New("a LIKE pattern must not end with its escape character")

func compileLike(pattern string, escape rune) (likePattern, error) {
	var p likePattern
	var run likeRun
	var text []byte
	escaped := false
	for _, r := range pattern {
		switch {
		case !escaped && r == escape && escape != 0:
			escaped = true
		case escaped || r != '%' && r != '_':
			text, escaped = utf8.AppendRune(text, r), false
		default:
			if run, text = append(run, string(text)), text[:0]; r == '%' {
				p, run = append(p, run), nil
			}
		}
	}
	if escaped {
		return nil, errLikeEscape
	}
	return append(p, append(run, string(text))), nil
}

// matches never goes back: the earliest place for a run leaves the most room for the rest.
func (p likePattern) matches(s string) bool {
	s, ok := p[0].cutPrefix(s)
	if len(p) == 1 {
		return ok && s == ""
	}
	for i := 1; ok && i < len(p)-1; i++ {
		s, ok = p[i].cutFirst(s)
	}
	return ok && p[len(p)-1].ends(s)
}

func (r likeRun) cutPrefix(s string) (rest string, ok bool) {
	for i, text := range r {
		if i > 0 {
			_, size := utf8.DecodeRuneInString(s)
			if s = s[size:]; size == 0 {
				return "", false
			}
		}
		if s, ok = strings.CutPrefix(s, text); !ok {
			return "", false
		}
	}
	return s, true
}

func (r likeRun) cutFirst(s string) (rest string, ok bool) {
	for {
		at := strings.Index(s, r[0])
		if at < 0 {
			return "", false
		}
		if rest, ok = r.cutPrefix(s[at:]); ok || at == len(s) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
}

func (r likeRun) ends(s string) (ok bool) {
	for i := len(r) - 1; ; i-- {
		if s, ok = strings.CutSuffix(s, r[i]); !ok || i == 0 {
			return ok
		}
		_, size := utf8.DecodeLastRuneInString(s)
		if s = s[:len(s)-size]; size == 0 {
			return false
		}
	}
}
