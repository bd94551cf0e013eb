package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	contentType = "application/vnd.schemaregistry.v1+json"
	maxBody     = 2 << 20
	maxSubject  = 1000
)

// failure is an error in Confluent's shape. The first three digits of the code are the HTTP status.
type failure struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func (f *failure) status() int {
	if f.Code >= 1000 {
		return f.Code / 100
	}
	return f.Code
}

func fail(code int, format string, args ...any) error {
	return &failure{code, fmt.Sprintf("%.4000s", fmt.Sprintf(format, args...))}
}

// request is a call whose body has been read.
type request struct {
	*http.Request
	// ctx outlives the caller, so that a change is not left half made.
	ctx     context.Context
	subject string
	body    []byte
}

// flag reads a boolean query parameter.
func (r *request) flag(name string) bool { return strings.EqualFold(r.URL.Query().Get(name), "true") }

func (r *request) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return fail(http.StatusBadRequest, "The body is not the JSON that this call takes: %v", err)
	}
	return nil
}

// plain is a reply that is sent as it is.
type plain string

// handler answers with a value to send as JSON.
type handler func(*request) (any, error)

// reads makes a handler of a call that changes nothing.
func (s *Server) reads(h handler) handler {
	return func(r *request) (any, error) {
		s.applying.RLock()
		defer s.applying.RUnlock()
		return h(r)
	}
}

// writes makes a handler of a call that may change the state.
func (s *Server) writes(h handler) handler {
	return func(r *request) (any, error) {
		s.writing.Lock()
		defer s.writing.Unlock()
		if s.unsure {
			if err := s.catchUp(r.ctx); err != nil {
				return nil, err
			}
		}
		return h(r)
	}
}

func (s *Server) route() {
	type methods map[string]handler
	constant := func(reply any) handler { return func(*request) (any, error) { return reply, nil } }
	configs := methods{"GET": s.reads(s.getConfig), "PUT": s.writes(s.putConfig), "DELETE": s.writes(s.deleteConfig)}
	modes := methods{"GET": s.reads(s.getMode), "PUT": s.writes(s.putMode), "DELETE": s.writes(s.deleteMode)}
	s.mux = http.NewServeMux()
	for path, handlers := range map[string]methods{
		"/":                            nil,
		"/{$}":                         {"GET": constant(struct{}{})},
		"/contexts":                    {"GET": constant([]string{"."})},
		"/schemas":                     {"GET": s.reads(s.listSchemas)},
		"/schemas/types":               {"GET": s.listTypes},
		"/schemas/guids/{guid}":        {"GET": s.reads(s.getSchema)},
		"/schemas/ids/{id}":            {"GET": s.reads(s.getSchema)},
		"/schemas/ids/{id}/schema":     {"GET": s.reads(s.getSchemaText)},
		"/schemas/ids/{id}/subjects":   {"GET": s.reads(s.listSubjectsOfSchema)},
		"/schemas/ids/{id}/versions":   {"GET": s.reads(s.listVersionsOfSchema)},
		"/subjects":                    {"GET": s.reads(s.listSubjects)},
		"/subjects/{subject}":          {"POST": s.reads(s.lookUp), "DELETE": s.writes(s.deleteSubject)},
		"/subjects/{subject}/versions": {"GET": s.reads(s.listVersions), "POST": s.writes(s.register)},

		"/subjects/{subject}/versions/{version}":               {"GET": s.reads(s.getVersion), "DELETE": s.writes(s.deleteVersion)},
		"/subjects/{subject}/versions/{version}/schema":        {"GET": s.reads(s.getVersionText)},
		"/subjects/{subject}/versions/{version}/referencedby":  {"GET": s.reads(s.listReferrers)},
		"/compatibility/subjects/{subject}/versions":           {"POST": s.reads(s.testCompatibility)},
		"/compatibility/subjects/{subject}/versions/{version}": {"POST": s.reads(s.testCompatibility)},

		"/config": configs, "/config/{subject}": configs,
		"/mode": modes, "/mode/{subject}": modes,
	} {
		serve := func(w http.ResponseWriter, r *http.Request) {
			reply, err := call(handlers, w, r)
			s.reply(w, r, reply, err)
		}
		s.mux.HandleFunc(path, serve)
		if path != "/" && path != "/{$}" {
			s.mux.HandleFunc(path+"/{$}", serve)
		}
	}
}

// ServeHTTP answers one call of the REST API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func call(handlers map[string]handler, w http.ResponseWriter, r *http.Request) (any, error) {
	h := handlers[r.Method]
	switch {
	case handlers == nil:
		return nil, fail(http.StatusNotFound, "HTTP 404 Not Found")
	case h == nil:
		return nil, fail(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed")
	}
	subject := r.PathValue("subject")
	if len(subject) > maxSubject || !utf8.ValidString(subject) || strings.ContainsFunc(subject, unicode.IsControl) ||
		strings.HasPrefix(subject, ":.") || slices.Contains([]string{"__GLOBAL", "__EMPTY", lastIDSubject}, subject) {
		return nil, fail(42208, "The subject is not valid: it must be text of at most %d bytes, not reserved, and in no schema context", maxSubject)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fail(http.StatusRequestEntityTooLarge, "The body is larger than %d bytes", maxBody)
	} else if err != nil {
		return nil, fail(http.StatusBadRequest, "The body could not be read: %v", err)
	}
	given, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if len(body) > 0 && !slices.Contains([]string{"", contentType, "application/vnd.schemaregistry+json", "application/json", "application/octet-stream"}, given) {
		return nil, fail(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type: send Content-Type %s", contentType)
	}
	return h(&request{r, context.WithoutCancel(r.Context()), subject, body})
}

func (s *Server) reply(w http.ResponseWriter, r *http.Request, reply any, err error) {
	w.Header().Set("Content-Type", contentType)
	if accept := r.Header.Get("Accept"); strings.Contains(accept, "application/json") && !strings.Contains(accept, contentType) {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err != nil {
		f, ok := errors.AsType[*failure](err)
		if !ok {
			s.log.Error("The schema registry cannot store a change", "error", err)
			f = &failure{50001, "Error in the backend data store: " + err.Error()}
		}
		w.WriteHeader(f.status())
		reply = f
	}
	// A write fails only if the caller has gone.
	if text, ok := reply.(plain); ok {
		_, _ = io.WriteString(w, string(text))
	} else if body, err := json.Marshal(reply); err == nil {
		_, _ = w.Write(body)
	}
}
