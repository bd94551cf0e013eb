package api

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/millrace-cdc/millrace/internal/api/metrics"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

// service is what the endpoints share.
type service struct {
	worker   *worker.Worker
	levels   *logging.Levels
	log      *slog.Logger
	version  string
	workerID string
	// lifetime ends when the worker begins to shut down.
	lifetime context.Context
	queries  func() []metrics.Query // nil without a SQL server

	clusterID     atomic.Pointer[string]
	clusterLookup singleflight.Group
}

// endpoint answers one method of one path.
type endpoint func(*http.Request) (reply, error)

// methods are the endpoints of one path.
type methods map[string]endpoint

func (s *service) connectEndpoints() map[string]methods {
	return map[string]methods{
		"/{$}":                      {"GET": s.root},
		"/health":                   {"GET": s.health},
		"/connectors":               {"GET": s.listConnectors, "POST": s.createConnector},
		"/connectors/{name}":        {"GET": s.getConnector, "DELETE": s.deleteConnector},
		"/connectors/{name}/config": {"GET": s.getConfig, "PUT": s.putConfig, "PATCH": s.patchConfig},
		"/connectors/{name}/apply":  {"PUT": s.applyConfig},
		"/connectors/{name}/status": {"GET": s.getStatus},

		"/connectors/{name}/pause":   {"PUT": s.setTarget(worker.Paused, http.StatusAccepted)},
		"/connectors/{name}/resume":  {"PUT": s.setTarget(worker.Running, http.StatusAccepted)},
		"/connectors/{name}/stop":    {"PUT": s.setTarget(worker.Stopped, http.StatusNoContent)},
		"/connectors/{name}/restart": {"POST": s.restartConnector},

		"/connectors/{name}/tasks":                {"GET": s.getTasks},
		"/connectors/{name}/tasks/{task}/status":  {"GET": s.getTaskStatus},
		"/connectors/{name}/tasks/{task}/restart": {"POST": s.restartTask},

		"/connectors/{name}/topics":       {"GET": s.getTopics},
		"/connectors/{name}/topics/reset": {"PUT": s.resetTopics},
		"/connectors/{name}/offsets":      {"GET": s.getOffsets, "PATCH": s.alterOffsets, "DELETE": s.resetOffsets},

		"/connector-plugins":                          {"GET": s.listPlugins},
		"/connector-plugins/{plugin}/config":          {"GET": s.getDefinitions},
		"/connector-plugins/{plugin}/config/validate": {"PUT": s.validate},
	}
}

func (s *service) routes(role role, adminApart bool) http.Handler {
	endpoints := map[string]methods{}
	switch role {
	case apiRole:
		endpoints = s.connectEndpoints()
	case monitorRole:
		endpoints["/livez"] = methods{"GET": s.live}
		endpoints["/readyz"] = methods{"GET": s.ready}
	}
	if role == adminRole || role == apiRole && !adminApart {
		endpoints["/admin/loggers"] = methods{"GET": s.listLoggers}
		endpoints["/admin/loggers/{logger}"] = methods{"GET": s.getLogger, "PUT": s.setLogger}
	}

	mux := http.NewServeMux()
	for pattern, m := range endpoints {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.dispatch(w, r, m) })
	}
	if role == apiRole {
		mux.HandleFunc("/connectors/{name}/replay", s.serveReplay)
	}
	if role != adminRole {
		mux.Handle("GET /metrics", metrics.Handler(s.worker, s.queries, s.version))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writeError(w, httpError(http.StatusNotFound)) })
	return withPlainPath(mux)
}

// withPlainPath drops a closing slash, as Connect does. It refuses other odd paths rather than
// redirect: /connectors//offsets, from an empty variable, must not reach a connector named "offsets".
func withPlainPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		escaped := r.URL.EscapedPath()
		if escaped != "/" && strings.HasSuffix(escaped, "/") && !strings.HasSuffix(escaped, "//") {
			escaped = strings.TrimSuffix(escaped, "/")
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), escaped
		}
		if path.Clean(escaped) != escaped {
			writeError(w, errorf(http.StatusBadRequest, "the path has a segment that is empty, . or ..: remove it"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *service) dispatch(w http.ResponseWriter, r *http.Request, m methods) {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if m[method] == nil {
		allowed := append(slices.Sorted(maps.Keys(m)), http.MethodOptions)
		if m[http.MethodGet] != nil {
			allowed = append(allowed, http.MethodHead)
		}
		if w.Header().Set("Allow", strings.Join(allowed, ",")); method != http.MethodOptions {
			writeError(w, httpError(http.StatusMethodNotAllowed))
		}
		return
	}

	// An empty list or a 404 would tell a tool that the connectors are gone.
	if err := s.worker.Unread(); err != nil && method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/connectors") {
		writeError(w, statusError{http.StatusServiceUnavailable, err})
		return
	}

	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	var result reply
	err := health.Guard(func() (err error) {
		result, err = m[method](r)
		return err
	})
	if err == nil {
		result.write(w)
		return
	}
	failure := explain(r, err)
	if failure.code == http.StatusInternalServerError && !isHangUp(err) {
		s.log.Error(r.Method + " " + r.URL.EscapedPath() + ": " + err.Error())
	}
	writeError(w, failure)
}
