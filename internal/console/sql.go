package console

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// maxStatements bounds a reply in which every statement repeats the session.
const maxStatements = 200

// statement is one request that the editor is to send to the SQL server, which keeps no session.
type statement struct {
	Text string `json:"text"`
	Line int    `json:"line"`
	// Gives is "rows" for a SELECT, "lines" for a PRINT, and otherwise "results".
	Gives      string            `json:"gives"`
	Properties map[string]string `json:"properties"`
	Variables  map[string]string `json:"variables"`
}

// statements splits a script. Nothing of it runs unless all of it can be parsed.
func statements(r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	pieces, rest := syntax.Split(body["sql"])
	if rest.Text != "" { // the last semicolon may be left out
		if pieces, rest = syntax.Split(body["sql"] + "\n;"); rest.Text != "" {
			pieces = append(pieces, rest)
		}
	}
	if len(pieces) > maxStatements {
		return nil, refusal{http.StatusBadRequest, fmt.Errorf("the editor runs up to %d statements at once: use millrace sql for more", maxStatements)}
	}
	all, properties, variables := []statement{}, map[string]string{}, map[string]string{}
	forget := func(from map[string]string, name string) {
		maps.DeleteFunc(from, func(key, _ string) bool { return strings.EqualFold(key, name) })
	}
	for _, piece := range pieces {
		parsed, err := piece.Parse(variables)
		if err != nil {
			return nil, refusal{http.StatusBadRequest, err}
		}
		s := statement{piece.Text, piece.Pos.Line, "results", maps.Clone(properties), maps.Clone(variables)}
		switch parsed := parsed.(type) {
		case *syntax.Query:
			s.Gives = "rows"
		case *syntax.Print:
			s.Gives = "lines"
		case *syntax.Set:
			forget(properties, parsed.Name)
			properties[parsed.Name] = parsed.Value
		case *syntax.Unset:
			forget(properties, parsed.Name)
		case *syntax.Define:
			forget(variables, parsed.Name)
			variables[parsed.Name] = parsed.Value
		case *syntax.Undefine:
			forget(variables, parsed.Name)
		}
		all = append(all, s)
	}
	return all, nil
}
