// Package console is the web console: the pages in web, and the endpoints under /console/ that they need beside Connect's.
// Package api decides who may use it. The endpoints serve these pages alone, and may change with them.
package console

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

const (
	prefix = "/console/"
	// policy lets the pages load and call nothing but this server, and lets no string become markup or code.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

	maxBodyBytes   = 1 << 20
	requestTimeout = time.Minute
	// maxReaders bounds the Kafka clients, and so the memory, that browsers can ask for at once.
	maxReaders = 4
)

// Config is what a console shows.
type Config struct {
	Worker            *worker.Worker
	WorkerID, Version string
	// Engine is nil without a SQL server. SQL is that server's API, or nil if it offers none.
	Engine *engine.Engine
	SQL    http.Handler
}

type console struct {
	Config
	readers chan struct{}
}

// New returns the console of a worker.
func New(config Config) api.Console {
	own := (&console{config, make(chan struct{}, maxReaders)}).routes()
	return func(rest http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			header, path := w.Header(), r.URL.Path
			if path == "/" {
				header.Add("Vary", "Accept")
			}
			switch {
			case path == "/" && fromBrowser(r), path+"/" == prefix:
				header.Set("Location", prefix[1:]) // relative, so that it works behind a proxy that adds a path
				w.WriteHeader(http.StatusFound)
			case strings.HasPrefix(path, prefix):
				header.Set("Content-Security-Policy", policy)
				header.Set("Referrer-Policy", "same-origin")
				header.Set("Cache-Control", "no-store")
				own.ServeHTTP(w, r)
			default:
				rest.ServeHTTP(w, r)
			}
		})
	}
}

// fromBrowser does not go by text/html, which Java's own HTTP client asks for by default.
func fromBrowser(r *http.Request) bool {
	accepted := r.Header.Get("Accept")
	return r.Method == http.MethodGet && strings.Contains(accepted, "application/xhtml+xml") && !strings.Contains(accepted, "json")
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+prefix, http.StripPrefix(prefix, assets()))
	mux.Handle("GET "+prefix+"api/overview", endpoint(c.overview))
	mux.Handle("GET "+prefix+"api/topics", c.reading(c.topics))
	mux.Handle("GET "+prefix+"api/records", c.reading(c.records))
	mux.Handle("GET "+prefix+"api/plugins", endpoint(c.plugins))
	mux.Handle("POST "+prefix+"api/options", endpoint(c.options))
	mux.Handle("POST "+prefix+"api/validate", endpoint(c.validate))
	mux.Handle("POST "+prefix+"api/preview", c.reading(c.preview))
	if c.SQL != nil {
		mux.Handle("POST "+prefix+"api/statements", endpoint(statements))
		for _, path := range []string{"/ksql", "/query-stream"} {
			mux.Handle("POST "+prefix+"sql"+path, http.StripPrefix(prefix+"sql", c.SQL))
		}
	}
	return mux
}

// refusal is an error with the HTTP status that it earns.
type refusal struct {
	code int
	error
}

// endpoint answers in JSON. Its errors have the form of Connect's.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	var body any
	err := health.Guard(func() (err error) {
		body, err = e(r)
		return err
	})
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		code := http.StatusInternalServerError
		if refused, is := errors.AsType[refusal](err); is {
			code = refused.code
		}
		w.WriteHeader(code)
		body = map[string]any{"error_code": code, "message": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

// reading has an endpoint wait its turn among the readers.
func (c *console) reading(e endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		select {
		case c.readers <- struct{}{}:
			defer func() { <-c.readers }()
			return e(r)
		case <-r.Context().Done():
			return nil, refusal{http.StatusServiceUnavailable, errors.New("the console is busy reading for others: try again")}
		}
	}
}

// readBody quotes nothing of the body in its error, since that may hold a password.
func readBody(r *http.Request) (body map[string]string, err error) {
	text, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(text, &body) != nil || body == nil {
		return nil, refusal{http.StatusBadRequest, errors.New("the body must be a JSON object of strings, of at most 1 MiB")}
	}
	return body, nil
}
