package server

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
)

// maxBodyBytes bounds a request, and each line of /inserts-stream.
const maxBodyBytes = 1 << 20

// negotiate returns the first of the offered media types that the request names, or else the first offered.
func negotiate(r *http.Request, offered ...string) string {
	for item := range strings.SplitSeq(strings.Join(r.Header.Values("Accept"), ","), ",") {
		if media, _, _ := mime.ParseMediaType(item); slices.Contains(offered, media) {
			return media
		}
	}
	return offered[0]
}

func readBody(w http.ResponseWriter, r *http.Request, into any) error {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return entity.Errorf(entity.TooLarge, "the body is larger than the limit of %d bytes: send fewer statements at once", maxBodyBytes)
	} else if err != nil {
		return entity.Errorf(entity.BadRequest, "the body did not arrive whole")
	}
	liftDeadlines(w)
	return decode(text, into)
}

// liftDeadlines lets a request last as long as its work does. Each statement and each write has a limit of its own.
func liftDeadlines(w http.ResponseWriter) {
	control := http.NewResponseController(w)
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}) // they fail only on a closed connection
}

// decode quotes nothing of the text in its error, since a statement may hold a password.
func decode(text []byte, into any) error {
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), into, jsontext.AllowDuplicateNames(true))
	if wrong, is := errors.AsType[*json.SemanticError](err); is && wrong.JSONPointer != "" {
		return entity.Errorf(entity.BadRequest, "the member %.100s of the body has the wrong type", wrong.JSONPointer)
	}
	if broken, is := errors.AsType[*jsontext.SyntacticError](err); is {
		return entity.Errorf(entity.BadRequest, "the body is not valid JSON at byte %d; inside a string, write a line break as \\n", broken.ByteOffset)
	}
	if err != nil {
		return entity.Errorf(entity.BadRequest, "the body must be a JSON object")
	}
	return nil
}

// readStatements reads either form of a request's body, and waits for the command that it names.
func (s *server) readStatements(w http.ResponseWriter, r *http.Request) (text string, session *engine.Session, err error) {
	var request entity.Request
	if err := readBody(w, r, &request); err != nil {
		return "", nil, err
	}
	if text = cmp.Or(request.KSQL, request.SQL); text == "" {
		return "", nil, entity.Errorf(entity.BadRequest, `the body has no statement: give it as "ksql", or to /query-stream as "sql"`)
	}
	if session, err = s.session(request); err != nil {
		return "", nil, err
	}
	return text, session, s.engine.Await(r.Context(), request.CommandSequenceNumber)
}

func (s *server) session(request entity.Request) (*engine.Session, error) {
	session := s.engine.NewSession()
	for _, properties := range []map[string]jsontext.Value{request.StreamsProperties, request.Properties} {
		for name, value := range properties {
			if value.Kind() == 'n' {
				continue
			}
			if err := session.Set(name, textOf(value)); err != nil {
				return nil, entity.Errorf(entity.BadRequest, "%v", err)
			}
		}
	}
	for name, value := range request.SessionVariables {
		if err := session.Define(name, textOf(value)); err != nil {
			return nil, entity.Errorf(entity.BadRequest, "%v", err)
		}
	}
	return session, nil
}

// textOf returns a string's content, and any other value as it is written.
func textOf(value jsontext.Value) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return string(value)
}
