package syntax

import (
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// Piece is the text of one statement of a script, from its first token to its semicolon, and where it starts.
type Piece struct {
	Text string
	Pos  Pos
}

// Split cuts a script into statements without parsing them, since one may define a variable for the next.
// rest is what follows the last semicolon; its Text is empty if that is only space and comments.
func Split(script string) (statements []Piece, rest Piece) {
	l := newLexer(script, Pos{})
	for {
		first := l.next()
		last := first
		for last.kind != endToken && !last.is(";") {
			last = l.next()
		}
		piece := Piece{script[first.start:last.end], first.pos}
		if last.kind == endToken {
			return statements, piece
		}
		if last != first {
			statements = append(statements, piece)
		}
	}
}

// Complete reports whether text leaves no statement, string or comment open, so that a shell can send it.
func Complete(text string) bool {
	_, rest := Split(text)
	return rest.Text == ""
}

// Parse reads one statement, whose semicolon may be missing, after substituting variables. Its errors are [*Error].
func Parse(text string, variables map[string]string) (Statement, error) {
	return Piece{Text: text}.Parse(variables)
}

// Parse is [Parse] with places counted from the start of the script.
func (p Piece) Parse(variables map[string]string) (Statement, error) {
	p, err := p.Substitute(variables)
	if err != nil {
		return nil, err
	}
	return parse(p, func(p *parser) Statement {
		statement := p.statement()
		p.accept(";")
		return statement
	})
}

// ParseExpr reads one expression.
func ParseExpr(text string) (Expr, error) { return parse(Piece{Text: text}, (*parser).wholeExpr) }

// ParseType reads one type.
func ParseType(text string) (*Type, error) { return parse(Piece{Text: text}, (*parser).typ) }

// ParseName reads one name, and folds it unless it is quoted.
func ParseName(text string) (string, error) { return parse(Piece{Text: text}, (*parser).name) }

// Substitute replaces each ${name} by the variable of that name, in any case.
//
// Inside a string the value is text, whatever it holds, and a name that is not defined stays as it is.
// Elsewhere the value must be one name or one literal, so that it cannot change the shape of the statement.
func (p Piece) Substitute(variables map[string]string) (Piece, error) {
	if !strings.Contains(p.Text, "${") {
		return p, nil
	}
	values := make(map[string]string, len(variables))
	for name, value := range variables {
		values[strings.ToUpper(name)] = value
	}
	var out strings.Builder
	l, copied := newLexer(p.Text, p.Pos), 0
	for t := l.next(); t.kind != endToken; t = l.next() {
		if t.kind != stringToken && t.kind != variableToken {
			continue
		}
		out.WriteString(p.Text[copied:t.start])
		copied = t.end
		if t.kind == stringToken {
			substituteInString(&out, p.Text[t.start:t.end], values)
		} else if value, defined := values[strings.ToUpper(t.text)]; !defined {
			return p, errorAt(t.pos, reason.Variable, "the variable %s is not defined. Define it with DEFINE %[1]s = '...';", t.text)
		} else if spelled, ok := oneToken(value); ok {
			out.WriteString(spelled)
		} else {
			return p, errorAt(t.pos, reason.Variable,
				"the variable %s must hold one name or one literal here. To use it as text, write '${%[1]s}'", t.text)
		}
		if out.Len() > MaxStatement {
			return p, tooLong(p.Pos)
		}
	}
	return Piece{out.String() + p.Text[copied:], p.Pos}, nil
}

func substituteInString(out *strings.Builder, literal string, values map[string]string) {
	for literal != "" && out.Len() <= MaxStatement {
		n := variableLength(literal)
		if n > 0 {
			if value, defined := values[strings.ToUpper(literal[2:n-1])]; defined {
				out.WriteString(strings.ReplaceAll(value, "'", "''"))
				literal = literal[n:]
				continue
			}
		}
		out.WriteByte(literal[0])
		literal = literal[1:]
	}
}

// oneToken returns value as it is to be written, if it is a name or a literal and no more.
func oneToken(value string) (string, bool) {
	unsigned, negative := strings.CutPrefix(value, "-")
	t := newLexer(unsigned, Pos{}).next()
	switch {
	case t.start > 0 || t.end < len(unsigned):
		return "", false
	case negative:
		return " " + value, t.isNumber() // the space keeps it from making a comment with a minus before it
	default:
		return value, t.isName() || t.isNumber() || t.kind == stringToken || t.is("TRUE") || t.is("FALSE")
	}
}
