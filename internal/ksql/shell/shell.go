// Package shell is millrace sql: it sends statements from a terminal or a script to a server, and shows the results.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/client"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// maxScriptDepth stops scripts that run each other.
const maxScriptDepth = 8

// Shell is one session. Nothing that it writes can hold a terminal's escape sequence.
type Shell struct {
	Client *client.Client
	// Out gets results, and Err warnings.
	Out, Err io.Writer
	// JSON prints the server's bodies, not tables.
	JSON bool
	// Width returns the columns of the terminal that Out is, or 0.
	Width func() int

	depth int
}

// RunFile runs the statements of a file, up to the first that fails.
func (s *Shell) RunFile(ctx context.Context, path string) error {
	if s.depth >= maxScriptDepth {
		return fmt.Errorf("scripts run each other more than %d deep", maxScriptDepth)
	}
	s.depth++
	defer func() { s.depth-- }()
	script, err := config.ReadText(path)
	if err != nil {
		return err
	}
	return s.Run(ctx, path, string(script))
}

// Run runs statements up to the first that fails. If they come from a file, name is its path.
func (s *Shell) Run(ctx context.Context, name, script string) error {
	pieces, rest := syntax.Split(script)
	if rest.Text != "" {
		pieces = append(pieces, rest)
	}
	for _, piece := range pieces {
		if ctx.Err() != nil {
			return errors.New("interrupted before the last statement")
		}
		statement, err := piece.Parse(s.Client.Variables)
		where := name
		if err == nil {
			where, err = fmt.Sprintf("%s, statement at line %d", name, piece.Pos.Line), s.run(ctx, statement, piece.Text)
		}
		if err != nil && name != "" {
			err = fmt.Errorf("%s: %w", where, err)
		}
		if err != nil {
			return printableError{err}
		}
	}
	return nil
}

func (s *Shell) run(ctx context.Context, statement syntax.Statement, text string) error {
	switch statement := statement.(type) {
	case *syntax.Query:
		return s.query(ctx, text, !s.JSON)
	case *syntax.Print:
		return s.query(ctx, text, false)
	case *syntax.RunScript:
		return s.RunFile(ctx, statement.Path)
	case *syntax.Define:
		s.Define(statement.Name, statement.Value)
		return nil
	case *syntax.Undefine:
		s.undefine(statement.Name)
		return nil
	}
	results, err := s.Client.Execute(ctx, text)
	if err != nil {
		return err
	}
	// The server has checked the property, but keeps no session.
	switch statement := statement.(type) {
	case *syntax.Set:
		s.unset(statement.Name)
		s.Client.Properties[statement.Name] = statement.Value
	case *syntax.Unset:
		s.unset(statement.Name)
	}
	return s.show(results)
}

// Define sets a variable, whose name is matched in any case.
func (s *Shell) Define(name, value string) {
	s.undefine(name)
	s.Client.Variables[name] = value
}

func (s *Shell) undefine(name string) {
	maps.DeleteFunc(s.Client.Variables, func(known, _ string) bool { return strings.EqualFold(known, name) })
}

func (s *Shell) unset(name string) {
	maps.DeleteFunc(s.Client.Properties, func(known, _ string) bool { return entity.PropertyName(known) == entity.PropertyName(name) })
}

func (s *Shell) show(results entity.List) error {
	for _, result := range results {
		if s.JSON {
			text, err := entity.Marshal(result)
			if err != nil {
				return err
			}
			s.println(string(text))
		} else {
			s.render(result)
		}
		for _, warning := range result.Common().Warnings {
			fmt.Fprintln(s.Err, "Warning: "+printableLines(warning.Message))
		}
	}
	return nil
}

func (s *Shell) println(text string) { fmt.Fprintln(s.Out, printableLines(text)) }

// query shows rows as they come. Being interrupted is how a push query ends, and no error.
func (s *Shell) query(ctx context.Context, text string, asTable bool) error {
	lines, err := s.Client.Query(ctx, text)
	if err != nil {
		return err
	}
	defer lines.Close()
	var live *liveTable
	defer func() { live.end() }()
	for {
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			return nil
		case err != nil:
		case !asTable:
			_, err = fmt.Fprintln(s.Out, entity.Printable(string(line)))
		case live == nil:
			var header entity.QueryHeader
			if err = json.Unmarshal(line, &header); err == nil {
				live = startLiveTable(s.Out, s.Width(), header)
			}
		default:
			err = live.row(line)
		}
		if err != nil {
			return err
		}
	}
}
