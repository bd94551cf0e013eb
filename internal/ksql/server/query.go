package server

import (
	"errors"
	"net/http"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// layout is one of the ways in which a query's result is written.
type layout struct {
	head func(*engine.Cursor) []byte
	// before and after stand around each row.
	before, after string
	// tail ends the result with a message or a failure.
	tail func(message string, failure *entity.Error) []byte
}

// lines has a header and then an array on each line.
func lines() layout {
	return layout{
		head:  func(c *engine.Cursor) []byte { return append(encode(headerOf(c)), '\n') },
		after: "\n",
		tail: func(_ string, failure *entity.Error) []byte {
			if failure == nil {
				return nil
			}
			return append(encode(failure), '\n')
		},
	}
}

// text is PRINT's, whose rows are lines of text.
func text() layout {
	l := lines()
	l.head = func(*engine.Cursor) []byte { return nil }
	return l
}

// array has the items of lines in one JSON array.
func array() layout {
	return layout{
		head:   func(c *engine.Cursor) []byte { return append([]byte("["), encode(headerOf(c))...) },
		before: ",",
		tail: func(_ string, failure *entity.Error) []byte {
			if failure == nil {
				return []byte("]")
			}
			return []byte("," + string(encode(failure)) + "]")
		},
	}
}

// tagged is the older layout: an array of objects, each whole on its line, that always ends in a message.
func tagged() layout {
	return layout{
		head: func(c *engine.Cursor) []byte {
			columns := make([]string, len(c.Columns))
			for i, column := range c.Columns {
				columns[i] = sqltype.Quote(column.Name) + " " + column.Type.String()
			}
			return []byte("[" + string(encode(object{"header": object{"queryId": c.ID, "schema": strings.Join(columns, ", ")}})) + ",\n")
		},
		before: `{"row":{"columns":`,
		after:  "}},\n",
		tail: func(message string, failure *entity.Error) []byte {
			last := object{"finalMessage": message}
			if failure != nil {
				last = object{"errorMessage": failure}
			}
			return append(encode(last), "]\n"...)
		},
	}
}

func headerOf(c *engine.Cursor) (h entity.QueryHeader) {
	if c.Kind != engine.Pull {
		h.QueryID = &c.ID
	}
	for _, column := range c.Columns {
		h.ColumnNames, h.ColumnTypes = append(h.ColumnNames, column.Name), append(h.ColumnTypes, column.Type.String())
	}
	return h
}

func (s *server) query(w http.ResponseWriter, r *http.Request) error {
	media := negotiate(r, entity.MediaJSON, entity.MediaV1, entity.MediaDelimited)
	if media == entity.MediaDelimited {
		return s.serveQuery(w, r, media, lines())
	}
	return s.serveQuery(w, r, media, tagged())
}

func (s *server) queryStream(w http.ResponseWriter, r *http.Request) error {
	switch media := negotiate(r, entity.MediaDelimited, entity.MediaJSON, entity.MediaV1); media {
	case entity.MediaJSON:
		return s.serveQuery(w, r, media, array())
	case entity.MediaV1:
		return s.serveQuery(w, r, media, tagged())
	default:
		return s.serveQuery(w, r, media, lines())
	}
}

func (s *server) serveQuery(w http.ResponseWriter, r *http.Request, media string, l layout) error {
	if strings.Contains(r.Header.Get("Accept"), "protobuf") && !strings.Contains(r.Header.Get("Accept"), media) {
		return entity.Errorf(entity.NotAcceptable, "rows are not sent as Protobuf: accept %s", media)
	}
	statement, session, err := s.readStatements(w, r)
	if err != nil {
		return err
	}
	cursor, err := s.engine.Open(r.Context(), session, statement)
	if err != nil {
		return err
	}
	defer cursor.Close()
	if cursor.Kind == engine.Print {
		l = text()
	}

	out := startStream(w, r, media)
	out.send("", "", l.head(cursor))
	for err == nil && out.err == nil {
		var rows [][]byte
		rows, err = cursor.Next()
		out.send(l.before, l.after, rows...)
	}
	switch {
	case out.err != nil:
	case errors.Is(err, engine.ErrLimitReached):
		out.send("", "", l.tail("Limit Reached", nil))
	case errors.Is(err, engine.ErrComplete):
		out.send("", "", l.tail("Query Completed", nil))
	default:
		out.send("", "", l.tail("", s.explain(r.Context(), err)))
	}
	return nil
}

func (s *server) closeQuery(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		ID string `json:"queryId"`
	}
	if err := readBody(w, r, &request); err != nil {
		return err
	}
	if !s.engine.CloseQuery(request.ID) {
		return entity.Errorf(entity.BadRequest, "No query with id %.200s is open on this server", request.ID)
	}
	return nil
}
