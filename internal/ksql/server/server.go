// Package server is ksqlDB's REST API over an engine. Package api gives it listeners, and decides who may use them.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/api/metrics"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

// ksqlVersion is the release whose API this is. Clients compare it before they use newer endpoints.
const ksqlVersion = "8.2.0"

type server struct {
	engine *engine.Engine
	log    *slog.Logger
	// lifetime ends when the worker begins to shut down, and ends the open requests with it.
	lifetime context.Context
	version  string
}

// New returns the API of an engine.
func New(lifetime context.Context, e *engine.Engine, log *slog.Logger, version string) api.SQL {
	s := &server{e, log, lifetime, ksqlVersion + "-millrace-" + version}
	return api.SQL{Handler: s.routes(), Refuse: refuse, Queries: s.metrics}
}

// endpoint answers a request, unless it returns an error.
type endpoint func(http.ResponseWriter, *http.Request) error

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]endpoint{
		"POST /ksql":                        s.statements,
		"POST /query":                       s.query,
		"POST /query-stream":                s.queryStream,
		"POST /close-query":                 s.closeQuery,
		"POST /inserts-stream":              s.insertsStream,
		"GET /{$}":                          s.info,
		"GET /info":                         s.info,
		"GET /healthcheck":                  s.healthcheck,
		"GET /status":                       s.statuses,
		"GET /status/{command...}":          s.status,
		"GET /v1/metadata":                  s.metadata,
		"GET /v1/metadata/id":               s.clusterID,
		"GET /is_valid_property/{property}": s.isValidProperty,
	} {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(pattern, s.handler(answer))
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			refuse(w, http.StatusMethodNotAllowed, errors.New("use the method "+method))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, errors.New("there is no such endpoint: send statements to /ksql, and queries to /query-stream"))
	})
	return mux
}

func (s *server) handler(answer endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(s.lifetime, func() { cancel(entity.Errorf(entity.ShuttingDown, "the server is shutting down")) })()
		w.Header().Set("Content-Type", negotiate(r, entity.MediaJSON, entity.MediaV1))
		if err := health.Guard(func() error { return answer(w, r.WithContext(ctx)) }); err != nil {
			failure := s.explain(ctx, err)
			send(w, failure.Code.Status(), failure)
		}
	})
}

// explain gives an error its code, and logs it if it is the server's own fault.
func (s *server) explain(ctx context.Context, err error) *entity.Error {
	failure, coded := errors.AsType[*entity.Error](err)
	if !coded {
		if failure, coded = errors.AsType[*entity.Error](context.Cause(ctx)); !coded {
			failure = entity.Errorf(entity.ServerError, "%v", err)
		}
	}
	if failure.Code == entity.ServerError && ctx.Err() == nil {
		s.log.Error(failure.Message)
	}
	return failure
}

func refuse(w http.ResponseWriter, status int, why error) {
	w.Header().Set("Content-Type", entity.MediaJSON)
	send(w, status, entity.Errorf(entity.CodeOf(status), "%v", why))
}

func send(w http.ResponseWriter, status int, body any) {
	w.WriteHeader(status)
	_, _ = w.Write(encode(body)) // it fails only if the client has gone
}

func ok(w http.ResponseWriter, body any) error {
	send(w, http.StatusOK, body)
	return nil
}

func encode(body any) []byte {
	text, err := entity.Marshal(body)
	if err != nil {
		panic(err) // every body is made of strings, numbers and lists
	}
	return text
}

func (s *server) statements(w http.ResponseWriter, r *http.Request) error {
	text, session, err := s.readStatements(w, r)
	if err != nil {
		return err
	}
	results, err := s.engine.Execute(r.Context(), session, text)
	if err != nil {
		return err
	}
	return ok(w, results)
}

func (s *server) metrics() (queries []metrics.Query) {
	for _, q := range s.engine.Stats() {
		queries = append(queries, metrics.Query(q))
	}
	return queries
}
