// Package rewrite lets the shared suites, whose SQL is close to PostgreSQL's, set up and
// read a database with another dialect. It touches none of the product's statements.
package rewrite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"regexp"
	"strings"
)

var token = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|--.*|double precision|\w+\(?|;`)

// Tokens passes each string, quoted name and word through change. A word comes with a ( that follows it at once.
func Tokens(text string, change func(token string) string) string {
	return token.ReplaceAllStringFunc(text, change)
}

// Split returns the statements of a script.
func Split(script string) (statements []string) {
	marked := Tokens(script, func(token string) string {
		if token == ";" {
			return "\x00"
		}
		return token
	})
	for statement := range strings.SplitSeq(marked, "\x00") {
		if statement = strings.TrimSpace(statement); statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements
}

// Open returns a pool whose statements go through change, after the setup has run on each connection.
func Open(connector driver.Connector, change func(statement string) string, setup ...string) *sql.DB {
	return sql.OpenDB(rewriter{connector, change, setup})
}

type rewriter struct {
	driver.Connector
	change func(string) string
	setup  []string
}

func (r rewriter) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := r.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, text := range r.setup {
		statement, err := inner.Prepare(text)
		if err == nil {
			_, err = statement.(driver.StmtExecContext).ExecContext(ctx, nil)
		}
		if err != nil {
			inner.Close()
			return nil, err
		}
	}
	return conn{inner, r.change}, nil
}

// conn hides the driver's ways around Prepare.
type conn struct {
	driver.Conn
	change func(string) string
}

func (c conn) Prepare(text string) (driver.Stmt, error) { return c.Conn.Prepare(c.change(text)) }
